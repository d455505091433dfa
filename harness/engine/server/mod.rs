//! The endpoint through which a case is played to a server.

mod comparing;
mod expecting;
mod polling;
mod recorded;
mod sending;

use std::time::Duration;

use super::{
    CaseContext, Stop,
    player::{self, Endpoint, Failure, Playback},
};
use crate::{
    case::{
        Skip,
        format::{Close, When},
        step::{Expectation, Sending, ServerAction, Step},
        template::{self, Variables},
    },
    inventory::LISTS,
    judge::{Seq, Violated, Violation},
    peer::client::{OutgoingMessage, SentHandle},
    spec::{RequirementId, Transport},
};

/// A busy machine takes up to 2 s to see a server out. One that is slow to start gets longer.
const EXIT_WAIT: Duration = Duration::from_secs(5);

struct ServerEndpoint<'s, 'a> {
    context: &'s mut CaseContext<'a>,
    playback: Playback,
    /// What was sent in this round, in order, under its name if it has one.
    handles: Vec<(Option<String>, SentHandle)>,
    /// The server's own messages that an expectation has taken.
    taken: Vec<(Seq, Option<usize>)>,
}

pub async fn play(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let case = context.case;
    let probe = context.peer.profile.probe;
    let list =
        LISTS.iter().map(|list| list.method).find(|method| context.inventory.listings.contains_key(method));
    let variables = Variables::from_iter([
        ("revision".to_owned(), context.inventory.revision.as_str().into()),
        ("probe".to_owned(), probe.into()),
        ("list".to_owned(), list.unwrap_or(probe).into()),
        ("item".to_owned(), context.item.clone()),
    ]);
    if let Some(subject) = &context.case.script.subject {
        context.subject =
            template::substitute(subject, Some(&variables)).ok().as_ref().map(template::as_text);
    }
    let playback = Playback::new(context.case, variables);
    let mut endpoint = ServerEndpoint { context, playback, handles: Vec::new(), taken: Vec::new() };
    recorded::prepare(&mut endpoint)?;
    player::play(&mut endpoint, case).await
}

impl Endpoint for ServerEndpoint<'_, '_> {
    fn playback(&mut self) -> &mut Playback {
        &mut self.playback
    }

    fn takes(&mut self, step: &Step) -> bool {
        if self.playback.index == 0 {
            self.handles.clear();
        }
        if let Some(session) = self.context.peer.session() {
            self.playback.variables.insert("session".to_owned(), session.into());
        }
        let inventory = &self.context.inventory;
        let is_about_http_alone =
            step.expectation().is_some_and(|it| it.wanted.body.is_none() && !it.wanted.silence);
        let is_met = |when: &When| {
            when.admits(inventory.revision, inventory.transport) && inventory.meets(when).is_ok()
        };
        step.when.as_ref().is_none_or(is_met) && (self.has_http() || !is_about_http_alone)
    }

    async fn send(&mut self, step: &Step, sending: &Sending) -> Result<(), Stop> {
        if let Some(until) = &sending.until {
            return polling::poll(self, step, sending, until).await;
        }
        for _ in 0..sending.times {
            sending::send(self, step, sending).await?;
        }
        Ok(())
    }

    async fn expect(&mut self, step: &Step, expectation: &Expectation) -> Result<(), Stop> {
        match &expectation.wanted.body {
            Some(source) if expectation.names_method() => {
                expecting::own_message(self, step, expectation, source).await
            }
            _ => expecting::reply(self, step, expectation).await,
        }
    }

    async fn expect_life(&mut self, step: &Step) -> Result<(), Stop> {
        self.context.blame = self.proven_by(&step.proves).first().copied();
        self.context.alive().await?;
        self.context.blame = None;
        self.judge(&step.proves, None)
    }

