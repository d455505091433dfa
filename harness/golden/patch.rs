//! Changes the data of a YAML file and leaves the rest of its text alone, comments included.

use std::ops::Range;

use serde_json::Value;
use serde_saphyr::granit_parser::{self, Event, Parser, StructureStyle};

use super::{
    difference::{align, is_plain},
    yaml,
};

/// Where a value is written. A mapping's children are its keys and values, in turn.
struct Node {
    span: Range<usize>,
    is_flow: bool,
    children: Vec<Node>,
}

/// One member or item of a collection, as the new data has it.
enum Part<'a> {
    Kept(usize, &'a Value, &'a Value),
    Removed(usize),
    Added(Option<&'a str>, &'a Value),
}

/// `text` changed so that it reads as `new`; `None` if that cannot be done in place.
pub(super) fn patched(text: &str, new: &Value) -> Option<String> {
    let body = text.trim_start_matches('\u{feff}');
    let mut patch = Patch { text: body, edits: Vec::new() };
    patch.node(&parse(body)?, None, false, &yaml::read(body)?, new);
    patch.edits.sort_by_key(|(range, _)| (range.start, range.end));

    let line_break = if body.contains("\r\n") { "\r\n" } else { "\n" };
    let (mut result, mut copied) = (text[..text.len() - body.len()].to_owned(), 0);
    for (range, replacement) in &patch.edits {
        result += body.get(copied..range.start)?;
        result += &replacement.replace('\n', line_break);
        copied = range.end;
    }
    result += &body[copied..];
    // Anchors and merge keys make an edit act at a distance.
    (yaml::read(&result)? == *new).then_some(result)
}

fn parse(text: &str) -> Option<Node> {
    let mut open: Vec<Node> = Vec::new();
    for parsed in Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false }) {
        let (event, span) = parsed.ok()?;
        let node = match event {
            Event::MappingStart { style, .. } | Event::SequenceStart { style, .. } => {
                let is_flow = matches!(style, StructureStyle::Flow);
                open.push(Node { span: span.byte_range()?, is_flow, children: Vec::new() });
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                let mut node = open.pop()?;
                node.span.end =
                    if node.is_flow { span.byte_range()?.start + 1 } else { node.children.last()?.span.end };
                node
            }
            Event::Scalar { .. } | Event::Alias { .. } => {
                let Range { start, end } = span.byte_range()?;
                let end = start + text.get(start..end)?.trim_end().len();
                Node { span: start..end, is_flow: false, children: Vec::new() }
            }
            _ => continue,
        };
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None => return Some(node),
        }
    }
    None
}

struct Patch<'a> {
    text: &'a str,
    edits: Vec<(Range<usize>, String)>,
}

