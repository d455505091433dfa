//! Turns real messages into the case language, so that they replay as themselves and hold no secret.

use std::{
    collections::{HashMap, VecDeque},
    ops::Range,
    sync::LazyLock,
};

use regex::Regex;
use serde_json::{Map, Value, json};

use super::given_ids::GivenIds;
use crate::{
    case::{ids, template::operator_name, volatile},
    patterns::regex,
    redact::{Secrets, is_secret_member},
};

const MAX_ORIGINS: usize = 4_096;
const MAX_HANDLE_BYTES: usize = 16 << 10;
/// A shorter value may equal a handle by chance.
const MIN_HANDLE_BYTES: usize = 8;
/// Longer text, such as an image, is expected by its digest.
const MAX_TEXT_BYTES: usize = 64 << 10;

static HANDLE_MEMBER: LazyLock<Regex> =
    LazyLock::new(|| regex("(?i)cursor$|^(?:requestState|taskId)$|page_?token$"));

/// Remembers where volatile values came from, so it must see a conversation's messages in order.
pub struct Transcriber {
    secrets: Secrets,
    /// The variable that holds a value of the server's; `None` for one that the client made up.
    origins: HashMap<String, Option<String>>,
    oldest_first: VecDeque<String>,
    ids: GivenIds,
    /// A secret was too long, or one too many, to be masked.
    pub has_missed_secret: bool,
}

impl Transcriber {
    pub fn new(secrets: Secrets) -> Self {
        Self {
            secrets,
            origins: HashMap::new(),
            oldest_first: VecDeque::new(),
            ids: GivenIds::default(),
            has_missed_secret: false,
        }
    }

    /// One that knows the same secrets, and quotes no earlier message.
    pub fn detached(&self) -> Self {
        Self::new(self.secrets.clone())
    }

    /// Masks from now on whatever looks secret in `value`.
    pub fn learn_secrets(&mut self, value: &Value) {
        each_text(value, &mut Vec::new(), &mut |path, text| {
            let key = path.last().map_or("", String::as_str);
            if is_secret_member(key, text) {
                self.has_missed_secret |= !self.secrets.learn(key, text);
            }
            if !HANDLE_MEMBER.is_match(key) {
                self.has_missed_secret |= !self.secrets.learn_from(text.as_bytes());
            }
        });
    }

    /// Notes what later requests may quote from `result`, which answers the step called `name`.
    pub fn learn_handles(&mut self, name: &str, result: &Value) {
        self.ids.learn(name, &ids::of_result(result));
        for (index, uuid) in volatile::uuids(&result.to_string()).enumerate().take(MAX_ORIGINS / 4) {
            if !self.origins.contains_key(uuid.as_str()) {
                self.remember(uuid.as_str(), Some(format!("{name}.uuids[{index}]")));
            }
        }
        each_text(result, &mut Vec::new(), &mut |path, text| {
            let key = path.last().map_or("", String::as_str);
            let is_named = HANDLE_MEMBER.is_match(key) || is_secret_member(key, text);
            let is_first_sight = self.origins.get(text).is_some_and(|origin| {
                origin.as_ref().is_some_and(|origin| origin.starts_with(&format!("{name}.uuids")))
            });
            let is_addressable =
                path.iter().all(|step| !step.is_empty() && !step.contains(['.', '[', ']', '{', '}']));
            if (is_named || is_first_sight) && is_addressable && text.len() <= MAX_HANDLE_BYTES {
                self.remember(text, Some(format!("{name}.result.{}", path.join("."))));
            }
        });
    }

    /// For a replay, in which the answers so far have given out `ids`.
    pub fn learn_ids(&mut self, ids: &[String]) {
        self.ids.learn("", ids);
    }

