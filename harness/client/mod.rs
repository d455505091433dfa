//! The `client` mode: a scripted server plays scenarios to a client, and the judge reads the client's side.

mod play;
mod tally;

use std::{cell::RefCell, time::Instant};

use futures_util::{StreamExt, stream};
use globset::GlobSet;
use tokio_util::sync::CancellationToken;

use tally::Tally;

use crate::{
    case::Case,
    report::model::{Kind, Report, Target},
    results::Presentation,
    spec::{Revision, Transport},
    transport::{Command, Limits},
};

/// The scenario in which the server is its ordinary self.
pub const ORDINARY_SCENARIO: &str = "tools_call";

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
    pub only: GlobSet,
    pub skipped: GlobSet,
    pub jobs: usize,
    pub limits: Limits,
}

impl Options {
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
            .collect();
        plays.sort_by_key(|(scenario, _)| (scenario.id != ORDINARY_SCENARIO, !is_official(scenario)));
        if matches!(self.client, Client::Host { .. }) {
            // In the newest revision the server takes both eras.
            let first = plays.first().map(|(scenario, _)| &scenario.id);
            plays = Vec::from_iter(plays.iter().copied().rfind(|(scenario, _)| Some(&scenario.id) == first));
        }
        plays
    }
}

/// The official suite's scenarios have no area in their names.
fn is_official(scenario: &Case) -> bool {
    !scenario.is_users() && !scenario.id.contains('/')
}

/// Plays the selected scenarios. `show` hears of each as it begins or, for a host, of the address to
/// give it. `interrupt` ends the run early, which for a host is one way to disconnect.
pub async fn run(
    scenarios: &[Case],
    options: &Options,
    presentation: &Presentation<'_>,
    show: &dyn Fn(&str),
    interrupt: &CancellationToken,
) -> Report {
    let began = Instant::now();
    let mut report =
        Report::new(Kind::Client, Target { description: presentation.target.clone(), ..Target::default() });
    let plays = options.plays(scenarios);
    let is_driven = matches!(options.client, Client::Driver(_));
    let tally = RefCell::new(Tally::new(interrupt));
    let play = async |&(scenario, revision): &(&Case, Revision)| {
        let (stop, startup) = (tally.borrow().stop_for(scenario), tally.borrow().startup);
        if !stop.is_cancelled() {
            if is_driven {
                show(&format!("{} in {revision}", scenario.id));
            }
            let played = play::play(scenario, revision, options, startup, show, stop).await;
            tally.borrow_mut().add(scenario, revision, played);
        }
    };
    // The first goes alone: it may have to build the driver, and it shows one that hangs.
    let (first, rest) = plays.split_at(plays.len().min(1));
    stream::iter(first).for_each(&play).await;
    stream::iter(rest).for_each_concurrent(options.jobs, &play).await;

    report.interrupted = interrupt.is_cancelled() && is_driven;
    tally.into_inner().fill(&mut report, &plays, scenarios, options, presentation);
    report.duration_ms = began.elapsed().as_millis() as u64;
    report
}
