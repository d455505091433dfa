//! What a server offers in one revision. Listed resources are data, and stay out.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    inventory::{Inventory, List, PROMPTS, TEMPLATES, TOOLS},
    redact::Secrets,
};

/// They only hold capabilities, and promise nothing when they are empty.
const HOLDERS: [&str; 2] = ["experimental", "extensions"];
/// No caller relies on them, and they may be large or differ in each run.
const LEFT_OUT: [&str; 2] = ["_meta", "icons"];

/// By name, or for templates by URI template.
pub type Definitions = BTreeMap<String, Value>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Offer {
    /// Paths, such as `resources.subscribe`.
    pub capabilities: BTreeSet<String>,
    pub instructions: String,
    pub tools: Definitions,
    pub prompts: Definitions,
    pub templates: Definitions,
}

impl Offer {
    /// The error says which list was not read to its end.
    pub fn of(inventory: &Inventory, secrets: &Secrets) -> Result<Self, String> {
        let instructions =
            inventory.opening.reply.result().and_then(|result| result["instructions"].as_str());
        Ok(Self {
            capabilities: inventory.capabilities().map(capability_paths).unwrap_or_default(),
            instructions: secrets.mask(instructions.unwrap_or_default()),
            tools: definitions(inventory, &TOOLS, secrets)?,
            prompts: definitions(inventory, &PROMPTS, secrets)?,
            templates: definitions(inventory, &TEMPLATES, secrets)?,
        })
    }
}

fn capability_paths(declared: &Value) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for (name, capability) in switched_on(declared) {
        paths.extend(switched_on(capability).map(|(inner, _)| format!("{name}.{inner}")));
        if !HOLDERS.contains(&name.as_str()) {
            paths.insert(name.clone());
        }
    }
    paths
}

fn switched_on(capabilities: &Value) -> impl Iterator<Item = (&String, &Value)> {
    capabilities.as_object().into_iter().flatten().filter(|(_, value)| value.is_object() || **value == true)
}

fn definitions(inventory: &Inventory, list: &List, secrets: &Secrets) -> Result<Definitions, String> {
    // No rule obliges a server with resources to list templates.
    let is_owed = inventory.declares(list.capability) && list.method != TEMPLATES.method;
    if inventory.listings.get(list.method).map_or(is_owed, |listing| !listing.is_whole) {
        return Err(format!("{} could not be read to its end in {}", list.method, inventory.revision));
    }
    let mut definitions = Definitions::new();
    for item in inventory.items(list) {
        let mut definition = item.as_object().cloned().unwrap_or_default();
        definition.retain(|member, _| !LEFT_OUT.contains(&member.as_str()));
        if let Some(Value::String(key)) = definition.remove(list.key) {
            definitions.insert(secrets.mask(&key), tidied(definition.into(), secrets));
        }
    }
    Ok(definitions)
}

/// Without secrets, and in an order that does not depend on the server's.
fn tidied(value: Value, secrets: &Secrets) -> Value {
    match value {
        Value::String(text) => secrets.mask(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| tidied(item, secrets)).collect(),
        Value::Object(mut members) => {
            members.sort_keys();
            for keyword in ["required", "enum", "type"] {
                if let Some(Value::Array(items)) = members.get_mut(keyword) {
                    items.sort_by_cached_key(Value::to_string);
                }
            }
            // In these, a name may be all that shows a value to be secret.
            for keyword in ["default", "examples", "const"] {
                if let Some(data) = members.get_mut(keyword) {
                    *data = secrets.mask_json(data);
                }
            }
            members.into_iter().map(|(name, member)| (name, tidied(member, secrets))).collect()
        }
        scalar => scalar,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_in_a_default_is_masked_by_its_name() {
        let schema = json!({"properties": {"password": {"type": "string"}}, "default": {"password": "hunter2hunter2"}});
        let stored = tidied(schema.clone(), &Secrets::default());
        assert_eq!(
            (&stored["properties"], &stored["default"]["password"]),
            (&schema["properties"], &json!("$PASSWORD"))
        );
    }
}
