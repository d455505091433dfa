//! Where an implementation is, and why it may be out of reach.

use std::{ffi::OsString, path::PathBuf, sync::Arc, time::Duration};

use tokio::io::{AsyncRead, AsyncWrite};

use super::TokenSource;
use crate::{
    os::Shortage,
    spec::{Transport, wire::Headers},
};

#[derive(Clone, Debug, Default)]
pub struct Command {
    /// A relative path is taken from `cwd`, as after `cd`.
    pub program: OsString,
    pub args: Vec<OsString>,
    /// On top of the inherited environment.
    pub env: Vec<(String, String)>,
    pub cwd: Option<PathBuf>,
}

impl Command {
    /// Whether the program is named by a path, and so is not looked for in `PATH`.
    pub(super) fn has_path(&self) -> bool {
        self.program.to_string_lossy().contains(std::path::is_separator)
    }

    /// The program and its arguments, as text.
    pub fn words(&self) -> Vec<String> {
        [&self.program]
            .into_iter()
            .chain(&self.args)
            .map(|word| word.to_string_lossy().into_owned())
            .collect()
    }
}

#[derive(Clone, Debug)]
pub struct Remote {
    pub url: url::Url,
    /// `None` detects it.
    pub transport: Option<Transport>,
    /// The user's own headers. They go with every request to this origin, unless the request sets
    /// the same name, and never appear in a transcript.
    pub headers: Headers,
    /// Gives the `Authorization` header of every request that does not set its own.
    pub tokens: Option<TokenSource>,
    /// What the user would type to sign in.
    pub login_command: Option<String>,
    pub ca_cert: Option<PathBuf>,
    pub insecure: bool,
    /// Started first, waited for, and stopped at the end.
    pub server: Option<Command>,
}

/// What the server writes, and what it reads.
pub type StreamHalves = (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>);

pub type StreamFactory = Arc<dyn Fn() -> StreamHalves + Send + Sync>;

#[derive(Clone)]
pub enum Endpoint {
    /// Every link is a fresh process.
    Stdio(Command),
    Remote(Box<Remote>),
    /// Every link is a fresh stream with stdio framing, for a server in this process.
    Stream(StreamFactory),
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The wait for one answer.
    pub timeout: Duration,
    /// The wait for a server's first answer.
    pub startup_timeout: Duration,
    /// The size of one message or SSE event, in bytes.
    pub max_message: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(10),
            startup_timeout: Duration::from_secs(60),
            max_message: 64 << 20,
        }
    }
}

/// Why a target cannot be tested, in words for the user.
#[derive(Clone, Debug, Default, thiserror::Error)]
#[error("{message}")]
pub struct ConnectError {
    pub message: String,
    pub next_step: String,
    /// The end of the server's stderr.
    pub stderr: String,
    /// The headers of the 401 or 403 that is the cause.
    pub refusal: Option<Headers>,
    /// Set when the cause is the server's fault, so that it can be reported as a finding.
    pub sse_fault: Option<SseFault>,
}

/// How an HTTP+SSE server fails to give a client its two addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SseFault {
    /// GET gives no event stream, or nothing takes POSTs at the address that was named.
    MissingEndpoint,
    /// The stream has no usable `endpoint` event.
    BadEndpointEvent,
}

impl ConnectError {
    pub fn new(message: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self { message: message.into(), next_step: next_step.into(), ..Self::default() }
    }

    pub fn wants_credentials(&self) -> bool {
        self.refusal.is_some()
    }
}

impl From<Shortage> for ConnectError {
    fn from(shortage: Shortage) -> Self {
        let (resource, remedy) = match shortage {
            Shortage::Files => ("open files", "Raise the limit with `ulimit -n`"),
            Shortage::Ports => ("local ports", "Let the server keep connections alive, wait a minute"),
            Shortage::Processes => ("processes or threads", "Raise the limit with `ulimit -u`"),
            Shortage::Memory => ("memory", "Give mcp-conform more memory"),
        };
        Self::new(
            format!("mcp-conform itself ran out of {resource}, so the run says nothing of what it tested"),
            format!("{remedy}, or do less at once: lower --jobs, --concurrency, --sessions or --threads."),
        )
    }
}
