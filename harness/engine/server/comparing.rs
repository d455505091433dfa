//! Expectations about several messages at once: that all were answered, and that two fared alike.

use serde_json::Value;

use super::ServerEndpoint;
use crate::{
    case::{Skip, step::Step, template},
    engine::{
        Stop,
        player::{self, Endpoint},
    },
    peer::client::{Reply, SentHandle},
    spec::shapes::show,
};

/// HTTP lets a server insist on a Content-Length, and limit the size of a request.
const TRANSFER_REFUSALS: [u16; 3] = [411, 413, 431];

/// Awaits whatever is owed for each message so far, unless it was cancelled.
pub(super) async fn expect_all_answered(
    server: &mut ServerEndpoint<'_, '_>,
    step: &Step,
) -> Result<(), Stop> {
    let sent = server.handles.iter().map(|(_, handle)| handle);
    let is_owed = |handle: &&SentHandle| {
        handle.is_plain_request() || handle.exchange.is_some() && handle.is_marked_invalid()
    };
    for handle in Vec::from_iter(sent.filter(is_owed).cloned()) {
        let reply = match server.context.reply(&handle).await {
            // Hanging up is one way to refuse invalid input.
            Err(Stop::Lost(_)) if handle.is_marked_invalid() && server.context.peer.has_ended(&handle) => {
                continue;
            }
            reply => reply?,
        };
        let is_lost = reply.responses.is_empty() && reply.status >= Some(500);
        if is_lost && server.context.has_only_valid_input() {
            let problem = format!("expected a response, got {}", reply.summary());
            return player::fail(server, &step.proves, problem, &reply.entries);
        }
    }
    server.judge(&step.proves, None)
}

/// Holds the reply to the last message against that to the one called `name`.
pub(super) async fn expect_like(
    server: &mut ServerEndpoint<'_, '_>,
    step: &Step,
    name: &str,
) -> Result<(), Stop> {
    let (model, last) = (server.handle(Some(name))?, server.handle(None)?);
    let (wanted, got) = (server.context.reply(&model).await?, server.context.reply(&last).await?);
    if got.status.is_some_and(|status| TRANSFER_REFUSALS.contains(&status)) {
        return Err(Skip::inconclusive(format!("the request was refused with {}", got.summary())).into());
    }
    match difference(&model.message()["params"], &wanted, &got) {
        None => server.judge(&step.proves, None),
        Some(problem) => {
            let entries = [wanted.entries, got.entries].concat();
            player::fail(server, &step.proves, format!("{problem} `{name}`"), &entries)
        }
    }
}

/// Results may hold the time, a counter or chance. So only their kind is compared, and the
/// arguments that they quote.
fn difference(params: &Value, wanted: &Reply, got: &Reply) -> Option<String> {
    let kind = |reply: &Reply| (reply.responses.is_empty(), reply.result().is_some(), reply.error_code());
    if kind(wanted) != kind(got) {
        return Some(format!("got {}, not {} as for", got.summary(), wanted.summary()));
    }
    let arguments = params["arguments"].as_object()?.values().filter(|argument| argument.is_string());
    let is_quoted = |argument: &Value, reply: &Reply| {
        reply.result().is_some_and(|result| holds(result, &template::as_text(argument)))
    };
    // Short ASCII text may be in a result by chance.
    let is_telling = |argument: &&Value| argument.as_str().is_some_and(|it| it.len() >= 8 || !it.is_ascii());
    let mut quoted = arguments.filter(is_telling).filter(|argument| is_quoted(argument, wanted));
    let lost = quoted.find(|argument| !is_quoted(argument, got))?;
    Some(format!("the result does not quote the argument {}, unlike that of", show(lost)))
}

fn holds(value: &Value, text: &str) -> bool {
    match value {
        Value::String(string) => string.contains(text),
        Value::Array(items) => items.iter().any(|item| holds(item, text)),
        Value::Object(members) => members.values().any(|member| holds(member, text)),
        _ => false,
    }
}
