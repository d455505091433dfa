//! From a step that sends to the bytes that leave.

use serde_json::Value;

use super::{ServerEndpoint, recorded};
use crate::{
    case::{
        Skip,
        collections::Source,
        step::{Body, Sending, Step},
        template::{self, ABSENT, Rendered},
    },
    engine::{Stop, player},
    inventory::TOOLS,
    peer::client::OutgoingMessage,
};

pub(super) async fn send(
    server: &mut ServerEndpoint<'_, '_>,
    step: &Step,
    sending: &Sending,
) -> Result<(), Stop> {
    if step
        .templates()
        .iter()
        .any(|written| template::variables_in(written).iter().any(|name| name == "fresh"))
    {
        server.playback.variables.insert("fresh".to_owned(), server.context.peer.fresh_id());
    }
    let to_send = compose(server, sending).map_err(|cause| player::mistake(server, cause))?;
    if to_send.chunks.is_empty() && !server.has_http() {
        return Err(Skip::not_applicable(format!(
            "{} has no HTTP requests",
            server.context.inventory.transport
        ))
        .into());
    }
    if server.playback.has_failed && !is_harmless(server, &to_send) {
        return Err(Stop::Failed);
    }
    let handle = match server.context.send(to_send) {
        Err(Stop::Forbidden(tool)) if is_missing(server, step, &tool) => {
            let problem = format!("the case calls `{tool}`, which the server does not list");
            server.context.subject.get_or_insert(tool);
            player::fail(server, &[], problem, &[])?;
            return Err(Stop::Failed);
        }
        sent => sent?,
    };
    let is_one_way = handle.requests == 0 && !handle.frames.is_empty() && !handle.is_marked_invalid();
    if handle.exchange.is_some() && is_one_way {
        // POSTs may overtake each other, and the case means them in order.
        server.context.peer.await_status(&handle).await;
    }
    recorded::follow_handshake(server, &handle).await?;
    if let Some(name) = &step.name {
        server.playback.variables.insert(name.clone(), handle.message().clone());
    }
    server.handles.push((step.name.clone(), handle));
    Ok(())
}

fn compose(server: &mut ServerEndpoint, sending: &Sending) -> Result<OutgoingMessage, String> {
    let scope = Some(&server.playback.variables);
    let mut to_send = match &sending.body {
        Some(body @ (Body::Request(message) | Body::Message(message))) => {
            // An item that the case itself spells out is a template like any other.
            let is_written_item =
                message == "${item}" && matches!(server.context.case.script.for_each, Some(Source::Given(_)));
            let mut rendered =
                Rendered::new(if is_written_item { &server.context.item } else { message }, scope)?;
            if let (Body::Request(_), Value::Object(members)) = (body, &mut rendered.value) {
                members.shift_insert(0, "id".to_owned(), server.context.peer.fresh_id());
            }
            let message = rendered.enveloped(|message| recorded::enveloped(server, message));
            match &sending.wire {
                Some(wire) => OutgoingMessage {
                    chunks: vec![wire.spell(&message).into()],
                    ..OutgoingMessage::default()
                },
                None => OutgoingMessage::from(&message),
            }
        }
        Some(Body::Raw(raw)) => {
            OutgoingMessage { chunks: template::chunks(raw, scope)?, ..OutgoingMessage::default() }
        }
        None => OutgoingMessage::default(),
    };
    if let Some(wire) = &sending.wire {
        to_send = wire.apply(to_send, scope)?;
    }
    (to_send.pause, to_send.is_unterminated) = (sending.pause, sending.is_unterminated);
    if let Some(http) = &sending.http {
        to_send.http_method = http.method.as_ref().map(|method| method.to_ascii_uppercase());
        for (name, value) in &http.headers {
            let text = Rendered::new(value, scope)?.value;
            to_send =
                to_send.with_header(name, (value != ABSENT).then(|| template::as_text(&text)).as_deref());
        }
    }
    Ok(to_send)
}

/// Whether `to_send` only reads, so that it may be sent on premises that have failed.
fn is_harmless(server: &ServerEndpoint, to_send: &OutgoingMessage) -> bool {
    let message: Value = serde_json::from_slice(&to_send.chunks.concat()).unwrap_or_default();
    match message["method"].as_str() {
        Some("tools/call") => {
            message["params"]["name"].as_str().is_some_and(|name| !server.context.peer.may_write(name))
        }
        Some(
            "ping" | "tasks/get" | "tasks/result" | "prompts/get" | "resources/read" | "completion/complete",
        ) => true,
        Some(method) => method.ends_with("/list") || method.starts_with("notifications/"),
        None => false,
    }
}

/// Whether a user's case counts on a tool that the server does not have. One that expects the call to be
/// refused means an unknown tool, and only lacks permission.
fn is_missing(server: &ServerEndpoint, step: &Step, tool: &str) -> bool {
    let (case, inventory) = (server.context.case, &server.context.inventory);
    let is_list_known =
        inventory.listings.get(TOOLS.method).map_or(!inventory.declares("tools"), |list| list.is_whole);
    let is_listed = server.context.peer.conversation().tool(tool).is_some();
    let calls_plainly = step.message().is_some_and(|message| message["params"]["name"].is_string());
    let expects_refusal =
        case.steps[server.playback.index..].iter().find_map(Step::pattern).is_some_and(|pattern| {
            let is_error = pattern.get("error").is_some_and(|error| error != ABSENT);
            is_error || pattern["result"]["isError"] == true || pattern.get("<one_of>").is_some()
        });
    case.is_users() && is_list_known && !is_listed && calls_plainly && !expects_refusal
}
