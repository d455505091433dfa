//! Bytes to frames and back, and the processes behind them. No judgement: a link sends anything,
//! however wrong, and reports whatever comes back.

pub mod bare;
mod connector;
mod endpoint;
mod events;
mod groups;
mod http;
mod inbox;
mod lines;
mod link;
mod process;
mod remote;
mod shortage;
mod spawn_error;
mod stdio;
mod strays;
mod tap;
#[cfg(test)]
mod tests;
mod tokens;
mod web;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use connector::Connector;
pub use endpoint::{Command, ConnectError, Endpoint, Limits, Remote, StreamFactory, StreamHalves};
pub use events::EventCodec;
pub use groups::kill_all;
#[cfg(any(fuzzing, test))]
pub use http::Framing;
pub use http::{Response, is_loopback};
pub use lines::LineCodec;
pub use link::{Incoming, Link, Outgoing};
pub use process::{Process, describe_exit};
pub use remote::{Upstream, finish_closing_sessions, shown};
pub use shortage::Shortage;
pub use tap::Tap;
pub use tokens::{Renew, Token, TokenSource, finish_renewals};
pub use web::{Page, Web};

/// Locks in spite of a panic elsewhere: processes must still be killed after one.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
