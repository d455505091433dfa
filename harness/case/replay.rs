//! What the player does for a case that holds a real conversation.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    case::{
        Case, Skip,
        format::{Connection, Step},
        outcome::Stop,
        pattern::Pattern,
        player::Player,
        template::{self, Rendered},
    },
    golden::{Answer, Comparison, Transcriber, difference, volatile},
    judge::Entry,
    peer::{Reply, Ticket},
    redact::text::counted,
    spec::{Level, Transport, keys},
};

impl Case {
    /// The names that the case uses as `${env.NAME}`.
    pub fn environment(&self) -> BTreeSet<String> {
        let values = self.script.steps.iter().map(|step| &step.value).flat_map(|step| {
            let headers = step.http.iter().flat_map(|http| http.headers.values());
            [&step.request, &step.send, &step.raw, &step.answer, &step.expect]
                .into_iter()
                .flatten()
                .chain(headers)
        });
        values
            .flat_map(template::paths_in)
            .filter_map(|path| Some(path.strip_prefix("env.")?.to_owned()))
            .collect()
    }

    /// The user's case plays the handshake itself.
    fn opens_itself(&self) -> bool {
        self.is_users() && self.connection() == Connection::Bare
    }
}

impl Player<'_, '_> {
    /// Reads the environment, and hands the peer its answers: a server may ask before their steps are reached.
    pub(super) fn prepare(&mut self) -> Result<(), Stop> {
        let case = self.stage.case;
        let steps = || case.script.steps.iter().map(|step| &step.value);
        if case.opens_itself()
            && !steps().any(|step| {
                step.expects() || step.like.is_some() || step.answered || step.alive || step.close.is_some()
            })
        {
            return Err(Skip::not_applicable("it expects nothing").into());
        }
        let read = |name: String| match std::env::var(&name) {
            Ok(value) => Ok((name, Value::from(value))),
            Err(_) => Err(Skip::untested(format!("it needs the environment variable {name}"))),
        };
        let environment = case.environment().into_iter().map(read).collect::<Result<_, _>>()?;
        self.variables.insert("env".to_owned(), environment);
        for answer in steps().filter_map(|step| step.answer.as_ref()) {
            let answer = Rendered::new(answer, Some(&self.variables)).map_err(|cause| self.mistake(cause))?;
            self.stage.peer.answers.queued.push(answer.value);
        }
        Ok(())
    }

    /// Adds the era's envelope, in the name of the case's own client if it has one.
    pub(super) fn enveloped(&self, message: Value) -> Value {
        let is_signed = message["params"]["_meta"].get(keys::CLIENT_INFO).is_some();
        let mut message = self.stage.peer.enveloped(message);
        let signature = message.pointer_mut("/params/_meta").and_then(|meta| meta.get_mut(keys::CLIENT_INFO));
        if let Some((signature, info)) =
            signature.filter(|_| !is_signed).zip(self.stage.case.script.client_info.as_ref())
        {
            *signature = info.clone().into();
        }
        message
    }

    /// Does what a transport needs around a handshake that the case spells out.
    pub(super) async fn follow_handshake(&mut self, ticket: &Ticket) -> Result<(), Stop> {
        if !self.stage.case.opens_itself() || !ticket.message().is_object() {
            return Ok(());
        }
        match ticket.message()["method"].as_str() {
            // Later requests need its session, however soon the case sends them.
            Some("initialize")
                if self.stage.survey.transport != Transport::Stdio
                    && ticket.is_plain_request()
                    && !ticket.is_crafted =>
            {
                self.stage.reply(ticket).await?;
            }
            Some("notifications/initialized") => self.stage.peer.listen(),
            _ => {}
        }
        Ok(())
    }

    /// Lets later steps quote the response to a named request.
    pub(super) fn keep_response(&mut self, ticket: &Ticket, reply: &Reply) {
        let seq = |ticket: &Ticket| ticket.frames.first().map(|entry| entry.seq);
        let name =
            self.tickets.iter().rfind(|(_, sent)| seq(sent) == seq(ticket)).and_then(|(name, _)| *name);
        let Some(Value::Object(variable)) = name.and_then(|name| self.variables.get_mut(name)) else {
            return;
        };
        let Some(result) = reply.result() else { return };
        variable.insert("result".to_owned(), result.clone());
        variable.insert(
            "uuids".to_owned(),
            volatile::uuids(&result.to_string()).map(|uuid| uuid.as_str()).collect(),
        );
    }

    /// Whether the step's pattern is held against a message by `compare`.
    pub(super) fn is_golden(&self, step: &Step) -> bool {
        let case = self.stage.case;
        (case.script.exact || case.golden.is_blessing)
            && case.is_users()
            && step.expect.as_ref().is_some_and(|source| source.is_object() && difference::is_plain(source))
            && step.status.is_none()
            && step.headers.is_empty()
            && step.otherwise.is_empty()
    }

    /// Fails with every difference or, when blessing, notes the message and goes on.
    pub(super) fn compare(
        &mut self,
        step: &Step,
        message: &Value,
        subject: &str,
        entries: &[Entry],
    ) -> Result<(), Stop> {
        let (case, source) = (self.stage.case, step.expect.as_ref().unwrap_or_default());
        Pattern::compile(source, Some(&self.variables)).map_err(|cause| self.mistake(cause))?;
        let mut transcriber = Transcriber::new(case.golden.secrets.clone());
        transcriber.learn_secrets(message);
        let comparison =
            Comparison { variables: &self.variables, transcriber: &transcriber, is_exact: case.script.exact };
        let (_, differences) = comparison.revise(source, message);
        let hand_written =
            differences.iter().find(|difference| difference.is_hand_written(case.script.exact));
        if case.golden.is_blessing && hand_written.is_none() {
            let used = template::variables_in(source).into_iter();
            let variables =
                used.filter_map(|name| Some((name.clone(), self.variables.get(&name)?.clone()))).collect();
            let index = case.script.steps.iter().position(|known| std::ptr::eq(&known.value, step));
            case.golden.note(index.unwrap_or_default(), Answer { message: message.clone(), variables });
            return self.capture(step, message, entries);
        }
        let Some(first) = hand_written.or(differences.first()) else {
            return self.capture(step, message, entries);
        };
        let mut reported = BTreeSet::new();
        let advice = match hand_written {
            Some(_) => "--bless leaves a hand-written pattern alone",
            None => "--bless takes the new answer",
        };
        let problem = format!(
            "`{subject}` differs in {} (- expected, + now; {advice})\n{}",
            counted(differences.len(), "place"),
            difference::describe(&differences)
        );
        for difference in [first].into_iter().chain(&differences) {
            if reported.insert(&difference.path) {
                self.fail(&[], Level::Must, problem.clone(), entries, difference.path.clone())?;
            }
        }
        self.capture_what_is_there(step, message);
        Ok(())
    }
}
