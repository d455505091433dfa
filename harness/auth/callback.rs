//! The loopback address to which the browser brings the authorization response.

use std::{net::Ipv4Addr, time::Duration};

use axum::{
    Router,
    http::{StatusCode, Uri},
};
use tokio::{net::TcpListener, sync::mpsc, time::timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use url::{Url, form_urlencoded};

use super::{described, excerpt, leniency};
use crate::redact::Secrets;

/// How long the browser has to take its page.
const FAREWELL: Duration = Duration::from_secs(1);

pub struct Callback {
    listener: TcpListener,
    redirect_uri: Url,
    patience: Duration,
}

pub(super) struct Expected<'a> {
    pub state: &'a str,
    pub issuer: &'a str,
    /// The metadata says that every response has `iss`.
    pub promises_issuer: bool,
}

impl Callback {
    /// Listens at `redirect_uri`, in which port 0 stands for a free one.
    pub async fn listen(mut redirect_uri: Url, patience: Duration) -> Result<Self, String> {
        let port = redirect_uri.port_or_known_default().unwrap_or_default();
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let (address, listener) = bound.and_then(|listener| Ok((listener.local_addr()?, listener))).map_err(|error| {
            format!("cannot listen on the callback port {port}: {error}\nStop what is using it, or choose another with --callback-port.")
        })?;
        redirect_uri.set_port(Some(address.port())).map_err(|()| "the redirect URI has no host")?;
        Ok(Self { listener, redirect_uri, patience })
    }

    pub(super) fn redirect_uri(&self) -> &Url {
        &self.redirect_uri
    }

    /// Waits for the response, and returns its code.
    pub(super) async fn code(self, expected: &Expected<'_>, secrets: &Secrets) -> Result<String, String> {
        let (sender, mut queries) = mpsc::channel(1);
        let path = self.redirect_uri.path().to_owned();
        let routes = Router::new().fallback(async move |uri: Uri| match uri.query() {
            Some(query) if uri.path() == path => {
                // Only the first response counts.
                let _ = sender.try_send(query.to_owned());
                (
                    StatusCode::OK,
                    "mcp-conform has the answer. Close this page, and see the terminal for the result.\n",
                )
            }
            _ => (StatusCode::NOT_FOUND, ""),
        });
        let stop = CancellationToken::new();
        let serving =
            axum::serve(self.listener, routes).with_graceful_shutdown(stop.clone().cancelled_owned());
        let serving = AbortOnDropHandle::new(tokio::spawn(serving.into_future()));
        let query = timeout(self.patience, queries.recv()).await.ok().flatten().ok_or_else(|| {
            format!("nobody signed in within {} (--wait)", humantime::format_duration(self.patience))
        })?;
        stop.cancel();
        let _ = timeout(FAREWELL, serving).await;
        expected.code_in(&query, secrets)
    }
}

impl Expected<'_> {
    /// An error is shown only once the response is known to be the issuer's own (RFC 9207).
    fn code_in(&self, query: &str, secrets: &Secrets) -> Result<String, String> {
        let all = |wanted: &str| -> Vec<String> {
            let pairs = form_urlencoded::parse(query.as_bytes());
            pairs.filter(|(name, _)| name == wanted).map(|(_, value)| value.into_owned()).collect()
        };
        for code in all("code").iter() {
            secrets.clone().add("AUTHORIZATION_CODE", code);
        }
        if all("state") != [self.state] {
            return Err("the response has the wrong `state`, so it is not the answer to this sign-in, and was discarded".to_owned());
        }
        match all("iss").as_slice() {
            [] if self.promises_issuer => {
                return Err("the response does not name its issuer in `iss`, as the metadata promises, and was discarded".to_owned());
            }
            [] => {}
            [issuer] if leniency::is_from(self.issuer, issuer) => {}
            other => {
                let (other, issuer) = (excerpt(&other.join(" "), secrets), excerpt(self.issuer, secrets));
                return Err(format!(
                    "the response's `iss` names the issuer {other}, not {issuer}, so it was discarded"
                ));
            }
        }
        match (all("error").first(), all("code").as_slice()) {
            (Some(error), _) => {
                let what = if error == "access_denied" {
                    "consent was denied"
                } else {
                    "the authorization server refused"
                };
                let description = all("error_description");
                Err(format!("{what}: {}", described(error, description.first().map(String::as_str), secrets)))
            }
            (None, [code]) if !code.is_empty() => Ok(code.clone()),
            (None, _) => Err("the response holds neither one `code` nor an `error`".to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(query: &str, promises_issuer: bool) -> String {
        let expected = Expected { state: "s", issuer: "https://a.test", promises_issuer };
        expected.code_in(query, &Secrets::default()).unwrap_or_else(|error| error)
    }

    #[test]
    fn the_issuer_is_compared_exactly_whenever_it_is_given() {
        assert_eq!(outcome("state=s&code=c&iss=https%3A%2F%2Fa.test", true), "c");
        assert_eq!(outcome("state=s&code=c", false), "c");
        assert!(outcome("state=s&code=c", true).contains("does not name its issuer"));
        for issuer in
            ["https://a.test/", "https://A.test", "https://a.test:443", "https://a.test&iss=https://b.test"]
        {
            assert!(
                outcome(&format!("state=s&code=c&iss={issuer}"), false).contains("discarded"),
                "{issuer}"
            );
        }
    }

    #[test]
    fn an_error_from_another_issuer_or_sign_in_is_not_shown() {
        let denial = "error=access_denied&error_description=call+us";
        assert_eq!(
            outcome(&format!("state=s&{denial}"), false),
            "consent was denied: access_denied (call us)"
        );
        for start in ["state=s&iss=https://b.test", "state=t", "state=s&state=t", ""] {
            let error = outcome(&format!("{start}&{denial}"), false);
            assert!(error.contains("discarded") && !error.contains("call us"), "{error}");
        }
    }
}
