//! Progress belongs to a running request that asked for it, and only goes up.

use std::{collections::VecDeque, time::Duration};

use serde_json::Value;

use super::Monitor;
use crate::{
    judge::{Conversation, Entry, Message, MessageKind, Sent, Verdicts, id_text},
    spec::{Role, Transport, json, shapes::show},
};

checks! {
    TOKEN_TYPE = "progress/token-type-by-server",
    TOKEN_UNIQUE = "progress/token-unique-by-server",
    INCREASES = "progress/value-increases",
    MESSAGE_READABLE = "progress/message-readable",
    KNOWN_TOKEN = "progress/known-token-only",
    STOPS = "progress/stops-after-completion",
}

const MAX_TOKENS: usize = 1_024;
/// Order across HTTP streams proves nothing, unless the gap is this wide.
const CROSS_STREAM_GRACE: Duration = Duration::from_secs(1);

struct ProgressToken {
    text: String,
    requester: Role,
    subject: String,
    request: Entry,
    latest: Option<(Value, Entry)>,
    response: Option<Entry>,
    /// A task goes on after the response that creates it.
    outlives_response: bool,
}

#[derive(Default)]
pub struct Progress {
    tokens: VecDeque<ProgressToken>,
    /// A request that reported progress has finished, so what follows shows whether progress stopped.
    has_finished_one: [bool; 2],
}

impl Monitor for Progress {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        match message.kind {
            MessageKind::Request => self.request(message, conversation, verdicts),
            MessageKind::Notification if message.method() == "notifications/progress" => {
                if !conversation.is_resumed(&message.entry) {
                    self.notification(message, verdicts);
                }
            }
            MessageKind::Notification => {}
            MessageKind::Result | MessageKind::Error => {
                if self.has_finished_one[message.from as usize] {
                    verdicts.pass(STOPS);
                }
                let Some(request) = message.request() else { return };
                if let Some(token) =
                    self.tokens.iter_mut().rfind(|token| token.request.seq == request.entry.seq)
                {
                    token.response = Some(message.entry.truncated());
                    token.outlives_response =
                        message.creates_task() || request.params().get("task").is_some();
                    self.has_finished_one[message.from as usize] |= token.latest.is_some();
                }
            }
        }
    }
}

impl Progress {
    fn request(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        let Some(token) = message.params()["_meta"].get("progressToken") else { return };
        let member = ["params", "_meta", "progressToken"];
        let is_valid = token.is_string() || json::is_integer(token);
        let problem = (!is_valid).then(|| format!("`progressToken` is {}", show(token)));
        verdicts
            .check(TOKEN_TYPE, message.method(), problem)
            .map(|violation| violation.in_member(member).general());

        let text = id_text(token);
        // A request is over for its sender once it is cancelled, or its HTTP exchange has ended.
        let is_over = |open: &Sent| {
            open.id().is_some_and(|id| conversation.is_cancelled(message.from, id))
                || conversation.transport == Transport::Http
                    && conversation.exchange_of(&open.entry).is_some_and(|exchange| exchange.has_ended)
        };
        let others = conversation
            .open_requests(message.from)
            .filter(|open| open.entry.seq != message.entry.seq && !is_over(open));
        for other in
            others.filter_map(|open| Some((open, open.meta().get("progressToken")?))).take(MAX_TOKENS)
        {
            let problem = (id_text(other.1) == text)
                .then(|| format!("two open requests share the token {}", show(token)));
            let violation = verdicts.check(TOKEN_UNIQUE, message.method(), problem);
            violation.map(|violation| violation.in_member(member).citing(&other.0.entry).general());
        }

        if self.tokens.len() == MAX_TOKENS {
            self.tokens.pop_front();
        }
        let named = message.params()["name"].as_str().or(message.params()["uri"].as_str());
        self.tokens.push_back(ProgressToken {
            text,
            requester: message.from,
            subject: named.unwrap_or(message.method()).to_owned(),
            request: message.entry.truncated(),
            latest: None,
            response: None,
            outlives_response: false,
        });
    }

    fn notification(&mut self, message: &Message, verdicts: &mut Verdicts) {
        let params = message.params();
        let Some(quoted) = params.get("progressToken").filter(|token| token.is_string() || token.is_number())
        else {
            return;
        };
        let (text, is_full) = (id_text(quoted), self.tokens.len() == MAX_TOKENS);
        let is_quoted = |token: &&mut ProgressToken| token.requester != message.from && token.text == text;
        let Some(token) = self.tokens.iter_mut().rfind(is_quoted) else {
            if !is_full {
                let problem = format!("progress quotes the token {}, which no request gave", show(quoted));
                let violation = verdicts.fail(KNOWN_TOKEN, message.method(), problem);
                violation.in_member(["params", "progressToken"]);
                self.tokens.back().map(|latest| violation.citing(&latest.request));
            }
            return;
        };
        let is_on_same_stream = |earlier: &Entry| earlier.event.exchange() == message.exchange();
        if let Some(response) = &token.response
            && !token.outlives_response
        {
            if is_on_same_stream(response) || message.entry.at > response.at + CROSS_STREAM_GRACE {
                let violation =
                    verdicts.fail(STOPS, &token.subject, "progress arrived after the request's response");
                violation.citing(&token.request).citing(response);
            }
            return;
        }
        verdicts.pass(KNOWN_TOKEN);

        if let Some(text) = params["message"].as_str() {
            let is_data = json::parse(text).is_ok_and(|value| value.is_object() || value.is_array());
            let is_unreadable = is_data || !text.chars().any(char::is_alphanumeric);
            let problem = is_unreadable
                .then(|| format!("the message {} tells a person nothing", show(&params["message"])));
            verdicts
                .check(MESSAGE_READABLE, &token.subject, problem)
                .map(|violation| violation.in_member(["params", "message"]));
        }
        let Some(value) = params.get("progress").filter(|value| value.is_number()) else { return };
        if let Some((before, earlier)) = token.latest.replace((value.clone(), message.entry.truncated()))
            && is_on_same_stream(&earlier)
        {
            let problem = (!json::is_less(&before, value))
                .then(|| format!("progress went from {} to {}", show(&before), show(value)));
            let violation = verdicts.check(INCREASES, &token.subject, problem);
            violation.map(|violation| {
                violation.in_member(["params", "progress"]).citing(&token.request).citing(&earlier)
            });
        }
    }
}
