//! A modern request means the same on any connection, after any other, from any client.

use std::time::Duration;

use serde_json::json;

use super::{
    Procedure, call_params,
    input_required::{is_taken, prepared_retry},
    lists::{read_all, sorted, whole_list},
    procedure,
};
use crate::{
    case::Skip,
    engine::{Stage, Stop},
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
async fn another_connection(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let mut doubtful = Vec::new();
    for (list, requirement) in SAME_LISTS {
        let Ok((_, surveyed)) = whole_list(stage, list.method) else { continue };
        let (listing, reply) = read_all(stage, list).await?;
        let problem = reply
            .result()
            .is_none()
            .then(|| format!("with no server/discover before it, {} got {}", list.method, reply.summary()));
        if stage.check(NO_CONTEXT, problem, &reply).is_some() {
            return Ok(());
        }
        if sorted(&listing.keys) == sorted(&surveyed.keys) {
            stage.pass(requirement);
        } else {
            doubtful.push((list, requirement, listing.keys));
        }
    }
    for list in LISTS {
        if let Some(cursor) =
            whole_list(stage, list.method).ok().and_then(|(_, surveyed)| surveyed.first_cursor.clone())
        {
            let reply = stage.ask(list.method, json!({"cursor": cursor})).await?;
            let problem = reply
                .result()
                .is_none()
                .then(|| format!("a cursor from another connection got {}", reply.summary()));
            stage.check(NO_AFFINITY, problem, &reply).map(|violation| violation.general());
        }
    }
    if doubtful.is_empty() { Ok(()) } else { compare_again(stage, doubtful).await }
}

/// Lists may change over time, so the connection is blamed only if a list holds still on one and
/// differs on the next.
async fn compare_again(
    stage: &mut Stage<'_>,
    doubtful: Vec<(&List, RequirementId, Vec<String>)>,
) -> Result<(), Stop> {
    // Longer than it takes to get the next connection's list.
    stage.linger(stage.peer.age() * 2 + Duration::from_secs(1)).await;
    let mut steady = Vec::new();
    for (list, requirement, keys) in doubtful {
        match sorted(&read_all(stage, list).await?.0.keys) == sorted(&keys) {
            true => steady.push((list, requirement, keys)),
            false => stage.doubt(requirement, Skip::untested("the list changes by itself")),
        }
    }
    stage.reopen(stage.survey.profile.clone()).await?;
    for (list, requirement, keys) in steady {
        let (listing, reply) = read_all(stage, list).await?;
        let only_here = listing.keys.iter().find(|key| !keys.contains(key));
        let odd = only_here.or_else(|| keys.iter().find(|key| !listing.keys.contains(key)));
        stage.check(
            requirement,
            odd.map(|key| format!("`{key}` is listed on one connection and not on the next")),
            &reply,
        );
    }
    Ok(())
}

/// Carries a retry to a new connection, and sees that capabilities are not remembered there.
async fn state_elsewhere(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let tool = stage.item.clone();
    if !stage.survey.trials.get(&stage.name()).is_some_and(|trial| trial.succeeded) {
        return Err(Skip::untested("the tool refused the answers that were invented for it").into());
    }
    let retry = prepared_retry(stage, &tool).await?;
    stage.reconnect(stage.survey.profile.clone()).await?;
    let mut undeclared = call_params(&tool);
    undeclared["_meta"] = json!({keys::CLIENT_CAPABILITIES: {}});
    let before = stage.ask("tools/call", undeclared.clone()).await?;

    let reply = stage.ask("tools/call", retry).await?;
    let problem =
        (!is_taken(&reply)).then(|| format!("the retry got {} on another connection", reply.summary()));
    stage.check(NO_AFFINITY, problem, &reply);

    let after = stage.ask("tools/call", undeclared).await?;
    let is_swayed = after.is_input_required() && !before.is_input_required();
    let problem =
        is_swayed.then(|| "capabilities that only an earlier request declared were used".to_owned());
    stage.check(NO_CONTEXT, problem, &after);
    Ok(())
}

async fn client_info(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let (list, _) = whole_list(stage, &stage.name())?;
    let (usual, _) = read_all(stage, list).await?;
    let own = std::mem::replace(
        &mut stage.peer.profile.client_info,
        json!({"name": "another-client", "version": "99.0.0"}),
    );
    let other = read_all(stage, list).await;
    stage.peer.profile.client_info = own;
    let (other, reply) = other?;
    if sorted(&usual.keys) != sorted(&read_all(stage, list).await?.0.keys) {
        return Err(Skip::untested("the list changes by itself").into());
    }
    let problem = (sorted(&usual.keys) != sorted(&other.keys))
        .then(|| format!("{} differs for a client of another name", list.method));
    stage.check(CLIENT_INFO, problem, &reply);
    Ok(())
}
