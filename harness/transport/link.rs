//! One connection to an implementation, the same for every transport.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use tokio::{
    io::{AsyncWrite, AsyncWriteExt},
    sync::mpsc,
    task::JoinSet,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::{
    Limits,
    inbox::{Inbox, InboxSender, Incoming, inbox},
    lock,
    remote::{listeners, unnamed_url},
};
use crate::{
    os::Process,
    spec::wire::{CloseReason, ExchangeId, Headers},
    trace::Trace,
};

const KEPT_UNTERMINATED: usize = 4 << 10;
/// The wait for a socket or a stream to end in good order.
pub(super) const CLOSING_WAIT: Duration = Duration::from_millis(500);

/// One line, HTTP request or WebSocket message.
#[derive(Clone, Debug, Default)]
pub struct Outgoing {
    /// The payload. Each chunk travels apart: as a write of its own, an HTTP chunk or a WebSocket
    /// fragment. On stdio nothing is added, so the caller supplies the line break.
    pub chunks: Vec<Bytes>,
    /// The wait between chunks.
    pub pause: Duration,
    /// Names this request in what comes back. Used on `http` and `sse` only, as are the rest.
    pub exchange: ExchangeId,
    /// `None` means POST.
    pub http_method: Option<String>,
    /// Sent exactly as spelled. The link adds only `Host` and body framing where they are missing.
    pub headers: Headers,
    /// A parameter that is added to the address.
    pub query: Option<(String, String)>,
    /// It is sent again only after a status that says that it was not carried out: 307, 308 or 401.
    pub may_have_effect: bool,
}

impl Outgoing {
    /// Writes each chunk apart.
    pub(super) async fn write_to(&self, writer: &mut (impl AsyncWrite + Unpin)) -> std::io::Result<()> {
        for (index, chunk) in self.chunks.iter().enumerate() {
            self.pause_before(index).await;
            writer.write_all(chunk).await?;
            writer.flush().await?;
        }
        Ok(())
    }

    pub(super) async fn pause_before(&self, chunk_index: usize) {
        if chunk_index > 0 && !self.pause.is_zero() {
            tokio::time::sleep(self.pause).await;
        }
    }
}

/// What a link asks of the tasks that do its I/O.
pub(super) enum LinkCommand {
    Send(Outgoing),
    Abandon(ExchangeId),
    CloseInput,
    ShutDown,
}

pub(super) type LinkCommands = mpsc::UnboundedReceiver<LinkCommand>;

/// How those tasks report to the link.
#[derive(Clone)]
pub(super) struct LinkHandles {
    pub reporter: InboxSender,
    pub status: Arc<LinkStatus>,
}

#[derive(Default)]
pub(super) struct LinkStatus {
    unterminated: Mutex<Bytes>,
    pub throttled: Mutex<Duration>,
    /// The stream or the sockets have ended.
    pub ended: CancellationToken,
    pub trace: Trace,
}

impl LinkStatus {
    pub fn traced(trace: Trace) -> Arc<Self> {
        Arc::new(Self { trace, ..Self::default() })
    }

    pub fn set_unterminated(&self, bytes: &[u8]) {
        *lock(&self.unterminated) = Bytes::copy_from_slice(&bytes[..bytes.len().min(KEPT_UNTERMINATED)]);
    }
}

/// What is at the other end of a link, and whether it ends with the link.
pub(super) enum Lifetime {
    Process(Arc<Process>),
    Stream,
    /// A server that outlives the link; with its process if we started it.
    Remote(Option<Arc<Process>>),
}

/// Dropping a link closes its sockets, and stops its process in the background.
pub struct Link {
    commands: mpsc::UnboundedSender<LinkCommand>,
    inbox: Inbox,
    status: Arc<LinkStatus>,
    lifetime: Lifetime,
    tasks: JoinSet<()>,
    closed: Option<Incoming>,
}

impl Link {
    /// The exchange of what the link sends by itself, such as the GET of the event stream on `sse`.
    pub const LISTENING_EXCHANGE: ExchangeId = 0;

    pub(super) fn new(lifetime: Lifetime) -> (Self, LinkHandles, LinkCommands) {
        let status = LinkStatus::traced(Trace::of_new_connection());
        let (reporter, inbox) = inbox(status.trace.clone());
        let (commands, received_commands) = mpsc::unbounded_channel();
        let handles = LinkHandles { reporter, status: status.clone() };
        (
            Self { commands, inbox, status, lifetime, tasks: JoinSet::new(), closed: None },
            handles,
            received_commands,
        )
    }

