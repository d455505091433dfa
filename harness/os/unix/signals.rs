//! The signals that we send and catch.

use futures_util::{Stream, stream};
pub use nix::sys::signal::Signal;
use tokio::signal::unix::SignalKind;

pub const INTERRUPT: Signal = Signal::SIGINT;
pub const TERMINATE: Signal = Signal::SIGTERM;
pub const KILL: Signal = Signal::SIGKILL;

/// The signals that ask a process to end.
pub(super) const ENDING: [Signal; 4] = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT];

/// INT, TERM and HUP. QUIT is left to end us at once.
pub fn interrupts() -> impl Stream<Item = Signal> + Unpin {
    catch([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP])
}

pub fn terminations() -> impl Stream<Item = Signal> + Unpin {
    catch([Signal::SIGTERM])
}

/// The signals that a program in a server's place passes on to it.
pub fn signals_to_forward() -> impl Stream<Item = Signal> + Unpin {
    // Caught, so that a limit on file sizes is a failed write and not our end.
    drop(catch([Signal::SIGXFSZ]));
    catch(ENDING.into_iter().chain([Signal::SIGUSR1, Signal::SIGUSR2]))
}

fn catch(signals: impl IntoIterator<Item = Signal>) -> impl Stream<Item = Signal> + Unpin {
    stream::select_all(signals.into_iter().filter_map(|signal| {
        let mut arrivals = tokio::signal::unix::signal(SignalKind::from_raw(signal as i32)).ok()?;
        Some(stream::poll_fn(move |context| {
            arrivals.poll_recv(context).map(|arrival| arrival.map(|()| signal))
        }))
    }))
}
