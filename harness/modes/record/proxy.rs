//! Takes an HTTP server's place on loopback, for Streamable HTTP and HTTP+SSE.

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{Request, State},
    response::{IntoResponse, Response},
    serve::ListenerExt,
};
use futures_util::{Stream, StreamExt};
use http::{HeaderName, HeaderValue, StatusCode};
use tokio::{net::TcpListener, time::timeout};
use url::{Position, Url};
use uuid::Uuid;

use super::{Recorder, relay::Relay};
use crate::{
    judge::Frame,
    os::{self, Exit, Kind, Process, Signal, Supervisor},
    peer::client,
    spec::wire::{ExchangeId, Headers},
    transport::{ConnectError, Limits, Outgoing, Remote, Upstream, is_loopback},
};

/// Headers about one hop of the way, which each hop sets for itself.
const HOP_HEADERS: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "expect",
];
/// `Accept-Encoding` gives way to our own, because a compressed body could not be read.
const NOT_FORWARDED: [&str; 3] = ["host", "content-length", "accept-encoding"];
const PORT_POLL: Duration = Duration::from_millis(20);

pub(super) struct Proxy {
    pub upstream: Upstream,
    pub recorder: Recorder,
    pub limit: usize,
    /// What every path must begin with. It is random if the proxy adds credentials, and else empty.
    pub prefix: String,
    next_exchange: AtomicU32,
    /// The stream of each HTTP+SSE session, by the address to which its client POSTs.
    endpoints: Mutex<HashMap<Url, ExchangeId>>,
}

/// Serves until a signal comes or, if we start the server, until that exits; returns its status.
/// `announce` gets the URL for clients, once they can connect.
pub async fn serve(
    upstream: Upstream,
    remote: &Remote,
    listener: TcpListener,
    recorder: &Recorder,
    limits: Limits,
    announce: impl FnOnce(String),
) -> Result<Option<Exit>, ConnectError> {
    let mut signals = os::signals_to_forward();
    let supervisor = Supervisor::new(Kind::Background);
    let server = match &remote.server {
        // Our stdout is for the address alone.
        Some(command) => Some(command.spawn_with_log(&supervisor, || std::io::stderr().into()).await?),
        None => None,
    };
    let is_ours = server.is_some();
    let is_secret = |text: &str| !recorder.secrets().find(text.as_bytes()).is_empty();
    let adds_credentials = !remote.headers.0.is_empty()
        || remote.tokens.is_some()
        || !remote.url[Position::BeforeUsername..Position::AfterPassword].is_empty()
        || is_secret(remote.url.as_str());
    let prefix = if adds_credentials { format!("/{}", Uuid::new_v4().simple()) } else { String::new() };
    // Clients tell HTTP+SSE by the end of the path, so the server's is shown unless it holds a secret.
    let path = upstream.url().path().to_owned();
    let shown_path = if is_secret(&path) { prefix.clone() } else { format!("{prefix}{path}") };
    let proxy = Arc::new(Proxy {
        prefix,
        upstream,
        recorder: recorder.clone(),
        limit: limits.max_message,
        next_exchange: AtomicU32::new(1),
        endpoints: Mutex::default(),
    });
    let serving = async {
        let started = std::time::Instant::now();
        while is_ours && started.elapsed() < limits.startup_timeout && !proxy.upstream.is_listening().await {
            tokio::time::sleep(PORT_POLL).await;
        }
        announce(format!("http://{}{shown_path}", listener.local_addr()?));
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        axum::serve(listener, Router::new().fallback(forward).with_state(proxy.clone())).await
    };
    let ending = async {
        match &server {
            Some(server) => Some(outlive(server, signals, recorder).await),
            None => {
                signals.next().await;
                recorder.stop_watching();
                None
            }
        }
    };
    tokio::select! {
        exit = ending => Ok(exit),
        Err(error) = serving => Err(ConnectError::new(format!("the proxy failed: {error}"), "Start it again.")),
    }
}

/// Passes signals on until the server exits. One that outlasts INT or TERM is stopped.
async fn outlive(
    server: &Process,
    mut signals: impl Stream<Item = Signal> + Unpin,
    recorder: &Recorder,
) -> Exit {
    loop {
        let signal = tokio::select! {
            biased;
            Some(signal) = signals.next() => signal,
            exit = server.finished() => return exit,
        };
        let ends_recording = matches!(signal, os::INTERRUPT | os::TERMINATE);
        if ends_recording {
            recorder.stop_watching();
        }
        server.signal(signal);
        if ends_recording && timeout(os::KILL_AFTER, server.finished()).await.is_err() {
            server.stop().await;
        }
    }
}

