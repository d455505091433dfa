//! What a report says of the scenarios: their statuses, and why a rule or the client went untested.

use std::collections::BTreeSet;

use super::{options::Options, play::Played, schedule::Schedule};
use crate::{
    case::{Case, Skip},
    engine::client::End,
    report::model::{CaseResult, Problem, Report, Status},
    results::{Results, coverage, skipped, why_unchecked},
    spec::{Level, Revision, Role, catalogue::Requirement},
};

/// Adds all but the findings to `report`, and returns the results that make those.
pub fn describe(
    report: &mut Report,
    mut schedule: Schedule,
    plays: &[(&Case, Revision)],
    scenarios: &[Case],
    options: &Options,
) -> Results {
    schedule.excuse_exits();
    schedule.excuse_lack_of_oauth();
    schedule.excuse_lack_of_redemption();
    let is_driven = options.is_driven();
    let mut results = Results::default();
    let (mut all, mut outcomes) = (Vec::new(), Vec::new());
    for &(scenario, mut revision) in plays {
        let outcome = match schedule.played.get(&(scenario.id.clone(), revision)) {
            Some(played) => {
                results.add_evidence(
                    played.conclusions.evidence.clone(),
                    options.transport,
                    &scenario.id,
                    &played.output,
                );
                all.push((scenario, played));
                if !is_driven {
                    revision = played.spoken.last().copied().unwrap_or(revision);
                }
                outcome(played, revision, is_driven)
            }
            None if report.interrupted => Err(Skip::untested("the run was interrupted")),
            None => Err(Skip::untested("the driver was given up on")),
        };
        let (status, reason) = outcome.clone().map_or_else(skipped, |status| (status, None));
        report.cases.push(CaseResult::of(scenario, revision, status, reason));
        outcomes.push((scenario, revision, outcome));
    }

    let spoken: BTreeSet<Revision> =
        all.iter().flat_map(|(_, played)| played.spoken.iter().copied()).collect();
    for &revision in &spoken {
        let why = |rule: &Requirement| {
            let own = outcomes.iter().find(|(scenario, played_in, _)| {
                played_in.era() == revision.era()
                    && !scenario.is_users()
                    && scenario.proves().contains(&rule.id)
            });
            why_unjudged(rule, own.map(|(.., outcome)| outcome), scenarios)
        };
        report.requirements.extend(results.statuses(Role::Client, revision, options.transport, why));
    }
    let identity = all.iter().map(|(_, played)| &played.identity).find(|identity| identity.is_object());
    [report.target.name, report.target.version] =
        ["name", "version"].map(|member| Some(identity?[member].as_str()?.to_owned()));
    (report.target.transport, report.target.revisions) =
        (Some(options.transport), spoken.into_iter().collect());

    let unknown = all
        .iter()
        .filter(|(_, played)| played.spoken.is_empty() && matches!(played.end, End::Exited(_)))
        .count();
    if unknown > 0 && !report.target.revisions.is_empty() {
        results.note(format!(
            "The driver did not connect in {unknown} of {} scenario runs. One that lists the tools and calls `add_numbers` when it does not know a name is tested further.",
            plays.len()
        ));
    }
    if !report.interrupted
        && let Some(problem) = schedule.problem.or_else(|| obstacle(&all, report, is_driven))
    {
        results.set_incomplete(problem);
    }
    if is_driven && !report.interrupted {
        let by_id = report.cases_by_id();
        for scenario in scenarios.iter().filter(|it| it.is_users() && options.includes(it)) {
            let own = by_id.get(scenario.id.as_str()).map_or(&[][..], Vec::as_slice);
            account_for(scenario, own, &mut results);
        }
    }
    results
}

