//! What a server sends on its own initiative: only what was negotiated, and not too early.

use serde_json::Value;

use super::Monitor;
use crate::{
    judge::{Conversation, Message, MessageKind, Sent, Verdicts, id_text},
    spec::{Role, shapes::show},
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

/// The side that must have declared something for a server to send `method`, and what.
fn needed_capability(method: &str) -> Option<(Role, &'static [&'static str])> {
    Some(match method {
        "sampling/createMessage" => (Role::Client, &["sampling"]),
        "roots/list" => (Role::Client, &["roots"]),
        "elicitation/create" => (Role::Client, &["elicitation"]),
        "notifications/tools/list_changed" => (Role::Server, &["tools", "listChanged"]),
        "notifications/prompts/list_changed" => (Role::Server, &["prompts", "listChanged"]),
        "notifications/resources/list_changed" => (Role::Server, &["resources", "listChanged"]),
        "notifications/resources/updated" => (Role::Server, &["resources", "subscribe"]),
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
            self.early.push(message.clone());
        }
    }
}

fn judge_capability(message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
    let method = message.method();
    let Some((holder, path)) = needed_capability(method) else { return };
    let Some(declared) = conversation.capabilities(holder) else { return };
    let flag = path.iter().fold(declared, |holder, step| &holder[step]);
    let is_missing = matches!(flag, Value::Null | Value::Bool(false));
    let problem = is_missing
        .then(|| format!("`{method}` was sent, but the {holder} did not declare `{}`", path.join(".")));
    let is_about_prompts = path[0] == "prompts";
    for requirement in [NEGOTIATED_ONLY, NEGOTIATED_ONLY_ADVISED]
        .into_iter()
        .chain(is_about_prompts.then_some(PROMPTS_RESPECTED))
    {
        verdicts
            .check(requirement, method, problem.clone())
            .map(|violation| violation.citing(&message.entry));
    }
}

fn judge_cancellation(message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
    let Some(id) = message.params().get("requestId") else { return };
    // A cancellation may cross the response, so an answered request is a fair target too.
    let target = |sender: Role| {
        let is_named =
            |sent: &&std::sync::Arc<Sent>| sent.id().is_some_and(|sent| id_text(sent) == id_text(id));
        conversation.open_request(sender, id).or_else(|| conversation.answered(sender).rfind(is_named))
    };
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
