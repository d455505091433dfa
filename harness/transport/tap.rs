//! Reads frames out of bytes that are on their way to someone else.

use bytes::BytesMut;
use tokio_util::codec::Decoder;

use super::{
    Incoming,
    events::EventCodec,
    lines::{DecodeError, LineCodec},
};
use crate::spec::wire::{ExchangeId, Headers};

pub struct Tap {
    /// `None` once a frame has passed the limit.
    framing: Option<Codec>,
    buffer: BytesMut,
    exchange: Option<ExchangeId>,
    limit: usize,
}

enum Codec {
    Lines(LineCodec),
    Events(ExchangeId, EventCodec),
    Whole,
}

impl Tap {
    pub fn of_lines(limit: usize) -> Self {
        Self {
            framing: Some(Codec::Lines(LineCodec::new(limit))),
            buffer: BytesMut::new(),
            exchange: None,
            limit,
        }
    }

    /// For the body of a response with these headers.
    pub fn of_body(exchange: ExchangeId, headers: &Headers, limit: usize) -> Self {
        let framing = if headers.is_event_stream() {
            Codec::Events(exchange, EventCodec::new(limit))
        } else {
            Codec::Whole
        };
        Self { framing: Some(framing), buffer: BytesMut::new(), exchange: Some(exchange), limit }
    }

    /// What is complete now that `bytes` have passed; `is_last` says that no more will.
    pub fn read(&mut self, bytes: &[u8], is_last: bool) -> Vec<Incoming> {
        if self.framing.is_some() {
            self.buffer.extend_from_slice(bytes);
        }
        let mut found = Vec::new();
        while let Some(next) = self.next(is_last).transpose() {
            found.push(next.unwrap_or_else(|_| {
                (self.framing, self.buffer) = (None, BytesMut::new());
                Incoming::Oversize { exchange: self.exchange, limit: self.limit }
            }));
        }
        found
    }

    fn next(&mut self, is_last: bool) -> Result<Option<Incoming>, DecodeError> {
        fn decode<D: Decoder>(
            codec: &mut D,
            buffer: &mut BytesMut,
            is_last: bool,
        ) -> Result<Option<D::Item>, D::Error> {
            if is_last { codec.decode_eof(buffer) } else { codec.decode(buffer) }
        }
        let (buffer, exchange) = (&mut self.buffer, self.exchange);
        let frame = |bytes| Incoming::Frame { exchange, bytes };
        Ok(match &mut self.framing {
            Some(Codec::Lines(codec)) => decode(codec, buffer, is_last)?.map(frame),
            Some(Codec::Events(exchange, codec)) => {
                decode(codec, buffer, is_last)?.map(|event| Incoming::Sse { exchange: *exchange, event })
            }
            Some(Codec::Whole) if buffer.len() > self.limit => return Err(DecodeError::Oversize),
            Some(Codec::Whole) => (is_last && !buffer.is_empty()).then(|| frame(buffer.split().freeze())),
            None => None,
        })
    }
}
