//! `mcp-conform init`.

use std::{env, fs::File, io::Write, path::Path, process::ExitCode};

use clap::Args;

use super::{
    each_target::RevisionArgs,
    interrupt, one_target, output,
    progress::Progress,
    settings::{DEFAULT_FILE, Settings},
    target::TargetArgs,
    trace::TraceArgs,
};
use crate::{
    modes::init::{self, Draft, flags::Flags},
    redact::text,
    runner::Options,
    trace::Earlier,
    transport,
};

const EXAMPLES: &str = "\
Examples:
  mcp-conform init -- node server.js
  mcp-conform init --url https://example.com/mcp -H \"Authorization: Bearer $TOKEN\"
  mcp-conform init --config .mcp.json --server files

It calls no tool, and overwrites nothing. From then on `mcp-conform run` needs no flags.";

/// Flags that are about this command alone.
const NOT_KEPT: [&str; 2] = ["trace", "no-settings"];

#[derive(Args, Debug)]
#[command(after_help = EXAMPLES, mut_args = reword)]
pub struct InitArgs {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    revisions: RevisionArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

fn reword(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "settings" | "no_settings" => flag.hide(true),
        "server" => flag.help("The entry of --config to write settings for"),
        _ => flag,
    }
}

pub async fn execute(args: InitArgs, settings: Settings) -> Result<ExitCode, String> {
    if settings.typed_flags().any(|flag| flag == "settings") {
        return Err(format!(
            "init takes no --settings: it writes ./{DEFAULT_FILE} from the flags that it is given"
        ));
    }
    if Path::new(DEFAULT_FILE).symlink_metadata().is_ok() {
        return Err(format!("{DEFAULT_FILE} exists, and is left as it is; move it away to get a new one"));
    }
    let mut options = Options { revisions: args.revisions.wanted(), ..args.target.options(&settings, &[])? };
    let (endpoint, secrets) = one_target::resolve(&args.target, &settings, &mut options)?;
    args.trace.start(Earlier::Replace, &secrets)?;
    let (typed, command) = settings.typed();
    let kept = typed.iter().filter(|(flag, _)| !NOT_KEPT.contains(&flag.as_str()));
    let kept: Vec<_> = kept.map(|(flag, value)| (flag.as_str(), value.as_deref())).collect();
    let flags = Flags::new(&kept, command, &secrets);

    let (progress, interrupted) = (Progress::start(), interrupt::token());
    let show = |activity: &str| progress.show(activity);
    let drafted =
        interrupted.run_until_cancelled(init::draft(endpoint, &flags, &options, &secrets, &show)).await;
    transport::finish_closing_sessions().await;
    drop(progress);
    let draft = match drafted {
        Some(Ok(draft)) => draft,
        Some(Err(problem)) => {
            one_target::print_problem(&problem, &secrets);
            return Ok(output::UNTESTABLE.into());
        }
        None => return Ok(output::INTERRUPTED.into()),
    };
    if let Some(problem) = &draft.failure {
        one_target::print_problem(problem, &secrets);
        output::print_to_stderr(&format!("{DEFAULT_FILE} was not written, since it would lack tools.\n"));
        return Ok(output::GATE_FAILED.into());
    }
    File::create_new(DEFAULT_FILE)
        .and_then(|mut file| file.write_all(draft.text.as_bytes()))
        .map_err(|error| format!("cannot write {DEFAULT_FILE}: {error}"))?;
    output::print(&summary(&draft, &flags)).map(|()| ExitCode::SUCCESS)
}

fn summary(draft: &Draft, flags: &Flags) -> String {
    let tools = text::counted(draft.called + draft.not_called, "tool");
    let mut lines =
        vec![format!("Wrote {DEFAULT_FILE}. The server lists {tools}, and a run calls {}.", draft.called)];
    if draft.not_called > 0 {
        lines.push(
            "The others have a line each in the file, which allows the tool once you turn it on.".to_owned(),
        );
    }
    let unset: Vec<&str> =
        flags.variables.iter().map(String::as_str).filter(|name| env::var_os(name).is_none()).collect();
    if unset.is_empty() {
        lines.push("Next: mcp-conform run".to_owned());
    } else {
        lines.push(
            "A value that may be secret is left out of the file, which names a variable in its place."
                .to_owned(),
        );
        let setting = if cfg!(windows) {
            format!("$env:{}='…'", unset.join("='…'; $env:"))
        } else {
            format!("export {}=…", unset.join("=… "))
        };
        lines.push(format!("Next: {setting}, then mcp-conform run"));
    }
    lines.join("\n") + "\n"
}
