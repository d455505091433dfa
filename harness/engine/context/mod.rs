//! What steps and procedures act on: a peer, the inventory, and the case's own verdicts.

mod ending;
mod evidence;
mod sessions;
mod tasks;
mod waiting;

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tokio::time::Instant;

use super::{Outcome, Stop, TimeoutBudget};
use crate::{
    case::{Case, Skip, format::Connection},
    inventory::{FirstCall, Inventory},
    judge::{Entry, Seq, Verdicts, Violation, unanswered::Lost},
    peer::client::{OutgoingMessage, Peer, Profile, Refusal, Reply, SentHandle},
    spec::{RequirementId, Role, handshake, rule},
};

pub const SESSION_STAYS: RequirementId = rule!("works/session-stays-known");
const MAX_INPUT_ROUNDS: usize = 5;

pub struct CaseContext<'a> {
    pub case: &'a Case,
    pub peer: &'a mut Peer,
    pub inventory: Arc<Inventory>,
    pub item: Value,
    /// What findings name as being at fault, when that is not simply what was sent.
    pub subject: Option<String>,
    /// The requirement that a loss of the server would break, in place of the usual one.
    pub blame: Option<RequirementId>,
    /// The handshake is done, so the server must answer the probe.
    pub is_open: bool,
    pub is_spent: bool,
    /// We asked for much, so a reply past our limits is no fault.
    pub expects_large_replies: bool,
    /// Where the steps ended, and the closing probe began.
    steps_end: Option<Seq>,
    timeouts: &'a TimeoutBudget,
    verdicts: Verdicts,
    outcome: Outcome,
}

impl<'a> CaseContext<'a> {
    pub fn new(
        case: &'a Case,
        peer: &'a mut Peer,
        inventory: Arc<Inventory>,
        item: Value,
        timeouts: &'a TimeoutBudget,
    ) -> Self {
        Self {
            verdicts: Verdicts::new(inventory.revision, inventory.transport, &[Role::Server]),
            subject: match item["name"].as_str() {
                Some(name) if case.names_subjects() => Some(name.to_owned()),
                _ => case.script.subject.clone(),
            },
            is_open: case.connection() != Connection::Bare,
            is_spent: case.connection() != Connection::Shared,
            case,
            peer,
            inventory,
            item,
            blame: None,
            expects_large_replies: false,
            steps_end: None,
            timeouts,
            outcome: Outcome::default(),
        }
    }

    pub fn name(&self) -> String {
        self.item["name"].as_str().unwrap_or_default().to_owned()
    }

    pub fn is_modern(&self) -> bool {
        self.inventory.revision.is_modern()
    }

    /// The inventory, to add to it.
    pub fn learn(&mut self) -> &mut Inventory {
        Arc::make_mut(&mut self.inventory)
    }

    /// Notes what the first call of a tool showed.
    pub fn learn_first_call(&mut self, tool: String, first_call: FirstCall) {
        self.outcome.first_call = Some((tool, first_call));
    }

    pub fn applies(&self, requirement: RequirementId) -> bool {
        self.verdicts.applies(requirement)
    }

    pub fn pass(&mut self, requirement: RequirementId) {
        self.verdicts.pass(requirement);
    }

    /// `entries` are the evidence, and end with the offending one.
    pub fn fail(
        &mut self,
        requirement: RequirementId,
        problem: impl Into<String>,
        entries: &[Entry],
    ) -> &mut Violation {
        let subject = self.subject_of(entries);
        // The probe differs by era, and stands for any method.
        let is_general = self.case.script.for_each.is_some() && !self.case.names_subjects()
            || subject == self.peer.profile.probe;
        let violation = self.verdicts.fail(requirement, &subject, problem);
        violation.entries = entries.to_vec();
        violation.is_general |= is_general;
        violation
    }

    pub fn check(
        &mut self,
        requirement: RequirementId,
        problem: Option<String>,
        reply: &Reply,
    ) -> Option<&mut Violation> {
        if problem.is_none() {
            self.pass(requirement);
        }
        problem.map(|problem| self.fail(requirement, problem, &reply.entries))
    }

    /// Files a violation that is not judged by the catalogue.
    pub fn add(&mut self, violation: Violation) {
        self.outcome.concluded.add(violation);
    }

    /// Files a violation that is a fact of the bytes, and so gets no second look.
    pub fn observe(&mut self, mut violation: Violation) {
        self.peer.add_stderr([&mut violation]);
        self.outcome.observed.add(violation);
    }

    /// The case ran, and could not judge `requirement`.
    pub fn doubt(&mut self, requirement: RequirementId, skip: Skip) {
        self.outcome.doubts.push((requirement, skip));
    }

