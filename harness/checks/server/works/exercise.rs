//! Covers a schema with valid input, one changed value at a time.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    blocking,
    overlap::{self, Answered},
    verdict::{self, Verdict},
};
use crate::{
    arguments::{Arguments, Invented, Operation, uri_template},
    case::Skip,
    engine::{CaseContext, Stop},
    judge::Event,
    peer::client::{Ending, Reply},
    report::items::ItemKind,
    spec::wire::CloseReason,
};

/// A tool that takes this long is called once.
const TOO_SLOW: Duration = Duration::from_secs(3);
/// What the variations of one tool may take together.
const TIME_FOR_EACH: Duration = Duration::from_secs(5);
const LARGE_NUMBER_WAIT: Duration = Duration::from_secs(2);

/// One valid call, and what came of it.
pub struct Tried {
    pub verdict: Verdict,
    pub answered: Answered,
}

pub async fn tool(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let operation = Operation::tool(&context.item["definition"]);
    let inventory = context.inventory.clone();
    if !inventory.may_vary(&operation) {
        return Err(Skip::not_applicable("no permitted tool may have its arguments varied").into());
    }
    let first_call = inventory.first_calls.get(&operation.name);
    let first_call = first_call.ok_or_else(|| Skip::untested("the tool could not be called"))?;
    if first_call.duration >= TOO_SLOW {
        return Err(Skip::untested("the tool is too slow to be called with each variation").into());
    }
    // What other tools have given out since may be what this one wants.
    let plain = inventory.generate(&operation, |generator| generator.plain());
    let is_new = plain.value != first_call.arguments && (!operation.may_write || !first_call.succeeded);
    let mut tried = Vec::new();
    if is_new {
        tried.push(try_call(context, &operation, &plain).await?);
    }
    let has_worked = tried.first().map_or(first_call.succeeded, |it| it.verdict == Verdict::Works);
    tried.extend(vary(context, &operation, &plain, has_worked).await?);

    if operation.may_write || first_call.is_task || !first_call.asked.is_empty() {
        return Ok(());
    }
    let mut answers = tried.iter().filter(|it| it.verdict == Verdict::Works).map(|it| &it.answered);
    if let Some(first) = answers.next()
        && let Some(second) = answers.find(|second| second.differs_from(first))
    {
        let pair = [first.params.clone(), second.params.clone()];
        inventory.calls.update(&operation, inventory.revision, |calls| calls.unlike_calls = Some(pair));
        overlap::judge(context, [first, second], None).await?;
    }
    Ok(())
}

/// Tries each variation of the `plain` call.
pub async fn vary(
    context: &mut CaseContext<'_>,
    operation: &Operation,
    plain: &Arguments,
    has_plain_worked: bool,
) -> Result<Vec<Tried>, Stop> {
    let variations = context.inventory.generate(operation, |generator| generator.variations(&plain.value));
    let (began, mut tried) = (context.peer.age(), Vec::new());
    for mut arguments in variations {
        if context.peer.age() - began > TIME_FOR_EACH + context.inventory.round_trip * tried.len() as u32 {
            break;
        }
        // Text that the plain call took is not to blame. An id may be unknown, though nothing said so.
        if !has_plain_worked || plain.invented == Invented::Id {
            let whole =
                context.inventory.generate(operation, |generator| generator.invented_in(&arguments.value));
            arguments.invented = arguments.invented.max(whole);
        }
        if arguments.changes_several && !operation.may_write {
            arguments = shrink(context, operation, &plain.value, arguments).await?;
        }
        tried.push(try_call(context, operation, &arguments).await?);
    }
    Ok(tried)
}

/// Leaves out each added argument without which the call fails in the same way.
async fn shrink(
    context: &mut CaseContext<'_>,
    operation: &Operation,
    plain: &Value,
    mut arguments: Arguments,
) -> Result<Arguments, Stop> {
    let outcome =
        |reply: &Reply| (reply.value()["error"].clone(), reply.value()["result"]["content"].clone());
    let (method, params) = request(operation, &arguments.value);
    let whole = context.converse(method, params).await?;
    if !verdict::is_crash(context, operation, &arguments, &whole) {
        return Ok(arguments);
    }
    let names: Vec<String> =
        arguments.value.as_object().into_iter().flat_map(|it| it.keys().cloned()).collect();
    for name in names.iter().filter(|name| plain.get(name).is_none()) {
        let mut fewer = arguments.value.clone();
        if let Some(members) = fewer.as_object_mut() {
            members.shift_remove(name);
        }
        let (method, params) = request(operation, &fewer);
        if outcome(&context.converse(method, params).await?) == outcome(&whole) {
            arguments.value = fewer;
        }
    }
    Ok(arguments)
}

pub async fn try_call(
    context: &mut CaseContext<'_>,
    operation: &Operation,
    arguments: &Arguments,
) -> Result<Tried, Stop> {
    let (method, params) = request(operation, &arguments.value);
    let handle = context.request(method, params.clone())?;
    context.inventory.calls.update(operation, context.inventory.revision, |calls| calls.count += 1);
    let bystander = blocking::start_bystander(context, &handle).await?;
    let first = context.reply(&handle).await?;
    let reply = context.complete(method, &params, first.clone()).await?;
    let verdict = verdict::judge(context, operation, arguments, &reply);
    if let Some(bystander) = bystander {
        let beside = context.reply(&bystander).await?;
        blocking::judge(context, operation, (method, &params), &first, &beside).await?;
    }
    Ok(Tried { verdict, answered: Answered { method, params, reply } })
}

/// Slowness and size are no fault here, so a server that is kept busy is replaced.
pub async fn large_numbers(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let operation = Operation::tool(&context.item["definition"]);
    let calls =
        context.inventory.generate(&operation, |generator| generator.large_numbers(&generator.plain().value));
    if calls.is_empty() {
        return Err(Skip::not_applicable("no read-only tool takes a number without a bound").into());
    }
    if !context.inventory.can_restart {
        return Err(
            Skip::untested("a large number goes only to a server that mcp-conform can start again").into()
        );
    }
    context.expects_large_replies = true;
    for arguments in calls {
        let (method, params) = request(&operation, &arguments.value);
        let handle = context.request(method, params)?;
        let reply = context.peer.reply(&handle, LARGE_NUMBER_WAIT).await;
        let closed = context.peer.closed().map(|entry| &*entry.event);
        if reply.ending == Ending::Answered
            || matches!(closed, Some(Event::Closed { reason: CloseReason::Exited(_) }))
        {
            context.inventory.calls.update(&operation, context.inventory.revision, |calls| calls.count += 1);
            let reply = context.reply(&handle).await?;
            verdict::judge(context, &operation, &arguments, &reply);
            continue;
        }
        context.peer.cancel(&handle);
        (context.is_open, context.is_spent) = (false, true);
        if context.peer.setup().connector.url().is_some() {
            context.peer.setup().connector.shut_down().await;
            context.peer.take_evidence();
        }
        return Err(Skip::inconclusive("the call with a large number took too long").into());
    }
    Ok(())
}

fn request(operation: &Operation, arguments: &Value) -> (&'static str, Value) {
    match operation.kind {
        ItemKind::Tool => ("tools/call", json!({"name": operation.name, "arguments": arguments})),
        ItemKind::Prompt => ("prompts/get", json!({"name": operation.name, "arguments": arguments})),
        ItemKind::Resource => ("resources/read", json!({"uri": operation.name})),
        ItemKind::Template => {
            ("resources/read", json!({"uri": uri_template::expand_with(&operation.name, arguments)}))
        }
    }
}
