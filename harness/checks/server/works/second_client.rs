//! A second client connects while the first is open.

use serde_json::Value;

use super::overlap::{self, Answered};
use crate::{
    case::Skip,
    engine::{CaseContext, Stop},
    peer::client::Peer,
    spec::{Level, RequirementId, handshake, rule},
};

pub const SECOND_CLIENT_SERVED: RequirementId = rule!("works/second-client-served");

/// Tools whose calls are made to overlap.
const MAX_TOOLS: usize = 3;

pub async fn second_client(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    context.alive().await?;
    let mut other = match Peer::connect(context.peer.setup().clone(), context.inventory.profile.clone()).await
    {
        Ok(other) => other,
        Err(error) => {
            let problem = format!("while one client was connected, a second could not: {}", error.message);
            context.fail(SECOND_CLIENT_SERVED, problem, &[]).at_most(Level::Should);
            return Ok(());
        }
    };
    let result = with_both(context, &mut other).await;
    other.shut_down().await;
    // The end of one session must not be the end of all.
    context.blame = Some(SECOND_CLIENT_SERVED);
    result
}

async fn with_both(context: &mut CaseContext<'_>, other: &mut Peer) -> Result<(), Stop> {
    let opener = other.opener();
    let handle = other.send_harmless(&opener);
    let reply = other.reply(&handle, context.wait_for(&handle)).await;
    if reply.status == Some(429) {
        return Err(Skip::untested("the server limits the rate of new clients").into());
    }
    if reply.responses.is_empty() || !handshake::has_opened(other.revision(), reply.result().is_some()) {
        let is_internal = matches!(reply.status, Some(500 | 502)) || reply.error_code() == Some(-32603);
        let problem =
            format!("while one client was connected, the opening of a second got {}", reply.summary());
        let mut violation =
            context.violation(SECOND_CLIENT_SERVED.into(), Level::Must, problem, &reply.entries);
        violation.stderr = Some(other.stderr_during(&reply.entries));
        // A server may mean to take one client.
        violation.at_most(if is_internal { Level::Must } else { Level::Advice });
        context.add(violation);
        return Ok(());
    }
    if !context.is_modern() {
        other.adopt_session(&reply);
        other.finish_handshake().await;
    }
    // With one transport for all, the answers to the first client now go to the second.
    context.blame = Some(SECOND_CLIENT_SERVED);
    context.alive().await?;
    context.pass(SECOND_CLIENT_SERVED);
    context.blame = None;

    let inventory = context.inventory.clone();
    let list = inventory.listings.keys().next();
    let mut pairs =
        Vec::from_iter(list.map(|list| [(*list, Value::Null), (inventory.profile.probe, Value::Null)]));
    let calls = inventory.calls.unlike_calls(inventory.revision).into_iter().take(MAX_TOOLS);
    pairs.extend(calls.map(|pair| pair.map(|params| ("tools/call", params))));
    for pair in pairs {
        context.subject = Some(pair[0].1["name"].as_str().unwrap_or("sessions").to_owned());
        let mut alone = Vec::new();
        for (method, params) in pair {
            alone.push(Answered { method, reply: context.ask(method, params.clone()).await?, params });
        }
        if alone[0].differs_from(&alone[1]) {
            overlap::judge(context, [&alone[0], &alone[1]], Some(other)).await?;
        }
    }
    context.subject = context.case.script.subject.clone();
    Ok(())
}
