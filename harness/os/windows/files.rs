//! Private files, and where they are kept.

use std::{
    env,
    fs::{self, File},
    io,
    os::windows::{ffi::OsStrExt, fs::OpenOptionsExt},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;
use windows_sys::Win32::{
    Foundation::{ERROR_INVALID_FUNCTION, ERROR_NOT_SUPPORTED, HANDLE},
    Security::{
        ACL, ACL_REVISION, AddAccessAllowedAceEx, CONTAINER_INHERIT_ACE, DACL_SECURITY_INFORMATION,
        GetFileSecurityW, GetTokenInformation, InitializeAcl, InitializeSecurityDescriptor,
        OBJECT_INHERIT_ACE, PSECURITY_DESCRIPTOR, SE_DACL_PROTECTED, SECURITY_DESCRIPTOR, SetFileSecurityW,
        SetSecurityDescriptorControl, SetSecurityDescriptorDacl, TOKEN_USER, TokenUser,
    },
    Storage::FileSystem::FILE_ALL_ACCESS,
};

use super::check;

/// The variable that names the user's home folder.
pub const HOME_VARIABLE: &str = "USERPROFILE";

/// What `GetCurrentProcessToken` returns. It is a macro, and so in no library.
const OWN_TOKEN: HANDLE = -4_isize as HANDLE;
const DESCRIPTOR_REVISION: u32 = 1;

/// Where programs keep what they store for this user. It does not roam to other machines.
pub fn state_folder() -> Option<PathBuf> {
    env::var_os("LOCALAPPDATA").map(PathBuf::from).filter(|path| path.is_absolute())
}

/// Creates a file that only its owner may read. It must not exist yet.
pub fn create_private_file(path: &Path) -> io::Result<File> {
    // It is shared with nobody until it is private, since a handle keeps the rights that it was opened with.
    let unshared = File::options().write(true).create_new(true).share_mode(0).open(path)?;
    restrict_to_user(path, 0)?;
    drop(unshared);
    File::options().write(true).open(path)
}

/// Opens or creates a file to add to. If it is a regular one, only its owner may read it from now on.
pub fn append_to_private_file(path: &Path) -> io::Result<File> {
    let file = File::options().append(true).create(true).open(path)?;
    // A device such as `NUL` has no metadata.
    if file.metadata().is_ok_and(|metadata| metadata.is_file()) {
        restrict_to_user(path, 0)?;
    }
    Ok(file)
}

/// Makes sure of a folder that only its owner may enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    restrict_to_user(path, OBJECT_INHERIT_ACE | CONTAINER_INHERIT_ACE)
}

/// A temporary file to take the place of `old`, and open to the same users. Without one, it is an ordinary new file.
pub fn create_replacement(folder: &Path, old: Option<&Path>) -> io::Result<NamedTempFile> {
    let file = NamedTempFile::new_in(folder)?;
    if let Some(old) = old {
        where_supported(copy_access(old, file.path()))?;
    }
    Ok(file)
}

/// What is locked to lock a folder, which itself cannot be.
pub fn open_folder_lock(folder: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(folder.join("lock"))
}

/// Replaces the access list with one entry, for the user who runs us, and takes none from the folder above.
fn restrict_to_user(path: &Path, inheritance: u32) -> io::Result<()> {
    // Each is aligned, and has room for the longest id of a user, which is 68 bytes.
    let (mut user, mut list) = ([0_u64; 16], [0_u64; 16]);
    let room = size_of_val(&user) as u32;
    let mut descriptor = SECURITY_DESCRIPTOR::default();
    let (descriptor, list) = ((&raw mut descriptor).cast(), list.as_mut_ptr().cast::<ACL>());
    // SAFETY: each buffer has the size given, is filled before it is read, and outlives the last call.
    unsafe {
        check(GetTokenInformation(OWN_TOKEN, TokenUser, user.as_mut_ptr().cast(), room, &mut 0))?;
        let user = (*user.as_ptr().cast::<TOKEN_USER>()).User.Sid;
        check(InitializeAcl(list, room, ACL_REVISION))?;
        check(AddAccessAllowedAceEx(list, ACL_REVISION, inheritance, FILE_ALL_ACCESS, user))?;
        check(InitializeSecurityDescriptor(descriptor, DESCRIPTOR_REVISION))?;
        check(SetSecurityDescriptorDacl(descriptor, 1, list, 0))?;
        check(SetSecurityDescriptorControl(descriptor, SE_DACL_PROTECTED, SE_DACL_PROTECTED))?;
        where_supported(set_access(path, descriptor))
    }
}

fn copy_access(from: &Path, to: &Path) -> io::Result<()> {
    let mut descriptor = read_access(from)?;
    // SAFETY: the system wrote it.
    unsafe { set_access(to, descriptor.as_mut_ptr().cast()) }
}

/// An aligned descriptor that holds the file's access list.
pub(super) fn read_access(path: &Path) -> io::Result<Vec<u64>> {
    // A list has at most 64 KiB.
    let mut buffer = vec![0_u64; 9 << 10];
    let (descriptor, room) = (buffer.as_mut_ptr().cast(), size_of_val(&buffer[..]) as u32);
    // SAFETY: the call writes at most `room` bytes.
    check(unsafe {
        GetFileSecurityW(wide(path)?.as_ptr(), DACL_SECURITY_INFORMATION, descriptor, room, &mut 0)
    })?;
    Ok(buffer)
}

/// # Safety
/// `descriptor` must be a valid one.
unsafe fn set_access(path: &Path, descriptor: PSECURITY_DESCRIPTOR) -> io::Result<()> {
    // SAFETY: the path ends in a zero.
    check(unsafe { SetFileSecurityW(wide(path)?.as_ptr(), DACL_SECURITY_INFORMATION, descriptor) })
}

/// FAT and some shared folders have no access lists.
fn where_supported(outcome: io::Result<()>) -> io::Result<()> {
    match outcome.as_ref().err().and_then(io::Error::raw_os_error).map(i32::cast_unsigned) {
        Some(ERROR_INVALID_FUNCTION | ERROR_NOT_SUPPORTED) => Ok(()),
        _ => outcome,
    }
}

/// In the canonical form, which has no limit of 260 characters.
fn wide(path: &Path) -> io::Result<Vec<u16>> {
    Ok(path.canonicalize()?.as_os_str().encode_wide().chain([0]).collect())
}
