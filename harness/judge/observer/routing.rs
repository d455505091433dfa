//! Which conversation an event belongs to.

use serde_json::Value;

use super::{
    ConversationId, Observer, WatchedConversation, first_message, is_response, watched::FirstMessage,
};
use crate::{
    judge::Event,
    spec::{Revision, Role, keys, wire::Headers},
};

impl FirstMessage {
    fn of(message: &Value, headers: &Headers) -> Self {
        let params = &message["params"];
        let is_handshake = message["method"] == "initialize";
        let header = headers.get(keys::VERSION_HEADER);
        let named = if is_handshake { params["protocolVersion"].as_str() } else { header };
        let named = named.and_then(|text| text.parse::<Revision>().ok());
        let session = headers.get(keys::SESSION_HEADER).map(str::to_owned);
        let is_modern = message["method"] == "server/discover"
            || params["_meta"].get(keys::PROTOCOL_VERSION).is_some()
            || named.is_some_and(Revision::is_modern) && session.is_none();
        let revision = match named.filter(|named| !named.is_modern()) {
            _ if is_modern && !is_handshake => Revision::NEWEST,
            named => named.unwrap_or(Revision::NEWEST_LEGACY),
        };
        let client = headers.get("user-agent").unwrap_or_default().to_owned();
        Self { revision, client, session, is_joined_late: false }
    }
}

/// The revision of a conversation that would begin with `message`.
pub fn opening_revision(message: &Value, headers: &Headers) -> Revision {
    FirstMessage::of(message, headers).revision
}

impl Observer {
    /// On a connection the era sticks, until a client whose probe failed falls back to `initialize`.
    pub(super) fn route_on_connection(&mut self, event: &Event) -> Option<ConversationId> {
        let message = first_message(event);
        let newest = self.conversations.values().next_back();
        if event.actor() == Role::Client && message["method"].is_string() {
            let opening = FirstMessage::of(message, &Headers::default());
            return Some(match newest {
                Some(watched) if !(watched.is_modern() && message["method"] == "initialize") => watched.id,
                _ => self.begin(opening),
            });
        }
        if is_response(message) {
            // The refusal of a probe may come after the client has given up on it.
            let is_asked =
                |watched: &&WatchedConversation| watched.awaits(event.actor().other(), &message["id"]);
            if let Some(watched) = self.conversations.values().rfind(is_asked).or(newest) {
                return Some(watched.id);
            }
        }
        let can_wait = !matches!(event, Event::Closed { .. });
        match newest {
            Some(watched) if !watched.is_probe() || !can_wait => Some(watched.id),
            None if !can_wait => Some(self.begin(FirstMessage::of(&Value::Null, &Headers::default()))),
            _ => None,
        }
    }

    /// `first` is the first event after the head of a request: its body, if it has one.
    pub(super) fn route_exchange(&mut self, head: &Event, first: &Event) -> Option<ConversationId> {
        let Event::HttpRequest { headers, .. } = head else { return None };
        let message = if first.actor() == Role::Client { first_message(first) } else { &Value::Null };
        let mut opening = FirstMessage::of(message, headers);
        if message["method"] == "initialize" {
            return Some(self.begin(FirstMessage { session: None, ..opening }));
        }
        let found = match &opening.session {
            _ if opening.revision.is_modern() => self.stateless(&opening, message),
            Some(_) => self.conversations.values().rfind(|watched| watched.session == opening.session),
            None => self.sessionless(&opening, message),
        };
        let found = found.map(|watched| watched.id);
        opening.is_joined_late = !opening.revision.is_modern();
        Some(found.unwrap_or_else(|| self.begin(opening)))
    }

    fn of_client(&self, opening: &FirstMessage) -> impl Iterator<Item = &WatchedConversation> + Clone {
        self.conversations.values().rev().filter(move |watched| {
            watched.is_modern() == opening.revision.is_modern() && watched.client == opening.client
        })
    }

    /// Modern requests that look like one client's are one conversation, unless they clash.
    fn stateless(&self, opening: &FirstMessage, message: &Value) -> Option<&WatchedConversation> {
        let mut fitting = self
            .of_client(opening)
            .filter(|watched| watched.is_of(message) && !watched.clashes_with(message));
        fitting.clone().find(|watched| watched.explains(message)).or_else(|| fitting.next())
    }

    /// Without session ids, a message goes to the newest conversation in which it makes sense.
    fn sessionless(&self, opening: &FirstMessage, message: &Value) -> Option<&WatchedConversation> {
        let mut all = self.of_client(opening);
        let mut open = all.clone().filter(|watched| watched.session.is_none() && watched.is_established());
        let explaining = open.clone().find(|watched| watched.explains(message));
        let fitting = explaining.or_else(|| open.clone().find(|watched| !watched.clashes_with(message)));
        fitting.or_else(|| open.next()).or_else(|| all.next())
    }
}
