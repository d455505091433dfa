//! What `bench` adds to a report, and what is worked out from it.

pub mod comparison;
mod distribution;
mod figures;
mod flows;
pub mod gate;
pub mod leaks;
mod load;
pub mod merge;
pub(super) mod plots;
pub mod tables;
#[cfg(test)]
mod tests;
mod threshold;
pub mod units;

use std::collections::BTreeMap;

pub use distribution::{Distribution, Percentiles};
pub use figures::{ErrorKind, Figures, PARTS, Part};
pub use flows::{FlowFigures, Flows};
pub use load::{Load, Stage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use threshold::Threshold;

use comparison::Against;
use leaks::LeakResult;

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
    /// How often the server ended a session under load, and another was opened in its place.
    #[serde(default)]
    pub reopened_sessions: u64,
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
    /// The same once the load had stopped, and what had grown was given time to shrink.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage_after_load: Option<Usage>,
    /// From the start of the measured time to its end. Of merged shards, the greatest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_growth_mib: Option<f64>,
    /// Whether each thing that the server holds grew with the work. Empty unless it was spawned.
    #[serde(default)]
    pub leaks: Vec<LeakResult>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flows: Option<Flows>,
    /// With `--against`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against: Option<Against>,
    /// With `--search`. The other figures are those of the best step.
    pub search: Option<Search>,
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

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub at_s: f64,
    /// Of one core, since the sample before.
    pub cpu_percent: f64,
    /// Resident memory.
    pub memory_mib: f64,
    /// Sockets and pipes among them. Null where the system does not tell.
    #[serde(default)]
    pub open_files: Option<u64>,
    #[serde(default)]
    pub threads: Option<u64>,
    #[serde(default)]
    pub child_processes: Option<u64>,
    /// The requests, or with flows the visits, that had ended by then, those of the warm-up included.
    #[serde(default)]
    pub work: u64,
    /// The most of them that had been under way at once by then.
    #[serde(default)]
    pub most_at_once: u64,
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
    /// Whether a finding is about the figures or the survival of a server, and this benchmark has tested that.
    pub(crate) fn has_tested(&self, requirement: &str, subject: &str) -> bool {
        let is_named =
            |result: &ThresholdResult| result.held.is_some() && result.threshold.to_string() == subject;
        let is_sent = subject == "requests" || self.load.requests.iter().any(|label| label == subject);
        subject == gate::LOST_SUBJECT
            || self.leaks.iter().any(|leak| leak.has_judged(requirement))
            || requirement.starts_with(comparison::AREA) && self.against.is_some()
            || requirement.starts_with(gate::AREA) && (is_sent || self.thresholds.iter().any(is_named))
    }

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
        let named = self.load.tools.iter_mut().flatten().chain(&mut self.load.flows);
        let flows = self.flows.iter_mut().flat_map(|flows| &mut flows.by_flow);
        let flows = flows.flat_map(|flow| flow.steps.iter_mut().chain([&mut flow.name]));
        let compared = self.against.iter_mut().flat_map(Against::texts);
        self.error_examples
            .values_mut()
            .chain(labels)
            .chain(missed)
            .chain(asked)
            .chain(named)
            .chain(flows)
            .chain(compared)
    }

    /// Each kind of request with its figures, even if there is only one.
    pub fn kinds(&self) -> Vec<(&str, &Figures)> {
        match &self.load.requests[..] {
            [only] if self.by_request.is_empty() => vec![(only, &self.total)],
            _ => self.by_request.iter().map(|group| (group.label.as_str(), &group.figures)).collect(),
        }
    }

    /// The flow of this name.
    pub fn flow(&self, name: &str) -> Option<&FlowFigures> {
        self.flows.as_ref()?.by_flow.iter().find(|flow| flow.name == name)
    }

    /// Whether the kind of request with this label has this name, or calls a tool that has.
    pub fn is_named(&self, label: &str, name: &str) -> bool {
        let mut kinds = self.load.requests.iter().zip(&self.load.tools);
        label == name || kinds.any(|(known, tool)| known == label && tool.as_deref() == Some(name))
    }

    /// The figures of a flow, a step or a tool.
    pub fn figures_of(&self, name: &str) -> Option<Figures> {
        if let Some(flow) = self.flow(name) {
            return Some(flow.visits.clone());
        }
        let mut sum = None;
        for (_, figures) in self.kinds().into_iter().filter(|(label, _)| self.is_named(label, name)) {
            sum.get_or_insert_with(Figures::default).add(figures);
        }
        sum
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
        self.reopened_sessions = self.reopened_sessions.saturating_add(other.reopened_sessions);
        self.memory_growth_mib =
            self.memory_growth_mib.into_iter().chain(other.memory_growth_mib).reduce(f64::max);
        if let Some(theirs) = &other.flows {
            self.flows.get_or_insert_default().add(theirs);
        }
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
