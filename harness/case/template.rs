//! Variables and placeholders in what a case sends.
//!
//! Operators are spelled in angle brackets, which no JSON Schema keyword or MCP member uses.

use std::{borrow::Cow, sync::LazyLock};

use bytes::Bytes;
use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use crate::patterns::regex;

pub const ABSENT: &str = "<absent>";
/// What one `<repeat>` may expand to.
const MAX_REPEATED_BYTES: usize = 128 << 20;

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| regex(r"\$(\$?)\{([^{}]*)\}"));

pub type Variables = Map<String, Value>;

/// The name inside `<…>`, if `text` is spelled like an operator.
pub fn operator_name(text: &str) -> Option<&str> {
    let name = text.strip_prefix('<')?.strip_suffix('>')?;
    (!name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase() || b"_-".contains(&byte)))
        .then_some(name)
}

/// The operator and operand of an object such as `{<one_of>: [1, 2]}`.
pub fn operation(value: &Value) -> Result<Option<(&str, &Value)>, String> {
    let Some(members) = value.as_object() else { return Ok(None) };
    match members.iter().find_map(|(key, operand)| Some((operator_name(key)?, operand))) {
        Some((name, _)) if members.len() > 1 => {
            Err(format!("`<{name}>` must be the only member of its object"))
        }
        found => Ok(found),
    }
}

/// Follows a path such as `result.tools[0].name` or `result._meta["a.b/c"]`.
pub fn lookup<'a>(root: &'a Value, path: &str) -> Option<&'a Value> {
    let (mut holder, mut rest) = (root, path);
    while !rest.is_empty() {
        let quoted = rest.strip_prefix("[\"").and_then(|inside| inside.split_once("\"]"));
        let name;
        (name, rest) = match (quoted, rest.find(['.', '[', ']'])) {
            (Some(step), _) => step,
            (None, Some(0)) => {
                rest = &rest[1..];
                continue;
            }
            (None, end) => rest.split_at(end.unwrap_or(rest.len())),
        };
        holder = holder.get(name).or_else(|| holder.get(name.parse::<usize>().ok()?))?;
    }
    Some(holder)
}

/// The variables that `value` uses, each by the first step of its path.
pub fn variables_in(value: &Value) -> Vec<String> {
    let first_step = |path: String| path.split(['.', '[']).next().unwrap_or_default().to_owned();
    paths_in(value).into_iter().map(first_step).collect()
}

/// What stands in each `${…}` of `value`.
pub fn paths_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => {
            let used = VARIABLE.captures_iter(text).filter(|found| found[1].is_empty());
            used.map(|found| found[2].to_owned()).collect()
        }
        Value::Array(items) => items.iter().flat_map(paths_in).collect(),
        Value::Object(members) if !members.contains_key("<literal>") => {
            members.values().flat_map(paths_in).collect()
        }
        _ => Vec::new(),
    }
}

/// `members` with their variables filled in. What cannot be rendered is taken as it is written.
pub fn render_members(members: &Map<String, Value>, variables: &Variables) -> Map<String, Value> {
    match Rendered::new(&members.clone().into(), Some(variables)).map(|rendered| rendered.value) {
        Ok(Value::Object(rendered)) => rendered,
        _ => members.clone(),
    }
}

/// How `${…}` is resolved. `None` stands for loading, when the values are not known yet.
pub type Scope<'a> = Option<&'a Variables>;

