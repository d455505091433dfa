//! Plays one revision's plan, and then takes a second look at what failed.

use std::sync::{Arc, atomic::Ordering};

use futures_util::future::{join, join_all};
use serde_json::Value;

use super::{Run, plan::Plan, second_look};
use crate::{
    arguments::Operation,
    case::{Case, IDLE_CASE, Phase, Skip, format::Connection},
    discover::Found,
    engine::Outcome,
    inventory::{self, Inventory},
    runner::{CaseRunner, Context},
    spec::Transport,
};

/// A failure that earlier cases, or cases beside it, may have caused.
struct Suspect<'a> {
    case: &'a Case,
    item: Value,
    outcome: Outcome,
    follows_invalid_input: bool,
}

pub async fn test_revision(run: &Run<'_>, found: Found) {
    let is_whole = !found.is_for_users_cases;
    let Some((inventory, open)) = found.open(&run.context).await else { return };
    let mut inventory = Arc::new(inventory);
    run.outcomes().begin(&inventory).is_for_users_cases = !is_whole;
    let is_selected =
        |case: &Case| run.context.options.selection.includes(case) && (is_whole || case.is_users());
    let plan = Plan::new(run.context.cases, inventory.revision, inventory.transport, is_selected, |case| {
        run.context.options.selection.skips(case)
    });

    let mut runner = CaseRunner::new(&run.context, open);
    let mut suspects = Vec::new();
    // What may remove things comes last, so that the other tools are tried on something that exists.
    let mut postponed = Vec::new();
    for case in plan.discovering {
        let mut items = items_of(run, case, &inventory);
        if case.phase() == Phase::FirstCall {
            let removers = items.extract_if(.., |item| Operation::tool(&item["definition"]).may_remove());
            postponed.push((case, removers.collect()));
        }
        suspects.extend(play(run, &mut runner, case, items, &mut inventory).await);
        run.outcomes().begin(&inventory);
    }
    for (case, items) in postponed {
        suspects.extend(play(run, &mut runner, case, items, &mut inventory).await);
        run.outcomes().begin(&inventory);
    }
    let (of_shared, of_apart) =
        join(
            play_all(run, runner, plan.shared, inventory.clone()),
            join_all(plan.apart.into_iter().map(|case| {
                play_all(run, CaseRunner::new(&run.context, None), vec![case], inventory.clone())
            })),
        )
        .await;
    let (suspects, of_apart) = (suspects.into_iter().chain(of_shared), of_apart.into_iter().flatten());
    confirm(run, suspects.chain(of_apart).collect(), &inventory).await;
}

async fn play_all<'a>(
    run: &Run<'a>,
    mut runner: CaseRunner<'_>,
    cases: Vec<&'a Case>,
    mut inventory: Arc<Inventory>,
) -> Vec<Suspect<'a>> {
    let mut suspects = Vec::new();
    for case in cases {
        let items = items_of(run, case, &inventory);
        suspects.extend(play(run, &mut runner, case, items, &mut inventory).await);
    }
    runner.close().await;
    suspects
}

/// The items to play a case for. If there are none, the reason is recorded.
fn items_of(run: &Run<'_>, case: &Case, inventory: &Inventory) -> Vec<Value> {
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
async fn play<'a>(
    run: &Run<'_>,
    runner: &mut CaseRunner<'_>,
    case: &'a Case,
    items: Vec<Value>,
    inventory: &mut Arc<Inventory>,
) -> Vec<Suspect<'a>> {
    let mut suspects = Vec::new();
    for item in items {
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
        if second_look::is_wanted(case, &outcome) && !outcome.has_written {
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

/// Plays the suspects again on a fresh connection. They share it in reverse order, so that each now
/// comes before any that may have spoiled it the first time; one start-up serves them all.
async fn confirm(run: &Run<'_>, suspects: Vec<Suspect<'_>>, inventory: &Arc<Inventory>) {
    let mut runner = CaseRunner::confirming(&run.context);
    for Suspect { case, item, outcome: first, follows_invalid_input } in suspects.into_iter().rev() {
        // A user's case may depend on state that another has changed, and a death is blamed on one case only.
        if case.is_users() || first.loss.as_ref().is_some_and(|loss| loss.is_death) {
            runner.close().await;
        }
        let is_cut_short = first.loss.as_ref().is_some_and(|loss| loss.is_tentative);
        if is_cut_short && case.connection() == Connection::Shared {
            run.record(inventory.revision, case, first);
            continue;
        }
        let mut runner_alone = CaseRunner::alone(&run.context);
        let second = match case.connection() {
            Connection::Shared => runner.play(case, &item, inventory).await,
            _ => {
                runner.close().await;
                runner_alone.play(case, &item, inventory).await
            }
        };
        // Where sessions are refused at random, a failure that cannot be confirmed shows nothing.
        let is_unreliable =
            run.context.has_broken_sessions.load(Ordering::Relaxed) && !inventory.revision.is_modern();
        if is_unreliable {
            run.record(inventory.revision, case, second);
            continue;
        }
        // A bare connection dies by itself if the server cannot run twice at once.
        let may_have_clashed = case.connection() == Connection::Bare && !run.context.slots.is_serial();
        let stderr = first.stderr.clone();
        let reconciled = second_look::reconcile(first, second, may_have_clashed);
        if let Some(loss) = reconciled.unexplained {
            run.outcomes().losses.add_unexplained(
                inventory.transport,
                &case.id,
                loss,
                &stderr,
                follows_invalid_input,
            );
        }
        for message in reconciled.vanished {
            let note = format!(
                "Case {} failed after other cases ({message}), and not on a fresh connection.",
                case.id
            );
            run.context.results().note(note);
        }
        run.record(inventory.revision, case, reconciled.outcome);
    }
    runner.close().await;
}
