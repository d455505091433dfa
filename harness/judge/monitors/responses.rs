//! Each response answers one request, once, under that request's id.

use serde_json::Value;

use super::Monitor;
use crate::{
    judge::{Conversation, Form, Message, MessageKind, ResponseLink, Sent, Verdicts},
    spec::{Level, shapes::show},
};

checks! {
    REQUEST_ANSWERED = "jsonrpc/request-answered",
    ID_ECHOED = "jsonrpc/response-id-echoed",
    NOTIFICATION_NOT_ANSWERED = "jsonrpc/notification-not-answered",
    UNREADABLE_ID_IS_NULL = "jsonrpc/unreadable-id-is-null",
    UNREADABLE_ID_ABSENT_OR_NULL = "jsonrpc/unreadable-id-absent-or-null",
}

/// Beyond this, a JSON number need not survive a round trip.
const LARGEST_PORTABLE_ID: f64 = 9_007_199_254_740_991.0;

#[derive(Default)]
pub struct Responses;

impl Monitor for Responses {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        let id = &message.value()["id"];
        let is_refusal = conversation.is_http_refusal(&message.entry);
        let is_replay = conversation.is_resumed(&message.entry);
        match &message.link {
            ResponseLink::None => {}
            ResponseLink::Repeats(_) if is_replay || is_refusal => {}
            // Unlike a request, a stray response may well be sent twice under one id.
            ResponseLink::Repeats(stray) if stray.form == Form::Response => {
                judge_answer(message, stray, false, verdicts)
            }
            ResponseLink::Repeats(request) => {
                verdicts
                    .fail(REQUEST_ANSWERED, request.method(), "the request got a second response")
                    .general();
            }
            ResponseLink::Unasked if is_refusal => {}
            ResponseLink::Unasked => {
                let problem = format!("a response with id {} answers no request", show(id));
                // An error without an id most likely answers bad input that we already linked to another response.
                let level = if id.is_null() && message.kind == MessageKind::Error {
                    Level::Should
                } else {
                    Level::Must
                };
                verdicts.fail(REQUEST_ANSWERED, "unasked response", problem).in_member(["id"]).at_most(level);
            }
            ResponseLink::Answers(sent) => judge_answer(message, sent, is_refusal, verdicts),
        }
    }
}

fn judge_answer(message: &Message, sent: &Sent, is_refusal: bool, verdicts: &mut Verdicts) {
    let id = &message.value()["id"];
    let is_echo = sent.has_id(id);
    let refuses_batch = sent.index.is_some() && id.is_null() && message.kind == MessageKind::Error;
    // A string or integer id can be read, and so must be echoed, whatever else is wrong with the request.
    let has_plain_id = sent.id().is_some_and(|id| id.is_string() || id.is_i64());
    let is_huge = sent.id().and_then(Value::as_f64).is_some_and(|number| number.abs() > LARGEST_PORTABLE_ID);
    let form = if sent.form == Form::Invalid && has_plain_id && !id.is_null() && !is_echo {
        Form::Request
    } else {
        sent.form
    };
    match form {
        Form::Request if is_echo => {
            verdicts.pass(REQUEST_ANSWERED);
            verdicts.pass(ID_ECHOED);
        }
        _ if sent.is_marked_invalid() || sent.is_refused_for_size(message) => {}
        Form::Request if (!is_refusal || is_huge && !id.is_null()) && !refuses_batch => {
            let asked = sent.id().unwrap_or(&Value::Null);
            let got = message.value().get("id").map_or("no id".to_owned(), |id| format!("id {}", show(id)));
            let violation = verdicts.fail(
                ID_ECHOED,
                sent.method(),
                format!("request {} was answered with {got}", show(asked)),
            );
            violation.in_member(["id"]).general();
            if is_huge {
                violation.at_most(Level::Advice);
            }
        }
        Form::Notification if !is_refusal && !refuses_batch => {
            verdicts
                .fail(
                    NOTIFICATION_NOT_ANSWERED,
                    sent.method(),
                    format!("`{}` was sent without an id, and drew a response", sent.method()),
                )
                .general();
        }
        Form::Response if !is_refusal => {
            // To refuse a response that answers nothing is a fair reply to a broken rule.
            let level = if message.kind == MessageKind::Error { Level::Advice } else { Level::Should };
            verdicts.fail(REQUEST_ANSWERED, "stray response", "a response drew a response").at_most(level);
        }
        _ if is_echo => {}
        // A lenient reader may find the id in bytes that are not JSON.
        _ if !id.is_null() && sent.value().is_null() && mentions(sent, id) => {}
        _ => {
            for requirement in [UNREADABLE_ID_IS_NULL, UNREADABLE_ID_ABSENT_OR_NULL] {
                let problem = (!id.is_null()).then(|| format!("the response invents the id {}", show(id)));
                if let Some(violation) = verdicts.check(requirement, "malformed input", problem) {
                    violation.in_member(["id"]);
                }
            }
        }
    }
}

fn mentions(sent: &Sent, id: &Value) -> bool {
    let member = format!("\"id\":{id}");
    sent.entry
        .event
        .frame()
        .is_some_and(|frame| String::from_utf8_lossy(&frame.bytes).replace(' ', "").contains(&member))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{
        judge::monitors::testing::{broken, judge},
        spec::{
            Revision,
            Role::{Client, Server},
        },
    };

    fn broken_by(messages: &[(crate::spec::Role, serde_json::Value)]) -> Vec<String> {
        broken(&judge(Revision::V2025_11_25, messages)).into_iter().map(|id| id.to_string()).collect()
    }

    #[test]
    fn an_id_may_be_respelled_but_not_retyped() {
        let ping = (Client, json!({"id": 1, "method": "ping"}));
        assert!(broken_by(&[ping.clone(), (Server, json!({"id": 1.0, "result": {}}))]).is_empty());
        assert_eq!(
            broken_by(&[ping, (Server, json!({"id": "1", "result": {}}))]),
            ["jsonrpc/response-id-echoed"]
        );
    }

    #[test]
    fn a_stray_before_the_real_response_is_not_taken_for_it() {
        let conversation = [
            (Client, json!({"id": 1, "method": "ping"})),
            (Server, json!({"id": 99, "result": {}})),
            (Server, json!({"id": 1, "result": {}})),
        ];
        assert_eq!(broken_by(&conversation), ["jsonrpc/request-answered"]);
    }

    #[test]
    fn refusing_a_stray_response_is_no_invented_id_and_no_must() {
        let stray = (Client, json!({"id": "stray", "result": {}}));
        let refusal = (Server, json!({"id": "stray", "error": {"code": -32600, "message": "No method"}}));
        let conversation =
            [stray.clone(), (Client, json!({"hello": "world"})), refusal.clone(), stray, refusal];
        let levels: Vec<_> =
            judge(Revision::V2025_11_25, &conversation).violations.iter().map(|found| found.level).collect();
        assert_eq!(levels, [crate::spec::Level::Advice]);
    }

    #[test]
    fn a_late_refusal_of_garbage_is_not_blamed_on_a_later_request() {
        let conversation = [
            (Client, json!({"hello": "world"})),
            (Client, json!({"id": 1, "method": "ping"})),
            (Server, json!({"id": null, "error": {"code": -32600, "message": "Invalid request"}})),
            (Server, json!({"id": 1, "result": {}})),
        ];
        assert!(broken_by(&conversation).is_empty());
    }
}
