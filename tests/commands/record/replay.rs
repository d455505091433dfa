//! Recordings as a regression gate.

use std::fs;

use serde_json::json;
use tempfile::{TempDir, tempdir};

use super::host::*;
use crate::common::{BINARY, mcp_conform, text};

const CASE: &str = "recording-1.yaml";

fn record(revision: &'static str, talk: impl FnOnce(&mut Host)) -> TempDir {
    let out = tempdir().unwrap();
    let mut host = Host::start(out.path(), revision, &[]);
    talk(&mut host);
    assert_eq!(host.end().code, 0);
    out
}

#[test]
fn a_recording_replays_on_any_transport_in_its_own_revision() {
    for revision in ["2025-06-18", MODERN] {
        let out = record(revision, |host| {
            let page = host.ask("tools/list", json!({}));
            host.ask("tools/list", json!({"cursor": text(&page["nextCursor"])}));
            host.call("echo", json!({"text": "<string>"}));
            host.call("echo", json!({"text": "${x}\nand $${y}"}));
            host.ask("tools/call", json!({"name": "count_slowly", "_meta": {"progressToken": 7}}));
            let asked = host.call("ask_model", json!({}));
            if let Some(key) = asked["inputRequests"].as_object().and_then(|asked| asked.keys().next()) {
                let (state, responses) = (&asked["requestState"], json!({key: sampled()}));
                let retry = json!({"name": "ask_model", "arguments": {}, "inputResponses": responses, "requestState": state});
                host.ask("tools/call", retry);
            }
        });
        let case = read(out.path(), CASE);
        assert!(
            case.contains("${list-2.result.nextCursor}") && case.contains("What the host said."),
            "{case}"
        );
        assert_eq!(
            (blamed(out.path()), report(out.path())["target"]["revisions"].take()),
            (vec![], json!([revision]))
        );
        ["stdio", "http", "ws"].into_iter().for_each(|transport| assert_replays(out.path(), transport, 1));
    }
}

#[test]
fn a_changed_answer_fails_with_a_diff_until_it_is_blessed() {
    let out = record(LEGACY, |host| {
        host.call("add", json!({"a": 2, "b": 3}));
        host.call("echo", json!({"text": "hello"}));
    });
    let current = read(out.path(), CASE)
        .replace("type: text", "type: <string>")
        .replace("as: call-2", "as: call-2 # mine");
    let outdated = current.replace("sum: 5", "sum: 6");
    assert_ne!(current, outdated);
    fs::write(out.path().join(CASE), &outdated).unwrap();

    let failed = replay(out.path(), &[], "stdio", &[]);
    let message = failed.json()["findings"][0]["message"].take();
    assert!(
        failed.code == 1 && text(&message).ends_with("result.structuredContent.sum\n  - 6.0\n  + 5.0"),
        "{message}"
    );
    assert_eq!(read(out.path(), CASE), outdated);

    assert_eq!(replay(out.path(), &["--bless"], "stdio", &[]).code, 0);
    assert_eq!(read(out.path(), CASE), current);
}

#[test]
fn a_case_that_cannot_be_played_says_so() {
    let out = record("2025-06-18", |host| _ = host.call("erase_notes", json!({})));
    for (flags, cause) in [(&[][..], "tool policy"), (&["--revision", MODERN], "--revision leaves out")] {
        let ended = replay(out.path(), flags, "stdio", &[]);
        let report = ended.json();
        assert_eq!(
            (ended.code, &report["cases"][0]["status"], &report["tools"]["called"]),
            (3, &json!("untested"), &json!([]))
        );
        assert!(ended.stdout.contains(cause), "{}", ended.stdout);
    }
    assert_eq!(replay(out.path(), &["--allow-tool", "erase_notes"], "stdio", &[]).code, 0);

    let dropped = replay(out.path(), &["--case", "lifecycle/opening"], "stdio", &["--quirk", "modern-only"]);
    assert!(dropped.code == 3 && dropped.stdout.contains("did not agree to"), "{}", dropped.stdout);
}

#[test]
fn a_secret_is_in_no_file_and_is_replayed_from_the_environment() {
    let out = tempdir().unwrap();
    let mut command = recorder(out.path(), &[BINARY, "serve"]);
    command.env("NOTES_API_KEY", "first-secret");
    let mut host = Host::open(command, LEGACY);
    host.call("echo", json!({"text": "my first-secret!"}));
    host.end();
    for file in fs::read_dir(out.path()).unwrap() {
        assert!(!fs::read_to_string(file.unwrap().path()).unwrap().contains("first-secret"));
    }

    assert!(
        replay(out.path(), &[], "stdio", &[]).stdout.contains("needs the environment variable NOTES_API_KEY")
    );
    let mut run = mcp_conform();
    run.env("NOTES_API_KEY", "second-secret").args(["run", "--demo", "--case", "recording-1", "--cases"]);
    assert!(run.arg(out.path()).output().unwrap().status.success());
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_server_that_logs_on_stdout_leaves_a_case_that_loads() {
    let out = tempdir().unwrap();
    let noisy = recorder(out.path(), &["sh", "-c", "seq -f 'log %g' 300; exec \"$0\" serve", BINARY]);
    Host::open(noisy, LEGACY).end();
    assert!(read(out.path(), CASE).contains("# The server sent raw: log 1\n"));
    assert_replays(out.path(), "stdio", 1);
}

#[test]
fn the_polls_of_a_task_become_one_step_that_waits_for_its_end() {
    let out = tempdir().unwrap();
    let mut host = Host::start(out.path(), LEGACY, &["--quirk=tasks"]);
    let created = host.ask("tools/call", json!({"name": "job_counts", "arguments": {}, "task": {}}));
    let id = json!({"taskId": created["task"]["taskId"]});
    while host.ask("tasks/get", id.clone())["status"] == "working" {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    host.ask("tasks/result", id.clone());
    assert_eq!(host.end().code, 0);
    let case = read(out.path(), CASE);
    assert_eq!(case.matches("method: tasks/get").count(), 1, "{case}");
    assert!(case.contains("until:") && !case.contains(text(&id["taskId"])), "{case}");
    let ended = replay(out.path(), &[], "http", &["--quirk=tasks"]);
    assert_eq!(ended.json()["cases"][0]["status"], "pass", "{}", ended.stdout);
}
