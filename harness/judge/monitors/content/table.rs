//! Builds conversations for the tests of content monitors, and holds their evidence against a table.

use std::time::Duration;

pub use Expected::*;
pub use serde_json::{Value, json};

pub(crate) use crate::spec::rule;
pub use crate::spec::{
    Revision::{V2024_11_05 as FIRST, V2025_06_18 as JUNE, V2025_11_25 as LEGACY, V2026_07_28 as MODERN},
    Role::{Client, Server},
};
use crate::{
    judge::{Event, Evidence, Judge, monitors::testing},
    spec::{Level, RequirementId, Revision, Role, Transport, keys, wire::Headers},
};

/// A conforming conversation that tests add to.
pub struct Talk {
    revision: Revision,
    client_capabilities: Value,
    pub messages: Vec<(Role, Value)>,
}

/// `base` with the members of `changes`; the value "-" removes one.
pub fn merged(mut base: Value, changes: Value) -> Value {
    for (name, value) in changes.as_object().unwrap() {
        base[name] = match base[name].take() {
            old if name == "_meta" && old.is_object() && value.is_object() => merged(old, value.clone()),
            _ => value.clone(),
        };
    }
    base.as_object_mut().unwrap().retain(|_, value| value != "-");
    base
}

pub fn talk(revision: Revision) -> Talk {
    let client = json!({"sampling": {"tools": {}, "context": {}}, "elicitation": {"form": {}, "url": {}}, "roots": {}});
    let changes = json!({"listChanged": true, "subscribe": true});
    let server =
        json!({"tools": changes, "prompts": changes, "resources": changes, "logging": {}, "completions": {}});
    talk_with(revision, client, server)
}

pub fn talk_with(revision: Revision, client: Value, server: Value) -> Talk {
    let talk = Talk { revision, client_capabilities: client.clone(), messages: Vec::new() };
    if revision.is_modern() {
        return talk.answer(
            "server/discover",
            json!({}),
            json!({"supportedVersions": [revision], "capabilities": server}),
        );
    }
    let info = json!({"name": "n", "version": "1"});
    let hello = json!({"protocolVersion": revision, "capabilities": client, "clientInfo": info});
    talk.answer(
        "initialize",
        hello,
        json!({"protocolVersion": revision, "capabilities": server, "serverInfo": info}),
    )
    .say(Client, json!({"method": "notifications/initialized"}))
}

impl Talk {
    pub fn say(mut self, from: Role, message: Value) -> Self {
        self.messages.push((from, message));
        self
    }

    /// A request whose id is its position in the conversation.
    pub fn request(self, method: &str, mut params: Value) -> Self {
        if self.revision.is_modern() {
            let meta = json!({keys::PROTOCOL_VERSION: self.revision, keys::CLIENT_CAPABILITIES: self.client_capabilities});
            params = merged(json!({"_meta": meta}), params);
        }
        let id = self.messages.len();
        self.say(Client, json!({"id": id, "method": method, "params": params}))
    }

    fn last_id(&self) -> Value {
        self.messages.iter().rfind(|(from, _)| *from == Client).unwrap().1["id"].clone()
    }

    /// Answers the last request, adding what every modern result needs.
    pub fn result(self, mut result: Value) -> Self {
        if self.revision.is_modern() {
            let meta = json!({keys::SERVER_INFO: {"name": "n", "version": "1"}});
            result = merged(
                json!({"resultType": "complete", "ttlMs": 0, "cacheScope": "public", "_meta": meta}),
                result,
            );
        }
        let id = self.last_id();
        self.say(Server, json!({"id": id, "result": result}))
    }

    pub fn error(self, code: i64, data: Value) -> Self {
        let id = self.last_id();
        self.say(Server, json!({"id": id, "error": {"code": code, "message": "No", "data": data}}))
    }

    pub fn answer(self, method: &str, params: Value, result: Value) -> Self {
        self.request(method, params).result(result)
    }

    pub fn notify(self, method: &str, params: Value) -> Self {
        self.say(Server, json!({"method": format!("notifications/{method}"), "params": params}))
    }

    /// Lists one tool, named "t" unless `changes` says otherwise.
    pub fn tool(self, changes: Value) -> Self {
        let tool = merged(json!({"name": "t", "inputSchema": {"type": "object"}}), changes);
        self.answer("tools/list", json!({}), json!({"tools": [tool]}))
    }

    pub fn calling(self) -> Self {
        self.request("tools/call", json!({"name": "t"}))
    }

    pub fn called(self, result: Value) -> Self {
        self.calling().result(result)
    }

    /// The server asks the client, in the way of the conversation's era.
    pub fn ask(self, method: &str, params: Value) -> Self {
        if self.revision.is_modern() {
            let requests = json!({"k": {"method": method, "params": params}});
            return self.called(json!({"resultType": "input_required", "inputRequests": requests}));
        }
        let id = self.messages.len();
        self.calling().say(Server, json!({"id": id, "method": method, "params": params}))
    }

    /// Whether `requirement` is broken over HTTP, where each request has `headers` and the server
    /// writes to the stream of the latest.
    pub fn breaks_over_http(&self, requirement: RequirementId, headers: &[(&str, &str)]) -> bool {
        let mut judge = Judge::new(self.revision, Transport::Http, &[Server]);
        let mut record = |event| drop(judge.record(Duration::ZERO, event));
        let headers = Headers(headers.iter().map(|&(name, value)| (name.into(), value.into())).collect());
        let mut exchange = 0;
        for (from, message) in self.messages.iter().cloned() {
            let text = merged(message, json!({"jsonrpc": "2.0"})).to_string();
            if from == Client {
                exchange += 1;
                record(Event::of_request(exchange, "POST", headers.clone()));
            }
            record(Event::of_bytes(from, Some(exchange), text));
            if from == Client {
                record(Event::HttpResponse { exchange, status: 200, headers: Headers::default() });
            }
        }
        testing::broken(&judge.take_evidence()).contains(&requirement)
    }

    pub fn evidence(&self) -> Evidence {
        testing::judge(self.revision, &self.messages)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Expected {
    /// Nothing is broken.
    Clean,
    /// This is seen to hold, and nothing is broken.
    Held(RequirementId),
    /// This alone is broken, at its own level.
    Broken(RequirementId),
    /// This alone is broken, lowered to `should`.
    Doubted(RequirementId),
}

#[track_caller]
pub fn expect(rows: impl IntoIterator<Item = (Expected, Talk)>) {
    for (expected, talk) in rows {
        let evidence = talk.evidence();
        let context = format!("{expected:?} in {}: {}", talk.revision, talk.messages.last().unwrap().1);
        let mut found: Vec<_> =
            evidence.violations.iter().map(|found| (found.requirement.id().unwrap(), found.level)).collect();
        found.dedup();
        let wanted = match expected {
            Clean | Held(_) => None,
            Broken(id) => Some((id, id.row().level)),
            Doubted(id) => Some((id, Level::Should)),
        };
        assert_eq!(found, Vec::from_iter(wanted), "{context}");
        if let Held(wanted) = expected {
            assert!(evidence.held.iter().any(|(id, ..)| *id == wanted), "{context}");
        }
    }
}
