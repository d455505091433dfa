//! Short forms of large frames. Transcripts, monitors and evidence keep these, so that memory stays bounded.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;

use super::{Event, Frame};
use crate::spec::{Role, wire::SseEvent};

const LARGE_FRAME: usize = 256 << 10;
const LONG_STRING: usize = 4 << 10;
const MAX_VALUES: usize = 2_000;
const MAX_OUTLINED: usize = 20;
/// Far more than a report shows, so that it shows no half of a secret.
const HEAD: usize = 64 << 10;

/// The short forms of a large event. They are made once, when the event is recorded.
#[derive(Debug)]
pub(super) struct Truncated {
    /// Keeps what it takes to show any one member.
    pub for_evidence: Arc<Event>,
    /// Keeps no more than the beginning of the bytes.
    pub for_lookup: Arc<Event>,
}

impl Truncated {
    /// `None` if `event` is small enough to keep whole.
    pub fn of(event: &Event) -> Option<Self> {
        match event {
            Event::Frame { from, exchange, frame } if frame.bytes.len() > LARGE_FRAME => {
                let whole = without_bulk(frame)?;
                let bytes = head(&whole.bytes).unwrap_or_else(|| whole.bytes.clone());
                let beginning = Frame { bytes, json: whole.json.clone(), ..whole };
                let event = |frame| Arc::new(Event::Frame { from: *from, exchange: *exchange, frame });
                Some(Self { for_evidence: event(whole), for_lookup: event(beginning) })
            }
            Event::Sse { exchange, event } => {
                let data = Some(head(event.data.as_ref()?)?);
                let event =
                    Arc::new(Event::Sse { exchange: *exchange, event: SseEvent { data, ..event.clone() } });
                Some(Self { for_evidence: event.clone(), for_lookup: event })
            }
            _ => None,
        }
    }
}

/// Long strings go whole, so that no half of a secret escapes masking. A frame that is large for its
/// many values keeps its bytes, in which any of them can be shown, and of its JSON only an outline.
fn without_bulk(frame: &Frame) -> Option<Frame> {
    let message = frame.json.as_ref().ok()?;
    Some(match without_long_strings(message, &mut { MAX_VALUES }) {
        Some(shorter) => Frame::new(shorter.to_string().into()),
        None => Frame { bytes: frame.bytes.clone(), json: Ok(outline(message, 2)), ..*frame },
    })
}

fn outline(value: &Value, depth: usize) -> Value {
    match value {
        Value::Object(members) if depth > 0 => {
            let kept = members.iter().take(MAX_OUTLINED);
            kept.map(|(name, member)| (name.clone(), outline(member, depth - 1))).collect()
        }
        other => without_long_strings(other, &mut { MAX_OUTLINED }).unwrap_or_default(),
    }
}

/// A server's frame that could not be read is of no use past its beginning.
pub(super) fn drop_unread_bulk(event: &mut Event) {
    if let Event::Frame { from: Role::Server, frame: Frame { bytes, json: Err(_), .. }, .. } = event
        && let Some(head) = head(bytes)
    {
        *bytes = head;
    }
}

fn head(bytes: &Bytes) -> Option<Bytes> {
    let size = format!("({} bytes, which begin) ", bytes.len());
    (bytes.len() > LARGE_FRAME).then(|| [size.as_bytes(), &bytes[..HEAD]].concat().into())
}

fn without_long_strings(value: &Value, budget: &mut usize) -> Option<Value> {
    *budget = budget.checked_sub(1)?;
    match value {
        Value::String(text) if text.len() > LONG_STRING => {
            Some(format!("[{} bytes left out]", text.len()).into())
        }
        Value::Array(items) => items.iter().map(|item| without_long_strings(item, budget)).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(name, member)| Some((name.clone(), without_long_strings(member, budget)?)))
            .collect(),
        other => Some(other.clone()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_large_result_keeps_its_offending_member_and_loses_its_bulk() {
        let frame = Frame::new(json!({"text": "x".repeat(1 << 20), "isError": "no"}).to_string().into());
        let event = Event::Frame { from: Role::Server, exchange: None, frame };
        let kept = Truncated::of(&event).unwrap();
        assert_eq!(
            kept.for_evidence.frame().unwrap().json,
            Ok(json!({"text": "[1048576 bytes left out]", "isError": "no"}))
        );
    }

    #[test]
    fn a_list_of_many_values_keeps_its_bytes_and_an_outline() {
        let frame = Frame::new(json!({"id": 1, "result": {"tools": vec![0; 1 << 18]}}).to_string().into());
        let kept = without_bulk(&frame).unwrap();
        assert_eq!((kept.bytes, kept.json), (frame.bytes, Ok(json!({"id": 1, "result": {"tools": null}}))));
    }
}
