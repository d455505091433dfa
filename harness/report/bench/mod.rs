//! What `bench` adds to a report, and what is worked out from it.

mod distribution;
pub mod gate;
pub mod merge;
pub(super) mod plots;
pub mod tables;
#[cfg(test)]
mod tests;
mod threshold;

use std::collections::BTreeMap;

pub use distribution::{Distribution, Percentiles};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use threshold::Threshold;

/// The members of a `bench` report. None of its figures includes the warm-up.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Bench {
    #[serde(flatten)]
    pub total: Figures,
    /// The first error of each kind.
    pub error_examples: BTreeMap<ErrorKind, String>,
    /// From when a request was sent rather than due. Null unless there is a rate.
    pub service_time_ms: Option<Percentiles>,
    pub service_time_histogram: Distribution,
    /// From when a request was due to its first progress notification. Null if none came.
    pub first_progress_ms: Option<Percentiles>,
    pub first_progress_histogram: Distribution,
    /// From the start of the server's process to its first answer. Null unless it was spawned.
    pub cold_start_ms: Option<f64>,
    /// From connecting to the answer to the opening request; the median over the sessions. Null on
    /// stdio, where it is part of the cold start.
    pub handshake_ms: Option<f64>,
    /// How many exchanges went through the full judge, those of the warm-up included.
    pub judged_exchanges: u64,
    /// How often an HTTP request was sent again, the warm-up and the opening of sessions included.
    #[serde(default)]
    pub resent_requests: u64,
    /// The share of one core that the busiest load thread used.
    pub harness_cpu_percent: f64,
    pub measured_s: f64,
    pub load: Load,
    pub thresholds: Vec<ThresholdResult>,
    /// Empty unless there are several kinds of request.
    pub by_request: Vec<Group>,
    /// Empty unless there are several stages.
    pub by_stage: Vec<Group>,
    pub timeline: Vec<Interval>,
    /// Of the server and its descendants. Empty unless it was spawned.
    pub server_usage: Vec<Usage>,
    /// With `--search`. The other figures are those of the best step.
    pub search: Option<Search>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Figures {
    /// The requests that fell due, however they ended.
    pub requests: u64,
    pub errors: u64,
    pub errors_by_kind: BTreeMap<ErrorKind, u64>,
    /// Successes per second.
    pub throughput_rps: f64,
    /// From when a request was due to when it ended. Failures can raise a percentile, and never lower it.
    pub latency_ms: Percentiles,
    /// Of the requests that succeeded or timed out.
    pub latency_histogram: Distribution,
    /// Of the requests that failed in another way.
    #[serde(default)]
    pub failure_latency_histogram: Distribution,
}

impl Figures {
    pub fn add(&mut self, other: &Self) {
        self.requests = self.requests.saturating_add(other.requests);
        self.errors = self.errors.saturating_add(other.errors);
        for (kind, count) in &other.errors_by_kind {
            let sum = self.errors_by_kind.entry(*kind).or_default();
            *sum = sum.saturating_add(*count);
        }
        self.throughput_rps = rounded(self.throughput_rps + other.throughput_rps);
        self.latency_histogram.add(&other.latency_histogram);
        self.failure_latency_histogram.add(&other.failure_latency_histogram);
        self.derive_percentiles();
    }

    /// Brings `latency_ms` in line with the histograms.
    pub fn derive_percentiles(&mut self) {
        self.latency_ms = Percentiles::of(|percent| self.latency(percent));
    }

    /// A percentile in milliseconds: without the failures or with them, whichever is higher. A server
    /// that turns requests away at once must not look quick for it, and one that fails slowly is slow.
    pub fn latency(&self, percent: f64) -> Option<f64> {
        let without_failures = self.latency_histogram.percentile(percent)?;
        let mut all = self.latency_histogram.clone();
        all.add(&self.failure_latency_histogram);
        Some(all.percentile(percent)?.max(without_failures))
    }

    /// Between 0 and 1; `None` without requests.
    pub fn error_rate(&self) -> Option<f64> {
        (self.requests > 0).then(|| self.errors as f64 / self.requests as f64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// A result with `isError: true`.
    IsError,
    /// A result that asks for input, and so is not final.
    InputRequired,
    JsonrpcError,
    /// An HTTP status outside 200 to 299.
    HttpStatus,
    Timeout,
    Disconnect,
    /// A reply that is no JSON-RPC response to the request.
    Malformed,
}

impl ErrorKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::IsError => "is_error",
            Self::InputRequired => "input_required",
            Self::JsonrpcError => "jsonrpc_error",
            Self::HttpStatus => "http_status",
            Self::Timeout => "timeout",
            Self::Disconnect => "disconnect",
            Self::Malformed => "malformed",
        }
    }

    /// Whether the server failed to answer, rather than answered with a failure.
    pub fn is_unanswered(self) -> bool {
        matches!(self, Self::Timeout | Self::Disconnect | Self::Malformed)
    }
}

