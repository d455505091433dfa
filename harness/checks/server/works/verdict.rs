//! What one valid call shows: that the thing works, that it refuses, or that it crashes.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::crash::{Crash, Failure};
use crate::{
    arguments::{Arguments, Invented, Operation},
    engine::CaseContext,
    hosts::Peaks,
    patterns::regex,
    peer::client::Reply,
    redact::Secrets,
    report::items::ItemKind,
    results::with_those_of,
    spec::{Level, RequirementId, rule},
};

pub const NO_CRASH: RequirementId = rule!("works/no-crash");

const MAX_SHOWN_BYTES: usize = 300;
const MAX_ERROR_BYTES: usize = 16 << 10;

static RUNS_CODE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)eval|exec|run|calc|interpret|script|repl\b"));
static CALCULATES: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)divi|\bdiv\b|modul|\bmod\b|remainder|quotient|calc|arithm|math|ratio\b|percent")
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Works,
    /// With the error.
    Refuses(String),
    Crashes,
    /// It wants more input than we can give, or its task was not followed.
    Undecided,
}

/// Judges the final reply to a call, and keeps what it shows. Of the errors, only a crash is a finding.
pub fn judge(
    context: &mut CaseContext<'_>,
    operation: &Operation,
    arguments: &Arguments,
    reply: &Reply,
) -> Verdict {
    let inventory = context.inventory.clone();
    if reply.is_pending() {
        return Verdict::Undecided;
    }
    let Some(said) = error_text(reply) else {
        let result = &reply.value()["result"];
        inventory.known().learn(operation, &arguments.value, inventory.given(operation).is_some(), result);
        // A result is not too large if we asked for all there is.
        let is_usual = operation.kind == ItemKind::Tool && !context.expects_large_replies;
        // A host's limit on the time of a call does not bind a task.
        let start = if reply.outcome.is_some() { reply.entries.len().saturating_sub(1) } else { 0 };
        let peaks = if is_usual {
            Peaks::of(result, &reply.entries[start..], &context.case.id)
        } else {
            Peaks::default()
        };
        inventory.calls.update(operation, inventory.revision, |calls| {
            calls.successes += 1;
            calls.peaks.add(peaks);
        });
        context.pass(NO_CRASH);
        return Verdict::Works;
    };
    let masked = |error: &str| with_those_of(&reply.entries, "", &Secrets::default()).mask(error);
    let crash = match diagnose(context, operation, arguments, reply, &said) {
        Diagnosis::Crash(crash) => crash,
        Diagnosis::Refusal(reason) => {
            inventory.calls.update(operation, inventory.revision, |calls| {
                calls.first_refusal.get_or_insert_with(|| masked(&reason));
            });
            return Verdict::Refuses(reason);
        }
    };
    let remark = if arguments.invented == Invented::Id { ", where we invented an id" } else { "" };
    let problem = format!("it crashes{}{remark}: {}", shown(operation, &arguments.value), crash.error);
    // A result that only reads like an error may be data.
    let level = if reply.is_success() { Level::Should } else { crash.level };
    let mut violation = context.violation(NO_CRASH.into(), level, problem, &reply.entries);
    violation.with_detail(crash.stable_text(&arguments.value));
    context.observe(violation);
    inventory.calls.update(operation, inventory.revision, |calls| {
        calls.first_crash.get_or_insert_with(|| masked(&crash.error));
    });
    Verdict::Crashes
}

/// The same question, with nothing kept.
pub fn is_crash(
    context: &CaseContext<'_>,
    operation: &Operation,
    arguments: &Arguments,
    reply: &Reply,
) -> bool {
    error_text(reply).is_some_and(|said| {
        matches!(diagnose(context, operation, arguments, reply, &said), Diagnosis::Crash(_))
    })
}

enum Diagnosis {
    Crash(Crash),
    Refusal(String),
}

fn diagnose(
    context: &CaseContext<'_>,
    operation: &Operation,
    arguments: &Arguments,
    reply: &Reply,
    said: &str,
) -> Diagnosis {
    let failure = Failure {
        said: &said[..said.floor_char_boundary(MAX_ERROR_BYTES)],
        stderr: &context.peer.stderr_during(&reply.entries),
        arguments: &arguments.value,
        invented: arguments.invented,
        calculates: CALCULATES.is_match(&operation.name) || CALCULATES.is_match(&operation.description),
        is_listed: operation.kind == ItemKind::Resource,
    };
    match failure.crash() {
        Some(crash) if !reports_on_code(operation, arguments) && operation.takes(&arguments.value) => {
            Diagnosis::Crash(crash)
        }
        _ => Diagnosis::Refusal(failure.reason()),
    }
}

/// Completes "it crashes". Arguments too long for a message are in the evidence.
pub fn shown(operation: &Operation, arguments: &Value) -> String {
    match arguments.to_string() {
        _ if operation.kind == ItemKind::Resource => " when it is read".to_owned(),
        text if text == "{}" => " with no arguments".to_owned(),
        text if text.len() > MAX_SHOWN_BYTES => " with the arguments below".to_owned(),
        text => format!(" with {text}"),
    }
}

/// `None` for a success.
fn error_text(reply: &Reply) -> Option<String> {
    let Some(result) = reply.result() else {
        let error = &reply.value()["error"];
        let details = error["data"].as_object().into_iter().flat_map(|data| data.iter());
        let details = details.filter(|(name, _)| *name != "uri").map(|(_, detail)| detail);
        let texts: Vec<&str> = [&error["message"], &error["data"]]
            .into_iter()
            .chain(details)
            .filter_map(Value::as_str)
            .collect();
        return Some(if texts.is_empty() { reply.summary() } else { texts.join(": ") });
    };
    if result["isError"] == true {
        let texts = reply.texts();
        return Some(if texts.is_empty() { "an error without a text".to_owned() } else { texts.join("\n") });
    }
    reply.unmarked_error()
}

/// Whether the tool was given code to run, so that the error may be that code's.
fn reports_on_code(operation: &Operation, arguments: &Arguments) -> bool {
    let is_code = |name: &String| {
        matches!(
            &*name.to_lowercase(),
            "code" | "expression" | "expr" | "script" | "source" | "formula" | "function"
        )
    };
    let mut members = arguments.value.as_object().into_iter().flatten();
    let has_code = members.any(|(name, value)| is_code(name) && value != "");
    has_code && (RUNS_CODE.is_match(&operation.name) || RUNS_CODE.is_match(&operation.description))
}
