//! Sending anything, valid or not, through the tool policy and into the transcript.

use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};

use super::{
    Peer,
    policy::{KnownTools, may_have_effect},
    receiving::Stream,
};
use crate::{
    judge::{Entry, Event, Form, Frame},
    spec::{Role, Transport, wire::ExchangeId},
    transport::Outgoing,
};

/// Something to send, before the transport's framing is added.
#[derive(Clone, Debug, Default)]
pub struct OutgoingMessage {
    /// Each chunk travels apart.
    pub chunks: Vec<Bytes>,
    pub pause: Duration,
    /// On stdio, no line break is added.
    pub is_unterminated: bool,
    /// `None` means POST.
    pub http_method: Option<String>,
    /// Changes to the headers that a lawful client would send; `None` removes one.
    pub headers: Vec<(String, Option<String>)>,
    /// A parameter that is added to the address. It stays out of the transcript.
    pub query: Option<(String, String)>,
    pub header_case: Option<HeaderCase>,
    /// On stdio, it leaves in one write with what is sent next, or else when a wait begins.
    pub is_held: bool,
    /// It breaks the protocol, whatever our own parser makes of it.
    pub is_invalid: bool,
    /// On HTTP it is treated as one that may have an effect, even if it cannot.
    pub is_sent_once: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum HeaderCase {
    Lower,
    Upper,
}

impl OutgoingMessage {
    pub fn bodiless(http_method: &str) -> Self {
        Self { http_method: Some(http_method.to_owned()), ..Self::default() }
    }

    pub fn with_header(mut self, name: &str, value: Option<&str>) -> Self {
        self.headers.push((name.to_owned(), value.map(str::to_owned)));
        self
    }
}

impl From<&Value> for OutgoingMessage {
    fn from(message: &Value) -> Self {
        Self { chunks: vec![message.to_string().into()], ..Self::default() }
    }
}

/// Names something that was sent, so that its reply can be awaited.
#[derive(Clone, Debug, Default)]
pub struct SentHandle {
    /// The frames that were sent; none for a request without a body.
    pub frames: Vec<Entry>,
    pub exchange: Option<ExchangeId>,
    /// How many well-formed requests the frames hold.
    pub requests: usize,
    /// The headers were altered, so a bare HTTP refusal is a fair reply.
    pub is_crafted: bool,
    /// Silence is an outcome that the sender reckons with, so it is not waited out.
    pub is_response_optional: bool,
    /// On HTTP, it is not sent again after a status that leaves open whether it was carried out.
    pub may_have_effect: bool,
}

impl SentHandle {
    /// The first message that was sent; null if there is none.
    pub fn message(&self) -> &Value {
        let frame = self.frames.first().and_then(|entry| entry.event.frame());
        frame.and_then(|frame| frame.json.as_ref().ok()).unwrap_or(&Value::Null)
    }

    pub fn is_marked_invalid(&self) -> bool {
        self.frames.iter().filter_map(|entry| entry.event.frame()).any(|frame| frame.is_marked_invalid)
    }

    /// Whether the protocol promises a response: a batch or malformed input may get none.
    pub fn is_plain_request(&self) -> bool {
        self.requests == 1
            && self.frames.len() == 1
            && self.message().is_object()
            && !self.is_response_optional
    }
}

/// The tool policy forbids a call of this tool.
#[derive(Clone, Debug)]
pub struct Refusal(pub String);

impl Peer {
    pub fn send(&mut self, to_send: impl Into<OutgoingMessage>) -> Result<SentHandle, Refusal> {
        let mut to_send: OutgoingMessage = to_send.into();
        let transport = self.transport();
        if transport == Transport::Stdio && !to_send.is_unterminated {
            let last = to_send.chunks.pop().unwrap_or_default();
            to_send.chunks.push([&last[..], b"\n"].concat().into());
        }
        let frames = self.screened_frames(&to_send)?;

        let is_http = matches!(transport, Transport::Http | Transport::Sse);
        let is_crafted = is_http && !to_send.headers.is_empty();
        let mut handle = SentHandle { is_crafted, ..SentHandle::default() };
        let mut outgoing = Outgoing { chunks: to_send.chunks, pause: to_send.pause, ..Outgoing::default() };
        if is_http {
            let method = to_send.http_method.clone().unwrap_or_else(|| "POST".to_owned());
            let body = frames.first().and_then(|frame| frame.json.as_ref().ok()).unwrap_or(&Value::Null);
            let mut headers = self.headers_for(&method, body);
            for (name, value) in &to_send.headers {
                match value {
                    Some(value) => headers.set(name, value),
                    None => headers.remove(name),
                }
            }
            for (name, _) in &mut headers.0 {
                match to_send.header_case {
                    Some(HeaderCase::Lower) => name.make_ascii_lowercase(),
                    Some(HeaderCase::Upper) => name.make_ascii_uppercase(),
                    None => {}
                }
            }
            let exchange = self.next_exchange;
            self.next_exchange += 1;
            (outgoing.exchange, outgoing.http_method, outgoing.query) =
                (exchange, to_send.http_method, to_send.query);
            outgoing.headers = headers.clone();
            let listed = |name: &str| self.judge.conversation().tool(name);
            outgoing.may_have_effect =
                to_send.is_sent_once || frames.iter().any(|frame| may_have_effect(frame, &listed));
            handle.may_have_effect = outgoing.may_have_effect;
            handle.exchange = Some(exchange);
            let (head, _) = self.record(Event::HttpRequest { exchange, method, headers, is_crafted });
            self.recent.streams.insert(exchange, Stream::opened_by(head));
        }
        for frame in frames {
            let frame = Frame { is_marked_invalid: to_send.is_invalid, ..frame };
            self.note_sent(&frame, &mut handle);
            let (entry, _) =
                self.record(Event::Frame { from: Role::Client, exchange: handle.exchange, frame });
            self.note_stderr_position(&entry);
            handle.frames.push(entry);
        }
        if let Some(stream) = handle.exchange.and_then(|exchange| self.recent.streams.get_mut(&exchange)) {
            stream.entries.extend(handle.frames.iter().cloned());
        }
        if self.recent.sent.len() < 1_000 {
            self.recent.sent.extend(handle.frames.iter().cloned());
        }
        if to_send.is_held && transport == Transport::Stdio {
            self.held.extend(outgoing.chunks.concat());
            return Ok(handle);
        }
        if !self.held.is_empty()
            && let Some(first) = outgoing.chunks.first_mut()
        {
            *first = [&std::mem::take(&mut self.held), &first[..]].concat().into();
        }
        self.link.send(outgoing);
        Ok(handle)
    }

