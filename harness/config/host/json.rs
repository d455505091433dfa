//! JSON with comments, read so that every value knows its line.

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};

use crate::config::{
    ConfigError,
    source::{Result, Source},
};

/// Takes comments and trailing commas, and nothing else that no host would take.
pub(super) fn parse(source: &Source) -> Result<Value<'_>> {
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
    jsonc_parser::parse_to_ast(&source.text, &CollectOptions::default(), &options)
        .map_err(|error| source.error_at(error.range().start, format!("invalid JSON: {}", error.kind())))?
        .value
        .ok_or_else(|| source.error("is empty; it should list servers under `mcpServers` or `servers`"))
}

#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    source: &'a Source,
    value: &'a Value<'a>,
    /// The nearest member name, which errors use instead of the value.
    label: &'a str,
}

impl<'a> Node<'a> {
    pub fn root(source: &'a Source, value: &'a Value<'a>) -> Self {
        Self { source, value, label: "the file" }
    }

    pub fn line(&self) -> usize {
        self.source.line_of(self.value.start())
    }

    pub fn error(&self, cause: impl Into<String>) -> ConfigError {
        self.source.error_at(self.value.start(), cause)
    }

    pub fn expected(&self, what: &str) -> ConfigError {
        self.error(format!("{}: expected {what}", self.label))
    }

    pub fn is_object(&self) -> bool {
        self.value.as_object().is_some()
    }

    pub fn is_list(&self) -> bool {
        self.value.as_array().is_some()
    }

    /// An object's members, without those that are null.
    pub fn members(&self) -> Result<Vec<(&'a str, Self)>> {
        let object = self.value.as_object().ok_or_else(|| self.expected("an object"))?;
        let present = object.properties.iter().filter(|member| member.value.as_null_keyword().is_none());
        Ok(present
            .map(|member| {
                let label = member.name.as_str();
                (label, Self { value: &member.value, label, ..*self })
            })
            .collect())
    }

    /// The member called `name`, in any letter case.
    pub fn member(&self, name: &str) -> Result<Option<Self>> {
        let members = self.members()?.into_iter();
        let mut found = members.filter(|(label, _)| label.eq_ignore_ascii_case(name));
        match (found.next(), found.next()) {
            (Some((_, first)), Some((_, second))) => {
                Err(second.error(format!("`{name}` is already given on line {}", first.line())))
            }
            (only, _) => Ok(only.map(|(_, node)| node)),
        }
    }

    pub fn items(&self) -> Result<Vec<Self>> {
        let array = self.value.as_array().ok_or_else(|| self.expected("a list"))?;
        Ok(array.elements.iter().map(|value| Self { value, ..*self }).collect())
    }

    /// The members of a map, or the items of a list under their `name`.
    pub fn named_items(&self) -> Result<Vec<(String, Self)>> {
        if !self.is_list() {
            let members = self.members()?.into_iter();
            return Ok(members.map(|(name, node)| (name.to_owned(), node)).collect());
        }
        let named = |item: Self| match item.member("name")? {
            Some(name) => Ok((name.text()?, item)),
            None => Err(item.expected("a `name` in each entry of the list")),
        };
        self.items()?.into_iter().map(named).collect()
    }

    /// A string, or a number or boolean as it is written.
    pub fn text(&self) -> Result<String> {
        match self.value {
            Value::StringLit(string) => Ok(string.value.to_string()),
            Value::NumberLit(number) => Ok(number.value.to_owned()),
            Value::BooleanLit(boolean) => Ok(boolean.value.to_string()),
            _ => Err(self.expected("a string")),
        }
    }

    pub fn boolean(&self) -> Result<bool> {
        let parsed = self.text().ok().and_then(|text| text.to_lowercase().parse().ok());
        parsed.ok_or_else(|| self.expected("true or false"))
    }
}
