//! The tasks that a conversation has made, and which of them each message is about.

use std::{collections::VecDeque, sync::Arc};

use serde_json::Value;

use super::{Entry, Message, Sent};
use crate::spec::{Revision, Role, tasks};

const MAX_TASKS: usize = 256;

#[derive(Debug)]
pub struct Task {
    pub id: Value,
    /// The side that runs it.
    pub receiver: Role,
    /// The request that it stands for.
    pub call: Arc<Sent>,
    /// The response that handed it out.
    pub creation: Entry,
}

struct Known {
    task: Arc<Task>,
    /// It has ended, or has been told to.
    is_settled: bool,
}

#[derive(Default)]
pub(super) struct Tasks(VecDeque<Known>);

impl Tasks {
    /// The task that `message` hands out or names.
    pub fn read(&mut self, message: &Message, revision: Revision) -> Option<Arc<Task>> {
        if let Some((call, result)) = message.request().zip(message.result())
            && let Some(state) = tasks::created(revision, call.value(), result)
        {
            let id = state.get("taskId")?.clone();
            let task = Arc::new(Task {
                id,
                receiver: message.from,
                call: call.clone(),
                creation: message.entry.truncated(),
            });
            if self.0.len() == MAX_TASKS {
                self.0.pop_front();
            }
            self.0.push_back(Known { task: task.clone(), is_settled: tasks::has_ended(state) });
            return Some(task);
        }
        let (method, params) =
            (message.method(), message.request().map_or(message.params(), |sent| sent.params()));
        let is_named = tasks::METHODS.contains(&method) || method.starts_with("notifications/tasks");
        let id =
            if is_named { &params["taskId"] } else { &message.params()["_meta"][tasks::RELATED]["taskId"] };
        let known = self.0.iter_mut().rfind(|known| !id.is_null() && known.task.id == *id)?;
        known.is_settled |= match method {
            "tasks/cancel" => message.result().is_some(),
            "tasks/result" => message.kind.is_response(),
            _ => is_named && tasks::has_ended(message.result().unwrap_or(params)),
        };
        Some(known.task.clone())
    }

    pub fn unsettled(&self, receiver: Role) -> impl Iterator<Item = &Arc<Task>> {
        let open = self.0.iter().filter(move |known| !known.is_settled && known.task.receiver == receiver);
        open.map(|known| &known.task)
    }
}

impl Message {
    /// Whether this is the response that hands out its task.
    pub fn creates_task(&self) -> bool {
        self.task.as_ref().zip(self.request()).is_some_and(|(task, request)| Arc::ptr_eq(&task.call, request))
    }
}
