//! One socket, and the one exchange on it.

use std::io::{self, ErrorKind};

use bytes::BytesMut;
use futures_util::{FutureExt, future::BoxFuture};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadHalf, WriteHalf};

use super::Failure;
use crate::transport::Outgoing;

const READ_SIZE: usize = 16 << 10;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub type Socket = Box<dyn Duplex>;

pub(super) struct Connection {
    reader: ReadHalf<Socket>,
    /// Absent while `upload` has it, and after a failed upload.
    writer: Option<WriteHalf<Socket>>,
    /// Driven beside the reads: a server may answer before it has the whole request, or reset it.
    upload: Option<BoxFuture<'static, io::Result<WriteHalf<Socket>>>>,
    pub buffer: BytesMut,
}

impl Connection {
    /// Sends `request` and waits for the first bytes of its response.
    pub async fn send(socket: Socket, request: Outgoing) -> Result<Self, Failure> {
        let (reader, mut writer) = tokio::io::split(socket);
        let upload = async move { request.write_to(&mut writer).await.map(|()| writer) }.boxed();
        let mut connection = Self { reader, writer: None, upload: Some(upload), buffer: BytesMut::new() };
        match connection.fill().await {
            Ok(true) => Ok(connection),
            Err(error) if error.kind() == ErrorKind::InvalidData => Err(Failure::Tls(error.to_string())),
            Ok(false) | Err(_) => Err(Failure::NoAnswer),
        }
    }

    /// Reads more into the buffer; false at the end of the stream.
    pub async fn fill(&mut self) -> io::Result<bool> {
        self.buffer.reserve(READ_SIZE);
        let read = loop {
            let Some(upload) = &mut self.upload else { break self.reader.read_buf(&mut self.buffer).await };
            tokio::select! {
                biased;
                writer = upload => (self.writer, self.upload) = (writer.ok(), None),
                read = self.reader.read_buf(&mut self.buffer) => break read,
            }
        };
        match read {
            // Many servers end TLS without saying so, and HTTP's own framing shows a cut.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(false),
            read => Ok(read? > 0),
        }
    }

    /// The socket, if the request was sent whole and nothing has come since its response.
    pub fn into_idle_socket(self) -> Option<Socket> {
        let writer = self.writer?;
        self.buffer.is_empty().then(|| self.reader.unsplit(writer))
    }

    /// The socket, and what has been read from it but not used.
    pub async fn into_socket(self) -> Result<(Socket, BytesMut), Failure> {
        let writer = match self.upload {
            Some(upload) => upload.await?,
            None => self.writer.ok_or(Failure::CutOff)?,
        };
        Ok((self.reader.unsplit(writer), self.buffer))
    }
}
