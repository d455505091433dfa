//! The search: revisions take turns at the server, and within a turn the families of input do.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use tokio::time::Instant;

use super::{
    Budget, Options,
    causes::{Cause, Causes, Failure},
    executor::{Executor, FailureKind, Symptom},
    input::{Delivery, Input},
    reproducer::{self, History, Reproducer},
    script::{Pace, Plan},
    strategies::Families,
    surface::Surface,
};
use crate::{case::Survey, peer::Setup, spec::Transport};

/// The search waits no longer for a reply. What it finds that way is put to the whole timeout later.
const SHORT_WAIT: Duration = Duration::from_secs(1);
const LONGEST_TURN: Duration = Duration::from_secs(15);
const MOST_RUNS_IN_A_TURN: u64 = 5_000;
const REMEMBERED_INPUTS: usize = 100;
/// After this many draws in a row that could not be sent, nothing is left to try.
const MAX_IDLE_DRAWS: u32 = 2_000;
/// A draw that the server turned away counts as this many.
const SKIP_WEIGHT: u32 = 100;
const MAX_NOTES: usize = 10;

/// One revision's part of the search.
struct RevisionState {
    survey: Arc<Survey>,
    surface: Surface,
    families: Families,
    has_begun: bool,
    /// Not even a plain request could be played.
    is_blocked: bool,
}

pub struct Campaign<'a> {
    options: &'a Options,
    progress: &'a (dyn Fn(&str) + Sync),
    pub executor: Executor,
    pub causes: Causes,
    /// The cause that is being shrunk.
    pub pending: Option<Cause>,
    pub executions: u64,
    pub notes: Vec<String>,
    /// Why a revision could not be fuzzed at all.
    pub obstacle: Option<String>,
    began: Instant,
    /// The time that each family has taken, with the inquiries that it led to.
    spent: [Duration; Families::COUNT],
}

impl<'a> Campaign<'a> {
    pub fn new(setup: Arc<Setup>, options: &'a Options, progress: &'a (dyn Fn(&str) + Sync)) -> Self {
        Self {
            options,
            progress,
            executor: Executor::new(setup),
            causes: Causes::default(),
            pending: None,
            executions: 0,
            notes: Vec::new(),
            obstacle: None,
            began: Instant::now(),
            spent: Default::default(),
        }
    }

    /// An error says why the server could not be reached again.
    pub async fn run(&mut self, surveys: &[Arc<Survey>]) -> Result<(), String> {
        let searched = self.search(surveys).await;
        self.causes_from_pending();
        let verified = self.verify_timeouts().await;
        self.executor.restart().await;
        searched.and(verified)
    }

    pub fn causes_from_pending(&mut self) {
        self.pending.take().into_iter().for_each(|cause| self.causes.add(cause));
    }

    async fn search(&mut self, surveys: &[Arc<Survey>]) -> Result<(), String> {
        let mut revisions: Vec<RevisionState> = Vec::new();
        let mut idle_turns = 0;
        for index in (0..surveys.len()).cycle() {
            if self.is_over() || idle_turns == surveys.len() {
                break;
            }
            if index == revisions.len() {
                revisions.push(self.open_revision(&surveys[index]).await?);
            }
            let has_more = self.take_turn(&mut revisions[index], surveys.len() as u32).await?;
            idle_turns = if has_more { 0 } else { idle_turns + 1 };
            self.executor.close().await;
        }
        if idle_turns == surveys.len() && self.obstacle.is_none() {
            self.note(
                "The search ended early: the server refuses every input, or fails on it as reported."
                    .to_owned(),
            );
        }
        Ok(())
    }

    async fn open_revision(&mut self, survey: &Arc<Survey>) -> Result<RevisionState, String> {
        (self.progress)(&format!("{} timing the tools", survey.revision));
        let began = Instant::now();
        let surface = Surface::explore(&mut self.executor, survey).await?;
        // The duration is for fuzzing.
        self.began += began.elapsed();
        if !surface.left_out.is_empty() {
            let names = crate::redact::text::listed(&surface.left_out, 5);
            self.note(format!(
                "These tools take too long, or run only as tasks, and were not fuzzed: {names}."
            ));
        }
        let families = Families::new(&surface, self.options.seed, survey.revision, survey.transport);
        Ok(RevisionState { survey: survey.clone(), surface, families, has_begun: false, is_blocked: false })
    }

    fn is_over(&self) -> bool {
        let has_enough = self.options.stops_at_first && !self.causes.all.is_empty();
        has_enough
            || match self.options.budget {
                Budget::Time(duration) => self.began.elapsed() >= duration,
                Budget::Runs(runs) => self.executions >= runs,
            }
    }

