//! Drives the built binary as a user would.

#![allow(dead_code, reason = "each test crate uses its own part of this")]

use std::{
    ffi::OsString,
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, ExitStatus, Output, Stdio},
    time::Duration,
};

use serde_json::Value;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

pub const BINARY: &str = env!("CARGO_BIN_EXE_mcp-conform");

/// The binary, in an environment that does not change its output.
pub fn mcp_conform() -> Command {
    let mut command = Command::new(BINARY);
    for variable in ["GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "CLICOLOR_FORCE", "NO_COLOR"] {
        command.env_remove(variable);
    }
    command.stdin(Stdio::null());
    command
}

/// What a finished command left behind.
pub struct Ended {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ended {
    fn from(output: Output) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ended {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("no JSON: {}{}", self.stdout, self.stderr))
    }

    /// Each finding's level and requirement, as in `must jsonrpc/utf8`. Advice about hosts is left out,
    /// since hardly a server suits them all.
    pub fn findings(&self) -> Vec<String> {
        let describe =
            |finding: &Value| format!("{} {}", text(&finding["level"]), text(&finding["requirement"]));
        let report = self.json();
        report["findings"].as_array().unwrap().iter().filter(|it| !is_host_advice(it)).map(describe).collect()
    }
}

pub fn is_host_advice(finding: &Value) -> bool {
    finding["level"] == "advice" && finding["hosts"].as_array().is_some_and(|hosts| !hosts.is_empty())
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn execute(args: &[&str]) -> Ended {
    mcp_conform().args(args).output().unwrap().into()
}

/// The reference server on a loopback port; it is stopped when this is dropped.
pub struct Listening {
    pub url: String,
    process: Child,
}

impl Listening {
    pub fn start(transport: &str, switches: &[&str]) -> Self {
        let mut command = mcp_conform();
        command.args(["serve", "--transport", transport]).args(switches);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(process.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        Self { url, process }
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A command such as `run --json`, aimed at the reference server with `switches` such as `--fault NAME`.
pub fn against_reference(args: &[&str], transport: &str, switches: &[&str]) -> Ended {
    if transport == "stdio" {
        return execute(&[args, &["--", BINARY, "serve"], switches].concat());
    }
    let server = Listening::start(transport, switches);
    execute(&[args, &["--url", &server.url]].concat())
}

pub const FAR_URL: &str = "http://mcp.test/mcp";

/// As its own proxy, a server on loopback gets the requests for `FAR_URL`, which is not local.
pub fn through_proxy<'a>(command: &'a mut Command, url: &str) -> &'a mut Command {
    command.env("HTTP_PROXY", url).env("http_proxy", url).env("NO_PROXY", "").env("no_proxy", "")
}

/// The rows of a tab-separated table, by the names in its heading.
pub fn table(text: &str) -> Vec<std::collections::BTreeMap<&str, &str>> {
    let mut rows = text.lines().map(|line| line.split('\t'));
    let heading = rows.next().unwrap();
    rows.map(|cells| heading.clone().zip(cells).collect()).collect()
}

/// What `check` says of each item. Runs mostly wait, so several go at once, the first ones first.
pub fn failures_in_parallel<T: Send>(
    items: Vec<T>,
    check: impl Fn(T) -> Option<String> + Sync,
) -> Vec<String> {
    let queue = std::sync::Mutex::new(items.into_iter());
    let next = || queue.lock().unwrap().next();
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..14)
            .map(|_| scope.spawn(|| std::iter::from_fn(next).filter_map(&check).collect::<Vec<_>>()))
            .collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    })
}

/// Sends a signal such as `INT`, which only Unix can.
pub fn send_signal(process: &Child, name: &str) {
    let script = format!("kill -s {name} {}", process.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

#[cfg(unix)]
pub fn was_ended_by_term(status: ExitStatus) -> bool {
    std::os::unix::process::ExitStatusExt::signal(&status) == Some(nix::libc::SIGTERM)
}

#[cfg(windows)]
pub fn was_ended_by_term(_: ExitStatus) -> bool {
    false
}

/// Whether others may use a file or folder, by its mode. Windows has none; `os/windows/tests.rs` reads its lists.
pub fn has_open_mode(path: &Path) -> bool {
    assert!(path.exists(), "{}", path.display());
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077 != 0;
    #[cfg(windows)]
    return false;
}

/// How many processes have `TEST_OUT=out` in their environment.
pub fn count_processes(out: &Path) -> usize {
    let marker = OsString::from(format!("TEST_OUT={}", out.display()));
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    let mut system = System::new().unwrap();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    system.processes().values().filter(|process| process.environ().contains(&marker)).count()
}

pub fn leaves_a_process(out: &Path) -> bool {
    // A killed process takes a moment to go.
    (0..100).all(|_| {
        std::thread::sleep(Duration::from_millis(20));
        count_processes(out) > 0
    })
}

/// Output in which the plainer commands for PowerShell read as they do on Unix.
pub fn as_posix(text: &str) -> String {
    if cfg!(unix) {
        return text.to_owned();
    }
    let variable = regex::Regex::new(r"\$\{env:(\w+)\}").unwrap();
    variable.replace_all(&text.replace(" '--' ", " -- "), "$$$1").into_owned()
}
