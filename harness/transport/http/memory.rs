//! Each message has a size limit, but many connections may be reading one at once. This bounds the sum.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::{Semaphore, SemaphorePermit};

/// Past this, unfinished messages are read one at a time, and the others wait in their sockets.
const SHARED_BYTES: usize = 96 << 20;
/// A message of up to this size is read in any case.
const FREE_BYTES: usize = 64 << 10;

static BUDGET: MemoryBudget = MemoryBudget::new();

struct MemoryBudget {
    held: AtomicUsize,
    overdraft: Semaphore,
}

impl MemoryBudget {
    const fn new() -> Self {
        Self { held: AtomicUsize::new(0), overdraft: Semaphore::const_new(1) }
    }
}

/// The memory of one message, from its first byte until this is dropped.
pub struct MemoryPermit {
    budget: &'static MemoryBudget,
    bytes: usize,
    overdraft: Option<SemaphorePermit<'static>>,
}

impl Default for MemoryPermit {
    fn default() -> Self {
        Self { budget: &BUDGET, bytes: 0, overdraft: None }
    }
}

impl MemoryPermit {
    pub fn add(&mut self, bytes: usize) {
        let before = self.charged();
        self.bytes += bytes;
        if self.charged() > before {
            self.budget.held.fetch_add(self.charged() - before, Relaxed);
        }
    }

    fn charged(&self) -> usize {
        self.bytes.saturating_sub(FREE_BYTES)
    }

    /// Waits until more of the message may be read. Cancel-safe.
    pub async fn room(&mut self) {
        if self.charged() > 0 && self.overdraft.is_none() && self.budget.held.load(Relaxed) > SHARED_BYTES {
            self.overdraft = self.budget.overdraft.acquire().await.ok();
        }
    }
}

impl Drop for MemoryPermit {
    fn drop(&mut self) {
        if self.charged() > 0 {
            self.budget.held.fetch_sub(self.charged(), Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn past_the_shared_bytes_large_messages_take_turns() {
        static OWN: MemoryBudget = MemoryBudget::new();
        let permit = |bytes| {
            let mut permit = MemoryPermit { budget: &OWN, bytes: 0, overdraft: None };
            permit.add(bytes);
            permit
        };
        let may_read = |permit: &mut MemoryPermit| permit.room().now_or_never().is_some();
        let (mut first, mut second) = (permit(SHARED_BYTES / 2), permit(SHARED_BYTES / 2));
        assert!(may_read(&mut first) && may_read(&mut second));

        first.add(1 << 20);
        assert!(may_read(&mut first) && !may_read(&mut second) && may_read(&mut permit(FREE_BYTES)));
        drop(first);
        assert!(may_read(&mut second));
    }
}
