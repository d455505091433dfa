//! Streams between processes.

use std::{
    io::{self, PipeReader, PipeWriter},
    os::windows::io::{AsRawHandle, FromRawHandle, HandleOrNull, OwnedHandle},
    path::{Path, PathBuf},
    pin::Pin,
    ptr,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, ReadBuf},
    net::windows::named_pipe::{ClientOptions, NamedPipeClient, NamedPipeServer, ServerOptions},
    process::{Child, ChildStdin, ChildStdout},
    task::{JoinHandle, spawn_blocking},
};
use windows_sys::Win32::{
    Foundation::{ERROR_IO_PENDING, ERROR_PIPE_BUSY, HANDLE_FLAG_INHERIT, SetHandleInformation},
    Storage::FileSystem::ReadFile,
    System::{
        IO::{GetOverlappedResult, OVERLAPPED},
        Pipes::PeekNamedPipe,
        Threading::CreateEventW,
    },
};

use super::check;
use crate::os::log::OutputPipe;

pub(in crate::os) fn async_writer(pipe: PipeWriter) -> io::Result<ChildStdin> {
    ChildStdin::from_std(OwnedHandle::from(pipe).into())
}

pub(in crate::os) fn async_reader(pipe: PipeReader) -> io::Result<ChildStdout> {
    ChildStdout::from_std(OwnedHandle::from(pipe).into())
}

/// Those of a child's stderr and stdout that are piped.
pub(in crate::os) fn output_pipes(child: &mut Child) -> Vec<Box<dyn OutputPipe>> {
    let stderr = child.stderr.take().and_then(|pipe| pipe.into_owned_handle().ok());
    let stdout = child.stdout.take().and_then(|pipe| pipe.into_owned_handle().ok());
    let of_handle =
        |handle| Box::new(LogPipe { handle: Arc::new(handle), waiting: None }) as Box<dyn OutputPipe>;
    stderr.into_iter().chain(stdout).map(of_handle).collect()
}

/// Tokio reads a child's pipe on another thread, which may hold bytes that `read_waiting` cannot see.
/// Here that thread only waits, by reading no bytes.
struct LogPipe {
    handle: Arc<OwnedHandle>,
    waiting: Option<JoinHandle<io::Result<usize>>>,
}

impl LogPipe {
    /// Fails once the pipe has ended.
    fn read_now(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let (pipe, mut available) = (self.handle.as_raw_handle(), 0);
        // SAFETY: the handle is open, and the call writes only the count.
        check(unsafe {
            PeekNamedPipe(pipe, ptr::null_mut(), 0, ptr::null_mut(), &mut available, ptr::null_mut())
        })?;
        if available == 0 { Ok(0) } else { read(&self.handle, buffer) }
    }
}

impl OutputPipe for LogPipe {
    fn read_waiting(&self, buffer: &mut [u8]) -> usize {
        self.read_now(buffer).unwrap_or(0)
    }
}

impl AsyncRead for LogPipe {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        loop {
            if let Some(waiting) = &mut self.waiting {
                let waited = ready!(Pin::new(waiting).poll(context));
                self.waiting = None;
                waited??;
            }
            let length = self.read_now(buffer.initialize_unfilled())?;
            if length > 0 {
                buffer.advance(length);
                return Poll::Ready(Ok(()));
            }
            let handle = self.handle.clone();
            self.waiting = Some(spawn_blocking(move || read(&handle, &mut [])));
        }
    }
}

/// Blocks until there are bytes. It has an event of its own, so that other calls may use the pipe meanwhile.
fn read(pipe: &OwnedHandle, buffer: &mut [u8]) -> io::Result<usize> {
    // SAFETY: the pointers are optional, and the new handle is ours alone.
    let event = unsafe { HandleOrNull::from_raw_handle(CreateEventW(ptr::null(), 1, 0, ptr::null())) };
    let event = OwnedHandle::try_from(event).map_err(|_| io::Error::last_os_error())?;
    let mut overlapped = OVERLAPPED { hEvent: event.as_raw_handle(), ..OVERLAPPED::default() };
    let (pipe, room, mut length) = (pipe.as_raw_handle(), buffer.len() as u32, 0);
    // SAFETY: the buffer and `overlapped` outlive the read, whose end the second call waits for.
    unsafe {
        match check(ReadFile(pipe, buffer.as_mut_ptr(), room, ptr::null_mut(), &raw mut overlapped)) {
            Err(error) if error.raw_os_error() != Some(ERROR_IO_PENDING.cast_signed()) => return Err(error),
            _ => check(GetOverlappedResult(pipe, &raw const overlapped, &mut length, 1))?,
        }
    }
    Ok(length as usize)
}

/// Our stdout, which closes when this is dropped. No process that is started later holds it open.
///
/// # Safety
/// Nothing else may use stdout from now on.
pub unsafe fn take_stdout() -> tokio::fs::File {
    let handle = io::stdout().as_raw_handle();
    // SAFETY: the caller gives it up.
    unsafe {
        SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0);
        tokio::fs::File::from_raw_handle(handle)
    }
}

/// Takes connections from other processes on this machine.
pub struct LocalListener {
    address: PathBuf,
    /// The instance of the pipe that the next process gets.
    next: NamedPipeServer,
}

impl LocalListener {
    /// Also returns the address. It is the name of a pipe, and those are in no folder.
    pub fn bind(_folder: &Path) -> io::Result<(Self, PathBuf)> {
        let address = PathBuf::from(format!(r"\\.\pipe\mcp-conform-{}", uuid::Uuid::new_v4()));
        let next = ServerOptions::new().first_pipe_instance(true).create(&address)?;
        Ok((Self { address: address.clone(), next }, address))
    }

    pub async fn accept(&mut self) -> io::Result<NamedPipeServer> {
        self.next.connect().await?;
        Ok(std::mem::replace(&mut self.next, ServerOptions::new().create(&self.address)?))
    }
}

pub async fn connect_locally(address: &Path) -> io::Result<NamedPipeClient> {
    loop {
        match ClientOptions::new().open(address) {
            // Another process has just connected, and the next instance is yet to be made.
            Err(error) if error.raw_os_error() == Some(ERROR_PIPE_BUSY.cast_signed()) => {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            opened => return opened,
        }
    }
}
