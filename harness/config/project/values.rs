//! Turns TOML values into a flag's values, or into a tool's JSON arguments.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, ArgAction, ValueHint};
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::flags::{self, COMMAND};
use super::setting::pair_separator;
use crate::config::{
    ConfigError,
    source::{Result, Source},
    variables::Variables,
};

/// A refused value of this length may be a secret, so it is cut from the parser's message.
const SECRET_LENGTH: usize = 8;

pub(super) type Item<'a> = Spanned<DeValue<'a>>;

/// What is under `[tools]`.
#[derive(Default)]
pub(super) struct ToolSettings {
    pub arguments: BTreeMap<String, Value>,
    pub allowed: Vec<String>,
}

pub(super) struct ValueReader<'a> {
    pub source: &'a Source,
    pub variables: Variables<'a>,
}

impl ValueReader<'_> {
    /// One value for each time that the flag is to be given.
    pub fn flag_values(&mut self, flag: &Arg, name: &str, item: &Item<'_>) -> Result<Vec<OsString>> {
        if name == COMMAND {
            return self.command(item);
        }
        if !flag.get_action().takes_values() {
            let times = match (item.get_ref(), flag.get_action()) {
                (DeValue::Boolean(on), _) => Some(u8::from(*on)),
                (DeValue::Integer(count), ArgAction::Count) => count.as_str().parse().ok(),
                _ => None,
            };
            let times = times.ok_or_else(|| self.error(item, format!("`{name}` takes true or false")))?;
            return Ok(vec![OsString::new(); times.into()]);
        }
        let mut texts = Vec::new();
        match (item.get_ref(), pair_separator(name)) {
            (DeValue::Table(pairs), Some(separator)) => {
                for (key, value) in pairs {
                    texts.push((format!("{}{separator}{}", key.get_ref(), self.scalar(value)?), value));
                }
            }
            (DeValue::Table(_), None) => texts.push((self.json(item)?.to_string(), item)),
            (DeValue::Array(items), _) => {
                for item in items.iter() {
                    texts.push((self.scalar(item)?, item));
                }
            }
            _ => texts.push((self.scalar(item)?, item)),
        }
        if texts.len() > 1 && !matches!(flag.get_action(), ArgAction::Append) {
            return Err(self.error(item, format!("`{name}` takes one value, not a list")));
        }
        texts.iter().map(|(text, item)| self.checked(flag, name, text, item)).collect()
    }

    fn checked(&self, flag: &Arg, name: &str, text: &str, item: &Item<'_>) -> Result<OsString> {
        let is_path =
            matches!(flag.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath);
        let value: OsString = match self.source.path.parent() {
            Some(folder) if is_path && !matches!(text, "" | "-") => folder.join(Path::new(text)).into(),
            _ => text.into(),
        };
        let Some(reason) = flags::refusal(flag, &value) else { return Ok(value) };
        let reason = match pair_separator(name) {
            Some(separator) => format!("expected NAME{separator}VALUE, with a valid name and value"),
            None if text.len() >= SECRET_LENGTH => reason.replace(text, "…"),
            None => reason,
        };
        Err(self.error(item, format!("invalid `{name}`: {reason}")))
    }

    /// A string is split before it is expanded, so a variable's value stays one word.
    fn command(&mut self, item: &Item<'_>) -> Result<Vec<OsString>> {
        let words: Vec<String> = match item.get_ref() {
            DeValue::Array(words) => words.iter().map(|word| self.scalar(word)).collect::<Result<_>>()?,
            DeValue::String(line) => crate::os::split_command(line)
                .ok_or_else(|| self.error(item, "`command` has an unclosed quote"))?
                .iter()
                .map(|word| self.expand(word, item))
                .collect::<Result<_>>()?,
            _ => return Err(self.error(item, "`command` takes a list of words, or a string")),
        };
        if words.first().is_none_or(String::is_empty) {
            return Err(self.error(item, "`command` is empty"));
        }
        Ok(words.into_iter().map(OsString::from).collect())
    }

    pub fn tools(&mut self, tools: &DeTable<'_>) -> Result<ToolSettings> {
        let mut settings = ToolSettings::default();
        for (tool, item) in tools {
            let tool = tool.get_ref().to_string();
            let shape = format!("expected [tools.{tool:?}] with `arguments = {{ … }}`");
            let table = item.get_ref().as_table().ok_or_else(|| self.error(item, &shape))?;
            if table.is_empty() {
                settings.arguments.insert(tool.clone(), Value::Object(serde_json::Map::new()));
            }
            for (key, item) in table {
                flags::check_key(self.source, key, ["allow", "arguments"])?;
                if flags::normalize(key.get_ref()) == "arguments" {
                    settings.arguments.insert(tool.clone(), self.arguments(item, &shape)?);
                } else if item
                    .get_ref()
                    .as_bool()
                    .ok_or_else(|| self.error(item, "`allow` takes true or false"))?
                {
                    settings.allowed.push(tool.clone());
                }
            }
        }
        Ok(settings)
    }

    fn arguments(&mut self, item: &Item<'_>, shape: &str) -> Result<Value> {
        // JSON text is the only way to write a null.
        let arguments = match self.json(item)? {
            Value::String(text) => serde_json::from_str(&text)
                .map_err(|error| self.error(item, format!("`arguments` is not JSON: {error}")))?,
            value => value,
        };
        if arguments.is_object() { Ok(arguments) } else { Err(self.error(item, shape)) }
    }

    fn scalar(&mut self, item: &Item<'_>) -> Result<String> {
        match self.json(item)? {
            Value::String(text) => Ok(text),
            Value::Array(_) | Value::Object(_) => {
                Err(self.error(item, "expected a string, a number or a boolean"))
            }
            other => Ok(other.to_string()),
        }
    }

    fn json(&mut self, item: &Item<'_>) -> Result<Value> {
        Ok(match item.get_ref() {
            DeValue::String(text) => self.expand(text, item)?.into(),
            DeValue::Boolean(boolean) => (*boolean).into(),
            // A revision such as 2025-11-25 is a date to TOML when it is not quoted.
            DeValue::Datetime(date) => date.to_string().into(),
            DeValue::Integer(_) | DeValue::Float(_) => {
                serde_json::Number::deserialize(ValueDeserializer::from(item.clone()))
                    .map_err(|_| self.error(item, "the number is out of range"))?
                    .into()
            }
            DeValue::Array(items) => items.iter().map(|item| self.json(item)).collect::<Result<_>>()?,
            DeValue::Table(table) => table
                .iter()
                .map(|(key, item)| Ok((key.get_ref().to_string(), self.json(item)?)))
                .collect::<Result<_>>()?,
        })
    }

    fn expand(&mut self, text: &str, item: &Item<'_>) -> Result<String> {
        self.variables.expand(text).map_err(|cause| self.error(item, cause))
    }

    fn error(&self, item: &Item<'_>, cause: impl Into<String>) -> ConfigError {
        self.source.error_at(item.span().start, cause)
    }
}
