//! Holds a reply, or a message of the server's own, against a step and its graded alternatives.

use std::collections::BTreeMap;

use serde_json::Value;
use tokio::time::Instant;

use super::{
    Skip,
    format::{Grade, Step},
    outcome::Stop,
    pattern::{Mismatch, Pattern},
    player::Player,
    template,
};
use crate::{
    judge::{Entry, Message},
    peer::{Peer, Reply, Ticket},
    spec::Level,
};

/// What is wrong with a reply, and where.
type Problem = (String, Vec<String>);

impl Player<'_, '_> {
    pub(super) async fn expect(&mut self, step: &Step) -> Result<(), Stop> {
        if let Some(pattern) = step.expect.as_ref().filter(|_| step.expects_own_message()) {
            return self.expect_own_message(step, pattern).await;
        }
        let mut ticket = self.ticket_for(step)?;
        let is_about_http_alone = step.expect.is_none() && !step.silence;
        if is_about_http_alone && ticket.exchange.is_none() {
            return Ok(());
        }
        if step.silence || step.otherwise.iter().any(|other| other.silence) {
            // Silence after a request is shown by later requests, not by a timeout.
            ticket.is_response_optional = true;
        }
        let reply = self.stage.reply(&ticket).await?;
        self.keep_response(&ticket, &reply);
        if let [response] = reply.responses.as_slice()
            && self.is_golden(step)
        {
            return self.compare(step, response.value(), response.subject(), &reply.entries);
        }
        let status = step.status.as_ref().filter(|_| reply.status.is_some());
        let Some((problem, member)) =
            self.problem(&reply, step.expect.as_ref(), status, step.silence, &step.headers)?
        else {
            self.pass(&step.proves);
            return self.capture(step, &responses_of(&reply, &ticket), &reply.entries);
        };
        for other in &step.otherwise {
            let is_off_http = other.status.is_some() && reply.status.is_none();
            if is_off_http
                || self
                    .problem(
                        &reply,
                        other.expect.as_ref(),
                        other.status.as_ref(),
                        other.silence,
                        &BTreeMap::new(),
                    )?
                    .is_some()
            {
                continue;
            }
            let proves = if other.proves.is_empty() { &step.proves } else { &other.proves };
            let explained =
                other.because.as_ref().map_or(problem.clone(), |because| format!("{problem}: {because}"));
            let at_most = match other.grade {
                Grade::Pass => {
                    self.pass(proves);
                    return Ok(());
                }
                Grade::Untested => {
                    return Err(Skip::inconclusive(other.because.clone().unwrap_or(problem)).into());
                }
                Grade::Advice => Level::Advice,
                Grade::Should => Level::Should,
                Grade::Fail => Level::Must,
            };
            return self.fail(proves, at_most, explained, &reply.entries, member);
        }
        let first_member = member.clone();
        self.fail(&step.proves, Level::Must, problem, &reply.entries, member)?;
        if !self.stage.case.is_users() {
            return if step.capture.is_empty() { Ok(()) } else { Err(Stop::Failed) };
        }
        let response = responses_of(&reply, &ticket);
        if let Some(source) = step.expect.as_ref().filter(|_| !reply.responses.is_empty()) {
            for mismatch in self.compile(source)?.mismatches(Some(&response)) {
                if mismatch.path.len() > 1 && mismatch.path != first_member {
                    self.fail(&[], Level::Must, mismatch.describe(), &reply.entries, mismatch.path)?;
                }
            }
        }
        self.capture_what_is_there(step, &response);
        Ok(())
    }

    /// The message that the step names, or whose id its pattern spells out, or else the last.
    fn ticket_for(&mut self, step: &Step) -> Result<Ticket, Stop> {
        let id = step.expect.as_ref().and_then(|pattern| pattern.get("id")).filter(|_| step.to.is_none());
        if let Some(id @ Pattern::Equal(_)) = id.map(|id| self.compile(id)).transpose()?
            && let Some((_, ticket)) =
                self.tickets.iter().rfind(|(_, sent)| id.mismatch(sent.message().get("id")).is_none())
        {
            return Ok(ticket.clone());
        }
        self.ticket(step.to.as_deref())
    }

    fn compile(&mut self, source: &Value) -> Result<Pattern, Stop> {
        Pattern::compile(source, Some(&self.variables)).map_err(|cause| self.mistake(cause))
    }

