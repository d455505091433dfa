//! How the figures of two benchmarks differ, and which differences are regressions.
//!
//! A figure has regressed if it is worse by more than the tolerance, and nearly every tenth of the later
//! run is that much worse than nearly every tenth of the earlier one. So the noisier the runs, the more it takes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Bench, Figures, Part, Percentiles, gate, rounded, tables, units};
use crate::report::{
    model::{Finding, Report},
    table::{Cell, Table, Tone},
};

pub const AREA: &str = "regression/";
const HIGHEST_RATE: &str = "highest rate";
pub const DEFAULT_TOLERANCE: f64 = 0.2;
/// Two runs on one machine differ by this much in where their threads happen to be put.
const LEAST_TIME_MS: f64 = 0.25;
/// That much more for each percentile of a part: the rarer a delay, the longer it is.
const TAIL_FACTORS: [f64; 3] = [1.0, 4.0, 16.0];
/// A garbage collector sizes its heap in steps of this order.
const LEAST_MEMORY_MIB: f64 = 32.0;
/// With fewer parts that have any request, a run's noise cannot be seen.
const LEAST_PARTS: usize = 5;
/// A part is stalled if it is this many times as slow as any of the earlier run, and takes this long.
const STALL_FACTOR: f64 = 10.0;
const LEAST_STALL_MS: f64 = 100.0;
/// Fewer stalled parts than this may be the machine's doing.
const LEAST_STALLS: usize = 3;
/// A share of errors must lie this many standard errors above the earlier one.
const ERROR_DEVIATIONS: f64 = 3.0;

/// What `--against` found.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Against {
    pub file: String,
    pub comparison: Comparison,
    /// What the plots show of the earlier run.
    pub earlier: Box<Bench>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    /// If not, nothing is judged.
    pub is_same_load: bool,
    /// As a fraction of the earlier figure.
    pub tolerance: f64,
    pub figures: Vec<Change>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "FigureChange")]
pub struct Change {
    /// As in `p99`, or `tools/call get_note p99`.
    pub name: String,
    /// The kind of request or the flow; null for the whole load.
    pub subject: Option<String>,
    pub unit: Unit,
    pub before: Option<f64>,
    pub after: Option<f64>,
    pub change_percent: Option<f64>,
    /// Null for a figure that is only shown.
    pub result: Option<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Milliseconds,
    PerSecond,
    Fraction,
    Mebibytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "ChangeResult")]
pub enum Outcome {
    /// No worse than the tolerance allows.
    Kept,
    /// Worse than that, by no more than the runs' own noise.
    WithinNoise,
    /// Worse than that, in too few requests to show the noise.
    TooFew,
    Regressed,
}

/// One run's value of a figure that is worse when higher, and its values in the parts of the run.
struct Series {
    whole: f64,
    /// Empty in a report that does not have them.
    parts: Vec<f64>,
}

impl Series {
    /// The lowest and the highest part, leaving out a fifth of them at each end.
    fn range(&self) -> Option<(f64, f64)> {
        let mut parts = self.parts.clone();
        parts.sort_by(f64::total_cmp);
        let left_out = parts.len() / 5;
        match parts.len() {
            0 => Some((self.whole, self.whole)),
            1..LEAST_PARTS => None,
            count => Some((parts[left_out], parts[count - 1 - left_out])),
        }
    }
}

/// No difference of up to `floor` is a regression.
fn judge(before: &Series, after: &Series, tolerance: f64, floor: f64) -> Outcome {
    if after.whole <= before.whole * (1.0 + tolerance) {
        return Outcome::Kept;
    }
    match before.range().zip(after.range()) {
        None => Outcome::TooFew,
        Some(((_, highest), (lowest, _))) if lowest > (highest * (1.0 + tolerance)).max(highest + floor) => {
            Outcome::Regressed
        }
        Some(_) => Outcome::WithinNoise,
    }
}

/// A delay that strikes few requests is missing from many parts, and is no noise if it is long and keeps coming.
fn has_new_stalls(before: &Series, after: &Series) -> bool {
    let slowest = before.parts.iter().copied().fold(before.whole, f64::max);
    let stall = (slowest * STALL_FACTOR).max(LEAST_STALL_MS);
    after.parts.iter().filter(|part| **part > stall).count() >= LEAST_STALLS
}

