//! A JSON-RPC message of a transcript, and what it is linked to.

use std::sync::Arc;

use serde_json::Value;

use super::{Entry, Frame, Task};
use crate::spec::{Role, json, wire::ExchangeId};

const USUAL_MAX_BYTES: usize = 64_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageKind {
    Request,
    Notification,
    /// A response with a `result` and no `error` object.
    Result,
    /// Any other response, including one with neither member.
    Error,
}

impl MessageKind {
    /// `None` for JSON that makes no attempt to be a message, such as a structured log line.
    pub fn of(value: &Value) -> Option<Self> {
        let has = |member: &str| value.get(member).is_some();
        let is_addressed = has("jsonrpc") || has("id");
        if has("method") && (is_addressed || has("params") || is_notification_name(&value["method"])) {
            let is_request = has("id") && !is_notification_name(&value["method"]);
            Some(if is_request { Self::Request } else { Self::Notification })
        } else if !is_addressed {
            // An error about unreadable input has no id; if it lacks `jsonrpc` too, only this is left.
            let is_bare_error = value.as_object().is_some_and(|members| members.len() == 1)
                && value["error"]["code"].is_number();
            is_bare_error.then_some(Self::Error)
        } else if has("result") && value["error"].is_null() {
            Some(Self::Result)
        } else {
            (has("error") || has("jsonrpc")).then_some(Self::Error)
        }
    }

    pub fn is_response(self) -> bool {
        matches!(self, Self::Result | Self::Error)
    }
}

fn is_notification_name(method: &Value) -> bool {
    method.as_str().is_some_and(|method| method.starts_with("notifications/"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Request,
    Notification,
    /// A response to the other side's request.
    Response,
    /// Not a well-formed JSON-RPC message.
    Invalid,
}

impl Form {
    pub fn of(value: &Value) -> Self {
        let is_call = value["method"].is_string() && value.get("params").is_none_or(Value::is_object);
        match value.get("id") {
            _ if value["jsonrpc"] != "2.0" => Self::Invalid,
            None if is_call => Self::Notification,
            Some(id) if is_call && (id.is_string() || id.is_i64() || id.is_u64()) => Self::Request,
            _ if value.get("method").is_none() && value.get("result").xor(value.get("error")).is_some() => {
                Self::Response
            }
            _ => Self::Invalid,
        }
    }
}

/// One input that could draw a response.
#[derive(Debug)]
pub struct Sent {
    pub entry: Entry,
    /// The position within a batch.
    pub index: Option<usize>,
    pub form: Form,
}

impl Sent {
    /// Null when the input is not JSON.
    pub fn value(&self) -> &Value {
        value_at(&self.entry, self.index)
    }

    /// The id, if there is one that a response could echo.
    pub fn id(&self) -> Option<&Value> {
        self.value().get("id").filter(|id| !id.is_null())
    }

    pub fn has_id(&self, id: &Value) -> bool {
        self.id().is_some_and(|own| id_text(own) == id_text(id))
    }

    pub fn method(&self) -> &str {
        self.value()["method"].as_str().unwrap_or_default()
    }

    pub fn params(&self) -> &Value {
        &self.value()["params"]
    }

    pub fn meta(&self) -> &Value {
        &self.params()["_meta"]
    }

    /// The tool, prompt or resource that the request names, or else its method.
    pub fn subject(&self) -> &str {
        let named = match self.method() {
            "tools/call" | "prompts/get" => self.params()["name"].as_str(),
            "resources/read" => self.params()["uri"].as_str(),
            _ => None,
        };
        named.unwrap_or(match self.method() {
            "" => "malformed input",
            method => method,
        })
    }

    pub fn is_marked_invalid(&self) -> bool {
        self.entry.event.frame().is_some_and(|frame| frame.is_marked_invalid)
    }

    /// Whether `response` may be the refusal of a request that was too large to be read for its id.
    pub fn is_refused_for_size(&self, response: &Message) -> bool {
        let Some(frame) = self.entry.event.frame().filter(|frame| frame.is_large()) else { return false };
        // A parse error for a message of ordinary size, with no word of a limit, means that the server
        // read only a part of it. That is a fault, not a refusal.
        let is_misread = || {
            let text = response.value()["error"].to_string().to_ascii_lowercase();
            let names_size =
                ["large", "long", "big", "size", "limit", "exceed"].iter().any(|it| text.contains(it));
            response.error_code() == Some(-32700) && frame.bytes.len() < USUAL_MAX_BYTES && !names_size
        };
        response.kind == MessageKind::Error && response.value()["id"].is_null() && !is_misread()
    }
}

/// Equal for ids that are the same JSON value; `1` and `1.0` are.
pub fn id_text(id: &Value) -> String {
    match id.as_number().and_then(json::as_double) {
        Some(number) if number.fract() == 0.0 => format!("{number:.0}"),
        _ => id.to_string(),
    }
}

/// How a response relates to what the other side sent.
#[derive(Clone, Debug)]
pub enum ResponseLink {
    /// The message is no response.
    None,
    /// The first response to this input, which may be a notification or not even JSON.
    Answers(Arc<Sent>),
    /// A further response to a request that already had one.
    Repeats(Arc<Sent>),
    /// Nothing that was sent explains it.
    Unasked,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub entry: Entry,
    /// The position within a batch.
    pub index: Option<usize>,
    pub from: Role,
    pub kind: MessageKind,
    pub link: ResponseLink,
    /// The task that it hands out or is about, if the conversation has seen that made.
    pub task: Option<Arc<Task>>,
}

/// The message at `index` of an entry's frame; null if there is none.
pub(super) fn value_at(entry: &Entry, index: Option<usize>) -> &Value {
    let whole = entry.event.json();
    index.map_or(whole, |index| &whole[index])
}

impl Message {
    /// The message without the bulk of a large frame, to keep past its turn.
    pub fn truncated(&self) -> Self {
        Self { entry: self.entry.truncated(), ..self.clone() }
    }

    pub fn value(&self) -> &Value {
        value_at(&self.entry, self.index)
    }

    pub fn frame(&self) -> Option<&Frame> {
        self.entry.event.frame()
    }

    pub fn exchange(&self) -> Option<ExchangeId> {
        self.entry.event.exchange()
    }

    /// What this response answers.
    pub fn request(&self) -> Option<&Arc<Sent>> {
        match &self.link {
            ResponseLink::Answers(sent) => Some(sent),
            _ => None,
        }
    }

    /// The message's own method or, for a response, that of its request; empty if unknown.
    pub fn method(&self) -> &str {
        match &self.link {
            ResponseLink::Answers(sent) | ResponseLink::Repeats(sent) => sent.method(),
            _ => self.value()["method"].as_str().unwrap_or_default(),
        }
    }

    pub fn params(&self) -> &Value {
        &self.value()["params"]
    }

    /// The result, unless this is anything but a successful response.
    pub fn result(&self) -> Option<&Value> {
        (self.kind == MessageKind::Result).then(|| &self.value()["result"])
    }

    pub fn error_code(&self) -> Option<i64> {
        self.value()["error"]["code"].as_i64()
    }

    /// The tool, prompt or resource that a response or a task is about, or else the method.
    pub fn subject(&self) -> &str {
        let request = self.task.as_ref().map(|task| &task.call).or(self.request());
        request.map_or_else(|| self.method(), |request| request.subject())
    }
}
