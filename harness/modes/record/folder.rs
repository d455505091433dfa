//! Names under `--out` that no other recording has, even one that is being made at the same moment.
//! Only their owner may read the files, since they hold what a real user and server said.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use crate::{os::create_private_file, report::render};

#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// A new, empty file for a case.
    pub(super) fn claim_case(&self) -> io::Result<(PathBuf, File)> {
        self.claim(1, |number| format!("recording-{number}.yaml"), create_private_file)
    }

    /// The folder itself if it holds no report yet, and otherwise a new one within it.
    pub fn claim_report(&self) -> io::Result<PathBuf> {
        // Writing a report keeps the mode of the file that it replaces.
        let create_files = |folder: &Path| {
            render::FILES.iter().try_for_each(|(_, name)| create_private_file(&folder.join(name)).map(drop))
        };
        let is_free = render::FILES.iter().all(|(_, name)| self.0.join(name).symlink_metadata().is_err());
        if is_free && create_files(&self.0).is_ok() {
            return Ok(self.0.clone());
        }
        let create = |folder: &Path| fs::create_dir(folder).and_then(|()| create_files(folder));
        self.claim(2, |number| format!("report-{number}"), create).map(|(path, ())| path)
    }

    fn claim<T>(
        &self,
        mut number: u64,
        name: impl Fn(u64) -> String,
        create: impl Fn(&Path) -> io::Result<T>,
    ) -> io::Result<(PathBuf, T)> {
        loop {
            let path = self.0.join(name(number));
            match create(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                created => return created.map(|created| (path, created)),
            }
        }
    }
}
