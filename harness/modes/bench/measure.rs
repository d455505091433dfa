//! One measurement: starts the load threads together, and adds up what they measured.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime},
};

use futures_util::future::join_all;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::{
    clock::Clock,
    in_flight::LATE,
    plan::Plan,
    prepare::Prepared,
    schedule::MILLISECOND,
    stats::LoadStats,
    usage::Meter,
    watch::Watch,
    worker::{Ended, Loss, Opened, Worker},
};
use crate::{
    judge::Evidence,
    os::lock,
    redact::text::{clip, whole},
    report::bench::{Bench, rounded, units},
    report::model::Problem,
    spec::Transport,
    transport::ConnectError,
};

const QUEUED_SAMPLES: usize = 64;
/// A thread that uses more of a core than this is taken to be the limit.
const SATURATED: f64 = 0.85;
/// Fewer late requests than this share are not worth a note.
const NOTABLE_SHARE: f64 = 0.01;

#[derive(Default)]
pub struct Measured {
    pub bench: Bench,
    pub evidence: Evidence,
    pub loss: Option<Loss>,
    /// A limit of ours that stopped the load.
    pub own_limit: Option<ConnectError>,
    /// Why the load was stopped early, though what it showed until then stands.
    pub cut_short: Option<Problem>,
    pub notes: Vec<String>,
}

pub struct Measurement<'a> {
    pub plan: &'a Plan,
    pub prepared: &'a Arc<Prepared>,
    pub show: &'a (dyn Fn(&str) + Sync),
    pub interrupt: &'a CancellationToken,
}

impl Measurement<'_> {
    /// A session belongs to one thread. On stdio each is a process, so there is one unless more are asked for.
    /// Visits that open their own have a schedule on each thread, which counts as a session here.
    pub fn sessions_and_threads(&self) -> (usize, usize) {
        let is_one_process = self.prepared.transport == Transport::Stdio && self.plan.flows.is_empty();
        let wanted = if is_one_process { 1 } else { self.plan.threads };
        let sessions = self.plan.sessions.unwrap_or(wanted.min(self.plan.most_sessions()));
        (sessions, self.plan.threads.min(sessions))
    }

    pub async fn take(&self) -> Result<Measured, ConnectError> {
        let (sessions, threads) = self.sessions_and_threads();
        let (start, started) = watch::channel(None);
        let (sample_sender, samples) = mpsc::channel(QUEUED_SAMPLES);
        let (stop, release) = (self.interrupt.child_token(), CancellationToken::new());
        let loading = watch::Sender::new(());
        let (mut thread_stats, mut readiness, mut workers) = (Vec::new(), Vec::new(), Vec::new());
        let connector = &self.prepared.setup.connector;
        let resent_before = connector.resent_count();
        (self.show)("opening sessions");
        for thread in 0..threads {
            let own: Vec<usize> = (thread..sessions).step_by(threads).collect();
            let shares: Vec<_> =
                own.iter().map(|session| self.plan.shard.share(*session, sessions)).collect();
            let stats =
                Arc::new(Mutex::new(LoadStats::new(self.plan, self.prepared.workload.kinds.len(), &shares)));
            let worker = Worker {
                plan: self.plan.clone(),
                prepared: self.prepared.clone(),
                sessions: (own, sessions),
                stats: stats.clone(),
                samples: sample_sender.clone(),
                start: started.clone(),
                stop: stop.clone(),
                release: release.clone(),
            };
            let (is_ready, has_ended) = worker.spawn(loading.subscribe());
            thread_stats.push(stats);
            readiness.push(is_ready);
            workers.push(has_ended);
        }
        drop(sample_sender);
        let mut measured = Measured::default();
        // A search holds each step to the thresholds, which may name a request or a tool.
        for kind in &self.prepared.workload.kinds {
            measured.bench.load.requests.push(kind.label.clone());
            measured.bench.load.tools.push(kind.tool_name.clone());
        }
        let readiness = join_all(readiness).await.into_iter();
        let opened: Result<Vec<_>, _> = readiness.map(|ready| ready.map_err(|_| thread_failure())?).collect();
        if opened.is_ok() {
            measured.notes.extend(self.interrupt.run_until_cancelled(self.wait_for_start()).await.flatten());
        }
        let opened: Vec<Opened> = match opened {
            Ok(opened) if !self.interrupt.is_cancelled() => opened.into_iter().flatten().collect(),
            failed => {
                drop(start);
                release.cancel();
                join_all(workers).await;
                return failed.map(|_| measured);
            }
        };

        let meter = Meter::new(opened.iter().filter_map(|session| session.process_id));
        let clock = Clock(Instant::now());
        let began_at = SystemTime::now() + self.plan.warmup;
        start.send_replace(Some(clock));
        let mut watch =
            Watch { measurement: self, clock, thread_stats: &thread_stats, meter, measured: &mut measured };
        let stopped = watch.during_load(samples, &loading, &stop).await;
        watch.after_load().await;
        release.cancel();
        let ended: Result<Vec<Ended>, _> = join_all(workers).await.into_iter().collect();
        let ended = ended.map_err(|_| thread_failure())?;
        measured.own_limit = ended.iter().find_map(|thread| thread.own_limit.clone());

        let labels = measured.bench.load.requests.clone();
        let bench = &mut measured.bench;
        for stats in &thread_stats {
            bench.add(&lock(stats).figures(self.plan, &labels, stopped));
        }
        bench.resent_requests = connector.resent_count() - resent_before;
        let mut opening_times: Vec<Duration> =
            opened.iter().filter_map(|session| session.opening_time).collect();
        opening_times.sort();
        let opening = opening_times.get(opening_times.len() / 2).copied();
        let is_stdio = self.prepared.transport == Transport::Stdio;
        let milliseconds = |time: Duration| rounded(time.as_secs_f64() * 1e3);
        let (cold_start, handshake) =
            if is_stdio { (opening, None) } else { (self.prepared.start_time, opening) };
        (bench.cold_start_ms, bench.handshake_ms) =
            (cold_start.map(milliseconds), handshake.map(milliseconds));
        bench.harness_cpu_percent =
            (ended.iter().map(|thread| thread.cpu_share).fold(0.0, f64::max) * 100.0).round();
        bench.load.began_at_ms =
            began_at.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64);
        measured.notes.extend(warnings(bench, &thread_stats, &ended));
        measured.loss = ended.into_iter().flat_map(|thread| thread.losses).min_by_key(|loss| loss.last_reply);
        Ok(measured)
    }

    /// Returns what to tell the reader, if the time has passed.
    async fn wait_for_start(&self) -> Option<String> {
        match self.plan.start_at?.duration_since(SystemTime::now()) {
            Ok(wait) => {
                (self.show)("waiting for --start-at");
                tokio::time::sleep(wait).await;
                None
            }
            Err(late) => Some(format!(
                "The load began {} after --start-at.",
                units::time(Some(late.duration().as_secs_f64() * 1e3))
            )),
        }
    }
}

