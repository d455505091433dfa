//! Arguments that differ from request to request: `${name}` takes each value that `vary` gives it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::plan::UNIQUE;
use crate::{case::template::as_text, patterns::regex};

const MAX_VARIANTS: usize = 10_000;
const MAX_BYTES: usize = 64 << 20;
/// The variable that is a different number in every request.
pub const UNIQUE_NAME: &str = "unique";
/// A prime above `MAX_VARIANTS`: steps of it visit every combination, and change several variables at once.
const STRIDE: usize = 1_000_003;

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| regex(r"\$\$\{|\$\{([^}]*)\}"));

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a variable is a list, or a range such as { from: 1, to: 50 }"
)]
pub enum Values {
    List(Vec<Value>),
    Range { from: i64, to: i64 },
}

impl Values {
    fn count(&self) -> usize {
        match self {
            Self::List(values) => values.len(),
            Self::Range { from, to } if from > to => 0,
            Self::Range { from, to } => (to.abs_diff(*from) as usize).saturating_add(1),
        }
    }

    fn get(&self, index: usize) -> Value {
        match self {
            Self::List(values) => values[index].clone(),
            Self::Range { from, .. } => from.wrapping_add(index as i64).into(),
        }
    }
}

pub type Varied = BTreeMap<String, Values>;

/// How many combinations the variables have.
pub fn check(variables: &Varied) -> Result<usize, String> {
    if let Some((name, _)) =
        variables.iter().find(|(name, values)| values.count() == 0 || *name == UNIQUE_NAME)
    {
        return Err(format!(
            "the variable `{name}` {}",
            if name == UNIQUE_NAME { "is built in" } else { "has no value" }
        ));
    }
    Ok(combinations(variables))
}

pub fn combinations(variables: &Varied) -> usize {
    variables.values().fold(1usize, |count, values| count.saturating_mul(values.count()))
}

/// The values that the variables have at this turn.
pub fn combination(variables: &Varied, turn: u64) -> impl Iterator<Item = (&str, Value)> {
    let mut rest = (u128::from(turn) * STRIDE as u128 % combinations(variables) as u128) as usize;
    variables.iter().map(move |(name, values)| {
        let value = values.get(rest % values.count());
        rest /= values.count();
        (name.as_str(), value)
    })
}

/// `params` with every combination of the variables' values.
pub fn expand(params: &Value, variables: &Varied) -> Result<Vec<Value>, String> {
    let count = check(variables)?;
    if count > MAX_VARIANTS {
        return Err(format!("`vary` makes more than {MAX_VARIANTS} combinations; ${{unique}} never repeats"));
    }
    let (mut variants, mut bytes) = (Vec::new(), 0);
    for step in 0..count {
        let mut binding =
            Binding { values: combination(variables, step as u64).collect(), ..Binding::default() };
        let variant = binding.fill(params);
        binding.check()?;
        bytes += variant.to_string().len();
        if bytes > MAX_BYTES {
            return Err("the combinations of `vary` take more than 64 MiB".to_owned());
        }
        variants.push(variant);
    }
    Ok(variants)
}

pub fn unused(name: &str) -> String {
    format!("the variable `{name}` is not used; write \"${{{name}}}\" where it belongs")
}

/// Fills in `${unique}`, and leaves any other reference as it is.
pub fn with_unique(value: &Value) -> Value {
    Binding::default().fill(value)
}

#[derive(Default)]
struct Binding<'a> {
    values: BTreeMap<&'a str, Value>,
    used: BTreeSet<String>,
}

impl Binding<'_> {
    fn look_up(&mut self, name: &str) -> Option<Value> {
        if name == UNIQUE_NAME {
            return Some(UNIQUE.into());
        }
        self.used.insert(name.to_owned());
        self.values.get(name).cloned()
    }

    /// A reference that is a whole string keeps its value's type.
    fn fill(&mut self, template: &Value) -> Value {
        match template {
            Value::Array(items) => items.iter().map(|item| self.fill(item)).collect(),
            Value::Object(members) => {
                members.iter().map(|(name, member)| (name.clone(), self.fill(member))).collect()
            }
            Value::String(text) => {
                let whole = REFERENCE.captures(text).filter(|found| found[0].len() == text.len());
                whole.and_then(|found| self.look_up(found.get(1)?.as_str())).unwrap_or_else(|| {
                    let replacement = |found: &Captures| match found.get(1) {
                        Some(name) => {
                            self.look_up(name.as_str()).map_or(found[0].to_owned(), |value| as_text(&value))
                        }
                        None => "${".to_owned(),
                    };
                    REFERENCE.replace_all(text, replacement).into()
                })
            }
            other => other.clone(),
        }
    }

    fn check(&self) -> Result<(), String> {
        if let Some(unknown) = self.used.iter().find(|name| !self.values.contains_key(name.as_str())) {
            return Err(format!("`${{{unknown}}}` is not under `vary`; write `$${{` for a literal `${{`"));
        }
        match self.values.keys().find(|name| !self.used.contains(**name)) {
            Some(name) => Err(unused(name)),
            None => Ok(()),
        }
    }
}
