//! How the scripted server's messages reach the client, and the transcript.

use std::collections::HashMap;

use bytes::Bytes;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::{
    conversations::{ConversationId, Conversations},
    input::{Body, Outlet, PipeId, Response},
    relay,
};
use crate::{
    judge::{Entry, Event},
    spec::{
        Revision, Role, Transport, keys,
        wire::{ExchangeEnd, ExchangeId, Headers, SseEvent},
    },
};

/// The `retry` of a stream that the server closes early, in milliseconds.
const RETRY: u64 = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReplyChannel {
    Exchange(ExchangeId),
    Pipe(PipeId),
}

/// A request of the client's that has no response yet.
#[derive(Clone)]
pub struct Call {
    pub conversation: ConversationId,
    pub route: ReplyChannel,
    pub message: Value,
}

/// The server's side of an HTTP exchange that has not ended.
pub struct OpenReply {
    pub conversation: ConversationId,
    /// The stream ends with the last of these responses.
    pub unanswered: usize,
    pub takes_stream: bool,
    headers: Headers,
    head: Option<oneshot::Sender<Response>>,
    stream: Option<Outlet>,
}

impl OpenReply {
    pub fn new(
        conversation: ConversationId,
        head: oneshot::Sender<Response>,
        request_headers: &Headers,
    ) -> Self {
        let takes_stream =
            request_headers.0.iter().any(|(name, value)| name == "accept" && value.contains("event-stream"));
        Self {
            conversation,
            unanswered: 0,
            takes_stream,
            headers: Headers::default(),
            head: Some(head),
            stream: None,
        }
    }

    pub fn refuse(head: oneshot::Sender<Response>, status: u16) {
        _ = head.send(Response { status, headers: Headers::default(), body: Body::Whole(Bytes::new()) });
    }

    pub fn stream(head: oneshot::Sender<Response>, mut headers: Headers) -> Outlet {
        let (outlet, chunks) = mpsc::unbounded_channel();
        headers.set("content-type", "text/event-stream");
        headers.set("cache-control", "no-cache");
        _ = head.send(Response { status: 200, headers, body: Body::Stream(chunks) });
        _ = outlet.send(Bytes::from_static(b": open\n\n"));
        outlet
    }
}

fn event(data: &[u8]) -> Bytes {
    [b"event: message\ndata: ", data, b"\n\n"].concat().into()
}

/// The HTTP exchanges and the pipes that are open.
pub struct Connections {
    pub conversations: Conversations,
    pub transport: Transport,
    pub(super) replies: HashMap<ExchangeId, OpenReply>,
    pub(super) pipes: HashMap<PipeId, Outlet>,
}

