//! Numbers as a report shows them.

use super::ErrorKind;
use crate::redact::text::whole;

/// With three significant digits, or all those before the point.
pub fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        ..0.9995 => format!("{value:.3}"),
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ => whole(value.round() as u64),
    }
}

pub fn time(milliseconds: Option<f64>) -> String {
    match milliseconds {
        None => "-".to_owned(),
        Some(time) if time >= 999.5 => format!("{} s", number(time / 1e3)),
        Some(time) => format!("{} ms", number(time)),
    }
}

/// With two significant digits, for what is only roughly known.
pub fn short(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        size @ ..9.95 => format!("{value:.*}", (1.0 - (size * 1.005).log10().floor()) as usize),
        _ if value < 0.0 => format!("-{}", short(-value)),
        _ => whole(value.round() as u64),
    }
}

pub fn memory(mebibytes: f64) -> String {
    if mebibytes != 0.0 && mebibytes.abs() < 0.1 {
        format!("{} KiB", short(mebibytes * 1024.0))
    } else {
        format!("{} MiB", short(mebibytes))
    }
}

pub fn rate(per_second: f64) -> String {
    format!("{}/s", number(per_second))
}

pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 1e-5 { "<0.001%".to_owned() } else { format!("{}%", number(share * 100.0)) }
}

/// As in "3 timeout, 1 disconnect".
pub fn kinds<'a>(counts: impl IntoIterator<Item = (&'a ErrorKind, &'a u64)>) -> String {
    let counts = counts.into_iter().map(|(kind, count)| format!("{} {}", whole(*count), kind.as_str()));
    counts.collect::<Vec<_>>().join(", ")
}
