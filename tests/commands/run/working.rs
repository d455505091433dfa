//! A run passes only if the server works, and all of it was tried.

use std::{
    collections::HashSet,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::Duration,
};

use serde_json::json;

use super::mock::{Answer, Mock};
use crate::common::text;

const CALLS: [&str; 2] = ["--case", "tools/call"];

#[test]
fn a_declared_list_that_fails_fails_the_run() {
    for code in [-32603, -32601] {
        let server = Mock::start(&["a"], move |request| match request.method() {
            "initialize" | "ping" => Answer::Usual,
            _ => Answer::Error(code),
        });
        let ended = server.run(&["--case", "tools/*"]);
        assert_eq!((ended.code, ended.findings()), (1, vec!["must works/list-served".to_owned()]));
    }
}

#[test]
fn a_list_that_is_refused_is_no_pass() {
    let server = Mock::start(&["a"], |request| match request.method() {
        "tools/list" => Answer::Refusal(403),
        _ => Answer::Usual,
    });
    let ended = server.run(&["--case", "tools/list", "--case", "lifecycle/ping"]);
    assert!(ended.code == 3 && ended.stdout.contains("could not read its list"), "{}", ended.stdout);
}

#[test]
fn a_cursor_that_leads_nowhere_fails_the_run_unless_clients_take_it_for_none() {
    for (cursor, code, finding) in [("page-2", 1, "must works/list-ends"), ("", 0, "should works/list-ends")]
    {
        let server = Mock::start(&[], move |request| match request.method() {
            "tools/list" => Answer::Result(json!({"tools": [], "nextCursor": cursor})),
            _ => Answer::Usual,
        });
        let ended = server.run(&["--case", "tools/list"]);
        assert_eq!((ended.code, ended.findings()), (code, vec![finding.to_owned()]));
    }
}

#[test]
fn a_session_that_is_refused_now_and_then_is_the_one_finding() {
    for status in [404, 400] {
        let count = AtomicUsize::new(0);
        let server = Mock::start(&["a"], move |request| {
            let is_elsewhere = request.session.is_some() && count.fetch_add(1, Ordering::Relaxed) % 3 == 2;
            if is_elsewhere { Answer::Refusal(status) } else { Answer::Usual }
        });
        let ended = server.run(&[]);
        assert_eq!((ended.code, ended.findings()), (1, vec!["must works/session-stays-known".to_owned()]));
    }
}

#[test]
fn new_sessions_that_keep_being_refused_fail_the_run() {
    let server = Mock::start(&["a"], |request| match request.session {
        Some(_) => Answer::Refusal(404),
        None => Answer::Usual,
    });
    let ended = server.run(&CALLS);
    assert_eq!((ended.code, ended.findings()), (1, vec!["must works/session-stays-known".to_owned()]));
}

#[test]
fn a_session_may_expire_and_what_was_seen_in_it_is_kept() {
    for (result, findings) in
        [(json!({"content": []}), vec![]), (json!({"oops": 1}), vec!["must schema/messages-match-schema"])]
    {
        // The session of the first call ends with that call.
        let expired = OnceLock::new();
        let server = Mock::start(&["a"], move |request| {
            if expired.get() == Some(&request.session) {
                Answer::Refusal(404)
            } else if request.tool().is_some() && expired.set(request.session).is_ok() {
                Answer::Result(result.clone())
            } else {
                Answer::Usual
            }
        });
        assert_eq!(server.run(&CALLS).findings(), findings);
        assert_eq!(server.calls_of("a"), 4, "the case is played again");
    }
}

#[test]
fn every_tool_is_called_whatever_the_limit() {
    let server = Mock::start(&["a", "b", "c"], |request| match request.tool() {
        Some("c") => Answer::Result(json!({"oops": 1})),
        _ => Answer::Usual,
    });
    let ended = server.run(&["--case", "tools/call", "--max-items", "1"]);
    assert_eq!((ended.code, &ended.json()["findings"][0]["subjects"]), (1, &json!(["c"])));
}

#[test]
fn a_slow_first_call_is_advice_even_if_it_holds_up_each_new_session() {
    // A session does one thing at a time, and loads a model in its first call.
    let loaded = Mutex::new(HashSet::new());
    let server = Mock::start(&["a", "b"], move |request| {
        let mut loaded = loaded.lock().unwrap();
        if request.tool().is_some() && loaded.insert(request.session) {
            thread::sleep(Duration::from_secs(5));
        }
        Answer::Usual
    });
    let ended = server.run(&["--case", "tools/call", "--case", "cancellation/running", "--timeout", "3s"]);
    assert_eq!(ended.code, 0, "{}", ended.stdout);
    assert!(ended.findings().contains(&"advice advice/tool-answers-in-time".to_owned()));
    assert_eq!(ended.json()["tools"]["called"], json!(["a", "b"]));
}

#[test]
fn a_tool_that_may_write_is_called_once_even_if_it_gets_no_answer() {
    let server =
        Mock::start(&["write_and_hang_up", "write_and_fail", "write"], |request| match request.tool() {
            Some("write_and_hang_up") => Answer::HangUp,
            Some("write_and_fail") => Answer::Refusal(503),
            _ => Answer::Usual,
        });
    let ended = server.run(&["--case", "tools/call", "--case", "jsonrpc/*", "--call-tools", "all"]);
    let calls = ["write_and_hang_up", "write_and_fail", "write"].map(|tool| server.calls_of(tool));
    assert_eq!((ended.code, calls), (1, [1, 1, 1]));
}

#[test]
fn a_tool_call_that_is_turned_away_is_no_pass() {
    let server = Mock::start(&["write"], |request| match request.tool() {
        Some(_) => Answer::Refusal(503),
        None => Answer::Usual,
    });
    let ended = server.run(&["--case", "tools/call", "--case", "tools/list", "--call-tools", "all"]);
    assert!(ended.code == 3 && ended.stdout.contains("A tool could not be tried"), "{}", ended.stdout);
}

#[test]
fn a_baseline_of_two_tools_that_go_unanswered_does_not_excuse_a_third() {
    let folder = tempfile::tempdir().unwrap();
    let baseline = folder.path().join("known.toml");
    let run = |broken: &'static [&str], flags: &[&str]| {
        let server = Mock::start(&["a", "b", "c"], move |request| match request.tool() {
            Some(tool) if broken.contains(&tool) => Answer::HangUp,
            _ => Answer::Usual,
        });
        server.run(&[&CALLS[..], &["--baseline", baseline.to_str().unwrap()], flags].concat())
    };
    assert_eq!(run(&["a", "b"], &["--update-baseline"]).code, 0);
    assert_eq!(run(&["a", "b"], &[]).code, 0);
    let third = run(&["a", "b", "c"], &[]);
    assert_eq!((third.code, text(&third.json()["findings"][0]["subject"])), (1, "c"));
}
