//! Says why a server did not open a conversation. This is the most common first experience, so each
//! cause gets its own words and its own next step.

use serde_json::Value;

use super::{Ending, Peer, Reply};
use crate::{
    judge::{Event, MessageKind},
    spec::{Role, Transport, handshake, shapes::quote},
    transport::{ConnectError, SseFault},
};

pub fn explain(reply: &Reply, peer: &Peer) -> ConnectError {
    let opener = handshake::opening_method(peer.profile.revision);
    let is_stdio = peer.transport() == Transport::Stdio;
    let stderr = peer.stderr();
    if let Some(unreadable) = peer.judge.unreadable_reply() {
        let message = format!("the server's answer to {opener} cannot be read: {}", unreadable.message);
        let fix = unreadable.requirement.id().and_then(|id| id.row().fix).unwrap_or_default();
        return ConnectError { stderr, ..ConnectError::new(message, fix) };
    }
    let (message, next_step) = match (reply.ending, peer.closed().map(|entry| &*entry.event)) {
        (Ending::Closed, Some(Event::Closed { reason })) => (
            format!("{reason} before it answered {opener}"),
            match stderr.trim() {
                _ if !is_stdio => "Look at the server's log for why it hung up.",
                "" => {
                    "It wrote nothing to stderr. Run the command by itself: a stdio server keeps running, and waits for input."
                }
                log if log.contains("EADDRINUSE")
                    || log.to_lowercase().contains("address already in use") =>
                {
                    "Its port is taken. If it is running already, test that copy with --url and no command. To have it started, stop that copy, and give both: `--url URL -- COMMAND`."
                }
                log if log.to_lowercase().contains("usage:") => {
                    "It printed its usage. Put the arguments that it wants after its command."
                }
                _ => {
                    "Its stderr should say why. --env K=V passes a setting or key that it lacks, and --cwd sets its folder."
                }
            },
        ),
        (Ending::Closed, _) => (
            format!("the connection broke before the server answered {opener}"),
            "Look at the server's log for why.",
        ),
        (Ending::Silent, _) if matches!(reply.status, Some(300..400)) => (
            format!("the server answered {opener} with {}", reply.summary()),
            "Give --url the final address, or redirect with 307 or 308 within the origin.",
        ),
        (Ending::Answered | Ending::Silent, _) => {
            let said = reply.value()["error"]["message"].as_str().map(|text| format!(": {}", quote(text)));
            let next_step = match reply.error_code() {
                Some(-32700) => {
                    "It could not parse the request, which is valid JSON. See how it reads its input."
                }
                _ if reply.value().get("id") == Some(&Value::Null) => {
                    "The error names no request, so it may be about the server's own start. If it lacks a setting or key, --env K=V or -H passes one."
                }
                _ => {
                    "It refused every revision that was proposed. If it lacks a setting or key, --env K=V or -H passes one."
                }
            };
            (
                format!("the server answered {opener} with {}{}", reply.summary(), said.unwrap_or_default()),
                next_step,
            )
        }
        _ => (
            format!(
                "the server did not answer {opener} within {}",
                humantime::format_duration(peer.first_answer_wait())
            ),
            match is_stdio {
                true if !peer.unterminated().is_empty() => {
                    "It wrote to stdout without a line break. End each message with \\n, and flush."
                }
                true => {
                    "If it serves HTTP, add --url. If it is slow to start, raise --startup-timeout. Otherwise see that it reads lines from stdin, and flushes stdout."
                }
                false if !peer.unterminated().is_empty() => {
                    "It began an event, and sent no blank line after it. End each event with \\n\\n, and flush."
                }
                false => "Check the address, or raise --timeout.",
            },
        ),
    };
    let message = match foreign_output(peer) {
        Some(text) if is_stdio => format!("{message}; on stdout it wrote {}", quote(&text)),
        _ => message,
    };
    let ports = if reply.ending == Ending::TimedOut { peer.listening_ports() } else { Vec::new() };
    let next_step = match ports.first() {
        Some(port) => format!(
            "It listens on port {port}. If it serves MCP there, add `--url http://localhost:{port}/PATH` before `--`. If it is slow to start, raise --startup-timeout."
        ),
        None => next_step.to_owned(),
    };
    let is_dead_end = peer.transport() == Transport::Sse && matches!(reply.status, Some(404 | 405));
    let sse_fault = is_dead_end.then_some(SseFault::MissingEndpoint);
    ConnectError { stderr, sse_fault, ..ConnectError::new(message, next_step) }
}

/// For a server that is silent on stdio, and has answered at `url`.
pub fn serves_http(url: &url::Url, peer: &Peer) -> ConnectError {
    let port = url.port_or_known_default().unwrap_or_default();
    let error = ConnectError::new(
        format!("the server listens on port {port} and speaks MCP there, but does not answer on stdio"),
        format!("Add `--url {url}` before `--`. In a settings file, that is `url = \"{url}\"`."),
    );
    ConnectError { stderr: peer.stderr(), ..error }
}

/// The first thing on stdout that is no response, such as a usage text or our own request echoed.
fn foreign_output(peer: &Peer) -> Option<String> {
    let frames = peer
        .transcript_since(0)
        .filter(|entry| entry.event.actor() == Role::Server)
        .filter_map(|entry| entry.event.frame());
    let mut foreign = frames.filter(|frame| {
        !frame.json.as_ref().ok().and_then(MessageKind::of).is_some_and(MessageKind::is_response)
    });
    let bytes = foreign
        .find(|frame| !frame.bytes.trim_ascii().is_empty())
        .map_or_else(|| peer.unterminated(), |frame| frame.bytes.clone());
    (!bytes.is_empty()).then(|| String::from_utf8_lossy(&bytes).into_owned())
}
