//! The life of a task, whichever side runs it: it can be found, it ends once, and its outcome fits its end.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use serde_json::Value;

use super::{Place, binding_request, task_state};
use crate::{
    judge::{Conversation, Entry, Message, MessageKind, Sent, Task, Verdicts, monitors::Monitor},
    spec::{keys, shapes::show, tasks},
};

checks! {
    STARTS_WORKING = "tasks/starts-working",
    PROMPT = "tasks/create-result-prompt",
    END_IS_FINAL = "tasks/terminal-is-final",
    END_IS_FINAL_ADVISED = "advice/task-end-is-final",
    RESULT_BLOCKS = "tasks/result-blocks",
    UNDERLYING = "tasks/result-is-underlying-outcome",
    CANCEL_AFTER_END = "tasks/cancel-terminal-code",
    CANCEL_SETS_STATUS = "tasks/cancel-sets-status",
    PROGRESS_TOKEN = "tasks/progress-token-kept",
    PROGRESS_STOPS = "tasks/progress-stops-at-end",
    STAYS_KNOWN = "works/task-stays-known",
    CREATED_FIRST = "tasks-ext/created-before-answer",
    SHOWN = "tasks-ext/get-shows-working",
}

const MAX_TASKS: usize = 256;
/// A first answer that takes this long, for a task that has ended by then, has waited for the work.
const SLOW_CREATION: Duration = Duration::from_secs(2);
/// Order across HTTP streams proves nothing, unless the gap is this wide.
const CROSS_STREAM_GRACE: Duration = Duration::from_secs(1);

struct Life {
    task: Arc<Task>,
    lifetime: Option<Duration>,
    polls: usize,
    /// The first end state that was shown, and where.
    end: Option<(Value, Entry)>,
    /// The response to `tasks/result`.
    outcome: Option<Outcome>,
    is_cancel_sent: bool,
    has_progressed: bool,
}

struct Outcome {
    entry: Entry,
    is_error: bool,
    is_success: bool,
    /// The task had not been seen to end when it was asked for.
    was_awaited: bool,
}

#[derive(Default)]
pub struct TaskStates {
    lives: VecDeque<Life>,
}

impl Monitor for TaskStates {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if message.method() == "notifications/progress" && !conversation.is_resumed(&message.entry) {
            return self.judge_progress(message, verdicts);
        }
        let Some(task) = &message.task else { return };
        let state = task_state(message, conversation);
        if message.creates_task() {
            if let Some(state) = state {
                self.begin(task, &state, verdicts);
            }
            return;
        }
        let Some(life) = self.lives.iter_mut().rfind(|life| Arc::ptr_eq(&life.task, task)) else { return };
        life.is_cancel_sent |= message.method() == "tasks/cancel";
        if let Some(request) = binding_request(message, conversation) {
            match request.method() {
                "tasks/get" => life.judge_poll(message, request, verdicts),
                "tasks/cancel" => life.judge_cancellation(message, request, verdicts),
                "tasks/result" => life.take_outcome(message, request, verdicts),
                _ => {}
            }
        }
        if let Some(state) = state {
            life.take_state(&state, verdicts);
        }
    }
}

impl TaskStates {
    fn begin(&mut self, task: &Arc<Task>, state: &Place, verdicts: &mut Verdicts) {
        let status = state.at("status");
        if status.value == "working" || status.value == "input_required" || tasks::has_ended(state.value) {
            let problem = format!("a new task is {}, and not \"working\"", status.shown());
            status.check(verdicts, STARTS_WORKING, status.value == "working", &problem);
        }
        if self.lives.len() == MAX_TASKS {
            self.lives.pop_front();
        }
        self.lives.push_back(Life {
            task: task.clone(),
            lifetime: tasks::lifetime(state.value),
            polls: 0,
            end: None,
            outcome: None,
            is_cancel_sent: false,
            has_progressed: false,
        });
    }

    fn judge_progress(&mut self, message: &Message, verdicts: &mut Verdicts) {
        let token = Place::root(message).at("params").at("progressToken");
        let token_of = |life: &Life| life.task.call.meta().get("progressToken").cloned();
        let has_token =
            |life: &Life| life.task.receiver == message.from && token_of(life).as_ref() == Some(token.value);
        let is_named =
            |life: &Life| message.task.as_ref().is_some_and(|named| Arc::ptr_eq(&life.task, named));
        let Some(index) = self.lives.iter().rposition(has_token).or(self.lives.iter().rposition(is_named))
        else {
            return;
        };
        let life = &mut self.lives[index];
        let problem = "is not the token of the request that made the task";
        token.check(verdicts, PROGRESS_TOKEN, has_token(life), problem);
        life.has_progressed = true;
        if let Some((status, end)) = &life.end
            && (end.event.exchange() == message.exchange() || message.entry.at > end.at + CROSS_STREAM_GRACE)
        {
            let problem = format!("progress came for a task that was {}", show(status));
            verdicts.fail(PROGRESS_STOPS, life.task.call.subject(), problem).citing(end);
        }
    }
}

impl Life {
    /// The end state that had been shown when `request` was sent.
    fn end_before(&self, request: &Sent) -> Option<&(Value, Entry)> {
        self.end.as_ref().filter(|(_, shown)| shown.seq < request.entry.seq)
    }

