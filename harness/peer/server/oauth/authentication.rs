//! How a client proves who it is, and where it shows its secrets.

use base64::prelude::*;
use jsonwebtoken::{Algorithm, Validation};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{
    Asked, OAuth, SERVER,
    credentials::CLIENT_ID,
    registration::{BOUND_TO_ISSUER, Client},
    tokens::{JWT_BEARER, Token},
};
use crate::judge::monitors::checks;

checks! {
    NO_SECRET_IN_URL = "auth/no-secret-in-url",
    AUTH_METHOD = "auth/token-endpoint-auth-method",
    CLIENT_ASSERTION = "auth/client-assertion-valid",
}

impl OAuth {
    /// Judges the secrets in any request but those to the MCP endpoint.
    pub(super) fn judge_what_is_shown(&mut self, asked: &Asked) {
        if asked.param("client_secret").is_some()
            || asked.credentials().is_some_and(|(scheme, _)| scheme == "basic")
        {
            let is_in_url = asked.param("client_secret").is_some() && asked.query.contains("client_secret=");
            self.observations.check(
                NO_SECRET_IN_URL,
                !is_in_url,
                "the URL of a request holds the client's secret",
            );
        }
        let is_foreign = |token: &Token| {
            asked.site != SERVER
                && token.site != asked.site
                && asked.credentials().is_some_and(|(_, sent)| sent == token.value)
        };
        if self.tokens.iter().any(is_foreign) {
            self.observations
                .fail(BOUND_TO_ISSUER, "the request has an access token from another authorization server");
        }
    }

    /// `None` if the request names no client, which the JWT bearer grant need not.
    pub(super) fn authenticate(&mut self, asked: &Asked) -> Option<Client> {
        let basic = asked.credentials().filter(|(scheme, _)| scheme == "basic").map(|(_, encoded)| {
            let text =
                String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default()).into_owned();
            let (id, secret) = text.split_once(':').unwrap_or((&text, ""));
            [id, secret].map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned())
        });
        let (id, secret) = (asked.param("client_id"), asked.param("client_secret"));
        let (method, id, secret) = match (&basic, asked.param("client_assertion")) {
            (Some([id, secret]), _) => ("client_secret_basic", Some(id.as_str()), Some(secret.as_str())),
            (None, Some(assertion)) => {
                self.judge_client_assertion(assertion, asked);
                ("private_key_jwt", id.or(Some(CLIENT_ID)), None)
            }
            (None, None) => (if secret.is_some() { "client_secret_post" } else { "none" }, id, secret),
        };
        let client = id.map(|id| self.identify(id, asked.site));
        let registered = client
            .as_ref()
            .map(|client| &client.metadata["token_endpoint_auth_method"])
            .filter(|it| it.is_string());
        let offered = registered.map_or_else(
            || self.issuer_metadata(asked.site)["token_endpoint_auth_methods_supported"].clone(),
            |it| json!([it]),
        );
        let problem = if offered.as_array().is_some_and(|methods| !methods.contains(&json!(method))) {
            Some(format!("the client authenticates by {method}, and the server takes {offered}"))
        } else if basic.is_some() && asked.param("client_secret").is_some() {
            Some("the client sends its secret both in the header and in the body".to_owned())
        } else if secret.is_some() && secret != client.as_ref().and_then(|client| client.secret.as_deref()) {
            Some("the client's secret is not the one that it was given".to_owned())
        } else {
            (id.is_none() && asked.param("grant_type") != Some(JWT_BEARER))
                .then(|| "the request names no client".to_owned())
        };
        self.observations.judge(AUTH_METHOD, problem);
        client
    }

    fn judge_client_assertion(&mut self, assertion: &str, asked: &Asked) {
        let issuer = self.issuer(asked.site);
        let mut validation = Validation::new(Algorithm::ES256);
        validation.set_audience(&[format!("{issuer}/token"), format!("{issuer}/"), issuer]);
        validation.set_issuer(&[CLIENT_ID]);
        validation.set_required_spec_claims(&["iss", "sub", "aud", "exp"]);
        validation.sub = Some(CLIENT_ID.to_owned());
        match jsonwebtoken::decode::<Value>(assertion, &self.credentials.public_key, &validation) {
            Ok(_) => {
                let is_typed = asked.param("client_assertion_type")
                    == Some("urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
                self.observations.check(
                    CLIENT_ASSERTION,
                    is_typed,
                    "client_assertion_type does not name a JWT",
                );
            }
            Err(error) => {
                self.observations.fail(CLIENT_ASSERTION, format!("client_assertion is not valid: {error}"))
            }
        }
    }
}
