//! Tasks, in both designs. `tests/faults.rs` trips each of their rules.

use std::{collections::BTreeSet, fs, process::Stdio, thread, time::Duration};

use serde_json::{Value, json};

use super::{
    mock::{Answer, Mock},
    save,
};
use crate::common::{BINARY, against_reference, failures_in_parallel, mcp_conform, send_signal, text};

const REVISIONS: [&str; 2] = ["2025-11-25", "2026-07-28"];
const TASKS: &[&str] = &["--quirk=tasks"];

#[test]
fn a_server_without_tasks_owes_nothing() {
    let report = against_reference(&["run", "--json", "--case={tasks*/*,tools/list}"], "stdio", &[]).json();
    let rules = report["requirements"].as_array().unwrap().iter();
    let of_tasks = rules.filter(|rule| text(&rule["id"]).contains("task"));
    let statuses: BTreeSet<_> = of_tasks.map(|rule| text(&rule["status"])).collect();
    assert_eq!(statuses, BTreeSet::from(["not-applicable"]));
}

#[test]
fn call_prints_the_outcome_of_a_task() {
    for (revision, transport) in REVISIONS.into_iter().zip(["http", "stdio"]) {
        let call =
            |tool| against_reference(&["call", "--revision", revision, "--tool", tool], transport, TASKS);
        let counted = call("job_counts");
        assert_eq!(counted.code, 0, "{}", counted.stderr);
        assert!(counted.json()["content"][0]["text"].is_string(), "{}", counted.stdout);
        assert_eq!(call("job_fails").json()["isError"], true);
        let broken = call("job_breaks");
        assert!(broken.code == 1 && broken.stderr.contains("The job's input has gone"), "{}", broken.stderr);
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_task_that_does_not_end_is_cancelled_also_on_ctrl_c() {
    let modes = [
        "call --tool=job_never_ends --timeout=1s",
        "call --tool=job_never_ends --timeout=60s",
        "run --case=tasks/outcome --allow-tool=job_never_ends --timeout=60s",
        "bench --tool=job_never_ends --timeout=60s --warmup=0",
    ];
    let trials = modes.into_iter().flat_map(|mode| REVISIONS.map(|revision| (mode, revision))).collect();
    let failures = failures_in_parallel(trials, |(mode, revision)| {
        let folder = tempfile::tempdir().unwrap();
        let count = |file: &str, what: &str| {
            fs::read_to_string(folder.path().join(file)).unwrap_or_default().matches(what).count()
        };
        let server = ["sh", "-c", r#"tee -a input | "$0" serve --quirk=tasks"#, BINARY];
        let mut command = mcp_conform();
        command.args(mode.split(' ')).args(["--revision", revision, "--"]).args(server);
        let mut process = command
            .current_dir(&folder)
            .env("MCP_CONFORM_CALL_LOG", "calls")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        if mode.contains("60s") {
            // A poll shows that the task's id has reached us.
            let is_polled = || {
                let input = fs::read_to_string(folder.path().join("input")).unwrap_or_default();
                input.rsplit_once("job_never_ends").is_some_and(|(_, later)| later.contains("tasks/get"))
            };
            while !is_polled() && process.try_wait().unwrap().is_none() {
                thread::sleep(Duration::from_millis(20));
            }
            send_signal(&process, "INT");
        }
        process.wait().unwrap();
        let (began, cancelled) = (count("calls", "began"), count("input", "tasks/cancel"));
        (began == 0 || began != cancelled)
            .then(|| format!("{mode} {revision}: {began} began, {cancelled} cancelled"))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn a_tool_whose_task_never_ends_is_unproven_though_a_plain_call_works() {
    let tool = json!({
        "name": "look",
        "inputSchema": {"type": "object"},
        "annotations": {"readOnlyHint": true},
        "execution": {"taskSupport": "optional"},
    });
    let time = "2026-01-01T00:00:00Z";
    let task = json!({"taskId": "7c1f0e52-9b3a-4d68-a4e1-5f2d8c0b6a93", "status": "working", "createdAt": time, "lastUpdatedAt": time, "ttl": null});
    let mock = Mock::start(&["look"], move |request| match request.method() {
        "initialize" => Answer::Result(json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}, "tasks": {"requests": {"tools": {"call": {}}}}},
            "serverInfo": {"name": "mock", "version": "1"},
        })),
        "tools/list" => Answer::Result(json!({"tools": [tool]})),
        "tools/call" if request.message["params"]["task"].is_object() => {
            Answer::Result(json!({"task": task}))
        }
        "tasks/get" => Answer::Result(task.clone()),
        "tasks/result" => {
            thread::sleep(Duration::from_secs(60));
            Answer::HangUp
        }
        _ => Answer::Usual,
    });
    let report =
        mock.run(&["--revision=2025-11-25", "--case={tools/call,tasks/outcome}", "--timeout=2s"]).json();
    let item = &report["items"][0];
    assert_eq!((text(&item["status"]), &item["successes"]), ("unproven", &json!(1)), "{item}");
    assert!(text(&item["first_error"]).contains("the task had not ended"), "{item}");
}

/// The case in docs/cases.md that polls.
fn manuals_case() -> String {
    let manual = include_str!("../../../docs/cases.md").replace("\r\n", "\n");
    let mut blocks = manual.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    blocks.find(|block| block.contains("within:")).unwrap().replace("build_report", "job_counts")
}

#[test]
fn a_case_polls_until_its_pattern_matches_or_its_time_is_up() {
    let run = |case: &str| -> Value {
        let folder = tempfile::tempdir().unwrap();
        let path = save(folder.path(), "mine.yaml", case);
        against_reference(
            &["run", "--json", "--revision=2026-07-28", "--case=mine", "--cases", &path],
            "stdio",
            TASKS,
        )
        .json()
    };
    let report = run(&manuals_case());
    assert_eq!(report["cases"][0]["status"], "pass", "{report}");
    let report = run(&manuals_case().replace("completed", "failed").replace("within: 30s", "within: 1s"));
    let finding = report["findings"].as_array().unwrap().iter().find(|it| it["requirement"] == "case/mine");
    assert!(text(&finding.unwrap()["message"]).contains("completed"), "{report}");
}