    /// False when the revision has nothing left to try.
    async fn take_turn(&mut self, state: &mut RevisionState, revisions: u32) -> Result<bool, String> {
        let (began, earlier) = (Instant::now(), self.executions);
        let mut history = History::default();
        let mut idle = 0;
        while !self.is_over() && idle < MAX_IDLE_DRAWS && !state.is_blocked {
            let is_turn_over = match self.options.budget {
                Budget::Time(duration) => {
                    // Each turn costs a start-up, so a slow starter gets fewer and longer ones.
                    let share = duration / revisions;
                    began.elapsed()
                        >= (share / 2).max(self.executor.start_up * 10).min(share).min(LONGEST_TURN)
                }
                Budget::Runs(runs) => {
                    self.executions - earlier >= runs.div_ceil(revisions.into()).min(MOST_RUNS_IN_A_TURN)
                }
            };
            if is_turn_over {
                break;
            }
            let family = state.families.next_turn();
            idle += 1;
            // A family that is slow, or keeps killing the server, rests until the others have caught up.
            let is_ahead = self.spent[family] > SHORT_WAIT + self.began.elapsed() / 3;
            if is_ahead && matches!(self.options.budget, Budget::Time(_)) {
                continue;
            }
            let is_first = !std::mem::replace(&mut state.has_begun, true);
            let input = match is_first {
                // What is wrong with any conversation is not to be blamed on an odd one.
                true => Some(Input::Delivered(Delivery::plain(state.surface.probe.clone()))),
                false => state.families.draw(family),
            };
            if let Some(input) = input.filter(|input| !self.causes.avoids(input)) {
                let began = Instant::now();
                let skip = self.execute(state, input, &mut history).await?;
                idle = if skip.is_some() { idle + SKIP_WEIGHT } else { 0 };
                self.spent[family] += began.elapsed();
                if let Some(why) = skip.filter(|_| is_first) {
                    state.is_blocked = true;
                    self.obstacle = Some(format!("not even a plain request could be tried: {why}"));
                }
            }
        }
        Ok(idle < MAX_IDLE_DRAWS && !state.is_blocked)
    }

    /// Says why the input could not be played to its end, if it could not.
    async fn execute(
        &mut self,
        state: &RevisionState,
        input: Input,
        history: &mut History,
    ) -> Result<Option<String>, String> {
        let (revision, seed, found) = (state.survey.revision, self.options.seed, self.causes.all.len());
        (self.progress)(&format!(
            "{revision} · seed {seed} · {} executions · {found} found",
            self.executions
        ));
        if !self.executor.is_open() {
            *history = History::default();
        } else if history.inputs.len() == REMEMBERED_INPUTS {
            history.inputs.remove(0);
        }
        let plan = Plan::of([input.clone()]);
        let played = self.executor.play(&plan, &state.survey, Pace::Brisk, self.wait()).await?;
        let symptom = self.causes.first_unexplained(played.symptoms);
        if played.skip.is_some() && symptom.is_none() {
            return Ok(played.skip);
        }
        self.executions += 1;
        history.executions += 1;
        history.inputs.push(input.clone());
        match symptom {
            Some(symptom) if symptom.kind == FailureKind::Timeout && input.may_take_long() => {
                self.causes.avoid(input.traits());
                self.note(format!(
                    "A large number as {} took long, as it may; that argument was not tried further.",
                    named(&input)
                ));
            }
            Some(symptom) => {
                self.investigate(state, Failure { plan, symptom }, history).await?;
                *history = History::default();
            }
            None => {}
        }
        Ok(None)
    }

    fn wait(&self) -> Duration {
        SHORT_WAIT.min(self.executor.setup.connector.limits().timeout)
    }

    async fn investigate(
        &mut self,
        state: &RevisionState,
        suspect: Failure,
        history: &History,
    ) -> Result<(), String> {
        let input = &suspect.plan.inputs[0];
        (self.progress)(&format!("{} · confirming and shrinking: {}", state.survey.revision, named(input)));
        let budget = match self.options.budget {
            Budget::Time(duration) => (duration / 8).clamp(Duration::from_secs(3), Duration::from_secs(20)),
            Budget::Runs(_) => Duration::from_secs(10),
        };
        let mut reproducer = Reproducer {
            wait: self.wait(),
            executor: &mut self.executor,
            survey: &state.survey,
            probe: &state.surface.probe,
            known: &self.causes,
            budget,
            cause: &mut self.pending,
        };
        let reproduced = reproducer.reproduce(&suspect.symptom, history).await;
        match (&reproduced, &self.pending) {
            // A server that never came back is its own confirmation.
            (Err(why), None) if suspect.symptom.kind != FailureKind::BrokenRule => {
                let mut smallest = suspect.clone();
                smallest.symptom.violation.message += &format!("; it stayed out of reach ({why})");
                let (survey, original) = (state.survey.clone(), suspect);
                self.pending = Some(Cause { survey, original, smallest, is_certain: true, count: 1 });
            }
            (Ok(()), None) => self.note_unconfirmed(input, &suspect.symptom),
            _ => {}
        }
        self.causes_from_pending();
        if self.options.stops_at_first {
            self.verify_timeouts().await?;
        }
        reproduced
    }

    fn note_unconfirmed(&mut self, input: &Input, symptom: &Symptom) {
        let note = format!(
            "Seen, but not again in a fresh process: after {}, {}.",
            named(input),
            symptom.violation.message
        );
        // A short wait that ran out says more about the machine than about the server.
        if symptom.kind != FailureKind::Timeout {
            if self.notes.contains(&note) && !input.traits().is_empty() {
                self.causes.avoid(input.traits());
            }
            self.note(note);
        }
    }

    /// Gives each timeout that the search found the whole of `--timeout`.
    async fn verify_timeouts(&mut self) -> Result<(), String> {
        let doubtful = Vec::from_iter(self.causes.all.iter().filter(|cause| !cause.is_certain).cloned());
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
                self.note(format!(
                    "The server was slow on {}, which was not tried further.",
                    cause.subject()
                ));
            }
            verified.extend(verdict);
        }
        self.causes.all.retain(|cause| cause.is_certain);
        verified.into_iter().for_each(|cause| self.causes.add(cause));
        Ok(())
    }

    pub fn note(&mut self, note: String) {
        if self.notes.len() < MAX_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

fn named(input: &Input) -> String {
    let traits = Vec::from_iter(input.traits());
    if traits.is_empty() { "a plain request".to_owned() } else { traits.join(" + ") }
}
