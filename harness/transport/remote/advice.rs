//! What to tell a user whose URL cannot be tested. No header value, password or query is ever quoted.

use humantime::format_duration;

use super::config::{RemoteConfig, shown};
use crate::{
    spec::wire::Headers,
    transport::{
        ConnectError, TokenSource,
        http::{Failure, Response, redirect_target},
    },
};

const CHECK_PROXY: &str =
    "Check HTTP_PROXY, HTTPS_PROXY and ALL_PROXY, or add the server's host to NO_PROXY.";

pub(super) fn unreachable(config: &RemoteConfig, failure: &Failure) -> ConnectError {
    let next_step = match failure {
        Failure::UnknownHost => "Check the host's spelling, and your network or proxy settings.",
        Failure::Refused => {
            "Start the server and check its port, or let mcp-conform start it: `--url URL -- COMMAND`."
        }
        Failure::Certificate(_) => {
            "Trust its issuer with `--ca-cert FILE`, or skip the check with --insecure."
        }
        Failure::NotTls => "Use http:// or ws:// for this port.",
        Failure::WantsTls => "Use https:// or wss:// for this port.",
        Failure::Tls(_) => {
            "Check that the port speaks TLS 1.2 or 1.3 and wants no client certificate; if it is plain, use http://."
        }
        Failure::Proxy { .. } => CHECK_PROXY,
        _ => "Check the port and the scheme (http:// or https://), and read the server's log.",
    };
    ConnectError::new(format!("cannot reach {}: {failure}", config.shown()), next_step)
}

pub(super) fn silent(config: &RemoteConfig) -> ConnectError {
    ConnectError::new(
        format!(
            "{} gave no answer within {}",
            config.shown(),
            format_duration(config.limits.startup_timeout)
        ),
        "Check the address and the server's log. If it is only slow, raise --startup-timeout.",
    )
}

/// An answer that turns us away, whichever transport the server speaks.
pub(super) fn refusal(config: &RemoteConfig, response: &Response) -> Option<ConnectError> {
    let status = response.status;
    let answered = |rest: &str| format!("{} answered {}{rest}", config.shown(), status_line(status));
    Some(match status {
        401 | 403 => wants_credentials(config, status, &response.headers),
        407 => ConnectError::new(answered(": the proxy wants credentials"), CHECK_PROXY),
        429 | 503 => ConnectError::new(
            answered(", and for longer than mcp-conform waits"),
            "Try again later, or lift the server's rate limit for the test.",
        ),
        _ => {
            let url = config.route.url();
            let target = redirect_target(&url, response)?;
            if status == 303 && target.origin() == url.origin() {
                ConnectError::new(
                    answered(&format!(", a redirect to {} that turns a POST into a GET", shown(&target))),
                    "Give --url the final address, or redirect with 307 or 308, which keep the method and the body.",
                )
            } else if target.origin() == url.origin() {
                ConnectError::new(answered(": it redirects without end"), "Give --url the final address.")
            } else {
                ConnectError::new(
                    format!("{} redirects to another origin, {}", config.shown(), shown(&target)),
                    "Credentials are never sent to another origin. If you trust that address, give it to --url.",
                )
            }
        }
    })
}

pub(super) fn wants_credentials(config: &RemoteConfig, status: u16, headers: &Headers) -> ConnectError {
    let login = config.login_command.as_deref().unwrap_or("mcp-conform login");
    let (cause, next_step) = match config.origin.tokens.as_ref().map(TokenSource::failure) {
        Some(Some(why)) => (
            format!("no token could be got: {why}"),
            format!("Check the client's settings, or sign in with `{login}`."),
        ),
        Some(None) => (
            "it does not accept the token that was issued for it".to_owned(),
            format!("Sign in again with `{login}`; --scope asks for other scopes."),
        ),
        None if config.origin.sends("authorization") => (
            "it does not accept the credentials".to_owned(),
            format!(
                "Check that the token in `-H 'Authorization: Bearer …'` or --token is current, and meant for this server; or leave it out, and sign in with `{login}`."
            ),
        ),
        None => (
            "it wants credentials".to_owned(),
            format!("Sign in with `{login}`, or pass a token with `-H 'Authorization: Bearer …'`."),
        ),
    };
    let message = format!("{} answered {}: {cause}", config.shown(), status_line(status));
    ConnectError { refusal: Some(headers.clone()), ..ConnectError::new(message, next_step) }
}

/// An answer that shows the address to be wrong.
pub(super) fn wrong_address(config: &RemoteConfig, response: &Response) -> Option<ConnectError> {
    let message = match response.status {
        404 => format!("{} answered 404 Not Found", config.shown()),
        200..300 if response.is_web_page() => {
            format!("{} is a web page, not an MCP endpoint", config.shown())
        }
        _ => return None,
    };
    let url = config.url();
    let others = ["/mcp", "/sse"].into_iter().filter(|path| *path != url.path());
    let others: Vec<_> = others.filter_map(|path| url.join(path).ok()).map(|url| shown(&url)).collect();
    Some(ConnectError::new(message, format!("Check the path; try {}.", others.join(" or "))))
}

/// `answers` says what came instead of MCP.
pub(super) fn not_mcp(config: &RemoteConfig, answers: &str) -> ConnectError {
    ConnectError::new(
        format!("{} does not answer like an MCP endpoint: {answers}", config.shown()),
        "Check the path (often /mcp or /sse) and the server's log, or name the transport with --transport.",
    )
}

pub(super) fn status_line(status: u16) -> String {
    let reason = http::StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
    reason.map_or(status.to_string(), |reason| format!("{status} {reason}"))
}
