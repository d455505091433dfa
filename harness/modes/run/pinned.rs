//! A user's case that holds only in some revisions is played in one of them, or is said not to have been.

use crate::{
    case::Case,
    report::model::{CaseResult, Report, Status},
    results::Results,
    runner::{Options, Revisions},
};

/// Gives a result to each case whose `revision` was not tested. Unless the user left that revision
/// out, the run cannot pass.
pub fn report_unplayed(report: &mut Report, results: &mut Results, cases: &[Case], options: &Options) {
    for case in cases.iter().filter(|case| options.selection.includes(case)) {
        let tested = &report.target.revisions;
        let Some(revision) = case.script.revision.filter(|own| !tested.is_empty() && !tested.contains(own))
        else {
            continue;
        };
        let is_left_out = matches!(&options.revisions, Revisions::Named(named) if !named.contains(&revision));
        let why = if is_left_out {
            "which --revision leaves out"
        } else if report.interrupted {
            "which the run did not reach"
        } else {
            "which the server did not agree to"
        };
        let reason = format!("it is written for {revision}, {why}");
        let message = format!("Your case {} was not played: {reason}.", case.id);
        if is_left_out || report.interrupted {
            results.note(message);
        } else {
            results.report_unplayed(message);
        }
        report.cases.push(CaseResult::of(case, revision, Status::Untested, Some(reason)));
    }
}
