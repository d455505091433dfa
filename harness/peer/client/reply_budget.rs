//! Responses are kept until their case ends, so the cases that run at once share a bound on them.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use crate::judge::{Frame, frame::Unreadable};

/// A low `--max-message` does not lower the bound.
const LEAST_MESSAGE_LIMIT: usize = 64 << 20;
/// In messages of the largest size.
const MESSAGES: usize = 3;

/// The memory that all peers of one target hold.
#[derive(Clone, Default)]
pub struct ReplyBudget(Arc<AtomicUsize>);

/// One case's part of it.
#[derive(Default)]
pub(super) struct Share {
    reply_budget: Option<ReplyBudget>,
    bytes: usize,
}

impl Share {
    /// Counts a response or, once the budget is spent, leaves a large one unread.
    pub fn admit(&mut self, frame: &mut Frame, reply_budget: &ReplyBudget, max_message: usize) {
        if !frame.json.as_ref().is_ok_and(|message| message.get("method").is_none()) {
            return;
        }
        let (held, weight) =
            (&self.reply_budget.get_or_insert_with(|| reply_budget.clone()).0, frame.weight());
        if frame.is_large() && (held.load(Relaxed) + weight) / MESSAGES > max_message.max(LEAST_MESSAGE_LIMIT)
        {
            frame.json = Err(Unreadable::TooMuch);
            return;
        }
        held.fetch_add(weight, Relaxed);
        self.bytes += weight;
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if let Some(reply_budget) = &self.reply_budget {
            reply_budget.0.fetch_sub(self.bytes, Relaxed);
        }
    }
}
