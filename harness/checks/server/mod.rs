//! Checks that would contort the case language: loops, comparisons, and more than one connection.
//! Each is named by a case file, which gives its title and preconditions.

mod apps;
mod asking;
mod auth;
mod batches;
mod calls;
mod cancellation;
mod changes;
mod deployment;
mod input_required;
mod lists;
mod mirrored_headers;
mod official;
mod opening;
mod origin;
pub mod paging;
pub mod skills;
mod statelessness;
mod streams;
mod tasks;
mod traversal;
pub mod works;

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use crate::{
    case::{self, Case, Phase},
    engine::{self, CaseContext, Outcome, Stop, TimeoutBudget},
    inventory::Inventory,
    peer::client::Peer,
    spec::RequirementId,
};

type Run = for<'s, 'a> fn(&'s mut CaseContext<'a>) -> BoxFuture<'s, Result<(), Stop>>;

pub struct Procedure {
    pub name: &'static str,
    /// The requirements that it judges.
    pub checks: &'static [RequirementId],
    /// Set for a procedure that adds to the inventory.
    pub phase: Option<Phase>,
    pub needs_first_calls: bool,
    run: Run,
}

/// Declares the procedure that the async function `$run` plays.
macro_rules! procedure {
    ($name:literal, $run:path, [$($check:expr),* $(,)?] $(, $field:ident: $value:expr)* $(,)?) => {
        super::Procedure {
            $($field: $value,)*
            ..super::Procedure {
                name: $name,
                checks: &[$($check),*],
                phase: None,
                needs_first_calls: false,
                run: |context| Box::pin($run(context)),
            }
        }
    };
}
use procedure;

const ALL: &[&[Procedure]] = &[
    apps::PROCEDURES,
    asking::PROCEDURES,
    auth::PROCEDURES,
    batches::PROCEDURES,
    calls::PROCEDURES,
    cancellation::PROCEDURES,
    changes::PROCEDURES,
    deployment::PROCEDURES,
    input_required::PROCEDURES,
    lists::PROCEDURES,
    mirrored_headers::PROCEDURES,
    official::PROCEDURES,
    opening::PROCEDURES,
    origin::PROCEDURES,
    skills::PROCEDURES,
    statelessness::PROCEDURES,
    streams::PROCEDURES,
    tasks::PROCEDURES,
    traversal::PROCEDURES,
    works::PROCEDURES,
];

/// The built-in cases for a server.
pub fn cases() -> Vec<Case> {
    let mut cases = case::built_in();
    for case in &mut cases {
        if let Some(name) = &case.script.procedure {
            let procedure = find(name).unwrap_or_else(|| panic!("no procedure is named `{name}`"));
            case.adopt_procedure(procedure.checks, procedure.phase, procedure.needs_first_calls);
        }
    }
    cases
}

/// Plays `case` for one item, on a connection that is open as the case asks.
pub async fn play(
    case: &Case,
    peer: &mut Peer,
    inventory: Arc<Inventory>,
    item: Value,
    timeouts: &TimeoutBudget,
) -> Outcome {
    peer.begin_case();
    peer.answers.scripted = case.script.answers.clone();
    let capabilities = peer.profile.capabilities.clone();
    let mut context = CaseContext::new(case, peer, inventory, item, timeouts);
    let mut result = match case.script.procedure.as_deref().and_then(find) {
        Some(procedure) => (procedure.run)(&mut context).await,
        None => engine::server::play(&mut context).await,
    };
    if !matches!(result, Err(Stop::Lost(_) | Stop::Expired(_) | Stop::SessionRefused(_))) {
        context.peer.profile.capabilities = capabilities;
        result = context.conclude().await.and(result);
    }
    context.into_outcome(result)
}

fn find(name: &str) -> Option<&'static Procedure> {
    ALL.iter().copied().flatten().find(|procedure| procedure.name == name)
}

/// How long the first call of the case's tool took.
fn usual_duration(context: &CaseContext<'_>) -> Duration {
    context.inventory.first_call_of(&context.item).map(|first_call| first_call.duration).unwrap_or_default()
}

/// The params that call an item of a tool collection.
fn call_params(tool: &Value) -> Value {
    json!({"name": tool["name"], "arguments": tool["arguments"]})
}

/// The same, asking for progress.
fn tracked_call_params(tool: &Value, token: Value) -> Value {
    let mut params = call_params(tool);
    params["_meta"] = json!({"progressToken": token});
    params
}
