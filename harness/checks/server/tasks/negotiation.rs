//! Requests that ask for a task where they may not, or lack one where they must.

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{call_plainly, start};
use crate::{
    arguments::Operation,
    case::{Collection, Skip},
    checks::server::call_params,
    engine::{CaseContext, Stop},
    peer::client::{Peer, Profile, Reply, may_write},
    spec::{
        Level, RequirementId, rule,
        tasks::{self, Support},
    },
};

pub const REQUIRED_CODE: RequirementId = rule!("tasks/required-tool-code");
pub const FORBIDDEN_CODE: RequirementId = rule!("tasks/forbidden-tool-code");
pub const RUNS_NORMALLY: RequirementId = rule!("tasks/undeclared-runs-normally");
pub const LISTEN_CODE: RequirementId = rule!("tasks-ext/listen-undeclared-code");
pub const INERT: RequirementId = rule!("tasks-ext/inert-in-2025-11-25");

pub async fn in_2025_11_25(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let inventory = context.inventory.clone();
    let instead = |reply: &Reply, call: &str| format!("{call} got {}, and not error -32601", reply.summary());
    let tools = Collection::TaskTools.items(&inventory).unwrap_or_default();
    if let Some(tool) = tools.iter().find(|tool| inventory.requires_task(&tool["definition"])) {
        let reply = call_plainly(context, &call_params(tool)).await?;
        // The other code is for a server that needs a task for every call.
        let is_refused = matches!(reply.error_code(), Some(-32601 | -32600));
        let problem = instead(
            &reply,
            &format!("a call of `{}` without `task`", tool["name"].as_str().unwrap_or_default()),
        );
        context.check(REQUIRED_CODE, (!is_refused).then_some(problem), &reply);
    } else if inventory.tools().iter().any(|tool| inventory.requires_task(tool)) {
        context.doubt(REQUIRED_CODE, Skip::untested("no tool that needs a task may be called again"));
    } else {
        context.doubt(REQUIRED_CODE, Skip::not_applicable("no tool needs a task"));
    }
    let tools = Collection::QuickTools.items(&inventory)?;
    let tool = tools.iter().find(|tool| {
        tasks::support(&tool["definition"]) == Support::Forbidden && !may_write(&tool["definition"])
    });
    let tool = tool.ok_or_else(|| Skip::untested("no read-only tool without task support has worked"))?;
    let reply = start(context, call_params(tool)).await?;
    let problem = instead(&reply, "a call with `task`, of a tool without task support,");
    context.check(FORBIDDEN_CODE, (reply.error_code() != Some(-32601)).then_some(problem), &reply);
    Ok(())
}

/// A tool says that it may run as a task, on a server that does not offer that.
pub async fn undeclared(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let inventory = context.inventory.clone();
    let is_optional = |tool: &Value| tasks::support(tool) == Support::Optional;
    if !inventory.tools().iter().any(is_optional) {
        return Err(Skip::not_applicable("no tool says that it may run as a task").into());
    }
    let tools = Collection::Tools.items(&inventory)?;
    let tool = tools.iter().find(|tool| {
        is_optional(&tool["definition"])
            && inventory.may_vary(&Operation::tool(&tool["definition"]))
            && inventory.first_call_of(tool).is_some_and(|call| call.succeeded)
    });
    let params = call_params(tool.ok_or_else(|| Skip::untested("no tool with task support has worked"))?);
    let has_content = |reply: &Reply| reply.result().is_some_and(|result| result["content"].get(0).is_some());
    let mut asking = params.clone();
    asking["task"] = json!({});
    let reply = context.ask("tools/call", asking).await?;
    // A monitor judges a task that is handed out in the proper place.
    if reply.new_task().is_some() {
        return Ok(());
    }
    let hidden = reply.value()["result"]["_meta"]
        .as_object()
        .into_iter()
        .flatten()
        .find_map(|(_, member)| member.get("taskId"));
    let problem = match hidden {
        Some(id) => {
            context.ask("tasks/cancel", json!({"taskId": id})).await?;
            Some(
                "the server does not declare tasks, yet a call with `task` got a task's id in `_meta`"
                    .to_owned(),
            )
        }
        None if !has_content(&reply) && has_content(&context.ask("tools/call", params).await?) => {
            Some(format!(
                "the server does not declare tasks, yet a call with `task` lost its content: it got {}",
                reply.summary()
            ))
        }
        None => None,
    };
    context.check(RUNS_NORMALLY, problem, &reply);
    Ok(())
}

pub async fn listen_undeclared(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let listen = context.request(
        "subscriptions/listen",
        json!({"notifications": {"taskIds": ["mcp-conform-no-such-task"]}}),
    )?;
    let acknowledgment = |peer: &Peer| {
        peer.received().find(|it| it.method() == "notifications/subscriptions/acknowledged").cloned()
    };
    let deadline = Instant::now() + context.wait_for(&listen);
    context.peer.wait_until(deadline, |peer| peer.is_over(&listen) || acknowledgment(peer).is_some()).await;
    if let Some(acknowledgment) = acknowledgment(context.peer) {
        context.peer.cancel(&listen);
        let entries = [&listen.frames[..], std::slice::from_ref(&acknowledgment.entry)].concat();
        // Notifications are optional, and a server without them grants nothing to anyone.
        let grants =
            acknowledgment.params()["notifications"]["taskIds"].as_array().is_some_and(|ids| !ids.is_empty());
        let problem =
            "a subscription to a task was acknowledged, though its request does not declare the extension";
        context.fail(LISTEN_CODE, problem, &entries).at_most(if grants {
            Level::Must
        } else {
            Level::Should
        });
        return Ok(());
    }
    let reply = context.reply(&listen).await?;
    if matches!(reply.error_code(), Some(-32601 | -32602)) {
        return Err(Skip::inconclusive(format!(
            "the subscription got {}, as it may for an invented id",
            reply.summary()
        ))
        .into());
    }
    let problem = format!("expected error -32021 naming the extension, got {}", reply.summary());
    context.check(LISTEN_CODE, (!tasks::is_demanded_by(reply.value())).then_some(problem), &reply);
    Ok(())
}

/// The extension does not exist in 2025-11-25, so to declare it there changes nothing.
pub async fn extension_is_inert(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let inventory = context.inventory.clone();
    let mut tools = Collection::Tools.items(&inventory)?;
    tools.retain(|tool| {
        !may_write(&tool["definition"]) && inventory.first_call_of(tool).is_some_and(|call| !call.is_task)
    });
    if tools.is_empty() {
        return Err(Skip::untested("no read-only tool could be called").into());
    }
    let mut capabilities = inventory.profile.capabilities.clone();
    capabilities["extensions"][tasks::EXTENSION] = json!({});
    context.reopen(Profile { capabilities, ..inventory.profile.clone() }).await?;
    for tool in tools {
        let reply = call_plainly(context, &call_params(&tool)).await?;
        let task =
            reply.result().filter(|result| result["resultType"] == "task" || result.get("taskId").is_some());
        if let Some(task) = task {
            context.fail(
                INERT,
                "a client of 2025-11-25 that declares the extension got a task",
                &reply.entries,
            );
            context.ask("tasks/cancel", json!({"taskId": task["taskId"]})).await?;
            return Ok(());
        }
    }
    context.pass(INERT);
    Ok(())
}
