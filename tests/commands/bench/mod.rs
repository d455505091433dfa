//! `mcp-conform bench` against the reference server and a server of known behaviour. Nothing here
//! depends on how fast the machine is; `fixtures/load/known-timing.sh` checks the times themselves.

mod flows;
mod gates;
mod leaks;
mod requests;

use std::{
    collections::BTreeSet,
    fs,
    path::Path,
    process::{Child, Command, Stdio},
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    common::{BINARY, Ended, against_reference, execute, failures_in_parallel, mcp_conform, text},
    timed::{TIMED, TimedServer},
};

/// Exactly 100 requests.
const HUNDRED: &str = "--rate 500 --duration 0.2";

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

fn bench(flags: &str) -> Vec<&str> {
    [words("bench --json --warmup 0"), words(flags)].concat()
}

fn against_timed(flags: &str, behaviour: &str) -> Ended {
    let command = [bench(flags), words("--tool work")].concat();
    if !behaviour.starts_with("http") {
        return execute(&[command, vec!["--", *TIMED], words(behaviour)].concat());
    }
    let server = TimedServer::start(behaviour);
    execute(&[command, vec!["--url", &server.url]].concat())
}

fn interrupt(run: Child) -> Ended {
    crate::common::send_signal(&run, "INT");
    run.wait_with_output().unwrap().into()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// The exit code, the requests, their errors and the findings.
fn outline(ended: &Ended) -> Value {
    let report = ended.json();
    json!([ended.code, report["requests"], report["errors_by_kind"], ended.findings()])
}

/// Runs `scenario` in `folder`, where the server of known behaviour keeps its log as `calls`.
fn run_scenario(folder: &Path, scenario: &str, flags: &str) -> Ended {
    fs::write(folder.join("load.yaml"), scenario).unwrap();
    let mut command = mcp_conform();
    command.args(bench("--scenario load.yaml")).args(words(flags)).current_dir(folder);
    command.env("CALL_LOG", folder.join("calls")).output().unwrap().into()
}

fn logged_calls(folder: &Path) -> Vec<Value> {
    fs::read_to_string(folder.join("calls")).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

/// Each transport in each era.
fn everywhere() -> Vec<(&'static str, &'static str)> {
    let eras = |transport| ["2025-11-25", "2026-07-28"].map(|revision| (transport, revision));
    ["stdio", "http", "sse", "ws"].map(eras).concat()
}
