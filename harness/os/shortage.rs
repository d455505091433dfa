//! What the system has refused this process. A request that fails for such a cause says nothing of the
//! other side. The limits are those of the whole process, and so is the record of meeting one.

use std::{io, sync::Mutex, time::Instant};

use super::lock;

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
    /// Records the shortage behind `error`, if there is one.
    pub fn note(error: &io::Error) {
        if let Some(shortage) = Self::behind(error) {
            shortage.record();
        }
    }

    pub fn record(self) {
        *lock(&LATEST) = Some((Instant::now(), self));
    }

    /// The latest shortage, if it came at `start` or later.
    pub fn since(start: Instant) -> Option<Self> {
        let (at, shortage) = (*lock(&LATEST))?;
        (at >= start).then_some(shortage)
    }
}
