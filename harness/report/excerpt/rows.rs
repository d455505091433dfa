//! Lays a line of evidence out in rows, indented by its nesting.

use std::ops::Range;

use super::tree::{self, Node};
use crate::{redact::text::visible, report::model::Line};

/// With the margin of a finding, a row fits 100 columns.
const WIDTH: usize = 86;
const MAX_INDENT: usize = 24;

pub struct Row<'a> {
    pub indent: usize,
    /// The text before the mark, within it, and after it.
    pub parts: [&'a str; 3],
}

impl Line {
    pub(in crate::report) fn rows(&self) -> Vec<Row<'_>> {
        let text = &self.text;
        // Where each row starts, and its indent.
        let mut starts = vec![(0, 0)];
        if let Some(root) = tree::parse(text.as_bytes()).filter(|_| width(text) > WIDTH) {
            split(text, &root, 0, &mut starts);
            if !text[root.span.end..].trim().is_empty() {
                starts.push((text.len() - text[root.span.end..].trim_start().len(), 0));
            }
        }
        let mark = self.marked_range().unwrap_or(text.len()..text.len());
        let mut rows = Vec::new();
        for (index, &(start, indent)) in starts.iter().enumerate() {
            let end = starts
                .get(index + 1)
                .map_or(text.len(), |(next, _)| start + text[start..*next].trim_end().len());
            for Range { start, end } in wrap(text, start..end, WIDTH - indent) {
                let [from, to] = [mark.start, mark.end].map(|at| at.clamp(start, end));
                rows.push(Row { indent, parts: [&text[start..from], &text[from..to], &text[to..end]] });
            }
        }
        rows
    }
}

/// Fills rows with the children of a node that does not fit one.
fn split(text: &str, node: &Node, indent: usize, starts: &mut Vec<(usize, usize)>) {
    let indent = MAX_INDENT.min(indent + 2);
    let mut follows_split = false;
    for (index, child) in node.children.iter().enumerate() {
        let fits = |(start, indent): (usize, usize)| indent + width(&text[start..child.span.end]) < WIDTH;
        let row = starts[starts.len() - 1];
        // A bracket gets no row of its own.
        let opens_row = index == 0 && row.0 == node.value && !fits((child.span.start, indent));
        if follows_split || !fits(row) && !opens_row {
            starts.push((child.span.start, indent));
        }
        follows_split = !fits(starts[starts.len() - 1]);
        if follows_split {
            split(text, child, indent, starts);
        }
    }
}

/// Breaks `range` into pieces of at most `columns`, after a space where there is one.
fn wrap(text: &str, range: Range<usize>, columns: usize) -> Vec<Range<usize>> {
    let mut pieces = Vec::new();
    let (mut start, mut used) = (range.start, 0);
    for (offset, character) in text[range.clone()].char_indices() {
        let at = range.start + offset;
        let needed = width(character.encode_utf8(&mut [0; 4]));
        // Closing brackets stay with what they close.
        let limit = if matches!(character, '}' | ']' | ',') { columns + 8 } else { columns };
        if used + needed > limit {
            let space = text[start..at].rfind(' ').filter(|space| *space > columns / 2);
            let end = space.map_or(at, |space| start + space + 1);
            pieces.push(start..start + text[start..end].trim_end_matches(' ').len());
            (start, used) = (end, width(&text[end..at]));
        }
        used += needed;
    }
    pieces.push(start..range.end);
    pieces
}

fn width(text: &str) -> usize {
    visible(text).chars().count()
}
