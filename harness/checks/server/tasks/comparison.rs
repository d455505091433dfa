//! A task's outcome against what the same call gives a client without tasks.

use serde_json::Value;

use super::call_plainly;
use crate::{
    arguments::Operation,
    case::{Skip, template::as_text},
    checks::server::call_params,
    engine::{CaseContext, Stop},
    peer::client::Reply,
    spec::{Level, RequirementId, rule, tasks},
};

pub const UNDERLYING: RequirementId = rule!("tasks/result-is-underlying-outcome");
pub const RESULT_UNDERLYING: RequirementId = rule!("tasks-ext/result-is-underlying");
pub const ERROR_UNDERLYING: RequirementId = rule!("tasks-ext/error-is-underlying");
pub const TOOL_ERROR_COMPLETES: RequirementId = rule!("tasks-ext/tool-error-completes");
pub const ONLY_IF_DECLARED: RequirementId = rule!("tasks-ext/task-only-if-declared");
pub const REQUIRED_CODE: RequirementId = rule!("tasks-ext/required-task-code");

pub async fn with_plain_call(
    context: &mut CaseContext<'_>,
    operation: &Operation,
    outcome: &Reply,
    id: &Value,
) -> Result<(), Stop> {
    for requirement in [RESULT_UNDERLYING, ERROR_UNDERLYING] {
        context.doubt(
            requirement,
            Skip::untested("no read-only tool gave such an outcome both with a task and without"),
        );
    }
    context.doubt(REQUIRED_CODE, Skip::untested("no tool that was tried runs only as a task"));
    if context.inventory.requires_task(&context.item["definition"]) {
        return Ok(());
    }
    let params = call_params(&context.item);
    let plain = call_plainly(context, &params).await?;
    if plain.is_pending() {
        return Ok(());
    }
    context.pass(ONLY_IF_DECLARED);
    if tasks::is_demanded_by(plain.value()) {
        context.pass(REQUIRED_CODE);
    } else if !plain.is_success()
        && outcome.is_success()
        && context.is_modern()
        && speaks_of_tasks(&plain, operation)
    {
        let problem = format!(
            "it works as a task, and a call that allows none got {}, not -32021 naming the extension",
            plain.summary()
        );
        context.fail(REQUIRED_CODE, problem, &plain.entries);
    } else if !operation.may_write && plain.error_code() != Some(-32021) {
        compare(context, &params, &plain, outcome, id).await?;
    }
    Ok(())
}

/// A second call of a tool that writes may fail for its own reasons, such as "already exists".
fn speaks_of_tasks(refusal: &Reply, operation: &Operation) -> bool {
    let text = refusal.value().to_string().to_lowercase();
    !operation.may_write
        || refusal.error_code() == Some(-32021)
        || text.contains("extension")
        || text.contains("capabilit")
}

async fn compare(
    context: &mut CaseContext<'_>,
    params: &Value,
    plain: &Reply,
    outcome: &Reply,
    id: &Value,
) -> Result<(), Stop> {
    let requirement = match (plain.result(), outcome.result()) {
        _ if !context.is_modern() => UNDERLYING,
        (None, _) => ERROR_UNDERLYING,
        (Some(_), None) if !plain.is_success() => TOOL_ERROR_COMPLETES,
        (Some(_), _) => RESULT_UNDERLYING,
    };
    let kind = |reply: &Reply| (reply.is_success(), reply.error_code());
    let has_same_kind = kind(plain) == kind(outcome);
    if has_same_kind && content(plain) == content(outcome) {
        context.pass(requirement);
        return Ok(());
    }
    // An answer may hold the time, chance or the task's id, so only a steady one can be compared.
    let again = call_plainly(context, params).await?;
    let quotes_id = Value::from_iter(content(outcome).map(Value::clone)).to_string().contains(&as_text(id));
    let entries = [&plain.entries[..], &outcome.entries].concat();
    if !has_same_kind && kind(plain) == kind(&again) {
        let problem = format!(
            "the task ended with {}, and the same call without a task gives {}",
            outcome.summary(),
            plain.summary()
        );
        // The first call came before the task, so the data may have changed only if that one fared otherwise.
        let first_call = context.inventory.first_call_of(&context.item);
        let is_steady = first_call.is_some_and(|first| first.succeeded == plain.is_accepted());
        context.fail(requirement, problem, &entries).at_most(if is_steady {
            Level::Must
        } else {
            Level::Should
        });
    } else if has_same_kind && content(plain) == content(&again) && !quotes_id && plain.is_success() {
        let member = if content(plain)[0] == content(outcome)[0] { "structuredContent" } else { "content" };
        let problem = format!(
            "the task's `{member}` differs from the one that the same call gives twice without a task"
        );
        context.fail(requirement, problem, &entries).at_most(Level::Should);
    }
    Ok(())
}

fn content(reply: &Reply) -> [&Value; 2] {
    ["content", "structuredContent"].map(|member| &reply.value()["result"][member])
}
