//! Calls that differ from the plainest in one value each, and together cover a schema.

use serde_json::{Map, Value, json};

use super::{Arguments, Generator, Invented, names::words, plain::is_free};
use crate::peer::client::sample;

const MAX_READS: usize = 32;
/// Each may leave something behind.
const MAX_WRITES: usize = 12;
const MAX_LARGE: usize = 2;
/// Bounds on the work that a wide or recursive schema makes.
const MAX_PROPERTIES: usize = 40;
const MAX_CHOICES: usize = 64;
const MAX_DEPTH: usize = 3;
const MAX_STEPS: usize = 3_000;

/// As days it overflows a date, and as a length it does not exhaust the machine.
const LARGE: f64 = 5e6;
/// A bound beyond this is a large number.
const MODEST_TO_READ: f64 = 1_000.0;
const MODEST_TO_WRITE: f64 = 100.0;
const NON_ASCII: &str = "Zoë 日本語 🙂";
/// A high value for these only makes us wait.
const WAITS: [&str; 12] = [
    "second",
    "sec",
    "ms",
    "millisecond",
    "minute",
    "duration",
    "delay",
    "timeout",
    "wait",
    "sleep",
    "interval",
    "step",
];

impl Generator<'_> {
    /// Whether the tool may get anything but the plain call.
    pub fn may_vary(&self) -> bool {
        !(self.operation.is_destructive || self.operation.may_write && self.given.is_some())
    }

    /// The same for the same schema and known values. Each says what was invented in the value that it changes.
    pub fn variations(&self, plain: &Value) -> Vec<Arguments> {
        let operation = self.operation;
        if !self.may_vary() {
            return Vec::new();
        }
        let limit = if operation.may_write { MAX_WRITES } else { MAX_READS };
        let arms = sample::arms(&operation.schema, &operation.schema);
        let mut groups = Vec::new();
        for (position, arm) in
            arms.iter().enumerate().take(if self.given.is_some() { 1 } else { MAX_CHOICES })
        {
            let base = if position == 0 { plain.clone() } else { self.sample(arm, "") };
            let mut group = vec![self.choice(base.clone(), "")];
            group.extend(self.with_each_member(arm, &base, 0));
            groups.push(group);
        }
        let mut chosen: Vec<Arguments> = Vec::new();
        for next in interleaved(groups) {
            let is_new = next.value != *plain && chosen.iter().all(|it| it.value != next.value);
            if chosen.len() < limit - 1 && is_new && next.value.is_object() && operation.takes(&next.value) {
                chosen.push(next);
            }
        }
        chosen.extend(arms.first().and_then(|arm| self.with_every_optional(arm, plain)));
        if operation.makes_things() {
            self.give_own_names(&mut chosen, plain);
        }
        chosen
    }

    /// For a read-only tool: a large number where its schema allows one.
    pub fn large_numbers(&self, plain: &Value) -> Vec<Arguments> {
        if self.operation.may_write {
            return Vec::new();
        }
        let root = &self.operation.schema;
        let mut calls = Vec::new();
        for (name, schema) in self.properties(root, 0) {
            let arms = sample::arms(root, schema);
            let is_open = |arm: &&Value| {
                is_free(arm)
                    && arm["type"] != "string"
                    && upper_bound(arm).is_none_or(|it| it > MODEST_TO_READ)
            };
            if let Some(arm) = arms.iter().find(is_open)
                && !is_wait(name)
                && !self.operation.is_reference(name)
            {
                let value = with(plain, name, sample::number(arm, true, LARGE));
                calls.extend(self.operation.takes(&value).then_some(Arguments::new(value, Invented::Value)));
            }
        }
        calls.truncate(MAX_LARGE);
        calls
    }

    /// The properties that may be varied.
    fn properties<'s>(
        &self,
        schema: &'s Value,
        depth: usize,
    ) -> impl Iterator<Item = (&'s String, &'s Value)> {
        let given = self.given.filter(|_| depth == 0);
        let all = schema["properties"].as_object().into_iter().flatten().take(MAX_PROPERTIES);
        all.filter(move |(name, _)| given.is_none_or(|given| given.get(name).is_none()))
    }

    /// `base` with each choice for each of its members. The members take turns, so a limit is fair to all.
    fn with_each_member(&self, schema: &Value, base: &Value, depth: usize) -> Vec<Arguments> {
        let mut groups = Vec::new();
        for (name, field) in self.properties(schema, depth) {
            let mut choices = self.choices(field, name, depth + 1);
            choices.retain(|choice| base.get(name) != Some(&choice.value));
            for choice in &mut choices {
                choice.value = with(base, name, choice.value.take());
            }
            groups.push(choices);
        }
        interleaved(groups)
    }

    fn with_every_optional(&self, schema: &Value, plain: &Value) -> Option<Arguments> {
        let (mut value, mut invented, mut count) = (plain.clone(), Invented::Nothing, 0);
        for (name, field) in self.properties(schema, 0).filter(|(name, _)| plain.get(name).is_none()) {
            if let Some(choice) = self.choices(field, name, 1).into_iter().next() {
                (value, invented, count) =
                    (with(&value, name, choice.value), invented.max(choice.invented), count + 1);
            }
        }
        (count > 1 && self.operation.takes(&value)).then_some(Arguments {
            value,
            invented,
            changes_several: true,
        })
    }

    /// Values for one member: the plainest, then each arm's, then their edges.
    fn choices(&self, schema: &Value, name: &str, depth: usize) -> Vec<Arguments> {
        if self.steps.get() > MAX_STEPS {
            return Vec::new();
        }
        let arms = sample::arms(&self.operation.schema, schema);
        if self.operation.may_write && arms.iter().any(|arm| arm["type"] == "boolean") {
            // Nothing says which way round `force` or `dry_run` is the safe one.
            let default = schema.get("default").filter(|default| default.is_boolean());
            return default.map(|default| self.choice(default.clone(), name)).into_iter().collect();
        }
        let mut choices = vec![self.choice(self.sample(schema, name), name)];
        choices.extend(interleaved(arms.iter().map(|arm| self.choices_in(arm, name, depth)).collect()));
        let mut distinct: Vec<Arguments> = Vec::new();
        for choice in choices {
            if distinct.len() < MAX_CHOICES && distinct.iter().all(|it| it.value != choice.value) {
                distinct.push(choice);
            }
        }
        distinct
    }

    fn choices_in(&self, arm: &Value, name: &str, depth: usize) -> Vec<Arguments> {
        let plain = self.sample(arm, name);
        let mut choices = vec![self.choice(plain.clone(), name)];
        let values = match arm["type"].as_str() {
            _ if arm["enum"].is_array() => {
                arm["enum"].as_array().into_iter().flatten().take(MAX_CHOICES).cloned().collect()
            }
            Some("boolean") => vec![false.into(), true.into()],
            _ if is_free(arm) => self.scalars(arm, name),
            _ if depth >= MAX_DEPTH => Vec::new(),
            Some("array") => {
                choices.extend(self.lists(arm, name, depth));
                Vec::new()
            }
            _ if plain.is_object() => {
                choices.extend(self.with_each_member(arm, &plain, depth));
                Vec::new()
            }
            _ => Vec::new(),
        };
        choices.extend(values.into_iter().map(|value| self.choice(value, name)));
        choices
    }

    fn scalars(&self, schema: &Value, name: &str) -> Vec<Value> {
        let operation = self.operation;
        let is_id =
            if operation.may_write { operation.is_identifying(name) } else { operation.is_reference(name) };
        let mut values = if operation.may_write { Vec::new() } else { self.existing(name, schema) };
        if is_id && !operation.may_write {
            values.extend(self.known.guesses_for(operation, name).into_iter().take(3).cloned());
            values.push(self.unused_id(schema));
        }
        if operation.is_reference(name) || is_id && schema["type"] != "string" {
            return values;
        }
        if schema["type"] == "string" {
            values.truncate(2);
            values.extend(self.texts(schema));
        } else {
            values.extend(self.numbers(schema, name));
        }
        values
    }

    fn texts(&self, schema: &Value) -> Vec<Value> {
        if schema.get("format").is_some() {
            return Vec::new();
        }
        if self.operation.may_write {
            return vec![format!("{} {NON_ASCII}", self.marker()).into()];
        }
        let longest = schema["maxLength"].as_u64().filter(|length| *length as f64 <= MODEST_TO_READ);
        let longest = longest.map(|length| "x".repeat(length as usize));
        [NON_ASCII.to_owned(), String::new()].into_iter().chain(longest).map(Value::from).collect()
    }

    fn numbers(&self, schema: &Value, name: &str) -> Vec<Value> {
        let may_write = self.operation.may_write;
        let lower = schema["minimum"].as_f64().or(schema["exclusiveMinimum"].as_f64());
        let upper = upper_bound(schema).filter(|_| !is_wait(name));
        let modest = if may_write { MODEST_TO_WRITE } else { MODEST_TO_READ };
        let edges = [lower, upper, (!may_write).then_some(0.0)].into_iter().flatten();
        let edges = edges.filter(|edge| edge.abs() <= modest);
        edges.map(|edge| sample::number(schema, schema["type"] == "integer", edge)).collect()
    }

    fn lists(&self, schema: &Value, name: &str, depth: usize) -> Vec<Arguments> {
        let mut lists = Vec::new();
        // To a tool that writes, no ids may mean all of them.
        if !(self.operation.may_write && self.operation.is_identifying(name)) {
            lists.push(self.choice(json!([]), name));
        }
        let items = self.choices(&schema["items"], name, depth + 1);
        if let [first, second, ..] = &items[..] {
            let invented = first.invented.max(second.invented);
            lists.push(Arguments::new(json!([first.value, second.value]), invented));
        }
        lists.extend(items.into_iter().map(|item| Arguments { value: json!([item.value]), ..item }));
        lists
    }

    /// Without this, all calls but the first would get "already exists".
    fn give_own_names(&self, calls: &mut [Arguments], plain: &Value) {
        let marker = self.marker();
        for (position, call) in calls.iter_mut().enumerate() {
            let mut renamed = call.value.clone();
            for (name, value) in renamed.as_object_mut().into_iter().flatten() {
                if *value == *marker && plain[name] == *marker && !self.operation.is_reference(name) {
                    *value = format!("{marker}-{}", position + 2).into();
                }
            }
            if self.operation.takes(&renamed) {
                call.value = renamed;
            }
        }
    }

    fn choice(&self, value: Value, name: &str) -> Arguments {
        self.steps.update(|steps| steps + 1);
        let invented = self.invented(&value, name);
        Arguments::new(value, invented)
    }
}

fn upper_bound(schema: &Value) -> Option<f64> {
    schema["maximum"].as_f64().or(schema["exclusiveMaximum"].as_f64())
}

fn is_wait(name: &str) -> bool {
    words(name).iter().any(|word| WAITS.contains(&&**word))
}

fn with(object: &Value, name: &str, value: Value) -> Value {
    let mut members: Map<String, Value> = object.as_object().cloned().unwrap_or_default();
    members.insert(name.to_owned(), value);
    Value::Object(members)
}

/// The first of each group, then the second of each, and so on.
fn interleaved(groups: Vec<Vec<Arguments>>) -> Vec<Arguments> {
    let mut numbered: Vec<_> = groups.into_iter().flat_map(|group| group.into_iter().enumerate()).collect();
    numbered.sort_by_key(|(position, _)| *position);
    numbered.into_iter().map(|(_, arguments)| arguments).take(MAX_CHOICES * 4).collect()
}
