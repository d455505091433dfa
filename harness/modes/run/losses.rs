//! The times that a run lost the server. One crash shows in many cases, and is reported once.

use std::collections::BTreeSet;

use crate::{
    engine::Loss,
    judge::{Violation, unanswered::Provocation},
    results::{Occurrence, SERVER_PROCESS},
    spec::{Level, Role, Transport},
};

#[derive(Default)]
pub struct Losses {
    /// Those that recurred on a fresh connection.
    explained: Vec<Occurrence>,
    unexplained: Vec<Occurrence>,
    /// Those of cases that ran side by side, and that did not recur or could not be tried again.
    in_crowd: Vec<Occurrence>,
    is_crowd_after_invalid_input: bool,
}

impl Losses {
    pub fn add(&mut self, occurrence: Occurrence) {
        self.explained.push(occurrence);
    }

    pub fn add_unexplained(
        &mut self,
        transport: Transport,
        case: &str,
        loss: Loss,
        stderr: &str,
        follows_invalid_input: bool,
    ) {
        let mut violation = loss.violation;
        // Dying of invalid input breaks no MUST, however late it happens.
        let is_excused = follows_invalid_input && loss.is_death;
        if is_excused || violation.level == Level::Must {
            let provocation = if is_excused { Provocation::Malformed } else { Provocation::None };
            let (requirement, level) = provocation.rule(loss.is_death);
            (violation.requirement, violation.level) = (requirement.into(), level);
        }
        SERVER_PROCESS.clone_into(&mut violation.subject);
        violation.message +=
            "; the same case did no harm on a fresh connection, so look at what came before it";
        self.unexplained.push(Occurrence::new(violation, transport, case, stderr));
    }

    pub fn add_in_crowd(
        &mut self,
        transport: Transport,
        case: &str,
        loss: Loss,
        follows_invalid_input: bool,
    ) {
        self.in_crowd.push(Occurrence::new(loss.violation, transport, case, ""));
        self.is_crowd_after_invalid_input |= follows_invalid_input;
    }

    /// One loss for all the cases that were running, since any of them may be to blame.
    fn loss_of_crowd(&mut self) -> Option<Occurrence> {
        let cases: BTreeSet<String> = self.in_crowd.iter().map(|seen| seen.case.clone()).collect();
        let mut loss = self.in_crowd.pop()?;
        let violation = &mut loss.violation;
        let provocation =
            if self.is_crowd_after_invalid_input { Provocation::Malformed } else { Provocation::None };
        let (requirement, level) = provocation.rule(true);
        (violation.requirement, violation.level) = (requirement.into(), level);
        SERVER_PROCESS.clone_into(&mut violation.subject);
        violation.message += &format!(
            "; these cases ran side by side then, and --jobs 1 tells which is to blame: {}",
            Vec::from_iter(cases).join(", ")
        );
        Some(loss)
    }

    /// The losses that no other accounts for.
    pub fn causes(mut self) -> Vec<Occurrence> {
        if self.explained.is_empty() && self.unexplained.is_empty() {
            return self.loss_of_crowd().into_iter().collect();
        }
        // A server that dies of a valid request dies of an invalid one by the same method as well.
        let is_must = |seen: &&Occurrence| seen.violation.level == Level::Must;
        let fatal: Vec<String> =
            self.explained.iter().filter(is_must).filter_map(|seen| culprit(&seen.violation)).collect();
        self.explained.retain(|seen| {
            is_must(&seen) || culprit(&seen.violation).is_none_or(|method| !fatal.contains(&method))
        });

        let worst = |occurrences: &[Occurrence]| occurrences.iter().map(|seen| seen.violation.level).max();
        let (explained, unexplained) = (worst(&self.explained), worst(&self.unexplained));
        self.unexplained.retain(|seen| Some(seen.violation.level) == unexplained && unexplained > explained);
        self.explained.into_iter().chain(self.unexplained).collect()
    }
}

/// The method of the last thing sent that was not a mere probe.
fn culprit(violation: &Violation) -> Option<String> {
    let sent = violation.entries.iter().filter(|entry| entry.event.actor() == Role::Client);
    let mut methods = sent.filter_map(|entry| entry.event.frame()?.json.as_ref().ok()?["method"].as_str());
    methods.rfind(|method| !matches!(*method, "ping" | "server/discover")).map(str::to_owned)
}
