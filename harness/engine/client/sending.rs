//! What a scenario has the scripted server send.

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::ClientEndpoint;
use crate::{
    case::{
        format::Close,
        step::{Body, Sending},
        template::{self, Rendered},
    },
    engine::{Stop, player},
    judge::Entry,
    peer::server::{Call, ClientEvent, ReplyChannel},
};

/// The key under which a modern client is asked.
const INPUT_KEY: &str = "question";

pub(super) async fn send(client: &mut ClientEndpoint<'_>, sending: &Sending) -> Result<(), Stop> {
    let (call, began) = (client.call()?, Instant::now());
    let entry = match &sending.body {
        Some(Body::Request(request)) => return ask(client, &call, request).await,
        Some(Body::Message(message)) => send_message(client, &call, message, sending.status)?,
        Some(Body::Raw(raw)) => {
            let chunks = template::chunks(raw, Some(&client.playback.variables));
            let bytes = chunks.map_err(|cause| player::mistake(client, cause))?.concat();
            interject(client, &call, bytes.into())?
        }
        None => None,
    };
    client.last_action = Some(began);
    client.acted(entry);
    Ok(())
}

pub(super) fn close(client: &mut ClientEndpoint, close: Close) -> Result<(), Stop> {
    let (call, began) = (client.call()?, Instant::now());
    let entries = if close == Close::Session {
        Vec::from_iter(client.server.connections.expire(&call))
    } else {
        check_stream(client, &call)?;
        client.server.connections.break_off(&call)
    };
    client.forget(&call);
    client.last_action = Some(began);
    client.acted(entries);
    Ok(())
}

fn render(client: &mut ClientEndpoint, template: &Value) -> Result<Rendered, Stop> {
    Rendered::new(template, Some(&client.playback.variables)).map_err(|cause| player::mistake(client, cause))
}

fn send_message(
    client: &mut ClientEndpoint,
    call: &Call,
    template: &Value,
    status: Option<u16>,
) -> Result<Option<Entry>, Stop> {
    if let Some(text) = template["stderr"].as_str() {
        return Ok(client.server.connections.write_stderr(call, text));
    }
    let message = render(client, template)?.enveloped(|message| match message {
        Value::Array(batch) => batch.into_iter().map(|one| client.server.enveloped(call, one)).collect(),
        one => client.server.enveloped(call, one),
    });
    if message.is_array() || message.get("method").and(message.get("id")).is_some() {
        check_answering(client)?;
    }
    if message.get("result").or(message.get("error")).is_none() || template.get("id").is_some() {
        return interject(client, call, message.to_string().into());
    }
    client.forget(call);
    Ok(client.server.connections.respond(call, status.unwrap_or(200), &message))
}

/// Sends something other than the response to `call`. No bytes only open its stream.
fn interject(client: &mut ClientEndpoint, call: &Call, bytes: Bytes) -> Result<Option<Entry>, Stop> {
    check_stream(client, call)?;
    if let ReplyChannel::Exchange(exchange) = call.route
        && bytes.is_empty()
    {
        client.server.connections.open_stream(exchange);
        return Ok(None);
    }
    client.asked = client.server.connections.write(call, bytes);
    Ok(client.asked.clone())
}

/// Asks the client as its era does: with a request, or with `input_required` and a wait for the retry.
pub(super) async fn ask(client: &mut ClientEndpoint<'_>, call: &Call, request: &Value) -> Result<(), Stop> {
    let request = render(client, request)?.value;
    client.last_action = Some(Instant::now());
    client.conclusions.is_unusual = true;
    if !client.server.connections.revision_of(call).is_modern() {
        check_stream(client, call)?;
        check_answering(client)?;
        client.asked = client.server.request(call, request);
        client.acted(client.asked.clone());
        return Ok(());
    }
    let state = format!("{{\"round\": {}.0}}", client.trail.len());
    let result =
        json!({"resultType": "input_required", "inputRequests": {INPUT_KEY: request}, "requestState": state});
    let response = client.server.enveloped(call, json!({"result": result}));
    client.forget(call);
    client.asked = client.server.connections.respond(call, 200, &response);
    client.acted(client.asked.clone());
    let is_retry = |event: &ClientEvent| {
        event.value["method"] == call.message["method"]
            && !event.value["params"]["inputResponses"][INPUT_KEY].is_null()
    };
    let retry = client.watch.find(&mut client.server, None, is_retry).await;
    let mut retry = retry.ok_or_else(|| Stop::untested("the client did not come back with the input"))?;
    client.hold(&mut retry, false);
    let value = json!({"result": retry.value["params"]["inputResponses"][INPUT_KEY]});
    let answers = client.asked.as_ref().map(|asked| asked.seq);
    client.watch.backlog.push_back(ClientEvent { value, answers, ..retry });
    Ok(())
}

fn check_answering(client: &ClientEndpoint) -> Result<(), Stop> {
    if client.server.has_missed_answer() {
        return Err(Stop::untested("the client did not answer an earlier request of the server's in time"));
    }
    Ok(())
}

fn check_stream(client: &ClientEndpoint, call: &Call) -> Result<(), Stop> {
    if client.server.connections.can_stream(call) {
        Ok(())
    } else {
        Err(Stop::untested("the client takes no event stream"))
    }
}
