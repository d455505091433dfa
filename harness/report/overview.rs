//! What the author wants to know first: which of their things work, and what to do next.

use serde::Serialize;

use super::{
    gate,
    items::{EXCLUDED, Item, ItemKind, ItemStatus},
    model::{CaseResult, Finding, Origin, Report, Status},
    summary,
    table::Tone,
};
use crate::{
    redact::text::{clip, counted, listed, shown_of},
    spec::{
        Level, Revision,
        catalogue::{self, Trait},
    },
};

/// Up to this many things get a row each. Of more, only the first few that need attention do.
const MAX_ROWS: usize = 20;
const MAX_ROWS_OF_A_GROUP: usize = 4;
const MAX_NAME: usize = 60;

/// One thing that was tried, or several that fared alike.
#[derive(Serialize)]
pub struct Row {
    pub tone: Tone,
    pub status: &'static str,
    pub kind: &'static str,
    pub name: String,
    /// How many calls succeeded, as in `2 of 3`.
    pub succeeded: String,
    pub note: String,
}

/// A row for each item and for each of the user's cases, the failing first.
pub fn rows(report: &Report) -> Vec<Row> {
    let mut items: Vec<&Item> = report.items.iter().collect();
    items.sort_by_key(|item| (urgency(item.status), item.kind));
    let mut rows: Vec<Row> = items.into_iter().map(|item| item_row(item, report)).collect();
    rows.extend(own_cases(report).iter().map(OwnCase::row));
    rows.sort_by_key(|row| !matches!(row.tone, Tone::Bad));
    rows
}

/// The same, in a table that fits a screen however many there are.
pub fn brief_rows(report: &Report) -> Vec<Row> {
    let all = rows(report);
    if all.len() <= MAX_ROWS {
        return all;
    }
    let mut groups: Vec<Vec<Row>> = Vec::new();
    for row in all {
        match groups.last_mut() {
            Some(group) if (group[0].status, group[0].kind) == (row.status, row.kind) => group.push(row),
            _ => groups.push(vec![row]),
        }
    }
    let mut rows = Vec::new();
    for mut group in groups {
        let limit = match (group[0].tone, group[0].kind) {
            (Tone::Bad, _) | (_, "case") => MAX_ROWS,
            (Tone::Warning, _) => MAX_ROWS_OF_A_GROUP,
            _ => 0,
        };
        let rest = group.split_off(shown_of(group.len(), limit));
        let name = format!("{} {}", rest.len(), if group.is_empty() { "in all" } else { "more" });
        rows.extend(group);
        if let Some(first) = rest.first() {
            let names: Vec<String> = rest.iter().map(|row| clip(&row.name, MAX_NAME)).collect();
            let note = listed(&names, MAX_ROWS_OF_A_GROUP);
            rows.push(Row { name: format!("({name})"), succeeded: String::new(), note, ..*first });
        }
    }
    rows
}

fn urgency(status: ItemStatus) -> u8 {
    match status {
        ItemStatus::Fails => 0,
        ItemStatus::Unproven => 1,
        ItemStatus::NotCalled => 2,
        ItemStatus::Works => 3,
    }
}

fn item_row(item: &Item, report: &Report) -> Row {
    let (tone, status) = match item.status {
        ItemStatus::Fails => (Tone::Bad, "fails"),
        ItemStatus::Unproven => (Tone::Warning, "unproven"),
        ItemStatus::NotCalled => (Tone::Muted, "not called"),
        ItemStatus::Works => (Tone::Good, "works"),
    };
    // A result that breaks a rule is no error, but "fails, 6 of 6 succeeded" would only puzzle.
    let has_only_bad_results = item.status == ItemStatus::Fails && item.successes == item.calls;
    let succeeded = if item.calls == 0 || has_only_bad_results {
        String::new()
    } else {
        format!("{} of {}", item.successes, item.calls)
    };
    Row {
        tone,
        status,
        kind: item.kind.as_str(),
        name: item.name.clone(),
        succeeded,
        note: note(item, report),
    }
}

