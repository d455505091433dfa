//! Which tools, resources, templates and prompts were seen to work, over all revisions of a run.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::outcomes::Outcomes;
use crate::{
    case::{Case, Collection, Phase, collections::Source},
    checks::server::works::{
        first_call::{ASKS_IN_EACH_ERA, SOMETHING_SUCCEEDS, asks_in_old_way},
        verdict::NO_CRASH,
    },
    inventory::{Calls, Inventory, List, PROMPTS, RESOURCES, TEMPLATES, TOOLS},
    judge::Violation,
    peer::client::{CallTools, may_write},
    redact::Secrets,
    report::items::{EXCLUDED, Item, ItemKind, ItemStatus},
    results::{Occurrence, Results, safe_message},
    runner::Selection,
    spec::{Level, Revision},
};

const KINDS: [(ItemKind, &List); 4] = [
    (ItemKind::Tool, &TOOLS),
    (ItemKind::Resource, &RESOURCES),
    (ItemKind::Template, &TEMPLATES),
    (ItemKind::Prompt, &PROMPTS),
];

/// Adds the faults that show only when the calls of a whole run are put together.
pub fn judge(results: &mut Results, outcomes: &Outcomes, cases: &[Case], selection: &Selection) {
    let Some(case) = cases.iter().find(|case| case.phase() == Phase::FirstCall && selection.includes(case))
    else {
        return;
    };
    let inventories = || outcomes.revisions.values().map(|tested| &tested.inventory);
    let Some(newest) = inventories().next_back() else { return };
    let mut add = |violation| results.add(Occurrence::new(violation, newest.transport, &case.id, ""));

    let calls = newest.calls.all();
    for ((_, name), calls) in calls.iter().filter(|((kind, _), _)| *kind == ItemKind::Tool) {
        let first_calls = inventories().filter_map(|inventory| inventory.first_calls.get(name));
        let works_by_asking = first_calls.into_iter().any(|call| call.succeeded && !call.asked.is_empty());
        if let Some(Calls { successes: 0, refusal: Some(refusal), .. }) = calls.get(&Revision::NEWEST)
            && works_by_asking
        {
            add(asks_in_old_way(refusal.clone()));
        }
    }
    let mut all = calls.values().flat_map(BTreeMap::values);
    if all.clone().all(|calls| calls.successes == 0 && calls.first_crash.is_none())
        && let Some(refusal) = all.find_map(|calls| calls.refusal.clone())
    {
        let message = format!("no call succeeded; `{}` said: {}", refusal.subject, refusal.message);
        add(Violation {
            requirement: SOMETHING_SUCCEEDS.into(),
            subject: "every call".to_owned(),
            message,
            ..refusal
        });
    }
}

pub fn list(results: &Results, outcomes: &Outcomes, cases: &[Case], secrets: &Secrets) -> Vec<Item> {
    let mut faults: HashMap<(ItemKind, &str), Vec<&Violation>> = HashMap::new();
    for Occurrence { violation, case, .. } in results.occurrences() {
        let is_fault =
            violation.level == Level::Must || violation.requirement.is_one_of(&[NO_CRASH, ASKS_IN_EACH_ERA]);
        let case = cases.iter().find(|known| known.id == *case && !known.is_users());
        if let Some(kind) = case.and_then(kind_tried_by).filter(|_| is_fault) {
            faults.entry((kind, &violation.subject)).or_default().push(violation);
        }
    }
    let (mut items, mut seen) = (Vec::new(), BTreeSet::new());
    for (kind, list) in KINDS {
        for inventory in outcomes.revisions.values().rev().map(|tested| &tested.inventory) {
            for definition in inventory.items(list) {
                let Some(name) = definition[list.key].as_str().filter(|name| seen.insert((kind, *name)))
                else {
                    continue;
                };
                let faults = faults.get(&(kind, name)).map_or(&[][..], Vec::as_slice);
                let mut item = item(kind, name, &inventory.calls.of(kind, name), faults, secrets);
                if item.status == ItemStatus::NotCalled {
                    item.reason = Some(why_not_called(kind, definition, inventory).to_owned());
                }
                items.push(item);
            }
        }
    }
    items
}

/// What a case calls with valid input, so that a fault in it is the item's own.
fn kind_tried_by(case: &Case) -> Option<ItemKind> {
    let is_valid = case.phase() <= Phase::Exercise || case.proves().contains(&NO_CRASH);
    match case.script.for_each.as_ref().filter(|_| is_valid)? {
        Source::Found(Collection::Resources) => Some(ItemKind::Resource),
        Source::Found(Collection::Templates) => Some(ItemKind::Template),
        Source::Found(Collection::Prompts) => Some(ItemKind::Prompt),
        _ => Some(ItemKind::Tool),
    }
}

fn item(
    kind: ItemKind,
    name: &str,
    calls: &BTreeMap<Revision, Calls>,
    faults: &[&Violation],
    secrets: &Secrets,
) -> Item {
    let count = calls.values().map(|calls| calls.count).sum();
    let successes = calls.values().map(|calls| calls.successes).sum();
    let unfinished_task = calls.values().find_map(|calls| calls.unfinished_task.clone());
    let status = if !faults.is_empty() {
        ItemStatus::Fails
    } else if successes > 0 && unfinished_task.is_none() {
        ItemStatus::Works
    } else if count > 0 {
        ItemStatus::Unproven
    } else {
        ItemStatus::NotCalled
    };
    let crash = calls.values().find_map(|calls| calls.first_crash.clone());
    let fault = faults.iter().max_by_key(|fault| (fault.revision, &fault.message));
    let fault = fault.map(|fault| safe_message(fault, secrets));
    // An older revision may only be told to use a newer one.
    let refusal = calls.values().rev().find_map(|calls| calls.first_refusal.clone());
    let first_error = if status == ItemStatus::Fails { crash.or(fault) } else { unfinished_task.or(refusal) };
    let fails_in: BTreeSet<Revision> = faults.iter().map(|fault| fault.revision).collect();
    Item {
        kind,
        name: name.to_owned(),
        status,
        calls: count,
        successes,
        first_error,
        reason: None,
        fails_in: fails_in.into_iter().collect(),
    }
}

fn why_not_called(kind: ItemKind, definition: &Value, inventory: &Inventory) -> &'static str {
    let policy = &inventory.policy;
    if kind == ItemKind::Tool && !policy.permits(definition) {
        if !policy.filter.allows(definition["name"].as_str().unwrap_or_default()) {
            EXCLUDED
        } else if policy.calls == CallTools::None {
            "no tool may be called"
        } else if may_write(definition) {
            "not declared read-only"
        } else {
            "it reaches the outside world"
        }
    } else if inventory.requires_task(definition) && !inventory.may_run_as_task(definition) {
        "it runs only as a task, which the server does not offer in this revision"
    } else {
        "no case that was played got to it"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unproven_tool_shows_the_refusal_of_the_newest_revision() {
        let refused = |(revision, said): (&str, &str)| {
            let calls = Calls { count: 1, first_refusal: Some(said.to_owned()), ..Calls::default() };
            (revision.parse().unwrap(), calls)
        };
        let calls = [("2025-11-25", "This tool needs 2026-07-28"), ("2026-07-28", "No such order")];
        let item = item(ItemKind::Tool, "order", &calls.map(refused).into(), &[], &Secrets::default());
        assert_eq!((item.status, item.first_error.as_deref()), (ItemStatus::Unproven, Some("No such order")));
    }
}
