//! The plainest valid call: what is required, with things that exist wherever we know of some.

use std::cell::Cell;

use serde_json::{Value, json};

use super::{
    Arguments, Invented, KnownValues, Operation, described, known::is_same, names::Name,
    operation::says_to_remove,
};
use crate::{
    peer::client::sample,
    report::items::ItemKind,
    spec::{
        Revision,
        json_schema::{self, Validation, ecma},
    },
};

/// An id that fits 32 bits, and that no store has reached.
const UNUSED_ID: i32 = i32::MAX;

pub struct Generator<'a> {
    pub(super) operation: &'a Operation,
    pub(super) known: &'a KnownValues,
    /// The user's own arguments, which are never changed.
    pub(super) given: Option<&'a Value>,
    revision: Revision,
    /// How many values have been considered for variations.
    pub(super) steps: Cell<usize>,
}

impl<'a> Generator<'a> {
    pub fn new(
        operation: &'a Operation,
        known: &'a KnownValues,
        given: Option<&'a Value>,
        revision: Revision,
    ) -> Self {
        Self { operation, known, given, revision, steps: Cell::new(0) }
    }

    pub fn plain(&self) -> Arguments {
        if let Some(given) = self.given {
            return Arguments::new(given.clone(), Invented::Nothing);
        }
        let value = self.sample(&self.operation.schema, "");
        let value = if value.is_object() { value } else { json!({}) };
        let invented = self.invented_in(&value);
        Arguments::new(value, invented)
    }

    pub fn invented_in(&self, arguments: &Value) -> Invented {
        let members = arguments.as_object().into_iter().flatten();
        let ours = members.filter(|(name, _)| self.given.is_none_or(|given| given.get(name).is_none()));
        ours.map(|(name, value)| self.invented(value, name)).max().unwrap_or(Invented::Nothing)
    }

    /// The text in what we write, so that it hits nothing of the user's and can be told afterwards. It differs
    /// by revision, since one server may keep what each has created.
    pub(super) fn marker(&self) -> String {
        format!("mcp-conform-{}", self.revision.as_str()[5..].replace('-', ""))
    }

    /// The plainest value of the argument `name`.
    pub fn sample(&self, schema: &Value, name: &str) -> Value {
        sample::chosen(&self.operation.schema, schema, name, &|name, schema| self.choose(name, schema))
    }

    fn choose(&self, name: &str, schema: &Value) -> Option<Value> {
        let arms = sample::arms(&self.operation.schema, schema);
        let arm = arms.iter().find(|arm| arm["type"] != "null").filter(|arm| is_free(arm))?;
        let has_default = [schema, arm].iter().any(|it| !it["default"].is_null());
        let is_suggested = has_default || [schema, arm].iter().any(|it| it["examples"].is_array());
        let is_reference = self.operation.is_reference(name);
        // What the server has shown is surer to exist than an example.
        if is_reference || !has_default && !self.operation.may_write {
            let guesses =
                if is_suggested { Vec::new() } else { self.known.guesses_for(self.operation, name) };
            let guesses = guesses.into_iter().filter_map(|value| converted(value, arm));
            if let Some(value) = self.existing(name, arm).into_iter().chain(guesses).next() {
                return Some(value);
            }
        }
        if self.operation.kind != ItemKind::Tool {
            // A digit passes for text and for a number alike.
            return Some("1".into());
        }
        if !is_suggested && let Some(example) = self.described_example(name, arm) {
            return Some(example);
        }
        // An example of an id may well be one that exists.
        match arm["type"].as_str()? {
            _ if !self.operation.may_write => None,
            "integer" | "number" if self.operation.may_be_amount(name) => self.id_or_amount(name, arm),
            "string" if !is_suggested && sample::text_for(name) == Some(sample::FORMULA) => None,
            _ if self.operation.is_identifying(name) => Some(self.unused_id(arm)),
            "string" if !is_suggested => {
                // To a tool that writes, `.` is somebody's folder.
                let text = sample::text_for(name).filter(|text| *text != ".");
                Some(sample::string(arm, text.unwrap_or(&self.marker())).into())
            }
            _ => None,
        }
    }

    fn described_example(&self, name: &str, schema: &Value) -> Option<Value> {
        if schema["type"] != "string" || schema.get("format").is_some() || sample::text_for(name).is_some() {
            return None;
        }
        let example = described::example(schema["description"].as_str()?)?;
        if self.operation.may_write && !self.is_harmless(name, example) {
            return None;
        }
        converted(&example.into(), schema)
    }

