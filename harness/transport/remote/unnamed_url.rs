//! Recognises a server that was started for stdio, and serves MCP over HTTP instead. An open port shows
//! nothing by itself: a stdio server may have one for metrics, a debugger or a sign-in.

use std::{collections::HashSet, net::SocketAddr, sync::Arc, time::Duration};

use hyper_util::client::proxy::matcher::Matcher;
use memchr::memmem;
use tokio::time::{sleep, timeout};
use url::Url;

use super::{config::RemoteConfig, detect::opening_post, listeners, sse};
use crate::{
    os::Process,
    spec::{Revision, wire::Headers},
    trace::Trace,
    transport::{
        Limits, Outgoing, Remote,
        http::{Client, Response},
        link::LinkStatus,
    },
};

/// The ports are looked at so many times within the start-up timeout: by default every 2 s.
const LOOKS: u32 = 30;
const ANSWER_WAIT: Duration = Duration::from_secs(5);
const PEEK_BYTES: usize = 64 << 10;

/// Ends only if `process` answers MCP on a port of its own. Each port is asked once.
pub async fn find(process: Arc<Process>, limits: Limits) -> Url {
    let pause = limits.startup_timeout / LOOKS;
    let mut asked = HashSet::new();
    loop {
        sleep(pause).await;
        for address in listeners::of_process(&process) {
            if asked.insert(address)
                && let Some(url) = endpoint_at(address, limits).await
            {
                // One that serves both has loaded by now, and gets time to answer on stdio too.
                sleep(pause).await;
                return url;
            }
        }
    }
}

async fn endpoint_at(address: SocketAddr, limits: Limits) -> Option<Url> {
    let origin = Url::parse(&format!("http://{address}")).ok()?;
    let remote = Remote {
        url: origin.clone(),
        transport: None,
        headers: Headers::default(),
        tokens: None,
        login_command: None,
        ca_cert: None,
        insecure: false,
        server: None,
    };
    let config = RemoteConfig::new(&remote, limits, &Matcher::builder().build()).ok()?;
    let client = Client::new(config.origin, LinkStatus::traced(Trace::of_new_connection()));
    for (path, request) in [
        ("/mcp", opening_post(Revision::NEWEST_LEGACY)),
        ("/mcp", opening_post(Revision::NEWEST)),
        ("/sse", sse::listening_request()),
        ("/", opening_post(Revision::NEWEST_LEGACY)),
    ] {
        let mut url = origin.join(path).ok()?;
        if timeout(ANSWER_WAIT, answers_mcp(&client, &mut url, &request)).await == Ok(true) {
            return Some(url);
        }
    }
    None
}

async fn answers_mcp(client: &Client, url: &mut Url, request: &Outgoing) -> bool {
    let Ok(mut response) = client.send_following(url, request, &mut drop).await else { return false };
    if response.status == 401 {
        return response.headers.get("www-authenticate").is_some_and(|it| it.contains("resource_metadata"));
    }
    if response.headers.is_event_stream() {
        return streams_mcp(response).await;
    }
    let mut body = Vec::new();
    response.read_body(&mut body, PEEK_BYTES).await.is_ok() && is_opening_result(&body)
}

async fn streams_mcp(response: Response) -> bool {
    let mut events = response.into_events(PEEK_BYTES);
    while let Ok(Some(event)) = events.next().await {
        if sse::names_endpoint(&event) {
            return true;
        }
        if let Some(message) = event.message() {
            return is_opening_result(message);
        }
    }
    false
}

fn is_opening_result(message: &[u8]) -> bool {
    let has = |member: &str| memmem::find(message, format!("\"{member}\"").as_bytes()).is_some();
    has("result") && (has("protocolVersion") || has("supportedVersions"))
}
