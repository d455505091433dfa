//! JUnit XML: a test for each requirement in each revision, which fails exactly when the gate does.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;

use super::{template, terminal};
use crate::{
    redact::text::{clip, tail, visible},
    report::{
        document::Document,
        gate,
        model::{Finding, Kind, Report, RequirementResult, Status},
        summary::{self, Headline},
    },
    spec::Role,
};

/// Keeps a file of many findings well under GitLab's limit of 30 MB.
const MAX_DETAILS: usize = 16_000;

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
    let mut tests = Vec::new();
    for ((revision, transport, party, id), (result, findings)) in rows {
        let (outcome, message) = outcome(report, result, &findings);
        let details: String = findings.iter().map(|finding| terminal::unstyled_finding(finding)).collect();
        let class = format!("{package}.{party} {revision} {transport}");
        tests.push(Test { class, name: id.clone(), outcome, message, details: clip(&details, MAX_DETAILS) });
    }
    // One of the user's cases that failed is among the findings.
    for case in report.cases.iter().filter(|case| case.file.is_some() && case.status != Status::Fail) {
        let transport = report.target.transport.map_or("", |transport| transport.as_str());
        let party = if report.kind == Kind::Client { Role::Client } else { Role::Server };
        let (class, name) =
            (format!("{package}.{party} {} {transport}", case.revision), format!("case/{}", case.id));
        if !tests.iter().any(|test| test.class == class && test.name == name) {
            let outcome = (case.status != Status::Pass).then_some("skipped");
            tests.push(Test {
                class,
                name,
                outcome,
                message: case.reason.clone().unwrap_or_default(),
                details: String::new(),
            });
        }
    }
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