impl Connections {
    pub fn new(revision: Revision, transport: Transport) -> Self {
        Self {
            conversations: Conversations::new(revision, transport),
            transport,
            replies: HashMap::new(),
            pipes: HashMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.replies.is_empty() && self.pipes.is_empty()
    }

    pub fn revision_of(&self, call: &Call) -> Revision {
        self.conversations[call.conversation].revision()
    }

    pub fn can_stream(&self, call: &Call) -> bool {
        match call.route {
            ReplyChannel::Exchange(exchange) => {
                self.replies.get(&exchange).is_some_and(|reply| reply.takes_stream)
            }
            ReplyChannel::Pipe(_) => true,
        }
    }

    /// Answers `call`. `status` is for an HTTP reply that has not begun.
    pub fn respond(&mut self, call: &Call, status: u16, response: &Value) -> Option<Entry> {
        let bytes = Bytes::from(response.to_string());
        let ReplyChannel::Exchange(exchange) = call.route else { return self.write(call, bytes) };
        let reply = self.replies.get_mut(&exchange)?;
        if call.message["method"] == "initialize" && response.get("result").is_some() {
            let id = self.conversations[call.conversation].session.insert(uuid::Uuid::new_v4().to_string());
            reply.headers.set(keys::SESSION_HEADER, id.as_str());
        }
        reply.unanswered = reply.unanswered.saturating_sub(1);
        let is_last = reply.unanswered == 0;
        if is_last && reply.head.is_some() {
            return self.reply_whole(exchange, status, Some(bytes));
        }
        let entry = self.write(call, bytes);
        if is_last {
            self.end_reply(exchange);
        }
        entry
    }

    /// Sends one message on the way by which `call` is answered; `None` if that is gone.
    pub fn write(&mut self, call: &Call, bytes: Bytes) -> Option<Entry> {
        let exchange = match call.route {
            ReplyChannel::Pipe(pipe) => {
                let is_stdio = self.transport == Transport::Stdio;
                _ = self.pipes.get(&pipe)?.send(if is_stdio {
                    relay::tagged(relay::MESSAGE, &bytes)
                } else {
                    event(&bytes)
                });
                None
            }
            ReplyChannel::Exchange(exchange) => {
                _ = self.open_stream(exchange)?.send(event(&bytes));
                Some(exchange)
            }
        };
        Some(self.record(call.conversation, Event::of_bytes(Role::Server, exchange, bytes)))
    }

    pub fn write_stderr(&mut self, call: &Call, text: &str) -> Option<Entry> {
        let ReplyChannel::Pipe(pipe) = call.route else { return None };
        _ = self.pipes.get(&pipe)?.send(relay::tagged(relay::STDERR, text.as_bytes()));
        Some(self.conversations.remark(&format!("the server wrote to stderr: {text}")))
    }

    fn record(&mut self, conversation: ConversationId, event: Event) -> Entry {
        self.conversations.record(conversation, event).0
    }

    pub fn open_stream(&mut self, exchange: ExchangeId) -> Option<Outlet> {
        let reply = self.replies.get_mut(&exchange)?;
        if let Some(head) = reply.head.take() {
            reply.headers.set("content-type", "text/event-stream");
            let (conversation, headers) = (reply.conversation, reply.headers.clone());
            reply.stream = Some(OpenReply::stream(head, headers.clone()));
            self.record(conversation, Event::HttpResponse { exchange, status: 200, headers });
        }
        self.replies.get(&exchange)?.stream.clone()
    }

    pub fn reply_whole(&mut self, exchange: ExchangeId, status: u16, body: Option<Bytes>) -> Option<Entry> {
        let reply = self.replies.get_mut(&exchange)?;
        if body.is_some() {
            reply.headers.set("content-type", "application/json");
        }
        let (conversation, headers) = (reply.conversation, reply.headers.clone());
        let whole = Body::Whole(body.clone().unwrap_or_default());
        _ = reply.head.take()?.send(Response { status, headers: headers.clone(), body: whole });
        let head = self.record(conversation, Event::HttpResponse { exchange, status, headers });
        let entry = body.map_or(head, |body| {
            self.record(conversation, Event::of_bytes(Role::Server, Some(exchange), body))
        });
        self.end_reply(exchange);
        Some(entry)
    }

    fn end_reply(&mut self, exchange: ExchangeId) -> Option<Entry> {
        let conversation = self.replies.remove(&exchange)?.conversation;
        Some(self.record(conversation, Event::ExchangeEnded { exchange, end: ExchangeEnd::Complete }))
    }

    /// Ends the way by which `call` is answered: a stream, after an event id to resume it from, or a process.
    pub fn break_off(&mut self, call: &Call) -> Vec<Entry> {
        match call.route {
            ReplyChannel::Pipe(pipe) => self
                .pipes
                .remove(&pipe)
                .map(|_| self.conversations.remark("the server exited"))
                .into_iter()
                .collect(),
            ReplyChannel::Exchange(exchange) => {
                let Some(stream) = self.open_stream(exchange) else { return Vec::new() };
                let id = format!("event-{exchange}");
                _ = stream.send(format!("id: {id}\nretry: {RETRY}\ndata: \n\n").into());
                let event = SseEvent { id: Some(id), retry: Some(RETRY), ..SseEvent::default() };
                let primed = self.record(call.conversation, Event::Sse { exchange, event });
                [primed].into_iter().chain(self.end_reply(exchange)).collect()
            }
        }
    }

    /// Ends the HTTP session of `call`, and says so in reply to it.
    pub fn expire(&mut self, call: &Call) -> Option<Entry> {
        let ReplyChannel::Exchange(exchange) = call.route else { return None };
        let conversation = &mut self.conversations[call.conversation];
        conversation.expired.push(conversation.session.take()?);
        self.reply_whole(exchange, 404, None)
    }
}
