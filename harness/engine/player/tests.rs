//! The player, over an endpoint that only notes what it is asked to do.

use futures_util::FutureExt;
use serde_json::json;

use super::*;
use crate::spec::{RequirementId, Revision, Role};

/// Every expectation is held against `reply`.
struct Stub {
    playback: Playback,
    reply: Value,
    log: Vec<String>,
}

impl Endpoint for Stub {
    fn playback(&mut self) -> &mut Playback {
        &mut self.playback
    }

    fn takes(&mut self, step: &Step) -> bool {
        step.when.is_none()
    }

    async fn send(&mut self, step: &Step, _: &Sending) -> Result<(), Stop> {
        let rendered = template::Rendered::new(step.message().unwrap(), Some(&self.playback.variables));
        let message = rendered.map_err(|cause| mistake(self, cause))?.value;
        self.log.push(format!("sent {}", message["method"].as_str().unwrap()));
        Ok(())
    }

    async fn expect(&mut self, step: &Step, expectation: &Expectation) -> Result<(), Stop> {
        let reply = self.reply.clone();
        let verdict = grade(step, expectation, |wanted| {
            let mismatch = compile(self, wanted.body.as_ref().unwrap())?.mismatch(Some(&reply));
            Ok(mismatch.map(Problem::from))
        })?;
        conclude(self, verdict, &[])?;
        capture(self, expectation, &reply, &[])
    }

    async fn expect_life(&mut self, _: &Step) -> Result<(), Stop> {
        unreachable!("no test has such a step")
    }

    async fn close(&mut self, _: &Step, _: Close) -> Result<(), Stop> {
        unreachable!("no test has such a step")
    }

    async fn wait(&mut self, _: Duration) {}

    fn judge(&mut self, proves: &[RequirementId], failure: Option<Failure>) -> Result<(), Stop> {
        let outcome = failure.map_or("pass".to_owned(), |it| format!("{} {}", it.level, it.problem.text));
        self.log
            .push(format!("{}: {outcome}", Vec::from_iter(proves.iter().map(|id| id.as_str())).join(" ")));
        Ok(())
    }

    fn fail_users_case(&mut self, failure: &Failure, complete: impl FnOnce(&mut Violation)) {
        let mut violation = Violation::new(
            crate::judge::Violated::Case("mine".to_owned()),
            failure.level,
            Revision::NEWEST,
            Role::Server,
            "",
            "",
        );
        complete(&mut violation);
        self.log.push(format!("{} at {}", failure.problem.text, violation.detail()));
    }
}

fn played(text: &str, is_users: bool, reply: Value) -> (Vec<String>, Result<(), Stop>) {
    let mut case = Case::from_text("mine", &format!("title: Mine\n{text}")).unwrap();
    case.path = is_users.then(|| "mine.yaml".to_owned());
    let mut stub = Stub { playback: Playback::new(&case, Variables::new()), reply, log: Vec::new() };
    let result = play(&mut stub, &case).now_or_never().unwrap();
    (stub.log, result)
}

#[test]
fn a_reply_gets_the_grade_of_the_first_outcome_that_it_meets() {
    let case = "steps:
  - request: { method: a }
  - expect: { error: { code: 1 } }
    proves: jsonrpc/utf8
    otherwise:
      - { expect: { error: { code: 2 } }, grade: should, because: it is close }
      - { expect: { error: { code: 3 } }, grade: untested, because: it shows nothing }
      - { expect: { error: <any> }, grade: pass, proves: jsonrpc/version-member }
";
    let last = |reply| played(case, false, reply).0.pop().unwrap();
    let error = |code: i64| json!({"error": {"code": code}});
    assert_eq!(last(error(1)), "jsonrpc/utf8: pass");
    assert_eq!(last(error(2)), "jsonrpc/utf8: should `error.code` is 2, expected 1: it is close");
    assert_eq!(last(error(4)), "jsonrpc/version-member: pass");
    assert!(last(json!({"result": {}})).starts_with("jsonrpc/utf8: must "));
    assert!(
        matches!(played(case, false, error(3)).1, Err(Stop::Skipped(skip)) if skip.reason == "it shows nothing")
    );
}

const CAPTURING: &str = "rounds: 2
steps:
  - request: { method: a }
  - expect: { result: { ok: true } }
    capture: { next: result.next }
  - request: { method: '${next}' }
";

#[test]
fn each_round_plays_every_step_with_what_was_captured() {
    let (log, result) = played(CAPTURING, true, json!({"result": {"ok": true, "next": "b"}}));
    assert_eq!(log, ["sent a", ": pass", "sent b"].repeat(2));
    assert!(result.is_ok());
}

#[test]
fn a_users_case_that_failed_goes_on_while_it_has_its_variables_and_begins_no_round() {
    let failure = "mine.yaml:5: `result.ok` is false, expected true at step 2 result.ok";
    let log = |reply| played(CAPTURING, true, json!({"result": reply})).0;
    assert_eq!(log(json!({"ok": false, "next": "b"})), ["sent a", failure, "sent b"]);
    assert_eq!(log(json!({"ok": false})), ["sent a", failure]);
}

#[test]
fn a_users_case_with_every_assertion_passed_over_is_skipped() {
    let case = "steps:\n  - request: { method: a }\n  - { expect: <any>, when: { era: legacy } }\n";
    assert!(matches!(played(case, true, Value::Null).1, Err(Stop::Skipped(skip)) if !skip.is_applicable));
}