    /// Whether a tool that may write can be given an example from its description.
    fn is_harmless(&self, name: &str, example: &str) -> bool {
        if self.operation.is_identifying(name) {
            return false;
        }
        let may_remove = self.operation.is_destructive || says_to_remove(example);
        described::is_date_or_time(example) || described::is_setting(name, example) && !may_remove
    }

    /// For a tool that may write: as an amount it must be small, and as an id it must name nothing.
    fn id_or_amount(&self, name: &str, schema: &Value) -> Option<Value> {
        if self.operation.is_amount(name) {
            return None;
        }
        let zero = sample::number(schema, true, 0.0);
        Some(if zero == 0 { zero } else { self.unused_id(schema) })
    }

    /// The known values that fit `schema`, the best first.
    pub(super) fn existing(&self, name: &str, schema: &Value) -> Vec<Value> {
        let known = self.known.for_argument(self.operation, name);
        let mut values: Vec<Value> = Vec::new();
        for value in known.into_iter().filter_map(|value| converted(value, schema)) {
            if values.len() < 6 && !values.contains(&value) {
                values.push(value);
            }
        }
        values
    }

    /// An id or name that fits `schema`, and that nothing is likely to have.
    pub(super) fn unused_id(&self, schema: &Value) -> Value {
        if schema["type"] != "string" {
            return sample::number(schema, true, UNUSED_ID.into());
        }
        let text = sample::string(schema, &self.marker());
        let Some(pattern) = schema["pattern"].as_str().filter(|_| !text.contains(&self.marker())) else {
            return text.into();
        };
        // The plainest match has the lowest digits, as the first id of a store has.
        let longer = format!("{}{UNUSED_ID}", text.trim_end_matches(|it: char| it.is_ascii_digit()));
        let higher = text.replace(|it: char| it.is_ascii_digit(), "9");
        let mut others = [longer, higher].into_iter();
        let is_short =
            |other: &String| schema["maxLength"].as_u64().is_none_or(|max| other.len() as u64 <= max);
        others
            .find(|other| is_short(other) && ecma::is_match(pattern, other) == Some(true))
            .unwrap_or(text)
            .into()
    }

    /// What we made up in `value`, which stands for the argument `name`.
    pub(super) fn invented(&self, value: &Value, name: &str) -> Invented {
        let inner = match value {
            Value::Object(members) => members.iter().map(|(name, it)| self.invented(it, name)).max(),
            Value::Array(items) => items.iter().map(|item| self.invented(item, name)).max(),
            Value::Null | Value::Bool(_) => None,
            _ if self.known.for_argument(self.operation, name).iter().any(|it| is_same(it, value)) => None,
            _ if declares(&self.operation.schema, &["const", "enum"], value) => None,
            _ if self.operation.is_reference(name) || Name::of(name).is_id() => Some(Invented::Id),
            _ if declares(&self.operation.schema, &["default", "examples"], value) => None,
            _ => Some(Invented::Value),
        };
        inner.unwrap_or(Invented::Nothing)
    }
}

/// Whether `schema` takes a string or a number of our choice.
pub(super) fn is_free(schema: &Value) -> bool {
    matches!(schema["type"].as_str(), Some("string" | "integer" | "number"))
        && schema.get("enum").is_none()
        && schema.get("const").is_none()
}

/// `value` in the type that `schema` wants, if it then fits.
fn converted(value: &Value, schema: &Value) -> Option<Value> {
    let converted = match (value, schema["type"] == "string") {
        (Value::Number(number), true) => number.to_string().into(),
        (Value::String(text), false) => text.parse::<u64>().ok()?.into(),
        _ => value.clone(),
    };
    let is_bounded = ["pattern", "minLength", "maxLength", "minimum", "maximum", "exclusiveMinimum"]
        .iter()
        .any(|keyword| schema.get(keyword).is_some());
    let fits = !is_bounded || json_schema::violation(schema, &converted) == Validation::Valid;
    fits.then_some(converted)
}

/// Whether one of `keywords`, anywhere in `schema`, gives `value`.
fn declares(schema: &Value, keywords: &[&str], value: &Value) -> bool {
    json_schema::subschemas(schema).iter().any(|(_, inner)| {
        let mut given = keywords.iter().filter_map(|keyword| inner.get(keyword));
        given.any(|given| given == value || given.as_array().is_some_and(|list| list.contains(value)))
    })
}
