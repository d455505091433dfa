//! The headers that tie a legacy client's HTTP requests to its session.

use super::{Monitor, is_probe, opens_session};
use crate::{
    judge::{Conversation, Entry, Event, Exchange, Message, Verdicts},
    spec::{
        Revision, Role, Transport,
        keys::{SESSION_HEADER, VERSION_HEADER},
        shapes::quote,
    },
};

checks! {
    ID_SENT_BACK = "session/id-sent-back",
    REINITIALIZES = "session/reinitialize-after-404",
    DELETES = "session/delete-when-done",
    VERSION_SENT = "http/version-header-after-initialize",
    VERSION_NEGOTIATED = "http/version-header-is-negotiated",
}

/// A value that the server gave, and where.
type Given = Option<(String, Entry)>;

#[derive(Default)]
pub struct Session {
    id: Given,
    /// Requests may still be on their way with the id of the session before.
    former_id: Option<String>,
    version: Given,
    /// The 404 with which the server ended the session.
    expiry: Option<Entry>,
    is_deleted: bool,
}

impl Monitor for Session {
    fn event(&mut self, entry: &Entry, conversation: &Conversation, verdicts: &mut Verdicts) {
        match (&*entry.event, conversation.exchange_of(entry)) {
            _ if conversation.transport != Transport::Http => {}
            (Event::HttpRequest { method, .. }, Some(exchange)) if method == "GET" || method == "DELETE" => {
                // A client that turns the server's version down has agreed on none.
                if !conversation.is_initialized && method != "GET" {
                    self.version = None;
                }
                self.judge_headers(exchange, verdicts);
                if method == "DELETE" && self.id.is_some() {
                    self.is_deleted = true;
                    verdicts.pass(DELETES);
                }
            }
            (Event::HttpResponse { status, headers, .. }, Some(exchange)) => {
                let sent_id = exchange.request_headers.get(SESSION_HEADER);
                if exchange.sent()["method"] == "initialize" && exchange.is_success() {
                    self.id = headers.get(SESSION_HEADER).map(|id| (id.to_owned(), entry.clone()));
                } else if *status == 404 && self.id.as_ref().is_some_and(|(id, _)| sent_id == Some(id)) {
                    self.expiry.get_or_insert_with(|| entry.clone());
                }
            }
            (Event::InputClosed, _) if !self.is_deleted && self.expiry.is_none() => {
                if let Some((_, issue)) = &self.id {
                    verdicts
                        .fail(DELETES, "DELETE", "the client left without ending its session")
                        .citing(issue);
                }
            }
            _ => {}
        }
    }

    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if conversation.transport != Transport::Http {
            return;
        }
        let Some(exchange) = conversation.exchange_of(&message.entry) else { return };
        if opens_session(message) {
            if let Some(expiry) = &self.expiry {
                let has_id = exchange.request_headers.get(SESSION_HEADER).is_some();
                let problem = has_id.then(|| format!("the new `initialize` still has {SESSION_HEADER}"));
                verdicts.check(REINITIALIZES, SESSION_HEADER, problem).map(|found| found.citing(expiry));
            }
            *self = Self { former_id: self.id.take().map(|(id, _)| id), ..Self::default() };
        } else if message.from == Role::Client {
            if !is_probe(message.value()) || self.version.is_some() && message.method() != "server/discover" {
                self.judge_headers(exchange, verdicts);
            }
        } else if message.method() == "initialize" {
            let agreed = message
                .result()
                .and_then(|result| result["protocolVersion"].as_str())
                .filter(|version| version.parse::<Revision>().is_ok());
            self.version = agreed.map(|version| (version.to_owned(), message.entry.truncated()));
        }
    }
}

impl Session {
    fn judge_headers(&self, exchange: &Exchange, verdicts: &mut Verdicts) {
        let began = exchange.entries.first().map_or(0, |head| head.seq);
        let is_known = |(_, given): &&(String, Entry)| given.seq < began;
        let (headers, verb) = (&exchange.request_headers, &exchange.method);
        let sent_id = headers.get(SESSION_HEADER);
        if self.expiry.is_some()
            || self.is_deleted
            || sent_id.is_some() && sent_id == self.former_id.as_deref()
        {
            return;
        }
        if let Some((id, issue)) = self.id.as_ref().filter(is_known) {
            let problem = match sent_id {
                None => Some(format!("a {verb} has no {SESSION_HEADER} header")),
                Some(sent) => (sent != id).then(|| format!("{SESSION_HEADER} is not the id that was issued")),
            };
            verdicts.check(ID_SENT_BACK, verb, problem).map(|found| found.citing(issue).general());
        }
        if let Some((agreed, result)) = self.version.as_ref().filter(is_known) {
            let sent = headers.get(VERSION_HEADER);
            let problem = sent.is_none().then(|| format!("a {verb} has no {VERSION_HEADER} header"));
            verdicts.check(VERSION_SENT, verb, problem).map(|found| found.general());
            let Some(sent) = sent else { return };
            let problem = (sent != agreed)
                .then(|| format!("{VERSION_HEADER} is {}, not {}", quote(sent), quote(agreed)));
            verdicts.check(VERSION_NEGOTIATED, verb, problem).map(|found| found.citing(result).general());
        }
    }
}
