//! The keys under which a task of the extension asks for input, and under which the client answers.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use serde_json::Value;

use super::{Place, task_state};
use crate::{
    judge::{Conversation, Entry, Message, MessageKind, Task, Verdicts, monitors::Monitor},
    spec::{RequirementId, json, rule},
};

checks! {
    KEY_UNIQUE = "tasks-ext/input-key-unique",
    KEY_NOT_REUSED = "tasks-ext/input-key-not-reused",
    ALL_PENDING = "tasks-ext/get-lists-all-pending",
}

pub const KEYS_PENDING: RequirementId = rule!("tasks-ext/update-keys-pending");
pub const ANSWERED_ONCE: RequirementId = rule!("tasks-ext/input-answered-once");
const MAX_TASKS: usize = 32;
const MAX_KEYS: usize = 64;

struct Question {
    request: Value,
    asked: Entry,
    answer: Option<Entry>,
    /// A later poll no longer had it.
    is_gone: bool,
}

type Questions = BTreeMap<String, Question>;

#[derive(Default)]
pub struct TaskInputs {
    tasks: VecDeque<(Arc<Task>, Questions)>,
}

impl Monitor for TaskInputs {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        let Some(task) = message.task.as_ref().filter(|_| conversation.revision.is_modern()) else { return };
        if message.creates_task() {
            if self.tasks.len() == MAX_TASKS {
                self.tasks.pop_front();
            }
            self.tasks.push_back((task.clone(), Questions::new()));
        }
        let Some((_, questions)) = self.tasks.iter_mut().rfind(|(known, _)| Arc::ptr_eq(known, task)) else {
            return;
        };
        if let Some(state) = task_state(message, conversation) {
            // Notifications and polls may overtake each other, so only the polls are held against each other.
            if message.method() == "tasks/get" {
                judge_poll(questions, &state, verdicts);
            }
            note_questions(questions, &state);
        } else if (message.kind, message.method()) == (MessageKind::Request, "tasks/update") {
            judge_answers(questions, message, verdicts);
        }
    }
}

fn note_questions(questions: &mut Questions, state: &Place) {
    for (key, request) in state.at("inputRequests").members() {
        if questions.len() < MAX_KEYS && !questions.contains_key(key) {
            let (request, asked) = (request.value.clone(), state.message.entry.truncated());
            questions.insert(key.to_owned(), Question { request, asked, answer: None, is_gone: false });
        }
    }
}

fn judge_poll(questions: &mut Questions, state: &Place, verdicts: &mut Verdicts) {
    let (requests, polled_at) =
        (state.at("inputRequests"), state.message.request().map_or(0, |poll| poll.entry.seq));
    let has_new_key = requests.members().iter().any(|(key, _)| !questions.contains_key(*key));
    let still_waits = state.value["status"] == "input_required" && requests.value.is_object();
    for (key, question) in questions.iter_mut().filter(|(_, question)| question.asked.seq < polled_at) {
        let now = requests.at(key);
        let is_same = json::equal(&question.request, now.value);
        match (&question.answer, now.value.is_null()) {
            (None, false) if is_same => {
                [KEY_UNIQUE, ALL_PENDING].into_iter().for_each(|held| verdicts.pass(held))
            }
            (None, false) => {
                _ = now.fail(verdicts, KEY_UNIQUE, "stood for another request before").citing(&question.asked)
            }
            // A new request may have taken its place.
            (None, true) if still_waits && !has_new_key && !question.is_gone => {
                now.fail(verdicts, ALL_PENDING, "is left out, though it has had no answer")
                    .citing(&question.asked);
            }
            (None, true) => {}
            (Some(_), true) => verdicts.pass(KEY_NOT_REUSED),
            // An answer may take a while to show.
            (Some(_), false) if is_same && !question.is_gone => {}
            (Some(answer), false) => {
                now.fail(verdicts, KEY_NOT_REUSED, "is asked anew after it was answered")
                    .citing(&question.asked)
                    .citing(answer);
            }
        }
        question.is_gone |= now.value.is_null();
    }
}

fn judge_answers(questions: &mut Questions, message: &Message, verdicts: &mut Verdicts) {
    let is_full = questions.len() == MAX_KEYS;
    for (key, response) in Place::root(message).at("params").at("inputResponses").members() {
        match questions.get_mut(key) {
            None if is_full => {}
            None => _ = response.fail(verdicts, KEYS_PENDING, "the task has asked nothing under this key"),
            Some(Question { answer: Some(earlier), .. }) => {
                response.fail(verdicts, ANSWERED_ONCE, "has been answered before").citing(earlier);
            }
            Some(question) => {
                [KEYS_PENDING, ANSWERED_ONCE].into_iter().for_each(|held| verdicts.pass(held));
                question.answer = Some(message.entry.truncated());
            }
        }
    }
}
