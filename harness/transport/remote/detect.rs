//! Finds out which transport a URL speaks, in the spec's fallback order, and whether it can be tested.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::{advice, sessions::Sessions, site::Site, sse, websocket};
use crate::{
    spec::{Transport, wire::Headers},
    transport::{
        ConnectError, Outgoing,
        http::{Client, Failure, Response},
    },
};

const MODERN: &str = "2026-07-28";
const LEGACY: &str = "2025-11-25";
/// How much of an answer is looked at, and for how long: its start is enough.
const GLANCE_BYTES: usize = 64 << 10;
const GLANCE: Duration = Duration::from_secs(2);

pub(super) struct Miss {
    pub error: ConnectError,
    /// A server that is still starting may do this.
    pub may_pass: bool,
}

impl From<ConnectError> for Miss {
    fn from(error: ConnectError) -> Self {
        Self { error, may_pass: false }
    }
}

/// What the answer to a POST shows.
enum Sign {
    Certain(Transport),
    /// Streamable HTTP at fault, unless a GET shows HTTP+SSE.
    Faint,
    Nothing {
        status: u16,
        wrong_address: Option<ConnectError>,
    },
}

/// `with_discover` is false for a server that `server/discover` is known to kill.
pub(super) async fn detect(site: &Site, with_discover: bool, limit: Duration) -> Result<Transport, Miss> {
    let client = Arc::new(Client::new(site.origin.clone(), Default::default()));
    let detector = Detector { site, client, sessions: Sessions::new(site), started: Instant::now(), limit };
    match site.chosen {
        Some(Transport::Ws) => detector.check_websocket().await,
        Some(Transport::Sse) => detector.check_stream().await,
        _ => detector.fall_back(with_discover).await,
    }
}

struct Detector<'a> {
    site: &'a Site,
    client: Arc<Client>,
    sessions: Arc<Sessions>,
    started: Instant,
    limit: Duration,
}

