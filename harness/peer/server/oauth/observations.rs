//! What the client's OAuth requests showed. It becomes evidence only at the end, since a client may
//! authorize before it says which revision it speaks.

use crate::{
    judge::{Entry, Evidence, Verdicts},
    spec::{Level, RequirementId, Revision, Role, Transport},
};

/// A finding shows this many exchanges, up to the one at fault.
const SHOWN_EXCHANGES: usize = 6;

struct Observation {
    requirement: RequirementId,
    /// With the most that it may weigh.
    problem: Option<(String, Level)>,
    /// The position of its exchange.
    exchange: usize,
}

#[derive(Default)]
pub struct Observations {
    pub exchanges: Vec<Entry>,
    all: Vec<Observation>,
}

impl Observations {
    /// It is about the exchange that is added next.
    fn add(&mut self, requirement: RequirementId, problem: Option<(String, Level)>) {
        self.all.push(Observation { requirement, problem, exchange: self.exchanges.len() });
    }

    pub fn pass(&mut self, requirement: RequirementId) {
        self.add(requirement, None);
    }

    pub fn fail(&mut self, requirement: RequirementId, problem: impl Into<String>) {
        self.add(requirement, Some((problem.into(), Level::Must)));
    }

    /// For a case in which the rule is doubtful.
    pub fn warn(&mut self, requirement: RequirementId, problem: impl Into<String>) {
        self.add(requirement, Some((problem.into(), Level::Should)));
    }

    pub fn check(&mut self, requirement: RequirementId, holds: bool, problem: impl Into<String>) {
        if holds { self.pass(requirement) } else { self.fail(requirement, problem) }
    }

    pub fn judge(&mut self, requirement: RequirementId, problem: Option<impl Into<String>>) {
        self.add(requirement, problem.map(|problem| (problem.into(), Level::Must)));
    }

    pub fn latest(&self) -> &[Entry] {
        self.up_to(self.exchanges.len())
    }

    fn up_to(&self, exchange: usize) -> &[Entry] {
        let end = (exchange + 1).min(self.exchanges.len());
        &self.exchanges[end.saturating_sub(SHOWN_EXCHANGES)..end]
    }

    pub fn evidence(&self, revision: Revision) -> Evidence {
        let mut verdicts = Verdicts::of(Role::Client, revision, Transport::Http);
        for Observation { requirement, problem, exchange } in &self.all {
            match problem {
                None => verdicts.pass(*requirement),
                Some((problem, level)) => {
                    verdicts.fail(*requirement, "authorization", problem).at_most(*level).entries =
                        self.up_to(*exchange).to_vec();
                }
            }
        }
        verdicts.take()
    }
}
