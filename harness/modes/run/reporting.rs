//! What a report says of a run beside its findings: the cases, the tools, and why a rule went untested.

use std::collections::BTreeSet;

use super::outcomes::{Outcomes, RevisionOutcomes};
use crate::{
    case::{Case, Skip},
    discover,
    judge::monitors::framing::BOUNDED,
    peer::client::CallTools,
    redact::Secrets,
    report::model::{CaseResult, Problem, Report, Status, ToolUse},
    results::{Results, coverage, why_unchecked},
    runner::Options,
    spec::{Role, Transport, catalogue::Requirement},
};

/// The target, and which of its tools, resources and prompts work.
pub fn describe_items(
    report: &mut Report,
    results: &mut Results,
    outcomes: &mut Outcomes,
    cases: &[Case],
    options: &Options,
    secrets: &Secrets,
) {
    for loss in std::mem::take(&mut outcomes.losses).causes() {
        results.add(loss);
    }
    super::items::judge(results, outcomes, cases, &options.selection);
    report.items = super::items::list(results, outcomes, cases, secrets);
    discover::describe(&mut report.target, outcomes.revisions.values().map(|revision| &revision.inventory));
}

/// The status of each rule and case. It comes once all the evidence is in.
pub fn describe_rules(
    report: &mut Report,
    results: &mut Results,
    outcomes: &Outcomes,
    cases: &[Case],
    options: &Options,
) {
    for (&revision, tested) in &outcomes.revisions {
        let why = |rule: &Requirement| why_unjudged(rule, tested, cases, options, report.interrupted);
        let mut statuses = results.statuses(Role::Server, revision, tested.inventory.transport, why);
        if tested.is_for_users_cases {
            statuses.retain(|result| result.status.is_tested());
            results.note(format!("{revision} was tested only as far as your own cases need it."));
        }
        report.requirements.extend(statuses);
        let selected = cases.iter().filter(|case| options.selection.includes(case));
        report.cases.extend(selected.filter_map(|case| case_result(case, tested)));
        for note in tested.inventory.notes() {
            results.note(note);
        }
    }
    if let Some(problem) = unread_list(results, outcomes) {
        results.set_incomplete(problem);
    }
    report.tools = tool_use(outcomes);
    super::pinned::report_unplayed(report, results, cases, options);
    if report.target.transport == Some(Transport::Ws) {
        results.note(
            "The specification has no rules for WebSocket, so only the transport-neutral ones were applied.",
        );
    }
    let by_id = report.cases_by_id();
    for case in cases.iter().filter(|case| case.is_users()) {
        let Some(own) = by_id.get(case.id.as_str()) else { continue };
        if !own.iter().any(|result| result.status.is_tested())
            && let Some(skipped) = own.iter().rfind(|result| result.status == Status::NotApplicable)
        {
            let reason = skipped.reason.as_deref().unwrap_or_default();
            results.note(format!("Your case {} was skipped: {reason}.", case.id));
        }
    }
    if let Some(note) = options.selection.note(cases) {
        results.note(note);
    }
}

/// `None` for a case that has no place in this revision.
fn case_result(case: &Case, tested: &RevisionOutcomes) -> Option<CaseResult> {
    let revision = tested.inventory.revision;
    if tested.is_for_users_cases && !case.is_users()
        || case.script.revision.is_some_and(|own| own != revision)
    {
        return None;
    }
    let (status, reason) = match tested.cases.get(&case.id) {
        Some(known) => known.clone(),
        None if case.applies(revision, tested.inventory.transport) => {
            (Status::Untested, Some("the run ended before the case".to_owned()))
        }
        None if case.is_users() => (Status::NotApplicable, Some("its `when` rules it out".to_owned())),
        None => return None,
    };
    Some(CaseResult::of(case, revision, status, reason))
}

/// A list that is longer than we read breaks no rule, but the run is no pass.
fn unread_list(results: &Results, outcomes: &Outcomes) -> Option<Problem> {
    // The main lists are read even if their cases, which make the findings, are not selected.
    let listings = outcomes.revisions.values().flat_map(|tested| &tested.inventory.listings);
    let listed = listings.filter_map(|(method, listing)| Some((*method, listing.past_limit.as_ref()?)));
    let found = results.violations().filter(|seen| seen.requirement == BOUNDED && !seen.is_past_limit());
    let (list, limit) = listed.chain(found.map(|seen| (seen.subject.as_str(), &seen.message))).next()?;
    let message = format!("{list} was not read to its end: {limit}");
    Some(Problem::new(message, "Make the list end sooner; what comes later on it was not tested."))
}

fn why_unjudged(
    rule: &Requirement,
    tested: &RevisionOutcomes,
    cases: &[Case],
    options: &Options,
    is_interrupted: bool,
) -> Skip {
    if let Some(skip) = super::features::lack(rule, &tested.inventory) {
        return skip;
    }
    let lack = tested.inventory.lack_for(rule.area());
    if let Some(skip) = tested.doubts.get(&rule.id).or(lack.as_ref().filter(|lack| !lack.is_applicable)) {
        return skip.clone();
    }
    if let Some(skip) = why_unchecked(rule, Role::Server, cases) {
        return skip;
    }
    let own_cases: Vec<&Case> = coverage::cases(rule.id, cases).collect();
    if is_interrupted {
        Skip::untested("the run was interrupted")
    } else if !own_cases.is_empty() && !own_cases.iter().any(|case| options.selection.includes(case)) {
        Skip::untested("its case was not selected")
    } else {
        lack.unwrap_or_else(|| Skip::untested("nothing that the server sent could have broken it"))
    }
}

fn tool_use(outcomes: &Outcomes) -> ToolUse {
    let inventories = || outcomes.revisions.values().map(|revision| &revision.inventory);
    let listed: BTreeSet<&str> = inventories()
        .flat_map(|inventory| inventory.tools())
        .filter_map(|tool| tool["name"].as_str())
        .collect();
    let not_called: Vec<String> =
        listed.into_iter().filter(|name| !outcomes.called_tools.contains(*name)).map(str::to_owned).collect();
    let forbidding = inventories()
        .find(|inventory| inventory.tools().iter().any(|tool| inventory.policy.needs_flag(tool)));
    let hint = forbidding.map(|inventory| {
        let flags = match inventory.policy.calls {
            CallTools::None => "--call-tools read-only or --allow-tool NAME",
            _ => "Only tools declared read-only are called. --allow-tool NAME or --call-tools all",
        };
        format!("{flags} would also check the results, argument validation and progress of the others.")
    });
    ToolUse { called: outcomes.called_tools.iter().cloned().collect(), not_called, hint }
}
