//! A histogram as a report stores it: every bucket, so that two can be added exactly.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `MICROSECONDS:COUNT` for each bucket that is not empty, apart by spaces. A bucket is named by its
/// highest value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
pub struct Distribution(BTreeMap<u64, u64>);

/// In milliseconds, to within 0.1% or 1 µs. Null when nothing was measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Percentiles {
    pub p50: Option<f64>,
    pub p90: Option<f64>,
    pub p99: Option<f64>,
    pub p999: Option<f64>,
    pub max: Option<f64>,
}

impl Percentiles {
    pub const LABELS: [&str; 5] = ["p50", "p90", "p99", "p99.9", "max"];

    pub fn of(percentile: impl Fn(f64) -> Option<f64>) -> Self {
        let [p50, p90, p99, p999, max] = [50.0, 90.0, 99.0, 99.9, 100.0].map(percentile);
        Self { p50, p90, p99, p999, max }
    }

    pub fn values(&self) -> [Option<f64>; 5] {
        [self.p50, self.p90, self.p99, self.p999, self.max]
    }
}

impl Distribution {
    pub fn count(&self) -> u64 {
        self.0.values().fold(0, |sum, count| sum.saturating_add(*count))
    }

    pub fn add(&mut self, other: &Self) {
        self.extend(other.0.iter().map(|(micros, count)| (*micros, *count)));
    }

    /// The least time, in milliseconds, within which `percent` of the requests ended.
    pub fn percentile(&self, percent: f64) -> Option<f64> {
        // In whole numbers, since 99.9% of 1,000 is a little over 999 in floating point.
        let millionths = (percent * 1e4).round() as u128;
        let rank = (u128::from(self.count()) * millionths).div_ceil(1_000_000).max(1);
        let mut seen = 0;
        let reaches_rank = |(_, count): &(&u64, &u64)| {
            seen += u128::from(**count);
            seen >= rank
        };
        self.0.iter().find(reaches_rank).map(|(micros, _)| *micros as f64 / 1e3)
    }

    pub fn percentiles(&self) -> Percentiles {
        Percentiles::of(|percent| self.percentile(percent))
    }
}

/// Takes microseconds with their counts.
impl Extend<(u64, u64)> for Distribution {
    fn extend<T: IntoIterator<Item = (u64, u64)>>(&mut self, buckets: T) {
        for (micros, count) in buckets {
            let sum = self.0.entry(micros).or_default();
            *sum = sum.saturating_add(count);
        }
    }
}

impl FromIterator<(u64, u64)> for Distribution {
    fn from_iter<T: IntoIterator<Item = (u64, u64)>>(buckets: T) -> Self {
        let mut distribution = Self::default();
        distribution.extend(buckets);
        distribution
    }
}

impl From<Distribution> for String {
    fn from(distribution: Distribution) -> Self {
        let buckets = distribution.0.iter().map(|(micros, count)| format!("{micros}:{count}"));
        buckets.collect::<Vec<_>>().join(" ")
    }
}

impl TryFrom<String> for Distribution {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bucket = |word: &str| {
            let (micros, count) = word.split_once(':')?;
            micros.parse().ok().zip(count.parse().ok())
        };
        text.split_whitespace()
            .map(bucket)
            .collect::<Option<_>>()
            .ok_or("a histogram is not MICROSECONDS:COUNT pairs")
    }
}
