//! The polls of a task, whose number depends on timing. A case waits for each state that they found.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::{judge::Message, spec::Revision};

#[derive(Default)]
pub(super) struct Polls {
    /// Each task's id, with a status or the key of a request for input.
    seen: BTreeSet<(String, String)>,
}

pub(super) enum Polled {
    /// Nothing that a replay could wait for.
    Nothing,
    /// A pattern for the new state.
    State(Value),
    /// An answer that is expected as it is.
    Other,
}

impl Polls {
    pub fn take(&mut self, response: &Message, revision: Revision) -> Polled {
        let task = &response.value()["result"];
        let mut is_new = |what: String| self.seen.insert((task["taskId"].to_string(), what));
        match task["status"].as_str() {
            None => Polled::Other,
            Some("working") => Polled::Nothing,
            // There a replay may have answered the question before it polls.
            Some("input_required") if !revision.is_modern() => Polled::Nothing,
            Some("input_required") => {
                let keys = task["inputRequests"].as_object().into_iter().flat_map(Map::keys);
                let new: Map<_, _> = keys
                    .filter(|key| is_new(format!("key {key}")))
                    .map(|key| (key.clone(), json!("<any>")))
                    .collect();
                if new.is_empty() {
                    Polled::Nothing
                } else {
                    Polled::State(json!({"result": {"inputRequests": new}}))
                }
            }
            Some(status) if is_new(status.to_owned()) => Polled::State(json!({"result": {"status": status}})),
            Some(_) => Polled::Nothing,
        }
    }
}
