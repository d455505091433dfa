//! How a scenario sets up its authorization. The published JSON Schema has these comments.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// The server demands a token, and an authorization server consents at once.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "OAuth")]
pub struct Settings {
    /// Parameters that replace those of the 401's challenge; null removes one.
    pub challenge: Map<String, Value>,
    /// Where the resource metadata is; at the well-known address for `/mcp` if left out.
    pub resource_metadata_path: Option<String>,
    /// Members that replace those of the resource metadata; null removes one.
    pub resource_metadata: Map<String, Value>,
    /// The path of the issuer, such as `/tenant1`.
    pub issuer_path: String,
    /// Where the issuer's metadata is; at the first address that a client tries if left out.
    pub issuer_metadata_path: Option<String>,
    /// Members that replace those of the issuer's metadata; null removes one.
    pub issuer_metadata: Map<String, Value>,
    /// The MCP server is its own authorization server and has no resource metadata, as in 2025-03-26.
    pub same_origin: bool,
    /// Registration is refused.
    pub refuses_registration: bool,
    /// Parameters that replace those of the redirect back to the client; null removes one.
    pub callback: Map<String, Value>,
    /// Members that replace those of each token response.
    pub token: Map<String, Value>,
    /// Each token comes with a refresh token, which is good for one use.
    pub refresh: bool,
    /// The first request of each of these methods finds its token revoked.
    pub revokes_at: Vec<String>,
    /// `initialize` and notifications need no token.
    pub open_handshake: bool,
    /// The scope that `tools/call` needs.
    pub call_scope: Option<String>,
    /// No token has enough scope.
    pub never_enough: bool,
    /// After one request with a token, the server names another authorization server.
    pub moves: bool,
    /// A DPoP proof must carry a nonce.
    pub dpop_nonce: bool,
}

impl Settings {
    /// The parts in which a variable may stand.
    pub fn templates(&mut self) -> [&mut Map<String, Value>; 5] {
        [
            &mut self.challenge,
            &mut self.resource_metadata,
            &mut self.issuer_metadata,
            &mut self.callback,
            &mut self.token,
        ]
    }
}

/// `usual` with `changes`, of which a null removes.
pub fn changed(mut usual: Value, changes: &Map<String, Value>) -> Value {
    if let Value::Object(members) = &mut usual {
        members.extend(changes.clone());
        members.retain(|_, value| !value.is_null());
    }
    usual
}
