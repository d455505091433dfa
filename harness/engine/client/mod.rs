//! The endpoint through which a scenario is played to a client. Whatever the scenario does not expect is
//! served in the usual way.

mod expecting;
mod sending;
mod watch;

use std::time::Duration;

pub use expecting::PING_ANSWERED;
use serde_json::Value;
use tokio::time::Instant;
pub use watch::{End, Watch};

use super::{
    Stop,
    player::{self, Endpoint, Failure, Playback},
};
use crate::{
    case::{
        Case, Skip,
        format::{Close, Input, When},
        step::{Expectation, Sending, Step},
        template::{self, Variables},
    },
    judge::{Entry, Evidence, Violated, Violation},
    peer::server::{Call, ClientEvent, ConversationId, Due, ReplyChannel, ScriptedServer},
    spec::{Level, RequirementId, Revision, Role, keys},
};

pub struct ClientEndpoint<'a> {
    pub server: ScriptedServer,
    pub watch: Watch,
    pub conclusions: Conclusions,
    case: &'a Case,
    playback: Playback,
    /// The last request that the scenario took. Messages go the way of its answer.
    call: Option<Call>,
    /// What the scenario took and has not dealt with, and whether a step named it.
    held: Vec<(Due, bool)>,
    /// The server's last message that could draw a response.
    asked: Option<Entry>,
    /// What a finding shows.
    trail: Vec<Entry>,
    last_action: Option<Instant>,
    /// The last step was passed over, so no response to it is waited for.
    is_skipping: bool,
}

/// What the scenario itself found, beside what the monitors saw.
#[derive(Default)]
pub struct Conclusions {
    pub evidence: Evidence,
    /// That of the first message which the scenario took.
    pub revision: Option<Revision>,
    /// The server did something that the usual one does not.
    pub is_unusual: bool,
    pub has_proved: bool,
    /// A step has graded the client's silence, so that a driver which waits for ever has its verdict.
    pub has_graded_silence: bool,
    /// The requirement of a finding that rests on the driver's exit status alone.
    pub blamed_for_exit: Option<Violated>,
}

impl Endpoint for ClientEndpoint<'_> {
    fn playback(&mut self) -> &mut Playback {
        &mut self.playback
    }

    fn takes(&mut self, step: &Step) -> bool {
        self.is_skipping = self.is_skipping && step.expectation().is_some_and(Expectation::names_outcome)
            || step.when.as_ref().is_some_and(|when| self.unmet(when).is_some());
        !self.is_skipping
    }

    async fn send(&mut self, _: &Step, sending: &Sending) -> Result<(), Stop> {
        sending::send(self, sending).await
    }

    async fn expect(&mut self, step: &Step, expectation: &Expectation) -> Result<(), Stop> {
        if expectation.names_outcome() {
            expecting::response(self, step, expectation).await
        } else {
            expecting::event(self, step, expectation).await
        }
    }

    async fn expect_life(&mut self, step: &Step) -> Result<(), Stop> {
        expecting::life(self, step).await
    }

    async fn close(&mut self, _: &Step, close: Close) -> Result<(), Stop> {
        sending::close(self, close)
    }

    async fn wait(&mut self, time: Duration) {
        self.watch.find(&mut self.server, Some(Instant::now() + time), |_| false).await;
    }

    /// A pass is for all of `proves`, and a finding for the first of them that applies. It ends the scenario.
    fn judge(&mut self, proves: &[RequirementId], failure: Option<Failure>) -> Result<(), Stop> {
        let (case, revision, transport) = (self.case, self.revision(), self.server.connections.transport);
        let known = proves.iter().map(|id| id.row());
        let mut rules =
            known.filter(|rule| !case.is_users() && rule.applies(Role::Client, revision, transport));
        let Some(Failure { level, problem, entries }) = failure else {
            self.conclusions.has_proved |= case.is_users() || !proves.is_empty();
            self.conclusions.evidence.held.extend(rules.map(|rule| (rule.id, revision, Role::Client)));
            return Ok(());
        };
        let rule = rules.next().ok_or_else(|| Stop::untested(&problem.text))?;
        let subject = if rule.id == PING_ANSWERED { "ping" } else { self.subject() };
        let violation =
            Violation::new(rule.id, rule.level.min(level), revision, Role::Client, subject, problem.text);
        self.conclusions.evidence.add(Violation { entries, member: problem.member, ..violation });
        Err(Stop::Failed)
    }

    fn fail_users_case(&mut self, failure: &Failure, complete: impl FnOnce(&mut Violation)) {
        let mut violation = Violation::new(
            Violated::Case(self.case.id.clone()),
            failure.level,
            self.revision(),
            Role::Client,
            self.subject(),
            &failure.problem.text,
        );
        violation.entries.clone_from(&failure.entries);
        complete(&mut violation);
        self.conclusions.evidence.add(violation);
    }
}

impl<'a> ClientEndpoint<'a> {
    pub fn new(case: &'a Case, variables: Variables, server: ScriptedServer, watch: Watch) -> Self {
        Self {
            server,
            watch,
            conclusions: Conclusions {
                is_unusual: case.script.input == Input::Invalid || case.script.oauth.is_some(),
                ..Conclusions::default()
            },
            case,
            playback: Playback::new(case, variables),
            call: None,
            held: Vec::new(),
            asked: None,
            trail: Vec::new(),
            last_action: None,
            is_skipping: false,
        }
    }

