//! A response: its head, then its body as pieces, as a whole or as events.

use bytes::{Buf, BytesMut};
use tokio_util::codec::Decoder;

use super::{
    Failure, Head, MemoryPermit, Socket, body::Framing, connection::Connection, request::RenderedRequest,
};
use crate::{
    spec::{
        Role,
        wire::{Headers, SseEvent},
    },
    trace::Trace,
    transport::events::EventCodec,
};

/// The start of a line that is this short needs no permit.
const MAX_IDLE_BUFFER: usize = 64 << 10;

/// Dropping it closes its socket.
pub struct Response {
    pub status: u16,
    pub headers: Headers,
    /// For the body, or the latest event.
    pub(in crate::transport) permit: MemoryPermit,
    pub(super) trace: Trace,
    connection: Connection,
    framing: Framing,
    keeps_alive: bool,
}

impl Response {
    /// Sends `request` and waits for the final head of its response.
    pub(super) async fn to(request: RenderedRequest, socket: Socket) -> Result<Self, Failure> {
        let mut connection = Connection::send(socket, request.writes).await?;
        loop {
            match Head::parse(&connection.buffer)? {
                Some(head) if head.is_interim() => connection.buffer.advance(head.length),
                Some(Head { length, status, framing, keeps_alive, .. }) => {
                    let headers = Head::headers(&connection.buffer.split_to(length));
                    let framing = if request.is_head { Framing::Done } else { framing };
                    return Ok(Self {
                        status,
                        headers,
                        permit: MemoryPermit::default(),
                        trace: Trace::default(),
                        connection,
                        framing,
                        keeps_alive,
                    });
                }
                None if connection.fill().await? => {}
                None => return Err(Failure::CutOff),
            }
        }
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn is_web_page(&self) -> bool {
        self.headers.media_type().is_some_and(|media_type| media_type.contains("html"))
    }

    /// Whether the body's last byte has been read.
    pub fn is_read(&self) -> bool {
        self.framing == Framing::Done
    }

    pub async fn next_piece(&mut self) -> Result<Option<BytesMut>, Failure> {
        loop {
            let piece = self.framing.next_piece(&mut self.connection.buffer)?;
            if piece.is_some() || self.framing == Framing::Done {
                return Ok(piece);
            }
            if !self.connection.fill().await? {
                return if self.framing == Framing::UntilClose { Ok(None) } else { Err(Failure::CutOff) };
            }
        }
    }

    async fn next_kept_piece(&mut self) -> Result<Option<BytesMut>, Failure> {
        self.permit.room().await;
        Ok(self.next_piece().await?.inspect(|piece| self.permit.add(piece.len())))
    }

    /// Appends the body to `body`, which keeps what came before a failure.
    pub async fn read_body(&mut self, body: &mut Vec<u8>, limit: usize) -> Result<(), Failure> {
        let outcome = self.read_pieces(body, limit).await;
        self.trace.body(Role::Server, body);
        outcome
    }

    async fn read_pieces(&mut self, body: &mut Vec<u8>, limit: usize) -> Result<(), Failure> {
        while let Some(piece) = self.next_kept_piece().await? {
            let room = limit.saturating_sub(body.len());
            body.extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.len() > room {
                return Err(Failure::Oversize);
            }
        }
        Ok(())
    }

    pub fn into_events(self, limit: usize) -> EventStream {
        EventStream { response: self, codec: EventCodec::new(limit), buffer: BytesMut::new(), end: None }
    }

    /// After an upgrade or a tunnel: the socket, and what has been read past the head.
    pub async fn into_socket(self) -> Result<(Socket, BytesMut), Failure> {
        self.connection.into_socket().await
    }

    /// The socket, if the response has been read to its end and lets it take another request.
    pub(super) fn into_idle_socket(self) -> Option<Socket> {
        if self.keeps_alive && self.is_read() { self.connection.into_idle_socket() } else { None }
    }
}

pub struct EventStream {
    pub response: Response,
    codec: EventCodec,
    buffer: BytesMut,
    /// How the body ended. It is held back until a cut-off event has been delivered.
    end: Option<Result<(), Failure>>,
}

impl EventStream {
    /// The data of an event whose last line has ended, with no blank line after it yet.
    pub fn unterminated(&self) -> &[u8] {
        if self.buffer.is_empty() { self.codec.pending_data() } else { &[] }
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Result<Option<SseEvent>, Failure> {
        Ok(self.read_event().await?.inspect(|event| self.response.trace.event(event)))
    }

    async fn read_event(&mut self) -> Result<Option<SseEvent>, Failure> {
        while self.end.is_none() {
            if let Some(event) = self.codec.decode(&mut self.buffer)? {
                return Ok(Some(event));
            }
            if self.codec.is_between_events() && self.buffer.len() < MAX_IDLE_BUFFER {
                self.response.permit = MemoryPermit::default();
            }
            match self.response.next_kept_piece().await {
                Ok(Some(piece)) => self.buffer.extend_from_slice(&piece),
                end => self.end = Some(end.map(drop)),
            }
        }
        match self.codec.decode_eof(&mut self.buffer)? {
            None => self.end.replace(Ok(())).transpose().map(|_| None),
            event => Ok(event),
        }
    }
}
