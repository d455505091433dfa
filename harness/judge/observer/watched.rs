//! One conversation among those that an observer sees, and what can fairly be concluded from it.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use serde_json::Value;

use super::{ConversationId, first_message, is_response};
use crate::{
    judge::{
        Conversation, Entry, Event, Evidence, Form, Frame, Judge, Message, Sent, Violation,
        unanswered::{Lost, Provocation},
    },
    spec::{RequirementId, Revision, Role, Transport, catalogue::Trait, handshake, keys, wire::ExchangeEnd},
};

/// The errors that only a modern server knows.
const MODERN_ERRORS: std::ops::RangeInclusive<i64> = -32022..=-32020;
const MAX_HANDLES: usize = 16;

/// What the first message says of its conversation.
pub(super) struct FirstMessage {
    pub revision: Revision,
    /// Tells clients apart where no session does.
    pub client: String,
    pub session: Option<String>,
    /// The handshake took place before we were watching.
    pub is_joined_late: bool,
}

/// What one conversation has shown.
#[derive(Clone, Debug)]
pub struct Summary {
    pub id: ConversationId,
    pub revision: Revision,
    /// The server was seen to speak this era. A probe that a legacy server refused is not established,
    /// and is no evidence about that server.
    pub is_established: bool,
    /// The handshake was not seen, so the rules that depend on it were not judged.
    pub is_joined_late: bool,
    /// The `serverInfo` that was given; null if none was.
    pub server: Value,
    pub evidence: Evidence,
}

pub(super) struct WatchedConversation {
    pub id: ConversationId,
    pub client: String,
    pub session: Option<String>,
    pub last_active: Duration,
    judge: Judge,
    judges_server: bool,
    is_established: bool,
    pub is_joined_late: bool,
    /// Earlier messages may have gone unseen, or into a conversation that was closed.
    pub lacks_history: bool,
    /// The client has ended the session.
    pub is_deleted: bool,
    /// The client has sent more than `server/discover`, or the connection is over.
    is_past_probing: bool,
    has_invalid_input: bool,
    /// A message was past our limits on size or nesting.
    has_unread_message: bool,
    client_info: Option<Value>,
    server: Value,
    /// The latest cursors and request states that the server gave out.
    handles: VecDeque<Value>,
    evidence: Evidence,
}

impl WatchedConversation {
    pub fn new(id: ConversationId, opening: FirstMessage, transport: Transport, judged: &[Role]) -> Self {
        Self {
            id,
            client: opening.client,
            session: opening.session,
            last_active: Duration::ZERO,
            judge: Judge::new(opening.revision, transport, judged),
            judges_server: judged.contains(&Role::Server),
            is_established: false,
            is_joined_late: opening.is_joined_late,
            lacks_history: opening.is_joined_late,
            is_deleted: false,
            is_past_probing: false,
            has_invalid_input: false,
            has_unread_message: false,
            client_info: None,
            server: Value::Null,
            handles: VecDeque::new(),
            evidence: Evidence::default(),
        }
    }

    pub fn conversation(&self) -> &Conversation {
        self.judge.conversation()
    }

    pub fn is_modern(&self) -> bool {
        self.conversation().revision.is_modern()
    }

    pub fn is_established(&self) -> bool {
        self.is_established
    }

    /// The client has only asked which era the server speaks, and has had no modern answer.
    pub fn is_probe(&self) -> bool {
        self.is_modern() && !self.is_established && !self.is_past_probing
    }

    pub fn awaits(&self, sender: Role, id: &Value) -> bool {
        self.conversation().open_request(sender, id).is_some()
    }

    /// Whether a modern `message` names the same client as the earlier ones.
    pub fn is_of(&self, message: &Value) -> bool {
        let named = message["params"]["_meta"].get(keys::CLIENT_INFO);
        named.zip(self.client_info.as_ref()).is_none_or(|(named, known)| named == known)
    }

