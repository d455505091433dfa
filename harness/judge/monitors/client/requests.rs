//! What a client sends on its own initiative: ids, cancellations, and only what was negotiated.

use std::collections::VecDeque;

use super::{Monitor, is_probe};
use crate::{
    judge::{
        Conversation, Entry, Event, Message, MessageKind, Verdicts, id_text,
        monitors::initiative::judge_capability,
    },
    spec::{Level, Role, keys, shapes::show},
};

checks! {
    UNIQUE_IN_FLIGHT = "jsonrpc/request-id-unique-in-flight",
    NO_RESPONSES = "stateless/no-client-responses",
    CLIENT_INFO = "meta/request-client-info",
    CANCELS_OWN_REQUEST = "cancellation/targets-own-open-request",
    INITIALIZE_NOT_CANCELLED = "cancellation/initialize-never-cancelled",
    NEGOTIATED_ONLY = "lifecycle/negotiated-capabilities-only",
    NEGOTIATED_ONLY_ADVISED = "lifecycle/negotiated-capabilities-only-advised",
    PROMPTS_RESPECTED = "prompts/capability-respected",
    SOME_MODE = "elicitation/some-mode-supported",
}

const MAX_IN_FLIGHT: usize = 1_024;

#[derive(Default)]
pub struct Requests {
    in_flight: VecDeque<(String, Entry)>,
}

impl Monitor for Requests {
    fn event(&mut self, entry: &Entry, _: &Conversation, _: &mut Verdicts) {
        if let Event::ExchangeEnded { exchange, .. } = &*entry.event {
            self.in_flight.retain(|(_, request)| request.event.exchange() != Some(*exchange));
        }
    }

    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        match (message.from, message.kind) {
            (Role::Server, _) => {
                let answered = message.request().map(|request| request.entry.seq);
                self.in_flight.retain(|(_, request)| Some(request.seq) != answered);
            }
            (_, MessageKind::Request) => {
                verdicts.pass(NO_RESPONSES);
                self.judge_id(message, verdicts);
                judge_declarations(message, verdicts);
                judge_capability(message, conversation, verdicts);
            }
            (_, MessageKind::Notification) if message.method() == "notifications/cancelled" => {
                let cancelled = id_text(&message.params()["requestId"]);
                self.in_flight.retain(|(id, _)| *id != cancelled);
                judge_cancellation(message, conversation, verdicts);
            }
            (_, MessageKind::Notification) => judge_capability(message, conversation, verdicts),
            _ => _ = verdicts.fail(NO_RESPONSES, "response", "the client sent a JSON-RPC response"),
        }
    }
}

impl Requests {
    fn judge_id(&mut self, message: &Message, verdicts: &mut Verdicts) {
        let id = &message.value()["id"];
        if id.is_null() || !verdicts.applies(UNIQUE_IN_FLIGHT) {
            return;
        }
        let text = id_text(id);
        match self.in_flight.iter().find(|(open, _)| *open == text) {
            Some((_, open)) => {
                let problem = format!("id {} is that of a request still unanswered", show(id));
                verdicts
                    .fail(UNIQUE_IN_FLIGHT, message.method(), problem)
                    .in_member(["id"])
                    .citing(open)
                    .general();
            }
            None if !self.in_flight.is_empty() => verdicts.pass(UNIQUE_IN_FLIGHT),
            None => {}
        }
        if self.in_flight.len() == MAX_IN_FLIGHT {
            self.in_flight.pop_front();
        }
        self.in_flight.push_back((text, message.entry.clone()));
    }
}

fn judge_declarations(message: &Message, verdicts: &mut Verdicts) {
    let (method, meta) = (message.method(), &message.params()["_meta"]);
    // A request with no `_meta` at all has one fault, which is that of its shape.
    if meta.get(keys::PROTOCOL_VERSION).or(meta.get(keys::CLIENT_CAPABILITIES)).is_some() {
        let problem =
            meta.get(keys::CLIENT_INFO).is_none().then(|| format!("`_meta` has no {}", keys::CLIENT_INFO));
        verdicts
            .check(CLIENT_INFO, method, problem)
            .map(|found| found.in_member(["params", "_meta"]).general());
    }
    let declared = match method {
        "initialize" => &message.params()["capabilities"],
        _ => &meta[keys::CLIENT_CAPABILITIES],
    };
    if let Some(modes) = declared["elicitation"].as_object() {
        let has_mode = modes.is_empty() || modes.contains_key("form") || modes.contains_key("url");
        let problem =
            (!has_mode).then(|| "the elicitation capability names neither `form` nor `url`".to_owned());
        // Servers read an object with neither as they read `{}`.
        verdicts.check(SOME_MODE, "elicitation", problem).map(|found| found.at_most(Level::Should));
    }
}

fn judge_cancellation(message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
    let Some(id) = message.params().get("requestId") else { return };
    let target = conversation.cancelled_request(Role::Client, id);
    let member = ["params", "requestId"];
    let problem =
        target.is_none().then(|| format!("the cancelled id {} names no request of the client's", show(id)));
    verdicts.check(CANCELS_OWN_REQUEST, message.method(), problem).map(|found| found.in_member(member));
    if let Some(target) = target.filter(|target| !is_probe(target.value())) {
        let problem =
            (target.method() == "initialize").then(|| "the client cancelled `initialize`".to_owned());
        let violation = verdicts.check(INITIALIZE_NOT_CANCELLED, message.method(), problem);
        violation.map(|found| found.in_member(member).citing(&target.entry));
    }
}
