//! Tasks, in both designs. These procedures make the traffic, and monitors judge most of what comes back.

mod comparison;
mod methods;
mod negotiation;
mod outcome;

use serde_json::Value;

use super::{Procedure, procedure, works::NO_CRASH};
use crate::{
    case::Skip,
    engine::{CaseContext, Stop},
    peer::client::Reply,
};

pub const PROCEDURES: &[Procedure] = &[
    procedure!(
        "task-outcome",
        outcome::follow,
        [
            NO_CRASH,
            outcome::INPUT_STATUS,
            methods::LIST_COMPLETE,
            outcome::STALE_KEYS_IGNORED,
            comparison::UNDERLYING,
            comparison::RESULT_UNDERLYING,
            comparison::ERROR_UNDERLYING,
            comparison::TOOL_ERROR_COMPLETES,
            comparison::ONLY_IF_DECLARED,
            comparison::REQUIRED_CODE,
        ],
    ),
    procedure!(
        "task-methods",
        methods::try_each,
        [
            methods::LIST_COMPLETE,
            methods::LIST_PRIVATE,
            methods::PARAM_WINS,
            methods::UNDECLARED_CODE,
            methods::OLD_CAPABILITY,
            methods::NAME_COMPARED,
        ],
        needs_first_calls: true,
    ),
    procedure!(
        "task-negotiation",
        negotiation::in_2025_11_25,
        [negotiation::REQUIRED_CODE, negotiation::FORBIDDEN_CODE],
        needs_first_calls: true,
    ),
    procedure!("task-undeclared", negotiation::undeclared, [negotiation::RUNS_NORMALLY], needs_first_calls: true),
    procedure!("task-listen-undeclared", negotiation::listen_undeclared, [negotiation::LISTEN_CODE]),
    procedure!("task-extension-inert", negotiation::extension_is_inert, [negotiation::INERT], needs_first_calls: true),
];

/// Calls a tool so that it may make a task. Returns the first reply that asks for no input.
pub async fn start(context: &mut CaseContext<'_>, mut params: Value) -> Result<Reply, Stop> {
    context.peer.opt_in_to_task(&mut params);
    let first = context.ask("tools/call", params.clone()).await?;
    context.supply_input("tools/call", &params, first).await
}

/// Calls a tool as a client without tasks does.
async fn call_plainly(context: &mut CaseContext<'_>, params: &Value) -> Result<Reply, Stop> {
    let request = context.peer.request("tools/call", params.clone());
    context.exchange(&request).await
}

async fn ask_about(context: &mut CaseContext<'_>, method: &str, id: &Value) -> Result<Reply, Stop> {
    context.ask(method, context.peer.task_params(id)).await
}

fn no_task() -> Stop {
    Skip::untested("no permitted tool made a task").into()
}
