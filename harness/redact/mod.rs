//! Makes text safe to show: secrets and the user's data are masked, and nothing in it can act on a
//! terminal or a shell.

mod detect;
mod json;
mod names;
mod rewrite;
mod secrets;
mod settings;
mod shell;
mod spellings;
#[cfg(test)]
mod tests;
pub mod text;
mod values;

pub use names::is_secret_member;
pub use rewrite::Rewrite;
pub use secrets::Secrets;
pub use settings::{holds_secret, is_credential, own_credential_variables};
pub use values::{hide_values, locate};

/// A shorter value is masked only in its own place, so that `DEBUG=1` does not blank every 1.
const MIN_CHARACTERS: usize = 8;
