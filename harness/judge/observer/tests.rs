use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::Observer;
use crate::{
    judge::{Event, Frame},
    spec::{
        Revision,
        Role::{self, Client, Server},
        Transport, keys,
        wire::{CloseReason, ExchangeEnd, ExchangeId, Headers},
    },
};

fn frame(from: Role, exchange: Option<ExchangeId>, mut message: Value) -> Event {
    message["jsonrpc"] = "2.0".into();
    Event::of_bytes(from, exchange, message.to_string())
}

fn say(observer: &mut Observer, from: Role, message: Value) {
    observer.record(Duration::ZERO, frame(from, None, message));
}

fn modern(id: u32, method: &str) -> Value {
    let meta = json!({keys::PROTOCOL_VERSION: "2026-07-28", keys::CLIENT_CAPABILITIES: {}});
    json!({"id": id, "method": method, "params": {"_meta": meta}})
}

fn handshake() -> [Value; 2] {
    let info = json!({"name": "x", "version": "1"});
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info});
    let result = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info});
    [json!({"id": 1, "method": "initialize", "params": params}), json!({"id": 1, "result": result})]
}

fn opened() -> Observer {
    let mut observer = Observer::new(Transport::Stdio, &[Server]);
    [Client, Server]
        .into_iter()
        .zip(handshake())
        .for_each(|(from, message)| say(&mut observer, from, message));
    observer
}

fn broken(observer: &mut Observer) -> Vec<(String, Revision)> {
    let violations = observer.summaries().into_iter().flat_map(|summary| summary.evidence.violations);
    violations.map(|violation| (violation.requirement.to_string(), violation.revision)).collect()
}

/// Returns the conversation that the request was put in.
fn post(observer: &mut Observer, exchange: ExchangeId, session: Option<&str>, body: Value) -> usize {
    let headers = Headers(session.iter().map(|id| (keys::SESSION_HEADER.into(), id.to_string())).collect());
    let head = Event::of_request(exchange, "POST", headers);
    observer.record(Duration::ZERO, head);
    observer.record(Duration::ZERO, frame(Client, Some(exchange), body))[0].conversation
}

fn reply(observer: &mut Observer, exchange: ExchangeId, session: Option<&str>, body: Option<Value>) {
    let mut headers = Headers(vec![("content-type".into(), "application/json".into())]);
    if let Some(id) = session {
        headers.set(keys::SESSION_HEADER, id);
    }
    let head = Event::HttpResponse { exchange, status: 200, headers };
    let body = body.map(|body| frame(Server, Some(exchange), body));
    for event in
        [head].into_iter().chain(body).chain([Event::ExchangeEnded { exchange, end: ExchangeEnd::Complete }])
    {
        observer.record(Duration::ZERO, event);
    }
}

#[test]
fn a_refused_probe_is_no_modern_conversation_however_late_the_refusal() {
    let mut observer = Observer::new(Transport::Stdio, &[Server]);
    let [initialize, result] = handshake();
    say(&mut observer, Client, modern(0, "server/discover"));
    let banner = Event::of_bytes(Server, None, "ready");
    observer.record(Duration::ZERO, banner);
    say(&mut observer, Client, initialize);
    say(&mut observer, Server, json!({"id": 0, "result": {}}));
    say(&mut observer, Server, result);

    let established: Vec<_> = observer.summaries().iter().map(|summary| summary.is_established).collect();
    assert_eq!(established, [false, true]);
    assert_eq!(broken(&mut observer), [("stdio/stdout-only-messages".to_owned(), Revision::V2025_06_18)]);
}

#[test]
fn a_request_is_unanswered_only_if_the_server_quit_by_itself() {
    let [mut killed, mut crashed, mut cancelled] = [opened(), opened(), opened()];
    for observer in [&mut killed, &mut crashed, &mut cancelled] {
        say(observer, Client, json!({"id": 2, "method": "ping"}));
    }
    say(&mut cancelled, Client, json!({"method": "notifications/cancelled", "params": {"requestId": 2}}));
    killed.record(Duration::ZERO, Event::Closed { reason: CloseReason::other("killed") });
    crashed.server_quit(Duration::ZERO, CloseReason::exited("exited"));
    cancelled.server_quit(Duration::ZERO, CloseReason::exited("exited"));

    assert_eq!(broken(&mut crashed), [("jsonrpc/request-answered".to_owned(), Revision::V2025_06_18)]);
    assert_eq!([broken(&mut killed), broken(&mut cancelled)], [[], []]);
}

