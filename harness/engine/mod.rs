//! Plays one case on one connection: the player, an endpoint for each role, and the case's outcome.

pub mod client;
pub mod context;
mod outcome;
mod player;
pub mod server;
mod timeouts;

pub use context::CaseContext;
pub use outcome::{Loss, Outcome, Stop};
pub use timeouts::{LONG_WAIT_TIMEOUTS, TimeoutBudget};
