//! A call that the server carried out is not sent again, whatever becomes of its reply. What is sent
//! again shows.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    process::{Command, Stdio},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use serde_json::{Value, json};

use super::mock::{Answer, Mock};
use crate::common::{Listening, execute, mcp_conform};

/// Stands before the reference server, and gives its own answer to every call of `erase_notes`.
struct Front {
    url: String,
    /// The id of each of those calls.
    calls: Arc<Mutex<Vec<String>>>,
    _server: Listening,
}

impl Front {
    /// An empty `answer` hangs up.
    fn answering(answer: &'static str) -> Self {
        let server = Listening::start("http", &[]);
        let behind = server.url.split('/').nth(2).unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let calls = Arc::<Mutex<Vec<String>>>::default();
        let seen = calls.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (behind, seen) = (behind.clone(), seen.clone());
                thread::spawn(move || {
                    serve(&client, &behind, answer, &seen).and(client.shutdown(Shutdown::Both))
                });
            }
        });
        Self { url, calls, _server: server }
    }

    fn calls(&self) -> Vec<String> {
        self.calls.lock().unwrap().clone()
    }
}

fn serve(mut client: &TcpStream, behind: &str, answer: &str, calls: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut server = TcpStream::connect(behind)?;
    let (mut replies, mut back) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut replies, &mut back));
    let mut requests = BufReader::new(client);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if requests.read_line(&mut head)? == 0 {
                return server.shutdown(Shutdown::Both);
            }
        }
        let lower = head.to_ascii_lowercase();
        let length = lower.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        requests.read_exact(&mut body)?;
        let message: Value = serde_json::from_slice(&body).unwrap_or_default();
        if message["params"]["name"] == "erase_notes" {
            calls.lock().unwrap().push(message["id"].to_string());
            return client.write_all(answer.as_bytes());
        }
        server.write_all(&[head.as_bytes(), &body].concat())?;
    }
}

#[test]
fn a_writing_tool_is_called_once_and_a_lost_reply_is_a_finding() {
    for (answer, cause) in [
        ("", Some("closed the connection without an answer")),
        ("HTTP/1.1 303 See Other\r\nLocation: /mcp\r\nContent-Length: 0\r\n\r\n", Some("status 303")),
        ("HTTP/1.1 503 Busy\r\nRetry-After: 0\r\nContent-Length: 0\r\n\r\n", None),
    ] {
        let front = Front::answering(answer);
        let run = ["run", "--json", "--revision=2025-11-25", "--case=tools/call", "--call-tools=none"];
        let ended = execute(&[&run[..], &["--allow-tool=erase_notes", "--url", &front.url]].concat());
        assert_eq!(front.calls().len(), 1, "{answer}");
        let report = ended.json();
        let mut findings = report["findings"].as_array().unwrap().iter();
        let unanswered = findings.find(|finding| finding["requirement"] == "jsonrpc/request-answered");
        match cause {
            Some(cause) => {
                assert_eq!(ended.code, 1, "{answer}");
                assert!(unanswered.unwrap()["message"].as_str().unwrap().contains(cause), "{unanswered:?}");
            }
            None => assert_eq!(unanswered, None),
        }
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn the_recording_proxy_passes_a_call_on_once_and_blames_the_hang_up() {
    let (front, out) = (Front::answering(""), tempfile::tempdir().unwrap());
    let mut command = mcp_conform();
    command.args(["record", "--url", &front.url, "--out"]).arg(out.path());
    let mut proxy = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let url = BufReader::new(proxy.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let address = url.split('/').nth(2).unwrap();
    let client = json!({"name": "host", "version": "1"});
    let opening = json!({"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": client});
    let mut session = String::new();
    for message in [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": opening}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "erase_notes"}}),
    ] {
        let (mut socket, body, mut reply) =
            (TcpStream::connect(address).unwrap(), message.to_string(), String::new());
        let fields = "Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\nConnection: close";
        let head = format!(
            "POST /mcp HTTP/1.1\r\nHost: {address}\r\n{session}{fields}\r\nContent-Length: {}",
            body.len()
        );
        write!(socket, "{head}\r\n\r\n{body}").unwrap();
        socket.read_to_string(&mut reply).unwrap();
        if let Some(field) = reply.lines().find(|line| line.starts_with("mcp-session-id")) {
            session = format!("{field}\r\n");
        }
    }
    Command::new("kill").args(["-s", "INT", &proxy.id().to_string()]).status().unwrap();
    assert_eq!((proxy.wait().unwrap().code(), front.calls()), (Some(1), vec!["2".to_owned()]));
    let report = std::fs::read_to_string(out.path().join("report.json")).unwrap();
    assert!(report.contains("the server closed the connection without an answer"), "{report}");
}

/// A server that turns every other `initialize` away with 429, and gives the rest to `answer`.
fn busy_at_every_other_opening(answer: fn(&str) -> Answer) -> Mock {
    let is_busy = AtomicBool::new(true);
    Mock::start(&["read"], move |request| match request.method() {
        "initialize" if is_busy.fetch_not(Ordering::SeqCst) => Answer::Refusal(429),
        method => answer(method),
    })
}

#[test]
fn a_retry_of_one_eras_opening_is_in_the_evidence() {
    let mock = busy_at_every_other_opening(|method| match method {
        "initialize" => Answer::HangUp,
        _ => Answer::Result(json!({"resultType": "complete", "supportedVersions": ["2026-07-28"]})),
    });
    let report = mock.run(&["--case=jsonrpc/unknown-method"]).json();
    let mut findings = report["findings"].as_array().unwrap().iter();
    let death = findings.find(|finding| finding["subject"] == "initialize").unwrap();
    assert!(death["evidence"].to_string().contains("HTTP 429, so the request was sent again"), "{death}");
}

#[test]
fn an_opening_that_is_sent_again_for_an_older_revision_is_noted() {
    let mock = Mock::start(&[], |request| match request.message["params"]["protocolVersion"].as_str() {
        Some("2025-06-18") => Answer::Result(json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "serverInfo": {"name": "mock", "version": "1"},
        })),
        Some(_) => Answer::Error(-32602),
        None => Answer::Usual,
    });
    let notes = mock.run(&["--case=jsonrpc/unknown-method"]).json()["notes"].to_string();
    assert!(notes.contains("for 2025-11-25, so it was sent again for 2025-06-18"), "{notes}");
}

#[test]
fn bench_counts_what_it_sends_again() {
    let mock = busy_at_every_other_opening(|_| Answer::Usual);
    let load =
        ["bench", "--json", "--tool=read", "--warmup=0", "--rate=50", "--duration=0.2", "--sessions=1"];
    let report = execute(&[&load[..], &["--url", &mock.url]].concat()).json();
    assert_eq!(report["resent_requests"], 1, "{report}");
}

#[test]
fn a_server_that_is_busy_in_one_era_does_not_pass_on_the_other_alone() {
    let server = Mock::start(&[], |request| match request.method() {
        "server/discover" => Answer::Refusal(503),
        _ => Answer::Usual,
    });
    assert_eq!(server.run(&["--case=lifecycle/ping"]).code, 3);
    assert_eq!(server.run(&["--case=lifecycle/ping", "--revision=2025-11-25"]).code, 0);
}
