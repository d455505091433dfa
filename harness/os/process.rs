//! One process that we started: its output, its exit, and how it is stopped.

use std::{
    io::{PipeReader, PipeWriter},
    sync::atomic::Ordering::Relaxed,
    sync::{Arc, OnceLock},
    time::Duration,
};

use tokio::{
    process::Child,
    time::{Instant, sleep_until, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    Exit, KILL, Kind, Signal, TERMINATE, lock,
    log::Log,
    platform::{self, SignalTarget},
    supervisor::{Shared, Wait, poll_until},
    turns::Turn,
};

/// From the end of a server's input to TERM.
pub(super) const TERM_AFTER: Duration = Duration::from_secs(2);
/// From TERM to KILL.
pub const KILL_AFTER: Duration = Duration::from_secs(5);
/// A process that is stuck in the kernel outlives even KILL.
const GIVE_UP_AFTER: Duration = Duration::from_secs(1);
/// A copy that has not answered counts as starting for this long, plus three times the longest start seen.
const LEAST_STARTUP: Duration = Duration::from_secs(1);
/// How long the rest of a group may hold the pipes after its leader has exited.
const DRAIN: Duration = Duration::from_millis(250);

/// Dropping it stops the process and its group, in the background.
pub struct Process {
    pub(super) state: Arc<State>,
}

/// Second handles on the pipes. With them, the input ends only when it is the process's turn to stop,
/// and a write to stdout does not kill it once the caller has gone.
pub(super) struct Pipes {
    pub input: Option<PipeWriter>,
    pub output: Option<PipeReader>,
}

pub(super) struct State {
    supervisor: Arc<Shared>,
    id: u32,
    target: SignalTarget,
    began: Instant,
    log: Log,
    exit: OnceLock<Exit>,
    answered: CancellationToken,
    /// Asks for the end of the input alone.
    end_input: CancellationToken,
    input_ended: CancellationToken,
    /// Asks for the whole stop.
    pub stop: CancellationToken,
    exited: CancellationToken,
    /// The leader has exited, and its output is read.
    finished: CancellationToken,
    /// Nothing is left of its group.
    pub gone: CancellationToken,
}

impl Process {
    pub(super) fn watch(
        mut child: Child,
        target: SignalTarget,
        pipes: Pipes,
        starting: Turn,
        supervisor: Arc<Shared>,
    ) -> Self {
        let id = child.id().expect("nothing has waited for it yet");
        let state = Arc::new(State {
            supervisor,
            id,
            target,
            began: Instant::now(),
            log: Log::new(platform::output_pipes(&mut child)),
            exit: OnceLock::new(),
            answered: CancellationToken::new(),
            end_input: CancellationToken::new(),
            input_ended: CancellationToken::new(),
            stop: CancellationToken::new(),
            exited: CancellationToken::new(),
            finished: CancellationToken::new(),
            gone: CancellationToken::new(),
        });
        tokio::spawn(state.clone().reap(child));
        tokio::spawn(state.clone().supervise(pipes, starting));
        Self { state }
    }

    /// `None` once it has exited.
    pub fn id(&self) -> Option<u32> {
        if self.has_exited() { None } else { Some(self.state.id) }
    }

    pub fn has_exited(&self) -> bool {
        self.state.exited.is_cancelled()
    }

    /// Says that a stdio server has answered, so that its start is over.
    pub fn mark_started(&self) {
        let state = &self.state;
        if !state.answered.is_cancelled() {
            let mut longest = lock(&state.supervisor.startup);
            *longest = longest.max(Some(state.began.elapsed()));
            state.answered.cancel();
        }
    }

    /// How it ended, if it does within `limit`. Then `output` is complete.
    pub async fn exit_within(&self, limit: Duration) -> Option<Exit> {
        timeout(limit, self.state.exited.cancelled()).await.ok()?;
        Some(self.finished().await)
    }

    /// Waits for the exit and the last of the output.
    pub async fn finished(&self) -> Exit {
        self.state.finished.cancelled().await;
        *self.state.exit.get().expect("it has exited")
    }

    /// The end of what it wrote to its log.
    pub fn output(&self) -> String {
        self.output_between(0, self.output_position())
    }

    /// How many bytes it has written to its log so far.
    pub fn output_position(&self) -> u64 {
        self.state.log.position()
    }

    pub fn output_between(&self, start: u64, end: u64) -> String {
        self.state.log.text(start, end)
    }

    /// The ids of the running processes of its group.
    pub fn members(&self) -> Vec<u32> {
        self.state.target.members()
    }

    pub fn signal(&self, signal: Signal) {
        if !self.has_exited() {
            self.state.target.signal(signal);
        }
    }

    /// Waits for its turn to stop. Its input then ends as soon as the caller has closed its own handle.
    pub async fn end_input(&self) {
        self.state.end_input.cancel();
        self.state.input_ended.cancelled().await;
    }

    pub fn begin_stop(&self) {
        self.state.stop.cancel();
    }

    /// Ends a stdio server's input, then sends TERM, then KILL, until nothing is left of its group.
    pub async fn stop(&self) {
        self.begin_stop();
        self.state.gone.cancelled().await;
        self.exit_within(Duration::ZERO).await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.begin_stop();
    }
}

impl State {
    pub fn awaits_first_answer(&self) -> bool {
        ![&self.answered, &self.stop, &self.exited].iter().any(|token| token.is_cancelled())
    }

    async fn reap(self: Arc<Self>, mut child: Child) {
        let state = self.clone();
        let mut reader = AbortOnDropHandle::new(tokio::spawn(async move { state.log.follow().await }));
        let exit = Exit::of(child.wait().await);
        self.exit.get_or_init(|| exit);
        self.exited.cancel();
        let _ = timeout(DRAIN, &mut reader).await;
        self.finished.cancel();
        // The rest of the group may log while it stops.
        self.gone.cancelled().await;
        self.log.close();
    }

    async fn supervise(self: Arc<Self>, pipes: Pipes, starting: Turn) {
        let _when_done = [&self.input_ended, &self.gone].map(|token| token.clone().drop_guard());
        if self.supervisor.kind == Kind::Stdio {
            self.start_is_over().await;
        }
        drop(starting);
        tokio::select! {
            () = self.end_input.cancelled() => {}
            () = self.stop.cancelled() => {}
            () = self.finished.cancelled() => {}
        }
        if !self.exited.is_cancelled() || self.target.has_members() {
            let overlaps = self.supervisor.overlaps.load(Relaxed);
            let _stopping = if overlaps { None } else { Some(self.supervisor.turns.stop().await) };
            self.stop_gently(pipes).await;
        }
        if let Some(watchdog) = &*lock(&self.supervisor.watchdog) {
            watchdog.forget(&self.target);
        }
    }

    async fn start_is_over(&self) {
        let silent_too_long = async {
            loop {
                let longest = lock(&self.supervisor.startup).unwrap_or_default();
                let deadline = self.began + LEAST_STARTUP + longest * 3;
                if Instant::now() >= deadline {
                    return;
                }
                sleep_until(deadline).await;
            }
        };
        tokio::select! {
            () = self.answered.cancelled() => {}
            () = self.exited.cancelled() => {}
            () = silent_too_long => {}
        }
    }

    async fn stop_gently(&self, Pipes { mut input, output }: Pipes) {
        let (stop, output) = (self.stop.clone(), output.and_then(|pipe| platform::async_reader(pipe).ok()));
        let _draining = AbortOnDropHandle::new(tokio::spawn(async move {
            stop.cancelled().await;
            tokio::io::copy(&mut output?, &mut tokio::io::sink()).await.ok()
        }));

        let supervisor = &self.supervisor;
        let heeds_input = supervisor.kind == Kind::Stdio && !supervisor.is_in_vain(Wait::LeaderAfterInput);
        let deadline = Instant::now() + TERM_AFTER;
        if self.exited.is_cancelled() {
            // What ended the leader may have told the rest of its group to end too.
            input = None;
            self.input_ended.cancel();
            if supervisor.wait(Wait::GroupAfterInput, deadline, true, self.group_ends()).await {
                return;
            }
        } else if heeds_input || self.end_input.is_cancelled() {
            input = None;
            self.input_ended.cancel();
            // A caller that only ended the input decides how long to watch.
            self.stop.run_until_cancelled(self.exited.cancelled()).await;
            if self.ends_by(deadline, Wait::LeaderAfterInput, Wait::GroupAfterInput).await {
                return;
            }
        }
        // TERM comes first here, or it could cut short a save that the end of the input has just begun.
        self.target.signal(TERMINATE);
        drop(input);
        if !self.ends_by(Instant::now() + KILL_AFTER, Wait::LeaderAfterTerm, Wait::GroupAfterTerm).await {
            self.target.signal(KILL);
            let _ =
                timeout(GIVE_UP_AFTER, async { tokio::join!(self.exited.cancelled(), self.group_ends()) })
                    .await;
        }
    }

    /// The whole group counts, since a launcher may exit before the server that it started.
    async fn ends_by(&self, deadline: Instant, leader: Wait, group: Wait) -> bool {
        let supervisor = &self.supervisor;
        // A copy that hung on its first request says nothing about those that answered theirs.
        let is_typical = self.answered.is_cancelled() || lock(&supervisor.startup).is_none();
        if !supervisor.wait(leader, deadline, is_typical, self.exited.cancelled()).await {
            return false;
        }
        !self.target.has_members() || supervisor.wait(group, deadline, is_typical, self.group_ends()).await
    }

    async fn group_ends(&self) {
        poll_until(|| !self.target.has_members()).await;
    }
}
