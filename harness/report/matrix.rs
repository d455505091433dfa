//! Several implementations side by side.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    bench::{self, Bench},
    document::Document,
    model::{CaseResult, Finding, Report, Status, Verdict},
    summary::{self, Headline, StatusCounts},
    table::{self, Cell, Table, Tone},
};
use crate::{
    redact::text::{clip, listed},
    spec::Level,
};

const MAX_NAME: usize = 40;

pub struct Matrix<'a> {
    /// Each report, with a label that tells it from the others.
    columns: Vec<(String, &'a Report)>,
}

impl<'a> Matrix<'a> {
    /// Takes each document with the name of its file.
    pub fn new(documents: &'a [(String, Document)]) -> Self {
        let mut candidates = Vec::new();
        for (file, document) in documents {
            for report in document.reports() {
                let name = clip(summary::name(report), MAX_NAME);
                let transport = report.target.transport.map_or("?", |transport| transport.as_str());
                candidates.push((
                    [name.clone(), format!("{name} ({transport})"), format!("{name} ({file})")],
                    report,
                ));
            }
        }
        let is_unique =
            |label: &&String| candidates.iter().filter(|(labels, _)| labels.contains(label)).count() == 1;
        let label = |labels: &[String; 3]| labels.iter().find(is_unique).unwrap_or(&labels[2]).clone();
        Self { columns: candidates.iter().map(|(labels, report)| (label(labels), *report)).collect() }
    }

    /// With `numbered`, columns are headed by the row numbers of the first table, to stay narrow.
    pub(super) fn tables(&self, numbered: bool) -> Vec<Table> {
        let heading =
            |index: usize| if numbered { format!("[{}]", index + 1) } else { self.columns[index].0.clone() };
        let headings: Vec<_> = (0..self.columns.len()).map(heading).collect();
        let results = self.columns.iter().map(|(_, report)| report.requirements.iter().collect());
        let areas = table::areas(&headings.iter().cloned().zip(results).collect::<Vec<_>>());
        let overview = self.benches().map_or_else(
            || self.overview(numbered),
            |benches| bench::tables::side_by_side(&benches, numbered),
        );
        let tables = [overview, self.broken(headings), self.hosts(numbered), areas];
        tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
    }

    /// The figures of each report with its label, if all are benchmarks.
    pub(super) fn benches(&self) -> Option<Vec<(&str, &Bench)>> {
        self.columns.iter().map(|(label, report)| Some((label.as_str(), report.bench.as_ref()?))).collect()
    }

    fn overview(&self, numbered: bool) -> Table {
        let row = |(index, (label, report)): (usize, &(String, &Report))| {
            let tone = match report.verdict {
                Verdict::Pass => Tone::Good,
                Verdict::Fail => Tone::Bad,
                Verdict::Untestable => Tone::Warning,
            };
            let target = &report.target;
            let cells = [
                Cell::new(
                    Tone::Plain,
                    if numbered { format!("[{}] {label}", index + 1) } else { label.clone() },
                ),
                Cell::new(Tone::Plain, clip(target.version.as_deref().unwrap_or_default(), MAX_NAME)),
                Cell::new(Tone::Plain, target.transport.map_or("", |transport| transport.as_str())),
                Cell::new(Tone::Plain, listed(&target.revisions, usize::MAX)),
                Cell::new(tone, Headline::of(report).word),
            ];
            cells
                .into_iter()
                .chain(table::count_cells(StatusCounts::of_specification(&report.requirements)))
                .collect()
        };
        let header = ["Implementation", "version", "transport", "revisions", "verdict"];
        Table {
            title: "Implementations",
            note: "A requirement counts once for each revision that was tested.",
            header: header.into_iter().chain(table::COUNT_HEADER).map(str::to_owned).collect(),
            rows: self.columns.iter().enumerate().map(row).collect(),
        }
    }

