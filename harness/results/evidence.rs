//! The part of a conversation that a finding shows.

use serde_json::Value;

use super::Presentation;
use crate::{
    judge::{Entry, Event, Violation},
    redact::{Secrets, hide_values, is_secret_member, locate},
    report::model::{Evidence, Kind, Line},
    spec::{Role, keys, shapes::show, wire::Headers},
};

const MAX_ENTRIES: usize = 12;
/// On each side of the offending one.
const MAX_ENTRIES_OF_USERS_CASE: usize = 200;
/// Node puts the error before its stack and Python after it, so both ends are kept.
const FIRST_STDERR_BYTES: usize = 2_000;
const LAST_STDERR_BYTES: usize = 6_000;

/// A violation's message and evidence, without secrets and, unless asked for, without the user's data.
/// `stderr` is all that is known, and is shown unless the violation has its own part of it.
pub fn describe(
    violation: &Violation,
    stderr: &str,
    kind: Kind,
    presentation: &Presentation,
) -> (String, Evidence) {
    let is_users_case = violation.requirement.id().is_none() || !violation.later_entries.is_empty();
    let limit = if is_users_case { MAX_ENTRIES_OF_USERS_CASE } else { MAX_ENTRIES };
    let leading = &violation.entries[violation.entries.len().saturating_sub(limit)..];
    let entries: Vec<&Entry> = leading.iter().chain(violation.later_entries.iter().take(limit)).collect();
    let secrets = with_those_of(entries.iter().copied(), stderr, presentation.secrets);
    let own_side = match kind {
        Kind::Run | Kind::Fuzz | Kind::Bench => Some(Role::Client),
        Kind::Client => Some(Role::Server),
        Kind::Record => None,
    };
    let is_about_content = is_about_content(violation);
    let conversation = entries.iter().enumerate().map(|(index, entry)| {
        let member = (index + 1 == leading.len()).then_some(&violation.member[..]);
        let shows_values = presentation.shows_values || Some(entry.event.actor()) == own_side;
        Line {
            routine: is_about_content && is_usual_head(entry),
            ..line(entry, member, shows_values, &secrets)
        }
    });
    // Masked before it is cut, so that no half of a secret is left.
    let stderr = both_ends(secrets.mask(violation.stderr.as_deref().unwrap_or(stderr)));
    (message(violation, &secrets), Evidence { conversation: conversation.collect(), stderr })
}

/// A violation's message, for a place that has no evidence beside it.
pub fn safe_message(violation: &Violation, secrets: &Secrets) -> String {
    message(violation, &with_those_of(&violation.entries, "", secrets))
}

/// A secret that has its name beside it in one place may come bare in another.
pub fn with_those_of<'a>(
    entries: impl IntoIterator<Item = &'a Entry>,
    stderr: &'a str,
    secrets: &Secrets,
) -> Secrets {
    let frames = entries.into_iter().filter_map(|entry| Some(&entry.event.frame()?.bytes[..]));
    secrets.with_those_in(frames.chain([stderr.as_bytes()]))
}

fn both_ends(mut log: String) -> String {
    if log.len() > FIRST_STDERR_BYTES + LAST_STDERR_BYTES {
        let gap = log.floor_char_boundary(FIRST_STDERR_BYTES)
            ..log.ceil_char_boundary(log.len() - LAST_STDERR_BYTES);
        log.replace_range(gap.clone(), &format!("…\n[{} bytes left out]\n…", gap.len()));
    }
    log
}

/// Whether the fault is in what a message says, and so would be the same on any transport.
fn is_about_content(violation: &Violation) -> bool {
    let frame = violation.entries.last().and_then(|entry| entry.event.frame());
    frame.is_some_and(|frame| frame.json.is_ok())
        && violation.requirement.id().is_none_or(|id| id.row().transport.is_none())
}

fn is_usual_head(entry: &Entry) -> bool {
    match &*entry.event {
        Event::HttpRequest { method, is_crafted, .. } => method == "POST" && !is_crafted,
        Event::HttpResponse { status, .. } => matches!(status, 200 | 202),
        _ => false,
    }
}

