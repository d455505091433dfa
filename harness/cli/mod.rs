//! The command line.

mod bench;
mod call;
mod catalogue;
mod client;
mod credentials;
mod each_target;
mod fuzz;
mod hosts;
mod init;
mod interrupt;
mod login;
mod one_target;
mod output;
mod progress;
mod record;
mod report;
mod request;
mod run;
mod settings;
mod target;
mod trace;
mod usage;

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    process::ExitCode,
};

pub use bench::open_bench_session;
use clap::{CommandFactory, Parser, Subcommand};

use crate::{os, reference, transport};

const EXAMPLES: &str = "\
Examples:
  mcp-conform run --demo                  see a run, on the bundled server
  mcp-conform run -- node server.js       test a stdio server
  mcp-conform run --url http://127.0.0.1:8080/mcp
  mcp-conform init -- node server.js      write settings, in which you allow its tools

Exit codes: 0 passed, 1 failed, 2 bad usage or a bad file, 3 could not be tested, 130 interrupted.";

/// Tests Model Context Protocol implementations against the specification.
#[derive(Parser)]
#[command(name = "mcp-conform", version, after_help = EXAMPLES, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run conformance cases against a server
    Run(Box<run::RunArgs>),
    /// Send one request and print its result, or list what a server offers
    Call(Box<call::CallArgs>),
    /// Write a commented mcp-conform.toml from what a server lists
    Init(Box<init::InitArgs>),
    /// Search for framing bugs, and shrink each to a case that replays
    Fuzz(Box<fuzz::FuzzArgs>),
    /// Measure a server's throughput and latency
    Bench(Box<bench::BenchArgs>),
    /// Stand between a real client and server, judge both, and save the conversation as a case
    Record(Box<record::RecordArgs>),
    /// Play conformance scenarios to a client
    Client(Box<client::ClientArgs>),
    /// The bundled reference client, a driver for `client`
    #[command(hide = true)]
    ReferenceClient(crate::reference_client::DriverArgs),
    /// What a stdio client starts as its server under `client`
    #[command(hide = true)]
    ClientRelay { socket: std::path::PathBuf, max_message: usize },
    /// Render, compare or merge saved JSON reports
    Report(report::ReportArgs),
    /// List cases, requirements and coverage
    List(catalogue::ListArgs),
    /// Show one requirement: its rule, link, checks and usual fix
    Explain(catalogue::ExplainArgs),
    /// Start the bundled reference server
    #[command(
        after_help = "Examples:\n  mcp-conform serve --transport http --port 8080\n  mcp-conform run -- mcp-conform serve --fault banner-on-stdout"
    )]
    Serve(reference::ServeArgs),
    /// Sign in to a server behind OAuth, for the other commands to use
    Login(Box<login::LoginArgs>),
    /// Print a script that completes commands and flags in a shell
    #[command(
        after_help = "Examples:\n  source <(mcp-conform completions bash)\n  mcp-conform completions fish > ~/.config/fish/completions/mcp-conform.fish"
    )]
    Completions { shell: clap_complete::Shell },
}

/// Runs the `mcp-conform` command with the process's arguments.
pub fn main() -> ExitCode {
    let outcome = settings::parse::<Cli>().and_then(|(cli, settings)| {
        // A recording ends as its server does.
        let is_recording = matches!(cli.command, Command::Record(_));
        let code = execute(cli.command, settings)?;
        let lacks_trace = code == ExitCode::SUCCESS && crate::trace::is_incomplete() && !is_recording;
        Ok(if lacks_trace { output::BAD_USAGE.into() } else { code })
    });
    outcome.unwrap_or_else(|message| {
        output::print_error(&message);
        ExitCode::from(output::BAD_USAGE)
    })
}

#[cfg(any(fuzzing, test))]
pub(crate) fn grammar() -> clap::Command {
    <Cli as clap::CommandFactory>::command()
}

/// An error is bad usage, or a bad file of the user's.
fn execute(command: Command, settings: settings::Settings) -> Result<ExitCode, String> {
    match command {
        Command::Run(args) => block_on(run::execute(*args, settings))?,
        Command::Call(args) => block_on(call::execute(*args, settings))?,
        Command::Init(args) => block_on(init::execute(*args, settings))?,
        Command::Fuzz(args) => block_on(fuzz::execute(*args, settings))?,
        Command::Bench(args) => block_on(bench::execute(*args, settings))?,
        Command::Record(args) => block_on(record::execute(*args, settings))?,
        Command::Client(args) => block_on(client::execute(*args, settings))?,
        Command::ClientRelay { socket, max_message } => {
            block_on(crate::peer::server::relay::relay(&socket, max_message))?
                .map(|()| ExitCode::SUCCESS)
                .map_err(|error| format!("`mcp-conform client` is no longer waiting: {error}"))
        }
        Command::ReferenceClient(args) => crate::reference_client::drive(&args),
        Command::Report(args) => Ok(report::execute(args)),
        Command::List(args) => catalogue::list(&args),
        Command::Explain(args) => catalogue::explain(&args),
        Command::Serve(args) => block_on(reference::serve(args)),
        Command::Login(args) => block_on(login::execute(*args, settings))?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "mcp-conform", &mut script);
            output::print(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
        }
    }
}

fn block_on<T>(task: impl Future<Output = T>) -> Result<T, String> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .max_blocking_threads(os::MAX_BLOCKING_THREADS)
        .enable_all()
        .build();
    let runtime = runtime.map_err(|error| format!("cannot start: {error}"))?;
    let result = catch_unwind(AssertUnwindSafe(|| runtime.block_on(task)));
    os::stop_all();
    transport::finish_renewals();
    // A thread that is blocked on stdin must not keep the process alive.
    runtime.shutdown_background();
    Ok(result.unwrap_or_else(|panic| resume_unwind(panic)))
}
