//! Holds what a run has seen against the rules of hosts, and against `--token-budget`.

use std::collections::BTreeMap;

use super::outcomes::{Outcomes, RevisionOutcomes};
use crate::{
    case::Skip,
    hosts::{self, Host, Judgement, LIST, Server, UNREAD},
    inventory::{Inventory, PROMPTS, TEMPLATES, TOOLS},
    judge::{Evidence, Violation},
    peer::client::Setup,
    redact::text::whole,
    report::{
        cost::ListingCost,
        items::ItemKind,
        model::{Problem, Report},
    },
    results::{Occurrence, Results, coverage},
    spec::{Level, RequirementId, Role, catalogue, rule},
};

const WITHIN_BUDGET: RequirementId = rule!("host/token-budget");

/// What the user asks of a run about hosts.
#[derive(Clone, Default)]
pub struct HostOptions {
    /// Their problems count for the gate.
    pub gated: Vec<Host>,
    pub token_budget: Option<u64>,
    /// The server's name in a host's config file.
    pub server_name: Option<String>,
}

/// Returns why what the user asked for could not be judged, if that is so.
pub fn judge(
    report: &mut Report,
    results: &mut Results,
    outcomes: &mut Outcomes,
    setup: &Setup,
    options: &HostOptions,
) -> Option<Problem> {
    let shown = Host::shown(&options.gated);
    let mut judgements = Vec::new();
    let mut judged_eras = Vec::new();
    let mut unjudged = None;
    for (revision, tested) in outcomes.revisions.iter_mut().rev() {
        // An older revision lacks members, such as titles, that today's hosts do get.
        if judged_eras.contains(&revision.era()) {
            let skip = Skip::not_applicable("hosts are judged in the newest revision of each era");
            tested.doubts.extend(requirements().map(|id| (id, skip.clone())));
            continue;
        }
        judged_eras.push(revision.era());
        let inventory = tested.inventory.clone();
        let judgement = Judgement::of(&server(&inventory, setup, options), &shown);
        for (violation, case) in judgement.violations(&shown, &options.gated) {
            results.add(Occurrence::new(violation, inventory.transport, case, ""));
        }
        for id in requirements().filter(|id| *id != WITHIN_BUDGET) {
            record(results, tested, id, judgement.skip(id));
        }
        let cost = cost(&inventory, options.token_budget);
        judge_budget(results, tested, cost.as_ref(), options.token_budget);
        if options.token_budget.is_some() && cost.is_none() {
            unjudged = Some("--token-budget");
        }
        report.listing = report.listing.take().or(cost.filter(|cost| !cost.tools.is_empty()));
        judgements.push(judgement);
    }
    if judgements.is_empty() {
        return None;
    }
    report.hosts = hosts::results(&judgements, &shown, &options.gated);
    if !options.gated.is_empty() && judgements.iter().any(|judgement| !judgement.is_complete) {
        unjudged = Some("--host");
    }
    let message = format!("{} could not be judged: {UNREAD}, or a schema has over 10,000 parts.", unjudged?);
    Some(Problem::new(message, "Fix the list, or leave that flag out."))
}

/// A baseline then excuses the cost only until it has doubled, as it does a missed threshold.
pub fn note_excess(report: &mut Report) {
    let Some(ListingCost { tokens, budget: Some(budget), .. }) = report.listing else { return };
    for finding in report.findings.iter_mut().filter(|finding| finding.requirement == WITHIN_BUDGET.as_str())
    {
        finding.missed_by = Some(tokens as f64 / budget.max(1) as f64);
    }
}

fn requirements() -> impl Iterator<Item = RequirementId> {
    catalogue::all().iter().map(|rule| rule.id).filter(|id| coverage::is_for_hosts(*id))
}

/// A violation of `requirement` outweighs either.
fn record(
    results: &mut Results,
    tested: &mut RevisionOutcomes,
    requirement: RequirementId,
    skip: Option<Skip>,
) {
    let inventory = &tested.inventory;
    match skip {
        Some(skip) => _ = tested.doubts.insert(requirement, skip),
        None => {
            let held = [(requirement, inventory.revision, Role::Server)].into();
            results.add_evidence(Evidence { held, violations: Vec::new() }, inventory.transport, "", "");
        }
    }
}

fn server<'a>(inventory: &'a Inventory, setup: &Setup, options: &'a HostOptions) -> Server<'a> {
    let mut calls = BTreeMap::new();
    for name in inventory.tools().iter().filter_map(|tool| tool["name"].as_str()) {
        let own = inventory.calls.of(ItemKind::Tool, name).remove(&inventory.revision);
        calls.extend(own.map(|own| (name.to_owned(), own.peaks)));
    }
    let unread_issuer = || {
        let lack = inventory.auth_state.lack(inventory.revision, inventory.transport);
        lack.unwrap_or_else(|| Skip::untested("no metadata of an authorization server was read"))
    };
    Server {
        revision: inventory.revision,
        name: options.server_name.as_deref(),
        opening: &inventory.opening.reply.value()["result"],
        start_up: setup.opening_times.quickest(inventory.revision),
        tools: inventory.tools(),
        has_whole_list: has_whole_list(inventory),
        pages: inventory.listings.get(TOOLS.method).map_or(&[], |listing| &listing.pages),
        prompts: inventory.items(&PROMPTS),
        templates: inventory.items(&TEMPLATES),
        calls,
        issuer: inventory.auth_state.issuer.get().ok_or_else(unread_issuer),
    }
}

fn has_whole_list(inventory: &Inventory) -> bool {
    match inventory.listings.get(TOOLS.method) {
        Some(listing) => listing.is_whole,
        None => inventory.capabilities().is_some() && !inventory.declares(TOOLS.capability),
    }
}

fn cost(inventory: &Inventory, budget: Option<u64>) -> Option<ListingCost> {
    let tools = inventory.tools().iter();
    let tools = tools.map(|tool| hosts::cost_of(tool["name"].as_str().unwrap_or_default(), tool));
    has_whole_list(inventory).then(|| ListingCost::new(tools.collect(), budget))
}

fn judge_budget(
    results: &mut Results,
    tested: &mut RevisionOutcomes,
    cost: Option<&ListingCost>,
    budget: Option<u64>,
) {
    let skip = match (budget, cost) {
        (None, _) => Some(Skip::not_applicable("there is no --token-budget")),
        (Some(_), None) => Some(Skip::untested(UNREAD)),
        (Some(budget), Some(cost)) => {
            if cost.tokens > budget {
                let message = format!(
                    "the tools cost a model about {} tokens, over the budget of {}; the costliest are {}",
                    whole(cost.tokens),
                    whole(budget),
                    cost.costliest()
                );
                let Inventory { revision, transport, .. } = *tested.inventory;
                let violation =
                    Violation::new(WITHIN_BUDGET, Level::Must, revision, Role::Server, LIST, message);
                results.add(Occurrence::new(violation, transport, LIST, ""));
            }
            None
        }
    };
    record(results, tested, WITHIN_BUDGET, skip);
}
