//! What the operating system provides: processes and their groups, signals, private files and limits.
//! `unix.rs` holds all that is specific to a platform.

mod log;
mod process;
mod shortage;
mod supervisor;
#[cfg(test)]
pub mod tests;
mod turns;
mod unix;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use process::{KILL_AFTER, Process};
pub use shortage::Shortage;
pub use supervisor::{Kind, Supervisor, stop_all, wait_for_cleanup};
pub use unix::*;

/// Locks in spite of a panic elsewhere: processes must still be stopped, and reports written, after one.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
