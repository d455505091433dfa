//! Parses the command line on top of the project's `mcp-conform.toml`.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
};

use clap::{ArgMatches, Args, Parser, parser::ValueSource};
use serde_json::Value;

use super::{output, usage};
use crate::{config::project, redact::Secrets};

pub const DEFAULT_FILE: &str = "mcp-conform.toml";

/// A command that takes these flags reads the project's settings.
#[derive(Args, Clone, Debug, Default)]
pub struct SettingsArgs {
    /// The project's settings; flags win over them [default: ./mcp-conform.toml, if it exists]
    #[arg(long, value_name = "FILE", help_heading = "Settings")]
    settings: Option<PathBuf>,
    /// Ignore ./mcp-conform.toml
    #[arg(long, conflicts_with = "settings", help_heading = "Settings")]
    no_settings: bool,
}

/// What the command line and the file give beside flags.
#[derive(Default)]
pub struct Settings {
    pub tool_arguments: BTreeMap<String, Value>,
    /// The tools that have `allow = true`.
    pub allowed_tools: Vec<String>,
    /// The environment variables that the file drew on, with their values.
    pub substituted: Vec<(String, String)>,
    /// The flags that were typed, as `(long name, value)`, for a command that repeats this one.
    typed: Vec<(String, Option<String>)>,
    typed_command: Vec<String>,
}

impl Settings {
    /// The typed flags with their values, and the words after `--`.
    pub fn typed(&self) -> (&[(String, Option<String>)], &[String]) {
        (&self.typed, &self.typed_command)
    }

    /// The names of the flags that were typed.
    pub fn typed_flags(&self) -> impl Iterator<Item = &str> {
        self.typed.iter().map(|(flag, _)| flag.as_str())
    }

    /// The typed flags other than `left_out`, and the typed `-- command`.
    pub fn typed_words(&self, left_out: &[&str]) -> (Vec<String>, Vec<String>) {
        let kept = self.typed.iter().filter(|(flag, _)| !left_out.contains(&flag.as_str()));
        let flags = kept.flat_map(|(flag, value)| [Some(format!("--{flag}")), value.clone()]).flatten();
        let separator = (!self.typed_command.is_empty()).then(|| "--".to_owned());
        (flags.collect(), separator.into_iter().chain(self.typed_command.iter().cloned()).collect())
    }
}

pub fn parse<Cli: Parser>() -> Result<(Cli, Settings), String> {
    let argv = crate::os::arguments();
    let root = Cli::command();
    let mut matches = matches_of(&root, &argv);
    let mut settings = Settings::default();
    if let Some((name, given)) = matches.subcommand()
        && let Some(command) = root.find_subcommand(name)
        && command.get_arguments().any(|argument| argument.get_id() == "no_settings")
    {
        note_typed(command, given, &mut settings);
        if let Some(path) = file_of(given) {
            let project = project::load(path, &root, name).map_err(|error| error.to_string())?;
            // The file's values become flags, so that clap checks both together.
            matches = matches_of(&root, &project.merge_into(argv, given));
            settings.tool_arguments = project.tool_arguments;
            settings.allowed_tools = project.allowed_tools;
            settings.substituted = project.substituted;
        }
    }
    Ok((Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()), settings))
}

fn file_of(given: &ArgMatches) -> Option<&Path> {
    let default = Path::new(DEFAULT_FILE);
    match given.get_one::<PathBuf>("settings") {
        Some(path) => Some(path),
        None => (default.exists() && !given.get_flag("no_settings")).then_some(default),
    }
}

fn matches_of(root: &clap::Command, argv: &[OsString]) -> ArgMatches {
    root.clone().try_get_matches_from(argv).unwrap_or_else(|error| exit_with(&error, root, argv))
}

/// A usage error quotes the word at fault, which may hold a secret.
fn exit_with(error: &clap::Error, root: &clap::Command, argv: &[OsString]) -> ! {
    let mut secrets = Secrets::default();
    secrets.add_arguments(&Vec::from_iter(argv.iter().map(|word| word.to_string_lossy().into_owned())));
    if error.use_stderr()
        && let Some(message) = usage::explain(error, root, argv, &secrets)
    {
        output::print_error(&message);
        std::process::exit(output::BAD_USAGE.into());
    }
    let text = error.to_string();
    let masked = secrets.mask(&text);
    if !error.use_stderr() || masked == text {
        error.exit();
    }
    output::print_to_stderr(&masked);
    std::process::exit(error.exit_code())
}

fn note_typed(command: &clap::Command, given: &ArgMatches, settings: &mut Settings) {
    for argument in command.get_arguments() {
        let id = argument.get_id().as_str();
        if given.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        let values =
            given.get_raw(id).into_iter().flatten().map(|value| value.to_string_lossy().into_owned());
        match argument.get_long() {
            Some(flag) if argument.get_action().takes_values() => {
                settings.typed.extend(values.map(|value| (flag.to_owned(), Some(value))))
            }
            Some(flag) => settings.typed.push((flag.to_owned(), None)),
            None => settings.typed_command.extend(values),
        }
    }
}
