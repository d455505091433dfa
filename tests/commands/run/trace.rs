//! `--trace`, in every mode.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use tempfile::tempdir;

use super::save;
use crate::common::{BINARY, Listening, against_reference, execute, failures_in_parallel, mcp_conform};

fn read(path: &Path) -> Vec<Value> {
    let lines: Vec<Value> =
        fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for line in &lines {
        assert!(
            line["time"].is_string() && line["connection"].is_u64() && line.get("case").is_some(),
            "{line}"
        );
    }
    lines
}

/// The requests of `method` whose response is there too, on the same connection.
fn answered<'a>(lines: &'a [Value], method: &str) -> Vec<&'a Value> {
    let key = |line: &Value| (line["connection"].to_string(), line["message"]["id"].to_string());
    let responses = lines.iter().filter(|line| line["direction"] == "to-client");
    let responses: std::collections::HashSet<_> = responses.map(key).collect();
    let requests = lines.iter().filter(|line| line["direction"] == "to-server");
    requests.filter(|line| line["message"]["method"] == method && responses.contains(&key(line))).collect()
}

#[test]
fn every_request_of_a_load_is_traced_on_every_transport() {
    let failures = failures_in_parallel(vec!["stdio", "http", "sse", "ws"], |transport| {
        let folder = tempdir().unwrap();
        let path = folder.path().join("trace.jsonl");
        let load =
            ["bench", "--json", "--tool=echo", "--rate=50", "--duration=200ms", "--warmup=0", "--trace"];
        let report =
            against_reference(&[&load[..], &[path.to_str().unwrap()]].concat(), transport, &[]).json();
        let (counted, traced) = (&report["requests"], answered(&read(&path), "tools/call").len());
        (*counted != traced || traced == 0).then(|| format!("{transport}: {traced} of {counted}"))
    });
    assert_eq!(failures, [""; 0]);
}

#[test]
fn each_mode_writes_a_private_trace_that_names_its_cases() {
    let run = ["run", "--demo", "--case=prompts/get", "--transport"];
    let client = ["client", "--scenario=tools_call", "--transport"];
    let driver = ["--", BINARY, "reference-client"];
    let modes = vec![
        ([&run[..], &["stdio"]].concat(), "prompts/get", json!("prompts/get")),
        ([&run[..], &["http"]].concat(), "prompts/get", json!("prompts/get")),
        ([&client[..], &["stdio"], &driver].concat(), "tools/call", json!("tools_call")),
        ([&client[..], &["http"], &driver].concat(), "tools/call", json!("tools_call")),
        (vec!["fuzz", "--demo", "--runs=3", "--seed=1"], "tools/list", json!("tools/list")),
        (vec!["call", "--demo", "--transport=ws", "--tool=always_fail"], "tools/call", Value::Null),
        (vec!["init", "--demo", "--transport=sse"], "tools/list", json!("tools/list")),
    ];
    let failures = failures_in_parallel(modes, |(words, method, case)| {
        let folder = tempdir().unwrap();
        mcp_conform()
            .current_dir(&folder)
            .args([words[0], "--trace=t/a"])
            .args(&words[1..])
            .output()
            .unwrap();
        let path = folder.path().join("t/a");
        let is_private = !crate::common::has_open_mode(&path);
        let has_case = answered(&read(&path), method).iter().any(|line| line["case"] == case);
        (!is_private || !has_case).then(|| words.join(" "))
    });
    assert_eq!(failures, [""; 0]);
}

#[test]
fn record_adds_each_start_to_the_trace() {
    let folder = tempdir().unwrap();
    for id in [1, 2] {
        let mut command = mcp_conform();
        command.current_dir(&folder).args(["record", "--out=.", "--trace=trace", "--demo"]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        writeln!(process.stdin.take().unwrap(), r#"{{"jsonrpc":"2.0","id":{id},"method":"ping"}}"#).unwrap();
        process.wait().unwrap();
    }
    assert_eq!(answered(&read(&folder.path().join("trace")), "ping").len(), 2);
}

#[test]
fn http_is_traced_from_the_first_probe_to_the_last_delete_with_no_secret() {
    let folder = tempdir().unwrap();
    let (path, server) = (folder.path().join("trace"), Listening::start("http", &["--protected"]));
    let url = format!("{}?api_key=in-the-query", server.url);
    let target =
        ["--url", &url, "--token=reference-good-token", "-H", "X-Tenant: acme", "--revision=2025-11-25"];
    let request = ["--tool=echo", "--args", r#"{"text":"password=correct-horse"}"#];
    let ended = execute(&[&["call", "--trace", path.to_str().unwrap()], &target[..], &request].concat());
    assert_eq!(ended.code, 0, "{}", ended.stderr);
    let text = fs::read_to_string(&path).unwrap();
    for secret in ["in-the-query", "reference-good-token", "acme", "correct-horse"] {
        assert!(!text.contains(secret), "{secret} in {text}");
    }
    let lines = read(&path);
    let requests: Vec<_> =
        lines.iter().map(|line| &line["http"]).filter(|http| http["method"].is_string()).collect();
    assert_eq!(requests[0]["target"], "/mcp?api_key=$API_KEY");
    assert_eq!(requests[0]["headers"]["X-Tenant"], "$X_TENANT");
    assert!(requests.iter().any(|request| request["method"] == "DELETE"));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn only_an_earlier_trace_is_replaced() {
    let folder = tempdir().unwrap();
    let trace = |path: &str| execute(&["call", "--demo", "--method=tools/list", "--trace", path]).code;
    let own = r#"{"time":"noon","connection":1}"#;
    let path = save(folder.path(), "mine.jsonl", own);
    assert_eq!((trace(&path), fs::read_to_string(&path).unwrap().as_str()), (2, own));

    let path = save(folder.path(), "empty.jsonl", "");
    assert_eq!((trace(&path), trace(&path)), (0, 0));
    assert_eq!(answered(&read(Path::new(&path)), "tools/list").len(), 1);
    if cfg!(target_os = "linux") {
        assert_eq!(trace("/dev/full"), 2);
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn an_interrupted_call_is_cancelled_and_traced_to_its_end() {
    let folder = tempdir().unwrap();
    let script = r#"while read -r line; do case $line in *tools/call*) ;; *) printf '%s\n' "$line";; esac; done | "$0" serve"#;
    let mut command = mcp_conform();
    command.current_dir(&folder).args([
        "call",
        "--tool=echo",
        "--trace=trace",
        "--",
        "sh",
        "-c",
        script,
        BINARY,
    ]);
    let mut process = command.stderr(Stdio::null()).spawn().unwrap();
    let path = folder.path().join("trace");
    while !fs::read_to_string(&path).unwrap_or_default().contains("tools/call") {
        assert!(process.try_wait().unwrap().is_none());
        thread::sleep(Duration::from_millis(20));
    }
    assert!(Command::new("kill").args(["-s", "INT", &process.id().to_string()]).status().unwrap().success());
    assert_eq!(process.wait().unwrap().code(), Some(130));
    assert!(read(&path).iter().any(|line| line["message"]["method"] == "notifications/cancelled"));
}
