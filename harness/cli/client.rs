//! `mcp-conform client`.

use std::{ffi::OsString, path::PathBuf, process::ExitCode, time::Duration};

use clap::Args;

use super::{
    each_target::RevisionArgs,
    interrupt,
    output::{self, GateArgs, Output, OutputArgs},
    progress::Progress,
    settings::{Settings, SettingsArgs},
    target,
    trace::TraceArgs,
};
use crate::{
    case::{self, Case},
    checks,
    modes::client::{self, Client, Options},
    redact::Secrets,
    report::model::{Kind, Problem, Report, Target},
    results::Presentation,
    runner::{self, Revisions},
    spec::{Revision, Transport},
    trace::Earlier,
    transport::{Command, Limits},
};

const EXAMPLES: &str = "\
The driver is started once for each scenario. It gets the server's address as its last argument, and
MCP_CONFORMANCE_SCENARIO, MCP_CONFORMANCE_PROTOCOL_VERSION and MCP_CONFORMANCE_CONTEXT, as in the official suite,
and also MCP_CONFORMANCE_TRANSPORT.

Examples:
  mcp-conform client -- node driver.js
  mcp-conform client --scenario tools_call --revision 2025-11-25 -- ./driver
  mcp-conform client --transport stdio -- ./driver
  mcp-conform client --cases my-scenarios -- ./driver
  mcp-conform client --listen 8080        point a host at the URL that it prints";

/// Flags that a command which reruns one finding does without.
const NOT_RERUN: &[&str] = &["scenario", "skip", "json", "out", "baseline", "update-baseline", "trace"];
const HOST_TIMEOUT: Duration = Duration::from_secs(120);
const STARTUP_TIMEOUTS: u32 = 6;

#[derive(Args, Debug)]
#[command(after_help = EXAMPLES, next_help_heading = "Target")]
pub struct ClientArgs {
    /// The driver's command
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    /// Start no driver: wait for a host on 127.0.0.1, and judge it when it disconnects
    #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "0", value_parser = port, conflicts_with = "command")]
    listen: Option<u16>,
    /// The transport, other than ws; on stdio the address is the path of a program to start [default: http]
    #[arg(long, ignore_case = true)]
    transport: Option<Transport>,
    /// A variable for the driver, on top of the inherited ones; its value is masked in all output
    #[arg(long, value_name = "K=V")]
    env: Vec<String>,
    /// The folder in which the driver starts
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    #[command(flatten)]
    revisions: RevisionArgs,
    /// Play only the scenarios whose ids match
    #[arg(long, value_name = "GLOB", help_heading = "Scenarios")]
    scenario: Vec<String>,
    /// Leave out the scenarios whose ids match
    #[arg(long, value_name = "GLOB", help_heading = "Scenarios")]
    skip: Vec<String>,
    /// A folder of your own scenarios, or one file, played beside the built-in ones
    #[arg(long, value_name = "DIR", help_heading = "Scenarios")]
    cases: Vec<PathBuf>,
    /// How long the client may do nothing [default: 10s, and 2m with --listen]
    #[arg(long, value_name = "TIME", value_parser = target::duration, help_heading = "Limits")]
    timeout: Option<Duration>,
    /// The wait for the driver to connect [default: six times --timeout]
    #[arg(long, value_name = "TIME", value_parser = target::duration, help_heading = "Limits")]
    startup_timeout: Option<Duration>,
    /// The size of one message, in bytes
    #[arg(long, value_name = "BYTES", default_value_t = Limits::default().max_message, value_parser = target::count, help_heading = "Limits")]
    max_message: usize,
    /// Drivers at a time
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = target::count, help_heading = "Limits")]
    jobs: usize,
    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    trace: TraceArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

fn port(text: &str) -> Result<u16, String> {
    let port = ["127.0.0.1:", "localhost:"].iter().find_map(|host| text.strip_prefix(host)).unwrap_or(text);
    port.parse().map_err(|_| "expected a port; the scripted server listens only on 127.0.0.1".to_owned())
}

