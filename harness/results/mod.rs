//! The one way from evidence to a report: findings, statuses, coverage and `rerun`.

pub mod coverage;
mod evidence;
mod findings;
mod origin;
mod own_limits;
mod prints;
mod rerun;
mod statuses;
mod wording;

use std::collections::BTreeSet;

pub use evidence::{safe_message, with_those_of};
pub use origin::wire_profile;
pub use own_limits::withdraw_after_shortage;
pub use rerun::SERVER_PROCESS;
pub use statuses::{skipped, why_unchecked};

use crate::{
    judge::{Evidence, Message, Violation},
    redact::Secrets,
    report::model::{Finding, Kind, Problem, Report},
    spec::{RequirementId, Revision, Role, Transport},
    transport::ConnectError,
};

const MAX_NOTES: usize = 20;
const SHORT_STDERR_BYTES: usize = 8_000;

/// A violation, and where it was seen.
#[derive(Clone)]
pub struct Occurrence {
    pub violation: Violation,
    pub transport: Transport,
    /// Empty outside a case.
    pub case: String,
    pub stderr: String,
}

impl Occurrence {
    pub fn new(violation: Violation, transport: Transport, case: &str, stderr: &str) -> Self {
        Self { violation, transport, case: case.to_owned(), stderr: stderr.to_owned() }
    }

    /// The finding that this occurrence makes by itself.
    pub fn to_finding(&self, kind: Kind, presentation: &Presentation) -> Finding {
        findings::finding(&[self], kind, presentation)
    }
}

/// How a run's target is shown.
pub struct Presentation<'a> {
    pub target: String,
    pub secrets: &'a Secrets,
    /// The words of a command that repeats the run: those before the choice of cases, and those after.
    pub rerun: (Vec<String>, Vec<String>),
    /// Evidence has the user's data, and not only its types.
    pub shows_values: bool,
}

/// What a mode has found so far, in a form that makes a report at any moment.
#[derive(Clone, Default)]
pub struct Results {
    occurrences: Vec<Occurrence>,
    held: BTreeSet<(RequirementId, Revision, Role, Transport)>,
    wordings: BTreeSet<String>,
    notes: Vec<String>,
    untestable: Option<Problem>,
    incomplete: Option<Problem>,
}

impl Results {
    pub fn add_evidence(&mut self, evidence: Evidence, transport: Transport, case: &str, stderr: &str) {
        self.held
            .extend(evidence.held.into_iter().map(|(id, revision, party)| (id, revision, party, transport)));
        for violation in evidence.violations {
            self.add(Occurrence::new(violation, transport, case, stderr));
        }
    }

    /// Notes how the server worded its errors in a built-in case, which shows its SDK.
    pub fn add_failures(&mut self, case: &str, responses: &[Message]) {
        self.wordings.extend(origin::wordings(case, responses));
    }

    /// Adds an occurrence, or counts it towards an equal one.
    pub fn add(&mut self, mut new: Occurrence) {
        let known = self.occurrences.iter_mut().map(|seen| {
            let is_same_place = seen.transport == new.transport && seen.case == new.case;
            (&mut seen.violation, is_same_place)
        });
        if new.violation.is_new_among(known) {
            // A flood of findings must not each keep it all. A cut between lines leaves no half of a secret.
            if new.violation.entries.is_empty() && new.stderr.len() > SHORT_STDERR_BYTES {
                let end =
                    &new.stderr[new.stderr.floor_char_boundary(new.stderr.len() - SHORT_STDERR_BYTES)..];
                new.stderr = end.split_once('\n').unwrap_or_default().1.to_owned();
            }
            self.occurrences.push(new);
        }
    }

    pub fn occurrences(&self) -> &[Occurrence] {
        &self.occurrences
    }

    pub fn violations(&self) -> impl Iterator<Item = &Violation> {
        self.occurrences.iter().map(|seen| &seen.violation)
    }

    /// Why the target could not be tested, or not in full.
    pub fn problem(&self) -> Option<&Problem> {
        self.untestable.as_ref().or(self.incomplete.as_ref())
    }

    pub fn is_untestable(&self) -> bool {
        self.untestable.is_some()
    }

    /// Drops the violations that something found later has explained.
    pub fn discard(&mut self, is_explained: impl Fn(&Violation) -> bool) {
        self.occurrences.retain(|seen| !is_explained(&seen.violation));
    }

    /// Returns whether the note is new.
    pub fn note(&mut self, note: impl Into<String>) -> bool {
        let note = note.into();
        let is_new = self.notes.len() < MAX_NOTES && !self.notes.contains(&note);
        if is_new {
            self.notes.push(note);
        }
        is_new
    }

    /// The target could not be tested, so there is no verdict whatever was found.
    pub fn set_untestable(&mut self, problem: Problem) {
        self.untestable = Some(problem);
    }

    /// Part of what was asked for was not done, so the run can fail but not pass. The first cause stands.
    pub fn set_incomplete(&mut self, problem: Problem) {
        self.incomplete.get_or_insert(problem);
    }

    /// A test of the user's own was not played. The first is the run's problem, and the others are notes.
    pub fn report_unplayed(&mut self, message: String) {
        match &self.incomplete {
            Some(problem) if problem.message == message => {}
            Some(_) => _ = self.note(message),
            None => self
                .set_incomplete(Problem::new(message, "Give it what it lacks, or leave it out with --skip.")),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.occurrences.is_empty() && self.notes.is_empty()
    }

    /// Adds the findings, the notes and any problem to `report`.
    pub fn fill(&self, report: &mut Report, presentation: &Presentation) {
        report.findings.extend(findings::findings(&self.occurrences, report.kind, presentation));
        if report.kind == Kind::Run {
            report.wordings.clone_from(&self.wordings);
            origin::mark(report);
        }
        report.notes.extend(self.notes.iter().cloned());
        if let Some(problem) = &self.untestable {
            report.set_untestable(problem.clone());
        } else if let Some(problem) = self.unread_reply(report.kind).or_else(|| self.incomplete.clone()) {
            report.set_incomplete(problem);
        }
    }

    /// A message past our limits breaks no rule, but a run that could not read it is no pass.
    fn unread_reply(&self, kind: Kind) -> Option<Problem> {
        let unread = self.violations().find(|seen| seen.is_past_limit())?;
        let next_step = match kind {
            Kind::Run | Kind::Client => "Make it smaller, or leave out the case that draws it with --skip.",
            Kind::Bench | Kind::Fuzz | Kind::Record => "Make it smaller.",
        };
        Some(Problem::new(unread.why_unjudged(), next_step))
    }
}

impl From<ConnectError> for Problem {
    fn from(error: ConnectError) -> Self {
        Self { message: error.message, next_step: error.next_step, stderr: error.stderr }
    }
}
