//! How the hosts' files differ. The members of an entry have one meaning in all, and are in `entry.rs`.

use super::{
    bundle::{self, Defined},
    limits::{self, Limits},
    node::Node,
    tree::Format,
};
use crate::config::{
    source::{Result, Source},
    variables::{Environment, Syntax},
};

pub(super) struct Host {
    is_its_file: fn(&File) -> bool,
    /// The paths at which servers are listed. The empty one is the whole file.
    pub servers: &'static [&'static [&'static str]],
    pub syntax: Syntax,
    /// A file in this folder, or one further down, belongs to the project above it.
    pub project_folder: Option<&'static str>,
    /// The workspace of a file that is not in that folder.
    pub workspace: fn(&File) -> Workspace,
    /// Reads the limits that stand outside an entry.
    pub limits: fn(&mut Limits, Node, &str) -> Result<()>,
    /// The variables that the host defines.
    pub defines: fn(&File, &mut Defined) -> Result<()>,
}

pub(super) enum Workspace {
    /// The file's folder, where servers also start.
    Project,
    FilesFolder,
    CurrentFolder,
}

pub(super) struct File<'a> {
    pub source: &'a Source,
    pub root: Node<'a>,
    pub environment: Environment<'a>,
}

/// Claude Desktop, Claude Code, Cursor, VS Code, and the hosts that follow them.
const USUAL: Host = Host {
    is_its_file: |_| true,
    servers: &[&["mcpServers"], &["servers"], &["mcp.servers"], &["mcp", "servers"]],
    syntax: Syntax::Braces,
    project_folder: None,
    workspace: |file| if file.is_named(".mcp.json") { Workspace::Project } else { Workspace::FilesFolder },
    limits: limits::of_claude_code,
    defines: |_, _| Ok(()),
};

const WINDSURF: Host = Host {
    is_its_file: |file| file.is_named("mcp_config.") || file.has_entry(&["mcpServers"], "serverUrl"),
    syntax: Syntax::BracesOrFile,
    ..USUAL
};

/// The other hosts resolve a path from the folder in which they are started.
const OTHER: Host = Host { workspace: |_| Workspace::CurrentFolder, ..USUAL };

const CODEX: Host = Host {
    is_its_file: |file| Format::of(file.source) == Format::Toml,
    servers: &[&["mcp_servers"]],
    syntax: Syntax::None,
    project_folder: Some(".codex"),
    ..OTHER
};

const GOOSE: Host = Host {
    is_its_file: |file| Format::of(file.source) == Format::Yaml && file.root.has(&["extensions"]),
    servers: &[&["extensions"]],
    syntax: Syntax::Goose,
    limits: limits::of_goose,
    ..OTHER
};

const CONTINUE: Host = Host {
    is_its_file: |file| Format::of(file.source) == Format::Yaml,
    syntax: Syntax::Continue,
    project_folder: Some(".continue"),
    defines: bundle::of_continue,
    ..OTHER
};

const ZED: Host = Host {
    is_its_file: |file| file.root.has(&["context_servers"]),
    servers: &[&["context_servers"]],
    syntax: Syntax::None,
    project_folder: Some(".zed"),
    limits: limits::of_zed,
    ..OTHER
};

const OPENCODE: Host = Host {
    is_its_file: |file| file.is_named("opencode.") || file.has_entry(&["mcp"], "type"),
    servers: &[&["mcp", "servers"], &["mcp"]],
    syntax: Syntax::Opencode,
    project_folder: Some(".opencode"),
    workspace: |file| match file.source.folder() {
        Ok(folder) if folder.ends_with(".config/opencode") => Workspace::CurrentFolder,
        _ => Workspace::Project,
    },
    limits: limits::of_opencode,
    ..OTHER
};

const MCPB: Host = Host {
    is_its_file: |file| ["manifest_version", "dxt_version"].iter().any(|member| file.root.has(&[member])),
    servers: &[],
    syntax: Syntax::Defined,
    workspace: |_| Workspace::Project,
    limits: limits::of_bundle,
    defines: bundle::of_mcpb,
    ..OTHER
};

const GEMINI_CLI: Host = Host {
    is_its_file: |file| {
        file.is_named("gemini-extension.")
            || file.is_in(".gemini")
            || ["httpUrl", "includeTools", "excludeTools", "trust"]
                .iter()
                .any(|it| file.has_entry(&["mcpServers"], it))
            || [["mcp", "allowed"], ["mcp", "excluded"], ["tools", "exclude"], ["tools", "sandbox"]]
                .iter()
                .any(|path| file.root.has(path))
    },
    syntax: Syntax::BracesOrBare,
    project_folder: Some(".gemini"),
    limits: limits::of_gemini,
    defines: bundle::of_gemini,
    ..OTHER
};

/// A plugin's `.mcp.json` that has its servers at the top.
const FLAT_PLUGIN: Host = Host {
    is_its_file: |file| {
        !USUAL.servers.iter().any(|path| file.root.has(path))
            && ["command", "url"].iter().any(|it| file.has_entry(&[], it))
    },
    servers: &[&[]],
    ..CLAUDE_PLUGIN
};

const CLAUDE_PLUGIN: Host = Host {
    is_its_file: |file| {
        file.is_in(bundle::PLUGIN_FOLDER)
            || ["${CLAUDE_PLUGIN_", "${user_config."].iter().any(|it| file.source.text.contains(it))
    },
    defines: bundle::of_plugin,
    ..OTHER
};

/// The first that knows a file is its host.
const HOSTS: [&Host; 10] =
    [&CODEX, &GOOSE, &CONTINUE, &ZED, &OPENCODE, &MCPB, &GEMINI_CLI, &FLAT_PLUGIN, &CLAUDE_PLUGIN, &WINDSURF];

impl File<'_> {
    pub fn host(&self) -> &'static Host {
        HOSTS.into_iter().find(|host| (host.is_its_file)(self)).unwrap_or(&USUAL)
    }

    pub fn is_named(&self, start: &str) -> bool {
        self.source.path.file_name().unwrap_or_default().to_string_lossy().starts_with(start)
    }

    fn is_in(&self, folder: &str) -> bool {
        self.source.folder().is_ok_and(|own| own.ends_with(folder))
    }

    /// Whether an entry of the map at `path` has this member.
    fn has_entry(&self, path: &[&str], member: &str) -> bool {
        let entries = self.root.at(path).ok().flatten().and_then(|map| map.members().ok());
        entries.unwrap_or_default().iter().any(|(_, entry)| entry.has(&[member]))
    }
}
