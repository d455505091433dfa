//! The metadata documents, and the order in which a client looks for them.

use serde_json::{Value, json};

use super::{Answer, Asked, OAuth, SERVER, settings::changed};
use crate::{judge::monitors::checks, spec::keys};

checks! {
    USES_RESOURCE_METADATA = "auth/client-uses-resource-metadata",
    WELL_KNOWN_ORDER = "auth/client-well-known-fallback",
    ORDER = "auth/issuer-metadata-order",
    ORDER_WITH_PATH = "auth/issuer-metadata-order-with-path",
    RFC_8414 = "auth/issuer-metadata-rfc8414",
    AT_SERVER_ORIGIN = "auth/metadata-at-server-origin",
    VERSION_HEADER = "auth/metadata-request-version-header",
}

const OF_RESOURCE: &str = "/.well-known/oauth-protected-resource";
const OF_ISSUER: &str = "/.well-known/oauth-authorization-server";
const OF_OPENID: &str = "/.well-known/openid-configuration";

#[derive(Default)]
pub struct State {
    /// Each site and path at which metadata was looked for.
    tried: Vec<(usize, String)>,
}

impl OAuth {
    pub(super) fn resource_metadata_path(&self) -> String {
        self.settings.resource_metadata_path.clone().unwrap_or_else(|| format!("{OF_RESOURCE}/mcp"))
    }

    pub(super) fn resource_metadata(&self) -> Value {
        let usual =
            json!({"resource": self.resource(), "authorization_servers": [self.issuer(self.issuer_site)]});
        changed(usual, &self.settings.resource_metadata)
    }

    pub(super) fn issuer_metadata(&self, site: usize) -> Value {
        let issuer = self.issuer(site);
        let mut usual = json!({
            "issuer": issuer,
            "authorization_endpoint": format!("{issuer}/authorize"),
            "token_endpoint": format!("{issuer}/token"),
            "registration_endpoint": format!("{issuer}/register"),
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none"],
            "authorization_response_iss_parameter_supported": true,
        });
        // OpenID Connect requires these, and clients refuse its document without them.
        if self.settings.issuer_metadata_path.as_ref().is_some_and(|path| path.contains(OF_OPENID)) {
            usual["jwks_uri"] = format!("{issuer}/jwks").into();
            usual["subject_types_supported"] = json!(["public"]);
            usual["id_token_signing_alg_values_supported"] = json!(["RS256"]);
        }
        changed(usual, &self.settings.issuer_metadata)
    }

    /// `None` for a request that looks for no metadata.
    pub(super) fn metadata(&mut self, asked: &Asked) -> Option<Answer> {
        let path = asked.path.as_str();
        let is_of_resource = path.starts_with(OF_RESOURCE) || path == self.resource_metadata_path();
        let (event, document) = if is_of_resource {
            ("resource-metadata", self.look_up_resource(asked))
        } else if path.contains(OF_ISSUER) || path.contains(OF_OPENID) {
            ("issuer-metadata", self.look_up_issuer(asked))
        } else {
            return None;
        };
        self.discovery.tried.push((asked.site, asked.path.clone()));
        let status = if document.is_some() { 200 } else { 404 };
        Some(Answer::new(status, document.unwrap_or_default(), json!({"event": event})))
    }

    fn has_tried(&self, site: usize, path: &str) -> bool {
        self.discovery.tried.iter().any(|tried| tried.0 == site && tried.1 == path)
    }

    fn look_up_resource(&mut self, asked: &Asked) -> Option<Value> {
        if asked.site != SERVER || self.settings.same_origin {
            return None;
        }
        let is_unnamed = self.settings.challenge.get("resource_metadata").is_some_and(Value::is_null);
        if is_unnamed && asked.path.starts_with(OF_RESOURCE) {
            let first = format!("{OF_RESOURCE}/mcp");
            let is_in_order = asked.path != OF_RESOURCE || self.has_tried(SERVER, &first);
            self.observations.check(
                WELL_KNOWN_ORDER,
                is_in_order,
                format!("{OF_RESOURCE} was tried before {first}"),
            );
        }
        (asked.path == self.resource_metadata_path()).then(|| self.resource_metadata())
    }

    fn look_up_issuer(&mut self, asked: &Asked) -> Option<Value> {
        if (asked.site == SERVER) != self.settings.same_origin {
            return None;
        }
        let own = self.settings.issuer_path.clone();
        let mut order = vec![format!("{OF_ISSUER}{own}"), format!("{OF_OPENID}{own}")];
        order.extend((!own.is_empty()).then(|| format!("{own}{OF_OPENID}")));
        let requirement = if own.is_empty() { ORDER } else { ORDER_WITH_PATH };
        let position = order.iter().position(|path| *path == asked.path);
        let due = order.iter().position(|path| !self.has_tried(asked.site, path));
        // A client may look where it likes once all have been tried, or if nothing has named an issuer.
        let is_free = self.settings.same_origin || self.has_found_issuer(asked.site, &order[0]);
        if let Some(due) = due.filter(|_| !is_free) {
            let problem = format!("{} was tried before {}", asked.path, order[due]);
            self.observations.check(requirement, position.is_some_and(|position| position <= due), problem);
        }
        if asked.path == OF_ISSUER {
            let has_version = asked.headers.get(keys::VERSION_HEADER).is_some();
            self.observations.check(
                VERSION_HEADER,
                has_version,
                "the request for metadata has no MCP-Protocol-Version",
            );
        }
        let place = self.settings.issuer_metadata_path.as_ref().unwrap_or(&order[0]);
        (asked.path == *place).then(|| self.issuer_metadata(asked.site))
    }

    fn has_found_issuer(&self, site: usize, usual_path: &str) -> bool {
        self.has_tried(site, self.settings.issuer_metadata_path.as_deref().unwrap_or(usual_path))
    }

    /// Whether the site has OAuth endpoints. Judges how the client came to ask there.
    pub(super) fn admits_to_endpoint(&mut self, asked: &Asked) -> bool {
        let has_looked = self
            .discovery
            .tried
            .iter()
            .any(|(site, path)| *site == asked.site && !path.starts_with(OF_RESOURCE));
        if self.settings.same_origin {
            self.observations.check(
                AT_SERVER_ORIGIN,
                has_looked,
                format!("{} was used with no look at the metadata", asked.path),
            );
            return asked.site == SERVER;
        }
        let problem = format!(
            "{} was sought on the MCP server, and not on the authorization server that it names",
            asked.path
        );
        // A client that has rightly thrown a document away may fall back to the server's own origin.
        let has_reason = self.discovery.tried.iter().any(|(site, _)| *site != SERVER)
            || self.settings.resource_metadata.contains_key("resource");
        if asked.site != SERVER || !has_reason {
            self.observations.check(USES_RESOURCE_METADATA, asked.site != SERVER, problem);
        }
        if asked.site == self.issuer_site {
            self.observations.check(
                RFC_8414,
                has_looked,
                format!("{} was used with no look at the issuer's metadata", asked.path),
            );
        }
        asked.site != SERVER
    }
}
