//! The ways in which a known value can be written: escaped, percent-encoded or in base64.

use base64::prelude::{BASE64_STANDARD, Engine};

/// A pattern for `value` as it is, or percent-encoded or escaped in JSON to any depth.
pub(super) fn as_text(value: &str) -> String {
    value.chars().map(of_character).collect()
}

/// A pattern for `value` within a base64 text, in either alphabet.
pub(super) fn in_base64(value: &str) -> String {
    // Only the characters that `value` alone decides, at each offset into a group of three bytes.
    let at = |offset: usize| {
        let bytes = [&[0; 2][..offset], value.as_bytes()].concat();
        let encoded = BASE64_STANDARD.encode(&bytes);
        encoded[(offset * 4).div_ceil(3)..bytes.len() * 4 / 3].replace('+', "[+-]").replace('/', "[/_]")
    };
    [0, 1, 2].map(at).join("|")
}

fn of_character(character: char) -> String {
    if character.is_ascii_alphanumeric() {
        return character.to_string();
    }
    let literal = regex::escape(&character.to_string());
    let percent: String = character.to_string().bytes().map(|byte| format!("%(?:25)*{byte:02x}")).collect();
    let units: String =
        character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\+u{unit:04x}")).collect();
    let short = match character {
        '"' | '/' | '\\' => format!(r"\\+{literal}|"),
        '\n' => r"\\+n|".to_owned(),
        '\r' => r"\\+r|".to_owned(),
        '\t' => r"\\+t|".to_owned(),
        ' ' => r"\+|".to_owned(),
        _ => String::new(),
    };
    format!("(?:(?i-u:{percent}|{units})|{short}{literal})")
}
