//! Flows as a scenario file has them. Every mistake that needs no server to be seen is found here.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::Duration,
};

use serde::Deserialize;
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::{Flow, MAX_STEPS, OPENING, RequestStep, Step, recording};
use crate::{
    case::{
        pattern::Pattern,
        template::{self, Rendered},
        yaml_file::Mistake,
    },
    config::time,
    modes::bench::{
        scenario::{self, RequestEntry, at, ends, within},
        vary::{self, UNIQUE_NAME, Varied},
    },
};

const ENVIRONMENT: &str = "env";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FlowEntry {
    name: Option<String>,
    weight: Option<u32>,
    #[serde(default)]
    vary: Varied,
    steps: Option<Vec<Spanned<StepEntry>>>,
    recording: Option<String>,
    /// Holds the replies to the recorded ones.
    #[serde(default)]
    compare: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StepEntry {
    think: Option<Value>,
    name: Option<String>,
    tool: Option<String>,
    #[serde(alias = "arguments")]
    args: Option<Map<String, Value>>,
    method: Option<String>,
    params: Option<Map<String, Value>>,
    #[serde(default)]
    vary: Varied,
    progress: Option<bool>,
    expect: Option<Value>,
    #[serde(default)]
    capture: BTreeMap<String, String>,
}

/// `answers` gains those of the recordings, which lie relative to `folder`.
pub fn flows(
    entries: &[Spanned<FlowEntry>],
    folder: &Path,
    answers: &mut Map<String, Value>,
) -> Result<Vec<Flow>, Mistake> {
    let mut flows: Vec<Flow> = Vec::new();
    for entry in entries {
        let mut flow = match (&entry.value.steps, &entry.value.recording) {
            (Some(steps), None) if !entry.value.compare => written(entry, steps)?,
            (None, Some(path)) if entry.value.vary.is_empty() => {
                at(entry, |entry| recorded(&folder.join(path), entry.compare, answers))?
            }
            _ => {
                return at(entry, |_| {
                    Err("a flow has either `steps` and `vary`, or `recording` and `compare`".to_owned())
                });
            }
        };
        flow.weight = at(entry, |entry| scenario::weight(entry.weight))?;
        match &entry.value.name {
            Some(name) => flow.name.clone_from(name),
            None if flow.name.is_empty() => flow.name = format!("flow {}", flows.len() + 1),
            None => {}
        }
        if flows.iter().any(|earlier| earlier.name == flow.name) {
            return at(entry, |_| Err(format!("two flows are named `{}`", flow.name)));
        }
        flows.push(flow);
    }
    Ok(flows)
}

pub fn recorded(path: &Path, compares: bool, answers: &mut Map<String, Value>) -> Result<Flow, String> {
    let mut flow = recording::read(path, compares, answers)?;
    for step in flow.clone().request_steps() {
        read_environment(step, &mut flow.environment)?;
    }
    Ok(flow)
}

fn written(entry: &Spanned<FlowEntry>, entries: &[Spanned<StepEntry>]) -> Result<Flow, Mistake> {
    at(entry, |entry| vary::check(&entry.vary))?;
    at(entry, |_| within("steps", entries.len(), MAX_STEPS))?;
    let mut flow = Flow { vary: entry.value.vary.clone(), ..Flow::default() };
    let mut known: BTreeSet<String> = flow.vary.keys().cloned().collect();
    known.extend([UNIQUE_NAME, ENVIRONMENT].map(str::to_owned));
    for written in entries {
        let step = at(written, |written| {
            let step = step(written)?;
            if let Step::Request(step) = &step {
                follow_variables(step, &mut known)?;
                read_environment(step, &mut flow.environment)?;
            }
            Ok(step)
        })?;
        flow.steps.push(step);
    }
    if flow.requests().next().is_none() {
        return at(entry, |_| Err("a flow needs a step with a `tool` or a `method`".to_owned()));
    }
    let used: BTreeSet<String> =
        flow.request_steps().flat_map(RequestStep::templates).flat_map(template::variables_in).collect();
    let of_steps = flow.request_steps().flat_map(|step| step.vary.keys());
    if let Some(unused) = flow.vary.keys().chain(of_steps).find(|name| !used.contains(*name)) {
        return at(entry, |_| Err(vary::unused(unused)));
    }
    Ok(flow)
}

fn step(entry: &StepEntry) -> Result<Step, String> {
    let StepEntry { think, name, tool, args, method, params, vary, progress, expect, capture } = entry;
    if let Some(think) = think {
        let has_more =
            tool.is_some() || method.is_some() || args.is_some() || params.is_some() || expect.is_some();
        if has_more || !capture.is_empty() || !vary.is_empty() {
            return Err("`think` is a step of its own; begin the next one with `-`".to_owned());
        }
        let (least, most) = ends("think", think, pause)?;
        let least = least.unwrap_or(most);
        return Ok(Step::Think(least.min(most), least.max(most)));
    }
    let request = scenario::unvaried(&RequestEntry {
        name: name.clone(),
        tool: tool.clone(),
        args: args.clone(),
        method: method.clone(),
        params: params.clone(),
        progress: *progress,
        ..RequestEntry::default()
    })?;
    if request.label == OPENING || request.method.contains("${") {
        return Err(format!("a step's method cannot vary, and its name cannot be `{OPENING}`"));
    }
    Rendered::new(&request.variants[0], None)?;
    vary::check(vary)?;
    if let Some(pattern) = expect {
        check_expectation(pattern)?;
    }
    for (name, path) in capture {
        check_capture(name, path)?;
    }
    let (vary, expect, capture) = (vary.clone(), expect.clone(), capture.clone());
    Ok(Step::Request(Box::new(RequestStep { vary, expect, capture, ..RequestStep::of(request) })))
}

/// Other times may be bare seconds, but here a bare 200 is as likely to mean milliseconds.
fn pause(text: &str) -> Result<Duration, String> {
    if text.parse::<f64>().is_ok_and(|number| number != 0.0) {
        return Err(format!("give it a unit, as in {text}ms or {text}s"));
    }
    time::duration_or_zero(text)
}

fn check_expectation(pattern: &Value) -> Result<(), String> {
    Pattern::compile(pattern, None)?;
    let is_of_response =
        |name: &String| matches!(&**name, "result" | "error") || template::operator_name(name).is_some();
    match pattern.as_object() {
        Some(members) if !members.is_empty() && members.keys().all(is_of_response) => Ok(()),
        _ => Err("`expect` is a pattern for the response, so it begins with `result` or `error`".to_owned()),
    }
}

fn check_capture(name: &str, path: &str) -> Result<(), String> {
    if [UNIQUE_NAME, ENVIRONMENT].contains(&name) {
        return Err(format!("the variable `{name}` is built in"));
    }
    match path.split(['.', '[']).next() {
        Some("result" | "error" | "ids") => Ok(()),
        _ => Err(format!("`{path}` is no path in a response; write it as in result.structuredContent.id")),
    }
}

/// Refuses a variable that is not `known` by this step, and adds those that the step sets.
fn follow_variables(step: &RequestStep, known: &mut BTreeSet<String>) -> Result<(), String> {
    known.extend(step.vary.keys().cloned());
    if let Some(unknown) =
        step.templates().flat_map(template::variables_in).find(|name| !known.contains(name))
    {
        return Err(format!(
            "`${{{unknown}}}` is not under `vary`, and no earlier step captures it; write `$${{` for a literal `${{`"
        ));
    }
    known.extend(step.capture.keys().cloned());
    Ok(())
}

fn read_environment(step: &RequestStep, environment: &mut Map<String, Value>) -> Result<(), String> {
    for path in step.templates().flat_map(template::paths_in) {
        if let Some(name) = path.strip_prefix("env.") {
            let value =
                std::env::var(name).map_err(|_| format!("it needs the environment variable {name}"))?;
            environment.insert(name.to_owned(), value.into());
        }
    }
    Ok(())
}
