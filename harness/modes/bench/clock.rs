//! The monotonic clock of a run, and waiting on it.

use std::time::{Duration, Instant};

use futures_util::{FutureExt, future::BoxFuture};

use super::schedule::{MILLISECOND, Nanos};

/// Tokio's timers fire up to this late, which would pass for the server's latency.
const TIMER_SLACK: Nanos = 2 * MILLISECOND;

#[derive(Clone, Copy, Debug)]
pub struct Clock(pub Instant);

impl Clock {
    /// Zero until the start.
    #[inline]
    pub fn now(self) -> Nanos {
        self.0.elapsed().as_nanos() as Nanos
    }

    pub fn instant(self, at: Nanos) -> Instant {
        self.0 + Duration::from_nanos(at)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wake {
    pub at: Nanos,
    /// A request is due then.
    pub is_exact: bool,
}

/// A timer that is set again only for an earlier time, so that most waits cost nothing. It may
/// therefore ring early.
pub struct Alarm {
    clock: Clock,
    set: Option<(Nanos, BoxFuture<'static, ()>)>,
}

impl Alarm {
    pub fn new(clock: Clock) -> Self {
        Self { clock, set: None }
    }

    /// Cancel-safe.
    pub async fn ring_by(&mut self, wake: Wake) {
        let (_, ringing) = match &mut self.set {
            Some(set) if set.0 <= wake.at => set,
            set => set.insert((wake.at, ring(self.clock, wake).boxed())),
        };
        ringing.await;
        self.set = None;
    }
}

async fn ring(clock: Clock, Wake { at, is_exact }: Wake) {
    if !is_exact {
        return tokio::time::sleep_until(clock.instant(at).into()).await;
    }
    if at > clock.now() + TIMER_SLACK {
        tokio::time::sleep_until(clock.instant(at - TIMER_SLACK).into()).await;
    }
    let nap = move || std::thread::sleep(clock.instant(at).saturating_duration_since(Instant::now()));
    // It fails only when the runtime is shutting down.
    let _ = tokio::task::spawn_blocking(nap).await;
}
