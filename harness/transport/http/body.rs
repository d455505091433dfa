//! Where a response's body ends (RFC 9112, sections 6.3 and 7.1).

use bytes::{Buf, BytesMut};

use super::Failure;

/// The longest chunk-size or trailer line.
const MAX_LINE: usize = 16 << 10;

/// What the body is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    Length(u64),
    UntilClose,
    ChunkSize,
    ChunkData(u64),
    ChunkEnd,
    Trailers,
    Done,
}

impl Framing {
    pub fn of_length(content_length: &str) -> Result<Self, Failure> {
        match content_length.parse() {
            Ok(0) => Ok(Self::Done),
            Ok(length) => Ok(Self::Length(length)),
            Err(_) => Err(Failure::malformed("its Content-Length is not a number")),
        }
    }

    /// The next piece of the body in `buffer`; `None` when more bytes are needed, or it is `Done`.
    pub fn next_piece(&mut self, buffer: &mut BytesMut) -> Result<Option<BytesMut>, Failure> {
        while !buffer.is_empty() {
            match *self {
                Self::Done => break,
                Self::UntilClose => return Ok(Some(buffer.split())),
                Self::Length(left) => return Ok(Some(self.take(buffer, left, Self::Length, Self::Done))),
                Self::ChunkData(left) => {
                    return Ok(Some(self.take(buffer, left, Self::ChunkData, Self::ChunkEnd)));
                }
                Self::ChunkSize | Self::ChunkEnd | Self::Trailers => {
                    let Some(end) = memchr::memchr(b'\n', &buffer[..buffer.len().min(MAX_LINE)]) else {
                        if buffer.len() >= MAX_LINE {
                            return Err(Failure::malformed("a line of its chunked coding does not end"));
                        }
                        break;
                    };
                    *self = self.after_line(&buffer[..=end])?;
                    buffer.advance(end + 1);
                }
            }
        }
        Ok(None)
    }

    fn take(
        &mut self,
        buffer: &mut BytesMut,
        left: u64,
        unfinished: fn(u64) -> Self,
        next: Self,
    ) -> BytesMut {
        let length = left.min(buffer.len() as u64);
        *self = if length < left { unfinished(left - length) } else { next };
        buffer.split_to(length as usize)
    }

    fn after_line(self, line: &[u8]) -> Result<Self, Failure> {
        match (self, line.trim_ascii().is_empty()) {
            (Self::ChunkEnd, true) => Ok(Self::ChunkSize),
            (Self::Trailers, true) => Ok(Self::Done),
            (Self::Trailers, false) => Ok(Self::Trailers),
            (Self::ChunkSize, false) => match httparse::parse_chunk_size(line) {
                Ok(httparse::Status::Complete((_, 0))) => Ok(Self::Trailers),
                Ok(httparse::Status::Complete((_, size))) => Ok(Self::ChunkData(size)),
                _ => Err(Failure::malformed("a chunk's size is not a number")),
            },
            _ => Err(Failure::malformed("a chunk is not as long as it says")),
        }
    }
}
