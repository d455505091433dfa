//! Puts a request into the trace as it goes on the wire.

use memchr::memmem;

use crate::{
    spec::{Role, wire::Headers},
    trace::Trace,
};

/// `rendered` begins with the request's head, and `body` has no transfer coding.
#[cold]
pub fn trace_request(trace: &Trace, rendered: &[u8], body: &[u8]) {
    let length = memmem::find(rendered, b"\r\n\r\n").unwrap_or(rendered.len());
    let head = String::from_utf8_lossy(&rendered[..length]);
    let mut lines = head.split("\r\n");
    let mut words = lines.next().unwrap_or_default().split(' ');
    let fields = lines.map(|line| line.split_once(": ").unwrap_or((line, "")));
    let headers = Headers(fields.map(|(name, value)| (name.to_owned(), value.to_owned())).collect());
    trace.request(words.next().unwrap_or_default(), words.next(), &headers);
    trace.body(Role::Client, body);
}
