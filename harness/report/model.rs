//! The result of any mode, as `report.json` stores it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    time::SystemTime,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    bench::Bench,
    changes::ContractResult,
    cost::ListingCost,
    fingerprint::{ANY, fingerprint},
    hosts::HostResult,
    items::Item,
};
use crate::spec::{Level, Revision, Role, Transport, catalogue};

pub const FORMAT_VERSION: u32 = 1;

/// The result of testing one implementation.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    #[schemars(range(min = 1, max = FORMAT_VERSION))]
    pub format_version: u32,
    pub kind: Kind,
    pub verdict: Verdict,
    pub interrupted: bool,
    /// The version of mcp-conform that wrote the report.
    pub tool_version: String,
    /// RFC 3339.
    pub started_at: String,
    pub duration_ms: u64,
    /// The lowest level that fails the gate.
    pub fail_on: Level,
    pub target: Target,
    /// Why the target, or part of what was asked for, could not be tested. Such a run never passes.
    pub problem: Option<Problem>,
    #[serde(flatten)]
    pub bench: Option<Bench>,
    pub findings: Vec<Finding>,
    pub requirements: Vec<RequirementResult>,
    pub cases: Vec<CaseResult>,
    pub tools: ToolUse,
    /// Each tool, resource, template and prompt that `run` found.
    #[serde(default)]
    pub items: Vec<Item>,
    /// Whether each host will take the server. Only `run` says.
    #[serde(default)]
    pub hosts: Vec<HostResult>,
    /// What the tools cost a model, if `run` read them all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listing: Option<ListingCost>,
    /// How the server differs from the file of `--contract`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contract: Option<ContractResult>,
    /// What the reader should know about the run itself, such as a bound that was reached.
    pub notes: Vec<String>,
    /// Baseline entries whose fault was tested for and is gone. They fail the gate.
    #[serde(default)]
    pub stale: Vec<StaleEntry>,
    /// What `fuzz --seed` takes to send the same inputs again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// How many inputs `fuzz` tried, not counting those that confirmed or shrank a finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executions: Option<u64>,
    /// How the server words the errors that its SDK would give. Never shown.
    #[serde(skip)]
    pub wordings: BTreeSet<String>,
}

impl Report {
    /// An empty report that starts now. The gate decides its verdict, unless it is made untestable.
    pub fn new(kind: Kind, target: Target) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            kind,
            verdict: Verdict::Fail,
            interrupted: false,
            tool_version: env!("CARGO_PKG_VERSION").to_owned(),
            started_at: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            duration_ms: 0,
            fail_on: Level::Must,
            target,
            problem: None,
            bench: None,
            findings: Vec::new(),
            requirements: Vec::new(),
            cases: Vec::new(),
            tools: ToolUse::default(),
            items: Vec::new(),
            hosts: Vec::new(),
            listing: None,
            contract: None,
            notes: Vec::new(),
            stale: Vec::new(),
            seed: None,
            executions: None,
            wordings: BTreeSet::new(),
        }
    }

    pub fn set_untestable(&mut self, problem: Problem) {
        (self.verdict, self.problem) = (Verdict::Untestable, Some(problem));
    }

    /// Part of what was asked for was not done. The gate may fail such a run, and never passes it.
    pub fn set_incomplete(&mut self, problem: Problem) {
        self.problem.get_or_insert(problem);
    }

    /// The results of each case, one for each revision.
    pub(crate) fn cases_by_id(&self) -> BTreeMap<&str, Vec<&CaseResult>> {
        let mut by_id = BTreeMap::<_, Vec<_>>::new();
        for result in &self.cases {
            by_id.entry(result.id.as_str()).or_default().push(result);
        }
        by_id
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Run,
    Bench,
    Record,
    Fuzz,
    Client,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    Untestable,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Target {
    /// The command line or URL.
    pub description: String,
    pub transport: Option<Transport>,
    /// The name and version that the implementation gives for itself.
    pub name: Option<String>,
    pub version: Option<String>,
    /// The revisions that were tested.
    pub revisions: Vec<Revision>,
    /// The server's name in a host's config file.
    #[serde(default)]
    pub server: Option<String>,
    /// The SDK whose wording the server's errors have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sdk: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub message: String,
    pub next_step: String,
    pub stderr: String,
}

impl Problem {
    pub fn new(message: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self { message: message.into(), next_step: next_step.into(), stderr: String::new() }
    }
}

/// One root cause, however often it showed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub requirement: String,
    pub level: Level,
    /// The newest of `revisions`; the evidence comes from it.
    pub revision: Revision,
    /// Every tested revision in which the fault showed.
    pub revisions: Vec<Revision>,
    pub transport: Transport,
    /// The side that broke the rule.
    pub party: Role,
    /// Whose code is at fault. Only `run` can tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// For a fault of the SDK, a later release that is known not to have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fixed_in: Option<String>,
    pub case: String,
    /// The tool, resource or method at fault, or the first few of several.
    pub subject: String,
    /// Every one of them, in full.
    #[serde(default)]
    pub subjects: Vec<String>,
    /// The hosts that it concerns, if the rule is theirs.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// What is wrong with the first subject, such as the path of a member. `*` where that was not recorded.
    #[serde(default = "any")]
    pub detail: String,
    pub message: String,
    /// How often it was seen.
    pub count: u64,
    pub rule: String,
    pub link: Option<String>,
    pub fix: Option<String>,
    pub evidence: Evidence,
    pub rerun: String,
    /// The case that `fuzz` saved for it, under `--out`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub case_file: Option<String>,
    /// The same in every run for the same fault. Of several `faults`, it is the first one's.
    pub fingerprint: String,
    /// Each thing that is wrong with each subject. A baseline lists these.
    #[serde(default)]
    pub faults: Vec<Fault>,
    /// For a threshold, how many times worse than its bound the figure is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missed_by: Option<f64>,
    /// The rule is about machinery that all subjects share, so their faults are shown as one.
    #[serde(skip)]
    pub is_general: bool,
    /// The ways in which it showed, to hold against those of an SDK. Never shown.
    #[serde(skip)]
    pub symptoms: BTreeSet<String>,
    /// Whether the baseline lists it, so that it does not fail the gate.
    #[serde(default)]
    pub excused: bool,
    /// The reason that the baseline gives.
    #[serde(default)]
    pub excuse: Option<String>,
}

