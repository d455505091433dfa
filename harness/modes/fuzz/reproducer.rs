//! From a symptom to a cause: shows it again in a fresh process, and shrinks it. No call of a tool that
//! may write is sent again: the probe stands in for it.

use std::{collections::HashSet, sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    causes::{Cause, Causes, Failure},
    executor::{Executor, FailureKind, Symptom},
    input::{Delivery, Input},
    script::{Pace, Plan, ROUNDS},
    shrink,
    surface::Call,
};
use crate::{case::wire::Wire, inventory::Inventory, results::coverage::SAME_ANSWER, trace};

const REMEMBERED_INPUTS: usize = 100;
const MAX_ROUNDS: u64 = 50_000;
/// Shrinking gets at least this many restarts of the server, however slow those are.
const LEAST_RESTARTS: u32 = 3;

/// What a connection has been through.
#[derive(Default)]
pub struct History {
    /// The latest inputs, the suspect last.
    pub inputs: Vec<Input>,
    executions: u64,
}

impl History {
    pub fn push(&mut self, input: Input) {
        if self.inputs.len() == REMEMBERED_INPUTS {
            self.inputs.remove(0);
        }
        self.inputs.push(input);
        self.executions += 1;
    }
}

pub struct Reproducer<'a> {
    pub executor: &'a mut Executor,
    pub inventory: &'a Arc<Inventory>,
    pub probe: &'a Arc<Call>,
    pub known: &'a Causes,
    pub wait: Duration,
    pub budget: Duration,
    /// Kept outside, so that an interrupt does not lose it.
    pub cause: &'a mut Option<Cause>,
}

