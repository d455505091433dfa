//! A signed-in client and its tokens, and the token requests that make and renew them.

use std::{
    borrow::Cow,
    ops::Not,
    time::{Duration, Instant, SystemTime},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use oauth2::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, Scope, TokenResponse,
    TokenUrl,
    basic::{BasicClient, BasicRequestTokenError, BasicTokenResponse, BasicTokenType},
};
use serde::{Deserialize, Serialize};
use url::{
    Url,
    form_urlencoded::{self, byte_serialize},
};

use super::{described, leniency};
use crate::{
    redact::Secrets,
    spec::wire::Headers,
    transport::{GuardedFetcher, Outgoing, Token, shown},
};

const LONGEST_LIFETIME: Duration = Duration::from_secs(366 * 86_400);

/// Who we are to one authorization server, and what we ask of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    pub resource: String,
    pub issuer: String,
    pub token_endpoint: Url,
    pub client: RegisteredClient,
    pub scopes: Vec<String>,
    /// New tokens come from the client credentials grant.
    pub is_machine: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub omits_resource: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
    /// A refresh names the scopes again. Elsewhere that would be refused after a narrower grant.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub repeats_scopes: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RegisteredClient {
    pub id: String,
    pub secret: Option<String>,
    /// `client_secret_post` rather than `client_secret_basic`.
    pub posts_secret: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    pub account: Account,
    access_token: String,
    refresh_token: Option<String>,
    requested_at: SystemTime,
    lifetime: Option<Duration>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Unreached(String);

type TokenOutcome = Result<BasicTokenResponse, BasicRequestTokenError<Unreached>>;

impl RegisteredClient {
    pub fn mask_in(&self, secrets: &Secrets) {
        let Some(secret) = &self.secret else { return };
        let [id, encoded] =
            [&self.id, secret].map(|text| byte_serialize(text.as_bytes()).collect::<String>());
        secrets.clone().add("CLIENT_SECRET", secret);
        secrets.clone().add("CLIENT_CREDENTIALS", &BASE64_STANDARD.encode(format!("{id}:{encoded}")));
    }
}

