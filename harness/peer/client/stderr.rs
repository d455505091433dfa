//! Tells which part of the server's stderr came during which call.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;

use super::Peer;
use crate::{
    judge::{Entry, Event, Seq, Violation},
    spec::{Role, Transport},
};

const MAX_CALLS: usize = 2_000;
/// What one connection may spend waiting for logs, however many of its calls fail.
const MAX_WAITING: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct StderrPositions {
    /// Oldest first.
    calls: VecDeque<Call>,
    waited: Duration,
}

/// Something that we sent, and how far stderr had got by then.
struct Call {
    seq: Seq,
    /// Tells it from the entry with the same `seq` on an earlier connection.
    at: Duration,
    position: u64,
    /// It is a probe, a poll or an answer, and so part of the call before it.
    is_follow_up: bool,
}

impl Peer {
    /// To be called before `entry` leaves.
    pub(super) fn note_stderr_position(&mut self, entry: &Entry) {
        // What a stdio server writes as it starts belongs to the first request, however soon that is sent.
        let is_first = entry.seq == 0 && self.transport() == Transport::Stdio;
        let position = if is_first { 0 } else { self.link.stderr_position() };
        let call = Call { seq: entry.seq, at: entry.at, position, is_follow_up: self.is_follow_up(entry) };
        if self.stderr.calls.len() == MAX_CALLS {
            self.stderr.calls.pop_front();
        }
        self.stderr.calls.push_back(call);
    }

    fn is_follow_up(&self, entry: &Entry) -> bool {
        let message = entry.event.frame().and_then(|frame| frame.json.as_ref().ok());
        message.is_some_and(|message| {
            message["method"] == self.profile.probe
                || message["params"].get("taskId").is_some()
                || message.get("result").or(message.get("error")).is_some()
        })
    }

    /// What the server wrote from the last call among `entries` until we sent the next after them.
    pub fn stderr_during(&self, entries: &[Entry]) -> String {
        let calls = &self.stderr.calls;
        let Some(last) = entries.last() else { return String::new() };
        let sent: Vec<&Entry> = entries
            .iter()
            .filter(|entry| matches!(*entry.event, Event::Frame { from: Role::Client, .. }))
            .collect();
        let first = match sent.iter().rfind(|entry| !self.is_follow_up(entry)).or(sent.first()) {
            Some(entry) => calls.iter().rfind(|call| (call.seq, call.at) == (entry.seq, entry.at)),
            // The server spoke unasked, so the call is the one that was running.
            None => {
                let mut earlier = calls.iter().filter(|call| call.seq <= last.seq);
                let mut of_case = earlier.clone().filter(|call| call.seq >= self.recent.first_seq);
                of_case.clone().rfind(|call| !call.is_follow_up).or(of_case.next()).or(earlier.next_back())
            }
        };
        let Some(first) = first else { return String::new() };
        let next = calls.iter().find(|call| call.seq > last.seq && !call.is_follow_up);
        self.link.stderr_between(
            first.position,
            next.map_or_else(|| self.link.stderr_position(), |it| it.position),
        )
    }

    /// What the server has written since the case began to send.
    pub fn stderr_of_case(&self) -> String {
        self.stderr_since(self.stderr.calls.iter().find(|call| call.seq >= self.recent.first_seq))
    }

    /// The last words of a server that has died. It may have said them just before the call that found it dead.
    pub fn stderr_at_death(&self, entries: &[Entry]) -> String {
        let before_case = self.stderr.calls.iter().rfind(|call| call.seq < self.recent.first_seq);
        let spans = [self.stderr_during(entries), self.stderr_of_case(), self.stderr_since(before_case)];
        spans.into_iter().find(|text| !text.trim().is_empty()).unwrap_or_default()
    }

    fn stderr_since(&self, call: Option<&Call>) -> String {
        call.map_or_else(String::new, |call| {
            self.link.stderr_between(call.position, self.link.stderr_position())
        })
    }

    /// Gives each of `violations` the stderr of its own call.
    pub fn add_stderr<'a>(&self, violations: impl IntoIterator<Item = &'a mut Violation>) {
        for violation in violations.into_iter().filter(|violation| violation.stderr.is_none()) {
            violation.stderr = Some(self.stderr_during(&violation.entries));
        }
    }

    /// Waits until stderr has been silent for `quiet`, since a server may log an error after it has answered.
    pub async fn await_stderr(&mut self, quiet: Duration) {
        while self.link.has_stderr() && self.closed.is_none() && self.stderr.waited < MAX_WAITING {
            let position = self.link.stderr_position();
            self.stderr.waited += quiet;
            self.wait_until(Instant::now() + quiet, |_| false).await;
            if self.link.stderr_position() == position {
                break;
            }
        }
    }
}
