//! What one thread has measured. Its size depends on the plan, not on how long the run goes on.

use std::collections::BTreeMap;

use hdrhistogram::Histogram;

use super::{
    call::Call,
    counts::{Counts, distribution, histogram, is_timed, record},
    flow::{VisitStats, Visited},
    plan::Plan,
    scan::Outcome,
    schedule::{Nanos, Share, nanos, seconds},
    throughput::Throughput,
    window::Window,
};
use crate::report::bench::{Bench, ErrorKind, Figures, Group, Interval, rounded, tables};

/// An example is masked before it is cut to its final length, so enough is kept to hold a secret whole.
const KEPT_OF_EXAMPLE: usize = 16 << 10;

struct Slice {
    successes: u64,
    errors: u64,
    latency: Histogram<u64>,
}

/// Requests, or with flows visits, those of the warm-up included.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub ended: u64,
    under_way: u64,
    pub most_at_once: u64,
}

impl Work {
    #[inline]
    pub fn begin(&mut self) {
        self.under_way += 1;
        self.most_at_once = self.most_at_once.max(self.under_way);
    }

    #[inline]
    pub fn end(&mut self) {
        self.under_way -= 1;
        self.ended += 1;
    }

    pub fn add(&mut self, other: Self) {
        self.ended += other.ended;
        self.most_at_once += other.most_at_once;
    }
}

pub struct LoadStats {
    pub window: Window,
    kinds: Vec<Counts>,
    /// Empty unless there are several.
    stages: Vec<Counts>,
    throughput: Throughput,
    slices: Vec<Slice>,
    service_time: Histogram<u64>,
    first_progress: Histogram<u64>,
    examples: BTreeMap<ErrorKind, String>,
    /// Requests that were sent late because as many as may be were in flight.
    pub held_back: u64,
    /// Requests that were sent late although nothing held them back.
    pub sent_late: u64,
    /// Messages that were no JSON-RPC, or responses to no open request.
    pub strays: u64,
    pub reopened_sessions: u64,
    pub work: Work,
    pub visits: VisitStats,
}

impl LoadStats {
    /// `shares` are those of the thread's sessions.
    pub fn new(plan: &Plan, kinds: usize, shares: &[Share]) -> Self {
        let window = Window::of(plan);
        let stages = if plan.stages.len() > 1 { plan.stages.len() } else { 0 };
        let slices = (window.start..window.end).step_by(window.interval as usize);
        Self {
            kinds: (0..kinds).map(|_| Counts::new()).collect(),
            stages: (0..stages).map(|_| Counts::new()).collect(),
            throughput: Throughput::new(plan, kinds, shares),
            slices: slices.map(|_| Slice { successes: 0, errors: 0, latency: histogram(1) }).collect(),
            service_time: histogram(3),
            first_progress: histogram(3),
            examples: BTreeMap::new(),
            held_back: 0,
            sent_late: 0,
            strays: 0,
            reopened_sessions: 0,
            work: Work::default(),
            visits: VisitStats::new(plan, shares),
            window,
        }
    }

    /// Counts a request that ended `now`; `what` is its reply, or the cause of its failure.
    #[inline]
    pub fn record(&mut self, call: &Call, outcome: Outcome, now: Nanos, what: &[u8]) {
        self.throughput.record(call.turn, call.kind, outcome.is_ok(), now);
        self.count(call, self.stage_of(call, outcome, now), outcome, now, what);
    }

    /// The same for a step of a `visit`, which is as far as the step's end.
    pub fn record_step(&mut self, call: &Call, visit: &Visited, what: &[u8]) {
        let Visited { turn, outcome, ended, .. } = *visit;
        if turn.is_paced {
            self.throughput.record(turn, call.kind, outcome.is_ok(), visit.end_without_thinking());
        } else if outcome.is_ok() {
            self.throughput.record_arrival(call.kind, ended);
        }
        self.count(call, self.stage_of(call, outcome, ended), outcome, ended, what);
    }

    #[inline]
    fn count(&mut self, call: &Call, stage: Option<u16>, outcome: Outcome, now: Nanos, what: &[u8]) {
        if let Some(interval) = self.window.interval_at(now) {
            let slice = &mut self.slices[interval];
            slice.successes += u64::from(outcome.is_ok());
            slice.errors += u64::from(outcome.is_err());
        }
        let Some(stage) = stage else { return };
        let latency = now.saturating_sub(call.turn.due);
        let part = self.window.part_at(stage, call.turn.due);
        self.kinds[usize::from(call.kind)].record(outcome, latency, Some(part));
        if let Some(counts) = self.stages.get_mut(usize::from(stage)) {
            counts.record(outcome, latency, None);
        }
        if is_timed(outcome) {
            // The last steps of a visit may be due after the end.
            let interval = self.window.interval_at(call.turn.due.min(self.window.end - 1)).unwrap_or(0);
            record(&mut self.slices[interval].latency, latency);
            if let Some(sent) = call.sent
                && call.turn.is_paced
            {
                record(&mut self.service_time, now.saturating_sub(sent));
            }
        }
        if let Err(kind) = outcome {
            self.keep_example(kind, what);
        }
    }

