//! One load thread: it opens its sessions, waits for the common start, and drives them.

use std::{
    cell::RefCell,
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{
    StreamExt,
    future::join_all,
    stream::{self, FuturesUnordered},
};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::{
    clock::Clock,
    driver::{Driver, Halt},
    in_flight::InFlight,
    plan::Plan,
    prepare::Prepared,
    sample::{Sample, Sampler},
    schedule::{Nanos, Schedule},
    session::Session,
    stats::LoadStats,
};
use crate::{
    os::{self, Shortage},
    spec::Transport,
    transport::ConnectError,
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
}

/// A session that is open.
pub struct Opened {
    pub opening_time: Duration,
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
    /// Requests that were in flight when the run was stopped.
    pub unfinished: usize,
}

pub type Readiness = Result<Vec<Opened>, ConnectError>;

impl Worker {
    /// Starts the thread, which has a runtime of its own so that nothing is shared or stolen on the hot
    /// path. The first receiver hears when its sessions are open, and the second when it has ended.
    pub fn spawn(self) -> (oneshot::Receiver<Readiness>, oneshot::Receiver<Ended>) {
        let (ready, readiness) = oneshot::channel();
        let (end, ended) = oneshot::channel();
        let run = move || -> io::Result<()> {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let ended = runtime.block_on(self.work(ready));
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

    fn new_in_flight(&self, session: usize) -> InFlight<'_> {
        let Plan { shard, warmup, stages, .. } = &self.plan;
        let share = shard.share(session, self.sessions.1);
        let timeout = self.prepared.setup.connector.limits().timeout.as_nanos() as Nanos;
        let sampler = Sampler::new(self.samples.clone(), session, self.sessions.1);
        InFlight::new(
            Schedule::new(warmup.as_secs_f64(), stages, share, timeout),
            share,
            timeout,
            &self.prepared.workload,
            sampler,
        )
    }

    async fn work(&self, ready: oneshot::Sender<Readiness>) -> Ended {
        let prepared = &*self.prepared;
        let all_in_flight: Vec<InFlight> =
            self.sessions.0.iter().map(|session| self.new_in_flight(*session)).collect();
        let mut sessions = Vec::new();
        let readiness = self.open(&all_in_flight, &mut sessions).await;
        // Nobody listens once the run is given up, and then the start never comes.
        let _ = ready.send(readiness);

        let mut start = self.start.clone();
        let clock = start.wait_for(Option::is_some).await.ok().and_then(|clock| *clock);
        let mut ended = Ended::default();
        if let Some(clock) = clock {
            let driver = |in_flight| Driver {
                in_flight: RefCell::new(in_flight),
                stats: &self.stats,
                prepared,
                clock,
            };
            let drivers: Vec<Driver> = all_in_flight.into_iter().map(driver).collect();
            ended = self.drive(&mut sessions, &drivers, clock).await;
        }
        join_all(sessions.into_iter().map(|session| session.close(prepared.transport))).await;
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
            opening_time: session.opening_time,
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
            match outcome {
                Ok(()) => {}
                Err(Halt::Lost(reason)) => {
                    let last_reply = Some(driver.in_flight.borrow().last_reply);
                    ended.losses.push(Loss { reason, last_reply, stderr: session.watch.stderr() });
                }
                Err(Halt::OwnLimit(error)) => {
                    ended.own_limit = Some(error);
                    self.stop.cancel();
                }
            }
        }
        ended.cpu_share = (os::thread_cpu_time() - cpu_before).as_nanos() as f64 / clock.now().max(1) as f64;
        ended.unfinished = drivers.iter().map(|driver| driver.in_flight.borrow().count()).sum();
        ended
    }
}
