//! The methods about a task, tried on one that is running and is then cancelled.

use std::collections::HashSet;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{ask_about, no_task, start};
use crate::{
    case::{Collection, Skip},
    checks::server::tracked_call_params,
    engine::{CaseContext, Stop},
    inventory::SLOW,
    peer::client::{Ending, OutgoingMessage, Peer, Reply},
    spec::{Level, RequirementId, Transport, keys, rule, tasks},
};

pub const LIST_COMPLETE: RequirementId = rule!("tasks/list-complete");
pub const LIST_PRIVATE: RequirementId = rule!("tasks/no-list-when-anonymous");
pub const PARAM_WINS: RequirementId = rule!("tasks/param-id-wins");
pub const UNDECLARED_CODE: RequirementId = rule!("tasks-ext/methods-undeclared-code");
pub const OLD_CAPABILITY: RequirementId = rule!("tasks-ext/old-capability-not-enough");
pub const NAME_COMPARED: RequirementId = rule!("headers/name-mismatch-rejected");

pub async fn try_each(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    for tool in Collection::TaskTools.items(&context.inventory)? {
        let Some(id) = start_tracked(context, &tool).await? else { continue };
        // A second shows whether ids differ, and which task a request is taken to mean.
        let other = start_tracked(context, &tool).await?;
        if context.is_modern() {
            send_wrong_name(context, &id).await?;
            send_undeclared(context, &id).await?;
        } else {
            list(context, &id).await?;
        }
        cancel(context, other.as_ref().unwrap_or(&id)).await?;
        // Last, since it may take a whole timeout.
        return name_two_tasks(context, &id, other.as_ref()).await;
    }
    Err(no_task())
}

async fn start_tracked(context: &mut CaseContext<'_>, tool: &Value) -> Result<Option<Value>, Stop> {
    let params = tracked_call_params(tool, format!("task-{}", context.peer.fresh_id()).into());
    Ok(start(context, params).await?.new_task().map(|task| task["taskId"].clone()))
}

/// The later poll shows work that goes on to overwrite the status.
async fn cancel(context: &mut CaseContext<'_>, id: &Value) -> Result<(), Stop> {
    if context.is_modern() || context.inventory.declares("tasks.cancel") {
        ask_about(context, "tasks/cancel", id).await?;
        ask_about(context, "tasks/get", id).await?;
        context.linger(SLOW * 2).await;
        ask_about(context, "tasks/get", id).await?;
    }
    Ok(())
}

async fn send_wrong_name(context: &mut CaseContext<'_>, id: &Value) -> Result<(), Stop> {
    if context.inventory.transport != Transport::Http {
        return Ok(());
    }
    let request = context.peer.request("tasks/get", context.peer.task_params(id));
    let reply = context
        .exchange(OutgoingMessage::from(&request).with_header(keys::NAME_HEADER, Some("another-task")))
        .await?;
    let problem = format!("a request whose Mcp-Name is not its taskId got {}", reply.summary());
    // The extension defines the header, and leaves the comparing to the core, whose table does not have it.
    if let Some(violation) =
        context.check(NAME_COMPARED, (reply.status != Some(400)).then_some(problem), &reply)
    {
        violation.at_most(Level::Should);
    }
    Ok(())
}

async fn send_undeclared(context: &mut CaseContext<'_>, id: &Value) -> Result<(), Stop> {
    let problem = |reply: &Reply, client: &str| {
        (reply.error_code() != Some(-32021))
            .then(|| format!("{client} got {}, and not error -32021", reply.summary()))
    };
    let mut is_guarded = true;
    for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
        let mut params = json!({"taskId": id});
        if method == "tasks/update" {
            params["inputResponses"] = json!({});
        }
        let reply = context.ask(method, params).await?;
        let problem = problem(&reply, "a request that does not declare the extension");
        is_guarded &= context.check(UNDECLARED_CODE, problem, &reply).is_none();
    }
    if !is_guarded {
        context.doubt(OLD_CAPABILITY, Skip::untested("the server serves any client's request about a task"));
        return Ok(());
    }
    let old = json!({"tasks": {"cancel": {}, "requests": {}}});
    let reply =
        context.ask("tasks/get", json!({"taskId": id, "_meta": {keys::CLIENT_CAPABILITIES: old}})).await?;
    context.check(
        OLD_CAPABILITY,
        problem(&reply, "a request that declares only the tasks of 2025-11-25"),
        &reply,
    );
    Ok(())
}

