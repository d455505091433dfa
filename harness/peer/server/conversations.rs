//! The conversations of one scenario. A client may open several, in either era, and each has its judge.

use std::ops::{Index, IndexMut};

use serde_json::Value;
use tokio::time::Instant;

use super::input::PipeId;
use crate::{
    judge::{Entry, Event, Judge, Message, Seq, observer::opening_revision},
    spec::{
        Revision, Role, Transport, keys,
        wire::{CloseReason, Headers},
    },
};

const MAX_CONVERSATIONS: usize = 256;

pub type ConversationId = usize;

pub struct ServedConversation {
    pub judge: Judge,
    pub pipe: Option<PipeId>,
    /// The HTTP session's id.
    pub session: Option<String>,
    /// Sessions that the server has ended.
    pub expired: Vec<String>,
    pub has_pinged: bool,
}

impl ServedConversation {
    pub fn revision(&self) -> Revision {
        self.judge.conversation().revision
    }
}

pub struct Conversations {
    pub all: Vec<ServedConversation>,
    pub began: Instant,
    /// When the client first connected, and when either side last did something.
    pub activity: Option<(Instant, Instant)>,
    /// The revision that the client was told to speak.
    revision: Revision,
    transport: Transport,
    latest: Option<ConversationId>,
}

impl Index<ConversationId> for Conversations {
    type Output = ServedConversation;

    fn index(&self, id: ConversationId) -> &ServedConversation {
        &self.all[id]
    }
}

impl IndexMut<ConversationId> for Conversations {
    fn index_mut(&mut self, id: ConversationId) -> &mut ServedConversation {
        &mut self.all[id]
    }
}

impl Conversations {
    pub fn new(revision: Revision, transport: Transport) -> Self {
        Self { all: Vec::new(), began: Instant::now(), activity: None, revision, transport, latest: None }
    }

    pub fn touch(&mut self) {
        let now = Instant::now();
        self.activity.get_or_insert((now, now)).1 = now;
    }

    pub fn record(&mut self, id: ConversationId, event: Event) -> (Entry, Vec<Message>) {
        self.touch();
        self.all[id].judge.record(self.began.elapsed(), event)
    }

    /// An entry for something that belongs to no transcript.
    pub fn remark(&self, text: &str) -> Entry {
        Entry::new(Seq::MAX, self.began.elapsed(), Event::Closed { reason: CloseReason::other(text) })
    }

    /// The revision that a request would be served in, if it shows that.
    pub fn revision_asked_by(&self, message: &Value, headers: &Headers) -> Option<Revision> {
        let asked = opening_revision(message, headers);
        (message["method"] == "initialize" || asked.is_modern()).then(|| asked.min(self.revision))
    }

    /// The conversation that `message` belongs to. A client that gets its headers or its `_meta`
    /// wrong is still placed where it meant to be, so that the fault is judged as what it is.
    pub fn place(&mut self, message: &Value, headers: &Headers, pipe: Option<PipeId>) -> ConversationId {
        let message = message.get(0).unwrap_or(message);
        let newest = |is_wanted: &dyn Fn(&ServedConversation) -> bool| {
            self.all.iter().rposition(|conversation| conversation.pipe == pipe && is_wanted(conversation))
        };
        let legacy = self.revision.min(Revision::NEWEST_LEGACY);
        let session = headers.get(keys::SESSION_HEADER);
        let in_session = newest(&|conversation| {
            conversation.session.iter().chain(&conversation.expired).any(|id| Some(id.as_str()) == session)
        });
        let named = headers.get(keys::VERSION_HEADER).and_then(|text| text.parse::<Revision>().ok());
        let meta = &message["params"]["_meta"];
        let latest =
            self.latest.filter(|latest| self.all[*latest].pipe == pipe).or_else(|| newest(&|_| true));
        let is_in_legacy = latest.is_some_and(|latest| !self.all[latest].revision().is_modern());
        let opening = opening_revision(message, headers);
        let is_modern = opening.is_modern() || !is_in_legacy && meta.get(keys::CLIENT_CAPABILITIES).is_some();

        let (found, revision) = if message["method"] == "initialize" {
            // What follows the end of a session, or came too early, is judged together with it.
            let is_unopened = |conversation: &ServedConversation| {
                let has_expired = conversation.session.is_none() && !conversation.expired.is_empty();
                !conversation.revision().is_modern()
                    && (has_expired || conversation.judge.conversation().capabilities(Role::Client).is_none())
            };
            (newest(&is_unopened), opening.min(legacy))
        } else if in_session.is_some() {
            (in_session, legacy)
        } else if is_modern {
            (newest(&|conversation| conversation.revision().is_modern()), Revision::NEWEST)
        } else {
            (latest, named.unwrap_or(self.revision))
        };
        let found = found.or((self.all.len() == MAX_CONVERSATIONS).then_some(MAX_CONVERSATIONS - 1));
        *self.latest.insert(found.unwrap_or_else(|| {
            let judge = Judge::new(revision, self.transport, &[Role::Client]);
            self.all.push(ServedConversation {
                judge,
                pipe,
                session: None,
                expired: Vec::new(),
                has_pinged: false,
            });
            self.all.len() - 1
        }))
    }
}
