//! What the servers that we started use and hold, with their descendants.

use std::{
    collections::HashMap,
    iter::successors,
    time::{Duration, Instant},
};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

use super::stats::Work;
use crate::{
    os,
    report::bench::{Usage, leaks, rounded},
};

/// No chain of parents is followed further, since ids that were reused could form a ring.
const MAX_GENERATIONS: usize = 64;
/// The least time between two readings. CPU time is counted in steps of 10 ms, so less would show mostly rounding.
pub const PERIOD: Duration = Duration::from_millis(500);
const MEBIBYTE: f64 = (1 << 20) as f64;

pub struct Meter {
    /// `None` where processes cannot be inspected.
    system: Option<System>,
    roots: Vec<Pid>,
    /// The last reading: when, and each process's CPU time in milliseconds.
    last: (Instant, HashMap<Pid, u64>),
}

impl Meter {
    pub fn new(process_ids: impl Iterator<Item = u32>) -> Self {
        let mut roots: Vec<Pid> = process_ids.map(Pid::from_u32).collect();
        roots.sort();
        roots.dedup();
        let mut meter = Self { system: System::new().ok(), roots, last: (Instant::now(), HashMap::new()) };
        meter.read(0.0, Work::default());
        meter
    }

    /// What is held now, and the CPU time since the last call. `None` when no such process is alive.
    pub fn read(&mut self, at_s: f64, work: Work) -> Option<Usage> {
        let system = self.system.as_mut().filter(|_| !self.roots.is_empty())?;
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let is_ours = |id: Pid| {
            let mut ancestors = successors(Some(id), |id| parent_of(system, *id)).take(MAX_GENERATIONS);
            ancestors.any(|id| self.roots.contains(&id))
        };
        // One that has exited has no memory. It is the server's to reap only while the server is its parent.
        let is_orphan = |process: &Process| {
            let group = os::process_group(process.pid().as_u32()).map(Pid::from_u32);
            process.memory() > 0 && group.is_some_and(|group| self.roots.contains(&group))
        };
        let ours: Vec<&Process> =
            system.processes().values().filter(|it| is_ours(it.pid()) || is_orphan(it)).collect();
        let living: Vec<&Process> = ours.iter().copied().filter(|process| process.memory() > 0).collect();
        let times: HashMap<_, _> =
            living.iter().map(|process| (process.pid(), process.accumulated_cpu_time())).collect();
        let (then, before) = std::mem::replace(&mut self.last, (Instant::now(), times.clone()));
        if living.is_empty() {
            return None;
        }
        let used: u64 =
            times.iter().map(|(id, time)| time.saturating_sub(*before.get(id).unwrap_or(&0))).sum();
        let ids: Vec<u32> = living.iter().map(|process| process.pid().as_u32()).collect();
        let open_files = living.iter().filter_map(|process| os::open_file_count(process));
        Some(Usage {
            at_s: rounded(at_s),
            cpu_percent: (used as f64 / 10.0 / then.elapsed().max(PERIOD / 10).as_secs_f64()).round(),
            memory_mib: rounded(living.iter().map(|process| process.memory()).sum::<u64>() as f64 / MEBIBYTE),
            open_files: open_files.reduce(|sum, count| sum + count).map(|sum| sum as u64),
            threads: os::thread_count(&ids).map(|count| count as u64),
            child_processes: Some(
                ours.iter().filter(|process| !self.roots.contains(&process.pid())).count() as u64
            ),
            work: work.ended,
            most_at_once: work.most_at_once,
        })
    }

    /// Whether the server has taken most of this machine's memory, so that more load could bring it down.
    pub fn is_exhausting(&mut self, usage: &Usage) -> bool {
        let Some(system) = &mut self.system else { return false };
        system.refresh_memory();
        let (total, available) = (system.total_memory() as f64, system.available_memory() as f64);
        available < total * 0.1 && usage.memory_mib * MEBIBYTE > total * 0.25
    }

    /// Watches the idle server until it has given back what grew, or has had its time to. `at_s` is now.
    pub async fn after_load(&mut self, readings: &[Usage], at_s: f64, work: Work) -> Option<Usage> {
        let began = Instant::now();
        loop {
            let usage = self.read(at_s + began.elapsed().as_secs_f64(), work)?;
            if began.elapsed() >= leaks::patience(&leaks::judge(readings, Some(&usage))) {
                return Some(usage);
            }
            tokio::time::sleep(PERIOD).await;
        }
    }
}

/// On Windows an orphan still names its parent, whose id a younger process may have now.
fn parent_of(system: &System, id: Pid) -> Option<Pid> {
    let child = system.process(id)?;
    let parent = system.process(child.parent()?)?;
    (cfg!(unix) || parent.start_time() <= child.start_time()).then(|| parent.pid())
}
