//! Plays one revision's plan, and then takes a second look at what failed.

use std::sync::Arc;

use futures_util::future::{join, join_all};

use super::{
    Run,
    confirm::confirm,
    plan::Plan,
    playing::{Suspect, items_of, play, play_all},
    side_by_side,
};
use crate::{
    arguments::Operation,
    case::{Case, Phase},
    discover::Found,
    inventory::Inventory,
    runner::CaseRunner,
};

pub async fn test_revision(run: &Run<'_>, found: Found) {
    let is_whole = !found.is_for_users_cases;
    let Some((inventory, open)) = found.open(&run.context).await else { return };
    let mut inventory = Arc::new(inventory);
    run.outcomes().begin(&inventory).is_for_users_cases = !is_whole;
    let is_selected =
        |case: &Case| run.context.options.selection.includes(case) && (is_whole || case.is_users());
    let mut plan =
        Plan::new(run.context.cases, inventory.revision, inventory.transport, is_selected, |case| {
            run.context.options.selection.skips(case)
        });

    let shares_server = run.context.shares_server();
    if shares_server {
        plan.leave_exercise_to_shared();
    }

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
    if shares_server {
        suspects.extend(side_by_side::play(run, runner, plan.shared, plan.apart, &inventory).await);
    } else {
        let own_runner =
            |case| play_and_close(run, CaseRunner::new(&run.context, None), vec![case], &inventory);
        let apart = join_all(plan.apart.into_iter().map(own_runner));
        let (of_shared, of_apart) = join(play_and_close(run, runner, plan.shared, &inventory), apart).await;
        suspects.extend(of_shared.into_iter().chain(of_apart.into_iter().flatten()));
    }
    confirm(run, suspects, &inventory).await;
}

async fn play_and_close<'a>(
    run: &Run<'a>,
    mut runner: CaseRunner<'_>,
    cases: Vec<&'a Case>,
    inventory: &Arc<Inventory>,
) -> Vec<Suspect<'a>> {
    let suspects = play_all(run, &mut runner, cases, inventory.clone()).await;
    runner.close().await;
    suspects
}
