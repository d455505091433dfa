//! How a client opens a conversation.

use std::time::Duration;

use serde_json::Value;

use super::{Monitor, is_clients, is_farewell, is_probe, opens_session};
use crate::{
    judge::{Conversation, Entry, Message, MessageKind, Verdicts},
    spec::{Revision, Role, Transport, shapes::show},
};

checks! {
    INITIALIZE_FIRST = "lifecycle/initialize-first",
    NOT_BATCHED = "batch/initialize-not-batched",
    OFFERS_SUPPORTED = "lifecycle/client-offers-supported-version",
    OFFERS_LATEST = "lifecycle/client-offers-latest-version",
    WAITS = "lifecycle/client-waits-for-initialize-result",
    INITIALIZED_SENT = "lifecycle/initialized-sent",
    PROBE_FIRST = "stdio/discover-probe-first",
}

const INITIALIZED: &str = "notifications/initialized";
/// One POST may overtake another, but not by this much.
const OVERTAKING_GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
enum HandshakeState {
    #[default]
    Unopened,
    /// `initialize` awaits its response.
    Asked {
        is_confirmed: bool,
    },
    /// `notifications/initialized` is due.
    Welcomed {
        result: Entry,
        /// The server named another version, over which the client may leave.
        may_leave: bool,
        first_request: Option<Entry>,
    },
    Open,
}

#[derive(Default)]
pub struct Handshake {
    stage: HandshakeState,
    has_requested: bool,
}

impl Monitor for Handshake {
    fn event(&mut self, entry: &Entry, _: &Conversation, verdicts: &mut Verdicts) {
        if let HandshakeState::Welcomed { may_leave, first_request, .. } = &self.stage
            && is_farewell(entry)
            && (first_request.is_some() || !may_leave)
        {
            self.blame_missing_confirmation(verdicts);
        }
    }

    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        let method = message.method();
        if message.from == Role::Server {
            if let (HandshakeState::Asked { is_confirmed }, Some(request)) = (&self.stage, message.request())
                && method == "initialize"
            {
                self.stage = match message.result() {
                    None => HandshakeState::Unopened,
                    Some(_) if *is_confirmed => HandshakeState::Open,
                    Some(result) => HandshakeState::Welcomed {
                        result: message.entry.truncated(),
                        may_leave: result["protocolVersion"] != request.params()["protocolVersion"],
                        first_request: None,
                    },
                };
            }
            return;
        }
        let is_request = is_clients(message, MessageKind::Request);
        if is_request && !std::mem::replace(&mut self.has_requested, true) && method != "initialize" {
            let problem = (method != "server/discover").then(|| format!("the first request is `{method}`"));
            verdicts.check(PROBE_FIRST, "opening", problem);
        }
        if opens_session(message) {
            let problem = message.index.map(|_| "`initialize` is part of a batch".to_owned());
            verdicts.check(NOT_BATCHED, method, problem);
            verdicts.pass(INITIALIZE_FIRST);
            judge_offer(&message.params()["protocolVersion"], verdicts);
            self.stage = HandshakeState::Asked { is_confirmed: false };
        } else if !message.kind.is_response()
            && !is_probe(message.value())
            && !["ping", "notifications/cancelled", ""].contains(&method)
        {
            self.judge_order(message, conversation.transport, verdicts);
        }
    }
}

fn judge_offer(offered: &Value, verdicts: &mut Verdicts) {
    let Some(text) = offered.as_str() else { return };
    // A date that we do not know may be that of a draft, or of a later revision.
    if !text.split(|character: char| !character.is_ascii_digit()).any(|digits| digits.len() == 4) {
        let problem = format!("{} is no revision of MCP, which are named by dates", show(offered));
        verdicts.fail(OFFERS_SUPPORTED, "initialize", problem).in_member(["params", "protocolVersion"]);
    } else if text == Revision::NEWEST_LEGACY.as_str() {
        verdicts.pass(OFFERS_LATEST);
    }
}

impl Handshake {
    fn judge_order(&mut self, message: &Message, transport: Transport, verdicts: &mut Verdicts) {
        let method = message.method();
        match &mut self.stage {
            HandshakeState::Unopened if verdicts.applies(INITIALIZE_FIRST) => {
                verdicts.fail(INITIALIZE_FIRST, "opening", format!("`{method}` came before `initialize`"));
                self.stage = HandshakeState::Open;
            }
            HandshakeState::Asked { is_confirmed } if method == INITIALIZED => {
                *is_confirmed = true;
                let problem = format!("`{method}` came before the result of `initialize`");
                verdicts.fail(INITIALIZED_SENT, INITIALIZED, problem);
            }
            HandshakeState::Asked { .. } if message.kind == MessageKind::Request => {
                verdicts.fail(WAITS, "opening", format!("`{method}` came before the result of `initialize`"));
            }
            HandshakeState::Welcomed { may_leave, .. } if method == INITIALIZED => {
                if !*may_leave {
                    verdicts.pass(OFFERS_SUPPORTED);
                }
                verdicts.pass(INITIALIZED_SENT);
                verdicts.pass(WAITS);
                self.stage = HandshakeState::Open;
            }
            HandshakeState::Welcomed { first_request, .. } if message.kind == MessageKind::Request => {
                let first = first_request.get_or_insert_with(|| message.entry.truncated());
                let is_ordered = matches!(transport, Transport::Stdio | Transport::Ws);
                if is_ordered || message.entry.at > first.at + OVERTAKING_GRACE {
                    self.blame_missing_confirmation(verdicts);
                }
            }
            _ => {}
        }
    }

    fn blame_missing_confirmation(&mut self, verdicts: &mut Verdicts) {
        let HandshakeState::Welcomed { result, first_request, .. } =
            std::mem::replace(&mut self.stage, HandshakeState::Open)
        else {
            return;
        };
        let deed = if first_request.is_some() { "went on to other requests" } else { "left" };
        let problem =
            format!("`initialize` succeeded, and the client {deed} without sending `{INITIALIZED}`");
        let violation = verdicts.fail(INITIALIZED_SENT, INITIALIZED, problem).citing(&result);
        first_request.map(|request| violation.citing(&request));
    }
}
