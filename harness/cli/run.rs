//! `mcp-conform run`.

use std::{path::PathBuf, process::ExitCode};

use clap::Args;

use super::{
    credentials::ProbeTokenArgs,
    each_target::{Mode, RevisionArgs, Turn},
    output::{GateArgs, OutputArgs},
    settings::Settings,
    target::{self, TargetArgs},
    trace::TraceArgs,
};
use crate::{
    case, checks,
    contract::ContractFile,
    golden,
    hosts::Host,
    modes::run::{self, Expectations, HostOptions},
    report::model::Kind,
    results,
    runner::{self, Options, Selection},
};

const EXAMPLES: &str = "\
Examples:
  mcp-conform run -- node server.js
  mcp-conform run --url http://127.0.0.1:8080/mcp -- ./server --port 8080
  mcp-conform run --url https://example.com/mcp -H \"Authorization: Bearer $TOKEN\"
  mcp-conform run --config .mcp.json --server files
  mcp-conform run --host claude-code --host cursor -- node server.js
  mcp-conform run --revision all --baseline known.toml --out report -- ./server";

const OFFICIAL_TOOLS: [&str; 8] = [
    "test_*",
    "json_schema_2020_12_tool",
    "greet",
    "slow_compute",
    "failing_job",
    "protocol_error_job",
    "confirm_delete",
    "multi_input",
];

/// Flags that a command which reruns one finding does without.
const NOT_RERUN: &[&str] = &[
    "case",
    "skip",
    "revision",
    "json",
    "out",
    "baseline",
    "update-baseline",
    "update-contract",
    "server",
    "bless",
];

#[derive(Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct RunArgs {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    revisions: RevisionArgs,
    /// Play only the cases whose ids match
    #[arg(long, value_name = "GLOB", help_heading = "Cases")]
    case: Vec<String>,
    /// Leave out the cases whose ids match
    #[arg(long, value_name = "GLOB", help_heading = "Cases")]
    skip: Vec<String>,
    /// A folder of your own cases, or one file, played beside the built-in ones
    #[arg(long, value_name = "DIR", help_heading = "Cases")]
    cases: Vec<PathBuf>,
    /// Where the server's answers differ from your cases, rewrite the cases
    #[arg(long, help_heading = "Cases")]
    bless: bool,
    /// The server has the official conformance suite's test tools: call them, and check what each does
    #[arg(long, help_heading = "Tools")]
    official_tools: bool,
    /// Connections at a time [default: 4 on stdio, 16 behind a URL that is far away, else 1; 1 when tools are allowed]
    #[arg(long, value_name = "N", value_parser = target::count, help_heading = "Limits")]
    jobs: Option<usize>,
    /// The most tools, prompts or resources that get the deeper checks; each is tried once in any case
    #[arg(long, value_name = "N", default_value_t = runner::DEFAULT_MAX_ITEMS, value_parser = target::count, help_heading = "Limits")]
    max_items: usize,
    /// The most pages that are read of one list
    #[arg(long, value_name = "N", default_value_t = runner::DEFAULT_MAX_PAGES, value_parser = target::count, help_heading = "Limits")]
    max_pages: usize,
    /// Write what `fixtures/real/bare/generate.py` keeps of an SDK to FILE
    #[arg(long, value_name = "FILE", hide = true)]
    wire_profile: Option<PathBuf>,
    #[command(flatten)]
    probe_tokens: ProbeTokenArgs,
    #[command(flatten)]
    gate: GateArgs,
    /// A host that must accept the server, such as claude-code or cursor; `mcp-conform list hosts` names them
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = "Gate")]
    host: Vec<Host>,
    /// The most tokens that the tools' definitions may cost a model, as estimated
    #[arg(long, value_name = "TOKENS", value_parser = target::count, help_heading = "Gate")]
    token_budget: Option<usize>,
    /// What the server offered before; a change that breaks its callers fails the run
    #[arg(long, value_name = "FILE", help_heading = "Gate")]
    contract: Option<PathBuf>,
    /// Write what the server offers to the contract, creating it if need be
    #[arg(long, help_heading = "Gate")]
    update_contract: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

pub async fn execute(args: RunArgs, settings: Settings) -> Result<ExitCode, String> {
    let mut cases = checks::server::cases();
    cases.extend(case::from_paths(&args.cases, &cases).map_err(|error| error.to_string())?);
    let options = args.options(&settings)?;
    if args.bless && args.cases.is_empty() {
        return Err("--bless needs --cases DIR: it rewrites your own cases".to_owned());
    }
    if args.bless && args.target.is_whole_config() {
        return Err("--bless takes one server's answers; name it with --server".to_owned());
    }
    if args.probe_tokens.given().next().is_some() && args.target.is_whole_config() {
        return Err(
            "the tokens that test the protection are for one server; name it with --server".to_owned()
        );
    }
    let users = cases.iter().filter(|case| case.is_users() && options.selection.includes(case));
    if let Some(name) = users.flat_map(|case| case.environment()).next() {
        args.target.check_one_server(&format!("the variable {name}, which a case sends,"), &settings)?;
    }
    let token_budget = args.token_budget.map(|budget| budget as u64);
    let hosts = HostOptions { gated: args.host.clone(), token_budget, server_name: None };
    let mut expectations = Expectations { contract: args.contract_file()?, hosts };
    let mode = Mode {
        kind: Kind::Run,
        target: &args.target,
        gate: &args.gate,
        output: &args.output,
        trace: &args.trace,
        settings: &settings,
        not_rerun: NOT_RERUN,
    };
    mode.test_each(async |Turn { endpoint, name, tool_filter, presentation, show, interrupted }: Turn| {
        let options = Options { tool_filter, ..options.clone() };
        expectations.hosts.server_name = name.map(str::to_owned);
        args.probe_tokens.given().for_each(|(name, token)| presentation.secrets.clone().add(&name, &token));
        for case in cases.iter_mut() {
            golden::prepare(case, presentation.secrets, args.bless);
        }
        let mut report =
            run::run(endpoint, &cases, &options, &expectations, &presentation, show, interrupted.cancelled())
                .await;
        if let Some(path) = &args.wire_profile {
            let profile = presentation.secrets.mask(&results::wire_profile(&report).to_string());
            if let Err(error) = std::fs::write(path, profile) {
                report.notes.push(format!("Cannot write {}: {error}.", path.display()));
            }
        }
        if args.bless {
            golden::bless_all(&cases, &mut report);
        }
        report
    })
    .await
}

impl RunArgs {
    fn contract_file(&self) -> Result<Option<ContractFile>, String> {
        match &self.contract {
            None if self.update_contract => Err("--update-contract needs --contract FILE".to_owned()),
            None => Ok(None),
            Some(_) if self.target.is_whole_config() => {
                Err("a contract is one server's; name it with --server".to_owned())
            }
            Some(path) => ContractFile::open(path, self.update_contract).map(Some),
        }
    }

    fn options(&self, settings: &Settings) -> Result<Options, String> {
        let mut selection = Selection::new(&self.case, &self.skip)?;
        selection.has_official_tools = self.official_tools;
        let mut allowed = Vec::from_iter(settings.allowed_tools.iter().map(|name| runner::exactly(name)));
        if self.official_tools {
            allowed.extend(OFFICIAL_TOOLS.map(str::to_owned));
        }
        Ok(Options {
            revisions: self.revisions.wanted(),
            selection,
            jobs: self.jobs,
            max_items: self.max_items,
            max_pages: self.max_pages,
            probe_tokens: self.probe_tokens.tokens(&self.case)?,
            ..self.target.options(settings, &allowed)?
        })
    }
}
