//! A user's YAML file of a versioned format: a case, or a scenario of `bench`.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Number, Value};
use serde_saphyr::{
    UserMessageFormatter,
    granit_parser::{self, Event, Parser, ScalarStyle},
};

use crate::{patterns::regex, spec::json};

/// A line, if one is known, and a cause.
pub type Mistake = (Option<u64>, String);

#[derive(Deserialize)]
struct Versioned {
    format_version: u32,
}

/// The parser limits how many comments it holds in a row, so it is told to hold none.
fn options() -> serde_saphyr::Options {
    serde_saphyr::options! { strict_booleans: true, emit_comments: false }
}

/// `text` as plain data, if a file with that text would load.
pub fn read(text: &str) -> Option<Value> {
    deserialize(text).ok()
}

/// `newest` is the latest `format_version` that this release reads.
pub fn parse<T: DeserializeOwned>(text: &str, newest: u32) -> Result<T, Mistake> {
    // The fuzzer loads a case for every input, and need not parse each twice.
    let versioned =
        text.contains("format_version").then(|| serde_saphyr::from_str_with_options(text, options()));
    if let Some(Ok(Versioned { format_version })) = versioned
        && format_version > newest
    {
        return Err((None, format!("format version {format_version} needs a newer mcp-conform")));
    }
    deserialize(text).map_err(|error| {
        let error = error.without_snippet();
        let line = error.location().map(|location| location.line());
        let at_fault = line.and_then(|line| text.lines().nth(line.saturating_sub(1) as usize));
        let cause = match error.render_with_formatter(&UserMessageFormatter) {
            _ if text.trim().is_empty() => "the file is empty".to_owned(),
            cause if at_fault.is_some_and(|line| line.contains('\u{a0}')) => {
                format!("{cause}; the line has a no-break space, which YAML does not take for a space")
            }
            cause => cause,
        };
        (line, cause)
    })
}

fn deserialize<T: DeserializeOwned>(text: &str) -> Result<T, serde_saphyr::Error> {
    // A key that takes text or a double cannot take an exact number, and gets the file as it is.
    let exact =
        with_exact_numbers(text).and_then(|text| serde_saphyr::from_str_with_options(&text, options()).ok());
    exact.map_or_else(|| serde_saphyr::from_str_with_options(text, options()), Ok)
}

/// The YAML reader rounds or refuses a number that needs more than 64 bits, and drops the sign of `-0`.
/// So each is rewritten, on its line, as the map in which `serde_json` passes digits. `None` if `text`
/// has no such number.
fn with_exact_numbers(text: &str) -> Option<String> {
    static SUSPECT: LazyLock<Regex> =
        LazyLock::new(|| regex(r"[0-9.]{18}|[0-9][eE][+-]?[0-9]{3}|-0(?-u:\b)"));
    if !SUSPECT.is_match(text) {
        return None;
    }
    let text = text.trim_start_matches('\u{feff}');
    let (mut rewritten, mut copied) = (String::new(), 0);
    for parsed in Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false }) {
        let (Event::Scalar { value, style: ScalarStyle::Plain { .. }, tag: None, .. }, span) = parsed.ok()?
        else {
            continue;
        };
        let Ok(number) = value.parse::<Number>() else { continue };
        let start = span.byte_range()?.start;
        let is_key = text.get(start + value.len()..)?.trim_start_matches(' ').starts_with(':');
        let fits = number.is_i64() || number.is_u64() || json::as_double(&number).is_some();
        if is_key || fits && value != "-0" {
            continue;
        }
        rewritten += text.get(copied..start)?;
        rewritten += &format!(r#"{{"$serde_json::private::Number": "{number}"}}"#);
        copied = start + value.len();
    }
    (copied > 0).then(|| rewritten + &text[copied..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_of_any_size_is_read_exactly() {
        let long = "7".repeat(321);
        let text =
            format!("\u{feff}é: 1e400 # huge\r\nb: [{long}, '1e400', 0.5]\r\n{}: -1e-400\r\n", &long[..20]);
        let same = format!(r#"{{"é": 1e400, "b": [{long}, "1e400", 0.5], "{}": -1e-400}}"#, &long[..20]);
        assert_eq!(read(&text), json::parse(&same).ok());
    }
}
