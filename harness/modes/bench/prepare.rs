//! Everything that is settled before the load, in an ordinary conversation: which requests, with which
//! arguments, and their bytes.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::{
    answers,
    flow::{Flow, Script},
    plan::{Plan, Request},
    schedule::Nanos,
    workload::Workload,
};
use crate::{
    inventory::Inventory,
    peer::client::{Answers, Peer, Profile, Setup, sample},
    redact::Secrets,
    results::Presentation,
    spec::{Revision, Role, Transport, shapes::quote},
    transport::ConnectError,
};

pub struct Prepared {
    pub setup: Arc<Setup>,
    pub profile: Profile,
    pub revision: Revision,
    pub transport: Transport,
    pub workload: Workload,
    /// Empty for a mix of requests.
    pub flows: Vec<Script>,
    pub answers: Answers,
    /// `initialize` or `server/discover`, and the response to it.
    pub opener: Value,
    pub opener_reply: Value,
    /// A request whose answer shows that the server is alive.
    pub probe: Value,
    /// From the start of a server behind a URL to its first answer, if we started it.
    pub start_time: Option<Duration>,
    /// A visit adds those that an example of an error may quote.
    pub secrets: Secrets,
    pub shows_values: bool,
}

impl Prepared {
    /// The wait for a reply, and for a turn to be sent.
    pub fn timeout(&self) -> Nanos {
        self.setup.connector.limits().timeout.as_nanos() as Nanos
    }

    /// On stdio, opening a session starts a process.
    pub fn opening_wait(&self) -> Duration {
        let limits = self.setup.connector.limits();
        if self.transport == Transport::Stdio { limits.startup_timeout } else { limits.timeout }
    }
}

/// `notes` gets the choices that were made for the user.
pub async fn prepare(
    setup: Arc<Setup>,
    inventory: &Inventory,
    plan: &Plan,
    presentation: &Presentation<'_>,
    notes: &mut Vec<String>,
) -> Result<Prepared, ConnectError> {
    let capabilities = answers::capabilities(&plan.answers, inventory.revision);
    let profile = Profile { capabilities, ..inventory.profile.clone() };
    if inventory.transport == Transport::Http {
        // From here on a connection that is left idle shows how long the server keeps them.
        setup.connector.connect_fast().await?;
    }
    let mut peer = Peer::connect(setup.clone(), profile.clone()).await?;
    let reply = peer.open().await?;
    let chosen = if plan.flows.is_empty() {
        choose_requests(&mut peer, inventory, plan.requests.clone(), notes)
            .await
            .map(|workload| (workload, Vec::new()))
    } else {
        complete_flows(&peer, inventory, plan.flows.clone(), notes)
            .and_then(|flows| Script::of_all(flows, &peer, plan.sessions.is_some()))
    };
    let opener = peer.opener();
    let probe = peer.request(profile.probe, Value::Null);
    let mut opener_reply = reply.value().clone();
    opener_reply["id"] = opener["id"].clone();
    peer.shut_down().await;
    let (workload, flows) = chosen?;
    Ok(Prepared {
        workload,
        flows,
        answers: answers::scripted(&plan.answers),
        revision: inventory.revision,
        transport: inventory.transport,
        start_time: setup.connector.start_time(),
        secrets: presentation.secrets.clone(),
        shows_values: presentation.shows_values,
        setup,
        profile,
        opener,
        opener_reply,
        probe,
    })
}

async fn choose_requests(
    peer: &mut Peer,
    inventory: &Inventory,
    mut requests: Vec<Request>,
    notes: &mut Vec<String>,
) -> Result<Workload, ConnectError> {
    if requests.is_empty() {
        let method = harmless_method(peer).await?;
        notes.push(format!(
            "No request was named, so `{method}` was sent. --tool NAME --args JSON measures a tool."
        ));
        requests.push(Request::of_method(method, Value::Null));
    }
    for request in &mut requests {
        if let Some(unlisted) = complete_arguments(request, peer, inventory, notes) {
            check_unlisted(peer, inventory, &unlisted, request.variants[0].clone()).await?;
        }
    }
    Workload::render(&requests, peer)
}

