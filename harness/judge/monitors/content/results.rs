//! What every modern result carries, and when it may ask for input.

use serde_json::Value;

use super::{Place, answer, asks};
use crate::{
    judge::{Conversation, Message, Sent, Verdicts, monitors::Monitor},
    spec::{Role, keys, shapes, tasks},
};

checks! {
    TYPE_KNOWN = "result/type-known",
    EXTENSION_FALLBACK = "extensions/fallback-or-error",
    SERVER_INFO = "meta/result-server-info",
    SUPPORTED_METHODS = "mrtr/supported-methods-only",
    KEYS_UNIQUE = "mrtr/input-keys-unique",
    REQUESTS_OR_STATE = "mrtr/requests-or-state-present",
    DECLARED_ONLY = "mrtr/declared-capabilities-only",
}

#[derive(Default)]
pub struct Results;

impl Monitor for Results {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if !verdicts.applies(TYPE_KNOWN) {
            return;
        }
        let Some((request, _)) = answer(message, conversation) else { return };
        let result = Place::root(message).at("result");

        let meta = result.at("_meta");
        if result.value.get("_meta").is_none_or(Value::is_object) {
            let is_present = meta.value.get(keys::SERVER_INFO).is_some();
            meta.general().check(
                verdicts,
                SERVER_INFO,
                is_present,
                &format!("{} is missing", keys::SERVER_INFO),
            );
        }

        let kind = result.at("resultType").general();
        let offers_extensions = conversation.capabilities(Role::Server).is_some_and(has_extensions);
        let is_one_sided = offers_extensions && !shares_extensions(request, conversation);
        match kind.value.as_str() {
            // The extension has rules of its own for these.
            Some("task") => {}
            _ if tasks::METHODS.contains(&request.method()) => {}
            Some("complete") if is_one_sided => {
                [TYPE_KNOWN, EXTENSION_FALLBACK].into_iter().for_each(|held| verdicts.pass(held))
            }
            Some("complete") => verdicts.pass(TYPE_KNOWN),
            Some("input_required") => {
                verdicts.pass(TYPE_KNOWN);
                judge_input_required(&result, verdicts);
            }
            Some(_) if is_one_sided => {
                kind.fail(
                    verdicts,
                    EXTENSION_FALLBACK,
                    &format!("{} is no core type, and the client declared no extension", kind.shown()),
                );
            }
            Some(_) if !shares_extensions(request, conversation) => {
                kind.fail(
                    verdicts,
                    TYPE_KNOWN,
                    &format!("{} is no core type, and no extension is in use", kind.shown()),
                );
            }
            _ => {}
        }

        for ask in asks(message, conversation) {
            let capability = match ask.method {
                "sampling/createMessage" => "sampling",
                "elicitation/create" => "elicitation",
                "roots/list" => "roots",
                _ => continue,
            };
            let problem = format!("asks for {}, but the request did not declare {capability}", ask.method);
            ask.place.check(
                verdicts,
                DECLARED_ONLY,
                ask.client_capabilities.get(capability).is_some(),
                &problem,
            );
        }
    }
}

fn has_extensions(capabilities: &Value) -> bool {
    capabilities["extensions"].as_object().is_some_and(|all| !all.is_empty())
}

fn shares_extensions(request: &Sent, conversation: &Conversation) -> bool {
    has_extensions(conversation.client_capabilities_for(request))
        && conversation.capabilities(Role::Server).is_none_or(has_extensions)
}

fn judge_input_required(result: &Place, verdicts: &mut Verdicts) {
    let method = result.message.method();
    let is_supported = ["tools/call", "prompts/get", "resources/read"].contains(&method);
    let problem = format!("\"input_required\" may not answer {method}");
    result.at("resultType").check(verdicts, SUPPORTED_METHODS, is_supported, &problem);

    let has_either =
        ["inputRequests", "requestState"].iter().any(|member| result.value.get(member).is_some());
    result.check(verdicts, REQUESTS_OR_STATE, has_either, "has neither inputRequests nor requestState");

    let requests = result.at("inputRequests");
    if let Some(frame) = result.message.frame()
        && !requests.members().is_empty()
    {
        let duplicates = frame.duplicate_members();
        let key = duplicates
            .iter()
            .filter_map(|path| path.split_last())
            .find(|(_, holder)| *holder == requests.path);
        let problem = format!("the key {} occurs twice", shapes::quote(key.map_or("", |(key, _)| key)));
        requests.check(verdicts, KEYS_UNIQUE, key.is_none(), &problem);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{super::table::*, *};
    use crate::{
        judge::{Event, Judge, monitors::testing::broken},
        spec::Transport,
    };

    #[test]
    fn results_are_judged() {
        let extensions = json!({"tools": {}, "extensions": {"com.example/jobs": {}}});
        let state = json!({"resultType": "input_required", "requestState": "s"});
        expect([
            (Held(SERVER_INFO), talk(MODERN)),
            (Broken(SERVER_INFO), talk(MODERN).called(json!({"content": [], "_meta": "-"}))),
            (Held(TYPE_KNOWN), talk(MODERN)),
            (Broken(TYPE_KNOWN), talk(MODERN).called(json!({"resultType": "job"}))),
            (Clean, talk_with(MODERN, extensions.clone(), extensions).called(json!({"resultType": "job"}))),
            (Held(SUPPORTED_METHODS), talk(MODERN).called(state.clone())),
            (Broken(SUPPORTED_METHODS), talk(MODERN).answer("tools/list", json!({}), state.clone())),
            (Held(REQUESTS_OR_STATE), talk(MODERN).called(state)),
            (Broken(REQUESTS_OR_STATE), talk(MODERN).called(json!({"resultType": "input_required"}))),
            (Held(DECLARED_ONLY), talk(MODERN).ask("roots/list", json!({}))),
            (
                Broken(DECLARED_ONLY),
                talk_with(MODERN, json!({}), json!({"tools": {}})).ask("roots/list", json!({})),
            ),
            (Held(rule!("mrtr/input-request-methods")), talk(MODERN).ask("roots/list", json!({}))),
            (Broken(rule!("mrtr/input-request-methods")), talk(MODERN).ask("ping", json!({}))),
            (Held(KEYS_UNIQUE), talk(MODERN).ask("roots/list", json!({}))),
        ]);
    }

    #[test]
    fn a_repeated_key_is_seen_in_the_bytes() {
        let mut judge = Judge::new(MODERN, Transport::Stdio, &[Server]);
        for (from, message) in talk(MODERN).ask("roots/list", json!({})).messages {
            let text =
                merged(message, json!({"jsonrpc": "2.0"})).to_string().replace(r#""k":"#, r#""k":{},"k":"#);
            judge.record(Duration::ZERO, Event::of_bytes(from, None, text));
        }
        assert_eq!(broken(&judge.take_evidence()), [KEYS_UNIQUE]);
    }
}
