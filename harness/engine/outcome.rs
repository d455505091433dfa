//! How the playing of a case ended.

use std::sync::Arc;

use crate::{
    case::Skip,
    inventory::{FirstCall, Inventory},
    judge::{Evidence, Message, Violation},
    spec::RequirementId,
};

/// The server died, or stopped answering.
#[derive(Clone, Debug)]
pub struct Loss {
    pub violation: Violation,
    /// The wait had been cut short, so the server may merely be slow.
    pub is_tentative: bool,
    /// It is tentative, and no such request has had the whole timeout: a new fault may hide here.
    pub is_unexplored: bool,
    /// The connection is gone, and not just silent.
    pub is_death: bool,
    /// The server went on to answer other requests.
    pub is_survived: bool,
}

/// Why a case ends before its last step.
#[derive(Debug)]
pub enum Stop {
    Skipped(Skip),
    /// A finding has been made, and the later steps depend on this one.
    Failed,
    Lost(Box<Loss>),
    /// The server has ended the HTTP session, as it may at any time.
    Expired(Box<Violation>),
    /// It refused the session, and then served it again.
    SessionRefused(Box<Violation>),
    /// The tool policy does not let this tool be called.
    Forbidden(String),
}

impl Stop {
    pub fn untested(reason: impl Into<String>) -> Self {
        Self::Skipped(Skip::untested(reason))
    }

    pub fn not_applicable(reason: impl Into<String>) -> Self {
        Self::Skipped(Skip::not_applicable(reason))
    }
}

impl From<Skip> for Stop {
    fn from(skip: Skip) -> Self {
        Self::Skipped(skip)
    }
}

#[derive(Default)]
pub struct Outcome {
    /// What the monitors saw. It is a fact of the bytes, whatever came before.
    pub observed: Evidence,
    /// What the case itself concluded, which earlier cases may have swayed.
    pub concluded: Evidence,
    pub loss: Option<Loss>,
    pub skip: Option<Skip>,
    /// There was no connection to play it on.
    pub is_unplayed: bool,
    /// The server said that it was too busy for a request.
    pub is_turned_away: bool,
    /// It asked us to slow down, whether or not it served the request in the end.
    pub was_throttled: bool,
    /// Requirements that the case could not judge, though it ran.
    pub doubts: Vec<(RequirementId, Skip)>,
    /// What the user should know of how far the case went.
    pub notes: Vec<String>,
    /// The session has ended, which is allowed once. The case should be played again in a new one.
    pub has_expired: bool,
    /// The server refused its own session. If it has expired, that is a fault only when it recurs.
    pub session_refusal: Option<Violation>,
    /// The connection is no good for another case.
    pub is_spent: bool,
    /// The inventory with what the case learned, if it learned anything.
    pub inventory: Option<Arc<Inventory>>,
    /// What the first call of a tool showed.
    pub first_call: Option<(String, FirstCall)>,
    /// The first few responses that were errors, or had `isError`.
    pub failures: Vec<Message>,
    pub called_tools: Vec<String>,
    /// One of those tools may have had an effect, so the case is not played again.
    pub has_written: bool,
    pub stderr: String,
}
