//! The known findings that a team has accepted, so that only new ones fail the gate.

use std::path::Path;

use serde::Deserialize;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, Value};

use super::{
    files,
    fingerprint::ANY,
    known_fault::{KnownFault, TOLERATED_GROWTH, faults_of},
    model::{Fault, Finding, Report, StaleEntry},
};
use crate::spec::Level;

const FORMAT_VERSION: u32 = 2;
const HEADER: &str = "\
# Known findings, which mcp-conform shows but does not fail on. Refresh with --update-baseline.
# A reason, and the comments above or inside an entry, are kept for as long as the entry is.
";

#[derive(Clone, Debug)]
pub struct Baseline {
    /// The file as the user has it, for its comments. Its tables are in the order of `entries`.
    document: DocumentMut,
    entries: Vec<KnownFault>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    format_version: u32,
    #[serde(default)]
    finding: Vec<KnownFault>,
}

impl Default for Baseline {
    fn default() -> Self {
        Self::parse(&format!("{HEADER}format_version = {FORMAT_VERSION}\n")).expect("a valid header")
    }
}

impl Baseline {
    pub fn load(path: &Path) -> Result<Self, String> {
        let text = files::read(path).map_err(|error| error.to_string());
        text.and_then(|text| Self::parse(&text))
            .map_err(|cause| format!("cannot use the baseline {}: {}", path.display(), cause.trim_end()))
    }

    pub fn save(&self, path: &Path) -> Result<(), String> {
        files::write(path, &self.to_toml())
    }

    pub(super) fn to_toml(&self) -> String {
        self.document.to_string()
    }

    pub(super) fn parse(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut document = text.parse::<DocumentMut>().map_err(|error| error.to_string())?;
        files::check_version(document.get("format_version").and_then(Item::as_integer), FORMAT_VERSION)?;
        let mut stored: Stored = toml::from_str(text).map_err(|error| error.to_string())?;
        if let Some(entry) = stored.finding.iter().find(|entry| entry.revisions.is_empty()) {
            return Err(format!("the entry {} has no revisions", entry.fingerprint));
        }
        if stored.format_version == 1 {
            for entry in &mut stored.finding {
                ANY.clone_into(&mut entry.detail);
            }
        }
        let tables = document.remove("finding").and_then(|item| item.into_array_of_tables().ok());
        document.insert("finding", Item::ArrayOfTables(tables.unwrap_or_default()));
        Ok(Self { document, entries: stored.finding })
    }

    /// Excuses the listed findings, and if the run `is_complete` names the entries that no longer fail.
    pub(super) fn apply(&self, report: &mut Report, is_complete: bool) {
        let mut is_seen = vec![false; self.entries.len()];
        let mut excuses = vec![None; report.findings.len()];
        for (finding, excuse) in report.findings.iter().zip(&mut excuses) {
            let mut reasons = Vec::new();
            for fault in finding.faults() {
                let mut reason = None;
                for (entry, is_seen) in self.entries.iter().zip(&mut is_seen) {
                    if lists(entry, &fault, finding, report) {
                        *is_seen = true;
                        if entry.is_as_bad_as(&fault, finding) {
                            reason.get_or_insert(&entry.reason);
                        }
                    }
                }
                reasons.push(reason);
            }
            if reasons.iter().all(Option::is_some) {
                *excuse = reasons[0].cloned();
            }
        }
        for (finding, excuse) in report.findings.iter_mut().zip(excuses) {
            finding.excused = excuse.is_some();
            finding.excuse = excuse.filter(|reason| !reason.is_empty());
        }

        report.stale.clear();
        for (entry, is_seen) in self.entries.iter().zip(is_seen) {
            let is_gone = !is_seen && entry.server == report.target.server;
            if is_gone && is_complete && entry.untested_revisions(report).is_empty() {
                report.stale.push(StaleEntry {
                    fingerprint: entry.fingerprint.clone(),
                    requirement: entry.requirement.clone(),
                    subject: entry.subject.clone(),
                });
            }
        }
    }

