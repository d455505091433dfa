//! The formats. Each reads a decided, masked document, and keeps a server's text as text.

pub mod annotations;
mod badge;
pub mod html;
mod junit;
pub mod markdown;
mod page;
mod sarif;
mod template;
pub mod terminal;

use std::path::Path;

use serde::Serialize;

use super::{document::Document, files};
use crate::redact::text::is_hidden;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Junit,
    Sarif,
    Markdown,
    Html,
    Badge,
}

/// What `--out` writes.
pub const FILES: [(Format, &str); 6] = [
    (Format::Json, "report.json"),
    (Format::Junit, "junit.xml"),
    (Format::Html, "report.html"),
    (Format::Markdown, "report.md"),
    (Format::Sarif, "report.sarif"),
    (Format::Badge, "badge.svg"),
];

impl Format {
    pub fn render(self, document: &Document) -> String {
        match self {
            Self::Text => terminal::render(document),
            Self::Json => json(document),
            Self::Junit => junit::render(document),
            Self::Sarif => sarif::render(document),
            Self::Markdown => markdown::render(document),
            Self::Html => html::render(document),
            Self::Badge => badge::render(document),
        }
    }
}

pub fn check_folder(folder: &Path) -> Result<(), String> {
    FILES.iter().try_for_each(|(_, name)| files::check_writable(&folder.join(name)))
}

/// Writes every format, except over the `source` that the document was read from: that may hold
/// members which this release does not know.
pub fn write_folder(document: &Document, folder: &Path, source: Option<&Path>) -> Result<(), String> {
    let source = source.and_then(|source| source.canonicalize().ok());
    FILES.iter().try_for_each(|(format, name)| match folder.join(name) {
        path if source.is_some() && path.canonicalize().ok() == source => Ok(()),
        path => files::write(&path, &format.render(document)),
    })
}

/// Indented JSON that is also safe in a terminal and a CI log. The values are unchanged.
pub fn json(value: &impl Serialize) -> String {
    let mut safe = String::new();
    for character in format!("{:#}\n", serde_json::json!(value)).chars() {
        let opens_command = character == '[' && (safe.ends_with("##") || safe.ends_with("##vso"));
        if opens_command || (is_hidden(character) && character != '\n') {
            safe.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            safe.push(character);
        }
    }
    safe
}
