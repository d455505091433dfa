//! The files in which hosts list their servers.

mod bundle;
mod entry;
mod env_file;
mod hosts;
mod limits;
mod listing;
mod node;
#[cfg(test)]
mod tests;
mod tree;

use std::path::{Path, PathBuf};

use super::{
    ToolFilter,
    source::{Result, Source},
    variables::{Environment, Input, Variables},
};
use crate::os::HOME_VARIABLE;
use bundle::Defined;
use entry::{EntryReader, Scope};
use hosts::{File, Host, Workspace};
use limits::Limits;
use listing::Listed;
use node::Node;

const DISABLED: Entry = Entry::Skipped("it is disabled");

#[derive(Debug)]
pub(crate) struct HostServer {
    pub name: String,
    /// An error is a mistake in the entry, or a limit that cannot be honoured.
    pub entry: Result<Entry>,
    pub tools: ToolFilter,
    /// The environment variables that the entry drew on, with their values, for masking.
    pub substituted: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Entry {
    Spawn {
        command: String,
        args: Vec<String>,
        env: Vec<(String, String)>,
        cwd: Option<PathBuf>,
    },
    Remote {
        url: String,
        headers: Vec<(String, String)>,
        /// `http`, `sse` or `ws`; `None` leaves it to be detected.
        transport: Option<String>,
        oauth: Option<OAuthClient>,
    },
    /// With why there is nothing to test.
    Skipped(&'static str),
}

/// How the host signs in to a remote server.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct OAuthClient {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub callback_port: Option<u16>,
    pub metadata_url: Option<String>,
    pub resource: Option<String>,
    pub scopes: Vec<String>,
}

/// Reads the servers of a host's file in its order: all of them, or the one called `only`.
pub(crate) fn load(path: &Path, only: Option<&str>, env: Environment<'_>) -> Result<Vec<HostServer>> {
    load_in(&std::env::current_dir().unwrap_or_default(), path, only, env)
}

fn load_in(
    current_dir: &Path,
    path: &Path,
    only: Option<&str>,
    env: Environment<'_>,
) -> Result<Vec<HostServer>> {
    if path.is_file()
        && path
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("mcpb") || it.eq_ignore_ascii_case("dxt"))
    {
        let cause = "is a packed bundle. It is a zip file: unpack it, and give its manifest.json";
        return Err(super::ConfigError { path: path.to_owned(), line: None, cause: cause.to_owned() });
    }
    let source = Source::read(path)?;
    let tree = tree::parse(&source)?;
    let file = File { source: &source, root: Node::root(&source, &tree), environment: env };
    file.root.members()?;
    let host = file.host();
    let scope = scope_of(&file, host, current_dir)?;
    let inputs = file
        .root
        .at(&["inputs"])?
        .or(file.root.at(&["mcp", "inputs"])?)
        .map(editors_inputs)
        .unwrap_or_default();
    let mut defined = Defined {
        workspace: scope.workspace.clone(),
        paths: Vec::new(),
        are_exported: false,
        secrets: Vec::new(),
        inputs,
    };
    (host.defines)(&file, &mut defined)?;
    let listed = listing::select(&source, listing::all(&file, host, &scope, current_dir)?, only)?;
    let folder = source.folder()?;
    let read = |listed: Listed<'_>| {
        let mut variables = Variables::new(env, &listed.scope.workspace);
        (variables.syntax, variables.folder) = (host.syntax, &folder);
        (variables.inputs, variables.paths, variables.secrets) =
            (&defined.inputs, &defined.paths, defined.secrets.clone());
        let mut limits = Limits { is_disabled: listed.is_disabled, ..Limits::default() };
        let mut entry = read_entry(&file, host, &listed, &mut limits, &mut variables);
        match &mut entry {
            Ok(Entry::Spawn { env, .. }) if defined.are_exported => {
                drop(env.splice(..0, defined.paths.clone()))
            }
            Err(error) => error.cause = format!("server `{}`: {}", listed.name, error.cause),
            Ok(_) => {}
        }
        HostServer {
            name: listed.name.clone(),
            entry,
            tools: limits.tools,
            substituted: variables.substituted,
        }
    };
    Ok(listed.into_iter().map(read).collect())
}

fn read_entry(
    file: &File,
    host: &Host,
    listed: &Listed,
    limits: &mut Limits,
    variables: &mut Variables,
) -> Result<Entry> {
    listed.node.members()?;
    limits.read_entry(listed.node)?;
    if !limits.is_disabled {
        (host.limits)(limits, file.root, &listed.name)?;
    }
    if limits.is_disabled {
        return Ok(DISABLED);
    }
    let overrides = listed.node.at(&["platform_overrides", bundle::PLATFORM])?;
    EntryReader { node: listed.node, overrides, scope: &listed.scope, variables }.read()
}

fn scope_of(file: &File, host: &Host, current_dir: &Path) -> Result<Scope> {
    let folder = file.source.folder()?;
    let falls_back_to_sse = folder.ends_with(".vscode");
    let project =
        |workspace: &Path| Scope { workspace: workspace.to_owned(), is_project: true, falls_back_to_sse };
    let home = (file.environment)(HOME_VARIABLE).map(PathBuf::from);
    let own_folder = host.project_folder.and_then(|name| folder.ancestors().find(|it| it.ends_with(name)));
    Ok(match (own_folder.and_then(Path::parent), folder.parent()) {
        (Some(above), _) if Some(above) != home.as_deref() => project(above),
        (_, Some(above)) if [".vscode", ".cursor", ".roo"].iter().any(|name| folder.ends_with(name)) => {
            project(above)
        }
        _ => match (host.workspace)(file) {
            Workspace::Project => project(&folder),
            Workspace::FilesFolder => Scope { is_project: false, ..project(&folder) },
            Workspace::CurrentFolder => Scope { is_project: false, ..project(current_dir) },
        },
    })
}

/// VS Code's. A malformed input has no default, which matters only if an entry uses it.
fn editors_inputs(inputs: Node<'_>) -> Vec<Input> {
    let read = |input: &Node| {
        let default = input.text_at(&["default"]).ok()?.map(|text| vec![text]);
        Some(Input { id: input.text_at(&["id"]).ok()??, default, is_optional: false, is_list: false })
    };
    inputs.items().unwrap_or_default().iter().filter_map(read).collect()
}
