//! Masks JSON so that it stays JSON.

use serde_json::{Map, Value, json};

use super::Secrets;

const MASK: &str = "$SECRET";

impl Secrets {
    /// A secret number becomes a string.
    pub fn mask_json(&self, value: &Value) -> Value {
        self.mask_as_text(value).unwrap_or_else(|| match value {
            Value::Array(items) => items.iter().map(|item| self.mask_json(item)).collect(),
            Value::Object(members) => {
                members.iter().flat_map(|(name, member)| self.mask_member(name, member)).collect()
            }
            _ => MASK.into(),
        })
    }

    /// A value is masked beside its name, which may be all that shows it to be secret.
    fn mask_member(&self, name: &str, value: &Value) -> Map<String, Value> {
        if value.is_array() || value.is_object() {
            return Map::from_iter([(self.mask(name), self.mask_json(value))]);
        }
        match self.mask_as_text(&json!({name: value})) {
            Some(Value::Object(member)) => member,
            _ => Map::from_iter([(self.mask(name), MASK.into())]),
        }
    }

    fn mask_as_text(&self, value: &Value) -> Option<Value> {
        serde_json::from_str(&self.mask(&value.to_string())).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masked_json_keeps_its_structure() {
        let value =
            json!({"users": [{"name": "ann", "password": 20240117, "api_key": "k-1234567890"}], "n": 1});
        assert_eq!(
            Secrets::default().mask_json(&value),
            json!({"users": [{"name": "ann", "password": "$SECRET", "api_key": "$API_KEY"}], "n": 1})
        );
    }
}
