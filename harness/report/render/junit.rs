//! JUnit XML: a test for each item, user's case and requirement. One fails only when the gate does.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use serde_json::json;

use super::{finding, template};
use crate::{
    redact::text::{clip, tail, visible},
    report::{
        changes::ChangeKind,
        document::Document,
        gate,
        hosts::HostStatus,
        items::{Item, ItemStatus},
        model::{Finding, Kind, Report, RequirementResult, Status, Verdict},
        overview,
        summary::{self, Headline},
    },
    spec::Role,
};

/// Keeps a file of many findings well under GitLab's limit of 30 MB.
const MAX_DETAILS: usize = 16_000;
const BROKE_A_RULE: &str = "a requirement was broken while it ran; the test of that requirement says how";

#[derive(Serialize)]
struct Test {
    /// GitLab keeps only the first test of each class and name.
    class: String,
    name: String,
    /// The element that says why it did not pass.
    outcome: Option<&'static str>,
    message: String,
    details: String,
}

pub fn render(document: &Document) -> String {
    let suite = |report: &&Report| {
        let seconds = format!("{:.3}", report.duration_ms as f64 / 1000.0);
        json!({ "name": visible(summary::name(report)), "seconds": seconds, "tests": tests(report) })
    };
    template::fill(
        "junit.xml",
        &json!({ "suites": document.reports().iter().map(suite).collect::<Vec<_>>() }),
    )
}

fn tests(report: &Report) -> Vec<Test> {
    let mut rows = BTreeMap::<_, (Option<&RequirementResult>, Vec<&Finding>)>::new();
    for result in report.requirements.iter().filter(|result| result.status != Status::NotApplicable) {
        rows.entry((result.revision, result.transport, result.party, &result.id)).or_default().0 =
            Some(result);
    }
    for finding in &report.findings {
        let earlier = finding.revisions.iter().filter(|&&revision| revision != finding.revision);
        for &revision in earlier.chain([&finding.revision]) {
            let key = (revision, finding.transport, finding.party, &finding.requirement);
            rows.entry(key).or_default().1.push(finding);
        }
    }
    let package = visible(report.target.server.as_deref().unwrap_or("mcp-conform"));
    let mut tests: Vec<Test> = report.items.iter().map(|item| item_test(item, &package, report)).collect();
    for ((revision, transport, party, id), (result, findings)) in rows {
        let (outcome, message) = outcome(report, result, &findings);
        let details: String = findings.iter().map(|found| finding::unstyled(found)).collect();
        let class = format!("{package}.{party} {revision} {transport}");
        tests.push(Test { class, name: id.clone(), outcome, message, details: clip(&details, MAX_DETAILS) });
    }
    // A case whose own expectation failed is among the findings.
    let mut named: HashSet<_> = tests.iter().map(|test| (test.class.clone(), test.name.clone())).collect();
    for case in report.cases.iter().filter(|case| case.file.is_some()) {
        let transport = report.target.transport.map_or("", |transport| transport.as_str());
        let party = if report.kind == Kind::Client { Role::Client } else { Role::Server };
        let (class, name) =
            (format!("{package}.{party} {} {transport}", case.revision), format!("case/{}", case.id));
        if named.insert((class.clone(), name.clone())) {
            let (outcome, message) = match case.status {
                Status::Pass => (None, ""),
                Status::Fail if report.verdict == Verdict::Fail => (Some("failure"), BROKE_A_RULE),
                Status::Fail => (Some("skipped"), BROKE_A_RULE),
                _ => (Some("skipped"), case.reason.as_deref().unwrap_or_default()),
            };
            tests.push(Test { class, name, outcome, message: message.to_owned(), details: String::new() });
        }
    }
    // A change that fails the gate does so in the test of its rule.
    tests.extend(report.contract.iter().flat_map(|contract| &contract.changes).map(|change| Test {
        class: format!("{package}.contract"),
        name: visible(&format!("{} {}: {}", change.kind.as_str(), change.subject, change.message)),
        outcome: (change.kind != ChangeKind::Compatible).then_some("skipped"),
        message: change.kind.as_str().to_owned(),
        details: clip(&change.diff.join("\n"), MAX_DETAILS),
    }));
    tests.extend(report.contract.iter().filter_map(|contract| contract.token_change()).map(|change| Test {
        class: format!("{package}.contract"),
        name: change,
        outcome: None,
        message: String::new(),
        details: String::new(),
    }));
    // So does a host's problem.
    tests.extend(report.hosts.iter().map(|host| Test {
        class: format!("{package}.host"),
        name: visible(&host.name),
        outcome: (host.status != HostStatus::Ok).then_some("skipped"),
        message: host.status.as_str().to_owned(),
        details: clip(&host.reasons().join("\n"), MAX_DETAILS),
    }));
    tests.extend(report.stale.iter().map(|entry| Test {
        class: format!("{package}.baseline"),
        name: format!("{} {}", entry.requirement, entry.fingerprint),
        outcome: Some("failure"),
        message: format!("{} {}", entry.subject, summary::STALE_ADVICE),
        details: String::new(),
    }));
    // A threshold that was missed is among the findings.
    let kept =
        report.bench.iter().flat_map(|bench| &bench.thresholds).filter(|result| result.held == Some(true));
    tests.extend(kept.map(|result| Test {
        class: format!("{package}.threshold"),
        name: result.threshold.to_string(),
        outcome: None,
        message: String::new(),
        details: String::new(),
    }));
    let problem = report.problem.as_ref();
    let is_cut_short = problem.is_some() || report.interrupted;
    // Always there, since Jenkins takes a file without tests for a broken build.
    tests.push(Test {
        class: format!("{package}.run"),
        name: "the target was tested".to_owned(),
        outcome: is_cut_short.then_some("error"),
        message: problem
            .map_or_else(|| Headline::of(report).word.to_owned(), |problem| problem.message.clone()),
        details: problem.map_or_else(String::new, |problem| {
            format!("{}\n{}", tail(&problem.stderr, summary::STDERR_LINES).join("\n"), problem.next_step)
        }),
    });
    tests
}

