//! A host that talks to a stdio server through `record`.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};

use crate::common::{BINARY, Ended, against_reference, mcp_conform};

pub const LEGACY: &str = "2025-11-25";
pub const MODERN: &str = "2026-07-28";

pub struct Host {
    pub process: Child,
    output: BufReader<ChildStdout>,
    revision: &'static str,
    next_id: u32,
}

pub fn recorder(out: &Path, server: &[&str]) -> Command {
    let mut command = mcp_conform();
    command.args(["record", "--out"]).arg(out).arg("--").args(server);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn request(revision: &str, id: u32, method: &str, mut params: Value) -> Value {
    let (capabilities, info) = (json!({"sampling": {}}), json!({"name": "host", "version": "1"}));
    if method == "initialize" {
        params = json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": info});
    } else if revision == MODERN {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = revision.into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities;
        params["_meta"]["io.modelcontextprotocol/clientInfo"] = info;
    }
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub fn sampled() -> Value {
    json!({"role": "assistant", "content": {"type": "text", "text": "What the host said."}, "model": "host"})
}

impl Host {
    pub fn start(out: &Path, revision: &'static str, switches: &[&str]) -> Self {
        Self::open(recorder(out, &[&[BINARY, "serve"], switches].concat()), revision)
    }

    pub fn open(mut command: Command, revision: &'static str) -> Self {
        let mut process = command.spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let mut host = Self { process, output, revision, next_id: 0 };
        host.ask(if revision == MODERN { "server/discover" } else { "initialize" }, json!({}));
        if revision != MODERN {
            host.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        }
        host
    }

    pub fn send(&mut self, message: Value) {
        self.write(format!("{message}\n").as_bytes());
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.process.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    /// The result, or null if none comes. The server's own requests are answered on the way.
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.next_id += 1;
        self.send(request(self.revision, self.next_id, method, params));
        while let Some(line) = self.output.by_ref().lines().next() {
            let mut message: Value = serde_json::from_str(&line.unwrap()).unwrap_or_default();
            if message["method"] == "sampling/createMessage" {
                self.send(json!({"jsonrpc": "2.0", "id": message["id"], "result": sampled()}));
            } else if message["id"] == self.next_id {
                return message["result"].take();
            }
        }
        Value::Null
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub fn end(self) -> Ended {
        self.process.wait_with_output().unwrap().into()
    }
}

pub fn read(out: &Path, name: &str) -> String {
    fs::read_to_string(out.join(name)).unwrap()
}

pub fn report(out: &Path) -> Value {
    serde_json::from_str(&read(out, "report.json")).unwrap()
}

/// Each finding above advice, as in `client jsonrpc/utf8`.
pub fn blamed(out: &Path) -> Vec<String> {
    let report = report(out);
    let findings =
        report["findings"].as_array().unwrap().iter().filter(|finding| finding["level"] != "advice");
    findings
        .map(|finding| format!("{} {}", finding["party"], finding["requirement"]).replace('"', ""))
        .collect()
}

pub fn replay(out: &Path, flags: &[&str], transport: &str, switches: &[&str]) -> Ended {
    let args = ["run", "--json", "--case", "recording-*", "--cases", out.to_str().unwrap()];
    against_reference(&[&args, flags].concat(), transport, switches)
}

pub fn assert_replays(out: &Path, transport: &str, cases: usize) {
    let ended = replay(out, &[], transport, &[]);
    let statuses: Vec<_> =
        ended.json()["cases"].as_array().unwrap().iter().map(|case| case["status"].clone()).collect();
    assert_eq!((ended.code, statuses), (0, vec![json!("pass"); cases]), "{}", ended.stdout);
}
