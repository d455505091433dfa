//! The ids, names and URIs that a server has given out, and which of them stand for things that we made.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{Operation, names::Name, operation::Verb, results};

const MAX_NAMES: usize = 500;
/// Of each name, besides those that we created.
const MAX_READ_VALUES: usize = 100;

#[derive(Clone, Debug)]
pub(super) struct Known {
    pub name: Name,
    pub value: Value,
    /// Differs between records of which one has a member that the other lacks.
    pub shape: u64,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Read,
    /// The server gave this id to something that we created.
    Issued,
    /// We gave this name to something that we created.
    Named,
}

#[derive(Debug, Default)]
pub struct KnownValues {
    by_name: BTreeMap<Name, Vec<Known>>,
}

impl KnownValues {
    /// Takes what a successful call shows. The names in the user's own arguments are not ours to use again.
    pub fn learn(&mut self, operation: &Operation, arguments: &Value, are_users: bool, result: &Value) {
        let sent = results::members(arguments, "");
        if operation.may_remove() {
            self.retain(|known| sent.iter().all(|member| !is_same(&member.value, &known.value)));
            return;
        }
        if !are_users && operation.makes_things() {
            for (argument, value) in arguments.as_object().into_iter().flatten() {
                let is_free = operation.schema["properties"][argument].get("enum").is_none();
                let is_name = operation.is_identifying(argument) && !operation.is_reference(argument);
                if is_name && is_free && value.is_string() {
                    let name = Name::of(argument).within(&operation.entity);
                    self.add(Known { name, value: value.clone(), shape: 0, origin: Origin::Named });
                }
            }
        }
        for member in results::found_in(result, &operation.entity) {
            let is_echo = sent.iter().any(|sent| sent.name.is_id() && is_same(&sent.value, &member.value));
            let is_id = member.name.is_id() && !matches!(&*member.name.field, "path" | "file" | "filename")
                || matches!(&*member.name.field, "key" | "number");
            let is_new = operation.may_write && operation.verb == Verb::Creates && member.is_main && is_id;
            let origin = if is_new && !is_echo { Origin::Issued } else { Origin::Read };
            // A lenient tool repeats an id that we invented, which shows no more than that.
            if !is_echo {
                self.add(Known { name: member.name, value: member.value, shape: member.shape, origin });
            }
        }
    }

    /// Takes values that the server offers for an argument, by completion or in a listed URI.
    pub fn learn_offer(&mut self, operation: &Operation, argument: &str, value: &Value) {
        let name = Name::of(argument).within(&operation.entity);
        self.add(Known { name, value: value.clone(), shape: 0, origin: Origin::Read });
    }

    /// For a new copy of a server, which may not have what we created in the last.
    pub fn forget_created(&mut self) {
        self.retain(|known| known.origin == Origin::Read);
    }

    /// Whether `arguments` name something that we created, and that another copy of the server may lack.
    pub fn has_created(&self, arguments: &Value) -> bool {
        let sent = results::members(arguments, "");
        let mut created = self.all().filter(|known| known.origin != Origin::Read);
        created
            .any(|known| sent.iter().any(|it| !it.name.field.is_empty() && is_same(&it.value, &known.value)))
    }

    pub fn uris(&self) -> Vec<String> {
        let uris = self.all().filter(|known| known.name.field == "uri");
        uris.filter_map(|known| known.value.as_str().map(str::to_owned)).collect()
    }

    /// The values that `argument` is sure to mean, those of unlike records first. What may write gets only
    /// what we created.
    pub(super) fn for_argument(&self, operation: &Operation, argument: &str) -> Vec<&Value> {
        let wanted = Name::of(argument).within(&operation.entity);
        let is_meant = |known: &&Known| {
            let Name { entity, field } = &known.name;
            let is_key = |field: &str| matches!(field, "" | "id" | "name" | "slug" | "key" | "number");
            let is_alike =
                wanted.field.is_empty() && is_key(field) || field.is_empty() && is_key(&wanted.field);
            let is_of_entity = *entity == wanted.entity && (*field == wanted.field || is_alike);
            match known.origin {
                Origin::Read if operation.may_write => false,
                // An id of 7 may be that of something else, which is not ours.
                Origin::Issued if operation.may_write && !wanted.is_global() => is_of_entity,
                Origin::Named => is_of_entity || *field == wanted.field && !field.is_empty(),
                _ => is_of_entity || *field == wanted.field && wanted.is_global(),
            }
        };
        let mut found: Vec<&Known> = self.all().filter(is_meant).collect();
        // What was there before us is there on any connection.
        found.sort_by_key(|known| (known.name != wanted, known.origin != Origin::Read));
        let mut shapes = HashSet::new();
        let (unlike, rest): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|known| shapes.insert(known.shape));
        unlike.into_iter().chain(rest).map(|known| &known.value).collect()
    }

    /// Values of the same field of other entities: the `id` of a `get_item` may be that of a listed product.
    pub(super) fn guesses_for(&self, operation: &Operation, argument: &str) -> Vec<&Value> {
        let field = Name::of(argument).field;
        if operation.may_write || field.is_empty() {
            return Vec::new();
        }
        let alike = self.by_name.iter().filter(|(name, _)| name.field == field);
        alike.filter_map(|(_, values)| Some(&values.first()?.value)).collect()
    }

    fn add(&mut self, new: Known) {
        if self.by_name.len() >= MAX_NAMES && !self.by_name.contains_key(&new.name) {
            return;
        }
        let values = self.by_name.entry(new.name.clone()).or_default();
        // An id that was read before is not that of something new.
        let is_known = values.iter().any(|known| is_same(&known.value, &new.value));
        if !is_known && (values.len() < MAX_READ_VALUES || new.origin != Origin::Read) {
            values.push(new);
        }
    }

    fn all(&self) -> impl Iterator<Item = &Known> {
        self.by_name.values().flatten()
    }

    fn retain(&mut self, is_kept: impl Fn(&Known) -> bool) {
        for values in self.by_name.values_mut() {
            values.retain(&is_kept);
        }
    }
}

/// One tool gives the id 7, and the next wants "7".
pub(super) fn is_same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::String(text), Value::Number(number)) | (Value::Number(number), Value::String(text)) => {
            *text == number.as_str()
        }
        _ => left == right,
    }
}