#[test]
fn sessions_that_share_an_endpoint_are_kept_apart() {
    let mut observer = Observer::new(Transport::Http, &[Server]);
    let [initialize, result] = handshake();
    for (exchange, session) in [(1, "a"), (2, "b")] {
        post(&mut observer, exchange, None, initialize.clone());
        reply(&mut observer, exchange, Some(session), Some(result.clone()));
    }
    let ping = json!({"id": 2, "method": "ping"});
    let owners = [(3, "b"), (4, "a"), (5, "c")]
        .map(|(exchange, session)| post(&mut observer, exchange, Some(session), ping.clone()));
    assert_eq!(owners, [1, 0, 2]);
    assert!(observer.summaries()[2].is_joined_late);

    reply(&mut observer, 3, None, None);
    assert_eq!(broken(&mut observer), [("jsonrpc/request-answered".to_owned(), Revision::V2025_06_18)]);
}

#[test]
fn stateless_requests_are_one_conversation_until_their_ids_clash() {
    let owners = |mut observer: Observer| {
        [(1, 1), (2, 2), (3, 1)]
            .map(|(exchange, id)| post(&mut observer, exchange, None, modern(id, "tools/list")))
    };
    assert_eq!(owners(Observer::new(Transport::Http, &[Server])), [0, 0, 1]);
}

fn open_session(observer: &mut Observer, exchange: ExchangeId, session: &str) {
    let [initialize, result] = handshake();
    post(observer, exchange, None, initialize);
    reply(observer, exchange, Some(session), Some(result));
}

/// Begins a request with no body, such as a GET.
fn bodiless(observer: &mut Observer, exchange: ExchangeId, method: &str, session: &str) {
    let headers = Headers(vec![(keys::SESSION_HEADER.into(), session.into())]);
    let head = Event::of_request(exchange, method, headers);
    observer.record(Duration::ZERO, head);
}

#[test]
fn past_the_bound_ended_sessions_are_closed_first_and_busy_ones_never() {
    let mut observer = Observer::new(Transport::Http, &[Server]);
    for number in 0..64 {
        open_session(&mut observer, number, &number.to_string());
    }
    bodiless(&mut observer, 100, "GET", "0");
    bodiless(&mut observer, 101, "DELETE", "9");
    reply(&mut observer, 101, None, None);
    for number in 200..202 {
        open_session(&mut observer, number, &number.to_string());
    }
    assert_eq!(Vec::from_iter(observer.take_evicted().iter().map(|summary| summary.id)), [9, 1]);
}

#[test]
fn a_cursor_from_before_the_recording_is_no_fault() {
    let mut observer = Observer::new(Transport::Http, &[Client]);
    post(&mut observer, 1, Some("a"), json!({"id": 2, "method": "tools/list", "params": {"cursor": "c"}}));
    assert!(broken(&mut observer).iter().all(|(id, _)| !id.starts_with("pagination/")));
}

#[test]
fn a_session_is_judged_the_same_after_any_number_of_streams() {
    let judged_after = |streams: ExchangeId| {
        let mut observer = Observer::new(Transport::Http, &[Client, Server]);
        open_session(&mut observer, 0, "a");
        for exchange in 1..=streams {
            bodiless(&mut observer, exchange, "GET", "a");
            observer.record(Duration::ZERO, Event::ExchangeEnded { exchange, end: ExchangeEnd::Abandoned });
        }
        post(&mut observer, 5_000, Some("a"), json!({"id": 2, "method": "ping"}));
        reply(&mut observer, 5_000, None, Some(json!({"id": 2, "result": {}})));
        let answered = observer.conversation(0).unwrap().answered(Client).count();
        (broken(&mut observer), answered)
    };
    assert_eq!(judged_after(1_100), judged_after(20));
}

