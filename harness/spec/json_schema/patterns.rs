//! `pattern` and `patternProperties`. The validator's own engine is not that of ECMA-262, so the
//! matches are found beforehand, and the schema is rewritten to look them up.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use jsonschema::{Keyword, ValidationError};
use serde_json::Value;

use super::{NAME_SCHEMAS, ecma};

/// What `pattern` is called in the rewritten schema.
pub const KEYWORD: &str = "x-ecma-pattern";
/// For all the patterns of one validation.
const TIME_LIMIT: Duration = Duration::from_secs(3);

/// The strings and member names that each pattern may be applied to.
pub type Uses<'a> = BTreeMap<&'a str, HashSet<String>>;

pub struct Matches {
    /// A pattern that could not be evaluated has no entry.
    by_pattern: HashMap<String, Arc<HashSet<String>>>,
    /// Patterns that were needed, and could not be evaluated.
    pub undecided: Vec<String>,
}

impl Matches {
    pub fn find(uses: Uses) -> Self {
        let deadline = Instant::now() + TIME_LIMIT;
        let mut matches = Self { by_pattern: HashMap::new(), undecided: Vec::new() };
        for (pattern, texts) in uses {
            let matched = if Instant::now() < deadline { ecma::matching(pattern, texts) } else { None };
            match matched {
                Some(matched) => _ = matches.by_pattern.insert(pattern.to_owned(), Arc::new(matched)),
                None => matches.undecided.push(pattern.to_owned()),
            }
        }
        matches
    }

    /// Renames `pattern` to `KEYWORD`, and makes each key of `patternProperties` a list of the names that
    /// it matches. A `$ref` can make a schema of any object, so only data is left alone.
    pub fn rewrite(&self, schema: &mut Value) {
        let members = match schema {
            Value::Object(members) => members,
            Value::Array(items) => return items.iter_mut().for_each(|item| self.rewrite(item)),
            _ => return,
        };
        for (keyword, value) in members.iter_mut() {
            match (keyword.as_str(), value) {
                ("const" | "enum", _) => {}
                (keyword, Value::Object(named)) if NAME_SCHEMAS.contains(&keyword) => {
                    named.values_mut().for_each(|inner| self.rewrite(inner));
                }
                (_, inner) => self.rewrite(inner),
            }
        }
        if members.get("pattern").is_some_and(Value::is_string) {
            let pattern = members.remove("pattern").unwrap_or_default();
            members.insert(KEYWORD.to_owned(), pattern);
        }
        if let Some(Value::Object(by_pattern)) = members.get_mut("patternProperties") {
            let numbered = std::mem::take(by_pattern).into_iter().enumerate();
            by_pattern.extend(numbered.map(|(index, (pattern, inner))| (self.names(&pattern, index), inner)));
        }
    }

    /// A regular expression for just the names that `pattern` matched. Its first alternative matches
    /// nothing, and keeps apart two keys that matched the same names.
    fn names(&self, pattern: &str, index: usize) -> String {
        let mut alternatives = vec![format!("{index}^")];
        if let Some(matched) = self.by_pattern.get(pattern) {
            alternatives.extend(matched.iter().map(|name| regex::escape(name)));
        }
        format!("^(?:{})$", alternatives.join("|"))
    }

    /// The check for a `KEYWORD` with this value.
    pub fn keyword(&self, pattern: &Value) -> Box<dyn for<'i> Keyword<'i>> {
        let matched = pattern.as_str().and_then(|pattern| self.by_pattern.get(pattern)).cloned();
        Box::new(Lookup { pattern: pattern.clone(), matched })
    }
}

/// A location in the rewritten schema, without what depends on the instance: a key of
/// `patternProperties` becomes its position.
pub fn original_location(location: &str) -> String {
    let steps = location.split('/').map(|step| {
        match step.strip_prefix("^(?:").and_then(|rest| rest.split_once('^')) {
            Some((index, _)) => index,
            None if step == KEYWORD => "pattern",
            None => step,
        }
    });
    steps.collect::<Vec<_>>().join("/")
}

struct Lookup {
    pattern: Value,
    /// `None` takes any text.
    matched: Option<Arc<HashSet<String>>>,
}

impl<'i> Keyword<'i> for Lookup {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(instance) {
            return Ok(());
        }
        Err(ValidationError::custom(format!("does not match {}", self.pattern)))
    }

    fn is_valid(&self, instance: &'i Value) -> bool {
        match (instance.as_str(), &self.matched) {
            (Some(text), Some(matched)) => matched.contains(text),
            _ => true,
        }
    }
}
