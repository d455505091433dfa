//! One stream that carries messages both ways, written and read in batches.

use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes, BytesMut};
use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Error, Message,
        protocol::frame::{
            Frame,
            coding::{Data, OpCode},
        },
    },
};
use tokio_util::io::poll_read_buf;

use crate::{
    os::Process,
    spec::Role,
    trace::Trace,
    transport::{StreamHalves, http::Socket},
};

const READ_SIZE: usize = 64 << 10;
/// WebSocket messages that are taken in at once, so that a flood does not hold up the caller.
const MAX_BATCH: usize = 256;

pub struct MessageStream {
    carrier: Carrier,
    trace: Trace,
}

enum Carrier {
    Lines(Lines),
    WebSocket(Box<Frames>),
}

struct Lines {
    reader: Box<dyn AsyncRead + Send + Unpin>,
    writer: Box<dyn AsyncWrite + Send + Unpin>,
    output: Vec<u8>,
    written: usize,
    input: BytesMut,
    taken: usize,
    /// Where the search for a line break goes on.
    searched: usize,
    max_line: usize,
    /// The process, until its first output.
    starting: Option<Arc<Process>>,
}

struct Frames {
    socket: WebSocketStream<Socket>,
    output: VecDeque<Vec<u8>>,
    backlog: usize,
    input: VecDeque<Bytes>,
    taken: Bytes,
    /// Why the socket ended. It is held back until the messages before it have been taken.
    end: Option<String>,
    has_oversize: bool,
}

impl MessageStream {
    pub(in crate::transport) fn of_lines(
        (reader, writer): StreamHalves,
        starting: Option<Arc<Process>>,
        max_line: usize,
    ) -> Self {
        let (output, input) = (Vec::new(), BytesMut::new());
        let carrier = Carrier::Lines(Lines {
            reader,
            writer,
            output,
            written: 0,
            input,
            taken: 0,
            searched: 0,
            max_line,
            starting,
        });
        Self { carrier, trace: Trace::of_new_connection() }
    }

    pub(in crate::transport) fn of_websocket(socket: WebSocketStream<Socket>, trace: Trace) -> Self {
        let (output, input) = Default::default();
        let carrier = Carrier::WebSocket(Box::new(Frames {
            socket,
            output,
            backlog: 0,
            input,
            taken: Bytes::new(),
            end: None,
            has_oversize: false,
        }));
        Self { carrier, trace }
    }

    /// Queues the message that `write` appends.
    #[inline]
    pub fn queue(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        match &mut self.carrier {
            Carrier::Lines(lines) => {
                let start = lines.output.len();
                write(&mut lines.output);
                self.trace.message(Role::Client, &lines.output[start..]);
                lines.output.push(b'\n');
            }
            Carrier::WebSocket(frames) => {
                let mut message = Vec::with_capacity(512);
                write(&mut message);
                self.trace.message(Role::Client, &message);
                frames.backlog += message.len();
                frames.output.push_back(message);
            }
        }
    }

    /// The bytes that are queued and not yet written.
    pub fn backlog(&self) -> usize {
        match &self.carrier {
            Carrier::Lines(lines) => lines.output.len() - lines.written,
            Carrier::WebSocket(frames) => frames.backlog,
        }
    }

    /// Writes as much of what is queued as can be written without waiting.
    pub async fn write_some(&mut self) {
        poll_fn(|context| {
            match &mut self.carrier {
                Carrier::Lines(lines) => lines.write_some(context),
                Carrier::WebSocket(frames) => drop(frames.poll_send(context)),
            }
            Poll::Ready(())
        })
        .await;
    }

    /// Writes what is queued until something arrives. An error says why nothing more will. Cancel-safe.
    pub async fn transfer(&mut self) -> Result<(), String> {
        poll_fn(|context| match &mut self.carrier {
            Carrier::Lines(lines) => lines.poll_transfer(context),
            Carrier::WebSocket(frames) => frames.poll_transfer(context),
        })
        .await
    }

    /// Whether the stream was given up on for a message of more than `Limits::max_message`.
    pub fn has_oversize(&self) -> bool {
        match &self.carrier {
            Carrier::Lines(lines) => lines.searched - lines.taken > lines.max_line,
            Carrier::WebSocket(frames) => frames.has_oversize,
        }
    }