    fn problem(
        &mut self,
        reply: &Reply,
        body: Option<&Value>,
        status: Option<&Value>,
        silence: bool,
        headers: &BTreeMap<String, Value>,
    ) -> Result<Option<Problem>, Stop> {
        let instead = |expected: String| {
            Ok(Some((format!("expected {expected}, got {}", reply.summary()), Vec::new())))
        };
        if let Some(status) = status.map(|status| self.compile(status)).transpose()?
            && let Some(got) = reply.status.filter(|got| !status.matches(&(*got).into()))
        {
            return Ok(Some((format!("expected status {}, got {got}", status.describe()), Vec::new())));
        }
        for (name, pattern) in headers.iter().filter(|_| reply.status.is_some()) {
            let pattern = if pattern.is_number() {
                Pattern::Equal(template::as_text(pattern).into())
            } else {
                self.compile(pattern)?
            };
            if let Some(mismatch) = pattern.mismatch(reply.headers.get(name).map(Value::from).as_ref()) {
                return Ok(Some((format!("header {name}: {}", mismatch.describe()), Vec::new())));
            }
        }
        if silence && !reply.responses.is_empty() && !reply.is_http_refusal() {
            return instead("no response".to_owned());
        }
        let Some(pattern) = body.map(|body| self.compile(body)).transpose()? else { return Ok(None) };
        let is_batch = matches!(pattern, Pattern::Items(_) | Pattern::Contains(_) | Pattern::Each(_));
        let got = if is_batch {
            reply.responses.iter().map(|response| response.value().clone()).collect()
        } else {
            reply.value().clone()
        };
        match pattern.mismatch(Some(&got).filter(|_| !reply.responses.is_empty())) {
            None => Ok(None),
            Some(Mismatch { path, found: None, .. })
                if path.len() <= 1 && path.iter().all(|member| member != "id") =>
            {
                instead(wanted_reply(&pattern))
            }
            Some(mismatch) => Ok(Some((mismatch.describe(), mismatch.path))),
        }
    }

    async fn expect_own_message(&mut self, step: &Step, source: &Value) -> Result<(), Stop> {
        let pattern = self.compile(source)?;
        let method = self.compile(&source["method"])?;
        let taken = &self.taken;
        let untaken = |peer: &Peer, is_wanted: &dyn Fn(&Value) -> bool| {
            let is_new = |message: &&Message| !taken.contains(&(message.entry.seq, message.index));
            peer.heard().filter(is_new).find(|message| is_wanted(message.value())).cloned()
        };
        let deadline = Instant::now() + self.stage.wait_for(&Ticket::default());
        self.stage
            .peer
            .wait_until(deadline, |peer| untaken(peer, &|message| pattern.matches(message)).is_some())
            .await;

        if let Some(message) = untaken(self.stage.peer, &|message| pattern.matches(message)) {
            self.taken.push((message.entry.seq, message.index));
            self.pass(&step.proves);
            return self.capture(step, message.value(), std::slice::from_ref(&message.entry));
        }
        let nearest = untaken(self.stage.peer, &|message| method.matches(&message["method"]));
        if let Some(message) = nearest.as_ref().filter(|_| self.is_golden(step)) {
            self.taken.push((message.entry.seq, message.index));
            return self.compare(
                step,
                message.value(),
                message.method(),
                std::slice::from_ref(&message.entry),
            );
        }
        self.stage.alive().await?;
        let mut entries: Vec<Entry> =
            self.tickets.last().map(|(_, ticket)| ticket.frames.clone()).unwrap_or_default();
        entries.extend(nearest.iter().map(|message| message.entry.clone()));
        let (problem, member) = match nearest.and_then(|message| pattern.mismatch(Some(message.value()))) {
            Some(mismatch) => (mismatch.describe(), mismatch.path),
            None => (format!("no message with the method {} came", method.describe()), Vec::new()),
        };
        self.fail(&step.proves, Level::Must, problem, &entries, member)?;
        Err(Stop::Failed)
    }
}

/// The response, or all of them if a batch was sent.
fn responses_of(reply: &Reply, ticket: &Ticket) -> Value {
    match ticket.message() {
        Value::Array(_) => reply.responses.iter().map(|response| response.value().clone()).collect(),
        _ => reply.value().clone(),
    }
}

/// A pattern for a response, in the words of `Reply::summary`.
fn wanted_reply(pattern: &Pattern) -> String {
    let member = |pattern: &'_ Pattern, name: &str| match pattern {
        Pattern::Members(members) => {
            members.iter().position(|(key, inner)| key == name && !matches!(inner, Pattern::Absent))
        }
        _ => None,
    };
    let Pattern::Members(members) = pattern else { return pattern.describe() };
    match (member(pattern, "error").map(|index| &members[index].1), member(pattern, "result")) {
        (Some(error @ Pattern::Members(inner)), _) => member(error, "code")
            .map_or("an error".to_owned(), |index| format!("error {}", inner[index].1.describe())),
        (Some(_), _) => "an error".to_owned(),
        (None, Some(_)) => "a result".to_owned(),
        (None, None) => pattern.describe(),
    }
}
