//! Finds the values in a result that a later call may want.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::{Map, Value};

use super::names::{Name, words};
use crate::{case::ids, patterns::regex, redact::is_secret_member, spec::json};

const MAX_MEMBERS: usize = 2_000;
const MAX_ITEMS: usize = 100;
const MAX_VALUE_BYTES: usize = 200;
const MAX_TEXT_BYTES: usize = 1 << 20;
/// They hold what the tool is about, and say nothing of their own.
const WRAPPERS: [&str; 12] =
    ["", "result", "data", "item", "row", "value", "record", "entry", "match", "hit", "created", "response"];

/// As in "Created note #7", "ticket TCK-2" and "id: a1b2".
static ID_IN_PROSE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"\b([A-Za-z_]{2,30})(?::? +["'`#]?|=["']?)([A-Za-z_-]{0,20}[0-9][A-Za-z0-9_-]{0,60})"#)
});

pub(super) struct Member {
    pub name: Name,
    pub value: Value,
    pub shape: u64,
    /// It belongs to the one thing that the result is about, and not to a parent or to one of a list.
    pub is_main: bool,
}

/// The members of a tool's result or a resource's contents, with those of JSON inside a text.
pub(super) fn found_in(result: &Value, entity: &str) -> Vec<Member> {
    let mut found = members(&result["structuredContent"], entity);
    let blocks = ["content", "contents"].map(|member| result[member].as_array());
    let blocks: Vec<&Value> = blocks.into_iter().flatten().flatten().take(MAX_ITEMS).collect();
    for block in &blocks {
        let block = block.get("resource").unwrap_or(block);
        if let Some(uri) = block.get("uri").filter(|uri| is_carried("uri", uri)) {
            found.push(Member { name: Name::of("uri"), value: uri.clone(), shape: 0, is_main: false });
        }
        let Some(text) = block["text"].as_str().filter(|text| text.len() <= MAX_TEXT_BYTES) else { continue };
        let mut inner = match json::parse(text) {
            Ok(value) => members(&value, entity),
            Err(_) => in_prose(text, entity),
        };
        // The Python SDK gives each entry of a list a block of its own.
        let is_list = result["structuredContent"]["result"].is_array();
        inner.iter_mut().for_each(|member| member.is_main &= !is_list);
        found.extend(inner);
    }
    found
}

/// The strings and integers in `value`, which is about `entity`.
pub(super) fn members(value: &Value, entity: &str) -> Vec<Member> {
    let mut walk = Walk { subject: entity, found: Vec::new() };
    walk.value("", value, entity, 0, true);
    walk.found
}

struct Walk<'a> {
    subject: &'a str,
    found: Vec<Member>,
}

impl Walk<'_> {
    /// `value` is the member `key` of a record of `entity`.
    fn value(&mut self, key: &str, value: &Value, entity: &str, shape: u64, is_main: bool) {
        if self.found.len() >= MAX_MEMBERS {
            return;
        }
        let name = Name::of(key);
        let is_wrapper = name.field.is_empty() && WRAPPERS.contains(&&*name.entity);
        match value {
            Value::Object(record) => {
                let entity = if is_wrapper { entity } else { name.entity.as_str() };
                // A record with a list of them is what holds the thing, not the thing.
                let is_holder =
                    record.iter().any(|(key, it)| it.is_array() && Name::of(key).entity == entity);
                let shape = shape_of(record);
                for (key, inner) in record {
                    self.value(key, inner, entity, shape, is_main && entity == self.subject && !is_holder);
                }
            }
            Value::Array(items) => {
                for item in items.iter().take(MAX_ITEMS) {
                    // A list of strings is a list of names.
                    let key = if is_wrapper && item.is_string() { entity } else { key };
                    self.value(key, item, entity, shape, false);
                }
            }
            _ if is_wrapper || !is_carried(key, value) => {}
            _ => {
                let name = name.within(entity);
                let is_main = is_main && name.entity == self.subject && words(key).len() <= 2;
                self.found.push(Member { name, value: value.clone(), shape, is_main });
            }
        }
    }
}

fn is_carried(key: &str, value: &Value) -> bool {
    match value {
        Value::Number(number) => number.is_u64() && !Name::of(key).field.is_empty(),
        // A tool that is given an address may fetch it.
        Value::String(text) => {
            !text.is_empty()
                && text.len() <= MAX_VALUE_BYTES
                && !text.starts_with("http")
                && !is_secret_member(key, text)
        }
        _ => false,
    }
}

fn shape_of(record: &Map<String, Value>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (key, value) in record {
        let is_empty = value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty);
        (key, is_empty).hash(&mut hasher);
    }
    hasher.finish()
}

fn in_prose(text: &str, entity: &str) -> Vec<Member> {
    let mut found = Vec::new();
    for mention in ID_IN_PROSE.captures_iter(text).take(MAX_ITEMS) {
        if mention.get(2).is_some_and(|id| ids::begins_longer_number(text, &id.range())) {
            continue;
        }
        let mut name = Name::of(&mention[1]).within(entity);
        // In "project id 7", the id is not that of `entity`.
        let before = text[..mention.get_match().start()].split_whitespace().next_back().unwrap_or_default();
        let is_foreign = name.field == "id"
            && before.chars().all(char::is_alphabetic)
            && !["", entity, "with", "its", "new"].contains(&&*Name::of(before).entity);
        if name.entity == entity && matches!(&*name.field, "" | "id") && !is_foreign {
            "id".clone_into(&mut name.field);
            found.push(Member { name, value: mention[2].into(), shape: 0, is_main: found.is_empty() });
        }
    }
    found
}
