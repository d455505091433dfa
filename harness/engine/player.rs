//! Plays the steps of a case to either side. Order, loops, variables and grading are here; an endpoint
//! sends, waits, and notices when the other side is gone.

use std::time::Duration;

use serde_json::Value;

use super::Stop;
use crate::{
    case::{
        Case, Skip,
        collections::Source,
        format::{Close, Grade},
        pattern::{Mismatch, Pattern},
        step::{Action, Alternative, Expectation, Sending, ServerAction, Step, Wanted},
        template::{self, Variables},
    },
    judge::{Entry, Violation},
    spec::{Level, RequirementId},
};

/// Our end of the conversation with the implementation under test.
pub trait Endpoint {
    fn playback(&mut self) -> &mut Playback;
    /// Whether `step` is played here, or passed over.
    fn takes(&mut self, step: &Step) -> bool;
    async fn send(&mut self, step: &Step, sending: &Sending) -> Result<(), Stop>;
    async fn expect(&mut self, step: &Step, expectation: &Expectation) -> Result<(), Stop>;
    async fn expect_life(&mut self, step: &Step) -> Result<(), Stop>;
    async fn close(&mut self, step: &Step, close: Close) -> Result<(), Stop>;
    async fn wait(&mut self, time: Duration);
    /// A scenario has no such step, so its endpoint does nothing.
    async fn act(&mut self, _step: &Step, _action: &ServerAction) -> Result<(), Stop> {
        Ok(())
    }
    /// Gives a built-in case's verdict on the requirements that apply. `None` is a pass, in any case.
    fn judge(&mut self, proves: &[RequirementId], failure: Option<Failure>) -> Result<(), Stop>;
    /// Files a violation under the name of the user's case, once `complete` has added to it.
    fn fail_users_case(&mut self, failure: &Failure, complete: impl FnOnce(&mut Violation));
}

/// Where a case has got to.
pub struct Playback {
    pub variables: Variables,
    /// The position of the current step, from 0.
    pub index: usize,
    /// A step of a user's case has failed.
    pub has_failed: bool,
    line: u64,
    /// The user's file; `None` for a built-in case.
    path: Option<String>,
    /// The position of the current item in a list that the case spells out.
    item: Option<usize>,
}

impl Playback {
    pub fn new(case: &Case, variables: Variables) -> Self {
        let item = match &case.script.for_each {
            Some(Source::Given(items)) => items.iter().position(|item| Some(item) == variables.get("item")),
            _ => None,
        };
        Self { variables, index: 0, has_failed: false, line: 0, path: case.path.clone(), item }
    }

    /// Which step of which item is being played. It is fingerprinted, so it does not go by lines.
    fn place(&self) -> String {
        match self.item {
            Some(item) => format!("item {} step {}", item + 1, self.index + 1),
            None => format!("step {}", self.index + 1),
        }
    }
}

/// What is wrong with a message, and in which member.
#[derive(Default)]
pub struct Problem {
    pub text: String,
    pub member: Vec<String>,
}

impl<T: Into<String>> From<T> for Problem {
    fn from(text: T) -> Self {
        Self { text: text.into(), member: Vec::new() }
    }
}

impl From<Mismatch> for Problem {
    fn from(mismatch: Mismatch) -> Self {
        Self { text: mismatch.describe(), member: mismatch.path }
    }
}

pub struct Failure {
    /// The finding is at most this severe.
    pub level: Level,
    pub problem: Problem,
    pub entries: Vec<Entry>,
}

/// What an expectation came to.
pub struct Verdict<'s> {
    pub grade: Grade,
    pub proves: &'s [RequirementId],
    pub problem: Problem,
    pub is_alternative: bool,
    /// Why an alternative gives this grade.
    pub because: Option<&'s str>,
}

impl<'s> Verdict<'s> {
    pub fn of(step: &'s Step, grade: Grade, problem: Problem) -> Self {
        Self { grade, proves: &step.proves, problem, is_alternative: false, because: None }
    }

    pub fn of_alternative(step: &'s Step, other: &'s Alternative, problem: Problem) -> Self {
        let proves = if other.proves.is_empty() { &step.proves } else { &other.proves };
        Self { grade: other.grade, proves, problem, is_alternative: true, because: other.because.as_deref() }
    }
}

pub async fn play(endpoint: &mut impl Endpoint, case: &Case) -> Result<(), Stop> {
    let mut has_asserted = false;
    for _ in 0..case.script.rounds.unwrap_or(1).max(1) {
        for (index, step) in case.steps.iter().enumerate() {
            let playback = endpoint.playback();
            (playback.index, playback.line) = (index, step.line);
            if !endpoint.takes(step) {
                continue;
            }
            has_asserted |= step.asserts();
            match &step.action {
                Action::Send(sending) => endpoint.send(step, sending).await?,
                Action::Expect(expectation) => endpoint.expect(step, expectation).await?,
                Action::Alive => endpoint.expect_life(step).await?,
                Action::Close(close) => endpoint.close(step, *close).await?,
                Action::Wait(time) => endpoint.wait(*time).await,
                Action::Server(action) => endpoint.act(step, action).await?,
            }
        }
        if endpoint.playback().has_failed {
            return Err(Stop::Failed);
        }
    }
    if case.is_users() && !has_asserted && case.steps.iter().any(Step::asserts) {
        return Err(
            Skip::not_applicable("none of its assertions applies to this transport and revision").into()
        );
    }
    Ok(())
}

