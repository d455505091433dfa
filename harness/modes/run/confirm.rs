//! Plays the failures again that another case may have caused.

use std::sync::{Arc, atomic::Ordering};

use super::{Run, playing::Suspect, second_look};
use crate::{
    case::{Skip, format::Connection},
    inventory::Inventory,
    runner::CaseRunner,
};

/// Plays the suspects again on a fresh connection. They share it in reverse order, so that each now
/// comes before any that may have spoiled it the first time; one start-up serves them all.
pub async fn confirm(run: &Run<'_>, suspects: Vec<Suspect<'_>>, inventory: &Arc<Inventory>) {
    let mut runner = CaseRunner::confirming(&run.context);
    for Suspect { case, item, outcome: mut first, follows_invalid_input, was_crowded } in
        suspects.into_iter().rev()
    {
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
        if let Some(loss) = first.loss.take_if(|_| was_crowded && second.loss.is_none()) {
            first.skip = Some(Skip::untested("the server was lost while other cases ran beside this one"));
            first.concluded = Default::default();
            run.outcomes().losses.add_in_crowd(inventory.transport, &case.id, loss, follows_invalid_input);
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
