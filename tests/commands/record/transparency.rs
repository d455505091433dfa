//! What a host and its server see of the recorder, and whom it blames.

use std::{
    io::{Read, Write},
    process::Command,
};

use serde_json::json;
use tempfile::tempdir;

use super::host::*;
use crate::common::{BINARY, execute, send_signal, was_ended_by_term};

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn bytes_stderr_and_status_pass_unchanged() {
    let out = tempdir().unwrap();
    let bytes = b"\xff\xfe ${x}\r\n\n{\"no\": \"line break\"}";
    let mut process = recorder(out.path(), &["sh", "-c", "cat; echo log >&2; exit 7"]).spawn().unwrap();
    process.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    // Half a line comes back before the input ends.
    let mut echoed = vec![0; bytes.len()];
    process.stdout.as_mut().unwrap().read_exact(&mut echoed).unwrap();
    let output = process.wait_with_output().unwrap();
    assert_eq!((&echoed[..], &output.stdout[..], &output.stderr[..]), (&bytes[..], &b""[..], &b"log\n"[..]));
    assert_eq!(output.status.code(), Some(7));
    let case = read(out.path(), "recording-1.yaml");
    assert!(
        case.contains("- raw: { <join>: [{ <hex>: fffe }") && case.contains("# The server sent raw:"),
        "{case}"
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_signal_reaches_the_server_and_leaves_it_unblamed() {
    let out = tempdir().unwrap();
    let mut host = Host::start(out.path(), LEGACY, &[]);
    host.send(request(LEGACY, 50, "tools/call", json!({"name": "count_slowly"})));
    host.ask("ping", json!({}));
    send_signal(&host.process, "TERM");
    let _input = host.process.stdin.take();
    assert!(was_ended_by_term(host.process.wait().unwrap()));
    assert_eq!((blamed(out.path()), report(out.path())["verdict"].take()), (vec![], json!("pass")));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_server_that_quits_is_blamed_for_the_open_request() {
    let out = tempdir().unwrap();
    let result =
        json!({"protocolVersion": LEGACY, "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}});
    let script = format!(
        "read a; echo '{}'; read b; read c; exit 1",
        json!({"jsonrpc": "2.0", "id": 1, "result": result})
    );
    let mut host = Host::open(recorder(out.path(), &["sh", "-c", &script]), LEGACY);
    assert!(host.ask("ping", json!({})).is_null());
    assert_eq!(
        (host.end().code, blamed(out.path())),
        (1, vec!["server jsonrpc/request-answered".to_owned()])
    );
}

#[test]
fn each_side_is_blamed_for_its_own_faults() {
    let out = tempdir().unwrap();
    let mut host = Host::start(out.path(), LEGACY, &["--fault", "banner-on-stdout"]);
    host.write(b"{\"jsonrpc\":\"2.0\",\"method\":\"notifications/\xff\"}\n");
    host.ask("ping", json!({}));
    assert_eq!(host.end().code, 0);
    let blamed = blamed(out.path());
    for finding in ["client jsonrpc/utf8", "server stdio/stdout-only-messages"] {
        assert!(blamed.contains(&finding.to_owned()), "{blamed:?}");
    }
}

#[test]
fn what_came_before_a_kill_replays() {
    let out = tempdir().unwrap();
    let mut host = Host::start(out.path(), LEGACY, &[]);
    host.call("echo", json!({"text": "long ".repeat(10_000)}));
    host.call("echo", json!({"text": "last words"}));
    host.process.kill().unwrap();
    host.process.wait().unwrap();
    assert_eq!(read(out.path(), "recording-1.yaml").matches("last words").count(), 2);
    assert_replays(out.path(), "stdio", 1);
}

#[test]
fn recordings_at_the_same_time_keep_apart() {
    let out = tempdir().unwrap();
    std::thread::scope(|scope| {
        for revision in [LEGACY, MODERN, LEGACY, MODERN] {
            scope.spawn(|| Host::start(out.path(), revision, &[]).end());
        }
    });
    let mut notes = ["", "report-2", "report-3", "report-4"]
        .map(|folder| report(&out.path().join(folder))["notes"][0].to_string());
    notes.sort();
    assert_eq!(notes, [1, 2, 3, 4].map(|number| format!("\"Recorded as recording-{number}.yaml.\"")));
    assert_replays(out.path(), "stdio", 4);
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_full_disk_stops_the_recording_and_not_the_conversation() {
    let out = tempdir().unwrap();
    let unlimited = recorder(out.path(), &[BINARY, "serve"]);
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -f 8; exec \"$@\"", "sh", BINARY]).args(unlimited.get_args());
    let piped = std::process::Stdio::piped;
    limited.stdin(piped()).stdout(piped()).stderr(piped());
    let mut host = Host::open(limited, LEGACY);
    for _ in 0..20 {
        assert!(host.call("echo", json!({"text": "x".repeat(500)})).is_object());
    }
    let ended = host.end();
    assert!(ended.code == 0 && ended.stderr.contains("recording-1.yaml ends early"), "{}", ended.stderr);
    assert_replays(out.path(), "stdio", 1);
}

#[test]
fn mistakes_are_named_before_anything_starts() {
    let out = tempdir().unwrap();
    let record =
        |args: &[&str]| execute(&[&["record", "--out", out.path().to_str().unwrap()], args].concat());
    for (args, code, cause) in [
        (&["--url", "http://127.0.0.1:1/mcp", "--listen", "0.0.0.0:0"][..], 2, "loopback only"),
        (&["--listen", "0", "--", "cat"], 2, "--listen needs --url"),
        (&["--url", "ws://127.0.0.1:1/mcp"], 2, "WebSocket"),
        (&["--", "./no-such-server"], 3, "cannot start"),
    ] {
        let ended = record(args);
        assert!(
            ended.code == code && ended.stdout.is_empty() && ended.stderr.contains(cause),
            "{}",
            ended.stderr
        );
    }
}
