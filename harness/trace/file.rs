//! The trace file. Each line is written at once and nothing is kept, so a kill loses none.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::{
        LazyLock, Mutex, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use regex::bytes::Regex;

use super::line::{Line, Masker};
use crate::{
    os::{self, lock},
    patterns::bytes_regex,
    redact::{Secrets, text},
};

/// Enough of a first line to hold its time, connection, case and direction.
const TELLING_BYTES: u64 = 4_096;

static FILE: OnceLock<TraceFile> = OnceLock::new();

/// What becomes of an earlier trace in the same file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Earlier {
    Replace,
    Keep,
}

pub(super) struct TraceFile {
    path: PathBuf,
    /// `None` once a write has failed.
    file: Mutex<Option<File>>,
    masker: Masker,
    connections: AtomicU64,
}

/// Traces the connections that are opened from now on.
pub fn start(path: &Path, earlier: Earlier, secrets: &Secrets) -> Result<(), String> {
    let file = open(path, earlier).map_err(|error| cannot_write(path, &error))?;
    FILE.get_or_init(|| TraceFile {
        path: path.to_owned(),
        file: Mutex::new(Some(file)),
        masker: Masker::new(secrets),
        connections: AtomicU64::new(1),
    });
    Ok(())
}

/// Whether a trace was asked for, and could not be written to its end.
pub fn is_incomplete() -> bool {
    get().is_some_and(|trace| lock(&trace.file).is_none())
}

pub(super) fn get() -> Option<&'static TraceFile> {
    FILE.get()
}

impl TraceFile {
    pub fn next_connection(&self) -> u64 {
        self.connections.fetch_add(1, Ordering::Relaxed)
    }

    pub fn write(&self, line: &Line<'_>) {
        let text = line.render(&self.masker);
        let mut file = lock(&self.file);
        if let Some(Err(error)) = file.as_mut().map(|file| file.write_all(text.as_bytes())) {
            *file = None;
            // There is nowhere left to say that stderr failed.
            let _ = writeln!(io::stderr(), "error: {}", text::inert(&cannot_write(&self.path, &error)));
        }
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> String {
    format!("cannot write the trace {}: {error}", path.display())
}

/// A pipe or a terminal is written to as it is.
fn open(path: &Path, earlier: Earlier) -> io::Result<File> {
    if path.is_file() && !is_trace(path)? {
        return Err(io::Error::other("the file exists and is not a trace; move it, or choose another name"));
    }
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    if earlier == Earlier::Replace && path.is_file() {
        // Windows cannot shorten a file that was opened for appending.
        File::create(path)?;
    }
    os::append_to_private_file(path)
}

/// A run that had no traffic leaves an empty one.
fn is_trace(path: &Path) -> io::Result<bool> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        bytes_regex(r#"^\{"time":"[^"]+","pid":\d+,"connection":\d+,"case":.*,"direction":"to-"#)
    });
    let mut start = Vec::new();
    File::open(path)?.take(TELLING_BYTES).read_to_end(&mut start)?;
    Ok(start.is_empty() || START.is_match(&start))
}
