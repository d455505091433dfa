//! How long a server keeps an idle connection open.
//!
//! A request that crosses with the server's close is lost, and is not sent again. So a connection is
//! used again only after an idle time that the server has been seen to allow. One connection is left
//! idle for that purpose.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use tokio::io::AsyncReadExt;

use super::Socket;
use crate::transport::lock;

/// A server that closes after each response, without saying so, has done it by then.
const LEAST_PROOF: Duration = Duration::from_millis(100);
/// A middlebox may forget an older connection without a word.
const MAX_IDLE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct KeepAlive {
    is_wanted: AtomicBool,
    safe_idle_nanos: AtomicU64,
    /// The connection that is left idle, and since when it has been.
    watched: Mutex<Option<(Socket, Instant)>>,
}

impl KeepAlive {
    /// Says that connections will be used again. Until then, none is kept.
    pub fn want(&self) {
        self.is_wanted.store(true, Relaxed);
    }

    /// Takes a connection that has served a request, if none is being watched.
    pub fn offer(&self, socket: Socket, idle_since: Instant) {
        if self.is_wanted.load(Relaxed) {
            lock(&self.watched).get_or_insert((socket, idle_since));
        }
    }

    /// Waits until the watched connection is old enough to show anything.
    pub async fn settle(&self) {
        let since = lock(&self.watched).as_ref().map(|(_, since)| *since);
        if let Some(rest) = since.and_then(|since| LEAST_PROOF.checked_sub(since.elapsed())) {
            tokio::time::sleep(rest).await;
        }
    }

    #[inline]
    pub fn allows(&self, idle: Duration) -> bool {
        let is_safe = || idle < Duration::from_nanos(self.safe_idle_nanos.load(Relaxed));
        if is_safe() {
            return true;
        }
        self.look();
        is_safe()
    }

    /// For when the server has closed a connection that was thought safe.
    pub fn forget(&self) {
        *lock(&self.watched) = None;
        self.safe_idle_nanos.store(0, Relaxed);
    }

    fn look(&self) {
        let mut watched = lock(&self.watched);
        let Some((socket, since)) = &mut *watched else { return };
        if socket.read_u8().now_or_never().is_some() {
            *watched = None;
        } else if since.elapsed() >= LEAST_PROOF {
            // Half, to leave time for the request to get there.
            let safe = (since.elapsed() / 2).min(MAX_IDLE);
            self.safe_idle_nanos.fetch_max(safe.as_nanos() as u64, Relaxed);
        }
    }
}
