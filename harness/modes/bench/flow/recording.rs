//! A recorded conversation as a flow: its requests in turn, with the ids that each visit is given.

use std::{collections::BTreeSet, path::Path};

use serde_json::{Map, Value, json};

use super::{Flow, MAX_STEPS, RequestStep, Step};
use crate::{
    case::{
        self, Case,
        step::{Action, Expectation, ServerAction},
        template,
    },
    modes::bench::{plan::Request, scenario::within, vary::UNIQUE_NAME},
    spec::keys,
};

/// A visit opens its own session, and must not change the log level of a server that others use.
const LEFT_OUT: [&str; 3] = ["server/discover", "subscriptions/listen", "logging/setLevel"];

/// With `compares`, each reply must match the recorded one. `answers` gains those that the client gave.
pub fn read(path: &Path, compares: bool, answers: &mut Map<String, Value>) -> Result<Flow, String> {
    if path.is_dir() {
        return Err(format!("{} is a folder; a flow takes one recording", path.display()));
    }
    let case = case::from_paths(&[path.to_owned()], &[]).map_err(|error| error.to_string())?.remove(0);
    let mut steps = requests(&case, compares);
    within("a recording's requests", steps.len(), MAX_STEPS)?;
    let used: BTreeSet<String> =
        steps.iter().flat_map(RequestStep::templates).flat_map(template::variables_in).collect();
    let mut known: BTreeSet<&str> = [UNIQUE_NAME, "env"].into();
    known
        .extend(steps.iter().flat_map(|step| step.capture.keys().chain(&step.quoted_as)).map(String::as_str));
    if let Some(unknown) = used.iter().find(|name| !known.contains(name.as_str())) {
        return Err(format!("{} uses `${{{unknown}}}`, which a flow does not have", path.display()));
    }
    for step in &mut steps {
        step.quoted_as.take_if(|name| !used.contains(name));
    }
    for (method, result) in case
        .script
        .answers
        .iter()
        .map(|(method, result)| (method.as_str(), result))
        .chain(recorded_answers(&case))
    {
        answers.entry(method).or_insert_with(|| result.clone());
    }
    let steps = steps.into_iter().map(|step| Step::Request(Box::new(step))).collect();
    Ok(Flow { name: case.id, weight: 1, steps, is_recording: true, ..Flow::default() })
}

fn recorded_answers(case: &Case) -> impl Iterator<Item = (&str, &Value)> {
    case.steps.iter().filter_map(|step| match &step.action {
        Action::Server(ServerAction::Answer(answer)) if answer["method"] != "ping" => {
            Some((answer["method"].as_str()?, answer.get("result")?))
        }
        _ => None,
    })
}

fn requests(case: &Case, compares: bool) -> Vec<RequestStep> {
    // Each request that was sent, by its name. `None` stands for one that is left out.
    let mut sent: Vec<(Option<&String>, Option<RequestStep>)> = Vec::new();
    for step in &case.steps {
        if let Some(message) = step.message() {
            let request = request(message);
            if request.is_some() || step.name.is_some() {
                let quoted_as = step.name.clone();
                let played = request.map(|request| RequestStep { quoted_as, ..RequestStep::of(request) });
                sent.push((step.name.as_ref(), played));
            }
        } else if let Some(expectation) = step.expectation().filter(|expectation| expectation.names_outcome())
        {
            let is_meant =
                |name: Option<&String>| expectation.to.is_none() || name == expectation.to.as_ref();
            if let Some((_, Some(request))) = sent.iter_mut().rfind(|(name, _)| is_meant(*name)) {
                request.expect = expected(expectation, compares);
                request.capture.clone_from(&expectation.capture);
            }
        } else if let Action::Server(ServerAction::Cancel(cancelled)) = &step.action {
            // It may never end by itself.
            sent.retain(|(name, _)| *name != Some(cancelled));
        }
    }
    sent.into_iter().filter_map(|(_, request)| request).collect()
}

fn request(message: &Value) -> Option<Request> {
    // A visit follows each task by itself.
    let method = message["method"]
        .as_str()
        .filter(|method| !LEFT_OUT.contains(method) && !method.starts_with("tasks/"))?;
    let mut params = message["params"].clone();
    // The visit speaks the revision of the load, and gives its own progress token.
    let mut has_token = false;
    if let Some(Value::Object(meta)) = params.get_mut("_meta") {
        has_token = meta.shift_remove("progressToken").is_some();
        meta.retain(|key, _| {
            ![keys::PROTOCOL_VERSION, keys::CLIENT_INFO, keys::CLIENT_CAPABILITIES].contains(&key.as_str())
        });
    }
    let request = Request { asks_for_progress: has_token, ..Request::of_method(method, params) };
    let is_varied = method.contains("${") || request.tool().is_some_and(|tool| tool.contains("${"));
    (request.check().is_ok() && !is_varied).then_some(request)
}

/// Without `compares`, only an outcome other than success is expected again: data differs under load.
fn expected(expectation: &Expectation, compares: bool) -> Option<Value> {
    let pattern = expectation.wanted.body.as_ref()?;
    match (pattern.get("error"), &pattern["result"]) {
        (Some(error), _) => Some(json!({"error": if compares { error.clone() } else { "<any>".into() }})),
        (None, result) if result["resultType"] == "task" || result["task"].get("taskId").is_some() => None,
        (None, result) if compares => Some(json!({"result": result})),
        (None, result) if result["isError"] == true => Some(json!({"result": {"isError": true}})),
        (None, result) if result["resultType"] == "input_required" => {
            Some(json!({"result": {"resultType": "input_required"}}))
        }
        (None, _) => None,
    }
}
