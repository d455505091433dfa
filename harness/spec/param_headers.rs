//! Tool arguments that `x-mcp-header` mirrors into HTTP headers.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::json_schema::subschemas;
use super::keys;

pub const KEYWORD: &str = "x-mcp-header";
const BASE64_PREFIX: &str = "=?base64?";
const BASE64_SUFFIX: &str = "?=";

#[derive(Clone, Debug, PartialEq)]
pub struct Mirrored {
    /// The value of `x-mcp-header`, without the `Mcp-Param-` prefix.
    pub header: String,
    /// Where the argument lies within `arguments`.
    pub path: Vec<String>,
    pub schema: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Unreachable,
    NotToken,
    Repeated,
    NotPrimitive,
}

/// One use of `x-mcp-header`.
pub struct Annotation<'a> {
    /// Where `schema` lies within the input schema.
    pub location: Vec<String>,
    pub schema: &'a Value,
    pub flaw: Option<Flaw>,
}

pub fn annotations<'a>(input_schema: &'a Value) -> Vec<Annotation<'a>> {
    let mut annotated = subschemas(input_schema);
    annotated.retain(|(_, schema)| schema.get(KEYWORD).is_some());
    let mut uses = HashMap::<String, usize>::new();
    for name in annotated.iter().filter_map(|(_, schema)| schema[KEYWORD].as_str()) {
        *uses.entry(name.to_ascii_lowercase()).or_default() += 1;
    }
    let judge = |(location, schema): (Vec<String>, &'a Value)| {
        let is_reachable =
            !location.is_empty() && location.iter().step_by(2).all(|step| step == "properties");
        let flaw = match schema[KEYWORD].as_str() {
            _ if !is_reachable => Some(Flaw::Unreachable),
            Some(name) if is_token(name) && uses[&name.to_ascii_lowercase()] > 1 => Some(Flaw::Repeated),
            Some(name) if is_token(name) => names_other_type(schema).then_some(Flaw::NotPrimitive),
            _ => Some(Flaw::NotToken),
        };
        Annotation { location, schema, flaw }
    };
    annotated.into_iter().map(judge).collect()
}

/// The valid annotations of a tool's input schema.
pub fn mirrored(input_schema: &Value) -> Vec<Mirrored> {
    let valid = annotations(input_schema).into_iter().filter(|annotation| annotation.flaw.is_none());
    valid
        .map(|Annotation { location, schema, .. }| Mirrored {
            header: schema[KEYWORD].as_str().unwrap_or_default().to_owned(),
            path: location.into_iter().skip(1).step_by(2).collect(),
            schema: schema.clone(),
        })
        .collect()
}

/// The member of `params` that Mcp-Name repeats, if `method` has that header.
pub fn name_of<'a>(method: &str, params: &'a Value) -> Option<&'a Value> {
    match method {
        "tools/call" | "prompts/get" => Some(&params["name"]),
        "resources/read" => Some(&params["uri"]),
        "tasks/get" | "tasks/update" | "tasks/cancel" => Some(&params["taskId"]),
        _ => None,
    }
}

/// The headers that repeat the name and the arguments in a modern request's `params`.
pub fn of_request(method: &str, params: &Value, arguments: &[Mirrored]) -> Vec<(String, String)> {
    let Some(name) = name_of(method, params) else { return Vec::new() };
    let mut headers = Vec::from_iter(encode(name).map(|name| (keys::NAME_HEADER.to_owned(), name)));
    for mirrored in arguments {
        let argument = mirrored.path.iter().fold(&params["arguments"], |holder, step| &holder[step]);
        let header = format!("{}{}", keys::PARAM_HEADER_PREFIX, mirrored.header);
        headers.extend(encode(argument).map(|encoded| (header, encoded)));
    }
    headers
}

/// Whether `text` is a token of RFC 9110.
pub fn is_token(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

/// Null is no other type: a null argument just has no header.
fn names_other_type(schema: &Value) -> bool {
    let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let mut alternatives = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    types.iter().any(|name| matches!(name.as_str(), Some("number" | "array" | "object")))
        || schema.get("type").is_none() && alternatives.any(names_other_type)
}

/// The header text of a string, integer or boolean.
pub fn encode(value: &Value) -> Option<String> {
    match value {
        Value::Bool(flag) => Some(flag.to_string()),
        Value::Number(number) if !number.as_str().contains(['.', 'e']) => Some(number.to_string()),
        Value::Number(number) => number.as_f64().filter(|n| n.fract() == 0.0).map(|n| format!("{n:.0}")),
        Value::String(text) => {
            let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
                && text.trim() == text
                && !(text.starts_with(BASE64_PREFIX) && text.ends_with(BASE64_SUFFIX));
            Some(if is_plain { text.clone() } else { encode_base64(text) })
        }
        _ => None,
    }
}

pub fn encode_base64(text: &str) -> String {
    format!("{BASE64_PREFIX}{}{BASE64_SUFFIX}", BASE64_STANDARD.encode(text))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_valid_annotations_are_mirrored() {
        let text = |header| json!({"type": "string", KEYWORD: header});
        let schema = json!({"properties": {
            "outer": {"properties": {"properties": text("Inner")}},
            "list": {"items": text("Item")},
            "spaced": text("A B"),
            "one": text("Twin"),
            "two": text("twin"),
            "ratio": {"type": "number", KEYWORD: "Ratio"},
            "data": {"default": text("Data")},
        }});
        let path = vec!["outer".into(), "properties".into()];
        assert_eq!(mirrored(&schema), [Mirrored { header: "Inner".into(), path, schema: text("Inner") }]);
    }

    #[test]
    fn unsafe_text_is_encoded() {
        for (value, header) in [
            (json!("eu west"), Some("eu west")),
            (json!(-7), Some("-7")),
            (json!(7.0), Some("7")),
            (json!(true), Some("true")),
            (json!("é"), Some("=?base64?w6k=?=")),
            (json!(" a"), Some("=?base64?IGE=?=")),
            (json!("=?base64??="), Some("=?base64?PT9iYXNlNjQ/Pz0=?=")),
            (json!(1.5), None),
            (json!(null), None),
        ] {
            assert_eq!(encode(&value).as_deref(), header);
        }
    }
}
