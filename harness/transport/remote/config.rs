//! A user's URL and options, checked and made ready for requests.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::percent_decode_str;
use tokio::runtime::Handle;
use url::Url;

use crate::{
    spec::{Transport, wire::Headers},
    transport::{
        ConnectError, Limits, Remote,
        http::{Dialer, Origin, Route, Trust},
    },
};

const USER_AGENT: &str = concat!("mcp-conform/", env!("CARGO_PKG_VERSION"));

pub(super) struct RemoteConfig {
    pub origin: Arc<Origin>,
    /// Always `http` or `https`, as a WebSocket opens with an HTTP request.
    pub route: Route,
    /// The transport that the user or the scheme chose.
    pub chosen: Option<Transport>,
    pub limits: Limits,
    pub login_command: Option<String>,
    /// The runtime on which the target was reached.
    pub runtime: Handle,
}

impl RemoteConfig {
    pub fn new(remote: &Remote, limits: Limits, proxies: &Matcher) -> Result<Self, ConnectError> {
        let chosen = chosen_transport(remote)?;
        let url = as_http(remote.url.clone());
        let mut dialer = Dialer::direct(&url, Trust::new(remote.ca_cert.as_deref(), remote.insecure)?);
        // A server that we start is on this machine, whatever its URL calls it.
        if remote.server.is_none() {
            dialer = dialer.through(proxies, chosen == Some(Transport::Ws))?;
        }
        let origin = Arc::new(Origin::new(dialer, default_headers(remote), remote.tokens.clone()));
        Ok(Self {
            origin,
            route: Route::new(url),
            chosen,
            limits,
            login_command: remote.login_command.clone(),
            runtime: Handle::current(),
        })
    }

    pub fn url(&self) -> Url {
        let url = self.route.url();
        if self.chosen == Some(Transport::Ws) { with_scheme(url, "ws", "wss") } else { url }
    }

    /// The address as messages show it.
    pub fn shown(&self) -> String {
        shown(&self.url())
    }
}

/// Without userinfo and query, which may be secret.
pub fn shown(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}{}", url.scheme(), url.host_str().unwrap_or_default(), url.path())
}

/// The address of the HTTP request that reaches `url`, without userinfo.
pub fn as_http(url: Url) -> Url {
    Route::new(with_scheme(url, "http", "https")).url()
}

fn with_scheme(mut url: Url, plain: &str, secure: &str) -> Url {
    let scheme = if matches!(url.scheme(), "https" | "wss") { secure } else { plain };
    url.set_scheme(scheme).expect("the four schemes can replace each other");
    url
}

fn chosen_transport(remote: &Remote) -> Result<Option<Transport>, ConnectError> {
    match (remote.url.scheme(), remote.transport) {
        ("ws" | "wss", None | Some(Transport::Ws)) => Ok(Some(Transport::Ws)),
        ("http" | "https", chosen) if chosen != Some(Transport::Stdio) => Ok(chosen),
        (scheme @ ("http" | "https" | "ws" | "wss"), Some(chosen)) => Err(ConnectError::new(
            format!("the {chosen} transport cannot be used with a URL of the scheme {scheme}"),
            "Leave --transport out, and it is detected.",
        )),
        _ => Err(ConnectError::new(
            "the URL does not begin with http://, https://, ws:// or wss://",
            "Write it in full, as in `--url http://localhost:8080/mcp`.",
        )),
    }
}

/// A request that names no coding accepts any (RFC 9110, section 12.5.3), and we expand none.
pub fn base_headers() -> Headers {
    let mut headers = Headers::default();
    headers.set("User-Agent", USER_AGENT);
    headers.set("Accept-Encoding", "identity");
    headers
}

fn default_headers(remote: &Remote) -> Headers {
    let mut headers = remote.headers.clone();
    let own = base_headers().0.into_iter();
    headers.0.extend(own.filter(|(name, _)| remote.headers.get(name).is_none()));
    let userinfo = format!("{}:{}", remote.url.username(), remote.url.password().unwrap_or_default());
    if userinfo != ":" && headers.get("authorization").is_none() {
        let userinfo: Vec<u8> = percent_decode_str(&userinfo).collect();
        headers.set("Authorization", format!("Basic {}", BASE64_STANDARD.encode(userinfo)));
    }
    headers
}
