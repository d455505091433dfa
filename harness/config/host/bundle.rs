//! The variables that a host defines for a file, mostly for a packaged server: an MCPB bundle, a plugin or an extension.

use std::path::{Path, PathBuf};

use super::{env_file, hosts::File, node::Node, tree};
use crate::{
    config::{
        source::{Result, Source},
        variables::Input,
    },
    os::HOME_VARIABLE,
};

pub(super) const PLUGIN_FOLDER: &str = ".claude-plugin";
/// As Node.js names it.
pub(super) const PLATFORM: &str = if cfg!(windows) {
    "win32"
} else if cfg!(target_os = "macos") {
    "darwin"
} else {
    "linux"
};

pub(super) struct Defined {
    /// The folder of the project that the host works in.
    pub workspace: PathBuf,
    pub paths: Vec<(String, String)>,
    /// The paths are in the server's environment too.
    pub are_exported: bool,
    /// Values from the host's own files.
    pub secrets: Vec<(String, String)>,
    /// What the host would ask its user for.
    pub inputs: Vec<Input>,
}

impl Defined {
    fn add_path(&mut self, name: &str, path: &Path) {
        self.paths.push((name.to_owned(), path.display().to_string()));
    }

    /// `declared` maps each name to its `default`, and to whether it is `required` or `multiple`.
    fn add_inputs(&mut self, declared: Vec<(&str, Node)>) -> Result<()> {
        for (id, input) in declared {
            let default = match input.at(&["default"])? {
                Some(list) if list.is_list() => input.texts_at(&["default"])?,
                one => one.map(|text| text.text()).transpose()?.map(|text| vec![text]),
            };
            let is_optional = input.boolean_at(&["required"])? != Some(true);
            let is_list = input.boolean_at(&["multiple"])? == Some(true);
            self.inputs.push(Input { id: id.to_owned(), default, is_optional, is_list });
        }
        Ok(())
    }
}

fn home(file: &File) -> PathBuf {
    (file.environment)(HOME_VARIABLE).unwrap_or_default().into()
}

pub(super) fn of_mcpb(file: &File, defined: &mut Defined) -> Result<()> {
    defined.add_path("__dirname", &file.source.folder()?);
    defined.add_path("HOME", &home(file));
    for (name, folder) in [("DESKTOP", "Desktop"), ("DOCUMENTS", "Documents"), ("DOWNLOADS", "Downloads")] {
        defined.add_path(name, &home(file).join(folder));
    }
    defined.add_inputs(file.root.members_at(&["user_config"])?)
}

pub(super) fn of_plugin(file: &File, defined: &mut Defined) -> Result<()> {
    let mut root = file.source.folder()?;
    if root.ends_with(PLUGIN_FOLDER) {
        root.pop();
    }
    defined.add_path("CLAUDE_PLUGIN_ROOT", &root);
    defined.add_path("CLAUDE_PROJECT_DIR", &defined.workspace.clone());
    defined.are_exported = true;
    let manifest = root.join(PLUGIN_FOLDER).join("plugin.json");
    if !manifest.exists() {
        return Ok(());
    }
    let source = Source::read(&manifest)?;
    defined.add_inputs(Node::root(&source, &tree::parse(&source)?).members_at(&["userConfig"])?)
}

pub(super) fn of_gemini(file: &File, defined: &mut Defined) -> Result<()> {
    if file.is_named("gemini-extension.") {
        defined.add_path("extensionPath", &file.source.folder()?);
        defined.add_path("workspacePath", &defined.workspace.clone());
    }
    Ok(())
}

/// The first of these files that has a secret wins.
pub(super) fn of_continue(file: &File, defined: &mut Defined) -> Result<()> {
    let workspace = &defined.workspace;
    for path in [home(file).join(".continue/.env"), workspace.join(".continue/.env"), workspace.join(".env")]
    {
        if file.source.text.contains("secrets.") && path.is_file() {
            defined.secrets.extend(env_file::read(&path)?);
        }
    }
    Ok(())
}
