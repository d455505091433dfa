//! Waiting for a reply. Every wait goes through here, so a dead or silent server is dealt with in one way.

use std::time::Duration;

use tokio::time::Instant;

use super::{Stop, ending::frame_is};
use crate::{
    case::{Skip, format::Input},
    engine::{CaseContext, LONG_WAIT_TIMEOUTS},
    judge::{Event, Frame, unanswered::Lost},
    peer::client::{Ending, Reply, SentHandle},
    spec::{Transport, wire::CloseReason},
};

/// WebSocket: protocol error, unsupported data, invalid payload, policy violation, too big.
const REFUSING_CLOSE_CODES: [u16; 5] = [1002, 1003, 1007, 1008, 1009];

impl CaseContext<'_> {
    pub fn wait_for(&self, handle: &SentHandle) -> Duration {
        let wait = self.timeouts.wait(handle.message());
        // On a bare connection the server may have yet to start.
        let start_up = match self.inventory.opening.reply.entries.last() {
            Some(entry) if !self.is_open => entry.at * 4,
            _ => Duration::ZERO,
        };
        // A tool gets the time that it is known to take, whether or not it reports progress. So does
        // whatever follows its call, since a server may do one thing at a time.
        let called = self.peer.called_tools().iter().filter_map(|name| self.inventory.first_calls.get(name));
        let slowest = called.map(|first_call| first_call.duration).max().unwrap_or_default();
        wait + start_up + slowest * 2
    }

    /// The reply to `handle`, or why the case cannot go on.
    pub async fn reply(&mut self, handle: &SentHandle) -> Result<Reply, Stop> {
        let wait = self.wait_for(handle);
        let mut waited = self.timeouts.wait(handle.message());
        let mut reply = self.peer.reply(handle, wait).await;
        if reply.ending == Ending::TimedOut
            && self.has_only_valid_input()
            && let Some(long_wait) = self.timeouts.long_wait(handle.message())
        {
            reply = self.peer.reply(handle, long_wait.saturating_sub(wait)).await;
            waited = long_wait;
        }
        self.peer.adopt_session(&reply);
        if reply.ending == Ending::Silent
            && handle.is_plain_request()
            && reply.status.is_some_and(|status| status < 300)
        {
            // The response may have gone to another stream.
            self.peer
                .wait_until(Instant::now() + Duration::from_millis(300), |peer| peer.is_answered(handle))
                .await;
            reply = self.peer.reply_so_far(handle, Ending::Silent);
        }
        self.check_session(handle, &reply).await?;
        match (reply.ending, reply.status) {
            (_, Some(status @ (429 | 503))) => {
                let reason = if handle.may_have_effect {
                    format!(
                        "the server answered status {status} to a request that may have had an effect, so it was not sent again"
                    )
                } else {
                    format!("the server kept answering status {status}")
                };
                self.outcome.is_turned_away = true;
                Err(Skip::untested(reason).into())
            }
            (_, Some(status @ (401 | 403))) if !handle.is_crafted => {
                self.inventory.auth_state.note_refusal(handle.message(), status);
                Err(Skip::untested(format!(
                    "the server answered status {status}; `mcp-conform login` or -H supplies credentials"
                ))
                .into())
            }
            (Ending::Silent, Some(200..300)) if handle.is_plain_request() => {
                Err(self.lose(&reply, Lost::EmptyReply, false))
            }
            (Ending::Silent, Some(status @ 300..=399)) if handle.is_plain_request() && !handle.is_crafted => {
                Err(self.lose(&reply, Lost::Redirected(status), false))
            }
            (Ending::Answered | Ending::Silent, _) => {
                self.await_stderr_of_failure(&reply).await;
                Ok(reply)
            }
            (Ending::StillWorking, _) => {
                self.peer.cancel(handle);
                self.is_spent = true;
                Err(Skip::untested(
                    "a request was still reporting progress after three timeouts; --timeout waits longer",
                )
                .into())
            }
            (Ending::TimedOut, _) => Err(self.time_out(handle, &reply, waited).await),
            (Ending::Closed, _) => {
                let loss = self.lose(&reply, Lost::Disconnected, false);
                Err(if self.has_refused_by_closing(handle).await {
                    Skip::inconclusive("the server refused the input by closing the connection").into()
                } else {
                    loss
                })
            }
        }
    }

    async fn time_out(&mut self, handle: &SentHandle, reply: &Reply, waited: Duration) -> Stop {
        let timeout = self.timeouts.timeout();
        let what =
            if handle.is_plain_request() { "no response came" } else { "the server answered nothing more" };
        let limit = if waited > timeout {
            format!("{LONG_WAIT_TIMEOUTS} times --timeout")
        } else {
            "--timeout".to_owned()
        };
        let mut problem =
            format!("{what} within {} ({limit})", humantime::format_duration(waited.max(timeout)));
        if !self.peer.unterminated().is_empty() {
            problem += match self.peer.transport() {
                Transport::Stdio => "; the last output has no line break after it",
                _ => "; the last event has no blank line after it",
            };
        }
        let mut stop = self.lose(reply, Lost::Unresponsive(problem), waited < timeout);
        self.peer.cancel(handle);
        if let Stop::Lost(loss) = &mut stop {
            let is_valid = self.has_only_valid_input();
            loss.is_unexplored = loss.is_tentative && is_valid && !self.timeouts.has_hung(handle.message());
            loss.is_survived =
                self.peer.probe(timeout.min(Duration::from_secs(1))).await.ending == Ending::Answered;
            self.timeouts.note_timeout(handle.message(), waited, is_valid && !loss.is_survived);
        }
        stop
    }

    /// Whether a lost connection was the transport's own way of refusing, by a server that lives on.
    async fn has_refused_by_closing(&mut self, handle: &SentHandle) -> bool {
        let is_large = self.case.script.input == Input::Large;
        let Some(Event::Closed { reason }) = self.peer.closed().map(|entry| &*entry.event) else {
            return is_large && handle.frames.iter().any(|sent| frame_is(sent, Frame::is_large));
        };
        let has_refusing_code = match reason {
            CloseReason::WebSocketClosed(code) => {
                code.is_some_and(|code| REFUSING_CLOSE_CODES.contains(&code))
            }
            CloseReason::WebSocketBroke(_) => false,
            CloseReason::Exited(_) | CloseReason::Other(_) => return false,
        };
        let is_refusal = is_large
            || self.peer.sent().iter().any(|sent| frame_is(sent, |frame| !frame.is_utf8))
            || self.has_invalid_input() && has_refusing_code;
        is_refusal && self.reopen(self.peer.profile.clone()).await.is_ok()
    }
}
