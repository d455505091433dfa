//! The `client` mode: a scripted server plays scenarios to a client, and the judge reads the client's side.

mod options;
mod play;
mod protection;
mod reporting;
mod schedule;
#[cfg(test)]
mod tests;

use std::{cell::RefCell, time::Instant};

use futures_util::{StreamExt, stream};
pub use options::{Client, Options};
use play::Play;
use schedule::Schedule;
use tokio_util::sync::CancellationToken;

use crate::{
    case::Case,
    report::model::{Kind, Report, Target},
    results::Presentation,
    spec::Revision,
};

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
    let is_driven = options.is_driven();
    let schedule = RefCell::new(Schedule::new(interrupt));
    let programs = &RefCell::default();
    let play = async |&(scenario, revision): &(&Case, Revision)| {
        let (stop, startup) = (schedule.borrow().stop_for(scenario), schedule.borrow().startup);
        if !stop.is_cancelled() {
            if is_driven {
                show(&format!("{} in {revision}", scenario.id));
            }
            let play = Play {
                case: scenario,
                revision,
                options,
                programs,
                usual_startup: startup,
                announce: show,
                stop,
            };
            let played = play::play(&play).await;
            schedule.borrow_mut().add(scenario, revision, played);
        }
    };
    // The first goes alone: it may have to build the driver, and it shows one that hangs.
    let (first, rest) = plays.split_at(plays.len().min(1));
    stream::iter(first).for_each(&play).await;
    stream::iter(rest).for_each_concurrent(options.jobs, &play).await;

    report.interrupted = interrupt.is_cancelled() && is_driven;
    let results = reporting::describe(&mut report, schedule.into_inner(), &plays, scenarios, options);
    results.fill(&mut report, presentation);
    report.duration_ms = began.elapsed().as_millis() as u64;
    report
}
