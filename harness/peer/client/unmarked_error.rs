//! Knows an error that a tool returns as if it were a result, without `isError`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use crate::{patterns::regex, spec::json};

const MAX_TEXT_BYTES: usize = 500;
const MAX_JSON_BYTES: usize = 4 << 10;

static ERROR_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^\W{0,4}(?:(?:Error|ERROR)(?: \w+ing\b[^:\n]{0,60})?: |Failed to [^:\n]{1,60}: |An? (?:unexpected )?error occurred)",
        // The title of a bug report reads like these. Only one that quotes a name of ours is sure to be no datum.
        r"|^(?:\w+ )?[A-Z]\w+Error: [^\n]*['\x22]mcp(?:-conform-|['\x22])",
        r"|^[^\n]{0,60}mcp-conform-[^\n]{0,60} not found\b",
    ))
});

/// The error in `text`, which is all of a result.
pub fn error_in(text: &str, arguments: &Value) -> Option<String> {
    match (text.len() < MAX_JSON_BYTES).then(|| json::parse(text))? {
        Ok(Value::Object(members)) => error_among(&members, arguments),
        _ => (text.len() < MAX_TEXT_BYTES && ERROR_TEXT.is_match(text)).then(|| text.to_owned()),
    }
}

/// A record may have a status and an error of its own, so the object must hold next to nothing else.
fn error_among(members: &Map<String, Value>, arguments: &Value) -> Option<String> {
    let member = |name: &str| members.get(name).unwrap_or_default();
    let status = member("status").as_str().unwrap_or_default();
    let is_refusal = member("success") == false || member("ok") == false;
    let has_failed = is_refusal || status == "error" || status.ends_with("not_found");
    let message = if has_failed { member("message") } else { &Value::Null };
    let said = [member("error"), &member("error")["message"], message].into_iter().find_map(Value::as_str);
    let said = said.or_else(|| member("error")["kind"].as_str()).filter(|said| !said.is_empty())?;
    // A code such as `parse_failed` says little without its message.
    let said = match member("message").as_str() {
        Some(message) if message != said && !said.contains(' ') => format!("{said}: {message}"),
        _ => said.to_owned(),
    };
    let is_sent =
        |value: &Value| arguments.as_object().is_some_and(|sent| sent.values().any(|it| it == value));
    let data = members.values().filter(|value| !value.is_null() && !is_sent(value)).count();
    (!members.contains_key("id") && (is_refusal || data <= 2)).then_some(said)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn error(text: &str) -> Option<String> {
        error_in(text, &json!({"todo_id": 7, "priority": "zz"}))
    }

    #[test]
    fn an_error_is_known_however_it_is_wrapped() {
        for text in [
            r#"{"error": "No"}"#,
            r#"{"error": {"kind": "invalid", "message": "No"}}"#,
            r#"{"success": false, "expression": "x", "ms": 1, "error": {"message": "No"}}"#,
            r#"{"fits": null, "best": null, "count": null, "error": "No"}"#,
            r#"{"error": "No", "priority": "zz", "todo_id": 7}"#,
            r#"{"status": "error", "message": "No"}"#,
            r#"{"status": "task_not_found", "message": "No"}"#,
        ] {
            assert_eq!(error(text).as_deref(), Some("No"), "{text}");
        }
        let with_code = r#"{"success": false, "error": "parse_failed", "message": "No"}"#;
        assert_eq!(error(with_code).as_deref(), Some("parse_failed: No"));
        for text in
            ["Error: no", "Explain OperationalError: near \"mcp\"", "Type \"mcp-conform-1125\" not found"]
        {
            assert_eq!(error(text).as_deref(), Some(text));
        }
    }

    #[test]
    fn data_about_a_failure_is_no_error() {
        for text in [
            r#"{"id": 1, "error": "Disk full"}"#,
            r#"{"job": "backup", "status": "error", "tries": 3, "error": "Disk full"}"#,
            r#"{"success": true, "error": null, "message": "Saved"}"#,
            r#"{"result": 3, "error": 0.01}"#,
            r#"{"ok": false}"#,
            "The page was not found in 3 of 9 checks",
            "TypeError: Cannot read properties of undefined (reading 'email') on sign-in (ISS-1)",
        ] {
            assert_eq!(error(text), None, "{text}");
        }
    }
}
