//! Turns the bytes of a message into a line of evidence.

use std::ops::Range;

use super::model::Line;
use crate::{redact::Secrets, spec::Role};

const MAX_BYTES: usize = 600;
/// How much is kept before a member that is far into a long message.
const LEAD_BYTES: usize = 200;

impl Line {
    /// `bytes` without secrets, clipped around the part at `mark`.
    pub fn of_bytes(
        from: Option<Role>,
        bytes: &[u8],
        offending: bool,
        mark: Option<Range<usize>>,
        secrets: &Secrets,
    ) -> Self {
        let (bytes, mark) = secrets.mask_marked(bytes, mark);
        let Range { start, end } = window(&bytes, mark.as_ref());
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
        Self { from, text, offending, mark: shown }
    }
}

fn window(bytes: &[u8], mark: Option<&Range<usize>>) -> Range<usize> {
    let start =
        mark.filter(|mark| mark.end > MAX_BYTES).map_or(0, |mark| mark.start.saturating_sub(LEAD_BYTES));
    let start = start.min(bytes.len().saturating_sub(MAX_BYTES));
    let character_start = |at: usize| {
        let continues = |at: &usize| bytes.get(*at).is_some_and(|byte| byte & 0xC0 == 0x80);
        (at.saturating_sub(3)..=at).rev().find(|at| !continues(at)).unwrap_or(at)
    };
    character_start(start)..character_start(bytes.len().min(start + MAX_BYTES))
}

fn readable(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}
