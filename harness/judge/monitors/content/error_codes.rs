//! The ranges of error codes, and the meaning of those that the modern era defines.

use serde_json::Value;

use super::{Place, binding_request, shape};
use crate::{
    judge::{Conversation, Form, Message, MessageKind, Sent, Verdicts, monitors::Monitor},
    spec::{Role, Transport, keys, param_headers, shapes},
};

checks! {
    DEFINED_ONLY = "errors/reserved-range-defined-only",
    MEANING = "errors/reserved-code-meaning",
    NOT_RETIRED = "errors/retired-codes-not-sent",
    CUSTOM_OUTSIDE = "errors/custom-codes-outside-reserved",
}

#[derive(Default)]
pub struct ErrorCodes;

impl Monitor for ErrorCodes {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if message.kind != MessageKind::Error || !verdicts.applies(MEANING) {
            return;
        }
        let Some(code) = message.error_code() else { return };
        let Some(request) = message.request().filter(|request| request.form == Form::Request) else { return };
        let place = Place::root(message).at("error").at("code");

        if (-32022..=-32020).contains(&code) && request.meta()[keys::PROTOCOL_VERSION].is_string() {
            if let Some(problem) = misuse(code, message, request, conversation) {
                place.fail(verdicts, MEANING, &format!("{code} {problem}"));
            } else if let Some(outcome) = shapes::error(conversation.revision, message.value()) {
                verdicts.pass(MEANING);
                shape::report(message, &outcome, verdicts);
            } else if have_faulty_headers(request, conversation) == Some(true) {
                verdicts.pass(MEANING);
            }
        }
        if binding_request(message, conversation).is_none() {
            return;
        }
        let fault = match code {
            -32002 | -32042 => Some((NOT_RETIRED, "is retired")),
            -32099..=-32023 => {
                Some((DEFINED_ONLY, "is reserved for the specification, which does not define it"))
            }
            -32700 | -32603..=-32600 => None,
            -32768..=-32100 => Some((CUSTOM_OUTSIDE, "is reserved by JSON-RPC, which does not define it")),
            _ => None,
        };
        match fault {
            Some((requirement, problem)) => {
                _ = place.fail(verdicts, requirement, &format!("{code} {problem}"))
            }
            None => {
                [NOT_RETIRED, DEFINED_ONLY, CUSTOM_OUTSIDE].into_iter().for_each(|held| verdicts.pass(held))
            }
        }
    }
}

/// Why `code` cannot be what went wrong with `request`.
fn misuse(code: i64, message: &Message, request: &Sent, conversation: &Conversation) -> Option<&'static str> {
    let data = &message.value()["error"]["data"];
    let headers_are_right = have_faulty_headers(request, conversation) == Some(false);
    match code {
        -32020 => headers_are_right.then_some("means a header mismatch, but the request had none"),
        -32021 => {
            let needed = &data["requiredCapabilities"];
            let is_declared =
                needed.is_object() && covers(conversation.client_capabilities_for(request), needed);
            is_declared.then_some("means a missing client capability, but names none that the request lacked")
        }
        _ => {
            let version = &request.meta()[keys::PROTOCOL_VERSION];
            let is_supported = match data["supported"].as_array() {
                Some(supported) => supported.contains(version),
                None => {
                    version == conversation.revision.as_str()
                        && conversation.capabilities(Role::Server).is_some()
                }
            };
            let header = header(request, conversation, keys::VERSION_HEADER);
            let is_header_same = conversation.transport != Transport::Http || header == version.as_str();
            (is_supported && is_header_same)
                .then_some("means an unsupported version, but the server supports the one requested")
        }
    }
}

fn covers(declared: &Value, needed: &Value) -> bool {
    let has = |(name, inner): (&String, &Value)| declared.get(name).is_some_and(|held| covers(held, inner));
    needed.as_object().map_or(declared == needed, |members| members.iter().all(has))
}

