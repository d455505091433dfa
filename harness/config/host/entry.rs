//! One server's entry in a host's file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use http::{HeaderName, HeaderValue};

use super::{Entry, OAuthClient, env_file, node::Node};
use crate::config::{
    source::Result,
    variables::{Syntax, Variables},
};

pub(super) const IN_PROCESS: &str = "it runs inside its host, so it has no wire to test";
const COMMAND: &[&str] = &["command", "cmd"];
const ENV: &[&str] = &["env", "environment", "envs"];
const URL: &[&str] = &["httpUrl", "url", "serverUrl", "uri"];

/// What the place of an entry tells about it.
#[derive(Clone)]
pub(super) struct Scope {
    /// The value of `${workspaceFolder}`, and the base of a relative `cwd` or `envFile`.
    pub workspace: PathBuf,
    /// Hosts start a project's servers in the project's folder.
    pub is_project: bool,
    /// VS Code tries HTTP+SSE too for an entry of type `http`.
    pub falls_back_to_sse: bool,
}

pub(super) struct EntryReader<'a, 'v> {
    pub node: Node<'a>,
    /// Its members replace those of `node`.
    pub overrides: Option<Node<'a>>,
    pub scope: &'a Scope,
    pub variables: &'a mut Variables<'v>,
}

impl<'a> EntryReader<'a, '_> {
    pub fn read(mut self) -> Result<Entry> {
        let Some(kind) = self.member(&["type"])? else {
            return match (self.member(COMMAND)?, self.member(URL)?) {
                (_, Some(_)) if self.node.has(&["httpUrl"]) => self.remote(Some("http")),
                (Some(_), None) => self.spawn(),
                (None, Some(_)) => self.remote(None),
                (Some(_), Some(_)) => {
                    Err(self.node.error("has both `command` and `url`; add a `type` to choose"))
                }
                (None, None) if self.member(&["settings", "uses"])?.is_some() => Ok(Entry::Skipped(
                    "its command is not in the file, but comes with an extension of its host",
                )),
                (None, None) => Err(self.node.error("needs a `command` or a `url`")),
            };
        };
        match kind.text()?.to_lowercase().replace(['-', '_'], "").as_str() {
            "stdio" | "local" => self.spawn(),
            "remote" => self.remote(None),
            "http" if self.scope.falls_back_to_sse => self.remote(None),
            "http" | "streamablehttp" => self.remote(Some("http")),
            "sse" => self.remote(Some("sse")),
            "ws" | "websocket" => self.remote(Some("ws")),
            "sdk" | "builtin" | "platform" | "frontend" | "inlinepython" => Ok(Entry::Skipped(IN_PROCESS)),
            _ => Err(kind.expected("stdio, http, sse, ws or sdk")),
        }
    }

    fn spawn(&mut self) -> Result<Entry> {
        // Zed once had the command's members in an object.
        if let Some(command) = self.member(COMMAND)?.filter(Node::is_object) {
            self.overrides = Some(command);
        }
        let own_env = self.own_env()?;
        let (command, args) = self.literally_for_goose(|this| {
            this.variables.left_to_server = own_env.iter().map(|(name, ..)| name.clone()).collect();
            this.command_line()
        })?;
        self.variables.left_to_server.clear();
        let workspace = &self.scope.workspace;
        let mut env = BTreeMap::new();
        if let Some(file) = self.optional(self.node, &["envFile"])? {
            env.extend(env_file::read(&workspace.join(file))?);
        }
        for (name, value, node) in own_env {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(node.error("a name in `env` is empty or holds `=`"));
            }
            env.insert(name, value);
        }
        let cwd = match self.optional(self.node, &["cwd"])? {
            Some(cwd) => Some(workspace.join(cwd)),
            None => self.scope.is_project.then(|| workspace.clone()),
        };
        Ok(Entry::Spawn { command, args, env: env.into_iter().collect(), cwd })
    }

    fn command_line(&mut self) -> Result<(String, Vec<String>)> {
        let named = self.node.at(&["command", "path"])?.or(self.member(COMMAND)?);
        let named = named.ok_or_else(|| self.node.error("needs a `command`"))?;
        let mut words = if named.is_list() {
            self.expand_all(named)?
        } else {
            vec![self.expand(named)?.trim().to_owned()]
        };
        if let Some(args) = self.member(&["args"])? {
            words.extend(self.expand_all(args)?);
        }
        match words.split_first() {
            Some((command, args)) if !command.is_empty() => Ok((command.clone(), args.to_vec())),
            _ => Err(named.error("`command` is empty")),
        }
    }

    /// Goose expands nothing in a command and its environment.
    fn literally_for_goose<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let syntax = self.variables.syntax;
        if syntax == Syntax::Goose {
            self.variables.syntax = Syntax::None;
        }
        let value = read(self);
        self.variables.syntax = syntax;
        value
    }

    /// The entry's environment. In Goose it is also what references stand for.
    fn own_env(&mut self) -> Result<Vec<(String, String, Node<'a>)>> {
        let mut env = self.literally_for_goose(|this| this.pairs(this.member(ENV)?))?;
        for key in self.member(&["env_keys"])?.map_or(Ok(Vec::new()), |list| list.items())? {
            let name = key.text()?;
            if env.iter().all(|(own, ..)| *own != name) {
                let value =
                    self.variables.required(&name.to_uppercase()).map_err(|cause| key.error(cause))?;
                env.push((name, value, key));
            }
        }
        if self.variables.syntax == Syntax::Goose {
            self.variables.secrets =
                env.iter().map(|(name, value, _)| (name.clone(), value.clone())).collect();
        }
        Ok(env)
    }

    fn headers(&mut self) -> Result<Vec<(String, String, Node<'a>)>> {
        let given =
            self.member(&["headers", "http_headers"])?.or(self.node.at(&["requestOptions", "headers"])?);
        let mut headers = self.pairs(given)?;
        let mut set = |name: &str, value: String, node| {
            headers.retain(|(known, ..)| !known.eq_ignore_ascii_case(name));
            headers.push((name.to_owned(), value, node));
        };
        for (name, variable, node) in self.pairs(self.member(&["env_http_headers"])?)? {
            if let Some(value) = self.variables.look_up(&variable).filter(|value| !value.trim().is_empty()) {
                set(&name, value, node);
            }
        }
        if let Some(node) = self.member(&["bearer_token_env_var"])? {
            let token = self.variables.required(&node.text()?).map_err(|cause| node.error(cause))?;
            set("Authorization", format!("Bearer {token}"), node);
        }
        if let Some(node) = self.member(&["apiKey"])? {
            set("Authorization", format!("Bearer {}", self.expand(node)?), node);
        }
        Ok(headers)
    }

    fn remote(&mut self, transport: Option<&str>) -> Result<Entry> {
        if self.variables.syntax == Syntax::Goose {
            self.own_env()?;
        }
        let url_node = self.member(URL)?.ok_or_else(|| self.node.error("needs a `url`"))?;
        let url = self.expand(url_node)?.trim().to_owned();
        if !url::Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https" | "ws" | "wss")) {
            return Err(url_node.expected("an address that starts with http://, https://, ws:// or wss://"));
        }
        let mut headers = Vec::new();
        for (name, value, node) in self.headers()? {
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

    /// Most hosts call it `oauth`, Cursor calls it `auth`, and Goose has its members in the entry.
    fn oauth(&mut self) -> Result<Option<OAuthClient>> {
        let own = [self.node.member("oauth")?, self.node.member("auth")?]
            .into_iter()
            .flatten()
            .find(Node::is_object);
        let node = own.unwrap_or(self.node);
        let callback_port = match node.any_member(&["callbackPort", "callback_port"])? {
            Some(port) => Some(self.expand(port)?.parse().map_err(|_| port.expected("a port number"))?),
            None => None,
        };
        // In an entry itself, `scope` says whose it is, such as a project's.
        let scope = own.map(|oauth| oauth.any_member(&["scopes", "scope"])).transpose()?.flatten();
        let scopes = match scope.or(self.node.member("scopes")?) {
            Some(list) if list.is_list() => self.expand_all(list)?,
            Some(words) => self.expand(words)?.split_whitespace().map(str::to_owned).collect(),
            None => Vec::new(),
        };
        let client = OAuthClient {
            client_id: self.optional(node, &["clientId", "client_id"])?,
            client_secret: self.optional(node, &["clientSecret", "client_secret"])?,
            callback_port,
            metadata_url: self.optional(node, &["authServerMetadataUrl"])?,
            resource: self.optional(self.node, &["oauth_resource"])?,
            scopes,
        };
        Ok(Some(client).filter(|client| *client != OAuthClient::default()))
    }

    /// The first of these members.
    fn member(&self, names: &[&str]) -> Result<Option<Node<'a>>> {
        let replaced = self.overrides.map(|node| node.any_member(names)).transpose()?.flatten();
        Ok(replaced.or(self.node.any_member(names)?))
    }

    fn expand(&mut self, node: Node<'_>) -> Result<String> {
        self.variables.expand(&node.text()?).map_err(|cause| node.error(cause))
    }

    fn expand_all(&mut self, list: Node<'_>) -> Result<Vec<String>> {
        let mut words = Vec::new();
        for item in list.items()? {
            words.extend(self.variables.expand_argument(&item.text()?).map_err(|cause| item.error(cause))?);
        }
        Ok(words)
    }

    fn optional(&mut self, object: Node<'_>, names: &[&str]) -> Result<Option<String>> {
        let text = object.any_member(names)?.map(|node| self.expand(node)).transpose()?;
        Ok(text.filter(|text| !text.is_empty()))
    }

    fn pairs(&mut self, object: Option<Node<'a>>) -> Result<Vec<(String, String, Node<'a>)>> {
        let members = object.map_or(Ok(Vec::new()), |object| object.members())?.into_iter();
        members.map(|(key, node)| Ok((key.to_owned(), self.expand(node)?, node))).collect()
    }
}
