//! Looks for the highest rate that keeps the thresholds: doubles until one is missed, then bisects.

use super::plan::MAX_RATE;
use crate::report::bench::{Bench, Figures, Flows, Search, SearchStep, Threshold, gate, units};

/// The search ends when a rate that was missed is at most this many times one that was kept.
const PRECISION: f64 = 1.05;
const LOWEST_RATE: f64 = 1.0;
/// A server that completes less of the rate than this is falling behind, whatever its latency is so far.
const KEEPING_UP: f64 = 0.95;

impl Search {
    /// Notes how `rate` fared, and says whether it was kept.
    pub fn add_step(&mut self, rate: f64, bench: &Bench, thresholds: &[Threshold], duration_s: f64) -> bool {
        let visits = bench.flows.as_ref().map(Flows::visits);
        let figures = visits.as_ref().unwrap_or(&bench.total);
        // A threshold on errors says how many may fail. One reply may fall just past the end.
        let allows_errors = thresholds.iter().any(Threshold::is_on_errors);
        let excused = if allows_errors { figures.error_rate().unwrap_or(0.0) } else { 0.0 };
        let is_behind = figures.throughput_rps + 1.0 / duration_s < rate * (1.0 - excused) * KEEPING_UP;
        // A higher rate would fix a throughput that is too low, so the final gate alone looks at that.
        let limits: Vec<Threshold> =
            thresholds.iter().filter(|threshold| !threshold.is_on_throughput()).cloned().collect();
        let missed = gate::misses(bench, &limits, false).into_iter().next().map(|miss| miss.message);
        let missed = missed
            .or_else(|| is_behind.then(|| format!("only {} succeeded", units::rate(figures.throughput_rps))));
        let is_kept = missed.is_none();
        let Figures { throughput_rps, errors, latency_ms, .. } = *figures;
        self.steps.push(SearchStep { rate, throughput_rps, errors, latency_ms, missed });
        if is_kept {
            self.highest_rate = Some(rate);
        }
        is_kept
    }

    pub fn next_rate(&self) -> Option<f64> {
        let lowest_missed =
            self.steps.iter().filter(|step| step.missed.is_some()).map(|step| step.rate).reduce(f64::min);
        let next = match (self.highest_rate, lowest_missed) {
            (Some(kept), None) => kept * 2.0,
            (None, Some(missed)) => (missed / 2.0).floor(),
            (Some(kept), Some(missed)) if missed > kept * PRECISION => kept.midpoint(missed).round(),
            _ => return None,
        };
        let is_new = self.steps.iter().all(|step| step.rate != next) && Some(next) > self.highest_rate;
        (is_new && (LOWEST_RATE..=MAX_RATE).contains(&next)).then_some(next)
    }
}
