//! The event stream format of the WHATWG HTML standard, keeping what a browser would drop.

use bytes::{Buf, BytesMut};
use tokio_util::codec::Decoder;

use super::lines::DecodeError;
use crate::spec::wire::SseEvent;

const BOM: &[u8] = "\u{feff}".as_bytes();
/// What a line may hold beside the largest data: a byte order mark and the field's name.
const LINE_OVERHEAD: usize = BOM.len() + "data: ".len();

/// Yields each block that has a known field. Data stays bytes, so that bad UTF-8 can be seen.
#[derive(Default)]
pub struct EventCodec {
    max_data: usize,
    /// How much of the buffer is known to hold no line break.
    searched: usize,
    past_first_line: bool,
    /// The last line ended in CR, so an LF that comes next belongs to it.
    after_cr: bool,
    block: SseEvent,
    data: Option<Vec<u8>>,
}

impl EventCodec {
    pub fn new(max_data: usize) -> Self {
        Self { max_data, ..Self::default() }
    }

    /// Whether it holds no data of an unfinished event.
    pub fn is_between_events(&self) -> bool {
        self.data.is_none()
    }

    pub fn pending_data(&self) -> &[u8] {
        self.data.as_deref().unwrap_or_default()
    }

    fn next_line(&mut self, buffer: &mut BytesMut) -> Result<Option<BytesMut>, DecodeError> {
        if !buffer.is_empty() && std::mem::take(&mut self.after_cr) && buffer[0] == b'\n' {
            buffer.advance(1);
        }
        let end =
            memchr::memchr2(b'\r', b'\n', &buffer[self.searched..]).map(|offset| self.searched + offset);
        if end.unwrap_or(buffer.len()) > self.max_data.saturating_add(LINE_OVERHEAD) {
            return Err(DecodeError::Oversize);
        }
        let Some(end) = end else {
            self.searched = buffer.len();
            return Ok(None);
        };
        let line = self.take_line(buffer, end);
        self.after_cr = buffer.get_u8() == b'\r';
        Ok(Some(line))
    }

    fn take_line(&mut self, buffer: &mut BytesMut, length: usize) -> BytesMut {
        let mut line = buffer.split_to(length);
        if !self.past_first_line && line.starts_with(BOM) {
            line.advance(BOM.len());
        }
        self.past_first_line = true;
        self.searched = 0;
        line
    }

    fn add_field(&mut self, line: &[u8]) -> Result<(), DecodeError> {
        let (name, value) = match memchr::memchr(b':', line) {
            Some(colon) => (&line[..colon], &line[colon + 1..]),
            None => (line, &[][..]),
        };
        let value = value.strip_prefix(b" ").unwrap_or(value);
        let text = || String::from_utf8_lossy(value).into_owned();
        match name {
            b"event" => self.block.name = Some(text()),
            b"id" if !value.contains(&0) => self.block.id = Some(text()),
            b"retry" if !value.is_empty() && value.iter().all(u8::is_ascii_digit) => {
                self.block.retry = Some(text().parse().unwrap_or(u64::MAX));
            }
            b"data" => {
                if let Some(data) = &mut self.data {
                    data.push(b'\n');
                }
                let data = self.data.get_or_insert_default();
                if data.len() + value.len() > self.max_data {
                    return Err(DecodeError::Oversize);
                }
                data.extend_from_slice(value);
            }
            _ => {}
        }
        Ok(())
    }

    fn end_block(&mut self) -> Option<SseEvent> {
        let event = SseEvent { data: self.data.take().map(Into::into), ..std::mem::take(&mut self.block) };
        (event != SseEvent::default()).then_some(event)
    }
}

impl Decoder for EventCodec {
    type Item = SseEvent;
    type Error = DecodeError;

    fn decode(&mut self, buffer: &mut BytesMut) -> Result<Option<SseEvent>, DecodeError> {
        while let Some(line) = self.next_line(buffer)? {
            if !line.is_empty() {
                self.add_field(&line)?;
            } else if let Some(event) = self.end_block() {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> Result<Option<SseEvent>, DecodeError> {
        if let Some(event) = self.decode(buffer)? {
            return Ok(Some(event));
        }
        let rest = self.take_line(buffer, buffer.len());
        self.add_field(&rest)?;
        Ok(self.end_block().map(|event| SseEvent { cut_off: true, ..event }))
    }
}
