//! What the command line's definition says about a key: which flag it is, and what that takes.

use std::error::Error;
use std::ffi::OsStr;

use clap::{Arg, ArgAction, Command};
use toml::Spanned;
use toml::de::DeString;

use crate::config::source::{Result, Source};

/// The key, and the id in clap, of the words after `--`.
pub(super) const COMMAND: &str = "command";
const SIMILAR_ENOUGH: f64 = 0.8;

pub(super) type Key<'a> = Spanned<DeString<'a>>;

pub(super) fn normalize(key: &str) -> String {
    match key.to_lowercase().replace('_', "-") {
        plural if plural == "headers" => "header".to_owned(),
        name => name,
    }
}

fn names(flag: &Arg) -> Vec<&str> {
    use ArgAction::{Help, HelpLong, HelpShort, Version};
    match flag.get_long() {
        _ if matches!(flag.get_action(), Help | HelpLong | HelpShort | Version) => Vec::new(),
        Some(long) => [vec![long], flag.get_all_aliases().unwrap_or_default()].concat(),
        None if flag.get_id() == COMMAND => vec![COMMAND],
        None => Vec::new(),
    }
}

pub(super) fn keys(command: &Command) -> impl Iterator<Item = &str> {
    command.get_arguments().flat_map(names)
}

pub(super) fn find<'a>(command: &'a Command, key: &str) -> Option<&'a Arg> {
    let name = normalize(key);
    command.get_arguments().find(|flag| names(flag).contains(&name.as_str()))
}

/// Refuses a key that is not one of `known`, and suggests the nearest.
pub(super) fn check_key<'a>(
    source: &Source,
    key: &Key<'_>,
    known: impl IntoIterator<Item = &'a str>,
) -> Result<()> {
    let name = normalize(key.get_ref());
    let scored = known.into_iter().map(|known| (strsim::jaro_winkler(&name, known), known));
    let advice = match scored.max_by(|left, right| left.0.total_cmp(&right.0)) {
        Some((_, nearest)) if nearest == name => return Ok(()),
        Some((score, nearest)) if score >= SIMILAR_ENOUGH => format!("did you mean `{nearest}`?"),
        _ => {
            "keys are a command's long flags (see its --help), and `allow` and `arguments` under [tools.NAME]"
                .to_owned()
        }
    };
    Err(source.error_at(key.span().start, format!("unknown key `{}`; {advice}", key.get_ref())))
}

/// Refuses a key that is a flag of no subcommand.
pub(super) fn check_top_level_key(source: &Source, key: &Key<'_>, root: &Command) -> Result<()> {
    let name = normalize(key.get_ref());
    let flags: Vec<_> = root.get_subcommands().flat_map(keys).collect();
    let tables: Vec<_> = root.get_subcommands().map(Command::get_name).chain(["tools"]).collect();
    if tables.contains(&name.as_str()) && !flags.contains(&name.as_str()) {
        return Err(source.error_at(key.span().start, format!("`{name}` must be a table: [{name}]")));
    }
    check_key(source, key, [flags, tables].concat())
}

/// The ids of the arguments that exclude `flag`, whichever of the two declares it.
pub(super) fn conflicts(command: &Command, flag: &Arg) -> Vec<String> {
    let declares = |one: &Arg, other: &Arg| command.get_arg_conflicts_with(one).contains(&other);
    let are_alternatives = |other: &Arg| {
        command.get_groups().any(|group| {
            let holds = |member: &Arg| group.get_args().any(|id| id == member.get_id());
            holds(flag) && holds(other) && !group.clone().is_multiple()
        })
    };
    command
        .get_arguments()
        .filter(|&other| other != flag)
        .filter(|other| declares(flag, other) || declares(other, flag) || are_alternatives(other))
        .map(|other| other.get_id().to_string())
        .collect()
}

/// Why the flag's own parser refuses `value`, if it does.
pub(super) fn refusal(flag: &Arg, value: &OsStr) -> Option<String> {
    let alone = Arg::new("value")
        .value_parser(flag.get_value_parser().clone())
        .value_delimiter(flag.get_value_delimiter())
        .ignore_case(flag.is_ignore_case_set())
        .action(ArgAction::Append);
    let words = [OsStr::new("check"), OsStr::new("--"), value];
    let error = Command::new("check").arg(alone).try_get_matches_from(words).err()?;
    let possible = flag.get_possible_values();
    let choices: Vec<_> = possible.iter().map(|choice| choice.get_name()).collect();
    Some(match error.source() {
        Some(reason) => reason.to_string(),
        None if choices.is_empty() => error.kind().to_string(),
        None => format!("expected one of {}", choices.join(", ")),
    })
}
