//! Shows the user's data in a message as its types, as in `"email":<string>`. The message need not be valid JSON.

use std::{collections::HashMap, ops::Range};

use serde_json::value::RawValue;

use super::rewrite::Rewrite;

/// The members of a result that the protocol defines, and that describe the server rather than its data.
const OF_A_RESULT: &str = "action cacheScope capabilities instructions isError model nextCursor prompts protocolVersion \
                           requestState resourceTemplates resultType role serverInfo stopReason supportedVersions task \
                           tools ttlMs";
/// The same in an error's `data`. A stack is the server's own code.
const OF_AN_ERROR: &str = "requested requiredCapabilities stack supported traceback uri";
/// The members of `params` that carry the user's data.
const DATA_IN_PARAMS: &str =
    "argument arguments context data inputRequests inputResponses messages result systemPrompt";
/// Members of content and of requests for input that say what kind of thing they are.
const KINDS: &str = "action method mimeType mode role type";
/// Their members are the server's own, whatever they are called.
const FREE_FORM: &str = "_meta arguments data input structuredContent";
/// Nothing is known of members that lie deeper.
const MAX_DEPTH: usize = 256;

/// The member at `path` with its name, or the nearest one above it that exists.
pub fn locate(bytes: &[u8], path: &[String]) -> Option<Range<usize>> {
    if path.is_empty() {
        return None;
    }
    let mut value: &RawValue = serde_json::from_slice(bytes).ok()?;
    let mut has_name = false;
    for step in path {
        let Some(inner) = child(value, step) else { break };
        (has_name, value) = (value.get().starts_with('{'), inner);
    }
    let start = value.get().as_ptr().addr() - bytes.as_ptr().addr();
    // Looking back from the value, the second quote that is not escaped opens the name.
    let quotes = (1..start).rev().filter(|&at| bytes[at] == b'"');
    let name_start = quotes.skip(1).find(|&at| has_name && bytes[at - 1] != b'\\');
    Some(name_start.unwrap_or(start)..start + value.get().len())
}

fn child<'a>(parent: &'a RawValue, step: &str) -> Option<&'a RawValue> {
    match serde_json::from_str::<Vec<&RawValue>>(parent.get()) {
        Ok(items) => items.get(step.parse::<usize>().ok()?).copied(),
        Err(_) => serde_json::from_str::<HashMap<String, &RawValue>>(parent.get()).ok()?.remove(step),
    }
}

/// `bytes` without the values of the user's data, and `mark` moved to cover the same part. A marked
/// scalar stays, as it is the fault. With `is_failure` so do the result's texts, which say what went wrong.
pub fn hide_values(
    bytes: &[u8],
    mark: Option<Range<usize>>,
    is_failure: bool,
) -> (Vec<u8>, Option<Range<usize>>) {
    let faulty_end = mark.as_ref().map(|mark| mark.end);
    let mut rewrite = Rewrite::new(bytes, mark);
    // For each open object its latest key, and for each open array `None`.
    let mut path: Vec<Option<&[u8]>> = Vec::new();
    let (mut at, mut awaits_key) = (0, false);
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'{' => {
                path.push(Some(b""));
                awaits_key = true;
            }
            // Text before a message, or the brackets of a batch.
            _ if path.is_empty() => {}
            b'[' => {
                path.push(None);
                awaits_key = false;
            }
            b'}' | b']' => _ = path.pop(),
            b',' => awaits_key = matches!(path.last(), Some(Some(_))),
            b':' => awaits_key = false,
            _ if byte.is_ascii_whitespace() => {}
            _ => {
                at = start + token_length(&bytes[start..]);
                let token = &bytes[start..at];
                if awaits_key && let Some(key) = path.last_mut() {
                    *key = Some(unquoted(token));
                } else if faulty_end != Some(at)
                    && is_data(&path, token, is_failure)
                    && let Some(kind) = type_of(token)
                {
                    rewrite.replace(start..at, kind);
                }
            }
        }
    }
    rewrite.finish()
}

fn is_data(path: &[Option<&[u8]>], token: &[u8], is_failure: bool) -> bool {
    let is_among = |names: &str, key: &[u8]| names.split(' ').any(|name| name.as_bytes() == key);
    let keys: Vec<&[u8]> = path.iter().take(MAX_DEPTH).flatten().copied().collect();
    let is_inside = match keys[..] {
        [b"result", b"content", b"text"] if is_failure && !matches!(token.get(1), Some(b'{' | b'[')) => false,
        [b"result", b"_meta", key, ..] => !key.starts_with(b"io.modelcontextprotocol"),
        [b"result", member, ..] => !is_among(OF_A_RESULT, member),
        [b"result"] => path.len() > 1,
        [b"params", member, ..] => is_among(DATA_IN_PARAMS, member),
        [b"error", b"data", member, ..] => !is_among(OF_AN_ERROR, member),
        // A result that was sent without its envelope.
        [b"content" | b"contents" | b"structuredContent", ..] => true,
        _ => false,
    };
    let is_free_form = keys.iter().any(|key| is_among(FREE_FORM, key));
    let is_protocol =
        keys.last().is_some_and(|key| is_among(KINDS, key)) || keys.contains(&&b"requestedSchema"[..]);
    is_inside && (is_free_form || !is_protocol)
}

/// `None` for what tells nothing of the user, or is not JSON and so is the fault, such as `NaN`.
fn type_of(token: &[u8]) -> Option<&'static str> {
    match token {
        br#""""# | b"-Infinity" => None,
        [b'"' | b'\'', ..] if str::from_utf8(token).is_err() => Some("<string that is not UTF-8>"),
        [b'"' | b'\'', ..] if token.iter().any(|byte| *byte < b' ') => {
            Some("<string with a raw control character>")
        }
        [b'"' | b'\'', ..] => Some("<string>"),
        [b'-' | b'0'..=b'9', ..] => Some("<number>"),
        b"true" | b"false" => Some("<boolean>"),
        _ => None,
    }
}

/// The length of the string, number or word that `text` begins with. Python prints strings in single quotes.
fn token_length(text: &[u8]) -> usize {
    let quote = text[0];
    if !matches!(quote, b'"' | b'\'') {
        let is_end = |byte: &u8| b",:{}[]\"".contains(byte) || byte.is_ascii_whitespace();
        return text.iter().position(is_end).unwrap_or(text.len());
    }
    let mut at = 1;
    while let Some(offset) = text.get(at..).and_then(|rest| memchr::memchr2(quote, b'\\', rest)) {
        if text[at + offset] == quote {
            return at + offset + 1;
        }
        at += offset + 2;
    }
    text.len()
}

fn unquoted(token: &[u8]) -> &[u8] {
    match token {
        [b'"' | b'\'', inside @ .., _] => inside,
        word => word,
    }
}
