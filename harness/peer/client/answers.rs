//! What the peer says when the server asks for something: by a request of its own in the legacy
//! era, or by `inputRequests` in the modern one.

use serde_json::{Map, Value, json};

use super::{Peer, sample};
use crate::{judge::Message, spec::Revision};

/// The answers to one connection's flood of requests stop here, so that the queue to the server is bounded.
const MAX_ANSWERS_PER_CASE: usize = 1_000;

/// Everything that a client can declare in `revision`, tasks aside.
pub fn full_capabilities(revision: Revision) -> Value {
    let roots = if revision.is_modern() { json!({}) } else { json!({"listChanged": true}) };
    match revision {
        Revision::V2024_11_05 | Revision::V2025_03_26 => json!({"roots": roots, "sampling": {}}),
        Revision::V2025_06_18 => json!({"roots": roots, "sampling": {}, "elicitation": {}}),
        _ => json!({
            "roots": roots,
            "sampling": {"context": {}, "tools": {}},
            "elicitation": {"form": {}, "url": {}},
        }),
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    #[default]
    Accept,
    /// The user says no.
    Decline,
    /// The user dismisses the dialog.
    Cancel,
    /// A JSON-RPC error.
    Fail,
    /// Content that breaks the schema it was asked for by.
    Malformed,
    /// No answer at all.
    Ignore,
}

#[derive(Clone, Debug, Default)]
pub struct Answers {
    pub style: Style,
    /// Results by method, in place of invented ones.
    pub scripted: Map<String, Value>,
    /// Responses in the order in which they are given, each with the `method` that it is for.
    pub queued: Vec<Value>,
    given: usize,
}

impl Answers {
    /// The next queued response for `method`. The last one is given from then on.
    fn dequeue(&mut self, method: &str) -> Option<Value> {
        let first = self.queued.iter().position(|answer| answer["method"] == method)?;
        let is_last = self.queued[first + 1..].iter().all(|answer| answer["method"] != method);
        Some(if is_last { self.queued[first].clone() } else { self.queued.remove(first) })
    }

    /// The result for a request, or `None` for a method that a client does not serve.
    pub fn result(&self, method: &str, params: &Value) -> Option<Value> {
        if let Some(scripted) = self.scripted.get(method) {
            return Some(scripted.clone());
        }
        Some(match (method, self.style) {
            ("ping", _) => json!({}),
            // No roots: a server may take them as leave to work there.
            ("roots/list", _) => json!({"roots": []}),
            ("sampling/createMessage", Style::Malformed) => json!({"role": 7, "content": 7, "model": 7}),
            ("sampling/createMessage", _) => json!({
                "role": "assistant",
                "content": {"type": "text", "text": "A sample answer."},
                "model": "mcp-conform",
                "stopReason": "endTurn",
            }),
            ("elicitation/create", Style::Decline) => json!({"action": "decline"}),
            ("elicitation/create", Style::Cancel) => json!({"action": "cancel"}),
            ("elicitation/create", _) if params["mode"] == "url" => json!({"action": "accept"}),
            ("elicitation/create", Style::Malformed) => {
                json!({"action": "accept", "content": sample::mistyped_form(&params["requestedSchema"])})
            }
            ("elicitation/create", _) => {
                json!({"action": "accept", "content": sample::valid(&params["requestedSchema"])})
            }
            _ => return None,
        })
    }

    /// The params that retry a request after `result`, an `input_required` one.
    pub fn retry_params(&self, params: &Value, result: &Value) -> Value {
        let mut retry = params.as_object().cloned().unwrap_or_default();
        retry.retain(|member, _| member != "inputResponses" && member != "requestState");
        if let Some(requests) = result["inputRequests"].as_object() {
            let responses = requests.iter().filter_map(|(key, request)| {
                Some((key.clone(), self.result(request["method"].as_str()?, &request["params"])?))
            });
            retry.insert("inputResponses".to_owned(), Value::Object(responses.collect()));
        }
        if let Some(state) = result.get("requestState") {
            retry.insert("requestState".to_owned(), state.clone());
        }
        Value::Object(retry)
    }
}

impl Peer {
    pub fn answer(&mut self, request: &Message) {
        let method = request.method();
        let style = if method == "ping" { Style::Accept } else { self.answers.style };
        self.answers.given += 1;
        if style == Style::Ignore || self.answers.given > MAX_ANSWERS_PER_CASE {
            return;
        }
        let feature = method.split('/').next().unwrap_or(method);
        let is_declared = method == "ping" || self.profile.capabilities.get(feature).is_some();
        let mut response = json!({"jsonrpc": "2.0", "id": request.value()["id"]});
        if let Some(queued) = self.answers.dequeue(method) {
            let kind = if queued.get("error").is_some() { "error" } else { "result" };
            response[kind] = queued[kind].clone();
            self.send_harmless(&response);
            return;
        }
        let result = if is_declared { self.answers.result(method, request.params()) } else { None };
        match result {
            Some(_) if style == Style::Fail => {
                response["error"] = json!({"code": -1, "message": "The user refused"})
            }
            Some(result) => response["result"] = result,
            None => response["error"] = json!({"code": -32601, "message": "Method not found"}),
        }
        self.send_harmless(&response);
    }
}
