//! The command that shows a finding again.

use std::collections::BTreeSet;

use super::{Occurrence, Presentation};
use crate::{judge::Violation, report::model::Kind, spec::Role};

/// The subject of a lost server that no single case brings about.
pub const SERVER_PROCESS: &str = "the server process";

/// Empty if no command would show it.
pub fn command(occurrences: &[&Occurrence], kind: Kind, presentation: &Presentation) -> String {
    let mut flags = BTreeSet::new();
    for Occurrence { violation, case, .. } in occurrences {
        match kind {
            // A replay takes the client's place, so it shows nothing about the client.
            Kind::Record if violation.party == Role::Client || case.is_empty() => return String::new(),
            Kind::Run | Kind::Record => {
                flags.insert((0, "--revision", violation.revision.to_string()));
                if !occurrences.iter().any(|seen| depends_on_other_cases(&seen.violation)) {
                    flags.insert((1, "--case", globset::escape(case)));
                }
            }
            Kind::Client => _ = flags.insert((0, "--scenario", globset::escape(case))),
            Kind::Bench | Kind::Fuzz => {}
        }
    }
    let flags: Vec<&str> = flags.iter().flat_map(|(_, flag, value)| [*flag, value]).collect();
    presentation.command(None, &flags)
}

fn depends_on_other_cases(violation: &Violation) -> bool {
    // A response too many may come long after the case that drew it.
    let is_about_responses =
        matches!(&*violation.requirement, "jsonrpc/request-answered" | "jsonrpc/notification-not-answered");
    let ends_with_response = violation
        .entries
        .last()
        .is_some_and(|entry| entry.event.frame().is_some() && entry.event.actor() == violation.party);
    is_about_responses && ends_with_response || violation.subject == SERVER_PROCESS
}

impl Presentation<'_> {
    /// The command that the user typed, with `flags` added, and in another `mode` if one is given.
    pub fn command(&self, mode: Option<&str>, flags: &[&str]) -> String {
        let (mut words, after) = self.rerun.clone();
        if let Some(mode) = mode {
            words[1] = mode.to_owned();
        }
        words.extend(flags.iter().map(|flag| flag.to_string()));
        words.extend(after);
        self.secrets.shell_words(&words)
    }
}