    /// Lists the faults of a complete run, drops what it shows to be fixed, and keeps the rest.
    /// Advice is not listed, since it needs no excuse.
    pub fn update(&mut self, report: &Report) {
        let tables = self.document["finding"].as_array_of_tables().cloned().unwrap_or_default();
        let mut rows: Vec<(KnownFault, Table)> = self.entries.drain(..).zip(tables).collect();
        for (entry, _) in rows.iter_mut().filter(|(entry, _)| entry.server == report.target.server) {
            entry.revisions = entry.untested_revisions(report);
        }
        for (fault, finding) in &faults_of(report) {
            let new = KnownFault::new(fault, finding, report);
            let position = |is_broad: bool| {
                rows.iter().position(|(entry, _)| {
                    entry.is_broad() == is_broad && lists(entry, fault, finding, report)
                })
            };
            match (position(false), position(true)) {
                // A host's fault is advice in a run that does not name the host, and is not fixed by that.
                (Some(exact), _) if !finding.hosts.is_empty() => include(&mut rows[exact].0, new),
                _ if fault.level == Level::Advice => {}
                (Some(exact), _) => include(&mut rows[exact].0, new),
                (None, Some(broad)) => {
                    let row = narrow(&mut rows[broad], new);
                    rows.push(row);
                }
                (None, None) => rows.push((new, Table::new())),
            }
        }
        rows.retain(|(entry, _)| !entry.revisions.is_empty());
        rows.sort_by(|(left, _), (right, _)| order(left).cmp(&order(right)));

        let mut tables = ArrayOfTables::new();
        for (entry, mut table) in rows {
            write(&entry, &mut table);
            table.set_position(None);
            tables.push(table);
            self.entries.push(entry);
        }
        self.document["finding"] = Item::ArrayOfTables(tables);
        set(self.document.as_table_mut(), "format_version", i64::from(FORMAT_VERSION).into());
    }
}

fn lists(entry: &KnownFault, fault: &Fault, finding: &Finding, report: &Report) -> bool {
    entry.server == report.target.server
        && entry.transport == finding.transport
        && entry.is(fault, finding, report)
}

fn include(entry: &mut KnownFault, new: KnownFault) {
    entry.level = entry.level.max(new.level);
    entry.revisions.extend(new.revisions);
    entry.revisions.sort();
    entry.revisions.dedup();
    // Noise alone should not change the file.
    let is_alike = |(before, now): (f64, f64)| before.max(now) <= before.min(now) * TOLERATED_GROWTH;
    if !entry.missed_by.zip(new.missed_by).is_some_and(is_alike) {
        entry.missed_by = new.missed_by;
    }
}

/// An exact entry that takes over from a broad one, with its reason and comments.
fn narrow((broad, table): &mut (KnownFault, Table), mut new: KnownFault) -> (KnownFault, Table) {
    broad.revisions.retain(|revision| !new.revisions.contains(revision));
    new.reason.clone_from(&broad.reason);
    (new, table.clone())
}

fn order(entry: &KnownFault) -> impl Ord {
    (&entry.server, &entry.requirement, &entry.subject, &entry.detail, entry.transport, entry.party)
}

fn write(entry: &KnownFault, table: &mut Table) {
    let revisions: Array = entry.revisions.iter().map(|revision| revision.as_str()).collect();
    let members: [(&str, Option<Value>); 13] = [
        ("server", entry.server.as_ref().map(Value::from)),
        ("requirement", Some((&entry.requirement).into())),
        ("subject", Some((&entry.subject).into())),
        ("detail", (!entry.detail.is_empty()).then(|| (&entry.detail).into())),
        ("level", Some(entry.level.as_str().into())),
        ("missed_by", entry.missed_by.map(|times| Value::from((times * 1e3).ceil() / 1e3))),
        ("transport", Some(entry.transport.as_str().into())),
        ("party", Some(entry.party.as_str().into())),
        ("revisions", Some(revisions.into())),
        ("case", entry.case.as_ref().map(Value::from)),
        ("calls", (!entry.calls.is_empty()).then(|| entry.calls.iter().collect())),
        ("fingerprint", Some((&entry.fingerprint).into())),
        ("reason", Some((&entry.reason).into())),
    ];
    for (key, value) in &members {
        match value {
            // The user's own quoting of a reason stays.
            Some(_) if *key == "reason" && table.contains_key(key) => {}
            Some(value) => set(table, key, value.clone()),
            None => _ = table.remove(key),
        }
    }
    let position = |key: &str| members.iter().position(|(known, _)| *known == key);
    table.sort_values_by(|left, _, right, _| position(left).cmp(&position(right)));
}

/// Keeps the comment that follows the old value.
fn set(table: &mut Table, key: &str, mut value: Value) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => table[key] = Item::Value(value),
    }
}
