//! POST after POST on one connection, with a head that is rendered once and buffers that are kept.

use std::{
    io::ErrorKind,
    sync::{Arc, atomic::Ordering},
    time::Instant,
};

use bytes::{Buf, BytesMut};
use futures_util::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_util::codec::Decoder;
use url::Url;

use crate::{
    spec::{
        Role,
        wire::{Headers, SseEvent},
    },
    trace::Trace,
    transport::{
        Token,
        events::EventCodec,
        http::{Failure, Framing, Head, MemoryPermit, Origin, Socket, trace_request},
    },
};

const POST: &str = "POST";
const READ_SIZE: usize = 8 << 10;
/// The most that is read at once. A body of a known length up to this is not copied.
const MAX_READ: usize = 1 << 20;
/// A buffer that has grown past this is not kept for the next response.
const MAX_KEPT: usize = 4 << 20;

/// Where POSTs go.
#[derive(Clone)]
pub struct Poster {
    pub(in crate::transport) origin: Arc<Origin>,
    pub(in crate::transport) url: Url,
    pub(in crate::transport) max_message: usize,
    pub(in crate::transport) trace: Trace,
    /// Sent with every request, beside the user's own.
    pub headers: Headers,
}

/// It dials whenever it has no socket that is fit for another request.
pub struct PostConnection {
    poster: Poster,
    socket: Option<Socket>,
    /// When the socket last brought anything; `None` while it is new.
    last_read: Option<Instant>,
    /// The request line and the headers that do not change, with the token that they carry.
    head_start: (Vec<u8>, Option<Arc<Token>>),
    output: Vec<u8>,
    input: BytesMut,
    /// How much of `input` is the body of the latest response.
    body_in_input: usize,
    head: Vec<u8>,
    is_event_stream: bool,
    framing: Framing,
    is_reusable: bool,
    body: BytesMut,
    events: EventCodec,
    permit: MemoryPermit,
    /// Of the latest exchange.
    trace: Trace,
}

impl PostConnection {
    pub fn new(poster: &Poster) -> Self {
        Self {
            head_start: (poster.origin.post_head_start(&poster.url, &poster.headers, None), None),
            poster: poster.clone(),
            socket: None,
            last_read: None,
            output: Vec::new(),
            input: BytesMut::new(),
            body_in_input: 0,
            head: Vec::new(),
            is_event_stream: false,
            framing: Framing::Done,
            is_reusable: false,
            body: BytesMut::new(),
            events: EventCodec::default(),
            permit: MemoryPermit::default(),
            trace: Trace::default(),
        }
    }

    /// Keeps the socket for another URL of the same origin, as each session of HTTP+SSE has.
    pub fn aim_at(&mut self, poster: &Poster) {
        if self.poster.url != poster.url {
            self.head_start = (poster.origin.post_head_start(&poster.url, &poster.headers, None), None);
            self.poster = poster.clone();
        }
    }

    pub fn hang_up(&mut self) {
        self.socket = None;
        self.forget_response();
    }

    /// Gives back the memory of a large response.
    pub fn forget_response(&mut self) {
        (self.permit, self.events) = Default::default();
        if self.body.capacity() > MAX_KEPT {
            self.body = BytesMut::new();
        }
    }

    /// Dials ahead of the first request.
    pub async fn connect(&mut self) -> Result<(), Failure> {
        self.poster.origin.keep_alive.settle().await;
        self.ensure_socket().await
    }

    async fn ensure_socket(&mut self) -> Result<(), Failure> {
        self.input.advance(std::mem::take(&mut self.body_in_input));
        let is_clean = self.is_reusable && self.framing == Framing::Done && self.input.is_empty();
        if self.socket.is_some() && is_clean {
            let idle_since = self.last_read;
            let is_open = self.fill().now_or_never().is_none();
            let keep_alive = &self.poster.origin.keep_alive;
            let is_safe = idle_since.is_none_or(|since| keep_alive.allows(since.elapsed()));
            match (is_open, idle_since) {
                (true, _) if is_safe => return Ok(()),
                (true, Some(since)) => keep_alive.offer(self.socket.take().expect("it is open"), since),
                (false, Some(_)) if is_safe => keep_alive.forget(),
                _ => {}
            }
        }
        self.hang_up();
        self.input.clear();
        self.socket = Some(Box::pin(self.poster.origin.dialer.dial()).await?);
        (self.is_reusable, self.framing, self.last_read) = (true, Framing::Done, None);
        Ok(())
    }

    /// Sends `body`, with `fields` as further header lines, and returns the response's status.
    pub fn post(&mut self, fields: &[u8], body: &[u8]) -> impl Future<Output = Result<u16, Failure>> {
        self.send(POST, fields, body)
    }

