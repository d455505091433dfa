//! Linux and macOS.

mod exit;
mod files;
mod groups;
mod pipes;
mod programs;
mod resources;
mod signals;
mod sockets;
#[cfg(test)]
mod tests;

pub use exit::*;
pub use files::*;
pub use groups::*;
pub use pipes::*;
pub use programs::*;
pub use resources::*;
pub use signals::*;
pub use sockets::*;
