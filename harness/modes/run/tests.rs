//! From the outcomes of cases to statuses and findings, with no server.

use super::{losses::Losses, second_look};
use crate::{
    case::Case,
    engine::{Loss, Outcome},
    judge::{Violation, unanswered::SURVIVES_INVALID_INPUT},
    results::{Occurrence, SERVER_PROCESS},
    spec::{Level, RequirementId, Revision, Role, Transport, rule},
};

const RULE: RequirementId = rule!("jsonrpc/request-answered");

fn violation() -> Violation {
    Violation::new(RULE, Level::Must, Revision::NEWEST, Role::Server, "tool", "it went wrong")
}

fn failed() -> Outcome {
    let mut outcome = Outcome::default();
    outcome.concluded.add(violation());
    outcome
}

fn passed() -> Outcome {
    let mut outcome = Outcome::default();
    outcome.concluded.held.insert((RULE, Revision::NEWEST, Role::Server));
    outcome
}

fn death() -> Loss {
    Loss {
        violation: violation(),
        is_tentative: false,
        is_unexplored: false,
        is_death: true,
        is_survived: false,
    }
}

fn lost(loss: Loss) -> Outcome {
    Outcome { loss: Some(loss), ..Outcome::default() }
}

#[test]
fn only_a_failure_that_others_may_have_caused_gets_a_second_look() {
    let on = |connection: &str| {
        Case::from_text("a", &format!("title: A\nconnection: {connection}\nsteps: [alive: true]")).unwrap()
    };
    let is_wanted =
        |outcome: Outcome| ["shared", "bare", "fresh"].map(|it| second_look::is_wanted(&on(it), &outcome));
    assert_eq!(is_wanted(passed()), [false, false, false]);
    assert_eq!(is_wanted(failed()), [true, false, false]);
    assert_eq!(is_wanted(lost(death())), [true, true, false]);
}

#[test]
fn a_failure_that_does_not_recur_is_neither_a_finding_nor_a_pass() {
    let reconciled = second_look::reconcile(failed(), passed(), false);
    let concluded = &reconciled.outcome.concluded;
    assert!(concluded.violations.is_empty() && concluded.held.is_empty());
    assert_eq!(
        (reconciled.outcome.doubts[0].0, reconciled.vanished),
        (RULE, vec!["it went wrong".to_owned()])
    );
}

#[test]
fn a_failure_stands_if_it_recurs_or_cannot_be_looked_at_again() {
    for second in [failed(), Outcome { is_unplayed: true, ..Outcome::default() }] {
        assert_eq!(second_look::reconcile(failed(), second, false).outcome.concluded.violations.len(), 1);
    }
}

#[test]
fn a_death_that_does_not_recur_is_unexplained_unless_two_copies_clashed() {
    let is_unexplained =
        |has_clashed| second_look::reconcile(lost(death()), passed(), has_clashed).unexplained.is_some();
    assert_eq!((is_unexplained(false), is_unexplained(true)), (true, false));
}

#[test]
fn a_hang_keeps_the_wait_in_which_it_had_the_whole_timeout() {
    let reconciled =
        second_look::reconcile(lost(death()), lost(Loss { is_tentative: true, ..death() }), false);
    assert!(!reconciled.outcome.loss.unwrap().is_tentative);
}

#[test]
fn an_unexplained_loss_is_reported_only_if_no_case_accounts_for_it() {
    let causes = |is_explained: bool, follows_invalid_input: bool| {
        let mut losses = Losses::default();
        if is_explained {
            losses.add(Occurrence::new(violation(), Transport::Stdio, "a", ""));
        }
        losses.add_unexplained(Transport::Stdio, "b", death(), "", follows_invalid_input);
        let [cause] = &losses.causes()[..] else { panic!("not one cause") };
        (cause.violation.requirement.to_string(), cause.violation.subject.clone())
    };
    assert_eq!(causes(true, false), (RULE.to_string(), "tool".to_owned()));
    assert_eq!(causes(false, false), (RULE.to_string(), SERVER_PROCESS.to_owned()));
    assert_eq!(causes(false, true), (SURVIVES_INVALID_INPUT.to_string(), SERVER_PROCESS.to_owned()));
}
