//! How a message is spelled, damaged and cut up on its way out, once the envelope is on it.

use std::fmt::Write;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::template::{self, Scope};
use crate::peer::client::{HeaderCase, OutgoingMessage};

const MAX_LENGTH: usize = 128 << 20;
/// Each cut may be followed by a pause.
const MAX_CUT_CHARACTERS: usize = 3;
/// Deeper members are a tool's arguments, whose order it may show in its result.
const REORDERED_DEPTH: usize = 2;

/// Changes the bytes of what a step sends. They apply in the order in which they are listed here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Wire {
    /// The order of the members of the message and of its `params`.
    pub order: Option<Order>,
    /// Which characters are written as escapes.
    pub escape: Option<Escape>,
    /// White space to put around every token.
    pub space: Option<String>,
    /// White space to put after the message.
    pub after: Option<String>,
    /// Pads the message with spaces, before its last byte, to this many bytes.
    pub length: Option<usize>,
    /// A text, and the raw input that replaces its first occurrence.
    pub replace: Option<(String, Value)>,
    /// Sends only this many bytes; a negative number leaves that many off the end.
    pub keep: Option<i64>,
    /// Byte offsets at which a new write, HTTP chunk or WebSocket fragment begins. Zero and
    /// negative ones count from the end.
    pub cuts: Vec<i64>,
    /// Cuts inside the first few characters that take several bytes.
    pub cut_characters: bool,
    /// Cuts after every so many bytes.
    pub every: Option<usize>,
    /// On stdio, goes out in one write with the next message.
    pub joined: bool,
    /// On HTTP, the pieces go out under a Content-Length, and not as chunks.
    pub sized: bool,
    /// On HTTP, the letter case of header names.
    pub header_case: Option<HeaderCase>,
    /// The message breaks the protocol, even if some parsers read it: it is owed no response.
    pub invalid: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    Reversed,
    Sorted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Escape {
    /// `/` as `\/`.
    Slashes,
    /// Characters beyond ASCII.
    NonAscii,
    /// Every character of every string value.
    Values,
    /// Those of member names too.
    All,
}

impl Wire {
    pub fn check(&self) -> Result<(), String> {
        let is_space = |text: &String| text.len() <= 64 && text.chars().all(|it| " \t\r\n".contains(it));
        if !self.space.iter().chain(&self.after).all(is_space) {
            return Err("`space` and `after` take up to 64 characters of JSON white space".to_owned());
        } else if self.length > Some(MAX_LENGTH) {
            return Err("`length` is past the limit of 128 MiB".to_owned());
        } else if self.every == Some(0) {
            return Err("`every` takes a number above zero".to_owned());
        }
        self.replace.iter().try_for_each(|(_, raw)| template::chunks(raw, None).map(drop))
    }

    /// Another spelling of the same JSON value.
    pub fn spell(&self, message: &Value) -> String {
        let mut text = String::new();
        self.write_value(message, 0, &mut text);
        text + self.after.as_deref().unwrap_or_default()
    }

    /// Pads, damages and cuts the bytes of `to_send`.
    pub fn apply(&self, mut to_send: OutgoingMessage, scope: Scope) -> Result<OutgoingMessage, String> {
        let mut bytes = to_send.chunks.concat();
        let last = bytes.trim_ascii_end().len().saturating_sub(1);
        let padding = self.length.unwrap_or(0).saturating_sub(bytes.len());
        bytes.splice(last..last, vec![b' '; padding]);
        if let Some((text, raw)) = &self.replace {
            let start = memchr::memmem::find(&bytes, text.as_bytes())
                .ok_or_else(|| format!("the message has no `{text}` to replace"))?;
            bytes.splice(start..start + text.len(), template::chunks(raw, scope)?.concat());
        }
        if let Some(keep) = self.keep {
            bytes.truncate(if keep == 0 { 0 } else { offset(keep, bytes.len()) });
        }
        if self.sized {
            to_send = to_send.with_header("Content-Length", Some(&bytes.len().to_string()));
        }
        Ok(OutgoingMessage {
            chunks: self.cut(bytes.into()),
            is_held: self.joined,
            is_invalid: self.invalid,
            header_case: self.header_case,
            ..to_send
        })
    }

    fn cut(&self, bytes: Bytes) -> Vec<Bytes> {
        let given = self.cuts.iter().filter(|cut| **cut < bytes.len() as i64);
        let mut cuts: Vec<usize> = given.map(|cut| offset(*cut, bytes.len())).collect();
        if self.cut_characters {
            let leads = (0..bytes.len()).filter(|at| bytes[*at] >= 0xc0).take(MAX_CUT_CHARACTERS);
            let insides = leads.flat_map(|at| at + 1..at + bytes[at].leading_ones() as usize);
            cuts.extend(insides.filter(|at| *at < bytes.len()));
        }
        cuts.extend(self.every.iter().flat_map(|size| (0..bytes.len()).step_by(*size)));
        cuts.push(0);
        cuts.sort_unstable();
        cuts.dedup();
        cuts.push(bytes.len());
        cuts.windows(2).map(|ends| bytes.slice(ends[0]..ends[1])).collect()
    }

    fn write_value(&self, value: &Value, depth: usize, text: &mut String) {
        let space = self.space.as_deref().unwrap_or_default();
        text.push_str(space);
        match value {
            Value::String(string) => write_string(string, self.escape, text),
            Value::Array(items) => {
                text.push('[');
                for (index, item) in items.iter().enumerate() {
                    text.push_str(if index > 0 { "," } else { "" });
                    self.write_value(item, depth + 1, text);
                }
                text.push(']');
            }
            Value::Object(members) => {
                let mut members: Vec<_> = members.iter().collect();
                match self.order {
                    _ if depth >= REORDERED_DEPTH => {}
                    Some(Order::Reversed) => members.reverse(),
                    Some(Order::Sorted) => members.sort_by_key(|(name, _)| *name),
                    None => {}
                }
                text.push('{');
                for (index, (name, member)) in members.into_iter().enumerate() {
                    text.extend([if index > 0 { "," } else { "" }, space]);
                    write_string(name, self.escape.filter(|escape| *escape != Escape::Values), text);
                    text.extend([space, ":"]);
                    self.write_value(member, depth + 1, text);
                }
                text.push('}');
            }
            scalar => text.push_str(&scalar.to_string()),
        }
        text.push_str(space);
    }
}

fn offset(given: i64, length: usize) -> usize {
    let distance = (given.unsigned_abs() as usize).min(length);
    if given > 0 { distance } else { length - distance }
}

fn write_string(string: &str, escape: Option<Escape>, text: &mut String) {
    let plain = || Value::from(string).to_string();
    let mut write_escaped = |source: &str, spares_ascii: bool| {
        for unit in source.encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte) if spares_ascii && byte.is_ascii() => text.push(byte.into()),
                _ => _ = write!(text, "\\u{unit:04X}"),
            }
        }
    };
    match escape {
        None => text.push_str(&plain()),
        Some(Escape::Slashes) => text.push_str(&plain().replace('/', "\\/")),
        Some(Escape::NonAscii) => write_escaped(&plain(), true),
        Some(Escape::Values | Escape::All) => {
            write_escaped("\"", true);
            write_escaped(string, false);
            write_escaped("\"", true);
        }
    }
}
