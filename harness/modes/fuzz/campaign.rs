//! The search: revisions take turns at the server, and within a turn the families of input do.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    executor::FailureKind,
    input::Input,
    options::{Budget, Options},
    reproducer::History,
    strategies::Families,
    surface::{Call, CallKind, Surface},
    triage::{Execution, SHORT_WAIT, Target, Triage},
};
use crate::{
    arguments::Operation,
    case::{Collection, template},
    inventory::Inventory,
    peer::client::Setup,
    redact::text::listed,
    report::model::Problem,
    spec::tasks,
};

const LONGEST_TURN: Duration = Duration::from_secs(15);
const MOST_RUNS_IN_A_TURN: u64 = 5_000;
/// After this many draws in a row that could not be sent, nothing is left to try.
const MAX_IDLE_DRAWS: u32 = 2_000;
/// A draw that the server turned away counts as this many.
const SKIP_WEIGHT: u32 = 100;
/// A tool that takes longer is called only to be cancelled.
const QUICK: Duration = Duration::from_millis(300);
/// Each costs a whole timeout, so after this many the other tools are left out.
const MAX_HUNG_TOOLS: usize = 3;
const ASK_RUN: &str = "`mcp-conform run` shows what goes wrong.";

/// One revision's part of the search.
struct RevisionState {
    target: Target,
    families: Families,
}

pub struct Campaign<'a> {
    options: &'a Options,
    progress: &'a (dyn Fn(&str) + Sync),
    pub triage: Triage<'a>,
    pub executions: u64,
    began: Instant,
    /// The time that each family has taken, with that of reproducing what it found.
    spent: [Duration; Families::COUNT],
    hung_tools: usize,
}

impl<'a> Campaign<'a> {
    pub fn new(setup: Arc<Setup>, options: &'a Options, progress: &'a (dyn Fn(&str) + Sync)) -> Self {
        Self {
            options,
            progress,
            triage: Triage::new(setup, options, progress),
            executions: 0,
            began: Instant::now(),
            spent: Default::default(),
            hung_tools: 0,
        }
    }

    pub async fn run(&mut self, inventories: &[Arc<Inventory>]) {
        let searched = self.search(inventories).await;
        let verified = self.triage.verify_timeouts().await;
        self.triage.executor.restart().await;
        if let Err(why) = searched.and(verified) {
            let next_step = if self.triage.executor.setup.connector.is_ours() {
                ASK_RUN
            } else {
                "Give the server's command after `--`, so that it can be restarted."
            };
            self.cut_short(format!("the server could not be reached again: {why}"), next_step);
        } else if self.has_found_enough() {
            self.cut_short(
                "--fail-fast ended it at the first finding".to_owned(),
                "Leave out --fail-fast to search on.",
            );
        }
    }

    fn cut_short(&mut self, cause: String, next_step: &str) {
        self.triage
            .results
            .set_incomplete(Problem::new(format!("the search was cut short: {cause}"), next_step));
    }

    /// An error says why the server could not be reached again.
    async fn search(&mut self, inventories: &[Arc<Inventory>]) -> Result<(), String> {
        let mut unopened = inventories.iter();
        let mut waiting = VecDeque::new();
        while !self.has_found_enough() {
            // However soon the budget is spent, every revision gets its plain requests.
            let state = match unopened.next() {
                Some(inventory) => self.open_revision(inventory).await?,
                None if self.is_over() || waiting.is_empty() => break,
                None => waiting.pop_front(),
            };
            if let Some(mut state) = state
                && self.take_turn(&mut state, inventories.len() as u32).await?
            {
                waiting.push_back(state);
            }
            self.triage.executor.close().await;
        }
        Ok(())
    }

    /// Sends plain requests first, so that what is wrong with any conversation is not blamed on an odd
    /// one. `None` if the revision cannot be fuzzed.
    async fn open_revision(&mut self, inventory: &Arc<Inventory>) -> Result<Option<RevisionState>, String> {
        let (revision, began) = (inventory.revision, Instant::now());
        if !inventory.probe_succeeds && inventory.listings.is_empty() {
            self.cut_short(format!("in {revision}, no request after the opening succeeded"), ASK_RUN);
            return Ok(None);
        }
        if inventory.declares("tools")
            && !inventory.listings.get("tools/list").is_some_and(|tools| tools.is_whole)
        {
            self.cut_short(format!("in {revision}, the list of tools could not be read to its end"), ASK_RUN);
        }
        (self.progress)(&format!("{revision} trying plain requests"));
        let target = Target { inventory: inventory.clone(), probe: Arc::new(Call::probe(inventory)) };
        let mut history = History::default();
        let execution = self.triage.execute(&target, Input::plain(&target.probe), &mut history).await?;
        if let Some(why) = execution.skip {
            self.cut_short(format!("in {revision}, not even a plain request could be tried: {why}"), ASK_RUN);
            return Ok(None);
        }
        let tools = self.try_tools(&target, &mut history).await?;
        let handshake = self.triage.executor.peer(inventory).await?.initialize_params(revision.as_str());
        let is_ours = self.triage.executor.setup.connector.is_ours();
        let surface = Surface::new(inventory, tools, handshake, is_ours);
        let families = Families::new(&surface, self.options.seed, revision, inventory.transport);
        // The duration is for fuzzing.
        self.began += began.elapsed();
        Ok(Some(RevisionState { target, families }))
    }

