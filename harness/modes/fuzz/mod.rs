//! The `fuzz` mode. Each generated input is written as a case and played by the ordinary player, so
//! what it finds replays under `run --cases` by the same code.

mod campaign;
mod causes;
mod executor;
mod input;
mod material;
mod options;
mod reproducer;
mod script;
mod shrink;
mod strategies;
mod surface;
mod triage;

use std::{collections::BTreeSet, sync::Arc};

use tokio::time::Instant;

use crate::{
    discover, golden,
    inventory::Inventory,
    report::model::{Finding, Kind, Problem, Report, Target, ToolUse},
    results::{Occurrence, Presentation},
    transport::Endpoint,
};
use campaign::Campaign;
use causes::{Cause, Failure};
pub use options::{Budget, Options};
use script::Pace;
use triage::Triage;

const MAX_SLUG_LENGTH: usize = 48;

/// `presentation.rerun` is a `run` command. `interrupt` ends the search early, with what it has found.
pub async fn fuzz(
    endpoint: Endpoint,
    options: &Options,
    presentation: &Presentation<'_>,
    progress: &(dyn Fn(&str) + Sync),
    interrupt: impl Future<Output = ()>,
) -> Report {
    let began = Instant::now();
    let mut report =
        Report::new(Kind::Fuzz, Target { description: presentation.target.clone(), ..Target::default() });
    (report.seed, report.executions) = (Some(options.seed), Some(0));
    let mut interrupt = std::pin::pin!(interrupt);
    let discovered = tokio::select! {
        discovered = discover::take_inventory(endpoint, &options.inventory, presentation, progress, &mut report) => Some(discovered),
        () = &mut interrupt => None,
    };
    report.interrupted = discovered.is_none();
    if let Some((setup, inventories)) = discovered.flatten() {
        let mut campaign = Campaign::new(setup, options, progress);
        report.interrupted = tokio::select! {
            () = campaign.run(&inventories) => false,
            () = &mut interrupt => true,
        };
        report.executions = Some(campaign.executions);
        fill(&mut report, campaign.triage, &inventories, options, presentation);
    }
    report.duration_ms = began.elapsed().as_millis() as u64;
    report
}

fn fill(
    report: &mut Report,
    mut triage: Triage,
    inventories: &[Arc<Inventory>],
    options: &Options,
    presentation: &Presentation,
) {
    triage.keep_pending();
    let results = &mut triage.results;
    for cause in &mut triage.causes.all {
        if cause.smallest.is_doubtful() {
            cause.smallest = cause.original.clone();
        }
        let mut finding = finding(cause, presentation);
        report.notes.extend(save(cause, &mut finding, options, presentation).err());
        if cause.smallest.is_doubtful() {
            let message = format!("a possible hang on {} was not given the whole timeout", finding.subject);
            results.set_incomplete(Problem::new(message, format!("To check it: {}", finding.rerun)));
        } else {
            report.findings.push(finding);
        }
    }
    if options.folder.is_none() && !triage.causes.all.is_empty() {
        results.note("--out DIR saves each finding as a case that `run --cases` replays.");
    }
    results.fill(report, presentation);

    let called = &triage.executor.called_tools;
    let tools = || inventories.iter().flat_map(|inventory| inventory.tools());
    let listed: BTreeSet<&str> = tools().filter_map(|tool| tool["name"].as_str()).collect();
    let is_any_forbidden = tools().any(|tool| triage.executor.setup.policy.needs_flag(tool));
    report.tools = ToolUse {
        not_called: listed.into_iter().filter(|name| !called.contains(*name)).map(str::to_owned).collect(),
        called: called.iter().cloned().collect(),
        hint: is_any_forbidden.then(|| {
            "--allow-tool NAME or --call-tools would also fuzz the arguments of the others.".to_owned()
        }),
    };
}

fn finding(cause: &Cause, presentation: &Presentation) -> Finding {
    let symptom = &cause.smallest.symptom;
    let mut violation = symptom.violation.clone();
    (violation.subject, violation.count) = (cause.subject(), cause.count);
    violation.revision = cause.inventory.revision;
    // Any message of the plan may be the cause.
    violation.stderr = None;
    let occurrence = Occurrence::new(violation, cause.inventory.transport, "", &symptom.stderr);
    let mut finding = occurrence.to_finding(Kind::Fuzz, presentation);
    let subject = presentation.secrets.mask(&finding.subject).to_ascii_lowercase();
    let words =
        subject.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !["", "a", "an"].contains(it));
    let slug = Vec::from_iter(words).join("-");
    finding.case = format!("fuzz-{:.MAX_SLUG_LENGTH$}-{:.6}", slug, finding.fingerprint);
    finding
}

/// Writes the case, and gives the finding the command that shows it again.
fn save(
    cause: &Cause,
    finding: &mut Finding,
    options: &Options,
    presentation: &Presentation,
) -> Result<(), String> {
    let command = |mode: &str, flags: &[&str]| {
        presentation
            .command(Some(mode), &[flags, &["--revision", cause.inventory.revision.as_str()]].concat())
    };
    finding.rerun = command("fuzz", &["--seed", &options.seed.to_string(), "--out", "fuzz-report"]);
    let Some(folder) = &options.folder else { return Ok(()) };

    let Failure { plan, .. } = &cause.smallest;
    let title = format!("The server copes with {}", finding.subject);
    let origin = format!("Found by `mcp-conform fuzz --seed {}`: {}", options.seed, finding.requirement);
    let case = plan.to_yaml(&title, &cause.inventory, Pace::Careful);
    let path = golden::save(folder, &finding.case, &origin, &case, presentation.secrets)?;
    finding.case = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let path = path.display().to_string();
    finding.rerun = command("run", &["--cases", &path, "--case", &finding.case]);
    finding.case_file = Some(path);
    Ok(())
}
