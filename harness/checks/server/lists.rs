//! The four lists: whether each is served, and whether they hold still.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    Procedure,
    paging::{ENDS, PROMPT_RULES, RESOURCE_RULES, TOOL_RULES, keys_of, read_all},
    procedure,
};
use crate::{
    case::{Phase, Skip},
    engine::{CaseContext, Stop},
    inventory::{LISTS, List, Listing, PROMPTS, RESOURCES, TEMPLATES, TOOLS},
    judge::monitors::framing::BOUNDED,
    spec::{RequirementId, Transport, rule},
};

const SERVED: RequirementId = rule!("works/list-served");
const CURSOR_STABLE: RequirementId = rule!("pagination/cursor-stable");
const ORDER_STABLE: RequirementId = rule!("tools/list-order-stable");
const ONE_ENDPOINT: RequirementId = rule!("http/endpoint-post");

pub const PROCEDURES: &[Procedure] = &[
    procedure!("list-tools", tools, [TOOL_RULES[0], TOOL_RULES[1], SERVED, ONE_ENDPOINT, ENDS, BOUNDED], phase: Some(Phase::Listing)),
    procedure!("list-prompts", prompts, [PROMPT_RULES[0], PROMPT_RULES[1], SERVED, ENDS, BOUNDED], phase: Some(Phase::Listing)),
    procedure!("list-resources", resources, [RESOURCE_RULES[0], RESOURCE_RULES[1], SERVED, ENDS, BOUNDED], phase: Some(Phase::Listing)),
    procedure!("list-templates", templates, [ENDS, BOUNDED], phase: Some(Phase::Listing)),
    procedure!("stable-order", stable_order, [ORDER_STABLE]),
    procedure!("stable-cursor", stable_cursor, [CURSOR_STABLE]),
];

async fn tools(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let result = check_list(context, &TOOLS, TOOL_RULES).await;
    let tools = context.inventory.tools().into();
    context.learn().profile.tools = tools;
    result
}

async fn prompts(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    check_list(context, &PROMPTS, PROMPT_RULES).await
}

async fn resources(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    check_list(context, &RESOURCES, RESOURCE_RULES).await
}

/// No rule obliges a server with resources to have templates.
async fn templates(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    match read_all(context, &TEMPLATES).await? {
        (listing, reply) if reply.result().is_some() => keep(context, &TEMPLATES, listing),
        (_, reply) => {
            return Err(Skip::not_applicable(format!("{} got {}", TEMPLATES.method, reply.summary())).into());
        }
    }
    Ok(())
}

fn keep(context: &mut CaseContext<'_>, list: &List, listing: Listing) {
    let has_asked = context.peer.received().any(|message| message.method() == "roots/list");
    let inventory = context.learn();
    inventory.listings.insert(list.method, Arc::new(listing));
    inventory.asks_unprompted |= has_asked;
}

async fn check_list(
    context: &mut CaseContext<'_>,
    list: &List,
    [declared, answered]: [RequirementId; 2],
) -> Result<(), Stop> {
    let (listing, reply) = read_all(context, list).await?;
    let (method, capability) = (list.method, list.capability);
    if context.inventory.capabilities().is_some() && !context.inventory.declares(capability) {
        let is_served = !listing.items.is_empty();
        context.check(
            declared,
            is_served.then(|| format!("{method} is served, but `{capability}` is not declared")),
            &reply,
        );
        return Ok(());
    }
    if reply.result().is_some() {
        keep(context, list, listing);
    }
    if context.inventory.capabilities().is_none() {
        return Ok(());
    }
    let problem = reply
        .result()
        .is_none()
        .then(|| format!("`{capability}` is declared, but {method} got {}", reply.summary()));
    if problem.is_none() {
        context.pass(declared);
        context.pass(SERVED);
        context.pass(ONE_ENDPOINT);
    }
    let is_misrouted = matches!(reply.status, Some(404 | 405)) && reply.error_code() != Some(-32601);
    let requirement = match context.is_modern() {
        true if is_misrouted && context.inventory.transport == Transport::Http => ONE_ENDPOINT,
        true => answered,
        false => SERVED,
    };
    context.check(requirement, problem, &reply);
    Ok(())
}

/// The list that the case's item names, if the inventory reached its end.
pub fn whole_list(context: &CaseContext<'_>, method: &str) -> Result<(&'static List, Arc<Listing>), Skip> {
    let list = LISTS.into_iter().find(|list| list.method == method);
    let listing = context.inventory.listings.get(method).filter(|listing| listing.is_whole).cloned();
    list.zip(listing).ok_or_else(|| Skip::untested(format!("{method} could not be read to its end")))
}

pub fn sorted(keys: &[String]) -> Vec<&String> {
    let mut keys: Vec<&String> = keys.iter().collect();
    keys.sort();
    keys
}

async fn stable_order(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let (list, discovered) = whole_list(context, TOOLS.method)?;
    if discovered.keys.len() < 2 {
        return Err(Skip::not_applicable("there are not two tools to put in order").into());
    }
    let (mut before, _) = read_all(context, list).await?;
    // A shuffle of few tools often leaves them as they were.
    for _ in 0..if before.keys.len() < 6 { 8 } else { 2 } {
        let (listing, reply) = read_all(context, list).await?;
        if sorted(&listing.keys) == sorted(&before.keys) {
            let problem = (listing.keys != before.keys)
                .then(|| "the same tools came in another order than just before".to_owned());
            context.check(ORDER_STABLE, problem, &reply);
        }
        before = listing;
    }
    Ok(())
}

async fn stable_cursor(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let (list, discovered) = whole_list(context, &context.name())?;
    if discovered.first_cursor.is_none() {
        return Err(Skip::not_applicable("no list has a second page").into());
    }
    let first = context.ask(list.method, Value::Null).await?;
    let params = json!({"cursor": first.value()["result"]["nextCursor"].as_str().ok_or(Skip::untested("the list has changed"))?});
    let once = context.ask(list.method, params.clone()).await?;
    let twice = context.ask(list.method, params).await?;
    if context.peer.received().any(|message| message.method().ends_with("/list_changed")) {
        return Err(Skip::untested("the list changed while it was read").into());
    }
    let is_same = twice.result().is_some() && sorted(&keys_of(list, &once)) == sorted(&keys_of(list, &twice));
    let problem = (!is_same).then(|| "the same cursor gave another page the second time".to_owned());
    if let Some(violation) = context.check(CURSOR_STABLE, problem, &twice) {
        for entry in &once.entries {
            violation.citing(entry);
        }
    }
    Ok(())
}
