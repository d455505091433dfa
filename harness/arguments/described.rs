//! The example in an argument's description, which is where most authors put it.

use std::sync::LazyLock;

use regex::Regex;

use super::names::words;
use crate::patterns::regex;

/// They say how a thing is done, and not to what.
#[rustfmt::skip]
const SETTINGS: [&str; 11] =
    ["algorithm", "color", "encoding", "format", "language", "method", "operation", "strategy", "style", "type", "unit"];

/// With no dot, slash or `@`, it is not an address or a path, which a tool might go to.
static EXAMPLE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?i)(?:e\.g\.?|example|such as|default(?: is|s to)?)[,:]? ?["'`](#?[a-z0-9][a-z0-9 :_+-]{0,39})["'`]"#,
    )
});
/// As in "Target format: hex, rgb or hsl" and "Operation (mean, median, etc.)". A counted Unicode class would be slow to compile.
static CHOICES: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?:: |\(|one of )["'`]?([A-Za-z0-9_-]{1,20})["'`]?, ["'`]?[A-Za-z0-9_-]{1,20}["'`]?(?:[,.)]| or |$)"#,
    )
});
static DATE_OR_TIME: LazyLock<Regex> =
    LazyLock::new(|| regex("^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{1,2}:[0-9]{2})[0-9 :TZ+-]*$"));
static DURATION: LazyLock<Regex> =
    LazyLock::new(|| regex("^[0-9]{1,2} (?:second|minute|hour|day|week|month|year)s?$"));

/// A quoted example, or else the first of a list of choices.
pub(super) fn example(description: &str) -> Option<&str> {
    let found = EXAMPLE.captures(description).or_else(|| CHOICES.captures(description))?;
    Some(found.get(1)?.as_str())
}

pub(super) fn is_date_or_time(text: &str) -> bool {
    DATE_OR_TIME.is_match(text)
}

/// Whether `example`, as the value of `argument`, names nothing of the user's.
pub(super) fn is_setting(argument: &str, example: &str) -> bool {
    DURATION.is_match(example) || words(argument).last().is_some_and(|word| SETTINGS.contains(&word.as_str()))
}
