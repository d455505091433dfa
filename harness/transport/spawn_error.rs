//! Why a command did not start. The system's own errors mislead: "not found" may mean the program,
//! its interpreter or the working directory.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use super::{Command, ConnectError};
use crate::os::{self, Shortage};

pub(super) fn explain(command: &Command, error: &io::Error) -> ConnectError {
    if let Some(shortage) = Shortage::behind(error) {
        shortage.record();
        return shortage.into();
    }
    if let Some(cwd) = command.cwd.as_ref().filter(|cwd| !cwd.join(".").is_dir()) {
        let fault = if cwd.exists() { "is not a directory that can be entered" } else { "does not exist" };
        return ConnectError::new(
            format!("the working directory `{}` {fault}", cwd.display()),
            "Give --cwd a directory that exists, or leave it out.",
        );
    }
    let name = command.program.to_string_lossy();
    if let Some(error) = explain_shell_syntax(&name) {
        return error;
    }
    let (fault, next_step) = match locate(command) {
        Some(file) => explain_file(&file, error),
        None => explain_absence(command),
    };
    ConnectError::new(format!("cannot start `{name}`: {fault}"), next_step)
}

/// What only a shell would understand, and what is no command at all. A variable's value is not quoted.
fn explain_shell_syntax(program: &str) -> Option<ConnectError> {
    let is_name =
        |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if let Some((name, _)) = program.split_once('=').filter(|(name, _)| is_name(name)) {
        return Some(ConnectError::new(
            format!("the command begins with `{name}=…`, but no shell is there to set that variable"),
            format!("Put `--env {name}=…` before `--`. In a config or settings file, use `env`."),
        ));
    }
    let word = program.split_whitespace().next()?;
    let next_step = match word {
        "cd" => "Put `--cwd DIR` before `--`, and only the server's command after it.",
        "export" | "set" => "Put `--env NAME=VALUE` before `--`, and only the server's command after it.",
        "source" | "." => "Name the program by its path, such as `.venv/bin/python`, or use `sh -c '…'`.",
        _ if ["http://", "https://", "ws://", "wss://"].iter().any(|scheme| word.starts_with(scheme)) => {
            return Some(ConnectError::new("the command is an address", "Write `--url` in place of `--`."));
        }
        _ if word.starts_with('-') => {
            let message = "the command begins with a flag";
            return Some(ConnectError::new(message, "The flags of mcp-conform go before `--`."));
        }
        _ => return None,
    };
    Some(ConnectError::new(format!("`{word}` is a command of a shell, and no shell is used here"), next_step))
}

fn in_working_directory(command: &Command, path: impl AsRef<Path>) -> PathBuf {
    command.cwd.clone().unwrap_or_default().join(path)
}

fn search_path(command: &Command) -> String {
    let given = command.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, value)| value.clone());
    given.or_else(|| std::env::var("PATH").ok()).unwrap_or_default()
}

fn locate(command: &Command) -> Option<PathBuf> {
    if command.has_path() {
        return Some(in_working_directory(command, &command.program)).filter(|path| path.exists());
    }
    std::env::split_paths(&search_path(command))
        .map(|directory| in_working_directory(command, directory.join(&command.program)))
        .find(|path| path.is_file())
}

fn explain_absence(command: &Command) -> (String, String) {
    let name = command.program.to_string_lossy();
    let local = in_working_directory(command, &command.program);
    let fault = if command.has_path() {
        format!("there is no file at {}", std::path::absolute(&local).unwrap_or(local.clone()).display())
    } else {
        format!("command not found in PATH ({})", search_path(command))
    };
    let next_step = if name.is_empty() {
        "The command is empty. Name the server's program after `--`.".to_owned()
    } else if !command.has_path() && local.is_file() {
        format!("A file of that name is in the working directory: write `./{name}`.")
    } else if command.cwd.is_some() && command.has_path() && Path::new(&command.program).exists() {
        "A relative program is looked for in --cwd, not in the current directory. Give its absolute path."
            .to_owned()
    } else if name.contains(char::is_whitespace) {
        format!(
            "The whole text was taken as the program's name. Pass each argument as a word of its own, \
             without quotes around them all: `-- {name}`."
        )
    } else if name.starts_with('~') {
        "No shell expands `~` here. Give the absolute path.".to_owned()
    } else if command.has_path() {
        "Check the path, and build the server first if it needs building.".to_owned()
    } else {
        "Check the spelling, install the program, or give its full path.".to_owned()
    };
    (fault, next_step)
}

fn explain_file(file: &Path, error: &io::Error) -> (String, String) {
    let shown = file.display();
    if file.is_dir() {
        return ("it is a directory".into(), "Name the server's program, not its folder.".into());
    }
    if file.metadata().is_ok_and(|metadata| !os::is_executable(&metadata)) {
        return (
            "the file is not executable".into(),
            format!("Run `chmod +x {shown}`, or put its interpreter first, as in `-- node server.js`."),
        );
    }
    let line = first_line(file);
    let interpreter = line.strip_prefix("#!").and_then(|rest| rest.split_whitespace().next());
    match interpreter {
        Some(_) if line.ends_with('\r') => (
            "its `#!` line ends in a Windows line break (CRLF)".into(),
            format!("Save {shown} with LF line endings."),
        ),
        Some(interpreter) if os::is_missing_or_denied(error) => (
            format!("its interpreter `{interpreter}` is missing or not executable"),
            format!("Install the interpreter, or correct the `#!` line of {shown}."),
        ),
        None if os::is_not_a_program(error) => (
            "the file is not a program that this system can run".into(),
            "Begin a script with a `#!` line, with no byte order mark before it; build a binary for this system."
                .into(),
        ),
        _ => (error.to_string(), "Check that the command runs in a shell.".into()),
    }
}

fn first_line(file: &Path) -> String {
    let mut start = Vec::new();
    // An unreadable file has no first line to blame.
    let _ = File::open(file).and_then(|file| file.take(512).read_to_end(&mut start));
    String::from_utf8_lossy(&start).split('\n').next().unwrap_or_default().to_owned()
}
