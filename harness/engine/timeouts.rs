//! How long to wait for a reply, so that a slow server is not accused and a silent one does not cost a
//! timeout for every case.

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use serde_json::Value;

use crate::{
    case::{Case, Phase},
    os,
};

/// A tool may have to load a model first, so its call gets this many timeouts, until one such wait runs out.
pub const LONG_WAIT_TIMEOUTS: u32 = 6;
/// So many different requests may each use up the whole timeout. After them, waits are short.
const MAX_FULL_TIMEOUTS: u32 = 4;
const MAX_TIMEOUTS: u32 = 20;
/// A valid request after which the server answers nothing at all counts as this many timeouts.
const COST_OF_A_STUCK_SERVER: u32 = 3;

pub struct TimeoutBudget {
    timeout: Duration,
    has_long_wait: Arc<AtomicBool>,
    spent: Mutex<Spent>,
}

#[derive(Default)]
struct Spent {
    /// The requests that have used up a whole timeout, by method and subject.
    hung: HashSet<(String, String)>,
    /// Tools that hang say nothing about the other requests, so each kind has its own counts.
    tool_calls: Counts,
    others: Counts,
}

#[derive(Default)]
struct Counts {
    full: u32,
    all: u32,
}

impl Spent {
    fn counts(&mut self, request: &Value) -> &mut Counts {
        if is_tool_call(request) { &mut self.tool_calls } else { &mut self.others }
    }
}

impl TimeoutBudget {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, has_long_wait: Arc::default(), spent: Mutex::default() }
    }

    /// Lets a tool call take several timeouts.
    pub fn with_long_wait(self) -> Self {
        self.has_long_wait.store(true, Ordering::Relaxed);
        self
    }

    /// A budget with nothing spent, which shares only the long wait with this one.
    pub fn renewed(&self) -> Self {
        Self { has_long_wait: self.has_long_wait.clone(), ..Self::new(self.timeout) }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Why `case` is not worth playing, on a server that has left so much unanswered.
    pub fn exhaustion(&self, case: &Case) -> Option<String> {
        let spent = self.spent();
        let calls_tools = case.phase() == Phase::FirstCall || case.needs_first_calls();
        if spent.others.all >= MAX_TIMEOUTS {
            Some("the server left too many requests unanswered, and was sent no more".to_owned())
        } else if calls_tools && spent.tool_calls.all >= MAX_TIMEOUTS {
            Some("the server left too many tool calls unanswered, and was sent no more".to_owned())
        } else {
            None
        }
    }

    pub(super) fn wait(&self, request: &Value) -> Duration {
        if self.has_hung(request) || self.spent().counts(request).full >= MAX_FULL_TIMEOUTS {
            (self.timeout / 10).max(Duration::from_secs(1)).min(self.timeout)
        } else {
            self.timeout
        }
    }

    /// The whole time that `request` may take, if that is more than the timeout.
    pub(super) fn long_wait(&self, request: &Value) -> Option<Duration> {
        let runs_tool = is_tool_call(request) || request["method"] == "tasks/result";
        let is_granted = runs_tool && self.has_long_wait.load(Ordering::Relaxed);
        is_granted.then_some(self.timeout * LONG_WAIT_TIMEOUTS)
    }

    /// Whether such a request has been seen to use up a whole timeout.
    pub(super) fn has_hung(&self, request: &Value) -> bool {
        self.spent().hung.contains(&key(request))
    }

    pub(super) fn note_timeout(&self, request: &Value, waited: Duration, is_server_stuck: bool) {
        if waited > self.timeout {
            self.has_long_wait.store(false, Ordering::Relaxed);
        }
        let cost = if is_server_stuck { COST_OF_A_STUCK_SERVER } else { 1 };
        let mut spent = self.spent();
        spent.counts(request).all += cost;
        if waited >= self.timeout && spent.hung.insert(key(request)) {
            spent.counts(request).full += cost;
        }
    }

    fn spent(&self) -> MutexGuard<'_, Spent> {
        os::lock(&self.spent)
    }
}

fn is_tool_call(request: &Value) -> bool {
    request["method"] == "tools/call"
}

fn key(request: &Value) -> (String, String) {
    let subject = request["params"]["name"].as_str().or(request["params"]["uri"].as_str());
    (request["method"].as_str().unwrap_or_default().to_owned(), subject.unwrap_or_default().to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(30);
    const SHORT: Duration = Duration::from_secs(3);

    fn call(tool: impl ToString) -> Value {
        json!({"method": "tools/call", "params": {"name": tool.to_string()}})
    }

    #[test]
    fn each_of_a_few_requests_gets_the_whole_timeout_once() {
        let budget = TimeoutBudget::new(TIMEOUT);
        for tool in 0..MAX_FULL_TIMEOUTS {
            assert_eq!(budget.wait(&call(tool)), TIMEOUT);
            budget.note_timeout(&call(tool), TIMEOUT, false);
            assert_eq!(budget.wait(&call(tool)), SHORT);
        }
        assert_eq!(budget.wait(&call("another")), SHORT);
        assert_eq!(budget.wait(&json!({"method": "ping"})), TIMEOUT);
    }

    #[test]
    fn the_long_wait_lasts_until_it_runs_out_once() {
        let budget = TimeoutBudget::new(TIMEOUT).with_long_wait();
        let long_wait = budget.long_wait(&call("a")).unwrap();
        assert_eq!((long_wait, budget.long_wait(&json!({"method": "ping"}))), (TIMEOUT * 6, None));
        budget.renewed().note_timeout(&call("a"), long_wait, false);
        assert_eq!(budget.long_wait(&call("b")), None);
    }
}
