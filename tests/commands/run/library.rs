//! The library, over a child process. `examples/in_process.rs` covers the stream in memory.

use mcp_conform::{Level, Revision, Run};

use crate::common::BINARY;

fn faulty() -> Run {
    Run::command(BINARY, ["serve", "--fault", "bad-cursor-restarts"])
        .revisions([Revision::V2025_11_25])
        .case("pagination/*")
}

#[tokio::test]
async fn findings_and_the_gate_are_those_of_the_command() {
    // Spawned, to show that the future can move between threads.
    let report = tokio::spawn(faulty().execute()).await.unwrap().unwrap();
    let found: Vec<_> = report
        .findings()
        .filter(|finding| finding.hosts().is_empty())
        .map(|finding| (finding.requirement(), finding.level()))
        .collect();
    assert_eq!(found, [("pagination/invalid-cursor-code", Level::Should)]);
    assert!(
        report.passed()
            && report.to_string().contains("PASS")
            && report.to_json().contains("\"format_version\": 1")
    );
    assert!(!faulty().fail_on(Level::Should).execute().await.unwrap().passed());
}

#[tokio::test]
async fn a_host_a_budget_and_a_contract_each_gate_the_run() {
    let contract = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/contract-v1.json");
    for run in [faulty().host("gemini-api"), faulty().token_budget(1), faulty().contract(contract)] {
        assert!(!run.execute().await.unwrap().passed());
    }
    assert!(faulty().host("cursor").token_budget(10_000).execute().await.unwrap().passed());
    assert!(faulty().host("no-such-host").execute().await.is_err());
}

#[tokio::test]
async fn a_server_that_does_not_start_has_not_passed_and_a_bad_file_is_an_error() {
    assert!(!Run::command("false", [""; 0]).execute().await.unwrap().passed());
    assert!(faulty().baseline("no-such-file.toml").execute().await.is_err());
}
