//! How two JSON Schemas differ in what they take, whatever their spelling.

mod arms;
mod bounds;
mod narrowing;
mod notes;
#[cfg(test)]
mod tests;

use narrowing::{Lack, Narrowing};
pub use notes::descriptions;
use serde_json::Value;

use crate::{redact::text::clip, report::changes::ChangeKind};

const MAX_VALUE_CHARS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Callers send it, so it may only come to take more.
    Input,
    /// Callers read it, so it may only come to promise more.
    Output,
}

#[derive(Debug)]
pub struct SchemaChange {
    pub kind: ChangeKind,
    /// The place and the keyword, which stay the same when a limit changes again.
    pub detail: String,
    pub message: String,
}

pub fn changes(side: Side, old: &Value, new: &Value) -> Vec<SchemaChange> {
    let (narrowed, widened) = (narrowing::between(old, new), narrowing::between(new, old));
    let all = narrowed.iter().map(|it| (it, true)).chain(widened.iter().map(|it| (it, false)));
    // A member that goes is a loss on either side, and one that comes is not.
    let (harmful, harmless): (Vec<_>, Vec<_>) =
        all.partition(|(it, is_narrower)| *is_narrower == (side == Side::Input || it.lack == Lack::Member));
    let is_gone_or_new = |path: &String| {
        narrowed.iter().chain(&widened).any(|other| other.lack == Lack::Member && other.path == *path)
    };
    let mut changes = Vec::new();
    for (narrowing, is_narrower) in &harmful {
        let is_told_already =
            side == Side::Output && narrowing.lack == Lack::Optional && is_gone_or_new(&narrowing.path);
        if !is_told_already {
            let kind = if narrowing.is_certain { ChangeKind::Breaking } else { ChangeKind::Undecided };
            changes.push(change(kind, side, narrowing, *is_narrower));
        }
    }
    for (narrowing, is_narrower) in harmless {
        let is_told_already = harmful.iter().any(|(other, _)| other.path == narrowing.path)
            || narrowing.lack == Lack::Optional && is_gone_or_new(&narrowing.path);
        if !is_told_already {
            changes.push(change(ChangeKind::Compatible, side, narrowing, is_narrower));
        }
    }
    changes.extend(notes::defaults(side, old, new));
    changes
}

fn change(kind: ChangeKind, side: Side, narrowing: &Narrowing, is_narrower: bool) -> SchemaChange {
    let what = match (&narrowing.lack, is_narrower) {
        (Lack::Member, true) => "is gone".to_owned(),
        (Lack::Member, false) => "is new".to_owned(),
        (Lack::Optional, true) => "is now required".to_owned(),
        (Lack::Optional, false) => "is no longer required".to_owned(),
        (Lack::Values(values), true) => format!("can no longer be {values}"),
        (Lack::Values(values), false) => format!("can now be {values}"),
        (Lack::Room { keyword, limit }, true) => format!("now has the {keyword} {limit}"),
        (Lack::Room { keyword, limit }, false) => format!("no longer has the {keyword} {limit}"),
        (Lack::Keyword(keyword), true) => format!("has a new or changed `{keyword}`"),
        (Lack::Keyword(keyword), false) => format!("no longer has its `{keyword}` as it was"),
        (Lack::Unreadable(why), _) => format!("has changed, and {why}"),
    };
    let mut message = format!("{} {what}", place(side, &narrowing.path));
    match (kind, &narrowing.example, side) {
        (ChangeKind::Breaking, Some(example), Side::Input) => {
            message += &format!("; {} was valid", shown(example))
        }
        (ChangeKind::Breaking, Some(example), Side::Output) if !is_narrower => {
            message += &format!("; {} is now valid", shown(example))
        }
        (ChangeKind::Undecided, ..) => message += "; whether that breaks a caller cannot be decided",
        _ => {}
    }
    SchemaChange {
        kind,
        detail: format!("{} {}", narrowing.path, narrowing.lack.name()).trim().to_owned(),
        message,
    }
}

fn place(side: Side, path: &str) -> String {
    match (side, path) {
        (Side::Input, "") => "the input".to_owned(),
        (Side::Input, _) => format!("the argument `{path}`"),
        (Side::Output, "") => "the result".to_owned(),
        (Side::Output, _) => format!("the result's `{path}`"),
    }
}

/// The path of what is at `inner` within `outer`, as in `items[].id`.
fn joined(outer: &str, inner: &str) -> String {
    let separator = if outer.is_empty() || inner.is_empty() || inner.starts_with('[') { "" } else { "." };
    format!("{outer}{separator}{inner}")
}

fn shown(value: &Value) -> String {
    clip(&value.to_string(), MAX_VALUE_CHARS)
}
