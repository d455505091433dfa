//! A request as bytes on the wire.

use bytes::Bytes;
use url::{Position, Url};

use crate::{spec::wire::Headers, transport::Outgoing};

pub(super) struct RenderedRequest {
    /// The writes, and the pause between them.
    pub writes: Outgoing,
    pub is_head: bool,
}

pub(super) fn method(outgoing: &Outgoing) -> &str {
    outgoing.http_method.as_deref().unwrap_or("POST")
}

impl RenderedRequest {
    /// `defaults` go with the request unless it names them; naming one with an empty value drops it.
    /// `proxy` holds the headers for a proxy that forwards the request.
    pub fn new(outgoing: &Outgoing, url: &Url, defaults: &Headers, proxy: Option<&Headers>) -> Self {
        let own = &outgoing.headers;
        let is_dropped = |(name, value): &(String, String)| {
            value.is_empty() && (defaults.get(name).is_some() || name.eq_ignore_ascii_case("authorization"))
        };
        let mut headers = Headers::default();
        if own.get("host").or(defaults.get("host")).is_none() {
            headers.set("Host", &url[Position::BeforeHost..Position::AfterPort]);
        }
        headers.0.extend(defaults.0.iter().filter(|(name, _)| own.get(name).is_none()).cloned());
        headers.0.extend(own.0.iter().filter(|field| !is_dropped(field)).cloned());
        headers.0.extend(proxy.iter().flat_map(|proxy| proxy.0.iter().cloned()));

        let method = method(outgoing);
        let frames_itself = headers.get("content-length").or(headers.get("transfer-encoding")).is_some();
        let length: usize = outgoing.chunks.iter().map(Bytes::len).sum();
        if !frames_itself && outgoing.chunks.len() > 1 {
            headers.set("Transfer-Encoding", "chunked");
        } else if !frames_itself && (length > 0 || matches!(method, "POST" | "PUT" | "PATCH")) {
            headers.set("Content-Length", length.to_string());
        }
        let mut chunks = if lists(&headers, "transfer-encoding", "chunked") {
            chunked(&outgoing.chunks)
        } else {
            outgoing.chunks.clone()
        };

        let start = if proxy.is_some() { Position::BeforeScheme } else { Position::BeforePath };
        let mut first_write = head(method, &url[start..Position::AfterQuery], &headers);
        match chunks.first_mut() {
            Some(first) => {
                first_write.extend_from_slice(first);
                *first = first_write.into();
            }
            None => chunks.push(first_write.into()),
        }
        Self {
            writes: Outgoing { chunks, pause: outgoing.pause, ..Outgoing::default() },
            is_head: method == "HEAD",
        }
    }

    pub fn tunnel(authority: &str, proxy: &Headers) -> Self {
        let mut headers = proxy.clone();
        headers.set("Host", authority);
        let chunks = vec![head("CONNECT", authority, &headers).into()];
        let writes = Outgoing { chunks, ..Outgoing::default() };
        Self { writes, is_head: true }
    }
}

/// Whether a header that is a comma-separated list holds `token`.
fn lists(headers: &Headers, name: &str, token: &str) -> bool {
    let fields = headers.0.iter().filter(|(held, _)| held.eq_ignore_ascii_case(name));
    fields.flat_map(|(_, value)| value.split(',')).any(|item| item.trim().eq_ignore_ascii_case(token))
}

fn head(method: &str, target: &str, headers: &Headers) -> Vec<u8> {
    let mut head = format!("{method} {target} HTTP/1.1\r\n");
    for (name, value) in &headers.0 {
        head.extend([name, ": ", value, "\r\n"]);
    }
    (head + "\r\n").into_bytes()
}

fn chunked(chunks: &[Bytes]) -> Vec<Bytes> {
    // An empty chunk would end the body.
    let filled = chunks.iter().filter(|chunk| !chunk.is_empty());
    let coded =
        filled.map(|chunk| [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat().into());
    coded.chain([Bytes::from_static(b"0\r\n\r\n")]).collect()
}