    pub async fn play_steps(&mut self) -> Result<(), Stop> {
        player::play(self, self.case).await
    }

    /// Serves the client until it has finished.
    pub async fn finish(&mut self) {
        self.release(|_| true);
        self.watch.find(&mut self.server, None, |_| false).await;
        expecting::judge_pings(self);
    }

    /// The current item of `for_each`.
    pub fn item(&self) -> &Value {
        self.playback.variables.get("item").unwrap_or_default()
    }

    /// A procedure's verdict, with the messages that it has taken and sent as the evidence.
    pub fn check(&mut self, requirement: RequirementId, problem: Option<&str>) -> Result<(), Stop> {
        let failure = problem.map(|problem| Failure {
            level: Level::Must,
            problem: problem.into(),
            entries: self.trail.clone(),
        });
        self.judge(&[requirement], failure)
    }

    /// Waits for a request of one of these methods, which a procedure then answers with `respond`.
    pub async fn next_request(&mut self, methods: &[&str]) -> Option<Value> {
        let is_wanted = |event: &ClientEvent| methods.iter().any(|method| event.value["method"] == *method);
        let mut event = self.watch.find(&mut self.server, None, is_wanted).await?;
        self.trail.push(event.entry.clone());
        self.hold(&mut event, false);
        self.conclusions.revision = Some(self.server.connections.revision_of(self.call.as_ref()?));
        Some(event.value)
    }

    /// Answers the last request that was taken.
    pub fn respond(&mut self, response: Value) -> Result<(), Stop> {
        let call = self.call()?;
        let entry = self.server.connections.respond(&call, 200, &self.server.enveloped(&call, response));
        self.forget(&call);
        self.acted(entry);
        Ok(())
    }

    fn revision(&self) -> Revision {
        self.conclusions.revision.unwrap_or(self.server.revision())
    }

    fn subject(&self) -> &'a str {
        let case = self.case;
        case.script.subject.as_deref().unwrap_or(&case.id)
    }

    fn call(&self) -> Result<Call, Stop> {
        self.call.clone().ok_or_else(|| Stop::untested("the client made no request"))
    }

    fn remark(&self, text: &str) -> Entry {
        self.server.connections.conversations.remark(text)
    }

    /// Notes something that the scenario had the server do.
    fn acted(&mut self, entries: impl IntoIterator<Item = Entry>) {
        self.conclusions.is_unusual = true;
        self.trail.extend(entries);
    }

    /// Why `when` does not hold of the client. Capabilities are those of its last request.
    fn unmet(&self, when: &When) -> Option<Skip> {
        if !when.admits(self.revision(), self.server.connections.transport) {
            return Some(Skip::untested("the client spoke another revision"));
        }
        self.call.as_ref().and_then(|call| self.undeclared(when, call.conversation, &call.message))
    }

    /// Why the capabilities that are in force for `request` are not those that `when` asks for.
    fn undeclared(&self, when: &When, conversation: ConversationId, request: &Value) -> Option<Skip> {
        let declared = self.server.connections.conversations[conversation]
            .judge
            .conversation()
            .capabilities(Role::Client);
        let declared = declared.unwrap_or(&request["params"]["_meta"][keys::CLIENT_CAPABILITIES]);
        let has = |path: &&String| match template::lookup(declared, path) {
            None if *path == "elicitation.form" => {
                declared["elicitation"].is_object() && declared["elicitation"]["url"].is_null()
            }
            found => found.is_some_and(|flag| flag != false),
        };
        if let Some(path) = when.capability.iter().find(|path| !has(path)) {
            return Some(Skip::not_applicable(format!("the client does not declare `{path}`")));
        }
        when.without
            .iter()
            .find(has)
            .map(|path| Skip::not_applicable(format!("the client declares `{path}`")))
    }

    /// Takes over what is due for `event`. A GET becomes the way by which the last call is answered.
    fn hold(&mut self, event: &mut ClientEvent, is_named: bool) {
        let due = match (std::mem::replace(&mut event.due, Due::Nothing), &mut self.call) {
            (Due::Stream(exchange), Some(call)) => {
                call.route = ReplyChannel::Exchange(exchange);
                self.server.connections.open_stream(exchange);
                Due::Answer(call.clone())
            }
            (due, _) => due,
        };
        if let Due::Answer(call) = &due {
            self.playback.variables.insert("usual".to_owned(), self.server.usual_result(call));
            self.call = Some(call.clone());
        }
        self.conclusions.is_unusual |= is_named;
        self.held.push((due, is_named));
    }

    fn forget(&mut self, call: &Call) {
        self.held.retain(|(due, _)| !matches!(due, Due::Answer(held) if held.message == call.message));
    }

    /// Deals with held things in the usual way, chosen by whether they were named.
    fn release(&mut self, is_released: impl Fn(bool) -> bool) {
        for (due, is_named) in self.held.extract_if(.., |(_, is_named)| is_released(*is_named)) {
            match due {
                Due::Answer(call) => {
                    self.server.answer(call, !is_named && self.case.script.input == Input::Valid)
                }
                due => self.server.discharge(due),
            }
        }
    }
}
