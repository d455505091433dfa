//! The nesting of a message. It need not be valid JSON: evidence has `<string>` for a value and `…` for a gap.

use std::ops::Range;

const MAX_DEPTH: usize = 64;

/// A value, with its name if it is a member.
pub struct Node {
    pub span: Range<usize>,
    /// Where the value begins.
    pub value: usize,
    pub children: Vec<Node>,
}

/// The object or array that `bytes` begin with, if its brackets match.
pub fn parse(bytes: &[u8]) -> Option<Node> {
    let start = skip_space(bytes, 0);
    matches!(bytes.get(start)?, b'{' | b'[').then(|| container(bytes, start, start, 0))?
}

fn container(bytes: &[u8], start: usize, value: usize, depth: usize) -> Option<Node> {
    if depth == MAX_DEPTH {
        return None;
    }
    let (mut children, mut at) = (Vec::new(), value + 1);
    loop {
        at = skip_space(bytes, at);
        match bytes.get(at)? {
            b'}' | b']' => return Some(Node { span: start..at + 1, value, children }),
            b',' => at += 1,
            _ => {
                let child = child(bytes, at, depth + 1)?;
                at = child.span.end;
                children.push(child);
            }
        }
    }
}

fn child(bytes: &[u8], start: usize, depth: usize) -> Option<Node> {
    let (mut at, mut value) = (start, start);
    loop {
        match bytes.get(at)? {
            b'{' | b'[' => return container(bytes, start, at, depth),
            b',' | b'}' | b']' => {
                let end = start + bytes[start..at].trim_ascii_end().len();
                return Some(Node { span: start..end, value: value.min(end), children: Vec::new() });
            }
            b'"' => at = string_end(bytes, at)?,
            b':' if value == start => {
                at = skip_space(bytes, at + 1);
                value = at;
            }
            _ => at += 1,
        }
    }
}

fn string_end(bytes: &[u8], quote: usize) -> Option<usize> {
    let mut at = quote + 1;
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

fn skip_space(bytes: &[u8], at: usize) -> usize {
    bytes.len() - bytes[at..].trim_ascii_start().len()
}