impl Finding {
    /// A finding with its fingerprint, and what the catalogue says of `requirement`. One that the
    /// catalogue lacks, such as a user's case, has level `must`.
    pub fn new(
        requirement: &str,
        subject: &str,
        revision: Revision,
        transport: Transport,
        party: Role,
    ) -> Self {
        let known = catalogue::find(requirement);
        Self {
            requirement: requirement.to_owned(),
            level: known.map_or(Level::Must, |known| known.level),
            revision,
            revisions: vec![revision],
            transport,
            party,
            origin: None,
            fixed_in: None,
            case: String::new(),
            subject: subject.to_owned(),
            subjects: Vec::new(),
            hosts: Vec::new(),
            detail: String::new(),
            message: String::new(),
            count: 1,
            rule: known.map(|known| known.rule).unwrap_or_default().to_owned(),
            link: known.and_then(|known| known.link(revision)),
            fix: known.and_then(|known| known.fix).map(str::to_owned),
            evidence: Evidence::default(),
            rerun: String::new(),
            case_file: None,
            fingerprint: fingerprint(requirement, subject, "", transport, party),
            faults: Vec::new(),
            missed_by: None,
            is_general: false,
            symptoms: BTreeSet::new(),
            excused: false,
            excuse: None,
        }
    }

    /// Brings the fingerprint in line with a changed subject or detail.
    pub fn update_fingerprint(&mut self) {
        self.fingerprint =
            fingerprint(&self.requirement, &self.subject, &self.detail, self.transport, self.party);
    }

    /// The faults that it stands for. A finding that has not been grouped is its own only fault.
    pub fn faults(&self) -> Vec<Fault> {
        if !self.faults.is_empty() {
            return self.faults.clone();
        }
        vec![Fault {
            subject: self.subject.clone(),
            detail: self.detail.clone(),
            level: self.level,
            revisions: self.revisions.clone(),
            case: self.case.clone(),
            message: self.message.clone(),
            fingerprint: self.fingerprint.clone(),
        }]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// A bare server on the same SDK has the fault too.
    Sdk,
    Server,
}

fn any() -> String {
    ANY.to_owned()
}

/// One thing that is wrong with one subject.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    pub subject: String,
    pub detail: String,
    pub level: Level,
    pub revisions: Vec<Revision>,
    pub case: String,
    pub message: String,
    pub fingerprint: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StaleEntry {
    pub fingerprint: String,
    pub requirement: String,
    pub subject: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub conversation: Vec<Line>,
    /// What the server wrote to stderr during the call at fault.
    pub stderr: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Line {
    /// `None` for something that happened rather than was sent, such as an exit.
    pub from: Option<Role>,
    pub text: String,
    /// Whether this is the line that breaks the rule.
    pub offending: bool,
    /// The byte range of the offending member within `text`.
    pub mark: Option<(usize, usize)>,
    /// It is the usual head of an HTTP message, and has no bearing on the fault.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub routine: bool,
}

impl Line {
    /// The mark, unless a damaged file has put it outside the text or inside a character.
    pub(super) fn marked_range(&self) -> Option<Range<usize>> {
        self.mark.map(|(start, end)| start..end).filter(|range| self.text.get(range.clone()).is_some())
    }

    /// The text before the mark, within it, and after it.
    #[cfg(test)]
    pub(super) fn parts(&self) -> [&str; 3] {
        let Range { start, end } = self.marked_range().unwrap_or(self.text.len()..self.text.len());
        [&self.text[..start], &self.text[start..end], &self.text[end..]]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RequirementResult {
    pub id: String,
    /// For a failure, the level of its most severe finding.
    pub level: Level,
    pub revision: Revision,
    pub transport: Transport,
    pub party: Role,
    pub status: Status,
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Pass,
    Fail,
    Untested,
    NotApplicable,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Untested => "untested",
            Self::NotApplicable => "not-applicable",
        }
    }

    pub fn is_tested(self) -> bool {
        matches!(self, Self::Pass | Self::Fail)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CaseResult {
    pub id: String,
    /// The user's file; absent for a built-in case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub title: String,
    pub revision: Revision,
    pub status: Status,
    pub reason: Option<String>,
}

/// What the tool policy let the run call.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ToolUse {
    pub called: Vec<String>,
    pub not_called: Vec<String>,
    /// What calling more would add, and the flag for it.
    pub hint: Option<String>,
}
