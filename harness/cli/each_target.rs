//! Runs a mode against each server that the target flags name, and ends with one report on all.

use std::process::ExitCode;

use clap::Args;
use tokio_util::sync::CancellationToken;

use super::{
    interrupt,
    output::{GateArgs, Output, OutputArgs},
    progress::Progress,
    settings::Settings,
    target::TargetArgs,
    trace::TraceArgs,
};
use crate::{
    config::ToolFilter,
    report::model::{Kind, Problem, Report, Target},
    results::Presentation,
    runner::Revisions,
    spec::Revision,
    trace::Earlier,
    transport::{self, Endpoint},
};

#[derive(Args, Debug)]
pub struct RevisionArgs {
    /// A revision to test, or `all` [default: the newest of each era]
    #[arg(long, value_name = "REV", value_parser = revision, value_delimiter = ',', help_heading = "Target")]
    revision: Vec<Choice>,
}

/// `None` is `all`.
#[derive(Clone, Copy, Debug)]
struct Choice(Option<Revision>);

fn revision(text: &str) -> Result<Choice, String> {
    if text.eq_ignore_ascii_case("all") {
        Ok(Choice(None))
    } else {
        text.parse().map(|revision| Choice(Some(revision)))
    }
}

impl RevisionArgs {
    pub fn wanted(&self) -> Revisions {
        match self.revision.iter().map(|choice| choice.0).collect::<Option<Vec<_>>>() {
            None => Revisions::All,
            Some(named) if named.is_empty() => Revisions::Newest,
            Some(named) => Revisions::Named(named),
        }
    }
}

pub struct Mode<'a> {
    pub kind: Kind,
    pub target: &'a TargetArgs,
    pub gate: &'a GateArgs,
    pub output: &'a OutputArgs,
    pub trace: &'a TraceArgs,
    pub settings: &'a Settings,
    /// Flags that a command which reruns one finding does without.
    pub not_rerun: &'a [&'a str],
}

/// One server's turn.
pub struct Turn<'a> {
    pub endpoint: Endpoint,
    /// Its name in a host's config file.
    pub name: Option<&'a str>,
    pub tool_filter: ToolFilter,
    pub presentation: Presentation<'a>,
    pub show: &'a (dyn Fn(&str) + Sync),
    pub interrupted: &'a CancellationToken,
}

impl Mode<'_> {
    pub async fn test_each(self, mut test: impl AsyncFnMut(Turn<'_>) -> Report) -> Result<ExitCode, String> {
        let (targets, secrets) = self.target.resolve(self.settings)?;
        let output = Output::prepare(self.output, self.gate)?;
        self.trace.start(Earlier::Replace, &secrets)?;
        let interrupted = interrupt::token();

        let progress = Progress::start();
        let mut reports = Vec::new();
        let mut left_out = Vec::new();
        for target in targets {
            let endpoint = match target.endpoint {
                Ok(endpoint) => endpoint,
                Err(why) if target.is_unusable => {
                    let problem = (why, "Fix the entry, or choose another with --server.");
                    let mut report = untestable(self.kind, target.description.clone(), problem);
                    report.target.server = target.name;
                    reports.push((target.description, report));
                    continue;
                }
                Err(why) => {
                    left_out.push(format!("The server `{}` was not tested: {why}.", target.description));
                    continue;
                }
            };
            let (mut flags, command) = self.settings.typed_words(&[self.not_rerun, &["trace"]].concat());
            flags.extend(target.name.iter().flat_map(|name| ["--server".to_owned(), name.clone()]));
            let before = ["mcp-conform", "run"].map(str::to_owned).into_iter().chain(flags).collect();
            let presentation = Presentation {
                target: target.description,
                secrets: &secrets,
                rerun: (before, command),
                shows_values: self.output.evidence.show_values,
            };
            let name = target.name.as_deref();
            let prefix = name.map(|name| format!("{name}: ")).unwrap_or_default();
            let show = &|activity: &str| progress.show(&format!("{prefix}{activity}"));
            let mut report = test(Turn {
                endpoint,
                name,
                tool_filter: target.tools,
                presentation,
                show,
                interrupted: &interrupted,
            })
            .await;
            transport::finish_closing_sessions().await;
            report.target.server.clone_from(&target.name);
            reports.push((target.name.unwrap_or_default(), report));
            if interrupted.is_cancelled() {
                break;
            }
        }
        drop(progress);

        let has_several = self.target.is_whole_config() && reports.len() + left_out.len() > 1;
        match reports.last_mut() {
            Some((_, last)) => last.notes.append(&mut left_out),
            None => {
                let problem =
                    (left_out.join(" "), "Name a server that has a command or a URL, and is not disabled.");
                return Ok(output.finish(untestable(self.kind, "no server".to_owned(), problem), &secrets));
            }
        }
        Ok(if has_several {
            output.finish_all(reports, &secrets)
        } else {
            output.finish(reports.remove(0).1, &secrets)
        })
    }
}

pub fn untestable(kind: Kind, description: String, (message, next_step): (String, &str)) -> Report {
    let mut report = Report::new(kind, Target { description, ..Target::default() });
    report.set_untestable(Problem { message, next_step: next_step.to_owned(), stderr: String::new() });
    report
}
