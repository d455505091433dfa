//! The cases under `auth/`, against every fault and quirk of the protected reference server.

use std::collections::BTreeSet;

use super::user::{GOOD_TOKEN, PROBE_TOKENS, User, protected};
use crate::common::{BINARY, Ended, Listening, text};

const FAULTS: &str = include_str!("../../../fixtures/reference/auth-faults.tsv");
const QUIRKS: &str = include_str!("../../../fixtures/reference/auth-quirks.tsv");
const AUTH_RUN: [&str; 4] = ["run", "--json", "--case", "auth/*"];
const TOKEN_IN_URL: [&str; 2] = ["--case", "auth/token-in-query"];

fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().skip(1).map(|row| row.split('\t').collect())
}

fn judge(server: &Listening, flags: &[&[&str]]) -> Ended {
    User::new().execute(&[&AUTH_RUN, &["--url", &server.url], &flags.concat()])
}

/// The statuses and reasons of the requirements whose ids start with `prefix`.
fn statuses(ended: &Ended, prefix: &str) -> BTreeSet<String> {
    let report = ended.json();
    let results = report["requirements"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|result| text(&result["id"]).starts_with(prefix));
    results
        .map(|result| {
            format!("{} {}", text(&result["status"]), result["reason"].as_str().unwrap_or_default())
                .trim()
                .to_owned()
        })
        .collect()
}

#[test]
fn each_fault_is_found_and_nothing_else() {
    let wrong = rows(FAULTS).filter_map(|row| {
        let flags: [&[&str]; 4] = [&GOOD_TOKEN, &PROBE_TOKENS, &TOKEN_IN_URL, &["--revision", row[3]]];
        let ended = judge(&protected(&["--fault", row[0]]), &flags);
        let findings = ended.findings();
        let is_right =
            matches!(&findings[..], [only] if only.ends_with(row[1]) && !only.starts_with("advice"));
        (!is_right).then(|| format!("{}: {findings:?}", row[0]))
    });
    assert_eq!(Vec::from_iter(wrong), [""; 0]);
}

#[test]
fn the_token_goes_into_a_url_only_when_that_case_is_named() {
    let server = protected(&["--fault", "query-token-accepted"]);
    let ended = judge(&server, &[&GOOD_TOKEN, &["--revision", "2026-07-28"]]);
    let report = ended.json();
    let case = report["cases"].as_array().unwrap().iter().find(|case| case["id"] == TOKEN_IN_URL[1]).unwrap();
    assert_eq!((ended.findings(), text(&case["status"])), (vec![], "untested"));
    assert!(text(&case["reason"]).contains("--case auth/token-in-query"));
}

#[test]
fn a_lawful_guard_passes_every_rule_that_has_a_fault() {
    let ended = judge(&protected(&[]), &[&GOOD_TOKEN, &PROBE_TOKENS, &TOKEN_IN_URL, &["--revision", "all"]]);
    assert_eq!((ended.code, ended.findings()), (0, vec![]));
    for row in rows(FAULTS) {
        assert_eq!(statuses(&ended, row[1]), ["pass".to_owned()].into(), "{}", row[1]);
    }
}

#[test]
fn no_quirk_is_accused_with_or_without_a_token() {
    for name in rows(QUIRKS).map(|row| row[0]) {
        let server = protected(&["--quirk", name]);
        let expected = if name == "static-token" { &["should auth/http-uses-this-scheme"][..] } else { &[] };
        let ended = judge(&server, &[&GOOD_TOKEN, &["--revision", "2025-11-25"]]);
        assert_eq!(ended.findings(), expected, "{name}");
        assert_eq!(
            (ended.code, statuses(&ended, "auth/invalid-token")),
            (0, ["pass".to_owned()].into()),
            "{name}"
        );
        assert_eq!(judge(&server, &[]).findings(), expected, "{name}");
    }
}

#[test]
fn without_credentials_the_guard_is_judged_and_the_rest_is_untestable() {
    let server = protected(&["--fault", "no-pkce"]);
    let ended = User::new().execute(&[&["run", "--json", "--url", &server.url]]);
    let report = ended.json();
    assert_eq!((ended.code, text(&report["verdict"])), (3, "untestable"));
    assert!(
        text(&report["problem"]["next_step"]).contains(&format!("`mcp-conform login --url {}`", server.url))
    );
    assert_eq!(ended.findings(), ["should auth/http-uses-this-scheme"]);
    assert_eq!(statuses(&ended, "auth/missing-token"), ["pass".to_owned()].into());
    assert!(statuses(&ended, "auth/expired").iter().all(|status| status.contains("--expired-token")));
    assert!(statuses(&ended, "tools/").iter().all(|status| status.starts_with("untested")));
}

#[test]
fn a_server_that_we_start_is_judged_without_credentials_too() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let url = format!("http://127.0.0.1:{port}/mcp");
    let serve = ["--", BINARY, "serve", "--transport", "http", "--port", &port, "--fault", "no-challenge"];
    let ended = User::new().execute(&[&AUTH_RUN, &["--url", &url], &serve]);
    assert_eq!((ended.code, ended.findings()), (3, vec!["must auth/challenge-on-refusal".to_owned()]));
}

#[test]
fn the_metadata_of_2025_03_26_breaks_no_must_until_the_revision_is_known() {
    let server = protected(&["--fault", "no-resource-metadata"]);
    assert_eq!(judge(&server, &[]).findings(), ["should auth/resource-metadata-discoverable"]);
    let ended = judge(&server, &[&GOOD_TOKEN, &["--revision", "2025-03-26"]]);
    assert_eq!((ended.findings(), statuses(&ended, "auth/http-uses")), (vec![], ["pass".to_owned()].into()));
}

#[test]
fn what_ordinary_requests_were_refused_is_judged() {
    let calls = ["--case", "tools/call", "--revision", "2026-07-28"];
    let narrow = judge(
        &protected(&["--fault", "scope-refusal-bare"]),
        &[&calls, &["--token", "reference-narrow-token"]],
    );
    assert_eq!(narrow.findings(), ["should auth/insufficient-scope-challenge"]);
    let anonymous =
        judge(&protected(&["--quirk", "only-tool-calls-guarded", "--fault", "no-challenge"]), &[&calls]);
    assert_eq!(anonymous.findings(), ["must auth/challenge-on-refusal"]);
    assert!(anonymous.json()["notes"].to_string().contains("mcp-conform login"));
}

#[test]
fn a_public_opening_alone_is_no_pass() {
    let ended = judge(&protected(&["--quirk", "opening-public"]), &[]);
    assert_eq!((ended.code, statuses(&ended, "auth/missing-token")), (3, ["pass".to_owned()].into()));
    assert!(text(&ended.json()["problem"]["next_step"]).contains("mcp-conform login"));
}

#[test]
fn no_rule_applies_to_an_open_server_or_on_stdio() {
    let server = Listening::start("http", &[]);
    let on_stdio = User::new().execute(&[&AUTH_RUN, &["--demo"]]);
    assert_eq!(statuses(&on_stdio, "auth/"), BTreeSet::new());
    for ended in [judge(&server, &[]), judge(&server, &[&GOOD_TOKEN])] {
        let statuses = Vec::from_iter(statuses(&ended, "auth/"));
        assert!(matches!(&statuses[..], [only] if only.starts_with("not-applicable")), "{statuses:?}");
    }
}
