//! Finds out which transport a URL speaks, in the spec's fallback order, and whether it can be tested.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::{
    advice,
    config::RemoteConfig,
    opening::{self, OpenError},
    sessions::Sessions,
    sse, websocket,
};
use crate::{
    spec::{Revision, Transport, handshake, keys, wire::Headers},
    trace::Trace,
    transport::{
        ConnectError, Outgoing,
        http::{Client, Response},
        inbox::inbox,
        link::LinkStatus,
    },
};

/// How much of an answer is looked at, and for how long: its start is enough.
const PEEK_BYTES: usize = 64 << 10;
const PEEK_WAIT: Duration = Duration::from_secs(2);

/// What the answer to a POST shows.
enum PostAnswer {
    Certain(Transport),
    /// A faulty Streamable HTTP server, unless a GET shows that it speaks HTTP+SSE.
    Unclear,
    Nothing {
        status: u16,
        wrong_address: Option<ConnectError>,
    },
}

/// `with_discover` is false for a server that `server/discover` is known to kill. `retries` gets a
/// sentence for each request that is sent again.
pub(super) async fn detect(
    config: &RemoteConfig,
    with_discover: bool,
    limit: Duration,
    retries: &mut Vec<String>,
) -> Result<Transport, OpenError> {
    let (reporter, reported) = inbox(Trace::default());
    let status = LinkStatus::traced(Trace::of_new_connection());
    let client = Arc::new(Client::new(config.origin.clone(), status).reporting_to(reporter));
    let sessions = Sessions::new(config, &client);
    let detector = Detector { config, client, sessions, started: Instant::now(), limit };
    let detected = match config.chosen {
        Some(Transport::Ws) => detector.check_websocket().await,
        Some(Transport::Sse) => detector.check_stream().await,
        _ => detector.fall_back(with_discover).await,
    };
    retries.extend(reported.into_resends().iter().map(ToString::to_string));
    detected
}

struct Detector<'a> {
    config: &'a RemoteConfig,
    client: Arc<Client>,
    sessions: Arc<Sessions>,
    started: Instant,
    limit: Duration,
}

