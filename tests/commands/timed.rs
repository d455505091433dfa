//! The server of known behaviour in `fixtures/load/timed_server.rs`, which lists its switches.

use std::{
    collections::BTreeSet,
    env::consts::EXE_SUFFIX,
    io::{BufRead, BufReader, Lines},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
    sync::LazyLock,
};

/// Built here, as `cargo test --test NAME` builds no examples. Where the tests cannot start a compiler,
/// as under Wine, `TIMED_SERVER` names one that is built already.
pub static TIMED: LazyLock<&str> = LazyLock::new(|| {
    if let Ok(built) = std::env::var("TIMED_SERVER") {
        return built.leak();
    }
    let name = concat!(env!("CARGO_TARGET_TMPDIR"), "/timed-server");
    let binary = &*format!("{name}{EXE_SUFFIX}").leak();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/load/timed_server.rs");
    let rustc = Path::new(env!("CARGO")).with_file_name("rustc");
    assert!(
        Command::new(rustc).args(["--edition", "2024", "-o", binary, source]).status().unwrap().success()
    );
    binary
});

/// It listens on a loopback port until this is dropped.
pub struct TimedServer {
    pub url: String,
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
    events: Vec<String>,
}

/// What its clients have done to a server.
#[derive(Debug)]
pub struct Traces {
    pub sessions_opened: usize,
    pub sessions_left: Vec<String>,
    pub has_level_set: bool,
}

impl TimedServer {
    pub fn start(switches: &str) -> Self {
        let mut command = Command::new(*TIMED);
        command.args(switches.split_whitespace()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let mut output = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { url: output.next().unwrap().unwrap(), process, output, events: Vec::new() }
    }

    /// Waits until this many sessions have been opened in all.
    pub fn await_sessions(&mut self, count: usize) {
        while self.sessions("opened ").len() < count {
            self.events.push(self.output.next().unwrap().unwrap());
        }
    }

    pub fn stop(mut self) -> Traces {
        self.process.kill().unwrap();
        self.events.extend(self.output.by_ref().map(Result::unwrap));
        let opened = self.sessions("opened ");
        Traces {
            sessions_opened: opened.len(),
            sessions_left: opened.difference(&self.sessions("closed ")).cloned().collect(),
            has_level_set: self.events.iter().any(|event| event == "level set"),
        }
    }

    fn sessions(&self, prefix: &str) -> BTreeSet<String> {
        self.events.iter().filter_map(|event| event.strip_prefix(prefix)).map(str::to_owned).collect()
    }
}

impl Drop for TimedServer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
