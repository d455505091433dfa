//! Requests with credentials of our choosing, and what became of them.

use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    case::{Skip, collections::Collection},
    checks::server::call_params,
    engine::{Stage, Stop},
    inventory::{
        LISTS, SLOW,
        auth_state::{Call, Protection},
    },
    peer::client::{Draft, Ending, Reply},
};

#[derive(Clone, Copy)]
pub enum Credentials<'a> {
    /// The user's.
    Own,
    /// Leaves out these headers.
    Without(&'a [String]),
    Bearer(&'a str),
    /// The whole value of `Authorization`.
    Header(&'a str),
    InQuery(&'a str),
}

impl Credentials<'_> {
    fn on(self, draft: Draft) -> Draft {
        // An empty value leaves out a header of the user's.
        let with = |draft: Draft, value: &str| draft.with_header("Authorization", Some(value));
        match self {
            Self::Own => draft,
            Self::Without(names) => {
                names.iter().fold(with(draft, ""), |draft, name| draft.with_header(name, Some("")))
            }
            Self::Bearer(token) => with(draft, &format!("Bearer {token}")),
            Self::Header(value) => with(draft, value),
            Self::InQuery(token) => {
                Draft { query: Some(("access_token".to_owned(), token.to_owned())), ..with(draft, "") }
            }
        }
    }
}

/// Whether the request was carried out.
pub fn is_served(reply: &Reply) -> bool {
    !reply.is_http_refusal() && reply.result().is_some_and(|result| result["isError"] != true)
}

pub fn made_up_token() -> String {
    format!("mcp-conform-{}", Uuid::new_v4().simple())
}

/// The token that ordinary requests carry.
pub async fn own_token(stage: &mut Stage<'_>) -> Option<String> {
    let authorization = stage.peer.setup().connector.authorization().await?;
    let (scheme, token) = authorization.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
}

/// Sends `draft` on the current connection. For a stream, the reply ends with its status.
pub async fn send(stage: &mut Stage<'_>, draft: Draft, credentials: Credentials<'_>) -> Result<Reply, Stop> {
    let ticket = stage.send(credentials.on(draft))?;
    let reply = if ticket.is_plain_request() && ticket.message()["method"] != "subscriptions/listen" {
        stage.peer.reply(&ticket, stage.wait_for(&ticket)).await
    } else {
        stage.peer.await_status(&ticket).await;
        stage.peer.reply_so_far(&ticket, Ending::Silent)
    };
    stage.peer.hang_up(&ticket);
    // A guard may answer with a sign-in page, which the monitors would take for a broken message.
    stage.peer.take_evidence();
    match (reply.status, reply.ending) {
        (Some(status @ (429 | 503)), _) => {
            Err(Skip::untested(format!("the server kept answering status {status}")).into())
        }
        (None, Ending::Closed) | (Some(_), _) => Ok(reply),
        (None, _) => Err(Skip::untested("the server did not answer in time (--timeout)").into()),
    }
}

pub async fn ask(stage: &mut Stage<'_>, call: &Call, credentials: Credentials<'_>) -> Result<Reply, Stop> {
    let request = stage.peer.request(&call.method, call.params.clone());
    send(stage, Draft::from(&request), credentials).await
}

/// Opens a conversation on a new connection, with no GET stream, and returns the opening's reply.
pub async fn enter(stage: &mut Stage<'_>, credentials: Credentials<'_>) -> Result<Reply, Stop> {
    stage.reconnect(stage.survey.profile.clone()).await?;
    let opener = stage.peer.opener();
    let reply = send(stage, Draft::from(&opener), credentials).await?;
    if is_served(&reply) && !stage.is_modern() {
        stage.peer.adopt_session(&reply);
        let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        send(stage, Draft::from(&initialized), credentials).await?;
    }
    Ok(reply)
}

/// Sends `door` in a conversation that is opened with `opening`; for `None`, just opens one.
pub async fn reach(
    stage: &mut Stage<'_>,
    door: Option<&Call>,
    opening: Credentials<'_>,
    credentials: Credentials<'_>,
) -> Result<Reply, Stop> {
    let Some(call) = door else { return enter(stage, credentials).await };
    enter(stage, opening).await?;
    ask(stage, call, credentials).await
}

/// Sends the request that is known to need credentials.
pub async fn knock(
    stage: &mut Stage<'_>,
    protection: &Protection,
    credentials: Credentials<'_>,
) -> Result<Reply, Stop> {
    reach(stage, protection.door.as_ref(), Credentials::Own, credentials).await
}

/// The ordinary requests that were refused with one of `statuses`.
pub fn refused_calls(stage: &Stage<'_>, statuses: &[u16]) -> Vec<Call> {
    let refusals = stage.survey.guard.refusals();
    refusals
        .iter()
        .filter(|refusal| statuses.contains(&refusal.status))
        .map(|refusal| refusal.call.clone())
        .collect()
}

/// Each list, a resource, a prompt, and up to `tools` of the permitted tools.
pub fn sample_calls(stage: &Stage<'_>, tools: usize) -> Vec<Call> {
    let survey = &stage.survey;
    let lists = LISTS.iter().filter(|list| survey.guard.is_locked_out || survey.declares(list.capability));
    let mut calls: Vec<Call> = lists.map(|list| Call::new(list.method, Value::Null)).collect();
    let mut tool_items = Collection::Tools.items(survey).unwrap_or_default();
    tool_items.sort_by_key(|tool| {
        let trial = survey.trials.get(tool["name"].as_str().unwrap_or_default());
        trial.is_none_or(|trial| !trial.succeeded || !trial.asked.is_empty() || trial.duration >= SLOW)
    });
    let first = |collection: Collection| collection.items(survey).unwrap_or_default().into_iter().next();
    calls.extend(
        first(Collection::Resources).map(|item| Call::new("resources/read", json!({"uri": item["uri"]}))),
    );
    calls.extend(first(Collection::Prompts).map(|item| Call::new("prompts/get", call_params(&item))));
    calls.extend(tool_items.iter().take(tools).map(|tool| Call::new("tools/call", call_params(tool))));
    calls
}
