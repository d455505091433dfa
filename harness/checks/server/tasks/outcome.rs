//! One task of each tool, followed to its end.

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{ask_about, comparison, methods, no_task, start};
use crate::{
    arguments::Operation,
    case::Skip,
    checks::server::{tracked_call_params, works::verdict},
    engine::{CaseContext, Stop},
    judge::{Message, MessageKind, Seq},
    peer::client::{Peer, Reply, Style, follower::TaskEnd},
    spec::{RequirementId, rule, tasks},
};

pub const INPUT_STATUS: RequirementId = rule!("tasks/input-required-status");
pub const STALE_KEYS_IGNORED: RequirementId = rule!("tasks-ext/update-ignores-stale-keys");

pub async fn follow(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let (operation, inventory) = (Operation::tool(&context.item["definition"]), context.inventory.clone());
    let arguments = inventory.generate(&operation, |generator| generator.plain());
    context.item["arguments"] = arguments.value.clone();
    let params = tracked_call_params(&context.item, format!("task-{}", context.peer.fresh_id()).into());
    let creation = start(context, params).await?;
    let id = creation.new_task().ok_or_else(no_task)?["taskId"].clone();
    inventory.calls.update(&operation, inventory.revision, |calls| calls.count += 1);
    for requirement in [INPUT_STATUS, STALE_KEYS_IGNORED] {
        context.doubt(requirement, Skip::untested("no task asked for input"));
    }
    let outcome = if context.is_modern() {
        poll(context, creation, &id).await
    } else {
        await_result(context, creation, &id).await
    };
    if let Err(Stop::Skipped(skip)) = &outcome {
        inventory.calls.set_unfinished_task(&operation, inventory.revision, &skip.reason);
    }
    let outcome = outcome?;
    verdict::judge(context, &operation, &arguments, &outcome);
    ask_about(context, "tasks/get", &id).await?;
    if !context.is_modern() && inventory.declares("tasks.list") {
        methods::look_for(context, &id).await?;
    }
    if !context.is_modern() && inventory.declares("tasks.cancel") {
        ask_about(context, "tasks/cancel", &id).await?;
    }
    comparison::with_plain_call(context, &operation, &outcome, &id).await
}

/// The way of the extension, with a subscription beside the polls.
async fn poll(context: &mut CaseContext<'_>, creation: Reply, id: &Value) -> Result<Reply, Stop> {
    let mut params = json!({"notifications": {"taskIds": [id]}});
    context.peer.opt_in_to_task(&mut params);
    let listen = context.request("subscriptions/listen", params)?;
    let outcome = async {
        match context.follow_until_stopped(&creation, false).await? {
            Some((TaskEnd::Outcome(_), outcome)) => return Ok(outcome),
            Some((TaskEnd::WantsInput, _)) => give_stale_answer(context, id).await?,
            _ => {}
        }
        context.follow_task(creation).await
    };
    let outcome = outcome.await;
    if !context.peer.is_over(&listen) {
        context.peer.cancel(&listen);
    }
    outcome
}

async fn give_stale_answer(context: &mut CaseContext<'_>, id: &Value) -> Result<(), Stop> {
    let mut params = context.peer.task_params(id);
    params["inputResponses"] = json!({"mcp-conform-no-such-key": {"action": "decline"}});
    let reply = context.ask("tasks/update", params).await?;
    let problem =
        reply.result().is_none().then(|| format!("an answer under an unknown key got {}", reply.summary()));
    context.check(STALE_KEYS_IGNORED, problem, &reply);
    Ok(())
}

/// The way of 2025-11-25: the result is asked for at once, and the task's questions come meanwhile.
async fn await_result(context: &mut CaseContext<'_>, creation: Reply, id: &Value) -> Result<Reply, Stop> {
    let deadline = Instant::now() + context.time_for_task(&creation);
    // Those before have been answered.
    let since = context.peer.next_seq();
    context.peer.answers.style = Style::Ignore;
    ask_about(context, "tasks/get", id).await?;
    let awaited = context.request("tasks/result", context.peer.task_params(id))?;
    context
        .peer
        .wait_until(deadline, |peer| peer.is_over(&awaited) || !questions(peer, since).is_empty())
        .await;
    let is_asking = questions(context.peer, since).iter().any(|question| question.task.is_some());
    if is_asking {
        let state = ask_about(context, "tasks/get", id).await?;
        let problem = "the task is \"working\" while it waits for the client's answer".to_owned();
        let is_wrong = state.result().is_some_and(|task| task["status"] == "working");
        context.check(INPUT_STATUS, is_wrong.then_some(problem), &state);
    }
    context.peer.answers.style = Style::Accept;
    for question in questions(context.peer, since) {
        context.peer.answer(&question);
    }
    if !context.peer.wait_until(deadline, |peer| peer.is_over(&awaited)).await
        && context.peer.closed().is_none()
    {
        return Err(context.give_up_on_task(&creation));
    }
    let reply = context.reply(&awaited).await?;
    let state = ask_about(context, "tasks/get", id).await?;
    if state.result().is_some_and(|task| !tasks::has_ended(task)) {
        return context.follow_task(creation).await;
    }
    Ok(Reply { outcome: Some(reply.value().clone()), ..reply.after(&creation) })
}

fn questions(peer: &Peer, since: Seq) -> Vec<Message> {
    let is_question = |message: &&Message| message.kind == MessageKind::Request && message.method() != "ping";
    peer.received().filter(|message| message.entry.seq >= since).filter(is_question).cloned().collect()
}
