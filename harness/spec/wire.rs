//! What transports carry beside messages, in a form that both they and the judge can name.

use std::{fmt, time::Duration};

/// One HTTP request and its response, numbered within a conversation.
pub type ExchangeId = u32;

/// Header fields in wire order, with names spelled as they were given. Lookups ignore case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Headers(pub Vec<(String, String)>);

impl Headers {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(held, _)| held.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// Replaces every field of that name.
    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.remove(name);
        self.0.push((name.to_owned(), value.into()));
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(held, _)| !held.eq_ignore_ascii_case(name));
    }

    /// `Content-Type` in lower case, without its parameters.
    pub fn media_type(&self) -> Option<String> {
        let value = self.get("content-type")?;
        Some(value.split(';').next().unwrap_or(value).trim().to_ascii_lowercase())
    }

    /// How the body is compressed, if it is.
    pub fn content_coding(&self) -> Option<&str> {
        self.get("content-encoding").filter(|coding| !coding.eq_ignore_ascii_case("identity"))
    }

    pub fn is_json(&self) -> bool {
        self.media_type().as_deref() == Some("application/json")
    }

    pub fn is_event_stream(&self) -> bool {
        self.media_type().as_deref() == Some("text/event-stream")
    }
}

impl From<&http::HeaderMap> for Headers {
    fn from(fields: &http::HeaderMap) -> Self {
        let text = |value: &http::HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        Self(fields.iter().map(|(name, value)| (name.to_string(), text(value))).collect())
    }
}

/// One block of an event stream, including the blocks that a browser would not dispatch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SseEvent {
    /// The `event` field.
    pub name: Option<String>,
    /// The `id` field of this block; never inherited from an earlier one.
    pub id: Option<String>,
    /// The `retry` field, in milliseconds.
    pub retry: Option<u64>,
    /// The `data` lines, joined by LF; `None` when the block had none.
    pub data: Option<bytes::Bytes>,
    /// The stream ended before the blank line, so a client discards the block.
    pub cut_off: bool,
}

impl SseEvent {
    /// The data that a client would take for a JSON-RPC message.
    pub fn message(&self) -> Option<&bytes::Bytes> {
        let is_message = !self.cut_off && matches!(self.name.as_deref(), None | Some("" | "message"));
        self.data.as_ref().filter(|data| is_message && !data.trim_ascii().is_empty())
    }
}

/// Why a request was sent again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resend {
    Redirected {
        status: u16,
        path: String,
    },
    Throttled {
        status: u16,
        wait: Duration,
    },
    TokenRenewed,
    /// The request was one of those that find out the transport. The words say what happened to it.
    InDetection(String),
}

impl fmt::Display for Resend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const AGAIN: &str = "so the request was sent again";
        match self {
            Self::Redirected { status, path } => write!(formatter, "HTTP {status}, {AGAIN} to {path}"),
            Self::Throttled { status, wait } => {
                write!(formatter, "HTTP {status}, {AGAIN} after {} ms", wait.as_millis())
            }
            Self::TokenRenewed => write!(formatter, "HTTP 401, {AGAIN} with a new token"),
            Self::InDetection(words) => write!(formatter, "while the transport was detected: {words}"),
        }
    }
}

/// How an HTTP exchange ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExchangeEnd {
    /// The whole response arrived.
    Complete,
    /// The client hung up on purpose.
    Abandoned,
    /// The server took the connection, and closed it without a byte of answer.
    HungUp,
    /// The connection failed in another way before the response was whole.
    Broken(String),
}

impl fmt::Display for ExchangeEnd {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Complete => formatter.write_str("the response ended"),
            Self::Abandoned => formatter.write_str("the client closed the stream"),
            Self::HungUp => formatter.write_str("the server closed the connection without an answer"),
            Self::Broken(cause) => write!(formatter, "the connection broke: {cause}"),
        }
    }
}

/// Why nothing more will arrive on a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CloseReason {
    /// The server's process ended, in this way: "exited with status 1".
    Exited(String),
    /// With the code of the close frame, if it had one.
    WebSocketClosed(Option<u16>),
    WebSocketBroke(String),
    /// Any other end, in words. No verdict tells these apart.
    Other(String),
}

impl CloseReason {
    pub fn other(words: impl ToString) -> Self {
        Self::Other(words.to_string())
    }

    pub fn exited(how: impl ToString) -> Self {
        Self::Exited(how.to_string())
    }
}

impl fmt::Display for CloseReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(how) => write!(formatter, "the server {how}"),
            Self::WebSocketClosed(None) => formatter.write_str("the server closed the WebSocket"),
            Self::WebSocketClosed(Some(code)) => {
                write!(formatter, "the server closed the WebSocket with code {code}")
            }
            Self::WebSocketBroke(cause) => write!(formatter, "the WebSocket broke: {cause}"),
            Self::Other(words) => formatter.write_str(words),
        }
    }
}
