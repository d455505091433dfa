//! No lawful server is accused, however odd.

mod common;

use common::{against_reference, failures_in_parallel, table};

const QUIRKS: &str = include_str!("../fixtures/reference/quirks.tsv");

/// What a quirk may draw short of a MUST. Any other finding is a false alarm.
const WARNINGS: &[(&str, &str)] = &[
    ("draft-07-schemas", "should json-schema/prefer-2020-12"),
    ("huge-ids-rounded", "advice jsonrpc/response-id-echoed"),
    ("ignores-cancellation", "should cancellation/work-stops-without-response"),
    ("silent-on-garbage", "advice batch/empty-gets-single-error"),
    ("silent-on-garbage", "advice jsonrpc/invalid-request-code"),
    ("silent-on-garbage", "advice jsonrpc/parse-error-code"),
    ("structured-non-object", "should tools/structured-also-as-text"),
    ("unknown-tool-as-is-error", "advice advice/unknown-tool-is-protocol-error"),
];

#[test]
fn the_clean_server_has_no_finding_in_any_revision_or_transport() {
    let failures = failures_in_parallel(vec!["stdio", "http", "sse", "ws"], |transport| {
        let ended = against_reference(&["run", "--json", "--revision", "all"], transport, &[]);
        let report = ended.json();
        let passed =
            report["requirements"].as_array().unwrap().iter().filter(|rule| rule["status"] == "pass").count();
        (ended.code != 0 || !ended.findings().is_empty() || passed < 300)
            .then(|| format!("{transport}: exit {}, {passed} passed, {:?}", ended.code, ended.findings()))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn each_quirk_passes_the_basic_cases() {
    each_quirk_passes(&["run", "--json", "--case", "{lifecycle/opening,tools/list,tools/call}"]);
}

#[test]
#[ignore = "takes minutes"]
fn sweep_each_quirk_passes_in_the_newest_revision_of_each_era() {
    each_quirk_passes(&["run", "--json"]);
}

#[test]
#[ignore = "takes minutes"]
fn each_quirk_passes_in_every_revision() {
    each_quirk_passes(&["run", "--json", "--revision", "all"]);
}

fn each_quirk_passes(run: &[&str]) {
    let failures = failures_in_parallel(table(QUIRKS), |quirk| {
        let name = quirk["name"];
        let ended = against_reference(run, quirk["transport"], &["--quirk", name]);
        let mut findings = ended.findings();
        findings.retain(|finding| !WARNINGS.contains(&(name, finding)));
        (ended.code != 0 || !findings.is_empty())
            .then(|| format!("{name}: exit {}, {findings:?}", ended.code))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}
