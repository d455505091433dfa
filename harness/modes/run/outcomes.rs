//! How each case of a run ended, in each revision.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::losses::Losses;
use crate::{
    case::{Case, Phase, Skip},
    engine::{Loss, Outcome},
    inventory::Inventory,
    judge::{Evidence, Violation},
    report::model::{Problem, Status},
    results::{Occurrence, Results, skipped},
    spec::{Level, RequirementId, Revision},
};

/// What is known of one revision.
pub struct RevisionOutcomes {
    pub inventory: Arc<Inventory>,
    /// It is tested only because a user's case needs it.
    pub is_for_users_cases: bool,
    /// Why a requirement went unjudged in some case.
    pub doubts: BTreeMap<RequirementId, Skip>,
    /// The status of each case, with the reason if it was not tested.
    pub cases: BTreeMap<String, (Status, Option<String>)>,
}

#[derive(Default)]
pub struct Outcomes {
    pub revisions: BTreeMap<Revision, RevisionOutcomes>,
    pub called_tools: BTreeSet<String>,
    pub losses: Losses,
}

impl Outcomes {
    /// Starts a revision, or brings its inventory up to date.
    pub fn begin(&mut self, inventory: &Arc<Inventory>) -> &mut RevisionOutcomes {
        let revision = self.revisions.entry(inventory.revision).or_insert_with(|| RevisionOutcomes {
            inventory: inventory.clone(),
            is_for_users_cases: false,
            doubts: BTreeMap::new(),
            cases: BTreeMap::new(),
        });
        revision.inventory = inventory.clone();
        revision
    }

    /// Takes what the monitors saw, and leaves the case's own conclusions for later.
    pub fn record_observed(
        &mut self,
        results: &mut Results,
        revision: Revision,
        case: &Case,
        outcome: &mut Outcome,
    ) {
        let observed = std::mem::take(&mut outcome.observed);
        if let Some(revision) = self.revisions.get_mut(&revision) {
            revision.record_evidence(results, case, observed, &outcome.stderr);
        }
    }

    pub fn record(&mut self, results: &mut Results, revision: Revision, case: &Case, mut outcome: Outcome) {
        let Some(revision) = self.revisions.get_mut(&revision) else { return };
        revision.record_evidence(results, case, outcome.observed, &outcome.stderr);
        match outcome.loss {
            Some(Loss { is_tentative: true, is_unexplored, violation, .. }) => {
                if is_unexplored {
                    results.set_incomplete(Problem::new(
                        format!(
                            "so many requests used up --timeout that {} was not given all of it",
                            violation.subject
                        ),
                        "Fix those that hang, or leave out their cases with --skip.",
                    ));
                }
                outcome.skip = Some(Skip::untested(
                    "no answer came in a wait that was cut short, after an earlier request had used up --timeout",
                ));
            }
            Some(loss) => {
                let transport = revision.inventory.transport;
                self.losses.add(Occurrence::new(loss.violation, transport, &case.id, &outcome.stderr));
                revision.record_status(case, Status::Fail, None);
                for id in case.proves() {
                    outcome.doubts.push((*id, Skip::untested("the server was lost during the case")));
                }
            }
            None => {}
        }
        revision.record_evidence(results, case, outcome.concluded, &outcome.stderr);
        let (status, reason) = outcome.skip.clone().map_or((Status::Pass, None), skipped);
        revision.record_status(case, status, reason);
        if let Some(skip) = outcome.skip.as_ref().filter(|skip| skip.is_applicable && !skip.was_played) {
            let has_failed = revision.cases[&case.id].0 == Status::Fail;
            if case.is_users() && !has_failed {
                results.report_unplayed(format!("Your case {} was not played: {}.", case.id, skip.reason));
            } else if case.phase() == Phase::FirstCall && outcome.is_turned_away {
                results.set_incomplete(Problem::new(
                    format!("A tool could not be tried: {}.", skip.reason),
                    "Run it again when the server can take calls, or leave them out with --call-tools none.",
                ));
            } else if case.phase() == Phase::Listing && !has_failed {
                results.set_incomplete(Problem::new(
                    format!("The case {} could not read its list: {}.", case.id, skip.reason),
                    "Nothing on that list was tested. --skip leaves the case out.",
                ));
            }
        }
        if case.is_users() {
            return;
        }
        for note in outcome.notes {
            results.note(note);
        }
        results.add_failures(&case.id, &outcome.failures);
        if let Some(skip) = outcome.skip {
            outcome.doubts.extend(case.proves().iter().map(|id| (*id, skip.clone())));
        }
        for (id, skip) in outcome.doubts {
            let known = revision.doubts.entry(id).or_insert_with(|| skip.clone());
            if skip.is_applicable && !known.is_applicable {
                *known = skip;
            }
        }
    }
}

impl RevisionOutcomes {
    fn record_evidence(&mut self, results: &mut Results, case: &Case, mut evidence: Evidence, stderr: &str) {
        // A handshake may agree on another revision than the one under test; only shared rules carry over.
        let revision = self.inventory.revision;
        evidence.held.retain(|(_, held_in, _)| *held_in == revision);
        evidence
            .violations
            .retain(|violation| violation.requirement.id().is_none_or(|id| id.row().is_in(revision)));
        for violation in &mut evidence.violations {
            violation.revision = revision;
        }
        // A user's case is not failed by a recommendation that it says nothing about.
        let fails_case = |violation: &Violation| match violation.requirement.id() {
            Some(_) if case.is_users() => violation.level == Level::Must,
            _ => violation.level > Level::Advice,
        };
        if evidence.violations.iter().any(fails_case) {
            self.record_status(case, Status::Fail, None);
        }
        results.add_evidence(evidence, self.inventory.transport, &case.id, stderr);
    }

    /// A case with several items has the status of the one that tells most.
    fn record_status(&mut self, case: &Case, status: Status, reason: Option<String>) {
        let rank = |status: Status| match status {
            Status::NotApplicable => 0,
            Status::Untested => 1,
            Status::Pass => 2,
            Status::Fail => 3,
        };
        let known = self.cases.entry(case.id.clone()).or_insert((status, reason.clone()));
        if rank(status) > rank(known.0) {
            *known = (status, reason);
        }
    }
}
