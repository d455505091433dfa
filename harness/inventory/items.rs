//! The things of an inventory that a case loops over, as items with ready-made arguments.

use std::{collections::HashSet, time::Duration};

use serde_json::{Map, Value, json};

use super::{FirstCall, Inventory, LISTS, List, PROMPTS, RESOURCES, TEMPLATES, TOOLS};
use crate::{
    arguments::{Operation, uri_template},
    case::{Case, Collection, Phase, Skip, collections::Source},
    peer::client::{CallTools, may_write},
    spec::param_headers,
};

/// A call that takes this long leaves time for a cancellation to reach it.
pub const SLOW: Duration = Duration::from_millis(200);
const MORE_TOOLS: &str = "; --allow-tool NAME or --call-tools all permits more";

/// The items to play `case` for, once each; a lone null for a case without a loop.
pub fn items_for(case: &Case, inventory: &Inventory) -> Result<Vec<Value>, Skip> {
    inventory.meets(&case.script.when)?;
    // All that is listed is tried once; only the deeper checks are bounded.
    let is_first_try =
        matches!(case.script.for_each, Some(Source::Found(Collection::Templates | Collection::Prompts)));
    let is_deeper =
        !case.is_users() && (case.needs_first_calls() && !is_first_try || case.phase() > Phase::Valid);
    let mut items = match &case.script.for_each {
        None => return Ok(vec![Value::Null]),
        Some(Source::Given(items)) => items.clone(),
        Some(Source::Found(collection)) => {
            collection.first_items(inventory, if is_deeper { inventory.max_items } else { usize::MAX })?
        }
    };
    if !case.is_users() {
        arrange(case, inventory, &mut items)?;
    }
    items.truncate(case.script.limit.unwrap_or(usize::MAX));
    Ok(items)
}

/// Puts the items of a built-in case in their order, and leaves out the tools that it could harm.
fn arrange(case: &Case, inventory: &Inventory, items: &mut Vec<Value>) -> Result<(), Skip> {
    let Some(Source::Found(collection)) = case.script.for_each else { return Ok(()) };
    let operation = |item: &Value| Operation::tool(&item["definition"]);
    match collection {
        Collection::Prompts | Collection::Templates => {
            for item in items.iter_mut().take(inventory.max_items) {
                item["is_deep"] = true.into();
            }
        }
        Collection::Tools if case.phase() <= Phase::Exercise => {
            items.sort_by_cached_key(|item| operation(item).turn())
        }
        // The cases on these change the arguments, or leave them out.
        Collection::Tools | Collection::QuickTools | Collection::HeaderTools => {
            items.retain(|item| inventory.may_vary(&operation(item)));
            if items.is_empty() {
                return Err(Skip::untested(
                    "each permitted tool is destructive, or writes with your own arguments",
                ));
            }
        }
        _ => {}
    }
    Ok(())
}

impl Collection {
    /// As many as a deeper check tries.
    pub fn items(self, inventory: &Inventory) -> Result<Vec<Value>, Skip> {
        self.first_items(inventory, inventory.max_items)
    }