    fn remember(&mut self, value: &str, origin: Option<String>) {
        if self.origins.insert(value.to_owned(), origin).is_none() {
            self.oldest_first.push_back(value.to_owned());
        }
        if self.origins.len() > MAX_ORIGINS
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.origins.remove(&oldest);
        }
    }

    /// What sends `value` again. `key` is the name of the member that holds it.
    pub fn template(&mut self, key: &str, value: &Value) -> Value {
        match value {
            Value::String(text) => self.text_template(key, text),
            Value::Number(number) if ids::is_member(key) => {
                match &self.ids.in_request(key, number.as_str())[..] {
                    [(_, variable)] => json!({"<number>": format!("${{{variable}}}")}),
                    _ => value.clone(),
                }
            }
            Value::Array(items) => items.iter().map(|item| self.template(key, item)).collect(),
            Value::Object(members) if has_operator_key(members) => json!({"<literal>": self.masked(value)}),
            Value::Object(members) => members
                .iter()
                .map(|(key, member)| (self.secrets.mask(key), self.template(key, member)))
                .collect(),
            scalar => scalar.clone(),
        }
    }

    /// For a place where the language takes plain data, and no variables.
    pub fn masked(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.secrets.mask(text).into(),
            Value::Array(items) => items.iter().map(|item| self.masked(item)).collect(),
            Value::Object(members) => {
                let masked = |key: &str, member: &Value| {
                    let name = member.as_str().and_then(|text| self.secrets.variable_for(key, text));
                    name.map_or_else(|| self.masked(member), |name| format!("${name}").into())
                };
                members.iter().map(|(key, member)| (self.secrets.mask(key), masked(key, member))).collect()
            }
            scalar => scalar.clone(),
        }
    }

    /// The operand of a `raw` step that sends `bytes`.
    pub fn raw(&mut self, bytes: &[u8]) -> Value {
        self.has_missed_secret |= !self.secrets.learn_from(bytes);
        let mut parts = Vec::new();
        for chunk in bytes.utf8_chunks() {
            parts.extend(
                (!chunk.valid().is_empty()).then(|| spliced(chunk.valid(), self.secrets_in(chunk.valid()))),
            );
            let hex = hex::encode(chunk.invalid());
            match parts.last_mut().and_then(|last| last.get_mut("<hex>")) {
                Some(Value::String(earlier)) => earlier.push_str(&hex),
                _ => parts.extend((!hex.is_empty()).then(|| json!({"<hex>": hex}))),
            }
        }
        if parts.len() > 1 { json!({"<join>": parts}) } else { parts.pop().unwrap_or_else(|| "".into()) }
    }

    fn secrets_in(&self, text: &str) -> Vec<(Range<usize>, String)> {
        let found = self.secrets.find(text.as_bytes()).into_iter();
        found.map(|(range, name)| (range, format!("env.{name}"))).collect()
    }

    fn text_template(&mut self, key: &str, text: &str) -> Value {
        let origin = |value: &str| self.origins.get(value).cloned().flatten();
        if (text.len() >= MIN_HANDLE_BYTES || HANDLE_MEMBER.is_match(key))
            && let Some(variable) = origin(text)
        {
            return format!("${{{variable}}}").into();
        }
        if let Some(name) = self.secrets.variable_for(key, text) {
            return format!("${{env.{name}}}").into();
        }
        let mut variables = self.secrets_in(text);
        if variables.is_empty() {
            variables.extend(
                volatile::uuids(text).filter_map(|uuid| Some((uuid.range(), origin(uuid.as_str())?))),
            );
        }
        if variables.is_empty() {
            variables = self.ids.in_request(key, text);
        }
        for piece in volatile::pieces(text).map(|piece| piece.as_str()) {
            if !self.origins.contains_key(piece) {
                self.remember(piece, None);
            }
        }
        spliced(text, variables)
    }

    /// What matches `value`, and the same answer on another day.
    pub fn pattern(&self, key: &str, value: &Value) -> Value {
        match value {
            Value::String(_) if self.ids.is_id(key, value) => "<string>".into(),
            Value::String(text) => self.text_pattern(key, text),
            Value::Number(number)
                if number.as_f64().is_some_and(volatile::is_now)
                    || self.ids.is_id(key, value)
                    || self.varies(&number.to_string())
                    || is_secret_member(key, &number.to_string()) =>
            {
                "<number>".into()
            }
            Value::Array(items) => items.iter().map(|item| self.pattern(key, item)).collect(),
            Value::Object(members) if members.keys().any(|key| self.varies(key)) => "<object>".into(),
            Value::Object(members) if has_operator_key(members) => {
                if self.varies(&value.to_string()) {
                    "<object>".into()
                } else {
                    json!({"<literal>": value})
                }
            }
            Value::Object(members) => {
                members.iter().map(|(key, member)| (key.clone(), self.pattern(key, member))).collect()
            }
            scalar => scalar.clone(),
        }
    }

    /// Whether `text` holds a secret, or a UUID or time of the server's. One of the client's is sent again
    /// as it was, so it comes back the same.
    fn varies(&self, text: &str) -> bool {
        volatile::pieces(text).any(|piece| self.origins.get(piece.as_str()) != Some(&None))
            || !self.secrets.find(text.as_bytes()).is_empty()
    }

    fn text_pattern(&self, key: &str, text: &str) -> Value {
        let secrets = self.secrets.find(text.as_bytes());
        let is_all_secret = secrets.first().is_some_and(|(range, _)| range.len() == text.len());
        if HANDLE_MEMBER.is_match(key) || is_all_secret || is_secret_member(key, text) {
            return "<string>".into();
        } else if secrets.is_empty() && text.len() > MAX_TEXT_BYTES {
            return json!({"<digest>": volatile::digest(text)});
        }
        let mut masked = text.to_owned();
        for (range, _) in secrets.into_iter().rev() {
            masked.replace_range(range, volatile::SECRET);
        }
        let masked = match self.ids.generalized(key, &masked) {
            Some(general) => general,
            None if self.varies(text) => masked,
            None => return spliced(text, Vec::new()),
        };
        match &*volatile::generalized(&masked) {
            whole @ ("<uuid>" | "<time>") => whole.into(),
            like if volatile::is_like(like, text) => json!({"<like>": like}),
            // A time that touches another, or a secret, reads differently once that is replaced.
            _ if volatile::is_like(&masked, text) => json!({"<like>": masked}),
            _ => "<string>".into(),
        }
    }
}

