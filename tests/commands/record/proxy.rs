//! The HTTP proxy. `run` stands in for the client, playing a recording through it.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    process::{Child, Stdio},
};

use serde_json::{Value, json};
use tempfile::tempdir;

use super::host::*;
use crate::common::{Listening, execute, has_open_mode, mcp_conform, send_signal};

struct Proxy {
    url: String,
    process: Child,
}

impl Proxy {
    fn start(out: &Path, upstream: &str) -> Self {
        Self::with_flags(out, upstream, &[])
    }

    fn with_flags(out: &Path, upstream: &str, flags: &[&str]) -> Self {
        let mut command = mcp_conform();
        command.args(["record", "--listen", "0", "--url", upstream, "--out"]).arg(out).args(flags);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(process.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        Self { url, process }
    }

    fn get(&self, host: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.url.split('/').nth(2).unwrap()).unwrap();
        write!(stream, "GET /sse HTTP/1.1\r\nHost: {host}\r\nAccept: text/event-stream\r\n\r\n").unwrap();
        stream
    }

    fn stop(mut self) -> Option<i32> {
        send_signal(&self.process, "INT");
        self.process.wait().unwrap().code()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

fn read_until(stream: &mut TcpStream, end: &str) -> String {
    let mut seen = Vec::new();
    while !seen.ends_with(end.as_bytes()) {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        seen.extend(byte);
    }
    String::from_utf8(seen).unwrap()
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn conversations_through_the_proxy_are_judged_and_replay() {
    for (transport, revision) in [("http", LEGACY), ("http", MODERN), ("sse", LEGACY)] {
        let (script, out) = (tempdir().unwrap(), tempdir().unwrap());
        let mut host = Host::start(script.path(), revision, &[]);
        host.call("ask_model", json!({}));
        host.call("echo", json!({"text": "through the proxy"}));
        host.end();

        let server = Listening::start(transport, &[]);
        let proxy = Proxy::start(out.path(), &server.url);
        let cases = script.path().to_str().unwrap();
        let client = execute(&["run", "--case", "recording-1", "--cases", cases, "--url", &proxy.url]);
        assert_eq!(client.code, 0, "{}", client.stdout);
        proxy.stop();

        let report = report(out.path());
        assert_eq!(report["target"]["transport"], transport);
        assert!(report["target"]["revisions"].as_array().unwrap().contains(&revision.into()));
        assert!(
            blamed(out.path()).iter().all(|finding| !finding.starts_with("server")),
            "{}",
            report["findings"]
        );
        let names = (1..).map(|number| format!("recording-{number}.yaml"));
        let recorded: Vec<_> =
            names.map_while(|name| std::fs::read_to_string(out.path().join(name)).ok()).collect();
        assert_eq!(recorded.iter().filter(|case| case.contains("through the proxy")).count(), 1);
        assert_eq!(replay(out.path(), &[], "stdio", &[]).code, 0, "{recorded:#?}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_stream_is_not_held_back_and_its_endpoint_leads_through_the_proxy() {
    let (out, upstream) = (tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let origin = format!("http://{}", upstream.local_addr().unwrap());
    let proxy = Proxy::start(out.path(), &format!("{origin}/sse"));
    assert!(read_until(&mut proxy.get("rebound.invalid"), "\r\n").contains("403"));

    let mut client = proxy.get("localhost");
    let (mut server, _) = upstream.accept().unwrap();
    read_until(&mut server, "\r\n\r\n");
    let head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n";
    write!(server, "{head}event: endpoint\ndata: {origin}/post?id=1\n\n").unwrap();
    assert!(read_until(&mut client, "\n\n").ends_with("event: endpoint\ndata: /post?id=1\n\n"));
    write!(server, "data: half an ev").unwrap();
    read_until(&mut client, "half an ev");

    drop(client);
    assert_eq!(server.read(&mut [0]).unwrap(), 0, "the hang-up reaches the server");
    assert_eq!(proxy.stop(), Some(3));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_request_repeated_with_new_credentials_is_one_step_and_no_fault() {
    let (out, upstream) = (tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let proxy = Proxy::start(out.path(), &format!("http://{}/mcp", upstream.local_addr().unwrap()));
    let post = |message: Value, status: u16, result: Value| {
        let mut client = TcpStream::connect(proxy.url.split('/').nth(2).unwrap()).unwrap();
        let headers = "Host: localhost\r\nAccept: application/json, text/event-stream\r\nConnection: close\r\n\
                       Authorization: Bearer client-credential\r\nMCP-Protocol-Version: 2025-11-25";
        let framed = |body: &str| {
            format!("Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        };
        write!(client, "POST /mcp HTTP/1.1\r\n{headers}\r\n{}", framed(&message.to_string())).unwrap();
        let (mut server, _) = upstream.accept().unwrap();
        assert!(read_until(&mut server, &message.to_string()).contains("Bearer client-credential"));
        let response = json!({"jsonrpc": "2.0", "id": message["id"], "result": result}).to_string();
        write!(server, "HTTP/1.1 {status} X\r\n{}", framed(if status == 200 { &response } else { "" }))
            .unwrap();
        client.read_to_end(&mut Vec::new()).unwrap();
    };
    let info = json!({"name": "client-credential", "version": "1"});
    let opened = json!({"protocolVersion": LEGACY, "capabilities": {}, "serverInfo": info});
    post(request(LEGACY, 1, "initialize", Value::Null), 200, opened);
    post(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}), 202, Value::Null);
    [401, 200].into_iter().for_each(|status| post(request(LEGACY, 2, "ping", json!({})), status, json!({})));
    assert_eq!((proxy.stop(), blamed(out.path())), (Some(0), vec![]));

    let case = read(out.path(), "recording-1.yaml");
    assert_eq!((case.matches("method: ping").count(), case.matches("- expect:").count()), (1, 2), "{case}");
    assert!(!(case + &read(out.path(), "report.json")).contains("client-credential"));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn credentials_are_lent_only_at_the_printed_address_and_every_file_is_private() {
    let out = tempdir().unwrap();
    let mut paths = Vec::new();
    for transport in ["http", "sse"] {
        let server = Listening::start(transport, &[]);
        let proxy = Proxy::with_flags(out.path(), &server.url, &["-H", "X-Api-Key: hunter2"]);
        assert!(read_until(&mut proxy.get("localhost"), "\r\n").contains("404"));
        let client = execute(&["run", "--case", "lifecycle/ping", "--revision", LEGACY, "--url", &proxy.url]);
        assert_eq!(client.code, 0, "{}", client.stdout);
        paths.push(proxy.url.split('/').nth(3).unwrap().to_owned());
        proxy.stop();
    }
    assert!(paths[0] != paths[1] && paths[0].len() == 32, "{paths:?}");
    for name in
        ["recording-1.yaml", "report.json", "report.html", "report-2/report.json", "report-2/junit.xml"]
    {
        let file = out.path().join(name);
        assert!(!has_open_mode(&file) && file.metadata().unwrap().len() > 0, "{name}");
    }
}
