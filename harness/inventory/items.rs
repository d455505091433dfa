//! The things of an inventory that a case loops over, as items with ready-made arguments.

use std::{collections::HashSet, sync::LazyLock, time::Duration};

use regex::Regex;
use serde_json::{Map, Value, json};

use super::{LISTS, List, PROMPTS, RESOURCES, Survey, TEMPLATES, TOOLS, Trial, may_write};
use crate::{
    case::{Case, Collection, Phase, Skip, collections::Source},
    peer::client::{CallTools, sample},
    spec::param_headers,
};

/// A call that takes this long leaves time for a cancellation to reach it.
pub const SLOW: Duration = Duration::from_millis(200);
const MORE_TOOLS: &str = "; --allow-tool NAME or --call-tools all permits more";

static EXPRESSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{([+#./;?&]?)([^}]*)\}").expect("a valid pattern"));

/// The items to play `case` for, once each; a lone null for a case without a loop.
pub fn items_for(case: &Case, survey: &Survey) -> Result<Vec<Value>, Skip> {
    survey.meets(&case.script.when)?;
    // All that is listed is tried once; only the deeper checks are bounded.
    let is_deeper = !case.is_users() && (case.needs_trials() || case.phase() > Phase::Valid);
    let mut items = match &case.script.for_each {
        None => return Ok(vec![Value::Null]),
        Some(Source::Given(items)) => items.clone(),
        Some(Source::Found(collection)) => {
            collection.first_items(survey, if is_deeper { survey.max_items } else { usize::MAX })?
        }
    };
    items.truncate(case.script.limit.unwrap_or(usize::MAX));
    Ok(items)
}

impl Collection {
    /// As many as a deeper check tries.
    pub fn items(self, survey: &Survey) -> Result<Vec<Value>, Skip> {
        self.first_items(survey, survey.max_items)
    }

    fn first_items(self, survey: &Survey, limit: usize) -> Result<Vec<Value>, Skip> {
        let (found, lack) = match self {
            Self::Tools => (listed(survey, &TOOLS)?, ""),
            Self::QuickTools => {
                let is_quick =
                    |trial: &Trial| trial.succeeded && trial.duration < SLOW && trial.asked.is_empty();
                (tried(survey, is_quick)?, "succeeded with invented arguments")
            }
            Self::ProgressTools => (tried(survey, |trial| trial.progress_reports > 0)?, "reported progress"),
            Self::SlowTools => {
                let is_slow =
                    |trial: &Trial| trial.succeeded && trial.duration >= SLOW && trial.asked.is_empty();
                let mut tools = tried(survey, is_slow)?;
                // One that reports progress is slow by design, and so is slow again.
                let has_progressed = |tool: &Value| {
                    tool["name"]
                        .as_str()
                        .and_then(|name| survey.trials.get(name))
                        .is_some_and(|trial| trial.progress_reports > 0)
                };
                tools.sort_by_key(|tool| (may_write(tool), !has_progressed(tool)));
                (tools, "ran long enough to be cancelled")
            }
            Self::AskingTools => {
                (tried(survey, |trial| !trial.asked.is_empty() || trial.needed_retry)?, "asked for input")
            }
            Self::HeaderTools => {
                let mut tools = tried(survey, |trial| trial.duration < SLOW * 10)?;
                tools.retain(|tool| !param_headers::mirrored(&tool["inputSchema"]).is_empty());
                (tools, "has an x-mcp-header annotation")
            }
            Self::Prompts => (listed(survey, &PROMPTS)?, ""),
            Self::PromptsWithArguments => {
                let mut prompts = listed(survey, &PROMPTS)?;
                prompts.retain(|prompt| required_arguments(prompt).next().is_some());
                if prompts.is_empty() {
                    return Err(Skip::not_applicable("no prompt has a required argument"));
                }
                (prompts, "")
            }
            Self::Resources => (listed(survey, &RESOURCES)?, ""),
            Self::Templates => (listed(survey, &TEMPLATES)?, ""),
            Self::HarmlessMethods => return Ok(harmless_requests(survey)),
            Self::Lists => {
                let served = LISTS.iter().filter(|list| survey.listings.contains_key(list.method));
                let lists: Vec<Value> = served.map(|list| json!({"name": list.method})).collect();
                return if lists.is_empty() {
                    Err(Skip::not_applicable("the server serves no list"))
                } else {
                    Ok(lists)
                };
            }
        };
        if found.is_empty() {
            let more =
                if survey.tools().iter().all(|tool| survey.policy.permits(tool)) { "" } else { MORE_TOOLS };
            return Err(Skip::untested(format!("no permitted tool {lack}{more}")));
        }
        // Resources are data, of which somebody's live server may list any amount.
        let limit =
            if self == Self::Resources && !survey.is_local { limit.min(survey.max_items) } else { limit };
        Ok(found.into_iter().take(limit).map(|definition| self.item(definition, survey)).collect())
    }

    /// A listed thing with its `name` and `definition`, and what it takes to use it.
    fn item(self, definition: &Value, survey: &Survey) -> Value {
        let (name, mut item) = match self {
            Self::Resources => (&definition[RESOURCES.key], json!({"uri": definition[RESOURCES.key]})),
            Self::Templates => {
                let template = &definition[TEMPLATES.key];
                (template, expansion(template.as_str().unwrap_or_default()))
            }
            Self::Prompts | Self::PromptsWithArguments => (&definition["name"], prompt(definition)),
            _ => {
                let given =
                    definition["name"].as_str().and_then(|name| survey.tool_arguments.get(name)).cloned();
                let arguments = given.unwrap_or_else(|| sample::valid(&definition["inputSchema"]));
                (&definition["name"], json!({"arguments": arguments}))
            }
        };
        (item["name"], item["definition"]) = (name.clone(), definition.clone());
        item
    }
}

/// The distinct entries of a list that may be used.
fn listed<'a>(survey: &'a Survey, list: &List) -> Result<Vec<&'a Value>, Skip> {
    if !survey.declares(list.capability) {
        return Err(Skip::not_applicable(format!("the server does not declare `{}`", list.capability)));
    }
    let mut seen = HashSet::new();
    let is_permitted = |item: &&Value| list.member != "tools" || survey.policy.permits(item);
    let is_distinct = |item: &&'a Value| item[list.key].as_str().is_some_and(|name| seen.insert(name));
    let items: Vec<&Value> = survey.items(list).iter().filter(is_permitted).filter(is_distinct).collect();
    match survey.items(list) {
        [] => Err(Skip::untested(format!("{} gave nothing to try", list.method))),
        _ if !items.is_empty() => Ok(items),
        _ if survey.policy.calls == CallTools::None => Err(Skip::untested(
            "no tool may be called; --call-tools read-only or --allow-tool NAME permits some",
        )),
        _ => Err(Skip::untested(format!("no tool is declared read-only{MORE_TOOLS}"))),
    }
}

fn harmless_requests(survey: &Survey) -> Vec<Value> {
    let first = |collection: Collection| collection.first_items(survey, 1).ok()?.pop();
    let call = |item: Value| json!({"name": item["name"], "arguments": item["arguments"]});
    let lists = LISTS.iter().map(|list| list.method).filter(|method| survey.listings.contains_key(method));
    let plain = [survey.profile.probe].into_iter().chain(lists).map(|method| (method, Some(json!({}))));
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
fn tried(survey: &Survey, is_wanted: impl Fn(&Trial) -> bool) -> Result<Vec<&Value>, Skip> {
    let trial = |tool: &Value| survey.trials.get(tool["name"].as_str()?).filter(|trial| is_wanted(trial));
    let mut tools = listed(survey, &TOOLS)?;
    tools.retain(|tool| trial(tool).is_some());
    // Whole seconds, so that jitter does not change the choice between runs.
    tools.sort_by_cached_key(|tool| {
        trial(tool).map(|trial| (may_write(tool), trial.duration.as_secs() / 2, trial.progress_reports == 0))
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
    let variable =
        EXPRESSION.captures(template).and_then(|found| found.get(2)?.as_str().split([',', '*', ':']).next());
    json!({"uri": expand(template, "1"), "argument": variable.unwrap_or_default()})
}

/// A URI template with `value` for each variable of its path, and its optional parts left out.
pub fn expand(template: &str, value: &str) -> String {
    let expanded = EXPRESSION.replace_all(template, |found: &regex::Captures| match &found[1] {
        "" | "+" => value.to_owned(),
        prefix @ ("/" | ".") => format!("{prefix}{value}"),
        _ => String::new(),
    });
    expanded.into_owned()
}
