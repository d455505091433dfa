//! The part of a conversation that a finding shows.

use super::Presentation;
use crate::{
    judge::{Entry, Event, Violation},
    report::model::{Evidence, Line},
    spec::{keys, wire::Headers},
};

const MAX_EVIDENCE_ENTRIES: usize = 12;
const MAX_STDERR_BYTES: usize = 2_000;

pub fn evidence(violation: &Violation, stderr: &str, presentation: &Presentation) -> Evidence {
    let entries = &violation.entries[violation.entries.len().saturating_sub(MAX_EVIDENCE_ENTRIES)..];
    let conversation = entries.iter().enumerate().map(|(index, entry)| {
        let is_last = index + 1 == entries.len();
        line(entry, is_last, if is_last { &violation.member } else { &[] }, presentation)
    });
    // Masked before it is cut, so that no half of a secret is left.
    let stderr = presentation.secrets.mask(stderr);
    let start = stderr.ceil_char_boundary(stderr.len().saturating_sub(MAX_STDERR_BYTES));
    Evidence { conversation: conversation.collect(), stderr: stderr[start..].to_owned() }
}

fn line(entry: &Entry, is_offending: bool, member: &[String], presentation: &Presentation) -> Line {
    let secrets = presentation.secrets;
    let actor = Some(entry.event.actor());
    let (from, text) = match &*entry.event {
        Event::Frame { frame, .. } => {
            let result = frame.json.as_ref().ok().and_then(|message| message.get("result"));
            // Even a read-only tool may return secrets, so a result that is not at fault is left out.
            if is_offending
                || presentation.is_scripted
                || result.is_none_or(|result| {
                    ["content", "contents", "structuredContent"].iter().all(|held| result.get(held).is_none())
                })
            {
                return Line::of_bytes(actor, &frame.bytes, is_offending, member, secrets);
            }
            (actor, format!("(a result of {} bytes, left out)", frame.bytes.len()))
        }
        Event::HttpRequest { method, headers, .. } => (actor, format!("{method}{}", telling(headers))),
        Event::HttpResponse { status, headers, .. } => (actor, format!("HTTP {status}{}", telling(headers))),
        Event::Sse { event, .. } => {
            let fields = [
                ("event", event.name.clone()),
                ("id", event.id.clone()),
                ("data", event.data.as_ref().map(|data| String::from_utf8_lossy(data).into_owned())),
            ];
            let fields: Vec<String> =
                fields.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}", value?))).collect();
            (actor, fields.join(" | "))
        }
        Event::ExchangeEnded { end, .. } => (None, end.to_string()),
        Event::Oversize { limit, .. } => (actor, format!("(more than {limit} bytes)")),
        Event::InputClosed => (None, "the client closed its side of the connection".to_owned()),
        Event::Closed { reason } => (None, reason.clone()),
        Event::Settled { .. } => (None, "no response with the request's own id came".to_owned()),
    };
    Line::of_bytes(from, text.as_bytes(), is_offending, &[], secrets)
}

/// The headers that MCP has rules for. Others, cookies among them, stay out of reports.
fn telling(headers: &Headers) -> String {
    let is_telling = |name: &str| {
        name.starts_with("mcp-")
            || matches!(
                name,
                "accept"
                    | "content-type"
                    | "origin"
                    | "last-event-id"
                    | "x-accel-buffering"
                    | "www-authenticate"
                    | "authorization"
            )
    };
    let shown =
        headers.0.iter().filter(|(name, _)| is_telling(&name.to_ascii_lowercase())).map(|(name, value)| {
            if name.eq_ignore_ascii_case("authorization") {
                return match value.split_once(' ') {
                    Some((scheme, _)) if scheme.eq_ignore_ascii_case("bearer") => {
                        format!(" | {name}: {scheme} …")
                    }
                    _ if value.is_empty() => format!(" | no {name}"),
                    _ => format!(" | {name}: …"),
                };
            }
            // A session id is as good as a credential while its session lasts.
            let kept = if name.eq_ignore_ascii_case(keys::SESSION_HEADER) { 8 } else { usize::MAX };
            let rest = if value.chars().count() > kept { "…" } else { "" };
            format!(" | {name}: {}{rest}", value.chars().take(kept).collect::<String>())
        });
    shown.collect()
}
