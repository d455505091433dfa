//! A tool, prompt, template or resource, as far as its definition tells what may be sent to it.

use serde_json::{Map, Value, json};

use super::{
    names::{Name, words},
    uri_template,
};
use crate::{
    peer::client::{may_write, sample},
    report::items::ItemKind,
    spec::json_schema::{self, Validation},
};

#[rustfmt::skip]
const VERBS: [(Verb, &[&str]); 5] = [
    (Verb::Creates, &["create", "add", "new", "insert", "make", "register", "submit", "post"]),
    (Verb::Stores, &["save", "set", "put", "write", "store", "upsert", "upload", "remember"]),
    (Verb::Removes, &["delete", "remove", "drop", "purge", "clear", "reset", "wipe", "erase", "destroy", "truncate", "forget"]),
    (Verb::Finds, &["get", "read", "fetch", "show", "view", "describe", "lookup", "inspect", "load", "retrieve"]),
    (Verb::Other, &["list", "search", "find", "query", "update", "edit", "patch", "modify", "rename", "move", "close", "archive"]),
];
/// What follows one of these is not what the tool acts on.
const PREPOSITIONS: [&str; 8] = ["by", "for", "from", "in", "of", "on", "to", "with"];
/// Parts of a thing that have no ids of their own.
const ATTRIBUTES: [&str; 11] =
    ["all", "content", "detail", "done", "info", "metadata", "name", "priority", "state", "status", "title"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// Makes something new, and often returns its id.
    Creates,
    /// Makes or overwrites the thing that its arguments name.
    Stores,
    Removes,
    Finds,
    Other,
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub kind: ItemKind,
    pub name: String,
    pub description: String,
    pub schema: Value,
    pub may_write: bool,
    /// It gets what it requires, and nothing else.
    pub is_destructive: bool,
    pub(super) verb: Verb,
    /// What it acts on: `note` for `get_note`.
    pub(super) entity: String,
}

impl Operation {
    pub fn tool(definition: &Value) -> Self {
        let name = definition["name"].as_str().unwrap_or_default();
        let mut tool = Self::new(ItemKind::Tool, name, definition["inputSchema"].clone());
        let hint = definition["annotations"]["destructiveHint"].as_bool();
        tool.description = definition["description"].as_str().unwrap_or_default().to_owned();
        tool.may_write = may_write(definition);
        tool.is_destructive = tool.may_write && hint.unwrap_or(tool.verb == Verb::Removes);
        tool
    }

    pub fn prompt(definition: &Value) -> Self {
        let declared = definition["arguments"].as_array().into_iter().flatten();
        let arguments = declared.filter_map(|it| Some((it["name"].as_str()?, it["required"] == true)));
        Self::new(ItemKind::Prompt, definition["name"].as_str().unwrap_or_default(), texts(arguments))
    }

    pub fn template(template: &str) -> Self {
        let named = Self::new(ItemKind::Template, &uri_template::prefix(template), Value::Null);
        Self { name: template.to_owned(), schema: texts(uri_template::variables(template)), ..named }
    }

    pub fn resource(uri: &str) -> Self {
        Self::new(ItemKind::Resource, uri, json!({"type": "object"}))
    }

    fn new(kind: ItemKind, name: &str, schema: Value) -> Self {
        let mut words = words(name);
        let preposition = words.iter().position(|word| PREPOSITIONS.contains(&&**word));
        // Only the first: `post` is a noun in `get_post`.
        let found = words.iter().enumerate().find_map(|(position, word)| Some((position, verb_of(word)?)));
        let mut verb = found.map_or(Verb::Other, |(_, verb)| verb);
        if let Some(preposition) = preposition {
            // What `add_item_to_cart` returns may be the cart.
            verb = if verb == Verb::Creates { Verb::Stores } else { verb };
            words.truncate(preposition);
        }
        if let Some((position, _)) = found.filter(|(position, _)| *position < words.len()) {
            words.remove(position);
        }
        let is_noun = |word: &String| !ATTRIBUTES.contains(&&**word) && word.starts_with(char::is_alphabetic);
        let entity = words.into_iter().rfind(is_noun).unwrap_or_default();
        Self {
            kind,
            name: name.to_owned(),
            description: String::new(),
            schema,
            may_write: false,
            is_destructive: false,
            verb,
            entity,
        }
    }

