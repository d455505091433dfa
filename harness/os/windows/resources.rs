//! What processes use, and the limits on it.

use std::{
    io,
    os::windows::io::{AsRawHandle, HandleOrInvalid, OwnedHandle},
    time::Duration,
};

use windows_sys::Win32::{
    Foundation::{
        ERROR_COMMITMENT_LIMIT, ERROR_NO_SYSTEM_RESOURCES, ERROR_NOT_ENOUGH_MEMORY, ERROR_OUTOFMEMORY,
        ERROR_TOO_MANY_OPEN_FILES, FILETIME,
    },
    Media::timeBeginPeriod,
    Networking::WinSock::{WSAEMFILE, WSAENOBUFS},
    System::{
        Diagnostics::ToolHelp::{
            CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
        },
        Threading::{GetCurrentThread, GetThreadTimes},
    },
};

use crate::os::Shortage;

/// Asks for timers of 1 ms. The usual 16 ms would send requests late, and count in their latency.
/// There is no limit on open files to raise.
pub fn prepare_for_load(_open_files: u64) {
    // SAFETY: the call takes no pointer, and its effect ends with the process.
    unsafe { timeBeginPeriod(1) };
}

pub fn thread_cpu_time() -> Duration {
    let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: each pointer is to a structure of its own. If the call fails, they stay zero.
    unsafe { GetThreadTimes(GetCurrentThread(), &mut created, &mut exited, &mut kernel, &mut user) };
    let ticks = |time: FILETIME| (u64::from(time.dwHighDateTime) << 32) + u64::from(time.dwLowDateTime);
    Duration::from_nanos((ticks(kernel) + ticks(user)) * 100)
}

/// Never known. Windows counts only handles, and every lock or event is one too.
pub fn open_file_count(_: &sysinfo::Process) -> Option<usize> {
    None
}

/// Of all these processes together.
pub fn thread_count(processes: &[u32]) -> Option<usize> {
    threads_of(processes).ok().map(|threads| threads.len())
}

/// It takes a list of every thread on the machine, so one call should cover all processes.
pub(super) fn threads_of(processes: &[u32]) -> io::Result<Vec<u32>> {
    // SAFETY: the new handle is ours alone.
    let snapshot =
        unsafe { HandleOrInvalid::from_raw_handle(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)) };
    let snapshot = OwnedHandle::try_from(snapshot).map_err(|_| io::Error::last_os_error())?;
    let mut thread = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..THREADENTRY32::default() };
    let mut ids = Vec::new();
    // SAFETY: the handle is open, and the entry holds its own size.
    let mut found = unsafe { Thread32First(snapshot.as_raw_handle(), &mut thread) };
    while found != 0 {
        if processes.contains(&thread.th32OwnerProcessID) {
            ids.push(thread.th32ThreadID);
        }
        // SAFETY: as above.
        found = unsafe { Thread32Next(snapshot.as_raw_handle(), &mut thread) };
    }
    Ok(ids)
}

impl Shortage {
    /// The shortage that explains why a process, a thread or a socket could not be made.
    pub fn behind(error: &io::Error) -> Option<Self> {
        let code = error.raw_os_error()?;
        match (code, code.cast_unsigned()) {
            (WSAEMFILE, _) | (_, ERROR_TOO_MANY_OPEN_FILES) => Some(Self::Files),
            (WSAENOBUFS, _) => Some(Self::Ports),
            (
                _,
                ERROR_NOT_ENOUGH_MEMORY
                | ERROR_OUTOFMEMORY
                | ERROR_COMMITMENT_LIMIT
                | ERROR_NO_SYSTEM_RESOURCES,
            ) => Some(Self::Memory),
            _ => None,
        }
    }
}
