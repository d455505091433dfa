//! Turns missed thresholds into findings: the user's, and the few that always apply.

use super::{Bench, ErrorKind, Figures, Flows, Threshold, ThresholdResult, threshold::odds, units};
use crate::{
    redact::text::whole,
    report::model::{Finding, Report, Verdict},
    spec::Role,
};

pub(super) const AREA: &str = "threshold/";
/// The subject of the finding against a server that died or fell silent.
pub const LOST_SUBJECT: &str = "the server under load";

/// The share of each kind of request that may fail, unless a threshold allows more.
const TOLERATED_ERRORS: f64 = 0.01;

/// A threshold that the figures do not keep.
pub struct Miss {
    name: String,
    subject: String,
    pub message: String,
    rule: String,
    fix: Option<&'static str>,
    missed_by: Option<f64>,
}

/// A finding against the server of a benchmark. `None` if none was reached.
pub(super) fn finding(report: &Report, requirement: &str, subject: &str, message: String) -> Option<Finding> {
    let (revision, transport) = report.target.revisions.last().zip(report.target.transport)?;
    let rerun = report.bench.as_ref()?.load.rerun.clone();
    Some(Finding { message, rerun, ..Finding::new(requirement, subject, *revision, transport, Role::Server) })
}

/// Records how each of `thresholds` fared, in place of whatever the report said of thresholds.
pub fn apply(report: &mut Report, thresholds: &[Threshold]) {
    report.findings.retain(|finding| !finding.requirement.starts_with(AREA));
    let Some(bench) = &mut report.bench else { return };
    // The figures of a load that we could not carry out are not the server's.
    let has_verdict = report.verdict != Verdict::Untestable;
    // One shard has only its part of the throughput.
    let is_partial = bench.load.is_partial();
    let can_tell = |threshold: &Threshold| has_verdict && !(is_partial && threshold.is_on_throughput());
    let result = |threshold: &Threshold| ThresholdResult {
        threshold: threshold.clone(),
        measured: threshold.measure(bench),
        held: can_tell(threshold).then(|| threshold.holds(bench)),
    };
    bench.thresholds = thresholds.iter().map(result).collect();
    if !has_verdict {
        return;
    }

    let is_lost = report.findings.iter().any(|finding| finding.subject == LOST_SUBJECT);
    let told: Vec<Threshold> = thresholds.iter().filter(|threshold| can_tell(threshold)).cloned().collect();
    let mut found = if bench.total.requests > 0 { misses(bench, &told, is_lost) } else { Vec::new() };
    if found.is_empty() && !is_lost && !report.interrupted {
        found.extend(fruitless_search(bench));
    }
    for Miss { name, subject, message, rule, fix, missed_by } in found {
        let Some(plain) = finding(report, &format!("{AREA}{name}"), &subject, message) else { return };
        report.findings.push(Finding { rule, fix: fix.map(str::to_owned), missed_by, ..plain });
    }
}

/// `is_lost` says that another finding explains the errors already.
pub fn misses(bench: &Bench, thresholds: &[Threshold], is_lost: bool) -> Vec<Miss> {
    let figures = &bench.total;
    let missed = thresholds.iter().filter(|threshold| !threshold.holds(bench));
    let mut misses: Vec<Miss> = missed.map(|threshold| missed_threshold(threshold, bench)).collect();
    if is_lost {
        return misses;
    }
    if let Some(visits) = bench.flows.as_ref().filter(|flows| flows.started > 0).map(Flows::visits)
        && visits.errors >= visits.requests
    {
        misses.push(no_success(&visits, "visits"));
        return misses;
    }
    if figures.errors >= figures.requests {
        misses.push(no_success(figures, "requests"));
        return misses;
    }
    // If all requests together are above the tolerated share, so is some kind of them.
    let mut kinds = bench.kinds();
    if kinds.is_empty() {
        kinds.push(("requests", figures));
    }
    let mut unexcused = Figures::default();
    let mut failing_kinds = Vec::new();
    for (label, own) in &kinds {
        let on_errors: Vec<&Threshold> =
            thresholds.iter().filter(|threshold| excuses(threshold, label, bench, thresholds)).collect();
        if on_errors.is_empty() {
            unexcused.add(own);
        }
        if !on_errors.iter().any(|threshold| threshold.allows_errors_above(TOLERATED_ERRORS)) {
            let label = if bench.by_request.is_empty() { "requests" } else { label };
            failing_kinds.extend(many_errors(label, own, on_errors.is_empty()));
        }
    }
    misses.extend(unanswered(&unexcused));
    misses.extend(wrong_answers(&unexcused, bench));
    misses.extend(failing_kinds);
    misses
}

/// Whether `threshold` decides on the errors of a request. Flows may share a step, and the threshold of one
/// must not excuse the failures of another.
fn excuses(threshold: &Threshold, label: &str, bench: &Bench, all: &[Threshold]) -> bool {
    if !threshold.is_on_errors() || !threshold.covers(label, bench) {
        return false;
    }
    if threshold.scope().is_none_or(|name| bench.flow(name).is_none()) {
        return true;
    }
    let flows = bench.flows.iter().flat_map(|flows| &flows.by_flow);
    let mut failing =
        flows.filter(|flow| flow.visits.errors > 0 && flow.steps.iter().any(|step| step == label));
    failing.all(|flow| all.iter().any(|own| own.is_on_errors() && own.scope() == Some(&flow.name)))
}

