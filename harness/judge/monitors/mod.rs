//! Monitors: pure state machines from transcript events to verdicts. Each reads every transcript.

use super::{Conversation, Entry, Message, Verdicts};

/// Names the requirements that a monitor judges, as constants and as its `CHECKS`.
macro_rules! checks {
    ($($name:ident = $id:tt),* $(,)?) => {
        $(pub const $name: crate::spec::RequirementId = crate::spec::rule!($id);)*
        pub const CHECKS: &[crate::spec::RequirementId] = &[$($name),*];
    };
}

pub(crate) use checks;

/// Declares each module of a monitor, which defines `CHECKS` and the named type.
macro_rules! monitors {
    ($($module:ident::$monitor:ident),* $(,)?) => {
        pub(in crate::judge) fn all() -> Vec<Box<dyn Monitor>> {
            vec![$(Box::new(<$module::$monitor>::default())),*]
        }

        /// Each monitor's name, with the requirements that it judges.
        pub const COVERAGE: &[(&str, &[crate::spec::RequirementId])] = &[$((stringify!($module), $module::CHECKS)),*];
    };
}

mod banner;
pub mod client;
mod content;
mod envelope;
pub mod framing;
mod http_delivery;
mod http_replies;
mod http_streams;
mod initiative;
mod progress;
mod responses;

use content::{
    apps, definitions, elicitation, error_codes, listings, logging, meta, results, sampling, shape, skills,
    subscriptions, task_extension, task_ids, task_inputs, task_messages, task_states, tool_results,
};

monitors![
    framing::Framing,
    envelope::Envelope,
    responses::Responses,
    progress::Progress,
    initiative::Initiative,
    http_delivery::HttpDelivery,
    http_replies::HttpReplies,
    http_streams::HttpStreams,
    definitions::Definitions,
    elicitation::Elicitation,
    error_codes::ErrorCodes,
    listings::Listings,
    logging::Logging,
    meta::Meta,
    results::Results,
    sampling::Sampling,
    shape::Shape,
    subscriptions::Subscriptions,
    tool_results::ToolResults,
    apps::Apps,
    skills::Skills,
    task_extension::TaskExtension,
    task_ids::TaskIds,
    task_inputs::TaskInputs,
    task_messages::TaskMessages,
    task_states::TaskStates,
];

/// A verdict is about the side that sent the message, or caused the event, at hand. State that a
/// monitor keeps must be bounded: a conversation may last for hours.
pub trait Monitor: Send + Sync {
    /// Called for every event, before the messages in it.
    fn event(&mut self, _entry: &Entry, _conversation: &Conversation, _verdicts: &mut Verdicts) {}

    /// Called for every message of either side, once `conversation` has taken it in.
    fn message(&mut self, _message: &Message, _conversation: &Conversation, _verdicts: &mut Verdicts) {}
}

#[cfg(test)]
pub mod testing {
    //! Plays a conversation to a judge.

    use std::time::Duration;

    use serde_json::Value;

    use crate::{
        judge::{Event, Evidence, Judge},
        spec::{Revision, Role, Transport},
    };

    /// The evidence on the server from messages exchanged over stdio; `jsonrpc` is added to each.
    pub fn judge(revision: Revision, messages: &[(Role, Value)]) -> Evidence {
        let mut judge = Judge::new(revision, Transport::Stdio, &[Role::Server]);
        for (from, message) in messages {
            let mut message = message.clone();
            message["jsonrpc"] = "2.0".into();
            judge.record(Duration::ZERO, Event::of_bytes(*from, None, message.to_string()));
        }
        judge.take_evidence()
    }

    pub fn broken(evidence: &Evidence) -> Vec<crate::spec::RequirementId> {
        evidence.violations.iter().filter_map(|violation| violation.requirement.id()).collect()
    }
}
