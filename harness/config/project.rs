//! `mcp-conform.toml`. Its keys are looked up in the command line's own definition, so a new flag
//! is a new key with no change here.

mod flags;
mod setting;
#[cfg(test)]
mod tests;
mod values;
pub mod writing;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use clap::parser::ValueSource;
use clap::{ArgMatches, Command};

use super::source::{Result, Source};
use super::variables::{Environment, Variables};
use flags::{COMMAND, Key};
use setting::{Overrides, Setting, TARGET_DETAILS, TARGETS};
use values::{Item, ToolSettings, ValueReader};

#[derive(Debug, Default)]
pub(crate) struct ProjectSettings {
    /// The arguments to call each named tool with: always a JSON object.
    pub tool_arguments: BTreeMap<String, serde_json::Value>,
    /// The tools that `run` may call, whatever they do.
    pub allowed_tools: Vec<String>,
    /// The environment variables that the file drew on, with their values, for masking.
    pub substituted: Vec<(String, String)>,
    subcommand: String,
    settings: Vec<Setting>,
    /// The ids of the subcommand's arguments that name a target.
    target_ids: Vec<String>,
}

/// Reads the settings that apply to `subcommand`, and checks the keys of all the others.
pub(crate) fn load(path: &Path, root: &Command, subcommand: &str) -> Result<ProjectSettings> {
    load_with(&|name| std::env::var(name).ok(), path, root, subcommand)
}

fn load_with(
    environment: Environment<'_>,
    path: &Path,
    root: &Command,
    subcommand: &str,
) -> Result<ProjectSettings> {
    let source = Source::read(path)?;
    let document = source.toml()?;
    // Building gives each subcommand the global flags.
    let mut root = root.clone().disable_help_subcommand(true);
    root.build();
    let command = root
        .find_subcommand(subcommand)
        .ok_or_else(|| source.error(format!("there is no command `{subcommand}`")))?;
    let folder = source.folder()?;
    let mut reader = ValueReader { source: &source, variables: Variables::new(environment, &folder) };

    let (mut shared, mut own) = (Vec::new(), Vec::new());
    let mut tools = ToolSettings::default();
    for (key, item) in document.get_ref() {
        let name = flags::normalize(key.get_ref());
        match (item.get_ref().as_table(), root.find_subcommand(&name)) {
            (Some(table), _) if name == "tools" => tools = reader.tools(table)?,
            (Some(table), Some(named)) => {
                for (key, item) in table {
                    flags::check_key(&source, key, flags::keys(named))?;
                    if named.get_name() == command.get_name() {
                        own.push((key, item));
                    }
                }
            }
            // At the top these are about the project's server, which `client` does not test.
            _ if subcommand == "client"
                && TARGETS.iter().chain(TARGET_DETAILS).chain(&["cases"]).any(|flag| *flag == name) => {}
            _ if flags::find(command, key.get_ref()).is_some() => shared.push((key, item)),
            _ => flags::check_top_level_key(&source, key, &root)?,
        }
    }

    let mut settings = read_layer(&mut reader, command, own, &Overrides::default())?;
    let mut overrides = Overrides::of(&settings);
    let server = shared.iter().find(|(key, _)| key.get_ref() == "server");
    if let Some(server) = server.and_then(|(_, item)| item.get_ref().as_str()) {
        overrides.compare_server(server.as_ref());
    }
    settings.splice(..0, read_layer(&mut reader, command, shared, &overrides)?);
    settings.extend(default_cwd(command, &settings, &folder));
    Ok(ProjectSettings {
        tool_arguments: tools.arguments,
        allowed_tools: tools.allowed,
        substituted: reader.variables.substituted,
        subcommand: command.get_name().to_owned(),
        settings,
        target_ids: TARGETS
            .iter()
            .filter_map(|name| flags::find(command, name))
            .map(|flag| flag.get_id().to_string())
            .collect(),
    })
}

/// Reads the keys of one table, less what `overrides` replaces.
fn read_layer(
    reader: &mut ValueReader<'_>,
    command: &Command,
    mut entries: Vec<(&Key<'_>, &Item<'_>)>,
    overrides: &Overrides,
) -> Result<Vec<Setting>> {
    entries.sort_by_key(|(key, _)| key.span().start);
    let mut settings: Vec<Setting> = Vec::new();
    for (key, item) in entries {
        let Some(flag) = flags::find(command, key.get_ref()) else { continue };
        let mut setting = Setting::new(command, flag);
        if let Some(rival) =
            settings.iter().find(|other| other.id == setting.id || setting.conflicts.contains(&other.id))
        {
            let cause = format!("`{}` cannot be set along with the `{}` above", key.get_ref(), rival.name);
            return Err(reader.source.error_at(key.span().start, cause));
        }
        if !overrides.replaces(&setting) {
            setting.values = reader.flag_values(flag, &setting.name, item)?;
            setting.values = overrides.surviving_values(&setting);
            settings.push(setting);
        }
    }
    Ok(settings)
}

/// The file's `command` runs in the file's folder, wherever the harness is started.
fn default_cwd(command: &Command, settings: &[Setting], folder: &Path) -> Option<Setting> {
    let has = |name| settings.iter().any(|setting| setting.name == name);
    if !has(COMMAND) || has("cwd") || std::env::current_dir().is_ok_and(|current| current == folder) {
        return None;
    }
    let setting = Setting::new(command, flags::find(command, "cwd")?);
    Some(Setting { values: vec![folder.into()], ..setting })
}

impl ProjectSettings {
    /// Adds to `argv` the settings that it does not give itself. `given` is what `argv` parsed to:
    /// the matches of the root or of the subcommand.
    pub fn merge_into(&self, mut argv: Vec<OsString>, given: &ArgMatches) -> Vec<OsString> {
        let given = match given.subcommand() {
            Some((name, matches)) if name == self.subcommand => matches,
            _ => given,
        };
        let mut overrides = Overrides::default();
        for id in given.ids().map(|id| id.as_str()) {
            if given.value_source(id) != Some(ValueSource::DefaultValue) {
                let values = given.try_get_raw(id).ok().flatten().into_iter().flatten();
                overrides.add(id, values.map(OsString::from).collect());
            }
        }
        overrides.names_target = self.target_ids.iter().any(|id| overrides.has(id));
        let server = self.settings.iter().find(|setting| setting.name == "server");
        if let Some(server) = server.and_then(|setting| setting.values.first()) {
            overrides.compare_server(server);
        }

        let (mut options, mut trailing) = (Vec::new(), Vec::new());
        for setting in self.settings.iter().filter(|setting| !overrides.replaces(setting)) {
            let values = overrides.surviving_values(setting);
            if setting.name == COMMAND {
                trailing = values;
            } else {
                options.extend(values.iter().map(|value| setting.option(value)));
            }
        }
        if !trailing.is_empty() && argv.last().is_none_or(|last| last != "--") {
            trailing.insert(0, "--".into());
        }
        let end_of_options = argv.iter().position(|word| word == "--").unwrap_or(argv.len());
        let subcommand = (1..end_of_options).find(|&index| argv[index] == *self.subcommand);
        let start = subcommand.map_or(end_of_options, |index| index + 1);
        argv.splice(start..start, options);
        argv.extend(trailing);
        argv
    }
}
