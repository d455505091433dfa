//! The raw material of inputs: awkward text, damaged JSON and unexpected values.

use std::mem::discriminant;

use serde_json::{Value, json};

use crate::case::template::ABSENT;

/// A piece of text that is lawful in any JSON string.
#[derive(Debug, PartialEq)]
pub struct Atom {
    pub text: &'static str,
    /// `None` for text that could trouble no one.
    pub kind: Option<&'static str>,
}

pub const NON_ASCII: &str = "non-ASCII text";
const SEPARATOR: &str = "a Unicode line separator";
const ESCAPED: &str = "a quote or backslash in a string";
const CONTROL: &str = "a control character in a string";
const BRACKET: &str = "a bracket in a string";
const PUNCTUATION: &str = "punctuation in a string";

const fn atom(text: &'static str, kind: &'static str) -> Atom {
    Atom { text, kind: Some(kind) }
}

pub static LETTER: Atom = Atom { text: "a", kind: None };
pub static ACCENTED: Atom = atom("é", NON_ASCII);
pub static ATOMS: &[Atom] = &[
    atom("é", NON_ASCII),
    atom("日", NON_ASCII),
    atom("\u{a0}", NON_ASCII),
    atom("\u{feff}", NON_ASCII),
    atom("e\u{301}", NON_ASCII),
    atom("😀", "an astral character"),
    atom("\u{2028}", SEPARATOR),
    atom("\u{2029}", SEPARATOR),
    atom("\u{85}", SEPARATOR),
    atom("\"", ESCAPED),
    atom("\\", ESCAPED),
    atom("\\n", ESCAPED),
    atom("\\u0041", ESCAPED),
    atom("\n", CONTROL),
    atom("\r\n", CONTROL),
    atom("\t", CONTROL),
    atom("\0", CONTROL),
    atom("\u{1b}", CONTROL),
    atom("\u{7f}", CONTROL),
    atom("{", BRACKET),
    atom("}", BRACKET),
    atom("}{", BRACKET),
    atom("[", BRACKET),
    atom("(", BRACKET),
    atom("/", PUNCTUATION),
    atom("%s%n", PUNCTUATION),
    atom(" ,:", PUNCTUATION),
    atom("'&*", PUNCTUATION),
];

/// Just past the usual buffer sizes. The last leaves room for an envelope within 1 MiB.
pub const SIZES: &[usize] = &[1_100, 4_200, 8_300, 17_000, 33_000, 66_000, 140_000, 270_000, 1_040_000];

/// Where the bytes of a damage go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// In place of a message.
    Alone,
    Before,
    After,
    /// As a value in `_meta`, or as an argument.
    Value,
    /// Inside a string there.
    Text,
    /// Inside the id, which the server has to write out again.
    Id,
    /// Ahead of the message's own members.
    Member,
    /// The message ends after `count` bytes, or that many bytes early.
    Head,
    Tail,
}

/// `open` so many times, then `middle`, then `close` as many times.
#[derive(Debug)]
pub struct Damage {
    pub kind: &'static str,
    /// Whether every parser reads it.
    pub is_json: bool,
    pub sites: &'static [Site],
    pub open: &'static str,
    pub middle: &'static [u8],
    pub close: &'static str,
    pub counts: &'static [usize],
}

pub const INVALID_JSON: &str = "invalid JSON";
pub const NO_MESSAGE: &str = "JSON that is no message";
const BAD_UTF8: &str = "invalid UTF-8";
const SURROGATE: &str = "a lone surrogate";
const RAW_CONTROL: &str = "an unescaped control character";
pub const NESTING: &str = "deep nesting";
const HUGE: &str = "a huge number";
const DUPLICATE: &str = "a duplicate key";

const ALONE: &[Site] = &[Site::Alone];
const VALUE: &[Site] = &[Site::Value];
const MEMBER: &[Site] = &[Site::Member];
const IN_STRINGS: &[Site] = &[Site::Text, Site::Id];
const ANYWHERE: &[Site] = &[Site::Alone, Site::Text, Site::Id, Site::Before, Site::After];
const NESTABLE: &[Site] = &[Site::Alone, Site::Value];
const DEPTHS: &[usize] = &[200, 1_500, 20_000, 150_000];

const fn bytes(kind: &'static str, sites: &'static [Site], middle: &'static [u8]) -> Damage {
    Damage { kind, is_json: false, sites, open: "", middle, close: "", counts: &[0] }
}

const fn no_message(kind: &'static str, text: &'static [u8]) -> Damage {
    Damage { is_json: true, ..bytes(kind, ALONE, text) }
}

pub static GARBAGE: Damage = bytes(INVALID_JSON, ALONE, b"x");
pub static EMPTY_OBJECT: Damage = no_message(NO_MESSAGE, b"{}");

