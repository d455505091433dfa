//! Plays a case for each of its items, and sets aside the failures that want a second look.

use std::sync::Arc;

use serde_json::Value;

use super::{Run, second_look};
use crate::{
    case::{Case, IDLE_CASE, Phase, Skip},
    engine::Outcome,
    inventory::{self, Inventory},
    runner::{CaseRunner, Context},
    spec::Transport,
};

/// A failure that earlier cases, or cases beside it, may have caused.
pub struct Suspect<'a> {
    pub case: &'a Case,
    pub item: Value,
    pub outcome: Outcome,
    pub follows_invalid_input: bool,
    /// Other cases were being played to the same server.
    pub was_crowded: bool,
}

pub async fn play_all<'a>(
    run: &Run<'a>,
    runner: &mut CaseRunner<'_>,
    cases: Vec<&'a Case>,
    mut inventory: Arc<Inventory>,
) -> Vec<Suspect<'a>> {
    let mut suspects = Vec::new();
    for case in cases {
        let items = items_of(run, case, &inventory);
        suspects.extend(play(run, runner, case, items, &mut inventory).await);
    }
    suspects
}

/// The items to play a case for. If there are none, the reason is recorded.
pub fn items_of(run: &Run<'_>, case: &Case, inventory: &Inventory) -> Vec<Value> {
    playable_items(run, case, inventory).unwrap_or_else(|skip| {
        if counts(run, case) {
            run.record(inventory.revision, case, Outcome { skip: Some(skip), ..Outcome::default() });
        }
        Vec::new()
    })
}

/// Every conversation has an opening, so what is wrong with it counts under any selection.
fn counts(run: &Run<'_>, case: &Case) -> bool {
    run.context.options.selection.includes(case) || case.phase() == Phase::Opening
}

fn playable_items(run: &Run<'_>, case: &Case, inventory: &Inventory) -> Result<Vec<Value>, Skip> {
    let items = inventory::items_for(case, inventory)?;
    let Context { setup, options, .. } = &run.context;
    if case.sets_log_level() && !setup.connector.is_local() && !options.selection.asks_for(case) {
        let reason = format!(
            "it would change the log level of a server that is not local; --case {} plays it",
            case.id
        );
        return Err(Skip::untested(reason));
    }
    if case.id == IDLE_CASE && !options.selection.asks_for(case) {
        return Err(Skip::untested(format!("it takes over a minute; --case {IDLE_CASE} plays it")));
    }
    Ok(items)
}

/// Plays a case for each of its items, and returns the failures that want confirming.
pub async fn play<'a>(
    run: &Run<'_>,
    runner: &mut CaseRunner<'_>,
    case: &'a Case,
    items: Vec<Value>,
    inventory: &mut Arc<Inventory>,
) -> Vec<Suspect<'a>> {
    let mut suspects = Vec::new();
    for item in items {
        let was_crowded = run.context.is_crowded();
        let mut outcome = runner.play(case, &item, inventory).await;
        *inventory = outcome.inventory.take().unwrap_or_else(|| inventory.clone());
        if let Some((tool, first_call)) = outcome.first_call.take() {
            Arc::make_mut(inventory).first_calls.insert(tool, first_call);
        }
        run.outcomes().called_tools.extend(outcome.called_tools.drain(..));
        if outcome.is_spent && inventory.transport == Transport::Stdio {
            inventory.known().forget_created();
        }
        if !counts(run, case) {
            continue;
        }
        // Variants of one input that each lose the server are one fault, and each costs a restart.
        let ends_case = outcome.loss.is_some() && !case.names_subjects();
        // What may have had an effect is not done again, even to make sure.
        let is_suspect = second_look::is_wanted(case, &outcome)
            || was_crowded && second_look::may_be_disturbed(case, &outcome);
        if is_suspect && !outcome.has_written {
            if was_crowded && outcome.loss.is_some() {
                // It may be what a proxy says of a server that another case has killed.
                outcome.observed.violations.clear();
            }
            run.outcomes().record_observed(
                &mut run.context.results(),
                inventory.revision,
                case,
                &mut outcome,
            );
            suspects.push(Suspect {
                case,
                item,
                outcome,
                follows_invalid_input: runner.has_seen_invalid_input(),
                was_crowded,
            });
        } else {
            run.record(inventory.revision, case, outcome);
        }
        if ends_case {
            break;
        }
    }
    suspects
}
