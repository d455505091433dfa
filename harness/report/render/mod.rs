//! The formats. Each reads a decided, masked document, and keeps a server's text as text.

pub mod annotations;
mod badge;
mod finding;
mod folder;
pub mod html;
mod junit;
pub mod markdown;
mod page;
mod sarif;
mod template;
pub mod terminal;

pub use folder::{FILES, check_folder, write_folder, write_matrix};
use serde::Serialize;

use super::document::Document;
use crate::redact::text::inert_json;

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

impl Format {
    /// With `is_verbose`, the text folds and shortens nothing.
    pub fn render_with(self, document: &Document, is_verbose: bool) -> String {
        match self {
            Self::Text => terminal::render(document, is_verbose),
            _ => self.render(document),
        }
    }

    pub fn render(self, document: &Document) -> String {
        match self {
            Self::Text => terminal::render(document, false),
            Self::Json => json(document),
            Self::Junit => junit::render(document),
            Self::Sarif => sarif::render(document),
            Self::Markdown => markdown::render(document),
            Self::Html => html::render(document),
            Self::Badge => badge::render(document),
        }
    }
}

/// Indented JSON that is also safe in a terminal and a CI log. The values are unchanged.
pub fn json(value: &impl Serialize) -> String {
    inert_json(&format!("{:#}\n", serde_json::json!(value)))
}