/// What a token is asked for with.
enum Proof<'a> {
    Code { code: &'a str, verifier: &'a str, redirect_uri: &'a RedirectUrl },
    ClientCredentials,
    RefreshToken(&'a str),
}

impl Account {
    pub async fn redeem(
        self,
        code: String,
        verifier: PkceCodeVerifier,
        redirect_uri: RedirectUrl,
        fetcher: &GuardedFetcher,
        secrets: &Secrets,
    ) -> Result<Grant, String> {
        secrets.clone().add("AUTHORIZATION_CODE", &code);
        secrets.clone().add("CODE_VERIFIER", verifier.secret());
        let proof = Proof::Code { code: &code, verifier: verifier.secret(), redirect_uri: &redirect_uri };
        self.obtain(proof, fetcher, secrets).await
    }

    pub async fn sign_in_as_machine(
        &self,
        fetcher: &GuardedFetcher,
        secrets: &Secrets,
    ) -> Result<Grant, String> {
        self.obtain(Proof::ClientCredentials, fetcher, secrets).await
    }

    /// The parameters that say which API a token is for.
    pub fn target_params(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let resource = (!self.omits_resource).then_some(("resource", self.resource.as_str()));
        resource.into_iter().chain(self.audience.as_deref().map(|audience| ("audience", audience)))
    }

    async fn obtain(
        &self,
        proof: Proof<'_>,
        fetcher: &GuardedFetcher,
        secrets: &Secrets,
    ) -> Result<Grant, String> {
        let (mut account, now) = (self.clone(), SystemTime::now());
        let mut answer = account.ask(&proof, fetcher).await;
        // Okta and Auth0 list both ways to send a secret, and take only the one that the client is set to.
        let is_unknown = matches!(&answer, Err(RequestTokenError::ServerResponse(it)) if it.error().as_ref() == "invalid_client");
        if is_unknown && account.client.secret.is_some() {
            account.client.posts_secret = !account.client.posts_secret;
            answer = account.ask(&proof, fetcher).await;
        }
        let old_refresh_token = if let Proof::RefreshToken(token) = proof { Some(token) } else { None };
        account.granted(answer, now, old_refresh_token, secrets)
    }

    async fn ask(&self, proof: &Proof<'_>, fetcher: &GuardedFetcher) -> TokenOutcome {
        let (client, scopes) = (self.oauth(), self.scopes.iter().cloned().map(Scope::new));
        let send = |request| self.post(fetcher, request);
        match *proof {
            Proof::Code { code, verifier, redirect_uri } => {
                let request = client
                    .exchange_code(AuthorizationCode::new(code.to_owned()))
                    .set_pkce_verifier(PkceCodeVerifier::new(verifier.to_owned()))
                    .set_redirect_uri(Cow::Borrowed(redirect_uri));
                request.request_async(&send).await
            }
            Proof::ClientCredentials => {
                client.exchange_client_credentials().add_scopes(scopes).request_async(&send).await
            }
            Proof::RefreshToken(token) => {
                let token = RefreshToken::new(token.to_owned());
                let request =
                    client.exchange_refresh_token(&token).add_scopes(scopes.filter(|_| self.repeats_scopes));
                request.request_async(&send).await
            }
        }
    }

    fn oauth(
        &self,
    ) -> BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet> {
        let client = BasicClient::new(ClientId::new(self.client.id.clone()))
            .set_token_uri(TokenUrl::from_url(self.token_endpoint.clone()))
            .set_auth_type(if self.client.posts_secret {
                AuthType::RequestBody
            } else {
                AuthType::BasicAuth
            });
        match &self.client.secret {
            Some(secret) => client.set_client_secret(ClientSecret::new(secret.clone())),
            None => client,
        }
    }

    /// Over our own client, so that its TLS, proxy and address rules hold.
    async fn post(&self, fetcher: &GuardedFetcher, request: HttpRequest) -> Result<HttpResponse, Unreached> {
        let (head, body) = request.into_parts();
        let body = form_urlencoded::Serializer::for_suffix(String::from_utf8_lossy(&body).into_owned(), 0)
            .extend_pairs(self.target_params())
            .finish();
        let headers = Headers::from(&head.headers);
        let outgoing = Outgoing { chunks: vec![body.into()], headers, ..Outgoing::default() };
        let page = fetcher.fetch(&self.token_endpoint, &outgoing).await.map_err(Unreached)?;
        let json = leniency::token_response(&page.body).unwrap_or_default();
        // Some servers send their errors with status 200.
        let status = match (json["error"].is_string(), page.status) {
            (true, _) => http::StatusCode::BAD_REQUEST,
            (false, 200) if json.is_object() => http::StatusCode::OK,
            (false, status) => {
                let endpoint = shown(&self.token_endpoint);
                return Err(Unreached(format!(
                    "{endpoint} answered status {status}, with no token and no OAuth error"
                )));
            }
        };
        let mut response = HttpResponse::new(json.to_string().into_bytes());
        *response.status_mut() = status;
        Ok(response)
    }

    fn granted(
        &self,
        answer: TokenOutcome,
        requested_at: SystemTime,
        old_refresh_token: Option<&str>,
        secrets: &Secrets,
    ) -> Result<Grant, String> {
        let endpoint = shown(&self.token_endpoint);
        let answer = answer.map_err(|error| match error {
            RequestTokenError::ServerResponse(refusal) => {
                let description = refusal.error_description().map(String::as_str);
                format!(
                    "{endpoint} refused the token request: {}",
                    described(refusal.error().as_ref(), description, secrets)
                )
            }
            RequestTokenError::Request(Unreached(why)) | RequestTokenError::Other(why) => why,
            // The parser's own words may quote a token.
            RequestTokenError::Parse(..) => format!(
                "{endpoint} sent no valid token response: `access_token` and `token_type` must be strings, and `expires_in` a number"
            ),
        })?;
        let grant = Grant {
            account: self.clone(),
            access_token: answer.access_token().secret().clone(),
            refresh_token: answer
                .refresh_token()
                .map(|token| token.secret().as_str())
                .or(old_refresh_token)
                .map(str::to_owned),
            requested_at,
            lifetime: answer.expires_in().filter(|lifetime| !lifetime.is_zero()),
        };
        grant.mask_in(secrets);
        if *answer.token_type() != BasicTokenType::Bearer || !grant.is_well_formed() {
            return Err(format!("{endpoint} issued something other than a bearer token"));
        }
        Ok(grant)
    }
}

impl Grant {
    /// Whether the access token can stand in a header.
    pub fn is_well_formed(&self) -> bool {
        !self.access_token.is_empty() && self.access_token.bytes().all(|byte| byte.is_ascii_graphic())
    }

    pub fn mask_in(&self, secrets: &Secrets) {
        self.account.client.mask_in(secrets);
        secrets.clone().add("ACCESS_TOKEN", &self.access_token);
        if let Some(token) = &self.refresh_token {
            secrets.clone().add("REFRESH_TOKEN", token);
        }
    }

    pub fn is_renewable(&self) -> bool {
        self.account.is_machine || self.refresh_token.is_some()
    }

    pub fn lifetime(&self) -> Option<Duration> {
        self.lifetime.map(|lifetime| lifetime.min(LONGEST_LIFETIME))
    }

    pub fn is_due(&self) -> bool {
        self.time_left().is_some_and(|(until_due, _)| until_due.is_zero())
    }

    pub fn token(&self) -> Token {
        let now = Instant::now();
        Token::bearer(&self.access_token, self.time_left().map(|(due, expiry)| (now + due, now + expiry)))
    }

    /// Until renewal is due, and until expiry; `None` for a token that is sent until it is refused.
    fn time_left(&self) -> Option<(Duration, Duration)> {
        if !self.is_renewable() {
            return None;
        }
        let lifetime = self.lifetime()?;
        // Servers count whole seconds, so a token may end a second early.
        let margin = (lifetime / 4).clamp(Duration::from_secs(2), Duration::from_secs(60)).min(lifetime / 2);
        let left = lifetime.saturating_sub(self.requested_at.elapsed().unwrap_or_default());
        Some((left.saturating_sub(margin), left))
    }

    pub async fn renewed(&self, fetcher: &GuardedFetcher, secrets: &Secrets) -> Result<Self, String> {
        match &self.refresh_token {
            _ if self.account.is_machine => self.account.sign_in_as_machine(fetcher, secrets).await,
            Some(token) => self.account.obtain(Proof::RefreshToken(token), fetcher, secrets).await,
            None => {
                Err("the stored token has expired or been revoked, and came without a refresh token"
                    .to_owned())
            }
        }
    }
}
