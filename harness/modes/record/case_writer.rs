//! Writes one conversation down as the steps of a case.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::SystemTime,
};

use serde_json::{Map, Value, json};

use super::polls::{Polled, Polls};
use crate::{
    golden::{Transcriber, yaml},
    judge::{
        Conversation, Event, Form, Frame, Message, MessageKind, ResponseLink, Sent, Seq, id_text,
        observer::Observed,
    },
    redact::Secrets,
    spec::{Revision, Role, keys, wire::ExchangeEnd},
};

/// These two stay under the limits of the reader of case files.
const MAX_BYTES: usize = 15 << 20;
const MAX_NODES: usize = 240_000;
const MAX_REMARKS: usize = 1_000;
const MAX_REMARK_BYTES: usize = 400;
/// Errors about the request itself, which a server gives whether or not it is shutting down.
const LASTING_ERRORS: [i64; 5] = [-32700, -32600, -32601, -32602, -32002];

/// The position of a message in the transcript, and within its batch.
type Key = (Seq, Option<usize>);

/// Something that the client sent, and may get an answer to.
struct Named {
    name: String,
    has_progress: bool,
}

pub(super) struct CaseWriter {
    transcriber: Transcriber,
    /// Steps and comments that have not been taken yet.
    pub text: String,
    pub steps: usize,
    /// How many values the steps hold; a YAML reader has a limit.
    nodes: usize,
    /// A response came to a request that the judge had no room to remember.
    has_lost_answer: bool,
    /// A request other than `server/discover` has been sent.
    pub is_past_probing: bool,
    /// The `_meta` of the first modern request.
    client: Option<Value>,
    named: BTreeMap<Key, Named>,
    polls: Polls,
    last_sent: Option<Key>,
    sent: usize,
    /// The last request that HTTP turned away, which a client may send again with new credentials.
    refused: Option<(Key, Value)>,
    is_input_closed: bool,
    remarked: BTreeSet<String>,
    began: SystemTime,
}

impl CaseWriter {
    pub fn new(secrets: Secrets) -> Self {
        Self {
            transcriber: Transcriber::new(secrets),
            text: String::new(),
            steps: 0,
            nodes: 0,
            has_lost_answer: false,
            is_past_probing: false,
            client: None,
            named: BTreeMap::new(),
            polls: Polls::default(),
            last_sent: None,
            sent: 0,
            refused: None,
            is_input_closed: false,
            remarked: BTreeSet::new(),
            began: SystemTime::now(),
        }
    }

    /// The first lines of the file. Their length is the same for every revision.
    pub fn preamble(&self, revision: Revision) -> String {
        let began = humantime::format_rfc3339_seconds(self.began);
        format!(
            "# Replay this with `mcp-conform run --cases`; add --bless to take new answers.\n\
             # It holds the server's results, so read it before you share it.\n\
             format_version: 1\n\
             title: A conversation recorded at {began} still gets the same answers\n\
             revision: \"{revision}\"\n\
             exact: true # a member that a result gains is a change too\n"
        )
    }

    /// The rest of what comes before the steps.
    pub fn settings(&self, is_joined_late: bool) -> String {
        let mut lines = vec![format!("connection: {}", if is_joined_late { "fresh" } else { "bare" })];
        for (setting, key) in
            [("client_info", keys::CLIENT_INFO), ("client_capabilities", keys::CLIENT_CAPABILITIES)]
        {
            let given = self.client.as_ref().map(|meta| &meta[key]).filter(|given| given.is_object());
            let line = given.map(|given| yaml::member(setting, &self.transcriber.masked(given), 0));
            lines.extend(line.filter(|line| yaml::read(line).is_some()));
        }
        lines.join("\n") + "\nsteps:"
    }