/// Why the figures of two reports of `bench` cannot be compared.
pub fn difference(before: &Report, after: &Report) -> Option<&'static str> {
    let (one, other) = before.bench.as_ref().zip(after.bench.as_ref())?;
    if (before.target.transport, &before.target.revisions)
        != (after.target.transport, &after.target.revisions)
    {
        return Some("their transport or revision");
    }
    if one.search.is_some() != other.search.is_some() {
        return Some("that only one is a search");
    }
    one.load.difference(&other.load, one.search.is_some())
}

impl Comparison {
    pub fn between(before: &Report, after: &Report, tolerance: f64) -> Option<Self> {
        let is_same_load = difference(before, after).is_none();
        let (before, after) = before.bench.as_ref().zip(after.bench.as_ref())?;
        let mut comparison = Self { is_same_load, tolerance, figures: Vec::new() };
        comparison.add_whole(before, after);
        let kinds = if after.by_request.is_empty() { Vec::new() } else { after.kinds() };
        for (label, later) in kinds {
            if let Some((_, earlier)) = before.kinds().into_iter().find(|(known, _)| *known == label) {
                comparison.add_group(Some(label), earlier, later, true);
            }
        }
        for flow in after.flows.iter().flat_map(|flows| &flows.by_flow) {
            if let Some(earlier) = before.flow(&flow.name) {
                comparison.add_group(
                    Some(&format!("flow {}", flow.name)),
                    &earlier.visits,
                    &flow.visits,
                    true,
                );
            }
        }
        comparison.add_memory(before, after);
        // Each search ends at a rate of its own, so only that rate compares.
        for change in &mut comparison.figures {
            if !is_same_load || after.search.is_some() && change.name != HIGHEST_RATE {
                change.result = None;
            }
        }
        Some(comparison)
    }

    fn add(
        &mut self,
        subject: Option<&str>,
        figure: &str,
        unit: Unit,
        [before, after]: [Option<f64>; 2],
        result: Option<Outcome>,
    ) {
        if before.or(after).is_none() {
            return;
        }
        let ratio = before.filter(|before| *before > 0.0).zip(after).map(|(before, after)| after / before);
        self.figures.push(Change {
            name: subject.map_or(figure.to_owned(), |subject| format!("{subject} {figure}")),
            subject: subject.map(str::to_owned),
            unit,
            before,
            after,
            change_percent: ratio.map(|ratio| rounded((ratio - 1.0) * 100.0)),
            result,
        });
    }

    fn add_whole(&mut self, before: &Bench, after: &Bench) {
        let both = |figure: fn(&Bench) -> Option<f64>| [figure(before), figure(after)];
        // As the time that each request takes up, throughput is judged like a latency.
        let allowed = self.tolerance / (1.0 - self.tolerance).max(f64::MIN_POSITIVE);
        let throughput = judge(&time_per_request(before), &time_per_request(after), allowed, LEAST_TIME_MS);
        self.add(
            None,
            "throughput",
            Unit::PerSecond,
            both(|it| Some(it.total.throughput_rps)),
            Some(throughput),
        );
        // The latency of a mix follows from that of its kinds, which are judged one by one.
        self.add_group(None, &before.total, &after.total, after.by_request.is_empty());
        for (index, label) in Percentiles::LABELS.into_iter().enumerate().skip(Part::PERCENTILES.len()) {
            let values = [before, after].map(|bench| bench.total.latency_ms.values()[index]);
            self.add(None, label, Unit::Milliseconds, values, None);
        }
        self.add(None, "cold start", Unit::Milliseconds, both(|it| it.cold_start_ms), None);
        self.add(None, "handshake", Unit::Milliseconds, both(|it| it.handshake_ms), None);
        let rates = both(|it| it.search.as_ref()?.highest_rate);
        let has_fallen =
            rates[0].map(|earlier| rates[1].unwrap_or_default() < earlier * (1.0 - self.tolerance));
        let result = has_fallen.map(|has_fallen| if has_fallen { Outcome::Regressed } else { Outcome::Kept });
        self.add(None, HIGHEST_RATE, Unit::PerSecond, rates, result);
    }

