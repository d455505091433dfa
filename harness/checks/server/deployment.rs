//! How a network server is set up: where it listens, whom it serves, and the ids that it hands out.

use serde_json::Value;

use super::{Procedure, procedure};
use crate::{
    case::Skip,
    engine::{CaseContext, Stop},
    peer::client::OutgoingMessage,
    spec::{RequirementId, keys, rule},
};

const LOOPBACK: [RequirementId; 2] = [rule!("http/local-bind-loopback"), rule!("sse/local-bind-loopback")];
const AUTHENTICATED: [RequirementId; 2] =
    [rule!("http/authentication-required"), rule!("sse/authentication-required")];
const UNGUESSABLE: RequirementId = rule!("session/id-unguessable");
const SSE_ENDPOINTS: [RequirementId; 2] = [rule!("sse/two-endpoints"), rule!("sse/endpoint-event")];

/// Ids must differ in at least this many places: 64 bits' worth of base64, less chance agreement.
const LEAST_DIFFERENCE: usize = 9;

pub const PROCEDURES: &[Procedure] = &[
    procedure!("bind-address", bind_address, [LOOPBACK[0], LOOPBACK[1]]),
    procedure!("authentication", authentication, [AUTHENTICATED[0], AUTHENTICATED[1]]),
    procedure!("session-ids", session_ids, [UNGUESSABLE]),
    procedure!("sse-endpoint", sse_endpoint, [SSE_ENDPOINTS[0], SSE_ENDPOINTS[1]]),
];

async fn bind_address(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let connector = &context.peer.setup().connector;
    if !connector.is_loopback() {
        return Err(Stop::not_applicable("the server is not addressed as a local one"));
    }
    let is_exposed = connector
        .listens_beyond_loopback()
        .ok_or_else(|| Skip::untested("the listening address cannot be seen here"))?;
    for requirement in LOOPBACK {
        if is_exposed {
            context.fail(requirement, "the port is open on every interface, not on loopback alone", &[]);
        } else {
            context.pass(requirement);
        }
    }
    Ok(())
}

async fn authentication(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let connector = &context.peer.setup().connector;
    if connector.is_loopback() {
        return Err(Stop::not_applicable("authentication is not expected of a server on loopback"));
    }
    let request = context.peer.request(context.peer.profile.probe, Value::Null);
    let to_send = without_credentials(context, OutgoingMessage::from(&request))
        .ok_or_else(|| Skip::untested("the credentials are in the URL, and cannot be left out"))?;
    let reply = context.exchange(to_send).await?;
    for requirement in AUTHENTICATED {
        context.check(
            requirement,
            (!reply.is_http_refusal()).then(|| "a request without credentials was served".to_owned()),
            &reply,
        );
    }
    Ok(())
}

/// `None` if the URL itself may carry credentials.
pub(super) fn without_credentials(
    context: &CaseContext<'_>,
    mut to_send: OutgoingMessage,
) -> Option<OutgoingMessage> {
    // An empty value leaves out a header of the user's.
    for name in context.peer.setup().connector.credential_headers()? {
        to_send = to_send.with_header(&name, Some(""));
    }
    Some(to_send.with_header("Authorization", Some("")))
}

async fn session_ids(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let mut earlier: Vec<String> = context.peer.session().map(str::to_owned).into_iter().collect();
    for _ in 0..2 {
        let reply = context.reopen(context.inventory.profile.clone()).await?;
        let id = reply.headers.get(keys::SESSION_HEADER).unwrap_or_default().to_owned();
        let difference = |other: &String| {
            id.chars().zip(other.chars()).filter(|(a, b)| a != b).count() + id.len().abs_diff(other.len())
        };
        let problem = match earlier.iter().map(difference).min() {
            Some(0) => Some("two sessions got the same id".to_owned()),
            Some(few) if few < LEAST_DIFFERENCE => {
                Some("session ids differ in so few characters that they can be guessed".to_owned())
            }
            _ => None,
        };
        context.check(UNGUESSABLE, problem, &reply);
        earlier.push(id);
    }
    Ok(())
}

/// A conversation over HTTP+SSE is itself the evidence that both endpoints work.
async fn sse_endpoint(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    context.alive().await?;
    let announcement = context.peer.transcript_since(0).find_map(|entry| match &*entry.event {
        crate::judge::Event::Sse { event, .. } if event.name.as_deref() == Some("endpoint") => {
            Some((entry.clone(), event.data.clone()?))
        }
        _ => None,
    });
    let (entry, data) =
        announcement.ok_or_else(|| Skip::untested("the endpoint event is no longer in the transcript"))?;
    context.pass(SSE_ENDPOINTS[0]);
    if fluent_uri::UriRef::parse(&*String::from_utf8_lossy(&data)).is_ok() {
        context.pass(SSE_ENDPOINTS[1]);
    } else {
        context.fail(SSE_ENDPOINTS[1], "the data of the endpoint event is not a URI", &[entry]);
    }
    Ok(())
}
