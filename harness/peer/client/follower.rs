//! What to ask next about a task, until it has ended. It sends nothing itself, so a load can use it too.

use std::{collections::HashSet, ops::ControlFlow, time::Duration};

use serde_json::{Map, Value, json};

use super::Answers;
use crate::spec::{Revision, tasks};

/// For a task that names no interval.
const USUAL_INTERVAL: Duration = Duration::from_millis(500);
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_EAGER_PAUSE: Duration = Duration::from_millis(500);

pub struct Poll {
    pub after: Duration,
    pub method: &'static str,
    pub params: Value,
}

#[derive(Debug, PartialEq)]
pub enum TaskEnd {
    /// The response that the call would have got without a task.
    Outcome(Value),
    Cancelled,
    /// It waits for input that is not given.
    WantsInput,
    /// The server no longer says how it stands.
    Lost,
}

pub struct Follower {
    revision: Revision,
    /// What each request about the task has.
    params: Value,
    last_method: &'static str,
    interval: Duration,
    /// While there is one, we poll sooner than the server suggests.
    eager_pause: Option<Duration>,
    has_failed: bool,
    has_ended: bool,
    /// `tasks/result` has been answered once.
    has_waited: bool,
    /// Each key with its request, since a faulty server asks something new under an old key.
    answered: HashSet<String>,
}

/// The params of a request about the task with this `id`, from a client with `capabilities`.
pub fn task_params(id: &Value, revision: Revision, capabilities: &Value) -> Value {
    let mut params = json!({"taskId": id});
    if revision.is_modern() {
        tasks::declare(&mut params, capabilities);
    }
    params
}

impl Follower {
    /// `task` is as it was handed out.
    pub fn new(task: &Value, revision: Revision, capabilities: &Value, is_eager: bool) -> Self {
        Self {
            revision,
            params: task_params(&task["taskId"], revision, capabilities),
            last_method: "tasks/get",
            interval: tasks::poll_interval(task).unwrap_or(USUAL_INTERVAL),
            eager_pause: is_eager.then_some(SHORTEST_PAUSE),
            has_failed: false,
            has_ended: false,
            has_waited: false,
            answered: HashSet::new(),
        }
    }

    /// A request that is sent at once.
    pub fn request(&mut self, method: &'static str) -> Poll {
        self.last_method = method;
        Poll { after: Duration::ZERO, method, params: self.params.clone() }
    }

    /// What follows the `response` to the last request.
    pub fn next(&mut self, response: &Value, answers: Option<&Answers>) -> ControlFlow<TaskEnd, Poll> {
        let task = &response["result"];
        match self.last_method {
            "tasks/result" if self.has_ended || response.get("result").is_some() => {
                return ControlFlow::Break(TaskEnd::Outcome(response.clone()));
            }
            // The error may be the call's own, or may say that the task has not ended.
            "tasks/result" => {
                self.has_waited = true;
                return ControlFlow::Continue(self.request("tasks/get"));
            }
            "tasks/update" if response.get("result").is_none() => {
                return ControlFlow::Break(TaskEnd::WantsInput);
            }
            "tasks/update" => return self.poll_later(),
            _ => {}
        }
        self.interval = tasks::poll_interval(task).unwrap_or(self.interval);
        self.has_ended = tasks::has_ended(task);
        let is_modern = self.revision.is_modern();
        ControlFlow::Break(match task["status"].as_str() {
            Some("cancelled") => TaskEnd::Cancelled,
            // In 2025-11-25 the result is held back until the end, and the task's questions come meanwhile.
            Some(_) if !is_modern && (self.has_ended || !self.has_waited) => {
                return ControlFlow::Continue(self.request("tasks/result"));
            }
            Some(status) if status == "working" || !is_modern => return self.poll_later(),
            Some("input_required") => return self.give_input(task, answers),
            Some("completed" | "failed") if task["result"].is_object() => {
                TaskEnd::Outcome(json!({"result": task["result"]}))
            }
            Some("failed") => TaskEnd::Outcome(json!({"error": task["error"]})),
            // The server may limit the rate of polls.
            None if !self.has_failed => {
                (self.has_failed, self.eager_pause) = (true, None);
                return self.poll_later();
            }
            _ => TaskEnd::Lost,
        })
    }

    fn poll_later(&mut self) -> ControlFlow<TaskEnd, Poll> {
        let after =
            self.eager_pause.map_or(self.interval, |pause| pause.min(self.interval)).max(SHORTEST_PAUSE);
        self.eager_pause = self.eager_pause.map(|pause| (pause * 2).min(LONGEST_EAGER_PAUSE));
        ControlFlow::Continue(Poll { after, ..self.request("tasks/get") })
    }

    fn give_input(&mut self, task: &Value, answers: Option<&Answers>) -> ControlFlow<TaskEnd, Poll> {
        let (Some(answers), Some(requests)) = (answers, task["inputRequests"].as_object()) else {
            return ControlFlow::Break(TaskEnd::WantsInput);
        };
        let mut responses = Map::new();
        for (key, request) in
            requests.iter().filter(|(key, request)| self.answered.insert(format!("{key} {request}")))
        {
            match answers.result(request["method"].as_str().unwrap_or_default(), &request["params"]) {
                Some(response) => _ = responses.insert(key.clone(), response),
                None => return ControlFlow::Break(TaskEnd::WantsInput),
            }
        }
        if responses.is_empty() {
            // An answer may take a while to show.
            return self.poll_later();
        }
        let mut update = self.request("tasks/update");
        update.params["inputResponses"] = responses.into();
        ControlFlow::Continue(update)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn follower(is_eager: bool) -> Follower {
        Follower::new(
            &json!({"taskId": "t", "pollIntervalMs": 5_000}),
            Revision::NEWEST,
            &json!({}),
            is_eager,
        )
    }

    fn next(follower: &mut Follower, response: Value) -> (&'static str, u128) {
        let poll = follower.next(&response, Some(&Answers::default())).continue_value().unwrap();
        (poll.method, poll.after.as_millis())
    }

    #[test]
    fn the_interval_is_kept_unless_eager_and_again_after_a_refusal() {
        let (working, refusal) = (json!({"result": {"status": "working"}}), json!({"error": {"code": -1}}));
        assert_eq!(next(&mut follower(false), working.clone()), ("tasks/get", 5_000));
        let mut eager = follower(true);
        assert_eq!(next(&mut eager, working.clone()), ("tasks/get", 25));
        assert_eq!(next(&mut eager, refusal.clone()), ("tasks/get", 5_000));
        assert_eq!(next(&mut eager, working), ("tasks/get", 5_000));
        assert_eq!(eager.next(&refusal, None).break_value(), Some(TaskEnd::Lost));
    }

    #[test]
    fn a_key_is_answered_once() {
        let asking =
            json!({"result": {"status": "input_required", "inputRequests": {"k": {"method": "roots/list"}}}});
        let mut follower = follower(true);
        assert_eq!(next(&mut follower, asking.clone()).0, "tasks/update");
        assert_eq!(next(&mut follower, json!({"result": {}})).0, "tasks/get");
        assert_eq!(next(&mut follower, asking).0, "tasks/get");
    }
}
