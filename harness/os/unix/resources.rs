//! What processes use, and the limits on it.

use std::{io, time::Duration};

use nix::{
    errno::Errno,
    sys::resource::{Resource, getrlimit, setrlimit},
    time::{ClockId, clock_gettime},
};

use crate::os::Shortage;

/// Raises our limit on open files to `open_files`, or as far as the system lets us.
pub fn prepare_for_load(open_files: u64) {
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else { return };
    // macOS calls its hard limit infinite, and still refuses a high one.
    let mut wanted = hard.min(open_files);
    while wanted > soft && setrlimit(Resource::RLIMIT_NOFILE, wanted, hard).is_err() {
        wanted /= 2;
    }
}

pub fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from).unwrap_or_default()
}

pub fn open_file_count(process: &sysinfo::Process) -> Option<usize> {
    process.open_files()
}

/// Of all these processes together.
pub fn thread_count(processes: &[u32]) -> Option<usize> {
    processes.iter().filter_map(|id| threads_of(*id)).reduce(|sum, count| sum + count)
}

#[cfg(not(target_os = "macos"))]
fn threads_of(process: u32) -> Option<usize> {
    Some(std::fs::read_dir(format!("/proc/{process}/task")).ok()?.count())
}

#[cfg(target_os = "macos")]
fn threads_of(process: u32) -> Option<usize> {
    use nix::libc::{PROC_PIDTASKINFO, proc_pidinfo, proc_taskinfo};

    let (id, size) = (process.cast_signed(), size_of::<proc_taskinfo>() as i32);
    // SAFETY: the structure holds only numbers, and the call writes at most `size` bytes to it.
    let (written, task) = unsafe {
        let mut task: proc_taskinfo = std::mem::zeroed();
        (proc_pidinfo(id, PROC_PIDTASKINFO, 0, (&raw mut task).cast(), size), task)
    };
    (written == size).then_some(task.pti_threadnum as usize)
}

impl Shortage {
    /// The shortage that explains why a process, a thread or a socket could not be made.
    pub fn behind(error: &io::Error) -> Option<Self> {
        match Errno::from_raw(error.raw_os_error()?) {
            Errno::EMFILE | Errno::ENFILE => Some(Self::Files),
            Errno::EAGAIN => Some(Self::Processes),
            Errno::ENOMEM | Errno::ENOBUFS => Some(Self::Memory),
            _ => None,
        }
    }
}
