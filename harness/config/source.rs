//! A settings file's text, and errors that point into it.

use std::fmt::{self, Write};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use toml::{Spanned, de::DeTable};

const MAX_MEBIBYTES: u64 = 16;
pub(super) const MAX_BYTES: u64 = MAX_MEBIBYTES << 20;

/// A mistake in a settings file. It never holds the value of a header or a variable.
#[derive(Debug, thiserror::Error)]
pub(crate) struct ConfigError {
    pub path: PathBuf,
    pub line: Option<usize>,
    pub cause: String,
}

impl fmt::Display for ConfigError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let message = format!("{}{line}: {}", self.path.display(), self.cause);
        // Names come from the file, and must not steer the terminal.
        message.chars().try_for_each(|character| match character {
            control if control.is_control() => write!(out, "{}", control.escape_default()),
            plain => out.write_char(plain),
        })
    }
}

pub(crate) type Result<T> = std::result::Result<T, ConfigError>;

pub(crate) struct Source {
    pub path: PathBuf,
    /// Without a byte order mark, and with LF line ends.
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        let mut source = Self { path: path.to_owned(), text: String::new() };
        // Windows would say that access is denied.
        if path.is_dir() {
            return Err(source.error("is a directory"));
        }
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| source.error(format!("cannot be read: {error}")))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(source.error(format!("is over the limit of {MAX_MEBIBYTES} MiB")));
        }
        if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, 1..=0xff, ..] | [1..=0xff, 0, ..] = bytes[..] {
            return Err(source.error("is saved as UTF-16; save it as UTF-8"));
        }
        let chunk = bytes.utf8_chunks().next();
        let valid = chunk.map_or("", |chunk| chunk.valid());
        source.text = valid.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        if valid.len() < bytes.len() {
            return Err(source.error_at(source.text.len(), "is not valid UTF-8; save it as UTF-8"));
        }
        Ok(source)
    }

    pub fn toml(&self) -> Result<Spanned<DeTable<'_>>> {
        DeTable::parse(&self.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            self.error_at(offset, format!("invalid TOML: {}", error.message()))
        })
    }

    /// The absolute path of the folder that holds the file.
    pub fn folder(&self) -> Result<PathBuf> {
        let mut path = std::path::absolute(&self.path)
            .map_err(|error| self.error(format!("cannot be located: {error}")))?;
        path.pop();
        Ok(path)
    }

    pub fn line_of(&self, offset: usize) -> usize {
        let before = self.text.bytes().take(offset);
        1 + before.filter(|&byte| byte == b'\n').count()
    }

    pub fn error(&self, cause: impl Into<String>) -> ConfigError {
        ConfigError { path: self.path.clone(), line: None, cause: cause.into() }
    }

    pub fn error_at(&self, offset: usize, cause: impl Into<String>) -> ConfigError {
        ConfigError { line: Some(self.line_of(offset)), ..self.error(cause) }
    }
}
