//! Every frame is one JSON-RPC message, in UTF-8.

use std::sync::Arc;

use serde_json::Value;

use super::{Monitor, banner::Banner, http_delivery::unreadable_body};
use crate::{
    judge::{
        Conversation, Entry, Event, Form, Frame, MessageKind, Sent, Verdicts, Violation,
        frame::{MAX_VALUES, Salvage, Unreadable},
    },
    spec::{RequirementId, Role, Transport, rule},
};

checks! {
    UTF8 = "jsonrpc/utf8",
    IS_MESSAGE = "jsonrpc/version-member",
    ONE_PER_LINE = "stdio/one-message-per-line",
    STDOUT_ONLY_MESSAGES = "stdio/stdout-only-messages",
    NO_BATCHES = "stdio/no-batches",
    BOUNDED = "robustness/bounded-output",
}

const STDIN_ONLY_MESSAGES: RequirementId = rule!("stdio/stdin-only-messages");

/// The subject of a print that no call accounts for.
pub const STDOUT: &str = "stdout";
const SIZE: &str = "message size";
const NESTING: &str = "nesting";
const WIDTH: &str = "number of values";

#[derive(Default)]
pub struct Framing {
    has_input_ended: bool,
    banner: Banner,
}

impl Violation {
    /// Whether it is about a message that we did not read, and that may well be valid.
    pub fn is_past_limit(&self) -> bool {
        self.requirement == BOUNDED && [SIZE, NESTING, WIDTH].contains(&self.subject.as_str())
    }

    /// Why a case or a run shows less than it should, when this is about a message that was not read.
    pub fn why_unjudged(&self) -> String {
        let what = if self.party == Role::Server { "reply" } else { "message" };
        format!("a {what} could not be judged: {}", self.message)
    }
}

impl Monitor for Framing {
    fn event(&mut self, entry: &Entry, conversation: &Conversation, verdicts: &mut Verdicts) {
        match &*entry.event {
            Event::InputClosed => self.has_input_ended = true,
            // A server that was told to exit may do so in the middle of a message that nobody awaits.
            Event::Frame { from: Role::Server, frame, .. } if self.has_input_ended && is_cut_off(frame) => {}
            Event::Frame { from: Role::Server, frame, .. }
                if conversation.transport == Transport::Stdio
                    && self.banner.takes(entry, frame, verdicts) => {}
            Event::Oversize { limit, .. } => {
                let problem =
                    format!("a message is longer than {limit} bytes; --max-message raises the limit");
                verdicts.fail(BOUNDED, SIZE, problem);
            }
            Event::Frame { from, frame, .. }
                if frame.is_past_limit() || carries_messages(entry, conversation) =>
            {
                let exchange = conversation.exchange_of(entry);
                let has_own_rule = *from == Role::Server
                    && exchange.is_some_and(|exchange| {
                        Form::of(exchange.sent()) == Form::Request
                            && unreadable_body(frame, exchange).is_some()
                    });
                if !has_own_rule {
                    judge_frame(frame, *from, conversation, verdicts);
                }
            }
            _ => {}
        }
    }
}

fn is_cut_off(frame: &Frame) -> bool {
    matches!(frame.json, Err(Unreadable::Unfinished)) && frame.bytes.starts_with(b"{")
}

/// The body of an HTTP error, or of a mere acknowledgement, may be anything.
fn carries_messages(entry: &Entry, conversation: &Conversation) -> bool {
    let Some(exchange) = conversation.exchange_of(entry) else { return true };
    let is_json = exchange.response_headers.is_json();
    let is_json_reply =
        is_json && conversation.transport == Transport::Http && exchange.sent().get("id").is_some();
    entry.event.actor() == Role::Client
        || exchange.carries_messages() && (is_json_reply || exchange.response_headers.is_event_stream())
}

fn judge_frame(frame: &Frame, from: Role, conversation: &Conversation, verdicts: &mut Verdicts) {
    let bad_bytes = (!frame.is_utf8).then(|| "the bytes are not well-formed UTF-8".to_owned());
    verdicts.check(UTF8, "encoding", bad_bytes);

    let is_message = |value: &Value| MessageKind::of(value).is_some();
    let (only_messages, stream) = match from {
        Role::Client => (STDIN_ONLY_MESSAGES, "stdin"),
        Role::Server => (STDOUT_ONLY_MESSAGES, STDOUT),
    };
    let problem = match &frame.json {
        _ if frame.salvage == Some(Salvage::Joined) => {
            verdicts.fail(ONE_PER_LINE, "framing", "a line holds several messages");
            return;
        }
        _ if frame.salvage == Some(Salvage::AfterText) => "has other text before its message",
        Ok(Value::Array(batch)) if batch.iter().all(is_message) => {
            verdicts.fail(NO_BATCHES, "framing", "a line holds an array of messages");
            return;
        }
        Ok(value) if is_message(value) => {
            // Any line break that is left is one that the transport did not split on.
            let is_split = frame.bytes.trim_ascii().contains(&b'\n');
            let problem = is_split.then(|| "a message is spread over several lines".to_owned());
            verdicts.check(ONE_PER_LINE, "framing", problem);
            for held in [only_messages, NO_BATCHES, BOUNDED] {
                verdicts.pass(held);
            }
            return;
        }
        Err(Unreadable::TooDeep) => {
            verdicts.fail(BOUNDED, NESTING, "a message is nested more than 128 deep");
            return;
        }
        Err(Unreadable::TooWide) => {
            verdicts.fail(BOUNDED, WIDTH, format!("a message holds more than {MAX_VALUES} values"));
            return;
        }
        Err(Unreadable::TooMuch) => {
            verdicts.fail(BOUNDED, SIZE, "the replies take too much memory; --max-message raises the limit");
            return;
        }
        _ if frame.bytes.trim_ascii().is_empty() => "is blank",
        Ok(_) => "is JSON, but no JSON-RPC message",
        Err(_) => "is not JSON",
    };
    if conversation.transport != Transport::Stdio {
        verdicts.fail(IS_MESSAGE, "framing", format!("a message {problem}"));
    } else if from == Role::Server
        && let Some(call) = call_in_flight(frame, conversation)
    {
        let problem = format!("during {} of `{}`, a line on stdout {problem}", call.method(), call.subject());
        verdicts.fail(only_messages, call.subject(), problem).general().citing(&call.entry);
    } else {
        verdicts.fail(only_messages, stream, format!("a line on {stream} {problem}"));
    }
}

/// The open request that runs the author's own code, unless several tools, prompts or resources are at work.
fn call_in_flight<'a>(frame: &Frame, conversation: &'a Conversation) -> Option<&'a Arc<Sent>> {
    // A print with no line break shares its line with the response, which has closed the request.
    let holds_response = MessageKind::of(frame.value()).is_some_and(MessageKind::is_response);
    let just_answered = conversation.answered(Role::Client).rev().take(usize::from(holds_response));
    let mut calls = conversation
        .open_requests(Role::Client)
        .chain(just_answered)
        .filter(|request| matches!(request.method(), "tools/call" | "prompts/get" | "resources/read"))
        .filter(|request| conversation.is_awaited(Role::Client, request));
    let first = calls.next()?;
    calls.all(|other| other.subject() == first.subject()).then_some(first)
}
