//! The flags that say how to get past a server's guard, which every mode shares.

use std::time::Duration;

use clap::Args;
use url::Url;

use super::settings::Settings;
use crate::{
    auth::{self, ClientSettings},
    config::host::OAuthClient,
    inventory::ProbeTokens,
    redact::Secrets,
    transport::{GuardedFetcher, Remote},
};

const HEADING: &str = "Authorization";

/// The flags of another command that `login` needs too.
const FOR_LOGIN: [&str; 16] = [
    "url",
    "config",
    "demo",
    "transport",
    "env",
    "cwd",
    "ca-cert",
    "insecure",
    "settings",
    "no-settings",
    "client-id",
    "scope",
    "auth-metadata",
    "resource",
    "no-resource",
    "audience",
];

#[derive(Args, Clone, Debug)]
pub struct CredentialArgs {
    /// A ready access token, in place of a stored sign-in
    #[arg(long, env = "MCP_CONFORM_TOKEN", hide_env_values = true, help_heading = HEADING)]
    token: Option<String>,
    /// The id of an OAuth client that is registered already
    #[arg(long, value_name = "ID", env = "MCP_CONFORM_CLIENT_ID", help_heading = HEADING)]
    client_id: Option<String>,
    /// Its secret. With no stored sign-in, tokens are got with these client credentials
    #[arg(long, value_name = "SECRET", env = "MCP_CONFORM_CLIENT_SECRET", hide_env_values = true, help_heading = HEADING)]
    client_secret: Option<String>,
    /// Sign in as the client itself, with no person or browser, even if a sign-in is stored
    #[arg(long, help_heading = HEADING)]
    client_credentials: bool,
    /// A scope to ask for [default: those that the server names]
    #[arg(long, help_heading = HEADING)]
    scope: Vec<String>,
    /// The address of the authorization server's metadata [default: discovered]
    #[arg(long, value_name = "URL", help_heading = HEADING)]
    auth_metadata: Option<Url>,
    /// The server's name at its provider, such as api://… [default: the one in its metadata, if that is its address]
    #[arg(long, value_name = "URI", help_heading = HEADING)]
    resource: Option<String>,
    /// Send no `resource`, for a provider that refuses it
    #[arg(long, help_heading = HEADING)]
    no_resource: bool,
    /// The `audience` to ask for, by which Auth0 knows an API
    #[arg(long, value_name = "URI", help_heading = HEADING)]
    audience: Option<String>,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Tokens that test the protection")]
pub struct ProbeTokenArgs {
    /// A genuine token that has expired
    #[arg(long, value_name = "TOKEN", env = "MCP_CONFORM_EXPIRED_TOKEN", hide_env_values = true)]
    expired_token: Option<String>,
    /// A good token of the same issuer, for another resource
    #[arg(long, value_name = "TOKEN", env = "MCP_CONFORM_FOREIGN_TOKEN", hide_env_values = true)]
    foreign_token: Option<String>,
    /// A good token with too little scope for a list or a permitted tool
    #[arg(long, value_name = "TOKEN", env = "MCP_CONFORM_NARROW_TOKEN", hide_env_values = true)]
    narrow_token: Option<String>,
    /// A token with just the scopes that the 403 for --narrow-token asks for
    #[arg(long, value_name = "TOKEN", env = "MCP_CONFORM_STEPPED_UP_TOKEN", hide_env_values = true)]
    stepped_up_token: Option<String>,
    /// A token whose scope implies, without naming, the one that --narrow-token lacks
    #[arg(long, value_name = "TOKEN", env = "MCP_CONFORM_BROAD_TOKEN", hide_env_values = true)]
    broad_token: Option<String>,
}

/// A variable that CI has no value for is set and empty.
fn filled(value: &Option<String>) -> Option<String> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty()).map(str::to_owned)
}

/// A token as it is pasted, with or without `Bearer`. It is not quoted in the error.
fn bare_token(flag: &str, pasted: &Option<String>) -> Result<Option<String>, String> {
    let Some(pasted) = filled(pasted) else { return Ok(None) };
    let after_scheme = pasted.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let token = after_scheme.map_or(pasted.as_str(), |(_, token)| token.trim());
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(format!(
            "{flag} takes a token, which has no spaces, line breaks or non-ASCII characters"
        ));
    }
    Ok(Some(token.to_owned()))
}

