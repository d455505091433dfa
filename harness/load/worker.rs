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
use nix::time::{ClockId, clock_gettime};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::{
    book::Book,
    clock::Clock,
    lane::{Halt, Lane},
    plan::Plan,
    sample::{Sample, Sampler},
    schedule::{Nanos, Schedule},
    scout::Scouted,
    session::Session,
    tally::Tally,
};
use crate::{
    spec::Transport,
    transport::{ConnectError, Shortage},
};

/// Sessions that one thread opens at a time behind a URL. Processes start one by one, for true start times.
const OPENING_AT_ONCE: usize = 8;

pub struct Worker {
    pub plan: Plan,
    pub scouted: Arc<Scouted>,
    /// Which of the shard's sessions are this thread's, and how many the shard has.
    pub sessions: (Vec<usize>, usize),
    pub tally: Arc<Mutex<Tally>>,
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
    pub last_heard: Option<Nanos>,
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

    fn book(&self, session: usize) -> Book<'_> {
        let Plan { shard, warmup, stages, .. } = &self.plan;
        let share = shard.share(session, self.sessions.1);
        let timeout = self.scouted.setup.connector.limits().timeout.as_nanos() as Nanos;
        let sampler = Sampler::new(self.samples.clone(), session, self.sessions.1);
        Book::new(
            Schedule::new(warmup.as_secs_f64(), stages, share, timeout),
            share,
            timeout,
            &self.scouted.workload,
            sampler,
        )
    }

    async fn work(&self, ready: oneshot::Sender<Readiness>) -> Ended {
        let scouted = &*self.scouted;
        let books: Vec<Book> = self.sessions.0.iter().map(|session| self.book(*session)).collect();
        let mut sessions = Vec::new();
        let readiness = self.open(&books, &mut sessions).await;
        // Nobody listens once the run is given up, and then the start never comes.
        let _ = ready.send(readiness);

        let mut start = self.start.clone();
        let clock = start.wait_for(Option::is_some).await.ok().and_then(|clock| *clock);
        let mut ended = Ended::default();
        if let Some(clock) = clock {
            let lane = |book| Lane { book: RefCell::new(book), tally: &self.tally, scouted, clock };
            let lanes: Vec<Lane> = books.into_iter().map(lane).collect();
            ended = self.drive(&mut sessions, &lanes, clock).await;
        }
        join_all(sessions.into_iter().map(|session| session.close(scouted.transport))).await;
        ended
    }

    /// Opens a session for each book. Those that did open are in `sessions` however it ends, to be closed.
    async fn open(&self, books: &[Book<'_>], sessions: &mut Vec<Session>) -> Readiness {
        let at_once = if self.scouted.transport == Transport::Stdio { 1 } else { OPENING_AT_ONCE };
        let opening = books.iter().map(|book| Session::open(&self.scouted, book.schedule.opening_burst()));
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

    async fn drive(&self, sessions: &mut [Session], lanes: &[Lane<'_>], clock: Clock) -> Ended {
        let cpu_time =
            || clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from).unwrap_or_default();
        let cpu_before = cpu_time();
        let mut ended = Ended::default();
        let running = sessions.iter_mut().zip(lanes);
        let mut running: FuturesUnordered<_> =
            running.map(async |(session, lane)| (session.bear(lane).await, session, lane)).collect();
        while let Some(Some((outcome, session, lane))) = self.stop.run_until_cancelled(running.next()).await {
            match outcome {
                Ok(()) => {}
                Err(Halt::Lost(reason)) => {
                    let last_heard = Some(lane.book.borrow().last_heard);
                    ended.losses.push(Loss { reason, last_heard, stderr: session.watch.stderr() });
                }
                Err(Halt::OwnLimit(error)) => {
                    ended.own_limit = Some(error);
                    self.stop.cancel();
                }
            }
        }
        ended.cpu_share = (cpu_time() - cpu_before).as_nanos() as f64 / clock.now().max(1) as f64;
        ended.unfinished = lanes.iter().map(|lane| lane.book.borrow().in_flight()).sum();
        ended
    }
}
