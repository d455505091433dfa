//! The JSON-RPC members of each message, taken by itself.

use std::collections::HashSet;

use serde_json::Value;

use super::Monitor;
use crate::{
    judge::{Conversation, Entry, Event, Message, MessageKind, Verdicts, id_text},
    spec::{RequirementId, Role, json, shapes::show},
};

checks! {
    VERSION_MEMBER = "jsonrpc/version-member",
    METHOD_IS_STRING = "jsonrpc/method-is-string",
    RPC_PREFIX = "jsonrpc/rpc-prefix-reserved",
    PARAMS_STRUCTURED = "jsonrpc/params-structured",
    ID_TYPE = "jsonrpc/request-id-type-by-server",
    ID_UNIQUE = "jsonrpc/request-id-unique-in-session",
    NOTIFICATION_HAS_NO_ID = "jsonrpc/notification-has-no-id",
    RESULT_XOR_ERROR = "jsonrpc/result-xor-error",
    ERROR_MEMBERS = "jsonrpc/error-has-code-and-message",
    ERROR_CODE_INTEGER = "jsonrpc/error-code-integer",
    ERROR_BRIEF = "jsonrpc/error-message-brief",
}

const MAX_IDS: usize = 100_000;
/// Generous for one sentence that quotes a name or a URI.
const LONGEST_SENTENCE: usize = 500;

#[derive(Default)]
pub struct Envelope {
    request_ids: [HashSet<String>; 2],
}

impl Monitor for Envelope {
    fn event(&mut self, entry: &Entry, conversation: &Conversation, _verdicts: &mut Verdicts) {
        // A request that HTTP turned away never reached the session, so it may be sent again as it was.
        if let Event::HttpResponse { status: 400.., .. } = *entry.event
            && let Some(exchange) = conversation.exchange_of(entry)
            && MessageKind::of(exchange.sent()) == Some(MessageKind::Request)
        {
            self.request_ids[Role::Client as usize].remove(&id_text(&exchange.sent()["id"]));
        }
    }

    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        let value = message.value();
        let subject = if message.method().is_empty() { "malformed input" } else { message.method() };
        let mut check = |requirement, member: &[&str], problem: Option<String>| {
            if let Some(violation) = verdicts.check(requirement, subject, problem) {
                violation.in_member(member).general();
            }
        };
        check(
            VERSION_MEMBER,
            &["jsonrpc"],
            match value.get("jsonrpc") {
                Some(version) if version == "2.0" => None,
                Some(version) => Some(format!("`jsonrpc` is {}, not \"2.0\"", show(version))),
                None => Some("the message has no `jsonrpc` member".to_owned()),
            },
        );

        if message.kind.is_response() {
            let members = (value.get("result"), value.get("error"));
            check(
                RESULT_XOR_ERROR,
                &["error"],
                match members {
                    (Some(_), Some(_)) => Some("the response has both `result` and `error`".to_owned()),
                    (None, None) => Some("the response has neither `result` nor `error`".to_owned()),
                    _ => None,
                },
            );
            if let (None, Some(error)) = members {
                judge_error(error, &mut check);
            }
            return;
        }

        let method = &value["method"];
        check(
            METHOD_IS_STRING,
            &["method"],
            (!method.is_string()).then(|| format!("`method` is {}", show(method))),
        );
        let is_reserved = message.method().starts_with("rpc.");
        check(
            RPC_PREFIX,
            &["method"],
            is_reserved.then(|| "the method's name starts with `rpc.`".to_owned()),
        );
        let loose_params = value.get("params").filter(|params| !params.is_object());
        check(
            PARAMS_STRUCTURED,
            &["params"],
            loose_params.map(|params| format!("`params` is {}", show(params))),
        );
        match (message.kind, value.get("id")) {
            (MessageKind::Request, Some(id)) => {
                if message.method() == "initialize" {
                    self.request_ids = Default::default();
                }
                let is_valid = id.is_string() || json::is_integer(id);
                check(ID_TYPE, &["id"], (!is_valid).then(|| format!("the request's id is {}", show(id))));
                let is_replay = conversation.is_resumed(&message.entry);
                let seen = &mut self.request_ids[message.from as usize];
                if is_valid && !is_replay && !conversation.revision.is_modern() && seen.len() < MAX_IDS {
                    let is_first = seen.is_empty();
                    let problem =
                        (!seen.insert(id_text(id))).then(|| format!("id {} was used before", show(id)));
                    if !is_first {
                        check(ID_UNIQUE, &["id"], problem);
                    }
                }
            }
            (MessageKind::Notification, id) => {
                check(
                    NOTIFICATION_HAS_NO_ID,
                    &["id"],
                    id.map(|id| format!("the notification has the id {}", show(id))),
                );
            }
            _ => {}
        }
    }
}

fn judge_error(error: &Value, check: &mut impl FnMut(RequirementId, &[&str], Option<String>)) {
    check(
        ERROR_MEMBERS,
        &["error"],
        match (error.get("code"), error.get("message")) {
            _ if !error.is_object() => Some(format!("`error` is {}, not an object", show(error))),
            (None, _) => Some("`error` has no `code`".to_owned()),
            (_, None) => Some("`error` has no `message`".to_owned()),
            (_, Some(text)) => {
                (!text.is_string()).then(|| format!("`error.message` is {}, not a string", show(text)))
            }
        },
    );
    if let Some(code) = error.get("code") {
        let is_whole = json::is_integer(code);
        check(
            ERROR_CODE_INTEGER,
            &["error", "code"],
            (!is_whole).then(|| format!("`error.code` is {}", show(code))),
        );
    }
    if let Some(text) = error["message"].as_str() {
        let (lines, length) = (text.trim().lines().count(), text.chars().count());
        check(
            ERROR_BRIEF,
            &["error", "message"],
            if lines > 2 {
                Some(format!("`error.message` runs over {lines} lines"))
            } else if length > LONGEST_SENTENCE {
                Some(format!("`error.message` is {length} characters long"))
            } else {
                None
            },
        );
    }
}