/// None holds CR or LF, which would make it two lines for some readers and one for others.
pub static DAMAGES: &[Damage] = &[
    bytes(INVALID_JSON, &[Site::Alone, Site::Before, Site::After], b"x"),
    bytes(INVALID_JSON, &[Site::Alone, Site::After], b"}"),
    bytes(INVALID_JSON, ALONE, b"Content-Length: 2"),
    bytes(INVALID_JSON, MEMBER, b","),
    bytes(INVALID_JSON, VALUE, b"NaN"),
    bytes(INVALID_JSON, VALUE, b"01"),
    bytes("a blank message", ALONE, b""),
    bytes("a blank message", ALONE, b" \t"),
    Damage { counts: &[1, 2, 5, 12, 17, 22, 27], ..bytes("cut-off JSON", &[Site::Head, Site::Tail], b"") },
    bytes(BAD_UTF8, ANYWHERE, b"\xff\xfe"),
    bytes(BAD_UTF8, ANYWHERE, b"\xe2\x82"),
    bytes(BAD_UTF8, IN_STRINGS, b"\xc0\xaf"),
    bytes(BAD_UTF8, IN_STRINGS, b"\xed\xa0\x80"),
    bytes(SURROGATE, IN_STRINGS, br"\ud83d"),
    bytes(SURROGATE, IN_STRINGS, br"\ude00"),
    bytes("a bad escape", IN_STRINGS, br"\x"),
    bytes("a bad escape", IN_STRINGS, br"\u12"),
    bytes("a NUL byte", ANYWHERE, b"\0"),
    bytes(RAW_CONTROL, IN_STRINGS, b"\x1a"),
    bytes(RAW_CONTROL, &[Site::Alone, Site::Text], b"\x04"),
    bytes("a byte order mark", &[Site::Alone, Site::Before], b"\xef\xbb\xbf"),
    Damage { open: "[", close: "]", counts: DEPTHS, ..bytes(NESTING, NESTABLE, b"") },
    Damage { open: "[", counts: DEPTHS, ..bytes(NESTING, NESTABLE, b"") },
    Damage { open: "{\"a\":", close: "}", counts: DEPTHS, ..bytes(NESTING, NESTABLE, b"0") },
    bytes(HUGE, NESTABLE, b"1e999"),
    bytes(HUGE, VALUE, b"-1e-999"),
    Damage { open: "9", counts: &[20, 400, 5_000], ..bytes(HUGE, NESTABLE, b"") },
    bytes(DUPLICATE, MEMBER, br#""jsonrpc":"2.0","#),
    bytes(DUPLICATE, MEMBER, br#""id":null,"#),
    bytes(DUPLICATE, MEMBER, br#""method":7,"#),
    bytes(DUPLICATE, MEMBER, br#""params":{},"params":{},"#),
    bytes(DUPLICATE, VALUE, br#"{"a":1,"a":2}"#),
    bytes("a request with a result", MEMBER, br#""result":{},"#),
    bytes("a request with a result", MEMBER, br#""error":null,"#),
    bytes("an unknown member", MEMBER, br#""":0,"__proto__":null,"#),
    Damage { open: "x", counts: &[5_000, 70_000, 1_040_000], ..bytes("a long invalid message", ALONE, b"") },
    no_message(NO_MESSAGE, b"{}"),
    no_message(NO_MESSAGE, br#"{"jsonrpc":"2.0"}"#),
    no_message(NO_MESSAGE, br#"{"jsonrpc":"2.0","id":"bare"}"#),
    no_message("JSON that is no object", b"null"),
    no_message("JSON that is no object", b"42"),
    no_message("JSON that is no object", b"true"),
    no_message("JSON that is no object", b"\"ping\""),
    no_message("an array of no messages", b"[]"),
    no_message("an array of no messages", b"[null]"),
    no_message("an array of no messages", b"[[],1]"),
];

pub const HEADERS: &[&str] = &[
    "Content-Type",
    "Accept",
    "Origin",
    "Host",
    "MCP-Protocol-Version",
    "Mcp-Session-Id",
    "Mcp-Method",
    "Mcp-Name",
    "Last-Event-ID",
    "Content-Encoding",
];

pub fn header_values() -> Vec<Value> {
    let texts = [ABSENT, "", "é", "[;=,", "%", "__proto__", "=?base64?*?="];
    texts.into_iter().map(Value::from).chain([json!({"<repeat>": ["a", 6_000]})]).collect()
}

/// One value of each type that `usual` does not have, a fraction, and no value at all.
pub fn of_other_types(usual: &Value) -> Vec<Value> {
    let typed = [json!(null), json!(true), json!(7), json!("text"), json!([null]), json!({})];
    let others = typed.into_iter().filter(|other| discriminant(other) != discriminant(usual));
    others.chain(usual.is_number().then(|| json!(1.5))).chain([json!(ABSENT)]).collect()
}

/// Values of the same type as `usual` that lie at an edge, of the type or of `schema`.
/// The first two are the likeliest to do harm.
pub fn edges(usual: &Value, schema: &Value) -> Vec<Value> {
    let around = |keywords: &'static [&str]| {
        let bounds = keywords.iter().filter_map(|keyword| schema[keyword].as_i64());
        bounds.flat_map(|bound| [bound.saturating_sub(1), bound, bound.saturating_add(1)])
    };
    let lengths = |keywords, most| around(keywords).filter(move |length| (0..=most).contains(length));
    let (general, bounded): (Value, Vec<Value>) = match usual {
        Value::Number(_) => (
            json!([
                0,
                -1,
                1,
                2,
                0.5,
                -0.0,
                256,
                65_536,
                1_u64 << 31,
                i32::MIN,
                (1_u64 << 53) - 1,
                u64::MAX,
                1e308,
                5e-324
            ]),
            around(&["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"])
                .map(Value::from)
                .collect(),
        ),
        Value::String(_) => (
            json!(["", " ", "0", "-1", ".", "null", "__proto__", "constructor"]),
            lengths(&["minLength", "maxLength"], 100_000).map(|n| json!({"<repeat>": ["a", n]})).collect(),
        ),
        Value::Array(items) => {
            let counts = lengths(&["minItems", "maxItems"], 40).chain([1, 2, 40]);
            let item = items.last().cloned().unwrap_or_default();
            (json!([[], [null]]), counts.map(|count| vec![item.clone(); count as usize].into()).collect())
        }
        Value::Bool(_) => (json!([false, true]), Vec::new()),
        _ => (json!([{}, [], {"__proto__": null, "": 0}]), Vec::new()),
    };
    let listed = schema["enum"].as_array().into_iter().flatten().take(20).map(crate::case::template::quoted);
    general.as_array().into_iter().flatten().cloned().chain(bounded).chain(listed).collect()
}
