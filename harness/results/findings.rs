//! From violations to findings: one for each root cause, with its evidence and a command that reruns it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Occurrence, Presentation, evidence::evidence};
use crate::{
    case::OPENING_CASE,
    judge::Violation,
    redact::text::listed,
    report::{
        fingerprint,
        model::{Finding, Kind},
    },
    spec::{Role, Transport},
};

const NAMED_SUBJECTS: usize = 3;

pub fn findings(occurrences: &[Occurrence], kind: Kind, presentation: &Presentation) -> Vec<Finding> {
    let mut general_subjects: BTreeMap<(&str, Role), BTreeSet<&str>> = BTreeMap::new();
    for Violation { requirement, party, subject, .. } in
        occurrences.iter().map(|seen| &seen.violation).filter(|seen| seen.is_general)
    {
        general_subjects.entry((requirement, *party)).or_default().insert(subject);
    }
    // A general fault that shows on several subjects is one finding, keyed on none of them.
    let mut causes: BTreeMap<(&str, Transport, Role, Option<&str>), Vec<&Occurrence>> = BTreeMap::new();
    for seen in occurrences {
        let Violation { requirement, party, subject, .. } = &seen.violation;
        let is_shared = general_subjects
            .get(&(requirement, *party))
            .is_some_and(|all| all.len() > 1 && all.contains(subject.as_str()));
        let subject = if is_shared { None } else { Some(subject.as_str()) };
        causes.entry((requirement, seen.transport, *party, subject)).or_default().push(seen);
    }
    causes.into_values().map(|occurrences| finding(occurrences, kind, presentation)).collect()
}

pub fn finding(mut occurrences: Vec<&Occurrence>, kind: Kind, presentation: &Presentation) -> Finding {
    // The same order whichever connection was quicker; the opening first, since it holds no tool's results.
    occurrences.sort_by_key(|seen| {
        let Violation { level, revision, subject, .. } = &seen.violation;
        (std::cmp::Reverse((*level, *revision)), seen.case != OPENING_CASE, &seen.case, subject)
    });
    let Occurrence { violation, transport, case, stderr } = occurrences[0];
    let mut seen_subjects = BTreeSet::new();
    let distinct: Vec<&Occurrence> =
        occurrences.iter().copied().filter(|seen| seen_subjects.insert(&seen.violation.subject)).collect();
    let mut finding = Finding::new(
        &violation.requirement,
        &violation.subject,
        violation.revision,
        *transport,
        violation.party,
    );
    if distinct.len() > 1 {
        let subjects: Vec<&str> = distinct.iter().map(|seen| seen.violation.subject.as_str()).collect();
        finding.subject = listed(&subjects, NAMED_SUBJECTS);
        finding.fingerprint = fingerprint(&violation.requirement, "*", *transport, violation.party);
    }
    finding.revisions =
        BTreeSet::from_iter(occurrences.iter().map(|seen| seen.violation.revision)).into_iter().collect();
    finding.level = violation.level;
    finding.case.clone_from(case);
    finding.message.clone_from(&violation.message);
    finding.count = occurrences.iter().map(|seen| seen.violation.count).sum();
    finding.evidence = evidence(violation, stderr, presentation);
    // Two subjects are enough for a general fault to come out with the same fingerprint again.
    finding.rerun = super::rerun::command(&distinct[..distinct.len().min(2)], kind, presentation);
    finding
}
