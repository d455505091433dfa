//! The flags that name a target, which every mode shares.

use std::{ffi::OsString, path::PathBuf, sync::Arc, time::Duration};

use clap::Args;
use url::Url;

use super::{
    credentials::{CredentialArgs, login_command},
    settings::{Settings, SettingsArgs},
};
pub use crate::config::time::duration;
use crate::{
    config::ToolFilter,
    config::host::{self, Entry, HostServer, OAuthClient},
    peer::client::CallTools,
    redact::{self, Secrets},
    runner,
    spec::{Transport, wire::Headers},
    transport::{Command, Endpoint, Limits, Remote},
};

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// The server's command. With --url it is started, waited for, tested there and stopped
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    /// The address of a server on HTTP, HTTP+SSE or WebSocket
    #[arg(long)]
    url: Option<String>,
    /// A host's own config file, such as .mcp.json or claude_desktop_config.json
    #[arg(long, value_name = "FILE", conflicts_with_all = ["command", "url"])]
    config: Option<PathBuf>,
    /// The entry of --config to test [default: all of them]
    #[arg(long, value_name = "NAME", requires = "config")]
    server: Option<String>,
    /// Test the bundled reference server
    #[arg(long, conflicts_with_all = ["command", "url", "config"])]
    demo: bool,
    /// The transport [default: detected]
    #[arg(long, ignore_case = true)]
    transport: Option<Transport>,
    /// An HTTP header for every request; its value is masked in all output
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// A variable for the server, on top of the inherited ones; its value is masked in all output
    #[arg(long, value_name = "K=V")]
    env: Vec<String>,
    /// The folder in which the server starts
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// A PEM file of certificates to trust, beside the system's
    #[arg(long, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// Do not verify the server's TLS certificate
    #[arg(long)]
    insecure: bool,

    #[command(flatten)]
    pub credentials: CredentialArgs,

    /// The wait for one answer
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration, help_heading = "Limits")]
    timeout: Duration,
    /// The wait for a server's first answer
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = duration, help_heading = "Limits")]
    startup_timeout: Duration,
    /// The size of one message, in bytes
    #[arg(long, value_name = "BYTES", default_value_t = Limits::default().max_message, value_parser = count, help_heading = "Limits")]
    max_message: usize,

    /// Which tools may be called [default: read-only on a local server, none on a remote one]
    #[arg(long, value_name = "WHICH", ignore_case = true, help_heading = "Tools")]
    pub call_tools: Option<CallTools>,
    /// Also permit the tools whose names match, whatever they do
    #[arg(long, value_name = "GLOB", help_heading = "Tools")]
    pub allow_tool: Vec<String>,

    #[command(flatten)]
    settings: SettingsArgs,
}

/// A server to test.
pub struct Target {
    /// Its name in a host's config file.
    pub name: Option<String>,
    pub description: String,
    /// An error says why an entry of a config file is not tested.
    pub endpoint: Result<Endpoint, String>,
    /// The entry should have been tested, and cannot be.
    pub is_unusable: bool,
    pub tools: ToolFilter,
    /// How the host signs in to it.
    pub oauth: OAuthClient,
}

impl Target {
    fn new(description: String, endpoint: Result<Endpoint, String>) -> Self {
        Self {
            name: None,
            description,
            endpoint,
            is_unusable: false,
            tools: ToolFilter::default(),
            oauth: OAuthClient::default(),
        }
    }
}

pub fn count(text: &str) -> Result<usize, String> {
    text.parse()
        .ok()
        .filter(|count| *count > 0)
        .ok_or_else(|| "expected a whole number above zero".to_owned())
}

impl TargetArgs {
    pub fn limits(&self) -> Limits {
        Limits { timeout: self.timeout, startup_timeout: self.startup_timeout, max_message: self.max_message }
    }

    /// What these flags and the settings say of a run. `allowed` are patterns beside those of `--allow-tool`.
    pub fn options(&self, settings: &Settings, allowed: &[String]) -> Result<runner::Options, String> {
        Ok(runner::Options {
            limits: self.limits(),
            calls: self.call_tools,
            allowed_tools: runner::globs("--allow-tool", &[&self.allow_tool, allowed].concat())?,
            tool_arguments: Arc::new(settings.tool_arguments.clone()),
            ..runner::Options::default()
        })
    }

    /// Whether the report has an entry for each server of a config file.
    pub fn is_whole_config(&self) -> bool {
        self.config.is_some() && self.server.is_none()
    }

    pub fn may_have_url(&self) -> bool {
        self.url.is_some() || self.config.is_some()
    }