impl Detector<'_> {
    fn time_left(&self) -> Duration {
        self.limit.saturating_add(self.client.throttled_for()).saturating_sub(self.started.elapsed())
    }

    async fn ask(&self, request: &Outgoing, limit: Duration) -> Result<Response, Miss> {
        let site = self.site;
        match self.client.within(limit, self.sessions.send(&self.client, &site.route, request.clone())).await
        {
            None => Err(Miss { error: advice::silent(site, site.limits.startup_timeout), may_pass: true }),
            Some(Err(failure)) => Err(Miss {
                error: advice::unreachable(site, &failure),
                may_pass: matches!(failure, Failure::Refused | Failure::NoAnswer),
            }),
            Some(Ok(response)) => match advice::refusal(site, &response) {
                Some(error) => Err(Miss { error, may_pass: response.status == 503 }),
                None => Ok(response),
            },
        }
    }

    async fn check_websocket(&self) -> Result<Transport, Miss> {
        let request = websocket::upgrade_request();
        let response = self.ask(&request, self.time_left()).await?;
        let mut socket = websocket::accept(self.site, &request, response).await?;
        // Only good manners: the answer is already known.
        let _ = timeout(GLANCE, socket.close(None)).await;
        Ok(Transport::Ws)
    }

    async fn check_stream(&self) -> Result<Transport, Miss> {
        let response = self.ask(&sse::listening_request(), self.time_left()).await?;
        advice::wrong_address(self.site, &response).map_or(Ok(Transport::Sse), |error| Err(error.into()))
    }

    async fn fall_back(&self, with_discover: bool) -> Result<Transport, Miss> {
        let mut faint = false;
        if with_discover {
            // An old server may ignore or drop this request, so time is left for the next.
            match self.post(&discover(), self.site.limits.timeout.min(self.limit / 3)).await {
                Ok(Sign::Certain(transport)) => return Ok(transport),
                Ok(sign) => faint = matches!(sign, Sign::Faint),
                Err(miss) if miss.may_pass => {}
                Err(miss) => return Err(miss),
            }
        }
        let is_chosen = self.site.chosen.is_some();
        let (status, wrong_address) = match self.post(&initialize(), self.time_left()).await? {
            Sign::Certain(transport) => return Ok(transport),
            Sign::Nothing { status, wrong_address } if !faint => (status, wrong_address),
            _ if is_chosen => return Ok(Transport::Http),
            _ => return Ok(self.listen().await.ok().and_then(Result::ok).unwrap_or(Transport::Http)),
        };
        if is_chosen {
            return wrong_address.map_or(Ok(Transport::Http), |error| Err(error.into()));
        }
        self.listen().await?.map_err(|get| {
            // A 404 for GET alone does not show a wrong path: the POST found something there.
            let from_get = advice::wrong_address(self.site, &get).filter(|_| get.status != 404);
            let error = from_get.or(wrong_address).unwrap_or_else(|| {
                let (post, get) = (advice::status_line(status), advice::status_line(get.status));
                advice::not_mcp(self.site, &format!("POST got {post} without JSON-RPC, and GET got {get}"))
            });
            Miss { error, may_pass: status == 502 }
        })
    }

    /// The inner error is a response that is no event stream.
    async fn listen(&self) -> Result<Result<Transport, Response>, Miss> {
        let response = self.ask(&sse::listening_request(), self.time_left()).await?;
        if !(response.is_success() && response.headers.is_event_stream()) {
            return Ok(Err(response));
        }
        sse::await_endpoint(self.site, &mut response.into_events(self.site.limits.max_message), None).await?;
        Ok(Ok(Transport::Sse))
    }

    async fn post(&self, request: &Outgoing, limit: Duration) -> Result<Sign, Miss> {
        let response = self.ask(request, limit).await?;
        let sign = self.read_sign(response).await;
        self.sessions.close(&self.client).await;
        Ok(sign)
    }

    async fn read_sign(&self, mut response: Response) -> Sign {
        if response.headers.is_event_stream() {
            // Some HTTP+SSE servers open their stream for any method.
            let first = timeout(GLANCE, response.into_events(GLANCE_BYTES).next()).await;
            let is_endpoint = matches!(first, Ok(Ok(Some(event))) if sse::names_endpoint(&event));
            let otherwise = if is_endpoint { Transport::Sse } else { Transport::Http };
            return Sign::Certain(self.site.chosen.unwrap_or(otherwise));
        }
        let mut body = Vec::new();
        let is_whole =
            matches!(timeout(GLANCE, response.read_body(&mut body, GLANCE_BYTES)).await, Ok(Ok(())));
        let is_json = response.headers.media_type().as_deref() == Some("application/json");
        match (response.status, looks_like_json_rpc(&body, response.is_success())) {
            (405, true) | (202, false) => Sign::Faint,
            (_, true) => Sign::Certain(Transport::Http),
            (200..300, false) if is_json && response.headers.content_coding().is_some() => Sign::Faint,
            (200, false) if is_json && (!is_whole || body.is_empty()) => Sign::Faint,
            (status, false) => {
                Sign::Nothing { status, wrong_address: advice::wrong_address(self.site, &response) }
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

fn client_info() -> Value {
    json!({ "name": "mcp-conform", "version": env!("CARGO_PKG_VERSION") })
}

fn discover() -> Outgoing {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientInfo": client_info(),
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let mut request = json_rpc_post("server/discover", json!({ "_meta": meta }));
    request.headers.set("MCP-Protocol-Version", MODERN);
    request.headers.set("Mcp-Method", "server/discover");
    request
}

fn initialize() -> Outgoing {
    json_rpc_post(
        "initialize",
        json!({ "protocolVersion": LEGACY, "capabilities": {}, "clientInfo": client_info() }),
    )
}

fn json_rpc_post(method: &str, params: Value) -> Outgoing {
    let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let mut headers = Headers::default();
    headers.set("Accept", "application/json, text/event-stream");
    headers.set("Content-Type", "application/json");
    Outgoing { chunks: vec![message.to_string().into()], headers, ..Outgoing::default() }
}
