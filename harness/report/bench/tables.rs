//! A benchmark's figures in words and tables, for every renderer.

use super::{
    Bench, Figures, Flows, Group, Load, Percentiles, Search, Stage, ThresholdResult, leaks,
    units::{number, percent, rate, time},
};
use crate::{
    redact::text::{counted, listed, whole},
    report::table::{Cell, Table, Tone},
};

const MAX_LISTED: usize = 5;

/// With flows, a stage counts visits and users.
pub fn stage(stage: &Stage, has_flows: bool) -> String {
    let (duration_s, concurrency) = (stage.duration_s, whole(stage.concurrency as u64));
    let users = if stage.concurrency == 1 { "user at once" } else { "users at once" };
    let (each, at_once) = if has_flows { (" visits", users) } else { ("", "in flight") };
    let from = stage.from_rate.or(stage.from_concurrency.map(|from| from as f64));
    let from = from.map(|from| format!("{from} to ")).unwrap_or_default();
    match stage.rate {
        Some(rate) if stage.concurrency == Stage::OPEN_USERS && has_flows => {
            format!("{from}{rate}{each}/s for {duration_s} s")
        }
        Some(rate) => format!("{from}{rate}{each}/s for {duration_s} s, at most {concurrency} {at_once}"),
        None => format!("{from}{concurrency} {at_once} for {duration_s} s"),
    }
}

/// What was asked for, and the single figures.
pub(crate) fn facts(bench: &Bench) -> Vec<(&'static str, String)> {
    let load = &bench.load;
    let mut asked = vec![match &load.stages[..] {
        [only] => stage(only, !load.flows.is_empty()),
        stages => counted(stages.len(), "stage"),
    }];
    asked.extend((load.warmup_s > 0.0).then(|| format!("after {} s of warm-up", load.warmup_s)));
    asked.extend((load.sessions > 1).then(|| counted(load.sessions, "session")));
    asked.extend((load.threads > 1).then(|| counted(load.threads, "thread")));
    let shards = format!("{} of {}", listed(&load.shards, MAX_LISTED), load.shard_count);
    let start = [("cold start", bench.cold_start_ms), ("handshake", bench.handshake_ms)];
    let start = start.into_iter().filter_map(|(label, took)| Some(format!("{label} {}", time(Some(took?)))));
    vec![
        ("Flows", listed(&load.flows, MAX_LISTED)),
        ("Request", if load.flows.is_empty() { listed(&load.requests, MAX_LISTED) } else { String::new() }),
        ("Load", asked.join(", ")),
        ("Shards", if load.shard_count > 1 { shards } else { String::new() }),
        ("Start", start.collect::<Vec<_>>().join(", ")),
        ("Usage", usage(bench).unwrap_or_default()),
        ("Leaks", leaks::summary(bench)),
        ("Against", bench.against.as_ref().map(|against| against.file.clone()).unwrap_or_default()),
    ]
}

fn usage(bench: &Bench) -> Option<String> {
    let samples = &bench.server_usage;
    let (first, last) = samples.first().zip(samples.last())?;
    let mean_cpu = samples.iter().map(|sample| sample.cpu_percent).sum::<f64>() / samples.len() as f64;
    let peak = samples.iter().map(|sample| sample.memory_mib).fold(0.0, f64::max);
    let [first, last, peak] = [first.memory_mib, last.memory_mib, peak].map(number);
    Some(format!(
        "the server used {mean_cpu:.0}% of a core; memory went from {first} to {last} MiB, {peak} at most"
    ))
}

/// The result in one sentence.
pub(crate) fn sentence(bench: &Bench) -> String {
    let Figures { requests, errors, throughput_rps, latency_ms, .. } = &bench.total;
    let kept = bench.search.as_ref().and_then(|search| search.highest_rate);
    let kept = kept.map(|kept| format!("The highest rate that kept the thresholds is {}. ", rate(kept)));
    let visits = bench
        .flows
        .as_ref()
        .map(|flows| format!("{} visits, {} failed. ", whole(flows.started), whole(flows.failed)));
    format!(
        "{}{}{} requests, {} failed; {}; p99 {}.",
        kept.unwrap_or_default(),
        visits.unwrap_or_default(),
        whole(*requests),
        whole(*errors),
        rate(*throughput_rps),
        time(latency_ms.p99)
    )
}

pub(crate) fn remarks(bench: &Bench) -> Vec<String> {
    let examples = bench.error_examples.iter().map(|(kind, text)| format!("First {}: {text}", kind.as_str()));
    let judged = (bench.judged_exchanges > 0).then(|| {
        format!(
            "Every reply was matched by id and classed; {} went through the full judge.",
            counted(bench.judged_exchanges as usize, "whole exchange")
        )
    });
    let resent = (bench.resent_requests > 0).then(|| {
        format!(
            "Requests that were sent again, with a new token or while a session opened: {}.",
            whole(bench.resent_requests)
        )
    });
    let reopened = (bench.reopened_sessions > 0).then(|| {
        format!(
            "Sessions that the server ended under load, and that were opened again: {}.",
            whole(bench.reopened_sessions)
        )
    });
    let sessions = bench.flows.as_ref().filter(|flows| flows.sessions_opened > 0).map(|flows| {
        let Flows { sessions_opened, sessions_closed, most_users, .. } = *flows;
        let [opened, closed, users] = [sessions_opened, sessions_closed, most_users].map(whole);
        format!("Sessions: {opened} opened, {closed} closed, at most {users} at once.")
    });
    examples.chain(resent).chain(reopened).chain(sessions).chain(judged).collect()
}

