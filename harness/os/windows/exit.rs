//! How a process ends.

use std::{
    fmt, io,
    process::{ExitCode, ExitStatus},
};

use windows_sys::Win32::Foundation::{
    STATUS_ACCESS_VIOLATION, STATUS_CONTROL_C_EXIT, STATUS_DLL_NOT_FOUND, STATUS_STACK_BUFFER_OVERRUN,
    STATUS_STACK_OVERFLOW,
};

/// The status of a process that Ctrl-C or Ctrl-Break ended. Those that we kill get it too.
pub(super) const FORCED: i32 = STATUS_CONTROL_C_EXIT;

/// How a process ended. It is shown as "exited with status 1" or "was terminated".
#[derive(Clone, Copy, Debug)]
pub struct Exit(i32);

impl Exit {
    /// A status that could not be read counts as a failure.
    pub(in crate::os) fn of(status: io::Result<ExitStatus>) -> Self {
        Self(status.ok().and_then(|status| status.code()).unwrap_or(1))
    }

    pub fn is_success(self) -> bool {
        self.0 == 0
    }

    /// Whether it was ended from outside, and so did not crash.
    pub fn was_forced(self) -> bool {
        self.0 == FORCED
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let meaning = match self.0 {
            FORCED => return formatter.write_str("was terminated"),
            code @ -1.. => return write!(formatter, "exited with status {code}"),
            STATUS_ACCESS_VIOLATION => " (access violation)",
            STATUS_DLL_NOT_FOUND => " (a DLL is missing)",
            STATUS_STACK_BUFFER_OVERRUN => " (aborted)",
            STATUS_STACK_OVERFLOW => " (stack overflow)",
            _ => "",
        };
        write!(formatter, "exited with status {:#010X}{meaning}", self.0)
    }
}

/// Gives another process's exit code as ours. One that is wider than a byte ends this process at once.
pub fn end_like(Exit(code): Exit) -> ExitCode {
    match u8::try_from(code) {
        Ok(code) => code.into(),
        Err(_) => std::process::exit(code),
    }
}
