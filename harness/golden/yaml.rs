//! Writes values as the YAML that a person would: short ones on a line, long ones as blocks.

use std::fmt::Write;

use serde_json::Value;

pub use crate::case::yaml_file::read;
use crate::redact::text::is_hidden;

const WIDTH: usize = 100;
/// YAML takes a key of more than 1,024 characters only after a `?`.
const MAX_KEY_BYTES: usize = 1_000;
/// Words that some YAML reader takes for other things than text.
const RESERVED: [&str; 12] =
    ["true", "false", "null", "yes", "no", "on", "off", "y", "n", "nan", "inf", "infinity"];

/// A whole case: the members of `heading`, then `steps`, with one line for each member of a step.
pub fn document(heading: &Value, steps: &[Value]) -> String {
    let mut text = flow_members(heading).join("\n") + "\nsteps:\n";
    for step in steps {
        text += &format!("  - {}\n", flow_members(step).join("\n    "));
    }
    text
}

/// `value` on one line.
pub fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(members) if !members.is_empty() => format!("{{ {} }}", flow_members(value).join(", ")),
        other => other.to_string(),
    }
}

fn flow_members(object: &Value) -> Vec<String> {
    let members = object.as_object().into_iter().flatten();
    members.map(|(key, member)| format!("{}: {}", flow_key(key), flow(member))).collect()
}

fn flow_key(key: &str) -> String {
    let key = scalar(key);
    if key.len() > MAX_KEY_BYTES { format!("? {key} ") } else { key }
}

/// `key: value`, to be written at column `indent`, with no line break at its end.
pub fn member(key: &str, value: &Value, indent: usize) -> String {
    let key = scalar(key);
    if key.len() > MAX_KEY_BYTES {
        return format!("? {key}\n{}:{}", " ".repeat(indent), after_colon(value, indent, 0));
    }
    format!("{key}:{}", after_colon(value, indent, key.len()))
}

/// `- value`, likewise.
pub fn item(value: &Value, indent: usize) -> String {
    format!("- {}", block(value, indent + 2, indent + 2).unwrap_or_else(|| flow(value)))
}

/// What follows the colon of a key that is `key_width` wide and starts at column `indent`.
pub(super) fn after_colon(value: &Value, indent: usize, key_width: usize) -> String {
    match block(value, indent + 2, indent + key_width + 2) {
        Some(block) if value.is_string() => format!(" {block}"),
        Some(block) => format!("\n{}{block}", " ".repeat(indent + 2)),
        None => format!(" {}", flow(value)),
    }
}

/// `None` if `value` is better on one line, which would begin at `column`.
fn block(value: &Value, indent: usize, column: usize) -> Option<String> {
    let margin = " ".repeat(indent);
    let lines: Vec<String> = match value {
        Value::String(text) if suits_a_block(text) => {
            let lines = text
                .lines()
                .map(|line| if line.is_empty() { "\n".to_owned() } else { format!("\n{margin}{line}") });
            return Some(format!(
                "{}{}",
                if text.ends_with('\n') { "|" } else { "|-" },
                lines.collect::<String>()
            ));
        }
        _ if column + width(value) <= WIDTH => return None,
        Value::Array(items) => items.iter().map(|inner| item(inner, indent)).collect(),
        Value::Object(members) => members.iter().map(|(key, inner)| member(key, inner, indent)).collect(),
        _ => return None,
    };
    (!lines.is_empty()).then(|| lines.join(&format!("\n{margin}")))
}

/// About the length of `flow(value)`.
fn width(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => items.iter().map(|item| width(item) + 2).sum(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| key.len() + width(member) + 4).sum::<usize>() + 2
        }
        _ => 5,
    }
}

fn suits_a_block(text: &str) -> bool {
    text.trim_end().contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with("\n\n")
        && text.split('\n').all(|line| !line.ends_with(' ') && !line.contains(is_hidden))
}

fn scalar(text: &str) -> String {
    let is_safe = |character: char| character.is_ascii_alphanumeric() || "_/.- <>".contains(character);
    let begins_well =
        text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '<') || text == "_meta";
    if begins_well
        && text.chars().all(is_safe)
        && !text.ends_with(' ')
        && text != "<<"
        && !RESERVED.iter().any(|word| text.eq_ignore_ascii_case(word))
    {
        return text.to_owned();
    }
    let mut quoted = String::new();
    for character in Value::from(text).to_string().chars() {
        match u32::from(character) {
            code @ ..=0xffff if is_hidden(character) => _ = write!(quoted, "\\u{code:04x}"),
            code if is_hidden(character) => _ = write!(quoted, "\\U{code:08x}"),
            _ => quoted.push(character),
        }
    }
    quoted
}