    /// A row for each implementation, as there are usually more of those than of hosts.
    fn hosts(&self, numbered: bool) -> Table {
        let mut names: Vec<&str> = Vec::new();
        for host in self.columns.iter().flat_map(|(_, report)| &report.hosts) {
            if !names.contains(&host.name.as_str()) {
                names.push(&host.name);
            }
        }
        let mut rows = Vec::new();
        for (index, (label, report)) in
            self.columns.iter().enumerate().filter(|(_, it)| !it.1.hosts.is_empty())
        {
            let cell = |name: &&str| match report.hosts.iter().find(|host| host.name == *name) {
                Some(host) => Cell::new(host.status.tone(), host.status.as_str()),
                None => Cell::new(Tone::Muted, "-"),
            };
            let label = if numbered { format!("[{}]", index + 1) } else { label.clone() };
            rows.push([Cell::new(Tone::Plain, label)].into_iter().chain(names.iter().map(cell)).collect());
        }
        Table {
            title: "Hosts",
            note: "Whether each host will take it. No host was run: ok means that no known rule is broken.",
            header: ["Implementation"].into_iter().chain(names).map(str::to_owned).collect(),
            rows,
        }
    }

    fn broken(&self, headings: Vec<String>) -> Table {
        let findings = self.columns.iter().flat_map(|(_, report)| &report.findings);
        let mut ids = Vec::from_iter(worst_levels(findings.filter(|it| !summary::is_host_advice(it))));
        ids.sort_by_key(|&(_, level)| Reverse(level));
        let columns: Vec<Standings> = self.columns.iter().map(|(_, report)| Standings::of(report)).collect();
        let row = |(id, _)| {
            let cells = columns.iter().map(|standings| standings.cell(id));
            [Cell::new(Tone::Plain, id)].into_iter().chain(cells).collect()
        };
        Table {
            title: "Findings",
            note: "Each requirement that some implementation breaks, with the level at which it does.",
            header: ["Requirement".to_owned()].into_iter().chain(headings).collect(),
            rows: ids.into_iter().map(row).collect(),
        }
    }
}

/// How one implementation fared under each id.
struct Standings<'a> {
    report: &'a Report,
    levels: BTreeMap<&'a str, Level>,
    cases: BTreeMap<&'a str, Vec<&'a CaseResult>>,
}

impl<'a> Standings<'a> {
    fn of(report: &'a Report) -> Self {
        Self { report, levels: worst_levels(&report.findings), cases: report.cases_by_id() }
    }

    fn counts(&self, id: &str) -> StatusCounts {
        // A user's case is its own requirement.
        let Some(case) = id.strip_prefix("case/") else {
            return StatusCounts::of(self.report.requirements.iter().filter(|result| result.id == id));
        };
        let mut counts = StatusCounts::default();
        match self.cases.get(case) {
            Some(results) => results.iter().for_each(|result| counts.add(result.status)),
            None => counts.add(Status::Untested),
        }
        counts
    }

    fn cell(&self, id: &str) -> Cell {
        let report = self.report;
        match (self.levels.get(id).copied(), self.counts(id)) {
            (Some(level), _) => Cell::new(table::failure_tone(level), level.as_str().to_uppercase()),
            (None, _) if report.bench.is_some() && !summary::has_results(report) => {
                Cell::new(Tone::Muted, "-")
            }
            (None, StatusCounts { fail: 1.., .. }) => Cell::new(Tone::Bad, Status::Fail.as_str()),
            (None, StatusCounts { pass: 1.., untested: 0, .. }) => {
                Cell::new(Tone::Good, Status::Pass.as_str())
            }
            (None, StatusCounts { pass: 1.., .. }) => Cell::new(Tone::Plain, "partly tested"),
            (None, StatusCounts { untested: 0, .. }) if summary::has_results(report) => {
                Cell::new(Tone::Muted, "n/a")
            }
            (None, _) => Cell::new(Tone::Muted, Status::Untested.as_str()),
        }
    }
}

fn worst_levels<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> BTreeMap<&'a str, Level> {
    let mut worst = BTreeMap::new();
    for finding in findings {
        let level = worst.entry(finding.requirement.as_str()).or_insert(finding.level);
        *level = finding.level.max(*level);
    }
    worst
}
