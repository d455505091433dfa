//! The ids in a result, which `${NAME.ids[N]}` counts. Stored cases rely on what is found, and in what order.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::{
    template::{Variables, as_text},
    volatile,
};
use crate::patterns::regex;

/// One character of an id.
pub const CHARACTER: &str = "[0-9A-Za-z_-]";
const MEMBER: &str = "(?i:(?:[0-9a-z_]*[_-])?id)|[0-9A-Za-z_]*[a-z](?:Id|ID)";

static IS_MEMBER: LazyLock<Regex> = LazyLock::new(|| regex(&format!("^(?:{MEMBER})s?$")));
static WORD: LazyLock<Regex> = LazyLock::new(|| regex(&format!("{CHARACTER}+")));
/// As in `"noteId": "a1"`, `with id 7` and `Created issue ISS-7`.
static IN_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let assigned = format!(r#"(?:{MEMBER})["']? ?[:=] ?["'`]?({CHARACTER}+)"#);
    let announcement = "(?i:id|(?:created|added|saved|stored|opened|started) (?:new )?[a-z]+:?)";
    let announced = format!(r#"{announcement} ["'`#]?({CHARACTER}*[0-9]{CHARACTER}*)"#);
    regex(&format!(r"(?-u:\b)(?:{assigned}|{announced})"))
});
/// In "saved in 12 ms", no thing is named.
static NAMES_NOTHING: LazyLock<Regex> =
    LazyLock::new(|| regex("^(?i:[a-z]+ (?:after|at|by|for|from|in|on|with)) "));
/// As in `8:56`, `3.5` and `12/29/2026`.
static NUMBER_GOES_ON: LazyLock<Regex> = LazyLock::new(|| regex("^(?:[:.][0-9]|/[0-9]{1,2}/[0-9]{4})"));

/// What later steps can quote of the result that answered a named request.
pub fn variables_of(result: &Value) -> Variables {
    let uuids = volatile::uuids(&result.to_string()).map(|uuid| uuid.as_str()).collect();
    let members = [("result", result.clone()), ("ids", of_result(result).into()), ("uuids", uuids)];
    members.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Whether a member of this name holds an id, or a list of them.
pub fn is_member(name: &str) -> bool {
    IS_MEMBER.is_match(name)
}

/// The runs of characters that an id may consist of.
pub fn words(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    WORD.find_iter(text)
}

/// Where `text` says that something is an id.
pub fn in_text(text: &str) -> impl Iterator<Item = Range<usize>> {
    IN_TEXT
        .captures_iter(text)
        .filter(|found| !NAMES_NOTHING.is_match(&found[0]))
        .filter_map(|found| Some(found.get(1).or(found.get(2))?.range()))
        .filter(|id| !begins_longer_number(text, id))
}

/// Whether the word at `range` is only the start of a time, a date or a fraction.
pub fn begins_longer_number(text: &str, range: &Range<usize>) -> bool {
    text[range.clone()].ends_with(|it: char| it.is_ascii_digit())
        && NUMBER_GOES_ON.is_match(&text[range.end..])
}

/// Those of a tool's result or a resource's contents, each as text.
pub fn of_result(result: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for member in ["structuredContent", "content", "contents"] {
        collect(member, &result[member], &mut found);
    }
    found
}

fn collect(key: &str, value: &Value, found: &mut Vec<String>) {
    match value {
        Value::Object(members) => members.iter().for_each(|(key, member)| collect(key, member, found)),
        Value::Array(items) => items.iter().for_each(|item| collect(key, item, found)),
        Value::String(_) | Value::Number(_) if is_member(key) => found.push(as_text(value)),
        Value::String(text) if key == "text" => found.extend(in_text(text).map(|at| text[at].to_owned())),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ids_are_found_in_members_in_json_inside_text_and_in_prose() {
        let texts =
            [r#"{"noteId": "xY", "paid": 5, "user_id": 9}"#, "Created issue ISS-7 with id 12; added 3 tags"];
        let content = texts.map(|text| json!({"type": "text", "text": text}));
        let result =
            json!({"content": content, "structuredContent": {"id": 4, "valid": 1, "tagIds": ["a1"]}});
        assert_eq!(of_result(&result), ["4", "a1", "xY", "9", "ISS-7", "12"]);
    }

    #[test]
    fn times_and_amounts_are_not_ids() {
        for text in ["Created at 8 PM", "Saved in 12 ms", "Added meeting 8:56", "Stored price 3.5"] {
            assert_eq!(in_text(text).next(), None, "{text}");
        }
        assert_eq!(in_text("Created note 3. Created with id 4.").count(), 2);
    }
}