fn header<'a>(request: &Sent, conversation: &'a Conversation, name: &str) -> Option<&'a str> {
    conversation.exchange(request.entry.event.exchange()?)?.request_headers.get(name)
}

/// Whether the mirrored headers differ from the body; `None` if that cannot be told.
fn have_faulty_headers(request: &Sent, conversation: &Conversation) -> Option<bool> {
    if conversation.transport != Transport::Http {
        return Some(false);
    }
    let sent = &conversation.exchange(request.entry.event.exchange()?)?.request_headers;
    let mut due = vec![
        (keys::VERSION_HEADER, &request.meta()[keys::PROTOCOL_VERSION]),
        (keys::METHOD_HEADER, &request.value()["method"]),
    ];
    due.extend(
        param_headers::name_of(request.method(), request.params()).map(|name| (keys::NAME_HEADER, name)),
    );
    if due
        .iter()
        .any(|(name, value)| !value.is_string() || sent.get(name) != param_headers::encode(value).as_deref())
    {
        return Some(true);
    }
    let is_mirror = |name: &str| name.to_ascii_lowercase().starts_with("mcp-");
    let has_others = sent.0.iter().filter(|(name, _)| is_mirror(name)).count() > due.len();
    let mirrors_nothing = |tool: &Value| param_headers::annotations(&tool["inputSchema"]).is_empty();
    let may_need_params = request.method() == "tools/call"
        && !conversation.tool(request.subject()).is_some_and(mirrors_nothing);
    (!has_others && !may_need_params).then_some(false)
}

#[cfg(test)]
mod tests {
    use super::{super::table::*, *};

    #[test]
    fn codes_are_judged() {
        let refused = |code, data| talk(MODERN).calling().error(code, data);
        let old = |data| {
            talk(MODERN)
                .request("tools/list", json!({"_meta": {keys::PROTOCOL_VERSION: "1999-01-01"}}))
                .error(-32022, data)
        };
        let mut probed = talk(MODERN);
        probed.messages.pop();
        expect([
            (Held(DEFINED_ONLY), refused(-32602, json!(null))),
            (Held(CUSTOM_OUTSIDE), refused(-32000, json!(null))),
            (Broken(DEFINED_ONLY), refused(-32050, json!(null))),
            (Broken(NOT_RETIRED), refused(-32042, json!(null))),
            (Broken(CUSTOM_OUTSIDE), refused(-32500, json!(null))),
            (
                Clean,
                talk(MODERN)
                    .request("resources/read", json!({"uri": "a:b", "_meta": "-"}))
                    .error(-32002, json!(null)),
            ),
            (Clean, probed.error(-32002, json!(null))),
            (Broken(MEANING), refused(-32020, json!(null))),
            (Broken(MEANING), refused(-32022, json!(null))),
            (Broken(MEANING), refused(-32021, json!({"requiredCapabilities": {"roots": {}}}))),
            (Held(MEANING), refused(-32021, json!({"requiredCapabilities": {"extensions": {"a.b/c": {}}}}))),
            (
                Broken(rule!("meta/missing-capability-error")),
                refused(-32021, json!({"requiredCapabilities": ["roots"]})),
            ),
            (Held(MEANING), old(json!({"supported": [MODERN], "requested": "1999-01-01"}))),
            (Broken(rule!("version/unsupported-error")), old(json!({"supported": [MODERN]}))),
        ]);
    }

    #[test]
    fn a_header_mismatch_needs_a_faulty_header() {
        let refused = talk(MODERN).request("tools/list", json!({})).error(-32020, json!(null));
        let headers = |method| [(keys::VERSION_HEADER, MODERN.as_str()), (keys::METHOD_HEADER, method)];
        assert!(refused.breaks_over_http(MEANING, &headers("tools/list")));
        assert!(!refused.breaks_over_http(MEANING, &headers("Tools/List")));
        assert!(!refused.breaks_over_http(MEANING, &[]));
    }
}
