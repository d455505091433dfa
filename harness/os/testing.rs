//! For tests that wait on processes.

use std::time::Duration;

/// Reached only when a test fails.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub async fn eventually(mut holds: impl FnMut() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.expect("it never came to hold");
}

/// A zombie has ended too: nothing may be there to reap an orphan.
#[cfg(unix)]
pub fn has_ended(id: &str) -> bool {
    use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

    let (id, mut system) = (Pid::from_u32(id.trim().parse().unwrap()), System::new().unwrap());
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), true, ProcessRefreshKind::nothing());
    system.process(id).is_none_or(|process| process.status() == ProcessStatus::Zombie)
}
