//! The ids that a server gave out in one conversation. A replay may get others.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use serde_json::Value;

use crate::case::{ids, template::as_text, volatile};

const MAX_IDS: usize = 20_000;
const MAX_ID_BYTES: usize = 200;

#[derive(Default)]
pub struct GivenIds {
    /// The variable that holds each; `None` for one that the client made up.
    variables: HashMap<String, Option<String>>,
    /// Those of the latest request that had any. Its answer may mention them without saying what they are.
    quoted: HashSet<String>,
}

impl GivenIds {
    /// Takes the `ids` of the result that answers the step called `name`. Two things may have the same
    /// number, and a client most likely means the latest.
    pub fn learn(&mut self, name: &str, ids: &[String]) {
        for (index, id) in ids.iter().enumerate().rev() {
            if may_vary(id) && self.variables.get(id) != Some(&None) {
                self.insert(id, Some(format!("{name}.ids[{index}]")));
            }
        }
    }

    /// Each id in `text`, which the client sends as the member `key`, with its variable.
    pub fn in_request(&mut self, key: &str, text: &str) -> Vec<(Range<usize>, String)> {
        if ids::is_member(key) && may_vary(text) && !self.variables.contains_key(text) {
            self.insert(text, None);
        }
        let found = self.find(key, text, false);
        if !found.is_empty() {
            self.quoted = found.iter().map(|(range, _)| text[range.clone()].to_owned()).collect();
        }
        found
    }

    /// `text` with `<id>` in place of each, if it has any.
    pub fn generalized(&self, key: &str, text: &str) -> Option<String> {
        let found = self.find(key, text, true);
        let mut general = (!found.is_empty()).then(|| text.to_owned())?;
        for (range, _) in found.into_iter().rev() {
            general.replace_range(range, volatile::ID);
        }
        Some(general)
    }

    /// Whether `value` is nothing but an id, by the name of its member.
    pub fn is_id(&self, key: &str, value: &Value) -> bool {
        ids::is_member(key) && self.variable(&as_text(value)).is_some()
    }

    fn find(&self, key: &str, text: &str, is_answer: bool) -> Vec<(Range<usize>, String)> {
        if self.variables.is_empty() {
            return Vec::new();
        }
        if let Some(variable) = self.variable(text).filter(|_| ids::is_member(key)) {
            return vec![(0..text.len(), variable.clone())];
        }
        let announced: HashSet<Range<usize>> = ids::in_text(text).collect();
        let times: Vec<Range<usize>> = volatile::pieces(text).map(|piece| piece.range()).collect();
        let mut found = Vec::new();
        for word in ids::words(text).filter(|word| !is_part_of_one(&word.range(), &times)) {
            let Some(variable) = self.variable(word.as_str()) else { continue };
            // Elsewhere, a 7 may be any number.
            if is_distinctive(word.as_str())
                || announced.contains(&word.range())
                || key == "uri" && text[..word.start()].ends_with('/')
                || is_answer && key == "text" && self.quoted.contains(word.as_str())
            {
                found.push((word.range(), variable.clone()));
            }
        }
        found
    }

    fn variable(&self, id: &str) -> Option<&String> {
        self.variables.get(id)?.as_ref()
    }

    fn insert(&mut self, id: &str, variable: Option<String>) {
        if self.variables.len() < MAX_IDS || self.variables.contains_key(id) {
            self.variables.insert(id.to_owned(), variable);
        }
    }
}

/// A plain word, such as `admin`, is the same in every run. A UUID has a variable of its own.
fn may_vary(id: &str) -> bool {
    let has_mixed_case =
        id.len() >= 8 && id.chars().skip(1).any(char::is_uppercase) && id.contains(char::is_lowercase);
    let is_made_up = id.contains(|it: char| it.is_ascii_digit()) || has_mixed_case;
    is_made_up && id.len() <= MAX_ID_BYTES && volatile::uuids(id).next().is_none()
}

/// `wholes` are in order. An id may itself read like a time, so a whole one is not a part.
fn is_part_of_one(part: &Range<usize>, wholes: &[Range<usize>]) -> bool {
    let next = wholes.get(wholes.partition_point(|whole| whole.end < part.end));
    next.is_some_and(|whole| whole.start <= part.start && whole != part)
}

fn is_distinctive(id: &str) -> bool {
    id.len() >= 8 || id.len() >= 4 && id.contains(char::is_alphabetic)
}
