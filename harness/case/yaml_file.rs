//! A user's YAML file of a versioned format: a case, or a scenario of `bench`.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use serde_saphyr::UserMessageFormatter;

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
    serde_saphyr::from_str_with_options(text, options()).ok()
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
    serde_saphyr::from_str_with_options(text, options()).map_err(|error| {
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
