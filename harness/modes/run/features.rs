//! The rules that have no bearing on a server, because it does not offer the feature that they are about.

use crate::{
    case::Skip,
    inventory::{FirstCall, Inventory, TOOLS},
    spec::{RequirementId, catalogue::Requirement, param_headers, rule, tasks},
};

const OWN_ABOUT_TASKS: [RequirementId; 2] =
    [rule!("works/task-stays-known"), rule!("advice/task-end-is-final")];
const ABOUT_PAGES: RequirementId = rule!("caching/scope-same-on-all-pages");

/// Beside the areas of what a server can ask for.
const ABOUT_ASKING: [RequirementId; 6] = [
    rule!("jsonrpc/request-id-type-by-server"),
    rule!("jsonrpc/request-id-unique-in-session"),
    rule!("cancellation/targets-own-open-request-by-server"),
    rule!("cancellation/late-response-ignored-by-server"),
    rule!("progress/token-type-by-server"),
    rule!("progress/token-unique-by-server"),
];

const ABOUT_MIRRORED_PARAMS: [RequirementId; 10] = [
    rule!("headers/annotation-is-token"),
    rule!("headers/annotation-not-on-secrets"),
    rule!("headers/annotation-on-primitive"),
    rule!("headers/annotation-reachable"),
    rule!("headers/annotation-unique"),
    rule!("headers/integers-compared-numerically"),
    rule!("headers/missing-param-rejected"),
    rule!("headers/param-integer-safe-range"),
    rule!("headers/param-mismatch-rejected"),
    rule!("headers/param-not-demanded-without-value"),
];

/// Why `rule` is not applicable, if the server is known to lack its feature.
pub fn lack(rule: &Requirement, inventory: &Inventory) -> Option<Skip> {
    inventory.capabilities()?;
    let never_asks =
        |prefix: &str| no_tool(inventory, |call| call.asked.iter().any(|method| method.starts_with(prefix)));
    let reason = match rule.area() {
        _ if is_about_tasks(rule) && rule.area() != "tasks-ext" && !inventory.revision.is_modern() => {
            (!inventory.declares("tasks")).then_some("the server does not declare `tasks`")?
        }
        _ if is_about_tasks(rule) && !inventory.capabilities().is_some_and(tasks::has_extension) => {
            "the server does not declare the tasks extension"
        }
        "extensions" if !inventory.declares("extensions") => "the server does not declare `extensions`",
        "session" if !inventory.opening.has_session => "the server issues no session ids",
        "sampling" if never_asks("sampling/") => "every tool worked without sampling",
        "elicitation" if never_asks("elicitation/") => "every tool worked without elicitation",
        "roots" if never_asks("roots/") && !inventory.asks_unprompted => "every tool worked without roots",
        "mrtr" if no_tool(inventory, |call| call.needed_retry) => {
            "every tool worked without asking for input"
        }
        _ if ABOUT_ASKING.contains(&rule.id) => (never_asks("") && !inventory.asks_unprompted)
            .then_some("every tool worked without asking for input")?,
        "progress" if no_tool(inventory, |call| call.progress_reports > 0) => {
            "every tool worked without reporting progress"
        }
        _ if ABOUT_MIRRORED_PARAMS.contains(&rule.id) && mirrors_no_params(inventory) => {
            "no tool has an x-mcp-header annotation"
        }
        _ if rule.id == ABOUT_PAGES && has_only_single_pages(inventory) => "no list has a second page",
        _ => return None,
    };
    Some(Skip::not_applicable(reason))
}

fn is_about_tasks(rule: &Requirement) -> bool {
    matches!(rule.area(), "tasks" | "tasks-ext") || OWN_ABOUT_TASKS.contains(&rule.id)
}

/// Such features are not declared, so a tool that was not seen to work may still have one.
fn no_tool(inventory: &Inventory, uses: impl Fn(&FirstCall) -> bool) -> bool {
    let mut calls = inventory.tools().iter().map(|tool| inventory.first_calls.get(tool["name"].as_str()?));
    knows_every_tool(inventory) && calls.all(|call| call.is_some_and(|call| call.succeeded && !uses(call)))
}

fn mirrors_no_params(inventory: &Inventory) -> bool {
    knows_every_tool(inventory)
        && inventory.tools().iter().all(|tool| param_headers::mirrored(&tool["inputSchema"]).is_empty())
}

fn knows_every_tool(inventory: &Inventory) -> bool {
    inventory.listings.get(TOOLS.method).is_some_and(|listing| listing.is_whole)
}

fn has_only_single_pages(inventory: &Inventory) -> bool {
    let mut listings = inventory.listings.values();
    listings.len() > 0 && listings.all(|listing| listing.is_whole && listing.first_cursor.is_none())
}
