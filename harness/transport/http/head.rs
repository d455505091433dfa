//! The status line and header fields of a response. Parsing allocates nothing, for the sake of `bench`.

use std::mem::MaybeUninit;

use super::{Failure, Framing};
use crate::spec::wire::Headers;

const MAX_HEAD: usize = 256 << 10;
const MAX_HEADERS: usize = 256;
/// How a TLS alert begins.
const TLS_ALERT: u8 = 0x15;

pub struct Head {
    /// In bytes, with the blank line.
    pub length: usize,
    pub status: u16,
    pub framing: Framing,
    /// The connection may take another request after the body.
    pub keeps_alive: bool,
    pub is_event_stream: bool,
}

impl Head {
    /// The head at the start of `buffer`; `None` when more bytes are needed.
    pub fn parse(buffer: &[u8]) -> Result<Option<Self>, Failure> {
        let mut fields = [const { MaybeUninit::uninit() }; MAX_HEADERS];
        let mut parsed = httparse::Response::new(&mut []);
        let parser = httparse::ParserConfig::default();
        let length = match parser.parse_response_with_uninit_headers(&mut parsed, buffer, &mut fields) {
            Ok(httparse::Status::Complete(length)) => length,
            Ok(httparse::Status::Partial) if buffer.len() <= MAX_HEAD => return Ok(None),
            Ok(httparse::Status::Partial) => {
                return Err(Failure::malformed(format_args!("its head is longer than {MAX_HEAD} bytes")));
            }
            Err(_) if buffer.first() == Some(&TLS_ALERT) => return Err(Failure::WantsTls),
            Err(error) => return Err(Failure::malformed(error)),
        };
        let status = parsed.code.unwrap_or_default();
        let (mut content_length, mut is_chunked, mut is_event_stream) = (None, false, false);
        let mut keeps_alive = parsed.version == Some(1) && status != 101;
        for field in &*parsed.headers {
            let is = |name: &str| field.name.eq_ignore_ascii_case(name);
            let lists = |word: &str| {
                let mut items = field.value.split(|byte| matches!(byte, b',' | b';'));
                items.any(|item| item.trim_ascii().eq_ignore_ascii_case(word.as_bytes()))
            };
            if is("content-length") {
                content_length.get_or_insert(field.value);
            } else if is("content-type") {
                is_event_stream = lists("text/event-stream");
            } else if is("transfer-encoding") {
                is_chunked |= lists("chunked");
            } else if is("connection") {
                keeps_alive &= !lists("close");
            }
        }
        // RFC 9112, section 6.3.
        let framing = match content_length {
            _ if matches!(status, ..200 | 204 | 304) => Framing::Done,
            _ if is_chunked => Framing::ChunkSize,
            Some(length) => Framing::of_length(&String::from_utf8_lossy(length))?,
            None => Framing::UntilClose,
        };
        keeps_alive &= framing != Framing::UntilClose;
        Ok(Some(Self { length, status, framing, keeps_alive, is_event_stream }))
    }

    /// Whether the final head is yet to come.
    pub fn is_interim(&self) -> bool {
        matches!(self.status, 100 | 102..200)
    }

    /// The fields in the bytes of a head that `parse` has accepted.
    pub fn headers(bytes: &[u8]) -> Headers {
        let text = String::from_utf8_lossy(bytes);
        let fields = text.trim_start().lines().skip(1).filter_map(|line| line.split_once(':'));
        Headers(fields.map(|(name, value)| (name.to_owned(), value.trim_ascii().to_owned())).collect())
    }
}
