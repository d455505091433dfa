//! Requests with credentials of our choosing, and what became of them.

use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    case::collections::Collection,
    checks::server::call_params,
    engine::{CaseContext, Stop},
    inventory::{
        LISTS, SLOW,
        auth_state::{Call, Protection},
    },
    peer::client::{Ending, OutgoingMessage, Reply},
    spec::handshake,
};

#[derive(Clone, Copy)]
pub enum Credentials<'a> {
    /// The user's.
    Own,
    /// Leaves out these headers.
    Without(&'a [String]),
    Bearer(&'a str),
    /// The whole value of `Authorization`.
    Header(&'a str),
    InQuery(&'a str),
}

impl Credentials<'_> {
    fn on(self, to_send: OutgoingMessage) -> OutgoingMessage {
        // An empty value leaves out a header of the user's.
        let with = |to_send: OutgoingMessage, value: &str| to_send.with_header("Authorization", Some(value));
        match self {
            Self::Own => to_send,
            Self::Without(names) => {
                names.iter().fold(with(to_send, ""), |to_send, name| to_send.with_header(name, Some("")))
            }
            Self::Bearer(token) => with(to_send, &format!("Bearer {token}")),
            Self::Header(value) => with(to_send, value),
            Self::InQuery(token) => OutgoingMessage {
                query: Some(("access_token".to_owned(), token.to_owned())),
                ..with(to_send, "")
            },
        }
    }
}

/// Whether the request was carried out.
pub fn is_served(reply: &Reply) -> bool {
    !reply.is_http_refusal() && reply.result().is_some_and(|result| result["isError"] != true)
}

pub fn made_up_token() -> String {
    format!("mcp-conform-{}", Uuid::new_v4().simple())
}

/// The token that ordinary requests carry.
pub async fn own_token(context: &mut CaseContext<'_>) -> Option<String> {
    let authorization = context.peer.setup().connector.authorization().await?;
    let (scheme, token) = authorization.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
}

/// Sends `to_send` on the current connection. For a stream, the reply ends with its status.
pub async fn send(
    context: &mut CaseContext<'_>,
    to_send: OutgoingMessage,
    credentials: Credentials<'_>,
) -> Result<Reply, Stop> {
    let handle = context.send(credentials.on(to_send))?;
    let reply = if handle.is_plain_request() && handle.message()["method"] != "subscriptions/listen" {
        context.peer.reply(&handle, context.wait_for(&handle)).await
    } else {
        context.peer.await_status(&handle).await;
        context.peer.reply_so_far(&handle, Ending::Silent)
    };
    context.peer.hang_up(&handle);
    // A guard may answer with a sign-in page, which the monitors would take for a broken message.
    context.peer.take_evidence();
    match (reply.status, reply.ending) {
        (Some(status @ (429 | 503)), _) => {
            Err(Stop::untested(format!("the server kept answering status {status}")))
        }
        (None, Ending::Closed) | (Some(_), _) => Ok(reply),
        (None, _) => Err(Stop::untested("the server did not answer in time (--timeout)")),
    }
}

pub async fn ask(
    context: &mut CaseContext<'_>,
    call: &Call,
    credentials: Credentials<'_>,
) -> Result<Reply, Stop> {
    let request = context.peer.request(&call.method, call.params.clone());
    send(context, OutgoingMessage::from(&request), credentials).await
}

/// Opens a conversation on a new connection, with no GET stream, and returns the opening's reply.
pub async fn enter(context: &mut CaseContext<'_>, credentials: Credentials<'_>) -> Result<Reply, Stop> {
    context.reconnect(context.inventory.profile.clone()).await?;
    let opener = context.peer.opener();
    let reply = send(context, OutgoingMessage::from(&opener), credentials).await?;
    if is_served(&reply) && !context.is_modern() {
        context.peer.adopt_session(&reply);
        send(context, OutgoingMessage::from(&handshake::initialized()), credentials).await?;
    }
    Ok(reply)
}

/// Sends `first_protected_call` in a conversation that is opened with `opening`; for `None`, just opens one.
pub async fn reach(
    context: &mut CaseContext<'_>,
    first_protected_call: Option<&Call>,
    opening: Credentials<'_>,
    credentials: Credentials<'_>,
) -> Result<Reply, Stop> {
    let Some(call) = first_protected_call else { return enter(context, credentials).await };
    enter(context, opening).await?;
    ask(context, call, credentials).await
}

/// Sends the request that is known to need credentials.
pub async fn ask_protected(
    context: &mut CaseContext<'_>,
    protection: &Protection,
    credentials: Credentials<'_>,
) -> Result<Reply, Stop> {
    reach(context, protection.first_protected_call.as_ref(), Credentials::Own, credentials).await
}

/// The ordinary requests that were refused with one of `statuses`.
pub fn refused_calls(context: &CaseContext<'_>, statuses: &[u16]) -> Vec<Call> {
    let refusals = context.inventory.auth_state.refusals();
    refusals
        .iter()
        .filter(|refusal| statuses.contains(&refusal.status))
        .map(|refusal| refusal.call.clone())
        .collect()
}

/// Each list, a resource, a prompt, and up to `tools` of the permitted tools.
pub fn sample_calls(context: &CaseContext<'_>, tools: usize) -> Vec<Call> {
    let inventory = &context.inventory;
    let lists =
        LISTS.iter().filter(|list| inventory.auth_state.is_locked_out || inventory.declares(list.capability));
    let mut calls: Vec<Call> = lists.map(|list| Call::new(list.method, Value::Null)).collect();
    let mut tool_items = Collection::Tools.items(inventory).unwrap_or_default();
    tool_items.sort_by_key(|tool| {
        let first_call = inventory.first_call_of(tool);
        first_call.is_none_or(|first_call| {
            !first_call.succeeded || !first_call.asked.is_empty() || first_call.duration >= SLOW
        })
    });
    let first = |collection: Collection| collection.items(inventory).unwrap_or_default().into_iter().next();
    calls.extend(
        first(Collection::Resources).map(|item| Call::new("resources/read", json!({"uri": item["uri"]}))),
    );
    calls.extend(first(Collection::Prompts).map(|item| Call::new("prompts/get", call_params(&item))));
    calls.extend(tool_items.iter().take(tools).map(|tool| Call::new("tools/call", call_params(tool))));
    calls
}
