//! The report as a person reads it in a terminal or a CI log. It is always styled; anstream takes
//! the styles out where they are not wanted.

use super::page::*;
use crate::{
    redact::text::{clip, counted, inert, listed, tail},
    report::{
        diff::Diff,
        document::Document,
        matrix::Matrix,
        model::{Finding, Line, Report, Verdict},
        summary::{self, Headline},
        table,
    },
    spec::{Level, Role},
};

/// In reading order. A section with nothing to say prints nothing; a mode adds its own here.
const SECTIONS: [fn(&mut Page, &Report); 8] =
    [target, findings, stale, remarks, untested, counts, problem, verdict];

const FINDING_STDERR_LINES: usize = 6;
const MAX_TOOLS: usize = 8;
const MAX_REASONS: usize = 6;
/// Further findings under one requirement get a line each.
const MAX_IN_FULL: usize = 3;
/// A longer line may wrap, which would put carets under the wrong text.
const MAX_CARET_COLUMNS: usize = 90;

pub fn render(document: &Document) -> String {
    let mut page = Page::default();
    for report in document.reports() {
        for section in SECTIONS.iter() {
            section(&mut page, report);
        }
    }
    if let Document::Several(_) = document {
        page.heading("All servers");
        for report in document.reports() {
            let Headline { verdict, word, .. } = Headline::of(report);
            page.line(&[(verdict_style(verdict), &format!("  {word:<12}")), (PLAIN, summary::name(report))]);
        }
        headline(&mut page, &Headline::of_all(document));
    }
    page.into_text()
}

pub fn render_matrix(matrix: &Matrix) -> String {
    let mut page = Page::default();
    for table in matrix.tables(true) {
        page.table(&table);
        page.line(&[(DIM, table.note)]);
    }
    page.into_text()
}

pub fn render_diff(diff: &Diff) -> String {
    let mut page = Page::default();
    let groups = [
        ("new", &diff.new),
        ("fixed", &diff.fixed),
        ("not tested again", &diff.untested),
        ("unchanged", &diff.unchanged),
    ];
    let mut counts = Vec::new();
    for (index, (label, changes)) in
        groups.into_iter().enumerate().filter(|(_, (_, changes))| !changes.is_empty())
    {
        counts.push(format!("{} {label}", changes.len()));
        page.heading(&format!("Findings: {} {label}", changes.len()));
        for change in changes {
            page.gap();
            title(&mut page, &change.finding);
            page.field("in", change.server.unwrap_or_default());
            if index == 0 {
                details(&mut page, &change.finding);
            }
        }
    }
    for compared in &diff.figures {
        let table = compared.comparison.table();
        page.table(&table);
        page.line(&[(DIM, compared.server.unwrap_or_default()), (YELLOW, table.note)]);
    }
    let mut detail =
        if counts.is_empty() { "Neither report has a finding.".to_owned() } else { counts.join(", ") + "." };
    if diff.verdict == Verdict::Untestable {
        detail += " The later run was not complete.";
    }
    headline(&mut page, &Headline::new(diff.verdict, false, detail));
    page.into_text()
}

/// A finding in full, for formats that show it as preformatted text.
pub(super) fn unstyled_finding(finding: &Finding) -> String {
    let mut page = Page::default();
    title(&mut page, finding);
    page.into_unstyled() + &unstyled_details(finding)
}

pub(super) fn unstyled_details(finding: &Finding) -> String {
    let mut page = Page::default();
    details(&mut page, finding);
    page.into_unstyled()
}

fn target(page: &mut Page, report: &Report) {
    page.gap();
    for (label, value) in summary::facts(report) {
        page.line(&[(BOLD, &format!("{label:<10}")), (PLAIN, &value)]);
    }
}

fn findings(page: &mut Page, report: &Report) {
    let are_alike = |left: &Finding, right: &Finding| {
        (&left.requirement, left.level, left.excused) == (&right.requirement, right.level, right.excused)
    };
    for alike in report.findings.chunk_by(are_alike) {
        let is_minor = alike[0].excused || alike[0].level == Level::Advice;
        let (first, rest) = alike.split_at(if is_minor { 1 } else { alike.len().min(MAX_IN_FULL) });
        for finding in first {
            page.gap();
            title(page, finding);
            if is_minor { brief_details(page, finding) } else { details(page, finding) }
        }
        for finding in rest {
            page.field("also", &inert(&format!("{}: {}", finding.subject, finding.message)));
        }
    }
}