/// The command that signs in to the target of the one that was typed.
pub fn login_command(
    settings: &Settings,
    server: Option<&str>,
    remote: &Remote,
    secrets: &Secrets,
) -> String {
    let left_out: Vec<&str> = settings.typed_flags().filter(|flag| !FOR_LOGIN.contains(flag)).collect();
    let (flags, command) = settings.typed_words(&left_out);
    let mut words = vec!["mcp-conform".to_owned(), "login".to_owned()];
    words.extend(flags);
    words.extend(server.into_iter().flat_map(|name| ["--server".to_owned(), name.to_owned()]));
    if remote.server.is_some() {
        words.extend(command);
    }
    secrets.shell_words(&words)
}

impl CredentialArgs {
    pub fn mask_in(&self, secrets: &mut Secrets) {
        if let Some(token) = filled(&self.token) {
            secrets.add("MCP_CONFORM_TOKEN", &token);
        }
        if let Some(secret) = filled(&self.client_secret) {
            secrets.add("MCP_CONFORM_CLIENT_SECRET", &secret);
        }
    }

    pub fn has_secret(&self) -> bool {
        filled(&self.token).or(filled(&self.client_secret)).is_some()
    }

    /// The flags, on top of what a host's config file says.
    pub fn client(&self, host: &OAuthClient) -> Result<ClientSettings, String> {
        let id = filled(&self.client_id).or(filled(&host.client_id));
        let hosts_secret = if id == filled(&host.client_id) { filled(&host.client_secret) } else { None };
        let secret = filled(&self.client_secret).or(hosts_secret);
        if secret.is_some() && id.is_none() {
            return Err("a client secret needs --client-id".to_owned());
        }
        if self.client_credentials && secret.is_none() {
            return Err("--client-credentials needs --client-id and --client-secret".to_owned());
        }
        let of_host = host.metadata_url.as_deref().map(Url::parse).transpose();
        let of_host = of_host.map_err(|error| format!("`authServerMetadataUrl` is not a URL: {error}"))?;
        let scopes = if self.scope.is_empty() { &host.scopes } else { &self.scope };
        Ok(ClientSettings {
            id,
            secret,
            scopes: scopes.iter().flat_map(|words| words.split_whitespace()).map(str::to_owned).collect(),
            issuer_metadata: self.auth_metadata.clone().or(of_host),
            is_machine: self.client_credentials,
            document: None,
            resource: filled(&self.resource).or(filled(&host.resource)),
            omits_resource: self.no_resource,
            audience: filled(&self.audience),
        })
    }

    /// Gives `remote` the first of: its own `Authorization`, a ready token, a stored sign-in, client credentials.
    pub fn sign(
        &self,
        remote: &mut Remote,
        host: &OAuthClient,
        timeout: Duration,
        secrets: &mut Secrets,
    ) -> Result<(), String> {
        let has_userinfo = !remote.url.username().is_empty() || remote.url.password().is_some();
        if has_userinfo || remote.headers.get("authorization").is_some() {
            return Ok(());
        }
        match bare_token("--token", &self.token)? {
            Some(token) => remote.headers.set("Authorization", format!("Bearer {token}")),
            None => {
                remote.tokens =
                    auth::token_source(GuardedFetcher::of(remote, timeout), self.client(host)?, secrets)?
            }
        }
        Ok(())
    }
}

impl ProbeTokenArgs {
    fn by_kind(&self) -> [(&str, &Option<String>); 5] {
        [
            ("expired", &self.expired_token),
            ("foreign", &self.foreign_token),
            ("narrow", &self.narrow_token),
            ("stepped-up", &self.stepped_up_token),
            ("broad", &self.broad_token),
        ]
    }

    /// `cases` are the values of `--case`.
    pub fn tokens(&self, cases: &[String]) -> Result<ProbeTokens, String> {
        let [expired, foreign, narrow, stepped_up, broad] =
            self.by_kind().map(|(kind, pasted)| bare_token(&format!("--{kind}-token"), pasted));
        Ok(ProbeTokens {
            expired: expired?,
            foreign: foreign?,
            narrow: narrow?,
            stepped_up: stepped_up?,
            broad: broad?,
            may_go_in_url: cases.iter().any(|case| case == ProbeTokens::URL_CASE),
        })
    }

    /// Each with the name of its variable.
    pub fn given(&self) -> impl Iterator<Item = (String, String)> {
        self.by_kind()
            .into_iter()
            .filter_map(|(kind, pasted)| Some((format!("mcp-conform-{kind}-token"), filled(pasted)?)))
    }
}
