//! What `call` and `bench` share in naming a request.

use serde_json::Value;

pub fn json_object(text: &str) -> Result<Value, String> {
    match serde_json::from_str(text) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err("expected a JSON object, such as '{\"query\":\"tokio\"}'".to_owned()),
        Err(error) if cfg!(windows) && text.starts_with('{') && !text.contains('"') => Err(format!(
            "it is not JSON: {error}. Windows PowerShell 5 drops double quotes; there, write each as \\\""
        )),
        Err(error) => Err(format!("it is not JSON: {error}")),
    }
}