/// A message may quote the faulty value, which can be too short to be recognised away from its name.
fn message(violation: &Violation, secrets: &Secrets) -> String {
    let json = violation.entries.last().and_then(|entry| entry.event.frame()?.json.as_ref().ok());
    let faulty = violation.member.iter().fold(json, |value, step| match value? {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        other => other.get(step),
    });
    let mut message = violation.message.clone();
    if let (Some(name), Some(value @ (Value::String(_) | Value::Number(_)))) =
        (violation.member.last(), faulty)
    {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        if is_secret_member(name, &text) {
            message = message
                .replace(&show(value), &format!("${}", secrets.name_of(&text).unwrap_or("SECRET".into())));
        }
    }
    secrets.mask(&message)
}

/// `member` is given for the offending entry: the path of the fault within it, which may be empty.
fn line(entry: &Entry, member: Option<&[String]>, shows_values: bool, secrets: &Secrets) -> Line {
    let (actor, is_offending) = (Some(entry.event.actor()), member.is_some());
    let telling = |headers| telling(headers, shows_values);
    let (from, text) = match &*entry.event {
        Event::Frame { frame, .. } => {
            let mark = locate(&frame.bytes, member.unwrap_or_default());
            if shows_values {
                return Line::of_bytes(actor, &frame.bytes, is_offending, mark, secrets);
            }
            let result = frame.json.as_ref().map_or(&Value::Null, |message| &message["result"]);
            let is_failure = result["isError"] == true && result.get("structuredContent").is_none();
            let (bytes, mark) = hide_values(&frame.bytes, mark, is_failure);
            let mut line = Line::of_bytes(actor, &bytes, is_offending, mark, secrets);
            if is_offending && bytes != frame.bytes {
                line.text += " (--show-values shows the data)";
            }
            return line;
        }
        Event::HttpRequest { method, headers, .. } => (actor, format!("{method}{}", telling(headers))),
        Event::HttpResent { resend, .. } => (None, resend.to_string()),
        Event::HttpResponse { status, headers, .. } => (actor, format!("HTTP {status}{}", telling(headers))),
        Event::Sse { event, .. } => {
            let data = |data: &[u8]| {
                let shown = if shows_values { data.to_vec() } else { hide_values(data, None, false).0 };
                String::from_utf8_lossy(&shown).into_owned()
            };
            let fields = [
                ("event", event.name.clone()),
                ("id", event.id.clone()),
                ("data", event.data.as_deref().map(data)),
            ];
            let fields: Vec<String> =
                fields.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}", value?))).collect();
            (actor, fields.join(" | "))
        }
        Event::ExchangeEnded { end, .. } => (None, end.to_string()),
        Event::Oversize { limit, .. } => (actor, format!("(more than {limit} bytes)")),
        Event::InputClosed => (None, "the client closed its side of the connection".to_owned()),
        Event::Closed { reason } => (None, reason.to_string()),
        Event::Settled { .. } => (None, "no response with the request's own id came".to_owned()),
    };
    Line::of_bytes(from, text.as_bytes(), is_offending, None, secrets)
}

/// The headers that MCP has rules for. Others, cookies among them, stay out of reports.
fn telling(headers: &Headers, shows_values: bool) -> String {
    let is_telling = |name: &str| {
        name.starts_with("mcp-")
            || matches!(
                name,
                "accept"
                    | "content-type"
                    | "content-encoding"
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
            if !shows_values && name.to_ascii_lowercase().starts_with("mcp-param-") {
                return format!(" | {name}: …");
            }
            // A session id is as good as a credential while its session lasts.
            let kept = if name.eq_ignore_ascii_case(keys::SESSION_HEADER) { 8 } else { usize::MAX };
            let rest = if value.chars().count() > kept { "…" } else { "" };
            format!(" | {name}: {}{rest}", value.chars().take(kept).collect::<String>())
        });
    shown.collect()
}
