//! The queue from a link's tasks to its owner, bounded in bytes so that a flood is held back at its source.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{Semaphore, mpsc};

use crate::{
    spec::{
        Role,
        wire::{CloseReason, ExchangeEnd, ExchangeId, Headers, Resend, SseEvent},
    },
    trace::Trace,
};

/// Small, since a reply waits behind all that is queued.
const CAPACITY: usize = 128 << 10;
/// Charged for every item, so that empty ones cannot pile up either.
const OVERHEAD: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub enum Incoming {
    /// A line without its line break, a WebSocket message, or a non-empty HTTP body that is not an
    /// event stream.
    Frame { exchange: Option<ExchangeId>, bytes: Bytes },
    /// The request of an exchange was sent again.
    Resent { exchange: ExchangeId, resend: Resend },
    /// The final status and headers of an exchange.
    Head { exchange: ExchangeId, status: u16, headers: Headers },
    /// A block of an event stream. Its message, if any, is not repeated as a `Frame`.
    Sse { exchange: ExchangeId, event: SseEvent },
    /// Sent exactly once for each exchange, last.
    Ended { exchange: ExchangeId, end: ExchangeEnd },
    /// A frame passed `Limits::max_message` and was dropped. `Ended` or `Closed` follows.
    Oversize { exchange: Option<ExchangeId>, limit: usize },
    /// Nothing more will arrive.
    Closed { reason: CloseReason },
}

pub(super) fn inbox(trace: Trace) -> (InboxSender, Inbox) {
    let (sender, receiver) = mpsc::unbounded_channel();
    let room = Arc::new(Semaphore::new(CAPACITY));
    (InboxSender { sender, room: room.clone(), trace }, Inbox { receiver, room })
}

#[derive(Clone)]
pub(super) struct InboxSender {
    sender: mpsc::UnboundedSender<Incoming>,
    room: Arc<Semaphore>,
    trace: Trace,
}

impl InboxSender {
    /// Waits for room. Once nobody listens it discards, so that readers go on draining.
    pub async fn report(&self, incoming: Incoming) {
        self.add_to_trace(&incoming);
        if let Ok(permit) = self.room.acquire_many(weight(&incoming)).await {
            permit.forget();
            let _ = self.sender.send(incoming);
        }
    }

    /// The HTTP client traces heads, bodies and events itself, as it also serves requests outside a link.
    fn add_to_trace(&self, incoming: &Incoming) {
        match incoming {
            Incoming::Frame { exchange: None, bytes } => self.trace.message(Role::Server, bytes),
            Incoming::Ended { exchange, end } if *end != ExchangeEnd::Complete => {
                let by = if *end == ExchangeEnd::Abandoned { Role::Client } else { Role::Server };
                self.trace.of_exchange(Some(*exchange)).closed(by, end);
            }
            Incoming::Oversize { exchange, limit } => {
                self.trace.of_exchange(*exchange).oversize(Role::Server, *limit);
            }
            Incoming::Closed { reason } => self.trace.closed(Role::Server, reason),
            _ => {}
        }
    }

    /// Takes no room, since one request is sent again only a few times.
    pub fn resent(&self, exchange: ExchangeId, resend: Resend) {
        if !self.room.is_closed() {
            let _ = self.sender.send(Incoming::Resent { exchange, resend });
        }
    }

    pub async fn closed(&self, reason: CloseReason) {
        self.report(Incoming::Closed { reason }).await;
    }
}

pub(super) struct Inbox {
    receiver: mpsc::UnboundedReceiver<Incoming>,
    room: Arc<Semaphore>,
}

impl Inbox {
    pub async fn take(&mut self) -> Option<Incoming> {
        let incoming = self.receiver.recv().await?;
        self.room.add_permits(weight(&incoming) as usize);
        Some(incoming)
    }

    /// The retries that have been reported so far. Anything else is dropped.
    pub fn into_resends(mut self) -> Vec<Resend> {
        let mut resends = Vec::new();
        while let Ok(incoming) = self.receiver.try_recv() {
            if let Incoming::Resent { resend, .. } = incoming {
                resends.push(resend);
            }
        }
        resends
    }

    pub fn stop_listening(&self) {
        self.room.close();
    }
}

/// An item larger than the queue takes all of it, and so travels alone.
fn weight(incoming: &Incoming) -> u32 {
    let payload = match incoming {
        Incoming::Frame { bytes, .. } => bytes.len(),
        Incoming::Head { headers, .. } => {
            headers.0.iter().map(|(name, value)| name.len() + value.len()).sum()
        }
        Incoming::Sse { event, .. } => {
            let fields: usize = event.name.iter().chain(&event.id).map(String::len).sum();
            fields + event.data.as_ref().map_or(0, |data| data.len())
        }
        Incoming::Resent { .. } => return 0,
        Incoming::Ended { .. } | Incoming::Oversize { .. } | Incoming::Closed { .. } => 0,
    };
    (payload + OVERHEAD).min(CAPACITY) as u32
}
