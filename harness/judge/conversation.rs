//! The state of a conversation that monitors share: what was agreed, asked and listed.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use serde_json::Value;

use super::{
    Entry, Event, Message, MessageKind, ResponseLink, Sent,
    ledger::Ledger,
    message::value_at,
    tasks::{Task, Tasks},
};
use crate::spec::{
    Revision, Role, Transport, keys,
    wire::{ExchangeId, Headers},
};

/// Past this, the oldest exchange that has ended is forgotten. Open ones are bounded by their sockets.
const MAX_EXCHANGES: usize = 1_024;
const MAX_TOOLS: usize = 100_000;

/// One HTTP request, and as much of its response as has arrived.
#[derive(Debug, Default)]
pub struct Exchange {
    pub method: String,
    pub request_headers: Headers,
    /// The headers were altered on purpose.
    pub is_crafted: bool,
    pub body: Option<Entry>,
    pub status: Option<u16>,
    pub response_headers: Headers,
    pub has_ended: bool,
    /// The request's head and body, and the response's head.
    pub entries: Vec<Entry>,
}

impl Exchange {
    /// The request's body; null if it has none, or none that is JSON.
    pub fn sent(&self) -> &Value {
        self.body.as_ref().map_or(&Value::Null, |entry| entry.event.json())
    }

    /// A GET that asks for the rest of an earlier stream, which may repeat what that stream carried.
    pub fn is_resumption(&self) -> bool {
        self.method == "GET" && self.request_headers.get(keys::LAST_EVENT_ID_HEADER).is_some()
    }

    /// Whether clients read the response's body for messages: a success, unless its status means "no content".
    pub fn carries_messages(&self) -> bool {
        self.is_success() && !matches!(self.status, Some(202 | 204 | 205))
    }

    pub fn is_success(&self) -> bool {
        self.status.is_some_and(|status| (200..300).contains(&status))
    }
}

pub struct Conversation {
    pub revision: Revision,
    pub transport: Transport,
    /// `notifications/initialized` has been sent.
    pub is_initialized: bool,
    client_capabilities: Option<Value>,
    server_capabilities: Option<Value>,
    /// What the client sent, then what the server sent.
    ledgers: [Ledger; 2],
    exchanges: BTreeMap<ExchangeId, Exchange>,
    tools: HashMap<String, Value>,
    tasks: Tasks,
}

impl Conversation {
    pub(super) fn new(revision: Revision, transport: Transport) -> Self {
        Self {
            revision,
            transport,
            is_initialized: false,
            client_capabilities: None,
            server_capabilities: None,
            ledgers: Default::default(),
            exchanges: BTreeMap::new(),
            tools: HashMap::new(),
            tasks: Tasks::default(),
        }
    }

    /// What `role` declared in the handshake or in `server/discover`; `None` until it has.
    pub fn capabilities(&self, role: Role) -> Option<&Value> {
        match role {
            Role::Client => self.client_capabilities.as_ref(),
            Role::Server => self.server_capabilities.as_ref(),
        }
    }

    /// The client capabilities in force for `request`: its own in the modern era.
    pub fn client_capabilities_for<'a>(&'a self, request: &'a Sent) -> &'a Value {
        match &self.client_capabilities {
            Some(declared) if !self.revision.is_modern() => declared,
            _ => &request.meta()[keys::CLIENT_CAPABILITIES],
        }
    }

    /// The requests of `sender` that have no response yet, cancelled ones included.
    pub fn open_requests(&self, sender: Role) -> impl Iterator<Item = &Arc<Sent>> {
        self.ledgers[sender as usize].open_requests()
    }

    pub fn open_request(&self, sender: Role, id: &Value) -> Option<&Arc<Sent>> {
        self.ledgers[sender as usize].open_request(id)
    }

    pub fn is_cancelled(&self, sender: Role, id: &Value) -> bool {
        self.ledgers[sender as usize].is_cancelled(id)
    }

    /// Whether its sender still wants a response to `request`, which is open.
    pub fn is_awaited(&self, sender: Role, request: &Sent) -> bool {
        request.id().is_some_and(|id| !self.is_cancelled(sender, id))
    }

    /// The request that a cancellation names. It may cross the response, so an answered one counts too.
    pub fn cancelled_request(&self, sender: Role, id: &Value) -> Option<&Arc<Sent>> {
        self.open_request(sender, id).or_else(|| self.answered(sender).rfind(|sent| sent.has_id(id)))
    }

    /// The latest inputs of `sender` that have had a response, oldest first.
    pub fn answered(&self, sender: Role) -> impl DoubleEndedIterator<Item = &Arc<Sent>> {
        self.ledgers[sender as usize].answered()
    }

    /// Whether a response with a foreign id awaits the decision of `Event::Settled`.
    pub fn has_strays(&self, waiting: Role) -> bool {
        self.ledgers[waiting as usize].has_strays()
    }

    pub fn exchange(&self, id: ExchangeId) -> Option<&Exchange> {
        self.exchanges.get(&id)
    }

    /// The HTTP exchange that `entry` is part of.
    pub fn exchange_of(&self, entry: &Entry) -> Option<&Exchange> {
        self.exchange(entry.event.exchange()?)
    }

    /// Whether `entry` is part of a resumed stream, which may repeat what the earlier one carried.
    pub fn is_resumed(&self, entry: &Entry) -> bool {
        self.exchange_of(entry).is_some_and(Exchange::is_resumption)
    }

    pub(super) fn learn_tools(&mut self, tools: &[Value]) {
        for tool in tools {
            if let Some(name) = tool["name"].as_str()
                && self.tools.len() < MAX_TOOLS
            {
                self.tools.insert(name.to_owned(), tool.clone());
            }
        }
    }