async fn name_two_tasks(
    context: &mut CaseContext<'_>,
    id: &Value,
    other: Option<&Value>,
) -> Result<(), Stop> {
    let Some(other) = other.filter(|other| *other != id && !context.is_modern()) else { return Ok(()) };
    let request = context
        .peer
        .request("tasks/get", json!({"taskId": id, "_meta": {tasks::RELATED: {"taskId": other}}}));
    // A client should not name a task there, so silence breaks this rule and no other.
    let handle = context.send(OutgoingMessage { is_invalid: true, ..OutgoingMessage::from(&request) })?;
    let deadline = Instant::now() + context.wait_for(&handle);
    let is_over = context.peer.wait_until(deadline, |peer| peer.is_over(&handle)).await;
    let reply = context.peer.reply_so_far(&handle, Ending::Silent);
    if let Some(task) = reply.result() {
        let problem = "the answer is about the task in `_meta`, and not the one in `taskId`".to_owned();
        context.check(PARAM_WINS, (task["taskId"] == *other).then_some(problem), &reply);
    } else if !is_over && context.peer.closed().is_none() {
        context.peer.cancel(&handle);
        ask_about(context, "tasks/get", id).await?;
        let problem = "tasks/get is answered as a rule, but not when its `_meta` names another task";
        context.fail(PARAM_WINS, problem, &reply.entries);
    }
    Ok(())
}

async fn list(context: &mut CaseContext<'_>, id: &Value) -> Result<(), Stop> {
    if !context.inventory.declares("tasks.list") {
        context.doubt(LIST_COMPLETE, Skip::not_applicable("the server does not declare `tasks.list`"));
        context.pass(LIST_PRIVATE);
        return Ok(());
    }
    look_for(context, id).await?;
    let max_pages = context.inventory.max_pages;
    let connector = &context.peer.setup().connector;
    if context.inventory.transport == Transport::Stdio
        || connector.credential_headers().is_some_and(|names| !names.is_empty())
    {
        context.doubt(LIST_PRIVATE, Skip::not_applicable("the server knows who its caller is"));
        return Ok(());
    }
    let Ok(mut stranger) =
        Peer::connect(context.peer.setup().clone(), context.inventory.profile.clone()).await
    else {
        return Ok(());
    };
    if stranger.open().await.is_ok()
        && let Some((is_listed, page)) = find_in_list(&mut stranger, id, max_pages).await
    {
        let problem = "a second client, with no credentials, is shown the task of the first".to_owned();
        context.check(LIST_PRIVATE, is_listed.then_some(problem), &page);
    }
    stranger.shut_down().await;
    Ok(())
}

pub(super) async fn look_for(context: &mut CaseContext<'_>, id: &Value) -> Result<(), Stop> {
    let max_pages = context.inventory.max_pages;
    if let Some((is_listed, last_page)) = find_in_list(context.peer, id, max_pages).await
        && ask_about(context, "tasks/get", id).await?.result().is_some()
    {
        let problem = format!(
            "tasks/get finds a task that tasks/list does not show; its last page got {}",
            last_page.summary()
        );
        context.check(LIST_COMPLETE, (!is_listed).then_some(problem), &last_page);
    }
    Ok(())
}

/// Whether the task is listed, with the page that shows it. `None` if the list could not be read to its end.
async fn find_in_list(peer: &mut Peer, id: &Value, max_pages: usize) -> Option<(bool, Reply)> {
    let (mut params, mut cursors) = (Value::Null, HashSet::new());
    for _ in 0..max_pages {
        let reply = peer.ask("tasks/list", params, peer.limits().timeout).await;
        if matches!(reply.status, Some(429 | 503)) {
            return None;
        }
        let page = &reply.responses.first()?.value()["result"];
        let is_listed = page["tasks"].as_array().into_iter().flatten().any(|task| task["taskId"] == *id);
        let cursor = page["nextCursor"].as_str().unwrap_or_default();
        if is_listed || cursor.is_empty() {
            return Some((is_listed, reply));
        }
        if !cursors.insert(cursor.to_owned()) {
            return None;
        }
        params = json!({"cursor": cursor});
    }
    None
}
