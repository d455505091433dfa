//! The guard in front of an HTTP server: whom it lets in, how it refuses, and what it publishes.

mod metadata;
mod refusals;
mod requests;
mod scopes;
mod scouting;
mod tokens;

use self::{
    metadata::{authorization_server, encryption, resource_metadata},
    refusals::{every_request, no_token, token_in_query},
    scopes::{insufficient_scope, scope_hierarchy, step_up},
    tokens::{expired_token, foreign_token, invented_token, malformed_header},
};
use super::{Procedure, procedure};
use crate::{
    engine::CaseContext,
    inventory::auth_state::{Protection, Scheme},
    judge::{Entry, Violation},
    spec::{Level, RequirementId, rule},
};

const SCHEME: RequirementId = rule!("auth/http-uses-this-scheme");
const TLS: RequirementId = rule!("auth/tls-used");
const MISSING: RequirementId = rule!("auth/missing-token-401");
const INVALID: RequirementId = rule!("auth/invalid-token-401");
const EXPIRED: RequirementId = rule!("auth/expired-token-401");
const FOREIGN: RequirementId = rule!("auth/foreign-audience-refused");
const MALFORMED: RequirementId = rule!("auth/malformed-request-400");
const CHALLENGE: RequirementId = rule!("auth/challenge-on-refusal");
const NAMES_SCOPE: RequirementId = rule!("auth/challenge-names-scope");
const CONSISTENT: RequirementId = rule!("auth/challenges-consistent");
const SCOPE_403: RequirementId = rule!("auth/insufficient-scope-403");
const SCOPE_CHALLENGE: RequirementId = rule!("auth/insufficient-scope-challenge");
const ALL_SCOPES: RequirementId = rule!("auth/all-scopes-in-one-challenge");
const HIERARCHY: RequirementId = rule!("auth/scope-hierarchy-honoured");
const NO_OFFLINE: RequirementId = rule!("auth/no-offline-access-scope");
const SERVED: RequirementId = rule!("auth/resource-metadata-served");
const LISTS_ISSUER: RequirementId = rule!("auth/resource-metadata-lists-issuer");
const IN_CHALLENGE: RequirementId = rule!("auth/resource-metadata-in-challenge");
const DISCOVERABLE: RequirementId = rule!("auth/resource-metadata-discoverable");
const NO_SLASH: RequirementId = rule!("auth/resource-no-trailing-slash");

pub const PROCEDURES: &[Procedure] = &[
    procedure!("no-token", no_token, [MISSING, CHALLENGE, NAMES_SCOPE, CONSISTENT, IN_CHALLENGE]),
    procedure!("every-request", every_request, [MISSING, INVALID]),
    procedure!("token-in-query", token_in_query, [MISSING]),
    procedure!("invented-token", invented_token, [INVALID, CHALLENGE, IN_CHALLENGE]),
    procedure!("malformed-authorization", malformed_header, [MALFORMED]),
    procedure!("expired-token", expired_token, [EXPIRED]),
    procedure!("foreign-token", foreign_token, [FOREIGN]),
    procedure!("insufficient-scope", insufficient_scope, [SCOPE_403, SCOPE_CHALLENGE, CONSISTENT]),
    procedure!("step-up", step_up, [ALL_SCOPES]),
    procedure!("scope-hierarchy", scope_hierarchy, [HIERARCHY]),
    procedure!(
        "resource-metadata",
        resource_metadata,
        [SERVED, DISCOVERABLE, LISTS_ISSUER, NO_SLASH, NO_OFFLINE]
    ),
    procedure!("authorization-server", authorization_server, [SCHEME]),
    procedure!("encryption", encryption, [TLS]),
];

/// Passes when there is no `problem`.
fn judge<'s>(
    context: &'s mut CaseContext<'_>,
    requirement: RequirementId,
    subject: &str,
    problem: Option<String>,
    entries: &[Entry],
) -> Option<&'s mut Violation> {
    if problem.is_none() {
        context.pass(requirement);
    }
    context.subject = Some(subject.to_owned());
    problem.map(|problem| context.fail(requirement, problem, entries))
}

impl Protection {
    /// The most that a fault of form can weigh: to use OAuth at all is only a SHOULD.
    fn ceiling(&self) -> Level {
        if self.scheme == Scheme::OAuth { Level::Must } else { Level::Should }
    }
}