    /// Calls each permitted tool, to see that it answers and how long it takes. Returns those to fuzz.
    async fn try_tools(&mut self, target: &Target, history: &mut History) -> Result<Vec<Call>, String> {
        let (mut calls, mut left_out) = (Vec::new(), Vec::new());
        let inventory = &target.inventory;
        let mut tools = Collection::Tools.items(inventory).unwrap_or_default();
        tools.sort_by_cached_key(|tool| Operation::tool(&tool["definition"]).wants_id());
        for mut tool in tools {
            if self.has_found_enough() {
                break;
            }
            if self.hung_tools == MAX_HUNG_TOOLS {
                let cause =
                    format!("{MAX_HUNG_TOOLS} tool calls went unanswered, so the other tools were left out");
                self.cut_short(cause, "If a call may take this long, raise --timeout.");
                break;
            }
            if tasks::support(&tool["definition"]) == tasks::Support::Required {
                left_out.push(template::as_text(&tool["name"]));
                continue;
            }
            let operation = Operation::tool(&tool["definition"]);
            tool["arguments"] = inventory.generate(&operation, |generator| generator.plain().value);
            let call = Call::of_tool(&tool, inventory);
            let input = Input::plain(&call.asking_for_progress());
            // It has failed in another revision.
            if self.triage.causes.avoids(&input) {
                continue;
            }
            let Execution { failure, skip, took } = self.triage.execute(target, input, history).await?;
            // A saved case replays on a fresh server, which has only what was there before us.
            if let Some(result) = self.triage.executor.tool_result().filter(|_| !operation.may_write) {
                inventory.known().learn(&operation, &tool["arguments"], false, result);
            }
            self.hung_tools += usize::from(failure == Some(FailureKind::Timeout));
            let kind = match (failure, skip) {
                (Some(kind), _) if kind != FailureKind::BrokenRule => continue,
                _ if took <= QUICK => Some(CallKind::Quick),
                (_, Some(_)) => Some(CallKind::Slow),
                // A first call may be slow for loading code.
                (_, None) => self.triage.executor.time_tool(&tool, inventory, QUICK).await?,
            };
            match kind {
                Some(kind) => calls.push(Call { kind, ..call }),
                None => left_out.push(template::as_text(&tool["name"])),
            }
        }
        if !left_out.is_empty() {
            self.triage.results.note(format!(
                "These tools hold up other requests, or run only as tasks, and were not fuzzed: {}.",
                listed(&left_out, 5)
            ));
        }
        Ok(calls)
    }

    fn has_found_enough(&self) -> bool {
        self.options.stops_at_first && !self.triage.causes.all.is_empty()
    }

    fn is_over(&self) -> bool {
        let is_spent = match self.options.budget {
            Budget::Time(duration) => self.began.elapsed() >= duration,
            Budget::Runs(runs) => self.executions >= runs,
        };
        is_spent || self.has_found_enough()
    }

    /// False when the revision has nothing left to try.
    async fn take_turn(&mut self, state: &mut RevisionState, revisions: u32) -> Result<bool, String> {
        let (began, earlier) = (Instant::now(), self.executions);
        let (revision, seed) = (state.target.inventory.revision, self.options.seed);
        let mut history = History::default();
        let (mut idle, mut latest_skip) = (0, None);
        while idle < MAX_IDLE_DRAWS {
            let is_turn_over = match self.options.budget {
                Budget::Time(duration) => {
                    // Each turn costs a start-up, so a slow starter gets fewer and longer ones.
                    let (share, start_up) = (duration / revisions, self.triage.executor.start_up);
                    began.elapsed() >= (share / 2).max(start_up * 10).min(share).min(LONGEST_TURN)
                }
                Budget::Runs(runs) => {
                    self.executions - earlier >= runs.div_ceil(revisions.into()).min(MOST_RUNS_IN_A_TURN)
                }
            };
            if is_turn_over || self.is_over() {
                return Ok(true);
            }
            let family = state.families.next_turn();
            idle += 1;
            // A family that is slow, or keeps killing the server, rests until the others have caught up.
            let is_ahead = self.spent[family] > SHORT_WAIT + self.began.elapsed() / 3;
            if is_ahead && matches!(self.options.budget, Budget::Time(_)) {
                continue;
            }
            let Some(input) = state.families.draw(family) else { continue };
            if self.triage.causes.avoids(&input) {
                continue;
            }
            let (executions, found) = (self.executions, self.triage.causes.all.len());
            (self.progress)(&format!("{revision} · seed {seed} · {executions} executions · {found} found"));
            let began = Instant::now();
            latest_skip = self.triage.execute(&state.target, input, &mut history).await?.skip;
            self.spent[family] += began.elapsed();
            if latest_skip.is_some() {
                idle += SKIP_WEIGHT;
            } else {
                (idle, self.executions) = (0, self.executions + 1);
            }
        }
        let why = latest_skip.unwrap_or_else(|| "each would fail as reported".to_owned());
        self.cut_short(format!("in {revision}, no more inputs could be tried: {why}"), ASK_RUN);
        Ok(false)
    }
}
