//! Cases that hold real answers: writing them, showing how an answer differs, and taking new answers.

mod bless;
pub mod difference;
mod given_ids;
mod patch;
mod saved;
#[cfg(test)]
pub mod tests;
mod transcriber;
pub mod yaml;

pub use bless::{bless_all, prepare};
pub use difference::Comparison;
pub use saved::save;
pub use transcriber::Transcriber;