fn complete_flows(
    peer: &Peer,
    inventory: &Inventory,
    mut flows: Vec<Flow>,
    notes: &mut Vec<String>,
) -> Result<Vec<Flow>, ConnectError> {
    for request in flows.iter_mut().filter(|flow| !flow.is_recording).flat_map(Flow::requests_mut) {
        // An earlier step may make the server offer a tool, so only a likely typo is refused.
        if let Some(unlisted) = complete_arguments(request, peer, inventory, notes)
            && !inventory.tools_named_like(&unlisted).is_empty()
        {
            return Err(ConnectError::new(
                format!("the server lists no tool `{unlisted}`"),
                nearest(inventory, &unlisted),
            ));
        }
    }
    Ok(flows)
}

/// Gives a tool call the arguments that it lacks. Returns the tool's name if it is not listed.
pub fn complete_arguments(
    request: &mut Request,
    peer: &Peer,
    inventory: &Inventory,
    notes: &mut Vec<String>,
) -> Option<String> {
    let name = request.tool()?.to_owned();
    let schema = peer.conversation().tool(&name).map(|tool| &tool["inputSchema"]);
    for params in request.variants.iter_mut().filter(|params| params.get("arguments").is_none()) {
        let given = inventory.tool_arguments.get(&name).cloned();
        params["arguments"] = given.unwrap_or_else(|| invented_arguments(&name, schema, notes));
    }
    schema.is_none().then_some(name)
}

fn nearest(inventory: &Inventory, name: &str) -> String {
    match inventory.tools_named_like(name).first() {
        Some(nearest) => format!("The nearest name that it lists is {}.", quote(nearest)),
        None => "`mcp-conform call` lists its tools. --method M sends another request.".to_owned(),
    }
}

async fn harmless_method(peer: &mut Peer) -> Result<&'static str, ConnectError> {
    for method in [Profile::new(peer.revision()).probe, "tools/list", "prompts/list", "resources/list"] {
        if peer.ask(method, Value::Null, peer.limits().timeout).await.is_success() {
            return Ok(method);
        }
        if peer.closed().is_some() || peer.conversation().open_requests(Role::Client).next().is_some() {
            let error = ConnectError::new(
                format!("the server opened a conversation, and then did not answer `{method}`"),
                "`mcp-conform run` shows what is wrong. --tool NAME or --method M sends another request.",
            );
            return Err(ConnectError { stderr: peer.stderr(), ..error });
        }
    }
    Err(ConnectError::new(
        "the server refused every harmless request",
        "Name one with --tool NAME or --method M.",
    ))
}

fn invented_arguments(tool: &str, schema: Option<&Value>, notes: &mut Vec<String>) -> Value {
    let arguments = schema.map(sample::valid).filter(Value::is_object).unwrap_or_else(|| json!({}));
    if arguments != json!({}) {
        notes.push(format!(
            "The arguments of `{tool}` were invented from its schema: {arguments}. --args JSON gives others."
        ));
    }
    arguments
}

/// A tool may work without being listed; a mistyped name should not cost a whole run.
async fn check_unlisted(
    peer: &mut Peer,
    inventory: &Inventory,
    name: &str,
    params: Value,
) -> Result<(), ConnectError> {
    let call = peer.request("tools/call", params);
    let Ok(handle) = peer.send(&call) else { return Ok(()) };
    let reply = peer.reply(&handle, peer.limits().timeout).await;
    if reply.is_success() || reply.responses.is_empty() {
        return Ok(());
    }
    Err(ConnectError::new(
        format!("the server lists no tool `{name}`, and a call of it got {}", reply.summary()),
        nearest(inventory, name),
    ))
}
