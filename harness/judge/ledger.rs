//! What one side has sent, and which of it each response of the other side answers.
//!
//! A server that gets ids wrong must still be testable, so a response is linked on weaker
//! grounds when its id does not match. Whether the id was right is for a monitor to say.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
};

use serde_json::Value;

use super::{Entry, Form, Frame, Message, MessageKind, ResponseLink, Sent, Seq, id_text, message::value_at};
use crate::spec::{Role, wire::ExchangeId};

/// How many open, and how many answered, inputs are remembered.
const MAX_OPEN: usize = 4_096;
const MAX_ANSWERED: usize = 256;
const MAX_ONE_WAY: usize = 8;
const MAX_STRAYS: usize = 16;
/// An input that needs no response is not blamed for one after this many later requests were answered.
const OVERTAKEN_LIMIT: u8 = 3;

impl Sent {
    fn key(&self) -> Key {
        (self.entry.seq, self.index)
    }
}

type Key = (Seq, Option<usize>);

struct OpenInput {
    sent: Arc<Sent>,
    is_cancelled: bool,
    overtaken: u8,
}

#[derive(Default)]
pub(super) struct Ledger {
    open: BTreeMap<Key, OpenInput>,
    open_by_id: HashMap<String, Key>,
    /// The latest inputs that ask for no response; older ones are forgotten.
    one_way: VecDeque<Key>,
    answered: VecDeque<Arc<Sent>>,
    /// Responses with a foreign id, held until it is clear whether the right one is coming, each
    /// with the input that explains it if the right one does come.
    strays: VecDeque<(Message, Option<Key>)>,
    /// The last response had a wrong id, so the next one with an unknown id is linked without waiting.
    ids_are_unreliable: bool,
    /// How many open inputs were dropped for lack of room. Each may explain a response with an unknown id.
    forgotten: usize,
}

/// Whether `echoed` is `id` turned from a number into a string, the reverse, or rounded to a double.
fn is_garbled_copy(id: &Value, echoed: &Value) -> bool {
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    number(id).is_some_and(|id| Some(id) == number(echoed))
}

impl Ledger {
    pub fn add(&mut self, entry: &Entry, index: Option<usize>) {
        let is_sound = entry.event.frame().is_some_and(|frame| frame.is_utf8 && !frame.is_marked_invalid);
        let form = if is_sound { Form::of(value_at(entry, index)) } else { Form::Invalid };
        let is_only_cited = entry.event.actor() == Role::Server && form != Form::Request;
        let sent = Sent { entry: if is_only_cited { entry.truncated() } else { entry.clone() }, index, form };
        if form != Form::Request {
            self.one_way.push_back(sent.key());
        }
        if self.one_way.len() > MAX_ONE_WAY
            && let Some(oldest) = self.one_way.pop_front().filter(|key| self.open.contains_key(key))
        {
            self.close(oldest);
        }
        if self.open.len() >= MAX_OPEN {
            let cancelled = self.open.iter().find(|(_, open)| open.is_cancelled);
            if let Some((&oldest, _)) = cancelled.or(self.open.first_key_value()) {
                self.close(oldest);
                self.forgotten += 1;
            }
        }
        if let Some(id) = sent.id()
            && sent.form != Form::Response
        {
            self.open_by_id.insert(id_text(id), sent.key());
        }
        self.open.insert(sent.key(), OpenInput { sent: Arc::new(sent), is_cancelled: false, overtaken: 0 });
    }

    pub fn cancel(&mut self, id: &Value) {
        if let Some(open) = self.open_by_id.get(&id_text(id)).and_then(|key| self.open.get_mut(key)) {
            open.is_cancelled = true;
        }
    }

    pub fn is_cancelled(&self, id: &Value) -> bool {
        self.open_by_id
            .get(&id_text(id))
            .and_then(|key| self.open.get(key))
            .is_some_and(|open| open.is_cancelled)
    }

    pub fn open_requests(&self) -> impl Iterator<Item = &Arc<Sent>> {
        self.open.values().map(|open| &open.sent).filter(|sent| sent.form == Form::Request)
    }

    pub fn open_request(&self, id: &Value) -> Option<&Arc<Sent>> {
        self.open.get(self.open_by_id.get(&id_text(id))?).map(|open| &open.sent)
    }

    pub fn answered(&self) -> impl DoubleEndedIterator<Item = &Arc<Sent>> {
        self.answered.iter()
    }

    pub fn has_strays(&self) -> bool {
        !self.strays.is_empty()
    }

