//! What counts as a program, and how its command line is written.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::{self, File, Permissions},
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use nix::errno::Errno;

/// The files that a command's first word may stand for, in the order in which they are tried.
pub fn program_files(word: &OsStr) -> Vec<OsString> {
    vec![word.to_owned()]
}

/// The words of a command line. `None` if a quote is not closed.
pub fn split_command(line: &str) -> Option<Vec<String>> {
    shlex::split(line)
}

/// The command line that opens an address in the user's browser, if there is a desktop.
pub fn browser_opener() -> Option<&'static str> {
    if cfg!(target_os = "macos") {
        return Some("open");
    }
    let has_desktop = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| env::var_os(name).is_some());
    has_desktop.then_some("xdg-open")
}

/// Writes a program into `folder` that runs this one with `arguments`.
pub fn write_launcher(folder: &Path, arguments: &[&str]) -> io::Result<PathBuf> {
    let own = env::current_exe()?;
    let command = shlex::try_join([&*own.to_string_lossy()].iter().chain(arguments).copied());
    let launcher = folder.join("server");
    fs::write(&launcher, format!("#!/bin/sh\nexec {}\n", command.map_err(io::Error::other)?))?;
    fs::set_permissions(&launcher, Permissions::from_mode(0o700))?;
    Ok(launcher)
}

/// This program's name and arguments.
pub fn arguments() -> Vec<OsString> {
    env::args_os().collect()
}

/// What is wrong with a file that exists and did not start, and the next step.
pub fn why_not_started(file: &Path, error: &io::Error) -> Option<(String, String)> {
    let shown = file.display();
    if file.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o111 == 0) {
        return Some((
            "the file is not executable".into(),
            format!("Run `chmod +x {shown}`, or put its interpreter first, as in `-- node server.js`."),
        ));
    }
    let line = first_line(file);
    let interpreter = line.strip_prefix("#!").and_then(|rest| rest.split_whitespace().next());
    match (interpreter, error.raw_os_error().map(Errno::from_raw)) {
        (Some(_), _) if line.ends_with('\r') => Some((
            "its `#!` line ends in a Windows line break (CRLF)".into(),
            format!("Save {shown} with LF line endings."),
        )),
        (Some(interpreter), Some(Errno::ENOENT | Errno::EACCES)) => Some((
            format!("its interpreter `{interpreter}` is missing or not executable"),
            format!("Install the interpreter, or correct the `#!` line of {shown}."),
        )),
        // What is "not found" here is a binary's loader.
        (None, Some(Errno::ENOEXEC | Errno::ENOENT)) => Some((
            "the file is not a program that this system can run".into(),
            "Begin a script with a `#!` line, with no byte order mark before it; build a binary for this system."
                .into(),
        )),
        _ => None,
    }
}

fn first_line(file: &Path) -> String {
    let mut start = Vec::new();
    // An unreadable file has no first line to blame.
    let _ = File::open(file).and_then(|file| file.take(512).read_to_end(&mut start));
    String::from_utf8_lossy(&start).split('\n').next().unwrap_or_default().to_owned()
}
