//! Job objects, which hold a process with all of its descendants.
//! <https://learn.microsoft.com/windows/win32/procthread/job-objects>

use std::{
    io,
    os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle, RawHandle},
    ptr,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::process::{Child, Command};
use windows_sys::Win32::System::{
    JobObjects::{
        AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
        JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
        JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation,
        QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
    },
    Threading::{
        CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, CREATE_SUSPENDED, OpenThread, ResumeThread,
        THREAD_SUSPEND_RESUME,
    },
};

use super::{
    Signal, check,
    exit::FORCED,
    resources::threads_of,
    signals::{console_processes, send_break},
};
use crate::os::lock;

/// No more of a job's processes are listed.
const MAX_MEMBERS: usize = 4_096;

/// The job of each process that has yet to be stopped, by that process's id.
static GROUPS: Mutex<Vec<(u32, Arc<Job>)>> = Mutex::new(Vec::new());

struct Job(OwnedHandle);

impl Job {
    fn new(limit_flags: u32) -> io::Result<Self> {
        // SAFETY: both arguments are optional, and the new handle is ours alone.
        let handle = unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(ptr::null(), ptr::null())) };
        let job = Self(handle.try_into().map_err(|_| io::Error::last_os_error())?);
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = limit_flags;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: `limits` is the structure of that class.
        check(unsafe { SetInformationJobObject(job.handle(), class, (&raw const limits).cast(), size) })?;
        Ok(job)
    }

    fn handle(&self) -> RawHandle {
        self.0.as_raw_handle()
    }

    fn add(&self, child: &Child) -> io::Result<()> {
        let process = child.raw_handle().expect("nothing has waited for it yet");
        // SAFETY: both handles are open.
        check(unsafe { AssignProcessToJobObject(self.handle(), process) })
    }

    fn members(&self) -> Vec<u32> {
        /// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room for the ids.
        #[repr(C)]
        struct List {
            assigned: u32,
            listed: u32,
            ids: [usize; MAX_MEMBERS],
        }
        let mut list = List { assigned: 0, listed: 0, ids: [0; MAX_MEMBERS] };
        let (class, size) = (JobObjectBasicProcessIdList, size_of_val(&list) as u32);
        // SAFETY: the call writes at most `size` bytes. It fails for a longer list, and still gives its start.
        unsafe {
            QueryInformationJobObject(self.handle(), class, (&raw mut list).cast(), size, ptr::null_mut())
        };
        list.ids.iter().take(list.listed as usize).map(|id| *id as u32).collect()
    }

    fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.handle(), FORCED.cast_unsigned()) };
    }
}

/// What a signal is sent to: a process that we started, with its descendants.
pub struct SignalTarget {
    id: u32,
    job: Arc<Job>,
    /// It has a process group of its own, which the user's Ctrl-C does not reach.
    is_group: bool,
}

impl SignalTarget {
    /// Ctrl-Break is the only request to end that a group can be sent. Where it cannot, the job is killed.
    pub fn signal(&self, signal: Signal) {
        let was_asked = match signal {
            Signal::Interrupt if !self.is_group => true,
            Signal::Interrupt | Signal::Terminate => self.is_group && send_break(self.id),
            Signal::Kill => false,
        };
        if !was_asked {
            self.job.kill();
        }
    }

    /// Whether it is a group in which a process still runs.
    pub fn has_members(&self) -> bool {
        self.is_group && !self.members().is_empty()
    }

    /// The ids of its running processes.
    pub fn members(&self) -> Vec<u32> {
        self.job.members()
    }
}

/// The process that we started, and from which `process` descends. An orphan stays in its job.
pub fn process_group(process: u32) -> Option<u32> {
    lock(&GROUPS).iter().find(|(_, job)| job.members().contains(&process)).map(|(leader, _)| *leader)
}

/// Does nothing, since a process cannot leave its job.
pub fn leave_process_group() {}

/// The job around all the others. The system kills what is in it when our handle closes, however we end.
pub struct Watchdog(Job);

impl Watchdog {
    /// The waits are for Unix: here nothing of ours is left that could wait.
    pub fn start(_before_term: Duration, _before_kill: Duration) -> io::Result<Self> {
        // A crash must end the process, and not leave it waiting behind a dialog.
        Job::new(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION).map(Self)
    }

    /// Starts a process that will not outlive us.
    pub fn spawn(&self, mut command: Command, in_new_group: bool) -> io::Result<(Child, SignalTarget)> {
        // A descendant that asks to break away is let out of this job, and stays in the watchdog's.
        let job = Arc::new(Job::new(JOB_OBJECT_LIMIT_BREAKAWAY_OK)?);
        // It must not start a child of its own before it is in the jobs.
        let mut flags = CREATE_SUSPENDED;
        if in_new_group {
            flags |= CREATE_NEW_PROCESS_GROUP;
        }
        if console_processes().is_empty() {
            flags |= CREATE_NO_WINDOW;
        }
        let mut child = command.creation_flags(flags).spawn()?;
        let id = child.id().expect("nothing has waited for it yet");
        if let Err(error) = self.0.add(&child).and_then(|()| job.add(&child)).and_then(|()| resume(id)) {
            let _ = child.start_kill();
            return Err(error);
        }
        lock(&GROUPS).push((id, job.clone()));
        Ok((child, SignalTarget { id, job, is_group: in_new_group }))
    }

    /// For a target that has ended, since its id may be used again.
    pub fn forget(&self, target: &SignalTarget) {
        lock(&GROUPS).retain(|(_, job)| !Arc::ptr_eq(job, &target.job));
    }

    /// The ids of all that still runs of what it started, within a group or not.
    pub fn descendants(&self) -> Vec<u32> {
        self.0.members()
    }

    /// Returns whether there were any. They have no group that could be asked to end, so they are killed.
    pub fn signal_descendants(&self, _: Signal) -> bool {
        let has_any = !self.descendants().is_empty();
        self.0.kill();
        has_any
    }

    pub async fn dismiss(self) {}
}

/// Lets a process run that was started suspended. The standard library does not give out its thread.
fn resume(process: u32) -> io::Result<()> {
    for id in threads_of(&[process])? {
        // SAFETY: the new handle is ours alone.
        let thread = unsafe { HandleOrNull::from_raw_handle(OpenThread(THREAD_SUSPEND_RESUME, 0, id)) };
        let thread = OwnedHandle::try_from(thread).map_err(|_| io::Error::last_os_error())?;
        // SAFETY: the handle is open.
        if unsafe { ResumeThread(thread.as_raw_handle()) } == u32::MAX {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}