    /// Whether `arguments` are known to fit its schema.
    pub fn takes(&self, arguments: &Value) -> bool {
        json_schema::violation(&self.schema, arguments) == Validation::Valid
    }

    /// Whether it may take away what other tools have yet to be tried on.
    pub fn may_remove(&self) -> bool {
        self.may_write && (self.verb == Verb::Removes || self.is_destructive && !self.makes_things())
    }

    /// Its place in an order in which the tools that give ids come before those that want them.
    pub fn turn(&self) -> u8 {
        match (self.makes_things(), self.wants_id()) {
            (false, false) => 0,
            (true, false) => 1,
            (true, true) => 2,
            (false, true) if !self.may_write => 3,
            (false, true) => 4,
        }
    }

    pub fn wants_id(&self) -> bool {
        self.required().any(|argument| self.is_reference(argument))
    }

    fn required(&self) -> impl Iterator<Item = &str> {
        self.schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    pub(super) fn makes_things(&self) -> bool {
        self.may_write && matches!(self.verb, Verb::Creates | Verb::Stores)
    }

    /// Whether `argument` says which thing is meant, be it one that exists or one to be made.
    pub(super) fn is_identifying(&self, argument: &str) -> bool {
        let name = Name::of(argument);
        !name.field.is_empty() || !name.entity.is_empty() && name.entity == self.entity
    }

    /// Whether a number that looks identifying may be a quantity: `volume` in `change_volume`, or `number` in `factorial`.
    pub(super) fn may_be_amount(&self, argument: &str) -> bool {
        let Name { entity, field } = Name::of(argument);
        self.is_identifying(argument) && (field.is_empty() || entity.is_empty() && field == "number")
    }

    /// Whether such a number surely is one: `volume` in `set_volume`, or `days` in `subtract_days`.
    pub(super) fn is_amount(&self, argument: &str) -> bool {
        let arms = sample::arms(&self.schema, &self.schema["properties"][argument]);
        let is_single = arms.iter().any(|arm| matches!(arm["type"].as_str(), Some("integer" | "number")));
        let is_plural = argument.ends_with('s') && !argument.to_lowercase().ends_with(&self.entity);
        is_single && (is_plural || self.makes_things() && Name::of(argument).field.is_empty())
    }

    /// Whether `argument` names something that must exist already.
    pub(super) fn is_reference(&self, argument: &str) -> bool {
        let name = Name::of(argument);
        if self.kind == ItemKind::Template {
            return true;
        }
        if self.makes_things() {
            let is_foreign = !name.entity.is_empty() && name.entity != self.entity;
            return !name.field.is_empty() && is_foreign || self.verb == Verb::Stores && name.field == "id";
        }
        let is_label = !name.field.is_empty() && !name.entity.is_empty();
        // Beside an id, a name or a title is only content.
        let has_id = self.required().any(|argument| Name::of(argument).is_id());
        let looks_up = !has_id && (self.may_write || self.verb == Verb::Finds);
        name.is_id() || is_label || looks_up && self.is_identifying(argument)
    }
}

/// Whether `text` has a verb such as `delete`.
pub(super) fn says_to_remove(text: &str) -> bool {
    words(text).iter().any(|word| verb_of(word) == Some(Verb::Removes))
}

fn verb_of(word: &str) -> Option<Verb> {
    VERBS.iter().find(|(_, verbs)| verbs.contains(&word)).map(|(verb, _)| *verb)
}

/// The schema of an object of strings, each given with whether it is required.
fn texts<'a>(arguments: impl IntoIterator<Item = (&'a str, bool)>) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (name, is_required) in arguments {
        properties.insert(name.to_owned(), json!({"type": "string"}));
        if is_required && !required.contains(&name) {
            required.push(name);
        }
    }
    json!({"type": "object", "properties": properties, "required": required})
}
