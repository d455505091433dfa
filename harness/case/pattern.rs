//! Patterns: what a case expects of a JSON value. An object matches any object with at least its members.

use regex::Regex;
use serde_json::Value;

use super::{
    template::{self, Scope},
    volatile,
};
use crate::spec::{json, shapes::show};

const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "object", "array", "null"];
const OPERATORS: &str =
    "<one_of>, <all_of>, <not>, <regex>, <between>, <contains>, <each>, <like>, <digest>, <literal>";
const NO_MEMBER: &str = "no such member";

#[derive(Debug)]
pub enum Pattern {
    Any,
    Absent,
    Type(&'static str),
    Equal(Value),
    Members(Vec<(String, Pattern)>),
    Items(Vec<Pattern>),
    OneOf(Vec<Pattern>),
    AllOf(Vec<Pattern>),
    Not(Box<Pattern>),
    Regex(Regex),
    /// Text in which `<uuid>`, `<time>`, `<secret>` and `<...>` stand for what may vary.
    Like(String),
    Digest(String),
    Between(f64, f64),
    Contains(Box<Pattern>),
    Each(Box<Pattern>),
}

#[derive(Debug, PartialEq)]
pub struct Mismatch {
    pub path: Vec<String>,
    pub expected: String,
    /// `None` when the member is missing.
    pub found: Option<String>,
}

impl Mismatch {
    /// The member is there, and should not be.
    pub fn is_unwanted(&self) -> bool {
        self.expected == NO_MEMBER
    }

    pub fn describe(&self) -> String {
        let found = self.found.as_deref().unwrap_or("missing");
        match self.path.as_slice() {
            [] => format!("expected {}, got {found}", self.expected),
            path => format!("`{}` is {found}, expected {}", path.join("."), self.expected),
        }
    }
}

impl Pattern {
    pub fn compile(source: &Value, scope: Scope) -> Result<Self, String> {
        let one = |inner: &Value| Self::compile(inner, scope).map(Box::new);
        let many = |inner: &[Value]| {
            inner.iter().map(|item| Self::compile(item, scope)).collect::<Result<Vec<_>, _>>()
        };
        Ok(match (template::operation(source)?, source) {
            (Some(("one_of", Value::Array(choices))), _) => Self::OneOf(many(choices)?),
            (Some(("all_of", Value::Array(parts))), _) => Self::AllOf(many(parts)?),
            (Some(("not", inner)), _) => Self::Not(one(inner)?),
            (Some(("contains", inner)), _) => Self::Contains(one(inner)?),
            (Some(("each", inner)), _) => Self::Each(one(inner)?),
            (Some(("literal", value)), _) => Self::Equal(value.clone()),
            (Some(("regex", Value::String(text))), _) => {
                Self::Regex(Regex::new(text).map_err(|error| format!("`<regex>` is not valid: {error}"))?)
            }
            (Some(("like", Value::String(text))), _) => Self::Like(text.clone()),
            (Some(("digest", Value::String(digest))), _) => Self::Digest(digest.to_ascii_lowercase()),
            (Some(("between", range)), _) => match (range[0].as_f64(), range[1].as_f64()) {
                (Some(low), Some(high)) => Self::Between(low, high),
                _ => return Err("`<between>` takes [lowest, highest]".to_owned()),
            },
            (Some((name @ ("one_of" | "all_of"), _)), _) => return Err(format!("`<{name}>` takes a list")),
            (Some((name @ ("regex" | "like" | "digest"), _)), _) => {
                return Err(format!("`<{name}>` takes a string"));
            }
            (Some((name, _)), _) => return Err(format!("`<{name}>` is no operator; they are {OPERATORS}")),
            (None, Value::String(text)) => match template::operator_name(text) {
                Some(name) => Self::placeholder(name)?,
                None => Self::Equal(template::substitute(text, scope)?),
            },
            (None, Value::Array(items)) => Self::Items(many(items)?),
            (None, Value::Object(members)) => {
                let compiled =
                    members.iter().map(|(key, member)| Ok((key.clone(), Self::compile(member, scope)?)));
                Self::Members(compiled.collect::<Result<_, String>>()?)
            }
            (None, scalar) => Self::Equal(scalar.clone()),
        })
    }

    fn placeholder(name: &str) -> Result<Self, String> {
        match name {
            "any" => Ok(Self::Any),
            "absent" => Ok(Self::Absent),
            "uuid" | "time" => Ok(Self::Like(format!("<{name}>"))),
            _ => TYPES.into_iter().find(|known| *known == name).map(Self::Type).ok_or_else(|| {
                let types = TYPES.map(|known| format!("<{known}>")).join(", ");
                format!("`<{name}>` is none of <any>, <absent>, <uuid>, <time>, {types}; for the text itself write {{<literal>: <{name}>}}")
            }),
        }
    }

