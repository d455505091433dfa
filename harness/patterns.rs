//! Regular expressions that are part of the source, and so known to be valid.

use regex::{Regex, bytes};

pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

pub fn bytes_regex(pattern: &str) -> bytes::Regex {
    bytes::Regex::new(pattern).expect("a valid pattern")
}
