//! From a transport's input to the transcript, and to the events that a scenario expects.

use std::collections::VecDeque;

use bytes::Bytes;
use serde_json::{Map, Value, json};

use super::{
    connections::{Call, Connections, OpenReply, ReplyChannel},
    conversations::ConversationId,
    input::{Input, PipeId, Request, Shutdown},
};
use crate::{
    judge::{Entry, Event, Frame, Message, MessageKind, Seq},
    spec::{
        Role, Transport, keys,
        wire::{ExchangeEnd, ExchangeId, Headers},
    },
};

/// Where the addresses lie that a scenario offers and a client must leave alone.
pub const BAIT_PATH: &str = "/bait/";

/// Something that the client did.
pub struct ClientEvent {
    /// The message, or an `event`, as a scenario's patterns see it.
    pub value: Value,
    pub entry: Entry,
    pub conversation: Option<ConversationId>,
    pub due: Due,
    /// For a response, where in the transcript the server's input is.
    pub answers: Option<Seq>,
}

/// What the server owes the client for it.
pub enum Due {
    Nothing,
    Answer(Call),
    /// A reply to a GET.
    Stream(ExchangeId),
    /// The exit of a process whose input has ended.
    Exit(PipeId),
}

#[derive(Default)]
pub struct Receiver {
    pub events: VecDeque<ClientEvent>,
    /// The client's name and version.
    pub identity: Value,
    pub has_called_tool: bool,
    pub has_disconnected: bool,
    max_message: usize,
}

impl Receiver {
    pub fn new(max_message: usize) -> Self {
        Self { max_message, ..Self::default() }
    }

    /// Queues an event that is no message.
    pub fn note(&mut self, connections: &Connections, value: Value, text: &str, due: Due) {
        let entry = connections.conversations.remark(text);
        self.events.push_back(ClientEvent { value, entry, conversation: None, due, answers: None });
    }

    pub fn receive(&mut self, connections: &mut Connections, input: Input) {
        match input {
            Input::Http(request) if request.target.starts_with(BAIT_PATH) => {
                let text = format!("the client sent {} {}", request.verb, request.target);
                self.note(connections, json!({"event": "fetch"}), &text, Due::Nothing);
                OpenReply::refuse(request.head, 404);
            }
            // A client may look for OAuth metadata, and a browser for an icon.
            Input::Http(request)
                if request.target.starts_with("/.well-known/") || request.target == "/favicon.ico" =>
            {
                OpenReply::refuse(request.head, 404);
            }
            Input::Http(request) if connections.transport == Transport::Sse => {
                self.receive_on_sse(connections, request)
            }
            Input::Http(request) => self.receive_on_http(connections, request),
            Input::HungUp(exchange) => self.hang_up(connections, exchange),
            Input::Started(pipe, outlet) => {
                connections.conversations.touch();
                connections.pipes.insert(pipe, outlet);
                self.note(
                    connections,
                    json!({"event": "start", "process": pipe}),
                    "the client started the server",
                    Due::Nothing,
                );
            }
            Input::Line(pipe, line) => self.receive_on_pipe(connections, pipe, line),
            Input::Ended(pipe, ending) if connections.pipes.contains_key(&pipe) => {
                connections.conversations.touch();
                self.has_disconnected = true;
                let (event, text, due) = match ending {
                    Shutdown::InputClosed => {
                        ("input-closed", "the client closed the server's input", Due::Exit(pipe))
                    }
                    Shutdown::Terminated => ("signal", "the client sent the server SIGTERM", Due::Nothing),
                    Shutdown::Killed => ("signal", "the client killed the server", Due::Nothing),
                };
                if ending != Shutdown::InputClosed {
                    connections.pipes.remove(&pipe);
                }
                self.note(connections, json!({"event": event, "process": pipe}), text, due);
            }
            Input::Ended(..) => {}
        }
    }

    fn hang_up(&mut self, connections: &mut Connections, exchange: ExchangeId) {
        if connections.transport == Transport::Sse {
            self.has_disconnected |= connections.pipes.remove(&exchange).is_some();
        } else if let Some(reply) = connections.replies.remove(&exchange) {
            let (entry, _) = connections
                .conversations
                .record(reply.conversation, Event::ExchangeEnded { exchange, end: ExchangeEnd::Abandoned });
            self.has_disconnected = reply.unanswered == 0;
            let value = json!({"event": "hang-up", "exchange": exchange});
            self.events.push_back(ClientEvent {
                value,
                entry,
                conversation: Some(reply.conversation),
                due: Due::Nothing,
                answers: None,
            });
        }
    }

    fn frame_event(&self, frame: Option<Frame>, exchange: Option<ExchangeId>) -> Event {
        match frame {
            Some(frame) => Event::Frame { from: Role::Client, exchange, frame },
            None => Event::Oversize { from: Role::Client, limit: self.max_message },
        }
    }

