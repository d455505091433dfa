//! How a server words its errors and shows its faults, without what differs between servers on one SDK.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::{
    judge::{Entry, Violation},
    patterns::regex,
    spec::catalogue::Trait,
};

/// Stands for the tool, resource or method that a text is about.
const SUBJECT: &str = "NAME";

static POSITION: LazyLock<Regex> = LazyLock::new(|| regex(r"\[\d+\]"));
/// An SDK's error is as long as the author's schema makes it.
static LENGTH: LazyLock<Regex> = LazyLock::new(|| regex(r"\d+ lines"));

/// The kind of a failed `response` and its first `count` words. `None` if it is no failure.
pub fn of_failure(response: &Value, subject: &str, count: usize) -> Option<String> {
    let (error, result) = (&response["error"], &response["result"]);
    let (kind, text) = match error["code"].as_i64() {
        Some(code) => (code.to_string(), &error["message"]),
        None if result["isError"] == true => ("isError".to_owned(), &result["content"][0]["text"]),
        None => return None,
    };
    let text = without(subject, text.as_str().unwrap_or_default());
    let words = text.split(|character: char| !character.is_alphabetic()).filter(|word| !word.is_empty());
    let mut wording = words.take(count).fold(kind, |all, word| format!("{all} {word}"));
    if text.contains(&format!("'{SUBJECT}'")) {
        wording += " (quoted)";
    }
    if error["data"] == "" {
        wording += " (blank data)";
    }
    Some(wording)
}

/// What is wrong, and with what kind of reply. An author's own fault under the same rule differs in one of them.
pub fn symptom(violation: &Violation, words: usize) -> String {
    // The message of a host's rule depends on the hosts that were asked for.
    if violation.requirement.has(Trait::ForHosts) {
        return violation.detail();
    }
    let message = POSITION.replace_all(&violation.message, "[]");
    let message = without(&violation.subject, &LENGTH.replace_all(&message, "several lines"));
    let Some(response) = violation.entries.last().and_then(json_of) else { return message };
    let request = violation.entries.iter().filter_map(json_of).rfind(|sent| sent.get("method").is_some());
    let named = request.and_then(|sent| {
        [&sent["params"]["name"], &sent["params"]["uri"], &sent["method"]].into_iter().find_map(Value::as_str)
    });
    let reply = of_failure(response, named.unwrap_or_default(), words)
        .unwrap_or_else(|| of_success(&response["result"]));
    if reply.is_empty() { message } else { format!("{message} | {reply}") }
}

/// The members by which an author takes over from the SDK: pages, and a structure of their own.
fn of_success(result: &Value) -> String {
    let structured = result["structuredContent"].as_object().into_iter().flat_map(|members| members.keys());
    let pages = result["nextCursor"].is_string().then_some("nextCursor");
    structured.map(String::as_str).chain(pages).collect::<Vec<_>>().join(" ")
}

fn json_of(entry: &Entry) -> Option<&Value> {
    entry.event.frame()?.json.as_ref().ok()
}

/// A short name may also be part of another word, which stays.
fn without(subject: &str, text: &str) -> String {
    let mut replaced = String::new();
    let mut copied = 0;
    for (at, found) in text.match_indices(subject).filter(|_| !subject.is_empty()) {
        let (before, after) = (&text[..at], &text[at + found.len()..]);
        if !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric) {
            replaced += &text[copied..at];
            replaced += SUBJECT;
            copied = at + found.len();
        }
    }
    replaced + &text[copied..]
}
