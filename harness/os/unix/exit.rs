//! How a process ends.

use std::{
    fmt, io,
    os::unix::process::ExitStatusExt,
    process::{ExitCode, ExitStatus},
};

use nix::sys::signal::{self, SigHandler, Signal};

use super::signals::ENDING;

/// How a process ended. It is shown as "exited with status 1" or "was killed by signal SIGKILL".
#[derive(Clone, Copy, Debug)]
pub struct Exit(ExitStatus);

impl Exit {
    /// A status that could not be read counts as a failure.
    pub(in crate::os) fn of(status: io::Result<ExitStatus>) -> Self {
        Self(status.unwrap_or_else(|_| ExitStatus::from_raw(1 << 8)))
    }

    pub fn is_success(self) -> bool {
        self.0.success()
    }

    /// Whether it was a signal of the kind that one sends to end a process, and so no crash.
    pub fn was_forced(self) -> bool {
        // A shell or a launcher reports its child's signal as 128 and the number.
        let number = self.0.signal().or(self.0.code().map(|code| code - 128));
        ENDING.iter().chain(&[Signal::SIGKILL]).any(|signal| Some(*signal as i32) == number)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(number) = self.0.signal() else {
            return write!(formatter, "exited with status {}", self.0.code().unwrap_or_default());
        };
        match Signal::try_from(number) {
            Ok(signal) => write!(formatter, "was killed by signal {signal}"),
            Err(_) => write!(formatter, "was killed by signal {number}"),
        }
    }
}

/// Ends this process by the signal that ended another, or else gives that one's exit code.
pub fn end_like(Exit(status): Exit) -> ExitCode {
    if let Some(fatal) = status.signal().and_then(|number| Signal::try_from(number).ok()) {
        // SAFETY: the default action runs none of our code.
        let _ = unsafe { signal::signal(fatal, SigHandler::SigDfl) };
        let _ = signal::raise(fatal);
    }
    ExitCode::from(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()) as u8)
}