    fn first_items(self, inventory: &Inventory, limit: usize) -> Result<Vec<Value>, Skip> {
        let (found, lack) = match self {
            Self::Tools => (listed(inventory, &TOOLS)?, ""),
            Self::QuickTools => {
                let is_quick = |first_call: &FirstCall| {
                    first_call.succeeded && first_call.duration < SLOW && first_call.asked.is_empty()
                };
                (tried(inventory, is_quick)?, "succeeded with invented arguments")
            }
            Self::ProgressTools => {
                (tried(inventory, |first_call| first_call.progress_reports > 0)?, "reported progress")
            }
            Self::SlowTools => {
                let is_slow = |first_call: &FirstCall| {
                    first_call.succeeded && first_call.duration >= SLOW && first_call.asked.is_empty()
                };
                let mut tools = tried(inventory, is_slow)?;
                // One that reports progress is slow by design, and so is slow again.
                let has_progressed = |tool: &Value| {
                    tool["name"]
                        .as_str()
                        .and_then(|name| inventory.first_calls.get(name))
                        .is_some_and(|first_call| first_call.progress_reports > 0)
                };
                tools.sort_by_key(|tool| (may_write(tool), !has_progressed(tool)));
                (tools, "ran long enough to be cancelled")
            }
            Self::AskingTools => (
                tried(inventory, |first_call| !first_call.asked.is_empty() || first_call.needed_retry)?,
                "asked for input",
            ),
            Self::HeaderTools => {
                let mut tools = tried(inventory, |first_call| first_call.duration < SLOW * 10)?;
                tools.retain(|tool| !param_headers::mirrored(&tool["inputSchema"]).is_empty());
                (tools, "has an x-mcp-header annotation")
            }
            Self::TaskTools => (task_tools(inventory)?, "that may run as a task could be called again"),
            Self::Prompts => (listed(inventory, &PROMPTS)?, ""),
            Self::PromptsWithArguments => {
                let mut prompts = listed(inventory, &PROMPTS)?;
                prompts.retain(|prompt| required_arguments(prompt).next().is_some());
                if prompts.is_empty() {
                    return Err(Skip::not_applicable("no prompt has a required argument"));
                }
                (prompts, "")
            }
            Self::Resources => (listed(inventory, &RESOURCES)?, ""),
            Self::Templates => (listed(inventory, &TEMPLATES)?, ""),
            Self::HarmlessMethods => return Ok(harmless_requests(inventory)),
            Self::Lists => {
                let served = LISTS.iter().filter(|list| inventory.listings.contains_key(list.method));
                let lists: Vec<Value> = served.map(|list| json!({"name": list.method})).collect();
                return if lists.is_empty() {
                    Err(Skip::not_applicable("the server serves no list"))
                } else {
                    Ok(lists)
                };
            }
        };
        if found.is_empty() {
            let more = if inventory.tools().iter().all(|tool| inventory.policy.permits(tool)) {
                ""
            } else {
                MORE_TOOLS
            };
            return Err(Skip::untested(format!("no permitted tool {lack}{more}")));
        }
        let limit = if self == Self::Resources { limit.min(inventory.max_reads()) } else { limit };
        Ok(found.into_iter().take(limit).map(|definition| self.item(definition, inventory)).collect())
    }

    /// A listed thing with its `name` and `definition`, and what it takes to use it.
    fn item(self, definition: &Value, inventory: &Inventory) -> Value {
        let (name, mut item) = match self {
            Self::Resources => (&definition[RESOURCES.key], json!({"uri": definition[RESOURCES.key]})),
            Self::Templates => {
                let template = &definition[TEMPLATES.key];
                (template, expansion(template.as_str().unwrap_or_default()))
            }
            Self::Prompts | Self::PromptsWithArguments => (&definition["name"], prompt(definition)),
            _ => {
                let first_call = definition["name"].as_str().and_then(|name| inventory.first_calls.get(name));
                let arguments = match first_call {
                    Some(first_call) if !first_call.is_unrepeatable => first_call.arguments.clone(),
                    _ => {
                        inventory.generate(&Operation::tool(definition), |generator| generator.plain().value)
                    }
                };
                (&definition["name"], json!({"arguments": arguments}))
            }
        };
        (item["name"], item["definition"]) = (name.clone(), definition.clone());
        item
    }
}

