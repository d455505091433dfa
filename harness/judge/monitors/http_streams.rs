//! What the event streams of Streamable HTTP carry, and how they end.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use serde_json::Value;

use super::Monitor;
use crate::{
    judge::{Conversation, Entry, Event, Exchange, Form, Message, MessageKind, ResponseLink, Verdicts},
    spec::{
        Level, Revision, Role, Transport, keys,
        shapes::quote,
        wire::{ExchangeEnd, ExchangeId, SseEvent},
    },
};

checks! {
    CARRIES_RESPONSE = "http/stream-carries-response",
    OPEN_UNTIL_RESPONSE = "http/stream-open-until-response",
    RELATED = "http/stream-messages-related",
    RELATED_ADVISED = "http/stream-messages-related-advised",
    PRIMING = "http/stream-priming-event",
    RETRY_BEFORE_CLOSE = "http/retry-before-early-close",
    GET_UNRELATED = "http/get-stream-unrelated",
    GET_NO_RESPONSES = "http/get-stream-no-responses",
    ONE_STREAM = "http/message-on-one-stream",
    EVENT_ID_UNIQUE = "http/event-id-unique",
    REPLAY_SAME_STREAM = "http/replay-same-stream-only",
    TEARDOWN_RESULT = "subscriptions/teardown-sends-result",
}

const MAX_EVENT_IDS: usize = 100_000;
const MAX_EVENT_ID_BYTES: usize = 512;
const MAX_RECENT: usize = 16;
const BROADCAST_WINDOW: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Stream {
    has_event_id: bool,
    has_retry: bool,
    has_cut_off_data: bool,
    /// A response came, or a cancellation in place of one.
    is_concluded: bool,
}

#[derive(Default)]
pub struct HttpStreams {
    open: BTreeMap<ExchangeId, Stream>,
    /// The stream on which each event id was first used.
    event_ids: HashMap<String, ExchangeId>,
    /// The latest messages, truncated, each with a hash of the whole of it.
    recent: VecDeque<(Message, u64)>,
    hasher: RandomState,
    /// The method of the first message that came on two streams.
    first_copied: Option<String>,
}

impl Monitor for HttpStreams {
    fn event(&mut self, entry: &Entry, conversation: &Conversation, verdicts: &mut Verdicts) {
        let Some(exchange) = event_stream(entry, conversation) else { return };
        match &*entry.event {
            Event::Sse { exchange: id, event } => self.block(*id, exchange, event, conversation, verdicts),
            // It may well have been the response.
            Event::Frame { exchange: Some(id), frame, .. } if frame.is_past_limit() => {
                self.open.entry(*id).or_default().is_concluded = true;
            }
            Event::ExchangeEnded { exchange: id, end } => {
                let stream = self.open.remove(id).unwrap_or_default();
                if *end != ExchangeEnd::Abandoned && Form::of(exchange.sent()) == Form::Request {
                    judge_end(&stream, exchange, end, conversation, verdicts);
                }
            }
            _ => {}
        }
    }

    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if message.from != Role::Server {
            return;
        }
        let exchange = event_stream(&message.entry, conversation);
        let Some((exchange, id)) = exchange.zip(message.exchange()) else { return };
        if message.kind.is_response() || message.method() == "notifications/cancelled" {
            self.open.entry(id).or_default().is_concluded = true;
        }
        let owner = owner(message, conversation);
        if exchange.is_resumption() {
            let resumed = exchange
                .request_headers
                .get(keys::LAST_EVENT_ID_HEADER)
                .and_then(|id| self.event_ids.get(id));
            let is_first_resumption =
                |id: &&ExchangeId| conversation.exchange(**id).is_some_and(|first| !first.is_resumption());
            if let Some((resumed, owner)) = resumed.filter(is_first_resumption).zip(owner) {
                let problem = (owner != *resumed)
                    .then(|| "a resumed stream replays another stream's message".to_owned());
                verdicts.check(REPLAY_SAME_STREAM, "Last-Event-ID", problem);
            }
            return;
        }
        if self.is_copy(message, exchange, conversation, verdicts) {
            return;
        }
        if exchange.method == "GET" {
            let is_response = message.kind.is_response();
            verdicts.check(
                GET_NO_RESPONSES,
                "GET",
                is_response.then(|| "a response came on the GET stream".to_owned()),
            );
            let problem = (owner.is_some() && !is_response)
                .then(|| "progress of a running request came on the GET stream".to_owned());
            verdicts.check(GET_UNRELATED, "GET", problem);
        } else if !message.kind.is_response() {
            let is_foreign = owner.is_some_and(|owner| owner != id)
                || is_news_from_elsewhere(message, exchange.sent(), conversation.revision);
            let problem = is_foreign
                .then(|| format!("`{}` has nothing to do with the stream's request", message.method()));
            for requirement in [RELATED, RELATED_ADVISED] {
                verdicts.check(requirement, message.method(), problem.clone());
            }
        }
    }
}