fn missed_threshold(threshold: &Threshold, bench: &Bench) -> Miss {
    let of_scope = threshold.scope().map(|scope| format!(" of {scope}")).unwrap_or_default();
    let measured = threshold.measure(bench);
    let is_out_of_sight = threshold.is_on_memory() && measured.is_none();
    Miss {
        name: threshold.name(),
        subject: threshold.to_string(),
        message: format!("{}{of_scope} was {}", threshold.name(), threshold.shown(measured)),
        rule: format!("The run keeps the threshold {threshold}."),
        fix: is_out_of_sight.then_some(
            "Memory is seen only in a server that mcp-conform starts, and that outlasts the load. Give its command after --, and with flows on stdio add --sessions 1.",
        ),
        missed_by: threshold.missed_by(bench),
    }
}

fn no_success(figures: &Figures, noun: &str) -> Miss {
    let (requests, kinds) = (whole(figures.requests), units::kinds(&figures.errors_by_kind));
    let fix = if figures.errors_by_kind.keys().eq([&ErrorKind::Timeout]) {
        "If a request may take this long, raise --timeout."
    } else {
        "Read the first error of each kind. Wrong arguments are the usual cause."
    };
    Miss {
        name: "some-success".to_owned(),
        subject: "requests".to_owned(),
        message: format!("none of {requests} {noun} succeeded: {kinds}"),
        rule: "At least one request succeeds; otherwise the figures are those of failures.".to_owned(),
        fix: Some(fix),
        missed_by: None,
    }
}

fn unanswered(figures: &Figures) -> Option<Miss> {
    let unanswered = figures.errors_by_kind.iter().filter(|(kind, _)| kind.is_unanswered());
    let (count, kinds) =
        (unanswered.clone().map(|(_, count)| *count as f64).sum::<f64>(), units::kinds(unanswered));
    if kinds.is_empty() {
        return None;
    }
    Some(Miss {
        name: "all-answered".to_owned(),
        subject: "requests".to_owned(),
        message: format!("of {} requests, some got no valid response: {kinds}", whole(figures.requests)),
        rule: "Every request gets a response, unless a threshold on errors allows otherwise.".to_owned(),
        fix: Some("Lower the load or raise --timeout. To allow some, give --threshold 'error_rate<1%'."),
        missed_by: Some(times_tolerated(count / figures.requests as f64)),
    })
}

fn wrong_answers(figures: &Figures, bench: &Bench) -> Option<Miss> {
    let count = *figures.errors_by_kind.get(&ErrorKind::WrongAnswer)?;
    let first = bench.error_examples.get(&ErrorKind::WrongAnswer).map_or("", String::as_str);
    Some(Miss {
        name: "right-answers".to_owned(),
        subject: "requests".to_owned(),
        message: format!(
            "{} of {} requests got a wrong answer, as in {first}",
            whole(count),
            whole(figures.requests)
        ),
        rule: "Every reply matches the `expect` of its step, unless a threshold on errors allows otherwise."
            .to_owned(),
        fix: Some("If it fails only under load, look for state that sessions or calls share."),
        missed_by: Some(times_tolerated(count as f64 / figures.requests as f64)),
    })
}

/// `has_own_rules` says that unanswered requests and wrong answers are reported by themselves.
fn many_errors(label: &str, figures: &Figures, has_own_rules: bool) -> Option<Miss> {
    let share = figures.error_rate()?;
    let is_reported =
        |kind: &ErrorKind| has_own_rules && (kind.is_unanswered() || *kind == ErrorKind::WrongAnswer);
    if share <= TOLERATED_ERRORS || figures.errors_by_kind.keys().all(is_reported) {
        return None;
    }
    Some(Miss {
        name: "few-errors".to_owned(),
        subject: label.to_owned(),
        message: format!(
            "{} of {} requests failed: {}",
            units::percent(share),
            whole(figures.requests),
            units::kinds(&figures.errors_by_kind)
        ),
        rule: "At most 1% of each kind of request fails, unless a threshold on errors allows more."
            .to_owned(),
        fix: Some(
            "Read the first error of each kind. To allow more, give a threshold such as 'error_rate<5%'.",
        ),
        missed_by: Some(times_tolerated(share)),
    })
}

fn times_tolerated(share: f64) -> f64 {
    (odds(share) / odds(TOLERATED_ERRORS)).max(1.0)
}

fn fruitless_search(bench: &Bench) -> Option<Miss> {
    let last = bench.search.as_ref().filter(|search| search.highest_rate.is_none())?.steps.last()?;
    Some(Miss {
        name: "search".to_owned(),
        subject: "rate".to_owned(),
        message: format!("no rate was kept; at {}, {}", units::rate(last.rate), last.missed.as_deref()?),
        rule: "A search finds a rate that keeps the thresholds.".to_owned(),
        fix: None,
        missed_by: None,
    })
}
