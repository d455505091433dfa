//! How a client opens a conversation in either era.

use serde_json::{Value, json};

use super::{Revision, keys};

pub const CLIENT_NAME: &str = "mcp-conform";
/// The notification that follows the result of `initialize`.
pub const INITIALIZED: &str = "notifications/initialized";

pub fn client_info() -> Value {
    json!({"name": CLIENT_NAME, "version": env!("CARGO_PKG_VERSION")})
}

pub fn opening_method(revision: Revision) -> &'static str {
    if revision.is_modern() { "server/discover" } else { "initialize" }
}

pub fn opening_request(revision: Revision, id: Value, client_info: &Value, capabilities: &Value) -> Value {
    let params = if revision.is_modern() {
        json!({"_meta": Value::from_iter(request_meta(revision, client_info, capabilities))})
    } else {
        initialize_params(revision.as_str(), client_info, capabilities)
    };
    json!({"jsonrpc": "2.0", "id": id, "method": opening_method(revision), "params": params})
}

pub fn initialize_params(version: &str, client_info: &Value, capabilities: &Value) -> Value {
    json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": client_info})
}

/// What the `_meta` of every modern request holds.
pub fn request_meta(
    revision: Revision,
    client_info: &Value,
    capabilities: &Value,
) -> [(&'static str, Value); 3] {
    [
        (keys::PROTOCOL_VERSION, revision.as_str().into()),
        (keys::CLIENT_INFO, client_info.clone()),
        (keys::CLIENT_CAPABILITIES, capabilities.clone()),
    ]
}

/// Whether the conversation is open after a response to its opening request. In the modern era an
/// error will do, since a server that lacks `server/discover` can still be tested.
pub fn has_opened(revision: Revision, is_result: bool) -> bool {
    is_result || revision.is_modern()
}

pub fn initialized() -> Value {
    json!({"jsonrpc": "2.0", "method": INITIALIZED})
}

/// Whether `result` shows the modern era. A legacy server that answers any method with `{}` has neither member.
pub fn is_modern_result(result: &Value) -> bool {
    result.get("supportedVersions").is_some() || result.get("resultType").is_some()
}