/// Grades what came by the first outcome that it meets. `check` says what is wrong with it as each.
pub fn grade<'s>(
    step: &'s Step,
    expectation: &'s Expectation,
    mut check: impl FnMut(&Wanted) -> Result<Option<Problem>, Stop>,
) -> Result<Verdict<'s>, Stop> {
    let Some(problem) = check(&expectation.wanted)? else {
        return Ok(Verdict::of(step, Grade::Pass, Problem::default()));
    };
    for other in &expectation.otherwise {
        if check(&other.wanted)?.is_none() {
            return Ok(Verdict::of_alternative(step, other, problem));
        }
    }
    Ok(Verdict::of(step, Grade::Fail, problem))
}

pub fn conclude(endpoint: &mut impl Endpoint, verdict: Verdict, entries: &[Entry]) -> Result<(), Stop> {
    let Verdict { grade, proves, mut problem, because, .. } = verdict;
    let level = match grade {
        Grade::Pass => return endpoint.judge(proves, None),
        Grade::Untested => return Err(Skip::inconclusive(because.unwrap_or(&problem.text)).into()),
        Grade::Advice => Level::Advice,
        Grade::Should => Level::Should,
        Grade::Fail => Level::Must,
    };
    if let Some(because) = because {
        problem.text = format!("{}: {because}", problem.text);
    }
    fail_at(endpoint, proves, Failure { level, problem, entries: entries.to_vec() })
}

/// A failure at the level of the requirement itself.
pub fn fail(
    endpoint: &mut impl Endpoint,
    proves: &[RequirementId],
    problem: impl Into<Problem>,
    entries: &[Entry],
) -> Result<(), Stop> {
    fail_at(
        endpoint,
        proves,
        Failure { level: Level::Must, problem: problem.into(), entries: entries.to_vec() },
    )
}

/// A user's case is judged under its own name, whatever the catalogue says. It may go on after a
/// failure, so that a known fault does not hide a new one.
fn fail_at(endpoint: &mut impl Endpoint, proves: &[RequirementId], mut failure: Failure) -> Result<(), Stop> {
    let playback = endpoint.playback();
    let Some(path) = &playback.path else { return endpoint.judge(proves, Some(failure)) };
    playback.has_failed |= failure.level == Level::Must;
    let (place, line) = (playback.place(), playback.line);
    failure.problem.text = format!("{path}:{line}: {}", failure.problem.text);
    endpoint.fail_users_case(&failure, |violation| {
        let member = violation.in_member(&failure.problem.member).detail();
        violation.with_detail(format!("{place} {member}").trim_end());
    });
    Ok(())
}

/// A variable with no value, which loading could not foresee.
pub fn mistake(endpoint: &mut impl Endpoint, cause: String) -> Stop {
    if endpoint.playback().has_failed {
        // The step that failed was to capture it.
        return Stop::Failed;
    }
    fail(endpoint, &[], cause, &[]).err().unwrap_or(Stop::Failed)
}

pub fn compile(endpoint: &mut impl Endpoint, source: &Value) -> Result<Pattern, Stop> {
    Pattern::compile(source, Some(&endpoint.playback().variables)).map_err(|cause| mistake(endpoint, cause))
}

/// Sets the expectation's variables from `message`. After a failure, one that is not there ends the
/// case only where it is used.
pub fn capture(
    endpoint: &mut impl Endpoint,
    expectation: &Expectation,
    message: &Value,
    entries: &[Entry],
) -> Result<(), Stop> {
    for (name, path) in &expectation.capture {
        let playback = endpoint.playback();
        if let Some(value) = template::lookup(message, path) {
            playback.variables.insert(name.clone(), value.clone());
        } else if !playback.has_failed {
            fail(endpoint, &[], format!("there is no `{path}` to capture"), entries)?;
        }
    }
    Ok(())
}

/// After the mismatch at `first`, fails a user's case on each further member that differs.
pub fn fail_other_members(
    endpoint: &mut impl Endpoint,
    expectation: &Expectation,
    message: &Value,
    first: &[String],
    entries: &[Entry],
) -> Result<(), Stop> {
    let Some(source) = &expectation.wanted.body else { return Ok(()) };
    for mismatch in compile(endpoint, source)?.mismatches(Some(message)) {
        if mismatch.path.len() > 1 && mismatch.path != first {
            fail(endpoint, &[], Problem::from(mismatch), entries)?;
        }
    }
    capture(endpoint, expectation, message, entries)
}

#[cfg(test)]
mod tests;
