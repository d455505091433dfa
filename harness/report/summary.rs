//! What every renderer says about a report, worked out once.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use serde::Serialize;
use url::Url;

use super::{
    bench,
    document::Document,
    gate,
    model::{Finding, Kind, Origin, Report, RequirementResult, Status, Verdict},
    overview,
};
use crate::{
    redact::text::{counted, listed, shown_of},
    spec::{Level, catalogue},
};

/// How much of a server's stderr is shown where there is room.
pub const STDERR_LINES: usize = 20;
const MAX_OTHER_FAULTS: usize = 5;

#[derive(Clone, Copy, Debug, Default)]
pub struct StatusCounts {
    pub pass: usize,
    pub fail: usize,
    pub untested: usize,
    pub not_applicable: usize,
}

impl StatusCounts {
    pub fn of<'a>(results: impl IntoIterator<Item = &'a RequirementResult>) -> Self {
        let mut counts = Self::default();
        for result in results {
            counts.add(result.status);
        }
        counts
    }

    /// Counts only the specification's rules: ours say nothing about compliance.
    pub fn of_specification<'a>(results: impl IntoIterator<Item = &'a RequirementResult>) -> Self {
        Self::of(results.into_iter().filter(|result| !is_our_rule(&result.id)))
    }

    pub fn add(&mut self, status: Status) {
        *match status {
            Status::Pass => &mut self.pass,
            Status::Fail => &mut self.fail,
            Status::Untested => &mut self.untested,
            Status::NotApplicable => &mut self.not_applicable,
        } += 1;
    }
}

/// Whether the requirement is mcp-conform's, and not the specification's.
pub fn is_our_rule(id: &str) -> bool {
    catalogue::find(id).is_some_and(|rule| rule.is_own)
}

/// Whether a finding gets only a line, since the author cannot fix it and need not.
pub fn is_folded(finding: &Finding, report: &Report) -> bool {
    finding.origin == Some(Origin::Sdk) && !gate::fails(finding, report.fail_on)
}

/// Whether a finding is about hosts that were not asked for, so that the table of hosts says enough of it.
pub fn is_host_advice(finding: &Finding) -> bool {
    !finding.hosts.is_empty() && finding.level == Level::Advice
}

pub fn folded(report: &Report) -> Vec<&Finding> {
    report.findings.iter().filter(|finding| is_folded(finding, report)).collect()
}

/// The other findings. Within a level, what does not work comes first, and the SDK's faults last.
pub fn unfolded(report: &Report) -> Vec<&Finding> {
    let mut findings: Vec<_> = report.findings.iter().filter(|finding| !is_folded(finding, report)).collect();
    findings.sort_by_key(|finding| {
        let is_about_working = matches!(area(&finding.requirement), "works" | "case");
        (finding.excused, Reverse(finding.level), finding.origin == Some(Origin::Sdk), !is_about_working)
    });
    findings
}

/// What stands above the folded findings.
pub fn folded_heading(report: &Report) -> String {
    format!("From the SDK ({}), not from your code", report.target.sdk.as_deref().unwrap_or("unknown"))
}

/// What is said of a finding that is the SDK's.
pub fn origin(finding: &Finding) -> Option<String> {
    let fixed = finding.fixed_in.as_ref().map(|release| format!("; gone in {release}")).unwrap_or_default();
    (finding.origin == Some(Origin::Sdk))
        .then(|| format!("the SDK: a bare server on it does the same{fixed}"))
}

/// Whether any requirement was tested. If none was, counts and lists of them are only noise.
pub fn has_results(report: &Report) -> bool {
    report.requirements.iter().any(|result| result.status.is_tested())
}

/// The results for each revision and transport, oldest first, with a label.
pub fn by_revision(report: &Report) -> Vec<(String, Vec<&RequirementResult>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for result in &report.requirements {
        groups.entry(format!("{} {}", result.revision, result.transport)).or_default().push(result);
    }
    groups.into_iter().collect()
}

pub fn area(requirement: &str) -> &str {
    requirement.split_once('/').map_or(requirement, |(area, _)| area)
}

/// The rule's address, if it is safe to link to: a saved report may come from anywhere.
pub fn link(finding: &Finding) -> Option<String> {
    Url::parse(finding.link.as_ref()?).ok().filter(|url| url.scheme() == "https").map(String::from)
}

