//! The form of a client's reply to a batch.

use serde_json::Value;

use super::Monitor;
use crate::{
    judge::{Conversation, Entry, Event, Form, Message, Sent, Verdicts},
    spec::{Level, Role, Transport},
};

checks! {
    IN_ARRAY = "batch/responses-in-array",
    NO_EMPTY_ARRAY = "batch/no-empty-array-reply",
    EMPTY_GETS_ERROR = "batch/empty-gets-single-error",
}

const SUBJECT: &str = "batch";

#[derive(Default)]
pub struct Batches {
    /// The server's last batch, if it holds no request.
    unasking: Option<Entry>,
}

fn batch_in(entry: &Entry) -> Option<&[Value]> {
    entry.event.json().as_array().map(Vec::as_slice)
}

impl Monitor for Batches {
    fn event(&mut self, entry: &Entry, conversation: &Conversation, verdicts: &mut Verdicts) {
        // On Streamable HTTP an empty array already breaks the rule on the body of a POST.
        if conversation.transport == Transport::Http {
            return;
        }
        let (Event::Frame { from, .. }, Some(batch)) = (&*entry.event, batch_in(entry)) else { return };
        if *from == Role::Server {
            let asks_nothing = batch.iter().all(|message| Form::of(message) == Form::Notification);
            self.unasking = asks_nothing.then(|| entry.clone());
        } else if let Some(cause) = &self.unasking
            && batch.is_empty()
        {
            let violation = match batch_in(cause) {
                Some([]) => {
                    verdicts.fail(EMPTY_GETS_ERROR, SUBJECT, "an empty batch got `[]`").at_most(Level::Should)
                }
                _ => verdicts.fail(NO_EMPTY_ARRAY, SUBJECT, "a batch of notifications got `[]`"),
            };
            violation.citing(cause);
        }
    }

    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        let (Role::Client, Some(sent)) = (message.from, message.request()) else { return };
        if batch_in(&sent.entry).is_some_and(<[_]>::is_empty) {
            return judge_refusal(message, verdicts);
        }
        // Over HTTP each response may have a POST of its own.
        if conversation.transport == Transport::Stdio && is_answer_to_member(message, sent) {
            let problem =
                message.index.is_none().then(|| "the responses to a batch came one by one".to_owned());
            verdicts.check(IN_ARRAY, SUBJECT, problem);
        }
        let is_past =
            |batch: &Entry| batch.seq < sent.entry.seq && batch_in(batch).is_some_and(|all| !all.is_empty());
        if self.unasking.as_ref().is_some_and(is_past) {
            verdicts.pass(NO_EMPTY_ARRAY);
        }
    }
}

/// An error without an id refuses the batch as a whole.
fn is_answer_to_member(response: &Message, sent: &Sent) -> bool {
    sent.index.is_some() && sent.form == Form::Request && !response.value()["id"].is_null()
}

/// The server broke the protocol first, so nothing here is graded as a MUST.
fn judge_refusal(response: &Message, verdicts: &mut Verdicts) {
    let (got, level) = match response.error_code() {
        _ if response.index.is_some() => ("an array", Level::Should),
        _ if response.result().is_some() => ("a result", Level::Should),
        Some(-32600 | -32700) => return verdicts.pass(EMPTY_GETS_ERROR),
        _ => ("another error", Level::Advice),
    };
    verdicts.fail(EMPTY_GETS_ERROR, SUBJECT, format!("expected one error -32600, got {got}")).at_most(level);
}
