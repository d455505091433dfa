//! Plays one input, and decides what its outcome is: nothing, a finding, a note or a gap in the search.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;

use super::{
    causes::{Cause, Causes, Failure},
    executor::{Executor, FailureKind},
    input::Input,
    options::{Budget, Options},
    reproducer::{self, History, Reproducer},
    script::{Pace, Plan},
    surface::Call,
};
use crate::{
    engine::LONG_WAIT_TIMEOUTS,
    inventory::Inventory,
    judge::Violation,
    peer::client::Setup,
    report::model::Problem,
    results::{Results, coverage::SAME_ANSWER},
    spec::Transport,
    trace,
};

/// The wait for a reply while a failure is reproduced, and in the search once a hang has been found.
/// What runs out of it is given the whole timeout later.
pub const SHORT_WAIT: Duration = Duration::from_secs(1);

/// The server in one revision.
pub struct Target {
    pub inventory: Arc<Inventory>,
    pub probe: Arc<Call>,
}

pub struct Execution {
    pub failure: Option<FailureKind>,
    /// Why the input could not be played to its end, if nothing failed.
    pub skip: Option<String>,
    pub took: Duration,
}

pub struct Triage<'a> {
    options: &'a Options,
    progress: &'a (dyn Fn(&str) + Sync),
    pub executor: Executor,
    pub causes: Causes,
    /// The notes, and what keeps the search from being whole.
    pub results: Results,
    /// The cause that is being shrunk.
    pending: Option<Cause>,
}

impl<'a> Triage<'a> {
    pub fn new(setup: Arc<Setup>, options: &'a Options, progress: &'a (dyn Fn(&str) + Sync)) -> Self {
        let (causes, results) = Default::default();
        Self { options, progress, executor: Executor::new(setup), causes, results, pending: None }
    }

    /// Adds the cause that was being shrunk to the others.
    pub fn keep_pending(&mut self) {
        if let Some(cause) = self.pending.take() {
            self.causes.add(cause);
        }
    }

    /// An error says why the server is out of reach.
    pub async fn execute(
        &mut self,
        target: &Target,
        input: Input,
        history: &mut History,
    ) -> Result<Execution, String> {
        if !self.executor.is_open() {
            *history = History::default();
        }
        let plan = Plan::of([input.clone()]);
        let playing = self.executor.play(&plan, &target.inventory, Pace::Brisk, self.wait_for(&input));
        let played = trace::during(&input.name(), playing).await?;
        if let Some(unread) = &played.unread {
            self.pass_over(&input, unread);
        }
        let symptom = self.causes.first_unexplained(played.symptoms);
        let mut execution = Execution { failure: None, skip: None, took: played.took };
        match symptom {
            None if played.skip.is_some() => execution.skip = played.skip,
            None => history.push(input),
            Some(symptom) if symptom.kind == FailureKind::Timeout && input.has_large_number() => {
                self.causes.avoid(input.traits());
                self.results.note(format!(
                    "A large number as {} took long, as it may; that argument was not tried further.",
                    input.name()
                ));
            }
            Some(symptom) => {
                execution.failure = Some(symptom.kind);
                history.push(input);
                self.investigate(target, Failure { plan, symptom }, &std::mem::take(history)).await?;
            }
        }
        Ok(execution)
    }

    fn timeout(&self) -> Duration {
        self.executor.setup.connector.limits().timeout
    }

    fn wait_for(&self, input: &Input) -> Duration {
        let has_hung =
            self.causes.all.iter().any(|cause| cause.smallest.symptom.kind == FailureKind::Timeout);
        if input.is_plain_tool_call() {
            self.timeout() * if has_hung { 1 } else { LONG_WAIT_TIMEOUTS }
        } else if input.has_large_number() || has_hung && !input.may_write() {
            SHORT_WAIT.min(self.timeout())
        } else {
            self.timeout()
        }
    }

    /// A reply that we did not read leaves the input untested, unless the input asked for such a reply.
    fn pass_over(&mut self, input: &Input, unread: &Violation) {
        self.causes.avoid(input.traits());
        let what = format!("reply to {} could not be judged: {}", input.name(), unread.message);
        if input.is_nested() || input.has_large_number() {
            self.results
                .note(format!("The {what}. Such input may draw such a reply; it was not tried further."));
        } else {
            self.results.set_incomplete(Problem::new(format!("the {what}"), "Make it smaller."));
        }
    }

