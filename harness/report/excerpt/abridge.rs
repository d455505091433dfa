//! Shortens a message and keeps its structure: the way to the marked member stays, and what is far from it goes.

use std::ops::Range;

use super::{
    character_start,
    tree::{self, Node},
};
use crate::redact::Rewrite;

const GAP: &str = "…";
/// Nothing is gained by shortening a value of this many bytes.
const SHORT: usize = 40;

/// How much is kept of what is not on the way to the mark.
#[derive(Clone, Copy)]
struct Limits {
    /// Bytes of a string.
    text: usize,
    /// Members of an object.
    members: usize,
    /// Items of an array.
    items: usize,
    /// Levels of nesting.
    depth: usize,
}

/// From the most generous.
const LIMITS: [Limits; 7] = [
    Limits { text: 1_500, members: 50, items: 20, depth: 8 },
    Limits { text: 400, members: 20, items: 5, depth: 5 },
    Limits { text: 240, members: 12, items: 2, depth: 4 },
    Limits { text: 200, members: 12, items: 1, depth: 3 },
    Limits { text: 80, members: 12, items: 1, depth: 2 },
    Limits { text: 60, members: 8, items: 1, depth: 0 },
    Limits { text: 30, members: 4, items: 1, depth: 0 },
];

/// `bytes` within `budget`, or as near to it as their structure allows, and `mark` moved along.
pub fn abridge(bytes: &[u8], mark: Option<Range<usize>>, budget: usize) -> (Vec<u8>, Option<Range<usize>>) {
    let root = if bytes.len() > budget { tree::parse(bytes) } else { None };
    let Some(root) = root else { return (bytes.to_vec(), mark) };
    let mut shorter = (Vec::new(), None);
    for limits in LIMITS {
        let rewrite = Rewrite::new(bytes, mark.clone());
        let mut pass = Pass { bytes, mark: mark.as_ref().map(|mark| mark.start), limits, rewrite };
        pass.shorten(&root, limits.depth + 1);
        shorter = pass.rewrite.finish();
        if shorter.0.len() <= budget {
            break;
        }
    }
    shorter
}

struct Pass<'a> {
    bytes: &'a [u8],
    mark: Option<usize>,
    limits: Limits,
    rewrite: Rewrite<'a>,
}

impl Pass<'_> {
    fn leads_to_mark(&self, node: &Node) -> bool {
        self.mark.is_some_and(|mark| node.span.contains(&mark))
    }

    /// `depth` is how many levels may be shown, that of `node` included.
    fn shorten(&mut self, node: &Node, depth: usize) {
        if node.span.end - node.value <= SHORT {
            return;
        }
        if node.children.is_empty() {
            return self.shorten_text(node);
        }
        let depth = if self.leads_to_mark(node) { self.limits.depth + 1 } else { depth };
        let holds_mark = node.children.iter().any(|child| self.leads_to_mark(child));
        let kept = match self.bytes[node.value] {
            _ if depth == 0 => 0,
            b'[' if holds_mark => self.limits.items - 1,
            b'[' => self.limits.items,
            _ => self.limits.members,
        };
        let mut gap: Option<Range<usize>> = None;
        for (index, child) in node.children.iter().enumerate() {
            if index < kept || self.leads_to_mark(child) {
                self.leave_out(gap.take());
                self.shorten(child, depth - 1);
            } else {
                gap.get_or_insert(child.span.clone()).end = child.span.end;
            }
        }
        self.leave_out(gap);
    }

    fn shorten_text(&mut self, node: &Node) {
        let end = node.span.end - usize::from(self.bytes[node.span.end - 1] == b'"');
        if end - node.value > self.limits.text + GAP.len() {
            self.leave_out(Some(character_start(self.bytes, node.value + self.limits.text)..end));
        }
    }

    fn leave_out(&mut self, gap: Option<Range<usize>>) {
        if let Some(gap) = gap {
            self.rewrite.replace(gap, GAP);
        }
    }
}
