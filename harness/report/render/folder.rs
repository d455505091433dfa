//! The files under `--out`. One that is there already is replaced only if mcp-conform wrote it.

use std::{
    fs::File,
    io::{ErrorKind, Read},
    path::Path,
};

use regex::bytes::Regex;

use super::{Format, html, markdown};
use crate::{
    patterns::bytes_regex,
    report::{document::Document, files, matrix::Matrix},
};

pub const FILES: [(Format, &str); 6] = [
    (Format::Json, "report.json"),
    (Format::Junit, "junit.xml"),
    (Format::Html, "report.html"),
    (Format::Markdown, "report.md"),
    (Format::Sarif, "report.sarif"),
    (Format::Badge, "badge.svg"),
];

/// How much of a file is read to recognise it.
const HEAD_BYTES: u64 = 4 << 10;

pub fn check_folder(folder: &Path) -> Result<(), String> {
    FILES.iter().try_for_each(|(format, name)| check_replaceable(&folder.join(name), *format))
}

/// Writes every format, except over the `source` that the document was read from: that may hold
/// members which this release does not know.
pub fn write_folder(document: &Document, folder: &Path, source: Option<&Path>) -> Result<(), String> {
    let source = source.and_then(|source| source.canonicalize().ok());
    let mut targets = FILES.map(|(format, name)| (format, folder.join(name))).to_vec();
    targets.retain(|(_, path)| source.is_none() || path.canonicalize().ok() != source);
    targets.iter().try_for_each(|(format, path)| check_replaceable(path, *format))?;
    targets.iter().try_for_each(|(format, path)| files::write(path, &format.render(document)))
}

pub fn write_matrix(matrix: &Matrix, folder: &Path) -> Result<(), String> {
    let (as_markdown, as_html) = (folder.join("matrix.md"), folder.join("matrix.html"));
    check_replaceable(&as_markdown, Format::Markdown)?;
    check_replaceable(&as_html, Format::Html)?;
    files::write(&as_markdown, &markdown::render_matrix(matrix))?;
    files::write(&as_html, &html::render_matrix(matrix))
}

fn check_replaceable(path: &Path, format: Format) -> Result<(), String> {
    files::check_writable(path)?;
    let mut head = Vec::new();
    match File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(format!("cannot tell whether {} may be replaced: {error}", path.display())),
        Ok(_) if head.is_empty() || signature(format).is_match(&head) => Ok(()),
        Ok(_) => Err(format!(
            "{} is not a report of mcp-conform, so it is not replaced; move it, or give --out another folder",
            path.display()
        )),
    }
}

/// What the beginning of a file in `format` has, in every release.
fn signature(format: Format) -> Regex {
    let pattern = match format {
        Format::Json => {
            r#"\{\s*"format_version":\s*\d+,\s*"kind":\s*"(run|bench|record|fuzz|client)",\s*"verdict":"#
        }
        Format::Junit => r#"<\?xml[^>]*>\s*<testsuites name="mcp-conform""#,
        Format::Html => r#"<!doctype html>(?s:.*)"default-src 'none'; [^>]*>\s*<title>([A-Z ]+: )?MCP "#,
        Format::Markdown | Format::Text => {
            r"## (\S+ [A-Z ]+: MCP [\w ]+ of |Implementations\s+A requirement counts once|Figures\s+(Throughput counts|The runs differ))"
        }
        Format::Sarif => r#"\{(?s:.*)"driver":\s*\{\s*"name":\s*"mcp-conform""#,
        Format::Badge => r"<svg (?s:.*)A requirement counts once for each revision tested",
    };
    bytes_regex(&format!(r"\A\u{{feff}}?\s*{pattern}"))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::report::tests::samples;

    #[test]
    fn every_report_replaces_another() {
        let folder = tempfile::tempdir().unwrap();
        let several = Document::of_servers([("a".to_owned(), samples::clean())].into());
        let mut interrupted = samples::clean();
        interrupted.interrupted = true;
        let reports = [samples::failing(), samples::untestable(), interrupted].map(Document::from);
        let documents = Vec::from_iter(reports.into_iter().chain([several]).map(|it| (String::new(), it)));
        for (_, document) in &documents {
            write_folder(document, folder.path(), None).unwrap();
            write_matrix(&Matrix::new(&documents), folder.path()).unwrap();
        }
        assert_eq!(check_folder(folder.path()), Ok(()));
    }

    #[test]
    fn another_programs_file_stops_all_writing() {
        for (name, text) in [
            ("report.json", r#"{"format_version": 1, "tool": "mcp-conform"}"#),
            ("junit.xml", r#"<?xml version="1.0"?><testsuites name="pytest"/>"#),
            ("report.html", "<!doctype html><title>MCP notes</title>"),
            ("report.md", "# My notes on mcp-conform\n\n## ✅ PASS: MCP conformance of x"),
            ("report.sarif", r#"{"runs": [{"tool": {"driver": {"name": "CodeQL"}}}]}"#),
            ("badge.svg", "<svg ><title>coverage</title></svg>"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join(name), text).unwrap();
            let refusal = write_folder(&samples::clean().into(), folder.path(), None).unwrap_err();
            assert!(refusal.contains(name), "{refusal}");
            assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), text);
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        }
    }
}
