//! An HTTP/1.1 client for one origin, on raw streams and `httparse`.
//!
//! A client library would not do: hyper refuses control bytes in header values and respells header
//! names, and cases send both on purpose.

mod body;
mod client;
mod connection;
mod dialer;
mod failure;
mod head;
mod keep_alive;
mod memory;
mod request;
mod response;
mod spare;
mod throttle;
mod tls;
mod tracing;

pub use body::Framing;
pub(super) use client::{Client, Origin, Route, redirect_target};
pub(super) use connection::Socket;
pub use dialer::is_loopback;
pub(super) use dialer::{Dialer, resolve};
pub use failure::Failure;
pub(super) use head::Head;
pub(super) use memory::MemoryPermit;
pub use response::{EventStream, Response};
pub(super) use tls::Trust;
pub(super) use tracing::trace_request;
