//! Limits the connections that are open at once, down to one for a server that cannot run twice.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU32, Ordering},
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub type Slot = OwnedSemaphorePermit;

pub struct Slots {
    free: Arc<Semaphore>,
    total: AtomicU32,
    has_turned_serial: AtomicBool,
}

impl Slots {
    pub fn new(jobs: usize) -> Self {
        let total = jobs.clamp(1, 1_024) as u32;
        Self {
            free: Arc::new(Semaphore::new(total as usize)),
            total: AtomicU32::new(total),
            has_turned_serial: AtomicBool::new(false),
        }
    }

    pub fn total(&self) -> usize {
        self.total.load(Ordering::Relaxed) as usize
    }

    /// Call it while no slot is taken.
    pub fn widen(&self, jobs: usize) {
        self.free.add_permits(jobs - self.total());
        self.total.store(jobs as u32, Ordering::Relaxed);
    }

    pub fn is_serial(&self) -> bool {
        self.total() == 1 || self.has_turned_serial()
    }

    pub fn has_turned_serial(&self) -> bool {
        self.has_turned_serial.load(Ordering::Relaxed)
    }

    pub fn turn_serial(&self) {
        self.has_turned_serial.store(true, Ordering::Relaxed);
    }

    pub async fn take(&self) -> Slot {
        self.take_many(if self.is_serial() { self.total() } else { 1 }).await
    }

    /// Waits until no other connection is open, and keeps it so.
    pub async fn take_all(&self) -> Slot {
        self.take_many(self.total()).await
    }

    async fn take_many(&self, count: usize) -> Slot {
        self.free.clone().acquire_many_owned(count as u32).await.expect("the semaphore is never closed")
    }
}
