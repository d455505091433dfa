//! Streams between processes.

use std::{
    io::{self, PipeReader, PipeWriter},
    os::fd::{AsFd, FromRawFd, OwnedFd},
    path::{Path, PathBuf},
};

use tokio::{
    io::AsyncRead,
    net::{UnixListener, UnixStream},
    process::{Child, ChildStdin, ChildStdout},
};

use crate::os::log::OutputPipe;

/// Registers the pipe with the current runtime.
pub(in crate::os) fn async_writer(pipe: PipeWriter) -> io::Result<ChildStdin> {
    ChildStdin::from_std(OwnedFd::from(pipe).into())
}

/// Registers the pipe with the current runtime.
pub(in crate::os) fn async_reader(pipe: PipeReader) -> io::Result<ChildStdout> {
    ChildStdout::from_std(OwnedFd::from(pipe).into())
}

/// Those of a child's stderr and stdout that are piped.
pub(in crate::os) fn output_pipes(child: &mut Child) -> Vec<Box<dyn OutputPipe>> {
    let stderr = child.stderr.take().map(|pipe| Box::new(pipe) as Box<dyn OutputPipe>);
    let stdout = child.stdout.take().map(|pipe| Box::new(pipe) as Box<dyn OutputPipe>);
    stderr.into_iter().chain(stdout).collect()
}

impl<Pipe: AsyncRead + AsFd + Send + Unpin> OutputPipe for Pipe {
    fn read_waiting(&self, buffer: &mut [u8]) -> usize {
        // The runtime has made the pipe non-blocking.
        nix::unistd::read(self.as_fd(), buffer).unwrap_or(0)
    }
}

/// Our stdout, which closes when this is dropped.
///
/// # Safety
/// Nothing else may use stdout from now on.
pub unsafe fn take_stdout() -> tokio::fs::File {
    // SAFETY: the caller gives it up.
    unsafe { tokio::fs::File::from_raw_fd(1) }
}

/// Takes connections from other processes on this machine.
pub struct LocalListener(UnixListener);

impl LocalListener {
    /// Also returns the address, which is a socket in `folder`.
    pub fn bind(folder: &Path) -> io::Result<(Self, PathBuf)> {
        let address = folder.join("socket");
        Ok((Self(UnixListener::bind(&address)?), address))
    }

    pub async fn accept(&mut self) -> io::Result<UnixStream> {
        Ok(self.0.accept().await?.0)
    }
}

pub async fn connect_locally(address: &Path) -> io::Result<UnixStream> {
    UnixStream::connect(address).await
}
