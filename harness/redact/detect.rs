//! Finds secrets that nobody told us of, by their shape or by the name before them.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::{
    MIN_CHARACTERS,
    names::{is_placeholder, is_secret_member, is_secret_setting},
};
use crate::patterns::bytes_regex;

const MAX_NAME_BYTES: usize = 64;
const DECIDING_BYTES: usize = 128;
/// A shorter word with a digit in it is as likely to be a name or a version.
const MIN_RANDOM_BYTES: usize = 16;

/// The tokens of well-known services. Each must also have a digit or a capital after its prefix.
const SHAPES: [&str; 13] = [
    // What the scripted authorization server gives out.
    r"mcpconform_[a-z]+_[0-9a-f]{8,}",
    r"[sr]k_(?:live|test)_[A-Za-z0-9_-]{8,}",
    r"(?:sk[-_]|glpat-|github_pat_|gh[pousr]_|pypi-AgE|ya29\.|GOCSPX-)[A-Za-z0-9_-]{20,}",
    r"(?:whsec|npm|hf|gsk|ntn|shpat|lin_api|dop_v1)_[A-Za-z0-9]{24,}",
    r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{16,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"AIza[A-Za-z0-9_-]{30,}",
    r"SG\.[A-Za-z0-9_-]{16,}\.[A-Za-z0-9_-]{16,}",
    r"eyJ[A-Za-z0-9_-]+\.eyJ[A-Za-z0-9_-]+\.[A-Za-z0-9_-]+",
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[A-Za-z0-9+/=\\\s]+(?:-----END [A-Z ]*PRIVATE KEY-----)?",
    r"hooks\.slack\.com/services/[A-Za-z0-9/]{20,}",
    r"discord\.com/api/webhooks/[A-Za-z0-9/_-]{20,}",
    r"(?i:bearer) [A-Za-z0-9._~+/-]{12,}=*",
];

/// Where a text comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// A server or a client.
    Peer,
    /// A command line or a variable, in which any name that may mean a secret does.
    User,
}

/// Each secret's place and a name for it, in no order. They may overlap.
pub(super) fn secrets_in(bytes: &[u8], source: Source) -> Vec<(Range<usize>, String)> {
    let mut found = named(bytes, source);
    found.extend(shaped(bytes).map(|range| (range, "TOKEN".to_owned())));
    found.extend(url_passwords(bytes).map(|range| (range, "URL_PASSWORD".to_owned())));
    found.retain(|(range, _)| !is_masked(&bytes[range.start..]));
    found
}

/// Whether `word` looks generated rather than chosen, as a key in a URL does.
pub(super) fn is_random(word: &str) -> bool {
    let is_ordinary = |piece: &str| {
        let capitals = piece.bytes().filter(u8::is_ascii_uppercase).count();
        let is_word = piece.bytes().all(|byte| byte.is_ascii_alphabetic());
        piece.len() <= 4 || is_word && capitals * 4 <= piece.len() && piece.len() < 24
    };
    word.len() >= MIN_RANDOM_BYTES && !word.split(['-', '_', '.', '@']).all(is_ordinary)
}

fn ascii_regex(pattern: &str) -> Regex {
    bytes_regex(&format!("(?-u){pattern}"))
}

/// Whether `rest` begins with a `$NAME` of ours, perhaps within a shell's quotes. Masking twice changes nothing.
fn is_masked(rest: &[u8]) -> bool {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        ascii_regex(r#"^(?:(?i:bearer|basic) )?["'\\]*\$[A-Z][A-Z0-9_]*(?:["'\\\s;&,@}`)]|$)"#)
    });
    VARIABLE.is_match(rest)
}

