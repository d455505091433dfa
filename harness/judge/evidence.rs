//! Evidence for and against requirements, and the interface through which monitors give it.

use std::{collections::BTreeSet, fmt};

use super::Entry;
use crate::spec::{
    Level, RequirementId, Revision, Role, Transport,
    catalogue::{Requirement, Trait},
};

/// Past this many distinct faults of one requirement, the further ones keep no transcript.
const MAX_WITH_ENTRIES: usize = 500;
/// Past this many they are only counted, so that memory stays bounded.
const MAX_VIOLATIONS_PER_REQUIREMENT: usize = 5_000;

/// What a violation breaks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Violated {
    Requirement(RequirementId),
    /// The expectation of the user's case with this id.
    Case(String),
}

impl Violated {
    pub fn id(&self) -> Option<RequirementId> {
        match self {
            Self::Requirement(id) => Some(*id),
            Self::Case(_) => None,
        }
    }

    pub fn has(&self, wanted: Trait) -> bool {
        self.id().is_some_and(|id| id.row().has(wanted))
    }

    pub fn is_one_of(&self, ids: &[RequirementId]) -> bool {
        self.id().is_some_and(|id| ids.contains(&id))
    }
}

impl From<RequirementId> for Violated {
    fn from(id: RequirementId) -> Self {
        Self::Requirement(id)
    }
}

impl PartialEq<RequirementId> for Violated {
    fn eq(&self, id: &RequirementId) -> bool {
        self.id() == Some(*id)
    }
}

/// The `requirement` of a finding.
impl fmt::Display for Violated {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Requirement(id) => id.fmt(formatter),
            Self::Case(id) => write!(formatter, "case/{id}"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub requirement: Violated,
    pub level: Level,
    pub revision: Revision,
    pub party: Role,
    /// The tool, resource or method at fault. It must not vary between runs: it is fingerprinted.
    pub subject: String,
    /// What is wrong with the subject, where `member` does not say. It is fingerprinted too.
    pub detail: Option<String>,
    pub message: String,
    /// The path of the offending member within the last entry's message, as in `["result", "tools", "3"]`.
    pub member: Vec<String>,
    /// What led to the fault, ending with the offending entry.
    pub entries: Vec<Entry>,
    /// In a user's case, the rest of the conversation.
    pub later_entries: Vec<Entry>,
    /// What the server wrote to stderr during the call at fault, where that is known.
    pub stderr: Option<String>,
    pub count: u64,
    /// The rule is about every message alike, so faults on several methods have one cause.
    pub is_general: bool,
    /// The hosts that it concerns, if the rule is theirs.
    pub hosts: Vec<&'static str>,
    /// Where the rule is stated, if not where the catalogue says.
    pub source: Option<&'static str>,
}

impl Violation {
    pub fn new(
        requirement: impl Into<Violated>,
        level: Level,
        revision: Revision,
        party: Role,
        subject: &str,
        message: impl Into<String>,
    ) -> Self {
        let requirement = requirement.into();
        Self {
            is_general: requirement.has(Trait::General),
            requirement,
            level,
            revision,
            party,
            subject: subject.to_owned(),
            detail: None,
            message: message.into(),
            member: Vec::new(),
            entries: Vec::new(),
            later_entries: Vec::new(),
            stderr: None,
            count: 1,
            hosts: Vec::new(),
            source: None,
        }
    }

    /// Lowers the level, where the rule is ambiguous in this situation.
    pub fn at_most(&mut self, level: Level) -> &mut Self {
        self.level = self.level.min(level);
        self
    }

    pub fn in_member<S: ToString>(&mut self, path: impl IntoIterator<Item = S>) -> &mut Self {
        self.member = path.into_iter().map(|step| step.to_string()).collect();
        self
    }

    pub fn with_detail(&mut self, detail: impl Into<String>) -> &mut Self {
        self.detail = Some(detail.into());
        self
    }

    /// What tells this fault from others of the same requirement and subject.
    pub fn detail(&self) -> String {
        self.detail.clone().unwrap_or_else(|| stable_path(&self.member))
    }

    /// Whether `other` is the same fault, seen again.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.requirement, &self.subject, self.party, self.level, self.revision)
            == (&other.requirement, &other.subject, other.party, other.level, other.revision)
            && self.detail() == other.detail()
    }

    /// A violation that is not new is counted towards the known one. Each of `known` comes with whether
    /// it was seen in the same place as this one.
    pub fn is_new_among<'a>(&mut self, known: impl Iterator<Item = (&'a mut Self, bool)>) -> bool {
        let mut alike = 0;
        for (other, is_same_place) in known.filter(|(other, _)| other.requirement == self.requirement) {
            alike += 1;
            if is_same_place && other.is_same_as(self) || alike == MAX_VIOLATIONS_PER_REQUIREMENT {
                other.count += self.count;
                return false;
            }
        }
        if alike >= MAX_WITH_ENTRIES {
            self.entries.clear();
            self.stderr = None;
        }
        true
    }

    /// Adds an earlier entry that helps to see the fault.
    pub fn citing(&mut self, entry: &Entry) -> &mut Self {
        if let Err(position) = self.entries.binary_search_by_key(&entry.seq, |held| held.seq) {
            self.entries.insert(position, entry.clone());
        }
        self
    }

    pub fn general(&mut self) -> &mut Self {
        self.is_general = true;
        self
    }
}

