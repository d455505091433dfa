//! Scenario files: a weighted mix of requests, with varying arguments, in stages.

use std::{collections::BTreeMap, path::Path, time::Duration};

use serde::Deserialize;
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::{
    plan::{self, MAX_CONCURRENCY, MAX_SESSIONS, Request},
    vary::{self, Values},
};
use crate::{
    case::{
        template,
        yaml_file::{self, Mistake},
    },
    config::{source::Source, time},
    report::bench::Threshold,
};

const FORMAT_VERSION: u32 = 1;
const MAX_REQUESTS: usize = 100;
const MAX_STAGES: usize = 100;

/// What a scenario file says. Flags fill in what it leaves out.
#[derive(Debug, Default, PartialEq)]
pub struct Scenario {
    pub requests: Vec<Request>,
    pub stages: Vec<ScenarioStage>,
    pub warmup: Option<Duration>,
    pub sessions: Option<usize>,
    pub thresholds: Vec<Threshold>,
}

#[derive(Debug, PartialEq)]
pub struct ScenarioStage {
    pub duration: Duration,
    pub rate: Option<f64>,
    pub concurrency: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default, rename = "format_version")]
    _format_version: Option<u32>,
    requests: Spanned<Vec<Spanned<RequestEntry>>>,
    #[serde(default)]
    stages: Vec<Spanned<StageEntry>>,
    warmup: Option<Spanned<Value>>,
    sessions: Option<Spanned<usize>>,
    #[serde(default)]
    thresholds: Vec<Spanned<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RequestEntry {
    name: Option<String>,
    tool: Option<String>,
    #[serde(alias = "arguments")]
    args: Option<Map<String, Value>>,
    method: Option<String>,
    params: Option<Map<String, Value>>,
    weight: Option<u32>,
    #[serde(default)]
    vary: BTreeMap<String, Values>,
    progress: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StageEntry {
    duration: Value,
    rate: Option<Value>,
    concurrency: Option<usize>,
}

pub fn load(path: &Path) -> Result<Scenario, String> {
    let source = Source::read(path).map_err(|error| error.to_string())?;
    parse(&source.text).map_err(|(line, cause)| {
        format!("{}{}: {cause}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())
    })
}

pub(super) fn parse(text: &str) -> Result<Scenario, Mistake> {
    let file: File = yaml_file::parse(text, FORMAT_VERSION)?;
    at(&file.requests, |entries| within("requests", entries.len(), MAX_REQUESTS))?;
    if let Some(excess) = file.stages.get(MAX_STAGES) {
        at(excess, |_| within("stages", file.stages.len(), MAX_STAGES))?;
    }
    let mut requests: Vec<Request> = Vec::new();
    for entry in &file.requests.value {
        let mut request = at(entry, request)?;
        if requests.iter().any(|earlier| earlier.label == request.label) {
            request.label += &format!(" ({})", requests.len() + 1);
        }
        requests.push(request);
    }
    let sessions =
        file.sessions.map(|sessions| at(&sessions, |count| within("sessions", *count, MAX_SESSIONS)));
    Ok(Scenario {
        requests,
        stages: file.stages.iter().map(|entry| at(entry, stage)).collect::<Result<_, _>>()?,
        warmup: file
            .warmup
            .map(|warmup| at(&warmup, |value| field("warmup", value, time::duration_or_zero)))
            .transpose()?,
        sessions: sessions.transpose()?,
        thresholds: file
            .thresholds
            .iter()
            .map(|text| at(text, |text| text.clone().try_into()))
            .collect::<Result<_, _>>()?,
    })
}

fn at<T, U>(spanned: &Spanned<T>, read: impl FnOnce(&T) -> Result<U, String>) -> Result<U, Mistake> {
    read(&spanned.value).map_err(|cause| (Some(spanned.referenced.line()), cause))
}

fn within(name: &str, count: usize, most: usize) -> Result<usize, String> {
    if (1..=most).contains(&count) {
        Ok(count)
    } else {
        Err(format!("`{name}` takes from 1 to {most}, not {count}"))
    }
}

/// Reads a number or a string as the flag of the same name would.
fn field<T>(name: &str, value: &Value, read: fn(&str) -> Result<T, String>) -> Result<T, String> {
    read(&template::as_text(value)).map_err(|cause| format!("`{name}`: {cause}"))
}

fn stage(entry: &StageEntry) -> Result<ScenarioStage, String> {
    Ok(ScenarioStage {
        duration: field("duration", &entry.duration, time::duration)?,
        rate: entry.rate.as_ref().map(|rate| field("rate", rate, plan::rate)).transpose()?,
        concurrency: entry
            .concurrency
            .map(|count| within("concurrency", count, MAX_CONCURRENCY))
            .transpose()?,
    })
}

fn request(entry: &RequestEntry) -> Result<Request, String> {
    let object = |members: &Option<Map<String, Value>>| members.clone().map(Value::Object);
    let mut request = match (&entry.tool, &entry.method) {
        (Some(_), None) if entry.params.is_some() => {
            return Err("a `tool` takes `args`, not `params`".to_owned());
        }
        (None, Some(_)) if entry.args.is_some() => {
            return Err("a `method` takes `params`, not `args`".to_owned());
        }
        (Some(tool), None) => Request::of_tool(tool, object(&entry.args)),
        (None, Some(method)) => Request::of_method(method, object(&entry.params).unwrap_or_default()),
        _ => return Err("a request has either `tool` or `method`".to_owned()),
    };
    request.check()?;
    if request.tool().is_some_and(|tool| tool.contains("${")) {
        return Err("a tool's name cannot vary; give each tool a request of its own".to_owned());
    }
    request.variants = vary::expand(&request.variants[0], &entry.vary)?;
    request.weight =
        Some(entry.weight.unwrap_or(1)).filter(|weight| *weight > 0).ok_or("`weight` is at least 1")?;
    request.label = entry.name.clone().unwrap_or(request.label);
    request.asks_for_progress = entry.progress.unwrap_or(request.asks_for_progress);
    Ok(request)
}
