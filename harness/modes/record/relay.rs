//! One HTTP exchange on its way through the proxy.

use std::{io, sync::Arc};

use axum::body::Body;
use bytes::{Bytes, BytesMut};
use futures_util::stream;
use url::{Position, Url};

use super::{proxy::Proxy, recorder::Channel};
use crate::{
    judge::{Event, Frame},
    spec::{
        Role, keys,
        wire::{CloseReason, ExchangeEnd, ExchangeId, Resend, SseEvent},
    },
    transport::{Incoming, Outgoing, Response, Tap},
};

/// The longest `endpoint` event that is held back until it is whole.
const MAX_ENDPOINT_BYTES: usize = 8 << 10;

enum Destination {
    /// Not MCP traffic, or already recorded to its end.
    Nowhere,
    /// A GET whose first event will show whether it opens an HTTP+SSE session.
    Undecided(Vec<Event>),
    In(Channel),
}

/// Dropping it before its end records that the client hung up.
pub(super) struct Relay {
    proxy: Arc<Proxy>,
    url: Url,
    exchange: ExchangeId,
    place: Destination,
    /// Bytes that have been read and not yet passed on.
    unsent: BytesMut,
}

impl Relay {
    pub fn begin(proxy: Arc<Proxy>, url: Url, request: &Outgoing) -> Self {
        let (exchange, headers) = (request.exchange, request.headers.clone());
        let method = request.http_method.clone().unwrap_or_default();
        let stream = proxy.endpoints().get(&url).copied();
        let place = match method.as_str() {
            "POST" if stream.is_some() => Destination::In(stream),
            _ if !proxy.is_endpoint(&url) => Destination::Nowhere,
            "GET" if headers.get(keys::SESSION_HEADER).is_none() => Destination::Undecided(Vec::new()),
            "GET" | "POST" | "DELETE" => Destination::In(None),
            _ => Destination::Nowhere,
        };
        let mut relay = Self { proxy, url, exchange, place, unsent: BytesMut::new() };
        relay.record(Event::of_request(exchange, &method, headers));
        for body in &request.chunks {
            if let Some(frame) = relay.proxy.recorder.survive(|| Frame::new(body.clone())) {
                relay.record(Event::Frame { from: Role::Client, exchange: Some(exchange), frame });
            }
        }
        relay
    }

    pub fn resent(&mut self, resend: Resend) {
        self.record(Event::HttpResent { exchange: self.exchange, resend });
    }

    /// Passes each piece on as it arrives.
    pub fn into_body(mut self, response: Response) -> Body {
        let (exchange, headers) = (self.exchange, response.headers.clone());
        let tap = Tap::of_body(exchange, &headers, self.proxy.limit);
        if matches!(self.place, Destination::Undecided(_))
            && !headers.is_event_stream()
            && response.status != 405
        {
            // A browser's visit, or a health check.
            self.place = Destination::Nowhere;
        }
        self.record(Event::HttpResponse { exchange, status: response.status, headers });
        if response.is_read() {
            self.end(ExchangeEnd::Complete);
            return Body::empty();
        }
        Body::from_stream(stream::unfold(Some((self, response, tap)), async |state| {
            let (mut relay, mut response, mut tap) = state?;
            Some(match relay.next_piece(&mut response, &mut tap).await {
                Ok((piece, is_last)) => (Ok(piece), (!is_last).then_some((relay, response, tap))),
                Err(error) => (Err(error), None),
            })
        }))
    }

    /// Also says whether it is the last: a body of known length is not asked for more after that.
    async fn next_piece(&mut self, response: &mut Response, tap: &mut Tap) -> io::Result<(Bytes, bool)> {
        loop {
            let piece = response.next_piece().await.map_err(|failure| failure.to_string());
            let piece = piece
                .inspect_err(|cause| self.end(ExchangeEnd::Broken(cause.clone())))
                .map_err(io::Error::other)?;
            let is_last = piece.is_none() || response.is_read();
            let piece = piece.unwrap_or_default();
            self.unsent.extend_from_slice(&piece);
            for incoming in tap.read(&piece, is_last) {
                self.take(incoming);
            }
            if is_last {
                self.end(ExchangeEnd::Complete);
            }
            let is_amid_endpoint = matches!(self.place, Destination::Undecided(_))
                && self.unsent.len() < MAX_ENDPOINT_BYTES
                && memchr::memmem::find(&self.unsent, b"endpoint").is_some();
            if !is_amid_endpoint {
                return Ok((self.unsent.split().freeze(), is_last));
            }
        }
    }

    fn take(&mut self, incoming: Incoming) {
        if matches!(self.place, Destination::Undecided(_)) {
            let channel = match &incoming {
                Incoming::Sse { event, .. } if event.name.as_deref() == Some("endpoint") => {
                    self.open_session(event)
                }
                _ => None,
            };
            self.decide(channel);
        }
        if let Destination::In(channel) = self.place {
            let recorder = &self.proxy.recorder;
            recorder.survive(|| recorder.take(channel, Role::Server, incoming));
        }
    }

    /// Rewrites an address on the server's origin, where the client would otherwise miss the proxy.
    fn open_session(&mut self, event: &SseEvent) -> Channel {
        let named = String::from_utf8_lossy(event.data.as_deref()?);
        let endpoint = self.url.join(named.trim()).ok()?;
        let misses_proxy = Url::parse(&named).is_ok() || !self.proxy.prefix.is_empty();
        if misses_proxy
            && endpoint.origin() == self.url.origin()
            && let Some(start) = memchr::memmem::find(&self.unsent, named.as_bytes())
        {
            let rest = self.unsent.split_off(start + named.len());
            self.unsent.truncate(start);
            let address = format!("{}{}", self.proxy.prefix, &endpoint[Position::BeforePath..]);
            self.unsent.extend([address.as_bytes(), &rest].concat());
        }
        self.proxy.endpoints().insert(endpoint, self.exchange);
        Some(self.exchange)
    }

    fn decide(&mut self, channel: Channel) {
        if let Destination::Undecided(held) = &mut self.place {
            let held = std::mem::take(held);
            self.place = Destination::In(channel);
            for event in held {
                self.record(event);
            }
        }
    }

    fn record(&mut self, event: Event) {
        match &mut self.place {
            Destination::Nowhere => {}
            Destination::Undecided(held) => held.push(event),
            Destination::In(channel) => self.proxy.recorder.record(*channel, event),
        }
    }

    pub fn end(&mut self, end: ExchangeEnd) {
        self.decide(None);
        let reason = CloseReason::other(&end);
        self.record(Event::ExchangeEnded { exchange: self.exchange, end });
        if matches!(self.place, Destination::In(Some(stream)) if stream == self.exchange) {
            self.proxy.endpoints().retain(|_, stream| *stream != self.exchange);
            self.record(Event::Closed { reason });
        }
        self.place = Destination::Nowhere;
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.end(ExchangeEnd::Abandoned);
    }
}
