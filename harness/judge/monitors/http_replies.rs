//! The status and headers with which Streamable HTTP answers valid requests.

use std::collections::BTreeSet;

use super::Monitor;
use crate::{
    judge::{Conversation, Entry, Event, Exchange, Form, Verdicts, Violation},
    spec::{RequirementId, Role, Transport, keys, wire::ExchangeId},
};

checks! {
    POST_AND_GET = "http/endpoint-post-and-get",
    NOTIFICATION_202 = "http/notification-accepted-202",
    RESPONSE_202 = "http/response-accepted-202",
    REFUSAL_STATUS = "http/refused-input-error-status",
    CONTENT_TYPE = "http/request-content-type",
    NO_PROXY_BUFFERING = "http/no-proxy-buffering-header",
    GET_STREAM_OR_405 = "http/get-stream-or-405",
    SESSION_ID_ASCII = "session/id-visible-ascii",
}

#[derive(Default)]
pub struct HttpReplies {
    /// GET streams that are open. A server may refuse one more.
    listening: BTreeSet<ExchangeId>,
    /// A DELETE may overtake an earlier GET, which is then rightly refused.
    has_sent_delete: bool,
}

impl Monitor for HttpReplies {
    fn event(&mut self, entry: &Entry, conversation: &Conversation, verdicts: &mut Verdicts) {
        if conversation.transport != Transport::Http {
            return;
        }
        let Some(exchange) = conversation.exchange_of(entry) else { return };
        match &*entry.event {
            Event::HttpRequest { exchange: id, method, .. } if method == "GET" => {
                _ = self.listening.insert(*id)
            }
            Event::HttpRequest { method, .. } if method == "DELETE" => self.has_sent_delete = true,
            Event::ExchangeEnded { exchange: id, .. } => _ = self.listening.remove(id),
            Event::HttpResponse { status, headers, .. } => {
                if headers.is_event_stream() {
                    let is_off = headers
                        .get("x-accel-buffering")
                        .is_some_and(|value| value.eq_ignore_ascii_case("no"));
                    let problem =
                        (!is_off).then(|| "an event stream has no `X-Accel-Buffering: no`".to_owned());
                    verdicts.check(NO_PROXY_BUFFERING, "event streams", problem);
                }
                match exchange.method.as_str() {
                    "POST" => judge_post(exchange, *status, verdicts),
                    "GET" if !exchange.is_crafted && self.listening.len() == 1 && !self.has_sent_delete => {
                        judge_get(exchange, *status, verdicts)
                    }
                    _ => {}
                }
            }
            Event::Frame { from: Role::Server, frame, .. } if exchange.is_success() => {
                let Some(requirement) = acknowledgement_rule(exchange) else { return };
                if frame.value().get("error").is_some() {
                    let problem =
                        "the input was refused in the body, under a status that says it was accepted";
                    verdicts.fail(REFUSAL_STATUS, subject(exchange), problem).general();
                } else if exchange.status == Some(202) {
                    verdicts.fail(requirement, subject(exchange), "status 202 came with a body").general();
                }
            }
            _ => {}
        }
    }
}

fn subject(exchange: &Exchange) -> &str {
    exchange.sent()["method"].as_str().unwrap_or("POST")
}

/// The rule for acknowledging a body that asks for no response.
fn acknowledgement_rule(exchange: &Exchange) -> Option<RequirementId> {
    let sent = exchange.sent();
    let mut forms = sent.as_array().map_or(std::slice::from_ref(sent), Vec::as_slice).iter().map(Form::of);
    let first = forms.next()?;
    match first {
        _ if !forms.all(|form| form == first) => None,
        Form::Notification if !sent.is_array() => Some(NOTIFICATION_202),
        Form::Response => Some(RESPONSE_202),
        _ => None,
    }
}

fn judge_post(exchange: &Exchange, status: u16, verdicts: &mut Verdicts) {
    let headers = &exchange.response_headers;
    let (requirement, problem) = match acknowledgement_rule(exchange) {
        Some(_) if status >= 400 => (REFUSAL_STATUS, None),
        Some(requirement) => {
            (requirement, (status != 202).then(|| format!("the POST was accepted with status {status}")))
        }
        None if exchange.is_success() && Form::of(exchange.sent()) == Form::Request => {
            let media_type = headers.media_type();
            let problem = match media_type.as_deref() {
                _ if !exchange.carries_messages() => {
                    Some(format!("a request got status {status}, which has no room for a response"))
                }
                Some("application/json" | "text/event-stream") => None,
                Some(other) => Some(format!("a request was answered as `{other}`")),
                None => Some("a request was answered with no Content-Type".to_owned()),
            };
            (CONTENT_TYPE, problem)
        }
        None => return,
    };
    if let Some(violation) = verdicts.check(requirement, subject(exchange), problem) {
        violation.general();
    }

    if subject(exchange) == "initialize"
        && let Some(session) = headers.get(keys::SESSION_HEADER)
    {
        let stray = session.chars().find(|character| !character.is_ascii_graphic());
        let problem =
            stray.map(|character| format!("the session id holds the character U+{:04X}", character as u32));
        verdicts.check(SESSION_ID_ASCII, keys::SESSION_HEADER, problem);
    }
}

impl Violation {
    /// Whether it is about the status of a GET, which a server also refuses when it does not know the session.
    pub fn is_about_get_status(&self) -> bool {
        self.requirement.is_one_of(&[POST_AND_GET, GET_STREAM_OR_405])
    }
}

fn judge_get(exchange: &Exchange, status: u16, verdicts: &mut Verdicts) {
    if matches!(status, 401 | 403 | 429 | 503) {
        return;
    }
    let is_allowed =
        status == 405 || exchange.carries_messages() && exchange.response_headers.is_event_stream();
    let media_type = exchange.response_headers.media_type().unwrap_or_else(|| "no content type".to_owned());
    let problem =
        (!is_allowed).then(|| format!("GET got status {status} and {media_type}, neither a stream nor 405"));
    if is_allowed {
        verdicts.pass(POST_AND_GET);
        verdicts.pass(GET_STREAM_OR_405);
    } else {
        // 404 says that the endpoint has no GET route at all.
        verdicts.check(if status == 404 { POST_AND_GET } else { GET_STREAM_OR_405 }, "GET", problem);
    }
}
