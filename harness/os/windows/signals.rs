//! Console events, which are the nearest thing to signals.

use futures_util::{Stream, StreamExt, stream};
use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, GenerateConsoleCtrlEvent, GetConsoleProcessList,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// Ctrl-C, Ctrl-Break or the closing of the console. It has reached all of our own process group.
    Interrupt,
    Terminate,
    Kill,
}

pub const INTERRUPT: Signal = Signal::Interrupt;
pub const TERMINATE: Signal = Signal::Terminate;
pub const KILL: Signal = Signal::Kill;

/// Ctrl-C, Ctrl-Break and the closing of the console.
pub fn interrupts() -> impl Stream<Item = Signal> + Unpin {
    let caught = [
        ctrl_c().map(|mut events| stream::poll_fn(move |context| events.poll_recv(context)).boxed()),
        ctrl_break().map(|mut events| stream::poll_fn(move |context| events.poll_recv(context)).boxed()),
        ctrl_close().map(|mut events| stream::poll_fn(move |context| events.poll_recv(context)).boxed()),
    ];
    stream::select_all(caught.into_iter().flatten()).map(|()| Signal::Interrupt)
}

/// None ever comes: a process that is terminated gets no notice.
pub fn terminations() -> impl Stream<Item = Signal> + Unpin {
    stream::pending()
}

/// The signals that a program in a server's place passes on to it.
pub fn signals_to_forward() -> impl Stream<Item = Signal> + Unpin {
    interrupts()
}

/// The processes that share our console, among them this one. It is empty if we have none.
pub(super) fn console_processes() -> Vec<u32> {
    let mut ids = vec![0; 16];
    loop {
        // SAFETY: the call writes at most as many ids as it is told that there is room for.
        let count = unsafe { GetConsoleProcessList(ids.as_mut_ptr(), ids.len() as u32) } as usize;
        let fits = count <= ids.len();
        ids.resize(count, 0);
        if fits {
            return ids;
        }
    }
}

/// Sends Ctrl-Break to the group that `leader` began. Returns whether it could.
pub(super) fn send_break(leader: u32) -> bool {
    // For an id that the console does not know, the event may go to everybody, the user's shell included.
    // SAFETY: the call takes no pointer.
    console_processes().contains(&leader)
        && unsafe { GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, leader) != 0 }
}
