//! The authorization endpoint. It consents at once, and judges what the client asks for.

use serde_json::{Value, json};
use url::Url;

use super::{
    Answer, Asked, OAuth, Progress,
    credentials::new_secret,
    registration::{Client, is_on_loopback},
    settings::changed,
};
use crate::{
    judge::monitors::checks,
    spec::{RequirementId, shapes::quote},
};

checks! {
    PKCE_USED = "auth/pkce-used",
    S256 = "auth/pkce-s256",
    REDIRECT_REGISTERED = "auth/redirect-uri-registered",
    RESOURCE_SENT = "auth/resource-in-authorization-request",
    RESOURCE_CANONICAL = "auth/resource-is-canonical-uri",
    RESOURCE_SPECIFIC = "auth/resource-most-specific",
    NO_FINAL_SLASH = "auth/resource-no-trailing-slash",
    CHALLENGED_SCOPE = "auth/challenge-scope-authoritative",
    FIRST_SCOPES = "auth/initial-scope-choice",
    SCOPES_KEPT = "auth/step-up-keeps-scopes",
    REFRESH_DECLARED = "auth/refresh-grant-declared",
}

pub struct Authorization {
    pub code: String,
    pub scopes: Vec<String>,
    /// With whether it is a hash.
    pub challenge: Option<(String, bool)>,
    pub redirect_uri: String,
    pub state: String,
    pub was_redeemed: bool,
}

fn words(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => text.split_whitespace().map(str::to_owned).collect(),
        list => list.as_array().into_iter().flatten().flat_map(words).collect(),
    }
}

impl OAuth {
    pub(super) fn authorize(&mut self, asked: &Asked) -> Answer {
        let client = self.identify(asked.param("client_id").unwrap_or_default(), asked.site);
        let scopes = asked.scopes();
        self.judge_scopes(&scopes, &client, asked.site);
        self.judge_resource(asked, RESOURCE_SENT);
        let (challenge, is_hash) =
            (asked.param("code_challenge"), asked.param("code_challenge_method") == Some("S256"));
        match challenge {
            Some(_) => self.observations.check(S256, is_hash, "code_challenge_method is not S256"),
            None => self.observations.fail(PKCE_USED, "the authorization request has no code_challenge"),
        }
        let is_used_up = |earlier: &Authorization| {
            earlier.was_redeemed
                && earlier.challenge.as_ref().is_some_and(|(own, _)| Some(own.as_str()) == challenge)
        };
        if self.authorizations.iter().any(is_used_up) {
            self.observations.fail(
                PKCE_USED,
                "the code_challenge is that of an earlier authorization; each needs a new code_verifier",
            );
        }
        let event = json!({"event": "authorize", "round": self.authorizations.len() + 1, "scopes": scopes});
        let registered = words(&client.metadata["redirect_uris"]);
        let redirect_uri =
            asked.param("redirect_uri").or(registered.first().map(String::as_str)).unwrap_or_default();
        self.judge_redirect_uri(redirect_uri);
        let Ok(mut location) = Url::parse(redirect_uri) else {
            return Answer::refusal("invalid_request", event);
        };
        if !client.metadata.is_null() {
            let is_registered = registered.iter().any(|uri| is_same_redirect(uri, &location));
            self.observations.check(
                REDIRECT_REGISTERED,
                is_registered,
                format!("{} was not registered", quote(redirect_uri)),
            );
        }
        let code = new_secret("code");
        let usual = json!({"code": code, "state": asked.param("state"), "iss": self.issuer_metadata(asked.site)["issuer"]});
        for (name, value) in changed(usual, &self.settings.callback).as_object().into_iter().flatten() {
            location.query_pairs_mut().append_pair(name, value.as_str().unwrap_or_default());
        }
        let challenge = challenge.map(|challenge| (challenge.to_owned(), is_hash));
        self.authorizations.push(Authorization {
            code,
            scopes,
            challenge,
            redirect_uri: redirect_uri.to_owned(),
            state: asked.param("state").unwrap_or_default().to_owned(),
            was_redeemed: false,
        });
        if self.settings.callback.is_empty() {
            self.reach(Progress::GivenCode);
        }
        Answer::new(302, Value::Null, event).with_header("location", location)
    }

