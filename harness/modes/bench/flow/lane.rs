//! One schedule of visits: it starts each when it is due, and holds what they share.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, SystemTime},
};

use tokio::{
    sync::{Notify, Semaphore},
    task::spawn_local,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::{
    http::{Idle, Pool},
    stats::Visited,
    stream::StreamSession,
    visit::Visit,
};
use crate::{
    modes::bench::{
        answers::set_id,
        call::{self, Call},
        clock::{Alarm, Clock, Wake},
        driver::Halt,
        in_flight::LATE,
        plan::UNIQUE,
        prepare::Prepared,
        sample::Sampler,
        schedule::{Nanos, Next, Schedule, Share, Turn},
        stats::LoadStats,
        workload::{Template, spread},
    },
    os::lock,
    report::bench::ErrorKind,
    spec::{Transport, handshake},
    transport::{ConnectError, fast::ServerProcess},
};

/// The users of a closed loop join no faster than this many sessions at a time are opened. All at once,
/// they would only fill the server's queue of connections.
const JOINING_AT_ONCE: usize = 256;
/// The same for the sessions that are closed when the load is stopped.
const CLOSING_AT_ONCE: usize = 64;
const CLOSING_WAIT: Duration = Duration::from_secs(10);
/// After an exit, the time for the visits under way to meet it.
const AFTER_EXIT: Duration = Duration::from_secs(1);

pub struct Lane {
    pub(super) prepared: Arc<Prepared>,
    pub(super) listens: bool,
    /// The messages of the handshake.
    pub(super) opener: Template,
    pub(super) initialized: String,
    /// Its start is set once all threads are ready.
    clock: Cell<Clock>,
    stats: Arc<Mutex<LoadStats>>,
    pub(super) sampler: RefCell<Sampler>,
    share: Share,
    /// Ends the visits under way.
    pub(super) stop: CancellationToken,
    pub(super) idle: Idle,
    /// On Streamable HTTP, where all visits have the same URL.
    pub(super) pool: Option<Rc<Pool>>,
    /// On stdio, the process that all its visits share, if there is one.
    pub(super) shared: RefCell<Option<Rc<StreamSession>>>,
    server: ServerProcess,
    pub(super) closing: Semaphore,
    /// Sets `${unique}` apart from that of an earlier run, whose data the server may still have.
    first_unique: u64,
    /// How many visits each flow has had.
    turns: RefCell<Vec<u64>>,
    requests: Cell<u64>,
    pub(super) users: Cell<usize>,
    pub(super) opening: Cell<usize>,
    /// A user has left, or has got a session.
    pub(super) changed: Notify,
    halt: RefCell<Option<Halt>>,
    pub last_reply: Cell<Nanos>,
    /// Visits that were under way when the load was stopped.
    pub unfinished: Cell<usize>,
}

impl Lane {
    pub async fn open(
        prepared: Arc<Prepared>,
        listens: bool,
        stats: Arc<Mutex<LoadStats>>,
        sampler: Sampler,
        share: Share,
        stop: &CancellationToken,
    ) -> Result<Rc<Self>, ConnectError> {
        let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let idle = Idle::default();
        let pool = match prepared.transport {
            Transport::Http => Some(Pool::open(&prepared, idle.clone()).await?),
            _ => None,
        };
        let mut opener = prepared.opener.clone();
        set_id(&mut opener, UNIQUE);
        Ok(Rc::new(Self {
            opener: Template::new(&opener.to_string()),
            initialized: handshake::initialized().to_string(),
            listens: listens || prepared.gives_input(),
            clock: Cell::new(Clock(std::time::Instant::now())),
            stats,
            sampler: RefCell::new(sampler),
            share,
            stop: stop.child_token(),
            idle,
            pool,
            shared: RefCell::default(),
            server: prepared.setup.connector.server_process().await?,
            closing: Semaphore::new(CLOSING_AT_ONCE),
            // It stays below 2^53, so that a server in JavaScript keeps it exact.
            first_unique: seconds % 1_000_000 * 1_000_000_000,
            turns: RefCell::new(vec![0; prepared.flows.len()]),
            requests: Cell::new(0),
            users: Cell::new(0),
            opening: Cell::new(0),
            changed: Notify::new(),
            halt: RefCell::default(),
            last_reply: Cell::new(0),
            unfinished: Cell::new(0),
            prepared,
        }))
    }

    /// Starts the process that its visits will share, and returns how long that took.
    pub async fn share_process(self: &Rc<Self>) -> Result<Duration, ConnectError> {
        let began = std::time::Instant::now();
        let session = Visit::open_shared(self).await?;
        self.shared.replace(Some(session));
        Ok(began.elapsed())
    }

    /// The process that outlasts the visits, if we started one.
    pub fn server(&self) -> ServerProcess {
        self.shared.borrow().as_ref().map_or(&self.server, |shared| &shared.process).clone()
    }

    pub(super) fn clock(&self) -> Clock {
        self.clock.get()
    }

    pub(super) fn now(&self) -> Nanos {
        self.clock().now()
    }

    pub(super) fn stats(&self) -> MutexGuard<'_, LoadStats> {
        lock(&self.stats)
    }

    pub(super) fn next_id(&self) -> u64 {
        call::id_of(self.requests.replace(self.requests.get() + 1), self.share)
    }

    pub(super) fn note_progress(&self, call: &mut Call) {
        if !std::mem::replace(&mut call.has_progress, true) {
            self.stats().record_first_progress(call, self.now());
        }
    }

    /// Ends the load, and the visits under way.
    pub(super) fn halt(&self, halt: Halt) {
        if !self.stop.is_cancelled() {
            self.halt.replace(Some(halt));
        }
        self.stop.cancel();
    }

    /// A process that dies fails the run, but the other visits have their own and go on.
    pub(super) fn note_death(&self, reason: &str) {
        self.halt.borrow_mut().get_or_insert_with(|| Halt::Lost(reason.to_owned()));
    }

    /// Runs the schedule, and waits for the last visit to end.
    pub async fn run(self: &Rc<Self>, mut schedule: Schedule, clock: Clock) -> Result<(), Halt> {
        self.clock.set(clock);
        let server = self.server();
        tokio::select! {
            biased;
            () = self.stop.cancelled() => {}
            () = self.start_visits(&mut schedule) => {}
            reason = server.exit() => {
                for (stage, left) in schedule.give_up() {
                    self.record_unsent(stage, left, &reason);
                }
                let _ = timeout(AFTER_EXIT, self.last_user_leaves()).await;
                self.halt(Halt::Lost(reason));
            }
        }
        let _ = timeout(CLOSING_WAIT, self.last_user_leaves()).await;
        self.halt.take().map_or(Ok(()), Err)
    }

    async fn last_user_leaves(&self) {
        while self.users.get() > 0 {
            self.changed.notified().await;
        }
    }

    async fn start_visits(self: &Rc<Self>, schedule: &mut Schedule) {
        let mut alarm = Alarm::new(self.clock());
        let (mut count, mut most_users, mut was_held) = (0, 0, false);
        loop {
            let (now, users) = (self.now(), self.users.get());
            let must_wait =
                schedule.is_closed() && users >= most_users && self.opening.get() >= JOINING_AT_ONCE;
            let number = count * self.share.of + self.share.index;
            let wake = match schedule.next(now, if must_wait { usize::MAX } else { users }) {
                Next::Send(turn) => {
                    if now - turn.due > LATE && turn.stage.is_some() {
                        let mut stats = self.stats();
                        if was_held {
                            stats.held_back += 1;
                        } else {
                            stats.sent_late += 1;
                        }
                    }
                    self.start_visit(turn, number);
                    (count, most_users) = (count + 1, most_users.max(users + 1));
                    // A burst of visits must not keep the replies of others waiting.
                    tokio::task::consume_budget().await;
                    continue;
                }
                Next::Overdue(turn) => {
                    self.record_overdue(turn, number, now);
                    count += 1;
                    continue;
                }
                Next::At(at) => Wake { at, is_exact: true },
                Next::Held(at) => Wake { at, is_exact: false },
                Next::Done => return self.last_user_leaves().await,
            };
            was_held = !wake.is_exact;
            tokio::select! {
                biased;
                () = self.changed.notified() => {}
                () = alarm.ring_by(wake) => {}
            }
        }
    }

    fn flow_of(&self, number: u64) -> usize {
        let flows = &self.prepared.flows;
        let point = spread(number, flows[flows.len() - 1].weight_so_far);
        flows.partition_point(|script| script.weight_so_far <= point)
    }

    fn start_visit(self: &Rc<Self>, turn: Turn, number: u64) {
        let flow = self.flow_of(number);
        let own_turns = &mut self.turns.borrow_mut()[flow];
        let variation = *own_turns * self.share.of + self.share.index;
        *own_turns += 1;
        spawn_local(Visit::new(self.clone(), flow, turn, self.first_unique + number, variation).play());
    }

    /// The step in which a visit fails that never began.
    fn first_kind(&self, flow: usize) -> u16 {
        if self.prepared.has_opening() { 0 } else { self.prepared.flows[flow].lines[0].kind }
    }

    /// Counts `visits` that fell due after the server was lost, shared out by the weights of the flows.
    fn record_unsent(&self, stage: u16, visits: u64, reason: &str) {
        let (flows, mut counted) = (&self.prepared.flows, 0);
        for (flow, script) in flows.iter().enumerate() {
            let share = script.weight_so_far as f64 / flows[flows.len() - 1].weight_so_far as f64;
            let own = (visits as f64 * share).round() as u64 - counted;
            counted += own;
            if own > 0 {
                self.stats().record_unsent(stage, self.first_kind(flow).into(), own, reason);
                self.stats().visits.record_unsent(flow, own);
            }
        }
    }

    fn record_overdue(&self, turn: Turn, number: u64, now: Nanos) {
        let (flow, outcome) = (self.flow_of(number), Err(ErrorKind::Timeout));
        let visit = Visited { flow, turn, outcome, thinking: 0, ended: now };
        let mut stats = self.stats();
        stats.held_back += u64::from(turn.stage.is_some());
        let what = b"the visit waited for its turn for the whole timeout";
        stats.record_step(&Call { turn, kind: self.first_kind(flow), ..Call::default() }, &visit, what);
        let part = turn.stage.map(|stage| stats.window.part_at(stage, turn.due));
        stats.visits.record(&visit, part);
    }

    pub async fn close(&self) {
        if let Some(shared) = self.shared.take() {
            shared.close().await;
        }
    }
}