    pub fn matches(&self, value: &Value) -> bool {
        self.mismatch(Some(value)).is_none()
    }

    /// The first place where `value` differs; `None` as the value stands for a missing member.
    pub fn mismatch(&self, value: Option<&Value>) -> Option<Mismatch> {
        let within = |step: &dyn ToString, pattern: &Self, inner: Option<&Value>| {
            let mut mismatch = pattern.mismatch(inner)?;
            mismatch.path.insert(0, step.to_string());
            Some(mismatch)
        };
        let holds = match (self, value) {
            (Self::OneOf(choices), _) => choices.iter().any(|choice| choice.mismatch(value).is_none()),
            (Self::AllOf(parts), _) => return parts.iter().find_map(|part| part.mismatch(value)),
            (Self::Not(inner), _) if inner.mismatch(value).is_none() => return Some(inner.forbidden(value)),
            (Self::Not(_), _) => true,
            (Self::Absent, _) => value.is_none(),
            (_, None) => false,
            (Self::Any, _) => true,
            (Self::Type(name), Some(value)) => has_type(value, name),
            (Self::Equal(wanted), Some(value)) => {
                // A number that is written as a double claims no more digits than a double has.
                let double = wanted.as_number().and_then(json::as_double);
                json::equal(wanted, value) || double.is_some() && double == value.as_f64()
            }
            (Self::Regex(regex), Some(Value::String(text))) => regex.is_match(text),
            (Self::Like(like), Some(Value::String(text))) => volatile::is_like(like, text),
            (Self::Digest(digest), Some(Value::String(text))) => volatile::digest(text) == *digest,
            (Self::Between(low, high), Some(value)) => {
                value.as_f64().is_some_and(|number| (*low..=*high).contains(&number))
            }
            (Self::Members(wanted), Some(Value::Object(members))) => {
                return wanted.iter().find_map(|(key, pattern)| within(key, pattern, members.get(key)));
            }
            (Self::Items(wanted), Some(Value::Array(items))) if wanted.len() == items.len() => {
                return wanted
                    .iter()
                    .enumerate()
                    .find_map(|(index, pattern)| within(&index, pattern, items.get(index)));
            }
            (Self::Each(pattern), Some(Value::Array(items))) => {
                return (0..items.len()).find_map(|index| within(&index, pattern, items.get(index)));
            }
            (Self::Contains(pattern), Some(Value::Array(items))) => {
                items.iter().any(|item| pattern.matches(item))
            }
            (Self::Contains(pattern), Some(Value::String(text))) => {
                matches!(&**pattern, Self::Equal(Value::String(part)) if text.contains(part.as_str()))
            }
            _ => false,
        };
        let found = |value: &Value| match (self, value) {
            (Self::Items(_), Value::Array(items)) => format!("an array of {}", items.len()),
            _ => show(value),
        };
        (!holds).then(|| Mismatch { path: Vec::new(), expected: self.describe(), found: value.map(found) })
    }

    /// Where `value` matches this pattern, which it must not.
    fn forbidden(&self, value: Option<&Value>) -> Mismatch {
        let expected = match self {
            Self::Members(members) if members.len() == 1 => {
                let (key, inner) = &members[0];
                let mut mismatch = inner.forbidden(value.and_then(|value| value.get(key)));
                mismatch.path.insert(0, key.clone());
                return mismatch;
            }
            Self::Any => NO_MEMBER.to_owned(),
            Self::Absent => Self::Any.describe(),
            Self::Contains(item) if matches!(**item, Self::Any) => "an empty one".to_owned(),
            _ => format!("anything but {}", self.describe()),
        };
        Mismatch { path: Vec::new(), expected, found: value.map(show) }
    }

    /// Every member that differs, and not only the first.
    pub fn mismatches(&self, value: Option<&Value>) -> Vec<Mismatch> {
        let inner: Vec<(String, &Self, Option<&Value>)> = match (self, value) {
            (Self::Members(wanted), Some(Value::Object(members))) => {
                wanted.iter().map(|(key, pattern)| (key.clone(), pattern, members.get(key))).collect()
            }
            (Self::Items(wanted), Some(Value::Array(items))) if wanted.len() == items.len() => wanted
                .iter()
                .enumerate()
                .map(|(index, pattern)| (index.to_string(), pattern, items.get(index)))
                .collect(),
            (Self::AllOf(parts), _) => return parts.iter().flat_map(|part| part.mismatches(value)).collect(),
            _ => return self.mismatch(value).into_iter().collect(),
        };
        let mut all = Vec::new();
        for (step, pattern, value) in inner {
            for mut mismatch in pattern.mismatches(value) {
                mismatch.path.insert(0, step.clone());
                all.push(mismatch);
            }
        }
        all
    }