/// The specification's rules that are untested in some revision, by reason, with the commonest reason first.
pub fn untested(report: &Report) -> Vec<(&str, Vec<&str>)> {
    if !has_results(report) {
        return Vec::new();
    }
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    for result in report
        .requirements
        .iter()
        .filter(|result| result.status == Status::Untested && !is_our_rule(&result.id))
    {
        groups.entry(result.reason.as_deref().unwrap_or("no reason given")).or_default().insert(&*result.id);
    }
    let mut groups: Vec<_> = groups.into_iter().map(|(reason, ids)| (reason, Vec::from_iter(ids))).collect();
    groups.sort_by_key(|(_, ids)| Reverse(ids.len()));
    groups
}

/// The shortest thing that tells the target from others.
pub fn name(report: &Report) -> &str {
    let target = &report.target;
    [&target.server, &target.name]
        .into_iter()
        .flatten()
        .find(|name| !name.is_empty())
        .unwrap_or(&target.description)
}

/// Labelled facts about the run, which every format shows at the top. A mode adds its own here.
pub fn facts(report: &Report) -> Vec<(&'static str, String)> {
    let target = &report.target;
    let identity = [&target.name, &target.version].into_iter().flatten().cloned().collect::<Vec<_>>();
    let facts = [
        ("Server", target.server.clone().unwrap_or_default()),
        ("Target", target.description.clone()),
        ("Name", identity.join(" ")),
        ("SDK", target.sdk.clone().unwrap_or_default()),
        ("Transport", target.transport.map(|transport| transport.to_string()).unwrap_or_default()),
        ("Revisions", listed(&target.revisions, usize::MAX)),
        ("Seed", report.seed.map(|seed| seed.to_string()).unwrap_or_default()),
        ("Inputs", report.executions.map(|count| counted(count as usize, "execution")).unwrap_or_default()),
    ];
    facts
        .into_iter()
        .chain(report.bench.iter().flat_map(bench::tables::facts))
        .filter(|(_, value)| !value.is_empty())
        .collect()
}

/// What was called, what calling more would add, and the run's notes.
pub fn remarks(report: &Report, max_tools: usize) -> Vec<String> {
    let tools = &report.tools;
    // The table of items has them, where there is one.
    let lists = [("Tools called", &tools.called), ("Tools not called", &tools.not_called)];
    let lists = lists.into_iter().filter(|(_, names)| !names.is_empty() && report.items.is_empty());
    let lists = lists.map(|(label, names)| format!("{label}: {}", listed(names, max_tools)));
    let measured = report.bench.iter().flat_map(bench::tables::remarks);
    lists.chain(measured).chain(tools.hint.clone()).chain(report.notes.clone()).collect()
}

/// Where and how often a finding was seen.
pub fn where_seen(finding: &Finding) -> String {
    let mut parts = vec![listed(&finding.revisions, usize::MAX), finding.transport.to_string()];
    parts.push(format!("by the {}", finding.party));
    let case = finding.case_file.as_ref().unwrap_or(&finding.case);
    parts.extend((!case.is_empty()).then(|| format!("case {case}")));
    parts.extend((finding.count > 1).then(|| format!("{} times", finding.count)));
    parts.join(" · ")
}

/// A line for each further thing that is wrong under the same finding, up to a few unless `is_verbose`.
pub fn other_faults(finding: &Finding, is_verbose: bool) -> Vec<String> {
    let mut shown = vec![(&finding.detail, &finding.message)];
    let mut lines = Vec::new();
    for fault in &finding.faults {
        if shown.iter().all(|(detail, message)| **detail != fault.detail && **message != fault.message) {
            shown.push((&fault.detail, &fault.message));
            lines.push(format!("{}: {}", fault.subject, fault.message));
        }
    }
    let rest = lines.split_off(shown_of(lines.len(), if is_verbose { usize::MAX } else { MAX_OTHER_FAULTS }));
    if !rest.is_empty() {
        lines.push(format!("{} more, which --verbose lists", rest.len()));
    }
    lines
}

/// What a run saw work and what to do next; `None` for another mode, and where nothing was tested.
pub fn conclusion(report: &Report) -> Option<String> {
    (report.kind == Kind::Run && has_results(report)).then(|| overview::conclusion(report))
}

pub const STALE_ADVICE: &str = "no longer fails; remove it from the baseline, or run with --update-baseline";

/// The verdict as a word, and the sentence that explains it.
#[derive(Serialize)]
pub struct Headline {
    pub verdict: Verdict,
    pub word: &'static str,
    pub detail: String,
    /// What the verdict is on: a benchmark that passes says nothing of conformance.
    pub topic: &'static str,
}

