//! Private files, and where they are kept.

use std::{
    env,
    fs::{self, DirBuilder, File, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

/// The variable that names the user's home folder.
pub const HOME_VARIABLE: &str = "HOME";

/// Where programs keep what they store for this user.
pub fn state_folder() -> Option<PathBuf> {
    Some(env::home_dir()?.join(".local/state"))
}

/// Creates a file that only its owner may read. It must not exist yet.
pub fn create_private_file(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

/// Opens or creates a file to add to. If it is a regular one, only its owner may read it from now on.
pub fn append_to_private_file(path: &Path) -> io::Result<File> {
    let file = File::options().append(true).create(true).mode(0o600).open(path)?;
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(0o600))?;
    }
    Ok(file)
}

/// Makes sure of a folder that only its owner may enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o700))
}

/// A temporary file to take the place of `old`, and open to the same users. Without one, it is an ordinary new file.
pub fn create_replacement(folder: &Path, old: Option<&Path>) -> io::Result<NamedTempFile> {
    let permissions = match old {
        Some(old) => fs::metadata(old)?.permissions(),
        // The user's umask still applies.
        None => Permissions::from_mode(0o666),
    };
    let file = tempfile::Builder::new().permissions(permissions.clone()).tempfile_in(folder)?;
    if old.is_some() {
        file.as_file().set_permissions(permissions)?;
    }
    Ok(file)
}

/// What is locked to lock a folder.
pub fn open_folder_lock(folder: &Path) -> io::Result<File> {
    File::open(folder)
}