/// What was asked for.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Load {
    /// Each kind of request, as in `tools/call echo`.
    pub requests: Vec<String>,
    /// For all shards together.
    pub stages: Vec<Stage>,
    pub warmup_s: f64,
    pub sessions: usize,
    pub threads: usize,
    /// Into how many shards the load was split.
    pub shard_count: usize,
    /// The shards that this report holds, from 1 to `shard_count`.
    pub shards: Vec<usize>,
    /// When the measured time began, in milliseconds since 1970.
    pub began_at_ms: u64,
    /// A command that repeats the run.
    pub rerun: String,
}

impl Load {
    pub fn is_partial(&self) -> bool {
        self.shards.len() < self.shard_count
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stage {
    pub duration_s: f64,
    /// Requests per second; null in a closed loop.
    pub rate: Option<f64>,
    /// Requests in flight; with a rate, the most that may be.
    pub concurrency: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ThresholdResult {
    pub threshold: Threshold,
    /// In milliseconds, requests per second, errors, or a fraction of 1. Null if there is no figure.
    pub measured: Option<f64>,
    /// Null for a threshold that only the merged shards can show, and in a run that has no verdict.
    pub held: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Group {
    pub label: String,
    #[serde(flatten)]
    pub figures: Figures,
}

/// A slice of the measured time.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    pub from_s: f64,
    pub to_s: f64,
    /// The requests that ended in it.
    pub successes: u64,
    pub errors: u64,
    /// Of the successes and timeouts that fell due in it, to within 7%.
    pub latency_histogram: Distribution,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub at_s: f64,
    /// Of one core, since the sample before.
    pub cpu_percent: f64,
    /// Resident memory.
    pub memory_mib: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Search {
    /// The highest rate that kept the thresholds; null if none did.
    pub highest_rate: Option<f64>,
    pub steps: Vec<SearchStep>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SearchStep {
    pub rate: f64,
    pub throughput_rps: f64,
    pub errors: u64,
    pub latency_ms: Percentiles,
    /// Why the rate was not kept; null if it was.
    pub missed: Option<String>,
}

impl Bench {
    /// Brings the percentiles in line with the histograms.
    pub fn derive_percentiles(&mut self) {
        let of = |histogram: &Distribution| (histogram.count() > 0).then(|| histogram.percentiles());
        self.service_time_ms = of(&self.service_time_histogram);
        self.first_progress_ms = of(&self.first_progress_histogram);
    }

    /// Every text that a server or a user had a hand in.
    pub(super) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let labels = self.by_request.iter_mut().map(|group| &mut group.label);
        let missed =
            self.search.iter_mut().flat_map(|search| &mut search.steps).flat_map(|step| &mut step.missed);
        let asked = self.load.requests.iter_mut().chain([&mut self.load.rerun]);
        self.error_examples.values_mut().chain(labels).chain(missed).chain(asked)
    }

    /// Adds the figures of another thread or shard that ran at the same time.
    pub fn add(&mut self, other: &Self) {
        self.total.add(&other.total);
        for (kind, example) in &other.error_examples {
            self.error_examples.entry(*kind).or_insert_with(|| example.clone());
        }
        self.service_time_histogram.add(&other.service_time_histogram);
        self.first_progress_histogram.add(&other.first_progress_histogram);
        self.derive_percentiles();
        self.judged_exchanges = self.judged_exchanges.saturating_add(other.judged_exchanges);
        self.resent_requests = self.resent_requests.saturating_add(other.resent_requests);
        self.harness_cpu_percent = self.harness_cpu_percent.max(other.harness_cpu_percent);
        self.measured_s = self.measured_s.max(other.measured_s);
        for (own, theirs) in
            [(&mut self.by_request, &other.by_request), (&mut self.by_stage, &other.by_stage)]
        {
            add_each(own, theirs, |own, theirs| own.figures.add(&theirs.figures));
        }
        add_each(&mut self.timeline, &other.timeline, |own, theirs| {
            own.successes = own.successes.saturating_add(theirs.successes);
            own.errors = own.errors.saturating_add(theirs.errors);
            own.latency_histogram.add(&theirs.latency_histogram);
        });
    }
}

/// Adds item to item, and appends what `own` has no place for.
fn add_each<T: Clone>(own: &mut Vec<T>, theirs: &[T], add: impl Fn(&mut T, &T)) {
    for (own, theirs) in own.iter_mut().zip(theirs) {
        add(own, theirs);
    }
    own.extend(theirs.iter().skip(own.len()).cloned());
}

/// To three decimals, which is as far as any figure here is good.
pub fn rounded(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}
