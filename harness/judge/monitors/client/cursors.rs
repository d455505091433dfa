//! A client sends only the cursors that it was given, and stops at the last page.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use serde_json::Value;

use super::{Monitor, is_clients, is_farewell, opens_session};
use crate::{
    judge::{Conversation, Entry, Message, MessageKind, Verdicts},
    spec::{Role, shapes::show},
};

checks! {
    OPAQUE = "pagination/cursor-opaque",
    TASKS_OPAQUE = "tasks/list-cursor-opaque",
    NOT_KEPT = "pagination/cursor-not-kept-across-sessions",
    ENDS = "pagination/absent-cursor-ends",
}

const MAX_CURSORS: usize = 100_000;
/// A page may be fetched again to refresh it; this often in a row, it is a loop.
const LOOP: u32 = 3;

#[derive(Default)]
pub struct Cursors {
    hasher: RandomState,
    /// The latest session in which each cursor, by its hash, was given.
    issued: HashMap<u64, u32>,
    session: u32,
    /// The last page of a list that has several, until the client asks for something else.
    last_page: Option<Message>,
    repeats: u32,
}

impl Monitor for Cursors {
    fn event(&mut self, entry: &Entry, _: &Conversation, verdicts: &mut Verdicts) {
        if is_farewell(entry) && self.last_page.take().is_some() {
            verdicts.pass(ENDS);
        }
    }

    fn message(&mut self, message: &Message, _: &Conversation, verdicts: &mut Verdicts) {
        if opens_session(message) {
            self.session += 1;
        } else if is_clients(message, MessageKind::Request) {
            self.judge_end(message, verdicts);
            if message.method().ends_with("/list") && self.issued.len() < MAX_CURSORS {
                self.judge_cursor(message, verdicts);
            }
        } else if let (Role::Server, Some(request), Some(page)) =
            (message.from, message.request(), message.result())
        {
            match page["nextCursor"].as_str() {
                Some(cursor) if self.issued.len() < MAX_CURSORS => {
                    self.issued.insert(self.hasher.hash_one(cursor), self.session);
                }
                None if request.params()["cursor"].is_string() => self.last_page = Some(message.truncated()),
                _ => {}
            }
        }
    }
}

impl Cursors {
    fn judge_end(&mut self, message: &Message, verdicts: &mut Verdicts) {
        let Some(page) = self.last_page.take() else { return };
        let cursor = page.request().map_or(&Value::Null, |request| &request.params()["cursor"]);
        let is_repeat = page.method() == message.method() && message.params()["cursor"] == *cursor;
        self.repeats = if is_repeat { self.repeats + 1 } else { 0 };
        if !is_repeat {
            verdicts.pass(ENDS);
        } else if self.repeats >= LOOP {
            let problem = "the client keeps asking for the page that has no `nextCursor`";
            verdicts.fail(ENDS, message.method(), problem).citing(&page.entry).general();
        }
    }

    fn judge_cursor(&self, message: &Message, verdicts: &mut Verdicts) {
        let cursor = &message.params()["cursor"];
        let Some(text) = cursor.as_str() else {
            if cursor.is_null() && self.issued.values().any(|session| *session < self.session) {
                verdicts.pass(NOT_KEPT);
            }
            return;
        };
        let opaque = if message.method() == "tasks/list" { TASKS_OPAQUE } else { OPAQUE };
        let (requirement, problem) = match self.issued.get(&self.hasher.hash_one(text)) {
            Some(session) if *session == self.session => return verdicts.pass(opaque),
            Some(_) => (NOT_KEPT, "was given in an earlier session"),
            None => (opaque, "is no `nextCursor` that the server gave"),
        };
        let problem = format!("the cursor {} {problem}", show(cursor));
        verdicts.fail(requirement, message.method(), problem).in_member(["params", "cursor"]).general();
    }
}
