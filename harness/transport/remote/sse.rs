//! Opens the listening stream of the HTTP+SSE transport, and learns where to POST.

use humantime::format_duration;
use tokio::time::timeout;

use super::{
    advice,
    config::{RemoteConfig, shown},
    opening,
};
use crate::{
    spec::wire::SseEvent,
    transport::{
        ConnectError, Incoming, Link, Outgoing, SseFault,
        http::{Client, EventStream, Route},
        inbox::InboxSender,
    },
};

pub(super) fn listening_request() -> Outgoing {
    let mut request = Outgoing { http_method: Some("GET".into()), ..Outgoing::default() };
    request.headers.set("Accept", "text/event-stream");
    request
}

pub(super) fn names_endpoint(event: &SseEvent) -> bool {
    event.name.as_deref() == Some("endpoint") && !event.cut_off
}

/// The address for POSTs, and the rest of the stream.
pub(super) async fn open(
    config: &RemoteConfig,
    client: &Client,
    reporter: &InboxSender,
) -> Result<(Route, EventStream), ConnectError> {
    let response = opening::send(config, client, &listening_request()).await?;
    if !(response.is_success() && response.headers.is_event_stream()) {
        let status = advice::status_line(response.status);
        let error = ConnectError::new(
            format!("{} answered GET with {status} and no event stream", config.shown()),
            "Answer GET with `Content-Type: text/event-stream`. If this is not HTTP+SSE, leave --transport out.",
        );
        // Any other status may be a wrong address, a limit of one client, or a passing error.
        return Err(ConnectError {
            sse_fault: response.is_success().then_some(SseFault::MissingEndpoint),
            ..error
        });
    }
    let (status, headers) = (response.status, response.headers.clone());
    reporter.report(Incoming::Head { exchange: Link::LISTENING_EXCHANGE, status, headers }).await;
    let mut events = response.into_events(config.limits.max_message);
    let endpoint = await_endpoint(config, &mut events, Some(reporter)).await?;
    Ok((post_route(config, &endpoint)?, events))
}

/// Reads up to the `endpoint` event, and returns its data.
pub(super) async fn await_endpoint(
    config: &RemoteConfig,
    events: &mut EventStream,
    reporter: Option<&InboxSender>,
) -> Result<String, ConnectError> {
    let search = async {
        while let Ok(Some(event)) = events.next().await {
            let data = names_endpoint(&event).then(|| event.data.clone().unwrap_or_default());
            if let Some(reporter) = reporter {
                reporter.report(Incoming::Sse { exchange: Link::LISTENING_EXCHANGE, event }).await;
            }
            if let Some(data) = data {
                return Some(String::from_utf8_lossy(&data).trim().to_owned());
            }
        }
        None
    };
    let limit = config.limits.timeout;
    let mut fault = match timeout(limit, search).await {
        Ok(Some(endpoint)) => return Ok(endpoint),
        Ok(None) => "ended without an `endpoint` event".to_owned(),
        Err(_) => format!("sent no `endpoint` event within {}", format_duration(limit)),
    };
    if let Some(coding) = events.response.headers.content_coding() {
        fault += &format!(
            ": it is compressed with {coding:?}, though the request said `Accept-Encoding: identity`"
        );
    } else if !events.unterminated().is_empty() {
        fault += ": an event lacks the blank line that ends it";
    }
    Err(bad_endpoint(config, &fault))
}

fn post_route(config: &RemoteConfig, endpoint: &str) -> Result<Route, ConnectError> {
    let stream = config.route.url();
    let target = match stream.join(endpoint) {
        Ok(target) if !endpoint.is_empty() => target,
        _ => return Err(bad_endpoint(config, "sent an `endpoint` event whose data is no URI")),
    };
    if target.origin() != stream.origin() {
        // No rule forbids this, so it is no fault of the server.
        return Err(ConnectError::new(
            format!(
                "{} names an endpoint on another origin, {}, which is not followed",
                config.shown(),
                shown(&target)
            ),
            "Send a relative address in the `endpoint` event, or give --url the host and port that it names.",
        ));
    }
    Ok(Route::new(target))
}

fn bad_endpoint(config: &RemoteConfig, fault: &str) -> ConnectError {
    let error = ConnectError::new(
        format!("the event stream at {} {fault}", config.shown()),
        "Begin each stream with `event: endpoint`, the address for POSTs as its data, and a blank line; then flush.",
    );
    ConnectError { sse_fault: Some(SseFault::BadEndpointEvent), ..error }
}
