//! The ways in which HTTP itself keeps a message from arriving, though its sender wrote it.

use serde::de::IgnoredAny;

use super::Monitor;
use crate::{
    judge::{Conversation, Entry, Event, Exchange, Form, Frame, Verdicts, Violation},
    spec::{
        RequirementId, Role,
        shapes::quote,
        wire::{ExchangeEnd, ExchangeId, Resend},
    },
};

checks! {
    REDIRECT = "robustness/redirect-keeps-post",
    SSE_REDIRECT = "robustness/sse-redirect-keeps-post",
    NOT_COMPRESSED = "works/reply-not-compressed",
    EVENT_ENDS = "works/event-ends-with-blank-line",
    CONTENT_TYPE = "http/request-content-type",
}

/// The subject of a finding on a reply that no client could read.
const REPLY_BODY: &str = "reply body";

#[derive(Default)]
pub struct HttpDelivery {
    /// The finding on an event that was cut off. It stands only if its stream then ends in good order.
    cut_off: Option<(ExchangeId, Entry)>,
}

impl Violation {
    /// Whether it says why a response that the server wrote did not arrive.
    pub fn is_unreadable_reply(&self) -> bool {
        self.subject == REPLY_BODY && self.requirement.is_one_of(CHECKS)
    }
}

impl Monitor for HttpDelivery {
    fn event(&mut self, entry: &Entry, conversation: &Conversation, verdicts: &mut Verdicts) {
        let Some(exchange) = conversation.exchange_of(entry).filter(|exchange| exchange.method == "POST")
        else {
            return;
        };
        let is_reply = exchange.carries_messages() && Form::of(exchange.sent()) == Form::Request;
        match &*entry.event {
            // A request without its credentials may well be sent to a sign-in page.
            Event::HttpResent { .. } | Event::HttpResponse { .. } if exchange.is_crafted => {}
            Event::HttpResent { resend: Resend::Redirected { status, .. }, .. }
            | Event::HttpResponse { status, .. } => judge_redirect(*status, verdicts),
            Event::Frame { from: Role::Server, frame, .. } if is_reply => {
                match unreadable_body(frame, exchange) {
                    Some((requirement, problem)) => _ = verdicts.fail(requirement, REPLY_BODY, problem),
                    None if frame.json.is_ok() => verdicts.pass(NOT_COMPRESSED),
                    None => {}
                }
            }
            Event::Sse { exchange: id, event } if is_reply => {
                let holds_json = || event.data.as_ref().is_some_and(|data| count_values(data) == Some(1));
                if event.cut_off && holds_json() {
                    self.cut_off = Some((*id, entry.clone()));
                } else if event.message().is_some() {
                    verdicts.pass(EVENT_ENDS);
                }
            }
            Event::ExchangeEnded { exchange: id, end: ExchangeEnd::Complete } if is_reply => {
                let is_open = conversation.open_request(Role::Client, &exchange.sent()["id"]).is_some();
                if let Some((_, event)) = self.cut_off.take_if(|(stream, _)| stream == id) {
                    let problem = "the event stream ended without the blank line after its last event, \
                                   so clients discard that message";
                    verdicts.fail(EVENT_ENDS, REPLY_BODY, problem).citing(&event);
                } else if is_open
                    && exchange.response_headers.is_event_stream()
                    && let Some(problem) = compression(exchange)
                {
                    verdicts.fail(NOT_COMPRESSED, REPLY_BODY, problem);
                }
            }
            _ => {}
        }
    }
}

fn judge_redirect(status: u16, verdicts: &mut Verdicts) {
    let problem = matches!(status, 301..=303).then(|| {
        format!("a POST was redirected with status {status}, which `fetch` follows with a GET and no body")
    });
    for requirement in [REDIRECT, SSE_REDIRECT] {
        verdicts.check(requirement, "POST", problem.clone());
    }
}

/// The rule and the problem, if `frame` is unreadable for a cause that this monitor names.
pub(super) fn unreadable_body(frame: &Frame, exchange: &Exchange) -> Option<(RequirementId, String)> {
    if frame.json.is_ok() || frame.is_past_limit() || exchange.response_headers.is_event_stream() {
        return None;
    }
    if let Some(problem) = compression(exchange) {
        return Some((NOT_COMPRESSED, problem));
    }
    let is_json = exchange.response_headers.is_json();
    if is_json && count_values(&frame.bytes)? > 1 {
        let problem = "the body holds several messages (NDJSON), but `application/json` is one JSON object; \
                       several messages need `text/event-stream`";
        return Some((CONTENT_TYPE, problem.to_owned()));
    }
    None
}

fn compression(exchange: &Exchange) -> Option<String> {
    let coding = quote(exchange.response_headers.content_coding()?);
    Some(format!(
        "the reply is compressed with {coding}, though the request said `Accept-Encoding: identity`"
    ))
}

/// How many JSON objects follow each other in `bytes`; `None` if it holds anything else.
fn count_values(bytes: &[u8]) -> Option<usize> {
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return None;
    }
    let values = serde_json::Deserializer::from_slice(bytes).into_iter::<IgnoredAny>();
    values.collect::<Result<Vec<_>, _>>().ok().map(|all| all.len())
}
