//! Turns the bytes of a message into a line of evidence, and shows the part of it that matters.

mod abridge;
mod envelope;
mod rows;
mod stderr;
mod tree;

use std::ops::Range;

use abridge::abridge;
pub use rows::Row;
pub use stderr::brief_stderr;

use super::model::Line;
use crate::{redact::Secrets, spec::Role};

/// What a report stores of a message, and what it shows without `--verbose`.
const STORED_BYTES: usize = 2_000;
const BRIEF_BYTES: usize = 400;
/// What is kept of a text that has no structure to shorten it by.
const WINDOW_BYTES: usize = 600;
/// How much is kept before a member that is far into a long message.
const LEAD_BYTES: usize = 200;

impl Line {
    /// `bytes` without secrets, shortened around the part at `mark`.
    pub fn of_bytes(
        from: Option<Role>,
        bytes: &[u8],
        offending: bool,
        mark: Option<Range<usize>>,
        secrets: &Secrets,
    ) -> Self {
        let (bytes, mark) = secrets.mask_marked(bytes, mark);
        let (bytes, mark) = abridge(&bytes, mark, STORED_BYTES);
        let is_whole = bytes.len() <= STORED_BYTES
            && tree::parse(&bytes).is_some_and(|root| root.span.len() > bytes.len() / 2);
        let Range { start, end } = if is_whole { 0..bytes.len() } else { window(&bytes, mark.as_ref()) };
        let mut text = if start > 0 { format!("[{start} bytes left out]…") } else { String::new() };
        let mut append = |range: Range<usize>| {
            text += &readable(&bytes[range]);
            text.len()
        };
        let mark = mark.map(|mark| mark.start..mark.end.min(end));
        let shown = mark.clone().map(|mark| (append(start..mark.start), append(mark)));
        append(mark.map_or(start, |mark| mark.end)..end);
        if end < bytes.len() {
            text += &format!("…[{} bytes left out]", bytes.len() - end);
        }
        Self { from, text, offending, mark: shown, routine: false }
    }

    /// The line without what is far from its mark.
    pub(super) fn brief(&self) -> Self {
        let (bytes, mark) = envelope::fold(self.text.as_bytes(), self.marked_range());
        let (bytes, mark) = abridge(&bytes, mark, BRIEF_BYTES);
        let text = String::from_utf8_lossy(&bytes).into_owned();
        Self { text, mark: mark.map(|mark| (mark.start, mark.end)), ..*self }
    }
}

fn window(bytes: &[u8], mark: Option<&Range<usize>>) -> Range<usize> {
    let start =
        mark.filter(|mark| mark.end > WINDOW_BYTES).map_or(0, |mark| mark.start.saturating_sub(LEAD_BYTES));
    let start = start.min(bytes.len().saturating_sub(WINDOW_BYTES));
    character_start(bytes, start)..character_start(bytes, bytes.len().min(start + WINDOW_BYTES))
}

fn character_start(bytes: &[u8], at: usize) -> usize {
    let continues = |at: &usize| bytes.get(*at).is_some_and(|byte| byte & 0xC0 == 0x80);
    (at.saturating_sub(3)..=at).rev().find(|at| !continues(at)).unwrap_or(at)
}

fn readable(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}
