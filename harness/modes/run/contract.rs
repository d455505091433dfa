//! `--contract`: reads what the server offers in every revision, and holds that against the stored file.

use crate::{
    contract::{self, Contract, ContractFile, Difference, Offer},
    discover, hosts,
    judge::{Evidence, Violation},
    redact::Secrets,
    report::{
        changes::{ChangeKind, ContractResult, TokenChange},
        gate,
        model::{Problem, Report},
    },
    results::Results,
    runner::Context,
    spec::{Level, Role},
};

/// It comes before any tool is called, which might change the lists. `None` if the run is then incomplete.
pub async fn read(context: &Context<'_>, secrets: &Secrets) -> Option<Contract> {
    let offers = discover::in_every_revision(context).await.and_then(|inventories| {
        inventories.iter().map(|inventory| Ok((inventory.revision, Offer::of(inventory, secrets)?))).collect()
    });
    match offers {
        Ok(offers) => context.results().problem().is_none().then_some(offers),
        Err(cause) => {
            let message = format!(
                "What the server offers is not known in full, so the contract was left aside: {cause}."
            );
            context.results().set_incomplete(Problem::new(message, "Fix that first."));
            None
        }
    }
}

/// A change is about the server as a whole, so it counts in each revision that was tested.
pub fn judge(report: &mut Report, results: &mut Results, file: &ContractFile, offered: &Contract) {
    let differences =
        file.stored.as_ref().map(|stored| contract::differences(stored, offered)).unwrap_or_default();
    if let Some(transport) = report.target.transport.filter(|_| !file.is_to_update) {
        let mut evidence = Evidence::default();
        for &revision in &report.target.revisions {
            evidence.held.extend(contract::RULES.map(|rule| (rule, revision, Role::Server)));
            for Difference { change, rule, detail } in &differences {
                let level = match change.kind {
                    ChangeKind::Breaking => Level::Must,
                    ChangeKind::Undecided => Level::Should,
                    ChangeKind::Compatible | ChangeKind::Reworded => continue,
                };
                let mut violation =
                    Violation::new(*rule, level, revision, Role::Server, &change.subject, &change.message);
                violation.with_detail(detail);
                evidence.violations.push(violation);
            }
        }
        results.add_evidence(evidence, transport, "", "");
    }
    let changes = differences.into_iter().map(|difference| difference.change).collect();
    let tokens = file
        .stored
        .as_ref()
        .map(|stored| TokenChange { before: tokens_of(stored), after: tokens_of(offered) });
    report.contract =
        Some(ContractResult { file: file.path.display().to_string(), updated: false, changes, tokens });
}

/// What the tools of the newest revision cost a model.
fn tokens_of(contract: &Contract) -> u64 {
    let tools = contract.values().next_back().into_iter().flat_map(|offer| &offer.tools);
    tools.map(|(name, definition)| hosts::cost_of(name, definition).tokens).sum()
}

pub fn update(report: &mut Report, file: &ContractFile, offered: Option<&Contract>) {
    let Some(offered) = offered.filter(|_| gate::is_complete(report)) else {
        report.contract = None;
        let path = file.path.display();
        return report.notes.push(format!("The contract {path} was not updated: the run was not complete."));
    };
    match (file.save(offered), &mut report.contract) {
        (Ok(()), Some(result)) => result.updated = true,
        (Ok(()), None) => {}
        (Err(error), _) => {
            report.contract = None;
            report.set_incomplete(Problem::new(error, "Fix that, and run it again."));
        }
    }
}
