//! Makes text safe to show: secrets are masked, and nothing in it can act on a terminal or a shell.

mod secrets;
mod shell;
pub mod text;

pub use secrets::Secrets;