impl Reproducer<'_> {
    /// Sets `cause` if the symptom can be shown again. An error says why the server is out of reach.
    pub async fn reproduce(&mut self, suspect: &Failure, history: &History) -> Result<(), String> {
        let Some(original) = self.confirm(suspect, history).await? else { return Ok(()) };
        if self.is_chance(&original).await? {
            return Ok(());
        }
        let cause = self.cause.insert(Cause::new(self.inventory, original.clone()));
        if original.is_doubtful() && suspect.symptom.kind == FailureKind::Timeout && !suspect.is_doubtful() {
            cause.original = suspect.clone();
        }
        self.shrink(original).await?;
        // The judge has lost its trust in this connection's ids, and the search needs it back.
        self.executor.close().await;
        Ok(())
    }

    async fn attempt(&mut self, plan: &Plan) -> Result<Option<Failure>, String> {
        let playing = self.executor.play(plan, self.inventory, Pace::Careful, self.wait);
        let played = trace::during("shrinking", playing).await?;
        Ok(self
            .known
            .first_unexplained(played.symptoms)
            .map(|symptom| Failure { plan: plan.clone(), symptom }))
    }

    /// Tries the suspect alone, then for a race, then with ever more of what came before it.
    async fn confirm(&mut self, suspect: &Failure, history: &History) -> Result<Option<Failure>, String> {
        let symptom = &suspect.symptom;
        let inputs = Vec::from_iter(history.inputs.iter().map(|input| input.without_writes(self.probe)));
        let last = |count: usize| Plan::of(inputs[inputs.len().saturating_sub(count)..].to_vec());
        // A stand-in can show only that the tool had no part in the failure, so it gets few tries.
        let is_stand_in = suspect.plan.inputs.iter().any(Input::may_write);
        let is_loss = symptom.kind != FailureKind::BrokenRule;
        let mut plans = vec![last(1)];
        // Late replies to invalid input cannot be told apart, so only a loss counts among many of them.
        if !is_stand_in && (is_loss || plans[0].is_lawful()) {
            plans.push(Plan { rounds: ROUNDS, ..last(1) });
        }
        if is_loss {
            plans.push(Plan { lingers: true, ..last(4) });
        }
        if is_loss && !is_stand_in {
            let rounds = (history.executions * 20).clamp(100, MAX_ROUNDS) as u32;
            plans.push(Plan { rounds, ..Plan::of([Input::plain(self.probe)]) });
            plans.push(last(usize::MAX));
        }
        self.executor.restart().await;
        self.executor.peer(self.inventory).await?;
        let deadline = Instant::now() + self.budget;
        for (index, plan) in plans.iter().enumerate() {
            if index > 1 && symptom.kind != FailureKind::Death && Instant::now() > deadline {
                break;
            }
            let Some(mut failure) = self.attempt(plan).await? else { continue };
            if is_stand_in && !failure.symptom.is_like(symptom) {
                continue;
            }
            if index > 0 {
                // That process had played the earlier plans too.
                self.executor.restart().await;
                failure = match self.attempt(plan).await? {
                    Some(again) => again,
                    None => continue,
                };
            }
            return Ok(Some(failure));
        }
        Ok(None)
    }

    /// Whether replies differ just as well when both requests are sent plainly.
    async fn is_chance(&mut self, failure: &Failure) -> Result<bool, String> {
        let [Input::Delivered(delivery)] = &failure.plan.inputs[..] else { return Ok(false) };
        if failure.symptom.violation.requirement != SAME_ANSWER {
            return Ok(false);
        }
        // A cut past the end changes nothing, and keeps the comparison.
        let wire = Wire { cuts: vec![i64::MAX], ..Wire::default() };
        let control = Plan::of([Input::Delivered(Delivery { wire, ..delivery.clone() })]);
        Ok(self.attempt(&Plan { rounds: ROUNDS * 3, ..control }).await?.is_some())
    }

    async fn shrink(&mut self, mut smallest: Failure) -> Result<(), String> {
        let deadline = Instant::now() + self.budget.max(self.executor.start_up * LEAST_RESTARTS);
        let inventory = self.inventory;
        let text = |plan: &Plan| plan.to_yaml("", inventory, Pace::Careful);
        let mut tried = HashSet::from([text(&smallest.plan)]);
        let mut has_shrunk = false;
        'search: loop {
            for plan in shrink::simpler(&smallest.plan, self.probe) {
                if Instant::now() > deadline {
                    break 'search;
                } else if plan.inputs.iter().any(|input| self.known.avoids(input))
                    || !tried.insert(text(&plan))
                {
                    continue;
                }
                if let Some(failure) =
                    self.attempt(&plan).await?.filter(|it| it.symptom.is_like(&smallest.symptom))
                {
                    has_shrunk = true;
                    smallest = failure;
                    continue 'search;
                }
            }
            break;
        }
        if has_shrunk || smallest.plan.inputs.iter().any(|input| matches!(input, Input::Sequence { .. })) {
            self.settle_on(smallest).await?;
        }
        Ok(())
    }

    /// Takes `failure` for the smallest if it shows in a fresh process; for a race, in more rounds.
    async fn settle_on(&mut self, failure: Failure) -> Result<(), String> {
        let Failure { mut plan, symptom } = failure;
        let is_racy = |input: &Input| matches!(input, Input::Sequence { .. });
        if plan.rounds == 1 && plan.inputs.iter().any(is_racy) {
            plan.rounds = ROUNDS;
        }
        let shown = match symptom.kind {
            // It is played again in any case, with the whole timeout.
            FailureKind::Timeout => Some(Failure { plan, symptom }),
            _ => {
                self.executor.restart().await;
                self.attempt(&plan).await?
            }
        };
        if let Some((cause, shown)) = self.cause.as_mut().zip(shown) {
            cause.smallest = shown;
        }
        Ok(())
    }
}

/// Plays a cause's plans with the whole timeout. `None` means that the server was only slow.
pub async fn verify(executor: &mut Executor, cause: &Cause) -> Result<Option<Cause>, String> {
    let wait = executor.setup.connector.limits().timeout;
    for failure in [&cause.smallest, &cause.original] {
        if failure.symptom.kind == FailureKind::Timeout && !failure.is_doubtful() {
            executor.close().await;
            return Ok(Some(Cause { smallest: failure.clone(), ..cause.clone() }));
        }
        let plan = &failure.plan;
        executor.restart().await;
        let playing = executor.play(plan, &cause.inventory, Pace::Careful, wait);
        let played = trace::during("confirming", playing).await?;
        if let Some(symptom) =
            played.symptoms.into_iter().find(|symptom| symptom.kind != FailureKind::BrokenRule)
        {
            let smallest =
                Failure { plan: plan.clone(), symptom: Symptom { is_conclusive: true, ..symptom } };
            return Ok(Some(Cause { smallest, ..cause.clone() }));
        }
    }
    executor.close().await;
    Ok(None)
}
