//! The example in an argument's description, which is where most authors put it.

use std::sync::LazyLock;

use regex::Regex;

/// With no dot, slash or `@`, it is not an address or a path, which a tool might go to.
static EXAMPLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)(?:e\.g\.?|example|such as)[,:]? ?["'`]([a-z0-9][a-z0-9 :_+-]{0,39})["'`]"#)
        .expect("a valid pattern")
});
static DATE_OR_TIME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{1,2}:[0-9]{2})[0-9 :TZ+-]*$").expect("a valid pattern")
});

pub(super) fn example(description: &str) -> Option<&str> {
    Some(EXAMPLE.captures(description)?.get(1)?.as_str())
}

pub(super) fn is_date_or_time(text: &str) -> bool {
    DATE_OR_TIME.is_match(text)
}
