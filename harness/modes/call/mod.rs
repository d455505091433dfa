//! The `call` mode: one request, sent once, or a list of what the server offers.

mod failure;
pub mod offer;

use std::time::Duration;

pub use failure::{Cause, Failure};
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{
    discover::{self, Listed, Lists},
    engine::LONG_WAIT_TIMEOUTS,
    inventory::{Inventory, TOOLS},
    peer::client::{
        Ending, OutgoingMessage, Peer, Profile, Reply, SentHandle, may_write, named_request, sample,
    },
    redact::text,
    runner::Options,
    spec::Level,
    transport::Endpoint,
};

/// What the server logs travels apart from its answer, and may come a moment after it.
const STDERR_LAG: Duration = Duration::from_millis(100);

pub enum Request {
    /// The server must list the tool.
    Tool { name: String, arguments: Option<Value> },
    /// It is sent as it is. Null params are left out.
    Method { method: String, params: Value },
}

#[derive(Default)]
pub struct Outcome {
    pub result: Option<Value>,
    /// Choices that were made for the user, and faults that did not keep the result from coming.
    pub notes: Vec<String>,
    pub failure: Option<Failure>,
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }
}

impl Request {
    pub fn tool(&self) -> Option<&str> {
        match self {
            Self::Tool { name, .. } => Some(name),
            Self::Method { method, params } => named_request::tool(method, params),
        }
    }
}

/// Without a `request`, the result is what the server offers.
pub async fn call(
    endpoint: Endpoint,
    request: Option<&Request>,
    options: &Options,
    progress: &(dyn Fn(&str) + Sync),
    interrupt: &CancellationToken,
) -> Outcome {
    let lists = match request.map(Request::tool) {
        None => Lists::All,
        Some(Some(_)) => Lists::Tools,
        Some(None) => Lists::None,
    };
    let listed = match interrupt.run_until_cancelled(discover::list(endpoint, lists, options, progress)).await
    {
        Some(Ok(listed)) => listed,
        Some(Err(problem)) => return Failure { cause: Cause::Unreachable, problem }.into(),
        None => return failure::interrupted_early().into(),
    };
    let outcome = match request {
        Some(request) => {
            progress("waiting for the answer");
            send(&listed, request, interrupt).await.unwrap_or_else(Outcome::from)
        }
        None => offer::of(&listed),
    };
    listed.setup.connector.shut_down().await;
    outcome
}

async fn send(listed: &Listed, request: &Request, interrupt: &CancellationToken) -> Result<Outcome, Failure> {
    let inventory = &listed.inventories[0];
    let mut outcome = Outcome::default();
    let (method, mut params) = match request {
        Request::Method { method, params } => (method.as_str(), params.clone()),
        Request::Tool { name, arguments } => {
            if is_known_to_lack(listed, name) {
                return Err(failure::unlisted_tool(name, listed));
            }
            if !inventory.policy.filter.allows(name) {
                return Err(failure::excluded(name));
            }
            let given = arguments.as_ref().or(inventory.tool_arguments.get(name)).cloned();
            let arguments = given.unwrap_or_else(|| default_arguments(inventory, name, &mut outcome.notes));
            ("tools/call", json!({"name": name, "arguments": arguments}))
        }
    };
    // No capability is declared: an invented answer must not confirm what a tool asks of its user.
    let profile = Profile { capabilities: json!({}), ..inventory.profile.clone() };
    let opening = async {
        let mut peer = Peer::connect(listed.setup.clone(), profile).await?;
        peer.open().await.map(|_| peer)
    };
    let opened = interrupt.run_until_cancelled(opening).await.ok_or_else(failure::interrupted_early)?;
    let mut peer = opened.map_err(|error| Failure { cause: Cause::Unreachable, problem: error.into() })?;
    let definition = request.tool().and_then(|name| peer.conversation().tool(name));
    let needs_task = definition.is_some_and(|tool| inventory.is_called_as_task(tool));
    if needs_task && matches!(request, Request::Tool { .. }) {
        peer.opt_in_to_task(&mut params);
    }
    let message = peer.request(method, params);
    exchange(&mut peer, &message, interrupt, &mut outcome).await;
    peer.shut_down().await;
    Ok(outcome)
}