/// The distinct entries of a list that may be used.
fn listed<'a>(inventory: &'a Inventory, list: &List) -> Result<Vec<&'a Value>, Skip> {
    if !inventory.declares(list.capability) {
        return Err(Skip::not_applicable(format!("the server does not declare `{}`", list.capability)));
    }
    let mut seen = HashSet::new();
    let is_permitted = |item: &&Value| list.member != "tools" || inventory.policy.permits(item);
    let is_distinct = |item: &&'a Value| item[list.key].as_str().is_some_and(|name| seen.insert(name));
    let items: Vec<&Value> = inventory.items(list).iter().filter(is_permitted).filter(is_distinct).collect();
    match inventory.items(list) {
        [] => Err(Skip::untested(format!("{} gave nothing to try", list.method))),
        _ if !items.is_empty() => Ok(items),
        _ if inventory.policy.calls == CallTools::None => Err(Skip::untested(
            "no tool may be called; --call-tools read-only or --allow-tool NAME permits some",
        )),
        _ => Err(Skip::untested(format!("no tool is declared read-only{MORE_TOOLS}"))),
    }
}

fn harmless_requests(inventory: &Inventory) -> Vec<Value> {
    let first = |collection: Collection| collection.first_items(inventory, 1).ok()?.pop();
    let call = |item: Value| json!({"name": item["name"], "arguments": item["arguments"]});
    let lists = LISTS.iter().map(|list| list.method).filter(|method| inventory.listings.contains_key(method));
    let plain = [inventory.profile.probe].into_iter().chain(lists).map(|method| (method, Some(json!({}))));
    let named = [
        (
            "tools/call",
            first(Collection::QuickTools).filter(|tool| !may_write(&tool["definition"])).map(call),
        ),
        ("prompts/get", first(Collection::Prompts).map(call)),
        ("resources/read", first(Collection::Resources).map(|resource| json!({"uri": resource["uri"]}))),
    ];
    plain
        .chain(named)
        .filter_map(|(method, params)| Some(json!({"name": method, "params": params?})))
        .collect()
}

/// The tools whose first call `is_wanted`: the read-only ones first, then the quickest.
fn tried(inventory: &Inventory, is_wanted: impl Fn(&FirstCall) -> bool) -> Result<Vec<&Value>, Skip> {
    let first_call = |tool: &Value| {
        inventory
            .first_calls
            .get(tool["name"].as_str()?)
            .filter(|it| !it.is_unrepeatable && !it.is_task && is_wanted(it))
    };
    let mut tools = listed(inventory, &TOOLS)?;
    tools.retain(|tool| first_call(tool).is_some());
    // Whole seconds, so that jitter does not change the choice between runs.
    tools.sort_by_cached_key(|tool| {
        first_call(tool).map(|first_call| {
            (may_write(tool), first_call.duration.as_secs() / 2, first_call.progress_reports == 0)
        })
    });
    Ok(tools)
}

/// Those that ran as a task first, and then the slowest, which are the likeliest to.
fn task_tools(inventory: &Inventory) -> Result<Vec<&Value>, Skip> {
    if !inventory.tools().iter().any(|tool| inventory.may_run_as_task(tool)) {
        return Err(Skip::not_applicable("no tool runs as a task"));
    }
    let mut tools = listed(inventory, &TOOLS)?;
    tools.retain(|tool| {
        inventory.may_run_as_task(tool)
            && inventory.first_call_of(tool).is_some()
            && inventory.may_vary(&Operation::tool(tool))
    });
    tools.sort_by_cached_key(|tool| {
        inventory
            .first_call_of(tool)
            .map(|call| (!call.is_task, call.duration < SLOW, !call.succeeded, may_write(tool)))
    });
    Ok(tools)
}

fn required_arguments(prompt: &Value) -> impl Iterator<Item = &str> {
    let declared = prompt["arguments"].as_array().into_iter().flatten();
    declared.filter(|argument| argument["required"] == true).filter_map(|argument| argument["name"].as_str())
}

fn prompt(prompt: &Value) -> Value {
    // A digit passes for text and for a number alike.
    let arguments: Map<String, Value> =
        required_arguments(prompt).map(|name| (name.to_owned(), "1".into())).collect();
    json!({"argument": arguments.keys().next(), "arguments": arguments})
}

fn expansion(template: &str) -> Value {
    let variable = uri_template::variables(template).first().map_or("", |(name, _)| name);
    json!({"uri": uri_template::expand(template, "1"), "argument": variable})
}
