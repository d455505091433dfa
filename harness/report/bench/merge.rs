//! Adds the reports of shards that ran side by side.

use super::{Bench, Threshold, gate, rounded, units};
use crate::{
    redact::text::listed,
    report::{
        self,
        model::{Problem, Report, Verdict},
    },
};

/// Shards whose starts are further apart than this share of the duration did not load the server together.
const TOLERATED_SKEW: f64 = 0.1;

/// Takes each report with the name of its file. `extra` thresholds apply beside the stored ones.
pub fn merge(reports: &[(String, Report)], extra: &[Threshold]) -> Result<Report, String> {
    let mut parts = Vec::new();
    for (file, report) in reports {
        let bench = report.bench.as_ref().ok_or_else(|| format!("{file} is no report of `bench`"))?;
        parts.push((file.as_str(), report, bench));
    }
    // A shard that never reached the server knows least about it.
    parts.sort_by_key(|(_, report, _)| report.target.revisions.is_empty());
    let [(_, first, first_bench), rest @ ..] = &parts[..] else {
        return Err("no report is named".to_owned());
    };
    let (mut merged, mut sum) = ((*first).clone(), (*first_bench).clone());
    for (index, part) in parts.iter().enumerate() {
        parts[..index].iter().try_for_each(|earlier| check_fit(earlier, part))?;
    }
    for (_, report, bench) in rest {
        sum.add(bench);
        sum.load.shards.extend(&bench.load.shards);
        sum.load.sessions = sum.load.sessions.saturating_add(bench.load.sessions);
        sum.load.threads = sum.load.threads.saturating_add(bench.load.threads);
        // Each shard that spawned a server had its own.
        sum.server_usage.clear();
        sum.usage_after_load = None;
        sum.leaks.clear();
        sum.against = None;
        add_outcome(&mut merged, report);
    }
    sum.load.shards.sort_unstable();
    let starts = parts.iter().map(|(.., bench)| bench.load.began_at_ms).filter(|start| *start > 0);
    let (earliest, latest) = (starts.clone().min().unwrap_or(0), starts.max().unwrap_or(0));
    sum.load.began_at_ms = earliest;
    merged.notes.extend(correct_for_skew(&mut sum, (latest - earliest) as f64 / 1e3));
    // A shard that could not be tested leaves the whole without a verdict.
    (merged.verdict, merged.problem) = (Verdict::Fail, None);
    for (_, report, _) in &parts {
        match (report.problem.clone(), report.verdict) {
            (Some(problem), Verdict::Untestable) => merged.set_untestable(problem),
            (Some(problem), _) => merged.set_incomplete(problem),
            (None, _) => {}
        }
    }
    let missing = missing_shards(&sum);

    let stored = parts.iter().flat_map(|(.., bench)| &bench.thresholds).map(|result| &result.threshold);
    let mut thresholds = Vec::new();
    for threshold in stored.chain(extra) {
        add_new(&mut thresholds, threshold);
    }
    merged.bench = Some(sum);
    gate::apply(&mut merged, &thresholds);
    if let Some(problem) = missing
        && merged.verdict != Verdict::Untestable
    {
        merged.set_untestable(problem);
    }
    let fail_on = merged.fail_on;
    report::gate::decide(&mut merged, fail_on, None);
    Ok(merged)
}

type Part<'a> = (&'a str, &'a Report, &'a Bench);

fn check_fit((one_file, one_report, one): &Part, (file, report, other): &Part) -> Result<(), String> {
    let (one_target, target) = (&one_report.target, &report.target);
    let both_reached = !one_target.revisions.is_empty() && !target.revisions.is_empty();
    let cause = if one.search.is_some() || other.search.is_some() {
        "a search has no figures that add up"
    } else if one.load.shard_count != other.load.shard_count {
        "their loads were split into different numbers of shards"
    } else if one.load.shard_count > 1
        && one.load.shards.iter().any(|shard| other.load.shards.contains(shard))
    {
        "they hold the same shard"
    } else if one.load.began_at_ms == other.load.began_at_ms
        && one.total.requests > 0
        && one.load.shards == other.load.shards
        && one.total.latency_histogram == other.total.latency_histogram
    {
        "they are the same run"
    } else if both_reached
        && (one_target.transport, &one_target.revisions) != (target.transport, &target.revisions)
    {
        "they differ in transport or revision"
    } else if both_reached
        && ((&one.load.requests, &one.load.stages) != (&other.load.requests, &other.load.stages)
            || !one.load.digest.is_empty()
                && !other.load.digest.is_empty()
                && one.load.digest != other.load.digest)
    {
        "they differ in their requests, rate, concurrency or duration"
    } else {
        return Ok(());
    };
    Err(format!("{one_file} and {file} cannot be merged: {cause}"))
}

fn add_outcome(merged: &mut Report, report: &Report) {
    merged.interrupted |= report.interrupted;
    merged.duration_ms = merged.duration_ms.max(report.duration_ms);
    merged.fail_on = merged.fail_on.min(report.fail_on);
    for finding in &report.findings {
        match merged.findings.iter_mut().find(|known| known.fingerprint == finding.fingerprint) {
            Some(known) => known.count = known.count.saturating_add(finding.count),
            None => merged.findings.push(finding.clone()),
        }
    }
    for note in &report.notes {
        add_new(&mut merged.notes, note);
    }
}

fn add_new<T: Clone + PartialEq>(items: &mut Vec<T>, item: &T) {
    if !items.contains(item) {
        items.push(item.clone());
    }
}

/// Rates add up only over the same stretch of time. Returns what to tell the reader.
fn correct_for_skew(sum: &mut Bench, skew_s: f64) -> Option<String> {
    if skew_s <= sum.measured_s * TOLERATED_SKEW {
        return None;
    }
    let share = sum.measured_s / (sum.measured_s + skew_s);
    let groups = sum.by_request.iter_mut().chain(&mut sum.by_stage).map(|group| &mut group.figures);
    let visits = sum.flows.iter_mut().flat_map(|flows| &mut flows.by_flow).map(|flow| &mut flow.visits);
    for figures in groups.chain(visits).chain([&mut sum.total]) {
        figures.throughput_rps = rounded(figures.throughput_rps * share);
    }
    Some(format!(
        "The runs began up to {} apart, so the server did not bear their whole load throughout. Throughput \
         is taken from the first start to the last end. --start-at makes shards begin together.",
        units::time(Some(skew_s * 1e3))
    ))
}

fn missing_shards(sum: &Bench) -> Option<Problem> {
    const MAX_NAMED: usize = 10;
    let missing = (1..=sum.load.shard_count).filter(|shard| !sum.load.shards.contains(shard));
    let missing: Vec<usize> = missing.take(MAX_NAMED).collect();
    let message = format!(
        "Only {} of {} shards are here, so the figures are not those of the whole load. Missing: {}.",
        sum.load.shards.len(),
        sum.load.shard_count,
        listed(&missing, MAX_NAMED)
    );
    sum.load.is_partial().then(|| Problem::new(message, "Name the report of every shard."))
}