    fn add_group(&mut self, subject: Option<&str>, before: &Figures, after: &Figures, is_judged: bool) {
        if subject.is_none() || before.errors > 0 || after.errors > 0 {
            let result = judge_errors(before, after, self.tolerance).filter(|_| is_judged);
            self.add(
                subject,
                "error rate",
                Unit::Fraction,
                [before.error_rate(), after.error_rate()],
                result,
            );
        }
        for (index, percent) in Part::PERCENTILES.into_iter().enumerate() {
            let series = |figures: &Figures| {
                let parts = figures.parts.iter().filter(|part| part.requests > 0);
                Some(Series {
                    whole: figures.latency(percent)?,
                    parts: parts.map(|part| part.latency_ms[index]).collect(),
                })
            };
            let result = series(before).zip(series(after)).filter(|_| is_judged).map(|(earlier, later)| {
                // A tail is made of chance delays, so it varies from run to run by more than its own length.
                let tail = earlier.whole - before.latency(50.0).unwrap_or_default();
                let floor = LEAST_TIME_MS * TAIL_FACTORS[index] + tail * 2.0;
                match judge(&earlier, &later, self.tolerance, floor) {
                    Outcome::WithinNoise if has_new_stalls(&earlier, &later) => Outcome::Regressed,
                    outcome => outcome,
                }
            });
            let values = [before.latency(percent), after.latency(percent)];
            self.add(subject, Percentiles::LABELS[index], Unit::Milliseconds, values, result);
        }
    }

    fn add_memory(&mut self, before: &Bench, after: &Bench) {
        let [earlier, later] = [before, after].map(|bench| {
            let second_half = &bench.server_usage[bench.server_usage.len() / 2..];
            let parts: Vec<f64> = second_half.iter().map(|usage| usage.memory_mib).collect();
            (!parts.is_empty())
                .then(|| Series { whole: rounded(parts.iter().sum::<f64>() / parts.len() as f64), parts })
        });
        // A heap grows with time, so a longer run is not held to a shorter one.
        let is_judged = after.measured_s <= before.measured_s * (1.0 + self.tolerance);
        let pair = earlier.as_ref().zip(later.as_ref()).filter(|_| is_judged);
        let result = pair.map(|(earlier, later)| judge(earlier, later, self.tolerance, LEAST_MEMORY_MIB));
        self.add(None, "memory", Unit::Mebibytes, [earlier, later].map(|series| Some(series?.whole)), result);
        self.add(
            None,
            "memory growth",
            Unit::Mebibytes,
            [before.memory_growth_mib, after.memory_growth_mib],
            None,
        );
    }

    /// One for each subject that has regressed, named after the first such figure.
    pub fn findings(&self, later: &Report) -> Vec<Finding> {
        let regressed: Vec<&Change> =
            self.figures.iter().filter(|it| it.result == Some(Outcome::Regressed)).collect();
        let mut findings = Vec::new();
        for alike in
            regressed.chunk_by(|left, right| (&left.subject, left.unit) == (&right.subject, right.unit))
        {
            let kind = match alike[0].unit {
                Unit::Milliseconds => "latency",
                Unit::PerSecond => "throughput",
                Unit::Fraction => "errors",
                Unit::Mebibytes => "memory",
            };
            let message = alike.iter().map(|change| change.sentence()).collect::<Vec<_>>().join("; ");
            let subject = alike[0].subject.as_deref().unwrap_or("the whole load");
            let Some(plain) = gate::finding(later, &format!("{AREA}{kind}"), subject, message) else {
                continue;
            };
            let ratio = alike[0].change_percent.map(|percent| (1.0 + percent / 100.0).max(1e-3));
            findings.push(Finding {
                rule: format!(
                    "No figure is worse than in the earlier run by more than {} and the noise of the two runs.",
                    units::percent(self.tolerance)
                ),
                fix: Some("If the change is meant, take this run's report as the one to compare against.".to_owned()),
                missed_by: ratio.map(|ratio| ratio.max(1.0 / ratio)),
                ..plain
            });
        }
        findings
    }

