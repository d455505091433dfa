//! `mcp-conform call`.

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use clap::Args;
use serde_json::{Value, json};

use super::{
    each_target::RevisionArgs, interrupt, one_target, output, progress::Progress, request::json_object,
    settings::Settings, target::TargetArgs, trace::TraceArgs,
};
use crate::{
    modes::call::{self, Cause, Outcome, Request, offer},
    peer::client::named_request,
    redact::{Secrets, text},
    runner::{self, Options},
    trace::Earlier,
    transport,
};

const EXAMPLES: &str = "\
Examples:
  mcp-conform call -- node server.js                 lists what the server offers
  mcp-conform call --tool search --args '{\"query\":\"tokio\"}' -- node server.js
  mcp-conform call --method resources/read --params '{\"uri\":\"note://1\"}' --url http://127.0.0.1:8080/mcp

The result is JSON on stdout. Exit codes: 0 it succeeded, 1 it failed or got no answer, 2 bad usage or a tool
that is not listed, 3 the server is out of reach, 130 interrupted.";

#[derive(Args, Debug)]
#[command(after_help = EXAMPLES, mut_args = reword)]
pub struct CallArgs {
    /// The tool to call; naming it allows that [default: list what the server offers]
    #[arg(long, value_name = "NAME", conflicts_with = "method", help_heading = "Request")]
    tool: Option<String>,
    /// The tool's arguments [default: those in the settings, or invented ones for a read-only tool]
    #[arg(long, value_name = "JSON", value_parser = json_object, conflicts_with = "method", help_heading = "Request")]
    args: Option<Value>,
    /// Another method to send, such as resources/read
    #[arg(long, value_name = "M", help_heading = "Request")]
    method: Option<String>,
    /// The method's params
    #[arg(long, value_name = "JSON", value_parser = json_object, conflicts_with = "tool", help_heading = "Request")]
    params: Option<Value>,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    revisions: RevisionArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

fn reword(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "call_tools" | "allow_tool" => flag.hide(true),
        "timeout" => flag.default_value("60s"),
        "revision" => flag.help("The revision to speak [default: the newest that the server does]"),
        "server" => flag.help("The entry of --config to call"),
        "demo" => flag.help("Call the bundled reference server"),
        _ => flag,
    }
}

pub async fn execute(args: CallArgs, settings: Settings) -> Result<ExitCode, String> {
    let request = args.request()?;
    let named = Vec::from_iter(request.as_ref().and_then(Request::tool).map(runner::exactly));
    let mut options =
        Options { revisions: args.revisions.wanted(), ..args.target.options(&settings, &named)? };
    let (endpoint, mut secrets) = one_target::resolve(&args.target, &settings, &mut options)?;
    for given in args.args.iter().chain(&args.params) {
        secrets.add_those_within(&given.to_string());
    }
    args.trace.start(Earlier::Replace, &secrets)?;

    let (progress, interrupted) = (Progress::start(), interrupt::token());
    let show = |activity: &str| progress.show(activity);
    let Outcome { result, notes, failure } =
        call::call(endpoint, request.as_ref(), &options, &show, &interrupted).await;
    transport::finish_closing_sessions().await;
    drop(progress);

    let sent = result.as_ref().map(Value::to_string).unwrap_or_default();
    let secrets = secrets.with_those_in([sent.as_bytes()]);
    for note in &notes {
        one_target::print_note(note, &secrets);
    }
    if let Some(result) = &result {
        print_result(result, request.is_none(), &secrets)?;
    }
    let Some(failure) = failure else { return Ok(ExitCode::SUCCESS) };
    one_target::print_problem(&failure.problem, &secrets);
    Ok(ExitCode::from(match failure.cause {
        Cause::Failed => output::GATE_FAILED,
        Cause::BadUsage => output::BAD_USAGE,
        Cause::Unreachable => output::UNTESTABLE,
        Cause::Interrupted => output::INTERRUPTED,
    }))
}

fn print_result(result: &Value, is_offer: bool, secrets: &Secrets) -> Result<(), String> {
    let masked = secrets.mask_json(result);
    if is_offer && io::stdout().is_terminal() {
        let next =
            "--tool NAME --args JSON calls a tool. Through a pipe, this list is JSON with every schema.";
        return output::print(&format!("{}\n{next}\n", offer::table(&masked)));
    }
    output::print(&text::inert_json(&format!("{masked:#}\n")))?;
    if masked != *result {
        output::print_to_stderr("Each secret in the result is shown as a variable, such as $API_KEY.\n");
    }
    Ok(())
}

impl CallArgs {
    fn request(&self) -> Result<Option<Request>, String> {
        match (&self.tool, &self.method) {
            (Some(name), _) => {
                named_request::check("tools/call", &json!({"name": name}))?;
                Ok(Some(Request::Tool { name: name.clone(), arguments: self.args.clone() }))
            }
            (_, Some(method)) => {
                let params = self.params.clone().unwrap_or_default();
                named_request::check(method, &params)?;
                Ok(Some(Request::Method { method: method.clone(), params }))
            }
            _ if self.args.is_some() => Err("--args needs --tool NAME".to_owned()),
            _ if self.params.is_some() => Err("--params needs --method M".to_owned()),
            _ => Ok(None),
        }
    }
}
