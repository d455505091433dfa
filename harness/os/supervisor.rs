//! Starts the copies of one program, and sees to it that neither they nor their descendants outlive us.

use std::{
    collections::HashMap,
    io,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use tokio::{
    process::{ChildStdin, ChildStdout, Command},
    runtime::Runtime,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    KILL, Process, TERMINATE, lock,
    platform::{self, Watchdog},
    process::{KILL_AFTER, Pipes, State, TERM_AFTER},
    turns::Turns,
};

/// What is left of a wait that has been seen to be in vain.
const SHORT_WAIT: Duration = Duration::from_millis(50);
const POLL: Duration = Duration::from_millis(25);
/// A process may start another while we look.
const MAX_SWEEPS: usize = 5;

/// Processes are watched here, so that a stop goes on after the caller's future or runtime is gone.
static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .max_blocking_threads(super::MAX_BLOCKING_THREADS)
        .enable_all()
        .build()
});

fn runtime() -> io::Result<&'static Runtime> {
    RUNTIME.as_ref().map_err(|error| io::Error::from_raw_os_error(error.raw_os_error().unwrap_or_default()))
}

/// The supervisors that have started a process, and have yet to clean up.
static ACTIVE: Mutex<Vec<Arc<Shared>>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A stdio server, which the end of its input asks to stop.
    Stdio,
    /// A server behind a URL, or a client's driver. Its input is held open, as some exit at its end.
    Background,
    /// A stdio server that a host believes to be its own child. It shares our process group, and
    /// its pipes close when the caller closes them.
    Transparent,
}

/// When it is dropped and its processes have ended, their remaining descendants are stopped.
pub struct Supervisor(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub kind: Kind,
    pub turns: Turns,
    /// Copies start and stop without regard to each other.
    pub overlaps: AtomicBool,
    /// The longest that a copy took to answer.
    pub startup: Mutex<Option<Duration>>,
    pub watchdog: Mutex<Option<Watchdog>>,
    /// For each wait that was made, whether it has ever succeeded.
    outcomes: Mutex<HashMap<Wait, bool>>,
    processes: Mutex<Vec<Arc<State>>>,
    dropped: CancellationToken,
    cleaned_up: CancellationToken,
}

/// What a stop waits for to end, and after which request.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Wait {
    LeaderAfterInput,
    GroupAfterInput,
    LeaderAfterTerm,
    GroupAfterTerm,
    OrphansAfterTerm,
}

impl Supervisor {
    pub fn new(kind: Kind) -> Self {
        Self(Arc::new(Shared {
            kind,
            turns: Turns::default(),
            overlaps: AtomicBool::new(false),
            startup: Mutex::default(),
            watchdog: Mutex::default(),
            outcomes: Mutex::default(),
            processes: Mutex::default(),
            dropped: CancellationToken::new(),
            cleaned_up: CancellationToken::new(),
        }))
    }

    /// For copies that stand for separate users, whose times must not include a wait for their turn.
    pub fn allow_overlap(&self) {
        self.0.overlaps.store(true, Relaxed);
    }

    /// Starts a process whose input stays open. Of the streams that `command` pipes, the end is kept.
    pub async fn spawn(&self, mut command: Command) -> io::Result<Process> {
        let (stdin, input) = io::pipe()?;
        command.stdin(stdin);
        self.start(command, Pipes { input: Some(input), output: None }).await
    }

    /// Starts a process that speaks on its standard input and output.
    pub async fn spawn_piped(&self, mut command: Command) -> io::Result<(Process, ChildStdin, ChildStdout)> {
        let ((stdin, input), (output, stdout)) = (io::pipe()?, io::pipe()?);
        command.stdin(stdin).stdout(stdout);
        let pipes = match self.0.kind {
            Kind::Transparent => Pipes { input: None, output: None },
            _ => Pipes { input: Some(input.try_clone()?), output: Some(output.try_clone()?) },
        };
        let (input, output) = (platform::async_writer(input)?, platform::async_reader(output)?);
        Ok((self.start(command, pipes).await?, input, output))
    }