/// A string that is one variable keeps the variable's type; inside other text it is written out.
pub fn substitute(text: &str, scope: Scope) -> Result<Value, String> {
    if !text.contains("${") {
        return Ok(text.into());
    }
    let resolve = |path: &str| {
        let Some(variables) = scope else { return Ok(Value::from("")) };
        let (name, rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
        let found = variables.get(name).and_then(|value| lookup(value, rest));
        found.cloned().ok_or_else(|| format!("`${{{path}}}` has no value"))
    };
    let inside = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    if let Some(path) = inside.filter(|path| !path.contains(['{', '}'])) {
        return resolve(path);
    }
    let mut failure = None;
    let replaced = VARIABLE.replace_all(text, |found: &Captures| {
        if !found[1].is_empty() {
            return found[0][1..].to_owned();
        }
        resolve(&found[2])
            .map_err(|cause| failure = Some(cause))
            .map(|value| as_text(&value))
            .unwrap_or_default()
    });
    failure.map_or_else(|| Ok(replaced.into_owned().into()), Err)
}

/// A string as it is, and anything else as JSON.
pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A message with its variables filled in.
pub struct Rendered {
    pub value: Value,
    /// Members that were written as `<absent>`, which the envelope must not put back.
    absent: Vec<Vec<String>>,
}

impl Rendered {
    pub fn new(template: &Value, scope: Scope) -> Result<Self, String> {
        let mut absent = Vec::new();
        let value = render(template, scope, &mut Vec::new(), &mut absent)?;
        Ok(Self { value, absent })
    }

    pub fn enveloped(self, envelope: impl FnOnce(Value) -> Value) -> Value {
        let mut value = envelope(self.value);
        for path in &self.absent {
            let Some((last, parents)) = path.split_last() else { continue };
            let parent = parents.iter().try_fold(&mut value, |holder, step| match holder {
                Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
                other => other.get_mut(step),
            });
            parent.and_then(Value::as_object_mut).map(|members| members.shift_remove(last));
        }
        value
    }
}

fn render<'a>(
    template: &'a Value,
    scope: Scope,
    path: &mut Vec<Cow<'a, str>>,
    absent: &mut Vec<Vec<String>>,
) -> Result<Value, String> {
    match operation(template)? {
        Some(("literal", value)) => return Ok(value.clone()),
        Some(("repeat", operand)) => {
            return repeat(operand, scope).map(|bytes| String::from_utf8_lossy(&bytes).into());
        }
        Some(("join", Value::Array(parts))) => {
            let parts = parts.iter().map(|part| Ok(as_text(&render(part, scope, path, absent)?)));
            return parts.collect::<Result<String, String>>().map(Value::from);
        }
        Some(("number", operand)) => {
            let text = as_text(&render(operand, scope, path, absent)?);
            return match text.parse() {
                Ok(number) => Ok(Value::Number(number)),
                Err(_) if scope.is_none() => Ok(0.into()),
                Err(_) => Err(format!("`<number>` got `{text}`, which is none")),
            };
        }
        Some(("merge", Value::Array(parts))) => {
            let mut merged = Map::new();
            for part in parts {
                merged.extend(render(part, scope, path, absent)?.as_object().cloned().unwrap_or_default());
            }
            return Ok(Value::Object(merged));
        }
        Some((name, _)) => {
            return Err(format!(
                "`<{name}>` cannot be sent; a message takes <literal>, <repeat>, <join>, <number> and <merge>"
            ));
        }
        None => {}
    }
    let mut descend = |step: Cow<'a, str>, inner: &'a Value| {
        path.push(step);
        let rendered = if inner == ABSENT && template.is_object() {
            absent.push(path.iter().map(Cow::to_string).collect());
            Ok(None)
        } else {
            render(inner, scope, path, absent).map(Some)
        };
        path.pop();
        rendered
    };
    match template {
        Value::String(text) => substitute(text, scope),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .filter_map(|(index, item)| descend(index.to_string().into(), item).transpose())
            .collect(),
        Value::Object(members) => {
            let rendered = members.iter().filter_map(|(key, member)| {
                Some(descend(key.into(), member).transpose()?.map(|member| (key.clone(), member)))
            });
            rendered.collect::<Result<Map<_, _>, _>>().map(Value::Object)
        }
        scalar => Ok(scalar.clone()),
    }
}

