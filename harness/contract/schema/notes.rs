//! Descriptions and defaults. They refuse no value, and yet steer a model or change what a call does.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use serde_json::Value;

use super::{SchemaChange, Side, arms::Root, joined, place, shown};
use crate::report::changes::ChangeKind;

const MAX_PLACES: usize = 5_000;

#[derive(Default)]
struct Notes {
    descriptions: BTreeSet<String>,
    defaults: BTreeSet<String>,
}

/// Each place that both schemas have, in words, with its old and its new description.
pub fn descriptions(side: Side, old: &Value, new: &Value) -> Vec<(String, String, String)> {
    let text = |notes: Notes| Vec::from_iter(notes.descriptions).join("\n");
    pairs(old, new).map(|(path, old, new)| (place(side, &path), text(old), text(new))).collect()
}

pub(super) fn defaults(side: Side, old: &Value, new: &Value) -> Vec<SchemaChange> {
    let words = |notes: Notes| notes.defaults.into_iter().next().unwrap_or_else(|| "none".to_owned());
    let changed = pairs(old, new).filter(|(_, old, new)| side == Side::Input && old.defaults != new.defaults);
    let change = |(path, old, new): (String, Notes, Notes)| SchemaChange {
        kind: ChangeKind::Compatible,
        message: format!(
            "the default of {} was {}, and is now {}",
            place(side, &path),
            words(old),
            words(new)
        ),
        detail: format!("{path} default"),
    };
    changed.map(change).collect()
}

fn pairs(old: &Value, new: &Value) -> impl Iterator<Item = (String, Notes, Notes)> {
    let mut new = by_path(new);
    by_path(old).into_iter().filter_map(move |(path, old)| {
        let new = new.remove(&path)?;
        Some((path, old, new))
    })
}

fn by_path(schema: &Value) -> BTreeMap<String, Notes> {
    let root = Root::new(schema);
    let mut found = BTreeMap::<String, Notes>::new();
    // Each comes with the schemas around it, since a recursive one has no end.
    let mut pending = vec![(String::new(), root.schema().clone(), Vec::new())];
    for _ in 0..MAX_PLACES {
        let Some((path, schema, mut around)) = pending.pop() else { break };
        let schema = Rc::new(schema);
        if around.contains(&schema) {
            continue;
        }
        let arms = root.arms(&schema).unwrap_or_default();
        around.push(schema);
        let notes = found.entry(path.clone()).or_default();
        for arm in arms {
            notes.descriptions.extend(arm.all("description").filter_map(Value::as_str).map(str::to_owned));
            // pydantic writes a default of null for what is merely optional.
            notes.defaults.extend(arm.all("default").filter(|value| !value.is_null()).map(shown));
            if arm.kind == "object" {
                for name in arm.declared() {
                    pending.push((joined(&path, name), arm.member(Some(name)), around.clone()));
                }
            } else if arm.kind == "array" && arm.all("items").count() > 0 {
                pending.push((joined(&path, "[]"), arm.item(arm.tuple_length()), around.clone()));
            }
        }
    }
    found
}
