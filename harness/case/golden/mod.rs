//! Cases that hold real answers: writing them, replaying them with a diff, and taking new answers.

mod bless;
mod difference;
mod patch;
mod replay;
#[cfg(test)]
pub mod tests;
mod transcriber;
pub(super) mod volatile;
pub mod yaml;

pub use bless::{Golden, bless_all, prepare};
pub use transcriber::Transcriber;