fn is_known_to_lack(listed: &Listed, name: &str) -> bool {
    let inventory = &listed.inventories[0];
    let is_whole = inventory.listings.get(TOOLS.method).is_some_and(|listing| listing.is_whole);
    is_whole && inventory.tools().iter().all(|tool| tool["name"] != name)
}

/// Nothing is invented for a tool that may write.
fn default_arguments(inventory: &Inventory, name: &str, notes: &mut Vec<String>) -> Value {
    let tool = inventory.tools().iter().find(|tool| tool["name"] == name && !may_write(tool));
    let arguments = tool.map_or(json!({}), |tool| sample::valid(&tool["inputSchema"]));
    if arguments != json!({}) {
        notes.push(format!(
            "The arguments were invented from the schema: {arguments}. --args JSON gives others."
        ));
    }
    arguments
}

async fn exchange(peer: &mut Peer, message: &Value, interrupt: &CancellationToken, outcome: &mut Outcome) {
    // Faults of the opening are for `run` to find.
    peer.take_evidence();
    let earlier_stderr = peer.stderr();
    let handle = match peer.send(OutgoingMessage { is_sent_once: true, ..message.into() }) {
        Ok(handle) => handle,
        Err(refusal) => return outcome.failure = Some(failure::forbidden(&refusal.0)),
    };
    let answer = interrupt.run_until_cancelled(final_reply(peer, &handle)).await;
    if !peer.is_over(&handle) && peer.closed().is_none() {
        peer.cancel(&handle);
    }
    outcome.failure = match answer {
        Some(Ok(reply)) => {
            outcome.result = reply.result().cloned();
            let broken = judge(peer, &reply, &mut outcome.notes);
            failure::of_reply(message, &reply, peer).or(broken)
        }
        Some(Err(failure)) => Some(failure),
        None => Some(failure::interrupted_in_flight()),
    };
    if let Some(failure) = &mut outcome.failure {
        peer.wait_until(Instant::now() + STDERR_LAG, |_| false).await;
        failure.problem.stderr = text::added_to(&earlier_stderr, &peer.stderr()).to_owned();
    }
}

/// A task that does not end in an outcome is cancelled as the peer shuts down.
async fn final_reply(peer: &mut Peer, handle: &SentHandle) -> Result<Reply, Failure> {
    let timeout = peer.limits().timeout;
    let reply = peer.reply(handle, timeout).await;
    let limit = timeout * LONG_WAIT_TIMEOUTS;
    match peer.follow_task(&reply, false, limit).await {
        None => Ok(reply),
        Some(followed) if followed.reply.outcome.is_some() || followed.reply.ending == Ending::Closed => {
            Ok(followed.reply)
        }
        Some(followed) => Err(failure::of_task(handle.message(), &followed, limit)),
    }
}

/// A response that breaks a MUST is a failure, since a client may refuse it. Other such faults are notes.
fn judge(peer: &mut Peer, reply: &Reply, notes: &mut Vec<String>) -> Option<Failure> {
    let response = reply.responses.first().map(|response| response.entry.seq);
    let mut broken = None;
    for violation in peer.take_evidence().violations {
        let is_in_response = violation.entries.last().map(|entry| entry.seq) == response;
        if violation.level == Level::Must && is_in_response && reply.is_success() && broken.is_none() {
            broken = Some(failure::broken_rule(&violation));
        } else if violation.level == Level::Must || violation.is_past_limit() {
            notes.push(format!("The server breaks {}: {}.", violation.requirement, violation.message));
        }
    }
    broken
}
