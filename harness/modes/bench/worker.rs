//! One load thread: it opens its sessions, waits for the common start, and drives them.

use std::{
    cell::RefCell,
    io,
    rc::Rc,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{
    StreamExt,
    future::join_all,
    stream::{self, FuturesUnordered},
};
use tokio::{
    sync::{mpsc, oneshot, watch},
    task::LocalSet,
};
use tokio_util::sync::CancellationToken;

use super::{
    clock::Clock,
    driver::{Driver, Halt},
    flow::Lane,
    in_flight::InFlight,
    plan::Plan,
    prepare::Prepared,
    sample::{Sample, Sampler},
    schedule::{Nanos, Schedule, Share},
    session::Session,
    stats::LoadStats,
};
use crate::{
    os::{self, Shortage},
    spec::Transport,
    transport::{ConnectError, fast::ServerProcess},
};

/// Sessions that one thread opens at a time behind a URL. Processes start one by one, for true start times.
const OPENING_AT_ONCE: usize = 8;

pub struct Worker {
    pub plan: Plan,
    pub prepared: Arc<Prepared>,
    /// Which of the shard's sessions are this thread's, and how many the shard has.
    pub sessions: (Vec<usize>, usize),
    pub stats: Arc<Mutex<LoadStats>>,
    pub samples: mpsc::Sender<Sample>,
    pub start: watch::Receiver<Option<Clock>>,
    pub stop: CancellationToken,
    /// Lets the processes of a stdio server end. Until then, what they hold after the load can be seen.
    pub release: CancellationToken,
}

/// A session that is open.
pub struct Opened {
    /// `None` where each visit opens its own.
    pub opening_time: Option<Duration>,
    pub process_id: Option<u32>,
}

pub struct Loss {
    pub reason: String,
    /// Zero if it never answered; `None` if it was lost outside a load.
    pub last_reply: Option<Nanos>,
    pub stderr: String,
}

#[derive(Default)]
pub struct Ended {
    /// Of one core, while the load was on.
    pub cpu_share: f64,
    pub losses: Vec<Loss>,
    /// A limit of ours that stopped the run.
    pub own_limit: Option<ConnectError>,
    /// Requests or visits that were under way when the run was stopped.
    pub unfinished: usize,
}

pub type Readiness = Result<Vec<Opened>, ConnectError>;

impl Worker {
    /// Starts the thread, which has a runtime of its own so that nothing is shared or stolen on the hot
    /// path. The first receiver hears when its sessions are open, and the second when it has ended.
    /// It drops `loading` when its load is over.
    pub fn spawn(
        self,
        loading: watch::Receiver<()>,
    ) -> (oneshot::Receiver<Readiness>, oneshot::Receiver<Ended>) {
        let (ready, readiness) = oneshot::channel();
        let (end, ended) = oneshot::channel();
        let run = move || -> io::Result<()> {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .max_blocking_threads(os::MAX_BLOCKING_THREADS)
                .enable_all()
                .build()?;
            let ended = if self.plan.flows.is_empty() {
                runtime.block_on(self.send_requests(ready, loading))
            } else {
                LocalSet::new().block_on(&runtime, self.make_visits(ready, loading))
            };
            runtime.shutdown_background();
            let _ = end.send(ended);
            Ok(())
        };
        // A thread that cannot run drops both senders, which is how the caller learns of it.
        let _ = std::thread::Builder::new()
            .spawn(|| run().inspect_err(Shortage::note))
            .inspect_err(Shortage::note);
        (readiness, ended)
    }

    fn share(&self, session: usize) -> Share {
        self.plan.shard.share(session, self.sessions.1)
    }

    fn schedule(&self, session: usize) -> Schedule {
        Schedule::new(
            self.plan.warmup.as_secs_f64(),
            &self.plan.stages,
            self.share(session),
            self.prepared.timeout(),
        )
    }

    fn sampler(&self, session: usize) -> Sampler {
        Sampler::new(self.samples.clone(), session, self.sessions.1)
    }

    fn new_in_flight(&self, session: usize) -> InFlight<'_> {
        let (schedule, sampler) = (self.schedule(session), self.sampler(session));
        let mut in_flight = InFlight::new(
            schedule,
            self.share(session),
            self.prepared.timeout(),
            &self.prepared.workload,
            sampler,
        );
        in_flight.gives_input = self.prepared.gives_input();
        in_flight
    }

    /// Says how the opening went, and waits for the common start. It never comes once the run is given up.
    async fn await_start(&self, ready: oneshot::Sender<Readiness>, readiness: Readiness) -> Option<Clock> {
        let _ = ready.send(readiness);
        let mut start = self.start.clone();
        start.wait_for(Option::is_some).await.ok().and_then(|clock| *clock)
    }

    /// A process is closed after the server has been looked at, and any other session before.
    async fn finish(&self, loading: watch::Receiver<()>, closing: impl Future) {
        if self.prepared.transport == Transport::Stdio {
            drop(loading);
            self.release.cancelled().await;
        }
        closing.await;
    }

    fn note_halt(&self, halt: Halt, last_reply: Nanos, server: &ServerProcess, ended: &mut Ended) {
        match halt {
            Halt::Lost(reason) => {
                ended.losses.push(Loss { reason, last_reply: Some(last_reply), stderr: server.stderr() })
            }
            Halt::OwnLimit(error) => {
                ended.own_limit = Some(error);
                self.stop.cancel();
            }
        }
    }

    async fn make_visits(&self, ready: oneshot::Sender<Readiness>, loading: watch::Receiver<()>) -> Ended {
        let mut lanes = Vec::new();
        let readiness = self.open_lanes(&mut lanes).await;
        let mut ended = Ended::default();
        if let Some(clock) = self.await_start(ready, readiness).await {
            let cpu_before = os::thread_cpu_time();
            let running = lanes.iter().zip(&self.sessions.0);
            let mut running: FuturesUnordered<_> = running
                .map(async |(lane, session)| (lane.run(self.schedule(*session), clock).await, lane))
                .collect();
            while let Some((outcome, lane)) = running.next().await {
                ended.unfinished += lane.unfinished.get();
                if let Err(halt) = outcome {
                    self.note_halt(halt, lane.last_reply.get(), &lane.server(), &mut ended);
                }
            }
            ended.cpu_share = cpu_share(cpu_before, clock);
        }
        self.finish(loading, join_all(lanes.iter().map(|lane| lane.close()))).await;
        ended
    }

    async fn open_lanes(&self, lanes: &mut Vec<Rc<Lane>>) -> Readiness {
        let mut opened = Vec::new();
        for &session in &self.sessions.0 {
            let (prepared, stats) = (self.prepared.clone(), self.stats.clone());
            let lane = Lane::open(
                prepared,
                self.plan.listens,
                stats,
                self.sampler(session),
                self.share(session),
                &self.stop,
            )
            .await?;
            lanes.push(lane.clone());
            let opening_time = match self.plan.sessions {
                Some(_) => self.stop.run_until_cancelled(lane.share_process()).await.transpose()?,
                None => None,
            };
            opened.push(Opened { opening_time, process_id: lane.server().process_id() });
        }
        Ok(opened)
    }

    async fn send_requests(&self, ready: oneshot::Sender<Readiness>, loading: watch::Receiver<()>) -> Ended {
        let prepared = &*self.prepared;
        let all_in_flight: Vec<InFlight> =
            self.sessions.0.iter().map(|session| self.new_in_flight(*session)).collect();
        let mut sessions = Vec::new();
        let readiness = self.open(&all_in_flight, &mut sessions).await;
        let mut ended = Ended::default();
        if let Some(clock) = self.await_start(ready, readiness).await {
            let driver = |in_flight| Driver {
                in_flight: RefCell::new(in_flight),
                stats: &self.stats,
                prepared,
                clock,
            };
            let drivers: Vec<Driver> = all_in_flight.into_iter().map(driver).collect();
            ended = self.drive(&mut sessions, &drivers, clock).await;
        }
        self.finish(loading, join_all(sessions.into_iter().map(|session| session.close(prepared.transport))))
            .await;
        ended
    }

    /// Opens the thread's sessions. Those that did open are in `sessions` however it ends, to be closed.
    async fn open(&self, all_in_flight: &[InFlight<'_>], sessions: &mut Vec<Session>) -> Readiness {
        let at_once = if self.prepared.transport == Transport::Stdio { 1 } else { OPENING_AT_ONCE };
        let opening = all_in_flight
            .iter()
            .map(|in_flight| Session::open(&self.prepared, in_flight.schedule.opening_burst()));
        let mut opening = stream::iter(opening).buffered(at_once);
        while let Some(Some(session)) = self.stop.run_until_cancelled(opening.next()).await {
            sessions.push(session?);
        }
        let opened = |session: &Session| Opened {
            opening_time: Some(session.opening_time),
            process_id: session.watch.process_id(),
        };
        Ok(sessions.iter().map(opened).collect())
    }

    async fn drive(&self, sessions: &mut [Session], drivers: &[Driver<'_>], clock: Clock) -> Ended {
        let cpu_before = os::thread_cpu_time();
        let mut ended = Ended::default();
        let running = sessions.iter_mut().zip(drivers);
        let mut running: FuturesUnordered<_> =
            running.map(async |(session, driver)| (session.run(driver).await, session, driver)).collect();
        while let Some(Some((outcome, session, driver))) = self.stop.run_until_cancelled(running.next()).await
        {
            if let Err(halt) = outcome {
                self.note_halt(halt, driver.in_flight.borrow().last_reply, &session.watch, &mut ended);
            }
        }
        ended.cpu_share = cpu_share(cpu_before, clock);
        ended.unfinished = drivers.iter().map(|driver| driver.in_flight.borrow().count()).sum();
        ended
    }
}

/// Of one core, by this thread since the load began.
fn cpu_share(cpu_before: Duration, clock: Clock) -> f64 {
    (os::thread_cpu_time() - cpu_before).as_nanos() as f64 / clock.now().max(1) as f64
}
