//! From violations to findings: one for each subject and each thing that is wrong with it. The gate
//! groups them for display, once it knows which are excused.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
};

use super::{Occurrence, Presentation, evidence, origin, prints, rerun};
use crate::{
    case::OPENING_CASE,
    judge::{Violation, unanswered},
    report::model::{Finding, Kind},
};

pub fn findings(occurrences: &[Occurrence], kind: Kind, presentation: &Presentation) -> Vec<Finding> {
    let mut occurrences = occurrences.to_vec();
    prints::disown_background_prints(&mut occurrences);
    // The same order whichever connection was quicker; the opening first, since it holds no tool's results.
    occurrences.sort_by_cached_key(|seen| {
        let Violation { level, revision, subject, .. } = &seen.violation;
        (Reverse((*level, *revision)), seen.case != OPENING_CASE, seen.case.clone(), subject.clone())
    });
    let mut faults: Vec<Vec<&Occurrence>> = Vec::new();
    let mut positions = HashMap::new();
    for seen in &occurrences {
        let Violation { requirement, party, subject, .. } = &seen.violation;
        let key = (requirement, seen.transport, *party, subject, seen.violation.detail());
        let position = *positions.entry(key).or_insert(faults.len());
        if position == faults.len() {
            faults.push(Vec::new());
        }
        faults[position].push(seen);
    }
    faults.iter().map(|occurrences| finding(occurrences, kind, presentation)).collect()
}

/// The first of `occurrences` gives the evidence.
pub fn finding(occurrences: &[&Occurrence], kind: Kind, presentation: &Presentation) -> Finding {
    let first = occurrences[0];
    let violation = &first.violation;
    let revisions: BTreeSet<_> = occurrences.iter().map(|seen| seen.violation.revision).collect();
    let (message, evidence) = evidence::describe(violation, &first.stderr, kind, presentation);
    let mut finding = Finding {
        level: violation.level,
        revisions: revisions.into_iter().collect(),
        hosts: violation.hosts.iter().map(|host| (*host).to_owned()).collect(),
        case: first.case.clone(),
        message,
        count: occurrences.iter().map(|seen| seen.violation.count).sum(),
        evidence,
        rerun: rerun::command(first, kind, presentation),
        symptoms: occurrences.iter().map(|seen| origin::symptom(&seen.violation)).collect(),
        is_general: occurrences.iter().any(|seen| seen.violation.is_general),
        ..Finding::new(
            &violation.requirement.to_string(),
            &violation.subject,
            violation.revision,
            first.transport,
            violation.party,
        )
    };
    if let Some(fix) = unanswered::fix_for_exit(violation) {
        finding.fix = Some(fix.to_owned());
    }
    if let Some(source) = violation.source {
        finding.link = Some(source.to_owned());
    }
    // The fuzzer's subject names the smallest input, and where the reply differs depends on the seed.
    if kind != Kind::Fuzz {
        finding.detail = violation.detail();
        finding.update_fingerprint();
    }
    finding
}
