//! Plays the steps of a case.

use std::time::Duration;

use serde_json::Value;

use super::{
    Skip,
    collections::Source,
    format::{Close, Step},
    outcome::Stop,
    stage::Stage,
    survey::{LISTS, TOOLS},
    template::{self, ABSENT, Rendered, Variables},
};
use crate::{
    judge::Entry,
    peer::{Draft, Ticket},
    spec::{Level, Transport, catalogue},
};

/// A busy machine takes up to 2 s to see a server out. One that is slow to start gets longer.
const EXIT_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Player<'s, 'a> {
    pub stage: &'s mut Stage<'a>,
    pub variables: Variables,
    /// What was sent, in order, under its name if it has one.
    pub tickets: Vec<(Option<&'a str>, Ticket)>,
    /// The server's own messages that an expectation has taken.
    pub taken: Vec<(u64, Option<usize>)>,
    pub line: u64,
    /// The position of the current step, from 0.
    index: usize,
    /// A step of a user's case has failed. The case goes on only as far as that is harmless.
    has_failed: bool,
}

pub(super) async fn play(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let variables = Variables::from_iter([
        ("revision".to_owned(), stage.survey.revision.as_str().into()),
        ("probe".to_owned(), stage.peer.profile.probe.into()),
        (
            "list".to_owned(),
            LISTS
                .iter()
                .map(|list| list.method)
                .find(|method| stage.survey.listings.contains_key(method))
                .unwrap_or(stage.peer.profile.probe)
                .into(),
        ),
        ("item".to_owned(), stage.item.clone()),
    ]);
    let script = &stage.case.script;
    if let Some(subject) = &script.subject {
        stage.subject = template::substitute(subject, Some(&variables)).ok().as_ref().map(template::as_text);
    }
    let mut player = Player {
        stage,
        variables,
        tickets: Vec::new(),
        taken: Vec::new(),
        line: 0,
        index: 0,
        has_failed: false,
    };
    player.prepare()?;
    let mut has_asserted = false;
    let rounds = (0..script.rounds.unwrap_or(1).max(1)).flat_map(|_| script.steps.iter().enumerate());
    for (index, step) in rounds {
        if index == 0 && player.has_failed {
            return Err(Stop::Failed);
        } else if index == 0 {
            player.tickets.clear();
        }
        let survey = &player.stage.survey;
        let when = step.value.when.as_ref();
        if when
            .is_none_or(|when| when.admits(survey.revision, survey.transport) && survey.meets(when).is_ok())
        {
            (player.line, player.index) = (step.referenced.line(), index);
            let is_about_http_alone =
                step.value.expects() && step.value.expect.is_none() && !step.value.silence;
            let has_http = matches!(survey.transport, Transport::Http | Transport::Sse);
            has_asserted |= asserts(&step.value) && (has_http || !is_about_http_alone);
            player.step(&step.value).await?;
        }
    }
    if player.stage.case.is_users() && !has_asserted && script.steps.iter().any(|step| asserts(&step.value)) {
        let transport = player.stage.survey.transport;
        return Err(
            Skip::not_applicable(format!("none of its assertions applies here, on {transport}")).into()
        );
    }
    Ok(())
}

fn asserts(step: &Step) -> bool {
    step.expects() || step.answered || step.like.is_some() || step.alive || step.close == Some(Close::Input)
}

impl<'a> Player<'_, 'a> {
    async fn step(&mut self, step: &'a Step) -> Result<(), Stop> {
        if let Some(session) = self.stage.peer.session() {
            self.variables.insert("session".to_owned(), session.into());
        }
        if step.sends() {
            for _ in 0..step.times.unwrap_or(1) {
                let draft = self.draft(step).map_err(|cause| self.mistake(cause))?;
                self.send(step, draft).await?;
            }
        } else if step.answered {
            return self.all_answered(step).await;
        } else if let Some(name) = &step.like {
            return self.expect_like(step, name).await;
        } else if step.expects() {
            return self.expect(step).await;
        } else if step.alive {
            self.stage.blame = self.proven_by(&step.proves).first().copied();
            self.stage.alive().await?;
            self.stage.blame = None;
            self.pass(&step.proves);
        } else if let Some(name) = &step.cancel {
            let ticket = self.ticket(Some(name))?;
            self.stage.peer.cancel(&ticket);
            let named = self.tickets.iter_mut().rfind(|(given, _)| *given == Some(name));
            named.into_iter().for_each(|(_, ticket)| ticket.is_response_optional = true);
        } else if let Some(span) = step.wait {
            self.stage.linger(span.0).await;
        } else if let Some(close) = step.close {
            self.close(close, step).await?;
        }
        Ok(())
    }

    async fn send(&mut self, step: &'a Step, draft: Draft) -> Result<(), Stop> {
        let transport = self.stage.survey.transport;
        if draft.chunks.is_empty() && !matches!(transport, Transport::Http | Transport::Sse) {
            return Err(Skip::not_applicable(format!("{transport} has no HTTP requests")).into());
        }
        if self.has_failed && !self.is_harmless(&draft) {
            return Err(Stop::Failed);
        }
        let ticket = match self.stage.send(draft) {
            Err(Stop::Forbidden(tool)) if self.is_missing(&tool) => {
                let problem = format!("the case calls `{tool}`, which the server does not list");
                self.stage.subject.get_or_insert(tool);
                self.fail(&[], Level::Must, problem, &[], Vec::new())?;
                return Err(Stop::Failed);
            }
            sent => sent?,
        };
        let is_one_way = ticket.requests == 0 && !ticket.frames.is_empty() && !ticket.is_marked_invalid();
        if ticket.exchange.is_some() && is_one_way {
            // POSTs may overtake each other, and the case means them in order.
            self.stage.peer.await_status(&ticket).await;
        }
        self.follow_handshake(&ticket).await?;
        if let Some(name) = &step.name {
            self.variables.insert(name.clone(), ticket.message().clone());
        }
        self.tickets.push((step.name.as_deref(), ticket));
        Ok(())
    }

    /// Whether `draft` only reads, so that it may be sent on premises that have failed.
    fn is_harmless(&self, draft: &Draft) -> bool {
        let message: Value = serde_json::from_slice(&draft.chunks.concat()).unwrap_or_default();
        match message["method"].as_str() {
            Some("tools/call") => {
                message["params"]["name"].as_str().is_some_and(|name| !self.stage.survey.may_write(name))
            }
            Some("ping" | "prompts/get" | "resources/read" | "completion/complete") => true,
            Some(method) => method.ends_with("/list") || method.starts_with("notifications/"),
            None => false,
        }
    }

    /// Whether a user's case counts on a tool that the server does not have. One that expects the call
    /// to be refused means an unknown tool, and only lacks permission.
    fn is_missing(&self, tool: &str) -> bool {
        let (case, survey) = (self.stage.case, &self.stage.survey);
        let is_known =
            survey.listings.get(TOOLS.method).map_or(!survey.declares("tools"), |list| list.is_whole);
        let step = &case.script.steps[self.index].value;
        let calls_plainly =
            step.request.iter().chain(&step.send).any(|message| message["params"]["name"].is_string());
        let expected = case.script.steps[self.index..].iter().find_map(|step| step.value.expect.as_ref());
        let expects_refusal = expected.is_some_and(|pattern| {
            let is_error = pattern.get("error").is_some_and(|error| error != ABSENT);
            is_error || pattern["result"]["isError"] == true || pattern.get("<one_of>").is_some()
        });
        case.is_users()
            && is_known
            && calls_plainly
            && !expects_refusal
            && self.stage.peer.conversation().tool(tool).is_none()
    }

    fn draft(&mut self, step: &Step) -> Result<Draft, String> {
        let mut written = step.request.iter().chain(&step.send).chain(&step.raw);
        if written.any(|written| template::variables_in(written).iter().any(|name| name == "fresh")) {
            self.variables.insert("fresh".to_owned(), self.stage.peer.fresh_id());
        }
        let scope = Some(&self.variables);
        let mut draft = match (step.request.as_ref().or(step.send.as_ref()), &step.raw) {
            (Some(message), _) => {
                // An item that the case itself spells out is a template like any other.
                let is_written_item =
                    message == "${item}" && matches!(self.stage.case.script.for_each, Some(Source::Given(_)));
                let mut rendered =
                    Rendered::new(if is_written_item { &self.stage.item } else { message }, scope)?;
                if let Some(members) = rendered.value.as_object_mut().filter(|_| step.request.is_some()) {
                    members.shift_insert(0, "id".to_owned(), self.stage.peer.fresh_id());
                }
                let message = rendered.enveloped(|message| self.enveloped(message));
                match &step.wire {
                    Some(wire) => Draft { chunks: vec![wire.spell(&message).into()], ..Draft::default() },
                    None => Draft::from(&message),
                }
            }
            (_, Some(raw)) => Draft { chunks: template::chunks(raw, scope)?, ..Draft::default() },
            _ => Draft::default(),
        };
        if let Some(wire) = &step.wire {
            draft = wire.apply(draft, scope)?;
        }
        (draft.pause, draft.is_unterminated) =
            (step.pause.map(|span| span.0).unwrap_or_default(), step.unterminated);
        if let Some(http) = &step.http {
            draft.http_method = http.method.as_ref().map(|method| method.to_ascii_uppercase());
            for (name, value) in &http.headers {
                let text = Rendered::new(value, scope)?.value;
                draft =
                    draft.with_header(name, (value != ABSENT).then(|| template::as_text(&text)).as_deref());
            }
        }
        Ok(draft)
    }

    async fn close(&mut self, close: Close, step: &Step) -> Result<(), Stop> {
        match (close, self.stage.survey.transport) {
            (Close::Stream, Transport::Http | Transport::Sse) => {
                let ticket = self.ticket(None)?;
                self.stage.peer.hang_up(&ticket);
            }
            (Close::Session, Transport::Http) => {
                (self.stage.is_open, self.stage.is_spent) = (false, true);
                let ticket = self.stage.send(Draft::bodiless("DELETE"))?;
                self.stage.peer.await_status(&ticket).await;
                self.tickets.push((None, ticket));
            }
            (Close::Input, Transport::Stdio) => {
                self.stage.conclude().await?;
                (self.stage.is_open, self.stage.is_spent) = (false, true);
                let start_up =
                    self.stage.survey.opening.reply.entries.last().map(|entry| entry.at).unwrap_or_default();
                let wait = EXIT_WAIT.max(start_up * 2);
                match self.stage.peer.exits_on_end_of_input(wait).await {
                    (true, _) => self.pass(&step.proves),
                    (false, entry) => {
                        let problem = format!(
                            "the server was still running {} s after the end of its input",
                            wait.as_secs()
                        );
                        self.fail(&step.proves, Level::Must, problem, &[entry], Vec::new())?;
                    }
                }
            }
            (_, transport) => {
                return Err(
                    Skip::not_applicable(format!("{transport} has nothing of that kind to close")).into()
                );
            }
        }
        Ok(())
    }

    /// What was sent under `name`, or last.
    pub fn ticket(&mut self, name: Option<&str>) -> Result<Ticket, Stop> {
        let found = self.tickets.iter().rfind(|(given, _)| name.is_none() || *given == name);
        found
            .map(|(_, ticket)| ticket.clone())
            .ok_or_else(|| Skip::not_applicable("a step refers to one that was skipped").into())
    }

    /// Those of `ids` that apply here. A user's case is no evidence about the specification.
    pub fn proven_by(&self, ids: &[String]) -> Vec<&'static str> {
        let known = ids.iter().filter_map(|id| Some(catalogue::find(id)?.id));
        known.filter(|id| self.stage.applies(id) && !self.stage.case.is_users()).collect()
    }

    pub fn pass(&mut self, ids: &[String]) {
        self.proven_by(ids).into_iter().for_each(|id| self.stage.pass(id));
    }

    /// The case goes on to its other checks, so that a known fault does not hide a new one.
    pub fn fail(
        &mut self,
        ids: &[String],
        at_most: Level,
        problem: String,
        entries: &[Entry],
        member: Vec<String>,
    ) -> Result<(), Stop> {
        if let Some(path) = &self.stage.case.path {
            let problem = format!("{path}:{}: {problem}", self.line);
            self.stage.fail_users_case(self.index + 1, at_most, problem, entries, member);
            self.has_failed |= at_most == Level::Must;
            return Ok(());
        }
        if ids.is_empty() {
            return Err(
                Skip::untested(format!("a step that prepares the check went otherwise: {problem}")).into()
            );
        }
        for id in self.proven_by(ids) {
            self.stage.fail(id, &problem, entries).at_most(at_most).in_member(&member);
        }
        Ok(())
    }

    /// A variable with no value, which loading could not foresee.
    pub fn mistake(&mut self, cause: String) -> Stop {
        if self.has_failed {
            // The step that failed was to capture it.
            return Stop::Failed;
        }
        self.fail(&[], Level::Must, cause, &[], Vec::new()).err().unwrap_or(Stop::Failed)
    }

    /// After a step has failed, a variable that it cannot give ends the case only where it is used.
    pub fn capture_what_is_there(&mut self, step: &Step, message: &Value) {
        for (name, path) in &step.capture {
            if let Some(value) = template::lookup(message, path) {
                self.variables.insert(name.clone(), value.clone());
            }
        }
    }

    pub fn capture(&mut self, step: &Step, message: &Value, entries: &[Entry]) -> Result<(), Stop> {
        for (name, path) in &step.capture {
            match template::lookup(message, path) {
                Some(value) => drop(self.variables.insert(name.clone(), value.clone())),
                None => self.fail(
                    &[],
                    Level::Must,
                    format!("there is no `{path}` to capture"),
                    entries,
                    Vec::new(),
                )?,
            }
        }
        Ok(())
    }
}
