//! The token endpoint and its grants.

use base64::prelude::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    Answer, Asked, OAuth, Progress,
    authorization::{PKCE_USED, REDIRECT_REGISTERED},
    credentials::new_secret,
    registration::{BOUND_TO_ISSUER, Client},
    settings::changed,
};
use crate::{judge::monitors::checks, spec::shapes::quote};

checks! {
    FORM = "auth/token-request-is-form",
    RESOURCE_SENT = "auth/resource-in-token-request",
    ROTATED = "auth/refresh-token-rotated",
    ASSERTION_GRANT = "auth/assertion-grant-valid",
    ID_JAG_REQUESTED = "auth/id-jag-requested",
}

const FORM_TYPE: &str = "application/x-www-form-urlencoded";
pub(super) const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const TOKEN_EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const ID_JAG: &str = "urn:ietf:params:oauth:token-type:id-jag";

pub struct Token {
    pub value: String,
    pub refresh_token: Option<String>,
    /// The position of the token that was refreshed to get it.
    pub replaces: Option<usize>,
    pub site: usize,
    pub scopes: Vec<String>,
    /// The thumbprint of the DPoP key that it is bound to.
    pub key: Option<String>,
    pub is_revoked: bool,
    pub was_used: bool,
}

/// The scopes of a new token, and which it replaces; or else the OAuth error.
type Grant = Result<(Vec<String>, Option<usize>), &'static str>;

impl OAuth {
    pub(super) fn token(&mut self, asked: &Asked) -> Answer {
        let event = json!({"event": "token", "dpop": asked.headers.get("dpop").is_some()});
        let grant_type = asked.param("grant_type").unwrap_or_default();
        self.judge_form(asked);
        if grant_type == TOKEN_EXCHANGE {
            return self.exchange(asked, event);
        }
        let key = match self.proof_for_token(asked) {
            Ok(key) => key,
            Err(nonce) => return Answer::refusal("use_dpop_nonce", event).with_header("dpop-nonce", nonce),
        };
        let client = self.authenticate(asked);
        // The extensions that use this grant name the server within the JWT.
        if grant_type != JWT_BEARER {
            self.judge_resource(asked, RESOURCE_SENT);
        }
        let grant = match grant_type {
            "authorization_code" => self.redeem_code(asked),
            "refresh_token" => self.refresh(asked, client.as_ref()),
            "client_credentials" => Ok((asked.scopes(), None)),
            JWT_BEARER => self.redeem_assertion(asked),
            _ => Err("unsupported_grant_type"),
        };
        let (scopes, replaces) = match grant {
            Ok(grant) => grant,
            Err(error) => return Answer::refusal(error, event),
        };
        let (value, refresh_token) =
            (new_secret("access"), self.settings.refresh.then(|| new_secret("refresh")));
        let usual = json!({
            "access_token": value,
            "token_type": if key.is_some() { "DPoP" } else { "Bearer" },
            "expires_in": 3_600,
            "scope": (!scopes.is_empty()).then(|| scopes.join(" ")),
            "refresh_token": refresh_token,
        });
        let site = asked.site;
        self.tokens.push(Token {
            value,
            refresh_token,
            replaces,
            site,
            scopes,
            key,
            is_revoked: false,
            was_used: false,
        });
        Answer::new(200, changed(usual, &self.settings.token), event)
    }

    fn judge_form(&mut self, asked: &Asked) {
        let content_type = asked.headers.get("content-type").unwrap_or_default();
        let problem = if asked.verb != "POST" {
            Some(format!("the token request is a {}, and not a POST", asked.verb))
        } else if asked.query.contains("grant_type=") {
            Some("the token request has its parameters in the URL, and not in the body".to_owned())
        } else if !content_type.to_ascii_lowercase().starts_with(FORM_TYPE) {
            Some(format!(
                "the Content-Type of the token request is {}, and not {FORM_TYPE}",
                quote(content_type)
            ))
        } else {
            None
        };
        self.observations.judge(FORM, problem);
    }