/// `--listen`: a port, or a loopback address with one.
pub fn loopback_address(text: &str) -> Result<SocketAddr, String> {
    let spelled = match text.to_ascii_lowercase().strip_prefix("localhost:").or(text.strip_prefix(':')) {
        Some(port) => format!("127.0.0.1:{port}"),
        None if text.parse::<u16>().is_ok() => format!("127.0.0.1:{text}"),
        None => text.to_owned(),
    };
    match spelled.parse::<SocketAddr>() {
        Ok(address) if address.ip().is_loopback() => Ok(address),
        Ok(_) => Err("the proxy listens on loopback only, such as 127.0.0.1:8080".to_owned()),
        Err(_) => Err("expected a port, or a loopback address such as 127.0.0.1:8080".to_owned()),
    }
}

async fn forward(State(proxy): State<Arc<Proxy>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let mut headers = Headers::from(&head.headers);
    // The server sees its own name in `Host`, so its guard against DNS rebinding has to stand here.
    let host = headers.get("host").and_then(|host| Url::parse(&format!("http://{host}")).ok());
    if !host.is_some_and(|host| is_loopback(&host)) {
        return refusal(StatusCode::FORBIDDEN, "the Host header does not name loopback");
    }
    let Some(path) = head.uri.path().strip_prefix(&proxy.prefix) else {
        return refusal(StatusCode::NOT_FOUND, "this is not the address that was printed");
    };
    let Ok(body) = to_bytes(body, proxy.limit).await else {
        return refusal(StatusCode::PAYLOAD_TOO_LARGE, "the body is cut off, or longer than --max-message");
    };
    HOP_HEADERS.iter().chain(&NOT_FORWARDED).for_each(|name| headers.remove(name));
    proxy.learn_credentials(&headers, head.uri.query());

    let url = proxy.target(path, head.uri.query());
    // The proxy does not know which tools are read-only.
    let may_have_effect = !head.method.is_safe()
        && proxy.recorder.survive(|| client::may_have_effect(&Frame::new(body.clone()), &|_| None))
            != Some(false);
    let request = Outgoing {
        may_have_effect,
        exchange: proxy.next_exchange.fetch_add(1, Ordering::Relaxed),
        http_method: Some(head.method.to_string()),
        chunks: Vec::from_iter(Some(body).filter(|body| !body.is_empty())),
        headers,
        ..Outgoing::default()
    };
    let mut relay = Relay::begin(proxy.clone(), url.clone(), &request);
    let reply = match proxy.upstream.send(&url, &request, |resend| relay.resent(resend)).await {
        Ok(reply) => reply,
        Err(end) => {
            let cause = end.to_string();
            relay.end(end);
            return refusal(StatusCode::BAD_GATEWAY, &cause);
        }
    };
    let mut response = Response::new(Body::empty());
    *response.status_mut() = StatusCode::from_u16(reply.status).unwrap_or(StatusCode::BAD_GATEWAY);
    for (name, value) in
        reply.headers.0.iter().filter(|(name, _)| !HOP_HEADERS.contains(&&*name.to_ascii_lowercase()))
    {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::from_bytes(value.as_bytes()))
        {
            response.headers_mut().append(name, value);
        }
    }
    *response.body_mut() = relay.into_body(reply);
    response
}

fn refusal(status: StatusCode, cause: &str) -> Response {
    (status, format!("mcp-conform record: {cause}\n")).into_response()
}

impl Proxy {
    pub fn endpoints(&self) -> MutexGuard<'_, HashMap<Url, ExchangeId>> {
        os::lock(&self.endpoints)
    }

    /// Whether `url` is the MCP endpoint, rather than another page of its site.
    pub fn is_endpoint(&self, url: &Url) -> bool {
        url.path().trim_end_matches('/') == self.upstream.url().path().trim_end_matches('/')
    }

    /// The same path on the server, or the endpoint for an empty one. The query of `--url` goes to the
    /// endpoint, unless the client has its own.
    fn target(&self, path: &str, query: Option<&str>) -> Url {
        let mut url = self.upstream.url();
        if !path.is_empty() {
            url.set_path(path);
        }
        if query.is_some() || !self.is_endpoint(&url) {
            url.set_query(query);
        }
        url.set_fragment(None);
        url
    }

    /// What the client proves itself with stays out of the files, should the server quote it.
    fn learn_credentials(&self, headers: &Headers, query: Option<&str>) {
        let mut secrets = self.recorder.secrets();
        let mut words: Vec<String> = headers
            .0
            .iter()
            .filter(|(name, _)| !name.starts_with("mcp-"))
            .map(|(name, value)| format!("{name}: {value}"))
            .collect();
        words.extend(query.map(|query| format!("{}?{query}", &self.upstream.url()[..Position::AfterPath])));
        if secrets.has_room() {
            secrets.add_arguments(&words);
        }
    }
}
