//! Why a command did not start. The system's own errors mislead: "not found" may mean the program,
//! its interpreter or the working directory.

use std::{io, path::Path};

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
    let (fault, next_step) = match command.locate() {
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

fn explain_absence(command: &Command) -> (String, String) {
    let name = command.program.to_string_lossy();
    let local = command.in_working_directory(&command.program);
    let fault = if command.has_path() {
        format!("there is no file at {}", std::path::absolute(&local).unwrap_or(local.clone()).display())
    } else {
        format!("command not found in PATH ({})", command.search_path())
    };
    let next_step = if name.is_empty() {
        "The command is empty. Name the server's program after `--`.".to_owned()
    } else if !command.has_path() && (local.is_file() || command.locate_in(Path::new("")).is_some()) {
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
    if file.is_dir() {
        return ("it is a directory".into(), "Name the server's program, not its folder.".into());
    }
    os::why_not_started(file, error)
        .unwrap_or_else(|| (error.to_string(), "Check that the command runs in a shell.".into()))
}