/// The chunks of a `raw` step.
pub fn chunks(template: &Value, scope: Scope) -> Result<Vec<Bytes>, String> {
    let parts = template.as_array().map_or(std::slice::from_ref(template), Vec::as_slice);
    parts.iter().map(|part| bytes(part, scope).map(Bytes::from)).collect()
}

fn bytes(template: &Value, scope: Scope) -> Result<Vec<u8>, String> {
    match (operation(template)?, template) {
        (Some(("literal", Value::String(text))), _) => Ok(text.clone().into_bytes()),
        (Some(("repeat", operand)), _) => repeat(operand, scope),
        (Some(("join", Value::Array(parts))), _) => {
            Ok(parts.iter().map(|part| bytes(part, scope)).collect::<Result<Vec<_>, _>>()?.concat())
        }
        (Some(("hex", Value::String(text))), _) => {
            let digits: Vec<char> = text.chars().filter(|digit| !digit.is_whitespace()).collect();
            let byte =
                |pair: &[char]| Some((pair.first()?.to_digit(16)? * 16 + pair.get(1)?.to_digit(16)?) as u8);
            digits
                .chunks(2)
                .map(byte)
                .collect::<Option<_>>()
                .ok_or_else(|| format!("`{text}` is not pairs of hex digits"))
        }
        (None, Value::String(text)) => Ok(as_text(&substitute(text, scope)?).into_bytes()),
        _ => {
            Err("raw input is quoted text, or <hex>, <repeat>, <join> or <literal> with its operand"
                .to_owned())
        }
    }
}

fn repeat(operand: &Value, scope: Scope) -> Result<Vec<u8>, String> {
    let Some((unit, times)) = operand.get(0).zip(operand[1].as_u64()) else {
        return Err("`<repeat>` takes [text, count]".to_owned());
    };
    let unit = bytes(unit, scope)?;
    match unit.len().checked_mul(times as usize) {
        Some(size) if size <= MAX_REPEATED_BYTES => Ok(unit.repeat(times as usize)),
        _ => Err("`<repeat>` would pass the limit of 128 MiB".to_owned()),
    }
}

/// A server's value as a template that stands for just that value.
pub fn quoted(value: &Value) -> Value {
    let is_operator = |text: &String| operator_name(text).is_some();
    match value {
        Value::String(text) if text.contains("${") || is_operator(text) => json!({"<literal>": value}),
        Value::Object(members) if members.keys().any(is_operator) => json!({"<literal>": value}),
        Value::Object(members) => members.iter().map(|(name, inner)| (name.clone(), quoted(inner))).collect(),
        Value::Array(items) => items.iter().map(quoted).collect(),
        scalar => scalar.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn variables() -> Variables {
        json!({"item": {"ids": [7], "text": "<absent>"}}).as_object().unwrap().clone()
    }

    #[test]
    fn a_lone_variable_keeps_its_type() {
        let template = json!(["${item.ids[0]}", "id ${item.ids.0}", "$${item}", {"<literal>": "${item}"}]);
        let rendered = Rendered::new(&template, Some(&variables())).unwrap();
        assert_eq!(rendered.value, json!([7, "id 7", "${item}", "${item}"]));
    }

    #[test]
    fn only_a_written_absent_removes_a_member() {
        let template = json!({"jsonrpc": "<absent>", "text": "${item.text}"});
        let message = Rendered::new(&template, Some(&variables())).unwrap().enveloped(|mut message| {
            message["jsonrpc"] = "2.0".into();
            message
        });
        assert_eq!(message, json!({"text": "<absent>"}));
    }

    #[test]
    fn raw_input_spells_bytes_and_repeats() {
        let template = json!(["a", {"<join>": [{"<hex>": "ff fe"}, {"<repeat>": ["b", 2]}]}]);
        assert_eq!(chunks(&template, None).unwrap(), [&b"a"[..], b"\xff\xfebb"]);
        assert!(chunks(&json!({"<repeat>": ["ab", u64::MAX]}), None).is_err());
    }
}