/// A member's path with `*` for the steps that may differ in the next run: positions, and keys that are ids.
pub fn stable_path(member: &[String]) -> String {
    let mut steps = Vec::new();
    for (index, step) in member.iter().enumerate() {
        let digits = step.bytes().filter(u8::is_ascii_digit).count();
        let is_request_key = index > 0 && matches!(&*member[index - 1], "inputRequests" | "inputResponses");
        steps.push(if digits == step.len() || digits >= 4 || is_request_key { "*" } else { step });
    }
    steps.join(".")
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// Requirements that were seen to hold at least once.
    pub held: BTreeSet<(RequirementId, Revision, Role)>,
    pub violations: Vec<Violation>,
}

impl Evidence {
    pub fn add(&mut self, mut violation: Violation) {
        if !violation.is_new_among(self.violations.iter_mut().map(|known| (known, true))) {
            return;
        }
        for entry in &mut violation.entries {
            *entry = entry.for_evidence();
        }
        self.violations.push(violation);
    }

    pub fn merge(&mut self, other: Self) {
        self.held.extend(other.held);
        for violation in other.violations {
            self.add(violation);
        }
    }
}

/// Takes a monitor's verdicts on the event in focus. A verdict on a requirement that does not apply
/// to this revision, transport and side is dropped, so a monitor need not ask.
pub struct Verdicts {
    revision: Revision,
    transport: Transport,
    judged: Vec<Role>,
    party: Role,
    context: Vec<Entry>,
    evidence: Evidence,
    /// The violation that a monitor may still be refining, and whether it counts.
    draft: Option<(Violation, bool)>,
}

impl Verdicts {
    pub fn new(revision: Revision, transport: Transport, judged: &[Role]) -> Self {
        Self {
            revision,
            transport,
            judged: judged.to_vec(),
            party: Role::Server,
            context: Vec::new(),
            evidence: Evidence::default(),
            draft: None,
        }
    }

    /// For verdicts on one side, outside a transcript.
    pub fn of(party: Role, revision: Revision, transport: Transport) -> Self {
        Self { party, ..Self::new(revision, transport, &[party]) }
    }

    pub(super) fn focus(&mut self, revision: Revision, party: Role, context: Vec<Entry>) {
        (self.revision, self.party, self.context) = (revision, party, context);
    }

    pub fn take(&mut self) -> Evidence {
        self.file_draft();
        std::mem::take(&mut self.evidence)
    }

    /// The violations since the last `take`.
    pub fn violations(&self) -> impl Iterator<Item = &Violation> {
        let draft = self.draft.iter().filter(|(_, counts)| *counts).map(|(violation, _)| violation);
        self.evidence.violations.iter().chain(draft)
    }

    fn file_draft(&mut self) {
        if let Some((violation, true)) = self.draft.take() {
            self.evidence.add(violation);
        }
    }

    /// Whether verdicts on `role` are wanted; a monitor may skip costly work when they are not.
    pub fn judges(&self, role: Role) -> bool {
        self.judged.contains(&role)
    }

    /// `requirement` or its twin for the side in focus, if that applies to the event.
    fn in_force(&self, requirement: RequirementId) -> Option<&'static Requirement> {
        let known =
            if self.party == Role::Client { requirement.row().for_client() } else { requirement.row() };
        (self.judges(self.party) && known.applies(self.party, self.revision, self.transport)).then_some(known)
    }

    pub fn applies(&self, requirement: RequirementId) -> bool {
        self.in_force(requirement).is_some()
    }

    /// The event could have broken `requirement`, and did not.
    pub fn pass(&mut self, requirement: RequirementId) {
        if let Some(known) = self.in_force(requirement) {
            self.evidence.held.insert((known.id, self.revision, self.party));
        }
    }

    pub fn fail(
        &mut self,
        requirement: RequirementId,
        subject: &str,
        message: impl Into<String>,
    ) -> &mut Violation {
        self.file_draft();
        let known = self.in_force(requirement);
        let violation = Violation::new(
            known.map_or(requirement, |known| known.id),
            known.map_or(Level::Advice, |known| known.level),
            self.revision,
            self.party,
            subject,
            message,
        );
        let violation = Violation { entries: self.context.clone(), ..violation };
        &mut self.draft.insert((violation, known.is_some())).0
    }

    /// Passes when there is no `problem`, and fails with it otherwise.
    pub fn check(
        &mut self,
        requirement: RequirementId,
        subject: &str,
        problem: Option<String>,
    ) -> Option<&mut Violation> {
        match problem {
            Some(problem) => Some(self.fail(requirement, subject, problem)),
            None => {
                self.pass(requirement);
                None
            }
        }
    }
}