fn item_test(item: &Item, package: &str, report: &Report) -> Test {
    let (outcome, status) = match item.status {
        ItemStatus::Works => (None, "works"),
        ItemStatus::Unproven => (Some("skipped"), "unproven"),
        ItemStatus::NotCalled => (Some("skipped"), "not called"),
        ItemStatus::Fails => {
            let mut failing = report.findings.iter().filter(|finding| gate::fails(finding, report.fail_on));
            if failing.any(|finding| finding.subjects.contains(&item.name)) {
                (Some("failure"), "fails")
            } else {
                (Some("skipped"), "fails, excused or below the gate")
            }
        }
    };
    Test {
        class: format!("{package}.{}", item.kind.as_str()),
        name: visible(&item.name),
        outcome,
        message: format!("{status}: {}", overview::note(item, report)),
        details: String::new(),
    }
}

fn outcome(
    report: &Report,
    result: Option<&RequirementResult>,
    findings: &[&Finding],
) -> (Option<&'static str>, String) {
    let words = |finding: &Finding| format!("{}: {}", finding.subject, finding.message);
    match (findings.iter().find(|finding| gate::fails(finding, report.fail_on)), findings.first(), result) {
        (Some(failing), ..) => (Some("failure"), words(failing)),
        // JUnit has no warnings, and a broken rule must not show as a pass.
        (None, Some(first), _) if first.excused => (Some("skipped"), format!("excused: {}", words(first))),
        (None, Some(first), _) => {
            (Some("skipped"), format!("{}, below the gate: {}", first.level, words(first)))
        }
        (None, None, Some(result)) if result.status != Status::Pass => (
            Some("skipped"),
            format!("{}: {}", result.status.as_str(), result.reason.as_deref().unwrap_or_default()),
        ),
        (None, None, _) => (None, String::new()),
    }
}
