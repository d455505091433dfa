//! Copies of one server may share a store, which each loads as it starts and saves as it stops. So
//! any number may start at once, but one stops only while no other is starting or stopping.

use tokio::sync::watch;

#[derive(Default)]
struct Activity {
    starting: usize,
    is_stopping: bool,
}

/// Not a `RwLock`, whose fairness would put each start behind a stop that is only waiting, and so
/// have slow servers start one by one.
#[derive(Default)]
pub(super) struct Turns(watch::Sender<Activity>);

/// The turn ends when this is dropped.
pub(super) struct Turn {
    activity: watch::Sender<Activity>,
    end: fn(&mut Activity),
}

impl Turns {
    pub async fn start(&self) -> Turn {
        self.wait_to(|activity| {
            if activity.is_stopping {
                return false;
            }
            activity.starting += 1;
            true
        })
        .await;
        Turn { activity: self.0.clone(), end: |activity| activity.starting -= 1 }
    }

    pub async fn stop(&self) -> Turn {
        self.wait_to(|activity| {
            if activity.is_stopping || activity.starting > 0 {
                return false;
            }
            activity.is_stopping = true;
            true
        })
        .await;
        Turn { activity: self.0.clone(), end: |activity| activity.is_stopping = false }
    }

    /// Tries `begin` after each change, until it succeeds.
    async fn wait_to(&self, begin: fn(&mut Activity) -> bool) {
        let mut changes = self.0.subscribe();
        while !self.0.send_if_modified(begin) {
            changes.changed().await.expect("we hold a sender");
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.activity.send_modify(self.end);
    }
}
