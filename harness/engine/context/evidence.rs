//! Gives each violation of a case what its reader needs beside the faulty message.

use std::time::Duration;

use crate::{
    engine::{CaseContext, Outcome},
    judge::{Entry, Event, Violation},
    peer::client::Reply,
};

/// Many servers log an error just after they have answered with it. Without a pause, the next call would get it.
const QUIET_AFTER_FAILURE: Duration = Duration::from_millis(20);
const QUIET_AFTER_FINDING: Duration = Duration::from_millis(100);

impl CaseContext<'_> {
    /// Whether the case runs the author's own handlers, which may log a stack.
    fn runs_handlers(&self) -> bool {
        (self.case.names_subjects() || self.case.is_users()) && self.has_only_valid_input()
    }

    pub(super) async fn await_stderr_of_failure(&mut self, reply: &Reply) {
        let has_failed = !reply.responses.is_empty() && !reply.is_success() && !reply.is_pending();
        if has_failed && self.runs_handlers() {
            self.peer.await_stderr(QUIET_AFTER_FAILURE).await;
        }
    }

    pub(super) async fn await_stderr_of_finding(&mut self) {
        let has_finding =
            self.verdicts.violations().chain(&self.outcome.concluded.violations).next().is_some();
        if has_finding && self.runs_handlers() {
            self.peer.await_stderr(QUIET_AFTER_FINDING).await;
        }
    }

    pub(super) fn complete_evidence(&self, outcome: &mut Outcome) {
        outcome.stderr = self.peer.stderr();
        if let Some(loss) = outcome.loss.as_mut().filter(|loss| loss.is_death) {
            loss.violation.stderr = Some(self.peer.stderr_at_death(&loss.violation.entries));
        }
        let loss = outcome.loss.as_mut().map(|loss| &mut loss.violation);
        for violation in outcome.concluded.violations.iter_mut().chain(loss) {
            self.peer.add_stderr([&mut *violation]);
            if self.case.is_users() {
                self.add_conversation(violation);
            }
        }
    }

    /// A step of a user's case may fail because of any step before it.
    fn add_conversation(&self, violation: &mut Violation) {
        let Some(offending) = violation.entries.pop() else { return };
        let is_told = |entry: &&Entry| {
            matches!(
                *entry.event,
                Event::Frame { .. } | Event::HttpRequest { .. } | Event::HttpResponse { .. }
            ) && self.steps_end.is_none_or(|end| entry.seq < end)
        };
        for entry in self.peer.transcript_of_case().filter(is_told) {
            if entry.seq < offending.seq {
                violation.citing(entry);
            } else if entry.seq > offending.seq {
                violation.later_entries.push(entry.clone());
            }
        }
        violation.entries.push(offending);
    }
}
