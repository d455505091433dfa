//! A JSON-RPC message of a transcript, and what it is linked to.

use std::sync::Arc;

use serde_json::Value;

use super::{Entry, Frame, Sent};
use crate::spec::{Role, wire::ExchangeId};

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

/// How a response relates to what the other side sent.
#[derive(Clone, Debug)]
pub enum Link {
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
    pub link: Link,
}

/// The message at `index` of an entry's frame; null if there is none.
pub(super) fn value_at(entry: &Entry, index: Option<usize>) -> &Value {
    let whole = entry.event.json();
    index.map_or(whole, |index| &whole[index])
}

impl Message {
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
            Link::Answers(sent) => Some(sent),
            _ => None,
        }
    }

    /// The message's own method or, for a response, that of its request; empty if unknown.
    pub fn method(&self) -> &str {
        match &self.link {
            Link::Answers(sent) | Link::Repeats(sent) => sent.method(),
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

    /// The tool, prompt or resource that a response is about, or else the method.
    pub fn subject(&self) -> &str {
        self.request().map_or_else(|| self.method(), |request| request.subject())
    }
}
