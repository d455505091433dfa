//! What happened in one conversation, in order, within a bounded amount of memory.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use super::{Event, Seq, truncation::Truncated};

const MAX_ENTRIES: usize = 2_000;
const MAX_BYTES: usize = 8 << 20;

/// Cheap to clone, so evidence keeps its entries after the transcript has dropped them.
#[derive(Clone, Debug)]
pub struct Entry {
    pub seq: Seq,
    pub at: Duration,
    pub event: Arc<Event>,
    truncated: Option<Arc<Truncated>>,
}

impl Entry {
    pub fn new(seq: Seq, at: Duration, event: Event) -> Self {
        Self { seq, at, truncated: Truncated::of(&event).map(Arc::new), event: Arc::new(event) }
    }

    /// The entry without the bulk of a large frame, for what is kept only to be looked up or cited.
    pub(super) fn truncated(&self) -> Self {
        self.with(self.truncated.as_ref().map_or(&self.event, |short| &short.for_lookup))
    }

    /// The entry without that bulk, but with any member that a finding may point at.
    pub fn for_evidence(&self) -> Self {
        self.with(self.truncated.as_ref().map_or(&self.event, |short| &short.for_evidence))
    }

    fn with(&self, event: &Arc<Event>) -> Self {
        Self { event: event.clone(), truncated: None, ..*self }
    }
}

#[derive(Default)]
pub struct Transcript {
    entries: VecDeque<Entry>,
    bytes: usize,
    dropped: u64,
}

impl Transcript {
    pub(super) fn push(&mut self, at: Duration, event: Event) -> Entry {
        while self.entries.len() >= MAX_ENTRIES || self.bytes > MAX_BYTES {
            let Some(oldest) = self.entries.pop_front() else { break };
            self.bytes -= oldest.event.size();
            self.dropped += 1;
        }
        let entry = Entry::new(self.next_seq(), at, event);
        let kept = entry.truncated();
        self.bytes += kept.event.size();
        self.entries.push_back(kept);
        entry
    }

    pub fn next_seq(&self) -> Seq {
        self.dropped + self.entries.len() as u64
    }

    /// The entries from `seq` on that are still held.
    pub fn since(&self, seq: Seq) -> impl Iterator<Item = &Entry> {
        self.entries.iter().skip(seq.saturating_sub(self.dropped) as usize)
    }
}
