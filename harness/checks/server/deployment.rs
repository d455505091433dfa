//! How a network server is set up: where it listens, whom it serves, and the ids that it hands out.

use serde_json::Value;

use super::{Procedure, procedure};
use crate::{
    case::Skip,
    engine::{Stage, Stop},
    peer::client::Draft,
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

async fn bind_address(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let connector = &stage.peer.setup().connector;
    if !connector.is_loopback() {
        return Err(Skip::not_applicable("the server is not addressed as a local one").into());
    }
    let is_exposed = connector
        .listens_beyond_loopback()
        .ok_or_else(|| Skip::untested("the listening address cannot be seen here"))?;
    for requirement in LOOPBACK {
        if is_exposed {
            stage.fail(requirement, "the port is open on every interface, not on loopback alone", &[]);
        } else {
            stage.pass(requirement);
        }
    }
    Ok(())
}

async fn authentication(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let connector = &stage.peer.setup().connector;
    if connector.is_loopback() {
        return Err(Skip::not_applicable("authentication is not expected of a server on loopback").into());
    }
    let request = stage.peer.request(stage.peer.profile.probe, Value::Null);
    let draft = without_credentials(stage, Draft::from(&request))
        .ok_or_else(|| Skip::untested("the credentials are in the URL, and cannot be left out"))?;
    let reply = stage.exchange(draft).await?;
    for requirement in AUTHENTICATED {
        stage.check(
            requirement,
            (!reply.is_http_refusal()).then(|| "a request without credentials was served".to_owned()),
            &reply,
        );
    }
    Ok(())
}

/// `None` if the URL itself may carry credentials.
pub(super) fn without_credentials(stage: &Stage<'_>, mut draft: Draft) -> Option<Draft> {
    // An empty value leaves out a header of the user's.
    for name in stage.peer.setup().connector.credential_headers()? {
        draft = draft.with_header(&name, Some(""));
    }
    Some(draft.with_header("Authorization", Some("")))
}

async fn session_ids(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let mut earlier: Vec<String> = stage.peer.session().map(str::to_owned).into_iter().collect();
    for _ in 0..2 {
        let reply = stage.reopen(stage.survey.profile.clone()).await?;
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
        stage.check(UNGUESSABLE, problem, &reply);
        earlier.push(id);
    }
    Ok(())
}

/// A conversation over HTTP+SSE is itself the evidence that both endpoints work.
async fn sse_endpoint(stage: &mut Stage<'_>) -> Result<(), Stop> {
    stage.alive().await?;
    let announcement = stage.peer.transcript_since(0).find_map(|entry| match &*entry.event {
        crate::judge::Event::Sse { event, .. } if event.name.as_deref() == Some("endpoint") => {
            Some((entry.clone(), event.data.clone()?))
        }
        _ => None,
    });
    let (entry, data) =
        announcement.ok_or_else(|| Skip::untested("the endpoint event is no longer in the transcript"))?;
    stage.pass(SSE_ENDPOINTS[0]);
    if fluent_uri::UriRef::parse(&*String::from_utf8_lossy(&data)).is_ok() {
        stage.pass(SSE_ENDPOINTS[1]);
    } else {
        stage.fail(SSE_ENDPOINTS[1], "the data of the endpoint event is not a URI", &[entry]);
    }
    Ok(())
}