    fn judge_poll(&mut self, message: &Message, request: &Sent, verdicts: &mut Verdicts) {
        self.polls += 1;
        let in_extension = if self.polls == 1 { CREATED_FIRST } else { SHOWN };
        if let Some(state) = message.result() {
            self.lifetime = tasks::lifetime(state);
            [STAYS_KNOWN, CREATED_FIRST].into_iter().for_each(|held| verdicts.pass(held));
            if state["status"] == "working" {
                verdicts.pass(SHOWN);
            }
            if self.polls == 1 {
                self.judge_promptness(message, state, verdicts);
            }
            return;
        }
        let age = message.entry.at.saturating_sub(self.task.call.entry.at);
        let may_be_gone = self.is_cancel_sent
            || self.end.is_some()
            || self.outcome.is_some()
            || self.lifetime.is_some_and(|lifetime| age >= lifetime);
        // Any other code may be a limit on the rate, or about something that the request lacks.
        let Some(code @ -32603..=-32601) = message.error_code() else { return };
        if may_be_gone
            || verdicts.applies(SHOWN) && !tasks::has_extension(&request.meta()[keys::CLIENT_CAPABILITIES])
        {
            return;
        }
        let problem = format!("tasks/get got error {code} for a task that was handed out and has not ended");
        for requirement in [STAYS_KNOWN, in_extension] {
            verdicts.fail(requirement, message.subject(), problem.clone()).citing(&self.task.creation);
        }
    }

    fn judge_promptness(&self, message: &Message, state: &Value, verdicts: &mut Verdicts) {
        let took = self.task.creation.at.saturating_sub(self.task.call.entry.at);
        if !tasks::has_ended(state) {
            verdicts.pass(PROMPT);
        } else if took >= SLOW_CREATION && message.entry.at < self.task.creation.at + took / 4 {
            let problem =
                format!("the task was handed out after {} s, when its work was done", took.as_secs());
            verdicts
                .fail(PROMPT, message.subject(), problem)
                .citing(&self.task.call.entry)
                .citing(&self.task.creation);
        }
    }

    fn judge_cancellation(&self, message: &Message, request: &Sent, verdicts: &mut Verdicts) {
        if let Some((status, end)) = self.end_before(request) {
            let got = message.error_code().map_or("a result".to_owned(), |code| format!("error {code}"));
            let problem =
                format!("cancelling a task that was {} got {got}, and not error -32602", show(status));
            let problem = (message.error_code() != Some(-32602)).then_some(problem);
            verdicts
                .check(CANCEL_AFTER_END, message.subject(), problem)
                .map(|violation| violation.citing(end));
        } else if message.kind == MessageKind::Result {
            let status = Place::root(message).at("result").at("status");
            let problem = format!("is {} after a cancellation that succeeded", status.shown());
            if status.value.is_string() {
                status.check(verdicts, CANCEL_SETS_STATUS, status.value == "cancelled", &problem);
            }
        }
    }

    fn take_outcome(&mut self, message: &Message, request: &Sent, verdicts: &mut Verdicts) {
        let was_awaited = self.end_before(request).is_none();
        // A notification has told of the end meanwhile.
        if was_awaited && self.end.is_some() {
            verdicts.pass(RESULT_BLOCKS);
        }
        self.outcome = Some(Outcome {
            entry: message.entry.truncated(),
            is_error: message.result().is_none(),
            is_success: message.result().is_some_and(|result| result["isError"] != true),
            was_awaited,
        });
        self.compare_outcome(verdicts);
    }

    fn compare_outcome(&self, verdicts: &mut Verdicts) {
        let (Some((status, end)), Some(outcome)) = (&self.end, &self.outcome) else { return };
        let has_expired =
            self.lifetime.is_some_and(|lifetime| outcome.entry.at >= self.task.call.entry.at + lifetime);
        let problem = match status.as_str() {
            _ if has_expired => return,
            Some("completed") => {
                outcome.is_error.then_some("the task is \"completed\", yet tasks/result gives an error")
            }
            Some("failed") => {
                outcome.is_success.then_some("the task is \"failed\", yet tasks/result gives a success")
            }
            _ => return,
        };
        let violation = verdicts.check(UNDERLYING, self.task.call.subject(), problem.map(str::to_owned));
        violation.map(|violation| violation.citing(end).citing(&outcome.entry));
    }

    fn take_state(&mut self, state: &Place, verdicts: &mut Verdicts) {
        let (status, has_ended) = (state.at("status"), tasks::has_ended(state.value));
        // A notification may be overtaken, so only a later request can show that something came after.
        if let Some(request) = state.message.request().filter(|request| request.method() == "tasks/get") {
            if let Some((earlier, end)) = self.end_before(request).filter(|_| status.value.is_string()) {
                for requirement in [END_IS_FINAL, END_IS_FINAL_ADVISED] {
                    if status.value == earlier {
                        verdicts.pass(requirement);
                    } else {
                        let problem =
                            format!("is {}, though the task had ended as {}", status.shown(), show(earlier));
                        status.fail(verdicts, requirement, &problem).citing(end);
                    }
                }
                if self.has_progressed {
                    verdicts.pass(PROGRESS_STOPS);
                }
            } else if let Some(outcome) =
                self.outcome.as_ref().filter(|it| it.was_awaited && it.entry.seq < request.entry.seq)
            {
                if has_ended {
                    verdicts.pass(RESULT_BLOCKS);
                } else {
                    let problem =
                        format!("is still {}, though tasks/result has been answered", status.shown());
                    status.fail(verdicts, RESULT_BLOCKS, &problem).citing(&outcome.entry);
                    self.outcome = None;
                }
            }
        }
        if has_ended && self.end.is_none() {
            self.end = Some((status.value.clone(), state.message.entry.truncated()));
            self.compare_outcome(verdicts);
        }
    }
}
