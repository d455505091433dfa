//! A print on stdout is put down to the call in flight, which may have had nothing to do with it.

use std::collections::HashSet;

use super::Occurrence;
use crate::judge::{
    Violation,
    monitors::framing::{STDOUT, STDOUT_ONLY_MESSAGES},
};

/// Enough of a line to know it again, whatever values it goes on to quote.
const TELLING_LETTERS: usize = 20;

/// A line that also came while no call ran is a timer's or the start-up's. Blaming the calls that it
/// happened to meet would give other subjects, and so other fingerprints, in each run.
pub fn disown_background_prints(occurrences: &mut [Occurrence]) {
    let all = occurrences.iter_mut().map(|seen| &mut seen.violation);
    let (background, in_calls): (Vec<_>, Vec<_>) = all
        .filter(|violation| violation.requirement == STDOUT_ONLY_MESSAGES)
        .partition(|violation| violation.subject == STDOUT);
    let known: HashSet<Vec<u8>> = background.iter().map(|violation| letters(violation)).collect();
    for violation in in_calls {
        if known.contains(&letters(violation)) {
            STDOUT.clone_into(&mut violation.subject);
            violation.is_general = false;
        }
    }
}

fn letters(violation: &Violation) -> Vec<u8> {
    let frame = violation.entries.last().and_then(|entry| entry.event.frame());
    let bytes = frame.map_or(&[][..], |frame| &frame.bytes);
    bytes.iter().copied().filter(u8::is_ascii_alphabetic).take(TELLING_LETTERS).collect()
}
