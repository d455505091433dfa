//! The program that a stdio client starts as its server. It passes everything on to the scripted
//! server through a local socket, as lines whose first byte says what they are.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use futures_util::StreamExt;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    sync::mpsc,
};
use tokio_util::{codec::FramedRead, task::AbortOnDropHandle};

use super::input::{Input, Inputs, PipeId, Shutdown};
use crate::{
    os::{self, Shortage},
    spec::Role,
    trace::Trace,
    transport::LineCodec,
};

pub const MESSAGE: u8 = b'>';
pub const STDERR: u8 = b'!';
const EXIT: u8 = b'q';
const OVERSIZE: u8 = b'+';
const INPUT_CLOSED: u8 = b'.';
const TERMINATED: u8 = b'x';

pub fn tagged(tag: u8, line: &[u8]) -> Bytes {
    [&[tag], line, b"\n"].concat().into()
}

/// The private folder for the programs of a whole run. It is made with the first, and removed when this is dropped.
#[derive(Default)]
pub struct Programs {
    folder: Option<TempDir>,
    count: usize,
}

impl Programs {
    /// Writes a server's program, and takes its connections until the handle is dropped. Returns its path.
    pub fn listen(
        &mut self,
        inputs: Inputs,
        max_message: usize,
    ) -> io::Result<(PathBuf, AbortOnDropHandle<()>)> {
        let folder = self.next_folder()?;
        let (mut listener, address) = os::LocalListener::bind(&folder)?;
        let arguments = ["client-relay", &address.to_string_lossy(), &max_message.to_string()];
        let program = os::write_launcher(&folder, &arguments)?;
        let trace = Trace::of_new_connection();
        let accepting = tokio::spawn(async move {
            for pipe in 1.. {
                let Ok(socket) = listener.accept().await.inspect_err(Shortage::note) else { break };
                tokio::spawn(attend(
                    socket,
                    pipe,
                    inputs.clone(),
                    trace.of_another_connection(),
                    max_message,
                ));
            }
        });
        Ok((program, AbortOnDropHandle::new(accepting)))
    }

    fn next_folder(&mut self) -> io::Result<PathBuf> {
        let all = match &mut self.folder {
            Some(all) => all,
            none => none.insert(TempDir::with_prefix("mcp-conform-")?),
        };
        os::create_private_folder(all.path())?;
        self.count += 1;
        let folder = all.path().join(self.count.to_string());
        fs::create_dir(&folder)?;
        Ok(folder)
    }
}

async fn attend(
    socket: impl AsyncRead + AsyncWrite + Send + 'static,
    pipe: PipeId,
    inputs: Inputs,
    trace: Trace,
    max_message: usize,
) -> Option<()> {
    let (reader, mut writer) = tokio::io::split(socket);
    let (outlet, mut lines) = mpsc::unbounded_channel::<Bytes>();
    inputs.send(Input::Started(pipe, outlet)).await.ok()?;
    let outward = trace.clone();
    tokio::spawn(async move {
        while let Some(line) = lines.recv().await {
            if let [MESSAGE, message @ .., b'\n'] = &line[..] {
                outward.message(Role::Server, message);
            }
            _ = writer.write_all(&line).await;
        }
        // A named pipe cannot be closed in one direction.
        _ = writer.write_all(&tagged(EXIT, b"")).await;
    });
    let mut reader = FramedRead::new(reader, LineCodec::new(max_message.saturating_add(1)));
    while let Some(Ok(line)) = reader.next().await {
        let input = match *line.first()? {
            MESSAGE => Input::Line(pipe, Some(line.slice(1..))),
            OVERSIZE => Input::Line(pipe, None),
            INPUT_CLOSED => Input::Ended(pipe, Shutdown::InputClosed),
            _ => Input::Ended(pipe, Shutdown::Terminated),
        };
        match &input {
            Input::Line(_, Some(line)) => trace.message(Role::Client, line),
            Input::Line(_, None) => trace.oversize(Role::Client, max_message),
            Input::Ended(_, Shutdown::InputClosed) => {
                trace.closed(Role::Client, "the client ended the input")
            }
            _ => trace.closed(Role::Client, "the client sent SIGTERM"),
        }
        inputs.send(input).await.ok()?;
    }
    inputs.send(Input::Ended(pipe, Shutdown::Killed)).await.ok()
}

/// Runs as the server's process, until the scripted server hangs up or SIGTERM comes.
pub async fn relay(socket: &Path, max_message: usize) -> io::Result<()> {
    // Out of the driver's group, so that only the client can be what kills it.
    os::leave_process_group();
    let mut terminate = os::terminations();
    let (reader, mut writer) = tokio::io::split(os::connect_locally(socket).await?);
    let inward = async {
        let mut stdin = FramedRead::new(tokio::io::stdin(), LineCodec::new(max_message));
        while let Some(line) = stdin.next().await {
            writer
                .write_all(&line.map_or_else(|_| tagged(OVERSIZE, b""), |line| tagged(MESSAGE, &line)))
                .await?;
        }
        writer.write_all(&tagged(INPUT_CLOSED, b"")).await?;
        std::future::pending().await
    };
    let outward = async {
        let mut lines = BufReader::new(reader).split(b'\n');
        while let Some(line) = lines.next_segment().await? {
            let Some((&tag, text)) = line.split_first() else { continue };
            let text = [text, b"\n"].concat();
            // A client that has stopped reading has not thereby ended the process.
            _ = match tag {
                EXIT => break,
                STDERR => io::Write::write_all(&mut io::stderr(), &text),
                _ => io::Write::write_all(&mut io::stdout(), &text),
            };
        }
        Ok(())
    };
    tokio::select! {
        result = inward => result,
        result = outward => result,
        Some(_) = terminate.next() => writer.write_all(&tagged(TERMINATED, b"")).await,
    }
}
