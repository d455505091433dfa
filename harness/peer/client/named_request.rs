//! A request that the user has named, to be sent within an open conversation.

use serde_json::Value;

/// The tool that a request calls.
pub fn tool<'a>(method: &str, params: &'a Value) -> Option<&'a str> {
    if method == "tools/call" { params["name"].as_str() } else { None }
}

/// Refuses one that would get no answer there.
pub fn check(method: &str, params: &Value) -> Result<(), String> {
    Err(match method {
        "initialize" => "`initialize` opens a session, and is sent once, by mcp-conform itself",
        "subscriptions/listen" => "`subscriptions/listen` is not answered until it ends",
        "tools/call" if tool(method, params).is_none_or(str::is_empty) => {
            "`tools/call` needs the name of a tool"
        }
        _ if method.starts_with("notifications/") => "a notification has no reply to wait for",
        _ if method.is_empty() || !method.bytes().all(|byte| byte.is_ascii_graphic()) => {
            "expected a method, such as tools/list"
        }
        _ => return Ok(()),
    }
    .to_owned())
}