    /// The next whole message that has arrived.
    #[inline]
    pub fn next_message(&mut self) -> Option<&[u8]> {
        let message = match &mut self.carrier {
            Carrier::Lines(lines) => lines.next_line()?,
            Carrier::WebSocket(frames) => {
                frames.taken = frames.input.pop_front()?;
                &frames.taken[..]
            }
        };
        self.trace.message(Role::Server, message);
        Some(message)
    }

    /// Ends the server's input.
    pub async fn close(self) {
        if let Carrier::WebSocket(mut frames) = self.carrier {
            // It fails only if the server is gone already.
            let _ = tokio::time::timeout(super::CLOSING_WAIT, frames.socket.close(None)).await;
        }
    }
}

impl Lines {
    fn write_some(&mut self, context: &mut Context) {
        while self.written < self.output.len() {
            match Pin::new(&mut self.writer).poll_write(context, &self.output[self.written..]) {
                Poll::Ready(Ok(length @ 1..)) => self.written += length,
                // The reader learns why the server is gone.
                Poll::Ready(_) => self.written = self.output.len(),
                Poll::Pending => break,
            }
        }
        if self.written * 2 >= self.output.len() {
            self.output.drain(..std::mem::take(&mut self.written));
        }
    }

    fn poll_transfer(&mut self, context: &mut Context) -> Poll<Result<(), String>> {
        self.write_some(context);
        self.input.advance(self.taken);
        self.searched -= std::mem::take(&mut self.taken);
        if self.searched > self.max_line {
            return Poll::Ready(Err(format!(
                "the server wrote a line of more than {} bytes (--max-message)",
                self.max_line
            )));
        }
        self.input.reserve(READ_SIZE);
        Poll::Ready(match ready!(poll_read_buf(Pin::new(&mut self.reader), context, &mut self.input)) {
            Ok(1..) => {
                if let Some(process) = self.starting.take() {
                    process.mark_started();
                }
                Ok(())
            }
            _ => Err("the server closed its stdout".to_owned()),
        })
    }

    #[inline]
    fn next_line(&mut self) -> Option<&[u8]> {
        let Some(offset) = memchr::memchr(b'\n', &self.input[self.searched..]) else {
            self.searched = self.input.len();
            return None;
        };
        let (start, end) = (self.taken, self.searched + offset);
        (self.taken, self.searched) = (end + 1, end + 1);
        Some(&self.input[start..end])
    }
}

impl Frames {
    fn poll_transfer(&mut self, context: &mut Context) -> Poll<Result<(), String>> {
        // The reader learns why a write failed.
        let _ = self.poll_send(context);
        while self.end.is_none() && self.input.len() < MAX_BATCH {
            match self.socket.poll_next_unpin(context) {
                Poll::Ready(Some(Ok(message @ (Message::Text(_) | Message::Binary(_))))) => {
                    self.input.push_back(message.into_data());
                }
                Poll::Ready(None | Some(Ok(Message::Close(_)))) => {
                    self.end = Some("the server closed the WebSocket".to_owned())
                }
                Poll::Ready(Some(Ok(_))) => {}
                Poll::Ready(Some(Err(error))) => {
                    self.has_oversize = matches!(error, Error::Capacity(_));
                    self.end = Some(format!("the WebSocket broke: {error}"));
                }
                Poll::Pending => break,
            }
        }
        match &self.end {
            _ if !self.input.is_empty() => Poll::Ready(Ok(())),
            Some(reason) => Poll::Ready(Err(reason.clone())),
            None => Poll::Pending,
        }
    }

    fn poll_send(&mut self, context: &mut Context) -> Poll<Result<(), Error>> {
        while !self.output.is_empty() {
            ready!(self.socket.poll_ready_unpin(context))?;
            let message = self.output.pop_front().unwrap_or_default();
            self.backlog -= message.len();
            self.socket.start_send_unpin(Message::Frame(Frame::message(
                message,
                OpCode::Data(Data::Text),
                true,
            )))?;
        }
        self.socket.poll_flush_unpin(context)
    }
}
