//! From a server's challenge to a stored grant.

use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, RedirectUrl, Scope, basic::BasicClient};
use serde_json::json;
use url::{Position, Url};

use super::{
    Callback, ClientSettings, TokenFile,
    callback::Expected,
    challenge::Challenge,
    discovery::{self, Metadata, Missing},
    grant::{Account, Grant, RegisteredClient},
    leniency,
    registration::{self, GIVE_A_CLIENT},
};
use crate::{
    redact::Secrets,
    spec::{shapes::quote, wire::Headers},
    transport::{GuardedFetcher, Page, shown},
};

const OFFLINE_ACCESS: &str = "offline_access";
const NAME_THE_RESOURCE: &str = "If that is this server's name at its provider, as an api:// one is in Entra ID, pass it with --resource.";
const UNDECLARED_PKCE: &str = "The authorization server does not declare PKCE. It was used all the same, but a strict host will refuse to sign in.";
const MAX_ISSUERS: usize = 5;

/// Everything that is known before the first request for a token.
pub struct SignIn<'a> {
    fetcher: &'a GuardedFetcher,
    settings: &'a ClientSettings,
    secrets: &'a Secrets,
    resource: String,
    scopes: Vec<String>,
    /// The authorization server's.
    metadata: Metadata,
    /// The server publishes nothing, so the default paths of 2025-03-26 are tried.
    pub is_guessed: bool,
}

impl<'a> SignIn<'a> {
    pub async fn discover(
        fetcher: &'a GuardedFetcher,
        settings: &'a ClientSettings,
        challenge: Option<Challenge>,
        secrets: &'a Secrets,
    ) -> Result<Self, String> {
        let endpoint = fetcher.target();
        let lookup = discovery::resource_metadata(fetcher, endpoint, challenge.as_ref()).await;
        let described = match lookup.found {
            Ok(found) if settings.resource.is_some() => Some(found),
            Ok(found) => match found.resource_mismatch(endpoint) {
                // Or a server could get a token for any other API.
                Some(mismatch) => return Err(format!("{mismatch}\n{NAME_THE_RESOURCE}")),
                None => Some(found),
            },
            Err(_) if settings.issuer_metadata.is_some() => None,
            Err(Missing::Absent(_)) if lookup.broken_pointer.is_none() => None,
            Err(missing) => return Err(format!("cannot get the server's resource metadata: {missing}")),
        };
        let origin = endpoint.origin().ascii_serialization();
        let found = match (&settings.issuer_metadata, &described) {
            (Some(url), _) => Some(discovery::document(fetcher, url.clone()).await.map_err(unusable)?),
            (None, Some(described)) => Some(first_usable(fetcher, described).await?),
            (None, None) => match discovery::issuer_metadata(fetcher, &origin).await {
                Ok(found) => found.issuer_mismatch(&origin).map_or(Ok(Some(found)), Err)?,
                Err(Missing::Absent(_)) => None,
                Err(missing) => return Err(unusable(missing)),
            },
        };
        let asked = [
            settings.scopes.iter().map(String::as_str).collect(),
            challenge
                .iter()
                .flat_map(|challenge| challenge.get("scope"))
                .flat_map(str::split_whitespace)
                .collect(),
            described.iter().flat_map(|found| found.list("scopes_supported")).flatten().collect::<Vec<_>>(),
        ];
        let scopes = asked.into_iter().find(|scopes| !scopes.is_empty()).unwrap_or_default();
        let own_address = endpoint[..Position::AfterPath].trim_end_matches('/');
        Ok(Self {
            fetcher,
            settings,
            secrets,
            resource: settings
                .resource
                .as_deref()
                .or(described.as_ref().and_then(|found| found.text("resource")))
                .unwrap_or(own_address)
                .to_owned(),
            scopes: scopes.into_iter().map(str::to_owned).collect(),
            is_guessed: found.is_none(),
            metadata: found.unwrap_or_else(|| default_paths(endpoint, &origin)),
        })
    }

    /// Signs in with client credentials, and returns what to tell the user.
    pub async fn with_client_credentials(&self, file: &TokenFile) -> Result<String, String> {
        self.check_binding(file)?;
        keep(&self.machine_account()?.sign_in_as_machine(self.fetcher, self.secrets).await?, file)
    }

    /// Runs the authorization code flow, and returns what to tell the user. `present` is given the
    /// address for the browser.
    pub async fn with_browser(
        mut self,
        file: &TokenFile,
        callback: Callback,
        present: impl FnOnce(&Url),
    ) -> Result<String, String> {
        self.check_binding(file)?;
        // Entra ID and Cognito check S256, and list no methods.
        if self.lists_pkce_methods() {
            self.metadata.lack_of_pkce().map_or(Ok(()), Err)?;
        }
        let authorization_endpoint = self.endpoint("authorization_endpoint")?;
        self.fetcher.admit(&authorization_endpoint).await?;
        self.fetcher.admit(&self.endpoint("token_endpoint")?).await?;
        // Alone, it would displace the scopes that are granted by default.
        let is_offered =
            self.metadata.list("scopes_supported").is_some_and(|list| list.contains(&OFFLINE_ACCESS));
        if is_offered && self.settings.scopes.is_empty() && !self.scopes.is_empty() && !self.is_offline() {
            self.scopes.push(OFFLINE_ACCESS.to_owned());
        }
        let account = self.account(self.client(callback.redirect_uri()).await?, false)?;

        let redirect_uri = RedirectUrl::from_url(callback.redirect_uri().clone());
        let (pkce, verifier) = PkceCodeChallenge::new_random_sha256();
        let client = BasicClient::new(ClientId::new(account.client.id.clone()))
            .set_auth_uri(AuthUrl::from_url(authorization_endpoint))
            .set_redirect_uri(redirect_uri.clone());
        let mut request = client
            .authorize_url(CsrfToken::new_random)
            .set_pkce_challenge(pkce)
            .add_scopes(self.scopes.iter().cloned().map(Scope::new));
        for (name, value) in account.target_params() {
            request = request.add_extra_param(name, value);
        }
        // OpenID providers ignore `offline_access` without it. In Entra ID it turns away all but administrators.
        if self.is_offline() && !leniency::is_entra(&self.metadata) {
            request = request.add_extra_param("prompt", "consent");
        }
        let (address, state) = request.url();
        present(&address);
        let expected = Expected {
            state: state.secret(),
            issuer: &account.issuer,
            promises_issuer: self.metadata.json["authorization_response_iss_parameter_supported"] == true,
        };
        let code = callback.code(&expected, self.secrets).await?;
        let said =
            keep(&account.redeem(code, verifier, redirect_uri, self.fetcher, self.secrets).await?, file)?;
        Ok(if self.lists_pkce_methods() { said } else { format!("{said}\n{UNDECLARED_PKCE}") })
    }

