use std::{
    ffi::OsStr,
    fs,
    os::windows::process::ExitStatusExt,
    path::Path,
    process::{ExitStatus, Stdio},
    ptr,
};

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};
use windows_sys::Win32::Security::{
    Authorization::ConvertSecurityDescriptorToStringSecurityDescriptorW, DACL_SECURITY_INFORMATION,
};

use super::{files::read_access, *};
use crate::os::{Kind, Supervisor};

#[test]
fn a_word_stands_only_for_files_that_can_be_started() {
    let files = |word| program_files(OsStr::new(word));
    assert!(
        files("npx").contains(&"npx.cmd".into()) && files("python3.12").contains(&"python3.12.exe".into())
    );
    assert!(!files("npx").contains(&"npx".into()) && !files("server").contains(&"server.js".into()));
    assert_eq!(files("NODE.EXE"), ["NODE.EXE"]);
}

#[test]
fn a_backslash_in_a_command_is_text() {
    let words = split_command(r#""C:\Program Files\node.exe" dist\server.js 'D:\my data\'"#).unwrap();
    assert_eq!(words, [r"C:\Program Files\node.exe", r"dist\server.js", r"D:\my data\"]);
}

#[test]
fn a_crash_is_named_and_is_not_taken_for_a_stop() {
    let exit = |code| Exit::of(Ok(ExitStatus::from_raw(code)));
    assert_eq!(exit(0xC000_0005).to_string(), "exited with status 0xC0000005 (access violation)");
    assert_eq!(exit(300).to_string(), "exited with status 300");
    assert!(exit(0xC000_013A).was_forced() && !exit(0xC000_0005).was_forced());
}

/// Whether the access list names everyone, all users or the administrators.
fn is_shared(path: &Path) -> bool {
    let (mut descriptor, mut text, mut length) = (read_access(path).unwrap(), ptr::null_mut(), 0);
    // SAFETY: the descriptor is valid, and the call gives a string of that length.
    let list = unsafe {
        let (descriptor, part) = (descriptor.as_mut_ptr().cast(), DACL_SECURITY_INFORMATION);
        check(ConvertSecurityDescriptorToStringSecurityDescriptorW(
            descriptor,
            1,
            part,
            &mut text,
            &mut length,
        ))
        .unwrap();
        String::from_utf16_lossy(std::slice::from_raw_parts(text, length as usize))
    };
    [";WD)", ";BU)", ";AU)", ";BA)"].iter().any(|group| list.contains(group))
}

#[test]
fn a_private_file_stays_private_when_it_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let [ordinary, created, appended, inner] = ["a", "b", "c", "d"].map(|name| folder.path().join(name));
    fs::write(&ordinary, "").unwrap();
    fs::write(&appended, "").unwrap();
    create_private_file(&created).unwrap();
    append_to_private_file(&appended).unwrap();
    create_private_folder(&inner).unwrap();
    for path in [&ordinary, &created] {
        create_replacement(folder.path(), Some(path)).unwrap().persist(path).unwrap();
    }
    assert_eq!(
        [ordinary, created, appended, inner].map(|path| is_shared(&path)),
        [true, false, false, false]
    );
}

#[tokio::test]
async fn a_log_holds_what_was_written_before_the_latest_output() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("server.cmd");
    fs::write(&script, "@echo off\r\necho logged>&2\r\necho up\r\nset /p line=\r\n").unwrap();
    let mut command = Command::new(script);
    command.stderr(Stdio::piped());
    let supervisor = Supervisor::new(Kind::Stdio);
    let (process, input, output) = supervisor.spawn_piped(command).await.unwrap();
    assert_eq!(BufReader::new(output).lines().next_line().await.unwrap().unwrap(), "up");
    assert_eq!(process.output().trim(), "logged");
    assert_eq!(process_group(process.id().unwrap()), process.id());
    drop(input);
    process.stop().await;
    assert!(process.members().is_empty() && !process.finished().await.was_forced());
}
