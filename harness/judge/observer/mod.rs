//! Judges traffic that nobody scripted: it sorts events into conversations, and infers the era and
//! revision of each from its messages.

mod routing;
#[cfg(test)]
mod tests;
mod watched;

use std::{collections::BTreeMap, time::Duration};

pub use routing::opening_revision;
use serde_json::Value;
pub use watched::Summary;
use watched::WatchedConversation;

use super::{Conversation, Entry, Event, Message, MessageKind, unanswered::Lost};
use crate::spec::{
    Role, Transport,
    wire::{CloseReason, ExchangeId},
};

/// Past this, an idle conversation is closed. Busy ones are bounded by their sockets.
const MAX_CONVERSATIONS: usize = 64;
/// How much of what a server says before its era is known is kept; more of a banner shows nothing new.
const MAX_HELD: usize = 256;

/// Numbered from 0, in the order in which they began.
pub type ConversationId = usize;

/// An event, in the conversation that it was found to belong to.
pub struct Observed {
    pub conversation: ConversationId,
    pub entry: Entry,
    pub messages: Vec<Message>,
}

/// Watches one Streamable HTTP endpoint, or one connection of another transport.
pub struct Observer {
    transport: Transport,
    judged: Vec<Role>,
    conversations: BTreeMap<ConversationId, WatchedConversation>,
    evicted: Vec<Summary>,
    /// What the server said on a connection before its era was known.
    held: Vec<(Duration, Event)>,
    /// Heads of POSTs, until the body shows where they belong.
    heads: BTreeMap<ExchangeId, (Duration, Event)>,
    owners: BTreeMap<ExchangeId, ConversationId>,
    /// A stateless conversation was closed for lack of room, and a later one may be the rest of it.
    has_evicted: bool,
}

impl Observer {
    pub fn new(transport: Transport, judged: &[Role]) -> Self {
        Self {
            transport,
            judged: judged.to_vec(),
            conversations: BTreeMap::new(),
            evicted: Vec::new(),
            held: Vec::new(),
            heads: BTreeMap::new(),
            owners: BTreeMap::new(),
            has_evicted: false,
        }
    }

    /// Returns the events that could be placed: none while this one is held back, and later several.
    pub fn record(&mut self, at: Duration, event: Event) -> Vec<Observed> {
        if matches!(&event, Event::HttpRequest { method, .. } if method == "POST") {
            self.heads.extend(event.exchange().map(|exchange| (exchange, (at, event))));
            return Vec::new();
        }
        let head = event.exchange().and_then(|exchange| self.heads.remove(&exchange));
        let owner = match event.exchange().and_then(|exchange| self.owners.get(&exchange)) {
            Some(owner) => Some(*owner),
            None if self.transport == Transport::Http => {
                self.route_exchange(head.as_ref().map_or(&event, |(_, head)| head), &event)
            }
            None => self.route_on_connection(&event),
        };
        let events = head.into_iter().chain([(at, event)]);
        let Some(owner) = owner else {
            if self.transport != Transport::Http && self.held.len() < MAX_HELD {
                self.held.extend(events);
            }
            return Vec::new();
        };
        let events: Vec<_> = events.collect();
        let mut held = Vec::new();
        if let Some(watched) = self.conversations.get_mut(&owner) {
            for (_, event) in &events {
                watched.preview(event);
            }
            if !watched.is_probe() {
                held = std::mem::take(&mut self.held);
            }
        }
        held.into_iter().chain(events).filter_map(|(at, event)| self.deliver(owner, at, event)).collect()
    }

    /// The server ended the connection unasked, so what it has left open will never be answered.
    /// Any other end, such as a kill by the host, is a plain `Event::Closed`.
    pub fn server_quit(&mut self, at: Duration, reason: CloseReason) -> Vec<Observed> {
        let observed = self.record(at, Event::Closed { reason: reason.clone() });
        if let Some(closed) = observed.last()
            && let Some(watched) = self.conversations.get_mut(&closed.conversation)
        {
            watched.blame_open_requests(&closed.entry, &Lost::Closed(reason));
        }
        observed
    }

    pub fn conversation(&self, id: ConversationId) -> Option<&Conversation> {
        self.conversations.get(&id).map(WatchedConversation::conversation)
    }

    /// As in `Summary`.
    pub fn is_established(&self, id: ConversationId) -> bool {
        self.conversations.get(&id).is_some_and(WatchedConversation::is_established)
    }

    /// As in `Summary`.
    pub fn is_joined_late(&self, id: ConversationId) -> bool {
        self.conversations.get(&id).is_some_and(|watched| watched.is_joined_late)
    }

    /// What is known so far of each conversation, evicted ones aside.
    pub fn summaries(&mut self) -> Vec<Summary> {
        self.conversations.values_mut().map(WatchedConversation::summary).collect()
    }

    /// The conversations that were closed to keep memory bounded, since the last call.
    pub fn take_evicted(&mut self) -> Vec<Summary> {
        std::mem::take(&mut self.evicted)
    }

    fn deliver(&mut self, owner: ConversationId, at: Duration, event: Event) -> Option<Observed> {
        match &event {
            Event::ExchangeEnded { exchange, .. } => drop(self.owners.remove(exchange)),
            // The listening stream of HTTP+SSE outlasts a change of era.
            Event::HttpRequest { exchange, method, .. }
                if self.transport == Transport::Http || method == "POST" =>
            {
                self.owners.insert(*exchange, owner);
            }
            _ => {}
        }
        let (entry, messages) = self.conversations.get_mut(&owner)?.record(at, event);
        Some(Observed { conversation: owner, entry, messages })
    }

    fn begin(&mut self, opening: watched::FirstMessage) -> ConversationId {
        let id = self.conversations.last_key_value().map_or(0, |(last, _)| last + 1);
        let mut watched = WatchedConversation::new(id, opening, self.transport, &self.judged);
        watched.lacks_history |= self.has_evicted && watched.is_modern();
        if self.conversations.len() >= MAX_CONVERSATIONS {
            self.evict();
        }
        self.conversations.insert(id, watched);
        id
    }

    /// Closes a conversation whose session has ended, or else the one that has been idle longest.
    fn evict(&mut self) {
        let idle = self
            .conversations
            .values()
            .filter(|watched| !self.owners.values().any(|owner| *owner == watched.id));
        let chosen =
            idle.min_by_key(|watched| (!watched.is_deleted, watched.last_active)).map(|watched| watched.id);
        if let Some(mut watched) = chosen.and_then(|id| self.conversations.remove(&id)) {
            self.has_evicted |= watched.is_modern();
            self.evicted.push(watched.summary());
        }
    }
}

/// The message of a frame, or the first of its batch; null for any other event.
fn first_message(event: &Event) -> &Value {
    match event.json() {
        Value::Array(batch) => batch.first().unwrap_or_default(),
        message => message,
    }
}

fn is_response(message: &Value) -> bool {
    MessageKind::of(message).is_some_and(MessageKind::is_response)
}
