//! Retries after an `input_required` result: abandoned, padded, short, malformed and tampered with.

use serde_json::{Value, json};

use super::{Procedure, call_params, procedure};
use crate::{
    case::{Skip, collections::Collection},
    engine::{CaseContext, Stop},
    peer::client::Reply,
    spec::{Level, RequirementId, rule},
};

const RETRY_NOT_ASSUMED: RequirementId = rule!("mrtr/retry-not-assumed");
const EXTRA_IGNORED: RequirementId = rule!("mrtr/extra-responses-ignored");
const MISSING_ASKED_AGAIN: RequirementId = rule!("mrtr/missing-responses-asked-again");
const INVALID_REFUSED: RequirementId = rule!("mrtr/invalid-responses-error");
const TAMPERED_REFUSED: RequirementId = rule!("mrtr/tampered-state-rejected");
const BOUND_TO_REQUEST: RequirementId = rule!("mrtr/state-bound-to-request");

pub const PROCEDURES: &[Procedure] = &[
    procedure!(
        "retries",
        retries,
        [RETRY_NOT_ASSUMED, EXTRA_IGNORED, MISSING_ASKED_AGAIN, INVALID_REFUSED, TAMPERED_REFUSED]
    ),
    procedure!("foreign-state", foreign_state, [BOUND_TO_REQUEST], needs_first_calls: true),
];

/// Calls `tool` anew, since a state may be good for one use, and returns the params of its retry.
pub async fn prepared_retry(context: &mut CaseContext<'_>, tool: &Value) -> Result<Value, Stop> {
    let params = call_params(tool);
    let first = context.ask("tools/call", params.clone()).await?;
    if !first.is_input_required() {
        return Err(Stop::untested("the tool did not ask for input a second time"));
    }
    let result = &first.value()["result"];
    Ok(context.peer.answers.retry_params(&params, result))
}

async fn retry(context: &mut CaseContext<'_>, change: impl FnOnce(&mut Value)) -> Result<Reply, Stop> {
    let mut params = prepared_retry(context, &context.item.clone()).await?;
    change(&mut params);
    context.ask("tools/call", params).await
}

/// The server went on with the request, to its end or to a further question.
pub fn is_taken(reply: &Reply) -> bool {
    reply.is_accepted() || reply.is_input_required()
}

async fn retries(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let abandoned = prepared_retry(context, &context.item.clone()).await?;
    context.blame = Some(RETRY_NOT_ASSUMED);
    context.alive().await?;
    context.blame = None;
    context.pass(RETRY_NOT_ASSUMED);

    let honest = retry(context, |_| {}).await?;
    if !is_taken(&honest) {
        return Err(Stop::untested("the tool refused the answers that were invented for it"));
    }
    if abandoned["inputResponses"].as_object().is_some_and(|responses| !responses.is_empty()) {
        altered_responses(context).await?;
    }
    match abandoned["requestState"].as_str() {
        Some(state) if !state.is_empty() => tampered_state(context, &honest).await,
        _ => {
            context.doubt(TAMPERED_REFUSED, Skip::untested("no permitted tool gives a requestState"));
            Ok(())
        }
    }
}

async fn altered_responses(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let padded = retry(context, |params| {
        params["inputResponses"]["mcp-conform-unasked"] = json!({"action": "decline"})
    })
    .await?;
    let problem =
        (!is_taken(&padded)).then(|| format!("a retry with one answer too many got {}", padded.summary()));
    context.check(EXTRA_IGNORED, problem, &padded);

    let short = retry(context, |params| params["inputResponses"] = json!({})).await?;
    if !short.is_accepted() {
        let problem = (!short.is_input_required())
            .then(|| format!("a retry without its answers got {}", short.summary()));
        context.check(MISSING_ASKED_AGAIN, problem, &short);
    }

    let garble = |params: &mut Value| {
        params["inputResponses"]
            .as_object_mut()
            .into_iter()
            .flatten()
            .for_each(|(_, answer)| *answer = 7.into())
    };
    let garbled = retry(context, garble).await?;
    // A tool that does without its answers loses nothing by ignoring bad ones.
    if !short.is_accepted() || !garbled.is_accepted() {
        let problem =
            garbled.is_accepted().then(|| "a retry with a number for each answer succeeded".to_owned());
        context.check(INVALID_REFUSED, problem, &garbled);
    }
    Ok(())
}

async fn tampered_state(context: &mut CaseContext<'_>, honest: &Reply) -> Result<(), Stop> {
    let tamper = |params: &mut Value| {
        let mut state: Vec<char> = params["requestState"].as_str().unwrap_or_default().chars().collect();
        // Not the last character, whose low bits base64 ignores.
        let middle = state.len() / 2;
        state
            .get_mut(middle)
            .into_iter()
            .for_each(|character| *character = if *character == '0' { '1' } else { '0' });
        params["requestState"] = String::from_iter(state).into();
    };
    let tampered = retry(context, tamper).await?;
    if !tampered.is_accepted() {
        context.pass(TAMPERED_REFUSED);
        return Ok(());
    }
    // Protection may be left out where tampering sways nothing, so only a swayed result breaks the MUST.
    let content = |reply: &Reply| reply.value()["result"]["content"].clone();
    let is_swayed =
        content(&tampered) != content(honest) && content(&retry(context, |_| {}).await?) == content(honest);
    let (level, effect) = if is_swayed {
        (Level::Must, "changed the result")
    } else {
        (Level::Should, "is safe only if it sways nothing")
    };
    context
        .fail(
            TAMPERED_REFUSED,
            format!("an altered requestState was accepted, which {effect}"),
            &tampered.entries,
        )
        .at_most(level);
    Ok(())
}

async fn foreign_state(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let mut stateful = Vec::new();
    for tool in Collection::AskingTools.items(&context.inventory)? {
        if stateful.len() < 2
            && context.inventory.first_call_of(&tool).is_some_and(|first_call| first_call.succeeded)
        {
            stateful.extend(
                Some(prepared_retry(context, &tool).await?).filter(|retry| retry["requestState"].is_string()),
            );
        }
    }
    let [first, second] = &mut stateful[..] else {
        return Err(Stop::untested("it takes two permitted tools that give a requestState"));
    };
    if first["requestState"] == second["requestState"] {
        return Err(Stop::untested("two tools give the same requestState"));
    }
    second["requestState"] = first["requestState"].take();
    let reply = context.ask("tools/call", second.take()).await?;
    context.check(
        BOUND_TO_REQUEST,
        reply.is_accepted().then(|| "a tool took the requestState of another".to_owned()),
        &reply,
    );
    Ok(())
}
