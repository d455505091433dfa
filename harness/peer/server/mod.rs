//! The scripted server. Where a scenario says nothing it conforms, is lenient, and gives a client many
//! chances to go wrong: a session, pages, both kinds of reply, notifications and a ping.

mod connections;
mod conversations;
mod input;
pub mod listener;
pub mod oauth;
mod receiver;
pub mod relay;
mod results;

use std::time::Duration;

pub use connections::{Call, Connections, ReplyChannel};
pub use conversations::ConversationId;
pub use input::{Input, Inputs};
pub use receiver::{BAIT_PATH, ClientEvent, Due, Receiver};
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use crate::{
    judge::{Entry, Event},
    spec::{Revision, Role, Transport, keys},
};

/// Long enough for a client that does not wait for the result of `initialize` to show it.
const OPENING_DELAY: Duration = Duration::from_millis(50);

pub struct Behaviour {
    /// The revision that the client was told to speak. In a legacy one the server knows no other era.
    pub revision: Revision,
    /// Changes to the usual results, by method.
    pub answers: Map<String, Value>,
    /// How long a tool's result is held back for the answer to a ping.
    pub ping_wait: Duration,
    /// An open GET stream tells when a client leaves, but keeps a careless one from exiting.
    pub serves_get: bool,
}

pub struct ScriptedServer {
    pub connections: Connections,
    pub receiver: Receiver,
    /// It stands before the server, in a scenario about authorization.
    pub oauth: Option<oauth::OAuth>,
    behaviour: Behaviour,
    deferred: Vec<Deferred>,
    overdue_pings: Vec<(Call, Entry)>,
    has_missed_answer: bool,
    sent_requests: u32,
}

/// A response that is held back until a time, or until a ping is answered.
struct Deferred {
    due: Instant,
    call: Call,
    response: Value,
    ping: Option<Entry>,
}

impl ScriptedServer {
    pub fn new(transport: Transport, max_message: usize, behaviour: Behaviour) -> Self {
        Self {
            connections: Connections::new(behaviour.revision, transport),
            receiver: Receiver::new(max_message),
            oauth: None,
            behaviour,
            deferred: Vec::new(),
            overdue_pings: Vec::new(),
            has_missed_answer: false,
            sent_requests: 0,
        }
    }

    pub fn revision(&self) -> Revision {
        self.behaviour.revision
    }

    /// Whether the client has let a request go unanswered, so that it should be asked nothing more.
    pub fn has_missed_answer(&self) -> bool {
        self.has_missed_answer
    }

    pub fn receive(&mut self, input: Input) {
        let input = match (input, &mut self.oauth) {
            (Input::Http(request), Some(oauth)) => {
                match oauth.receive(request, &mut self.connections.conversations) {
                    Ok(event) => return self.receiver.events.push_back(event),
                    Err(request) => Input::Http(*request),
                }
            }
            (input, _) => input,
        };
        self.receiver.receive(&mut self.connections, input);
    }

    /// Deals with `event` in the usual way.
    pub fn serve(&mut self, event: &mut ClientEvent) {
        self.discharge(std::mem::replace(&mut event.due, Due::Nothing));
        self.send_deferred(|deferred| {
            event.conversation == Some(deferred.call.conversation)
                && deferred.ping.as_ref().is_some_and(|ping| event.answers == Some(ping.seq))
        });
    }

    pub fn discharge(&mut self, due: Due) {
        let connections = &mut self.connections;
        match due {
            Due::Answer(call) => self.answer(call, true),
            Due::Stream(exchange) => {
                let reply = connections.replies.get(&exchange);
                let is_in_session = reply
                    .is_some_and(|reply| connections.conversations[reply.conversation].session.is_some());
                if self.behaviour.serves_get && is_in_session {
                    connections.open_stream(exchange);
                } else {
                    connections.reply_whole(exchange, 405, None);
                }
            }
            Due::Exit(pipe) => _ = connections.pipes.remove(&pipe),
            Due::Nothing => {}
        }
    }

    /// Answers `call`, if `is_lively` after the messages that go with a tool's work.
    pub fn answer(&mut self, call: Call, is_lively: bool) {
        let (request, revision) = (&call.message, self.connections.revision_of(&call));
        let scripted = |result| results::scripted(result, &self.behaviour.answers, request, revision);
        let is_stranger = revision.is_modern() && !self.revision().is_modern();
        let outcome = match request["params"]["_meta"][keys::PROTOCOL_VERSION].as_str() {
            _ if is_stranger && self.connections.transport == Transport::Http => {
                Err((400, json!({"code": -32000, "message": "No session"})))
            }
            _ if is_stranger => Err((200, json!({"code": -32601, "message": "Method not found"}))),
            Some(version) if revision.is_modern() && version != revision.as_str() => {
                let data = json!({"supported": [revision], "requested": version});
                Err((400, json!({"code": -32022, "message": "Unsupported protocol version", "data": data})))
            }
            _ if revision.is_modern() && request["method"] == "subscriptions/listen" => {
                let granted =
                    scripted(json!({"notifications": {}, "_meta": {keys::SUBSCRIPTION_ID: request["id"]}}));
                return self.notify(&call, "notifications/subscriptions/acknowledged", granted);
            }
            _ => self.usual_outcome(&call).map(scripted).map_err(|(code, message)| {
                let status = if code == -32601 && revision.is_modern() { 404 } else { 200 };
                (status, json!({"code": code, "message": message}))
            }),
        };
        let response = match outcome {
            Ok(result) => self.enveloped(&call, json!({"result": result})),
            Err((status, error)) => {
                self.connections.respond(&call, status, &self.enveloped(&call, json!({"error": error})));
                return;
            }
        };
        if request["method"] == "initialize" {
            self.deferred.push(Deferred { due: Instant::now() + OPENING_DELAY, call, response, ping: None });
        } else if is_lively
            && request["method"] == "tools/call"
            && let ping @ Some(_) = self.work(&call)
        {
            self.deferred.push(Deferred {
                due: Instant::now() + self.behaviour.ping_wait,
                call,
                response,
                ping,
            });
        } else {
            self.connections.respond(&call, 200, &response);
        }
    }

