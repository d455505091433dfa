//! The file that holds the sign-in for one server, with the resource and the issuer that it is bound to.

use std::{
    env,
    fs::{self, File, TryLockError},
    io::{self, ErrorKind, Read, Write},
    path::PathBuf,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use url::{Position, Url};

use super::grant::Grant;
use crate::os;

const FORMAT_VERSION: u32 = 1;
const MAX_BYTES: u64 = 4 << 20;
const LOCK_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
struct Stored {
    format_version: u32,
    /// The file's own name, so that a copy under another's is not used for that server.
    key: String,
    grant: Grant,
}

#[derive(Clone)]
pub struct TokenFile {
    folder: PathBuf,
    key: String,
}

/// The right to change a token file, which one process has at a time.
pub(super) struct Locked<'a> {
    file: &'a TokenFile,
    _folder: File,
}

impl TokenFile {
    /// `None` when there is no home to keep it in.
    pub fn of(endpoint: &Url) -> Option<Self> {
        let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let state = state.or_else(os::state_folder)?;
        let address = endpoint[..Position::AfterPath].trim_end_matches('/');
        let digest = Sha256::digest(format!("{address}?{}", endpoint.query().unwrap_or_default()));
        let key = hex::encode(&digest[..16]);
        Some(Self { folder: state.join("mcp-conform").join("tokens"), key })
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(format!("{}.json", self.key))
    }

    pub(super) fn read(&self) -> Result<Option<Grant>, String> {
        let mut bytes = Vec::new();
        match File::open(self.path()).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes)) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            read => read.map_err(|error| self.cannot("read", &error))?,
        };
        // The parser's own words may quote a token.
        let stored = serde_json::from_slice::<Stored>(&bytes).ok().filter(|stored| {
            stored.format_version == FORMAT_VERSION && stored.key == self.key && stored.grant.is_well_formed()
        });
        stored.map(|stored| Some(stored.grant)).ok_or_else(|| {
            format!(
                "the token file {} is damaged; `mcp-conform login` for this server replaces it, and with --forget removes it",
                self.path().display()
            )
        })
    }

    /// Returns whether there was anything to remove.
    pub fn forget(&self) -> Result<bool, String> {
        if !self.path().exists() {
            return Ok(false);
        }
        let _locked = self.lock()?;
        fs::remove_file(self.path()).map(|()| true).map_err(|error| self.cannot("remove", &error))
    }

    /// Locks the folder, since the file itself is replaced by each write.
    pub(super) fn lock(&self) -> Result<Locked<'_>, String> {
        let locked = || -> io::Result<File> {
            os::create_private_folder(&self.folder)?;
            let (folder, began) = (os::open_folder_lock(&self.folder)?, Instant::now());
            loop {
                match folder.try_lock() {
                    Ok(()) => return Ok(folder),
                    Err(TryLockError::Error(error)) => return Err(error),
                    Err(_) if began.elapsed() > LOCK_PATIENCE => {
                        return Err(io::Error::other("another mcp-conform has held its lock for a minute"));
                    }
                    Err(_) => std::thread::sleep(Duration::from_millis(10)),
                }
            }
        };
        locked()
            .map(|folder| Locked { file: self, _folder: folder })
            .map_err(|error| self.cannot("write", &error))
    }

    fn cannot(&self, verb: &str, error: &io::Error) -> String {
        format!("cannot {verb} the token file {}: {error}", self.path().display())
    }
}

impl Locked<'_> {
    /// Replaces the file in one step. A temporary file is its owner's alone from the start.
    pub fn write(&self, grant: &Grant) -> Result<(), String> {
        let stored =
            Stored { format_version: FORMAT_VERSION, key: self.file.key.clone(), grant: grant.clone() };
        let replace = || -> io::Result<()> {
            let mut draft = NamedTempFile::new_in(&self.file.folder)?;
            draft.write_all(&serde_json::to_vec_pretty(&stored)?)?;
            draft.as_file().sync_all()?;
            draft.persist(self.file.path())?;
            Ok(())
        };
        replace().map_err(|error| self.file.cannot("write", &error))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_version_1_file_is_found_and_opens_whole() {
        let sample = include_str!("../../tests/formats/token-v1.json");
        let mut stored: Value = serde_json::from_str(sample).unwrap();
        if cfg!(windows) {
            // Its clock counts in steps of 100 ns.
            let nanos = &mut stored["grant"]["requested_at"]["nanos_since_epoch"];
            *nanos = json!(nanos.as_u64().unwrap() / 100 * 100);
        }
        let url = stored["grant"]["account"]["resource"].as_str().unwrap().parse().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let file = TokenFile { folder: folder.path().to_owned(), ..TokenFile::of(&url).unwrap() };
        fs::write(file.path(), sample).unwrap();
        assert_eq!(json!(file.read().unwrap()), stored["grant"]);
    }
}
