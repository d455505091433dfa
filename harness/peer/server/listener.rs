//! The scripted server's HTTP listener, which hands every request on as it came.

use std::{
    convert::Infallible,
    error::Error,
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use axum::{Router, response::IntoResponse};
use futures_util::{StreamExt, stream};
use http::StatusCode;
use http_body_util::LengthLimitError;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::oneshot,
    time::sleep,
};
use tokio_util::task::AbortOnDropHandle;

use super::input::{Body, Input, Inputs, Request};
use crate::{
    os::Shortage,
    spec::{
        Role,
        wire::{ExchangeId, Headers},
    },
    trace::Trace,
    transport::{Incoming, Tap},
};

const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Listens on loopback until the handle is dropped. Returns the origin.
pub async fn listen(
    port: u16,
    site: usize,
    inputs: Inputs,
    max_message: usize,
) -> io::Result<(String, AbortOnDropHandle<()>)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    let origin = format!("http://{}", listener.local_addr()?);
    // The listeners of a scenario share one queue, so each numbers its exchanges apart.
    let count = Arc::new(AtomicU32::new(site as u32 * 1_000_000));
    let trace = Trace::of_new_connection();
    let router = Router::new().fallback(move |request| {
        let watch = HangUpGuard { exchange: count.fetch_add(1, Ordering::Relaxed), inputs: inputs.clone() };
        let trace = trace.of_exchange(Some(watch.exchange));
        async move {
            hand_on(request, site, watch, trace, max_message).await.ok_or(StatusCode::SERVICE_UNAVAILABLE)
        }
    });
    let listener = Listener(listener);
    Ok((origin, AbortOnDropHandle::new(tokio::spawn(async move { _ = axum::serve(listener, router).await }))))
}

/// Axum's own listener hides why it cannot accept, and the client would be blamed for the delay.
struct Listener(TcpListener);

impl axum::serve::Listener for Listener {
    type Io = TcpStream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (TcpStream, SocketAddr) {
        loop {
            match self.0.accept().await {
                Ok((socket, address)) => {
                    let _ = socket.set_nodelay(true);
                    return (socket, address);
                }
                Err(error) => Shortage::note(&error),
            }
            sleep(ACCEPT_PAUSE).await;
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

/// Dropped with the request or its response, which is how a hang-up shows.
struct HangUpGuard {
    exchange: ExchangeId,
    inputs: Inputs,
}

impl Drop for HangUpGuard {
    fn drop(&mut self) {
        let (exchange, inputs) = (self.exchange, self.inputs.clone());
        tokio::spawn(async move { inputs.send(Input::HungUp(exchange)).await.is_ok() });
    }
}

async fn hand_on(
    request: axum::extract::Request,
    site: usize,
    watch: HangUpGuard,
    trace: Trace,
    limit: usize,
) -> Option<axum::response::Response> {
    let (parts, body) = request.into_parts();
    let body = match axum::body::to_bytes(body, limit).await {
        Ok(body) => Some(body),
        Err(error) if error.source().is_some_and(|cause| cause.is::<LengthLimitError>()) => None,
        Err(_) => return None,
    };
    let (head, response) = oneshot::channel();
    let request = Request {
        exchange: watch.exchange,
        site,
        verb: parts.method.to_string(),
        target: parts.uri.path_and_query().map_or_else(String::new, ToString::to_string),
        headers: Headers::from(&parts.headers),
        body,
        head,
    };
    trace.request(&request.verb, Some(&request.target), &request.headers);
    match &request.body {
        Some(body) => trace.body(Role::Client, body),
        None => trace.oversize(Role::Client, limit),
    }
    watch.inputs.send(Input::Http(request)).await.ok()?;
    let response = response.await.ok()?;
    trace.response(response.status, &response.headers);
    let body = match response.body {
        Body::Whole(bytes) => {
            trace.body(Role::Server, &bytes);
            bytes.into()
        }
        Body::Stream(chunks) => {
            let mut tap = Tap::of_body(watch.exchange, &response.headers, usize::MAX);
            let chunks =
                stream::unfold((chunks, watch), |mut open| async { Some((open.0.recv().await?, open)) });
            let traced = chunks.inspect(move |chunk| trace_events(&trace, &mut tap, chunk));
            axum::body::Body::from_stream(traced.map(Ok::<_, Infallible>))
        }
    };
    let headers = axum::response::AppendHeaders(response.headers.0);
    Some((StatusCode::from_u16(response.status).ok()?, headers, body).into_response())
}

fn trace_events(trace: &Trace, tap: &mut Tap, chunk: &[u8]) {
    if trace.is_on() {
        for incoming in tap.read(chunk, false) {
            if let Incoming::Sse { event, .. } = incoming {
                trace.event(&event);
            }
        }
    }
}
