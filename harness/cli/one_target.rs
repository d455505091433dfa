//! What `call` and `init` share: they talk to one server, and make no report.

use super::{output, settings::Settings, target::TargetArgs};
use crate::{
    redact::{Secrets, text},
    report::{model::Problem, summary::STDERR_LINES},
    runner::Options,
    transport::Endpoint,
};

/// `options` gains the limits of the server's entry in a config file.
pub fn resolve(
    args: &TargetArgs,
    settings: &Settings,
    options: &mut Options,
) -> Result<(Endpoint, Secrets), String> {
    let (targets, secrets) = args.resolve(settings)?;
    let names: Vec<String> = targets.iter().filter_map(|target| target.name.clone()).collect();
    let Ok([target]) = <[_; 1]>::try_from(targets) else {
        return Err(format!("--server NAME picks one of the config file's servers: {}", names.join(", ")));
    };
    let endpoint =
        target.endpoint.map_err(|why| format!("`{}` cannot be reached: {why}", target.description))?;
    options.tool_filter = target.tools;
    Ok((endpoint, secrets))
}

pub fn print_note(note: &str, secrets: &Secrets) {
    output::print_to_stderr(&format!("{}\n", text::inert(&secrets.mask(note))));
}

/// On stderr, with the end of the server's own.
pub fn print_problem(problem: &Problem, secrets: &Secrets) {
    let secrets = secrets.with_those_in([problem.message.as_bytes(), problem.stderr.as_bytes()]);
    let mut lines = vec![secrets.mask(&problem.message)];
    for (index, line) in text::tail(&secrets.mask(&problem.stderr), STDERR_LINES).iter().enumerate() {
        lines.push(format!("  {:<8}│ {line}", if index == 0 { "stderr" } else { "" }));
    }
    if !problem.next_step.is_empty() {
        lines.push(format!("  next    {}", secrets.mask(&problem.next_step)));
    }
    output::print_error(&lines.join("\n"));
}
