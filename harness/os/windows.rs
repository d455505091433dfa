//! Windows 10 and later.

mod exit;
mod files;
mod jobs;
mod pipes;
mod programs;
mod resources;
mod signals;
mod sockets;
#[cfg(test)]
mod tests;

pub use exit::*;
pub use files::*;
pub use jobs::*;
pub use pipes::*;
pub use programs::*;
pub use resources::*;
pub use signals::*;
pub use sockets::*;

/// The outcome of a system call that returns zero when it fails.
fn check(returned: windows_sys::core::BOOL) -> std::io::Result<()> {
    if returned == 0 { Err(std::io::Error::last_os_error()) } else { Ok(()) }
}