pub(crate) fn of(bench: &Bench) -> Vec<Table> {
    let all = [Group { label: "all".to_owned(), figures: bench.total.clone() }];
    let errors = bench.total.errors_by_kind.iter().map(|(kind, count)| {
        let share = percent(*count as f64 / bench.total.requests.max(1) as f64);
        vec![plain(kind.as_str()), Cell::new(Tone::Bad, whole(*count)), plain(share)]
    });
    let thresholds = bench.thresholds.iter().map(|result| threshold(result, &bench.load));
    let tables = [
        search(bench.search.as_ref()),
        flows(bench.flows.as_ref()),
        groups("Figures", "Request", bench.by_request.iter().chain(&all)),
        groups("Stages", "Stage", &bench.by_stage),
        other_times(bench),
        table("Errors", "", &["Error", "count", "share"], errors),
        table("Thresholds", "", &["Threshold", "measured", "result"], thresholds),
    ];
    let compared = bench.against.as_ref().map(|against| against.comparison.table());
    tables
        .into_iter()
        .chain(compared)
        .filter(|table| bench.total.requests > 0 && !table.rows.is_empty())
        .collect()
}

/// Several benchmarks, one to a row.
pub(crate) fn side_by_side(benches: &[(&str, &Bench)], numbered: bool) -> Table {
    let group = |(index, (label, bench)): (usize, &(&str, &Bench))| Group {
        label: if numbered { format!("[{}] {label}", index + 1) } else { (*label).to_owned() },
        figures: bench.total.clone(),
    };
    let mut table = groups("Figures", "Run", &benches.iter().enumerate().map(group).collect::<Vec<_>>());
    table.header.extend(["cold start", "handshake"].map(str::to_owned));
    for (row, (_, bench)) in table.rows.iter_mut().zip(benches) {
        row.extend([bench.cold_start_ms, bench.handshake_ms].map(time).map(plain));
    }
    let are_alike =
        benches.windows(2).all(|pair| pair[0].1.load.difference(&pair[1].1.load, false).is_none());
    Table { note: if are_alike { table.note } else { UNLIKE_LOADS }, ..table }
}

pub(super) const UNLIKE_LOADS: &str =
    "The runs differ in their requests or load, so their figures do not compare directly.";

fn plain(text: impl ToString) -> Cell {
    Cell::new(Tone::Plain, text)
}

fn table(
    title: &'static str,
    note: &'static str,
    header: &[&str],
    rows: impl Iterator<Item = Vec<Cell>>,
) -> Table {
    Table { title, note, header: header.iter().map(ToString::to_string).collect(), rows: rows.collect() }
}

fn times(percentiles: &Percentiles) -> [Cell; 5] {
    percentiles.values().map(time).map(plain)
}

fn error_count(errors: u64) -> Cell {
    Cell::new(if errors == 0 { Tone::Muted } else { Tone::Bad }, whole(errors))
}

fn groups<'a>(title: &'static str, first: &str, groups: impl IntoIterator<Item = &'a Group>) -> Table {
    let rows = groups.into_iter().map(|Group { label, figures }| {
        let counts = [
            plain(whole(figures.requests)),
            error_count(figures.errors),
            plain(rate(figures.throughput_rps)),
        ];
        [plain(label)].into_iter().chain(counts).chain(times(&figures.latency_ms)).collect()
    });
    let note =
        "Throughput counts successes. Latency counts from when a request was due; failures never lower it.";
    table(
        title,
        note,
        &[&[first, "requests", "errors", "throughput"][..], &Percentiles::LABELS].concat(),
        rows,
    )
}

fn flows(flows: Option<&Flows>) -> Table {
    let each = flows.into_iter().flat_map(|flows| &flows.by_flow);
    let each: Vec<Group> =
        each.map(|flow| Group { label: flow.name.clone(), figures: flow.visits.clone() }).collect();
    let mut table = groups("Flows", "Flow", &each);
    table.header.splice(1..3, ["visits", "failed"].map(str::to_owned));
    Table {
        note: "A visit's time runs from when it was due to the end of its last step, less its thinking.",
        ..table
    }
}

fn other_times(bench: &Bench) -> Table {
    let rows = [("service time", &bench.service_time_ms), ("first progress", &bench.first_progress_ms)];
    let rows = rows.into_iter().filter_map(|(label, percentiles)| {
        Some([plain(label)].into_iter().chain(times(percentiles.as_ref()?)).collect())
    });
    let note = "Service time counts from when a request was sent, so it leaves out any wait for a turn.";
    let note = if bench.service_time_ms.is_some() { note } else { "" };
    table("Other times", note, &[&["Time"][..], &Percentiles::LABELS].concat(), rows)
}

fn threshold(ThresholdResult { threshold, measured, held }: &ThresholdResult, load: &Load) -> Vec<Cell> {
    let result = match held {
        Some(true) => Cell::new(Tone::Good, "kept"),
        Some(false) => Cell::new(Tone::Bad, "missed"),
        None if load.is_partial() => Cell::new(Tone::Muted, "left to `report merge`"),
        None => Cell::new(Tone::Muted, "not judged"),
    };
    vec![plain(threshold), plain(threshold.shown(*measured)), result]
}

fn search(search: Option<&Search>) -> Table {
    let rows = search.into_iter().flat_map(|search| &search.steps).map(|step| {
        let result =
            step.missed.as_ref().map_or(Cell::new(Tone::Good, "kept"), |why| Cell::new(Tone::Bad, why));
        let [p50, _, p99, ..] = times(&step.latency_ms);
        vec![
            plain(rate(step.rate)),
            plain(rate(step.throughput_rps)),
            error_count(step.errors),
            p50,
            p99,
            result,
        ]
    });
    table("Search", "", &["Rate tried", "throughput", "errors", "p50", "p99", "result"], rows)
}