    pub fn note(&mut self, note: String) {
        self.outcome.notes.push(note);
    }

    /// Those of `things` that may be read. A note tells of the rest.
    pub fn first_to_read<T>(&mut self, things: impl IntoIterator<Item = T>, what: &str) -> Vec<T> {
        let mut things = Vec::from_iter(things);
        let limit = self.inventory.max_reads();
        if things.len() > limit {
            things.truncate(limit);
            self.note(format!(
                "Only the first {limit} {what} were read, as the server is not local; --max-items reads more."
            ));
        }
        things
    }

    pub fn send(&mut self, to_send: impl Into<OutgoingMessage>) -> Result<SentHandle, Stop> {
        self.peer.send(to_send).map_err(|Refusal(tool)| Stop::Forbidden(tool))
    }

    /// A tool whose first call was a task is called as one again.
    pub fn request(&mut self, method: &str, mut params: Value) -> Result<SentHandle, Stop> {
        if method == "tools/call" && self.inventory.first_call_of(&params).is_some_and(|call| call.is_task) {
            self.peer.opt_in_to_task(&mut params);
        }
        let request = self.peer.request(method, params);
        self.send(&request)
    }

    pub async fn ask(&mut self, method: &str, params: Value) -> Result<Reply, Stop> {
        let handle = self.request(method, params)?;
        self.reply(&handle).await
    }

    pub async fn exchange(&mut self, to_send: impl Into<OutgoingMessage>) -> Result<Reply, Stop> {
        let handle = self.send(to_send)?;
        self.reply(&handle).await
    }

    /// Retries `params` with the input that `reply` asks for, until it asks for no more.
    pub async fn supply_input(
        &mut self,
        method: &str,
        params: &Value,
        mut reply: Reply,
    ) -> Result<Reply, Stop> {
        for _ in 0..MAX_INPUT_ROUNDS {
            if !reply.is_input_required() || !self.is_modern() {
                break;
            }
            let result = &reply.value()["result"];
            reply = self.ask(method, self.peer.answers.retry_params(params, result)).await?;
        }
        Ok(reply)
    }

    /// The final reply to a request that may ask for input first, or become a task.
    pub async fn converse(&mut self, method: &str, params: Value) -> Result<Reply, Stop> {
        let first = self.ask(method, params.clone()).await?;
        self.complete(method, &params, first).await
    }

    /// The same, from its `first` reply on.
    pub async fn complete(&mut self, method: &str, params: &Value, first: Reply) -> Result<Reply, Stop> {
        let reply = self.supply_input(method, params, first).await?;
        self.follow_task(reply).await
    }

    /// Takes in what the server sends for a while.
    pub async fn linger(&mut self, span: Duration) {
        self.peer.wait_until(Instant::now() + span, |_| false).await;
    }

    /// Shows that the server still serves.
    pub async fn alive(&mut self) -> Result<Reply, Stop> {
        let reply = self.ask(self.peer.profile.probe, Value::Null).await?;
        if reply.result().is_none() && self.inventory.probe_succeeds {
            let problem = format!("`{}` now gets {}", self.peer.profile.probe, reply.summary());
            return Err(self.lose(&reply, Lost::Unresponsive(problem), false));
        }
        if self.peer.session().is_some() && reply.result().is_some() {
            self.pass(SESSION_STAYS);
        }
        Ok(reply)
    }

    /// Replaces the connection with a bare one.
    pub async fn reconnect(&mut self, profile: Profile) -> Result<(), Stop> {
        (self.is_open, self.is_spent) = (false, true);
        self.peer.reconnect(profile).await.map_err(|error| Skip::untested(error.message).into())
    }

    /// The legacy handshake on a bare connection, with no GET stream that could be in the way of the case's own.
    pub async fn open_without_listening(&mut self) -> Result<(), Stop> {
        let params = self.peer.initialize_params(self.inventory.revision.as_str());
        if self.ask("initialize", params).await?.result().is_none() {
            return Err(Skip::untested("a further session could not be opened").into());
        }
        let initialized = self.peer.notify(handshake::INITIALIZED, Value::Null);
        self.peer.await_status(&initialized).await;
        Ok(())
    }

    /// Replaces the connection with an open one.
    pub async fn reopen(&mut self, profile: Profile) -> Result<Reply, Stop> {
        self.reconnect(profile).await?;
        let reply = self.peer.open().await;
        self.is_open = reply.is_ok();
        reply.map_err(|_| Skip::untested("a further connection could not be opened").into())
    }
}
