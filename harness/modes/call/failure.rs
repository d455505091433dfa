//! Why a call did not succeed, and what to do next.

use std::time::Duration;

use humantime::format_duration;
use serde_json::Value;

use crate::{
    discover::Listed,
    judge::{Event, Violation},
    peer::client::{Ending, Followed, Peer, Reply, follower::TaskEnd, named_request, sample},
    redact::{Secrets, text},
    report::model::Problem,
    spec::json_schema::{self, Validation},
};

const MAX_NAMES: usize = 12;
const SEE_TRACE: &str = "--trace FILE shows all that was sent and received.";

pub struct Failure {
    pub cause: Cause,
    pub problem: Problem,
}

#[derive(Clone, Copy)]
pub enum Cause {
    /// The request was sent, and did not succeed.
    Failed,
    /// The request cannot be meant as it was named, so it was not sent.
    BadUsage,
    /// The server was out of reach, or wants credentials.
    Unreachable,
    Interrupted,
}

fn failure(cause: Cause, message: impl Into<String>, next_step: impl Into<String>) -> Failure {
    Failure { cause, problem: Problem::new(message, next_step) }
}

pub(super) fn interrupted_early() -> Failure {
    failure(Cause::Interrupted, "interrupted before the request was sent", "")
}

pub(super) fn interrupted_in_flight() -> Failure {
    failure(Cause::Interrupted, "interrupted; the request was cancelled, and may have had its effect", "")
}

pub(super) fn forbidden(tool: &str) -> Failure {
    let message = format!("a server could take this request for a call of {tool}");
    failure(Cause::BadUsage, message, "Name the tool with --tool NAME.")
}

pub(super) fn excluded(tool: &str) -> Failure {
    failure(
        Cause::BadUsage,
        format!("the config file excludes `{tool}`"),
        "To call it all the same, give the server's command or --url.",
    )
}

pub(super) fn unlisted_tool(name: &str, listed: &Listed) -> Failure {
    let inventory = &listed.inventories[0];
    let names: Vec<&str> = inventory.tools().iter().filter_map(|tool| tool["name"].as_str()).collect();
    let near: Vec<String> = inventory.tools_named_like(name).iter().map(|near| format!("`{near}`")).collect();
    let elsewhere =
        listed.inventories.iter().find(|other| other.tools().iter().any(|tool| tool["name"] == name));
    let next_step = match elsewhere {
        Some(other) => format!("It does in {0}: add --revision {0}.", other.revision),
        None if !near.is_empty() => format!("Did you mean {}?", near.join(" or ")),
        None if names.is_empty() => "It lists no tools. --method M sends another request.".to_owned(),
        None => format!("It lists {}.", text::listed(&names, MAX_NAMES)),
    };
    failure(Cause::BadUsage, format!("the server lists no tool `{name}`, so nothing was sent"), next_step)
}

pub(super) fn broken_rule(violation: &Violation) -> Failure {
    let rule = &violation.requirement;
    failure(
        Cause::Failed,
        format!("the response breaks {rule}: {}", violation.message),
        format!("`mcp-conform explain {rule}` gives the rule and its usual fix."),
    )
}

/// `None` for a final result that reports no failure.
pub(super) fn of_reply(request: &Value, reply: &Reply, peer: &Peer) -> Option<Failure> {
    if reply.is_success() {
        return None;
    }
    if let Some(status @ (401 | 403)) = reply.status
        && let Some(refusal) = peer.setup().connector.refusal_for(status, &reply.headers)
    {
        return Some(Failure { cause: Cause::Unreachable, problem: refusal.into() });
    }
    let method = request["method"].as_str().unwrap_or_default();
    let tool = named_request::tool(method, &request["params"]);
    let subject = format!("`{}`", tool.unwrap_or(method));
    let (message, next_step) = match reply.ending {
        Ending::Answered if reply.is_input_required() => (
            format!("{subject} asks for input, which `call` does not invent"),
            "Send it again with --method and --params, adding `inputResponses` and the `requestState`."
                .to_owned(),
        ),
        Ending::Answered => {
            let definition = tool.and_then(|name| peer.conversation().tool(name));
            let misfit =
                definition.and_then(|tool| misfit(&tool["inputSchema"], &request["params"]["arguments"]));
            let said = reply.value().get("error").map(|error| format!(": {}", error_text(error)));
            (
                format!("{subject} got {}{}", reply.summary(), said.unwrap_or_default()),
                misfit.unwrap_or_default(),
            )
        }
        Ending::TimedOut => (
            format!(
                "{subject} got no answer within {}, and was cancelled",
                format_duration(peer.limits().timeout)
            ),
            "--timeout waits longer.".to_owned(),
        ),
        Ending::StillWorking => {
            (format!("{subject} was still at work, and was cancelled"), "--timeout waits longer.".to_owned())
        }
        Ending::Closed => {
            (format!("{} before it answered {subject}", how_it_ended(reply)), SEE_TRACE.to_owned())
        }
        Ending::Silent => (format!("{subject} got {}", reply.summary()), SEE_TRACE.to_owned()),
    };
    Some(failure(Cause::Failed, message, next_step))
}

/// For a task that has no outcome.
pub(super) fn of_task(request: &Value, followed: &Followed, limit: Duration) -> Failure {
    let tool = request["params"]["name"].as_str().unwrap_or_default();
    let (what, next_step) = match followed.end {
        Some(TaskEnd::Cancelled) => ("was cancelled by the server".to_owned(), SEE_TRACE),
        Some(TaskEnd::WantsInput) => (
            "asks for input, which `call` does not invent".to_owned(),
            "A case can answer it, with tasks/update.",
        ),
        Some(_) => (format!("has no outcome: tasks/get got {}", followed.reply.summary()), SEE_TRACE),
        None => (
            format!("had not ended after {}, and was cancelled", format_duration(limit)),
            "--timeout waits longer; a task gets six times that.",
        ),
    };
    failure(Cause::Failed, format!("the task of `{tool}` {what}"), next_step)
}

fn error_text(error: &Value) -> String {
    let message = error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned);
    match error.get("data") {
        Some(data) => format!("{message}\ndata: {data}"),
        None => message,
    }
}

fn how_it_ended(reply: &Reply) -> String {
    match reply.entries.last().map(|entry| &*entry.event) {
        Some(Event::Closed { reason }) => reason.to_string(),
        _ => "the server hung up".to_owned(),
    }
}

/// How `arguments` miss the tool's schema, with some that fit it.
fn misfit(schema: &Value, arguments: &Value) -> Option<String> {
    let Validation::Invalid(faults) = json_schema::violation(schema, arguments) else { return None };
    let fault = faults.first()?;
    let place = if fault.path.is_empty() { String::new() } else { format!(" at `{}`", fault.path.join(".")) };
    let example = Secrets::default().shell_words(&["--args".to_owned(), sample::valid(schema).to_string()]);
    Some(format!("The arguments miss its schema{place}: {}. An example: {example}", fault.problem))
}
