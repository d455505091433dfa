//! A bound on one figure, as in `p99<50ms`.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Bench, units};
use crate::redact::text::whole;

const EXAMPLES: &str = "write it as in 'p99<50ms', 'max<2s', 'error_rate<1%', 'errors<=0', 'throughput>500', 'memory_growth<50MiB' or 'TOOL.p99<20ms'";

/// A bound on one figure, as in `p99<50ms`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
pub struct Threshold {
    text: String,
    /// The tool, step or flow that it is on; `None` for the whole load.
    scope: Option<String>,
    metric: Metric,
    comparison: Operator,
    bound: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Metric {
    /// This percentile of the latency, in milliseconds.
    Latency(f64),
    ErrorRate,
    Errors,
    Throughput,
    /// In MiB.
    MemoryGrowth,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Below,
    AtMost,
    Exactly,
    AtLeast,
    Above,
}

impl Threshold {
    /// The figure's name, as in `p99`.
    pub fn name(&self) -> String {
        match self.metric {
            Metric::Latency(100.0) => "max".to_owned(),
            Metric::Latency(percent) => format!("p{percent}"),
            Metric::ErrorRate => "error-rate".to_owned(),
            Metric::Errors => "errors".to_owned(),
            Metric::Throughput => "throughput".to_owned(),
            Metric::MemoryGrowth => "memory-growth".to_owned(),
        }
    }

    pub fn scope(&self) -> Option<&str> {
        self.scope.as_deref()
    }

    /// Whether it has a say on the kind of request with this label.
    pub fn covers(&self, label: &str, bench: &Bench) -> bool {
        self.scope().is_none_or(|name| match bench.flow(name) {
            Some(flow) => flow.steps.iter().any(|step| step == label),
            None => bench.is_named(label, name),
        })
    }

    pub fn is_on_memory(&self) -> bool {
        self.metric == Metric::MemoryGrowth
    }

    pub fn is_on_errors(&self) -> bool {
        matches!(self.metric, Metric::ErrorRate | Metric::Errors)
    }

    /// Whether it lets more than this share of the requests fail. A count of errors may be any share.
    pub fn allows_errors_above(&self, share: f64) -> bool {
        let is_ceiling = !matches!(self.comparison, Operator::AtLeast | Operator::Above);
        match self.metric {
            Metric::ErrorRate => !is_ceiling || self.bound > share,
            Metric::Errors => true,
            Metric::Latency(_) | Metric::Throughput | Metric::MemoryGrowth => false,
        }
    }

    pub fn is_on_throughput(&self) -> bool {
        self.metric == Metric::Throughput
    }

    pub fn measure(&self, bench: &Bench) -> Option<f64> {
        let figures =
            self.scope().map_or_else(|| Some(bench.total.clone()), |name| bench.figures_of(name))?;
        match self.metric {
            Metric::MemoryGrowth => bench.memory_growth_mib,
            Metric::Latency(percent) => figures.latency(percent),
            Metric::ErrorRate => figures.error_rate(),
            Metric::Errors => (figures.requests > 0).then_some(figures.errors as f64),
            Metric::Throughput => Some(figures.throughput_rps),
        }
    }

    /// Without a figure, nothing shows that it holds.
    pub fn holds(&self, bench: &Bench) -> bool {
        self.measure(bench).is_some_and(|measured| match self.comparison {
            Operator::Below => measured < self.bound,
            Operator::AtMost => measured <= self.bound,
            Operator::Exactly => measured == self.bound,
            Operator::AtLeast => measured >= self.bound,
            Operator::Above => measured > self.bound,
        })
    }

    /// How many times worse than the bound the figure is.
    pub fn missed_by(&self, bench: &Bench) -> Option<f64> {
        let scaled = |value: f64| match self.metric {
            Metric::ErrorRate => odds(value),
            Metric::Errors | Metric::MemoryGrowth => value.max(1.0),
            Metric::Latency(_) | Metric::Throughput => value.max(1e-3),
        };
        let ratio = scaled(self.measure(bench)?) / scaled(self.bound);
        Some(ratio.max(1.0 / ratio))
    }

