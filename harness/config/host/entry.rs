//! One server's entry in a host's file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use http::{HeaderName, HeaderValue};

use super::json::Node;
use super::{Entry, OAuthClient, env_file};
use crate::config::{
    source::{Result, Source},
    variables::Variables,
};

/// What the place of an entry tells about it.
#[derive(Clone)]
pub(super) struct Scope {
    /// The value of `${workspaceFolder}`, and the base of a relative `cwd` or `envFile`.
    pub workspace: PathBuf,
    /// Hosts start a project's servers in the project's folder.
    is_project: bool,
    /// VS Code tries HTTP+SSE too for an entry of type `http`.
    falls_back_to_sse: bool,
}

impl Scope {
    pub fn of_file(source: &Source) -> Result<Self> {
        let mut workspace = source.folder()?;
        let is_vs_code = workspace.ends_with(".vscode");
        let in_editor_folder = is_vs_code || workspace.ends_with(".cursor");
        if in_editor_folder {
            workspace.pop();
        }
        let is_project = in_editor_folder || source.path.ends_with(".mcp.json");
        Ok(Self { workspace, is_project, falls_back_to_sse: is_vs_code })
    }

    pub fn of_project(workspace: PathBuf) -> Self {
        Self { workspace, is_project: true, falls_back_to_sse: false }
    }
}

pub(super) struct EntryReader<'a, 'v> {
    pub node: Node<'a>,
    pub scope: &'a Scope,
    pub variables: &'a mut Variables<'v>,
}

impl EntryReader<'_, '_> {
    pub fn read(mut self) -> Result<Entry> {
        let switch = |name| self.node.member(name)?.as_ref().map(Node::boolean).transpose();
        if switch("disabled")? == Some(true) || switch("enabled")? == Some(false) {
            return Ok(Entry::Disabled);
        }
        let Some(kind) = self.node.member("type")? else {
            return match (self.node.member("command")?, self.node.member("url")?) {
                (Some(_), None) => self.spawn(),
                (None, Some(_)) => self.remote(None),
                (Some(_), Some(_)) => {
                    Err(self.node.error("has both `command` and `url`; add a `type` to choose"))
                }
                (None, None) => Err(self.node.error("needs a `command` or a `url`")),
            };
        };
        match kind.text()?.to_lowercase().replace(['-', '_'], "").as_str() {
            "stdio" | "local" => self.spawn(),
            "http" if self.scope.falls_back_to_sse => self.remote(None),
            "http" | "streamablehttp" => self.remote(Some("http")),
            "sse" => self.remote(Some("sse")),
            "ws" | "websocket" => self.remote(Some("ws")),
            "sdk" => Ok(Entry::InProcess),
            _ => Err(kind.expected("stdio, http, sse, ws or sdk")),
        }
    }

    fn spawn(&mut self) -> Result<Entry> {
        let (command, _) = self.required("command")?;
        let args = match self.node.member("args")? {
            Some(args) => self.expand_all(args)?,
            None => Vec::new(),
        };
        let workspace = &self.scope.workspace;
        let mut env = BTreeMap::new();
        if let Some(file) = self.optional(self.node, "envFile")? {
            env.extend(env_file::read(&workspace.join(file))?);
        }
        for (name, value, node) in self.pairs("env")? {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(node.error("a name in `env` is empty or holds `=`"));
            }
            env.insert(name, value);
        }
        let cwd = match self.optional(self.node, "cwd")? {
            Some(cwd) => Some(workspace.join(cwd)),
            None => self.scope.is_project.then(|| workspace.clone()),
        };
        Ok(Entry::Spawn { command, args, env: env.into_iter().collect(), cwd })
    }

    fn remote(&mut self, transport: Option<&str>) -> Result<Entry> {
        let (url, url_node) = self.required("url")?;
        if !url::Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https" | "ws" | "wss")) {
            return Err(url_node.expected("an address that starts with http://, https://, ws:// or wss://"));
        }
        let mut headers = Vec::new();
        for (name, value, node) in self.pairs("headers")? {
            if HeaderName::try_from(&name).is_err() {
                return Err(node.error("a name in `headers` is not a valid header name"));
            }
            let value = value.trim();
            if HeaderValue::try_from(value).is_err() {
                return Err(node.expected("a value without line breaks or control characters"));
            }
            headers.push((name, value.to_owned()));
        }
        Ok(Entry::Remote { url, headers, transport: transport.map(str::to_owned), oauth: self.oauth()? })
    }

    /// Claude Code and VS Code call it `oauth`; Cursor calls it `auth`, with other member names.
    fn oauth(&mut self) -> Result<Option<OAuthClient>> {
        let (node, id, secret) = match (self.node.member("oauth")?, self.node.member("auth")?) {
            (Some(node), _) if node.is_object() => (node, "clientId", "clientSecret"),
            (_, Some(node)) if node.is_object() => (node, "CLIENT_ID", "CLIENT_SECRET"),
            _ => return Ok(None),
        };
        let callback_port = match node.member("callbackPort")? {
            Some(port) => Some(self.expand(port)?.parse().map_err(|_| port.expected("a port number"))?),
            None => None,
        };
        let scopes = match node.member("scopes")? {
            Some(list) if list.is_list() => self.expand_all(list)?,
            Some(words) => self.expand(words)?.split_whitespace().map(str::to_owned).collect(),
            None => Vec::new(),
        };
        Ok(Some(OAuthClient {
            client_id: self.optional(node, id)?,
            client_secret: self.optional(node, secret)?,
            callback_port,
            metadata_url: self.optional(node, "authServerMetadataUrl")?,
            scopes,
        }))
    }
}

impl<'a> EntryReader<'a, '_> {
    fn expand(&mut self, node: Node<'_>) -> Result<String> {
        self.variables.expand(&node.text()?).map_err(|cause| node.error(cause))
    }

    fn expand_all(&mut self, list: Node<'_>) -> Result<Vec<String>> {
        list.items()?.into_iter().map(|item| self.expand(item)).collect()
    }

    fn optional(&mut self, object: Node<'_>, name: &str) -> Result<Option<String>> {
        let text = object.member(name)?.map(|node| self.expand(node)).transpose()?;
        Ok(text.filter(|text| !text.is_empty()))
    }

    fn required(&mut self, name: &str) -> Result<(String, Node<'a>)> {
        let node = self.node.member(name)?.ok_or_else(|| self.node.error(format!("needs a `{name}`")))?;
        match self.expand(node)?.trim() {
            "" => Err(node.error(format!("`{name}` is empty"))),
            text => Ok((text.to_owned(), node)),
        }
    }

    fn pairs(&mut self, name: &str) -> Result<Vec<(String, String, Node<'a>)>> {
        let Some(object) = self.node.member(name)? else { return Ok(Vec::new()) };
        let members = object.members()?.into_iter();
        members.map(|(key, node)| Ok((key.to_owned(), self.expand(node)?, node))).collect()
    }
}
