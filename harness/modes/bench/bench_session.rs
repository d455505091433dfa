//! A session that stays open and takes a given number of requests or visits at a time, as criterion wants.

use std::{
    cell::RefCell,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tokio::task::LocalSet;
use tokio_util::sync::CancellationToken;

use super::{
    clock::Clock,
    driver::{Driver, Halt},
    flow::Lane,
    in_flight::InFlight,
    plan::Plan,
    prepare::{self, Prepared},
    sample::Sampler,
    schedule::{Schedule, Share},
    session::Session,
    stats::LoadStats,
};
use crate::{
    discover,
    os::lock,
    redact::Secrets,
    report::{
        bench::Stage,
        model::{Kind, Report, Target},
    },
    results::Presentation,
    runner::Options,
    spec::Transport,
    transport::Endpoint,
};

/// Longer than any batch takes.
const BATCH_S: f64 = 86_400.0;
const SHARE: Share = Share { index: 0, of: 1 };

pub struct BenchSession {
    plan: Plan,
    prepared: Arc<Prepared>,
    /// `None` with flows, whose visits open their own.
    session: Option<Session>,
    /// Where the ids of the next batch begin.
    sequence: u64,
}

impl BenchSession {
    pub async fn open(endpoint: Endpoint, plan: Plan, options: &Options) -> Result<Self, String> {
        let presentation = Presentation {
            target: String::new(),
            secrets: &Secrets::default(),
            rerun: Default::default(),
            shows_values: false,
        };
        let mut report = Report::new(Kind::Bench, Target::default());
        let discovered =
            discover::take_inventory(endpoint, options, &presentation, &|_| {}, &mut report).await;
        let Some((setup, inventories)) = discovered.filter(|(_, inventories)| !inventories.is_empty()) else {
            return Err(report.problem.map(|problem| problem.message).unwrap_or_default());
        };
        let prepared = prepare::prepare(setup, &inventories[0], &plan, &presentation, &mut Vec::new()).await;
        let prepared = Arc::new(prepared.map_err(|error| error.message)?);
        let mut session = None;
        if plan.flows.is_empty() {
            session = Some(Session::open(&prepared, 0).await.map_err(|error| error.message)?);
        }
        Ok(Self { plan: Plan { warmup: Duration::ZERO, ..plan }, prepared, session, sequence: 0 })
    }

    /// The time that `count` requests or visits take, `concurrency` at a time. Any that fails is an error.
    pub async fn time(&mut self, count: u64, concurrency: usize) -> Result<Duration, String> {
        self.plan.stages = vec![Stage { duration_s: BATCH_S, concurrency, ..Stage::default() }];
        let schedule =
            Schedule::new(0.0, &self.plan.stages, SHARE, self.prepared.timeout()).ending_after(count);
        let sampler = Sampler::new(tokio::sync::mpsc::channel(1).0, 0, 1);
        let stats = LoadStats::new(&self.plan, self.prepared.workload.kinds.len(), &[SHARE]);
        let stats = Arc::new(Mutex::new(stats));
        let took = match self.session.take() {
            Some(mut session) => {
                session.dial(concurrency).await;
                let took = self.send_requests(&mut session, schedule, sampler, &stats).await;
                self.session = Some(session);
                took
            }
            None => LocalSet::new().run_until(self.make_visits(schedule, sampler, stats.clone())).await,
        };
        let took = took.map_err(|halt| match halt {
            Halt::Lost(reason) => reason,
            Halt::OwnLimit(error) => error.message,
        })?;
        match lock(&stats).figures(&self.plan, &[], 0).error_examples.pop_first() {
            Some((kind, example)) => Err(format!("{}: {example}", kind.as_str())),
            None => Ok(took),
        }
    }

    async fn send_requests(
        &mut self,
        session: &mut Session,
        schedule: Schedule,
        sampler: Sampler,
        stats: &Mutex<LoadStats>,
    ) -> Result<Duration, Halt> {
        let mut in_flight =
            InFlight::new(schedule, SHARE, self.prepared.timeout(), &self.prepared.workload, sampler);
        in_flight.sequence = self.sequence;
        in_flight.gives_input = self.prepared.gives_input();
        let clock = Clock(Instant::now());
        let driver = Driver { in_flight: RefCell::new(in_flight), stats, prepared: &self.prepared, clock };
        session.run(&driver).await?;
        self.sequence = driver.in_flight.borrow().sequence;
        Ok(clock.0.elapsed())
    }

    async fn make_visits(
        &self,
        schedule: Schedule,
        sampler: Sampler,
        stats: Arc<Mutex<LoadStats>>,
    ) -> Result<Duration, Halt> {
        let stop = CancellationToken::new();
        let lane = Lane::open(self.prepared.clone(), self.plan.listens, stats, sampler, SHARE, &stop);
        let lane = lane.await.map_err(Halt::OwnLimit)?;
        if self.prepared.transport == Transport::Stdio {
            lane.share_process().await.map_err(Halt::OwnLimit)?;
        }
        let clock = Clock(Instant::now());
        let took = lane.run(schedule, clock).await.map(|()| clock.0.elapsed());
        lane.close().await;
        took
    }

    pub async fn close(self) {
        if let Some(session) = self.session {
            session.close(self.prepared.transport).await;
        }
        self.prepared.setup.connector.shut_down().await;
    }
}