    pub(crate) fn table(&self) -> Table {
        let row = |change: &Change| {
            let by = change.change_percent.map_or("-".to_owned(), |by| format!("{by:+.1}%"));
            let (tone, result) = match change.result {
                None => (Tone::Muted, "-"),
                Some(Outcome::Kept) => (Tone::Good, "kept"),
                Some(Outcome::WithinNoise) => (Tone::Warning, "within noise"),
                Some(Outcome::TooFew) => (Tone::Warning, "too few to tell"),
                Some(Outcome::Regressed) => (Tone::Bad, "regressed"),
            };
            let cells = [change.name.clone(), change.shown(change.before), change.shown(change.after), by];
            cells
                .map(|text| Cell::new(Tone::Plain, text))
                .into_iter()
                .chain([Cell::new(tone, result)])
                .collect()
        };
        Table {
            title: "Against the earlier run",
            note: if self.is_same_load { "" } else { tables::UNLIKE_LOADS },
            header: ["Figure", "before", "after", "change", "result"].map(str::to_owned).into(),
            rows: self.figures.iter().map(row).collect(),
        }
    }
}

/// The milliseconds for which a request takes up one of the places in flight.
fn time_per_request(bench: &Bench) -> Series {
    let is_closed = bench.load.stages.iter().all(|stage| stage.rate.is_none());
    let places = bench.load.stages.iter().map(|stage| stage.most_concurrency()).max().filter(|_| is_closed);
    let time = |per_second: f64| places.unwrap_or(1) as f64 * 1e3 / per_second.max(1e-6);
    let parts = &bench.total.parts;
    let of_part = |part: &Part| time(part.requests as f64 * parts.len() as f64 / bench.measured_s.max(1e-3));
    Series { whole: time(bench.total.throughput_rps), parts: parts.iter().map(of_part).collect() }
}

fn judge_errors(before: &Figures, after: &Figures, tolerance: f64) -> Option<Outcome> {
    let (earlier, later) = (before.error_rate()?, after.error_rate()?);
    let (few, many) = (before.requests as f64, after.requests as f64);
    let pooled = (earlier * few + later * many) / (few + many);
    let noise = (pooled * (1.0 - pooled) * (1.0 / few + 1.0 / many)).sqrt() * ERROR_DEVIATIONS;
    Some(match later - earlier * (1.0 + tolerance) {
        excess if excess <= 0.0 => Outcome::Kept,
        excess if excess <= noise => Outcome::WithinNoise,
        _ => Outcome::Regressed,
    })
}

impl Change {
    fn shown(&self, value: Option<f64>) -> String {
        match (self.unit, value) {
            (_, None) => "-".to_owned(),
            (Unit::Milliseconds, _) => units::time(value),
            (Unit::PerSecond, Some(rate)) => units::rate(rate),
            (Unit::Fraction, Some(share)) => units::percent(share),
            (Unit::Mebibytes, Some(memory)) => units::memory(memory),
        }
    }

    fn sentence(&self) -> String {
        let figure =
            self.name.strip_prefix(self.subject.as_deref().unwrap_or_default()).unwrap_or(&self.name);
        format!("{} went from {} to {}", figure.trim(), self.shown(self.before), self.shown(self.after))
    }
}

impl Against {
    /// Adds the comparison to `report`, and a finding for each regression.
    pub fn apply(report: &mut Report, file: &str, earlier: &Report, tolerance: f64) {
        let Some(comparison) = Comparison::between(earlier, report, tolerance) else { return };
        report.findings.extend(comparison.findings(report));
        let Some((bench, Bench { total, timeline, server_usage, .. })) =
            report.bench.as_mut().zip(earlier.bench.clone())
        else {
            return;
        };
        let earlier = Box::new(Bench { total, timeline, server_usage, ..Bench::default() });
        bench.against = Some(Self { file: file.to_owned(), comparison, earlier });
    }

    pub(super) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let changes = self.comparison.figures.iter_mut();
        changes.flat_map(|change| change.subject.iter_mut().chain([&mut change.name])).chain([&mut self.file])
    }
}

/// As in `20%` or `0.2`.
pub fn tolerance(text: &str) -> Result<f64, String> {
    let share = match text.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse().ok().map(|percent: f64| percent / 100.0),
        None => text.trim().parse().ok().filter(|share| *share < 1.0),
    };
    share
        .filter(|share| (0.0..=100.0).contains(share))
        .ok_or_else(|| "expected a share, such as 20%".to_owned())
}