fn shaped(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    static SHAPE: LazyLock<Regex> = LazyLock::new(|| ascii_regex(&format!("(?:{})", SHAPES.join("|"))));
    // A letter before it makes it part of a word, unless that ends an escape or a colour.
    static WORD_START: LazyLock<Regex> =
        LazyLock::new(|| ascii_regex(r"(?:^|[^A-Za-z0-9]|\\[nrt]|\[[0-9;]*m|%[0-9A-F]{2})$"));
    // A server may sign its cursors as JWTs, and findings are about them.
    static HANDLE: LazyLock<Regex> =
        LazyLock::new(|| ascii_regex(r#"(?i:cursor|requestState|progressToken)\\*"\s*:\s*\\*"$"#));
    SHAPE.find_iter(bytes).filter_map(|found| {
        let (before, text) = (&bytes[found.start().saturating_sub(32)..found.start()], found.as_bytes());
        let scheme = if text[..7].eq_ignore_ascii_case(b"bearer ") { 7 } else { 0 };
        let is_generated =
            text[scheme..].iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
        let is_secret = (is_generated || text.starts_with(b"sk_live_")) && WORD_START.is_match(before);
        (is_secret && !HANDLE.is_match(before)).then(|| found.start() + scheme..found.end())
    })
}

fn url_passwords(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    static USERINFO: LazyLock<Regex> =
        LazyLock::new(|| ascii_regex(r#":\\*/\\*/[^\s/:@"'\\?#]*:([^\s/"\\?#]+)@"#));
    let passwords = USERINFO.captures_iter(bytes).filter_map(|found| found.get(1));
    let is_real =
        |password: &[u8]| !is_placeholder(&String::from_utf8_lossy(password)) && password[0] != b'{';
    passwords.filter(move |password| is_real(password.as_bytes())).map(|password| password.range())
}

/// Values after a telling name: in JSON at any depth of escaping, in what Node and Python print, in
/// `NAME=value`, after a flag, and in connection strings and queries.
fn named(bytes: &[u8], source: Source) -> Vec<(Range<usize>, String)> {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        let stems =
            "pass|pwd|secret|token|key|auth|credential|cookie|connection|dsn|jwt|_pat|sig|webhook|verifier";
        let name = format!(r"[\w-]*(?:{stems})[\w-]*");
        ascii_regex(&format!(r#"(?i)(?:api )?{name}\\*["']?[ \t]*[:=][ \t]*|--{name} +"#))
    });
    let (mut found, mut position) = (Vec::new(), 0);
    while let Some(label) = LABEL.find_at(bytes, position) {
        position = label.end();
        let before = bytes[..label.start()].last().copied().unwrap_or(b' ');
        // The `n` of an escaped line break is no part of the name.
        let text = String::from_utf8_lossy(&label.as_bytes()[usize::from(before == b'\\')..]);
        let name = text.trim_end_matches(['\\', '"', '\'', ' ', '\t', ':', '=']);
        let is_in_query = matches!(before, b'?' | b'&');
        let is_in_connection_string = before == b';' || bytes[..label.start()].ends_with(b"; ");
        let may_have_spaces = is_in_connection_string || label.start() == 0 && source == Source::User;
        let (rest, separator) = (&bytes[position..], &text[name.len()..]);
        let name =
            if is_in_connection_string && name.eq_ignore_ascii_case("pwd") { "password" } else { name };
        let may_be_setting = (source == Source::User || is_in_query) && is_secret_setting(name);
        if name.len() > MAX_NAME_BYTES || !may_be_setting && !is_secret_member(name, "any-long-word") {
            continue;
        }
        let Some(range) = quoted(rest).or_else(|| bare(rest, separator, may_have_spaces)) else {
            continue;
        };
        let value = String::from_utf8_lossy(&rest[range.clone()]);
        let is_setting = match source {
            // A tool's `key` is as often the name of a record.
            Source::User if name == "key" && !value.contains(|c: char| c.is_ascii_digit()) => false,
            Source::User => value.len() >= MIN_CHARACTERS,
            Source::Peer => is_random(&value),
        };
        if is_secret_member(name, &value) || may_be_setting && is_setting && !is_placeholder(&value) {
            found.push((position + range.start..position + range.end, name.to_owned()));
            position += range.end;
        }
    }
    found
}

/// The inside of the string that `text` begins with. JSON within JSON puts backslashes before its quotes.
fn quoted(text: &[u8]) -> Option<Range<usize>> {
    let escapes = text.iter().take_while(|byte| **byte == b'\\').count();
    let quote = *text.get(escapes).filter(|byte| b"\"'".contains(byte))?;
    let start = escapes + 1;
    // This quote closes a string that ends in the label, as in `"Enter the password:",`.
    if text.get(start).is_none_or(|next| b",}]".contains(next) || next.is_ascii_whitespace()) {
        return None;
    }
    let mut backslashes = 0;
    for (at, &byte) in text.iter().enumerate().skip(start) {
        if byte == quote && backslashes % (2 * escapes + 2) == escapes {
            return Some(start..at - escapes);
        } else if byte == b'\n' {
            return Some(start..at);
        }
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
    }
    Some(start..text.len())
}

/// The value without quotes that `text` begins with, unless it reads as prose or as code.
fn bare(text: &[u8], separator: &str, may_have_spaces: bool) -> Option<Range<usize>> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        ascii_regex(
            r#"^(?:(?i:bearer|basic) )?[^\x00-\x20"'`\\;&,=<>(){}\[\]][^\x00-\x20"'`\\;&,<>(){}\[\]]*"#,
        )
    });
    static UP_TO_SEMICOLON: LazyLock<Regex> =
        LazyLock::new(|| ascii_regex(r#"^(\{[^}]+\}|[^\x00-\x1f"'\\;]+)(?:;|$)"#));
    if may_have_spaces
        && separator == "="
        && let Some(found) = UP_TO_SEMICOLON.captures(&text[..text.len().min(DECIDING_BYTES)])
        && found[0].len() < DECIDING_BYTES
    {
        return Some(0..found[1].len());
    }
    // Only its start decides, so that a long line of labels is not read once for each.
    let word = WORD.find(&text[..text.len().min(DECIDING_BYTES)])?.as_bytes();
    let is_call = text.get(word.len()).is_some_and(|next| b"([".contains(next));
    let is_value = if separator == "=" {
        true
    } else if separator.contains(['"', '\'']) {
        word.iter().all(u8::is_ascii_digit)
    } else {
        let is_mixed = word.iter().any(u8::is_ascii_digit) && word.iter().any(u8::is_ascii_alphabetic);
        word.len() >= 6 && is_mixed || word.contains(&b' ') && word.len() >= MIN_RANDOM_BYTES
    };
    if is_value && !is_call { Some(WORD.find(text)?.range()) } else { None }
}
