//! MCP Apps: the view that a tool names.

use serde_json::Value;

pub const MIME_TYPE: &str = "text/html;profile=mcp-app";
/// Where `_meta` had the URI before it moved into `ui`.
pub const FLAT_URI_KEY: &str = "ui/resourceUri";

pub fn view_of(tool: &Value) -> Option<&str> {
    tool["_meta"]["ui"]["resourceUri"].as_str().or(tool["_meta"][FLAT_URI_KEY].as_str())
}

/// Whether a model may call the tool. One that only its view calls needs no text.
pub fn is_for_model(tool: &Value) -> bool {
    tool["_meta"]["ui"]["visibility"].as_array().is_none_or(|callers| callers.contains(&"model".into()))
}
