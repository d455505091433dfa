//! A session that stays open and takes a given number of requests at a time, as criterion wants.

use std::{
    cell::RefCell,
    sync::Mutex,
    time::{Duration, Instant},
};

use super::{
    clock::Clock,
    driver::{Driver, Halt},
    in_flight::InFlight,
    plan::{Plan, Shard},
    prepare::{self, Prepared},
    sample::Sampler,
    schedule::{Nanos, Schedule},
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
    transport::Endpoint,
};

/// Longer than any batch takes.
const BATCH_S: f64 = 86_400.0;

pub struct BenchSession {
    plan: Plan,
    prepared: Prepared,
    session: Session,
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
        let prepared = prepare::prepare(setup, &inventories[0], &plan.requests, &mut Vec::new()).await;
        let prepared = prepared.map_err(|error| error.message)?;
        let session = Session::open(&prepared, 0).await.map_err(|error| error.message)?;
        Ok(Self { plan: Plan { warmup: Duration::ZERO, ..plan }, prepared, session, sequence: 0 })
    }

    /// The time that `count` requests take, `concurrency` at a time. Any that fails is an error.
    pub async fn time(&mut self, count: u64, concurrency: usize) -> Result<Duration, String> {
        let Self { plan, prepared, session, sequence } = self;
        plan.stages = vec![Stage { duration_s: BATCH_S, rate: None, concurrency }];
        let (share, timeout) =
            (Shard::WHOLE.share(0, 1), prepared.setup.connector.limits().timeout.as_nanos() as Nanos);
        let schedule = Schedule::new(0.0, &plan.stages, share, timeout).ending_after(count);
        let (samples, _) = tokio::sync::mpsc::channel(1);
        let mut in_flight =
            InFlight::new(schedule, share, timeout, &prepared.workload, Sampler::new(samples, 0, 1));
        in_flight.sequence = *sequence;
        let stats = Mutex::new(LoadStats::new(plan, prepared.workload.kinds.len(), &[share]));
        session.dial(concurrency).await;

        let driver = Driver {
            in_flight: RefCell::new(in_flight),
            stats: &stats,
            prepared,
            clock: Clock(Instant::now()),
        };
        session.run(&driver).await.map_err(|halt| match halt {
            Halt::Lost(reason) => reason,
            Halt::OwnLimit(error) => error.message,
        })?;
        let took = driver.clock.0.elapsed();
        *sequence = driver.in_flight.borrow().sequence;
        match lock(&stats).figures(plan, &[], 0).error_examples.pop_first() {
            Some((kind, example)) => Err(format!("{}: {example}", kind.as_str())),
            None => Ok(took),
        }
    }

    pub async fn close(self) {
        self.session.close(self.prepared.transport).await;
        self.prepared.setup.connector.shut_down().await;
    }
}
