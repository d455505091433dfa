//! How a conversation begins, and how its version is agreed.

use std::time::Duration;

use serde_json::Value;

use super::{Procedure, procedure};
use crate::{
    case::{Phase, Skip},
    engine::{Stage, Stop, context::SESSION_STAYS},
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

async fn opening(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let opening = stage.survey.opening.clone();
    let reply = &opening.reply;
    if stage.is_modern() {
        let versions = reply.result().map(|result| result["supportedVersions"].as_array());
        let problem = match versions {
            None => Some(format!(
                "server/discover got {}, from a server that serves modern requests",
                reply.summary()
            )),
            Some(Some(versions)) if !versions.contains(&stage.survey.revision.as_str().into()) => {
                Some("`supportedVersions` lacks the version in which the request was served".to_owned())
            }
            Some(_) => None,
        };
        stage.check(DISCOVER, problem, reply);
    } else if offer_in(reply) == Some(opening.proposed) {
        stage.pass(ECHOED);
    } else if let Some(offer) = offered_text(reply)
        && offer_in(reply).is_none()
    {
        let problem = format!("the server offers {}, which is no revision with a handshake", show(offer));
        stage.fail(COUNTERED, problem, &reply.entries).in_member(["result", "protocolVersion"]);
    }
    choose_probe(stage).await
}

/// Later cases need a request that is sure to be answered, even from a server that ignores the usual one.
async fn choose_probe(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let usual = stage.peer.profile.probe;
    let list = LISTS.iter().find(|list| stage.survey.declares(list.capability));
    let fallback = list.map_or("mcp-conform/no-such-method", |list| list.method);
    match stage.ask(usual, Value::Null).await {
        Ok(reply) => stage.learn().probe_succeeds = reply.result().is_some(),
        Err(Stop::Lost(mut loss)) => {
            stage.learn().profile.probe = fallback;
            let is_deaf_to_ping = usual == "ping"
                && stage.peer.ask(fallback, Value::Null, Duration::from_secs(1)).await.ending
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

async fn propose(stage: &mut Stage<'_>, version: &str) -> Result<Reply, Stop> {
    stage.ask("initialize", stage.peer.initialize_params(version)).await
}

async fn unknown_version(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let known = stage.survey.opening.legacy_revisions.clone();
    // A date in the future: that is how a newer client's version looks to this server.
    let reply = propose(stage, "2099-01-01").await?;
    let member = ["result", "protocolVersion"];
    let Some(offer) = offer_in(&reply) else {
        match offered_text(&reply) {
            Some(version) if version == Revision::NEWEST.as_str() => {
                let problem = format!("the counter-offer is {}, which has no handshake", Revision::NEWEST);
                stage.fail(COUNTER_IS_LATEST, problem, &reply.entries).in_member(member);
            }
            Some(version) => {
                let problem = format!("the server agreed to {}, which is no MCP revision", show(version));
                stage.fail(COUNTERED, problem, &reply.entries).in_member(member);
            }
            // The specification's own example shows this refusal.
            None if reply.result().is_none() => {
                let problem = format!("expected a counter-offer, got {}", reply.summary());
                stage.fail(COUNTERED, problem, &reply.entries).at_most(Level::Should);
                stage.pass(CLASH_HANDLED);
            }
            None => {}
        }
        return Ok(());
    };
    stage.pass(COUNTERED);
    let newer = known.iter().max().filter(|newest| **newest > offer);
    let problem =
        newer.map(|newest| format!("the counter-offer is {offer}, though the server speaks {newest}"));
    stage.check(COUNTER_IS_LATEST, problem, &reply).map(|violation| violation.in_member(member));

    stage.peer.finish_handshake().await;
    stage.blame = Some(CLASH_HANDLED);
    stage.alive().await?;
    stage.blame = None;
    stage.pass(CLASH_HANDLED);

    // What the server offers is what it speaks, so it must agree when that is proposed.
    if offer != stage.survey.opening.proposed || !known.contains(&offer) {
        stage.reconnect(stage.survey.profile.clone()).await?;
        let again = propose(stage, offer.as_str()).await?;
        let got = offered_text(&again).map_or_else(|| again.summary(), show);
        let problem = (offer_in(&again) != Some(offer))
            .then(|| format!("the server offers {offer} itself, yet proposing it got {got}"));
        stage.check(ECHOED, problem, &again).map(|violation| violation.in_member(member));
    }
    Ok(())
}

async fn initialize_refused(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let refusal = stage.survey.opening.initialize_refusal.clone();
    let reply = refusal.ok_or_else(|| Skip::untested("the server did not refuse initialize"))?;
    let texts = reply.entries.iter().skip(1).filter(|entry| entry.event.actor() == crate::spec::Role::Server);
    let mut texts =
        texts.filter_map(|entry| entry.event.frame()).map(|frame| String::from_utf8_lossy(&frame.bytes));
    let is_named = texts.any(|text| text.contains(stage.survey.revision.as_str()));
    let problem =
        (!is_named).then(|| format!("initialize got {}, which names no supported version", reply.summary()));
    stage.check(REFUSAL_NAMES_VERSIONS, problem, &reply);
    Ok(())
}
