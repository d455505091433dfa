//! Reads every page of a list, within limits.

use std::collections::HashSet;

use serde_json::Value;

use crate::{
    engine::{CaseContext, Stop},
    hosts::Page,
    inventory::{List, Listing},
    judge::{Entry, monitors::framing::BOUNDED},
    peer::client::Reply,
    spec::{Level, RequirementId, rule},
};

pub const ENDS: RequirementId = rule!("works/list-ends");
/// For each capability: that it is declared when served, and served when declared.
pub const TOOL_RULES: [RequirementId; 2] = [rule!("tools/capability-declared"), rule!("tools/list-answered")];
pub const PROMPT_RULES: [RequirementId; 2] =
    [rule!("prompts/capability-declared"), rule!("prompts/list-answered")];
pub const RESOURCE_RULES: [RequirementId; 2] =
    [rule!("resources/capability-declared"), rule!("resources/list-answered")];
const MAX_LISTED_BYTES: usize = 64 << 20;
/// Later pages are not kept for findings to show.
const MAX_BYTES_OF_EVIDENCE: usize = 1 << 20;

pub fn keys_of(list: &List, reply: &Reply) -> Vec<String> {
    let items = reply.value()["result"][list.member].as_array().into_iter().flatten();
    items.filter_map(|item| Some(item[list.key].as_str()?.to_owned())).collect()
}

/// Every page of a list, and the reply that brought the first.
pub async fn read_all(context: &mut CaseContext<'_>, list: &List) -> Result<(Listing, Reply), Stop> {
    read_all_with(context, list, Value::Null).await
}

/// `read_all`, for a list that takes `params` beside its cursor.
pub async fn read_all_with(
    context: &mut CaseContext<'_>,
    list: &List,
    mut params: Value,
) -> Result<(Listing, Reply), Stop> {
    let first = context.ask(list.method, params.clone()).await?;
    let (mut listing, mut reply) = (Listing::default(), first.clone());
    let (mut cursors, mut bytes) = (HashSet::new(), 0);
    while let Some(result) = reply.result() {
        let evidence = if bytes < MAX_BYTES_OF_EVIDENCE { &reply.entries[..] } else { &[] };
        let entries = evidence.iter().map(Entry::for_evidence).collect();
        listing.pages.push(Page { start: listing.items.len(), entries });
        listing.items.extend(result[list.member].as_array().into_iter().flatten().cloned());
        listing.keys.extend(keys_of(list, &reply));
        bytes += reply
            .responses
            .iter()
            .filter_map(|response| response.frame())
            .map(|frame| frame.bytes.len())
            .sum::<usize>();
        let Some(cursor) = result["nextCursor"].as_str().map(str::to_owned) else {
            listing.is_whole = true;
            break;
        };
        if !cursors.insert(cursor.clone()) {
            // Legacy clients take an empty cursor for none, and some encoders write it for none.
            listing.is_whole = cursor.is_empty() && !context.is_modern();
            let problem =
                "a cursor came round again, so the list never ends and what comes later cannot be reached";
            let violation = context.fail(ENDS, problem, &reply.entries).in_member(["result", "nextCursor"]);
            violation.at_most(if listing.is_whole { Level::Should } else { Level::Must });
            return Ok((listing, first));
        }
        let max_pages = context.inventory.max_pages;
        if cursors.len() >= max_pages || bytes > MAX_LISTED_BYTES {
            let problem = if bytes > MAX_LISTED_BYTES {
                "the pages of the list add up to more than 64 MiB".to_owned()
            } else {
                format!("the list has more than {max_pages} pages; --max-pages reads more")
            };
            context.fail(BOUNDED, &problem, &reply.entries).in_member(["result", "nextCursor"]);
            listing.past_limit = Some(problem);
            break;
        }
        listing.first_cursor.get_or_insert_with(|| cursor.clone());
        params["cursor"] = cursor.as_str().into();
        reply = context.ask(list.method, params.clone()).await?;
        if reply.result().is_none() {
            // In the modern era a list must be served, and one that breaks off is not.
            let answered = match list.method {
                "tools/list" => TOOL_RULES[1],
                "prompts/list" => PROMPT_RULES[1],
                "resources/list" => RESOURCE_RULES[1],
                _ => ENDS,
            };
            listing.is_whole = cursor.is_empty() && !context.is_modern();
            let problem = format!("the server's own cursor got {}", reply.summary());
            let violation = context.fail(
                if context.applies(answered) { answered } else { ENDS },
                problem,
                &reply.entries,
            );
            violation.at_most(if listing.is_whole { Level::Should } else { Level::Must });
            return Ok((listing, first));
        }
    }
    if listing.is_whole {
        context.pass(ENDS);
    }
    Ok((listing, first))
}