    /// The targets with their credentials, and every secret that naming them involved.
    pub fn resolve(&self, settings: &Settings) -> Result<(Vec<Target>, Secrets), String> {
        let (mut targets, mut secrets) = self.resolve_signed_out(settings)?;
        self.check_credentials(&targets, settings)?;
        for target in &mut targets {
            if let Ok(Endpoint::Remote(remote)) = &mut target.endpoint {
                remote.login_command =
                    Some(login_command(settings, target.name.as_deref(), remote, &secrets));
                self.credentials.sign(remote, &target.oauth, self.timeout, &mut secrets)?;
            }
        }
        Ok((targets, secrets))
    }

    /// Refuses to send `what`, which holds a secret, to several servers.
    pub fn check_one_server(&self, what: &str, settings: &Settings) -> Result<(), String> {
        let (targets, _) = self.resolve_signed_out(settings)?;
        for_one_server(what, targets.iter().filter(|target| target.endpoint.is_ok()).count())
    }

    /// One server's credentials must not reach the others of a config file.
    fn check_credentials(&self, targets: &[Target], settings: &Settings) -> Result<(), String> {
        let endpoints = || targets.iter().filter_map(|target| target.endpoint.as_ref().ok());
        let remote = endpoints().filter(|endpoint| matches!(endpoint, Endpoint::Remote(_))).count();
        let started = endpoints().count() - remote;
        if self.credentials.has_secret() {
            for_one_server("a token or client secret", remote)?;
        }
        if !self.header.is_empty() {
            for_one_server("a header (-H, or `headers` in the settings)", remote)?;
        }
        for (name, value) in self.env.iter().filter_map(|setting| setting.split_once('=')) {
            if redact::is_credential(name, value) {
                for_one_server(&format!("the value of --env {name}, which may be a secret,"), started)?;
            }
        }
        for (tool, arguments) in &settings.tool_arguments {
            if redact::holds_secret(&arguments.to_string()) {
                for_one_server(
                    &format!("the secret in the settings for the tool `{tool}`"),
                    remote + started,
                )?;
            }
        }
        Ok(())
    }

    /// The same as `resolve`, without tokens.
    pub fn resolve_signed_out(&self, settings: &Settings) -> Result<(Vec<Target>, Secrets), String> {
        let mut secrets = Secrets::default();
        for (name, value) in &settings.substituted {
            secrets.add(name, value);
        }
        secrets.add_environment();
        self.credentials.mask_in(&mut secrets);
        let targets = match &self.config {
            Some(path) => {
                let servers = host::load(path, self.server.as_deref(), &|name| std::env::var(name).ok());
                let servers = servers.map_err(|error| error.to_string())?.into_iter();
                let targets: Vec<_> = servers.map(|server| self.of_host(server, &mut secrets)).collect();
                // With no other to go on with, it is bad usage.
                if let [Target { endpoint: Err(why), is_unusable: true, .. }] = &targets[..] {
                    return Err(why.clone());
                }
                targets
            }
            None => vec![self.of_flags(&mut secrets)?],
        };
        for arguments in settings.tool_arguments.values() {
            secrets.add_those_within(&arguments.to_string());
        }
        Ok((targets, secrets))
    }

    fn of_flags(&self, secrets: &mut Secrets) -> Result<Target, String> {
        if self.demo {
            return self.of_demo(secrets);
        }
        let command = self.command.split_first().map(|(program, args)| Command {
            program: program.clone(),
            args: args.to_vec(),
            ..Command::default()
        });
        if command.is_none() && self.url.is_none() {
            return Err("no server is named: give its command after `--`, or --url, --config or --demo\n\n  mcp-conform run -- node server.js".to_owned());
        }
        if self.url.is_none() && !self.header.is_empty() {
            return Err(
                "-H needs --url: a stdio server has no headers; --env K=V passes it a variable".to_owned()
            );
        }
        self.target(command, self.url.as_deref(), Headers::default(), self.transport, secrets)
    }