impl Detector<'_> {
    fn time_left(&self) -> Duration {
        self.limit.saturating_add(self.client.throttled_for()).saturating_sub(self.started.elapsed())
    }

    async fn ask(&self, request: &Outgoing, limit: Duration) -> Result<Response, OpenError> {
        let sending = self.sessions.send(&self.client, &self.config.route, request.clone());
        opening::check(self.config, self.client.within(limit, sending).await)
    }

    async fn check_websocket(&self) -> Result<Transport, OpenError> {
        let request = websocket::upgrade_request();
        let response = self.ask(&request, self.time_left()).await?;
        let mut socket = websocket::accept(self.config, &request, response).await?;
        // The transport is known by now, so a failure to close does not matter.
        let _ = timeout(PEEK_WAIT, socket.close(None)).await;
        Ok(Transport::Ws)
    }

    async fn check_stream(&self) -> Result<Transport, OpenError> {
        let response = self.ask(&sse::listening_request(), self.time_left()).await?;
        advice::wrong_address(self.config, &response).map_or(Ok(Transport::Sse), |error| Err(error.into()))
    }

    async fn fall_back(&self, with_discover: bool) -> Result<Transport, OpenError> {
        let mut is_unclear = false;
        if with_discover {
            // An old server may ignore or drop this request, so time is left for the next.
            match self
                .post(&opening_post(Revision::NEWEST), self.config.limits.timeout.min(self.limit / 3))
                .await
            {
                Ok(PostAnswer::Certain(transport)) => return Ok(transport),
                Ok(answer) => is_unclear = matches!(answer, PostAnswer::Unclear),
                Err(failed) if failed.is_transient => {}
                Err(failed) => return Err(failed),
            }
        }
        let is_chosen = self.config.chosen.is_some();
        let (status, wrong_address) =
            match self.post(&opening_post(Revision::NEWEST_LEGACY), self.time_left()).await? {
                PostAnswer::Certain(transport) => return Ok(transport),
                PostAnswer::Nothing { status, wrong_address } if !is_unclear => (status, wrong_address),
                _ if is_chosen => return Ok(Transport::Http),
                _ => return Ok(self.listen().await.ok().and_then(Result::ok).unwrap_or(Transport::Http)),
            };
        if is_chosen {
            return wrong_address.map_or(Ok(Transport::Http), |error| Err(error.into()));
        }
        self.listen().await?.map_err(|get| {
            // A 404 for GET alone does not show a wrong path: the POST found something there.
            let from_get = if get.status == 404 { None } else { advice::wrong_address(self.config, &get) };
            let error = from_get.or(wrong_address).unwrap_or_else(|| {
                let (post, get) = (advice::status_line(status), advice::status_line(get.status));
                advice::not_mcp(self.config, &format!("POST got {post} without JSON-RPC, and GET got {get}"))
            });
            OpenError { error, is_transient: status == 502 }
        })
    }

    /// The inner error is a response that is no event stream.
    async fn listen(&self) -> Result<Result<Transport, Response>, OpenError> {
        let response = self.ask(&sse::listening_request(), self.time_left()).await?;
        if !(response.is_success() && response.headers.is_event_stream()) {
            return Ok(Err(response));
        }
        sse::await_endpoint(self.config, &mut response.into_events(self.config.limits.max_message), None)
            .await?;
        Ok(Ok(Transport::Sse))
    }

    async fn post(&self, request: &Outgoing, limit: Duration) -> Result<PostAnswer, OpenError> {
        let response = self.ask(request, limit).await?;
        let answer = self.classify(response).await;
        self.sessions.close(&self.client).await;
        Ok(answer)
    }

    async fn classify(&self, mut response: Response) -> PostAnswer {
        if response.headers.is_event_stream() {
            // Some HTTP+SSE servers open their stream for any method.
            let first = timeout(PEEK_WAIT, response.into_events(PEEK_BYTES).next()).await;
            let is_endpoint = matches!(first, Ok(Ok(Some(event))) if sse::names_endpoint(&event));
            let otherwise = if is_endpoint { Transport::Sse } else { Transport::Http };
            return PostAnswer::Certain(self.config.chosen.unwrap_or(otherwise));
        }
        let mut body = Vec::new();
        let is_whole =
            matches!(timeout(PEEK_WAIT, response.read_body(&mut body, PEEK_BYTES)).await, Ok(Ok(())));
        let is_json = response.headers.is_json();
        match (response.status, looks_like_json_rpc(&body, response.is_success())) {
            (405, true) | (202, false) => PostAnswer::Unclear,
            (_, true) => PostAnswer::Certain(Transport::Http),
            (200..300, false) if is_json && response.headers.content_coding().is_some() => {
                PostAnswer::Unclear
            }
            (200, false) if is_json && (!is_whole || body.is_empty()) => PostAnswer::Unclear,
            (status, false) => {
                PostAnswer::Nothing { status, wrong_address: advice::wrong_address(self.config, &response) }
            }
        }
    }
}

/// Generous, so that a faulty server is tested and not turned away.
fn looks_like_json_rpc(body: &[u8], is_success: bool) -> bool {
    let is_markup = body.trim_ascii_start().starts_with(b"<");
    let names_it = !is_markup && memchr::memmem::find(body, br#""jsonrpc""#).is_some();
    let value: Value = serde_json::from_slice(body).unwrap_or_default();
    let has_members =
        is_success && ["id", "result", "error"].iter().any(|member| value.get(member).is_some());
    names_it || has_members || value["error"]["code"].as_i64().is_some_and(|code| code < 0)
}

pub(super) fn opening_post(revision: Revision) -> Outgoing {
    let message = handshake::opening_request(revision, 1.into(), &handshake::client_info(), &json!({}));
    let mut headers = Headers::default();
    headers.set("Accept", "application/json, text/event-stream");
    headers.set("Content-Type", "application/json");
    if revision.is_modern() {
        headers.set(keys::VERSION_HEADER, revision.as_str());
        headers.set(keys::METHOD_HEADER, handshake::opening_method(revision));
    }
    Outgoing { chunks: vec![message.to_string().into()], headers, ..Outgoing::default() }
}
