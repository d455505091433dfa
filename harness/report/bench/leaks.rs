//! Tells growth that keeps step with the work from a server's warm-up and a collector's saw-tooth.
//!
//! At each reading only its floor counts: the least that the server held from then on. That takes the teeth off
//! the saw, and leaves out a queue that came and went. A leak lifts the floor in each quarter of the work, at a pace
//! that does not slacken, and stays when the load has stopped.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Bench, Usage, gate, units};
use crate::{
    redact::text::whole,
    report::model::Report,
    spec::{RequirementId, rule},
};

/// Two readings in each quarter.
const LEAST_READINGS: usize = 8;
const LEAST_WORK: f64 = 20.0;
/// Growth in the second half at less than this share of the usual pace is a warm-up that is ending.
const STEADY: f64 = 0.6;
/// A quarter that has less than this share of the usual pace is flat.
const RISING: f64 = 0.3;
/// If less than this share of the growth is left after the load, it was garbage or a queue.
const KEPT: f64 = 0.75;
/// Pools grow with the load, and stay. For each further request or user at once, this much (in MiB, of memory) is no leak.
const POOLED: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    ChildProcesses,
    Threads,
    OpenFiles,
    Memory,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LeakResult {
    pub resource: Resource,
    pub status: LeakStatus,
    /// Of a leak, the growth for each request or visit. Memory is in MiB.
    pub slope: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LeakStatus {
    Leaks,
    /// It did not grow with the work, or was given back.
    Steady,
    /// The run was too short to tell.
    TooShort,
}

impl Resource {
    const ALL: [Self; 4] = [Self::ChildProcesses, Self::Threads, Self::OpenFiles, Self::Memory];

    pub fn name(self) -> &'static str {
        match self {
            Self::ChildProcesses => "child processes",
            Self::Threads => "threads",
            Self::OpenFiles => "open files",
            Self::Memory => "memory",
        }
    }

    fn requirement(self) -> RequirementId {
        match self {
            Self::ChildProcesses => rule!("works/no-process-leak"),
            Self::Threads => rule!("works/no-thread-leak"),
            Self::OpenFiles => rule!("works/no-file-leak"),
            Self::Memory => rule!("works/no-memory-leak"),
        }
    }

    pub(super) fn read(self, usage: &Usage) -> Option<f64> {
        let count = match self {
            Self::ChildProcesses => usage.child_processes,
            Self::Threads => usage.threads,
            Self::OpenFiles => usage.open_files,
            Self::Memory => return Some(usage.memory_mib),
        };
        count.map(|count| count as f64)
    }

    /// Growth over half of a run that is too small to be told from a pool or a heap that is filling.
    fn least_growth(self) -> f64 {
        match self {
            Self::ChildProcesses => 5.0,
            Self::Threads | Self::OpenFiles => 8.0,
            Self::Memory => 24.0,
        }
    }

    /// How long an idle server may take to give it back. V8 collects once it has been idle for 8 s.
    fn patience(self) -> Duration {
        Duration::from_secs(if self == Self::Memory { 9 } else { 3 })
    }

    fn amount(self, amount: f64) -> String {
        if self == Self::Memory { units::memory(amount) } else { whole(amount as u64) }
    }

    fn slope(self, slope: f64) -> String {
        if self == Self::Memory {
            units::memory(slope)
        } else {
            format!("{} {}", units::short(slope), self.name())
        }
    }
}

impl LeakResult {
    pub(super) fn has_judged(&self, requirement: &str) -> bool {
        self.resource.requirement().as_str() == requirement && self.status != LeakStatus::TooShort
    }
}

/// `after` is the latest reading since the load stopped.
pub fn judge(readings: &[Usage], after: Option<&Usage>) -> Vec<LeakResult> {
    let mut results: Vec<LeakResult> = Vec::new();
    for resource in
        Resource::ALL.into_iter().filter(|resource| readings.iter().any(|it| resource.read(it).is_some()))
    {
        let (status, slope) = trend(resource, readings, after);
        results.push(LeakResult { resource, status, slope });
    }
    results
}

/// How long the server should be watched after the load, before `results` stand.
pub fn patience(results: &[LeakResult]) -> Duration {
    worth_reporting(results).map(|leak| leak.resource.patience()).max().unwrap_or_default()
}

/// A process that is left brings its threads, files and memory along.
fn worth_reporting(results: &[LeakResult]) -> impl Iterator<Item = &LeakResult> {
    let leaks = results.iter().filter(|result| result.status == LeakStatus::Leaks);
    let has_processes = leaks.clone().any(|leak| leak.resource == Resource::ChildProcesses);
    leaks.filter(move |leak| !has_processes || leak.resource == Resource::ChildProcesses)
}

/// The work and the floor at the start, and at the end of each quarter of the work.
fn floors(points: &[(f64, f64)]) -> [(f64, f64); 5] {
    let (start, end) = (points[0].0, points[points.len() - 1].0);
    [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| {
        let later = &points[points.partition_point(|(work, _)| *work < start + (end - start) * share)..];
        (later[0].0, later.iter().map(|(_, held)| *held).fold(f64::INFINITY, f64::min))
    })
}

