//! From what the conversations showed to a report on both sides.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    case::Skip,
    judge::observer::Summary,
    report::model::{Problem, Report},
    results::{Presentation, Results, coverage},
    spec::{Revision, Role, Transport, catalogue::Requirement, rule},
};

const MAX_NAMED_CASES: usize = 10;

#[derive(Clone, Default)]
pub struct RecordResults {
    results: Results,
    /// The kinds of conversation that took place.
    established: BTreeSet<(Transport, Revision)>,
    server: Value,
    /// The first few cases that were saved, and how many were.
    cases: Vec<String>,
    case_count: usize,
    has_refused_probe: bool,
    /// Some of the traffic went unjudged.
    pub(super) is_cut_short: bool,
}

impl RecordResults {
    /// Returns whether the note is new.
    pub(super) fn note(&mut self, note: String) -> bool {
        self.results.note(note)
    }

    pub(super) fn add(&mut self, mut summary: Summary, transport: Transport, case: Option<String>) {
        if summary.is_established {
            self.established.insert((transport, summary.revision));
        } else {
            summary.evidence.held.clear();
        }
        self.has_refused_probe |= !summary.is_established && summary.revision.is_modern();
        if summary.is_joined_late && summary.is_established {
            self.note(
                "A session began before the recording did, so its handshake was not judged.".to_owned(),
            );
        }
        if self.server.is_null() {
            self.server = summary.server;
        }
        // A client may probe in a process of its own, which this recording does not see.
        summary
            .evidence
            .violations
            .retain(|violation| violation.requirement != rule!("stdio/discover-probe-first"));
        self.results.add_evidence(summary.evidence, transport, case.as_deref().unwrap_or_default(), "");
        self.case_count += usize::from(case.is_some());
        if self.cases.len() <= MAX_NAMED_CASES {
            self.cases.extend(case);
        }
    }

    pub fn case_count(&self) -> usize {
        self.case_count
    }

    pub fn is_empty(&self) -> bool {
        self.established.is_empty() && self.case_count == 0 && self.results.is_empty()
    }

    /// The client only asked for the era, and will start the server again for the real conversation.
    pub fn is_only_a_probe(&self) -> bool {
        self.has_refused_probe && self.is_empty()
    }

    pub fn fill(&self, report: &mut Report, presentation: &Presentation) {
        let text = |member: &str| {
            self.server[member]
                .as_str()
                .map(|text| presentation.secrets.mask(text).chars().take(100).collect())
        };
        (report.target.name, report.target.version) = (text("name"), text("version"));
        report.target.transport =
            self.established.iter().next().map(|(transport, _)| *transport).or(report.target.transport);
        report.target.revisions =
            BTreeSet::from_iter(self.established.iter().map(|(_, revision)| *revision)).into_iter().collect();
        for &(transport, revision) in &self.established {
            for party in [Role::Server, Role::Client] {
                let why = |rule: &Requirement| why_unjudged(rule, party);
                report.requirements.extend(self.results.statuses(party, revision, transport, why));
            }
        }

        if self.case_count > 0 {
            let shown = crate::redact::text::shown_of(self.case_count, MAX_NAMED_CASES);
            let names: Vec<String> =
                self.cases.iter().take(shown).map(|case| format!("{case}.yaml")).collect();
            let rest = match self.case_count - names.len() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            report.notes.push(format!("Recorded as {}{rest}.", names.join(", ")));
        }
        if self.has_refused_probe && !report.target.revisions.iter().any(|revision| revision.is_modern()) {
            report
                .notes
                .push("The client tried the modern era, and the server gave no modern answer.".to_owned());
        }
        self.results.fill(report, presentation);
        if self.is_cut_short {
            report.set_incomplete(Problem::new(
                "Part of the conversation was not judged.",
                "The notes say why.",
            ));
        } else if self.established.is_empty() {
            report.set_incomplete(Problem::new(
                "No conversation took place: the server gave no result to any client.",
                "Look at the server's stderr in the host's log, or try it with `mcp-conform run`.",
            ));
        }
    }
}

fn why_unjudged(rule: &Requirement, party: Role) -> Skip {
    Skip::untested(match coverage::monitors(rule.id, party).next() {
        Some(_) => "nothing in the conversation could have broken it",
        None => "it cannot be judged by watching a conversation",
    })
}
