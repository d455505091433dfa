//! A fault that an earlier run found, as a baseline stores it and as a diff compares it.

use serde::Deserialize;

use super::{
    fingerprint::{ANY, fingerprint},
    model::{Fault, Finding, Report},
};
use crate::spec::{Level, Revision, Role, Transport};

/// A figure is noisy, so it counts as the same miss until it is this many times worse.
pub const TOLERATED_GROWTH: f64 = 2.0;

/// Faults that version 1 stored under one requirement, and that are reported under another.
const MOVED_SINCE_VERSION_1: [(&str, &str); 3] = [
    ("robustness/declared-capability-served", "works/list-served"),
    ("robustness/bounded-output", "works/list-ends"),
    ("pagination/cursor-stable", "works/list-ends"),
];

/// The subject of a reply that no client can read: compressed, NDJSON, or an event with no blank line.
const REPLY_BODY: &str = "reply body";

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownFault {
    /// The server's name in a host's config file.
    pub server: Option<String>,
    pub requirement: String,
    pub subject: String,
    #[serde(default)]
    pub detail: String,
    pub level: Level,
    pub missed_by: Option<f64>,
    pub transport: Transport,
    pub party: Role,
    pub revisions: Vec<Revision>,
    /// The case that shows the fault; `None` when any conversation does.
    pub case: Option<String>,
    /// The tools that a run must call to see the fault.
    #[serde(default)]
    pub calls: Vec<String>,
    pub fingerprint: String,
    #[serde(default)]
    pub reason: String,
}

impl KnownFault {
    pub fn new(fault: &Fault, finding: &Finding, report: &Report) -> Self {
        let is_involved = |tool: &&String| **tool == fault.subject || fault.subject == "tools/call";
        Self {
            server: report.target.server.clone(),
            requirement: finding.requirement.clone(),
            subject: fault.subject.clone(),
            detail: fault.detail.clone(),
            level: fault.level,
            missed_by: finding.missed_by,
            transport: finding.transport,
            party: finding.party,
            revisions: fault.revisions.clone(),
            case: report.cases.iter().find(|case| case.id == fault.case).map(|case| case.id.clone()),
            calls: report.tools.called.iter().filter(is_involved).cloned().collect(),
            fingerprint: fault.fingerprint.clone(),
            reason: String::new(),
        }
    }

    /// Whether it comes from a file of version 1, and stands for whatever is wrong with its subjects.
    pub fn is_broad(&self) -> bool {
        self.detail == ANY
    }

    /// Whether `fault` is this one, on whichever transport it was seen.
    pub fn is(&self, fault: &Fault, finding: &Finding, report: &Report) -> bool {
        if self.was_unreadable_reply(fault, finding) {
            return true;
        }
        let is_same_rule = finding.requirement == self.requirement || self.has_become(&finding.requirement);
        if !is_same_rule || finding.party != self.party {
            return false;
        }
        if self.is_broad() {
            return self.has_broad_fingerprint_of(&fault.subject) || self.stands_for(&fault.subject, report);
        }
        if finding.transport == self.transport && fault.detail != ANY {
            return self.fingerprint.eq_ignore_ascii_case(&fault.fingerprint);
        }
        self.subject == fault.subject && (self.detail == fault.detail || fault.detail == ANY)
    }

    fn has_become(&self, requirement: &str) -> bool {
        self.is_broad() && MOVED_SINCE_VERSION_1.contains(&(&self.requirement, requirement))
    }

    /// Version 1 stored an unreadable reply as its effects: a body that is no message, and a request
    /// that got no response. The case tells such a request from one that was really not answered.
    fn was_unreadable_reply(&self, fault: &Fault, finding: &Finding) -> bool {
        if !self.is_broad() || fault.subject != REPLY_BODY || finding.party != self.party {
            return false;
        }
        match (self.requirement.as_str(), finding.requirement.as_str()) {
            ("jsonrpc/version-member", "works/reply-not-compressed" | "http/request-content-type") => {
                self.subject == "framing"
            }
            (
                "jsonrpc/request-answered" | "http/stream-carries-response",
                "works/reply-not-compressed"
                | "http/request-content-type"
                | "works/event-ends-with-blank-line",
            ) => self.case.as_ref() == Some(&fault.case),
            _ => false,
        }
    }

    fn has_broad_fingerprint_of(&self, subject: &str) -> bool {
        self.fingerprint.eq_ignore_ascii_case(&fingerprint(
            &self.requirement,
            subject,
            "",
            self.transport,
            self.party,
        ))
    }

    /// Version 1 gave one fingerprint to all prints, and one to a general fault on several subjects.
    /// It named up to three of those, so a further tool is known to be new only beside a whole list.
    fn stands_for(&self, subject: &str, report: &Report) -> bool {
        if self.requirement == "stdio/stdout-only-messages" {
            return true;
        }
        let is_tool = report.tools.called.iter().any(|tool| tool == subject);
        let is_named = self.subject.split(", ").any(|named| named == subject || named == "tools/call");
        let is_of_several = self.has_broad_fingerprint_of(ANY);
        is_of_several && (subject == self.subject || is_named || !is_tool || self.subject.ends_with(" more"))
    }

    /// Whether `fault`, which is this one, has not become worse.
    pub fn is_as_bad_as(&self, fault: &Fault, finding: &Finding) -> bool {
        let has_grown = match (self.missed_by, finding.missed_by) {
            (Some(before), Some(now)) => now > before * TOLERATED_GROWTH,
            _ => false,
        };
        (self.level >= fault.level || self.has_become(&finding.requirement)) && !has_grown
    }

    /// Its revisions in which `report` did not look for it.
    pub fn untested_revisions(&self, report: &Report) -> Vec<Revision> {
        self.revisions.iter().copied().filter(|&revision| !self.was_tested(report, revision)).collect()
    }

    fn was_tested(&self, report: &Report, revision: Revision) -> bool {
        if report.bench.is_some() {
            let is_alike = report.target.transport == Some(self.transport)
                && report.target.revisions.contains(&revision);
            return is_alike
                && report
                    .bench
                    .as_ref()
                    .is_some_and(|bench| bench.has_tested(&self.requirement, &self.subject));
        }
        if self.calls.iter().any(|tool| report.tools.not_called.contains(tool)) {
            return false;
        }
        let is_case_tested = report.cases.iter().any(|case| {
            Some(&case.id) == self.case.as_ref() && case.revision == revision && case.status.is_tested()
        });
        let requirement = report.requirements.iter().find(|result| {
            (&result.id, result.revision, result.transport, result.party)
                == (&self.requirement, revision, self.transport, self.party)
        });
        match requirement {
            Some(result) => result.status.is_tested() && (self.case.is_none() || is_case_tested),
            // A user's own case is its own requirement.
            None => report.target.transport == Some(self.transport) && is_case_tested,
        }
    }
}

/// Each fault of `report`, with the finding that shows it.
pub fn faults_of(report: &Report) -> Vec<(Fault, &Finding)> {
    let mut faults = Vec::new();
    for finding in &report.findings {
        faults.extend(finding.faults().into_iter().map(|fault| (fault, finding)));
    }
    faults
}