    fn of_demo(&self, secrets: &mut Secrets) -> Result<Target, String> {
        let program = std::env::current_exe()
            .map_err(|error| format!("cannot find the bundled server: {error}"))?
            .into();
        let mut args = vec!["serve".to_owned()];
        let mut url = None;
        if let Some(transport) = self.transport.filter(|transport| *transport != Transport::Stdio) {
            let address =
                std::net::TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr());
            let address = address.map_err(|error| format!("cannot find a free port: {error}"))?;
            args.extend([
                "--transport".to_owned(),
                transport.to_string(),
                "--port".to_owned(),
                address.port().to_string(),
            ]);
            url =
                Some(format!("http://{address}/{}", if transport == Transport::Sse { "sse" } else { "mcp" }));
        }
        let command =
            Command { program, args: args.into_iter().map(Into::into).collect(), ..Command::default() };
        let target =
            self.target(Some(command), url.as_deref(), Headers::default(), self.transport, secrets)?;
        Ok(Target { description: "the bundled reference server".to_owned(), ..target })
    }

    fn of_host(&self, server: HostServer, secrets: &mut Secrets) -> Target {
        for (name, value) in &server.substituted {
            secrets.add(name, value);
        }
        let name = server.name;
        let target = server.entry.map_err(|error| error.to_string()).and_then(|entry| {
            self.of_entry(&name, entry, secrets).map_err(|cause| format!("server `{name}`: {cause}"))
        });
        let target =
            target.unwrap_or_else(|why| Target { is_unusable: true, ..Target::new(name.clone(), Err(why)) });
        Target { name: Some(name), tools: server.tools, ..target }
    }

    fn of_entry(&self, name: &str, entry: Entry, secrets: &mut Secrets) -> Result<Target, String> {
        match entry {
            Entry::Spawn { command, args, env, cwd } => {
                let command = Command {
                    program: command.into(),
                    args: args.into_iter().map(Into::into).collect(),
                    env,
                    cwd,
                };
                self.target(Some(command), None, Headers::default(), None, secrets)
            }
            Entry::Remote { url, headers, transport, oauth } => {
                let oauth = oauth.unwrap_or_default();
                if let Some(secret) = &oauth.client_secret {
                    secrets.add("CLIENT_SECRET", secret);
                }
                let transport =
                    Transport::ALL.into_iter().find(|known| Some(known.as_str()) == transport.as_deref());
                self.target(None, Some(&url), Headers(headers), self.transport.or(transport), secrets)
                    .map(|target| Target { oauth, ..target })
            }
            Entry::Skipped(why) => Ok(Target::new(name.to_owned(), Err(why.to_owned()))),
        }
    }

    fn target(
        &self,
        command: Option<Command>,
        url: Option<&str>,
        mut headers: Headers,
        transport: Option<Transport>,
        secrets: &mut Secrets,
    ) -> Result<Target, String> {
        let command = command.map(|command| self.completed(command, secrets)).transpose()?;
        let (description, endpoint) = match (url, command, transport) {
            (None, _, Some(named)) if named != Transport::Stdio => {
                return Err(format!("--transport {named} needs --url"));
            }
            (Some(_), _, Some(Transport::Stdio)) => {
                return Err("--transport stdio takes a command, not --url".to_owned());
            }
            (None, command, _) => {
                let command = command.unwrap_or_default();
                (secrets.shell_words(&command.words()), Endpoint::Stdio(command))
            }
            (Some(url), server, _) => {
                let url = web_address(url)?;
                secrets.add_url(&url);
                for header in &self.header {
                    // The text is not quoted in the error: it may be a secret.
                    let (name, value) = header
                        .split_once(':')
                        .filter(|(name, _)| crate::spec::param_headers::is_token(name.trim()))
                        .ok_or("-H takes 'Name: value'")?;
                    headers.set(name.trim(), value.trim());
                }
                for (name, value) in &headers.0 {
                    secrets.add_credential(name, value);
                    secrets.learn_from(value.as_bytes());
                    if value.contains(['\r', '\n']) {
                        return Err(format!("the value of the header {name} has a line break"));
                    }
                }
                let (ca_cert, insecure) = (self.ca_cert.clone(), self.insecure);
                (
                    url.to_string(),
                    Endpoint::Remote(Box::new(Remote {
                        url,
                        transport,
                        headers,
                        tokens: None,
                        login_command: None,
                        ca_cert,
                        insecure,
                        server,
                    })),
                )
            }
        };
        Ok(Target::new(description, Ok(endpoint)))
    }

    /// `command` with what `--env` and `--cwd` add.
    fn completed(&self, command: Command, secrets: &mut Secrets) -> Result<Command, String> {
        with_env(Command { cwd: self.cwd.clone().or(command.cwd), ..command }, &self.env, secrets)
    }
}

fn for_one_server(what: &str, receivers: usize) -> Result<(), String> {
    if receivers > 1 {
        return Err(format!(
            "{what} is for one server, and {receivers} in the config file would get it; name one with --server"
        ));
    }
    Ok(())
}

/// `command` with the `NAME=VALUE` settings of `--env`. Its secrets are noted.
pub fn with_env(mut command: Command, env: &[String], secrets: &mut Secrets) -> Result<Command, String> {
    for setting in env {
        let (name, value) =
            setting.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("--env takes NAME=VALUE")?;
        command.env.push((name.to_owned(), value.to_owned()));
    }
    secrets.add_command(&command.env, &command.words());
    // They are for a server behind a URL, or another entry of a config file. An empty one counts as unset.
    command.env.splice(..0, redact::own_credential_variables().map(|name| (name, String::new())));
    Ok(command)
}

/// The address is not quoted in the error: its query may be a secret.
fn web_address(text: &str) -> Result<Url, String> {
    let url =
        Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "ws" | "wss"));
    url.ok_or_else(|| {
        "the URL is not valid; it must start with http://, https://, ws:// or wss://".to_owned()
    })
}
