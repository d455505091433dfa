//! MCP Apps. This plays a host that shows views, and the monitor judges what comes back.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Procedure, lists::whole_list, paging::read_all, procedure};
use crate::{
    arguments::Operation,
    case::Skip,
    engine::{CaseContext, Stop},
    inventory::TOOLS,
    peer::client::may_write,
    spec::{RequirementId, apps, rule},
};

const WORKS_WITHOUT: RequirementId = rule!("apps/works-without-extension");
const TAKES_EFFECT: RequirementId = rule!("advice/app-meta-takes-effect");
const CONTENT: RequirementId = rule!("apps/content-returned");

pub const PROCEDURES: &[Procedure] = &[procedure!(
    "views",
    views,
    [
        WORKS_WITHOUT,
        CONTENT,
        rule!("apps/uri-scheme"),
        rule!("apps/resource-exists"),
        rule!("apps/mime-type"),
        rule!("apps/html-document"),
        rule!("apps/meta-valid"),
        TAKES_EFFECT,
    ],
    needs_first_calls: true
)];

async fn views(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    // What is wrong with the list itself has been reported, and reading it again would only repeat that.
    whole_list(context, TOOLS.method)?;
    let (listing, _) = read_all(context, &TOOLS).await?;
    let tools: Vec<&Value> = listing.items.iter().filter(|tool| apps::view_of(tool).is_some()).collect();
    if tools.is_empty() {
        return Err(Skip::not_applicable("no tool names a view").into());
    }
    context.doubt(TAKES_EFFECT, Skip::not_applicable("no view was seen to have `csp` or `permissions`"));
    // A view is often a whole bundle.
    context.expects_large_replies = true;
    let uris: BTreeSet<&str> = tools.iter().filter_map(|tool| apps::view_of(tool)).collect();
    for uri in context.first_to_read(uris.into_iter().filter(|uri| uri.starts_with("ui://")), "views") {
        context.peer.forget_responses();
        context.converse("resources/read", json!({"uri": uri})).await?;
    }

    let mut suspects = Vec::new();
    for tool in tools.into_iter().filter(|tool| apps::is_for_model(tool)).take(context.inventory.max_items) {
        suspects.extend(call_with_extension(context, tool).await?);
    }
    if !suspects.is_empty() {
        context.reopen(context.inventory.profile.clone()).await?;
    }
    for params in suspects {
        context.subject = params["name"].as_str().map(str::to_owned);
        let reply = context.converse("tools/call", params).await?;
        let problem = "it works for a client that declares the extension, and fails for one that does not";
        context.check(WORKS_WITHOUT, (!reply.is_accepted()).then(|| problem.to_owned()), &reply);
    }
    Ok(())
}

/// Returns the call if it works, and did not for a client without the extension.
async fn call_with_extension(context: &mut CaseContext<'_>, tool: &Value) -> Result<Option<Value>, Stop> {
    let inventory = context.inventory.clone();
    let first_call = inventory.first_call_of(tool);
    if first_call.is_some_and(|call| call.succeeded) {
        context.pass(WORKS_WITHOUT);
    }
    // A tool that writes is not called a second time for this.
    if !inventory.policy.permits(tool) || may_write(tool) {
        for rule in [WORKS_WITHOUT, CONTENT] {
            context.doubt(
                rule,
                Skip::untested("no tool with a view was seen to work; --allow-tool NAME permits more"),
            );
        }
        return Ok(None);
    }
    let arguments = match first_call {
        Some(call) => call.arguments.clone(),
        None => inventory.generate(&Operation::tool(tool), |generator| generator.plain()).value,
    };
    let params = json!({"name": tool["name"], "arguments": arguments});
    context.subject = tool["name"].as_str().map(str::to_owned);
    let reply = context.converse("tools/call", params.clone()).await?;
    context.subject = None;
    Ok((reply.is_accepted() && first_call.is_some_and(|call| !call.succeeded)).then_some(params))
}
