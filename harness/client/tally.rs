//! What the scenarios came to: when to give a driver up, and the report.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use tokio_util::sync::CancellationToken;

use super::{Client, Options, is_official, play::Played};
use crate::{
    case::{Case, Skip},
    engine::client::End,
    report::model::{CaseResult, Problem, Report, Status},
    results::{Presentation, Results, coverage, skipped, why_unchecked},
    spec::{Level, Revision, Role, catalogue::Requirement},
    transport::ConnectError,
};

const UNKNOWN: &str = "the driver did not connect, so it may not know the scenario";

pub struct Tally {
    /// How long the driver took to connect in the first scenario, which is played alone. Nothing else carries
    /// over to later ones, so that their order does not matter.
    pub startup: Option<Duration>,
    played: HashMap<(String, Revision), Played>,
    /// Ends every scenario, and the one within it only ours.
    stop: CancellationToken,
    stop_own: CancellationToken,
    problem: Option<Problem>,
}

impl Tally {
    pub fn new(interrupt: &CancellationToken) -> Self {
        let stop = interrupt.child_token();
        Self { startup: None, played: HashMap::new(), stop_own: stop.child_token(), stop, problem: None }
    }

    pub fn stop_for(&self, scenario: &Case) -> CancellationToken {
        if is_official(scenario) { self.stop.clone() } else { self.stop_own.clone() }
    }

    pub fn add(&mut self, scenario: &Case, revision: Revision, played: Result<Played, ConnectError>) {
        let played = match played {
            Ok(played) => played,
            Err(ConnectError { message, next_step, stderr, .. }) => {
                let next_step = next_step.replace("the server", "the driver");
                self.problem = Some(Problem { message, next_step, stderr });
                return self.stop.cancel();
            }
        };
        // A hang over something unusual is about that scenario. Any other would come again.
        if let (End::Hung(why), false) =
            (&played.end, played.conclusions.is_unusual || self.stop_for(scenario).is_cancelled())
        {
            let message = format!("In the scenario {} the driver {why}, and was stopped.", scenario.id);
            let next_step = "The scenarios after it were not played. Make the driver close its client and exit, or leave the scenario out with --skip. --timeout and --startup-timeout set the waits.";
            self.problem =
                Some(Problem { stderr: played.output.clone(), ..Problem::new(message, next_step) });
            self.stop_for(scenario).cancel();
        }
        if self.played.is_empty() {
            self.startup = played.startup;
        }
        self.played.insert((scenario.id.clone(), revision), played);
    }

    pub fn fill(
        mut self,
        report: &mut Report,
        plays: &[(&Case, Revision)],
        scenarios: &[Case],
        options: &Options,
        presentation: &Presentation,
    ) {
        self.excuse_exits();
        let in_order = plays.iter().map(|(scenario, revision)| {
            (*scenario, *revision, self.played.get(&(scenario.id.clone(), *revision)))
        });
        let in_order: Vec<_> = in_order.collect();
        let all = || in_order.iter().filter_map(|(scenario, _, played)| Some((*scenario, (*played)?)));
        let mut results = Results::default();
        for (scenario, played) in all() {
            results.add_evidence(
                played.conclusions.evidence.clone(),
                options.transport,
                &scenario.id,
                &played.output,
            );
        }

        let unplayed =
            if report.interrupted { "the run was interrupted" } else { "the driver was given up on" };
        let is_driven = matches!(options.client, Client::Driver(_));
        let outcomes = in_order.iter().map(|(scenario, revision, played)| {
            let revision =
                played.and_then(|played| played.spoken.last()).filter(|_| !is_driven).unwrap_or(revision);
            let outcome = played.map_or_else(
                || Err(Skip::untested(unplayed)),
                |played| outcome(played, *revision, is_driven),
            );
            (*scenario, *revision, outcome)
        });
        let outcomes: Vec<_> = outcomes.collect();
        for (scenario, revision, outcome) in &outcomes {
            let (status, reason) = outcome.clone().map_or_else(skipped, |status| (status, None));
            let (id, title) = (scenario.id.clone(), scenario.script.title.clone());
            report.cases.push(CaseResult {
                id,
                file: scenario.path.clone(),
                title,
                revision: *revision,
                status,
                reason,
            });
        }

        let spoken: BTreeSet<_> = all().flat_map(|(_, played)| played.spoken.iter().copied()).collect();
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

        let identity = all().map(|(_, played)| &played.identity).find(|identity| identity.is_object());
        let [name, version] = ["name", "version"].map(|member| Some(identity?[member].as_str()?.to_owned()));
        (report.target.name, report.target.version) = (name, version);
        (report.target.transport, report.target.revisions) =
            (Some(options.transport), spoken.into_iter().collect());
        let unknown = report.cases.iter().filter(|case| case.reason.as_deref() == Some(UNKNOWN)).count();
        if unknown > 0 && !report.target.revisions.is_empty() {
            report.notes.push(format!(
                "The driver did not connect in {unknown} of {} scenario runs. One that lists the tools and calls `add_numbers` when it does not know a name is tested further.",
                report.cases.len()
            ));
        }
        let problem = self.problem.take().or_else(|| obstacle(&all().collect::<Vec<_>>(), report, is_driven));
        if let Some(problem) = problem
            && !report.interrupted
        {
            results.set_incomplete(problem);
        }
        for scenario in
            scenarios.iter().filter(|scenario| is_driven && scenario.is_users() && options.includes(scenario))
        {
            account_for(scenario, report, &mut results);
        }
        results.fill(report, presentation);
    }

    /// A failing exit says nothing about a scenario if the driver fails in all the others too.
    fn excuse_exits(&mut self) {
        let called: Vec<_> = self.played.values().filter(|played| played.has_called_tool).collect();
        if called.len() < 2 || called.iter().any(|played| played.end == End::Exited(None)) {
            return;
        }
        for played in self.played.values_mut() {
            let blamed = played.conclusions.blamed_for_exit.take();
            played
                .conclusions
                .evidence
                .violations
                .retain(|violation| Some(&violation.requirement) != blamed.as_ref());
        }
    }
}

/// A user's scenario that we could not play is no pass. One that its own `when` rules out is their choice.
fn account_for(scenario: &Case, report: &Report, results: &mut Results) {
    let own: Vec<_> = report.cases.iter().filter(|result| result.id == scenario.id).collect();
    if own.iter().any(|result| result.status.is_tested()) || report.interrupted {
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

fn outcome(played: &Played, revision: Revision, is_driven: bool) -> Result<Status, Skip> {
    let is_in_era = played
        .conclusions
        .revision
        .or(played.spoken.last().copied())
        .is_some_and(|spoken| spoken.era() == revision.era());
    Err(match (&played.end, &played.skip) {
        _ if played
            .conclusions
            .evidence
            .violations
            .iter()
            .any(|violation| violation.level > Level::Advice) =>
        {
            return Ok(Status::Fail);
        }
        // A host does what its user likes, so anything that it sent is the test.
        _ if !is_driven && !played.spoken.is_empty() && !played.conclusions.is_unusual => {
            return Ok(Status::Pass);
        }
        (End::Stopped, _) if is_driven => Skip::untested("the scenario was cut short"),
        (End::Hung(why), _) => Skip::untested(format!("the driver {why}")),
        _ if played.spoken.is_empty() => Skip::untested(UNKNOWN),
        _ if !is_in_era => Skip::untested("the client spoke another revision"),
        (_, Some(skip)) => skip.clone(),
        (End::Exited(Some(how)), _) if !played.conclusions.has_proved => Skip::untested(how),
        _ => return Ok(Status::Pass),
    })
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