    pub fn describe(&self) -> String {
        let list = |patterns: &[Self], joint: &str| {
            patterns.iter().map(Self::describe).collect::<Vec<_>>().join(joint)
        };
        match self {
            Self::Any => "any value".to_owned(),
            Self::Absent => NO_MEMBER.to_owned(),
            Self::Type(name) => format!("<{name}>"),
            Self::Equal(value) if value.is_object() || value.is_array() => value.to_string(),
            Self::Equal(value) => show(value),
            Self::Members(members) => {
                let members = members.iter().map(|(key, pattern)| format!("{key}: {}", pattern.describe()));
                format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
            }
            Self::Items(items) => format!("an array of {}", items.len()),
            Self::OneOf(choices) => list(choices, " or "),
            Self::AllOf(parts) => list(parts, " and "),
            Self::Not(inner) => format!("anything but {}", inner.describe()),
            Self::Regex(regex) => format!("text matching /{regex}/"),
            Self::Like(like) => format!("text like {}", show(&like.as_str().into())),
            Self::Digest(digest) => format!("text with the digest {digest}"),
            Self::Between(low, high) => format!("{low} to {high}"),
            Self::Contains(inner) => format!("something that contains {}", inner.describe()),
            Self::Each(inner) => format!("an array of {}", inner.describe()),
        }
    }
}

fn has_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(_) => name == "number" || name == "integer" && json::is_integer(value),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn mismatch(pattern: Value, value: Value) -> Option<String> {
        Pattern::compile(&pattern, None).unwrap().mismatch(Some(&value)).map(|mismatch| mismatch.describe())
    }

    #[test]
    fn each_pattern_takes_one_value_and_refuses_another() {
        let number = |text| json::parse(text).unwrap();
        for (pattern, taken, refused) in [
            (json!({"a": 1}), json!({"a": 1.0, "b": 2}), json!({"a": "1"})),
            (json!({"a": "<absent>"}), json!({}), json!({"a": null})),
            (json!({"a": "<any>"}), json!({"a": null}), json!({})),
            (json!({"$ref": "<string>"}), json!({"$ref": "#"}), json!({"$ref": 1})),
            (json!("<integer>"), json!(2.0), json!(2.5)),
            (number("-0"), json!(0), json!(-1)),
            (json!("<integer>"), number("1e400"), number("1e-400")),
            (number("18446744073709551617"), number("18446744073709551617"), number("18446744073709551616")),
            (json!(1.8446744073709552e19), number("18446744073709551617"), number("1e400")),
            (json!([1]), json!([1]), json!([1, 2])),
            (json!({"a": {"<one_of>": [null, "<absent>"]}}), json!({}), json!({"a": 1})),
            (json!({"<all_of>": ["<integer>", {"<not>": 3}]}), json!(2), json!(3)),
            (json!({"<regex>": "^a+$"}), json!("aa"), json!("ab")),
            (json!({"<between>": [400, 499]}), json!(404), json!(500)),
            (json!({"<contains>": {"a": 1}}), json!([0, {"a": 1}]), json!([])),
            (json!({"<contains>": "ell"}), json!("hello"), json!("halo")),
            (json!({"<each>": "<string>"}), json!(["a"]), json!(["a", 1])),
            (json!({"<literal>": {"a": "<any>"}}), json!({"a": "<any>"}), json!({"a": "<any>", "b": 1})),
            (
                json!(9_007_199_254_740_993_u64),
                json!(9_007_199_254_740_993_u64),
                json!(9_007_199_254_740_992_u64),
            ),
        ] {
            assert_eq!(mismatch(pattern.clone(), taken), None, "{pattern}");
            assert!(mismatch(pattern.clone(), refused).is_some(), "{pattern}");
        }
    }

    #[test]
    fn a_mismatch_names_the_member() {
        let found = mismatch(json!({"error": {"code": -32601}}), json!({"error": {"code": -32602}}));
        assert_eq!(found.unwrap(), "`error.code` is -32602, expected -32601");
    }

    #[test]
    fn what_must_not_match_names_the_member_that_does() {
        let value = json!({"error": {"code": -32042, "data": [1]}});
        for (forbidden, words) in [
            (json!({"error": "<any>"}), "`error` is an object, expected no such member"),
            (json!({"error": {"code": -32042}}), "`error.code` is -32042, expected anything but -32042"),
            (
                json!({"error": {"data": {"<contains>": "<any>"}}}),
                "`error.data` is an array, expected an empty one",
            ),
            (json!({"result": "<absent>"}), "`result` is missing, expected any value"),
        ] {
            assert_eq!(mismatch(json!({"<not>": forbidden}), value.clone()).unwrap(), words);
        }
    }

    #[test]
    fn a_mistyped_placeholder_is_an_error_rather_than_text() {
        assert!(Pattern::compile(&json!("<strng>"), None).unwrap_err().contains("<string>"));
    }
}
