//! Takes a stdio server's place. Bytes are recorded and then passed on, so whatever the other side has
//! seen is already on disk.

use std::{mem::ManuallyDrop, process::Stdio, time::Duration};

use futures_util::StreamExt;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::Recorder;
use crate::{
    judge::{Event, Frame, frame::Unreadable},
    os::{self, Exit, Kind, Supervisor},
    peer::client::Reassembly,
    spec::{Role, wire::CloseReason},
    transport::{Command, ConnectError, Incoming, Tap},
};

const READ_SIZE: usize = 64 << 10;
/// How long the server's children may keep its stdout open and silent, or it may live on with stdout closed.
const LINGER: Duration = Duration::from_millis(250);

#[derive(Clone)]
struct Pipes {
    recorder: Recorder,
    limit: usize,
    /// The host has closed its end of either stream.
    host_left: CancellationToken,
    exited: CancellationToken,
}

/// Returns when the server has exited and its output has been passed on.
pub async fn relay(command: &Command, recorder: &Recorder, limit: usize) -> Result<Exit, ConnectError> {
    let mut signals = os::signals_to_forward();
    // SAFETY: nothing else in this mode uses stdout. Owning it lets us close it when the server does.
    let mut stdout = ManuallyDrop::new(unsafe { os::take_stdout() });
    let supervisor = Supervisor::new(Kind::Transparent);
    let (server, mut input, output) = command.spawn_piped(&supervisor, Stdio::inherit()).await?;
    let wire = Pipes {
        recorder: recorder.clone(),
        limit,
        host_left: CancellationToken::new(),
        exited: CancellationToken::new(),
    };

    let upward = wire.clone();
    let upward = tokio::spawn(async move {
        if upward.pump(Role::Client, tokio::io::stdin(), &mut input).await {
            upward.host_left.cancel();
            upward.recorder.record(None, Event::InputClosed);
        }
    });
    let downward = wire.clone();
    let mut downward = tokio::spawn(async move {
        if !downward.pump(Role::Server, output, &mut *stdout).await {
            downward.host_left.cancel();
        }
        // If the server is exiting, the host learns so from our own exit, after the report is written.
        if timeout(LINGER, downward.exited.cancelled()).await.is_err() {
            drop(ManuallyDrop::into_inner(stdout));
        }
    });

    let mut was_signalled = false;
    let exit = loop {
        tokio::select! {
            biased;
            Some(signal) = signals.next() => {
                was_signalled = true;
                server.signal(signal);
            }
            exit = server.finished() => break exit,
        }
    };
    let was_ended = was_signalled || exit.was_forced();
    let has_quit = !was_ended && !wire.host_left.is_cancelled();
    upward.abort();
    wire.exited.cancel();
    // A host that has stopped reading must still be able to end us.
    tokio::select! {
        _ = &mut downward => {}
        _ = signals.next() => {}
        () = sleep(LINGER * 4), if was_ended => {}
    }
    let reason = CloseReason::exited(exit);
    if has_quit {
        recorder.server_quit(reason)
    } else {
        recorder.record(None, Event::Closed { reason })
    }
    Ok(exit)
}

impl Pipes {
    /// Returns whether `source` came to its end; otherwise `sink` was closed.
    async fn pump(
        &self,
        from: Role,
        mut source: impl AsyncRead + Unpin,
        sink: &mut (impl AsyncWrite + Unpin),
    ) -> bool {
        let (mut tap, mut lines, mut buffer) =
            (Tap::of_lines(self.limit), Reassembly::default(), vec![0; READ_SIZE]);
        let record = |frame| self.recorder.record(None, Event::Frame { from, exchange: None, frame });
        loop {
            let gone = async {
                self.exited.cancelled().await;
                sleep(LINGER).await;
            };
            let length = tokio::select! {
                biased;
                read = source.read(&mut buffer) => read.unwrap_or(0),
                () = gone => 0,
            };
            self.recorder.survive(|| {
                for incoming in tap.read(&buffer[..length], false) {
                    match incoming {
                        Incoming::Frame { bytes, .. } if from == Role::Server => {
                            for frame in lines.push(bytes) {
                                record(frame);
                            }
                        }
                        other => self.recorder.take(None, from, other),
                    }
                }
                if length == 0 {
                    for frame in lines.flush() {
                        record(frame);
                    }
                    for last in tap.read(&[], true) {
                        if !is_cut_off(&last) {
                            self.recorder.take(None, from, last);
                        }
                    }
                }
            });
            if length == 0 {
                return true;
            }
            if sink.write_all(&buffer[..length]).await.and(sink.flush().await).is_err() {
                return false;
            }
        }
    }
}

/// A last line without its break counts if it is whole; otherwise a kill may have cut it.
fn is_cut_off(last: &Incoming) -> bool {
    matches!(last, Incoming::Frame { bytes, .. } if Frame::new(bytes.clone()).json == Err(Unreadable::Unfinished))
}
