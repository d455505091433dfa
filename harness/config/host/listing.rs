//! Finds the entries of a host's file.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use super::{
    entry::Scope,
    hosts::{File, Host},
    node::Node,
};
use crate::config::{
    ConfigError,
    source::{Result, Source},
    variables::Syntax,
};

/// An entry that has been found, and not yet read.
pub(super) struct Listed<'a> {
    pub name: String,
    pub node: Node<'a>,
    pub scope: Scope,
    pub is_disabled: bool,
}

pub(super) fn all<'a>(
    file: &File<'a>,
    host: &Host,
    scope: &Scope,
    current_dir: &Path,
) -> Result<Vec<Listed<'a>>> {
    let root = file.root;
    if host.servers.is_empty() {
        let node = root.at(&["server", "mcp_config"])?;
        let node = node.ok_or_else(|| root.error("has no `server.mcp_config`, so only its host knows how to start it; give the command after `--`"))?;
        let name = root.text_at(&["name"])?.unwrap_or_else(|| "server".to_owned());
        return Ok(vec![Listed { name, node, scope: scope.clone(), is_disabled: false }]);
    }
    let mut collections = Vec::new();
    for path in host.servers {
        // One that holds another, as `mcp` holds `mcp.servers`, lists no servers itself.
        let holds_another = host
            .servers
            .iter()
            .any(|other| other.len() > path.len() && other.starts_with(path) && root.has(other));
        collections.extend(root.at(path)?.filter(|_| !holds_another));
    }
    if let Some(path) =
        collections.iter().find_map(|it| it.text().ok().or_else(|| it.items().ok()?.first()?.text().ok()))
    {
        return Err(file.source.error(format!("has its servers in another file; give that one: {path}")));
    }
    let mut listed = list(collections, scope)?;

    let projects = root.member("projects")?.filter(Node::is_object).filter(|_| host.syntax == Syntax::Braces);
    if let Some((workspace, project)) = projects.and_then(|all| enclosing_project(all, current_dir)) {
        let local = list(
            project.member("mcpServers")?,
            &Scope { workspace, is_project: true, falls_back_to_sse: false },
        )?;
        listed.retain(|shared| local.iter().all(|own| own.name != shared.name));
        listed.extend(local);
        let switched_off = project.texts_at(&["disabledMcpServers"])?.unwrap_or_default();
        listed.iter_mut().for_each(|server| server.is_disabled = switched_off.contains(&server.name));
    }
    if listed.is_empty() {
        return Err(why_empty(file, host, projects.is_some()));
    }
    Ok(listed)
}

fn why_empty(file: &File, host: &Host, has_projects: bool) -> ConfigError {
    let has = |member| file.root.has(&[member]);
    let places: Vec<String> =
        host.servers.iter().take(2).map(|path| format!("`{}`", path.join("."))).collect();
    file.source.error(if has_projects {
        "lists no servers for this folder; run from the folder of one of its `projects`".to_owned()
    } else if has("name") && (has("packages") || has("remotes")) {
        "is a server.json of the MCP registry, which says where a server is published. Give its command after `--`, or its --url".to_owned()
    } else if file.is_named("plugin.json") {
        "lists no servers; a plugin may have them in the .mcp.json at its root".to_owned()
    } else if file.is_named("package.json") || file.is_named("pyproject.toml") {
        "describes a package, and is no host's config file. Give the server's command after `--`".to_owned()
    } else if file.is_named("mcp-conform.toml") {
        "holds the settings of mcp-conform, and is no host's config file. Give it with --settings".to_owned()
    } else {
        format!("lists no servers under {}", places.join(" or "))
    })
}

/// The entries of some collections, each a map or a list of named entries.
fn list<'a>(collections: impl IntoIterator<Item = Node<'a>>, scope: &Scope) -> Result<Vec<Listed<'a>>> {
    let mut listed = Vec::new();
    let mut seen = HashMap::new();
    for collection in collections {
        for (name, node) in collection.named_items()? {
            if let Some(first) = seen.insert(name.clone(), node) {
                let line = first.line();
                return Err(node.error(format!("the server `{name}` is already defined on line {line}")));
            }
            listed.push(Listed { name, node, scope: scope.clone(), is_disabled: false });
        }
    }
    Ok(listed)
}

pub(super) fn select<'a>(
    source: &Source,
    mut listed: Vec<Listed<'a>>,
    only: Option<&str>,
) -> Result<Vec<Listed<'a>>> {
    let Some(only) = only else { return Ok(listed) };
    let Some(index) = listed.iter().position(|server| server.name == only) else {
        let names: Vec<_> = listed.iter().map(|server| server.name.as_str()).collect();
        return Err(source.error(format!("has no server `{only}`; it has: {}", names.join(", "))));
    };
    Ok(vec![listed.swap_remove(index)])
}

/// The innermost of Claude Code's `projects`, keyed by folder, that holds `current_dir`.
fn enclosing_project<'a>(projects: Node<'a>, current_dir: &Path) -> Option<(PathBuf, Node<'a>)> {
    let all = projects.named_items().ok()?.into_iter();
    all.map(|(folder, project)| (PathBuf::from(folder), project))
        .filter(|(folder, project)| {
            folder.is_absolute() && current_dir.starts_with(folder) && project.is_object()
        })
        .max_by_key(|(folder, _)| folder.components().count())
}
