//! The order of scenarios and their statuses, with no driver.

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Client, Options, play::Played, reporting::outcome, schedule::Schedule};
use crate::{
    case::{self, Case},
    config::Globs,
    engine::client::{Conclusions, End},
    judge::Violation,
    report::model::Status,
    spec::{Level, Revision, Role, Transport, rule},
    transport::{Command, Limits},
};

const LEGACY: Revision = Revision::NEWEST_LEGACY;

fn played(end: End) -> Played {
    Played {
        end,
        skip: None,
        conclusions: Conclusions::default(),
        spoken: vec![LEGACY],
        identity: Value::Null,
        output: String::new(),
        startup: None,
        oauth_progress: None,
        has_called_tool: true,
    }
}

fn failing_exit() -> Played {
    played(End::Exited(Some("the driver exited with status 1".to_owned())))
}

fn find<'a>(scenarios: &'a [Case], id: &str) -> &'a Case {
    scenarios.iter().find(|scenario| scenario.id == id).unwrap()
}

#[test]
fn the_ordinary_scenario_comes_first_then_the_official_ones_and_a_host_gets_one() {
    let scenarios = case::scenarios();
    let ids = |client| {
        let options = Options {
            client,
            transport: Transport::Http,
            revisions: vec![LEGACY, Revision::NEWEST],
            only: Globs::default(),
            skipped: Globs::default(),
            jobs: 1,
            limits: Limits::default(),
        };
        Vec::from_iter(
            options.plays(&scenarios).into_iter().map(|(case, revision)| (case.id.clone(), revision)),
        )
    };
    let driven = ids(Client::Driver(Command::default()));
    assert_eq!(driven[0], ("tools_call".to_owned(), LEGACY));
    assert!(driven.is_sorted_by_key(|(id, _)| id.contains('/')));
    assert_eq!(ids(Client::Host { port: 0 }), [("tools_call".to_owned(), Revision::NEWEST)]);
}

#[test]
fn a_hang_ends_the_run_unless_the_scenario_provoked_it() {
    let scenarios = case::scenarios();
    let (official, own) = (find(&scenarios, "initialize"), find(&scenarios, "jsonrpc/requests"));
    let stopped = |hung_in: &Case, is_unusual: bool| {
        let mut schedule = Schedule::new(&CancellationToken::new());
        let mut hung = played(End::Hung("did nothing".to_owned()));
        hung.conclusions.is_unusual = is_unusual;
        schedule.add(hung_in, LEGACY, Ok(hung));
        ([official, own].map(|case| schedule.stop_for(case).is_cancelled()), schedule.problem.is_some())
    };
    assert_eq!(stopped(official, false), ([true, true], true));
    assert_eq!(stopped(own, false), ([false, true], true));
    assert_eq!(stopped(own, true), ([false, false], false));
}

#[test]
fn an_exit_is_blamed_on_a_scenario_only_if_the_driver_can_succeed() {
    let scenarios = case::scenarios();
    let blamed = |other: Played| {
        let violation =
            Violation::new(rule!("ping/answered-empty"), Level::Must, LEGACY, Role::Client, "", "");
        let mut failed = failing_exit();
        failed.conclusions.blamed_for_exit = Some(violation.requirement.clone());
        failed.conclusions.evidence.add(violation);
        let mut schedule = Schedule::new(&CancellationToken::new());
        schedule.add(&scenarios[0], LEGACY, Ok(failed));
        schedule.add(&scenarios[1], LEGACY, Ok(other));
        schedule.excuse_exits();
        schedule.played.values().any(|played| !played.conclusions.evidence.violations.is_empty())
    };
    assert_eq!((blamed(played(End::Exited(None))), blamed(failing_exit())), (true, false));
}

#[test]
fn a_scenario_passes_only_if_the_client_took_it_up() {
    let status = |played: Played, revision| outcome(&played, revision, true).ok();
    let ended_well = || played(End::Exited(None));
    assert_eq!(status(ended_well(), LEGACY), Some(Status::Pass));
    assert_eq!(status(ended_well(), Revision::NEWEST), None);
    assert_eq!(status(Played { spoken: Vec::new(), ..ended_well() }, LEGACY), None);
    assert_eq!(status(played(End::Stopped), LEGACY), None);
    assert_eq!(status(failing_exit(), LEGACY), None);
    let mut proved = failing_exit();
    proved.conclusions.has_proved = true;
    assert_eq!(status(proved, LEGACY), Some(Status::Pass));
}
