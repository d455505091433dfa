//! How a case ends: with a sign of life, or with a lost server and the rule that this breaks.

use serde_json::Value;

use super::Stop;
use crate::{
    case::{Skip, format::Input},
    engine::{CaseContext, Loss, Outcome},
    judge::{
        Entry, Event, Frame, Message, Violated, Violation,
        unanswered::{Lost, Provocation, SURVIVES_INVALID_INPUT},
    },
    peer::client::{Ending, Reply},
    spec::{Level, RequirementId, Role, rule, wire::Resend},
};

const MAX_FAILURES: usize = 8;
const MAX_SHOWN_ARGUMENTS: usize = 300;
const MALFORMED_ERROR: [RequirementId; 3] = [
    rule!("jsonrpc/error-code-integer"),
    rule!("jsonrpc/error-has-code-and-message"),
    rule!("jsonrpc/result-xor-error"),
];

impl CaseContext<'_> {
    /// Ends every case with a sign of life, so that harm is put down to the case that did it.
    pub async fn conclude(&mut self) -> Result<(), Stop> {
        if !self.is_open || self.peer.sent().is_empty() {
            return Ok(());
        }
        self.steps_end = Some(self.peer.next_seq());
        self.peer.end_tasks().await;
        self.alive().await?;
        self.await_stderr_of_finding().await;
        if self.has_invalid_input() {
            self.pass(SURVIVES_INVALID_INPUT);
        }
        Ok(())
    }

    pub fn into_outcome(mut self, result: Result<(), Stop>) -> Outcome {
        let mut outcome = std::mem::take(&mut self.outcome);
        match result {
            Ok(()) | Err(Stop::Failed) => {}
            Err(Stop::Skipped(skip)) => outcome.skip = Some(skip),
            Err(Stop::Lost(loss)) => outcome.loss = Some(*loss),
            Err(Stop::Forbidden(tool)) => {
                let reason = if self.inventory.policy.filter.allows(&tool) {
                    format!("the tool policy forbids calling {tool}; --allow-tool NAME permits it")
                } else {
                    format!("the config file excludes the tool {tool}")
                };
                outcome.skip = Some(Skip::untested(reason));
            }
            Err(Stop::Expired(violation)) => {
                (outcome.has_expired, outcome.session_refusal) = (true, Some(*violation))
            }
            Err(Stop::SessionRefused(violation)) => outcome.session_refusal = Some(*violation),
        }
        outcome.is_spent = self.is_spent || outcome.loss.is_some() || outcome.session_refusal.is_some();
        outcome.observed.merge(self.peer.take_evidence());
        if self.expects_large_replies
            && let Some(unread) = outcome.observed.violations.iter().find(|seen| seen.is_past_limit())
        {
            // The case asked for much, so the server has no fault, and is not lost either.
            outcome.skip = Some(Skip::untested(unread.why_unjudged()));
            outcome.loss = None;
            outcome.observed.violations.retain(|seen| !seen.is_past_limit());
        }
        outcome.concluded.merge(self.verdicts.take());
        // A reply that we did not read is not one that never came.
        let is_unread = |seen: &&Violation| seen.is_past_limit() || seen.is_unreadable_reply();
        let unread = outcome.observed.violations.iter().find(is_unread);
        if let Some((loss, unread)) = outcome.loss.as_mut().zip(unread) {
            loss.violation = Violation { count: 0, ..unread.clone() };
            (loss.is_death, loss.is_tentative) = (false, false);
        }
        if let Some(unread) = unread {
            outcome.concluded.violations.clear();
            outcome.skip = Some(Skip::untested(unread.why_unjudged()));
        }
        // What a monitor has said of the same message is not said twice, and a malformed error has no
        // code to be right or wrong.
        let last_of = |violation: &Violation| violation.entries.last().map(|entry| entry.seq);
        outcome.concluded.violations.retain(|own| {
            let explains = |seen: &Violation| {
                seen.requirement == own.requirement && seen.level >= own.level
                    || seen.requirement.is_one_of(&MALFORMED_ERROR)
            };
            self.case.is_users()
                || !outcome
                    .observed
                    .violations
                    .iter()
                    .any(|seen| last_of(seen) == last_of(own) && explains(seen))
        });
        let is_throttle = |entry: &Entry| {
            matches!(*entry.event, Event::HttpResent { resend: Resend::Throttled { .. }, .. })
        };
        outcome.was_throttled = outcome.is_turned_away || self.peer.transcript_of_case().any(is_throttle);
        outcome.failures = self.peer.failures().take(MAX_FAILURES).map(Message::truncated).collect();
        outcome.called_tools = self.peer.take_called_tools();
        outcome.has_written = outcome.called_tools.iter().any(|tool| self.peer.may_write(tool));
        if outcome.loss.is_some()
            || !outcome.observed.violations.is_empty()
            || !outcome.concluded.violations.is_empty()
        {
            self.complete_evidence(&mut outcome);
        }
        outcome.inventory = Some(self.inventory);
        outcome
    }

    pub fn has_only_valid_input(&self) -> bool {
        self.case.script.input == Input::Valid && !self.has_invalid_input()
    }

    pub(super) fn has_invalid_input(&self) -> bool {
        self.case.script.input == Input::Invalid || self.peer.has_sent_invalid_input()
    }

    pub(super) fn lose(&mut self, reply: &Reply, lost: Lost, is_tentative: bool) -> Stop {
        let sent = self.peer.sent();
        let mut entries: Vec<Entry> =
            sent[sent.len().saturating_sub(4)..].iter().chain(&reply.entries).cloned().collect();
        entries.sort_by_key(|entry| entry.seq);
        entries.dedup_by_key(|entry| entry.seq);
        // What was sent after the end is beside the point.
        let end = entries.iter().position(|entry| matches!(*entry.event, Event::Closed { .. }));
        entries.truncate(end.map_or(entries.len(), |end| end + 1));
        let lost = match entries.last().and_then(Lost::at) {
            Some(recorded) if lost.is_death() || matches!(recorded, Lost::Closed(_)) => recorded,
            _ => lost,
        };
        let is_request = |entry: &Entry| !self.is_probe(entry) && message_of(entry).get("id").is_some();
        let provocation = if !self.has_invalid_input() {
            Provocation::None
        } else if !self.peer.has_sent_invalid_input()
            && reply.responses.is_empty()
            && reply.entries.iter().any(is_request)
        {
            Provocation::WrongParams
        } else {
            Provocation::Malformed
        };
        let mut violation = lost.violation(provocation, self.inventory.revision, &self.subject_of(&entries));
        if let Some(blamed) = self.blame {
            (violation.requirement, violation.level) = (blamed.into(), blamed.row().level);
        } else if self.case.is_users() && provocation != Provocation::None {
            (violation.requirement, violation.level) = (Violated::Case(self.case.id.clone()), Level::Must);
        }
        let call = reply.entries.iter().map(message_of).find(|message| message["method"] == "tools/call");
        if let Some(call) = call.filter(|_| provocation == Provocation::None && lost.is_death()) {
            let arguments = call["params"]["arguments"].to_string();
            if arguments.len() <= MAX_SHOWN_ARGUMENTS {
                violation.message = format!("on a call with {arguments}, {}", violation.message);
            }
        }
        violation.entries = entries;
        violation.is_general = true;
        Stop::Lost(Box::new(Loss {
            violation,
            is_tentative,
            is_unexplored: false,
            is_death: reply.ending == Ending::Closed,
            is_survived: reply.ending == Ending::Silent,
        }))
    }

    pub fn violation(
        &self,
        requirement: Violated,
        level: Level,
        message: String,
        entries: &[Entry],
    ) -> Violation {
        Violation {
            entries: entries.to_vec(),
            ..Violation::new(
                requirement,
                level,
                self.inventory.revision,
                Role::Server,
                &self.subject_of(entries),
                message,
            )
        }
    }

    fn is_probe(&self, entry: &Entry) -> bool {
        message_of(entry)["method"] == self.peer.profile.probe
    }

    /// The case's subject, or else the method of the last thing sent that was not a mere probe.
    pub(super) fn subject_of(&self, entries: &[Entry]) -> String {
        let mut sent =
            entries.iter().filter(|entry| matches!(*entry.event, Event::Frame { from: Role::Client, .. }));
        let is_own = |entry: &&Entry| !self.is_probe(entry) && message_of(entry).get("result").is_none();
        let method = match sent.clone().rfind(is_own).or_else(|| sent.next_back()) {
            Some(entry) => message_of(entry)["method"].as_str().unwrap_or("malformed input"),
            None => self.inventory.transport.as_str(),
        };
        self.subject.clone().unwrap_or_else(|| method.to_owned())
    }
}

pub(super) fn frame_is(entry: &Entry, test: impl Fn(&Frame) -> bool) -> bool {
    entry.event.frame().is_some_and(test)
}

fn message_of(entry: &Entry) -> &Value {
    entry.event.frame().and_then(|frame| frame.json.as_ref().ok()).unwrap_or(&Value::Null)
}
