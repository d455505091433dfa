//! The limits on a number, a length or a count, whichever keywords spell them.

use serde_json::{Value, json};

use super::arms::Arm;

/// zod puts this bound on every integer, since JavaScript holds none beyond it. It is no real limit.
const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;
const MAX_EXAMPLE_LENGTH: f64 = 1_000.0;

/// A limit of the second arm, which a value of the first may be beyond.
pub(super) struct Tighter {
    pub keyword: &'static str,
    pub limit: Value,
    /// Numbers, or lengths, that are just beyond it.
    pub beyond: Vec<f64>,
}

struct Bound {
    keyword: &'static str,
    written: Value,
    /// Multiplied by the direction, so that more is always looser.
    reach: f64,
    is_reached: bool,
}

pub(super) fn tighter(wide: &Arm, narrow: &Arm) -> Vec<Tighter> {
    let mut found = Vec::new();
    for (direction, keywords) in keywords(wide.kind) {
        let is_whole = wide.kind != "number";
        let Some(limit) = bound(narrow, direction, keywords, is_whole) else { continue };
        let had = bound(wide, direction, keywords, is_whole);
        let is_count = !matches!(wide.kind, "number" | "integer");
        let says_nothing = is_count && direction < 0.0 && limit.reach >= 0.0;
        let is_within = |had: &Bound| (had.reach, had.is_reached) <= (limit.reach, limit.is_reached);
        if !says_nothing && !had.as_ref().is_some_and(is_within) {
            let middle = had.map(|had| had.reach / 2.0 + limit.reach / 2.0);
            let beyond = [limit.reach, limit.reach + 1.0]
                .into_iter()
                .chain(middle)
                .map(|reach| reach * direction + 0.0);
            found.push(Tighter { keyword: limit.keyword, limit: limit.written, beyond: beyond.collect() });
        }
    }
    found
}

/// Values of the same type as `sample`, one for each of the numbers or lengths.
pub(super) fn examples(sample: &Value, numbers: &[f64]) -> Vec<Value> {
    let example = |number: &f64| {
        let length = (0.0..=MAX_EXAMPLE_LENGTH).contains(number).then_some(*number as usize);
        match sample {
            Value::Number(_) if number.fract() == 0.0 => Some(json!(*number as i64)),
            Value::Number(_) => Some(json!(number)),
            Value::String(_) => Some("x".repeat(length?).into()),
            Value::Array(items) => Some(items.iter().cycle().take(length?).cloned().collect()),
            _ => Some(sample.clone()),
        }
    };
    numbers.iter().filter_map(example).collect()
}

/// For the lower and the upper end: the direction, and the keywords.
fn keywords(kind: &str) -> [(f64, &'static [&'static str]); 2] {
    let [lower, upper]: [&[&str]; 2] = match kind {
        "number" | "integer" => [&["minimum", "exclusiveMinimum"], &["maximum", "exclusiveMaximum"]],
        "string" => [&["minLength"], &["maxLength"]],
        "array" => [&["minItems"], &["maxItems"]],
        _ => [&["minProperties"], &["maxProperties"]],
    };
    [(-1.0, lower), (1.0, upper)]
}

/// The tightest one at one end. For whole numbers, it is the last that is allowed.
fn bound(arm: &Arm, direction: f64, keywords: &[&'static str], is_whole: bool) -> Option<Bound> {
    let mut bounds = Vec::new();
    for part in &arm.parts {
        // Draft 4 has a flag beside the limit.
        let is_flagged = keywords.get(1).is_some_and(|flag| part.get(*flag) == Some(&Value::Bool(true)));
        for (position, &keyword) in keywords.iter().enumerate() {
            let Some(written) = part.get(keyword) else { continue };
            let Some(reach) = written.as_f64().map(|limit| limit * direction) else { continue };
            let is_reached = position == 0 && !is_flagged;
            let (reach, is_reached) = match (is_whole, is_reached) {
                (true, true) => (reach.floor(), true),
                (true, false) => (reach.ceil() - 1.0, true),
                (false, _) => (reach, is_reached),
            };
            if reach < MAX_SAFE_INTEGER {
                bounds.push(Bound { keyword, written: written.clone(), reach, is_reached });
            }
        }
    }
    bounds.into_iter().reduce(|one, other| {
        if (other.reach, other.is_reached) < (one.reach, one.is_reached) { other } else { one }
    })
}