    /// Runs `task` until the link is dropped.
    pub(super) fn spawn(&mut self, task: impl Future + Send + 'static) {
        self.tasks.spawn(async move {
            task.await;
        });
    }

    fn command(&self, command: LinkCommand) {
        // Nothing reads commands once the connection is gone, and `receive` tells of that.
        let _ = self.commands.send(command);
    }

    /// Queues `outgoing` and returns at once, so a peer that never reads cannot block us.
    pub fn send(&mut self, outgoing: Outgoing) {
        self.status.trace.note_case();
        self.command(LinkCommand::Send(outgoing));
    }

    /// Cancel-safe. After `Closed`, returns `Closed` again.
    pub async fn receive(&mut self) -> Incoming {
        if let Some(closed) = &self.closed {
            return closed.clone();
        }
        let incoming = self.inbox.take().await;
        let incoming = incoming
            .unwrap_or_else(|| Incoming::Closed { reason: CloseReason::other("the connection ended") });
        if matches!(incoming, Incoming::Closed { .. }) {
            self.closed = Some(incoming.clone());
        }
        incoming
    }

    /// Hangs up on one HTTP exchange, which then ends as `Abandoned`.
    pub fn abandon(&mut self, exchange: ExchangeId) {
        self.command(LinkCommand::Abandon(exchange));
    }

    /// On stdio and WebSocket, ends the server's input once what is queued has been written.
    pub async fn close_input(&mut self) {
        if let Lifetime::Process(process) = &self.lifetime {
            process.end_input().await;
        }
        self.command(LinkCommand::CloseInput);
    }

    /// Waits until the link's own process has exited, or, without one, until its stream has ended;
    /// false if that has not happened after `limit`.
    pub async fn exits_within(&mut self, limit: Duration) -> bool {
        match &self.lifetime {
            Lifetime::Process(process) => process.exit_within(limit).await.is_some(),
            _ => timeout(limit, self.status.ended.cancelled()).await.is_ok(),
        }
    }

    /// The end of what the server wrote to stderr; empty when we did not start it.
    pub fn stderr(&self) -> String {
        self.stderr_between(0, self.stderr_position())
    }

    pub fn has_stderr(&self) -> bool {
        self.process().is_some()
    }

    /// How many bytes the server has written to stderr so far.
    pub fn stderr_position(&self) -> u64 {
        self.process().map_or(0, Process::output_position)
    }

    pub fn stderr_between(&self, start: u64, end: u64) -> String {
        self.process().map(|process| process.output_between(start, end)).unwrap_or_default()
    }

    fn process(&self) -> Option<&Process> {
        match &self.lifetime {
            Lifetime::Process(process) | Lifetime::Remote(Some(process)) => Some(process),
            _ => None,
        }
    }

    /// The address at which the link's own process serves MCP over HTTP. If there is none, it never ends.
    pub fn unnamed_url(&self, limits: Limits) -> impl Future<Output = url::Url> + use<> {
        let process = self.own_process().cloned();
        async move {
            match process {
                Some(process) => unnamed_url::find(process, limits).await,
                None => std::future::pending().await,
            }
        }
    }

    pub fn listening_ports(&self) -> Vec<u16> {
        self.own_process().map(|process| listeners::ports_of(process)).unwrap_or_default()
    }

    fn own_process(&self) -> Option<&Arc<Process>> {
        match &self.lifetime {
            Lifetime::Process(process) => Some(process),
            _ => None,
        }
    }

    /// The start of what has arrived with no line break after it yet, or on an event stream no blank line.
    pub fn unterminated(&self) -> Bytes {
        lock(&self.status.unterminated).clone()
    }

    /// The total of the waits for a 429 or 503 so far. Each is counted when it begins.
    pub fn throttled_for(&self) -> Duration {
        *lock(&self.status.throttled)
    }

    /// Ends a process by end of input, then TERM, then KILL; closes sockets in good order.
    pub async fn shut_down(&mut self) {
        self.inbox.stop_listening();
        self.command(LinkCommand::ShutDown);
        match &self.lifetime {
            Lifetime::Process(process) => process.stop().await,
            _ => _ = self.exits_within(CLOSING_WAIT).await,
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // The tasks hold the process too, and they are dropped only later.
        if let Lifetime::Process(process) = &self.lifetime {
            process.begin_stop();
        }
    }
}
