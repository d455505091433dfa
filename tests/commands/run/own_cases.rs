//! The user's own cases, and the ones that the manual shows.

use serde_json::json;

use super::{
    mock::{Answer, Mock, text_result},
    save,
};
use crate::common::{Ended, against_reference, execute, failures_in_parallel, text};

const UNKNOWN_METHOD: &str = "\
title: A request for an unknown method is refused
steps:
  - send: { id: 7, method: no/such-method }
  - expect: { id: 7, error: { code: -32601 } }
    proves: jsonrpc/method-not-found-code
";

#[test]
fn one_case_serves_every_transport_and_both_eras() {
    let folder = tempfile::tempdir().unwrap();
    save(folder.path(), "my area/first.yaml", UNKNOWN_METHOD);
    save(folder.path(), "my area/same-id.YML", &format!("\u{feff}{UNKNOWN_METHOD}").replace('\n', "\r\n"));
    let run = ["run", "--json", "--cases", folder.path().to_str().unwrap(), "--case", "my area/*"];
    let failures = failures_in_parallel(vec!["stdio", "http", "sse", "ws"], |transport| {
        let report = against_reference(&run, transport, &[]).json();
        let passed =
            report["cases"].as_array().unwrap().iter().filter(|case| case["status"] == "pass").count();
        (passed != 4 || report["verdict"] != "pass").then(|| format!("{transport}: {}", report["cases"]))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn a_mismatch_fails_the_gate_and_names_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let case = save(folder.path(), "mine.yaml", &UNKNOWN_METHOD.replace("-32601", "-1"));
    let ended = against_reference(&["run", "--json", "--cases", &case, "--case", "mine"], "stdio", &[]);
    assert_eq!((ended.code, ended.findings()), (1, vec!["must case/mine".to_owned()]));
    assert_eq!(
        text(&ended.json()["findings"][0]["message"]),
        format!("{case}:4: `error.code` is -32601, expected -1")
    );
}

#[test]
fn a_mistake_is_bad_usage_before_any_server_starts() {
    let folder = tempfile::tempdir().unwrap();
    let case = save(folder.path(), "mine.yaml", &UNKNOWN_METHOD.replace("expect", "except"));
    let ended = execute(&["run", "--cases", &case, "--", "mcp-conform-no-such-command"]);
    assert!(
        ended.code == 2 && ended.stderr.contains("mine.yaml:4:") && ended.stderr.contains("except"),
        "{}",
        ended.stderr
    );
}

#[test]
fn the_cases_in_the_manual_pass() {
    let folder = tempfile::tempdir().unwrap();
    let blocks = include_str!("../../../docs/cases.md")
        .split("```yaml")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().trim_start());
    let count = blocks
        // `tasks.rs` plays the one that polls.
        .filter(|case| !case.contains("within:"))
        .enumerate()
        .map(|(index, case)| save(folder.path(), &format!("manual/{index}.yaml"), case))
        .count();
    let run = [
        "run",
        "--json",
        "--revision",
        "2025-11-25",
        "--cases",
        folder.path().to_str().unwrap(),
        "--case",
        "manual/*",
    ];
    let ended = against_reference(&run, "http", &[]);
    let passed =
        ended.json()["cases"].as_array().unwrap().iter().filter(|case| case["status"] == "pass").count();
    assert_eq!((ended.code, passed), (0, count), "{}", ended.stdout);
}

/// Plays one case of the user's beside a built-in one.
fn play(server: &Mock, steps: &str, flags: &[&str]) -> Ended {
    let folder = tempfile::tempdir().unwrap();
    let case = save(folder.path(), "mine.yaml", &format!("title: Mine\nsteps:\n{steps}"));
    server.run(&[&["--cases", &case, "--case", "mi*", "--case", "lifecycle/ping"], flags].concat())
}

fn call(tool: &str, expected: &str) -> String {
    format!("  - request: {{ method: tools/call, params: {{ name: {tool} }} }}\n  - expect: {expected}\n")
}

const SAYS_OK: &str = "{ result: { content: [{ text: ok }] } }";

#[test]
fn a_case_that_cannot_be_played_is_no_pass() {
    let server = Mock::start(&["read", "write"], |_| Answer::Usual);
    for (steps, cause) in [
        (call("write", SAYS_OK), "--allow-tool"),
        (call("unknown", "{ error: <any> }"), "--allow-tool"),
        (call("read", r#"{ result: "${env.MCP_CONFORM_UNSET}" }"#), "MCP_CONFORM_UNSET"),
    ] {
        let ended = play(&server, &steps, &[]);
        assert!(
            ended.code == 3 && text(&ended.json()["problem"]["message"]).contains(cause),
            "{}",
            ended.stdout
        );
    }
    assert_eq!(play(&server, &call("write", SAYS_OK), &["--allow-tool", "write"]).code, 0);
}

#[test]
fn a_case_fails_when_its_tool_is_gone() {
    let ended = play(&Mock::start(&["read"], |_| Answer::Usual), &call("gone", SAYS_OK), &[]);
    assert_eq!((ended.code, ended.findings()), (1, vec!["must case/mine".to_owned()]));
    assert!(ended.stdout.contains("`gone`, which the server does not list"));
}

#[test]
fn a_case_whose_assertions_do_not_apply_is_skipped() {
    let folder = tempfile::tempdir().unwrap();
    let case = save(
        folder.path(),
        "mine.yaml",
        "title: Mine\nsteps:\n  - request: { method: ping }\n  - status: 418\n",
    );
    let alone = ["run", "--json", "--revision", "2025-11-25", "--cases", &case, "--case", "mine"];
    assert_eq!(against_reference(&alone, "stdio", &[]).code, 3);
    let ended = against_reference(&[&alone[..], &["--case", "lifecycle/ping"]].concat(), "stdio", &[]);
    let report = ended.json();
    let result = report["cases"].as_array().unwrap().iter().find(|case| case["id"] == "mine").unwrap();
    assert_eq!((ended.code, text(&result["status"])), (0, "not-applicable"));
    assert!(report["notes"].to_string().contains("Your case mine was skipped"));
}

#[test]
fn a_baseline_excuses_one_step_and_member_of_a_case() {
    let folder = tempfile::tempdir().unwrap();
    let baseline = folder.path().join("known.toml");
    let steps = call("a", "{ result: { content: [{ text: ok }], isError: <absent> } }") + &call("b", SAYS_OK);
    let code = |answers: [fn() -> Answer; 2], flags: &[&str]| {
        let server = Mock::start(&["a", "b"], move |request| match request.tool() {
            Some(tool) => answers[usize::from(tool == "b")](),
            None => Answer::Usual,
        });
        play(&server, &steps, &[&["--baseline", baseline.to_str().unwrap()], flags].concat()).code
    };
    let (right, wrong) = (|| Answer::Usual, || text_result("no"));
    let twice_wrong =
        || Answer::Result(json!({"content": [{"type": "text", "text": "no"}], "isError": true}));
    assert_eq!(code([wrong, right], &["--update-baseline"]), 0);
    assert_eq!(code([wrong, right], &[]), 0);
    assert_eq!(code([wrong, wrong], &[]), 1, "a later step");
    assert_eq!(code([twice_wrong, right], &[]), 1, "another member");
}

#[test]
fn a_case_that_has_failed_writes_no_more_and_is_not_played_again() {
    let server = Mock::start(&["write_first", "write_next"], |_| Answer::Usual);
    let steps = call("write_first", "{ result: { isError: true } }") + &call("write_next", SAYS_OK);
    let ended = play(&server, &steps, &["--call-tools", "all"]);
    assert_eq!((ended.code, server.calls_of("write_first"), server.calls_of("write_next")), (1, 1, 0));
}
