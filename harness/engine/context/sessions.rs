//! What it means when an HTTP server refuses the session that it gave out.

use serde_json::Value;

use super::{SESSION_STAYS, Stop};
use crate::{
    engine::CaseContext,
    judge::{Entry, Violation},
    peer::client::{Ending, Reply, SentHandle},
    spec::Level,
};

/// A server that has refused a session is asked this often, to see whether it keeps to that.
const SESSION_PROBES: usize = 6;

impl CaseContext<'_> {
    /// Tells a session that has ended, which is the server's right, from one that is refused and then
    /// served again, as behind a balancer whose replicas share no sessions.
    pub(super) async fn check_session(&mut self, handle: &SentHandle, reply: &Reply) -> Result<(), Stop> {
        let is_not_found = self.peer.has_expired(reply);
        // The SDKs' examples refuse an unknown session with 400, and do not read the request's id.
        let is_unread =
            reply.responses.first().is_none_or(|it| it.value().get("id") != handle.message().get("id"));
        let is_suspect_400 = reply.status == Some(400)
            && is_unread
            && self.has_only_valid_input()
            && self.peer.session().is_some();
        if handle.is_crafted || !self.is_open || !(is_not_found || is_suspect_400) {
            return Ok(());
        }
        // A status that answers this very request may be about the request, and not about the session.
        let mut refusal = (is_not_found && is_unread && self.has_only_valid_input()).then(|| reply.clone());
        for _ in 0..SESSION_PROBES {
            let probe = self.peer.probe(self.timeouts.wait(&Value::Null)).await;
            if probe.status == reply.status && probe.error_code() != Some(-32601) {
                refusal = Some(probe);
            } else if probe.ending != Ending::Answered {
                break;
            } else if let Some(refusal) = &refusal
                && probe.result().is_some()
            {
                let problem = format!(
                    "the session was refused with status {}, and a later request in it was served",
                    refusal.status.unwrap_or_default()
                );
                let entries = [&refusal.entries[..], &probe.entries].concat();
                return Err(Stop::SessionRefused(Box::new(self.session_violation(problem, &entries))));
            }
        }
        match refusal {
            Some(refusal) if is_not_found => {
                let problem = "new sessions keep being refused with status 404".to_owned();
                Err(Stop::Expired(Box::new(self.session_violation(problem, &refusal.entries))))
            }
            _ => Ok(()),
        }
    }

    fn session_violation(&self, problem: String, entries: &[Entry]) -> Violation {
        Violation {
            subject: "session".to_owned(),
            ..self.violation(SESSION_STAYS.into(), Level::Must, problem, entries)
        }
    }
}
