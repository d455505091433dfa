//! One line of a trace: JSON that any reader takes, with no secret in it.

use std::time::SystemTime;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    redact::{Secrets, text},
    spec::{Role, json::readable, wire::ExchangeId},
};

/// Readers of JSON give up at some depth, and would then lose the rest of the file.
const MAX_DEPTH: usize = 100;

pub(super) struct Line<'a> {
    pub connection: u64,
    pub case: Option<&'a str>,
    pub from: Role,
    pub exchange: Option<ExchangeId>,
    pub content: Content<'a>,
}

pub(super) enum Content<'a> {
    Bytes(&'a [u8]),
    Member(&'static str, Value),
}

pub(super) struct Masker {
    known: Secrets,
    /// What earlier lines showed to be secret. It is kept apart, so that a trace changes no report.
    learned: Secrets,
}

impl Masker {
    pub fn new(known: &Secrets) -> Self {
        Self { known: known.clone(), learned: Secrets::default() }
    }

    fn mask(&self, bytes: &[u8]) -> Vec<u8> {
        let (masked, _) = self.known.mask_marked(bytes, None);
        if masked != bytes {
            self.learned.clone().learn_from(bytes);
        }
        self.learned.mask_marked(&masked, None).0
    }

    fn mask_json(&self, value: &Value) -> Value {
        self.learned.mask_json(&self.known.mask_json(value))
    }
}

impl Line<'_> {
    /// With its line break.
    pub fn render(&self, masker: &Masker) -> String {
        let mut members = json!({
            "time": humantime::format_rfc3339_micros(SystemTime::now()).to_string(),
            "pid": std::process::id(),
            "connection": self.connection,
            "case": self.case.map(|case| masker.known.mask(case)),
            "direction": if self.from == Role::Client { "to-server" } else { "to-client" },
        });
        if let Some(exchange) = self.exchange {
            members["exchange"] = exchange.into();
        }
        let mut message = None;
        match &self.content {
            Content::Member(name, value) => members[name] = masker.mask_json(value),
            Content::Bytes(bytes) => match String::from_utf8(masker.mask(bytes)) {
                // A line break in valid JSON is only layout.
                Ok(masked) if is_plain_json(&masked) => message = Some(masked.replace('\n', " ")),
                Ok(masked) => members["text"] = masked.into(),
                Err(error) => {
                    members["text"] = String::from_utf8_lossy(error.as_bytes()).into();
                    members["base64"] = BASE64_STANDARD.encode(error.as_bytes()).into();
                }
            },
        }
        let mut line = members.to_string();
        // The message goes in as it was spelled, with any repeated members.
        if let Some(message) = message {
            line.pop();
            line += &format!(r#","message":{message}}}"#);
        }
        text::inert_json(&line) + "\n"
    }
}

fn is_plain_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
        && serde_json::from_str::<IgnoredAny>(text).is_ok()
        && depth(text) <= MAX_DEPTH
        && readable(text) == text
}

fn depth(json: &str) -> usize {
    let (mut depth, mut deepest, mut is_in_string) = (0, 0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_in_string = !is_in_string,
            b'{' | b'[' if !is_in_string => depth += 1,
            b'}' | b']' if !is_in_string => depth -= 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(masker: &Masker, bytes: &[u8]) -> String {
        let content = Content::Bytes(bytes);
        Line { connection: 1, case: None, from: Role::Server, exchange: None, content }.render(masker)
    }

    #[test]
    fn any_bytes_make_one_line_of_json_that_cannot_act_on_a_terminal() {
        let deep = "[".repeat(5_000) + &"]".repeat(5_000);
        let masker = Masker::new(&Secrets::default());
        for (bytes, member) in [
            ("{\r\n\t\"a\": \"\u{9b}\u{202e}\u{e0041}##[x]\"}".as_bytes(), "message"),
            (br#"{"a":"[[\"[","a":2}"#, "message"),
            (b"\x1b[2Jready\n", "text"),
            (b"", "text"),
            (br#"{"a":"\ud83d"}"#, "text"),
            (deep.as_bytes(), "text"),
            (b"{\"a\":\"\xff\"}", "base64"),
        ] {
            let line = render(&masker, bytes);
            let line = line.strip_suffix('\n').unwrap();
            assert!(!line.contains(text::is_hidden) && !line.contains("##["), "{line}");
            let read: Value = serde_json::from_str(line).unwrap();
            assert!(read.get(member).is_some(), "{line}");
            if member == "message" {
                assert_eq!(read[member], serde_json::from_slice::<Value>(bytes).unwrap());
            }
        }
    }

    #[test]
    fn a_secret_that_one_line_names_is_masked_in_later_ones() {
        let masker = Masker::new(&Secrets::default());
        for bytes in [r#"{"password":"correct-horse"}"#, r#"{"text":"use correct-horse"}"#] {
            assert!(!render(&masker, bytes.as_bytes()).contains("correct-horse"));
        }
    }
}
