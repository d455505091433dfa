//! `mcp-conform bench`.

use std::{
    path::PathBuf,
    process::ExitCode,
    time::{Duration, SystemTime},
};

use clap::{Args, FromArgMatches};
use serde_json::Value;

use super::{
    each_target::{Mode, Turn},
    output::{GateArgs, OutputArgs},
    request::json_object,
    settings::Settings,
    target::TargetArgs,
    trace::TraceArgs,
};
use crate::{
    config::time,
    modes::bench::{
        self, Earlier,
        bench_session::BenchSession,
        plan::{self, MAX_CONCURRENCY, MAX_SESSIONS, Plan, Request, Shard},
        scenario::{self, Scenario, ScenarioStage},
        vary,
    },
    redact,
    report::{
        bench::{Stage, Threshold, comparison},
        document::Document,
        gate,
        model::Kind,
    },
    runner::{self, Options, Revisions},
    spec::Revision,
};

const EXAMPLES: &str = "\
Examples:
  mcp-conform bench -- node server.js
  mcp-conform bench --tool search --args '{\"query\":\"tokio\"}' --concurrency 64 -- ./server
  mcp-conform bench --url http://127.0.0.1:8080/mcp --rate 500 --threshold 'p99<50ms' --threshold 'error_rate<1%'
  mcp-conform bench --url http://127.0.0.1:8080/mcp --search --threshold 'p99<50ms'
  mcp-conform bench --scenario flows.yaml --out report -- ./server
  mcp-conform bench --scenario flows.yaml --against main/report.json -- ./server";

const NOT_RERUN: &[&str] = &["json", "out", "baseline", "update-baseline", "start-at", "server"];
const DURATION: Duration = Duration::from_secs(10);
const SEARCH_STEP: Duration = Duration::from_secs(3);
const WARMUP: Duration = Duration::from_secs(1);
const FIRST_SEARCH_RATE: f64 = 100.0;
/// The most requests in flight under a rate, unless the user says otherwise.
const OPEN_CONCURRENCY: usize = 1_000;
const MAX_THREADS: i64 = 256;

#[derive(Args, Debug)]
#[command(after_help = EXAMPLES)]
pub struct BenchArgs {
    #[command(flatten)]
    target: TargetArgs,

    /// The tool to call; naming it allows that [default: a harmless request, such as ping]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["method", "scenario"], help_heading = "Request")]
    tool: Option<String>,
    /// The tool's arguments; ${unique} in a string differs in every request [default: invented from its schema]
    #[arg(long, value_name = "JSON", value_parser = object, conflicts_with_all = ["method", "scenario"], help_heading = "Request")]
    args: Option<Value>,
    /// Another method to send, such as tools/list
    #[arg(long, value_name = "M", conflicts_with = "scenario", help_heading = "Request")]
    method: Option<String>,
    /// The method's params
    #[arg(long, value_name = "JSON", value_parser = object, conflicts_with_all = ["tool", "scenario"], help_heading = "Request")]
    params: Option<Value>,
    /// A YAML file with a weighted mix of requests or of flows, and stages; or a recording
    #[arg(long, value_name = "FILE", help_heading = "Request")]
    scenario: Option<PathBuf>,
    /// The revision to speak [default: the newest that the server does]
    #[arg(long, value_name = "REV", help_heading = "Request")]
    revision: Option<Revision>,

