//! What goes on beside the load threads: judging their samples, reading the server's usage, and showing progress.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    sync::{mpsc, watch},
    time::{MissedTickBehavior, interval, interval_at},
};
use tokio_util::sync::CancellationToken;

use super::{
    clock::Clock,
    measure::{Measured, Measurement},
    sample::Sample,
    schedule::{Nanos, SECOND, seconds},
    stats::{LoadStats, Work},
    usage::{self, Meter},
    window::Window,
};
use crate::{
    os::lock,
    redact::text::whole,
    report::{
        bench::{Distribution, leaks, units},
        model::Problem,
    },
};

const SHOW_EVERY: Duration = Duration::from_millis(250);

pub struct Watch<'a> {
    pub measurement: &'a Measurement<'a>,
    pub clock: Clock,
    pub thread_stats: &'a [Arc<Mutex<LoadStats>>],
    pub meter: Meter,
    pub measured: &'a mut Measured,
}

impl Watch<'_> {
    /// Returns, once no thread is `loading`, the time at which the run was stopped early, or the greatest time.
    pub async fn during_load(
        &mut self,
        mut samples: mpsc::Receiver<Sample>,
        loading: &watch::Sender<()>,
        stop: &CancellationToken,
    ) -> Nanos {
        let (clock, window) = (self.clock, Window::of(self.measurement.plan));
        let period = window
            .interval
            .max(usage::PERIOD.as_nanos() as Nanos)
            .min((window.end - window.start).div_ceil(2));
        let mut readings = interval_at(clock.instant(window.start).into(), Duration::from_nanos(period));
        let mut redraws = interval(SHOW_EVERY);
        readings.set_missed_tick_behavior(MissedTickBehavior::Skip);
        redraws.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let mut stopped = Nanos::MAX;
        loop {
            tokio::select! {
                biased;
                () = stop.cancelled(), if stopped == Nanos::MAX => stopped = clock.now(),
                _ = readings.tick(), if clock.now() < window.end + period / 2 => self.read_usage(&window, stop),
                _ = redraws.tick() => (self.measurement.show)(&live_figures(clock.now(), &window, self.thread_stats)),
                Some(sample) = samples.recv() => {
                    self.measured.bench.judged_exchanges += u64::from(sample.is_exchange());
                    for violation in sample.judge(self.measurement.prepared) {
                        self.measured.evidence.add(violation);
                    }
                }
                () = loading.closed() => return stopped,
            }
        }
    }

    fn time_and_work(&self, window: &Window) -> (f64, Work) {
        let mut work = Work::default();
        for stats in self.thread_stats {
            work.add(lock(stats).work);
        }
        (seconds(self.clock.now().saturating_sub(window.start)), work)
    }

    fn read_usage(&mut self, window: &Window, stop: &CancellationToken) {
        let (at_s, work) = self.time_and_work(window);
        let Some(usage) = self.meter.read(at_s, work) else { return };
        self.measured.bench.server_usage.push(usage);
        if self.meter.is_exhausting(&usage) {
            let memory = units::memory(usage.memory_mib);
            let message = format!(
                "The load was stopped: the server held {memory}, and this machine was running out of memory."
            );
            self.measured.cut_short = Some(Problem::new(message, "Fix what it keeps, or lower the load."));
            stop.cancel();
        }
    }

    /// The steps of a search are too short to show a leak, and only the best one is reported.
    pub async fn after_load(mut self) {
        let Measurement { plan, show, interrupt, .. } = *self.measurement;
        let (at_s, work) = self.time_and_work(&Window::of(plan));
        let bench = &mut self.measured.bench;
        bench.memory_growth_mib = leaks::memory_growth(&bench.server_usage);
        if plan.is_search || bench.server_usage.is_empty() {
            return;
        }
        show("watching what the server holds after the load");
        let watching = self.meter.after_load(&bench.server_usage, at_s, work);
        bench.usage_after_load = interrupt.run_until_cancelled(watching).await.flatten();
        bench.leaks = leaks::judge(&bench.server_usage, bench.usage_after_load.as_ref());
    }
}

fn live_figures(now: Nanos, window: &Window, thread_stats: &[Arc<Mutex<LoadStats>>]) -> String {
    if now < window.start {
        return "warming up".to_owned();
    }
    let (mut requests, mut errors, mut rate, mut latency) = (0, 0, 0.0, Distribution::default());
    for (own_requests, own_errors, interval) in thread_stats.iter().map(|stats| lock(stats).progress(now)) {
        (requests, errors) = (requests + own_requests, errors + own_errors);
        rate += interval.successes as f64 / (interval.to_s - interval.from_s).max(1e-3);
        latency.add(&interval.latency_histogram);
    }
    let counts = format!("{} requests, {} failed", whole(requests), whole(errors));
    if now >= window.end {
        return format!("{counts}; waiting for the last replies");
    }
    let [p50, p99] = [50.0, 99.0].map(|percent| units::time(latency.percentile(percent)));
    format!(
        "{counts}; now {}, p50 {p50}, p99 {p99}; {} s left",
        units::rate(rate),
        (window.end - now).div_ceil(SECOND)
    )
}
