//! Replaces parts of a text, and follows a marked range through the changes.

use std::ops::Range;

pub struct Rewrite<'a> {
    source: &'a [u8],
    mark: Option<Range<usize>>,
    written: Vec<u8>,
    /// How much of `source` is in `written`.
    copied: usize,
    moved_mark: Option<Range<usize>>,
}

impl<'a> Rewrite<'a> {
    pub fn new(source: &'a [u8], mark: Option<Range<usize>>) -> Self {
        Self { source, moved_mark: mark.clone(), mark, written: Vec::new(), copied: 0 }
    }

    /// Ranges must come in order, and not overlap.
    pub fn replace(&mut self, range: Range<usize>, replacement: &str) {
        self.written.extend(&self.source[self.copied..range.start]);
        let start = self.written.len();
        self.written.extend(replacement.bytes());
        self.copied = range.end;
        let (Some(mark), Some(moved)) = (&self.mark, &mut self.moved_mark) else { return };
        if mark.start >= range.start {
            moved.start = mark.start.checked_sub(range.end).map_or(start, |past| self.written.len() + past);
        }
        if mark.end > range.start {
            moved.end = self.written.len() + mark.end.saturating_sub(range.end);
        }
    }

    pub fn finish(mut self) -> (Vec<u8>, Option<Range<usize>>) {
        self.written.extend(&self.source[self.copied..]);
        (self.written, self.moved_mark)
    }
}
