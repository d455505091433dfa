//! What stands before the MCP endpoint: it takes a token, or says how to get one.

use serde_json::{Value, json};

use super::{Answer, Asked, ELSEWHERE, OAuth, SERVER, settings::changed};
use crate::{judge::monitors::checks, spec::keys};

checks! {
    BEARER_HEADER = "auth/bearer-header",
    ON_EVERY_REQUEST = "auth/bearer-on-every-request",
    NOT_IN_QUERY = "auth/no-token-in-query",
    OWN_TOKENS = "auth/only-own-issuer-tokens",
}

/// A client that is still refused after this many is told to go away.
const MAX_REFUSALS: usize = 12;

#[derive(Default)]
pub struct State {
    /// That of the last challenge.
    pub challenged_scope: Option<String>,
    pub has_refused_scope: bool,
    /// The last request with a token was served.
    is_authorized: bool,
    refusals: usize,
    /// The methods at which tokens have been revoked.
    revoked_at: Vec<String>,
}

impl OAuth {
    /// `None` lets the request through.
    pub(super) fn guard(&mut self, asked: &Asked) -> Option<Answer> {
        let method = asked.param("method").unwrap_or_default();
        let position = self.find_token(asked);
        if position.is_none() {
            self.judge_lack_of_token(asked, method);
        }
        // A refusal would make it look as if the client had not ended its session.
        if asked.verb == "DELETE" {
            return None;
        }
        let Some(position) = position else {
            // A refused GET would start a second sign-in, which races with that of the first request.
            let is_handshake =
                method == "initialize" || method.starts_with("notifications/") || asked.verb == "GET";
            let is_open = self.settings.open_handshake && is_handshake;
            return (!is_open)
                .then(|| self.challenge(401, asked.credentials().map(|_| "invalid_token"), None));
        };
        self.tokens[position].was_used = true;
        if self.settings.revokes_at.iter().any(|due| due == method)
            && !self.guard.revoked_at.iter().any(|past| past == method)
        {
            self.guard.revoked_at.push(method.to_owned());
            self.tokens.iter_mut().for_each(|token| token.is_revoked = true);
        }
        let token = &self.tokens[position];
        let (value, key) = (token.value.clone(), token.key.clone());
        let needed = match &self.settings.call_scope {
            Some(scope) if self.settings.never_enough => Some(scope.clone()),
            Some(scope) if method == "tools/call" && !token.scopes.contains(scope) => Some(scope.clone()),
            _ => None,
        };
        self.guard.is_authorized = false;
        if token.is_revoked || token.site != self.issuer_site {
            return Some(self.challenge(401, Some("invalid_token"), None));
        }
        if let Some(Err(nonce)) = key.map(|key| self.proof_for_request(asked, &value, &key)) {
            let answer =
                Answer::new(401, Value::Null, json!({"event": "challenge", "error": "use_dpop_nonce"}));
            return Some(
                answer
                    .with_header("www-authenticate", r#"DPoP error="use_dpop_nonce""#)
                    .with_header("dpop-nonce", nonce),
            );
        }
        if needed.is_some() {
            self.guard.has_refused_scope = true;
            return Some(self.challenge(403, Some("insufficient_scope"), needed));
        }
        self.guard.is_authorized = true;
        if self.settings.moves && self.issuer_site != ELSEWHERE {
            (self.issuer_site, self.guard.is_authorized) = (ELSEWHERE, false);
        }
        None
    }

    /// The access token that the request has, wherever it has put it.
    fn find_token(&mut self, asked: &Asked) -> Option<usize> {
        let is_in_headers = |value: &str| asked.headers.0.iter().any(|(_, field)| field.contains(value));
        let position = self
            .tokens
            .iter()
            .position(|token| is_in_headers(&token.value) || asked.query.contains(&token.value))?;
        let token = &self.tokens[position];
        self.observations.check(
            NOT_IN_QUERY,
            !asked.query.contains(&token.value),
            "the URL of a request holds the access token",
        );
        if token.key.is_none() && is_in_headers(&token.value) {
            let is_bearer =
                asked.credentials().is_some_and(|(scheme, value)| scheme == "bearer" && value == token.value);
            self.observations.check(
                BEARER_HEADER,
                is_bearer,
                "the token is not sent as `Authorization: Bearer` and the token",
            );
        }
        self.observations.pass(OWN_TOKENS);
        if self.guard.is_authorized {
            self.observations.pass(ON_EVERY_REQUEST);
        }
        Some(position)
    }

    fn judge_lack_of_token(&mut self, asked: &Asked, method: &str) {
        let credentials = &self.credentials;
        let refresh_tokens = self.tokens.iter().filter_map(|token| token.refresh_token.as_ref());
        let mut others =
            refresh_tokens.chain([&credentials.id_token, &credentials.id_jag, &credentials.workload_jwt]);
        // A new connection may well begin without one.
        let begins = ["initialize", "server/discover"].contains(&method)
            || method.is_empty() && asked.headers.get(keys::SESSION_HEADER).is_none();
        match asked.credentials() {
            Some((_, sent)) if others.any(|other| other == sent) => {
                self.observations.fail(
                    OWN_TOKENS,
                    "the MCP server was sent a token that is meant for an authorization server",
                );
            }
            None if self.guard.is_authorized && !begins => {
                let what =
                    if method.is_empty() { format!("a {}", asked.verb) } else { format!("`{method}`") };
                self.observations.fail(ON_EVERY_REQUEST, format!("{what} was sent without the token"));
            }
            _ => {}
        }
    }

    fn challenge(&mut self, status: u16, error: Option<&str>, scope: Option<String>) -> Answer {
        let address = format!("{}{}", self.origins[SERVER], self.resource_metadata_path());
        let usual =
            json!({"error": error, "resource_metadata": (!self.settings.same_origin).then_some(address)});
        let mut parameters = changed(usual, &self.settings.challenge);
        if let Some(scope) = scope {
            parameters["scope"] = scope.into();
        }
        self.guard.challenged_scope = parameters["scope"].as_str().map(str::to_owned);
        self.guard.refusals += 1;
        let event = json!({"event": "challenge", "error": error});
        if self.guard.refusals > MAX_REFUSALS {
            return Answer::new(410, Value::Null, event);
        }
        let pairs =
            parameters.as_object().into_iter().flatten().map(|(name, value)| format!("{name}={value}"));
        let challenge = format!("Bearer {}", Vec::from_iter(pairs).join(", "));
        Answer::new(status, Value::Null, event).with_header("www-authenticate", challenge.trim_end())
    }
}