    /// Whether `message` takes up something that happened here.
    pub fn explains(&self, message: &Value) -> bool {
        let params = &message["params"];
        match message["method"].as_str() {
            Some("notifications/initialized") => !self.conversation().is_initialized,
            Some("notifications/cancelled") => self.awaits(Role::Client, &params["requestId"]),
            Some(_) => ["cursor", "requestState"].iter().any(|name| self.handles.contains(&params[name])),
            None => self.awaits(Role::Server, &message["id"]),
        }
    }

    /// Whether one conforming client could not have sent `message` after what came before.
    pub fn clashes_with(&self, message: &Value) -> bool {
        if is_response(message) {
            return false;
        }
        let Some(id) = message.get("id") else { return false };
        let token = message["params"]["_meta"].get("progressToken");
        let has_id = |sent: &Arc<Sent>| sent.has_id(id);
        let has_token = |sent: &Arc<Sent>| token.is_some() && sent.meta().get("progressToken") == token;
        let conversation = self.conversation();
        let is_refused = |sent: &Arc<Sent>| {
            conversation.exchange_of(&sent.entry).is_some_and(|exchange| exchange.status >= Some(400))
        };
        conversation
            .open_requests(Role::Client)
            .any(|sent| (has_id(sent) || has_token(sent)) && !is_refused(sent))
            || !self.is_modern() && conversation.answered(Role::Client).any(has_id)
    }

    /// Learns what `event` says of the era, before it is recorded.
    pub fn preview(&mut self, event: &Event) {
        let message = first_message(event);
        self.is_past_probing |= matches!(event, Event::Closed { .. });
        if event.actor() == Role::Client {
            self.is_past_probing |= message.get("id").is_some() && message["method"] != "server/discover";
        } else if self.is_modern() {
            self.is_established |= handshake::is_modern_result(&message["result"])
                || message["error"]["code"].as_i64().is_some_and(|code| MODERN_ERRORS.contains(&code));
        } else {
            self.is_established |= is_response(message) && message.get("result").is_some();
        }
    }

    pub fn record(&mut self, at: Duration, event: Event) -> (Entry, Vec<Message>) {
        self.last_active = at;
        if matches!(event, Event::Closed { .. }) {
            self.settle_strays(at);
        }
        self.has_unread_message |=
            matches!(event, Event::Oversize { .. }) || event.frame().is_some_and(Frame::is_past_limit);
        let (entry, messages) = self.judge.record(at, event);
        match &*entry.event {
            Event::Frame { from: Role::Client, frame, .. } => {
                self.has_invalid_input |=
                    !frame.is_utf8 || Form::of(first_message(&entry.event)) == Form::Invalid;
            }
            Event::HttpRequest { method, .. } if method == "DELETE" => self.is_deleted = true,
            Event::HttpResponse { status: 200..300, headers, .. } if self.is_handshake(&entry) => {
                self.session = headers.get(keys::SESSION_HEADER).map(str::to_owned);
            }
            Event::ExchangeEnded { end: ExchangeEnd::Complete, .. } => self.blame_empty_reply(&entry),
            Event::ExchangeEnded { end: end @ ExchangeEnd::HungUp, .. } => {
                self.blame_request_of(&entry, &Lost::ExchangeFailed(end.clone()));
            }
            _ => {}
        }
        for message in &messages {
            self.learn(message);
        }
        (entry, messages)
    }

    pub fn blame_open_requests(&mut self, end: &Entry, lost: &Lost) {
        let conversation = self.conversation();
        let is_owed = |sent: &&Arc<Sent>| {
            sent.method() != "subscriptions/listen" && conversation.is_awaited(Role::Client, sent)
        };
        // A server that never got going has broken no rule: it may lack a key or a file.
        if !self.is_established {
            return;
        }
        let Some(request) = conversation.open_requests(Role::Client).find(is_owed).cloned() else { return };
        let provocation = if self.has_invalid_input { Provocation::Malformed } else { Provocation::None };
        self.blame(lost, provocation, &request, end);
    }

