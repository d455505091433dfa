//! Spells values for `mcp-conform.toml`: each on one line, and so that it is read back as it was.

use std::ops::Range;

use serde_json::Value;

use crate::redact::text::is_hidden;

/// A reader of TOML refuses a value that is nested much deeper.
const MAX_DEPTH: usize = 16;
/// A `$` that begins no reference: it is the default of a variable that nobody sets.
const PLAIN_DOLLAR: &str = "${MCP_CONFORM_DOLLAR:-$}";

pub fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { name.to_owned() } else { quoted(name) }
}

/// `text` with a reference to an environment variable in place of each range.
pub fn string(text: &str, variables: &[(Range<usize>, String)]) -> String {
    let literal = |text: &str| text.replace("${", &format!("{PLAIN_DOLLAR}{{"));
    let (mut spelled, mut copied) = (String::new(), 0);
    for (range, name) in variables {
        spelled += &format!("{}${{{name}}}", literal(&text[copied..range.start]));
        copied = range.end;
    }
    quoted(&(spelled + &literal(&text[copied..])))
}

/// An inline table, or JSON text where TOML cannot hold the value.
pub fn arguments(arguments: &Value) -> String {
    inline(arguments, 0).unwrap_or_else(|| string(&arguments.to_string(), &[]))
}

fn inline(value: &Value, depth: usize) -> Option<String> {
    match value {
        _ if depth > MAX_DEPTH => None,
        Value::Null => None,
        Value::Bool(boolean) => Some(boolean.to_string()),
        Value::Number(number) => number.as_i64().map(|whole| whole.to_string()),
        Value::String(text) => Some(string(text, &[])),
        Value::Array(items) => {
            let items: Option<Vec<_>> = items.iter().map(|item| inline(item, depth + 1)).collect();
            Some(format!("[{}]", items?.join(", ")))
        }
        Value::Object(members) if members.is_empty() => Some("{}".to_owned()),
        Value::Object(members) => {
            let pair = |(name, member): (&String, _)| {
                Some(format!("{} = {}", key(name), inline(member, depth + 1)?))
            };
            let pairs: Option<Vec<_>> = members.iter().map(pair).collect();
            Some(format!("{{ {} }}", pairs?.join(", ")))
        }
    }
}

fn quoted(text: &str) -> String {
    if text.contains(['"', '\\']) && !text.contains('\'') && !text.contains(is_hidden) {
        return format!("'{text}'");
    }
    let mut spelled = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\t' => spelled.extend(character.escape_default()),
            _ if is_hidden(character) => spelled += &format!("\\U{:08X}", u32::from(character)),
            _ => spelled.push(character),
        }
    }
    spelled + "\""
}
