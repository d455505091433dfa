//! One living connection at a time, on which plans are played and their symptoms read.

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
    time::Duration,
};

use regex::bytes::Regex;
use serde_json::Value;
use tokio::time::Instant;

use super::{
    script::{Pace, Plan},
    surface::{CallKind, tool_params},
};
use crate::{
    case::Case,
    checks,
    engine::{Outcome, TimeoutBudget},
    inventory::Inventory,
    judge::{Violation, unanswered::Provocation},
    patterns::bytes_regex,
    peer::client::{Ending, Peer, Setup},
    redact::text::added_to,
    results::coverage::SAME_ANSWER,
    spec::{Level, Role, Transport, catalogue::Trait},
};

/// Lets the end of the handshake arrive apart from the first input.
const AFTER_OPENING: Duration = Duration::from_millis(20);
/// A megabyte takes a busy machine longer than the short wait.
const LARGE_WAIT_FACTOR: u32 = 4;

static RATE_LIMIT: LazyLock<Regex> =
    LazyLock::new(|| bytes_regex(r#"(?i)"error".{0,200}(rate.?limit|too many (\w+ )?requests|throttl)"#));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    Death,
    /// A wait ran out, which only the whole `--timeout` can tell from slowness.
    Timeout,
    /// A request was passed over or turned away.
    Loss,
    BrokenRule,
}

#[derive(Clone, Debug)]
pub struct Symptom {
    pub kind: FailureKind,
    pub violation: Violation,
    /// What the server wrote to stderr during the plan.
    pub stderr: String,
    /// It is a fault even if it never shows again.
    pub is_conclusive: bool,
}

impl Symptom {
    pub fn is_like(&self, other: &Self) -> bool {
        self.kind == other.kind
            && (self.kind != FailureKind::BrokenRule
                || self.violation.requirement == other.violation.requirement)
    }
}

#[derive(Default)]
pub struct Played {
    /// The worst first.
    pub symptoms: Vec<Symptom>,
    /// Why the plan did not run to its end, such as the tool policy or a reply past our limits.
    pub skip: Option<String>,
    /// What our limits kept us from reading.
    pub unread: Option<Violation>,
    pub took: Duration,
}

pub struct Executor {
    pub setup: Arc<Setup>,
    pub called_tools: BTreeSet<String>,
    /// How long the latest connection took to open.
    pub start_up: Duration,
    peer: Option<Peer>,
}

impl Executor {
    pub fn new(setup: Arc<Setup>) -> Self {
        Self { setup, called_tools: BTreeSet::new(), start_up: Duration::ZERO, peer: None }
    }

    pub fn is_open(&self) -> bool {
        self.peer.is_some()
    }

    /// The open connection, or a new one. An error says why there is none.
    pub async fn peer(&mut self, inventory: &Inventory) -> Result<&mut Peer, String> {
        let peer = match self.peer.take() {
            Some(peer) => peer,
            None => self.open(inventory).await?,
        };
        Ok(self.peer.insert(peer))
    }

    async fn open(&mut self, inventory: &Inventory) -> Result<Peer, String> {
        let began = Instant::now();
        let mut peer =
            Peer::connect(self.setup.clone(), inventory.profile.clone()).await.map_err(|it| it.message)?;
        peer.open().await.map_err(|error| format!("in a new conversation, {error}"))?;
        peer.wait_until(Instant::now() + AFTER_OPENING, |_| false).await;
        self.start_up = began.elapsed();
        Ok(peer)
    }

    /// The result of the tool call in the latest plan, if it succeeded.
    pub fn tool_result(&self) -> Option<&Value> {
        let answers = self.peer.as_ref()?.all_responses().filter(|message| message.method() == "tools/call");
        answers.filter_map(|message| message.result()).find(|result| result["isError"] != true)
    }

    /// Ends the connection in good order.
    pub async fn close(&mut self) {
        if let Some(peer) = self.peer.take() {
            peer.shut_down().await;
        }
    }

    /// Makes the next connection reach a new process, if the server is ours to start.
    pub async fn restart(&mut self) {
        self.close().await;
        self.setup.connector.shut_down().await;
    }

    /// Calls a tool to see whether it answers within `quick`. `None` if the server answers nothing beside it.
    pub async fn time_tool(
        &mut self,
        tool: &Value,
        inventory: &Inventory,
        quick: Duration,
    ) -> Result<Option<CallKind>, String> {
        let peer = self.peer(inventory).await?;
        let request = peer.request("tools/call", tool_params(tool));
        let Ok(handle) = peer.send(&request) else { return Ok(None) };
        if peer.wait_until(Instant::now() + quick, |peer| peer.is_over(&handle)).await {
            return Ok(Some(CallKind::Quick));
        }
        if peer.probe(quick * 3).await.ending != Ending::Answered {
            self.restart().await;
            return Ok(None);
        }
        if !peer.is_over(&handle) {
            peer.cancel(&handle);
        }
        Ok(Some(CallKind::Slow))
    }

    pub async fn play(
        &mut self,
        plan: &Plan,
        inventory: &Arc<Inventory>,
        pace: Pace,
        wait: Duration,
    ) -> Result<Played, String> {
        let case = Case::from_text("fuzz", &plan.to_yaml("An input", inventory, pace));
        debug_assert!(case.is_ok(), "{:?} {}", case.as_ref().err(), plan.to_yaml("", inventory, pace));
        let Ok(case) = case else { return Ok(Played { skip: case.err(), ..Played::default() }) };
        let timeout = self.setup.connector.limits().timeout;
        let wait = if plan.is_large() { (wait * LARGE_WAIT_FACTOR).min(timeout).max(wait) } else { wait };
        // A wait of more than the timeout is the long one that `run` grants a tool.
        let timeouts = if wait > timeout {
            TimeoutBudget::new(timeout).with_long_wait()
        } else {
            TimeoutBudget::new(wait)
        };
        let peer = self.peer(inventory).await?;
        let (earlier_stderr, began) = (peer.stderr(), Instant::now());
        let mut outcome = checks::server::play(&case, peer, inventory.clone(), Value::Null, &timeouts).await;
        peer.hang_up_on_cancelled();
        // On the other transports a connection may end while the process lives.
        let has_exited =
            peer.closed().is_some() && matches!(inventory.transport, Transport::Stdio | Transport::Http);
        let is_gone = peer.closed().is_some() || outcome.has_expired;
        self.called_tools.extend(outcome.called_tools.drain(..));
        let took = began.elapsed();
        if let Some(loss) = &outcome.loss {
            if !loss.is_survived {
                // It would not leave in good order.
                self.peer = None;
            }
            self.restart().await;
        } else if is_gone {
            self.close().await;
        }
        let stderr = added_to(&earlier_stderr, &outcome.stderr).to_owned();
        let mut skip = outcome.skip.take().map(|skip| skip.reason);
        if outcome.has_expired {
            skip = Some("the server ended the session".to_owned());
        }
        let unread = outcome.observed.violations.iter().find(|seen| seen.is_past_limit()).cloned();
        let mut symptoms = Vec::new();
        for (kind, violation) in failures(outcome, plan, took >= wait.min(timeout)) {
            if kind != FailureKind::Death && unread.is_some() {
                continue;
            }
            if kind != FailureKind::Death && is_rate_limited(&violation) {
                skip = Some("the server turned it away for a rate limit".to_owned());
                continue;
            }
            let is_conclusive = match kind {
                FailureKind::Death if has_exited => true,
                FailureKind::Timeout => wait >= timeout,
                // A large message may be refused in many ways.
                _ if plan.is_large() => false,
                FailureKind::Death | FailureKind::Loss => plan.is_lawful(),
                // Answers vary by chance, and a late reply to invalid input may be taken for another's.
                FailureKind::BrokenRule => {
                    violation.requirement != SAME_ANSWER && !violation.requirement.has(Trait::Envelope)
                }
            };
            symptoms.push(Symptom { kind, violation, stderr: stderr.clone(), is_conclusive });
        }
        Ok(Played { symptoms, skip, unread, took })
    }
}

fn failures(outcome: Outcome, plan: &Plan, has_timed_out: bool) -> Vec<(FailureKind, Violation)> {
    let violations =
        Vec::from_iter(outcome.observed.violations.into_iter().chain(outcome.concluded.violations));
    let loss = outcome.loss.map(|loss| {
        let mut violation = loss.violation;
        if plan.is_large() {
            let provocation = if plan.is_lawful() { Provocation::Large } else { Provocation::Malformed };
            let (requirement, level) = provocation.rule(loss.is_death);
            (violation.requirement, violation.level) = (requirement.into(), level);
        }
        let kind = if has_timed_out { FailureKind::Timeout } else { FailureKind::Loss };
        (if loss.is_death { FailureKind::Death } else { kind }, violation)
    });
    let broken = violations.into_iter().filter(|it| it.level == Level::Must || it.requirement == SAME_ANSWER);
    loss.into_iter().chain(broken.map(|violation| (FailureKind::BrokenRule, violation))).collect()
}

/// A server may turn away a flood.
fn is_rate_limited(violation: &Violation) -> bool {
    let received = violation.entries.iter().filter(|entry| entry.event.actor() == Role::Server);
    received.filter_map(|entry| entry.event.frame()).any(|frame| RATE_LIMIT.is_match(&frame.bytes))
}