    async fn start(&self, command: Command, pipes: Pipes) -> io::Result<Process> {
        let shared = &self.0;
        // A copy that was told to stop goes first, as it may hold a lock. But while others are
        // starting it could not stop anyway, and this one starts beside them.
        if !shared.overlaps.load(Relaxed)
            && !shared.processes().iter().any(|state| state.awaits_first_answer())
        {
            self.finish_stops().await;
        }
        let turn = shared.turns.start().await;

        let _runtime = runtime()?.enter();
        let (child, target) = {
            let mut watchdog = lock(&shared.watchdog);
            let watchdog = match &mut *watchdog {
                Some(watchdog) => watchdog,
                none => none.insert(shared.activate()?),
            };
            watchdog.spawn(command, shared.kind != Kind::Transparent)?
        };
        let process = Process::watch(child, target, pipes, turn, shared.clone());
        let mut processes = lock(&shared.processes);
        processes.retain(|state| !state.gone.is_cancelled());
        processes.push(process.state.clone());
        Ok(process)
    }

    /// Waits for the processes that have been dropped, or told to stop.
    pub async fn finish_stops(&self) {
        for state in self.0.processes() {
            if state.stop.is_cancelled() {
                state.gone.cancelled().await;
            }
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.0.dropped.cancel();
    }
}

impl Shared {
    fn processes(&self) -> Vec<Arc<State>> {
        lock(&self.processes).clone()
    }

    /// Before the first process: starts the watchdog, and the task that cleans up.
    fn activate(self: &Arc<Self>) -> io::Result<Watchdog> {
        let (before_term, before_kill) = match self.kind {
            Kind::Stdio => (TERM_AFTER, KILL_AFTER),
            Kind::Background => (Duration::ZERO, KILL_AFTER),
            // The host's KILL was meant for the server.
            Kind::Transparent => (Duration::ZERO, Duration::ZERO),
        };
        let watchdog = Watchdog::start(before_term, before_kill)?;
        lock(&ACTIVE).push(self.clone());
        tokio::spawn(self.clone().clean_up());
        Ok(watchdog)
    }

    async fn clean_up(self: Arc<Self>) {
        let _done = self.cleaned_up.clone().drop_guard();
        self.dropped.cancelled().await;
        for state in self.processes() {
            state.gone.cancelled().await;
        }
        // Each refers back to this, so neither would be freed.
        lock(&self.processes).retain(|state| !state.gone.is_cancelled());
        let watchdog = lock(&self.watchdog).take();
        if let Some(watchdog) = watchdog {
            self.stop_orphans(&watchdog).await;
            watchdog.dismiss().await;
        }
        lock(&ACTIVE).retain(|other| !Arc::ptr_eq(other, &self));
    }

    async fn stop_orphans(&self, watchdog: &Watchdog) {
        if !watchdog.signal_descendants(TERMINATE) {
            return;
        }
        let all_gone = poll_until(|| watchdog.descendants().is_empty());
        self.wait(Wait::OrphansAfterTerm, Instant::now() + KILL_AFTER, true, all_gone).await;
        for _ in 0..MAX_SWEEPS {
            if !watchdog.signal_descendants(KILL) {
                return;
            }
        }
    }

    /// Whether this wait has been made, and has never succeeded.
    pub fn is_in_vain(&self, wait: Wait) -> bool {
        lock(&self.outcomes).get(&wait) == Some(&false)
    }

    /// Whether `ended` comes by `deadline`. A wait that is in vain is cut short. `is_typical` says that
    /// what this copy fails to do, the others will fail to do too.
    pub async fn wait(&self, wait: Wait, deadline: Instant, is_typical: bool, ended: impl Future) -> bool {
        let is_short = self.is_in_vain(wait);
        let limit = if is_short { SHORT_WAIT } else { deadline.saturating_duration_since(Instant::now()) };
        let has_ended = timeout(limit, ended).await.is_ok();
        if has_ended || is_typical {
            *lock(&self.outcomes).entry(wait).or_default() |= has_ended;
        }
        has_ended
    }
}

pub(super) async fn poll_until(holds: impl Fn() -> bool) {
    while !holds() {
        sleep(POLL).await;
    }
}

/// Waits until every supervisor that has been dropped has cleaned up.
pub async fn wait_for_cleanup() {
    let active = lock(&ACTIVE).clone();
    for shared in active {
        if shared.dropped.is_cancelled() {
            shared.cleaned_up.cancelled().await;
        }
    }
}

/// Stops every process that this program started, and blocks until they are gone. For the program's end.
pub fn stop_all() {
    let active = lock(&ACTIVE).clone();
    if active.is_empty() {
        return;
    }
    for shared in active {
        for state in shared.processes() {
            state.stop.cancel();
        }
        shared.dropped.cancel();
    }
    // On a thread of its own, as the caller may be inside another runtime.
    let _ = std::thread::spawn(|| runtime().map(|runtime| runtime.block_on(wait_for_cleanup()))).join();
}
