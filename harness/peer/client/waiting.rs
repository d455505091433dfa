//! Waiting for a reply, and showing that none is coming.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::{Ending, OutgoingMessage, Peer, Reply, SentHandle, receiving::Stream};
use crate::{
    judge::{Event, Message},
    spec::{Role, Transport, keys, wire::ExchangeEnd},
};

/// After later requests have been answered, the wait for a reply that is merely late.
const SILENCE_GRACE: Duration = Duration::from_millis(15);
/// The same, when requests went unanswered: to miss a late reply would be to accuse the server.
const UNANSWERED_GRACE: Duration = Duration::from_millis(300);
/// Progress extends the wait for a reply to at most this many timeouts.
const PROGRESS_EXTENSIONS: u32 = 3;
const MAX_RESUMPTIONS: u32 = 20;

impl Peer {
    /// Sends a request that cannot be a tool call, and waits for its reply.
    pub async fn ask(&mut self, method: &str, params: Value, wait: Duration) -> Reply {
        let request = self.request(method, params);
        let handle = self.send_harmless(&request);
        self.await_response(&handle, wait).await
    }

    /// Asks the profile's probe: any response shows that the server has got this far.
    pub async fn probe(&mut self, wait: Duration) -> Reply {
        self.ask(self.profile.probe, Value::Null, wait).await
    }

    /// The reply to anything at all. Where the protocol promises none, silence is shown by later
    /// requests being answered rather than by a timeout.
    pub async fn reply(&mut self, handle: &SentHandle, wait: Duration) -> Reply {
        if handle.is_plain_request() {
            return self.await_response(handle, wait).await;
        }
        if handle.exchange.is_some() {
            let is_over = |peer: &Self| {
                let stream = peer.stream(handle).cloned().unwrap_or_default();
                let is_endless = stream.head.is_some_and(|(_, headers)| headers.is_event_stream());
                stream.end.is_some() || is_endless && (handle.requests == 0 || peer.is_answered(handle))
            };
            let is_over = self.wait_until(Instant::now() + wait, is_over).await;
            let reply = self.reply_so_far(handle, if is_over { Ending::Silent } else { Ending::TimedOut });
            let may_answer_elsewhere = self.transport() == Transport::Sse || reply.headers.is_event_stream();
            if !is_over || !may_answer_elsewhere || reply.is_http_refusal() || handle.frames.is_empty() {
                return reply;
            }
        }
        // The second probe outlasts work that the server began beside the first.
        for _ in 0..2 {
            if !self.is_answered(handle) {
                let probe = self.probe(wait).await;
                if probe.ending != Ending::Answered {
                    return self.reply_so_far(
                        handle,
                        if probe.ending == Ending::Silent { Ending::Closed } else { probe.ending },
                    );
                }
            }
        }
        let grace = if handle.requests > 0 { UNANSWERED_GRACE } else { SILENCE_GRACE };
        self.wait_until(Instant::now() + grace, |peer| peer.is_answered(handle)).await;
        self.settle(handle);
        self.reply_so_far(handle, Ending::Silent)
    }

    /// HTTP requests may overtake each other; this waits until the server has taken one in.
    pub async fn await_status(&mut self, handle: &SentHandle) {
        self.await_statuses(std::slice::from_ref(handle), Instant::now() + self.limits().timeout).await;
    }

    pub async fn await_statuses(&mut self, handles: &[SentHandle], deadline: Instant) {
        self.wait_until(deadline, |peer| !handles.iter().any(|handle| peer.awaits_status(handle))).await;
    }

    fn awaits_status(&self, handle: &SentHandle) -> bool {
        self.stream(handle).is_some_and(|stream| stream.head.is_none() && stream.end.is_none())
    }

    /// Whether the HTTP response of `handle` has ended.
    pub fn has_ended(&self, handle: &SentHandle) -> bool {
        self.stream(handle).is_some_and(|stream| stream.end.is_some())
    }

    pub fn is_answered(&self, handle: &SentHandle) -> bool {
        self.responses(handle).count() >= handle.requests.max(1)
    }

    /// Whether there is nothing more to wait for.
    pub fn is_over(&self, handle: &SentHandle) -> bool {
        let has_ended =
            self.stream(handle).is_some_and(|stream| match (self.transport(), &stream.end, &stream.head) {
                (Transport::Sse, Some(_), Some((status, _))) => *status >= 300,
                (_, end, _) => end.is_some(),
            });
        self.is_answered(handle) || has_ended
    }

    /// The id of the latest event on the stream of `handle`.
    pub fn last_event_id(&self, handle: &SentHandle) -> Option<String> {
        self.stream(handle)?.last_event_id.clone()
    }

    /// The progress notifications that quote the token of `handle`, in whatever JSON type.
    pub fn progress_of<'a>(&'a self, handle: &'a SentHandle) -> impl Iterator<Item = &'a Message> {
        let text = |token: &Value| token.to_string().replace('"', "");
        let token = handle.message()["params"]["_meta"].get("progressToken").map(text);
        self.received().filter(move |message| {
            message.method() == "notifications/progress"
                && Some(text(&message.params()["progressToken"])) == token
        })
    }