    /// The time that is measured [default: 10s; 3s for each step of a search]
    #[arg(long, value_name = "TIME", value_parser = time::duration, help_heading = "Load")]
    duration: Option<Duration>,
    /// Load before that, which is left out of the figures [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = time::duration_or_zero, help_heading = "Load")]
    warmup: Option<Duration>,
    /// Requests in flight, or users of flows; with --rate, the most that may be [default: 1; 1000 requests with --rate]
    #[arg(long, value_name = "N", value_parser = up_to(MAX_CONCURRENCY as i64), help_heading = "Load")]
    concurrency: Option<usize>,
    /// Requests or visits per second, sent whether or not earlier ones are answered
    #[arg(long, value_name = "R", value_parser = plan::rate, allow_negative_numbers = true, help_heading = "Load")]
    rate: Option<f64>,
    /// Sessions that share the load; on stdio, each is a process [default: one for each thread; 1 on stdio; one for each visit]
    #[arg(long, value_name = "N", value_parser = up_to(MAX_SESSIONS as i64), help_heading = "Load")]
    sessions: Option<usize>,
    /// Threads that make the load
    #[arg(long, value_name = "N", default_value = "1", value_parser = up_to(MAX_THREADS), help_heading = "Load")]
    threads: usize,
    /// Find the highest rate that keeps the thresholds, starting from --rate
    #[arg(long, conflicts_with = "shard", help_heading = "Load")]
    search: bool,
    /// Make part I of N of the rate and concurrency; `report merge` adds the reports
    #[arg(long, value_name = "I/N", value_parser = Shard::parse, help_heading = "Load")]
    shard: Option<Shard>,
    /// Wait until this UTC time, as in 2030-01-31T12:00:00Z, so that shards begin together
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_rfc3339_weak, conflicts_with = "search", help_heading = "Load")]
    start_at: Option<SystemTime>,

    /// A bound that the run must keep, such as 'p99<50ms', 'search.p99<20ms', 'error_rate<1%' or 'memory_growth<50MiB' [default: at most 1% errors]
    #[arg(long, value_name = "BOUND", value_delimiter = ',', help_heading = "Gate")]
    threshold: Vec<Threshold>,
    /// The JSON report of an earlier run of the same load; a figure that has regressed fails the run
    #[arg(long, value_name = "REPORT", conflicts_with = "shard", help_heading = "Gate")]
    against: Option<PathBuf>,
    /// How much worse a figure may be than in that run, beyond the noise of the two [default: 20%]
    #[arg(long, value_name = "SHARE", value_parser = comparison::tolerance, help_heading = "Gate")]
    tolerance: Option<f64>,
    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

fn up_to(most: i64) -> clap::builder::RangedI64ValueParser<usize> {
    (1..=most).into()
}

fn object(text: &str) -> Result<Value, String> {
    json_object(text).map(|object| vary::with_unique(&object))
}

pub async fn execute(args: BenchArgs, settings: Settings) -> Result<ExitCode, String> {
    let plan = args.plan()?;
    let options = args.options(&plan, &settings)?;
    let earlier = args.earlier(&plan)?;
    let environment = plan.flows.iter().flat_map(|flow| &flow.environment);
    if let Some((name, _)) = environment.clone().next() {
        args.target.check_one_server(&format!("the variable {name}, which a flow sends,"), &settings)?;
    }
    let sent = plan.all_requests().flat_map(|request| request.variants.clone());
    let params = Value::from_iter(sent.chain([plan.answers.clone().into()])).to_string();
    if redact::holds_secret(&params) {
        args.target.check_one_server("the secret in the requests", &settings)?;
    }
    let mode = Mode {
        kind: Kind::Bench,
        target: &args.target,
        gate: &args.gate,
        output: &args.output,
        trace: &args.trace,
        settings: &settings,
        not_rerun: NOT_RERUN,
    };
    mode.test_each(async |Turn { endpoint, tool_filter, mut presentation, show, interrupted, .. }| {
        let options = Options { tool_filter, ..options.clone() };
        presentation.secrets.clone().add_those_within(&params);
        for (name, value) in environment.clone() {
            presentation.secrets.clone().add(name, value.as_str().unwrap_or_default());
        }
        // No case can repeat what a load found.
        presentation.rerun.0.splice(..2, ["mcp-conform", "bench"].map(str::to_owned));
        bench::bench(endpoint, &plan, earlier.as_ref(), &options, &presentation, show, interrupted).await
    })
    .await
}

/// A session with the server that `words` name, as they would after `mcp-conform bench`.
pub async fn open_bench_session(words: &[String]) -> Result<BenchSession, String> {
    let command = BenchArgs::augment_args(clap::Command::new("bench").no_binary_name(true));
    let args = command.try_get_matches_from(words).and_then(|matches| BenchArgs::from_arg_matches(&matches));
    let (args, settings) = (args.map_err(|error| error.to_string())?, Settings::default());
    let plan = args.plan()?;
    let options = args.options(&plan, &settings)?;
    let target = args.target.resolve(&settings)?.0.into_iter().next().ok_or("no server is named")?;
    BenchSession::open(target.endpoint?, plan, &options).await
}

