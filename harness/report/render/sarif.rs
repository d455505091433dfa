//! SARIF 2.1.0, with the members that GitHub code scanning requires.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    redact::text::{clip, visible},
    report::{
        document::Document,
        gate,
        model::{Finding, Report},
        overview, summary,
    },
    spec::Level,
};

/// Code scanning wants a file for every result, but a fault seen on the wire has none. The
/// project's settings file stands in.
const ANCHOR: &str = "mcp-conform.toml";
/// Code scanning's limits.
const MAX_RESULTS: usize = 25_000;
const MAX_DESCRIPTION: usize = 1_000;

/// Several servers share one run, since code scanning takes one run for each tool and category.
pub fn render(document: &Document) -> String {
    let reports = document.reports();
    let (mut rules, mut results) = (BTreeMap::new(), Vec::new());
    let findings =
        reports.iter().flat_map(|report| report.findings.iter().map(move |finding| (report, finding)));
    // GitHub ignores `suppressions`, so a result for an excused finding would open an alert.
    for (report, finding) in findings.filter(|(_, finding)| !finding.excused).take(MAX_RESULTS) {
        rules.entry(&finding.requirement).or_insert_with(|| rule(finding));
        results.push(result(report, finding));
    }
    let problems = reports.iter().filter_map(|report| report.problem.as_ref());
    let notifications =
        problems.map(|problem| json!({ "level": "error", "message": message(&problem.message) }));
    super::json(&json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "mcp-conform",
                "version": reports.first().map_or(env!("CARGO_PKG_VERSION"), |report| &report.tool_version),
                "rules": Vec::from_iter(rules.into_values()),
            }},
            "invocations": [{
                "executionSuccessful": reports.iter().all(|report| gate::is_complete(report)),
                "toolExecutionNotifications": Vec::from_iter(notifications),
            }],
            "results": results,
            // A result would open an alert even for a pass.
            "properties": { "cases": reports.iter().flat_map(|report| own_cases(report)).collect::<Vec<_>>() },
        }],
    }))
}

fn own_cases(report: &Report) -> Vec<Value> {
    let server = report.target.server.as_ref().map(|server| format!("{server}:")).unwrap_or_default();
    let cases = overview::own_cases(report).into_iter();
    cases.map(|case| json!({ "id": format!("{server}{}", case.id()), "status": case.status() })).collect()
}

fn rule(finding: &Finding) -> Value {
    let statement = if finding.rule.is_empty() { &finding.requirement } else { &finding.rule };
    let description = json!({ "text": clip(&visible(statement), MAX_DESCRIPTION) });
    let link = summary::link(finding);
    let help = [Some(statement), finding.fix.as_ref(), link.as_ref()].into_iter().flatten();
    let mut rule = json!({
        "id": finding.requirement,
        "shortDescription": description,
        "fullDescription": description,
        "help": { "text": help.map(|text| visible(text)).collect::<Vec<_>>().join("\n\n") },
        "properties": { "tags": [summary::area(&finding.requirement)] },
    });
    if let Some(link) = link {
        rule["helpUri"] = link.into();
    }
    rule
}

fn result(report: &Report, finding: &Finding) -> Value {
    let server = report.target.server.as_ref().map(|server| format!("{server}:")).unwrap_or_default();
    let Finding { subject, message: words, rerun, fingerprint, .. } = finding;
    json!({
        "ruleId": finding.requirement,
        "level": match finding.level {
            Level::Must => "error",
            Level::Should => "warning",
            Level::Advice => "note",
        },
        "message": message(&format!("{server}{subject}: {words} ({})", summary::where_seen(finding))),
        "locations": [{
            "physicalLocation": {
                "artifactLocation": { "uri": ANCHOR },
                "region": { "startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 1 },
            },
            "logicalLocations": [{ "name": visible(subject) }],
        }],
        "partialFingerprints": { "primaryLocationLineHash": format!("{server}{fingerprint}") },
        // A rule has one `helpUri`, and its results may be from different revisions.
        "properties": { "rerun": rerun, "link": summary::link(finding), "origin": finding.origin },
    })
}

/// In a SARIF message, brackets make links and braces make placeholders.
fn message(text: &str) -> Value {
    let text = visible(text).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({ "text": text.replace('{', "{{").replace('}', "}}") })
}
