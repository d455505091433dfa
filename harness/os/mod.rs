//! What the operating system provides: processes and their groups, signals, private files and limits.
//! `unix.rs` and `windows.rs` hold what is specific to a platform, under the same names.

mod log;
mod process;
mod shortage;
mod supervisor;
#[cfg(test)]
pub mod testing;
mod turns;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use platform::*;
pub use process::{KILL_AFTER, Process};
pub use shortage::Shortage;
pub use supervisor::{Kind, Supervisor, stop_all, wait_for_cleanup};
#[cfg(unix)]
use unix as platform;
#[cfg(windows)]
use windows as platform;

/// For each runtime. On Windows every pipe that is waited on takes such a thread, and with tokio's 512
/// the replies of further processes would not be read.
pub const MAX_BLOCKING_THREADS: usize = 1 << 15;

/// Locks in spite of a panic elsewhere: processes must still be stopped, and reports written, after one.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