impl BenchArgs {
    fn plan(&self) -> Result<Plan, String> {
        let scenario = self.scenario.as_deref().map(scenario::load).transpose()?.unwrap_or_default();
        let shard = self.shard.unwrap_or(Shard::WHOLE);
        let sessions = self.sessions.or(scenario.sessions);
        let least_concurrency = sessions.unwrap_or(1) * shard.count;
        let stages = self.stages(&scenario, least_concurrency)?;
        let plan = Plan {
            requests: self.request()?.into_iter().chain(scenario.requests).collect(),
            flows: scenario.flows,
            answers: scenario.answers,
            listens: scenario.listens,
            warmup: self.warmup.or(scenario.warmup).unwrap_or(WARMUP),
            stages,
            sessions,
            threads: self.threads,
            shard,
            thresholds: [scenario.thresholds, self.threshold.clone()].concat(),
            is_search: self.search,
            start_at: self.start_at,
        };
        if plan.most_sessions() < sessions.unwrap_or(1) {
            return Err(format!(
                "the concurrency is shared out among all sessions and shards, so it must be at least {least_concurrency}"
            ));
        }
        self.threshold.iter().try_for_each(|threshold| plan.check_scope(threshold))?;
        if plan.is_search && plan.thresholds.iter().all(Threshold::is_on_throughput) {
            return Err("--search needs a --threshold on latency or errors, such as 'p99<50ms'".to_owned());
        }
        Ok(plan)
    }

    /// Refuses a report that is of no whole run, or of another load.
    fn earlier(&self, plan: &Plan) -> Result<Option<Earlier>, String> {
        let Some(path) = &self.against else {
            return self.tolerance.map_or(Ok(None), |_| Err("--tolerance needs --against REPORT".to_owned()));
        };
        // The folder of `--out` stands for its report.
        let path = &if path.is_dir() { path.join("report.json") } else { path.clone() };
        let refusal = |cause: &str| format!("cannot compare against {}: {cause}", path.display());
        let (Document::One(report), false) = (Document::load(path)?, self.target.is_whole_config()) else {
            return Err(refusal(
                "that takes the report of one server, and a run on one; name it with --server",
            ));
        };
        let bench = report.bench.as_ref().ok_or_else(|| refusal("it is no report of `bench`"))?;
        if !gate::is_complete(&report) {
            return Err(refusal("its run was not complete"));
        }
        if bench.search.is_some() != plan.is_search {
            return Err(refusal("only one of the two runs is a search"));
        }
        if let Some(difference) = bench.load.difference(&plan.load(), plan.is_search) {
            return Err(refusal(&format!(
                "the loads differ in {difference}. It was made with: {}",
                bench.load.rerun
            )));
        }
        let tolerance = self.tolerance.unwrap_or(comparison::DEFAULT_TOLERANCE);
        Ok(Some(Earlier { file: path.display().to_string(), report: *report, tolerance }))
    }

    fn request(&self) -> Result<Option<Request>, String> {
        let request = match (&self.tool, &self.method) {
            (Some(tool), _) => Request::of_tool(tool, self.args.clone()),
            (_, Some(method)) => Request::of_method(method, self.params.clone().unwrap_or_default()),
            _ if self.args.is_some() => return Err("--args needs --tool NAME".to_owned()),
            _ if self.params.is_some() => return Err("--params needs --method M".to_owned()),
            _ => return Ok(None),
        };
        request.check().map(|()| Some(request))
    }

    fn stages(&self, scenario: &Scenario, least_concurrency: usize) -> Result<Vec<Stage>, String> {
        let most_open = if scenario.flows.is_empty() { OPEN_CONCURRENCY } else { Stage::OPEN_USERS };
        let stage =
            |&ScenarioStage { duration, rate, concurrency, from_rate, from_concurrency }: &ScenarioStage| {
                let usual = least_concurrency.max(if rate.is_some() { most_open } else { 1 });
                let concurrency = concurrency.unwrap_or(usual);
                Stage { duration_s: duration.as_secs_f64(), rate, concurrency, from_rate, from_concurrency }
            };
        if scenario.stages.is_empty() {
            return Ok(vec![stage(&ScenarioStage {
                duration: self.duration.unwrap_or(if self.search { SEARCH_STEP } else { DURATION }),
                rate: self.rate.or(self.search.then_some(FIRST_SEARCH_RATE)),
                concurrency: self.concurrency,
                ..ScenarioStage::default()
            })]);
        }
        let flags = [
            ("--duration", self.duration.is_some()),
            ("--rate", self.rate.is_some()),
            ("--concurrency", self.concurrency.is_some()),
            ("--search", self.search),
        ];
        match flags.into_iter().find(|(_, is_given)| *is_given) {
            Some((flag, _)) => Err(format!("{flag} cannot be used with a scenario that has `stages`")),
            None => Ok(scenario.stages.iter().map(stage).collect()),
        }
    }

    fn options(&self, plan: &Plan, settings: &Settings) -> Result<Options, String> {
        let named =
            plan.named_tools().chain(settings.allowed_tools.iter().map(String::as_str)).map(runner::exactly);
        Ok(Options {
            revisions: self.revision.map_or(Revisions::Newest, |revision| Revisions::Named(vec![revision])),
            ..self.target.options(settings, &Vec::from_iter(named))?
        })
    }
}