    async fn investigate(
        &mut self,
        target: &Target,
        suspect: Failure,
        history: &History,
    ) -> Result<(), String> {
        let Failure { plan, symptom } = &suspect;
        let (input, inventory) = (&plan.inputs[0], &target.inventory);
        if symptom.kind == FailureKind::Timeout && input.is_plain_tool_call() {
            // It has had the whole timeout, and there is nothing to shrink.
            self.causes.add(Cause::new(inventory, suspect));
            return Ok(());
        }
        (self.progress)(&format!("{} · confirming and shrinking: {}", inventory.revision, input.name()));
        let budget = match self.options.budget {
            Budget::Time(duration) => (duration / 8).clamp(Duration::from_secs(3), Duration::from_secs(20)),
            Budget::Runs(_) => Duration::from_secs(10),
        };
        let mut reproducer = Reproducer {
            wait: SHORT_WAIT.min(self.timeout()),
            executor: &mut self.executor,
            inventory,
            probe: &target.probe,
            known: &self.causes,
            budget,
            cause: &mut self.pending,
        };
        let reached = reproducer.reproduce(&suspect, history).await;
        if self.pending.is_none() {
            self.pending = self.unreproduced(inventory, suspect, history, reached.as_ref().err());
        }
        self.keep_pending();
        if self.options.stops_at_first {
            self.verify_timeouts().await?;
        }
        reached
    }

    /// The cause for a failure that did not show again, if seeing it once is enough. Otherwise a note.
    fn unreproduced(
        &mut self,
        inventory: &Arc<Inventory>,
        mut seen: Failure,
        history: &History,
        out_of_reach: Option<&String>,
    ) -> Option<Cause> {
        let (input, symptom) = (seen.plan.inputs[0].clone(), &mut seen.symptom);
        let message = &mut symptom.violation.message;
        if let Some(why) = out_of_reach
            && symptom.kind != FailureKind::BrokenRule
        {
            *message += &format!("; it stayed out of reach ({why})");
            symptom.is_conclusive = true;
            return Some(Cause::new(inventory, seen));
        }
        if input.may_write() {
            // Such a tool may fairly answer a second call otherwise than the first.
            if symptom.violation.requirement == SAME_ANSWER {
                return None;
            }
            *message += "; the input calls a tool that may write, so it was not sent again";
            symptom.is_conclusive = true;
            return Some(Cause::new(inventory, seen));
        }
        if symptom.is_conclusive {
            *message += &format!("; this came after {}, and not again in a fresh process", input.name());
            seen.plan = Plan::of(history.inputs.clone());
            return Some(Cause { is_singled_out: false, ..Cause::new(inventory, seen) });
        }
        let note = format!("Seen, but not again in a fresh process: after {}, {message}.", input.name());
        if !self.results.note(note) && !input.traits().is_empty() {
            self.causes.avoid(input.traits());
        }
        None
    }

    /// Gives each timeout that was seen only with a short wait the whole of `--timeout`.
    pub async fn verify_timeouts(&mut self) -> Result<(), String> {
        let doubtful = Vec::from_iter(self.causes.all.iter().filter(|it| it.smallest.is_doubtful()).cloned());
        if doubtful.is_empty() {
            return Ok(());
        }
        (self.progress)("waiting out --timeout, to tell a hang from slowness");
        self.executor.close().await;
        // Processes of their own can wait side by side, unless the server holds a lock.
        let setup = &self.executor.setup;
        let side_by_side = doubtful.iter().map(async |cause| match setup.connector.transport() {
            Transport::Stdio => reproducer::verify(&mut Executor::new(setup.clone()), cause).await.ok(),
            _ => None,
        });
        let mut verified = Vec::new();
        for (cause, verdict) in doubtful.iter().zip(join_all(side_by_side).await) {
            let verdict = match verdict {
                Some(verdict) => verdict,
                None => reproducer::verify(&mut self.executor, cause).await?,
            };
            if verdict.is_none() {
                self.results.note(format!(
                    "The server was slow on {}, which was not tried further.",
                    cause.subject()
                ));
            }
            verified.extend(verdict);
        }
        self.causes.all.retain(|cause| !cause.smallest.is_doubtful());
        for cause in verified {
            self.causes.add(cause);
        }
        Ok(())
    }
}
