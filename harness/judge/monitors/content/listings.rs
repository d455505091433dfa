//! What must hold across the pages of one listing, and the length of a list of completions.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use serde_json::Value;

use super::{LISTS, Place, answer};
use crate::{
    judge::{Conversation, Message, Verdicts, monitors::Monitor},
    spec::shapes::MAX_COMPLETIONS,
};

checks! {
    TOOL_UNIQUE = "tools/name-unique",
    SAME_SCOPE = "caching/scope-same-on-all-pages",
    ENTRY_UNIQUE = "advice/list-entries-unique",
    COMPLETION_CAP = "advice/completion-at-most-100",
}

const MAX_REMEMBERED: usize = 100_000;

/// The pages read so far. Names and cursors are held as hashes, since they may be of any length.
#[derive(Default)]
struct Listing {
    next_cursor: Option<u64>,
    cursors: HashSet<u64>,
    names: HashSet<u64>,
    scope: Option<&'static str>,
}

#[derive(Default)]
pub struct Listings {
    hasher: RandomState,
    /// In the order of `LISTS`.
    listings: [Listing; 4],
}

impl Monitor for Listings {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if message.method().ends_with("/list_changed") {
            for listing in self.listings.iter_mut() {
                listing.names.clear();
            }
        }
        let Some((request, _)) = answer(message, conversation) else { return };
        let result = Place::root(message).at("result");
        if let Some(list) = LISTS.iter().position(|(method, ..)| *method == message.method()) {
            self.judge_page(list, &request.params()["cursor"], &result, verdicts);
        } else if message.method() == "completion/complete" {
            let values = result.at("completion").at("values");
            if let Some(count) = values.value.as_array().map(Vec::len) {
                let problem = format!("has {count} values, more than {MAX_COMPLETIONS}");
                values.check(verdicts, COMPLETION_CAP, count <= MAX_COMPLETIONS, &problem);
            }
        }
    }
}

impl Listings {
    fn judge_page(&mut self, list: usize, cursor: &Value, result: &Place, verdicts: &mut Verdicts) {
        let hash = |value: &Value| value.as_str().map(|text| self.hasher.hash_one(text));
        let (listing, (_, member, key)) = (&mut self.listings[list], LISTS[list]);
        let next_cursor = hash(&result.value["nextCursor"]);
        let continues = listing.next_cursor.is_some() && hash(cursor) == listing.next_cursor;
        // A listing that goes round in circles repeats its entries for that reason alone.
        let loops = next_cursor.is_some_and(|next| listing.cursors.contains(&next));
        if !continues || loops || listing.names.len() + listing.cursors.len() > MAX_REMEMBERED {
            *listing = Listing::default();
        }
        listing.next_cursor = next_cursor;
        listing.cursors.extend(next_cursor);

        let scope = result.at("cacheScope");
        if let Some(this) = ["public", "private"].into_iter().find(|known| scope.value == known) {
            match listing.scope {
                Some(first) => scope.check(
                    verdicts,
                    SAME_SCOPE,
                    this == first,
                    &format!("is \"{this}\", but \"{first}\" on an earlier page"),
                ),
                None => listing.scope = Some(this),
            }
        }

        let requirement =
            if member == "tools" && verdicts.applies(TOOL_UNIQUE) { TOOL_UNIQUE } else { ENTRY_UNIQUE };
        for name in result.at(member).items().iter().map(|item| item.at(key)) {
            if let Some(hashed) = hash(name.value) {
                name.check(
                    verdicts,
                    requirement,
                    listing.names.insert(hashed),
                    &format!("{} is listed twice", name.shown()),
                );
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::table::*, *};

    /// Each page is its request's cursor, its one tool, and further members of its result.
    fn pages(start: Talk, pages: &[(Option<&str>, &str, Value)]) -> Talk {
        pages.iter().fold(start, |talk, (cursor, name, more)| {
            let params = cursor.map_or(json!({}), |cursor| json!({"cursor": cursor}));
            let page = json!({"tools": [{"name": name, "inputSchema": {"type": "object"}}]});
            talk.answer("tools/list", params, merged(page, more.clone()))
        })
    }

    #[test]
    fn pages_of_one_listing_are_compared() {
        let first = || (None, "a", json!({"nextCursor": "2"}));
        let second = |name, more| [first(), (Some("2"), name, more)];
        let again = [second("b", json!({})).to_vec(), vec![(Some("2"), "b", json!({})), first()]].concat();
        let prompts = json!({"prompts": [{"name": "p"}, {"name": "p"}]});
        let complete = |revision, count| {
            talk(revision).answer(
                "completion/complete",
                json!({}),
                json!({"completion": {"values": vec!["v"; count]}}),
            )
        };
        expect([
            (Held(TOOL_UNIQUE), pages(talk(LEGACY), &again)),
            (Broken(TOOL_UNIQUE), pages(talk(LEGACY), &second("a", json!({})))),
            (Clean, pages(talk(LEGACY), &second("a", json!({"nextCursor": "2"})))),
            (Clean, pages(talk(LEGACY), &[first(), (Some("bogus"), "a", json!({}))])),
            (Broken(ENTRY_UNIQUE), pages(talk(JUNE), &second("a", json!({})))),
            (Broken(ENTRY_UNIQUE), talk(LEGACY).answer("prompts/list", json!({}), prompts)),
            (Held(SAME_SCOPE), pages(talk(MODERN), &second("b", json!({})))),
            (Broken(SAME_SCOPE), pages(talk(MODERN), &second("b", json!({"cacheScope": "private"})))),
            (Held(COMPLETION_CAP), complete(LEGACY, 100)),
            (Broken(COMPLETION_CAP), complete(LEGACY, 101)),
            (Broken(rule!("schema/messages-match-schema")), complete(MODERN, 101)),
        ]);
    }
}
