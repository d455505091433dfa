//! Estimates tokens without a tokenizer, whose vocabulary would take megabytes and slow every start.
//! `reports/hosts/README.md` has the measured error.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::{patterns::regex, report::cost::ToolCost};

/// A longer text is estimated from its beginning.
const SAMPLE_BYTES: usize = 256 << 10;
/// A word of up to this many characters is usually one token.
const SHORT_WORD: usize = 8;

/// Where tokenizers cut: a word with the sign or space before it, up to three digits, a run of signs,
/// a run of white space, or a word outside ASCII.
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    let word = "[[:punct:]]? ?(?:[A-Z]?[a-z]+|[A-Z]+)";
    regex(&format!("{word}|[0-9]{{1,3}}| ?[[:punct:]]+| ?[[:^ascii:]]+|[[:space:][:cntrl:]]+"))
});

pub fn estimate(text: &str) -> usize {
    let sample = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
    let tokens: f64 = PIECE.find_iter(sample).map(|piece| tokens_in(piece.as_str())).sum();
    (tokens * text.len() as f64 / sample.len().max(1) as f64).round() as usize
}

fn tokens_in(piece: &str) -> f64 {
    let tokens = if !piece.is_ascii() {
        let share = |character: char| match character.len_utf8() {
            // Alphabets such as Cyrillic; then scripts such as Chinese; then emoji.
            ..=2 => 0.25,
            3 => 0.7,
            _ => 1.5,
        };
        piece.chars().map(share).sum()
    } else if piece.ends_with(|last: char| last.is_ascii_alphabetic()) {
        1.0 + piece.len().saturating_sub(SHORT_WORD) as f64 / 4.0
    } else if piece.ends_with(|last: char| last.is_ascii_punctuation()) {
        piece.len() as f64 / 3.0
    } else {
        1.0
    };
    tokens.max(1.0)
}

/// Counts the members that hosts pass on to a model.
pub fn cost_of(name: &str, definition: &Value) -> ToolCost {
    let mut shown = json!({"name": name});
    for member in ["description", "inputSchema"] {
        if let Some(value) = definition.get(member) {
            shown[member] = value.clone();
        }
    }
    let text = shown.to_string();
    ToolCost { name: name.to_owned(), bytes: text.len() as u64, tokens: estimate(&text) as u64 }
}
