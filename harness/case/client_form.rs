//! Which keys go together in a scenario: a case with the roles turned round, in which the server sends
//! and expects of the client.

use serde_json::Value;

use super::{
    collections::Source,
    format::{Close, Connection, Script, When, WrittenStep},
    template,
};
use crate::peer::server::oauth;

/// The variables that are there from the start.
pub const VARIABLES: &[&str] = &["bait"];
const EVENTS: [&str; 8] =
    ["get", "hang-up", "fetch", "stray-post", "start", "input-closed", "signal", "exit"];

/// A key that nothing would read must not look like a check.
fn refuse_unread<const N: usize>(keys: [(&str, bool); N]) -> Result<(), String> {
    match keys.into_iter().find(|(_, is_there)| *is_there) {
        Some((key, _)) => Err(format!("`{key}` has no meaning in a client's scenario")),
        None => Ok(()),
    }
}

fn check_when(when: &When) -> Result<(), String> {
    refuse_unread([
        ("when.tool", !when.tool.is_empty()),
        ("when.modern_only", when.modern_only.is_some()),
        ("when.session", when.session.is_some()),
    ])
}

pub(super) fn check_heading(script: &Script) -> Result<(), String> {
    refuse_unread([
        ("revision", script.revision.is_some()),
        ("exact", script.exact),
        ("connection", script.connection != Connection::Shared),
        ("client_capabilities", script.client_capabilities.is_some()),
        ("client_info", script.client_info.is_some()),
    ])?;
    check_when(&script.when)?;
    if let Some((method, _)) = script.answers.iter().find(|(_, members)| !members.is_object()) {
        return Err(format!("`answers` needs an object under `{method}`"));
    }
    if matches!(script.for_each, Some(Source::Found(_))) {
        return Err("`for_each` takes a list of values in a client's scenario".to_owned());
    }
    Ok(())
}

pub(super) fn check_step(step: &WrittenStep, is_first: bool) -> Result<(), String> {
    if is_first && step.expect.is_none() {
        return Err(
            "a scenario begins with what it expects of the client; a case for a server goes to `run`"
                .to_owned(),
        );
    }
    refuse_unread([
        ("http", step.http.is_some()),
        ("wire", step.wire.is_some()),
        ("times", step.times.is_some()),
        ("until", step.until.is_some()),
        ("every", step.every.is_some()),
        ("within", step.within.is_some()),
        ("pause", step.pause.is_some()),
        ("unterminated", step.unterminated),
        ("headers", !step.headers.is_empty()),
        ("silence", step.silence),
        ("to", step.to.is_some()),
        ("like", step.like.is_some()),
        ("answered", step.answered),
        ("answer", step.answer.is_some()),
        ("cancel", step.cancel.is_some()),
        ("close: input", step.close == Some(Close::Input)),
        ("otherwise.status", step.otherwise.iter().any(|other| other.status.is_some())),
    ])?;
    step.when.iter().try_for_each(check_when)?;
    let bodies = [&step.expect, &step.request, &step.send, &step.raw].map(Option::is_some);
    let kinds = bodies.into_iter().chain([step.alive, step.close.is_some(), step.wait.is_some()]);
    let is_status = |status: &Value| status.as_u64().is_some_and(|code| (200..600).contains(&code));
    let is_about_response =
        step.expect.as_ref().is_some_and(|pattern| pattern.get("result").or(pattern.get("error")).is_some());
    let mistake = if kinds.filter(|is_there| *is_there).count() != 1 {
        "a step is one of expect, request, send, raw, alive, close and wait"
    } else if step.expect.as_ref().is_some_and(|pattern| !pattern.is_object()) {
        "`expect` needs members, such as `method`, `event` or `result`"
    } else if step.request.as_ref().is_some_and(|request| request.get("method").is_none()) {
        "`request` needs a `method`"
    } else if step.status.as_ref().is_some_and(|status| step.send.is_none() || !is_status(status)) {
        "`status` is a number from 200 to 599, and goes with `send`"
    } else if step.name.is_some() && (step.expect.is_none() || is_about_response) {
        "`as` names a message or an event of the client's own"
    } else if (!step.otherwise.is_empty() || !step.capture.is_empty()) && step.expect.is_none() {
        "`capture` and `otherwise` go with `expect`"
    } else if step.otherwise.iter().any(|other| other.expect.is_some() == other.silence) {
        "each outcome under `otherwise` has either `expect` or `silence`"
    } else {
        return check_events(step);
    };
    Err(mistake.to_owned())
}

fn check_events(step: &WrittenStep) -> Result<(), String> {
    let patterns = step.expect.iter().chain(step.otherwise.iter().filter_map(|other| other.expect.as_ref()));
    for event in patterns.filter_map(|pattern| pattern["event"].as_str()) {
        let known = [&EVENTS[..], &oauth::EVENTS].concat();
        if !known.contains(&event) && template::operator_name(event).is_none() {
            return Err(format!("`{event}` is no event; they are {}", known.join(", ")));
        }
    }
    Ok(())
}
