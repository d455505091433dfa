//! What the first call of a tool shows beyond a crash.

use std::sync::LazyLock;

use regex::Regex;

use super::verdict::{self, Verdict};
use crate::{
    arguments::{Arguments, Operation},
    engine::CaseContext,
    judge::{Entry, Violation},
    patterns::regex,
    peer::client::Reply,
    spec::{Level, RequirementId, rule},
};

pub const GIVEN_ARGUMENTS_WORK: RequirementId = rule!("works/own-arguments-succeed");
pub const ASKS_IN_EACH_ERA: RequirementId = rule!("works/input-asked-in-each-era");
pub const SOMETHING_SUCCEEDS: RequirementId = rule!("works/something-succeeds");

/// The requests that a server could send to its client before 2026-07-28.
static OLD_WAY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"elicitation/create|sampling/createMessage|roots/list"));

/// `has_asked` says that the outcome rests on answers that we invented.
pub fn judge(
    context: &mut CaseContext<'_>,
    operation: &Operation,
    arguments: &Arguments,
    reply: &Reply,
    has_asked: bool,
) -> Verdict {
    let inventory = context.inventory.clone();
    // A second call may fairly get "already exists", or miss what another tool has deleted since.
    let earlier = inventory.calls.of(operation.kind, &operation.name);
    let is_first = earlier.iter().all(|(revision, calls)| {
        *revision == inventory.revision
            || !operation.may_write && (calls.successes == 0 || !inventory.policy.allows_writes())
    });
    let is_users = inventory.given(operation).is_some();
    let verdict = verdict::judge(context, operation, arguments, reply);
    let wants_user = has_asked || matches!(reply.error_code(), Some(-32042 | -32021));
    match &verdict {
        Verdict::Works => {
            context.pass(SOMETHING_SUCCEEDS);
            if is_users {
                context.pass(GIVEN_ARGUMENTS_WORK);
            }
            if has_asked {
                context.pass(ASKS_IN_EACH_ERA);
            }
        }
        Verdict::Refuses(error) if !wants_user => {
            let violation = |requirement: RequirementId, level, problem: String| Violation {
                entries: reply.entries.iter().map(Entry::for_evidence).collect(),
                stderr: Some(context.peer.stderr_during(&reply.entries)),
                ..context.violation(requirement.into(), level, problem, &reply.entries)
            };
            if is_users && is_first && !reply.is_success() {
                let remark =
                    if operation.takes(&arguments.value) { "" } else { ", which do not fit its schema" };
                let problem = format!("it fails with the arguments in your settings{remark}: {error}");
                context.observe(violation(GIVEN_ARGUMENTS_WORK, Level::Must, problem));
            } else if context.is_modern() && OLD_WAY.is_match(error) {
                let refusal = violation(ASKS_IN_EACH_ERA, Level::Should, error.clone());
                context.observe(asks_in_old_way(refusal));
            } else {
                let refusal = violation(SOMETHING_SUCCEEDS, Level::Should, error.clone());
                inventory.calls.update(operation, inventory.revision, |calls| calls.refusal = Some(refusal));
            }
        }
        _ => {}
    }
    verdict
}

/// The finding that the refusal of a tool in the modern era makes, if the tool wanted input.
pub fn asks_in_old_way(refusal: Violation) -> Violation {
    let message = format!(
        "it asks for input in a way that {} does not have, and fails: {}",
        refusal.revision, refusal.message
    );
    Violation { requirement: ASKS_IN_EACH_ERA.into(), message, ..refusal }
}