fn thread_failure() -> ConnectError {
    ConnectError::new("a load thread of mcp-conform could not run", "Lower --threads.")
}

/// What the reader must know to trust the figures.
fn warnings(bench: &Bench, thread_stats: &[Arc<Mutex<LoadStats>>], ended: &[Ended]) -> Vec<String> {
    let sum =
        |count: fn(&LoadStats) -> u64| thread_stats.iter().map(|stats| count(&lock(stats))).sum::<u64>();
    let (all, noun) =
        bench.flows.as_ref().map_or((bench.total.requests, "requests"), |flows| (flows.started, "visits"));
    let notable = |count: u64| {
        Some(count as f64 / all.max(1) as f64).filter(|share| *share > NOTABLE_SHARE).map(units::percent)
    };
    let unfinished: usize = ended.iter().map(|thread| thread.unfinished).sum();
    let strays = sum(|stats| stats.strays);
    let mut warnings = Vec::new();
    if bench.harness_cpu_percent > SATURATED * 100.0 {
        warnings.push(format!(
            "Warning: mcp-conform was the bottleneck: a load thread used {}% of a core, so the server may be \
             faster than these figures. Raise --threads, or use --shard.",
            bench.harness_cpu_percent
        ));
    }
    if let Some(share) = notable(sum(|stats| stats.sent_late)) {
        warnings.push(format!(
            "Warning: mcp-conform itself sent {share} of the {noun} more than {} ms late, and their latency \
             includes that. This machine is too busy; service time leaves the delay out.",
            LATE / MILLISECOND
        ));
    }
    if let Some(share) = notable(sum(|stats| stats.held_back)) {
        warnings.push(format!(
            "The limit on how many are under way at once (--concurrency) held back {share} of the {noun}. \
             Their latency includes the wait."
        ));
    }
    if let Some(cause) = thread_stats.iter().find_map(|stats| lock(stats).visits.closing_failure.clone()) {
        warnings.push(format!(
            "Warning: the server failed to end a session. Its DELETE got: {}",
            clip(&cause, 200)
        ));
    }
    for flow in bench.flows.iter().flat_map(|flows| &flows.by_flow).filter(|flow| flow.visits.requests == 0) {
        warnings.push(format!(
            "Warning: no visit took the flow `{}`. Run longer, or raise its weight.",
            flow.name
        ));
    }
    if strays > 0 {
        let strays = whole(strays);
        warnings.push(format!("Messages that were no JSON-RPC, or answered no open request: {strays}."));
    }
    if unfinished > 0 {
        warnings.push(format!(
            "The {noun} that were under way when the load was stopped are in no figure: {unfinished}."
        ));
    }
    warnings
}