fn has_operator_key(members: &Map<String, Value>) -> bool {
    members.keys().any(|key| operator_name(key).is_some())
}

/// `text` with a variable in place of each range, and the rest escaped.
pub(super) fn spliced(text: &str, variables: Vec<(Range<usize>, String)>) -> Value {
    let is_plain = |text: &str| !text.contains("${") && operator_name(text).is_none();
    let literal = |text: &str| if is_plain(text) { text.into() } else { json!({"<literal>": text}) };
    if variables.is_empty() {
        return literal(text);
    }
    let (mut parts, mut copied) = (Vec::new(), 0);
    for (range, variable) in variables {
        parts.extend([literal(&text[copied..range.start]), format!("${{{variable}}}").into()]);
        copied = range.end;
    }
    parts.push(literal(&text[copied..]));
    let joined: Option<String> = parts.iter().map(Value::as_str).collect();
    joined.filter(|joined| !joined.contains("$${")).map_or_else(|| json!({"<join>": parts}), Value::from)
}

fn each_text(value: &Value, path: &mut Vec<String>, visit: &mut impl FnMut(&[String], &str)) {
    let children: Vec<(String, &Value)> = match value {
        Value::String(text) => return visit(path, text),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        Value::Object(members) => members.iter().map(|(key, member)| (key.clone(), member)).collect(),
        _ => return,
    };
    for (step, child) in children {
        path.push(step);
        each_text(child, path, visit);
        path.pop();
    }
}
