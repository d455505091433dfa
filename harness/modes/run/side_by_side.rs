//! Behind a slow link a run mostly waits, so its cases are played to the one server on several connections.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use futures_util::future::{join, join_all};
use serde_json::Value;

use super::{
    Run,
    playing::{self, Suspect, items_of, play_all},
};
use crate::{
    case::{Case, SECOND_CLIENT_CASE},
    checks::server::works::{NO_CRASH, OWN_ANSWER, SECOND_CLIENT_SERVED},
    discover::Found,
    inventory::Inventory,
    os::lock,
    runner::CaseRunner,
};

/// Connections at a time, for all revisions together.
const DEFAULT_JOBS: usize = 16;

type Queue<'a> = Mutex<VecDeque<(&'a Case, Vec<Value>)>>;

/// Allows more connections, if that pays and the server is seen to take a second client.
pub async fn allow_if_far(run: &Run<'_>, found: &[Found]) {
    let context = &run.context;
    let selection = &context.options.selection;
    if context.options.jobs.is_some()
        || context.round_trip().is_zero()
        || context.setup.policy.allows_writes()
    {
        return;
    }
    let case = context.cases.iter().find(|case| case.id == SECOND_CLIENT_CASE && !selection.skips(case));
    // The oldest revision is the one that has sessions to get wrong.
    let inventory = found.iter().rev().find_map(|found| found.inventory(context));
    let Some((case, inventory)) = case.zip(inventory.map(Arc::new)) else { return };

    let mut runner = CaseRunner::new(context, None);
    let outcome = runner.play(case, &Value::Null, &inventory).await;
    runner.close().await;
    let is_served = outcome.concluded.held.iter().any(|(id, ..)| *id == SECOND_CLIENT_SERVED);
    if is_served && outcome.loss.is_none() && !outcome.was_throttled {
        context.slots.widen(DEFAULT_JOBS);
        context.setup.connector.dial_ahead(true);
    } else if outcome.loss.is_some() && selection.includes(case) {
        // The server may not come back for the case's own turn.
        run.outcomes().begin(&inventory);
        run.record(inventory.revision, case, outcome);
    }
}

/// `runner` has the connection that found out what the server offers.
pub async fn play<'a>(
    run: &Run<'a>,
    mut runner: CaseRunner<'_>,
    shared: Vec<&'a Case>,
    apart: Vec<&'a Case>,
    inventory: &Arc<Inventory>,
) -> Vec<Suspect<'a>> {
    let (mut in_order, mut alone, mut queue) = (Vec::new(), Vec::new(), VecDeque::new());
    for case in apart.into_iter().chain(shared) {
        if case.sets_log_level() {
            // Many servers keep one level for all their clients.
            alone.push(case);
        } else if case.proves().iter().any(|id| [NO_CRASH, OWN_ANSWER].contains(id)) && !case.is_users() {
            // Each uses the values that those before it were given.
            in_order.push(case);
        } else if case.names_subjects() && !case.is_users() {
            queue.extend(items_of(run, case, inventory).into_iter().map(|item| (case, vec![item])));
        } else {
            queue.push_back((case, items_of(run, case, inventory)));
        }
    }
    let queue = Mutex::new(queue);
    let first = async {
        let mut suspects = play_all(run, &mut runner, in_order, inventory.clone()).await;
        suspects.extend(drain(run, runner, &queue, inventory.clone()).await);
        suspects
    };
    // A connection that waits for a slot would hold back the case that it has taken.
    let count = run.context.slots.total() / run.outcomes().revisions.len();
    let others =
        (1..count).map(|_| drain(run, CaseRunner::new(&run.context, None), &queue, inventory.clone()));
    let (mut suspects, of_others) = join(first, join_all(others)).await;
    suspects.extend(of_others.into_iter().flatten());

    let mut runner = CaseRunner::alone(&run.context);
    suspects.extend(play_all(run, &mut runner, alone, inventory.clone()).await);
    runner.close().await;
    suspects.sort_by_key(|suspect| (suspect.case.phase(), &suspect.case.id));
    suspects
}

async fn drain<'a>(
    run: &Run<'a>,
    mut runner: CaseRunner<'_>,
    queue: &Queue<'a>,
    mut inventory: Arc<Inventory>,
) -> Vec<Suspect<'a>> {
    let mut suspects = Vec::new();
    let next = || lock(queue).pop_front();
    while let Some((case, items)) = next() {
        suspects.extend(playing::play(run, &mut runner, case, items, &mut inventory).await);
    }
    runner.close().await;
    suspects
}