    /// The usual result of `call`; empty if there is none.
    pub fn usual_result(&self, call: &Call) -> Value {
        self.usual_outcome(call).unwrap_or(json!({}))
    }

    /// A method that the server does not know is served if the scenario has an answer for it.
    fn usual_outcome(&self, call: &Call) -> Result<Value, (i64, &'static str)> {
        let is_answered =
            call.message["method"].as_str().is_some_and(|method| self.behaviour.answers.contains_key(method));
        match results::usual(&call.message, self.connections.revision_of(call)) {
            Err((-32601, _)) if is_answered => Ok(json!({})),
            outcome => outcome,
        }
    }

    /// `message` with what the era of `call` adds. A result or an error gets its id.
    pub fn enveloped(&self, call: &Call, message: Value) -> Value {
        results::enveloped(message, &call.message, self.connections.revision_of(call))
    }

    /// Sends a request with a fresh id, on the way by which `call` is answered.
    pub fn request(&mut self, call: &Call, request: Value) -> Option<Entry> {
        self.sent_requests += 1;
        let mut request = self.enveloped(call, request);
        request["id"] = (9_000 + self.sent_requests).into();
        self.connections.write(call, request.to_string().into())
    }

    /// Takes a response with a foreign id as the one to `request`. Returns whether it is answered.
    pub fn settle(&mut self, call: &Call, request: &Entry) -> bool {
        let conversations = &mut self.connections.conversations;
        if conversations[call.conversation].judge.conversation().has_strays(Role::Server) {
            let settled = Event::Settled { by: Role::Server, request: request.seq };
            let (_, messages) = conversations.record(call.conversation, settled);
            self.receiver.take(call.conversation, call.route, messages, &Value::Null);
            self.has_missed_answer = true;
        }
        let mut open = conversations[call.conversation].judge.conversation().open_requests(Role::Server);
        !open.any(|open| open.entry.seq == request.seq)
    }

    /// When the next response that is held back falls due.
    pub fn next_due(&self) -> Option<Instant> {
        self.deferred.iter().map(|deferred| deferred.due).min()
    }

    pub fn send_due(&mut self, now: Instant) {
        self.send_deferred(|deferred| deferred.due <= now);
    }

    /// The pings that the client never answered, unless it gave up the call that had them.
    /// `counts_recent` adds those whose wait has not run out.
    pub fn unanswered_pings(&mut self, counts_recent: bool) -> Vec<(Revision, Entry)> {
        let mut pings = std::mem::take(&mut self.overdue_pings);
        if counts_recent {
            pings
                .extend(self.deferred.drain(..).filter_map(|deferred| Some((deferred.call, deferred.ping?))));
        }
        let mut unanswered = Vec::new();
        for (call, ping) in pings {
            let judged = self.connections.conversations[call.conversation].judge.conversation();
            let is_cancelled = judged.is_cancelled(Role::Client, &call.message["id"]);
            if !self.settle(&call, &ping) && !is_cancelled {
                unanswered.push((self.connections.revision_of(&call), ping));
            }
        }
        unanswered
    }

    fn send_deferred(&mut self, is_ready: impl Fn(&Deferred) -> bool) {
        let ready: Vec<Deferred> = self.deferred.extract_if(.., |deferred| is_ready(deferred)).collect();
        for Deferred { call, response, ping, .. } in ready {
            if let Some(ping) = ping
                && !self.settle(&call, &ping)
            {
                self.has_missed_answer = true;
                self.overdue_pings.push((call.clone(), ping));
            }
            self.connections.respond(&call, 200, &response);
        }
    }

    fn notify(&mut self, call: &Call, method: &str, params: Value) {
        let notification = self.enveloped(call, json!({"method": method, "params": params}));
        self.connections.write(call, notification.to_string().into());
    }

    /// Sends progress, a log message and a ping, as far as the era has them. Returns the ping.
    fn work(&mut self, call: &Call) -> Option<Entry> {
        if !self.connections.can_stream(call) {
            return None;
        }
        if let Some(token) = call.message["params"]["_meta"].get("progressToken") {
            for progress in [1, 2] {
                let params = json!({"progressToken": token, "progress": progress, "total": 2});
                self.notify(call, "notifications/progress", params);
            }
        }
        let conversation = &mut self.connections.conversations[call.conversation];
        if conversation.revision().is_modern() || std::mem::replace(&mut conversation.has_pinged, true) {
            return None;
        }
        let params = json!({"level": "emergency", "data": "A message that any log level lets through"});
        self.notify(call, "notifications/message", params);
        if self.has_missed_answer { None } else { self.request(call, json!({"method": "ping"})) }
    }
}