    /// Links `response`, and returns every response whose link is now known. `exchange` is the HTTP
    /// request whose own reply carries it.
    pub fn link(&mut self, mut response: Message, exchange: Option<ExchangeId>) -> Vec<Message> {
        let id = response.value()["id"].clone();
        let text = id_text(&id);
        let is_result = response.kind == MessageKind::Result;
        let on_exchange = self
            .open
            .iter()
            .filter(|(_, open)| exchange.is_some() && open.sent.entry.event.exchange() == exchange);
        let mut on_exchange = on_exchange.map(|(key, _)| *key);
        let exact = self.open_by_id.get(&text).copied();
        let found = match on_exchange.next() {
            Some(only) if on_exchange.next().is_none() && only.1.is_none() => Some(only),
            Some(first) => exact.or(Some(first)),
            None => exact,
        };
        let found = found.or_else(|| {
            self.newest(|open| {
                open.sent.form != Form::Response
                    && open.sent.id().is_some_and(|sent| {
                        // Code that takes 0 for no id puts null in its place.
                        let is_lost_zero = *sent == 0 && id.is_null() && is_result && !open.is_cancelled;
                        is_lost_zero || is_garbled_copy(sent, &id)
                    })
            })
        });
        let is_repeated = |sent: &&Arc<Sent>| sent.id().is_some_and(|sent| id_text(sent) == text);
        let earlier = found.is_none().then(|| self.answered.iter().rfind(is_repeated)).flatten();

        response.link = match (found, earlier) {
            (Some(key), _) => ResponseLink::Answers(self.answer(key, &id)),
            (None, Some(earlier)) if !self.ids_are_unreliable => ResponseLink::Repeats(earlier.clone()),
            (None, _) if self.forgotten > 0 => {
                self.forgotten -= 1;
                ResponseLink::None
            }
            (None, _) => match self.guess(&response) {
                (Some(key), true) => ResponseLink::Answers(self.answer(key, &id)),
                (suspect, _) if self.awaited().is_some() && self.strays.len() < MAX_STRAYS => {
                    self.strays.push_back((response, suspect));
                    return Vec::new();
                }
                (suspect, _) => self.blame(suspect),
            },
        };
        let mut known = vec![response];
        if self.awaited().is_none() {
            while let Some((stray, suspect)) = self.strays.pop_front() {
                known.push(Message { link: self.blame(suspect), ..stray });
            }
        }
        known
    }

    fn blame(&mut self, suspect: Option<Key>) -> ResponseLink {
        suspect
            .filter(|key| self.open.contains_key(key))
            .map_or(ResponseLink::Unasked, |key| ResponseLink::Answers(self.answer(key, &Value::Null)))
    }

    /// Takes the oldest stray that came after the request at `request` as its response.
    pub fn settle(&mut self, request: Seq) -> Option<Message> {
        let key = *self.open.range((request, None)..(request + 1, None)).next()?.0;
        let position = self.strays.iter().position(|(stray, _)| stray.entry.seq > request)?;
        let (stray, _) = self.strays.remove(position)?;
        let link = ResponseLink::Answers(self.answer(key, &stray.value()["id"]));
        Some(Message { link, ..stray })
    }

    /// The input that most likely drew a response whose id names nothing that is open, and whether
    /// that is sure enough to act on before the awaited request has had its answer.
    fn guess(&self, response: &Message) -> (Option<Key>, bool) {
        let id = &response.value()["id"];
        let (has_no_id, is_error) = (id.is_null(), response.kind == MessageKind::Error);
        // A response of ours that was taken for a broken request is refused under its own id.
        if let Some(refused) =
            self.newest(|open| is_error && open.sent.form == Form::Response && open.sent.id() == Some(id))
        {
            return (Some(refused), true);
        }
        // A server that cannot read a batch refuses it as a whole.
        let is_unreadable = |open: &OpenInput| {
            open.sent.form == Form::Invalid
                || open.sent.index.is_some() && has_no_id && is_error
                || open.sent.is_refused_for_size(response)
        };
        let just_sent = self.newest(|open| is_unreadable(open) && open.overtaken == 0);
        let awaited = if self.ids_are_unreliable { self.awaited() } else { None };
        let sure = if is_error { just_sent.or(awaited) } else { awaited.or(just_sent) };
        let recent = self.newest(|open| {
            open.overtaken < OVERTAKEN_LIMIT
                && (is_unreadable(open) || open.sent.form != Form::Request && has_no_id)
        });
        let late = self.newest(|open| is_unreadable(open) && has_no_id && is_error);
        let late_notice = self.newest(|open| open.sent.form == Form::Notification && has_no_id);
        (sure.or(recent).or(late).or(late_notice), sure.is_some())
    }

    /// The oldest request whose answer is still expected.
    fn awaited(&self) -> Option<Key> {
        let is_awaited = |open: &OpenInput| {
            open.sent.form == Form::Request
                && !open.is_cancelled
                && open.overtaken < OVERTAKEN_LIMIT
                && open.sent.method() != "subscriptions/listen"
        };
        self.open.iter().find(|(_, open)| is_awaited(open)).map(|(key, _)| *key)
    }

    fn newest(&self, is_wanted: impl Fn(&OpenInput) -> bool) -> Option<Key> {
        self.open.iter().rfind(|(_, open)| is_wanted(open)).map(|(key, _)| *key)
    }

    fn answer(&mut self, key: Key, echoed: &Value) -> Arc<Sent> {
        if let Some(open) = self.open.get(&key).filter(|open| open.sent.is_marked_invalid()) {
            // Damaged input stays open: a parser may take it for several messages, and refuse each.
            return open.sent.clone();
        }
        let sent = self.close(key);
        if sent.form == Form::Request {
            let is_foreign = |id: &Value| id_text(id) != id_text(echoed) && !is_garbled_copy(id, echoed);
            let is_unread = echoed.is_null() && sent.entry.event.frame().is_some_and(Frame::is_large);
            if sent.index.is_none() && !is_unread {
                self.ids_are_unreliable = sent.id().is_some_and(is_foreign);
            }
            for (_, earlier) in self.open.range_mut(..key) {
                earlier.overtaken = earlier.overtaken.saturating_add(1);
            }
        }
        if self.answered.len() == MAX_ANSWERED {
            self.answered.pop_front();
        }
        self.answered.push_back(sent.clone());
        sent
    }

    fn close(&mut self, key: Key) -> Arc<Sent> {
        let sent = self.open.remove(&key).expect("keys come from the open inputs").sent;
        if let Some(text) = sent.id().map(id_text)
            && self.open_by_id.get(&text) == Some(&key)
        {
            self.open_by_id.remove(&text);
        }
        sent
    }
}
