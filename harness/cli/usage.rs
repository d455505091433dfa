//! What a word that no command takes was probably meant to be.

use std::{ffi::OsString, path::Path};

use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::redact::Secrets;

/// A message to show in place of `error`, if that is about a target that lacks its `--` or its flag.
pub fn explain(
    error: &clap::Error,
    root: &clap::Command,
    argv: &[OsString],
    secrets: &Secrets,
) -> Option<String> {
    let words: Vec<String> = argv.iter().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let command = root.find_subcommand(words.first()?);
    let has_flag = |id: &str| command.is_some_and(|it| it.get_arguments().any(|flag| flag.get_id() == id));
    let inserting = |at: usize, added: &[&str]| {
        let added = added.iter().map(|word| word.to_string());
        let mut fixed = words.clone();
        fixed.splice(at..at, added);
        format!("\n\n  mcp-conform {}", secrets.shell_words(&fixed))
    };
    if command.is_none() {
        let is_target = ["--", "--url", "--config", "--demo"].contains(&words[0].as_str());
        return is_target.then(|| format!("a command such as `run` comes first{}", inserting(0, &["run"])));
    }
    let (ErrorKind::UnknownArgument, Some(ContextValue::String(stray))) =
        (error.kind(), error.get(ContextKind::InvalidArg))
    else {
        return None;
    };
    if stray.starts_with('-') || !has_flag("command") {
        return None;
    }
    let at = position_of(stray, &words, command?)?;
    let is_alone = words.get(at + 1).is_none_or(|next| next.starts_with('-'));
    let has_target = words.iter().any(|word| ["--", "--url", "--config", "--demo"].contains(&word.as_str()));
    let (advice, flag) = if stray.contains("://") && has_flag("url") {
        ("an address comes after --url", "--url")
    } else if stray.starts_with('{') && has_flag("args") {
        ("a tool's arguments come after --args", "--args")
    } else if Path::new(stray).extension().is_some_and(|it| it == "json") && has_flag("config") {
        ("a host's config file comes after --config", "--config")
    } else if has_flag("tool") && (has_target || is_alone && words[0] == "call") {
        ("a tool's name comes after --tool", "--tool")
    } else if words.iter().any(|word| word == "--") {
        return None;
    } else {
        ("the command to start comes after `--`, and the flags of mcp-conform before it", "--")
    };
    Some(format!("{advice}{}", inserting(at, &[flag])))
}

/// Where `stray` stands as a word of its own, and not as a flag's value.
fn position_of(stray: &str, words: &[String], command: &clap::Command) -> Option<usize> {
    let takes_value = |word: &str| {
        let is_it = |flag: &&clap::Arg| {
            flag.get_long().is_some_and(|long| word == format!("--{long}"))
                || flag.get_short().is_some_and(|short| word == format!("-{short}"))
        };
        command.get_arguments().find(is_it).is_some_and(|flag| flag.get_action().takes_values())
    };
    (1..words.len()).find(|&at| words[at] == stray && !takes_value(&words[at - 1]))
}