    /// The same with any method.
    pub async fn send(&mut self, method: &str, fields: &[u8], body: &[u8]) -> Result<u16, Failure> {
        let Some(tokens) = self.poster.origin.tokens.clone() else {
            return self.send_once(method, fields, body).await;
        };
        let mut token = tokens.current().await;
        let mut is_retry = false;
        loop {
            if token.as_ref().map(Arc::as_ptr) != self.head_start.1.as_ref().map(Arc::as_ptr) {
                let Poster { origin, url, headers, .. } = &self.poster;
                self.head_start = (origin.post_head_start(url, headers, token.as_deref()), token.clone());
            }
            let status = self.send_once(method, fields, body).await?;
            let refusal = if status == 401 { self.headers() } else { Headers::default() };
            match tokens.after(token.as_ref(), status, &refusal).await {
                Some(successor) if !is_retry => (token, is_retry) = (Some(successor), true),
                _ => return Ok(status),
            }
            self.poster.origin.resent.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn render(&mut self, method: &str, fields: &[u8], body: &[u8]) {
        let (output, head) = (&mut self.output, &self.head_start.0);
        output.clear();
        if method == POST {
            output.extend_from_slice(head);
            output.extend_from_slice(fields);
            output.extend_from_slice(b"Content-Length: ");
            output.extend_from_slice(itoa::Buffer::new().format(body.len()).as_bytes());
            output.extend_from_slice(b"\r\n");
        } else {
            // Some frameworks refuse a request that names a type and has no body.
            let lines = head[POST.len()..].split_inclusive(|byte| *byte == b'\n');
            output.extend_from_slice(method.as_bytes());
            output.extend(lines.filter(|line| !line.starts_with(b"Content-Type:")).flatten());
            output.extend_from_slice(fields);
        }
        output.extend_from_slice(b"\r\n");
        output.extend_from_slice(body);
    }

    async fn send_once(&mut self, method: &str, fields: &[u8], body: &[u8]) -> Result<u16, Failure> {
        self.render(method, fields, body);
        self.ensure_socket().await?;
        if self.poster.trace.is_on() {
            self.trace = self.poster.trace.of_next_exchange();
            trace_request(&self.trace, &self.output, body);
        }
        let is_reused = self.last_read.is_some();
        let outcome = self.exchange().await;
        if self.trace.is_on() {
            match &outcome {
                Ok(status) => self.trace.response(*status, &self.headers()),
                Err(failure) => self.trace.closed(Role::Server, failure),
            }
        }
        if is_reused && matches!(outcome, Err(Failure::NoAnswer)) {
            self.poster.origin.keep_alive.forget();
        }
        outcome
    }

    async fn exchange(&mut self) -> Result<u16, Failure> {
        self.is_reusable = false;
        let socket = self.socket.as_mut().ok_or(Failure::NoAnswer)?;
        // A server that refuses a request may reset the upload, and still have answered.
        if socket.write_all(&self.output).await.is_ok() {
            let _ = socket.flush().await;
        }
        loop {
            if !self.fill().await.unwrap_or(false) {
                return Err(if self.input.is_empty() { Failure::NoAnswer } else { Failure::CutOff });
            }
            while let Some(head) = Head::parse(&self.input)? {
                if !head.is_interim() {
                    self.begin_response(&head);
                    return Ok(head.status);
                }
                self.input.advance(head.length);
            }
        }
    }

    fn begin_response(&mut self, head: &Head) {
        (self.framing, self.is_reusable, self.is_event_stream) =
            (head.framing, head.keeps_alive, head.is_event_stream);
        self.head.clear();
        self.head.extend_from_slice(&self.input[..head.length]);
        self.input.advance(head.length);
        self.body.clear();
        if self.is_event_stream {
            self.events = EventCodec::new(self.poster.max_message);
        }
    }

    /// Reads more input; false at the end of the stream.
    async fn fill(&mut self) -> Result<bool, Failure> {
        let Some(socket) = &mut self.socket else { return Ok(false) };
        let expected = match self.framing {
            Framing::Length(left) | Framing::ChunkData(left) => left.min(MAX_READ as u64) as usize,
            _ => 0,
        };
        self.input.reserve(READ_SIZE.max(expected));
        let read = socket.read_buf(&mut self.input).await;
        self.last_read = Some(Instant::now());
        match read {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(false),
            read => Ok(read? > 0),
        }
    }

    /// Adds the next piece to `body`; false at its end.
    async fn read_piece(&mut self) -> Result<bool, Failure> {
        loop {
            if let Some(piece) = self.framing.next_piece(&mut self.input)? {
                self.body.extend_from_slice(&piece);
                self.permit.add(piece.len());
                return Ok(true);
            }
            if self.framing == Framing::Done {
                return Ok(false);
            }
            self.permit.room().await;
            if !self.fill().await? {
                return if self.framing == Framing::UntilClose { Ok(false) } else { Err(Failure::CutOff) };
            }
        }
    }

    pub fn is_event_stream(&self) -> bool {
        self.is_event_stream
    }

    pub async fn read_body(&mut self) -> Result<&[u8], Failure> {
        if let Framing::Length(length) = self.framing
            && length <= MAX_READ.min(self.poster.max_message) as u64
        {
            return self.read_in_place(length as usize).await;
        }
        while self.read_piece().await? {
            if self.body.len() > self.poster.max_message {
                return Err(Failure::Oversize);
            }
        }
        self.trace.body(Role::Server, &self.body);
        Ok(&self.body)
    }

    async fn read_in_place(&mut self, length: usize) -> Result<&[u8], Failure> {
        self.permit.add(length);
        while self.input.len() < length {
            self.framing = Framing::Length((length - self.input.len()) as u64);
            self.permit.room().await;
            if !self.fill().await? {
                return Err(Failure::CutOff);
            }
        }
        (self.framing, self.body_in_input) = (Framing::Done, length);
        self.trace.body(Role::Server, &self.input[..length]);
        Ok(&self.input[..length])
    }

    /// The next event of a response that is an event stream; `None` at its end. Cancel-safe.
    pub async fn next_event(&mut self) -> Result<Option<SseEvent>, Failure> {
        loop {
            if let Some(event) = self.events.decode(&mut self.body)? {
                self.permit = MemoryPermit::default();
                self.trace.event(&event);
                return Ok(Some(event));
            }
            if !self.read_piece().await? {
                return Ok(self.events.decode_eof(&mut self.body)?.inspect(|event| self.trace.event(event)));
            }
        }
    }

    /// One header of the latest response.
    pub fn header(&self, name: &str) -> Option<String> {
        self.headers().get(name).map(str::to_owned)
    }

    /// The headers of the latest response.
    pub fn headers(&self) -> Headers {
        Head::headers(&self.head)
    }
}
