//! What reaches the scripted server from its transports, and how it writes back.

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};

use crate::spec::wire::{ExchangeId, Headers};

/// Numbers the server processes that a stdio client starts.
pub type PipeId = u32;
pub type Inputs = mpsc::Sender<Input>;
/// Dropping it ends the stream, or the process.
pub type Outlet = mpsc::UnboundedSender<Bytes>;

pub enum Input {
    Http(Request),
    /// The response to this request is no longer being read.
    HungUp(ExchangeId),
    Started(PipeId, Outlet),
    /// `None` is a line past the size limit.
    Line(PipeId, Option<Bytes>),
    Ended(PipeId, Shutdown),
}

/// What a client did to a server process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shutdown {
    InputClosed,
    Terminated,
    Killed,
}

pub struct Request {
    pub exchange: ExchangeId,
    /// Which of the scenario's listeners it came to; 0 is the MCP server.
    pub site: usize,
    pub verb: String,
    /// The path and query.
    pub target: String,
    pub headers: Headers,
    /// `None` is a body past the size limit.
    pub body: Option<Bytes>,
    pub head: oneshot::Sender<Response>,
}

pub struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: Body,
}

pub enum Body {
    Whole(Bytes),
    Stream(mpsc::UnboundedReceiver<Bytes>),
}