    /// A tool's definition, as last listed in this conversation.
    pub fn tool(&self, name: &str) -> Option<&Value> {
        self.tools.get(name)
    }

    /// The tasks of `receiver` that have neither been seen to end nor been cancelled.
    pub fn open_tasks(&self, receiver: Role) -> impl Iterator<Item = &Arc<Task>> {
        self.tasks.unsettled(receiver)
    }

    /// Whether `message` is the body of an HTTP error, which need not echo an id.
    pub fn is_http_refusal(&self, entry: &Entry) -> bool {
        let exchange = self.exchange_of(entry);
        entry.event.actor() == Role::Server && exchange.is_some_and(|exchange| !exchange.is_success())
    }

    pub(super) fn context_of(&self, entry: &Entry) -> Vec<Entry> {
        let exchange = self.exchange_of(entry);
        let before = exchange.into_iter().flat_map(|exchange| &exchange.entries);
        before.filter(|earlier| earlier.seq < entry.seq).chain([entry]).cloned().collect()
    }

    pub(super) fn context_of_message(&self, message: &Message) -> Vec<Entry> {
        let mut context = self.context_of(&message.entry);
        if let ResponseLink::Answers(sent) | ResponseLink::Repeats(sent) = &message.link
            && context.iter().all(|entry| entry.seq != sent.entry.seq)
        {
            context.insert(0, sent.entry.clone());
        }
        context
    }

    /// Updates the state, and returns the messages whose links are known.
    pub(super) fn read(&mut self, entry: &Entry) -> Vec<Message> {
        self.track_exchange(entry);
        let mut messages = match &*entry.event {
            Event::Frame { from, frame, .. } => match &frame.json {
                Ok(Value::Array(batch)) if !batch.is_empty() => {
                    (0..batch.len()).flat_map(|index| self.read_one(entry, *from, Some(index))).collect()
                }
                _ => self.read_one(entry, *from, None),
            },
            Event::Settled { by, request } => {
                self.ledgers[*by as usize].settle(*request).into_iter().collect()
            }
            _ => Vec::new(),
        };
        for message in &mut messages {
            self.learn(message);
            message.task = self.tasks.read(message, self.revision);
        }
        messages
    }

    fn read_one(&mut self, entry: &Entry, from: Role, index: Option<usize>) -> Vec<Message> {
        let value = value_at(entry, index);
        let is_refusal = self.is_http_refusal(entry);
        if !is_refusal {
            self.ledgers[from as usize].add(entry, index);
        }
        // On HTTP+SSE the body of a POST's reply is no part of the conversation.
        let is_listening_stream = |id| self.exchange(id).is_none_or(|exchange| exchange.body.is_none());
        let is_aside = self.transport == Transport::Sse
            && from == Role::Server
            && !entry.event.exchange().is_none_or(is_listening_stream);
        let may_be_message = if is_refusal { value.get("jsonrpc").is_some() } else { !is_aside };
        let (true, Some(kind)) = (may_be_message, MessageKind::of(value)) else { return Vec::new() };
        let message =
            Message { entry: entry.clone(), index, from, kind, link: ResponseLink::None, task: None };
        if !kind.is_response() {
            return vec![message];
        }
        let own_reply = entry.event.exchange().filter(|&id| from == Role::Server && !is_listening_stream(id));
        if is_refusal && own_reply.is_none() {
            return vec![message];
        }
        self.ledgers[from.other() as usize].link(message, own_reply)
    }

    fn track_exchange(&mut self, entry: &Entry) {
        let Some(id) = entry.event.exchange() else { return };
        if self.exchanges.len() >= MAX_EXCHANGES
            && !self.exchanges.contains_key(&id)
            && let Some((&oldest, _)) = self.exchanges.iter().find(|(_, exchange)| exchange.has_ended)
        {
            self.exchanges.remove(&oldest);
        }
        let exchange = self.exchanges.entry(id).or_default();
        match &*entry.event {
            Event::HttpRequest { method, headers, is_crafted, .. } => {
                exchange.is_crafted = *is_crafted;
                (exchange.method, exchange.request_headers) = (method.clone(), headers.clone());
            }
            Event::Frame { from: Role::Client, .. } => exchange.body = Some(entry.clone()),
            Event::HttpResponse { status, headers, .. } => {
                (exchange.status, exchange.response_headers) = (Some(*status), headers.clone());
            }
            Event::HttpResent { .. } => {}
            Event::ExchangeEnded { .. } => {
                exchange.has_ended = true;
                return;
            }
            _ => return,
        }
        exchange.entries.push(entry.clone());
    }

    fn learn(&mut self, message: &Message) {
        let declared = |holder: &Value| holder.get("capabilities").filter(|value| value.is_object()).cloned();
        match (message.from, message.method(), message.result()) {
            (_, "notifications/cancelled", _) => {
                self.ledgers[message.from as usize].cancel(&message.params()["requestId"]);
            }
            (Role::Client, "notifications/initialized", _) => self.is_initialized = true,
            (Role::Client, "initialize", None) => self.client_capabilities = declared(message.params()),
            (Role::Server, "initialize", Some(result)) => {
                self.server_capabilities = declared(result);
                let agreed =
                    result["protocolVersion"].as_str().and_then(|text| text.parse::<Revision>().ok());
                self.revision = agreed.filter(|agreed| !agreed.is_modern()).unwrap_or(self.revision);
            }
            (Role::Server, "server/discover", Some(result)) if self.revision.is_modern() => {
                self.server_capabilities = declared(result);
            }
            (Role::Server, "tools/list", Some(result)) => {
                self.learn_tools(result["tools"].as_array().map_or(&[], Vec::as_slice));
            }
            _ => {}
        }
    }
}