    async fn close(&mut self, step: &Step, close: Close) -> Result<(), Stop> {
        match (close, self.context.inventory.transport) {
            (Close::Stream, Transport::Http | Transport::Sse) => {
                let handle = self.handle(None)?;
                self.context.peer.hang_up(&handle);
                Ok(())
            }
            (Close::Session, Transport::Http) => {
                (self.context.is_open, self.context.is_spent) = (false, true);
                let handle = self.context.send(OutgoingMessage::bodiless("DELETE"))?;
                self.context.peer.await_status(&handle).await;
                self.handles.push((None, handle));
                Ok(())
            }
            (Close::Input, Transport::Stdio) => {
                self.context.conclude().await?;
                (self.context.is_open, self.context.is_spent) = (false, true);
                let start_up = self
                    .context
                    .inventory
                    .opening
                    .reply
                    .entries
                    .last()
                    .map(|entry| entry.at)
                    .unwrap_or_default();
                let wait = EXIT_WAIT.max(start_up * 2);
                let (has_exited, entry) = self.context.peer.exits_on_end_of_input(wait).await;
                if has_exited {
                    return self.judge(&step.proves, None);
                }
                let problem =
                    format!("the server was still running {} s after the end of its input", wait.as_secs());
                player::fail(self, &step.proves, problem, &[entry])
            }
            (_, transport) => {
                Err(Skip::not_applicable(format!("{transport} has nothing of that kind to close")).into())
            }
        }
    }

    async fn wait(&mut self, time: Duration) {
        self.context.linger(time).await;
    }

    async fn act(&mut self, step: &Step, action: &ServerAction) -> Result<(), Stop> {
        match action {
            ServerAction::Like(name) => comparing::expect_like(self, step, name).await,
            ServerAction::Answered => comparing::expect_all_answered(self, step).await,
            ServerAction::Cancel(name) => {
                let handle = self.handle(Some(name))?;
                self.context.peer.cancel(&handle);
                if let Some((_, handle)) =
                    self.handles.iter_mut().rfind(|(given, _)| given.as_ref() == Some(name))
                {
                    handle.is_response_optional = true;
                }
                Ok(())
            }
            // The peer has had it from the start, since a server may ask before its step is reached.
            ServerAction::Answer(_) => Ok(()),
        }
    }

    /// The case goes on to its other checks after a failure.
    fn judge(&mut self, proves: &[RequirementId], failure: Option<Failure>) -> Result<(), Stop> {
        if let Some(Failure { problem, .. }) = &failure
            && proves.is_empty()
        {
            return Err(Skip::untested(format!(
                "a step that prepares the check went otherwise: {}",
                problem.text
            ))
            .into());
        }
        for id in self.proven_by(proves) {
            match &failure {
                None => self.context.pass(id),
                Some(Failure { level, problem, entries }) => {
                    self.context.fail(id, &problem.text, entries).at_most(*level).in_member(&problem.member);
                }
            }
        }
        Ok(())
    }

    fn fail_users_case(&mut self, failure: &Failure, complete: impl FnOnce(&mut Violation)) {
        let requirement = Violated::Case(self.context.case.id.clone());
        let mut violation = self.context.violation(
            requirement,
            failure.level,
            failure.problem.text.clone(),
            &failure.entries,
        );
        complete(&mut violation);
        self.context.add(violation);
    }
}

impl ServerEndpoint<'_, '_> {
    fn has_http(&self) -> bool {
        matches!(self.context.inventory.transport, Transport::Http | Transport::Sse)
    }

    /// What was sent under `name`, or last.
    fn handle(&self, name: Option<&str>) -> Result<SentHandle, Stop> {
        match self.handles.iter().rfind(|(given, _)| name.is_none() || given.as_deref() == name) {
            Some((_, handle)) => Ok(handle.clone()),
            None => Err(Skip::not_applicable("a step refers to one that was skipped").into()),
        }
    }

    /// Those of `ids` that apply here. A user's case is no evidence about the specification.
    fn proven_by(&self, ids: &[RequirementId]) -> Vec<RequirementId> {
        ids.iter().copied().filter(|id| self.context.applies(*id) && !self.context.case.is_users()).collect()
    }
}
