//! A user's case that holds only in some revisions is played in one of them, or is said not to have been.

use crate::{
    case::Case,
    engine::{Options, Revisions},
    report::model::{CaseResult, Problem, Report, Status},
};

/// Gives a result to each case whose `revision` was not tested. Unless the user left that revision
/// out, the run cannot pass.
pub fn report_unplayed(report: &mut Report, cases: &[Case], options: &Options) -> Option<Problem> {
    let mut problem = None;
    for case in cases.iter().filter(|case| options.selection.includes(case)) {
        let tested = &report.target.revisions;
        let Some(revision) = case.script.revision.filter(|own| !tested.is_empty() && !tested.contains(own))
        else {
            continue;
        };
        let is_left_out = matches!(&options.revisions, Revisions::Named(named) if !named.contains(&revision));
        let why = match () {
            _ if is_left_out => "which --revision leaves out",
            _ if report.interrupted => "which the run did not reach",
            _ => "which the server did not agree to",
        };
        let reason = format!("it is written for {revision}, {why}");
        if !is_left_out && !report.interrupted {
            problem.get_or_insert_with(|| Problem {
                message: format!("Your case {} was not played: {reason}.", case.id),
                next_step: "Record it again with this server, or leave it out with --skip.".to_owned(),
                stderr: String::new(),
            });
        }
        let (id, title) = (case.id.clone(), case.script.title.clone());
        report.cases.push(CaseResult {
            id,
            file: case.path.clone(),
            title,
            revision,
            status: Status::Untested,
            reason: Some(reason),
        });
    }
    problem
}
