//! The members and types of every core method's params and result, in each revision.
//!
//! Members that a revision does not know are legal there, and unchecked. A shape may name the
//! requirement that is more specific about it than `schema/messages-match-schema`.

mod asks;
#[cfg(test)]
mod differential;
mod extensions;
mod methods;
mod parts;
mod shape;
mod syntax;
mod walk;

use std::{collections::BTreeSet, fmt};

use serde_json::{Value, json};

use super::{Revision, Role, tasks};
use crate::spec::RequirementId;
pub use extensions::{CSP_MEMBERS, PERMISSIONS};
use methods::Method;
use shape::Member;

pub const MAX_COMPLETIONS: usize = 100;
const MAX_SHOWN_CHARS: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    /// A member is missing, or its value is of the wrong kind.
    Structure,
    /// A variant that only a later revision has.
    LaterRevision,
    /// A string lacks the syntax that it must have.
    Syntax,
    /// A fault only where its own requirement is in force.
    Prose,
    /// The specification is ambiguous on whether this is a fault.
    Doubtful,
}

#[derive(Clone, Debug)]
pub struct Problem {
    /// From the root of the message.
    pub path: Vec<String>,
    pub text: String,
    pub breach: Breach,
    /// The specific requirement that is broken, if the revision has one.
    pub requirement: Option<RequirementId>,
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", path_text(&self.path), self.text)
    }
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub problems: Vec<Problem>,
    /// The specific requirements that the message could have broken.
    pub exercised: BTreeSet<RequirementId>,
}

fn find(revision: Revision, name: &str, sender: Role) -> Option<&'static Method> {
    let mut all = methods::ALL.iter().chain(extensions::METHODS.iter());
    all.find(|method| method.is(name, sender) && method.params.is_in(revision))
}

fn check(revision: Revision, member: &Member, message: &Value) -> Outcome {
    let mut walk = walk::Walk::new(revision);
    walk.check(member, message);
    walk.outcome
}

/// The revision that introduced a core method of `sender`.
pub fn introduced(method: &str, sender: Role) -> Option<Revision> {
    methods::ALL.iter().find(|known| known.is(method, sender)).map(|known| known.params.since)
}

/// Checks a request or a notification; `None` if `revision` gives `sender` no such method.
pub fn call(revision: Revision, sender: Role, message: &Value) -> Option<Outcome> {
    let method = find(revision, message["method"].as_str()?, sender)?;
    let bare = json!({"params": {}});
    Some(check(revision, &method.params, if message.get("params").is_some() { message } else { &bare }))
}

/// Checks the result in `response`, which answers a `request` of `requester`.
pub fn result(revision: Revision, requester: Role, request: &Value, response: &Value) -> Outcome {
    let name = request["method"].as_str().unwrap_or_default();
    let own = find(revision, name, requester).and_then(|method| method.result.as_ref());
    let result = &response["result"];
    let is_task = tasks::created(revision, request, result).is_some();
    let shape = match result_type(result) {
        _ if is_task && revision.is_modern() => &extensions::TASK_CREATED,
        _ if is_task && revision == tasks::CORE_REVISION => &methods::TASK_CREATED,
        // Its type has a rule of its own, and it shows a task whatever that says.
        _ if name == "tasks/get" => own.unwrap_or(&methods::ANY_RESULT),
        "input_required" if revision.is_modern() => &methods::INPUT_REQUIRED,
        other if revision.is_modern() && other != "complete" => &methods::ANY_RESULT,
        _ => own.unwrap_or(&methods::ANY_RESULT),
    };
    check(revision, shape, response)
}

/// Checks what MCP Apps puts into the `_meta` of a tool.
pub fn tool_ui(revision: Revision, meta: &Value) -> Outcome {
    check(revision, &extensions::TOOL_UI, meta)
}

/// Checks what MCP Apps puts into the `_meta` of a view.
pub fn view_ui(revision: Revision, meta: &Value) -> Outcome {
    check(revision, &extensions::VIEW_UI, meta)
}

/// Checks the `data` of an error; `None` if `revision` prescribes none for its code.
pub fn error(revision: Revision, response: &Value) -> Option<Outcome> {
    let mut errors = methods::ERRORS.iter();
    let (_, shape) =
        errors.find(|(code, shape)| response["error"]["code"] == *code && shape.is_in(revision))?;
    Some(check(revision, shape, response))
}

/// A modern result's `resultType` or, where that is unusable, the one that it evidently meant.
pub fn result_type(result: &Value) -> &str {
    let asks = result.get("inputRequests").or(result.get("requestState")).is_some();
    result["resultType"].as_str().unwrap_or(if asks { "input_required" } else { "complete" })
}

/// A path as in `result.tools[3].name`.
pub fn path_text<S: AsRef<str>>(path: &[S]) -> String {
    let mut text = String::new();
    for step in path.iter().map(AsRef::as_ref) {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_$-".contains(&byte);
        if step.parse::<u32>().is_ok() {
            text += &format!("[{step}]");
        } else if (1..=MAX_SHOWN_CHARS).contains(&step.len()) && step.bytes().all(is_plain) {
            text += if text.is_empty() { "" } else { "." };
            text += step;
        } else {
            text += &format!("[{}]", quote(step));
        }
    }
    text
}

/// A value as a message may mention it: short, and with control characters escaped.
pub fn show(value: &Value) -> String {
    match value {
        Value::Array(_) => "an array".into(),
        Value::Object(_) => "an object".into(),
        Value::String(text) => quote(text),
        scalar => scalar.to_string(),
    }
}

pub fn quote(text: &str) -> String {
    match text.char_indices().nth(MAX_SHOWN_CHARS) {
        Some((end, _)) => format!("{:?}", format!("{}…", &text[..end])),
        None => format!("{text:?}"),
    }
}