    pub fn summary(&mut self) -> Summary {
        self.evidence.merge(self.judge.take_evidence());
        let revision = self.conversation().revision;
        let counts = |id: RequirementId, party: Role| {
            let rule = id.row();
            // The handshake may agree on another revision than it proposed; only shared rules carry over.
            rule.is_in(revision)
                && !(self.is_joined_late && rule.has(Trait::NeedsHandshake))
                && !(self.lacks_history && rule.has(Trait::NeedsHistory))
                && !(self.has_unread_message && rule.has(Trait::NeedsEveryMessage))
                && (party == Role::Client || self.is_established || !self.is_modern())
        };
        let held = self.evidence.held.iter().filter(|(id, _, party)| counts(*id, *party));
        let violations = self
            .evidence
            .violations
            .iter()
            .filter(|seen| seen.requirement.id().is_none_or(|id| counts(id, seen.party)));
        Summary {
            id: self.id,
            revision,
            is_established: self.is_established,
            is_joined_late: self.is_joined_late,
            server: self.server.clone(),
            evidence: Evidence {
                held: held.map(|(id, _, party)| (*id, revision, *party)).collect(),
                violations: violations.map(|seen| Violation { revision, ..seen.clone() }).collect(),
            },
        }
    }

    fn is_handshake(&self, entry: &Entry) -> bool {
        self.conversation().exchange_of(entry).is_some_and(|asked| asked.sent()["method"] == "initialize")
    }

    fn learn(&mut self, message: &Message) {
        if let Some(info) = message.params()["_meta"].get(keys::CLIENT_INFO) {
            self.client_info.get_or_insert_with(|| info.clone());
        }
        let (Role::Server, Some(result)) = (message.from, message.result()) else { return };
        if self.server.is_null() {
            self.server = result.get("serverInfo").unwrap_or(&result["_meta"][keys::SERVER_INFO]).clone();
        }
        let handles = ["nextCursor", "requestState"].map(|name| &result[name]);
        self.handles.extend(handles.into_iter().filter(|handle| handle.is_string()).cloned());
        self.handles.drain(..self.handles.len().saturating_sub(MAX_HANDLES));
    }

    /// No response with the right id is coming any more, so one with a foreign id is taken for it.
    fn settle_strays(&mut self, at: Duration) {
        for by in [Role::Client, Role::Server] {
            let open: Vec<_> = self.conversation().open_requests(by).map(|sent| sent.entry.seq).collect();
            for request in open {
                if self.conversation().has_strays(by) {
                    self.judge.record(at, Event::Settled { by, request });
                }
            }
        }
    }

    /// A whole reply that is no event stream was the request's only chance of a response.
    fn blame_empty_reply(&mut self, end: &Entry) {
        let conversation = self.conversation();
        let is_final = conversation
            .exchange_of(end)
            .is_some_and(|exchange| exchange.carries_messages() && exchange.response_headers.is_json());
        if is_final && conversation.transport == Transport::Http && self.judge.unreadable_reply().is_none() {
            self.blame_request_of(end, &Lost::EmptyReply);
        }
    }

    /// Blames the server for the request, if one is open, whose exchange ended at `end`.
    fn blame_request_of(&mut self, end: &Entry, lost: &Lost) {
        let conversation = self.conversation();
        let is_owed = |sent: &&Arc<Sent>| {
            sent.entry.event.exchange() == end.event.exchange() && conversation.is_awaited(Role::Client, sent)
        };
        let open = conversation.open_requests(Role::Client).find(is_owed).cloned();
        if let Some(request) = open {
            self.blame(lost, Provocation::None, &request, end);
        }
    }

    fn blame(&mut self, lost: &Lost, provocation: Provocation, request: &Sent, end: &Entry) {
        if self.judges_server {
            let mut violation = lost.violation(provocation, self.conversation().revision, request.method());
            violation.citing(&request.entry).citing(end).general();
            self.evidence.add(violation);
        }
    }
}
