//! Each task gets an id of its own, from which the others cannot be guessed.

use std::{collections::VecDeque, sync::Arc};

use super::task_state;
use crate::{
    judge::{Conversation, Message, Task, Verdicts, monitors::Monitor},
    spec::{Level, Role, shapes},
};

checks! {
    UNIQUE = "tasks/id-unique",
    UNGUESSABLE = "tasks/id-unguessable",
    UNGUESSABLE_IN_EXTENSION = "tasks-ext/id-unguessable",
}

const MAX_REMEMBERED: usize = 64;
/// Counters and clocks change only a few characters from one id to the next.
const FEW_CHARACTERS: usize = 4;
/// A shorter id holds under 64 bits in any usual alphabet.
const SHORT_ID: usize = 11;
const MANY_CHARACTERS: usize = 12;

#[derive(Default)]
pub struct TaskIds {
    earlier: VecDeque<Arc<Task>>,
}

impl Monitor for TaskIds {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        let Some(task) = message.task.as_ref().filter(|_| message.creates_task()) else { return };
        let Some(place) = task_state(message, conversation).map(|state| state.at("taskId")) else { return };
        let requirement =
            if conversation.revision.is_modern() { UNGUESSABLE_IN_EXTENSION } else { UNGUESSABLE };
        let mut own = self.earlier.iter().rev().filter(|other| other.receiver == task.receiver);
        if let Some(twin) = own.clone().find(|other| other.id == task.id) {
            let requirement = if conversation.revision.is_modern() { requirement } else { UNIQUE };
            place.fail(verdicts, requirement, "an earlier task had the same id").citing(&twin.creation);
        } else if let Some(previous) = own.next() {
            verdicts.pass(UNIQUE);
            // In 2025-11-25 only a server that has no credentials to bind a task to relies on its id.
            let headers = conversation.exchange_of(&message.entry).map(|exchange| &exchange.request_headers);
            let is_bound = !conversation.revision.is_modern()
                && headers.is_some_and(|it| it.get("authorization").is_some());
            if let Some((id, other)) = task.id.as_str().zip(previous.id.as_str())
                && task.receiver == Role::Server
                && !is_bound
            {
                let differing = differing_characters(id, other);
                if differing <= FEW_CHARACTERS {
                    let problem = format!(
                        "{} can be guessed from the id before, {}",
                        place.shown(),
                        shapes::quote(other)
                    );
                    place.fail(verdicts, requirement, &problem).citing(&previous.creation);
                } else if id.len() < SHORT_ID {
                    place.fail(verdicts, requirement, "is too short to defy guessing").at_most(Level::Should);
                } else if differing >= MANY_CHARACTERS {
                    verdicts.pass(requirement);
                }
            }
        }
        if self.earlier.len() == MAX_REMEMBERED {
            self.earlier.pop_front();
        }
        self.earlier.push_back(task.clone());
    }
}

/// How many characters of `id` lie between the start and the end that it shares with `other`.
fn differing_characters(id: &str, other: &str) -> usize {
    let start = id.bytes().zip(other.bytes()).take_while(|(own, other)| own == other).count();
    let end = id.bytes().rev().zip(other.bytes().rev()).take_while(|(own, other)| own == other).count();
    id.len().saturating_sub(start + end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_or_a_clock_differs_in_few_characters_however_it_is_dressed() {
        for (id, other) in
            [("10", "9"), ("job-0002-eu", "job-0001-eu"), ("task_1790000001203", "task_1790000000987")]
        {
            assert!(differing_characters(id, other) <= FEW_CHARACTERS, "{id}");
        }
        let [id, other] = ["0199c0de-7a01-7c3e-9f12-5b7d20e41a6c", "0199c0de-7a01-71b8-a4e0-03c9f8d2b7e1"];
        assert!(differing_characters(id, other) >= MANY_CHARACTERS);
    }
}