impl Headline {
    pub fn of(report: &Report) -> Self {
        let detail = match report.verdict {
            Verdict::Untestable if report.interrupted => {
                "The run did not end, so there is no verdict.".to_owned()
            }
            Verdict::Untestable if report.bench.as_ref().is_some_and(|bench| bench.total.requests > 0) => {
                "Part of the load is missing, so there is no verdict.".to_owned()
            }
            Verdict::Untestable => "The target could not be tested, so there is no verdict.".to_owned(),
            Verdict::Pass | Verdict::Fail => gate_detail(report),
        };
        // A run says this in its conclusion.
        let detail = match overview::cases_sentence(report).filter(|_| report.kind != Kind::Run) {
            Some(cases) => format!("{detail} {cases}."),
            None => detail,
        };
        let measured =
            report.bench.as_ref().filter(|bench| bench.total.requests > 0).map(bench::tables::sentence);
        let detail = match measured {
            Some(measured) if report.findings.is_empty() && report.verdict == Verdict::Pass => measured,
            Some(measured) => format!("{measured} {detail}"),
            None => detail,
        };
        Self { topic: topic([report]), ..Self::new(report.verdict, report.interrupted, detail) }
    }

    pub fn of_all(document: &Document) -> Self {
        if let Document::One(report) = document {
            return Self::of(report);
        }
        let reports = document.reports();
        let [pass, fail, untestable] = [Verdict::Pass, Verdict::Fail, Verdict::Untestable]
            .map(|verdict| reports.iter().filter(|report| report.verdict == verdict).count());
        let servers = counted(reports.len(), "server");
        let detail =
            format!("Of {servers}, {pass} passed, {fail} failed and {untestable} could not be tested.");
        Self { topic: topic(reports), ..Self::new(document.verdict(), document.is_interrupted(), detail) }
    }

    pub fn new(verdict: Verdict, interrupted: bool, detail: String) -> Self {
        let word = match verdict {
            _ if interrupted => "INTERRUPTED",
            Verdict::Pass => "PASS",
            Verdict::Fail => "FAIL",
            Verdict::Untestable => "UNTESTABLE",
        };
        Self { verdict, word, detail, topic: "conformance" }
    }
}

fn topic<'a>(reports: impl IntoIterator<Item = &'a Report>) -> &'static str {
    if reports.into_iter().any(|report| report.kind == Kind::Bench) { "benchmark" } else { "conformance" }
}

fn gate_detail(report: &Report) -> String {
    let count =
        |is_wanted: &dyn Fn(&Finding) -> bool| report.findings.iter().filter(|f| is_wanted(f)).count();
    let is_open = |finding: &Finding| !finding.excused && !is_host_advice(finding);
    let open =
        |level| count(&|finding| finding.level == level && is_open(finding) && !is_folded(finding, report));
    let of_sdk = count(&|finding| is_open(finding) && is_folded(finding, report));
    let advised = report.hosts.iter().filter(|host| !host.gated && !host.problems.is_empty()).count();
    let failing = count(&|finding| gate::fails(finding, report.fail_on));
    let levels = if report.fail_on == Level::Must { "MUST" } else { "MUST or SHOULD" };
    let excused = count(&|finding| finding.excused);
    let new = if excused > 0 { "new " } else { "" };
    let lead = match failing {
        0 => format!("No {new}{levels} finding"),
        _ => counted(failing, &format!("{new}{levels} finding")),
    };
    let below = if report.fail_on == Level::Must { open(Level::Should) } else { 0 };
    let unseen = overview::unseen_tools(report);
    let rest = [
        (unseen, format!("0 of {} seen to work", counted(unseen, "tool"))),
        (report.stale.len(), counted(report.stale.len(), "stale baseline entry")),
        (excused, format!("{excused} excused by the baseline")),
        (below, format!("{} below the gate", counted(below, "SHOULD finding"))),
        (open(Level::Advice), format!("{} of advice", counted(open(Level::Advice), "piece"))),
        (advised, format!("advice about {}", counted(advised, "host"))),
        (of_sdk, format!("{} from the SDK", counted(of_sdk, "lesser finding"))),
    ];
    let rest = rest.into_iter().filter(|(count, _)| *count > 0).map(|(_, words)| words);
    [lead].into_iter().chain(rest).collect::<Vec<_>>().join("; ") + "."
}
