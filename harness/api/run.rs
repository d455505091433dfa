//! Setting up a run.

use std::{
    ffi::OsString,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::io::{AsyncRead, AsyncWrite};

use super::{Error, Report};
use crate::{
    case, checks,
    contract::ContractFile,
    golden,
    modes::run::{self, Expectations, HostOptions},
    os,
    peer::client::CallTools,
    redact::Secrets,
    report::{baseline::Baseline, gate},
    results::{self, Presentation},
    runner::{Options, Revisions, Selection, globs},
    spec::{Level, Revision},
    transport::{Command, Endpoint, Limits, StreamHalves},
};

/// A conformance run against one server. Its methods match the flags of `mcp-conform run`, and have
/// the same defaults.
#[must_use = "a run does nothing until it is executed"]
pub struct Run {
    endpoint: Endpoint,
    revisions: Revisions,
    only: Vec<String>,
    skipped: Vec<String>,
    own_cases: Vec<PathBuf>,
    calls: Option<CallTools>,
    allowed_tools: Vec<String>,
    limits: Limits,
    fail_on: Level,
    shows_values: bool,
    baseline: Option<PathBuf>,
    contract: Option<PathBuf>,
    hosts: Vec<String>,
    token_budget: Option<u64>,
}

impl Run {
    /// Tests a stdio server, which is started as often as the cases need.
    pub fn command(
        program: impl Into<OsString>,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        let args = args.into_iter().map(Into::into).collect();
        Self::new(Endpoint::Stdio(Command { program: program.into(), args, ..Command::default() }))
    }

    /// Tests a server in this process, with the framing of stdio. `connect` is called for each
    /// connection, and gives the client's end of a stream to a server that has seen no other traffic.
    pub fn stream<S>(connect: impl Fn() -> S + Send + Sync + 'static) -> Self
    where
        S: AsyncRead + AsyncWrite + Send + 'static,
    {
        Self::new(Endpoint::Stream(Arc::new(move || -> StreamHalves {
            let (reader, writer) = tokio::io::split(connect());
            (Box::new(reader), Box::new(writer))
        })))
    }

    fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            revisions: Revisions::Newest,
            only: Vec::new(),
            skipped: Vec::new(),
            own_cases: Vec::new(),
            calls: None,
            allowed_tools: Vec::new(),
            limits: Limits::default(),
            fail_on: Level::Must,
            shows_values: false,
            baseline: None,
            contract: None,
            hosts: Vec::new(),
            token_budget: None,
        }
    }

    /// Sets a variable for a server that is started by [`Run::command`]. Its value is masked in the report.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        if let Endpoint::Stdio(command) = &mut self.endpoint {
            command.env.push((name.into(), value.into()));
        }
        self
    }

    /// Tests these revisions, each of which the server must speak.
    pub fn revisions(self, revisions: impl IntoIterator<Item = Revision>) -> Self {
        Self { revisions: Revisions::Named(revisions.into_iter().collect()), ..self }
    }

    /// Tests every revision that the server speaks.
    pub fn all_revisions(self) -> Self {
        Self { revisions: Revisions::All, ..self }
    }

    /// Plays only the cases whose ids match this glob, or another that is given.
    pub fn case(mut self, glob: impl Into<String>) -> Self {
        self.only.push(glob.into());
        self
    }

    /// Leaves out the cases whose ids match.
    pub fn skip(mut self, glob: impl Into<String>) -> Self {
        self.skipped.push(glob.into());
        self
    }

    /// Adds a folder of your own cases.
    pub fn cases(mut self, folder: impl Into<PathBuf>) -> Self {
        self.own_cases.push(folder.into());
        self
    }

    /// Chooses which tools may be called; by default, the read-only ones.
    pub fn call_tools(self, calls: CallTools) -> Self {
        Self { calls: Some(calls), ..self }
    }

    /// Also permits the tools whose names match, whatever they do.
    pub fn allow_tool(mut self, glob: impl Into<String>) -> Self {
        self.allowed_tools.push(glob.into());
        self
    }

    /// Sets the wait for one answer.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { limits: Limits { timeout, ..self.limits }, ..self }
    }

    /// Sets the lowest level of finding that fails the run. Advice never does.
    pub fn fail_on(self, level: Level) -> Self {
        Self { fail_on: level, ..self }
    }

    /// Shows the data around a fault in its evidence, and not only its types. Secrets stay masked.
    pub fn show_values(self) -> Self {
        Self { shows_values: true, ..self }
    }

    /// Excuses the findings in a file that `mcp-conform run --update-baseline` wrote.
    pub fn baseline(self, file: impl Into<PathBuf>) -> Self {
        Self { baseline: Some(file.into()), ..self }
    }

    /// Fails the run on a breaking change from a file that `mcp-conform run --update-contract` wrote.
    pub fn contract(self, file: impl Into<PathBuf>) -> Self {
        Self { contract: Some(file.into()), ..self }
    }

    /// Adds a host that must take the server, such as `claude-code`.
    pub fn host(mut self, name: impl Into<String>) -> Self {
        self.hosts.push(name.into());
        self
    }

    /// Sets the most tokens that the tools' definitions may cost a model, as estimated.
    pub fn token_budget(self, tokens: u64) -> Self {
        Self { token_budget: Some(tokens), ..self }
    }

    /// Plays the cases, inside a tokio runtime. When it returns, every process that it started has ended.
    /// If the future is dropped, they are stopped in the background, even after this program has exited.
    pub async fn execute(self) -> Result<Report, Error> {
        let mut cases = checks::server::cases();
        cases.extend(case::from_paths(&self.own_cases, &cases).map_err(|error| Error(error.to_string()))?);
        let baseline = self.baseline.as_deref().map(Baseline::load).transpose().map_err(Error)?;
        let gated = self.hosts.iter().map(|name| name.parse()).collect::<Result<_, _>>().map_err(Error)?;
        let expectations = Expectations {
            contract: self
                .contract
                .map(|path| ContractFile::open(&path, false))
                .transpose()
                .map_err(Error)?,
            hosts: HostOptions { gated, token_budget: self.token_budget, server_name: None },
        };
        let options = Options {
            revisions: self.revisions,
            selection: Selection::new(&self.only, &self.skipped).map_err(Error)?,
            limits: self.limits,
            calls: self.calls,
            allowed_tools: globs("allow_tool", &self.allowed_tools).map_err(Error)?,
            ..Options::default()
        };

        let mut secrets = Secrets::default();
        secrets.add_environment();
        let (target, command) = match &self.endpoint {
            Endpoint::Stdio(command) => {
                secrets.add_command(&command.env, &command.words());
                (secrets.shell_words(&command.words()), [vec!["--".to_owned()], command.words()].concat())
            }
            _ => ("a server in this process".to_owned(), Vec::new()),
        };
        for case in cases.iter_mut() {
            golden::prepare(case, &secrets, false);
        }
        let rerun = (vec!["mcp-conform".to_owned(), "run".to_owned()], command);
        let presentation = Presentation { target, secrets: &secrets, rerun, shows_values: self.shows_values };
        let began = Instant::now();
        let mut report = run::run(
            self.endpoint,
            &cases,
            &options,
            &expectations,
            &presentation,
            &|_| {},
            std::future::pending(),
        )
        .await;
        os::wait_for_cleanup().await;
        results::withdraw_after_shortage(&mut report, began);
        secrets.mask_report(&mut report);
        gate::decide(&mut report, self.fail_on, baseline.as_ref());
        Ok(Report(report))
    }
}
