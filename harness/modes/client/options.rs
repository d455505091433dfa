//! What is played to which client.

use crate::{
    case::Case,
    config::Globs,
    spec::{Revision, Transport},
    transport::{Command, Limits},
};

/// The scenario in which the server is its ordinary self.
const ORDINARY_SCENARIO: &str = "tools_call";

pub enum Client {
    /// Started anew for each scenario.
    Driver(Command),
    /// Somebody points it at the server. Port 0 picks a free one.
    Host { port: u16 },
}

pub struct Options {
    pub client: Client,
    pub transport: Transport,
    pub revisions: Vec<Revision>,
    /// Empty selects every scenario.
    pub only: Globs,
    pub skipped: Globs,
    pub jobs: usize,
    pub limits: Limits,
}

impl Options {
    pub fn is_driven(&self) -> bool {
        matches!(self.client, Client::Driver(_))
    }

    pub fn includes(&self, scenario: &Case) -> bool {
        (self.only.is_empty() || self.only.is_match(&scenario.id)) && !self.skipped.is_match(&scenario.id)
    }

    /// What there is to play: the ordinary scenario, then the official ones, then ours and the
    /// user's. A host gets one.
    pub fn plays<'c>(&self, scenarios: &'c [Case]) -> Vec<(&'c Case, Revision)> {
        let selected = scenarios.iter().filter(|scenario| self.includes(scenario));
        let pairs =
            selected.flat_map(|scenario| self.revisions.iter().map(move |revision| (scenario, *revision)));
        let mut plays: Vec<_> = pairs
            .filter(|(scenario, revision)| scenario.script.when.admits(*revision, self.transport))
            .filter(|(scenario, _)| scenario.script.oauth.is_none() || self.transport == Transport::Http)
            .collect();
        plays.sort_by_key(|(scenario, _)| (scenario.id != ORDINARY_SCENARIO, !is_official(scenario)));
        if !self.is_driven() {
            // In the newest revision the server takes both eras.
            let first = plays.first().map(|(scenario, _)| &scenario.id);
            plays = Vec::from_iter(plays.iter().copied().rfind(|(scenario, _)| Some(&scenario.id) == first));
        }
        plays
    }
}

/// Apart from those about authorization, the official suite's scenarios have no area in their names.
pub fn is_official(scenario: &Case) -> bool {
    !scenario.is_users() && !scenario.id.contains('/')
}
