//! Text that differs from one run to the next, and the `<like>` and `<digest>` patterns that allow for it.

use std::{borrow::Cow, sync::LazyLock, time::UNIX_EPOCH};

use regex::{Captures, Regex};
use sha2::{Digest, Sha256};

use super::ids;
use crate::patterns::regex;

pub const ID: &str = "<id>";
pub const SECRET: &str = "<secret>";
pub const ANY_TEXT: &str = "<...>";
const UUID: &str = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}";
const DAY_SECONDS: f64 = 86_400.0;

static UUIDS: LazyLock<Regex> = LazyLock::new(|| regex(UUID));
static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    let clock = r"[0-9]{1,2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?(?:\s?[AP]M)?(?:Z|[+-][0-9]{2}:?[0-9]{2})?";
    let dates = [
        "[0-9]{4}-[0-9]{2}-[0-9]{2}[T ]",
        "[0-9]{1,2}/[0-9]{1,2}/[0-9]{4},? ",
        "[A-Z][a-z]{2}, [0-9]{2} [A-Z][a-z]{2} [0-9]{4} ",
        "[A-Z][a-z]{2} [A-Z][a-z]{2} [0-9]{2} [0-9]{4} ",
        r"(?-u:\b)",
    ];
    let epoch = r"(?-u:\b)[12][0-9]{9}(?:[0-9]{3})?(?:\.[0-9]+)?(?-u:\b)";
    regex(&format!("(?<uuid>{UUID})|(?:{}){clock}|(?<epoch>{epoch})", dates.join("|")))
});

pub fn uuids(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    UUIDS.find_iter(text)
}

/// The UUIDs and times in `text`.
pub fn pieces(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    VOLATILE.captures_iter(text).filter(is_volatile).map(|found| found.get_match())
}

/// Whether `number` is the present day, in seconds or milliseconds since 1970.
pub fn is_now(number: f64) -> bool {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    [number, number / 1_000.0].iter().any(|seconds| (seconds - now).abs() < DAY_SECONDS)
}

fn is_volatile(found: &Captures) -> bool {
    found.name("epoch").is_none_or(|epoch| epoch.as_str().parse().is_ok_and(is_now))
}

/// `text` with `<uuid>` and `<time>` in place of each.
pub fn generalized(text: &str) -> Cow<'_, str> {
    VOLATILE.replace_all(text, |found: &Captures| match found.name("uuid") {
        Some(_) => "<uuid>".to_owned(),
        None if is_volatile(found) => "<time>".to_owned(),
        None => found[0].to_owned(),
    })
}

pub fn is_like(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (generalized(pattern), generalized(text));
    if pattern.contains(ID) {
        return is_like_with_ids(&pattern, &text);
    }
    let mut parts = pattern.split(SECRET).flat_map(|part| part.split(ANY_TEXT)).peekable();
    let Some(mut rest) = text.strip_prefix(parts.next().unwrap_or_default()) else { return false };
    while let Some(part) = parts.next() {
        match rest.split_once(part) {
            _ if parts.peek().is_none() => return rest.ends_with(part),
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    rest.is_empty()
}

fn is_like_with_ids(pattern: &str, text: &str) -> bool {
    // An id may read like a time, and the text itself may say `<id>`.
    let id = format!("(?:{}|<time>|<uuid>|{ID})+", ids::CHARACTER);
    let source =
        regex::escape(&pattern.replace(ANY_TEXT, SECRET)).replace(SECRET, "(?s:.*)").replace(ID, &id);
    Regex::new(&format!("^{source}$")).is_ok_and(|regex| regex.is_match(text))
}

pub fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(generalized(text).as_bytes()))
}
