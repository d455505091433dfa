//! What the scripted server offers, and the results that it gives unless a scenario says otherwise.

use serde_json::{Map, Value, json};

use crate::spec::{Revision, keys};

/// Changed by any decoding, trimming or change of case.
const CURSOR: &str = "eyJQYWdlIjoyfQ==/+%2F 02 ";
const CACHEABLE: [&str; 8] = [
    "skills/list",
    "skills/get",
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "resources/read",
];

fn identity() -> Value {
    json!({"name": "mcp-conform", "version": env!("CARGO_PKG_VERSION")})
}

fn tool(name: &str, description: &str, properties: Value, required: &[&str]) -> Value {
    let schema = json!({"type": "object", "properties": properties, "required": required});
    json!({"name": name, "description": description, "inputSchema": schema, "annotations": {"readOnlyHint": true}})
}

/// The member that holds a list's items, and its two pages.
fn pages(method: &str) -> Option<(&'static str, [Value; 2])> {
    let number = json!({"type": "number"});
    Some(match method {
        "tools/list" => (
            "tools",
            [
                json!([tool(
                    "add_numbers",
                    "Adds two numbers",
                    json!({"a": number, "b": number}),
                    &["a", "b"]
                )]),
                json!([
                    tool("echo", "Returns its text", json!({"text": {"type": "string"}}), &[]),
                    tool(
                        "report",
                        "Takes the outcomes of a driver's actions",
                        json!({"outcomes": {"type": "array", "items": {}}}),
                        &[]
                    ),
                ]),
            ],
        ),
        "prompts/list" => ("prompts", [json!([{"name": "test_prompt"}]), json!([{"name": "other_prompt"}])]),
        "resources/list" => (
            "resources",
            [
                json!([{"uri": "file:///a%20b.txt", "name": "a b"}]),
                json!([{"uri": "test://notes?id=1", "name": "notes"}]),
            ],
        ),
        "resources/templates/list" => {
            ("resourceTemplates", [json!([{"uriTemplate": "test://notes/{id}", "name": "note"}]), json!([])])
        }
        _ => return None,
    })
}

/// The usual result of `request`, or the code and message of its error.
pub fn usual(request: &Value, revision: Revision) -> Result<Value, (i64, &'static str)> {
    let (method, params) = (request["method"].as_str().unwrap_or_default(), &request["params"]);
    let text = |text: String| json!({"type": "text", "text": text});
    let capabilities = json!({"tools": {}, "prompts": {}, "resources": {"subscribe": true}, "logging": {}, "completions": {}});
    if let Some((member, [first, second])) = pages(method) {
        return match &params["cursor"] {
            Value::Null => Ok(json!({member: first, "nextCursor": CURSOR})),
            cursor if cursor == CURSOR => Ok(json!({member: second})),
            _ => Err((-32602, "Unknown cursor")),
        };
    }
    let arguments = &params["arguments"];
    Ok(match method {
        "initialize" => {
            json!({"protocolVersion": revision, "capabilities": capabilities, "serverInfo": identity()})
        }
        "server/discover" => json!({"supportedVersions": [revision], "capabilities": capabilities}),
        "tools/call" => json!({"content": [text(match arguments["a"].as_f64().zip(arguments["b"].as_f64()) {
            Some((a, b)) => format!("The sum of {a} and {b} is {}", a + b),
            None => arguments["text"].as_str().unwrap_or("Done").to_owned(),
        })]}),
        "prompts/get" => json!({"messages": [{"role": "user", "content": text("Say hello".into())}]}),
        "resources/read" => {
            json!({"contents": [{"uri": params["uri"], "mimeType": "text/plain", "text": "A note"}]})
        }
        "completion/complete" => json!({"completion": {"values": ["one"]}}),
        "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe"
            if !revision.is_modern() =>
        {
            json!({})
        }
        _ => return Err((-32601, "Method not found")),
    })
}

/// `result` with a scenario's `answers`, which are for a first page and a first attempt.
pub fn scripted(
    mut result: Value,
    answers: &Map<String, Value>,
    request: &Value,
    revision: Revision,
) -> Value {
    let (method, params) = (request["method"].as_str().unwrap_or_default(), &request["params"]);
    let named = format!("{method} {}", params["name"].as_str().unwrap_or_default());
    let is_first = ["cursor", "inputResponses", "requestState"].iter().all(|member| params[member].is_null());
    let changes = match answers.get(&named).or(answers.get(method)) {
        Some(Value::Object(changes)) if is_first => changes,
        _ => return result,
    };
    if changes.get("resultType").is_none_or(|kind| kind != "input_required") {
        for (name, value) in changes {
            result[name] = value.clone();
        }
    } else if revision.is_modern() {
        result = changes.clone().into();
    }
    if let Some(members) = result.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    result
}

/// `message` with what its era adds. A result or an error gets the id of `request`.
pub fn enveloped(message: Value, request: &Value, revision: Revision) -> Value {
    let Value::Object(members) = message else { return message };
    let mut whole = json!({"jsonrpc": "2.0"});
    if !members.contains_key("method") {
        whole["id"] = request["id"].clone();
    }
    for (name, value) in members {
        whole[name] = value;
    }
    if revision.is_modern()
        && let Some(Value::Object(result)) = whole.get_mut("result")
    {
        let is_complete = *result.entry("resultType").or_insert("complete".into()) == "complete";
        result.entry("_meta").or_insert(json!({keys::SERVER_INFO: identity()}));
        if is_complete && CACHEABLE.iter().any(|method| request["method"] == *method) {
            result.entry("ttlMs").or_insert(0.into());
            result.entry("cacheScope").or_insert("private".into());
        }
    }
    whole
}