/// A user's scenario that we could not play is no pass. One that its own `when` rules out is their choice.
fn account_for(scenario: &Case, own: &[&CaseResult], results: &mut Results) {
    if own.iter().any(|result| result.status.is_tested()) {
        return;
    }
    let untested = own.iter().find(|result| result.status == Status::Untested);
    let reason = untested.or(own.first()).and_then(|result| result.reason.as_deref());
    let reason = reason.unwrap_or("its `when` rules it out");
    if untested.is_none() {
        results.note(format!("Your scenario {} was skipped: {reason}.", scenario.id));
    } else {
        results.report_unplayed(format!("Your scenario {} was not played: {reason}.", scenario.id));
    }
}

pub(super) fn outcome(played: &Played, revision: Revision, is_driven: bool) -> Result<Status, Skip> {
    let conclusions = &played.conclusions;
    if conclusions.evidence.violations.iter().any(|violation| violation.level > Level::Advice) {
        return Ok(Status::Fail);
    }
    // A host does what its user likes, so anything that it sent is the test.
    if !is_driven && !played.spoken.is_empty() && !conclusions.is_unusual {
        return Ok(Status::Pass);
    }
    let spoken = conclusions.revision.or(played.spoken.last().copied());
    let reason = match (&played.end, spoken, &played.skip) {
        (End::Stopped, ..) if is_driven => "the scenario was cut short".to_owned(),
        (End::Hung(why), ..) if !conclusions.has_graded_silence => format!("the driver {why}"),
        (_, None, _) => "the driver did not connect, so it may not know the scenario".to_owned(),
        (_, Some(spoken), _) if spoken.era() != revision.era() => {
            "the client spoke another revision".to_owned()
        }
        (.., Some(skip)) => return Err(skip.clone()),
        (End::Exited(Some(how)), ..) if !conclusions.has_proved => how.clone(),
        _ => return Ok(Status::Pass),
    };
    Err(Skip::untested(reason))
}

/// Why the client could not be tested, though nothing hung.
fn obstacle(all: &[(&Case, &Played)], report: &Report, is_driven: bool) -> Option<Problem> {
    let problem = |message: String, next_step: &str, played: &Played| {
        Some(Problem { message, next_step: next_step.to_owned(), stderr: played.output.clone() })
    };
    let ending = |played: &Played| match &played.end {
        End::Exited(Some(how)) => how.clone(),
        _ => "the driver exited with status 0".to_owned(),
    };
    let (scenario, first) = all.first()?;
    if report.target.revisions.is_empty() && !is_driven {
        return problem(
            "No host sent a message.".to_owned(),
            "Give the host the address while this command waits.",
            first,
        );
    }
    if report.target.revisions.is_empty() {
        let message =
            format!("The driver never sent a message. In the scenario {}, {}.", scenario.id, ending(first));
        return problem(
            message,
            "It gets the server's address as its last argument, and the scenario's name in MCP_CONFORMANCE_SCENARIO.",
            first,
        );
    }
    let (scenario, failed) =
        all.iter().find(|(_, played)| !played.conclusions.is_unusual && !played.spoken.is_empty())?;
    let has_worked = all.iter().any(|(_, played)| {
        !played.conclusions.is_unusual && !played.spoken.is_empty() && played.end == End::Exited(None)
    });
    if !is_driven || has_worked {
        return None;
    }
    let message = format!(
        "The driver failed even where the server did nothing unusual. In the scenario {}, {}.",
        scenario.id,
        ending(failed)
    );
    problem(message, "Read its output above. A driver exits with status 0 when it has done its part.", failed)
}

fn why_unjudged(rule: &Requirement, own: Option<&Result<Status, Skip>>, scenarios: &[Case]) -> Skip {
    if let Some(Err(skip)) = own {
        return skip.clone();
    }
    if own.is_some() || coverage::monitors(rule.id, Role::Client).next().is_some() {
        return Skip::untested("nothing that the client sent could have broken it");
    }
    why_unchecked(rule, Role::Client, scenarios)
        .unwrap_or_else(|| Skip::untested("no scenario for it was played in this revision"))
}
