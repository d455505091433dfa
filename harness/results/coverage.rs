//! Which cases and monitors judge each requirement.

use crate::{
    case::Case,
    judge::{
        monitors::{COVERAGE, client},
        unanswered::SURVIVES_LARGE_INPUT,
    },
    peer::server::oauth,
    spec::{RequirementId, Role, catalogue::Trait, rule},
};

pub const SAME_ANSWER: RequirementId = rule!("robustness/same-answer-however-sent");

/// Whether it is the `fuzz` mode that judges `requirement`.
pub fn is_fuzzed(requirement: RequirementId) -> bool {
    matches!(requirement, SAME_ANSWER | SURVIVES_LARGE_INPUT)
}

/// Whether only `--contract` judges `requirement`.
pub fn needs_contract(requirement: RequirementId) -> bool {
    requirement.row().has(Trait::NeedsContract)
}

/// Whether only `bench` judges `requirement`.
pub fn needs_load(requirement: RequirementId) -> bool {
    requirement.row().has(Trait::NeedsLoad)
}

/// Whether `requirement` is a rule of hosts, which only `run` judges.
pub fn is_for_hosts(requirement: RequirementId) -> bool {
    requirement.row().has(Trait::ForHosts)
}

/// The built-in cases that judge `requirement`.
pub fn cases(requirement: RequirementId, cases: &[Case]) -> impl Iterator<Item = &Case> + Clone {
    cases.iter().filter(move |case| !case.is_users() && case.proves().contains(&requirement))
}

/// The names of the monitors that judge `side` by `requirement`.
pub fn monitors(requirement: RequirementId, side: Role) -> impl Iterator<Item = &'static str> {
    let tables: &[_] = match side {
        Role::Server => &[COVERAGE],
        Role::Client => &[client::SHARED_COVERAGE, client::COVERAGE, oauth::COVERAGE],
    };
    tables
        .iter()
        .copied()
        .flatten()
        .filter(move |(_, checks)| checks.contains(&requirement))
        .map(|(name, _)| *name)
}

/// `own_cases` are those that are played to `side`.
pub fn is_checked(requirement: RequirementId, side: Role, own_cases: &[Case]) -> bool {
    side == Role::Server
        && (is_fuzzed(requirement)
            || needs_contract(requirement)
            || needs_load(requirement)
            || is_for_hosts(requirement))
        || monitors(requirement, side).next().is_some()
        || cases(requirement, own_cases).next().is_some()
}