pub async fn execute(args: ClientArgs, settings: Settings) -> Result<ExitCode, String> {
    let mut secrets = Secrets::default();
    for (name, value) in &settings.substituted {
        secrets.add(name, value);
    }
    secrets.add_environment();
    let mut scenarios = checks::client::scenarios();
    scenarios.extend(case::scenarios_from_paths(&args.cases, &scenarios).map_err(|error| error.to_string())?);
    let options = args.options(&mut secrets)?;
    let output = Output::prepare(&args.output, &args.gate)?;
    args.trace.start(Earlier::Replace, &secrets)?;
    let description = match &options.client {
        Client::Driver(command) => secrets.shell_words(&command.words()),
        Client::Host { .. } => "a host".to_owned(),
    };
    if let Some(message) = unmatched(&args.scenario, &scenarios, &options) {
        let mut report = Report::new(Kind::Client, Target { description, ..Target::default() });
        let next_step = "`mcp-conform list scenarios` shows the ids, and where each is played.".to_owned();
        report.set_untestable(Problem { message, next_step, stderr: String::new() });
        return Ok(output.finish(report, &secrets));
    }
    let (flags, command) = settings.typed_words(NOT_RERUN);
    let before = ["mcp-conform", "client"].map(str::to_owned).into_iter().chain(flags).collect();
    let presentation = Presentation {
        target: description,
        secrets: &secrets,
        rerun: (before, command),
        shows_values: args.output.evidence.show_values,
    };
    let progress = args.listen.is_none().then(Progress::start);
    let show = |text: &str| match &progress {
        Some(progress) => progress.show(text),
        None => output::print_to_stderr(&format!(
            "Give the host this {}, and use its tools. The verdict comes when it disconnects, or on Ctrl-C.\n{text}\n",
            if options.transport == Transport::Stdio { "command" } else { "URL" }
        )),
    };
    let report = client::run(&scenarios, &options, &presentation, &show, &interrupt::token()).await;
    drop(progress);
    Ok(output.finish(report, &secrets))
}

impl ClientArgs {
    fn options(&self, secrets: &mut Secrets) -> Result<Options, String> {
        let client = match (self.listen, self.command.split_first()) {
            (Some(port), _) => Client::Host { port },
            (None, Some((program, args))) => {
                let command = Command {
                    program: program.clone(),
                    args: args.to_vec(),
                    env: Vec::new(),
                    cwd: self.cwd.clone(),
                };
                Client::Driver(target::with_env(command, &self.env, secrets)?)
            }
            (None, None) => {
                return Err("no client is named: give its driver's command after `--`, or --listen\n\n  mcp-conform client -- node driver.js".to_owned());
            }
        };
        if self.transport == Some(Transport::Ws) {
            return Err("the scripted server speaks http, stdio and sse, not ws".to_owned());
        }
        let is_chosen = |known: &Revision| match self.revisions.wanted() {
            Revisions::All => true,
            Revisions::Newest => [Revision::NEWEST_LEGACY, Revision::NEWEST].contains(known),
            Revisions::Named(named) => named.contains(known),
        };
        let timeout = self.timeout.unwrap_or(self.listen.map_or(Limits::default().timeout, |_| HOST_TIMEOUT));
        let startup_timeout = self.startup_timeout.unwrap_or(timeout * STARTUP_TIMEOUTS);
        Ok(Options {
            client,
            transport: self.transport.unwrap_or(Transport::Http),
            revisions: Revision::ALL.into_iter().filter(is_chosen).collect(),
            only: runner::globs("--scenario", &self.scenario)?,
            skipped: runner::globs("--skip", &self.skip)?,
            jobs: self.jobs,
            limits: Limits { timeout, startup_timeout, max_message: self.max_message },
        })
    }
}

/// A pattern that matches no scenario is a typo that must not pass for a clean run.
fn unmatched(patterns: &[String], scenarios: &[Case], options: &Options) -> Option<String> {
    let matched: Vec<usize> =
        scenarios.iter().flat_map(|scenario| options.only.matches(&scenario.id)).collect();
    match (0..patterns.len()).find(|index| !matched.contains(index)) {
        Some(index) => Some(format!("--scenario {} matches no scenario", patterns[index])),
        None => options
            .plays(scenarios)
            .is_empty()
            .then(|| "no selected scenario is played in these revisions on this transport".to_owned()),
    }
}
