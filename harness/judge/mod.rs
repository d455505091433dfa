//! The judge reads a transcript as it is written, and gathers evidence for and against requirements.

mod conversation;
mod event;
mod evidence;
pub mod frame;
mod ledger;
mod message;
pub mod monitors;
pub mod observer;
mod tasks;
mod transcript;
mod truncation;
pub mod unanswered;

use std::time::Duration;

pub use conversation::{Conversation, Exchange};
pub use event::{Event, Seq};
pub use evidence::{Evidence, Verdicts, Violated, Violation, stable_path};
pub use frame::Frame;
pub use message::{Form, Message, MessageKind, ResponseLink, Sent, id_text};
pub use tasks::Task;
pub use transcript::{Entry, Transcript};

use crate::spec::{Revision, Role, Transport};
use monitors::Monitor;

pub struct Judge {
    transcript: Transcript,
    conversation: Conversation,
    monitors: Vec<Box<dyn Monitor>>,
    verdicts: Verdicts,
}

impl Judge {
    /// Judges the `judged` sides by `revision`, or by the one that a handshake goes on to agree.
    pub fn new(revision: Revision, transport: Transport, judged: &[Role]) -> Self {
        let mut monitors = monitors::all();
        if judged.contains(&Role::Client) {
            monitors.extend(monitors::client::all());
        }
        Self {
            transcript: Transcript::default(),
            conversation: Conversation::new(revision, transport),
            monitors,
            verdicts: Verdicts::new(revision, transport, judged),
        }
    }

    /// Adds an event that happened `at` a time since the conversation began. Returns its entry, and
    /// the messages in it, each linked to what it answers.
    pub fn record(&mut self, at: Duration, mut event: Event) -> (Entry, Vec<Message>) {
        truncation::drop_unread_bulk(&mut event);
        let entry = self.transcript.push(at, event);
        let messages = self.conversation.read(&entry);
        let revision = self.conversation.revision;

        self.verdicts.focus(revision, entry.event.actor(), self.conversation.context_of(&entry));
        for monitor in &mut self.monitors {
            monitor.event(&entry, &self.conversation, &mut self.verdicts);
        }
        for message in &messages {
            self.verdicts.focus(revision, message.from, self.conversation.context_of_message(message));
            for monitor in &mut self.monitors {
                monitor.message(message, &self.conversation, &mut self.verdicts);
            }
        }
        (entry, messages)
    }

    /// Takes tool definitions that were listed in another conversation.
    pub fn learn_tools(&mut self, tools: &[serde_json::Value]) {
        self.conversation.learn_tools(tools);
    }

    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    /// The finding on a reply that was sent and could not be read, if there is one in the evidence.
    pub fn unreadable_reply(&self) -> Option<&Violation> {
        self.verdicts.violations().find(|violation| violation.is_unreadable_reply())
    }

    /// The evidence gathered since the last call.
    pub fn take_evidence(&mut self) -> Evidence {
        self.verdicts.take()
    }
}
