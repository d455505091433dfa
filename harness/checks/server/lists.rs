//! The four lists: every page of each, and whether they hold still.

use std::{collections::HashSet, sync::Arc};

use serde_json::{Value, json};

use super::{Procedure, procedure};
use crate::{
    case::{Phase, Skip},
    engine::{CaseContext, Stop},
    hosts::Page,
    inventory::{LISTS, List, Listing, PROMPTS, RESOURCES, TEMPLATES, TOOLS},
    judge::Entry,
    peer::client::Reply,
    spec::{Level, RequirementId, Transport, rule},
};

const BOUNDED: RequirementId = rule!("robustness/bounded-output");
const SERVED: RequirementId = rule!("works/list-served");
const ENDS: RequirementId = rule!("works/list-ends");
const CURSOR_STABLE: RequirementId = rule!("pagination/cursor-stable");
const ORDER_STABLE: RequirementId = rule!("tools/list-order-stable");
const ONE_ENDPOINT: RequirementId = rule!("http/endpoint-post");
/// For each capability: that it is declared when served, and served when declared.
const TOOL_RULES: [RequirementId; 2] = [rule!("tools/capability-declared"), rule!("tools/list-answered")];
const PROMPT_RULES: [RequirementId; 2] =
    [rule!("prompts/capability-declared"), rule!("prompts/list-answered")];
const RESOURCE_RULES: [RequirementId; 2] =
    [rule!("resources/capability-declared"), rule!("resources/list-answered")];
const MAX_LISTED_BYTES: usize = 64 << 20;
/// Later pages are not kept for findings to show.
const MAX_BYTES_OF_EVIDENCE: usize = 1 << 20;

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

pub fn keys_of(list: &List, reply: &Reply) -> Vec<String> {
    let items = reply.value()["result"][list.member].as_array().into_iter().flatten();
    items.filter_map(|item| Some(item[list.key].as_str()?.to_owned())).collect()
}

/// Every page of a list, and the reply that brought the first.
pub async fn read_all(context: &mut CaseContext<'_>, list: &List) -> Result<(Listing, Reply), Stop> {
    read_all_with(context, list, Value::Null).await
}

/// `read_all`, for a list that takes `params` beside its cursor.
pub async fn read_all_with(
    context: &mut CaseContext<'_>,
    list: &List,
    mut params: Value,
) -> Result<(Listing, Reply), Stop> {
    let first = context.ask(list.method, params.clone()).await?;
    let (mut listing, mut reply) = (Listing::default(), first.clone());
    let (mut cursors, mut bytes) = (HashSet::new(), 0);
    while let Some(result) = reply.result() {
        let evidence = if bytes < MAX_BYTES_OF_EVIDENCE { &reply.entries[..] } else { &[] };
        let entries = evidence.iter().map(Entry::for_evidence).collect();
        listing.pages.push(Page { start: listing.items.len(), entries });
        listing.items.extend(result[list.member].as_array().into_iter().flatten().cloned());
        listing.keys.extend(keys_of(list, &reply));
        bytes += reply
            .responses
            .iter()
            .filter_map(|response| response.frame())
            .map(|frame| frame.bytes.len())
            .sum::<usize>();
        let Some(cursor) = result["nextCursor"].as_str().map(str::to_owned) else {
            listing.is_whole = true;
            break;
        };
        if !cursors.insert(cursor.clone()) {
            // Legacy clients take an empty cursor for none, and some encoders write it for none.
            listing.is_whole = cursor.is_empty() && !context.is_modern();
            let problem =
                "a cursor came round again, so the list never ends and what comes later cannot be reached";
            let violation = context.fail(ENDS, problem, &reply.entries).in_member(["result", "nextCursor"]);
            violation.at_most(if listing.is_whole { Level::Should } else { Level::Must });
            return Ok((listing, first));
        }
        let max_pages = context.inventory.max_pages;
        if cursors.len() >= max_pages || bytes > MAX_LISTED_BYTES {
            let problem = if bytes > MAX_LISTED_BYTES {
                "the pages of the list add up to more than 64 MiB".to_owned()
            } else {
                format!("the list has more than {max_pages} pages; --max-pages reads more")
            };
            context.fail(BOUNDED, &problem, &reply.entries).in_member(["result", "nextCursor"]);
            listing.past_limit = Some(problem);
            break;
        }
        listing.first_cursor.get_or_insert_with(|| cursor.clone());
        params["cursor"] = cursor.as_str().into();
        reply = context.ask(list.method, params.clone()).await?;
        if reply.result().is_none() {
            // In the modern era a list must be served, and one that breaks off is not.
            let answered = match list.method {
                "tools/list" => TOOL_RULES[1],
                "prompts/list" => PROMPT_RULES[1],
                "resources/list" => RESOURCE_RULES[1],
                _ => ENDS,
            };
            listing.is_whole = cursor.is_empty() && !context.is_modern();
            let problem = format!("the server's own cursor got {}", reply.summary());
            let violation = context.fail(
                if context.applies(answered) { answered } else { ENDS },
                problem,
                &reply.entries,
            );
            violation.at_most(if listing.is_whole { Level::Should } else { Level::Must });
            return Ok((listing, first));
        }
    }
    if listing.is_whole {
        context.pass(ENDS);
    }
    Ok((listing, first))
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
