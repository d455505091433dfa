//! The Skills extension: where a skill's files are, and what its front matter may say.

use percent_encoding::percent_decode_str;
use serde_json::Value;
use sha2::{Digest, Sha256};

pub const EXTENSION: &str = "io.modelcontextprotocol/skills";
pub const READ_DIRECTORY: &str = "resources/directory/read";

/// As an entry spells it.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// The URI of the folder that holds the SKILL.md at `uri`.
pub fn root_of(uri: &str) -> Option<&str> {
    uri.strip_suffix("/SKILL.md")
}

/// The path of `file` below `folder`, unless it is outside or climbs out.
pub fn path_within<'a>(folder: &str, file: &'a str) -> Option<&'a str> {
    let path = file.strip_prefix(folder)?.strip_prefix('/')?;
    let climbs = percent_decode_str(path).decode_utf8_lossy().split('/').any(|segment| segment == "..");
    (!climbs).then_some(path)
}

/// The files that an entry lists. A dynamic one lists none.
pub fn files_of(entry: &Value) -> &[Value] {
    entry["resources"].as_array().map_or(&[], Vec::as_slice)
}

/// The field that breaks a rule of <https://agentskills.io/specification>, and how.
pub fn frontmatter_problem(frontmatter: &Value) -> Option<(&'static str, String)> {
    for (field, limit) in [("name", 64), ("description", 1_024), ("compatibility", 500)] {
        let Some(text) = frontmatter[field].as_str() else { continue };
        let length = text.trim().chars().count();
        if length > limit {
            return Some((field, format!("has {length} characters, and may have {limit}")));
        }
        if length == 0 && field != "compatibility" {
            return Some((field, "is empty".to_owned()));
        }
    }
    if !frontmatter["metadata"].is_null() && !frontmatter["metadata"].is_object() {
        return Some(("metadata", "is not a map".to_owned()));
    }
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() && !c.is_uppercase());
    let is_valid = frontmatter["name"].as_str()?.split('-').all(is_word);
    (!is_valid).then(|| {
        ("name", "may have only lower-case letters and digits, with single hyphens between them".to_owned())
    })
}
