//! Test tools of the official suite, where what they are to do would contort the case language.

use serde_json::{Map, json};

use super::{Procedure, procedure, tasks::start};
use crate::{
    case::Skip,
    engine::{CaseContext, Stop},
    inventory::TOOLS,
    peer::client::follower::TaskEnd,
    spec::{RequirementId, rule},
};

const AS_DESCRIBED: RequirementId = rule!("advice/official-tool-as-described");
const SUPPORTS_2020_12: RequirementId = rule!("json-schema/supports-2020-12");

pub const PROCEDURES: &[Procedure] = &[
    procedure!("official-schema-keywords", schema_keywords, [SUPPORTS_2020_12]),
    procedure!("official-partial-answer", partial_answer, [AS_DESCRIBED]),
    procedure!("official-input-then-task", input_then_task, [AS_DESCRIBED]),
];

async fn schema_keywords(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let inventory = context.inventory.clone();
    let mut tools = inventory.tools().iter().enumerate();
    let Some((position, tool)) = tools.find(|(_, tool)| tool["name"] == "json_schema_2020_12_tool") else {
        return Ok(());
    };
    let mut keywords = vec!["/$schema", "/$defs", "/properties/address/$ref", "/additionalProperties"];
    // Only from 2026-07-28 is the rest of the vocabulary allowed at the top of a tool's schema.
    if context.is_modern() {
        keywords.extend(["/$defs/address/$anchor", "/allOf", "/allOf/0/anyOf", "/if", "/then", "/else"]);
    }
    keywords.retain(|pointer| tool["inputSchema"].pointer(pointer).is_none());
    if keywords.is_empty() {
        context.pass(SUPPORTS_2020_12);
    } else {
        let pages = inventory.listings.get(TOOLS.method).map_or(&[][..], |listing| &listing.pages);
        let entries = pages.iter().rfind(|page| page.start <= position).map_or(&[][..], |page| &page.entries);
        context.fail(SUPPORTS_2020_12, format!("its inputSchema has lost {}", keywords.join(", ")), entries);
    }
    Ok(())
}

async fn partial_answer(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let creation = start(context, json!({"name": "multi_input", "arguments": {}})).await?;
    let Some((TaskEnd::WantsInput, waiting)) = context.follow_until_stopped(&creation, false).await? else {
        context.fail(AS_DESCRIBED, "it made no task that waits for input", &creation.entries);
        return Ok(());
    };
    let task = &waiting.value()["result"];
    let keys: Vec<&String> = task["inputRequests"].as_object().into_iter().flat_map(Map::keys).collect();
    let [first, _, ..] = keys[..] else {
        context.fail(AS_DESCRIBED, "its task does not ask two things at once", &waiting.entries);
        return Ok(());
    };
    let mut params = context.peer.task_params(&task["taskId"]);
    params["inputResponses"] =
        json!({first: {"action": "accept", "content": {"name": "Alice", "confirm": true}}});
    if context.ask("tasks/update", params).await?.result().is_none() {
        return Err(Skip::inconclusive("the server takes no partial answer").into());
    }
    let outcome = context.follow_task(creation).await?;
    let problem = format!("its task ended with {}", outcome.summary());
    context.check(AS_DESCRIBED, (!outcome.is_success()).then_some(problem), &outcome);
    Ok(())
}

async fn input_then_task(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let creation = start(context, json!({"name": "test_tool_with_task", "arguments": {}})).await?;
    let outcome = context.follow_task(creation).await?;
    let is_right =
        outcome.outcome.is_some() && outcome.value()["result"]["content"].to_string().contains("Alice");
    let problem = "it did not end as a task whose result has the name that it was given".to_owned();
    context.check(AS_DESCRIBED, (!is_right).then_some(problem), &outcome);
    Ok(())
}
