//! The CPU time and memory of the servers that we started, and of their descendants.

use std::{collections::HashMap, iter::successors, time::Instant};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::report::bench::{Usage, rounded};

/// No chain of parents is followed further, since ids that were reused could form a ring.
const MAX_GENERATIONS: usize = 64;

pub struct Meter {
    /// `None` where processes cannot be inspected.
    system: Option<System>,
    roots: Vec<Pid>,
    /// The last reading: when, and each process's CPU time in milliseconds.
    last: Option<(Instant, HashMap<Pid, u64>)>,
}

impl Meter {
    pub fn new(process_ids: impl Iterator<Item = u32>) -> Self {
        Self { system: System::new().ok(), roots: process_ids.map(Pid::from_u32).collect(), last: None }
    }

    /// The use since the last call; `None` the first time, and when no such process is alive.
    pub fn read(&mut self, at_s: f64) -> Option<Usage> {
        if self.roots.is_empty() {
            return None;
        }
        let system = self.system.as_mut()?;
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let is_ours = |id: Pid| {
            let ancestors = successors(Some(id), |id| system.process(*id)?.parent());
            ancestors.take(MAX_GENERATIONS).any(|id| self.roots.contains(&id))
        };
        // One that has exited, and is not yet reaped, has no memory.
        let ours: Vec<_> = system
            .processes()
            .values()
            .filter(|process| process.memory() > 0 && is_ours(process.pid()))
            .collect();
        let times: HashMap<_, _> =
            ours.iter().map(|process| (process.pid(), process.accumulated_cpu_time())).collect();
        let (then, before) = self.last.replace((Instant::now(), times.clone()))?;
        if ours.is_empty() {
            return None;
        }
        let used: u64 =
            times.iter().map(|(id, time)| time.saturating_sub(*before.get(id).unwrap_or(&0))).sum();
        Some(Usage {
            at_s: rounded(at_s),
            cpu_percent: (used as f64 / 10.0 / then.elapsed().as_secs_f64()).round(),
            memory_mib: rounded(
                ours.iter().map(|process| process.memory()).sum::<u64>() as f64 / f64::from(1 << 20),
            ),
        })
    }
}
