//! What the tests of both kinds of file share.

use std::path::PathBuf;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tempfile::TempDir;

use super::ConfigError;

pub const SECRET: &str = "s3cret-value";

pub fn environment(name: &str) -> Option<String> {
    let value = match name {
        "TOKEN" => SECRET,
        "EMPTY" => "",
        "SPACED" => "two words",
        "INDIRECT" => "${TOKEN}",
        "HOME" | "USERPROFILE" => "/home/user",
        "MCP_INPUT_API_KEY" => "typed-in",
        _ => return None,
    };
    Some(value.to_owned())
}

pub fn write(folder: &TempDir, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.path().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, content).unwrap();
    path
}

pub fn with_bom_and_crlf(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

#[track_caller]
pub fn assert_error(error: &ConfigError, line: Option<usize>, cause: &str) {
    let message = error.to_string();
    assert!(message.contains(cause), "{message}");
    assert_eq!(error.line, line, "{message}");
    assert!(!message.contains(SECRET), "{message}");
}

/// Damages `valid` in many ways: `load` must not panic, and its errors must point into the file.
pub fn assert_survives_damage(valid: &str, load: impl Fn(&[u8]) -> Option<ConfigError>) {
    let pieces =
        ["", "\"", "{", "}", "[", "]", ",", "${", "\\", "\n", "é", "\x1b", "=", "null", "1e999", "/*"];
    let edits = prop::collection::vec((any::<Index>(), 0..6_usize, select(pieces.to_vec())), 1..4);
    let config =
        Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&edits, |edits| {
        let mut bytes = valid.as_bytes().to_vec();
        for (place, removed, inserted) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + removed), inserted.bytes());
        }
        if let Some(error) = load(&bytes) {
            let lines = bytes.split(|&byte| byte == b'\n').count();
            prop_assert!(error.line.is_none_or(|line| line <= lines));
            prop_assert!(!error.to_string().contains(char::is_control));
            prop_assert!(!error.to_string().contains(SECRET));
        }
        Ok(())
    });
    outcome.unwrap();
}
