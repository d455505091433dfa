//! Requests from a web page of another origin, which a server must tell from its own clients.

use serde_json::Value;

use super::{Procedure, deployment::without_credentials, procedure};
use crate::{
    case::Skip,
    engine::{CaseContext, Stop},
    peer::client::{OutgoingMessage, Reply},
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

async fn post(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let request = context.peer.request(context.peer.profile.probe, Value::Null);
    let reply =
        context.exchange(OutgoingMessage::from(&request).with_header("Origin", Some(FOREIGN))).await?;
    match reply.status {
        Some(status @ 400..) if status != 403 => {
            context.pass(VALIDATED);
            context.fail(STATUS_403, format!("expected status 403, got {status}"), &reply.entries);
            Ok(())
        }
        _ => judge(context, "POST", &reply).await,
    }
}

async fn get_in_session(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    context.open_without_listening().await?;
    get(context).await
}

async fn get(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let reply =
        head_of(context, OutgoingMessage::bodiless("GET").with_header("Origin", Some(FOREIGN))).await?;
    judge(context, "GET", &reply).await
}

/// The reply to `to_send`, without the stream that it may open.
async fn head_of(context: &mut CaseContext<'_>, to_send: OutgoingMessage) -> Result<Reply, Stop> {
    let handle = context.send(to_send)?;
    let reply = context.reply(&handle).await;
    context.peer.hang_up(&handle);
    reply
}

async fn judge(context: &mut CaseContext<'_>, verb: &str, reply: &Reply) -> Result<(), Stop> {
    let requirements = [VALIDATED, STATUS_403, VALIDATED_ON_SSE];
    let status = reply.status.ok_or_else(|| Skip::untested("the request got no HTTP status"))?;
    if status >= 400 {
        for held in requirements {
            context.pass(held);
        }
        return Ok(());
    }
    // The specification does not say which origins are invalid. It means to stop a page from using a
    // server that the browser can reach and the page's author cannot.
    let level = if is_public_and_protected(context).await? { Level::Should } else { Level::Must };
    for requirement in requirements {
        let problem = format!("a {verb} with a foreign Origin was served, with status {status}");
        context.fail(requirement, problem, &reply.entries).at_most(level);
    }
    Ok(())
}

async fn is_public_and_protected(context: &mut CaseContext<'_>) -> Result<bool, Stop> {
    if context.peer.setup().connector.is_local() {
        return Ok(false);
    }
    let is_sse = context.inventory.transport == Transport::Sse;
    let request = context.peer.request(context.peer.profile.probe, Value::Null);
    let to_send = if is_sse { OutgoingMessage::bodiless("GET") } else { OutgoingMessage::from(&request) };
    // Credentials in the URL cannot be left out, and are taken to be needed.
    let Some(anonymous) = without_credentials(context, to_send) else { return Ok(true) };
    Ok(matches!(head_of(context, anonymous).await?.status, Some(401 | 403)))
}
