//! One unit of transport payload, read as JSON as a tolerant peer would read it.

use std::{collections::HashSet, fmt};

use bytes::Bytes;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, value::RawValue};

use crate::spec::json;

pub const LARGE: usize = 1_000;
/// The memory that a parsed value may take, however short its text.
const VALUE_BYTES: usize = 100;
pub const MAX_VALUES: usize = 1_500_000;
/// The memory of an object's own table, counted in values.
const OBJECT_WEIGHT: usize = 3;

#[derive(Debug)]
pub struct Frame {
    pub bytes: Bytes,
    pub is_utf8: bool,
    /// Its sender broke it on purpose, in a way that some parsers overlook and others do not.
    pub is_marked_invalid: bool,
    pub json: Result<Value, Unreadable>,
    /// Set when `json` is not the whole line, but the messages that could be picked out of it.
    pub salvage: Option<Salvage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Salvage {
    /// Other text comes before the message.
    AfterText,
    /// Several messages follow each other with no line break; `json` is an array of them.
    Joined,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// JSON that stops short, such as the first line of an indented message.
    Unfinished,
    /// Nested more than 128 deep.
    TooDeep,
    /// More than `MAX_VALUES`.
    TooWide,
    /// Earlier replies have taken all the memory that the running cases may hold.
    TooMuch,
    NotJson,
}

impl Frame {
    pub fn new(bytes: Bytes) -> Self {
        let text = String::from_utf8_lossy(&bytes);
        let is_utf8 = matches!(text, std::borrow::Cow::Borrowed(_));
        let json = if is_too_wide(&bytes) { Err(Unreadable::TooWide) } else { parse(&text) };
        Self { bytes, is_utf8, is_marked_invalid: false, json, salvage: None }
    }

    /// Null if it is not JSON.
    pub fn value(&self) -> &Value {
        self.json.as_ref().unwrap_or(&Value::Null)
    }

    /// Whether the receiver may well have a size limit below this.
    pub fn is_large(&self) -> bool {
        self.bytes.len() >= LARGE
    }

    /// Whether it is unread for a limit of ours, and may well be valid.
    pub fn is_past_limit(&self) -> bool {
        matches!(self.json, Err(Unreadable::TooDeep | Unreadable::TooWide | Unreadable::TooMuch))
    }

    /// How many values it holds, counted as for `MAX_VALUES`.
    pub fn values(&self) -> usize {
        fn count(value: &Value) -> usize {
            match value {
                Value::Array(items) => 1 + items.iter().map(count).sum::<usize>(),
                Value::Object(members) => OBJECT_WEIGHT + members.values().map(count).sum::<usize>(),
                _ => 1,
            }
        }
        self.json.as_ref().map_or(0, count)
    }

    /// Roughly the memory that it takes once it is parsed.
    pub fn weight(&self) -> usize {
        2 * self.bytes.len() + VALUE_BYTES * self.values()
    }

    /// A line of a server's output. A message that shares its line is still read, so that the
    /// server can be tested further.
    pub fn of_line(bytes: Bytes) -> Self {
        let frame = Self::new(bytes);
        if frame.json != Err(Unreadable::NotJson) {
            return frame;
        }
        let Some(start) = memchr::memchr(b'{', &frame.bytes) else { return frame };
        let (before, rest) = frame.bytes.split_at(start);
        let rest = String::from_utf8_lossy(rest);
        let messages: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(&rest)
            .into_iter::<&RawValue>()
            .map(|message| json::parse(message?.get()))
            .collect();
        let is_response = |message: &Value| message["jsonrpc"] == "2.0" && message.get("method").is_none();
        let (json, salvage) = match messages {
            Ok(all) if before.is_empty() && all.iter().all(|message| message["jsonrpc"] == "2.0") => {
                (Value::Array(all), Salvage::Joined)
            }
            Ok(mut all) if all.len() == 1 && is_response(&all[0]) => (all.remove(0), Salvage::AfterText),
            _ => return frame,
        };
        Self { json: Ok(json), salvage: Some(salvage), ..frame }
    }

