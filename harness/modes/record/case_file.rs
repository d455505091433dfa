//! A case file that grows step by step, and loads at every moment.

use std::{
    fs::{self, File},
    io::{self, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use super::Folder;
use crate::os;

/// A kill can cut a long write short, so a longer step is added to a copy that then takes the file's place.
const MAX_APPEND_BYTES: usize = 32 << 10;

pub(super) struct CaseFile {
    pub path: PathBuf,
    file: File,
    length: u64,
}

impl CaseFile {
    pub fn create(folder: &Folder, text: &str) -> io::Result<Self> {
        let (path, file) = folder.claim_case()?;
        let mut created = Self { path, file, length: 0 };
        match created.append(text) {
            Ok(()) => Ok(created),
            // An empty file is no case, and would keep the whole folder from loading.
            Err(error) => fs::remove_file(&created.path).and(Err(error)),
        }
    }

    /// Adds all of `text`, or none of it.
    pub fn append(&mut self, text: &str) -> io::Result<()> {
        if text.len() > MAX_APPEND_BYTES {
            self.append_to_copy(text)?;
        } else if let Err(error) = write_at(&self.file, self.length, text) {
            return self.file.set_len(self.length).and(Err(error));
        }
        self.length += text.len() as u64;
        Ok(())
    }

    fn append_to_copy(&mut self, text: &str) -> io::Result<()> {
        let folder = self.path.parent().unwrap_or(Path::new("."));
        let mut copy = os::create_replacement(folder, Some(&self.path))?;
        io::copy(&mut File::open(&self.path)?, copy.as_file_mut())?;
        write_at(copy.as_file(), self.length, text)?;
        // Windows does not replace a file that is open.
        self.file = copy.as_file().try_clone()?;
        if let Err(refused) = copy.persist(&self.path) {
            self.file = File::options().write(true).open(&self.path)?;
            return Err(refused.error);
        }
        Ok(())
    }

    /// Replaces the start of the file with text of the same length.
    pub fn amend(&self, start: &str) -> io::Result<()> {
        write_at(&self.file, 0, start)
    }
}

fn write_at(mut file: &File, offset: u64, text: &str) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(text.as_bytes())
}