impl HttpStreams {
    fn block(
        &mut self,
        id: ExchangeId,
        exchange: &Exchange,
        event: &SseEvent,
        conversation: &Conversation,
        verdicts: &mut Verdicts,
    ) {
        let is_first = !self.open.contains_key(&id);
        let stream = self.open.entry(id).or_default();
        let event_id = event.id.as_ref().filter(|id| !id.is_empty() && !event.cut_off);
        stream.has_event_id |= event_id.is_some();
        stream.has_cut_off_data = event.cut_off && event.data.is_some();
        stream.has_retry |= event.retry.is_some();
        // Before `initialize` is answered, the server cannot know that the client takes empty events.
        if is_first
            && exchange.method == "POST"
            && !exchange.is_crafted
            && exchange.sent()["method"] != "initialize"
        {
            let is_primed = event_id.is_some() && event.message().is_none();
            let problem =
                (!is_primed).then(|| "the stream does not begin with an id and empty data".to_owned());
            let level = if event_id.is_some() { Level::Should } else { Level::Advice };
            verdicts.check(PRIMING, "event streams", problem).map(|violation| violation.at_most(level));
        }
        let is_tracked =
            |event_id: &&String| event_id.len() <= MAX_EVENT_ID_BYTES && self.event_ids.len() < MAX_EVENT_IDS;
        let Some(event_id) = event_id.filter(is_tracked) else { return };
        if !exchange.is_resumption() && !self.event_ids.is_empty() {
            let first_use = self.event_ids.get(event_id).map(|first| {
                let first = conversation.exchange(*first);
                first.map_or("an earlier request", |first| {
                    first.sent()["method"].as_str().unwrap_or(&first.method)
                })
            });
            let problem = first_use.map(|first| {
                format!("the event id {} was used before, on the stream of {first}", quote(event_id))
            });
            // The stream of `initialize` may be said to come before the session.
            let level = if first_use == Some("initialize") { Level::Should } else { Level::Must };
            verdicts.check(EVENT_ID_UNIQUE, "event ids", problem).map(|violation| violation.at_most(level));
        }
        self.event_ids.entry(event_id.clone()).or_insert(id);
    }

    /// Whether `message` has just come on another stream too.
    fn is_copy(
        &mut self,
        message: &Message,
        exchange: &Exchange,
        conversation: &Conversation,
        verdicts: &mut Verdicts,
    ) -> bool {
        let is_get =
            |entry: &Entry| conversation.exchange_of(entry).is_some_and(|other| other.method == "GET");
        // Two log lines or change notices may well read alike; on two listening streams they are a broadcast.
        // The same goes for progress under a token of no request, which has a finding of its own.
        let is_unique = message.kind != MessageKind::Notification || owner(message, conversation).is_some();
        // A request that reads like one on a stream that has ended uses its id again, and is no copy either.
        let is_over = |earlier: &Message| {
            earlier.kind == MessageKind::Request
                && earlier.exchange().is_none_or(|id| !self.open.contains_key(&id))
        };
        // Ids and tokens may be used again, so what belongs to this stream's own request is no copy.
        let is_own = |message: &Message| owner(message, conversation) == message.exchange();
        let is_new = is_own(message) && !matches!(message.link, ResponseLink::Repeats(_));
        let hash = self.hasher.hash_one(message.value());
        let copy = self.recent.iter().find(|(earlier, earlier_hash)| {
            !is_new
                && !is_over(earlier)
                && earlier.exchange() != message.exchange()
                && *earlier_hash == hash
                && (is_unique
                    || exchange.method == "GET"
                        && is_get(&earlier.entry)
                        && message.entry.at < earlier.entry.at + BROADCAST_WINDOW)
                && !(message.kind.is_response() && message.value()["id"].is_null())
        });
        let is_copy = copy.is_some();
        if let Some((copy, _)) = copy {
            let first = self.first_copied.get_or_insert_with(|| message.method().to_owned());
            // One pair could still be a notice that was sent twice, once on each stream.
            let level = if is_unique || first != message.method() { Level::Must } else { Level::Should };
            verdicts
                .fail(ONE_STREAM, "event streams", "one message came on two streams")
                .citing(&copy.entry)
                .at_most(level);
        } else if self.open.len() > 1 {
            verdicts.pass(ONE_STREAM);
        }
        if self.recent.len() == MAX_RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back((message.truncated(), hash));
        is_copy
    }
}

fn event_stream<'a>(entry: &Entry, conversation: &'a Conversation) -> Option<&'a Exchange> {
    let exchange = conversation.exchange_of(entry)?;
    (conversation.transport == Transport::Http
        && exchange.is_success()
        && exchange.response_headers.is_event_stream())
    .then_some(exchange)
}

