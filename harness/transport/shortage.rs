//! What the system has refused this process. A request that fails for such a cause says nothing of the
//! other side. The limits are those of the whole process, and so is the record of meeting one.

use std::{io, sync::Mutex, time::Instant};

use nix::errno::Errno;

use super::{ConnectError, lock};

static LATEST: Mutex<Option<(Instant, Shortage)>> = Mutex::new(None);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortage {
    Files,
    Ports,
    /// Threads count as processes.
    Processes,
    Memory,
}

impl Shortage {
    /// The shortage that explains why a process, a thread or a socket could not be made.
    pub fn behind(error: &io::Error) -> Option<Self> {
        match Errno::from_raw(error.raw_os_error()?) {
            Errno::EMFILE | Errno::ENFILE => Some(Self::Files),
            Errno::EAGAIN => Some(Self::Processes),
            Errno::ENOMEM | Errno::ENOBUFS => Some(Self::Memory),
            _ => None,
        }
    }

    /// Records the shortage behind `error`, if there is one.
    pub fn note(error: &io::Error) {
        if let Some(shortage) = Self::behind(error) {
            shortage.record();
        }
    }

    pub(super) fn record(self) {
        *lock(&LATEST) = Some((Instant::now(), self));
    }

    /// The latest shortage, if it came at `start` or later.
    pub fn since(start: Instant) -> Option<Self> {
        let (at, shortage) = (*lock(&LATEST))?;
        (at >= start).then_some(shortage)
    }
}

impl From<Shortage> for ConnectError {
    fn from(shortage: Shortage) -> Self {
        let (resource, remedy) = match shortage {
            Shortage::Files => ("open files", "Raise the limit with `ulimit -n`"),
            Shortage::Ports => ("local ports", "Let the server keep connections alive, wait a minute"),
            Shortage::Processes => ("processes or threads", "Raise the limit with `ulimit -u`"),
            Shortage::Memory => ("memory", "Give mcp-conform more memory"),
        };
        Self::new(
            format!("mcp-conform itself ran out of {resource}, so the run says nothing of what it tested"),
            format!("{remedy}, or do less at once: lower --jobs, --concurrency, --sessions or --threads."),
        )
    }
}
