//! How a conversation begins, and how its version is agreed.

use std::time::Duration;

use serde_json::Value;

use super::{Procedure, procedure};
use crate::{
    case::{Phase, Skip},
    engine::{CaseContext, Stop, context::SESSION_STAYS},
    inventory::LISTS,
    peer::client::{Ending, Reply},
    spec::{Level, RequirementId, Revision, rule, shapes::show},
};

const DISCOVER: RequirementId = rule!("discover/implemented");
const PING: RequirementId = rule!("ping/answered-empty");
const ECHOED: RequirementId = rule!("lifecycle/supported-version-echoed");
const COUNTERED: RequirementId = rule!("lifecycle/unsupported-version-countered");
const COUNTER_IS_LATEST: RequirementId = rule!("lifecycle/counter-offer-is-latest");
const CLASH_HANDLED: RequirementId = rule!("lifecycle/handshake-failure-handled");
const REFUSAL_NAMES_VERSIONS: RequirementId = rule!("version/initialize-error-names-versions");

pub const PROCEDURES: &[Procedure] = &[
    procedure!("opening", opening, [DISCOVER, ECHOED, COUNTERED, PING, SESSION_STAYS], phase: Some(Phase::Opening)),
    procedure!("unknown-version", unknown_version, [COUNTERED, COUNTER_IS_LATEST, ECHOED, CLASH_HANDLED]),
    procedure!("initialize-refused", initialize_refused, [REFUSAL_NAMES_VERSIONS]),
];

async fn opening(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let opening = context.inventory.opening.clone();
    let reply = &opening.reply;
    if context.is_modern() {
        let versions = reply.result().map(|result| result["supportedVersions"].as_array());
        let problem = match versions {
            None => Some(format!(
                "server/discover got {}, from a server that serves modern requests",
                reply.summary()
            )),
            Some(Some(versions)) if !versions.contains(&context.inventory.revision.as_str().into()) => {
                Some("`supportedVersions` lacks the version in which the request was served".to_owned())
            }
            Some(_) => None,
        };
        context.check(DISCOVER, problem, reply);
    } else if offer_in(reply) == Some(opening.proposed) {
        context.pass(ECHOED);
    } else if let Some(offer) = offered_text(reply)
        && offer_in(reply).is_none()
    {
        let problem = format!("the server offers {}, which is no revision with a handshake", show(offer));
        context.fail(COUNTERED, problem, &reply.entries).in_member(["result", "protocolVersion"]);
    }
    choose_probe(context).await
}

/// Later cases need a request that is sure to be answered, even from a server that ignores the usual one.
async fn choose_probe(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let usual = context.peer.profile.probe;
    let list = LISTS.iter().find(|list| context.inventory.declares(list.capability));
    let fallback = list.map_or("mcp-conform/no-such-method", |list| list.method);
    match context.ask(usual, Value::Null).await {
        Ok(reply) => context.learn().probe_succeeds = reply.result().is_some(),
        Err(Stop::Lost(mut loss)) => {
            context.learn().profile.probe = fallback;
            let is_deaf_to_ping = usual == "ping"
                && context.peer.ask(fallback, Value::Null, Duration::from_secs(1)).await.ending
                    == Ending::Answered;
            if is_deaf_to_ping {
                loss.violation.requirement = PING.into();
            }
            return Err(Stop::Lost(loss));
        }
        Err(other) => return Err(other),
    }
    Ok(())
}

fn offered_text(reply: &Reply) -> Option<&Value> {
    reply.result()?.get("protocolVersion").filter(|version| version.is_string())
}

fn offer_in(reply: &Reply) -> Option<Revision> {
    offered_text(reply)?.as_str()?.parse().ok().filter(|offer: &Revision| !offer.is_modern())
}

async fn propose(context: &mut CaseContext<'_>, version: &str) -> Result<Reply, Stop> {
    context.ask("initialize", context.peer.initialize_params(version)).await
}

async fn unknown_version(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let known = context.inventory.opening.legacy_revisions.clone();
    // A date in the future: that is how a newer client's version looks to this server.
    let reply = propose(context, "2099-01-01").await?;
    let member = ["result", "protocolVersion"];
    let Some(offer) = offer_in(&reply) else {
        match offered_text(&reply) {
            Some(version) if version == Revision::NEWEST.as_str() => {
                let problem = format!("the counter-offer is {}, which has no handshake", Revision::NEWEST);
                context.fail(COUNTER_IS_LATEST, problem, &reply.entries).in_member(member);
            }
            Some(version) => {
                let problem = format!("the server agreed to {}, which is no MCP revision", show(version));
                context.fail(COUNTERED, problem, &reply.entries).in_member(member);
            }
            // The specification's own example shows this refusal.
            None if reply.result().is_none() => {
                let problem = format!("expected a counter-offer, got {}", reply.summary());
                context.fail(COUNTERED, problem, &reply.entries).at_most(Level::Should);
                context.pass(CLASH_HANDLED);
            }
            None => {}
        }
        return Ok(());
    };
    context.pass(COUNTERED);
    let newer = known.iter().max().filter(|newest| **newest > offer);
    let problem =
        newer.map(|newest| format!("the counter-offer is {offer}, though the server speaks {newest}"));
    context.check(COUNTER_IS_LATEST, problem, &reply).map(|violation| violation.in_member(member));

    context.peer.finish_handshake().await;
    context.blame = Some(CLASH_HANDLED);
    context.alive().await?;
    context.blame = None;
    context.pass(CLASH_HANDLED);

    // What the server offers is what it speaks, so it must agree when that is proposed.
    if offer != context.inventory.opening.proposed || !known.contains(&offer) {
        context.reconnect(context.inventory.profile.clone()).await?;
        let again = propose(context, offer.as_str()).await?;
        let got = offered_text(&again).map_or_else(|| again.summary(), show);
        let problem = (offer_in(&again) != Some(offer))
            .then(|| format!("the server offers {offer} itself, yet proposing it got {got}"));
        context.check(ECHOED, problem, &again).map(|violation| violation.in_member(member));
    }
    Ok(())
}

async fn initialize_refused(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let refusal = context.inventory.opening.initialize_refusal.clone();
    let reply = refusal.ok_or_else(|| Skip::untested("the server did not refuse initialize"))?;
    let texts = reply.entries.iter().skip(1).filter(|entry| entry.event.actor() == crate::spec::Role::Server);
    let mut texts =
        texts.filter_map(|entry| entry.event.frame()).map(|frame| String::from_utf8_lossy(&frame.bytes));
    let is_named = texts.any(|text| text.contains(context.inventory.revision.as_str()));
    let problem =
        (!is_named).then(|| format!("initialize got {}, which names no supported version", reply.summary()));
    context.check(REFUSAL_NAMES_VERSIONS, problem, &reply);
    Ok(())
}
