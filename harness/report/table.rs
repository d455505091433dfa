//! Tables that read the same in a terminal, in Markdown and in HTML.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{
    model::{Report, RequirementResult, Status},
    summary::{self, StatusCounts},
};
use crate::spec::Level;

#[derive(Serialize)]
pub struct Table {
    pub title: &'static str,
    /// What the cells count.
    pub note: &'static str,
    pub header: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

#[derive(Serialize)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Plain,
    Muted,
    Good,
    Warning,
    Bad,
}

impl Cell {
    pub fn new(tone: Tone, text: impl ToString) -> Self {
        Self { text: text.to_string(), tone }
    }
}

pub const COUNT_HEADER: [&str; 4] = ["pass", "fail", "untested", "not applicable"];

pub fn count_cells(counts: StatusCounts) -> [Cell; 4] {
    let StatusCounts { pass, fail, untested, not_applicable } = counts;
    [(Tone::Good, pass), (Tone::Bad, fail), (Tone::Plain, untested), (Tone::Plain, not_applicable)]
        .map(|(tone, count)| Cell::new(if count == 0 { Tone::Muted } else { tone }, count))
}

/// The counts for each revision, unless they would only say that nothing was tested.
pub fn counts(report: &Report) -> Option<Table> {
    let rows = summary::by_revision(report).into_iter().map(|(label, results)| {
        [Cell::new(Tone::Plain, label)]
            .into_iter()
            .chain(count_cells(StatusCounts::of_specification(results)))
            .collect()
    });
    summary::has_results(report).then(|| Table {
        title: "Summary",
        note: "",
        header: ["Requirements"].into_iter().chain(COUNT_HEADER).map(str::to_owned).collect(),
        rows: rows.collect(),
    })
}

/// The tables of a benchmark; none for another report.
pub fn figures(report: &Report) -> Vec<Table> {
    report.bench.iter().flat_map(super::bench::tables::of).collect()
}

/// A row for each area of the specification that applies, and a column for each labelled set of results.
pub fn areas(columns: &[(String, Vec<&RequirementResult>)]) -> Table {
    let all = columns.iter().flat_map(|(_, results)| results);
    let names: BTreeSet<_> = all
        .filter(|result| result.status != Status::NotApplicable && !summary::is_our_rule(&result.id))
        .map(|result| summary::area(&result.id))
        .collect();
    let row = |area: &str| {
        let cells = columns.iter().map(|(_, results)| {
            if results.is_empty() {
                return Cell::new(Tone::Muted, Status::Untested.as_str());
            }
            area_cell(results.iter().copied().filter(|result| summary::area(&result.id) == area).collect())
        });
        [Cell::new(Tone::Plain, area)].into_iter().chain(cells).collect()
    };
    Table {
        title: "Areas",
        note: "Requirements that passed, out of those tested. Untested ones follow in brackets.",
        header: ["Area".to_owned()]
            .into_iter()
            .chain(columns.iter().map(|(label, _)| label.clone()))
            .collect(),
        rows: names.into_iter().map(row).collect(),
    }
}

fn area_cell(results: Vec<&RequirementResult>) -> Cell {
    let StatusCounts { pass, fail, untested, .. } = StatusCounts::of(results.iter().copied());
    let tone = match worst_failure(&results) {
        Some(level) => failure_tone(level),
        None if pass > 0 => Tone::Good,
        None => Tone::Muted,
    };
    match (pass + fail, untested) {
        (0, 0) => Cell::new(tone, "n/a"),
        (0, _) => Cell::new(tone, format!("({untested})")),
        (tested, 0) => Cell::new(tone, format!("{pass}/{tested}")),
        (tested, _) => Cell::new(tone, format!("{pass}/{tested} ({untested})")),
    }
}

fn worst_failure(results: &[&RequirementResult]) -> Option<Level> {
    results.iter().filter(|result| result.status == Status::Fail).map(|result| result.level).max()
}

pub fn failure_tone(level: Level) -> Tone {
    if level == Level::Must { Tone::Bad } else { Tone::Warning }
}
