//! What a server sends on its own initiative: only what was negotiated, and not too early.

use serde_json::Value;

use super::Monitor;
use crate::{
    judge::{Conversation, Message, MessageKind, Verdicts},
    spec::{Revision, Role, shapes::show},
};

checks! {
    WAITS_FOR_INITIALIZED = "lifecycle/server-waits-for-initialized",
    NEGOTIATED_ONLY = "lifecycle/negotiated-capabilities-only",
    NEGOTIATED_ONLY_ADVISED = "lifecycle/negotiated-capabilities-only-advised",
    PROMPTS_RESPECTED = "prompts/capability-respected",
    NO_SERVER_REQUESTS = "stateless/no-server-requests",
    CANCELS_OWN_REQUEST = "cancellation/targets-own-open-request-by-server",
    CANCELS_ONLY_LISTEN = "cancellation/server-only-for-listen",
}

/// The side that must have declared something for `message` to be sent, and what.
fn needed_capability(message: &Message, revision: Revision) -> Option<(Role, &'static [&'static str])> {
    use Role::{Client, Server};
    Some(match (message.from, message.method()) {
        (Server, "sampling/createMessage") => (Client, &["sampling"]),
        (Server, "roots/list") => (Client, &["roots"]),
        (Server, "elicitation/create") => (Client, &["elicitation"]),
        (Server, "notifications/tools/list_changed") => (Server, &["tools", "listChanged"]),
        (Server, "notifications/prompts/list_changed") => (Server, &["prompts", "listChanged"]),
        (Server, "notifications/resources/list_changed") => (Server, &["resources", "listChanged"]),
        (Server, "notifications/resources/updated") => (Server, &["resources", "subscribe"]),
        (Client, "tools/list" | "tools/call") => (Server, &["tools"]),
        (Client, "prompts/list" | "prompts/get") => (Server, &["prompts"]),
        (Client, "resources/list" | "resources/read" | "resources/templates/list") => {
            (Server, &["resources"])
        }
        (Client, "resources/subscribe" | "resources/unsubscribe") => (Server, &["resources", "subscribe"]),
        (Client, "logging/setLevel") => (Server, &["logging"]),
        (Client, "completion/complete") if revision > Revision::V2024_11_05 => (Server, &["completions"]),
        (Client, "notifications/roots/list_changed") => (Client, &["roots", "listChanged"]),
        _ => return None,
    })
}

#[derive(Default)]
pub struct Initiative {
    /// Messages that came before the capabilities by which they are judged.
    early: Vec<Message>,
}

impl Monitor for Initiative {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if message.from != Role::Server {
            return;
        }
        let method = message.method();
        if message.kind.is_response() {
            // Once the handshake is over, anything that the server sends too early would have been seen.
            if conversation.is_initialized {
                [WAITS_FOR_INITIALIZED, NEGOTIATED_ONLY, NEGOTIATED_ONLY_ADVISED]
                    .into_iter()
                    .for_each(|held| verdicts.pass(held));
            }
            verdicts.pass(NO_SERVER_REQUESTS);
            if conversation.capabilities(Role::Server).is_some() {
                self.early.drain(..).for_each(|early| judge_capability(&early, conversation, verdicts));
            }
            return;
        }
        if message.kind == MessageKind::Request {
            verdicts
                .fail(NO_SERVER_REQUESTS, method, format!("the server sent a `{method}` request"))
                .general();
            if method != "ping" && !conversation.is_initialized {
                verdicts.fail(
                    WAITS_FOR_INITIALIZED,
                    method,
                    format!("`{method}` came before notifications/initialized"),
                );
            }
        }
        if method == "notifications/cancelled" {
            judge_cancellation(message, conversation, verdicts);
        } else if conversation.capabilities(Role::Server).is_some() {
            judge_capability(message, conversation, verdicts);
        } else if self.early.len() < 16 {
            self.early.push(message.truncated());
        }
    }
}

/// For a message of either side.
pub(super) fn judge_capability(message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
    let Some((holder, path)) = needed_capability(message, conversation.revision) else { return };
    let Some(declared) = conversation.capabilities(holder) else { return };
    let method = message.method();
    let flag = path.iter().fold(declared, |holder, step| &holder[step]);
    let problem = matches!(flag, Value::Null | Value::Bool(false))
        .then(|| format!("`{method}` was sent, but the {holder} did not declare `{}`", path.join(".")));
    let about_prompts = (path[0] == "prompts").then_some(PROMPTS_RESPECTED);
    for requirement in [NEGOTIATED_ONLY, NEGOTIATED_ONLY_ADVISED].into_iter().chain(about_prompts) {
        verdicts
            .check(requirement, method, problem.clone())
            .map(|violation| violation.citing(&message.entry));
    }
}

fn judge_cancellation(message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
    let Some(id) = message.params().get("requestId") else { return };
    let target = |sender| conversation.cancelled_request(sender, id);
    let is_listen = target(Role::Client).is_some_and(|request| request.method() == "subscriptions/listen");
    for (requirement, is_allowed, allowed) in [
        (CANCELS_OWN_REQUEST, target(Role::Server).is_some(), "request of the server's"),
        (CANCELS_ONLY_LISTEN, is_listen, "subscriptions/listen request"),
    ] {
        let problem = (!is_allowed).then(|| format!("the cancelled id {} names no {allowed}", show(id)));
        verdicts
            .check(requirement, message.method(), problem)
            .map(|violation| violation.in_member(["params", "requestId"]));
    }
}