    async fn await_response(&mut self, handle: &SentHandle, wait: Duration) -> Reply {
        let began = Instant::now();
        let mut deadline = began + wait;
        let mut current = handle.clone();
        let mut resumptions = 0;
        loop {
            let seen = self.next_seq();
            let has_progressed = |peer: &Self| {
                peer.received().last().is_some_and(|last| last.entry.seq >= seen)
                    && peer.progress_of(handle).any(|progress| progress.entry.seq >= seen)
            };
            let has_strays = |peer: &Self| peer.conversation().has_strays(Role::Client);
            let had_strays = has_strays(self);
            let until = if had_strays { deadline.min(Instant::now() + self.stray_grace()) } else { deadline };
            let is_news = |peer: &Self| {
                peer.is_over(&current) || has_progressed(peer) || has_strays(peer) != had_strays
            };
            let has_news = self.wait_until(until, is_news).await;

            if self.is_over(&current) {
                let resumed =
                    if resumptions < MAX_RESUMPTIONS { self.resume(&current, deadline).await } else { None };
                match resumed {
                    Some(resumed) => (current, resumptions) = (resumed, resumptions + 1),
                    None if self.is_answered(handle) && resumptions > 0 => {
                        self.hang_up(&current);
                        return self.reply_so_far(handle, Ending::Answered);
                    }
                    None => return self.reply_so_far(handle, Ending::Silent),
                }
            } else if has_progressed(self) {
                if began.elapsed() > wait * PROGRESS_EXTENSIONS {
                    return self.reply_so_far(handle, Ending::StillWorking);
                }
                deadline = Instant::now() + wait;
            } else if !has_news {
                self.settle(handle);
                if self.closed.is_some() || until == deadline {
                    return self.reply_so_far(handle, Ending::TimedOut);
                }
            }
        }
    }

    /// Once a server has answered under a wrong id, it is not waited on for long to correct itself.
    fn stray_grace(&self) -> Duration {
        if self.has_settled { SILENCE_GRACE * 3 } else { UNANSWERED_GRACE * 3 }
    }

    /// Takes a response with a foreign id, if there is one, for that of an unanswered request.
    fn settle(&mut self, handle: &SentHandle) {
        let is_due =
            handle.requests > 0 && !self.is_answered(handle) && self.conversation().has_strays(Role::Client);
        if is_due && let Some(request) = handle.frames.first() {
            self.take_event(Event::Settled { by: Role::Client, request: request.seq });
            self.has_settled |= self.is_answered(handle);
        }
    }

    /// Picks up a stream that a legacy server closed before its response, as a conforming client does.
    async fn resume(&mut self, handle: &SentHandle, deadline: Instant) -> Option<SentHandle> {
        let stream = self.stream(handle)?;
        if self.is_answered(handle)
            || self.revision().is_modern()
            || stream.end == Some(ExchangeEnd::Abandoned)
        {
            return None;
        }
        let event_id = stream.last_event_id.clone()?;
        let retry = Duration::from_millis(stream.retry_ms.unwrap_or(0)).min(self.limits().timeout);
        self.wait_until(deadline.min(Instant::now() + retry), |_| false).await;
        let resumed = self.resume_from(handle, &event_id);
        let stream = self.recent.streams.get_mut(&resumed.exchange?)?;
        (stream.last_event_id, stream.retry_ms) = (Some(event_id), Some((retry.as_millis() as u64).max(50)));
        Some(resumed)
    }

    /// Asks for the rest of the stream of `handle`. The new handle awaits the same response.
    pub fn resume_from(&mut self, handle: &SentHandle, event_id: &str) -> SentHandle {
        let get = self.send_harmless(
            OutgoingMessage::bodiless("GET").with_header(keys::LAST_EVENT_ID_HEADER, Some(event_id)),
        );
        SentHandle { exchange: get.exchange, ..handle.clone() }
    }

    /// What has come back by now; `otherwise` is the ending if that is no response on a live connection.
    pub fn reply_so_far(&self, handle: &SentHandle, otherwise: Ending) -> Reply {
        let responses: Vec<Message> = self.responses(handle).cloned().collect();
        let Stream { head, end, mut entries, .. } = self.stream(handle).cloned().unwrap_or_default();
        let is_broken = head.is_none() && matches!(end, Some(ExchangeEnd::HungUp | ExchangeEnd::Broken(_)));
        let ending = if !responses.is_empty() {
            Ending::Answered
        } else if is_broken || self.closed.is_some() && head.as_ref().is_none_or(|head| head.0 < 300) {
            Ending::Closed
        } else {
            otherwise
        };
        entries
            .retain(|entry| !matches!(*entry.event, Event::ExchangeEnded { end: ExchangeEnd::Complete, .. }));
        entries.extend(handle.frames.iter().chain(responses.iter().map(|response| &response.entry)).cloned());
        if ending == Ending::Closed {
            entries.extend(self.closed.clone());
        }
        entries.sort_by_key(|entry| entry.seq);
        entries.dedup_by_key(|entry| entry.seq);
        let (status, headers) = head.unzip();
        Reply { ending, responses, status, headers: headers.unwrap_or_default(), entries, outcome: None }
    }

    fn responses<'a>(&'a self, handle: &'a SentHandle) -> impl Iterator<Item = &'a Message> {
        handle.frames.iter().filter_map(|frame| self.recent.responses.get(&frame.seq)).flatten()
    }

    fn stream(&self, handle: &SentHandle) -> Option<&Stream> {
        self.recent.streams.get(&handle.exchange?)
    }
}
