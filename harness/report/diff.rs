//! What changed between two reports.

use serde::Serialize;

use super::{
    bench::comparison::Comparison,
    document::Document,
    gate, grouping,
    known_fault::{KnownFault, faults_of},
    model::{FORMAT_VERSION, Fault, Finding, Report, Verdict},
};
use crate::spec::Level;

#[derive(Serialize)]
pub struct Diff<'a> {
    format_version: u32,
    kind: &'static str,
    /// `fail` for a new finding that fails the gate; else `untestable` if the later run was not complete.
    pub verdict: Verdict,
    /// Only in the later report, or more severe there.
    pub new: Vec<Change<'a>>,
    pub fixed: Vec<Change<'a>>,
    pub unchanged: Vec<Change<'a>>,
    /// Gone from the later report, which did not look for them.
    pub untested: Vec<Change<'a>>,
    /// For each server of which both are benchmarks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub figures: Vec<Compared<'a>>,
}

#[derive(Serialize)]
pub struct Compared<'a> {
    pub server: Option<&'a str>,
    #[serde(flatten)]
    pub comparison: Comparison,
}

#[derive(Serialize)]
pub struct Change<'a> {
    pub server: Option<&'a str>,
    #[serde(flatten)]
    pub finding: Finding,
}

impl<'a> Diff<'a> {
    /// Without `fail_on`, the gate is the one that the later report was run with. `tolerance` is for benchmarks.
    pub fn between(
        before: &'a Document,
        after: &'a Document,
        fail_on: Option<Level>,
        tolerance: f64,
    ) -> Self {
        let are_single = matches!((before, after), (Document::One(_), Document::One(_)));
        let counterpart = |report: &Report, other: &'a Document| {
            other
                .reports()
                .into_iter()
                .find(|other| are_single || other.target.server == report.target.server)
        };
        let (mut new, mut fixed, mut unchanged, mut untested) = (vec![], vec![], vec![], vec![]);
        let mut has_failed = false;
        for report in after.reports() {
            let earlier = counterpart(report, before).map(known_faults).unwrap_or_default();
            for finding in &report.findings {
                let (known, unknown): (Vec<_>, Vec<_>) = finding.faults().into_iter().partition(|fault| {
                    earlier
                        .iter()
                        .any(|old| old.is(fault, finding, report) && old.is_as_bad_as(fault, finding))
                });
                unchanged.extend(Change::of(known, finding, report));
                if let Some(change) = Change::of(unknown, finding, report) {
                    has_failed |= gate::fails(&change.finding, fail_on.unwrap_or(report.fail_on));
                    new.push(change);
                }
            }
        }
        for report in before.reports() {
            let later = counterpart(report, after);
            let remaining = later.map(faults_of).unwrap_or_default();
            for finding in &report.findings {
                let (mut gone, mut unknown) = (Vec::new(), Vec::new());
                for fault in finding.faults() {
                    let old = KnownFault::new(&fault, finding, report);
                    match later {
                        Some(later) if remaining.iter().any(|(now, finding)| old.is(now, finding, later)) => {
                        }
                        Some(later)
                            if gate::is_complete(later) && old.untested_revisions(later).is_empty() =>
                        {
                            gone.push(fault)
                        }
                        _ => unknown.push(fault),
                    }
                }
                fixed.extend(Change::of(gone, finding, report));
                untested.extend(Change::of(unknown, finding, report));
            }
        }
        let mut figures = Vec::new();
        for report in after.reports() {
            // The figures of a run that was cut short show nothing.
            let earlier =
                counterpart(report, before).filter(|it| gate::is_complete(it) && gate::is_complete(report));
            let Some(comparison) =
                earlier.and_then(|earlier| Comparison::between(earlier, report, tolerance))
            else {
                continue;
            };
            let server = report.target.server.as_deref();
            for finding in comparison.findings(report) {
                has_failed = true;
                new.retain(|known| known.finding.fingerprint != finding.fingerprint);
                new.push(Change { server, finding });
            }
            figures.push(Compared { server, comparison });
        }
        let verdict = match after.reports().into_iter().all(gate::is_complete) {
            _ if has_failed => Verdict::Fail,
            true => Verdict::Pass,
            false => Verdict::Untestable,
        };
        Self {
            format_version: FORMAT_VERSION,
            kind: "diff",
            verdict,
            new,
            fixed,
            unchanged,
            untested,
            figures,
        }
    }
}

impl<'a> Change<'a> {
    /// The part of `finding` that `faults` make up, if any.
    fn of(faults: Vec<Fault>, finding: &Finding, report: &'a Report) -> Option<Self> {
        let first = faults.first()?.clone();
        let mut finding = finding.clone();
        if faults.len() < finding.faults.len() {
            if first.fingerprint != finding.fingerprint {
                // The report keeps the evidence of its first fault only.
                (finding.evidence, finding.rerun) = Default::default();
            }
            finding.level = faults.iter().map(|fault| fault.level).max().unwrap_or(first.level);
            (finding.detail, finding.message, finding.case) = (first.detail, first.message, first.case);
            (finding.revisions, finding.fingerprint) = (first.revisions, first.fingerprint);
            finding.faults = faults;
            grouping::name_subjects(&mut finding);
        }
        Some(Self { server: report.target.server.as_deref(), finding })
    }
}

fn known_faults(report: &Report) -> Vec<KnownFault> {
    faults_of(report).iter().map(|(fault, finding)| KnownFault::new(fault, finding, report)).collect()
}
