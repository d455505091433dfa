//! `mcp-conform call`.

use serde_json::json;

use super::{
    mock::{Answer, Mock, text_result},
    save,
};
use crate::common::{BINARY, Ended, against_reference, execute, failures_in_parallel, mcp_conform};

fn call(mock: &Mock, flags: &[&str]) -> Ended {
    execute(&[&["call", "--url", &mock.url], flags].concat())
}

#[test]
fn the_result_alone_is_on_stdout_on_every_transport_and_in_both_eras() {
    let targets = vec![
        ("stdio", "2026-07-28"),
        ("stdio", "2025-06-18"),
        ("http", "2026-07-28"),
        ("http", "2025-11-25"),
        ("sse", "2025-11-25"),
        ("ws", "2025-11-25"),
    ];
    let failures = failures_in_parallel(targets, |(transport, revision)| {
        let flags = ["call", "--revision", revision, "--tool", "add", "--args", r#"{"a":2,"b":3}"#];
        let ended = against_reference(&flags, transport, &[]);
        let is_right = ended.code == 0 && ended.json()["structuredContent"]["sum"] == 5.0;
        (!is_right || !ended.stderr.is_empty()).then(|| format!("{transport} {revision}: {}", ended.stderr))
    });
    assert_eq!(failures, [""; 0]);
}

#[test]
fn a_read_only_tool_gets_invented_arguments_and_their_headers() {
    let ended = against_reference(&["call", "--tool", "route_query"], "http", &[]);
    assert!(ended.code == 0 && ended.stderr.contains("invented"), "{}", ended.stderr);
}

#[test]
fn settings_give_the_target_and_the_arguments() {
    let folder = tempfile::tempdir().unwrap();
    let settings = "demo = true\nrevision = 'all'\ntools.echo.arguments = { text = 'from the file' }\n";
    save(folder.path(), "mcp-conform.toml", settings);
    let ended =
        Ended::from(mcp_conform().current_dir(&folder).args(["call", "--tool=echo"]).output().unwrap());
    assert_eq!(ended.json()["content"][0]["text"], "from the file");
}

#[test]
fn without_a_request_it_lists_what_is_offered_and_calls_nothing() {
    let offer = execute(&["call", "--demo"]).json();
    for list in ["tools", "prompts", "resources", "resourceTemplates"] {
        assert!(offer[list][0]["name"].is_string(), "{list}");
    }
    let broken = Mock::start(&["read"], |request| match request.method() {
        "tools/list" => Answer::Error(-32603),
        _ => Answer::Usual,
    });
    let ended = call(&broken, &[]);
    assert!(ended.code == 1 && ended.stderr.contains("tools/list got error -32603"), "{}", ended.stderr);
    assert_eq!(broken.calls_of("read"), 0);
    assert_eq!((call(&broken, &["--tool=read"]).code, broken.calls_of("read")), (0, 1));
}

#[test]
fn a_request_is_sent_once_and_only_a_sound_success_is_exit_0() {
    let tools = [
        ("write", 0, true, ""),
        ("refuses", 1, true, "isError"),
        ("malformed", 1, true, "the response breaks"),
        ("fails", 1, false, "error -32603: No"),
        ("busy", 1, false, "status 503"),
        ("hangs_up", 1, false, "hung up"),
        ("guarded", 3, false, "wants credentials"),
    ];
    let mock = Mock::start(&tools.map(|tool| tool.0), |request| match request.tool() {
        Some("refuses") => Answer::Result(json!({"content": [], "isError": true})),
        Some("malformed") => Answer::Result(json!({"oops": 1})),
        Some("fails") => Answer::Error(-32603),
        Some("busy") => Answer::Refusal(503),
        Some("hangs_up") => Answer::HangUp,
        Some("guarded") => Answer::Refusal(401),
        _ => Answer::Usual,
    });
    for (tool, code, has_result, said) in tools {
        let ended = call(&mock, &["--tool", tool, "--call-tools=none"]);
        assert_eq!(
            (ended.code, !ended.stdout.is_empty(), mock.calls_of(tool)),
            (code, has_result, 1),
            "{tool}"
        );
        assert!(ended.stderr.contains(said), "{tool}: {}", ended.stderr);
    }
}

#[test]
fn a_tool_that_is_not_listed_is_not_called_and_near_ones_are_named() {
    let mock = Mock::start(&["get_note", "weather"], |_| Answer::Usual);
    let ended = call(&mock, &["--tool", "get_ntoe"]);
    assert_eq!((ended.code, ended.stdout.as_str(), mock.calls_of("get_ntoe")), (2, "", 0));
    assert!(ended.stderr.contains("Did you mean `get_note`?"), "{}", ended.stderr);
    let ended = call(&mock, &["--method", "tools/call", "--params", r#"{"name":"get_ntoe"}"#]);
    assert_eq!((ended.code, mock.calls_of("get_ntoe")), (1, 1));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_failure_shows_the_stderr_of_that_call_alone() {
    // The server gets every line up to the call, which ends it.
    let script = r#"echo starting up >&2
        while read -r line; do
          case $line in *tools/call*) echo 'TypeError: at handler.js:7' >&2; exit;; esac
          printf '%s\n' "$line"
        done | "$0" serve"#;
    let ended = execute(&["call", "--tool=echo", "--", "sh", "-c", script, BINARY]);
    assert_eq!((ended.code, ended.stdout.as_str()), (1, ""));
    assert!(
        ended.stderr.contains("handler.js:7") && !ended.stderr.contains("starting up"),
        "{}",
        ended.stderr
    );
}

#[test]
fn a_result_is_masked_and_stays_json_that_cannot_act_on_a_terminal() {
    let mock = Mock::start(&["read"], |request| match request.tool() {
        Some(_) => text_result("\u{9b}2J key-of-the-header {\"password\":\"correct-horse\"}"),
        None => Answer::Usual,
    });
    let ended = call(&mock, &["--tool=read", "-H", "X-Key: key-of-the-header"]);
    assert_eq!(ended.json()["content"][0]["text"], "\u{9b}2J $X_KEY {\"password\":\"$PASSWORD\"}");
    assert!(ended.stdout.is_ascii() && ended.stderr.contains("secret"));
}
