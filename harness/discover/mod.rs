//! Finds out what a server is: the revisions that it speaks, and what it lists in each.

mod distance;
mod lists;
mod revisions;

use std::sync::{Arc, Mutex, PoisonError};

pub use lists::{Listed, Lists, list};
pub use revisions::{Found, find_revisions};

use crate::{
    case::Phase,
    checks,
    inventory::{self, Inventory},
    peer::client::Setup,
    report::model::{Kind, Report, Target},
    results::{Occurrence, Presentation, Results},
    runner::{CaseRunner, Context, Options},
    spec::{Level, keys},
    transport::Endpoint,
};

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
    let mut inventories = Vec::new();
    if let Some(context) = &context {
        report.target.transport = Some(context.transport());
        if !context.auth_state.is_locked_out {
            inventories = read_lists(context).await;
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
    }
    if let Some(problem) = found.problem {
        report.set_untestable(problem);
        setup?.connector.shut_down().await;
        return None;
    }
    Some((setup?, inventories))
}

async fn read_lists(context: &Context<'_>) -> Vec<Arc<Inventory>> {
    let mut inventories = Vec::new();
    for found in find_revisions(context).await {
        let Some((inventory, open)) = found.open(context).await else { continue };
        let (mut inventory, mut runner) = (Arc::new(inventory), CaseRunner::new(context, open));
        for case in context.cases {
            if case.applies(inventory.revision, inventory.transport) {
                for item in inventory::items_for(case, &inventory).unwrap_or_default() {
                    let outcome = runner.play(case, &item, &inventory).await;
                    inventory = outcome.inventory.unwrap_or(inventory);
                    if case.phase() == Phase::Listing {
                        let violations = outcome.concluded.violations.into_iter();
                        let failures = violations.chain(outcome.loss.map(|loss| loss.violation));
                        for violation in failures.filter(|violation| violation.level == Level::Must) {
                            let failure =
                                Occurrence::new(violation, inventory.transport, &case.id, &outcome.stderr);
                            context.results().add(failure);
                        }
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
