//! Whether each host will take the server, by the rules that we know.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    items::{ItemKind, ItemStatus},
    model::Report,
    table::Tone,
};
use crate::redact::text::{counted, listed};

/// People seldom give a server a longer name, so more room than this is no news.
const USUAL_SERVER_NAME: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HostResult {
    pub name: String,
    pub status: HostStatus,
    /// `--host` named it, so its problems count for the gate.
    pub gated: bool,
    /// One for each rule of this host that is broken, the worst first.
    pub problems: Vec<HostProblem>,
    /// Its rules on which the run saw no evidence.
    pub untested: Vec<String>,
    /// The longest name that users can give the server, since the host puts it before each tool's name.
    /// Absent if there is no such limit, or `--config` gave the name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub longest_server_name: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum HostStatus {
    Fails,
    /// Something is cut, dropped or hidden.
    Degraded,
    /// The tools could not be listed in full, and what was seen breaks no rule.
    Untested,
    /// No known rule is broken.
    Ok,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HostProblem {
    pub requirement: String,
    pub status: HostStatus,
    /// The tool at fault, or the first of several. The findings name them all.
    pub subject: String,
    pub subject_count: usize,
    /// What is wrong with the first of them.
    pub message: String,
    /// What the host then does.
    pub symptom: String,
}

/// A line of the table: one host, or all that have nothing to tell.
#[derive(Serialize)]
pub struct Row {
    pub tone: Tone,
    pub status: &'static str,
    pub hosts: String,
    pub reasons: Vec<String>,
}

impl HostStatus {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Fails => "fails",
            Self::Degraded => "degraded",
            Self::Untested => "untested",
            Self::Ok => "ok",
        }
    }

    pub(super) fn tone(self) -> Tone {
        match self {
            Self::Fails => Tone::Bad,
            Self::Degraded => Tone::Warning,
            Self::Untested => Tone::Muted,
            Self::Ok => Tone::Good,
        }
    }
}

impl HostResult {
    pub(super) fn reasons(&self) -> Vec<String> {
        let mut reasons = Vec::new();
        for HostProblem { subject, subject_count, message, symptom, .. } in &self.problems {
            let others = match subject_count.saturating_sub(1) {
                0 => String::new(),
                others => format!(" (like {})", counted(others, "other")),
            };
            reasons.push(format!("{subject}{others}: {message}; {symptom}"));
        }
        if let Some(room) = self.longest_server_name.filter(|room| (1..USUAL_SERVER_NAME).contains(room)) {
            reasons.push(format!(
                "the tools' names fit only if users name the server with at most {}",
                counted(room, "character")
            ));
        }
        reasons
    }
}

/// The worst first. Hosts that fare alike for the same reasons share a row.
pub(super) fn rows(report: &Report) -> Vec<Row> {
    let mut hosts: Vec<&HostResult> = report.hosts.iter().collect();
    hosts.sort_by_key(|host| (host.status, !host.gated));
    let mut rows: Vec<Row> = Vec::new();
    for host in hosts {
        let (status, reasons) = (host.status.as_str(), host.reasons());
        match rows.iter_mut().find(|row| row.status == status && row.reasons == reasons) {
            Some(row) => row.hosts += &format!(", {}", host.name),
            None => rows.push(Row { tone: host.status.tone(), status, hosts: host.name.clone(), reasons }),
        }
    }
    rows
}

/// How far the table can be trusted, and what to do about it.
pub(super) fn caveats(report: &Report) -> Vec<String> {
    let mut basis = "No host was run: ok means that no known rule is broken.".to_owned();
    let tools = report.items.iter().filter(|item| item.kind == ItemKind::Tool);
    let unseen = tools.filter(|tool| tool.successes == 0).count();
    if unseen > 0 {
        basis += &format!(" The results of {} were not seen.", counted(unseen, "tool"));
    }
    if report.items.iter().any(|item| item.status == ItemStatus::Fails) {
        basis += " That does not cover the failures above, which any host may meet.";
    }
    let mut caveats = vec![basis];
    let gated = report.hosts.iter().filter(|host| host.gated).map(|host| &host.name).collect::<Vec<_>>();
    if !gated.is_empty() {
        let has_excuses = report.findings.iter().any(|finding| finding.excused && !finding.hosts.is_empty());
        let unless = if has_excuses { ", and not by what the baseline excuses" } else { "" };
        let gated = listed(&gated, usize::MAX);
        caveats
            .push(format!("Only {gated} can fail the run{unless}. --verbose shows the fixes for all hosts."));
    } else if report.hosts.iter().any(|host| !host.problems.is_empty()) {
        caveats
            .push("This is advice; --host NAME shows the fixes, and lets that host fail the run.".to_owned());
    }
    caveats
}