    /// The stage in whose figures a request belongs. One of a closed loop's warm-up belongs in the first
    /// if it kept others from being sent: by hanging, or by taking all of the measured time.
    #[inline]
    fn stage_of(&self, call: &Call, outcome: Outcome, now: Nanos) -> Option<u16> {
        if call.turn.stage.is_some() || call.turn.is_paced {
            return call.turn.stage;
        }
        let has_hung = now > self.window.start && outcome.is_err_and(ErrorKind::is_unanswered);
        (has_hung || now >= self.window.end).then_some(0)
    }

    pub fn record_first_progress(&mut self, call: &Call, now: Nanos) {
        if call.turn.stage.is_some() {
            record(&mut self.first_progress, now.saturating_sub(call.turn.due));
        }
    }

    /// Counts requests that fell due after the server was lost. They have no latency.
    pub fn record_unsent(&mut self, stage: u16, kind: usize, requests: u64, reason: &str) {
        let stage = self.stages.get_mut(usize::from(stage));
        for counts in [Some(&mut self.kinds[kind]), stage].into_iter().flatten() {
            counts.count(Err(ErrorKind::Disconnect), requests);
        }
        self.keep_example(ErrorKind::Disconnect, reason.as_bytes());
    }

    pub fn has_example(&self, kind: ErrorKind) -> bool {
        self.examples.contains_key(&kind)
    }

    fn keep_example(&mut self, kind: ErrorKind, what: &[u8]) {
        let text = || String::from_utf8_lossy(&what[..what.len().min(KEPT_OF_EXAMPLE)]).into_owned();
        self.examples.entry(kind).or_insert_with(text);
    }

    /// The requests and errors so far, and the latest interval that is over.
    pub fn progress(&self, now: Nanos) -> (u64, u64, Interval) {
        let latest = self.window.interval_at(now.saturating_sub(self.window.interval).max(self.window.start));
        let requests = self.kinds.iter().map(|counts| counts.requests).sum();
        let errors = self.kinds.iter().flat_map(|counts| counts.errors.values()).sum();
        (requests, errors, latest.map(|index| self.interval(index, now)).unwrap_or_default())
    }

    fn interval(&self, index: usize, stopped: Nanos) -> Interval {
        let (&Window { start, end, interval, .. }, slice) = (&self.window, &self.slices[index]);
        let from = index as u64 * interval;
        Interval {
            from_s: seconds(from),
            to_s: rounded(seconds((from + interval).min(stopped.min(end).saturating_sub(start)))),
            successes: slice.successes,
            errors: slice.errors,
            latency_histogram: distribution(&slice.latency),
        }
    }

    /// `stopped` is before the end of the window only when the run was interrupted.
    pub fn figures(&self, plan: &Plan, labels: &[String], stopped: Nanos) -> Bench {
        let time_in = |start: Nanos, end: Nanos| stopped.min(end).saturating_sub(start);
        let measured = time_in(self.window.start, self.window.end);
        let successes = self.throughput.clone().successes();
        let (mut total, mut by_request) = (Figures::default(), Vec::new());
        for (kind, counts) in self.kinds.iter().enumerate() {
            let figures = counts.figures(successes.iter().map(|stage| stage[kind]).sum(), measured);
            total.add(&figures);
            if labels.len() > 1 {
                by_request.push(Group { label: labels[kind].clone(), figures });
            }
        }
        let (mut start, mut by_stage) = (self.window.start, Vec::new());
        for ((counts, stage), successes) in self.stages.iter().zip(&plan.stages).zip(&successes) {
            let end = start + nanos(stage.duration_s);
            let figures = counts.figures(successes.iter().sum(), time_in(start, end));
            by_stage.push(Group { label: tables::stage(stage, !plan.flows.is_empty()), figures });
            start = end;
        }
        let intervals = 0..measured.div_ceil(self.window.interval) as usize;
        Bench {
            total,
            error_examples: self.examples.clone(),
            service_time_histogram: distribution(&self.service_time),
            first_progress_histogram: distribution(&self.first_progress),
            measured_s: rounded(seconds(measured)),
            reopened_sessions: self.reopened_sessions,
            flows: self.visits.figures(plan, measured, self.work.most_at_once),
            by_request,
            by_stage,
            timeline: intervals.map(|index| self.interval(index, stopped)).collect(),
            ..Bench::default()
        }
    }
}
