//! One flag's values, and which of two layers of settings wins.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};

use clap::{Arg, Command};

use super::flags::{self, COMMAND};

/// The flags that name a target.
pub(super) const TARGETS: [&str; 4] = [COMMAND, "url", "config", "demo"];
/// The flags that describe a target, and must not reach another one: they may hold its secrets.
pub(super) const TARGET_DETAILS: &[&str] = &[
    "header",
    "env",
    "cwd",
    "server",
    "transport",
    "token",
    "client-id",
    "client-secret",
    "client-credentials",
    "auth-metadata",
    "resource",
    "no-resource",
    "audience",
    "expired-token",
    "foreign-token",
    "narrow-token",
    "stepped-up-token",
    "broad-token",
];

#[derive(Debug)]
pub(super) struct Setting {
    /// The argument's id in clap.
    pub id: String,
    /// Its long name, or `command`.
    pub name: String,
    /// The ids of the arguments that it cannot be used with.
    pub conflicts: Vec<String>,
    /// One for each time that the flag is given; a switch's are empty.
    pub values: Vec<OsString>,
    pub takes_value: bool,
}

impl Setting {
    pub fn new(command: &Command, flag: &Arg) -> Self {
        Self {
            id: flag.get_id().to_string(),
            name: flag.get_long().unwrap_or(COMMAND).to_owned(),
            conflicts: flags::conflicts(command, flag),
            values: Vec::new(),
            takes_value: flag.get_action().takes_values(),
        }
    }

    /// The `=` keeps a value that starts with `-` from being read as a flag.
    pub fn option(&self, value: &OsStr) -> OsString {
        let mut option = OsString::from(format!("--{}", self.name));
        if self.takes_value {
            option.push("=");
            option.push(value);
        }
        option
    }
}

/// What joins key and value in the flags that hold pairs.
pub(super) fn pair_separator(flag_name: &str) -> Option<&'static str> {
    match flag_name {
        "env" => Some("="),
        "header" => Some(": "),
        _ => None,
    }
}

fn pair_key(flag_name: &str, pair: &OsStr) -> Option<String> {
    let pair = pair.to_string_lossy();
    let key = pair.split(pair_separator(flag_name)?.trim()).next()?.trim();
    Some(if flag_name == "header" { key.to_lowercase() } else { key.to_owned() })
}

/// What a higher layer gives: the command line over the file, or a command's table over the top.
#[derive(Default)]
pub(super) struct Overrides {
    values_by_id: HashMap<String, Vec<OsString>>,
    pub names_target: bool,
    /// It picks another entry of the same config file than the layer beneath.
    names_other_server: bool,
}

impl Overrides {
    pub fn of(settings: &[Setting]) -> Self {
        let mut overrides = Self::default();
        for setting in settings {
            overrides.add(&setting.id, setting.values.clone());
            overrides.names_target |= TARGETS.contains(&setting.name.as_str()) && !setting.values.is_empty();
        }
        overrides
    }

    pub fn add(&mut self, id: &str, values: Vec<OsString>) {
        self.values_by_id.insert(id.to_owned(), values);
    }

    /// `lower` is the `server` of the layer beneath.
    pub fn compare_server(&mut self, lower: &OsStr) {
        self.names_other_server = self.has("server") && self.values_by_id["server"] != [lower];
    }

    /// Whether the flag is given, rather than absent or switched off.
    pub fn has(&self, id: &str) -> bool {
        self.values_by_id.get(id).is_some_and(|values| !values.is_empty())
    }

    /// Whether nothing is left of `setting`, whatever its values.
    pub fn replaces(&self, setting: &Setting) -> bool {
        let name = setting.name.as_str();
        (self.names_target && TARGETS.contains(&name))
            || ((self.names_target || self.names_other_server) && TARGET_DETAILS.contains(&name))
            || (self.values_by_id.contains_key(&setting.id) && pair_separator(name).is_none())
            || setting.conflicts.iter().any(|id| self.has(id))
    }

    /// The values of `setting`, less the pairs whose key is given here.
    pub fn surviving_values(&self, setting: &Setting) -> Vec<OsString> {
        let key = |pair: &OsString| pair_key(&setting.name, pair);
        let given = self.values_by_id.get(&setting.id).into_iter().flatten();
        let taken: Vec<_> = given.filter_map(key).collect();
        let survives = |value: &&OsString| key(value).is_none_or(|key| !taken.contains(&key));
        setting.values.iter().filter(survives).cloned().collect()
    }
}
