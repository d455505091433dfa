//! What it means that a server left a request unanswered. Every mode takes the rule, its level and
//! the words from here.

use std::fmt;

use super::{Entry, Event, Violation};
use crate::spec::{
    Level, RequirementId, Revision, Role, rule,
    wire::{CloseReason, ExchangeEnd},
};

pub const REQUEST_ANSWERED: RequirementId = rule!("jsonrpc/request-answered");
pub const SURVIVES_INVALID_INPUT: RequirementId = rule!("robustness/survives-invalid-input");
pub const SURVIVES_LARGE_INPUT: RequirementId = rule!("robustness/survives-large-input");

/// The worst that the server was sent before it was lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provocation {
    None,
    /// A well-formed request whose params are wrong. It is owed a response, and only dying is excused.
    WrongParams,
    Malformed,
    /// A valid message that is larger than many servers take.
    Large,
}

/// How the server was lost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lost {
    Closed(CloseReason),
    ExchangeFailed(ExchangeEnd),
    /// The connection is gone, and nothing says why.
    Disconnected,
    /// A whole HTTP reply held no response.
    EmptyReply,
    Redirected(u16),
    /// The connection stays, and the server does not serve. The words say what was seen.
    Unresponsive(String),
}

impl Provocation {
    /// The requirement that a loss after this breaks.
    pub fn rule(self, is_death: bool) -> (RequirementId, Level) {
        match self {
            Self::None => (REQUEST_ANSWERED, Level::Must),
            Self::WrongParams if !is_death => (REQUEST_ANSWERED, Level::Must),
            Self::WrongParams | Self::Malformed => (SURVIVES_INVALID_INPUT, Level::Should),
            Self::Large => (SURVIVES_LARGE_INPUT, Level::Should),
        }
    }
}

impl Lost {
    /// The loss that `entry` records, if it records one.
    pub fn at(entry: &Entry) -> Option<Self> {
        match &*entry.event {
            Event::Closed { reason } => Some(Self::Closed(reason.clone())),
            Event::ExchangeEnded { end: end @ (ExchangeEnd::HungUp | ExchangeEnd::Broken(_)), .. } => {
                Some(Self::ExchangeFailed(end.clone()))
            }
            _ => None,
        }
    }

    /// Whether the connection is gone, and not just silent.
    pub fn is_death(&self) -> bool {
        matches!(self, Self::Closed(_) | Self::ExchangeFailed(_) | Self::Disconnected)
    }

    pub fn violation(&self, provocation: Provocation, revision: Revision, subject: &str) -> Violation {
        let (requirement, level) = provocation.rule(self.is_death());
        Violation::new(requirement, level, revision, Role::Server, subject, self.to_string())
    }
}

/// What to do about a server that a valid request ends, where the rule's own fix would mislead.
pub fn fix_for_exit(violation: &Violation) -> Option<&'static str> {
    let last = violation.entries.last().and_then(Lost::at);
    let has_exited = matches!(last, Some(Lost::Closed(CloseReason::Exited(_))));
    if !has_exited || !violation.requirement.is_one_of(&[REQUEST_ANSWERED]) {
        return None;
    }
    Some(if violation.subject == "server/discover" {
        "Answer a method that you do not know with error -32601, even before initialize, and keep running. A newer SDK may do so."
    } else {
        "The process ended, which takes every tool away from the host. Fix the error in its stderr, and catch errors around each handler."
    })
}

impl fmt::Display for Lost {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closed(reason) => write!(formatter, "{reason} before it answered"),
            Self::ExchangeFailed(end) => end.fmt(formatter),
            Self::Disconnected => formatter.write_str("the connection was lost"),
            Self::EmptyReply => formatter.write_str("the HTTP exchange ended without a response"),
            Self::Redirected(status) => {
                write!(formatter, "the request got status {status}, a redirect that could not be followed")
            }
            Self::Unresponsive(words) => formatter.write_str(words),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrong_params_excuse_a_death_but_not_a_silence() {
        let level = |lost: &Lost, provocation| lost.violation(provocation, Revision::NEWEST, "ping").level;
        let (death, silence) = (Lost::ExchangeFailed(ExchangeEnd::HungUp), Lost::EmptyReply);
        for (provocation, after_death, after_silence) in [
            (Provocation::None, Level::Must, Level::Must),
            (Provocation::WrongParams, Level::Should, Level::Must),
            (Provocation::Malformed, Level::Should, Level::Should),
            (Provocation::Large, Level::Should, Level::Should),
        ] {
            assert_eq!(
                (level(&death, provocation), level(&silence, provocation)),
                (after_death, after_silence)
            );
        }
    }
}