/// The POST whose request `message` answers, or reports progress on.
fn owner(message: &Message, conversation: &Conversation) -> Option<ExchangeId> {
    if let ResponseLink::Answers(request) | ResponseLink::Repeats(request) = &message.link {
        return request.entry.event.exchange();
    }
    if message.method() != "notifications/progress" {
        return None;
    }
    let token = message.params().get("progressToken")?;
    let mut requests =
        conversation.open_requests(Role::Client).chain(conversation.answered(Role::Client).rev());
    let request = requests.find(|request| request.meta().get("progressToken") == Some(token))?;
    // A task outlives the stream of its request, and may report on any.
    request.entry.event.exchange().filter(|_| request.params().get("task").is_none())
}

/// A modern change notice belongs to a subscription. A legacy one can stem from a tool call, but not
/// from a request that only reads.
fn is_news_from_elsewhere(message: &Message, request: &Value, revision: Revision) -> bool {
    let is_notice = message.method().ends_with("/list_changed") || message.method().ends_with("/updated");
    let method = request["method"].as_str().unwrap_or_default();
    let only_reads = method.ends_with("/list") || matches!(method, "ping" | "prompts/get");
    is_notice && (only_reads || revision.is_modern() && method != "subscriptions/listen")
}

fn judge_end(
    stream: &Stream,
    exchange: &Exchange,
    end: &ExchangeEnd,
    conversation: &Conversation,
    verdicts: &mut Verdicts,
) {
    let request = exchange.sent();
    let method = request["method"].as_str().unwrap_or_default();
    let early = (!stream.is_concluded).then(|| "the stream ended before its response".to_owned());
    let is_cancelled = conversation.is_cancelled(Role::Client, &request["id"]);
    let is_broken = matches!(end, ExchangeEnd::Broken(_));
    // The response may be there, unreadable, and then another rule says why.
    let is_unreadable = stream.has_cut_off_data || exchange.response_headers.content_coding().is_some();
    let (requirement, problem) = if method == "subscriptions/listen" {
        (TEARDOWN_RESULT, early)
    } else if stream.is_concluded {
        verdicts.pass(OPEN_UNTIL_RESPONSE);
        (CARRIES_RESPONSE, None)
    } else if is_cancelled || is_unreadable || is_broken && !stream.has_event_id {
        return;
    } else if !stream.has_event_id {
        (CARRIES_RESPONSE, early)
    } else if conversation.revision < Revision::V2025_11_25 {
        (OPEN_UNTIL_RESPONSE, early)
    } else {
        let problem = (!stream.has_retry).then(|| "the stream closed early with no `retry` field".to_owned());
        (RETRY_BEFORE_CLOSE, problem)
    };
    if let Some(violation) = verdicts.check(requirement, method, problem) {
        violation.general();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        judge::{Judge, monitors::testing::broken},
        spec::wire::Headers,
    };

    /// What is broken when two calls, with the tokens 1 and 2, each get progress under `token`.
    fn broken_by_progress_under(token: Value, texts: [&str; 2]) -> Vec<String> {
        let mut judge = Judge::new(Revision::V2025_11_25, Transport::Http, &[Role::Server]);
        let mut record = |event| drop(judge.record(Duration::ZERO, event));
        let frame =
            |from, exchange, message: Value| Event::of_bytes(from, Some(exchange), message.to_string());
        for (exchange, text) in [1, 2].into_iter().zip(texts) {
            let params = json!({"name": "slow", "_meta": {"progressToken": exchange}});
            let call = json!({"jsonrpc": "2.0", "id": exchange, "method": "tools/call", "params": params});
            let params = json!({"progressToken": token, "progress": 1, "message": text});
            let progress = json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params});
            let headers = Headers(vec![("Content-Type".into(), "text/event-stream".into())]);
            record(Event::of_request(exchange, "POST", Headers::default()));
            record(frame(Role::Client, exchange, call));
            record(Event::HttpResponse { exchange, status: 200, headers });
            record(frame(Role::Server, exchange, progress));
        }
        broken(&judge.take_evidence()).into_iter().map(|id| id.to_string()).collect()
    }

    #[test]
    fn progress_under_a_made_up_token_is_no_copy_though_progress_of_one_request_is() {
        let made_up = broken_by_progress_under(json!("made-up"), ["Working"; 2]);
        assert!(!made_up.is_empty() && made_up.iter().all(|id| id.starts_with("progress/")), "{made_up:?}");
        assert!(broken_by_progress_under(json!(1), ["Working"; 2]).contains(&ONE_STREAM.to_string()));
    }

    #[test]
    fn a_large_message_is_a_copy_only_if_all_of_it_is() {
        let [first, other] = ["a", "b"].map(|end| "x".repeat(300_000) + end);
        assert!(broken_by_progress_under(json!(1), [&first, &first]).contains(&ONE_STREAM.to_string()));
        assert!(!broken_by_progress_under(json!(1), [&first, &other]).contains(&ONE_STREAM.to_string()));
    }
}
