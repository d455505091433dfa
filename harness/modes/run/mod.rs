//! The `run` mode: plays the cases in each revision that a server speaks.

mod confirm;
mod contract;
mod features;
mod hosts;
mod items;
mod losses;
mod outcomes;
mod pinned;
mod plan;
mod playing;
mod refused;
mod reporting;
mod schedule;
mod second_look;
mod side_by_side;
#[cfg(test)]
mod tests;

use std::sync::{Mutex, MutexGuard, PoisonError, atomic::Ordering};

use futures_util::future::join_all;
use tokio::time::Instant;

use crate::{
    case::Case,
    contract::ContractFile,
    discover,
    engine::Outcome,
    judge::Violation,
    os,
    report::model::{Kind, Problem, Report, Target},
    results::{Presentation, Results},
    runner::{Context, Options},
    spec::Revision,
    transport::Endpoint,
};
pub use hosts::HostOptions;
use outcomes::Outcomes;

/// What a run holds a server to, beside the cases.
#[derive(Default)]
pub struct Expectations {
    pub contract: Option<ContractFile>,
    pub hosts: HostOptions,
}

/// A run on a server that has been reached.
struct Run<'a> {
    context: Context<'a>,
    outcomes: &'a Mutex<Outcomes>,
}

impl Run<'_> {
    fn outcomes(&self) -> MutexGuard<'_, Outcomes> {
        os::lock(self.outcomes)
    }

    fn record(&self, revision: Revision, case: &Case, outcome: Outcome) {
        self.outcomes().record(&mut self.context.results(), revision, case, outcome);
    }
}

/// One run against one target. `progress` hears what is being done; `interrupt` ends the run early,
/// with what has been found so far.
pub async fn run(
    endpoint: Endpoint,
    cases: &[Case],
    options: &Options,
    expectations: &Expectations,
    presentation: &Presentation<'_>,
    progress: &(dyn Fn(&str) + Sync),
    interrupt: impl Future<Output = ()>,
) -> Report {
    let began = Instant::now();
    let mut report =
        Report::new(Kind::Run, Target { description: presentation.target.clone(), ..Target::default() });
    if let Some(problem) = options.selection.problem(cases) {
        report.set_untestable(problem);
        return report;
    }
    let (results, outcomes) = (Mutex::new(Results::default()), Mutex::new(Outcomes::default()));
    let contract = expectations.contract.as_ref();
    let (mut offered, mut setup) = (None, None);
    // Large futures are boxed: a library user's unoptimised test copies them on a stack of 2 MiB.
    let testing = Box::pin(async {
        if let Some(context) = Context::reach(endpoint, cases, options, &results, progress).await {
            report.target.transport = Some(context.transport());
            setup = Some(context.setup.clone());
            if contract.is_some() && !context.auth_state.is_locked_out {
                offered = Box::pin(contract::read(&context, presentation.secrets)).await;
                if context.results().is_untestable() {
                    return context.setup.connector.shut_down().await;
                }
            }
            test(Run { context, outcomes: &outcomes }).await;
        }
    });
    let is_interrupted = tokio::select! {
        () = testing => false,
        () = interrupt => true,
    };
    if let Some(setup) = setup.as_ref().filter(|_| is_interrupted) {
        setup.cancel_abandoned_tasks().await;
    }
    report.interrupted = is_interrupted;
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    let mut outcomes = outcomes.into_inner().unwrap_or_else(PoisonError::into_inner);
    reporting::describe_items(&mut report, &mut results, &mut outcomes, cases, options, presentation.secrets);
    if let Some((file, offered)) = contract.zip(offered.as_ref()) {
        contract::judge(&mut report, &mut results, file, offered);
    } else if contract.is_some() && !is_interrupted {
        results.set_incomplete(Problem::new(
            "The contract was left aside, as no list could be read.",
            "Give credentials.",
        ));
    }
    let unjudged = setup.and_then(|setup| {
        hosts::judge(&mut report, &mut results, &mut outcomes, &setup, &expectations.hosts)
    });
    reporting::describe_rules(&mut report, &mut results, &outcomes, cases, options);
    // It comes last, since any other problem says better why.
    if let Some(problem) = unjudged.filter(|_| !is_interrupted) {
        results.set_incomplete(problem);
    }
    results.fill(&mut report, presentation);
    hosts::note_excess(&mut report);
    if let Some(file) = contract.filter(|file| file.is_to_update) {
        contract::update(&mut report, file, offered.as_ref());
    }
    report.duration_ms = began.elapsed().as_millis() as u64;
    report
}

async fn test(run: Run<'_>) {
    let context = &run.context;
    if context.auth_state.is_locked_out {
        refused::test_protection(&run).await;
        return context.setup.connector.shut_down().await;
    }
    let found = Box::pin(discover::find_revisions(context, &context.options.revisions)).await;
    side_by_side::allow_if_far(&run, &found).await;
    let revisions = found.into_iter().map(|found| Box::pin(schedule::test_revision(&run, found)));
    if context.slots.is_serial() && !context.slots.has_turned_serial() {
        for revision in revisions {
            revision.await;
        }
    } else {
        join_all(revisions).await;
    }
    refused::account_for_refusals(context);
    if context.has_broken_sessions.load(Ordering::Relaxed) {
        context.results().discard(Violation::is_about_get_status);
    }
    if context.slots.has_turned_serial() && !context.shares_server() {
        context
            .results()
            .note("The server does not run twice at once, so its processes were started one at a time.");
    }
    context.setup.connector.shut_down().await;
}