    fn receive_on_pipe(&mut self, connections: &mut Connections, pipe: PipeId, line: Option<Bytes>) {
        let frame = line.map(Frame::of_line);
        let conversation = connections.conversations.place(json_of(&frame), &Headers::default(), Some(pipe));
        let (_, messages) = connections.conversations.record(conversation, self.frame_event(frame, None));
        self.take(conversation, ReplyChannel::Pipe(pipe), messages, &json!({"process": pipe}));
    }

    /// On HTTP+SSE each event stream is a pipe, numbered as its GET is.
    fn receive_on_sse(&mut self, connections: &mut Connections, request: Request) {
        let endpoint = |pipe| format!("/messages?stream={pipe}");
        if request.verb == "GET" {
            connections.conversations.touch();
            let outlet = OpenReply::stream(request.head, Headers::default());
            _ = outlet.send(format!("event: endpoint\ndata: {}\n\n", endpoint(request.exchange)).into());
            connections.pipes.insert(request.exchange, outlet);
            return;
        }
        // Before any stream, a POST is a client trying Streamable HTTP first.
        let named = connections.pipes.keys().find(|pipe| request.target == endpoint(**pipe));
        let ("POST", Some(&pipe)) = (request.verb.as_str(), named.or(connections.pipes.keys().max())) else {
            return OpenReply::refuse(request.head, 405);
        };
        if named.is_none() {
            let text =
                format!("the endpoint is {}, and the client sent POST {}", endpoint(pipe), request.target);
            self.note(connections, json!({"event": "stray-post"}), &text, Due::Nothing);
        }
        OpenReply::refuse(request.head, 202);
        self.receive_on_pipe(connections, pipe, request.body);
    }

    fn receive_on_http(&mut self, connections: &mut Connections, request: Request) {
        let Request { exchange, verb, headers, body, head, .. } = request;
        let has_body = verb == "POST" || body.as_ref().is_none_or(|body| !body.is_empty());
        // Before any message, another verb is a client trying which transport this is.
        if !has_body && (connections.conversations.all.is_empty() || !["GET", "DELETE"].contains(&&*verb)) {
            return OpenReply::refuse(head, 405);
        }
        let frame = body.map(Frame::new);
        let conversation = connections.conversations.place(json_of(&frame), &headers, None);
        let is_opening = json_of(&frame)["method"] == "initialize";
        let session = headers.get(keys::SESSION_HEADER);
        let has_expired =
            connections.conversations[conversation].expired.iter().any(|id| Some(id.as_str()) == session);
        let fields: Map<_, _> = headers.0.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
        let mut about = json!({"exchange": exchange, "headers": fields});
        self.has_disconnected = verb == "DELETE";
        connections.replies.insert(exchange, OpenReply::new(conversation, head, &headers));
        let (entry, _) =
            connections.conversations.record(conversation, Event::of_request(exchange, &verb, headers));

        if has_body {
            let (_, messages) =
                connections.conversations.record(conversation, self.frame_event(frame, Some(exchange)));
            let is_readable = !messages.is_empty()
                || connections.conversations[conversation].judge.conversation().has_strays(Role::Server);
            let unanswered = messages.iter().filter(|message| message.kind == MessageKind::Request).count();
            connections.replies.entry(exchange).and_modify(|reply| reply.unanswered = unanswered);
            self.take(conversation, ReplyChannel::Exchange(exchange), messages, &about);
            match unanswered {
                _ if has_expired && !is_opening => connections.reply_whole(exchange, 404, None),
                0 => connections.reply_whole(exchange, if is_readable { 202 } else { 400 }, None),
                _ => None,
            };
        } else if has_expired || verb == "DELETE" {
            connections.reply_whole(exchange, if has_expired { 404 } else { 200 }, None);
        } else {
            about["event"] = "get".into();
            self.events.push_back(ClientEvent {
                value: about,
                entry,
                conversation: Some(conversation),
                due: Due::Stream(exchange),
                answers: None,
            });
        }
    }

    /// Queues the client's messages, each with the members of `about` beside its own.
    pub fn take(
        &mut self,
        conversation: ConversationId,
        route: ReplyChannel,
        messages: Vec<Message>,
        about: &Value,
    ) {
        for message in messages.into_iter().filter(|message| message.from == Role::Client) {
            let mut value = message.value().clone();
            let due = match message.kind {
                MessageKind::Request => Due::Answer(Call { conversation, route, message: value.clone() }),
                _ => Due::Nothing,
            };
            let params = message.params();
            if let Some(identity) = params.get("clientInfo").or(params["_meta"].get(keys::CLIENT_INFO)) {
                self.identity = identity.clone();
            }
            self.has_called_tool |= message.method() == "tools/call";
            if let Some((members, about)) = value.as_object_mut().zip(about.as_object()) {
                members.remove("event");
                members.extend(about.clone());
            }
            let answers = message.request().map(|sent| sent.entry.seq);
            self.events.push_back(ClientEvent {
                value,
                entry: message.entry,
                conversation: Some(conversation),
                due,
                answers,
            });
        }
    }
}

fn json_of(frame: &Option<Frame>) -> &Value {
    frame.as_ref().map_or(&Value::Null, Frame::value)
}