    pub(super) fn machine_account(&self) -> Result<Account, String> {
        let client =
            registration::given(self.settings, &self.metadata).filter(|client| client.secret.is_some());
        let mut account =
            self.account(client.ok_or("client credentials need --client-id and --client-secret")?, true)?;
        if self.settings.scopes.is_empty() {
            account.scopes = leniency::machine_scopes(&self.scopes, &self.resource, &self.metadata);
        }
        Ok(account)
    }

    fn lists_pkce_methods(&self) -> bool {
        self.metadata.list("code_challenge_methods_supported").is_some()
    }

    fn is_offline(&self) -> bool {
        self.scopes.iter().any(|scope| scope == OFFLINE_ACCESS)
    }

    fn issuer(&self) -> &str {
        self.metadata.text("issuer").unwrap_or_default()
    }

    /// A given client's secret must not reach another authorization server than the one that knows it.
    fn check_binding(&self, file: &TokenFile) -> Result<(), String> {
        let earlier = file.read().ok().flatten().map(|grant| grant.account);
        match earlier.filter(|earlier| Some(&earlier.client.id) == self.settings.id.as_ref()) {
            Some(earlier) if earlier.issuer != self.issuer() => Err(format!(
                "the client id belongs to {}, and the server now names {}\nIf that is right, run `login --forget` first.",
                quote(&earlier.issuer),
                quote(self.issuer())
            )),
            _ => Ok(()),
        }
    }

    async fn client(&self, redirect_uri: &Url) -> Result<RegisteredClient, String> {
        if let Some(client) = registration::given(self.settings, &self.metadata) {
            return Ok(client);
        }
        let endpoint = self.endpoint("registration_endpoint").map_err(|_| {
            format!(
                "the authorization server {} does not register clients by itself\n{GIVE_A_CLIENT}",
                quote(self.issuer())
            )
        })?;
        registration::register(
            self.fetcher,
            &endpoint,
            &self.metadata,
            redirect_uri,
            &self.scopes,
            self.secrets,
        )
        .await
    }

    fn account(&self, client: RegisteredClient, is_machine: bool) -> Result<Account, String> {
        client.mask_in(self.secrets);
        Ok(Account {
            resource: self.resource.clone(),
            issuer: self.issuer().to_owned(),
            token_endpoint: self.endpoint("token_endpoint")?,
            client,
            scopes: self.scopes.clone(),
            is_machine,
            omits_resource: self.settings.omits_resource,
            audience: self.settings.audience.clone(),
            repeats_scopes: leniency::is_entra(&self.metadata),
        })
    }

    fn endpoint(&self, member: &str) -> Result<Url, String> {
        let url = self.metadata.text(member).and_then(|text| Url::parse(text).ok());
        url.ok_or_else(|| format!("the metadata at {} has no valid `{member}`", shown(&self.metadata.url)))
    }
}

fn unusable(missing: Missing) -> String {
    format!("cannot get the authorization server's metadata: {missing}")
}

async fn first_usable(fetcher: &GuardedFetcher, described: &Metadata) -> Result<Metadata, String> {
    let mut first_problem = None;
    for issuer in described.list("authorization_servers").unwrap_or_default().into_iter().take(MAX_ISSUERS) {
        let found = discovery::issuer_metadata(fetcher, issuer).await.map_err(unusable);
        let mismatch = |found: &Metadata| {
            found.issuer_mismatch(issuer).filter(|_| !leniency::names_tenant_of(found, issuer))
        };
        match found.and_then(|found| mismatch(&found).map_or(Ok(found), Err)) {
            Ok(found) => return Ok(found),
            Err(problem) => first_problem.get_or_insert(problem),
        };
    }
    Err(first_problem
        .unwrap_or_else(|| "the server's resource metadata lists no `authorization_servers`".to_owned()))
}

fn default_paths(endpoint: &Url, origin: &str) -> Metadata {
    let json = json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "code_challenge_methods_supported": ["S256"],
    });
    Metadata {
        url: endpoint.clone(),
        page: Page { status: 404, headers: Headers::default(), body: Vec::new() },
        json,
    }
}

fn keep(grant: &Grant, file: &TokenFile) -> Result<String, String> {
    file.lock()?.write(grant)?;
    let lasts = match grant.lifetime().map(humantime::format_duration) {
        _ if grant.is_renewable() => "It is renewed as needed.".to_owned(),
        Some(lifetime) => format!("It lasts {lifetime}, and came without a refresh token."),
        None => "It came without a refresh token.".to_owned(),
    };
    Ok(format!(
        "Signed in to {}.\nThe token is in {}. {lasts}",
        grant.account.resource,
        file.path().display()
    ))
}
