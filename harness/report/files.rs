//! Reads and writes the files that outlive a run.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
};

use tempfile::NamedTempFile;

const MAX_MIB: u64 = 64;

/// A text file without its byte order mark.
pub fn read(path: &Path) -> io::Result<String> {
    // Windows would say that access is denied.
    if path.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let mut bytes = Vec::new();
    File::open(path)?.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_MIB << 20 {
        return Err(io::Error::other(format!("it is larger than {MAX_MIB} MiB")));
    }
    let text = String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Replaces the file in one step, so that a failure leaves the old one whole.
pub fn write(path: &Path, text: &str) -> Result<(), String> {
    let replace = || -> io::Result<()> {
        // A symbolic link keeps pointing at the file.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut draft = draft_for(&path)?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        Ok(())
    };
    replace().map_err(|error| cannot_write(path, &error))
}

/// Checks that `write` would work, and makes the folder for it.
pub fn check_writable(path: &Path) -> Result<(), String> {
    draft_for(path).map(drop).map_err(|error| cannot_write(path, &error))
}

fn draft_for(path: &Path) -> io::Result<NamedTempFile> {
    let old = match fs::metadata(path) {
        Ok(old) if !old.is_file() => return Err(io::Error::other("it is not a regular file")),
        Ok(_) => Some(path),
        Err(_) => None,
    };
    let folder = path.parent().unwrap_or(path);
    if folder.is_file() {
        return Err(io::Error::other(format!("{} is a file, not a folder", folder.display())));
    }
    fs::create_dir_all(folder)?;
    crate::os::create_replacement(folder, old)
}

fn cannot_write(path: &Path, error: &io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}

/// Refuses a `format_version` that this release does not know.
pub fn check_version(found: Option<i64>, known: u32) -> Result<(), String> {
    match found {
        Some(version) if version > known.into() => Err(format!(
            "its format_version is {version}, and this release reads up to {known}; upgrade mcp-conform"
        )),
        Some(1..) => Ok(()),
        _ => Err(format!("it has no valid format_version (expected {known})")),
    }
}
