//! What `call` and `bench` share in naming a request.

use serde_json::Value;

pub fn json_object(text: &str) -> Result<Value, String> {
    match serde_json::from_str(text) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err("expected a JSON object, such as '{\"query\":\"tokio\"}'".to_owned()),
        Err(error) => Err(format!("it is not JSON: {error}")),
    }
}
