//! The command that shows a finding again.

use super::{Occurrence, Presentation};
use crate::{
    case::OPENING_CASE,
    judge::Violation,
    report::model::Kind,
    spec::{Role, catalogue::Trait, rule},
};

/// The subject of a lost server that no single case brings about.
pub const SERVER_PROCESS: &str = "the server process";

/// Empty if no command would show it.
pub fn command(occurrence: &Occurrence, kind: Kind, presentation: &Presentation) -> String {
    let violation = &occurrence.violation;
    let (revision, case) = (violation.revision.as_str(), &globset::escape(&occurrence.case));
    let flags: &[&str] = match kind {
        // A replay takes the client's place, so it shows nothing about the client.
        Kind::Record if violation.party == Role::Client || case.is_empty() => return String::new(),
        // The lists are read under any selection, and this is the quickest.
        Kind::Run if violation.requirement.has(Trait::NeedsContract) => &["--case", OPENING_CASE],
        // It may show only beside the same call in the other era.
        Kind::Run if violation.requirement == rule!("works/input-asked-in-each-era") => &["--case", case],
        Kind::Run | Kind::Record if depends_on_other_cases(violation) => &["--revision", revision],
        Kind::Run | Kind::Record => &["--revision", revision, "--case", case],
        Kind::Client => &["--scenario", case],
        Kind::Bench | Kind::Fuzz => &[],
    };
    presentation.command(None, flags)
}

fn depends_on_other_cases(violation: &Violation) -> bool {
    // A response too many may come long after the case that drew it.
    let is_about_responses = violation
        .requirement
        .is_one_of(&[rule!("jsonrpc/request-answered"), rule!("jsonrpc/notification-not-answered")]);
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