/// The most that a reading stands above its floor.
fn tallest_tooth(points: &[(f64, f64)]) -> f64 {
    let (mut floor, mut tallest) = (f64::INFINITY, 0.0_f64);
    for (_, held) in points.iter().rev() {
        floor = floor.min(*held);
        tallest = tallest.max(held - floor);
    }
    tallest
}

fn trend(resource: Resource, readings: &[Usage], after: Option<&Usage>) -> (LeakStatus, Option<f64>) {
    let points: Vec<(f64, f64)> =
        readings.iter().filter_map(|it| Some((it.work as f64, resource.read(it)?))).collect();
    let work = points.last().zip(points.first()).map_or(0.0, |(last, first)| last.0 - first.0);
    if points.len() < LEAST_READINGS || work < LEAST_WORK {
        return (LeakStatus::TooShort, None);
    }
    let floors = floors(&points);
    let mut paces = [0, 1, 2, 3].map(|quarter| {
        let (from, to) = (floors[quarter], floors[quarter + 1]);
        (to.1 - from.1) / (to.0 - from.0).max(1.0)
    });
    if resource == Resource::Memory {
        // The last reading may be at the top of a tooth.
        paces[3] = paces[3].min(paces[2]);
    }
    let (last_pace, late_pace) = (paces[3], paces[2].midpoint(paces[3]));
    let left = after.and_then(|after| resource.read(after));
    let is_kept = left.is_none_or(|left| left - floors[1].1 >= (floors[3].1 - floors[1].1) * KEPT);
    if !is_kept || late_pace * work / 2.0 < resource.least_growth() / 10.0 {
        return (LeakStatus::Steady, None);
    }

    paces.sort_by(f64::total_cmp);
    let pace = paces[1].midpoint(paces[2]);
    let is_steady = pace > 0.0 && late_pace >= pace * STEADY && paces[1].min(last_pace) >= pace * RISING;
    let most_at_once = |index: usize| readings[index].most_at_once as f64;
    let pooled = (most_at_once(readings.len() - 1) - most_at_once(readings.len() / 4)) * POOLED;
    // A heap that is filling lifts the floor too, by about as much as its collector frees at a time.
    let garbage = if resource == Resource::Memory { tallest_tooth(&points[points.len() / 4..]) } else { 0.0 };
    if is_steady && left.is_some() && pace * work / 2.0 >= resource.least_growth() + pooled + garbage {
        (LeakStatus::Leaks, Some(pace))
    } else if is_steady || late_pace * work / 2.0 >= resource.least_growth() {
        (LeakStatus::TooShort, None)
    } else {
        (LeakStatus::Steady, None)
    }
}

/// From the first reading to the lowest of the last quarter's end, so that one tooth of the saw does not count.
pub fn memory_growth(readings: &[Usage]) -> Option<f64> {
    let (first, later) = readings.split_first()?;
    let last = later.iter().rev().take(later.len().div_ceil(10)).map(|usage| usage.memory_mib);
    Some(super::rounded(last.reduce(f64::min)? - first.memory_mib))
}

/// What a reading's `work` counts.
fn unit_of_work(bench: &Bench) -> &'static str {
    match &bench.flows {
        Some(flows) if flows.sessions_opened > 0 => "session",
        Some(_) => "visit",
        None => "request",
    }
}

pub fn add_findings(report: &mut Report) {
    let Some(bench) = &report.bench else { return };
    let mut findings = Vec::new();
    for leak in worth_reporting(&bench.leaks) {
        let (resource, unit) = (leak.resource, unit_of_work(bench));
        let Some((first, after)) = bench.server_usage.first().zip(bench.usage_after_load.as_ref()) else {
            continue;
        };
        let [from, to] =
            [first, after].map(|usage| resource.amount(resource.read(usage).unwrap_or_default()));
        let message = format!(
            "the server keeps {} for each {unit}: it went from {from} to {to} over {} {unit}s, and stayed there after the load",
            resource.slope(leak.slope.unwrap_or_default()),
            whole(after.work.saturating_sub(first.work)),
        );
        findings.extend(gate::finding(report, resource.requirement().as_str(), resource.name(), message));
    }
    report.findings.extend(findings);
}

/// For the facts at the top of a report.
pub(super) fn summary(bench: &Bench) -> String {
    let with_status = |status| bench.leaks.iter().filter(|it| it.status == status).collect::<Vec<_>>();
    let mut parts = Vec::new();
    for (results, words) in [
        (worth_reporting(&bench.leaks).collect(), "found in"),
        (with_status(LeakStatus::TooShort), "the run was too short to tell for"),
        (with_status(LeakStatus::Steady), "none in"),
    ] {
        let names: Vec<&str> = results.iter().map(|result| result.resource.name()).collect();
        if !names.is_empty() {
            parts.push(format!("{words} {}", names.join(", ")));
        }
    }
    let is_judged = |resource: &Resource| bench.leaks.iter().any(|result| result.resource == *resource);
    let unseen: Vec<&str> =
        Resource::ALL.into_iter().filter(|it| !is_judged(it)).map(Resource::name).collect();
    if !parts.is_empty() && !unseen.is_empty() {
        parts.push(format!("untested, as the system gave no count: {}", unseen.join(", ")));
    }
    parts.join("; ")
}