fn title(page: &mut Page, finding: &Finding) {
    page.line(&[
        (
            if finding.excused { DIM } else { level_style(finding.level) },
            &finding.level.as_str().to_uppercase(),
        ),
        (DIM, if finding.excused { " (excused)" } else { "" }),
        (BOLD, &format!(" {}", finding.requirement)),
        (PLAIN, &if finding.subject.is_empty() { String::new() } else { format!(" · {}", finding.subject) }),
    ]);
    finding.message.lines().for_each(|line| page.line(&[(PLAIN, "  "), (PLAIN, line)]));
}

fn brief_details(page: &mut Page, finding: &Finding) {
    page.field("excuse", finding.excuse.as_deref().unwrap_or_default());
    if !finding.excused {
        page.field("fix", finding.fix.as_deref().unwrap_or_default());
        page.field("rerun", &finding.rerun);
    }
}

fn details(page: &mut Page, finding: &Finding) {
    page.field("excuse", finding.excuse.as_deref().unwrap_or_default());
    page.field("rule", &finding.rule);
    page.field("", &summary::link(finding).unwrap_or_default());
    page.field("seen", &summary::where_seen(finding));
    for line in &finding.evidence.conversation {
        conversation_line(page, line);
    }
    stderr(page, &finding.evidence.stderr, FINDING_STDERR_LINES);
    for other in summary::other_faults(finding) {
        page.field("also", &inert(&other));
    }
    page.field("fix", finding.fix.as_deref().unwrap_or_default());
    page.field("rerun", &finding.rerun);
}

fn conversation_line(page: &mut Page, line: &Line) {
    let [before, member, after] = line.parts();
    let label = gutter(line.from.map_or("", Role::as_str));
    let (style, sign) = if line.offending { (RED, "✗ ") } else { (DIM, "│ ") };
    page.line(&[(DIM, &label), (style, sign), (PLAIN, before), (RED.underline(), member), (PLAIN, after)]);
    if member.is_empty() {
        return;
    }
    let (before, member) = (inert(before), inert(member));
    let pointer = if inert(&line.text).len() <= MAX_CARET_COLUMNS && before.is_ascii() {
        " ".repeat(before.len()) + &"^".repeat(member.chars().count())
    } else {
        format!("^ at {}", clip(&member, MAX_CARET_COLUMNS))
    };
    page.line(&[(DIM, &gutter("")), (DIM, "│ "), (RED, &pointer)]);
}

fn stderr(page: &mut Page, log: &str, lines: usize) {
    for (index, line) in tail(log, lines).iter().enumerate() {
        page.line(&[(DIM, &gutter(if index == 0 { "stderr" } else { "" })), (DIM, "│ "), (PLAIN, line)]);
    }
}

fn stale(page: &mut Page, report: &Report) {
    for entry in &report.stale {
        page.gap();
        let subject = format!(" · {}", entry.subject);
        page.line(&[(RED, "STALE "), (BOLD, &entry.requirement), (PLAIN, &subject)]);
        page.line(&[(PLAIN, &format!("  Entry {} {}.", entry.fingerprint, summary::STALE_ADVICE))]);
    }
}

fn remarks(page: &mut Page, report: &Report) {
    page.gap();
    for remark in summary::remarks(report, MAX_TOOLS) {
        page.line(&[(PLAIN, &remark)]);
    }
}

fn untested(page: &mut Page, report: &Report) {
    let groups = summary::untested(report);
    if groups.is_empty() {
        return;
    }
    page.heading("Untested requirements");
    for (reason, ids) in groups.iter().take(MAX_REASONS) {
        page.line(&[
            (PLAIN, &format!("  {:>3}  {reason}", ids.len())),
            (DIM, &format!(" ({})", listed(ids, 1))),
        ]);
    }
    if let Some(rest) = groups.get(MAX_REASONS..).filter(|rest| !rest.is_empty()) {
        let count: usize = rest.iter().map(|(_, ids)| ids.len()).sum();
        let reasons = counted(rest.len(), "other reason");
        page.line(&[(PLAIN, &format!("  {count:>3}  for {reasons}; --out DIR writes them all"))]);
    }
}

fn counts(page: &mut Page, report: &Report) {
    table::counts(report).iter().chain(&table::figures(report)).for_each(|table| page.table(table));
}

fn problem(page: &mut Page, report: &Report) {
    let Some(problem) = &report.problem else { return };
    page.gap();
    problem.message.lines().for_each(|line| page.line(&[(BOLD, line)]));
    stderr(page, &problem.stderr, summary::STDERR_LINES);
    page.field("next", &problem.next_step);
}

fn verdict(page: &mut Page, report: &Report) {
    headline(page, &Headline::of(report));
}

fn headline(page: &mut Page, headline: &Headline) {
    page.gap();
    page.line(&[(verdict_style(headline.verdict), headline.word), (PLAIN, "  "), (PLAIN, &headline.detail)]);
}
