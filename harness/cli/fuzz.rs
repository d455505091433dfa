//! `mcp-conform fuzz`.

use std::{process::ExitCode, time::Duration};

use clap::Args;

use super::{
    each_target::{Mode, RevisionArgs, Turn},
    output::{self, GateArgs, OutputArgs},
    settings::Settings,
    target::{self, TargetArgs},
    trace::TraceArgs,
};
use crate::{
    modes::fuzz::{self, Budget},
    report::model::Kind,
    runner,
    spec::Level,
};

const EXAMPLES: &str = "\
Examples:
  mcp-conform fuzz --out fuzz-report -- node server.js
  mcp-conform fuzz --seed 7 --runs 2000 --url http://127.0.0.1:8080/mcp -- ./server --port 8080
  mcp-conform fuzz --fail-fast -- mcp-conform serve --fault decodes-each-read
  mcp-conform run --cases fuzz-report/cases -- node server.js";

const DEFAULT_DURATION: Duration = Duration::from_secs(30);
const FAIL_ON_HELP: &str = "The lowest level of finding that fails the run [default: should]";
const NOT_RERUN: &[&str] = &[
    "seed",
    "duration",
    "runs",
    "fail-fast",
    "revision",
    "json",
    "out",
    "baseline",
    "update-baseline",
    "server",
];

#[derive(Args, Debug)]
#[command(after_help = EXAMPLES, mut_arg("fail_on", |flag| flag.help(FAIL_ON_HELP)))]
pub struct FuzzArgs {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    revisions: RevisionArgs,
    /// The same seed gives the same inputs [default: a random one, which is printed]
    #[arg(long, value_name = "N", help_heading = "Search")]
    seed: Option<u64>,
    /// How long to search [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = target::duration, help_heading = "Search")]
    duration: Option<Duration>,
    /// How many inputs to try, in place of a duration
    #[arg(long, value_name = "N", value_parser = target::count, conflicts_with = "duration", help_heading = "Search")]
    runs: Option<usize>,
    /// Stop at the first finding
    #[arg(long, help_heading = "Search")]
    fail_fast: bool,
    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

pub async fn execute(args: FuzzArgs, settings: Settings) -> Result<ExitCode, String> {
    let inventory = runner::Options {
        revisions: args.revisions.wanted(),
        jobs: Some(1),
        max_items: usize::MAX,
        ..args.target.options(&settings, &[])?
    };
    let budget = match args.runs {
        Some(runs) => Budget::Runs(runs as u64),
        None => Budget::Time(args.duration.unwrap_or(DEFAULT_DURATION)),
    };
    let seed = args.seed.unwrap_or_else(|| uuid::Uuid::new_v4().as_fields().0.into());
    // Dying of invalid input breaks no MUST, and is just what a fuzzer is run to find.
    let gate = GateArgs { fail_on: args.gate.fail_on.or(Some(Level::Should)), ..args.gate };
    let mode = Mode {
        kind: Kind::Fuzz,
        target: &args.target,
        gate: &gate,
        output: &args.output,
        trace: &args.trace,
        settings: &settings,
        not_rerun: NOT_RERUN,
    };
    // Said at once, so that a job that is killed still leaves its seed behind.
    output::print_to_stderr(&format!("Fuzzing with --seed {seed}\n"));
    mode.test_each(async |turn: Turn| {
        let mut folder = args.output.out.as_ref().map(|out| out.join("cases"));
        if args.target.is_whole_config()
            && let (Some(folder), Some(name)) = (&mut folder, turn.name)
        {
            folder.push(name.replace(|it: char| !it.is_alphanumeric(), "-"));
        }
        let options = fuzz::Options {
            inventory: runner::Options { tool_filter: turn.tool_filter.clone(), ..inventory.clone() },
            seed,
            budget,
            stops_at_first: args.fail_fast,
            folder,
        };
        fuzz::fuzz(turn.endpoint, &options, &turn.presentation, turn.show, turn.interrupted.cancelled()).await
    })
    .await
}
