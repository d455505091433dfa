//! The things that happen in a conversation.

use bytes::Bytes;
use serde_json::Value;

use super::Frame;
use crate::spec::{
    Role,
    wire::{CloseReason, ExchangeEnd, ExchangeId, Headers, Resend, SseEvent},
};

/// An event's position in its transcript.
pub type Seq = u64;

#[derive(Debug)]
pub enum Event {
    /// A line, a WebSocket message, an HTTP body, or the data of an SSE message event.
    Frame {
        from: Role,
        exchange: Option<ExchangeId>,
        frame: Frame,
    },
    /// `is_crafted` says that the headers were altered on purpose.
    HttpRequest {
        exchange: ExchangeId,
        method: String,
        headers: Headers,
        is_crafted: bool,
    },
    HttpResent {
        exchange: ExchangeId,
        resend: Resend,
    },
    HttpResponse {
        exchange: ExchangeId,
        status: u16,
        headers: Headers,
    },
    /// A block of an event stream. If it holds a message, that follows as a `Frame`.
    Sse {
        exchange: ExchangeId,
        event: SseEvent,
    },
    ExchangeEnded {
        exchange: ExchangeId,
        end: ExchangeEnd,
    },
    /// `from` sent a frame of more than `limit` bytes.
    Oversize {
        from: Role,
        limit: usize,
    },
    /// The client ended the server's input.
    InputClosed,
    /// The server's side of the connection is gone.
    Closed {
        reason: CloseReason,
    },
    /// `by` stopped waiting for the id of the request at `request`, and takes a stray response for it.
    Settled {
        by: Role,
        request: Seq,
    },
}

impl Event {
    pub fn of_bytes(from: Role, exchange: Option<ExchangeId>, bytes: impl Into<Bytes>) -> Self {
        Self::Frame { from, exchange, frame: Frame::new(bytes.into()) }
    }

    /// A request whose headers were not altered on purpose.
    pub fn of_request(exchange: ExchangeId, method: &str, headers: Headers) -> Self {
        Self::HttpRequest { exchange, method: method.to_owned(), headers, is_crafted: false }
    }

    /// The side whose doing the event is.
    pub fn actor(&self) -> Role {
        match self {
            Self::Frame { from, .. } | Self::Oversize { from, .. } => *from,
            Self::Settled { by, .. } => *by,
            Self::HttpRequest { .. } | Self::InputClosed => Role::Client,
            Self::ExchangeEnded { end: ExchangeEnd::Abandoned, .. } => Role::Client,
            _ => Role::Server,
        }
    }

    pub fn exchange(&self) -> Option<ExchangeId> {
        match self {
            Self::Frame { exchange, .. } => *exchange,
            Self::HttpRequest { exchange, .. }
            | Self::HttpResent { exchange, .. }
            | Self::HttpResponse { exchange, .. }
            | Self::Sse { exchange, .. }
            | Self::ExchangeEnded { exchange, .. } => Some(*exchange),
            _ => None,
        }
    }

    pub fn frame(&self) -> Option<&Frame> {
        match self {
            Self::Frame { frame, .. } => Some(frame),
            _ => None,
        }
    }

    /// What its frame holds; null if it has none, or none that is JSON.
    pub fn json(&self) -> &Value {
        self.frame().map_or(&Value::Null, Frame::value)
    }

    pub(super) fn size(&self) -> usize {
        match self {
            Self::Frame { frame, .. } => frame.bytes.len(),
            Self::Sse { event, .. } => event.data.as_ref().map_or(0, |data| data.len()),
            _ => 0,
        }
    }
}
