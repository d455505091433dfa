//! Finds out what a server is: the revisions that it speaks, and what it lists in each.

mod distance;
mod lists;
mod revisions;

use std::sync::{Arc, Mutex, PoisonError};

pub use lists::{Listed, Lists, list};
pub use revisions::{Found, find_revisions};

use crate::{
    case::{Case, Phase},
    checks,
    engine::{Loss, Outcome},
    inventory::{self, Inventory},
    peer::client::Setup,
    report::model::{Kind, Problem, Report, Target},
    results::{Occurrence, Presentation, Results},
    runner::{CaseRunner, Context, Options, Revisions},
    spec::{Level, Revision, keys},
    transport::Endpoint,
};

const TEMPLATES_CASE: &str = "resources/templates";

/// What the server lists in each wanted revision, the newest first. No tool is called. `report` gets
/// the target and, if the result is `None`, the reason why it cannot be tested.
pub async fn take_inventory(
    endpoint: Endpoint,
    options: &Options,
    presentation: &Presentation<'_>,
    progress: &(dyn Fn(&str) + Sync),
    report: &mut Report,
) -> Option<(Arc<Setup>, Vec<Arc<Inventory>>)> {
    let mut cases = checks::server::cases();
    cases.retain(|case| case.phase() <= Phase::Listing);
    cases.sort_by_key(|case| case.phase());
    let results = Mutex::new(Results::default());
    let context = Context::reach(endpoint, &cases, options, &results, progress).await;
    let (mut inventories, mut unread_lists) = (Vec::new(), Vec::new());
    if let Some(context) = &context {
        report.target.transport = Some(context.transport());
        if !context.auth_state.is_locked_out {
            (inventories, unread_lists) = read_lists(context).await;
        }
    }
    let setup = context.map(|context| context.setup);
    describe(&mut report.target, inventories.iter().rev());

    let results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    let mut found = report.clone();
    results.fill(&mut found, presentation);
    // The fuzzer draws its inputs from the lists, so one that fails leaves part of the server untried.
    if report.kind == Kind::Fuzz {
        report.findings = found.findings;
        report.problem = unread_lists.into_iter().next().map(|(_, problem)| problem);
    }
    if let Some(problem) = found.problem {
        report.set_untestable(problem);
        setup?.connector.shut_down().await;
        return None;
    }
    Some((setup?, inventories))
}

/// The problems tell of the lists that went unread though the server broke no rule.
async fn read_lists(context: &Context<'_>) -> (Vec<Arc<Inventory>>, Vec<(Revision, Problem)>) {
    let mut unread_lists = Vec::new();
    let record_failures = |case: &Case, mut outcome: Outcome| {
        if let Some(loss) = outcome.loss.take_if(|loss| loss.is_tentative || loss.violation.is_past_limit()) {
            unread_lists.push((loss.violation.revision, why_unread(case, &loss)));
        }
        let violations = outcome.concluded.violations.into_iter();
        let failures = violations.chain(outcome.loss.map(|loss| loss.violation));
        for violation in failures.filter(|violation| violation.level == Level::Must) {
            context.results().add(Occurrence::new(violation, context.transport(), &case.id, &outcome.stderr));
        }
    };
    let inventories = read_lists_in(context, &context.options.revisions, record_failures).await;
    (inventories, unread_lists)
}

fn why_unread(case: &Case, loss: &Loss) -> Problem {
    if loss.is_tentative {
        let message = format!("other requests used up --timeout, so {} was not given all of it", case.id);
        Problem::new(message, "Fix those that hang.")
    } else {
        Problem::new(format!("in {}, {}", case.id, loss.violation.why_unjudged()), "Make it smaller.")
    }
}

/// What the server lists in every revision that it speaks. The error says why its templates are not known.
pub async fn in_every_revision(context: &Context<'_>) -> Result<Vec<Arc<Inventory>>, String> {
    // Unlike the other lists, that of templates may fairly be missing from an inventory.
    let mut failure = None;
    let note_failure = |case: &Case, outcome: Outcome| {
        let skip = outcome.skip.filter(|skip| skip.is_applicable).map(|skip| skip.reason);
        if let Some(cause) = outcome.loss.map(|loss| loss.violation.message).or(skip)
            && case.id == TEMPLATES_CASE
        {
            failure = Some(format!("in the case {TEMPLATES_CASE}, {cause}"));
        }
    };
    let inventories = read_lists_in(context, &Revisions::All, note_failure).await;
    failure.map_or(Ok(inventories), Err)
}

/// `on_list` hears how the reading of each list ended.
async fn read_lists_in(
    context: &Context<'_>,
    revisions: &Revisions,
    mut on_list: impl FnMut(&Case, Outcome),
) -> Vec<Arc<Inventory>> {
    let mut cases: Vec<&Case> = context.cases.iter().filter(|case| case.phase() <= Phase::Listing).collect();
    cases.sort_by_key(|case| case.phase());
    let mut inventories = Vec::new();
    for found in find_revisions(context, revisions).await {
        let Some((inventory, open)) = found.open(context).await else { continue };
        let (mut inventory, mut runner) = (Arc::new(inventory), CaseRunner::new(context, open));
        for case in &cases {
            if case.applies(inventory.revision, inventory.transport) {
                for item in inventory::items_for(case, &inventory).unwrap_or_default() {
                    let mut outcome = runner.play(case, &item, &inventory).await;
                    inventory = outcome.inventory.take().unwrap_or(inventory);
                    if case.phase() == Phase::Listing {
                        on_list(case, outcome);
                    }
                }
            }
        }
        runner.close().await;
        inventories.push(inventory);
    }
    inventories
}

/// Gives `target` the revisions of `inventories`, oldest first, and the name and version that the server states.
pub fn describe<'a>(target: &mut Target, inventories: impl Iterator<Item = &'a Arc<Inventory>>) {
    for inventory in inventories {
        let result = inventory.opening.reply.value().get("result").unwrap_or_default();
        let info = result.get("serverInfo").unwrap_or(&result["_meta"][keys::SERVER_INFO]);
        let text = |member: &str| info[member].as_str().map(|text| text.chars().take(100).collect());
        target.name = target.name.take().or(text("name"));
        target.version = target.version.take().or(text("version"));
        target.revisions.push(inventory.revision);
    }
}
