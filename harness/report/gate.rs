//! Decides a report's verdict.

use std::cmp::Reverse;

use super::{
    baseline::Baseline,
    grouping,
    model::{Finding, Kind, Problem, Report, Verdict},
};
use crate::spec::Level;

/// Applies the baseline, groups and sorts the findings, and sets the verdict. An untestable report stays so.
pub fn decide(report: &mut Report, fail_on: Level, baseline: Option<&Baseline>) {
    report.fail_on = fail_on;
    if let Some(baseline) = baseline {
        baseline.apply(report, is_complete(report));
    }
    report.findings = grouping::group(std::mem::take(&mut report.findings));
    report.findings.sort_by_cached_key(|finding| {
        (finding.excused, Reverse(finding.level), finding.requirement.clone(), finding.subject.clone())
    });
    if report.verdict == Verdict::Untestable {
        return;
    }
    if report.findings.iter().any(|finding| fails(finding, fail_on)) || !report.stale.is_empty() {
        report.verdict = Verdict::Fail;
    } else if report.interrupted {
        report.set_untestable(Problem::new("The run was interrupted before it ended.", "Run it again."));
    } else if report.problem.is_some() {
        report.verdict = Verdict::Untestable;
    } else if !tested_something(report) {
        let next_step = match report.kind {
            Kind::Client => {
                "Check --scenario, --skip and --revision. `mcp-conform list scenarios` shows the scenarios."
            }
            _ => "Check --case, --skip, --revision and --call-tools. `mcp-conform list` shows the cases.",
        };
        report.set_untestable(Problem::new(
            "Nothing was tested: no selected case could run against this target.",
            next_step,
        ));
    } else {
        report.verdict = Verdict::Pass;
    }
}

pub fn fails(finding: &Finding, fail_on: Level) -> bool {
    !finding.excused && finding.level >= fail_on.max(Level::Should)
}

/// Whether the run went far enough for its findings to be taken as all there are.
pub fn is_complete(report: &Report) -> bool {
    report.problem.is_none() && !report.interrupted && tested_something(report)
}

fn tested_something(report: &Report) -> bool {
    match report.kind {
        Kind::Bench => report.bench.as_ref().is_some_and(|bench| bench.total.requests > 0),
        Kind::Run | Kind::Client => report.cases.iter().any(|case| case.status.is_tested()),
        Kind::Fuzz => report.executions > Some(0),
        Kind::Record => report.requirements.iter().any(|result| result.status.is_tested()),
    }
}