/// Why an item has its status, on one line.
pub fn note(item: &Item, report: &Report) -> String {
    let cause = match item.status {
        // A refusal among its calls is no news.
        ItemStatus::Works => None,
        ItemStatus::NotCalled => item.reason.as_deref(),
        ItemStatus::Unproven => item.first_error.as_deref().or(item.reason.as_deref()),
        ItemStatus::Fails => item.first_error.as_deref(),
    };
    let cause = cause.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
    let tested = &report.target.revisions;
    if item.fails_in.is_empty() || tested.iter().all(|revision| item.fails_in.contains(revision)) {
        return cause;
    }
    format!("in {} only: {cause}", listed(&item.fails_in, usize::MAX))
}

/// One of the user's cases, over all revisions.
pub struct OwnCase<'a> {
    /// The result that tells most: a failure, or else a pass.
    result: &'a CaseResult,
    /// Where it fails, if it passes elsewhere.
    fails_only_in: Vec<Revision>,
}

impl OwnCase<'_> {
    pub fn id(&self) -> &str {
        &self.result.id
    }

    pub fn has_passed(&self) -> bool {
        self.result.status == Status::Pass
    }

    pub fn status(&self) -> &'static str {
        match self.result.status {
            Status::Pass => "passes",
            Status::Fail => "fails",
            Status::Untested => "not played",
            Status::NotApplicable => "skipped",
        }
    }

    fn row(&self) -> Row {
        let tone = match self.result.status {
            Status::Pass => Tone::Good,
            Status::Fail => Tone::Bad,
            Status::Untested => Tone::Warning,
            Status::NotApplicable => Tone::Muted,
        };
        let mut note = self.result.reason.clone().unwrap_or_else(|| self.result.title.clone());
        if !self.fails_only_in.is_empty() {
            note = format!("in {} only: {note}", listed(&self.fails_only_in, usize::MAX));
        }
        let name = self.id().to_owned();
        Row { tone, status: self.status(), kind: "case", name, succeeded: String::new(), note }
    }
}

/// The failing first.
pub fn own_cases(report: &Report) -> Vec<OwnCase<'_>> {
    let rank = |result: &CaseResult| match result.status {
        Status::Fail => 0,
        Status::Pass => 1,
        Status::Untested => 2,
        Status::NotApplicable => 3,
    };
    let mut cases = Vec::new();
    for mut results in report.cases_by_id().into_values().filter(|results| results[0].file.is_some()) {
        results.sort_by_key(|result| rank(result));
        let passes = results.iter().any(|result| result.status == Status::Pass);
        let failures = results.iter().filter(|result| passes && result.status == Status::Fail);
        let fails_only_in = failures.map(|result| result.revision).collect();
        cases.push(OwnCase { result: results[0], fails_only_in });
    }
    cases.sort_by_key(|case| rank(case.result));
    cases
}

/// As in "2 of your 3 cases passed, 1 failed", if the user has any.
pub fn cases_sentence(report: &Report) -> Option<String> {
    let cases = own_cases(report);
    let count = |status| cases.iter().filter(|case| case.result.status == status).count();
    let lead = format!("{} of your {} passed", count(Status::Pass), counted(cases.len(), "case"));
    let rest =
        [(Status::Fail, "failed"), (Status::Untested, "not played"), (Status::NotApplicable, "skipped")];
    (!cases.is_empty()).then(|| with_counts(lead, rest.map(|(status, words)| (count(status), words))))
}

/// As in "2 of 9 tools seen to work, 7 not called", if the server offers any.
pub fn items_sentence(report: &Report) -> Option<String> {
    let first = report.items.first()?;
    let count = |status| report.items.iter().filter(|item| item.status == status).count();
    let is_one_kind = report.items.iter().all(|item| item.kind == first.kind);
    let all = counted(report.items.len(), if is_one_kind { first.kind.as_str() } else { "item" });
    let lead = format!("{} of {all} seen to work", count(ItemStatus::Works));
    let rest = [(count(ItemStatus::Fails), "failing"), (count(ItemStatus::Unproven), "unproven")];
    Some(format!("{}, {} not called", with_counts(lead, rest), count(ItemStatus::NotCalled)))
}

