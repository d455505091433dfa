//! Workflow commands that GitHub Actions shows as annotations.

use crate::{
    redact::text::{clip, inert},
    report::{document::Document, gate, summary},
    spec::Level,
};

const MAX_MESSAGE: usize = 1_000;

/// Errors for what fails the gate, and warnings for other broken rules. GitHub shows only ten of
/// each for a step, so advice and excused findings are left to the job summary.
pub fn render(document: &Document) -> String {
    let mut commands = String::new();
    for report in document.reports() {
        let mut annotate = |kind: &str, title: &str, message: &str| {
            let title = escape(&format!("{}: {title}", clip(summary::name(report), 60)));
            let title = title.replace(':', "%3A").replace(',', "%2C");
            commands += &format!("::{kind} title={title}::{}\n", escape(message));
        };
        if let Some(problem) = &report.problem {
            annotate("error", "not tested", &format!("{} {}", problem.message, problem.next_step));
        }
        for finding in
            report.findings.iter().filter(|finding| !finding.excused && finding.level > Level::Advice)
        {
            let kind = if gate::fails(finding, report.fail_on) { "error" } else { "warning" };
            annotate(kind, &finding.requirement, &format!("{}: {}", finding.subject, finding.message));
        }
        for entry in &report.stale {
            annotate("error", &entry.requirement, &format!("{} {}", entry.subject, summary::STALE_ADVICE));
        }
    }
    commands
}

fn escape(text: &str) -> String {
    inert(&clip(text, MAX_MESSAGE)).replace('%', "%25")
}