    /// A value of this threshold's figure, with its unit.
    pub fn shown(&self, measured: Option<f64>) -> String {
        match (self.metric, measured) {
            (_, None) => "not measured".to_owned(),
            (Metric::Latency(_), _) => units::time(measured),
            (Metric::ErrorRate, Some(rate)) => units::percent(rate),
            (Metric::Errors, Some(count)) => whole(count as u64),
            (Metric::Throughput, Some(rate)) => units::rate(rate),
            (Metric::MemoryGrowth, Some(growth)) => units::memory(growth),
        }
    }
}

/// Failures for each success. Unlike a share, this goes on growing between 60% and 99%.
pub(super) fn odds(share: f64) -> f64 {
    let share = share.clamp(1e-4, 1.0 - 1e-4);
    share / (1.0 - share)
}

impl FromStr for Threshold {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let (scope, rest) = split_scope(typed);
        let text: String = rest.to_lowercase().split_whitespace().collect();
        let signs = [
            ("<=", Operator::AtMost),
            (">=", Operator::AtLeast),
            ("==", Operator::Exactly),
            ("<", Operator::Below),
            (">", Operator::Above),
            ("=", Operator::Exactly),
        ];
        let split =
            signs.into_iter().find_map(|(sign, comparison)| Some((text.split_once(sign)?, comparison)));
        let ((name, bound), comparison) = split.ok_or_else(|| {
            format!("it has no < or >, which a shell takes away unless it is quoted; {EXAMPLES}")
        })?;
        let (digits, unit) =
            bound.split_at(bound.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(bound.len()));
        let number = digits.parse().ok().filter(|number: &f64| number.is_finite());
        let number = number.ok_or_else(|| format!("`{bound}` is no bound; {EXAMPLES}"))?;
        let (metric, bound) =
            match (metric(name).ok_or_else(|| format!("`{name}` is no figure; {EXAMPLES}"))?, unit) {
                (latency @ Metric::Latency(_), "us" | "µs") => (latency, number / 1e3),
                (latency @ Metric::Latency(_), "ms") => (latency, number),
                (latency @ Metric::Latency(_), "s") => (latency, number * 1e3),
                (Metric::Latency(_), _) => {
                    return Err(format!("a time needs the unit us, ms or s, as in '{name}<50ms'"));
                }
                (Metric::ErrorRate | Metric::Errors, "%") if number <= 100.0 => {
                    (Metric::ErrorRate, number / 100.0)
                }
                (Metric::ErrorRate, "") if number < 1.0 => (Metric::ErrorRate, number),
                (Metric::Errors, "") if number.fract() == 0.0 => (Metric::Errors, number),
                (Metric::ErrorRate | Metric::Errors, _) => {
                    return Err(
                        "write a share as 'error_rate<1%' or 'error_rate<0.01', and a count as 'errors<5'"
                            .to_owned(),
                    );
                }
                (Metric::Throughput, "" | "/s" | "rps") => (Metric::Throughput, number),
                (Metric::MemoryGrowth, _) if scope.is_some() => {
                    return Err("memory is the whole server's, as in 'memory_growth<50MiB'".to_owned());
                }
                (Metric::MemoryGrowth, unit) => (Metric::MemoryGrowth, number * mebibytes(unit)?),
                (Metric::Throughput, _) => {
                    return Err("throughput is per second, as in 'throughput>500'".to_owned());
                }
            };
        if comparison == Operator::Exactly && !matches!(metric, Metric::ErrorRate | Metric::Errors) {
            return Err(format!("only errors can be held to an exact value; {EXAMPLES}"));
        }
        // The case of a unit such as MiB is worth keeping.
        let text = if metric == Metric::MemoryGrowth { rest.split_whitespace().collect() } else { text };
        let text = scope.map_or(text.clone(), |scope| format!("{scope}.{text}"));
        Ok(Self { text, scope: scope.map(str::to_owned), metric, comparison, bound })
    }
}

/// Parts `notes.get.p99.9<5ms` into `notes.get` and the rest. Names have dots, and so do percentiles.
fn split_scope(typed: &str) -> (Option<&str>, &str) {
    let names = &typed[..typed.find(['<', '>', '=']).unwrap_or(typed.len())];
    let is_figure = |name: &str| metric(&name.trim().to_lowercase()).is_some();
    match names.match_indices('.').find(|(dot, _)| is_figure(&names[dot + 1..])) {
        Some((dot, _)) if !is_figure(names) => (Some(typed[..dot].trim()), &typed[dot + 1..]),
        _ => (None, typed),
    }
}

/// How many MiB one of `unit` is.
fn mebibytes(unit: &str) -> Result<f64, String> {
    let bytes = match unit {
        "kib" => f64::from(1 << 10),
        "mib" => f64::from(1 << 20),
        "gib" => f64::from(1 << 30),
        "kb" => 1e3,
        "mb" => 1e6,
        "gb" => 1e9,
        _ => return Err("memory needs a unit such as MiB, as in 'memory_growth<50MiB'".to_owned()),
    };
    Ok(bytes / f64::from(1 << 20))
}

fn metric(name: &str) -> Option<Metric> {
    Some(match name.replace('-', "_").as_str() {
        "max" => Metric::Latency(100.0),
        "p999" => Metric::Latency(99.9),
        "p9999" => Metric::Latency(99.99),
        "error_rate" => Metric::ErrorRate,
        "errors" => Metric::Errors,
        "memory_growth" => Metric::MemoryGrowth,
        "throughput" | "throughput_rps" | "rps" => Metric::Throughput,
        other => Metric::Latency(
            other.strip_prefix('p')?.parse().ok().filter(|percent| *percent > 0.0 && *percent <= 100.0)?,
        ),
    })
}

impl fmt::Display for Threshold {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl From<Threshold> for String {
    fn from(threshold: Threshold) -> Self {
        threshold.text
    }
}

impl TryFrom<String> for Threshold {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map_err(|cause| format!("the threshold `{text}`: {cause}"))
    }
}
