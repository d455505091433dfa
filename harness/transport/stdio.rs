//! Links that carry lines: a child's standard streams, or a stream in memory.

use std::{process::Stdio, sync::Arc, time::Duration};

use bytes::BytesMut;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    time::{Instant, timeout_at},
};
use tokio_util::codec::Decoder;

use super::{
    Command, ConnectError, Incoming, Link,
    lines::LineCodec,
    link::{Lifetime, LinkCommand, LinkCommands, LinkHandles},
};
use crate::{
    os::{Process, Supervisor},
    spec::{Role, wire::CloseReason},
    trace::Trace,
};

const READ_SIZE: usize = 64 << 10;
/// Stdout ends a moment before the exit that explains it.
const EXIT_AFTER_EOF: Duration = Duration::from_secs(1);
/// A process that left the group may hold the pipe for ever, so reading after the exit is bounded:
/// by the most that a pipe holds, and by the total wait.
const BYTES_AFTER_EXIT: usize = 1 << 20;
const WAIT_AFTER_EXIT: Duration = Duration::from_millis(250);

pub(super) async fn spawn(
    command: &Command,
    supervisor: &Supervisor,
    max_message: usize,
) -> Result<Link, ConnectError> {
    let (process, stdin, stdout) = command.spawn_piped(supervisor, Stdio::piped()).await?;
    Ok(open(stdout, stdin, Some(Arc::new(process)), max_message))
}

pub(super) fn open(
    reader: impl AsyncRead + Send + Unpin + 'static,
    writer: impl AsyncWrite + Send + Unpin + 'static,
    process: Option<Arc<Process>>,
    max_message: usize,
) -> Link {
    let (mut link, handles, commands) =
        Link::new(process.clone().map_or(Lifetime::Stream, Lifetime::Process));
    let writing = write_lines(writer, commands, handles.status.trace.clone());
    if process.is_some() {
        // It outlives the link, so that a last cancellation is written. The end of the process ends it.
        tokio::spawn(writing);
    } else {
        link.spawn(writing);
    }
    let source = ServerOutput {
        reader,
        process,
        bytes_after_exit: BYTES_AFTER_EXIT,
        wait_after_exit: WAIT_AFTER_EXIT,
    };
    link.spawn(read_lines(source, handles, max_message));
    link
}

/// A failed write is not reported: the reader learns why the server is gone.
async fn write_lines(
    mut writer: impl AsyncWrite + Unpin,
    mut commands: LinkCommands,
    trace: Trace,
) -> std::io::Result<()> {
    while let Some(command) = commands.recv().await {
        match command {
            LinkCommand::Send(outgoing) => {
                if trace.is_on() {
                    for line in outgoing.chunks.concat().split_inclusive(|byte| *byte == b'\n') {
                        trace.message(Role::Client, line.strip_suffix(b"\n").unwrap_or(line));
                    }
                }
                outgoing.write_to(&mut writer).await?;
            }
            LinkCommand::Abandon(_) => {}
            LinkCommand::CloseInput | LinkCommand::ShutDown => break,
        }
    }
    trace.closed(Role::Client, "the client ended the input");
    writer.shutdown().await
}

struct ServerOutput<R> {
    reader: R,
    process: Option<Arc<Process>>,
    bytes_after_exit: usize,
    wait_after_exit: Duration,
}

impl<R: AsyncRead + Unpin> ServerOutput<R> {
    /// False at the end of the output.
    async fn fill(&mut self, buffer: &mut BytesMut) -> bool {
        buffer.reserve(READ_SIZE / 4);
        let Some(process) = &self.process else {
            return matches!(self.reader.read_buf(buffer).await, Ok(1..));
        };
        tokio::select! {
            biased;
            _ = process.finished() => {}
            read = self.reader.read_buf(buffer) => return matches!(read, Ok(1..)),
        }
        let deadline = Instant::now() + self.wait_after_exit;
        let Ok(Ok(length @ 1..)) = timeout_at(deadline, self.reader.read_buf(buffer)).await else {
            return false;
        };
        self.wait_after_exit = deadline.saturating_duration_since(Instant::now());
        self.bytes_after_exit = self.bytes_after_exit.saturating_sub(length);
        self.bytes_after_exit > 0
    }

    async fn why_it_ended(self) -> CloseReason {
        let Some(process) = &self.process else { return CloseReason::other("the server closed its stream") };
        match process.exit_within(EXIT_AFTER_EOF).await {
            Some(exit) => CloseReason::exited(exit),
            None => CloseReason::other("the server closed its stdout"),
        }
    }
}

async fn read_lines(mut source: ServerOutput<impl AsyncRead + Unpin>, handles: LinkHandles, limit: usize) {
    let LinkHandles { reporter, status } = handles;
    let mut codec = LineCodec::new(limit);
    let mut buffer = BytesMut::with_capacity(READ_SIZE);
    let mut open = true;
    loop {
        match if open { codec.decode(&mut buffer) } else { codec.decode_eof(&mut buffer) } {
            Ok(Some(bytes)) => {
                // A banner may come before the server has loaded anything.
                if let (Some(process), Some(b'{')) = (&source.process, bytes.first()) {
                    process.mark_started();
                }
                status.set_unterminated(&[]);
                reporter.report(Incoming::Frame { exchange: None, bytes }).await;
            }
            Ok(None) if open => {
                status.set_unterminated(&buffer);
                open = source.fill(&mut buffer).await;
            }
            Ok(None) => {
                status.ended.cancel();
                return reporter.closed(source.why_it_ended().await).await;
            }
            Err(_) => {
                reporter.report(Incoming::Oversize { exchange: None, limit }).await;
                return reporter
                    .closed(CloseReason::Other(format!("the server wrote a line of more than {limit} bytes")))
                    .await;
            }
        }
    }
}
