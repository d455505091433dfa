//! A peer's regular expressions, as ECMA-262 defines them.
//!
//! The engine backtracks and cannot be interrupted, so it runs on a thread that we may stop waiting for.

use std::{
    collections::HashSet,
    sync::{LazyLock, Mutex, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use regex::Regex;

use crate::patterns::regex;

const TIME_LIMIT: Duration = Duration::from_secs(1);
/// Each may keep a core busy until the process ends.
const MAX_ABANDONED: usize = 3;
/// Bounds the engine's memory: see `stack_entries`.
const MAX_STACK_ENTRIES: usize = 20_000_000;
const MAX_PATTERN_BYTES: usize = 100_000;
/// The engine's compiler recurses. Only the pages that it touches are paid for.
const STACK_BYTES: usize = 256 << 20;

/// The patterns that ran out of time, with their threads.
static ABANDONED: Mutex<Vec<(String, JoinHandle<()>)>> = Mutex::new(Vec::new());

/// `None` if `pattern` cannot be compiled, or costs too much.
pub fn is_match(pattern: &str, text: &str) -> Option<bool> {
    matching(pattern, HashSet::from([text.to_owned()])).map(|matched| !matched.is_empty())
}

/// Those of `texts` in which `pattern` is found. `None` if it cannot be compiled, or costs too much.
pub fn matching(pattern: &str, mut texts: HashSet<String>) -> Option<HashSet<String>> {
    let longest = texts.iter().map(String::len).max().unwrap_or(0);
    if pattern.len() > MAX_PATTERN_BYTES || stack_entries(pattern, longest) > MAX_STACK_ENTRIES {
        return None;
    }
    {
        let mut abandoned = ABANDONED.lock().ok()?;
        abandoned.retain(|(_, thread)| !thread.is_finished());
        if abandoned.len() >= MAX_ABANDONED || abandoned.iter().any(|(slow, _)| slow == pattern) {
            return None;
        }
    }
    let (sender, receiver) = mpsc::channel();
    let source = pattern.to_owned();
    let work = move || {
        if let Some(compiled) = compile(&source) {
            texts.retain(|text| compiled.find(text).is_some());
            _ = sender.send(texts);
        }
    };
    let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn(work).ok()?;
    let outcome = receiver.recv_timeout(TIME_LIMIT);
    if outcome == Err(mpsc::RecvTimeoutError::Timeout) {
        ABANDONED.lock().ok()?.push((pattern.to_owned(), thread));
    }
    outcome.ok()
}

/// JSON Schema asks for the `u` flag, which forbids needless escapes such as `\<`. Without the flag
/// these are the character itself; but so are `\Z` and `\p`, which their author meant otherwise.
fn compile(pattern: &str) -> Option<regress::Regex> {
    static OTHER_DIALECT: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(^|[^\\])(\\\\)*\\([A-Za-z&&[^bBcdDfknrsStuvwWx]]|[ux]\{)|\[:\w+:\]|\{,\d+\}")
    });
    match regress::Regex::with_flags(pattern, "u") {
        Ok(compiled) => Some(compiled),
        Err(_) if OTHER_DIALECT.is_match(pattern) => None,
        Err(_) => regress::Regex::new(pattern).ok(),
    }
}

/// At most this many positions are saved to backtrack to. A group or back reference that must repeat
/// saves them each time, even where it matches nothing, as in `(a?){1000000000}`.
fn stack_entries(pattern: &str, text_bytes: usize) -> usize {
    static REPEATED: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:[)>]|\\[0-9]+)\{([0-9]+)"));
    let counts = REPEATED.captures_iter(pattern).map(|found| found[1].parse().unwrap_or(usize::MAX).max(1));
    counts.chain([pattern.len(), text_bytes + 1]).fold(1, usize::saturating_mul)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_ecma_262_says() {
        for (pattern, text, is_found) in [
            (r"\bfoo\b", "éfoo", true),
            (r"^\<a\>$", "<a>", true),
            (r"^\<a\>$", "a", false),
            (r"^[^]*$", "a\nb", true),
            (r"[]", "a", false),
            (r"^.$", "\r", false),
            (r"^.$", "😀", true),
            (r"^\d$", "٣", false),
            (r"^\s$", "\u{feff}", true),
            (r"^\p{L}+$", "éa", true),
            (r"^[a&&b]$", "&", true),
            (r"^(?:(a)|b)\1$", "b", true),
            (r"(?<=a+)b", "aab", true),
            (r"^a$", "a\n", false),
        ] {
            assert_eq!(is_match(pattern, text), Some(is_found), "{pattern} on {text:?}");
        }
    }

    #[test]
    fn a_pattern_of_another_dialect_or_without_bounds_has_no_answer() {
        for pattern in
            ["(", r"(?P<x>a)", r"\Aa\Z", r"^\p{L}\<$", "^[[:alpha:]]$", "^a{,3}$", "(a?){1000000000}"]
        {
            assert_eq!(is_match(pattern, "a"), None, "{pattern}");
        }
    }
}
