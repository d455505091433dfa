//! Requests from a web page of another origin, which a server must tell from its own clients.

use serde_json::{Value, json};

use super::{Procedure, deployment::without_credentials, procedure};
use crate::{
    case::Skip,
    engine::{Stage, Stop},
    peer::client::{Draft, Reply},
    spec::{Level, RequirementId, Transport, rule},
};

const VALIDATED: RequirementId = rule!("http/origin-validated");
const STATUS_403: RequirementId = rule!("http/origin-invalid-403");
const VALIDATED_ON_SSE: RequirementId = rule!("sse/origin-validated");
const FOREIGN: &str = "http://mcp-conform.invalid";

pub const PROCEDURES: &[Procedure] = &[
    procedure!("foreign-origin-post", post, [VALIDATED, STATUS_403]),
    procedure!("foreign-origin-get", get_in_session, [VALIDATED, STATUS_403]),
    procedure!("foreign-origin-stream", get, [VALIDATED_ON_SSE]),
];

async fn post(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let request = stage.peer.request(stage.peer.profile.probe, Value::Null);
    let reply = stage.exchange(Draft::from(&request).with_header("Origin", Some(FOREIGN))).await?;
    match reply.status {
        Some(status @ 400..) if status != 403 => {
            stage.pass(VALIDATED);
            stage.fail(STATUS_403, format!("expected status 403, got {status}"), &reply.entries);
            Ok(())
        }
        _ => judge(stage, "POST", &reply).await,
    }
}

/// The handshake is done by hand, so that no other GET stream is in the way.
async fn get_in_session(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let params = stage.peer.initialize_params(stage.survey.revision.as_str());
    if stage.ask("initialize", params).await?.result().is_none() {
        return Err(Skip::untested("a further session could not be opened").into());
    }
    let initialized = stage.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
    stage.peer.await_status(&initialized).await;
    get(stage).await
}

async fn get(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let reply = head_of(stage, Draft::bodiless("GET").with_header("Origin", Some(FOREIGN))).await?;
    judge(stage, "GET", &reply).await
}

/// The reply to `draft`, without the stream that it may open.
async fn head_of(stage: &mut Stage<'_>, draft: Draft) -> Result<Reply, Stop> {
    let ticket = stage.send(draft)?;
    let reply = stage.reply(&ticket).await;
    stage.peer.hang_up(&ticket);
    reply
}

async fn judge(stage: &mut Stage<'_>, verb: &str, reply: &Reply) -> Result<(), Stop> {
    let requirements = [VALIDATED, STATUS_403, VALIDATED_ON_SSE];
    let status = reply.status.ok_or_else(|| Skip::untested("the request got no HTTP status"))?;
    if status >= 400 {
        for held in requirements {
            stage.pass(held);
        }
        return Ok(());
    }
    // The specification does not say which origins are invalid. It means to stop a page from using a
    // server that the browser can reach and the page's author cannot.
    let level = if is_public_and_protected(stage).await? { Level::Should } else { Level::Must };
    for requirement in requirements {
        let problem = format!("a {verb} with a foreign Origin was served, with status {status}");
        stage.fail(requirement, problem, &reply.entries).at_most(level);
    }
    Ok(())
}

async fn is_public_and_protected(stage: &mut Stage<'_>) -> Result<bool, Stop> {
    if stage.peer.setup().connector.is_local() {
        return Ok(false);
    }
    let is_sse = stage.survey.transport == Transport::Sse;
    let request = stage.peer.request(stage.peer.profile.probe, Value::Null);
    let draft = if is_sse { Draft::bodiless("GET") } else { Draft::from(&request) };
    // Credentials in the URL cannot be left out, and are taken to be needed.
    let Some(anonymous) = without_credentials(stage, draft) else { return Ok(true) };
    Ok(matches!(head_of(stage, anonymous).await?.status, Some(401 | 403)))
}