    /// Why the case cannot go on, when `written` bytes of it are in its file.
    pub fn reason_to_end(&self, written: usize) -> Option<&'static str> {
        if written + self.text.len() > MAX_BYTES || self.nodes > MAX_NODES {
            Some("it reached the size limit of a case")
        } else if self.transcriber.has_missed_secret {
            Some("it held more secrets than can be masked")
        } else if self.has_lost_answer {
            Some("it had more requests in flight than can be followed")
        } else {
            None
        }
    }

    pub fn take(&mut self, observed: &Observed, conversation: &Conversation) {
        let Observed { entry, messages, .. } = observed;
        // A message that no case could hold is only counted, since writing it out would take much memory.
        let nodes = messages.iter().map(|message| count_nodes(message.value())).sum::<usize>();
        if nodes > MAX_NODES {
            self.nodes += nodes;
            return;
        }
        for message in messages {
            self.transcriber.learn_secrets(message.value());
        }
        match &*entry.event {
            Event::Frame { from: Role::Client, frame, .. } if !is_well_formed(frame) => {
                self.raw((entry.seq, None), frame)
            }
            Event::Frame { from: Role::Client, .. } => {
                for message in messages {
                    self.of_client(message, conversation);
                }
            }
            Event::Frame { from: Role::Server, frame, .. } => {
                let carries_messages =
                    conversation.exchange_of(entry).is_none_or(|exchange| exchange.status == Some(200));
                if carries_messages && !is_well_formed(frame) {
                    self.remark_raw(frame);
                }
                for message in messages {
                    self.of_server(message, conversation);
                }
            }
            Event::ExchangeEnded { exchange, end: ExchangeEnd::Abandoned }
                if conversation.revision.is_modern() =>
            {
                let is_its_own =
                    |sent: &&std::sync::Arc<Sent>| sent.entry.event.exchange() == Some(*exchange);
                if let Some(sent) = conversation.open_requests(Role::Client).find(is_its_own) {
                    self.cancel(sent);
                }
            }
            Event::HttpResponse { status: 400.., .. } => {
                self.refused = conversation.exchange_of(entry).and_then(|exchange| {
                    Some(((exchange.body.as_ref()?.seq, None), exchange.sent().clone()))
                });
            }
            Event::InputClosed => self.is_input_closed = true,
            _ => {}
        }
    }

    fn of_client(&mut self, message: &Message, conversation: &Conversation) {
        let key = (message.entry.seq, message.index);
        let cancelled = conversation.open_request(Role::Client, &message.params()["requestId"]);
        if message.method() == "notifications/cancelled" && cancelled.is_some_and(|sent| self.cancel(sent)) {
            return;
        }
        let repeated = self.refused.take_if(|(_, refused)| refused == message.value());
        if let Some(named) = repeated.and_then(|(first, _)| self.named.remove(&first)) {
            self.named.insert(key, named);
            return;
        }
        let body = without_envelope(message.value());
        match message.kind {
            // It is written once its response shows whether it is worth keeping.
            MessageKind::Request if message.method() == "tasks/get" => self.is_past_probing = true,
            MessageKind::Request => {
                self.is_past_probing |= message.method() != "server/discover";
                if !self.request(key, body, None, conversation.revision)
                    && let Some(frame) = message.frame()
                {
                    self.raw(key, frame);
                }
            }
            MessageKind::Notification => {
                let notification = self.transcriber.template("", &body);
                self.step("\n", json!({"send": notification}));
                self.last_sent = Some(key);
            }
            _ if message.request().is_none() || message.method() == "ping" => {}
            _ => {
                let mut answer = Map::from_iter([("method".to_owned(), message.method().into())]);
                answer.extend(body.as_object().cloned().unwrap_or_default());
                // A replay reads every `answer` before it begins, so one cannot quote an earlier response.
                let answer = self.transcriber.detached().template("", &answer.into());
                self.step("", json!({"answer": answer}));
            }
        }
    }

    fn request(&mut self, key: Key, mut body: Value, until: Option<Value>, revision: Revision) -> bool {
        let absent = if revision.is_modern() { self.strip_meta(&mut body, revision) } else { Vec::new() };
        let mut request = self.transcriber.template("", &body);
        if let Some(meta) = request.pointer_mut("/params/_meta").and_then(Value::as_object_mut) {
            meta.extend(absent.into_iter().map(|key| (key.to_owned(), "<absent>".into())));
        }
        let mut step =
            json!({"request": request, "as": self.name(key, body["method"].as_str().unwrap_or_default())});
        if let Some(until) = until {
            step["until"] = until;
        }
        self.step("\n", step)
    }

    /// Takes out of `_meta` what the player puts back, and returns the keys that it must not add.
    fn strip_meta(&mut self, request: &mut Value, revision: Revision) -> Vec<&'static str> {
        let params = &mut request["params"];
        if params["_meta"].is_null() {
            params["_meta"] = json!({});
        }
        let mut usual = self.client.get_or_insert_with(|| params["_meta"].clone()).clone();
        let (Some(meta), Some(usual)) = (params["_meta"].as_object_mut(), usual.as_object_mut()) else {
            return Vec::new();
        };
        usual.insert(keys::PROTOCOL_VERSION.to_owned(), revision.as_str().into());
        let added = [keys::PROTOCOL_VERSION, keys::CLIENT_INFO, keys::CLIENT_CAPABILITIES];
        let absent: Vec<_> = added.into_iter().filter(|key| !meta.contains_key(*key)).collect();
        meta.retain(|key, value| !added.contains(&key.as_str()) || usual.get(key) != Some(value));
        if meta.is_empty() && absent.is_empty() {
            remove_member(params, "_meta");
        }
        if *params == json!({}) {
            remove_member(request, "params");
        }
        absent
    }

    fn of_server(&mut self, message: &Message, conversation: &Conversation) {
        let method = message.method();
        match message.kind {
            MessageKind::Result | MessageKind::Error => self.response(message, conversation),
            MessageKind::Request if method == "ping" => {}
            MessageKind::Request => {
                let mut request = without_envelope(message.value());
                if let Some(params) = request.get_mut("params") {
                    remove_member(params, "_meta");
                }
                self.step("", json!({"expect": self.transcriber.pattern("", &request)}));
            }
            _ if method == "notifications/progress" => self.progress(message, conversation),
            _ if method == "notifications/subscriptions/acknowledged" => {
                _ = self.step("", json!({"expect": {"method": method}}))
            }
            // Whether and when these come depends on timing.
            _ => self
                .remark(format!("The server sent {}", yaml::flow(&self.transcriber.masked(&method.into())))),
        }
    }

    fn response(&mut self, message: &Message, conversation: &Conversation) {
        self.has_lost_answer |=
            matches!(message.link, ResponseLink::None) && !conversation.is_http_refusal(&message.entry);
        let Some(sent) = message.request() else { return };
        let key = (sent.entry.seq, sent.index);
        if sent.method() == "tasks/get" && sent.form == Form::Request {
            let until = match self.polls.take(message, conversation.revision) {
                Polled::Nothing => return,
                Polled::State(pattern) => Some(pattern),
                Polled::Other if conversation.is_http_refusal(&message.entry) => return,
                Polled::Other => None,
            };
            if !self.request(key, without_envelope(sent.value()), until, conversation.revision) {
                self.named.remove(&key);
            }
        }
        let Some(Named { name, .. }) = self.named.remove(&key) else { return };
        let is_echo = sent.id().map(id_text) == message.value().get("id").map(id_text);
        // Neither comes again in a replay: a subscription is answered only when the conversation ends,
        // and an HTTP error without the id of its request says nothing about MCP.
        if sent.method() == "subscriptions/listen" || conversation.is_http_refusal(&message.entry) && !is_echo
        {
            return;
        }
        if self.is_input_closed && message.error_code().is_some_and(|code| !LASTING_ERRORS.contains(&code)) {
            return self.remark(format!("{name} got an error while the server was shutting down"));
        }
        if let Some(result) = message.result() {
            self.transcriber.learn_handles(&name, result);
        }
        let kind = if message.kind == MessageKind::Result { "result" } else { "error" };
        let mut pattern = self.transcriber.pattern("", &message.value()[kind]);
        // The server's version may change without a change of behaviour.
        for info in ["/serverInfo".to_owned(), format!("/_meta/{}", keys::SERVER_INFO.replace('/', "~1"))] {
            if let Some(version) = pattern.pointer_mut(&format!("{info}/version")) {
                *version = "<string>".into();
            }
        }
        let step = |pattern: Value| {
            let mut step = json!({"expect": {kind: pattern}});
            if self.last_sent != Some(key) {
                step["to"] = name.as_str().into();
            }
            step
        };
        let (whole, loose) = (step(pattern), step("<any>".into()));
        if !self.step("", whole) {
            self.remark(format!("The {kind} of {name} is nested too deeply to be written down"));
            self.step("", loose);
        }
    }

    /// How many reports come depends on timing, so only the first is expected.
    fn progress(&mut self, message: &Message, conversation: &Conversation) {
        let token = message.params().get("progressToken");
        let mut open = conversation.open_requests(Role::Client);
        let request = open.find(|sent| token.is_some() && sent.meta().get("progressToken") == token);
        let named = request.and_then(|sent| self.named.get_mut(&(sent.entry.seq, sent.index)));
        if let Some(named) = named.filter(|named| !named.has_progress) {
            named.has_progress = true;
            let params = json!({"progressToken": format!("${{{}.params._meta.progressToken}}", named.name)});
            self.step("", json!({"expect": {"method": message.method(), "params": params}}));
        }
    }

    /// Writes a `cancel` step, and expects no response to the request: one may come, or not.
    fn cancel(&mut self, request: &Sent) -> bool {
        let named = self.named.remove(&(request.entry.seq, request.index));
        named.is_some_and(|named| self.step("", json!({"cancel": named.name})))
    }

    fn raw(&mut self, key: Key, frame: &Frame) {
        let step = json!({"raw": self.transcriber.raw(&frame.bytes), "as": self.name(key, "raw")});
        self.step("\n", step);
    }

    /// A case cannot make a server send anything, so the bytes go into a comment.
    fn remark_raw(&mut self, frame: &Frame) {
        let mut shown = yaml::flow(&self.transcriber.raw(&frame.bytes));
        if shown.len() > MAX_REMARK_BYTES {
            shown = format!("{}…", &shown[..shown.floor_char_boundary(MAX_REMARK_BYTES)]);
        }
        self.remark(format!("The server sent raw: {shown}"));
    }

    fn remark(&mut self, remark: String) {
        if self.remarked.len() < MAX_REMARKS && self.remarked.insert(remark.clone()) {
            self.text += &format!("\n  # {remark}");
        }
    }

    fn name(&mut self, key: Key, method: &str) -> String {
        let word = method.rsplit('/').next().filter(|word| {
            (1..20).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_alphabetic())
        });
        self.sent += 1;
        let name = format!("{}-{}", word.unwrap_or("request"), self.sent);
        self.named.insert(key, Named { name: name.clone(), has_progress: false });
        self.last_sent = Some(key);
        name
    }

    /// Adds a step, unless a YAML reader would not give it back as it is.
    fn step(&mut self, gap: &str, step: Value) -> bool {
        let members = step.as_object().into_iter().flatten().map(|(key, value)| yaml::member(key, value, 4));
        let text = format!("\n  - {}", members.collect::<Vec<_>>().join("\n    "));
        let nodes = count_nodes(&step);
        let is_faithful = yaml::read(&format!("steps:{text}\n")).is_some_and(|read| read["steps"][0] == step);
        if is_faithful {
            self.text.extend([if self.steps > 0 { gap } else { "" }, &text]);
            (self.steps, self.nodes) = (self.steps + 1, self.nodes + nodes);
        }
        is_faithful
    }
}

fn is_well_formed(frame: &Frame) -> bool {
    let is_valid = |message: &Value| MessageKind::of(message).is_some() && Form::of(message) != Form::Invalid;
    frame.is_utf8
        && frame.salvage.is_none()
        && match &frame.json {
            Ok(Value::Array(batch)) => !batch.is_empty() && batch.iter().all(is_valid),
            Ok(message) => is_valid(message),
            Err(_) => false,
        }
}

fn remove_member(object: &mut Value, name: &str) {
    if let Some(members) = object.as_object_mut() {
        members.shift_remove(name);
    }
}

fn without_envelope(message: &Value) -> Value {
    let members = message.as_object().into_iter().flatten();
    members
        .filter(|(key, _)| !matches!(key.as_str(), "jsonrpc" | "id"))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

/// Counts as the YAML reader does for its limit: each value, and each key.
fn count_nodes(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(count_nodes).sum(),
        Value::Object(members) => members.values().map(|member| 1 + count_nodes(member)).sum(),
        _ => 0,
    }
}
