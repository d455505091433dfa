//! A user with a home of their own, and a browser that consents.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::PathBuf,
    process::{Command, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;
use url::{Position, Url};

use crate::common::{Ended, Listening, mcp_conform};

pub const GOOD_TOKEN: [&str; 2] = ["-H", "Authorization: Bearer reference-good-token"];
pub const MACHINE: [&str; 4] =
    ["--client-id", "reference-machine", "--client-secret", "reference-machine-secret"];
#[rustfmt::skip]
pub const PROBE_TOKENS: [&str; 10] = [
    "--expired-token", "reference-expired-token",
    "--foreign-token", "reference-foreign-token",
    "--narrow-token", "reference-narrow-token",
    "--stepped-up-token", "reference-stepped-up-token",
    "--broad-token", "reference-broad-token",
];
/// The least of a run that needs a token.
pub const BRIEF_RUN: [&str; 6] = ["run", "--json", "--revision", "2026-07-28", "--case", "tools/list"];

pub fn protected(switches: &[&str]) -> Listening {
    Listening::start("http", &[&["--protected"], switches].concat())
}

pub struct User {
    pub home: TempDir,
}

impl User {
    pub fn new() -> Self {
        Self { home: TempDir::new().unwrap() }
    }

    pub fn command(&self, args: &[&[&str]]) -> Command {
        let mut command = mcp_conform();
        command.env_clear().env("HOME", self.home.path()).current_dir(self.home.path()).args(args.concat());
        // Or macOS and Windows would open the real one.
        command.env("BROWSER", "no-such-browser");
        if cfg!(windows) {
            command.env("LOCALAPPDATA", self.home.path().join(".local").join("state"));
            // Sockets do not work without it.
            command.env("SystemRoot", std::env::var_os("SystemRoot").unwrap());
        }
        command
    }

    pub fn execute(&self, args: &[&[&str]]) -> Ended {
        self.command(args).output().unwrap().into()
    }

    pub fn run_briefly(&self, url: &str) -> Ended {
        self.execute(&[&BRIEF_RUN, &["--url", url]])
    }

    pub fn login(&self, url: &str) -> Ended {
        self.login_with(&["--url", url], |callback| callback)
    }

    /// Opens the printed address, and then what `tamper` makes of the one that it redirects to.
    pub fn login_with(&self, args: &[&str], tamper: impl FnOnce(String) -> String) -> Ended {
        let mut command = self.command(&[&["login"], args]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let mut said = Vec::new();
        let address =
            lines.by_ref().inspect(|line| said.push(line.clone())).find(|line| line.starts_with("http"));
        if let Some(address) = &address {
            visit(&tamper(visit(address).expect("a redirect")));
        }
        let stdout = said.into_iter().chain(lines).collect::<Vec<_>>().join("\n");
        Ended { stdout, ..child.wait_with_output().unwrap().into() }
    }

    pub fn token_files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.home.path().join(".local/state/mcp-conform/tokens"));
        entries
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path())
            .filter(|path| !path.ends_with("lock"))
            .collect()
    }

    pub fn grant(&self) -> Value {
        serde_json::from_slice::<Value>(&fs::read(&self.token_files()[0]).unwrap()).unwrap()["grant"].take()
    }

    pub fn change_grant(&self, member: &str, value: Value) {
        let path = &self.token_files()[0];
        let mut stored: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        stored["grant"][member] = value;
        fs::write(path, stored.to_string()).unwrap();
    }
}

/// Returns where `address` redirects to.
pub fn visit(address: &str) -> Option<String> {
    let url = Url::parse(address).unwrap();
    let mut socket = TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
    let request = format!(
        "GET {} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n",
        &url[Position::BeforePath..]
    );
    socket.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    response.lines().find_map(|line| line.strip_prefix("location: ")).map(str::to_owned)
}
