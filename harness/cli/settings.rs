//! Parses the command line on top of the project's `mcp-conform.toml`.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
};

use clap::{ArgMatches, Args, Parser, parser::ValueSource};
use serde_json::Value;

use super::output;
use crate::{config::project, redact::Secrets};

const DEFAULT_FILE: &str = "mcp-conform.toml";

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
    /// The environment variables that the file drew on, with their values.
    pub substituted: Vec<(String, String)>,
    /// The flags that were typed, as `(long name, value)`, for a command that repeats this one.
    typed: Vec<(String, Option<String>)>,
    typed_command: Vec<String>,
}

impl Settings {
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
    let argv: Vec<OsString> = std::env::args_os().collect();
    let root = Cli::command();
    let matches = root.clone().try_get_matches_from(&argv).unwrap_or_else(|error| exit_with(&error, &argv));
    let mut settings = Settings::default();
    let chosen = matches.subcommand().and_then(|(name, given)| Some((root.find_subcommand(name)?, given)));
    let Some((command, given)) =
        chosen.filter(|(command, _)| command.get_arguments().any(|it| it.get_id() == "no_settings"))
    else {
        return Ok((Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()), settings));
    };
    note_typed(command, given, &mut settings);

    let default =
        Some(Path::new(DEFAULT_FILE)).filter(|path| path.exists() && !given.get_flag("no_settings"));
    let Some(path) = given.get_one::<PathBuf>("settings").map(PathBuf::as_path).or(default) else {
        return Ok((Cli::parse_from(argv), settings));
    };
    let project = project::load(path, &root, command.get_name()).map_err(|error| error.to_string())?;
    let argv = project.merge_into(argv, given);
    let cli = Cli::try_parse_from(&argv).unwrap_or_else(|error| exit_with(&error, &argv));
    Ok((
        cli,
        Settings { tool_arguments: project.tool_arguments, substituted: project.substituted, ..settings },
    ))
}

/// A usage error quotes the word at fault, which may hold a secret.
fn exit_with(error: &clap::Error, argv: &[OsString]) -> ! {
    let mut secrets = Secrets::default();
    secrets.add_arguments(&Vec::from_iter(argv.iter().map(|word| word.to_string_lossy().into_owned())));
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