impl Patch<'_> {
    fn node(&mut self, node: &Node, key: Option<&Node>, is_in_flow: bool, old: &Value, new: &Value) {
        if old == new {
            return;
        }
        let parts: Vec<Part> = match (old, new) {
            (Value::Object(before), Value::Object(after))
                if node.children.len() == before.len() * 2 && is_plain(old) == is_plain(new) =>
            {
                let known = before.iter().enumerate().map(|(index, (name, old))| {
                    after.get(name).map_or(Part::Removed(index), |new| Part::Kept(index, old, new))
                });
                let added = after.iter().filter(|(name, _)| !before.contains_key(*name));
                known.chain(added.map(|(name, new)| Part::Added(Some(name), new))).collect()
            }
            (Value::Array(before), Value::Array(after)) if node.children.len() == before.len() => {
                let pairs = align(before, after, |old, new| old == new).into_iter();
                let part = |pair| match pair {
                    (Some(old), Some(new)) => Part::Kept(old, &before[old], &after[new]),
                    (Some(old), None) => Part::Removed(old),
                    (None, new) => Part::Added(None, &after[new.unwrap_or(0)]),
                };
                pairs.map(part).collect()
            }
            _ => Vec::new(),
        };
        if parts.iter().any(|part| matches!(part, Part::Kept(..))) {
            self.collection(node, old.is_object(), &parts);
        } else {
            self.replace(node, key, is_in_flow, new);
        }
    }

    fn replace(&mut self, node: &Node, key: Option<&Node>, is_in_flow: bool, new: &Value) {
        let ends_line = self.text[node.span.end..self.line_end(node.span.end)].trim().is_empty();
        self.edits.push(match key {
            Some(key) if ends_line && !is_in_flow => {
                let written = yaml::after_colon(new, self.column(key.span.start), key.span.len());
                // A comment after the key stays, if the new value starts on a line of its own.
                let line_end = self.line_end(key.span.end);
                let is_below = line_end < node.span.start && written.starts_with('\n');
                if is_below && !self.text[key.span.end..line_end].contains(['|', '>']) {
                    (line_end..node.span.end, written)
                } else {
                    (key.span.end..node.span.end, format!(":{written}"))
                }
            }
            Some(key) => (key.span.end..node.span.end, format!(": {}", yaml::flow(new))),
            None if is_in_flow => (node.span.clone(), yaml::flow(new)),
            None => (self.dash(node)..node.span.end, format!("- {}", yaml::flow(new))),
        });
    }

    fn collection(&mut self, node: &Node, is_mapping: bool, parts: &[Part]) {
        let entries: Vec<&[Node]> = node.children.chunks(if is_mapping { 2 } else { 1 }).collect();
        let value = |index: usize| &entries[index][entries[index].len() - 1];
        let start = |patch: &Self, index: usize| {
            if is_mapping || node.is_flow { entries[index][0].span.start } else { patch.dash(value(index)) }
        };
        let indent = self.column(start(self, 0));
        let separator = if node.is_flow { ", ".to_owned() } else { format!("\n{}", " ".repeat(indent)) };
        for (position, part) in parts.iter().enumerate() {
            let next_kept = parts[position + 1..].iter().find_map(|later| match later {
                Part::Kept(index, ..) => Some(*index),
                _ => None,
            });
            match *part {
                Part::Kept(index, old, new) => {
                    self.node(value(index), is_mapping.then(|| &entries[index][0]), node.is_flow, old, new);
                }
                Part::Removed(index) => {
                    let range = match next_kept {
                        _ if !node.is_flow => self.lines_of(start(self, index), value(index).span.end),
                        Some(_) => start(self, index)..start(self, index + 1),
                        None => value(index - 1).span.end..value(index).span.end,
                    };
                    self.edits.push((range, String::new()));
                }
                Part::Added(name, new) => {
                    let written = match (name, node.is_flow) {
                        (Some(name), true) => format!("{}: {}", yaml::flow(&name.into()), yaml::flow(new)),
                        (None, true) => yaml::flow(new),
                        (Some(name), false) => yaml::member(name, new, indent),
                        (None, false) => yaml::item(new, indent),
                    };
                    let end = value(entries.len() - 1).span.end;
                    let (place, written) = match next_kept {
                        Some(index) => (start(self, index), written + &separator),
                        None => (
                            if node.is_flow { end } else { self.line_end(end) },
                            format!("{separator}{written}"),
                        ),
                    };
                    self.edits.push((place..place, written));
                }
            }
        }
    }

    /// Where the dash before an item of a block sequence is.
    fn dash(&self, item: &Node) -> usize {
        let line_start = item.span.start - self.column(item.span.start);
        let before = if self.text[line_start..item.span.start].contains('-') {
            &self.text[..item.span.start]
        } else {
            // The item starts below its dash, as after `- |-`.
            self.text[..line_start].trim_end().trim_end_matches(['|', '>', '-', '+'])
        };
        before.rfind('-').unwrap_or(item.span.start)
    }

    /// An entry with the rest of its last line and, if it has its first line to itself, the break before that.
    fn lines_of(&self, start: usize, end: usize) -> Range<usize> {
        let before = self.text[..start].trim_end_matches(' ');
        let above = before.strip_suffix("\r\n").or(before.strip_suffix('\n'));
        above.map_or(start, str::len)..self.line_end(end)
    }

    fn line_end(&self, position: usize) -> usize {
        self.text[position..].find(['\r', '\n']).map_or(self.text.len(), |offset| position + offset)
    }

    fn column(&self, position: usize) -> usize {
        position - self.text[..position].rfind('\n').map_or(0, |line_break| line_break + 1)
    }
}