    pub(super) fn send_held(&mut self) {
        if !self.held.is_empty() {
            let chunks = vec![std::mem::take(&mut self.held).into()];
            self.link.send(Outgoing { chunks, ..Outgoing::default() });
        }
    }

    /// Puts `message` to the tool policy, for a caller that sends it by other means.
    pub fn screen(&self, message: &Value) -> Result<(), Refusal> {
        let listed = |name: &str| self.judge.conversation().tool(name);
        let known = KnownTools { listed: &listed, forbidden: &self.forbidden_tools };
        self.setup.policy.screen(&Frame::new(message.to_string().into()), &known).map(drop).map_err(Refusal)
    }

    /// Sends what cannot be a tool call.
    pub fn send_harmless(&mut self, to_send: impl Into<OutgoingMessage>) -> SentHandle {
        self.send(to_send).unwrap_or_default()
    }

    pub fn notify(&mut self, method: &str, params: Value) -> SentHandle {
        let mut message = json!({"jsonrpc": "2.0", "method": method});
        if !params.is_null() {
            message["params"] = params;
        }
        self.send_harmless(&message)
    }

    /// Cancels a request by the means that its era and transport provide. Returns the notification, if that is one.
    pub fn cancel(&mut self, handle: &SentHandle) -> Option<SentHandle> {
        if self.transport() == Transport::Http && self.revision().is_modern() {
            self.hang_up(handle);
            None
        } else {
            Some(self.notify("notifications/cancelled", json!({"requestId": handle.message()["id"]})))
        }
    }

    /// Closes the connection of an HTTP exchange.
    pub fn hang_up(&mut self, handle: &SentHandle) {
        if let Some(exchange) = handle.exchange {
            self.link.abandon(exchange);
        }
    }

    /// Closes the exchanges of this case's cancelled requests, which a server may leave open for ever.
    pub fn hang_up_on_cancelled(&mut self) {
        let conversation = self.judge.conversation();
        let is_cancelled = |id: &Value| conversation.is_cancelled(Role::Client, id);
        let cancelled =
            conversation.open_requests(Role::Client).filter(|sent| sent.id().is_some_and(is_cancelled));
        let exchanges = cancelled.filter_map(|sent| sent.entry.event.exchange());
        exchanges.filter(|it| self.recent.streams.contains_key(it)).for_each(|it| self.link.abandon(it));
    }

    /// The frames that the server will see in `to_send`, once the policy has passed each.
    fn screened_frames(&mut self, to_send: &OutgoingMessage) -> Result<Vec<Frame>, Refusal> {
        let bytes = Bytes::from([self.unfinished_line.as_slice(), &to_send.chunks.concat()].concat());
        let mut frames = match self.transport() {
            Transport::Stdio => {
                bytes.split(|&byte| byte == b'\n').map(|line| Frame::new(bytes.slice_ref(line))).collect()
            }
            _ if to_send.chunks.is_empty() => Vec::new(),
            _ => vec![Frame::new(bytes.clone())],
        };
        let listed = |name: &str| self.judge.conversation().tool(name);
        let known = KnownTools { listed: &listed, forbidden: &self.forbidden_tools };
        let screen = |frame: &Frame| self.setup.policy.screen(frame, &known).map_err(Refusal);
        let called: Vec<Vec<String>> = frames.iter().map(screen).collect::<Result<_, _>>()?;
        if frames.len() > 2 {
            // A server that reads a stream of JSON would join the lines.
            screen(&Frame::new(bytes))?;
        }
        let called: Vec<String> =
            called.into_iter().flatten().filter(|name| listed(name).is_some()).collect();
        self.recent.called_tools.extend(called);
        if self.transport() == Transport::Stdio {
            self.unfinished_line = frames.pop().map(|rest| rest.bytes.to_vec()).unwrap_or_default();
        }
        Ok(frames)
    }

    fn note_sent(&mut self, frame: &Frame, handle: &mut SentHandle) {
        let messages = match &frame.json {
            Ok(Value::Array(batch)) if !batch.is_empty() => batch.as_slice(),
            Ok(message) => std::slice::from_ref(message),
            Err(_) => &[Value::Null],
        };
        for message in messages {
            let form =
                if frame.is_utf8 && !frame.is_marked_invalid { Form::of(message) } else { Form::Invalid };
            handle.requests += usize::from(form == Form::Request);
            self.recent.has_invalid_input |= form == Form::Invalid;
            if form != Form::Response
                && let Some(id) = message.get("id")
            {
                self.used_ids.insert(id.to_string());
            }
        }
    }
}
