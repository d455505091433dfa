//! JSON with comments, TOML and YAML, read into one tree in which every value knows its place.

use std::fmt;

use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::UserMessageFormatter;
use toml::de::{DeTable, DeValue};

use crate::config::{
    ConfigError,
    source::{Result, Source},
};

pub(super) struct Tree {
    pub offset: usize,
    pub value: Value,
}

pub(super) enum Value {
    Null,
    /// A string, a number or a boolean.
    Text(String),
    List(Vec<Tree>),
    Object(Vec<(String, Tree)>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Json,
    Toml,
    Yaml,
}

impl Format {
    pub fn of(source: &Source) -> Self {
        match source.path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("toml") => Self::Toml,
            Some("yaml" | "yml") => Self::Yaml,
            _ => Self::Json,
        }
    }
}

pub(super) fn parse(source: &Source) -> Result<Tree> {
    let tree = match Format::of(source) {
        Format::Json => parse_json(source)?,
        Format::Toml => Tree { offset: 0, value: from_table(source.toml()?.get_ref()) },
        Format::Yaml => parse_yaml(source)?,
    };
    match tree.value {
        Value::Null => Err(source.error("is empty; it should list servers")),
        _ => Ok(tree),
    }
}

/// Takes comments and trailing commas, and nothing else that no host would take.
fn parse_json(source: &Source) -> Result<Tree> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let parsed = jsonc_parser::parse_to_ast(&source.text, &CollectOptions::default(), &options)
        .map_err(|error| source.error_at(error.range().start, format!("invalid JSON: {}", error.kind())))?;
    Ok(parsed.value.as_ref().map_or(Tree { offset: 0, value: Value::Null }, from_json))
}

fn from_json(json: &ast::Value) -> Tree {
    let value = match json {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::StringLit(string) => Value::Text(string.value.to_string()),
        ast::Value::NumberLit(number) => Value::Text(number.value.to_owned()),
        ast::Value::BooleanLit(boolean) => Value::Text(boolean.value.to_string()),
        ast::Value::Array(array) => Value::List(array.elements.iter().map(from_json).collect()),
        ast::Value::Object(object) => {
            let members = object.properties.iter();
            Value::Object(members.map(|it| (it.name.as_str().to_owned(), from_json(&it.value))).collect())
        }
    };
    Tree { offset: json.start(), value }
}

fn from_table(table: &DeTable) -> Value {
    let mut members: Vec<_> =
        table.iter().map(|(name, value)| (name.get_ref().to_string(), from_toml(value))).collect();
    members.sort_by_key(|(_, tree)| tree.offset);
    Value::Object(members)
}

fn from_toml(toml: &toml::Spanned<DeValue>) -> Tree {
    let value = match toml.get_ref() {
        DeValue::String(string) => Value::Text(string.to_string()),
        DeValue::Integer(number) => Value::Text(number.to_string()),
        DeValue::Float(number) => Value::Text(number.to_string()),
        DeValue::Boolean(boolean) => Value::Text(boolean.to_string()),
        DeValue::Datetime(time) => Value::Text(time.to_string()),
        DeValue::Array(items) => Value::List(items.iter().map(from_toml).collect()),
        DeValue::Table(table) => from_table(table),
    };
    Tree { offset: toml.span().start, value }
}

fn parse_yaml(source: &Source) -> Result<Tree> {
    let options = serde_saphyr::options! { strict_booleans: true, emit_comments: false };
    serde_saphyr::from_str_with_options(&source.text, options).map_err(|error| {
        // The snippet may hold a secret.
        let error = error.without_snippet();
        let line = error.location().map(|location| location.line() as usize);
        ConfigError {
            line,
            ..source.error(format!("invalid YAML: {}", error.render_with_formatter(&UserMessageFormatter)))
        }
    })
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let spanned = serde_saphyr::Spanned::<Value>::deserialize(deserializer)?;
        let offset = spanned.referenced.span().byte_offset().unwrap_or(0) as usize;
        Ok(Self { offset, value: spanned.value })
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

type Visited<E> = std::result::Result<Value, E>;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("any value")
    }

    fn visit_bool<E>(self, value: bool) -> Visited<E> {
        Ok(Value::Text(value.to_string()))
    }

    fn visit_i64<E>(self, value: i64) -> Visited<E> {
        Ok(Value::Text(value.to_string()))
    }

    fn visit_u64<E>(self, value: u64) -> Visited<E> {
        Ok(Value::Text(value.to_string()))
    }

    fn visit_f64<E>(self, value: f64) -> Visited<E> {
        Ok(Value::Text(value.to_string()))
    }

    fn visit_str<E>(self, value: &str) -> Visited<E> {
        Ok(Value::Text(value.to_string()))
    }

    fn visit_unit<E>(self) -> Visited<E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Visited<A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element()? {
            items.push(item);
        }
        Ok(Value::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Visited<A::Error> {
        let mut members = Vec::new();
        while let Some(member) = access.next_entry()? {
            members.push(member);
        }
        Ok(Value::Object(members))
    }
}
