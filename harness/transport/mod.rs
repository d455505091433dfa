//! Bytes to frames and back. No judgement: a link sends anything,
//! however wrong, and reports whatever comes back.

mod connector;
mod endpoint;
mod events;
pub mod fast;
mod fetcher;
mod http;
mod inbox;
mod lines;
mod link;
mod remote;
mod spawn;
mod spawn_error;
mod stdio;
mod tap;
#[cfg(test)]
pub mod tests;
mod tokens;

pub use connector::Connector;
pub use endpoint::{Command, ConnectError, Endpoint, Limits, Remote, SseFault, StreamFactory, StreamHalves};
pub use events::EventCodec;
pub use fetcher::{Fetched, GuardedFetcher, Page};
#[cfg(any(fuzzing, test))]
pub use http::Framing;
pub use http::{Response, is_loopback};
pub use inbox::Incoming;
pub use lines::LineCodec;
pub use link::{Link, Outgoing};
pub use remote::{Upstream, finish_closing_sessions, shown};
pub use tap::Tap;
pub use tokens::{Renew, Token, TokenSource, finish_renewals};

use crate::os::lock;
