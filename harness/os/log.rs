//! What a process writes to its log. The end is kept, and a position in it stays valid as more comes.

use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::Pin,
    sync::Mutex,
    task::{Poll, ready},
};

use tokio::io::{AsyncRead, ReadBuf};

use super::lock;

const KEPT_BYTES: usize = 64 << 10;
const READ_BYTES: usize = 16 << 10;

/// A child's stdout or stderr.
pub(super) trait OutputPipe: AsyncRead + Send + Unpin {
    /// Reads what is in the pipe now, even if the runtime has yet to notice it.
    fn read_waiting(&self, buffer: &mut [u8]) -> usize;
}

pub(super) struct Log(Mutex<State>);

struct State {
    /// They are read under the lock, so that bytes are kept in order whoever reads them.
    pipes: Vec<Box<dyn OutputPipe>>,
    kept: VecDeque<u8>,
    written: u64,
}

impl Log {
    pub fn new(pipes: Vec<Box<dyn OutputPipe>>) -> Self {
        Self(Mutex::new(State { pipes, kept: VecDeque::new(), written: 0 }))
    }

    /// Reads until every pipe has ended.
    pub async fn follow(&self) {
        let count = lock(&self.0).pipes.len();
        futures_util::future::join_all((0..count).map(|index| self.follow_pipe(index))).await;
    }

    async fn follow_pipe(&self, index: usize) {
        let mut bytes = vec![0; READ_BYTES];
        let mut read = |context: &mut std::task::Context| {
            let (mut state, mut buffer) = (lock(&self.0), ReadBuf::new(&mut bytes));
            let Some(pipe) = state.pipes.get_mut(index) else { return Poll::Ready(0) };
            // An error ends the pipe, as its end does.
            let _ = ready!(Pin::new(pipe).poll_read(context, &mut buffer));
            state.keep(buffer.filled());
            Poll::Ready(buffer.filled().len())
        };
        while poll_fn(&mut read).await > 0 {}
    }

    pub fn close(&self) {
        lock(&self.0).pipes.clear();
    }

    /// How many bytes the process has written, counting those that were still in a pipe.
    pub fn position(&self) -> u64 {
        let mut state = lock(&self.0);
        let mut bytes = [0; READ_BYTES];
        for index in 0..state.pipes.len() {
            // Bounded, since a process may write as fast as we read.
            for _ in 0..KEPT_BYTES / READ_BYTES {
                let length = state.pipes[index].read_waiting(&mut bytes);
                state.keep(&bytes[..length]);
                if length < READ_BYTES {
                    break;
                }
            }
        }
        state.written
    }

    /// What is still kept of the bytes between two positions.
    pub fn text(&self, start: u64, end: u64) -> String {
        let mut state = lock(&self.0);
        let (first, written) = (state.written - state.kept.len() as u64, state.written);
        let [start, end] = [start.min(end), end].map(|at| (at.clamp(first, written) - first) as usize);
        String::from_utf8_lossy(&state.kept.make_contiguous()[start..end]).into_owned()
    }
}

impl State {
    fn keep(&mut self, bytes: &[u8]) {
        let excess = (self.kept.len() + bytes.len()).saturating_sub(KEPT_BYTES);
        self.kept.drain(..excess);
        self.kept.extend(bytes);
        self.written += bytes.len() as u64;
    }
}