/// How many tools there are, if none was seen to work or to fail. Otherwise 0.
pub fn unseen_tools(report: &Report) -> usize {
    let tools: Vec<&Item> = report.items.iter().filter(|item| item.kind == ItemKind::Tool).collect();
    let is_any_seen = tools.iter().any(|tool| matches!(tool.status, ItemStatus::Works | ItemStatus::Fails));
    if is_any_seen { 0 } else { tools.len() }
}

fn with_counts<const N: usize>(lead: String, counts: [(usize, &str); N]) -> String {
    let counts = counts.into_iter().filter(|(count, _)| *count > 0);
    counts.fold(lead, |sentence, (count, words)| format!("{sentence}, {count} {words}"))
}

/// What was seen to work, and the one thing to do next.
pub fn conclusion(report: &Report) -> String {
    let counts: Vec<String> = items_sentence(report).into_iter().chain(cases_sentence(report)).collect();
    let counts = if counts.is_empty() { String::new() } else { counts.join("; ") + ". " };
    format!("{counts}Next: {}", next_step(report))
}

fn next_step(report: &Report) -> String {
    let findings = summary::unfolded(report);
    let first_with = |status| report.items.iter().find(|item| item.status == status);
    let is_unproven_tool = |item: &&Item| (item.kind, item.status) == (ItemKind::Tool, ItemStatus::Unproven);
    let is_left_out =
        |item: &&Item| item.status == ItemStatus::NotCalled && item.reason.as_deref() != Some(EXCLUDED);
    let open = findings.iter().find(|finding| !finding.excused && finding.level > Level::Advice);
    if let Some(finding) = findings.iter().find(|finding| gate::fails(finding, report.fail_on)) {
        what_to_fix(finding, report)
    } else if let Some(problem) = &report.problem {
        problem.next_step.lines().next().unwrap_or_default().to_owned()
    } else if !report.stale.is_empty() {
        "take the stale entries out of the baseline.".to_owned()
    } else if let Some(item) = first_with(ItemStatus::Fails) {
        format!("fix {}.", clip(&item.name, MAX_NAME))
    } else if report.tools.hint.is_some() {
        "allow the tools that are safe to call, with --allow-tool NAME or `mcp-conform init`.".to_owned()
    } else if let Some(tool) = report.items.iter().find(is_unproven_tool) {
        let name = clip(&tool.name, MAX_NAME);
        format!("see why {name} is unproven; if it needs real arguments, give them in mcp-conform.toml.")
    } else if let Some(finding) = open {
        what_to_fix(finding, report)
    } else if let Some(item) = first_with(ItemStatus::Unproven).or(report.items.iter().find(is_left_out)) {
        format!("try {} yourself, with `mcp-conform call`.", clip(&item.name, MAX_NAME))
    } else {
        "try malformed input, with `mcp-conform fuzz`.".to_owned()
    }
}

fn what_to_fix(finding: &Finding, report: &Report) -> String {
    let requirement = &finding.requirement;
    if finding.origin == Some(Origin::Sdk) {
        return match &finding.fixed_in {
            Some(release) => format!("upgrade to {release}, which does not break {requirement}."),
            None => format!("work round {requirement}, which is the SDK's fault, or list it in a baseline."),
        };
    }
    if catalogue::find(requirement).is_some_and(|rule| rule.has(Trait::NeedsContract)) {
        return format!(
            "undo the change to {}, or accept it with --update-contract.",
            clip(&finding.subject, MAX_NAME)
        );
    }
    let item = finding.subjects.iter().find(|name| report.items.iter().any(|item| item.name == **name));
    match (requirement.strip_prefix("case/"), item) {
        (Some(case), _) => format!("see why your case {case} fails."),
        (None, Some(name)) => format!("fix {} ({requirement}).", clip(name, MAX_NAME)),
        (None, None) => format!("fix {requirement}."),
    }
}
