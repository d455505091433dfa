//! How a client asks for a task, polls it and stops it.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use serde_json::Value;

use super::is_clients;
use crate::{
    judge::{Conversation, Entry, Message, MessageKind, Task, Verdicts, monitors::Monitor},
    spec::{
        Role,
        tasks::{self, Support},
    },
};

checks! {
    NEEDS_CAPABILITY = "tasks/tool-call-needs-capability",
    FORBIDDEN_TOOL = "tasks/forbidden-tool-not-as-task",
    REQUIRED_TOOL = "tasks/required-tool-as-task",
    INTERVAL = "tasks/poll-interval-respected",
    INTERVAL_IN_EXTENSION = "tasks-ext/poll-interval-respected",
    CANCEL = "tasks/cancel-by-request",
    CANCEL_IN_EXTENSION = "tasks-ext/cancel-by-request",
}

const MAX_TASKS: usize = 32;

/// A poll, with how long its answer asks the client to wait.
struct Poll {
    task: Arc<Task>,
    request: Entry,
    response: Entry,
    interval: Duration,
}

#[derive(Default)]
pub struct Tasks {
    has_asked_for_task: bool,
    /// The last of each task that was found at work.
    polls: VecDeque<Poll>,
}

impl Monitor for Tasks {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        let is_request = is_clients(message, MessageKind::Request);
        match message.method() {
            "tools/call" if is_request => self.judge_call(message, conversation, verdicts),
            "tasks/get" if is_request => self.judge_poll(message, verdicts),
            "tasks/get" if message.from == Role::Server => self.note_interval(message),
            "tasks/cancel" if is_request && message.task.is_some() => {
                [CANCEL, CANCEL_IN_EXTENSION].into_iter().for_each(|held| verdicts.pass(held));
            }
            "notifications/cancelled" if message.from == Role::Client => {
                judge_cancellation(message, conversation, verdicts)
            }
            _ => {}
        }
    }
}

impl Tasks {
    fn judge_call(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        let name = message.params()["name"].as_str().unwrap_or_default();
        let (Some(offered), Some(tool)) = (conversation.capabilities(Role::Server), conversation.tool(name))
        else {
            return;
        };
        let is_task = message.params().get("task").is_some();
        self.has_asked_for_task |= is_task;
        // Tasks are optional, and a client that has not shown that it has them knows nothing of `execution`.
        let knows_tasks = self.has_asked_for_task
            || conversation.capabilities(Role::Client).is_some_and(|own| own["tasks"] != Value::Null);
        let (requirement, is_wrong, problem) = match tasks::support(tool) {
            _ if !knows_tasks => return,
            _ if !tasks::is_offered(offered, "tools/call") => {
                (NEEDS_CAPABILITY, is_task, "the server does not run tools as tasks")
            }
            Support::Forbidden => (FORBIDDEN_TOOL, is_task, "the tool does not run as a task"),
            Support::Required => (REQUIRED_TOOL, !is_task, "the tool runs only as a task"),
            Support::Optional => return,
        };
        let problem = format!("the call has {} `task`, but {problem}", if is_task { "a" } else { "no" });
        verdicts.check(requirement, name, is_wrong.then_some(problem));
    }

    fn note_interval(&mut self, message: &Message) {
        let (Some(task), Some(request), Some(state)) = (&message.task, message.request(), message.result())
        else {
            return;
        };
        if let Some(interval) = tasks::poll_interval(state).filter(|_| state["status"] == "working") {
            if self.polls.len() == MAX_TASKS {
                self.polls.pop_front();
            }
            let (request, response) = (request.entry.clone(), message.entry.truncated());
            self.polls.push_back(Poll { task: task.clone(), request, response, interval });
        }
    }

    fn judge_poll(&mut self, message: &Message, verdicts: &mut Verdicts) {
        let is_its_own =
            |poll: &Poll| message.task.as_ref().is_some_and(|task| Arc::ptr_eq(task, &poll.task));
        let Some(last) = self.polls.iter().position(is_its_own).and_then(|index| self.polls.remove(index))
        else {
            return;
        };
        let gap = message.entry.at.saturating_sub(last.request.at);
        // Half leaves room for a timer that began before the last poll reached us.
        let problem = (gap < last.interval / 2).then(|| {
            format!(
                "the task was polled again after {} ms, and asked for {} ms",
                gap.as_millis(),
                last.interval.as_millis()
            )
        });
        for requirement in [INTERVAL, INTERVAL_IN_EXTENSION] {
            verdicts
                .check(requirement, "tasks/get", problem.clone())
                .map(|violation| violation.citing(&last.response));
        }
    }
}

fn judge_cancellation(message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
    let id = &message.params()["requestId"];
    // One that crosses the response cannot know of the task, so a poll must have come between.
    let has_polled =
        |task: &Task| conversation.answered(Role::Client).any(|sent| sent.params()["taskId"] == task.id);
    if let Some(task) =
        conversation.open_tasks(Role::Server).find(|task| task.call.has_id(id) && has_polled(task))
    {
        for requirement in [CANCEL, CANCEL_IN_EXTENSION] {
            let problem = "the client cancelled the request that made a task, and not the task";
            verdicts.fail(requirement, message.method(), problem).citing(&task.creation);
        }
    }
}
