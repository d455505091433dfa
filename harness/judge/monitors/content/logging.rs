//! Log messages are declared and, in the modern era, asked for.

use std::sync::Arc;

use super::{EraWatch, Place, answer};
use crate::{
    judge::{Conversation, Entry, Message, Sent, Verdicts, monitors::Monitor},
    spec::{Level, Role, Transport, keys},
};

checks! {
    DECLARED = "logging/capability-declared",
    REQUESTED = "logging/only-when-requested",
    OWN_STREAM = "logging/on-own-stream-only",
}

const METHOD: &str = "notifications/message";
const UNDECLARED: &str = "a log message was sent, but the server does not declare the logging capability";
/// A log message is taken for a late one if one of this many answered requests asked for logs.
const RECENT: usize = 3;

#[derive(Default)]
pub struct Logging {
    era: EraWatch,
    /// A log message that came before the server's capabilities.
    early: Option<Entry>,
}

impl Monitor for Logging {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if message.from != Role::Server {
            return;
        }
        let is_log = message.method() == METHOD && !message.kind.is_response();
        let is_declared =
            conversation.capabilities(Role::Server).map(|declared| declared.get("logging").is_some());
        if is_log {
            self.early = Some(message.entry.truncated());
        }
        if let Some(is_declared) = is_declared
            && let Some(log) = self.early.take()
            && let Some(violation) =
                verdicts.check(DECLARED, METHOD, (!is_declared).then(|| UNDECLARED.into()))
        {
            violation.citing(&log);
        }

        if !self.era.is_modern(message, conversation) {
            return;
        }
        if is_log {
            judge_request_for_log(message, conversation, verdicts);
        } else if answer(message, conversation)
            .is_some_and(|(request, _)| request.method() == "tools/call" && !asks_for_logs(request))
            && is_declared == Some(true)
        {
            verdicts.pass(REQUESTED);
        }
    }
}

fn asks_for_logs(request: &Sent) -> bool {
    request.meta().get(keys::LOG_LEVEL).is_some()
}

fn judge_request_for_log(message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
    let place = Place::root(message).at("method");
    let is_listen = |request: &Sent| request.method() == "subscriptions/listen";
    let is_http = conversation.transport == Transport::Http;
    let shares_stream = |request: &Sent| !is_http || request.entry.event.exchange() == message.exchange();
    let open: Vec<&Sent> = conversation.open_requests(Role::Client).map(Arc::as_ref).collect();
    let askers: Vec<_> =
        open.iter().filter(|request| asks_for_logs(request) && !is_listen(request)).collect();
    let is_late = || {
        conversation
            .answered(Role::Client)
            .rev()
            .take(RECENT)
            .any(|request| asks_for_logs(request) && shares_stream(request))
    };

    if message.params()["_meta"].get(keys::SUBSCRIPTION_ID).is_some()
        || is_http && open.iter().any(|request| is_listen(request) && shares_stream(request))
    {
        place.fail(verdicts, OWN_STREAM, "a log message was sent on a subscription");
    } else if askers.iter().any(|request| shares_stream(request)) {
        verdicts.pass(OWN_STREAM);
        verdicts.pass(REQUESTED);
    } else if !askers.is_empty() {
        place.fail(
            verdicts,
            OWN_STREAM,
            "a log message was sent on the stream of a request that did not ask for it",
        );
    } else if is_late() {
        let problem = "a log message came after the response to the request that asked for logs";
        place.fail(verdicts, OWN_STREAM, problem).at_most(Level::Should);
    } else {
        place.fail(
            verdicts,
            REQUESTED,
            "a log message was sent, but no open request has a logLevel in _meta",
        );
    }
}

#[cfg(test)]
mod tests {
    use super::{super::table::*, *};

    #[test]
    fn log_messages_are_judged() {
        let log = |talk: Talk| talk.notify("message", json!({"level": "info", "data": 1}));
        let asking =
            || talk(MODERN).request("tools/call", json!({"name": "t", "_meta": {keys::LOG_LEVEL: "debug"}}));
        let early = |talk: Talk| {
            let mut talk = log(talk);
            talk.messages[1..].rotate_right(1);
            talk
        };
        let subscribed = json!({"level": "info", "data": 1, "_meta": {keys::SUBSCRIPTION_ID: 1}});
        expect([
            (Held(DECLARED), log(talk(FIRST))),
            (Held(DECLARED), early(talk(MODERN))),
            (Broken(DECLARED), log(talk_with(LEGACY, json!({}), json!({})))),
            (Broken(DECLARED), early(talk_with(LEGACY, json!({}), json!({})))),
            (Held(REQUESTED), talk(MODERN).called(json!({"content": []}))),
            (Broken(REQUESTED), log(talk(MODERN).calling())),
            (Clean, log(talk(MODERN).request("tools/call", json!({"name": "t", "_meta": "-"})))),
            (Held(OWN_STREAM), log(asking())),
            (Broken(OWN_STREAM), asking().notify("message", subscribed)),
            (Doubted(OWN_STREAM), log(asking().result(json!({"content": []})))),
        ]);
    }

    #[test]
    fn over_http_the_stream_decides() {
        let asking =
            || talk(MODERN).request("tools/call", json!({"name": "t", "_meta": {keys::LOG_LEVEL: "info"}}));
        let strays = |talk: Talk| {
            talk.notify("message", json!({"level": "info", "data": 1})).breaks_over_http(OWN_STREAM, &[])
        };
        assert!(!strays(asking()));
        assert!(strays(asking().calling()));
        assert!(strays(asking().request("subscriptions/listen", json!({"notifications": {}}))));
    }
}
