//! A modern request means the same on any connection, after any other, from any client.

use std::time::Duration;

use serde_json::json;

use super::{
    Procedure, call_params,
    input_required::{is_taken, prepared_retry},
    lists::{sorted, whole_list},
    paging::read_all,
    procedure,
};
use crate::{
    case::Skip,
    engine::{CaseContext, Stop},
    inventory::{LISTS, List, PROMPTS, RESOURCES, TOOLS},
    spec::{RequirementId, keys, rule},
};

const NO_CONTEXT: RequirementId = rule!("stateless/no-connection-context");
const NO_AFFINITY: RequirementId = rule!("stateless/no-connection-affinity");
const CLIENT_INFO: RequirementId = rule!("meta/peer-info-changes-nothing");
const SAME_LISTS: [(&List, RequirementId); 3] = [
    (&TOOLS, rule!("tools/list-same-across-connections")),
    (&PROMPTS, rule!("prompts/list-same-across-connections")),
    (&RESOURCES, rule!("resources/list-same-across-connections")),
];

pub const PROCEDURES: &[Procedure] = &[
    procedure!(
        "another-connection",
        another_connection,
        [NO_CONTEXT, NO_AFFINITY, SAME_LISTS[0].1, SAME_LISTS[1].1, SAME_LISTS[2].1],
    ),
    procedure!("state-elsewhere", state_elsewhere, [NO_AFFINITY, NO_CONTEXT]),
    procedure!("client-info", client_info, [CLIENT_INFO]),
];

/// Reads the lists on a connection that has seen nothing else, not even `server/discover`.
async fn another_connection(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let mut doubtful = Vec::new();
    for (list, requirement) in SAME_LISTS {
        let Ok((_, discovered)) = whole_list(context, list.method) else { continue };
        let (listing, reply) = read_all(context, list).await?;
        let problem = reply
            .result()
            .is_none()
            .then(|| format!("with no server/discover before it, {} got {}", list.method, reply.summary()));
        if context.check(NO_CONTEXT, problem, &reply).is_some() {
            return Ok(());
        }
        if sorted(&listing.keys) == sorted(&discovered.keys) {
            context.pass(requirement);
        } else {
            doubtful.push((list, requirement, listing.keys));
        }
    }
    for list in LISTS {
        if let Some(cursor) =
            whole_list(context, list.method).ok().and_then(|(_, discovered)| discovered.first_cursor.clone())
        {
            let reply = context.ask(list.method, json!({"cursor": cursor})).await?;
            let problem = reply
                .result()
                .is_none()
                .then(|| format!("a cursor from another connection got {}", reply.summary()));
            context.check(NO_AFFINITY, problem, &reply).map(|violation| violation.general());
        }
    }
    if doubtful.is_empty() { Ok(()) } else { compare_again(context, doubtful).await }
}

/// Lists may change over time, so the connection is blamed only if a list holds still on one and
/// differs on the next.
async fn compare_again(
    context: &mut CaseContext<'_>,
    doubtful: Vec<(&List, RequirementId, Vec<String>)>,
) -> Result<(), Stop> {
    // Longer than it takes to get the next connection's list.
    context.linger(context.peer.age() * 2 + Duration::from_secs(1)).await;
    let mut steady = Vec::new();
    for (list, requirement, keys) in doubtful {
        match sorted(&read_all(context, list).await?.0.keys) == sorted(&keys) {
            true => steady.push((list, requirement, keys)),
            false => context.doubt(requirement, Skip::untested("the list changes by itself")),
        }
    }
    context.reopen(context.inventory.profile.clone()).await?;
    for (list, requirement, keys) in steady {
        let (listing, reply) = read_all(context, list).await?;
        let only_here = listing.keys.iter().find(|key| !keys.contains(key));
        let odd = only_here.or_else(|| keys.iter().find(|key| !listing.keys.contains(key)));
        context.check(
            requirement,
            odd.map(|key| format!("`{key}` is listed on one connection and not on the next")),
            &reply,
        );
    }
    Ok(())
}

/// Carries a retry to a new connection, and sees that capabilities are not remembered there.
async fn state_elsewhere(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let tool = context.item.clone();
    if !context.inventory.first_calls.get(&context.name()).is_some_and(|first_call| first_call.succeeded) {
        return Err(Stop::untested("the tool refused the answers that were invented for it"));
    }
    let retry = prepared_retry(context, &tool).await?;
    context.reconnect(context.inventory.profile.clone()).await?;
    let mut undeclared = call_params(&tool);
    undeclared["_meta"] = json!({keys::CLIENT_CAPABILITIES: {}});
    let before = context.ask("tools/call", undeclared.clone()).await?;

    let reply = context.ask("tools/call", retry).await?;
    let problem =
        (!is_taken(&reply)).then(|| format!("the retry got {} on another connection", reply.summary()));
    context.check(NO_AFFINITY, problem, &reply);

    let after = context.ask("tools/call", undeclared).await?;
    let is_swayed = after.is_input_required() && !before.is_input_required();
    let problem =
        is_swayed.then(|| "capabilities that only an earlier request declared were used".to_owned());
    context.check(NO_CONTEXT, problem, &after);
    Ok(())
}

async fn client_info(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let (list, _) = whole_list(context, &context.name())?;
    let (usual, _) = read_all(context, list).await?;
    let own = std::mem::replace(
        &mut context.peer.profile.client_info,
        json!({"name": "another-client", "version": "99.0.0"}),
    );
    let other = read_all(context, list).await;
    context.peer.profile.client_info = own;
    let (other, reply) = other?;
    if sorted(&usual.keys) != sorted(&read_all(context, list).await?.0.keys) {
        return Err(Stop::untested("the list changes by itself"));
    }
    let problem = (sorted(&usual.keys) != sorted(&other.keys))
        .then(|| format!("{} differs for a client of another name", list.method));
    context.check(CLIENT_INFO, problem, &reply);
    Ok(())
}