    fn redeem_code(&mut self, asked: &Asked) -> Grant {
        self.reach(Progress::RedeemedCode);
        let given = self
            .authorizations
            .iter_mut()
            .find(|given| Some(given.code.as_str()) == asked.param("code"))
            .ok_or("invalid_grant")?;
        given.was_redeemed = true;
        if let Some((challenge, is_hash)) = &given.challenge {
            let verifier = asked.param("code_verifier").unwrap_or_default();
            let due = if *is_hash {
                BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))
            } else {
                verifier.to_owned()
            };
            let is_unreserved = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
            let problem = if due != *challenge {
                Some("the token request has no code_verifier that gives the code_challenge")
            } else if !(43..=128).contains(&verifier.len()) || !verifier.bytes().all(is_unreserved) {
                Some("the code_verifier is not 43 to 128 letters, digits or characters of -._~")
            } else {
                given
                    .state
                    .contains(verifier)
                    .then_some("the code_verifier is no secret: it went through the browser in `state`")
            };
            self.observations.judge(PKCE_USED, problem);
        }
        if asked.param("redirect_uri").is_some_and(|uri| uri != given.redirect_uri) {
            self.observations.fail(
                REDIRECT_REGISTERED,
                "the token request has another redirect_uri than the authorization request",
            );
        }
        Ok((given.scopes.clone(), None))
    }

    fn refresh(&mut self, asked: &Asked, client: Option<&Client>) -> Grant {
        let is_its_own = |token: &Token| {
            token.refresh_token.is_some() && token.refresh_token.as_deref() == asked.param("refresh_token")
        };
        let position = self.tokens.iter().position(is_its_own).ok_or("invalid_grant")?;
        let Token { site, replaces, .. } = self.tokens[position];
        if site != asked.site {
            self.observations.fail(BOUND_TO_ISSUER, "the refresh token is from another authorization server");
            return Err("invalid_grant");
        }
        if let Some(client) = client {
            self.judge_wish_for_refresh(client);
        }
        // Two requests may refresh side by side, so the client is known to have the new one only once it has used that.
        if self.tokens.iter().any(|token| token.replaces == Some(position) && token.was_used) {
            self.observations
                .fail(ROTATED, "the client used a refresh token again, after it had been given the next");
        } else if replaces.is_some() {
            self.observations.pass(ROTATED);
        }
        Ok((self.tokens[position].scopes.clone(), Some(position)))
    }

    fn redeem_assertion(&mut self, asked: &Asked) -> Grant {
        let credentials = &self.credentials;
        let is_valid = asked
            .param("assertion")
            .is_some_and(|jwt| jwt == credentials.id_jag || jwt == credentials.workload_jwt);
        self.observations.check(
            ASSERTION_GRANT,
            is_valid,
            "`assertion` is not a JWT that is good for this authorization server",
        );
        if is_valid { Ok((asked.scopes(), None)) } else { Err("invalid_grant") }
    }

    /// The identity provider's side of enterprise-managed authorization.
    fn exchange(&mut self, asked: &Asked, event: Value) -> Answer {
        let (issuer, resource) = (self.issuer(self.issuer_site), self.resource());
        let due = [
            ("requested_token_type", ID_JAG),
            ("subject_token_type", "urn:ietf:params:oauth:token-type:id_token"),
            ("subject_token", &self.credentials.id_token),
            ("audience", &issuer),
            ("resource", &resource),
        ];
        let is_wrong = |(name, value): &(&str, &str)| match asked.param(name) {
            Some(sent) => sent.trim_end_matches('/') != *value,
            None => *name != "resource",
        };
        let wrong = due.into_iter().find(is_wrong);
        let problem = wrong.map(|(name, value)| format!("`{name}` is not {value}"));
        self.observations.judge(ID_JAG_REQUESTED, problem);
        let body = json!({"access_token": self.credentials.id_jag, "issued_token_type": ID_JAG, "token_type": "N_A", "expires_in": 300});
        Answer::new(200, body, event)
    }
}
