//! Which calls of a load are tasks. Following one takes several requests, so such a load is played as visits.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::{Value, json};

use super::{
    answers,
    flow::{Flow, RequestStep, Step},
    plan::{Plan, Request},
    prepare,
    vary::{Values, Varied},
};
use crate::{
    inventory::Inventory,
    peer::client::{Peer, Profile, Setup},
    spec::{Transport, tasks},
    transport::ConnectError,
};

/// `plan`, with each call that is a task asking for one.
pub async fn fit(
    plan: &Plan,
    setup: &Arc<Setup>,
    inventory: &Inventory,
    notes: &mut Vec<String>,
) -> Result<Plan, ConnectError> {
    let mut plan = plan.clone();
    let capabilities = answers::capabilities(&plan.answers, inventory.revision);
    let tools = task_tools(&plan, setup, inventory, &capabilities).await?;
    let is_task = |request: &Request| {
        request.tool().is_some_and(|tool| {
            tools.contains(tool) || tasks::has_opted_in(&request.variants[0], inventory.revision)
        })
    };
    let is_optional = |name: &&str| {
        !tools.contains(*name)
            && inventory.tools().iter().any(|tool| tool["name"] == *name && inventory.may_run_as_task(tool))
    };
    if let Some(name) = plan.tools().into_iter().find(is_optional).filter(|_| !inventory.revision.is_modern())
    {
        notes.push(format!(
            "`{name}` may run as a task. It does so only where the params of its call have `task`."
        ));
    }
    if plan.requests.iter().any(is_task) {
        notes.push("The load has tasks, so each request was a visit of one step, which lasts until its task has ended.".to_owned());
        plan.flows = plan.requests.drain(..).map(visit_of).collect();
        plan.sessions =
            if inventory.transport == Transport::Stdio { plan.sessions.or(Some(1)) } else { None };
    }
    // A flow that has requests about tasks follows them itself.
    let leaves_tasks_to_us =
        |flow: &&mut Flow| flow.requests().all(|request| !request.method.starts_with("tasks/"));
    for step in plan.flows.iter_mut().filter(leaves_tasks_to_us).flat_map(|flow| &mut flow.steps) {
        if let Step::Request(step) = step
            && is_task(&step.request)
        {
            step.follows_task = true;
            if !tasks::has_opted_in(&step.request.variants[0], inventory.revision) {
                tasks::opt_in(&mut step.request.variants[0], inventory.revision, &capabilities);
            }
        }
    }
    Ok(plan)
}

/// The extension does not say which tools make tasks. Those of a flow are all allowed one, since their
/// arguments may come from earlier steps; each of a mix is called once to see.
async fn task_tools(
    plan: &Plan,
    setup: &Arc<Setup>,
    inventory: &Inventory,
    capabilities: &Value,
) -> Result<BTreeSet<String>, ConnectError> {
    let is_candidate = |name: &&str| {
        let mut listed = inventory.tools().iter().filter(|tool| tool["name"] == *name);
        listed.any(|tool| inventory.is_called_as_task(tool))
    };
    let mut tools: BTreeSet<String> =
        plan.tools().into_iter().filter(is_candidate).map(str::to_owned).collect();
    if tools.is_empty() || !inventory.revision.is_modern() || plan.requests.is_empty() {
        return Ok(tools);
    }
    let mut peer = Peer::connect(
        setup.clone(),
        Profile { capabilities: capabilities.clone(), ..inventory.profile.clone() },
    )
    .await?;
    peer.open().await?;
    let candidates = std::mem::take(&mut tools);
    for mut request in
        plan.requests.iter().filter(|it| it.tool().is_some_and(|tool| candidates.contains(tool))).cloned()
    {
        prepare::complete_arguments(&mut request, &peer, inventory, &mut Vec::new());
        let mut params = request.variants[0].clone();
        peer.opt_in_to_task(&mut params);
        let call = peer.request("tools/call", params);
        let Ok(handle) = peer.send(&call) else { continue };
        // One that asks for input first may make a task afterwards.
        if peer.reply(&handle, peer.limits().timeout).await.is_pending() {
            tools.extend(request.tool().map(str::to_owned));
        }
    }
    peer.shut_down().await;
    Ok(tools)
}

fn visit_of(mut request: Request) -> Flow {
    let variants = std::mem::take(&mut request.variants);
    let mut template = variants[0].clone();
    for (name, value) in template.as_object_mut().into_iter().flatten() {
        if name == "arguments" || request.method != "tools/call" && name != "_meta" {
            *value = json!(format!("${{params[{name:?}]}}"));
        }
    }
    let (name, weight) = (format!("visit: {}", request.label), request.weight);
    request.variants = vec![template];
    Flow {
        name,
        weight,
        vary: Varied::from([("params".to_owned(), Values::List(variants))]),
        steps: vec![Step::Request(Box::new(RequestStep {
            has_unique_marks: true,
            ..RequestStep::of(request)
        }))],
        ..Flow::default()
    }
}