#[test]
fn more_requests_in_flight_than_are_remembered_are_no_fault() {
    let mut observer = opened();
    for id in 2..4_200 {
        say(&mut observer, Client, json!({"id": id, "method": "ping"}));
    }
    for id in 2..200 {
        say(&mut observer, Server, json!({"id": id, "result": {}}));
    }
    assert_eq!(broken(&mut observer), []);
}

#[test]
fn a_long_banner_does_not_decide_the_era() {
    let mut observer = Observer::new(Transport::Stdio, &[Server]);
    for _ in 0..300 {
        let line = Event::of_bytes(Server, None, "ready");
        observer.record(Duration::ZERO, line);
    }
    say(&mut observer, Client, modern(1, "tools/list"));
    assert_eq!(observer.summaries()[0].revision, Revision::NEWEST);
}

#[test]
fn a_response_that_is_valid_json_is_never_taken_for_none() {
    let deep = "[".repeat(200) + &"]".repeat(200);
    let bounded = vec![("robustness/bounded-output".to_owned(), Revision::V2025_06_18)];
    for (value, expected) in
        [("1e400", vec![]), (&"7".repeat(321), vec![]), (r#""\ud83d""#, vec![]), (&deep, bounded)]
    {
        let mut observer = opened();
        say(&mut observer, Client, json!({"id": 2, "method": "example/method"}));
        let frame = Frame::new(format!(r#"{{"jsonrpc":"2.0","id":2,"result":{{"a":{value}}}}}"#).into());
        observer.record(Duration::ZERO, Event::Frame { from: Server, exchange: None, frame });
        observer.server_quit(Duration::ZERO, CloseReason::exited("exited"));
        assert_eq!(broken(&mut observer), expected, "{value}");
    }
}

#[test]
fn no_monitor_keeps_the_bulk_of_a_large_message() {
    let bulk = "x".repeat(1 << 20);
    let task =
        |status: &str| json!({"resultType": "complete", "taskId": "t", "status": status, "bulk": bulk});
    let question = json!({"method": "roots/list"});
    let (mut call, mut poll) = (modern(1, "tools/call"), modern(3, "tasks/get"));
    call["params"]["_meta"]["progressToken"] = json!(1);
    poll["params"]["taskId"] = json!("t");
    let mut last_poll = poll.clone();
    last_poll["id"] = json!(4);
    let (mut created, mut waiting) = (task("working"), task("input_required"));
    created["resultType"] = json!("task");
    waiting["inputRequests"] = json!({"a": question});
    let progress = json!({"progressToken": 1, "progress": 1, "message": bulk});
    let asking = json!({"resultType": "input_required", "inputRequests": {"a": question}, "bulk": bulk});
    let stateless = vec![
        (Client, call),
        (Server, json!({"method": "notifications/progress", "params": progress})),
        (Server, json!({"id": 1, "result": asking})),
        (Client, modern(2, "tools/call")),
        (Server, json!({"id": 2, "result": created})),
        (Client, poll),
        (Server, json!({"id": 3, "result": waiting})),
        (Client, last_poll),
        (Server, json!({"id": 4, "result": task("cancelled")})),
    ];
    let [initialize, mut welcome] = handshake();
    welcome["result"]["instructions"] = json!(bulk);
    let log = json!({"method": "notifications/message", "params": {"level": "info", "data": bulk}});
    for messages in [stateless, vec![(Client, initialize), (Server, log), (Server, welcome)]] {
        let mut observer = Observer::new(Transport::Stdio, &[Client, Server]);
        let mut events = Vec::new();
        for (position, (from, message)) in messages.into_iter().enumerate() {
            let observed = observer.record(Duration::ZERO, frame(from, None, message));
            events.extend((from == Server).then(|| (position, Arc::downgrade(&observed[0].entry.event))));
        }
        // The latest message and the latest finding stay whole until the next.
        observer.record(Duration::ZERO, Event::InputClosed);
        observer.summaries();
        for (position, event) in events {
            assert!(event.upgrade().is_none(), "message {position} is kept whole");
        }
    }
}