    /// The path of every member that repeats a name within its object; `json` keeps only the last.
    pub fn duplicate_members(&self) -> Vec<Vec<String>> {
        let text = String::from_utf8_lossy(&self.bytes);
        serde_json::from_str::<Duplicates>(&json::readable(&text)).map(|found| found.0).unwrap_or_default()
    }
}

fn parse(text: &str) -> Result<Value, Unreadable> {
    json::parse(text).map_err(|error| {
        if error.is_eof() {
            Unreadable::Unfinished
        } else if error.to_string().starts_with("recursion limit") {
            Unreadable::TooDeep
        } else {
            Unreadable::NotJson
        }
    })
}

/// Counts values by their punctuation, since it is parsing them that would exhaust the memory.
fn is_too_wide(bytes: &[u8]) -> bool {
    if bytes.len() < MAX_VALUES / OBJECT_WEIGHT {
        return false;
    }
    let (mut values, mut rest) = (0, bytes);
    while let [byte, after @ ..] = rest {
        rest = after;
        match byte {
            b',' | b'[' => values += 1,
            b'{' => values += OBJECT_WEIGHT,
            b'"' => rest = after_string(rest),
            _ => {}
        }
    }
    values > MAX_VALUES
}

fn after_string(mut inside: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', inside) {
        if inside[at] == b'"' {
            return &inside[at + 1..];
        }
        inside = inside.get(at + 2..).unwrap_or_default();
    }
    &[]
}

#[derive(Default)]
struct Duplicates(Vec<Vec<String>>);

impl Duplicates {
    fn add_from(&mut self, step: &str, inner: Self) {
        self.0.extend(inner.0.into_iter().map(|path| [vec![step.to_owned()], path].concat()));
    }
}

impl<'de> Deserialize<'de> for Duplicates {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! ignore_scalars {
    ($($visit:ident($($scalar:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for Duplicates {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    ignore_scalars!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str),
        visit_unit()
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        let mut index = 0_usize;
        while let Some(inner) = items.next_element()? {
            self.add_from(&index.to_string(), inner);
            index += 1;
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some((name, inner)) = members.next_entry::<String, Self>()? {
            self.add_from(&name, inner);
            if !seen.insert(name.clone()) {
                self.0.push(vec![name]);
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn frame(bytes: &[u8]) -> Frame {
        Frame::new(Bytes::copy_from_slice(bytes))
    }

    #[test]
    fn half_a_surrogate_pair_is_still_json() {
        let read = frame(br#"["\ud83d", "\ud83d\ude00", "\\ud83d"]"#);
        assert_eq!(read.json, Ok(json!(["\u{fffd}", "😀", "\\ud83d"])));
    }

    #[test]
    fn bad_utf8_is_noted_and_the_message_still_read() {
        let read = frame(b"{\"a\":\"\xff\"}");
        assert!(!read.is_utf8 && read.json.is_ok());
    }

    #[test]
    fn the_ways_of_being_unreadable_are_told_apart() {
        assert_eq!(frame(b"{").json, Err(Unreadable::Unfinished));
        assert_eq!(frame(b"ready").json, Err(Unreadable::NotJson));
        assert_eq!(frame("[".repeat(200).as_bytes()).json, Err(Unreadable::TooDeep));
    }

    #[test]
    fn values_are_limited_and_the_same_text_in_a_string_is_not() {
        let objects = "{},".repeat(MAX_VALUES / 4);
        assert_eq!(frame(format!("[{objects}0]").as_bytes()).json, Err(Unreadable::TooWide));
        assert!(frame(format!(r#"["\\","\"{objects}"]"#).as_bytes()).json.is_ok());
    }

    #[test]
    fn a_response_is_picked_out_of_a_shared_line() {
        let salvage = |line: &'static str| Frame::of_line(line.into()).salvage;
        assert_eq!(salvage(r#"ready...{"jsonrpc":"2.0","id":1}"#), Some(Salvage::AfterText));
        assert_eq!(salvage(r#"{"jsonrpc":"2.0","id":1}{"jsonrpc":"2.0","id":2}"#), Some(Salvage::Joined));
        assert_eq!(salvage(r#"ready...{"jsonrpc":"2.0","id":"\ud83d"}"#), Some(Salvage::AfterText));
        assert_eq!(salvage(r#"received {"jsonrpc":"2.0","id":1,"method":"ping"}"#), None);
    }

    #[test]
    fn repeated_members_are_found_at_any_depth() {
        let read = frame(br#"{"a":[{"b":1,"\u0062":2}],"c":null,"d":[1e400,"\ud83d"]}"#);
        assert_eq!(read.duplicate_members(), [["a", "0", "b"]]);
    }
}
