//! Batches, in the one revision that has them.

use serde_json::{Value, json};

use super::{Procedure, procedure};
use crate::{
    engine::{CaseContext, Stop},
    peer::client::Reply,
    spec::{Level, RequirementId, Role, Transport, rule},
};

const ACCEPTED: RequirementId = rule!("batch/accepted");
const RESPONSE_PER_REQUEST: RequirementId = rule!("batch/response-per-request");
const IN_ARRAY: RequirementId = rule!("batch/responses-in-array");
const NO_EMPTY_ARRAY: RequirementId = rule!("batch/no-empty-array-reply");
const EMPTY_GETS_ERROR: RequirementId = rule!("batch/empty-gets-single-error");

pub const PROCEDURES: &[Procedure] = &[
    procedure!("batch", batch, [ACCEPTED, RESPONSE_PER_REQUEST, IN_ARRAY, NO_EMPTY_ARRAY]),
    procedure!("empty-batch", empty_batch, [EMPTY_GETS_ERROR]),
];

async fn batch(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let notice = json!({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"});
    let [first, second] = [(); 2].map(|()| context.peer.request(context.peer.profile.probe, Value::Null));
    let handle = context.send(&json!([first, notice, second]))?;
    let reply = context.reply(&handle).await?;
    let answered = reply.responses.iter().filter(|response| !response.value()["id"].is_null()).count();
    let problem = (answered == 0)
        .then(|| format!("a batch of two requests and a notification got {}", reply.summary()));
    if context.check(ACCEPTED, problem, &reply).is_some() {
        return Ok(());
    }
    context.check(
        RESPONSE_PER_REQUEST,
        (answered < 2).then(|| "one of two requests in a batch got no response".to_owned()),
        &reply,
    );
    if !reply.headers.is_event_stream() && context.inventory.transport != Transport::Sse {
        let is_single = reply.responses.iter().any(|response| response.index.is_none());
        context.check(
            IN_ARRAY,
            is_single.then(|| "the responses to a batch came one by one".to_owned()),
            &reply,
        );
    }

    let since = context.peer.next_seq();
    let mut reply = context.exchange(&json!([notice])).await?;
    let empty = context.peer.transcript_since(since).find(|entry| {
        let is_empty_array = entry.event.frame().is_some_and(|frame| frame.json == Ok(json!([])));
        is_empty_array && entry.event.actor() == Role::Server
    });
    let problem = empty.map(|_| "a batch of notifications got `[]`".to_owned());
    if reply.status.is_none() {
        reply.entries.extend(empty.cloned());
    }
    context.check(NO_EMPTY_ARRAY, problem, &reply);
    Ok(())
}

async fn empty_batch(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let reply = context.exchange(&json!([])).await?;
    let is_wrapped = |reply: &Reply| reply.responses.iter().any(|response| response.index.is_some());
    // The client broke the protocol first, so nothing here is graded as a MUST.
    let level = match reply.error_code() {
        _ if is_wrapped(&reply) => Level::Should,
        Some(-32600 | -32700) => Level::Must,
        None if reply.is_http_refusal() => Level::Must,
        _ if reply.result().is_some() => Level::Should,
        _ => Level::Advice,
    };
    if level == Level::Must {
        context.pass(EMPTY_GETS_ERROR);
    } else {
        let got = if is_wrapped(&reply) { "an array".to_owned() } else { reply.summary() };
        context
            .fail(EMPTY_GETS_ERROR, format!("expected one error -32600, got {got}"), &reply.entries)
            .at_most(level);
    }
    Ok(())
}
