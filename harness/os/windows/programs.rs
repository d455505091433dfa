//! What counts as a program, and how its command line is written.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs, io,
    path::{Path, PathBuf},
};

use windows_sys::Win32::Foundation::{ERROR_BAD_EXE_FORMAT, ERROR_EXE_MACHINE_TYPE_MISMATCH};

/// The kinds of file that can be started. `PATHEXT` has others too, which only a shell opens.
const STARTABLE: [&str; 4] = [".com", ".exe", ".bat", ".cmd"];
/// Under this name we take our arguments from the file beside us.
const LAUNCHER: &str = "mcp-conform-server.exe";
const LAUNCHER_ARGUMENTS: &str = "arguments.txt";

/// The files that a command's first word may stand for, in the order in which they are tried.
/// A file without an extension is not among them: `npx` is a script for `sh`, beside `npx.cmd`.
pub fn program_files(word: &OsStr) -> Vec<OsString> {
    let lowered = word.to_string_lossy().to_lowercase();
    if STARTABLE.iter().any(|extension| lowered.ends_with(extension)) {
        return vec![word.to_owned()];
    }
    let extensions = env::var("PATHEXT").unwrap_or_else(|_| STARTABLE.join(";")).to_lowercase();
    let mut files = Vec::new();
    for extension in extensions.split(';').filter(|extension| STARTABLE.contains(extension)) {
        files.push([word, extension.as_ref()].into_iter().collect());
    }
    if Path::new(word).extension().is_some() {
        files.push(word.to_owned());
    }
    files
}

/// The words of a command line. `None` if a quote is not closed. A backslash is part of a path, and no escape.
pub fn split_command(line: &str) -> Option<Vec<String>> {
    // No argument can hold a NUL, so one stands in for each backslash.
    let words = shlex::split(&line.replace('\\', "\0"))?;
    Some(words.iter().map(|word| word.replace('\0', "\\")).collect())
}

/// The command line that opens an address in the user's browser. `start` would pass it through a shell.
pub fn browser_opener() -> Option<&'static str> {
    Some("rundll32 url.dll,FileProtocolHandler")
}

/// Writes a program into `folder` that runs this one with `arguments`. It is this one under another name,
/// since many clients cannot start a `.cmd` file. The folder above keeps one copy for all launchers.
pub fn write_launcher(folder: &Path, arguments: &[&str]) -> io::Result<PathBuf> {
    // A link to our own file could not be removed while we run.
    let (copy, launcher) = (folder.with_file_name(LAUNCHER), folder.join(LAUNCHER));
    if !copy.exists() {
        fs::copy(env::current_exe()?, &copy)?;
    }
    fs::hard_link(&copy, &launcher)?;
    fs::write(folder.join(LAUNCHER_ARGUMENTS), arguments.join("\n"))?;
    Ok(launcher)
}

/// This program's name and arguments; in a launcher, those that it was written with.
pub fn arguments() -> Vec<OsString> {
    let given: Vec<OsString> = env::args_os().collect();
    if let Ok(own) = env::current_exe()
        && own.file_name().is_some_and(|name| name.eq_ignore_ascii_case(LAUNCHER))
        && let Ok(written) = fs::read_to_string(own.with_file_name(LAUNCHER_ARGUMENTS))
    {
        return given.into_iter().take(1).chain(written.lines().map(OsString::from)).collect();
    }
    given
}

/// What is wrong with a file that exists and did not start, and the next step.
pub fn why_not_started(file: &Path, error: &io::Error) -> Option<(String, String)> {
    match error.raw_os_error().map(i32::cast_unsigned) {
        Some(ERROR_BAD_EXE_FORMAT | ERROR_EXE_MACHINE_TYPE_MISMATCH) => Some((
            "the file is not a program that this system can run".into(),
            "Put a script's interpreter first, as in `-- node server.js`; build a binary for this system."
                .into(),
        )),
        None if error.kind() == io::ErrorKind::InvalidInput => Some((
            format!(
                "{} is a batch file, which cannot be given an argument with a line break",
                file.display()
            ),
            "Write the argument on one line, or name the program that the batch file starts.".into(),
        )),
        _ => None,
    }
}