    fn judge_scopes(&mut self, scopes: &[String], client: &Client, site: usize) {
        let lacks = |wanted: &[String]| wanted.iter().find(|scope| !scopes.contains(scope)).cloned();
        let challenged = words(&self.guard.challenged_scope.clone().into());
        if !challenged.is_empty() {
            let problem =
                format!("the challenge names the scope {challenged:?}, and the client asks for {scopes:?}");
            self.observations.check(CHALLENGED_SCOPE, lacks(&challenged).is_none(), problem);
        }
        if scopes.iter().any(|scope| scope == "offline_access") {
            self.judge_wish_for_refresh(client);
        }
        if let Some(earlier) = self.authorizations.last() {
            if self.guard.has_refused_scope && !earlier.scopes.is_empty() {
                let problem =
                    format!("the client had {:?}, and now asks only for {scopes:?}", earlier.scopes);
                self.observations.check(SCOPES_KEPT, lacks(&earlier.scopes).is_none(), problem);
            }
            return;
        }
        let due = if challenged.is_empty() {
            words(&self.resource_metadata()["scopes_supported"])
        } else {
            challenged.clone()
        };
        let offers_refresh = words(&self.issuer_metadata(site)["scopes_supported"])
            .iter()
            .any(|scope| scope == "offline_access");
        let is_due = |scope: &String| due.contains(scope) || offers_refresh && scope == "offline_access";
        // Leaving out a challenged scope has a rule of its own.
        if lacks(&challenged).is_none() {
            let problem = format!("the client asks for {scopes:?}, where the server calls for {due:?}");
            self.observations.check(
                FIRST_SCOPES,
                lacks(&due).is_none() && scopes.iter().all(is_due),
                problem,
            );
        }
    }

    pub(super) fn judge_wish_for_refresh(&mut self, client: &Client) {
        if !client.metadata.is_null() {
            let is_declared =
                words(&client.metadata["grant_types"]).iter().any(|grant| grant == "refresh_token");
            let problem =
                "the client wants refresh tokens, and did not register the grant type refresh_token";
            self.observations.check(REFRESH_DECLARED, is_declared, problem);
        }
    }

    /// `presence` is the rule that the request breaks if it has none.
    pub(super) fn judge_resource(&mut self, asked: &Asked, presence: RequirementId) {
        let sent = asked.param("resource");
        self.observations.check(presence, sent.is_some(), "the request has no `resource`");
        let Some(sent) = sent else { return };
        let named = self.resource_metadata()["resource"].as_str().unwrap_or_default().to_lowercase();
        let (own, spelled) = (self.resource(), sent.to_lowercase());
        let bare = spelled.trim_end_matches('/');
        // A client that has taken a foreign resource from the metadata has broken the rule on that.
        if bare == named && !own.starts_with(&named) {
            return;
        }
        let is_this_server = bare == own || bare == self.origins[super::SERVER];
        self.observations.check(
            RESOURCE_CANONICAL,
            is_this_server,
            format!("`resource` is {}, and the server is {own}", quote(sent)),
        );
        if is_this_server {
            let problem = format!("`resource` is {}, and the metadata names {named}", quote(sent));
            self.observations.check(RESOURCE_SPECIFIC, bare == own || bare == named, problem.clone());
            self.observations.check(NO_FINAL_SLASH, bare == spelled || spelled == named, problem);
        }
    }
}

/// A native client may listen on any port of loopback.
fn is_same_redirect(registered: &str, used: &Url) -> bool {
    Url::parse(registered).is_ok_and(|mut registered| {
        if is_on_loopback(&registered) {
            _ = registered.set_port(used.port());
        }
        registered == *used
    })
}
