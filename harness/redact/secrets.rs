//! The one masker: the values that must not appear in any output, and the variable that stands for each.

use std::{
    cmp::Reverse,
    env, fmt,
    ops::Range,
    sync::{Arc, Mutex, MutexGuard},
};

use memchr::memmem;
use regex::bytes::{Regex, RegexBuilder};

use super::{
    MIN_CHARACTERS,
    detect::{self, Source},
    is_credential,
    names::{is_secret_member, variable_name},
    rewrite::Rewrite,
    spellings,
};
use crate::os;

/// A conversation could hold any number of secrets, of any length.
const MAX_LEARNED: usize = 1_000;
const MAX_LEARNED_BYTES: usize = 16 << 10;
/// No message quotes more of a value than this before it cuts it off.
const MAX_QUOTED_BYTES: usize = 400;
const MAX_CUTS: usize = 32;

/// Clones share one list, so that a token obtained in the middle of a run is masked too.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Vec<Secret>>>);

#[derive(Clone)]
struct Secret {
    name: String,
    value: String,
    /// For a short value it also matches what stands around it, and the value is its one group.
    pattern: Regex,
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.known().iter().map(|secret| &secret.name)).finish()
    }
}

impl Secrets {
    /// Masks `value` as `$NAME`: anywhere if it is long, and else where it follows a secret `name`.
    pub fn add(&mut self, name: &str, value: &str) {
        if is_credential(name, value) {
            self.add_credential(name, value);
        }
    }

    /// The same for a value that is secret whatever its name, such as that of a header.
    pub fn add_credential(&mut self, name: &str, value: &str) {
        let label = format!(r#"(?i:{})\\*["']?[ \t]*[:=][ \t]*\\*["']?"#, regex::escape(name));
        self.add_between(name, value, &label, "(?-u:[^A-Za-z0-9]|$)");
        if let Some((scheme, token)) = value.trim().split_once(' ')
            && ["bearer", "basic"].contains(&scheme.to_ascii_lowercase().as_str())
        {
            let name = format!("{name}_TOKEN");
            self.add_between(&name, token.trim(), &format!("{scheme} +"), "(?-u:[^A-Za-z0-9]|$)");
        }
    }

    /// A short `value` is masked only between the patterns `before` and `after`.
    pub(super) fn add_between(&mut self, name: &str, value: &str, before: &str, after: &str) {
        let text = value.trim();
        let pattern = match text {
            "" => return,
            _ if is_short(text) => format!("{before}({}){after}", spellings::as_text(text)),
            _ => format!("{}|{}", spellings::as_text(text), spellings::in_base64(text)),
        };
        let mut list = self.known();
        if list.iter().any(|known| known.pattern.as_str() == pattern) {
            return;
        }
        // A rerun command must not pick up some other value under the same name.
        let is_taken = |name: &str| {
            list.iter().any(|known| known.name == name && known.value != value)
                || env::var_os(name).is_some_and(|set| set != value)
        };
        let wanted = variable_name(name);
        let (mut name, mut number) = (wanted.clone(), 1);
        while is_taken(&name) {
            number += 1;
            name = format!("{wanted}_{number}");
        }
        let pattern = RegexBuilder::new(&pattern).size_limit(usize::MAX).build().expect("escaped text");
        list.push(Secret { name, value: value.to_owned(), pattern });
    }

    /// Adds a secret that a conversation showed. Returns whether it is masked, which takes room.
    pub fn learn(&mut self, name: &str, value: &str) -> bool {
        if self.name_of(value).is_some() {
            return true;
        }
        let has_room = value.len() <= MAX_LEARNED_BYTES && self.has_room();
        if has_room {
            self.add_credential(name, value);
        }
        has_room
    }

    /// Learns what looks secret in `text`, so that it is also masked where it has no name beside it.
    pub fn learn_from(&mut self, text: &[u8]) -> bool {
        self.learn_first(text, usize::MAX)
    }

    /// A list of its own, which also has the first few secrets in each of `texts`.
    pub fn with_those_in<'a>(&self, texts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut copy = Self(Arc::new(Mutex::new(self.known().clone())));
        for text in texts {
            copy.learn_first(text, 16);
        }
        copy
    }

    fn learn_first(&mut self, text: &[u8], count: usize) -> bool {
        let mut found = detect::secrets_in(text, Source::Peer).into_iter().take(count);
        found.all(|(range, name)| self.learn(&name, &unescaped(&text[range])))
    }

    pub fn has_room(&self) -> bool {
        self.known().len() < MAX_LEARNED
    }

    /// The variable that stands for exactly `value`.
    pub fn name_of(&self, value: &str) -> Option<String> {
        self.known().iter().find(|known| known.value == value).map(|known| known.name.clone())
    }

    /// The variable for a member's whole value. A short one cannot be looked for, but its name gives it away.
    pub fn variable_for(&self, member: &str, value: &str) -> Option<String> {
        if is_secret_member(member, value) { self.name_of(value) } else { None }
    }

    pub fn mask(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask_marked(text.as_bytes(), None).0).into_owned()
    }

    /// Masks `bytes`, and moves `mark` so that it covers the same part.
    pub fn mask_marked(&self, bytes: &[u8], mark: Option<Range<usize>>) -> (Vec<u8>, Option<Range<usize>>) {
        let mut rewrite = Rewrite::new(bytes, mark);
        for (range, name) in in_order([self.find(bytes), self.find_cut_off(bytes)].concat()) {
            rewrite.replace(range, &format!("${name}"));
        }
        rewrite.finish()
    }

    /// Where secrets are, in order and without overlap, and their names.
    pub fn find(&self, bytes: &[u8]) -> Vec<(Range<usize>, String)> {
        let mut found = self.find_known(bytes);
        let detected = detect::secrets_in(bytes, Source::Peer).into_iter();
        found.extend(detected.map(|(range, name)| {
            let known = self.name_of(&unescaped(&bytes[range.clone()]));
            (range, known.unwrap_or_else(|| variable_name(&name)))
        }));
        in_order(found)
    }

    /// The same for the values that were added, and not what merely looks secret.
    pub fn find_known(&self, bytes: &[u8]) -> Vec<(Range<usize>, String)> {
        let mut found = Vec::new();
        for Secret { name, value, pattern } in self.known().iter() {
            if is_short(value) {
                let places = pattern.captures_iter(bytes).filter_map(|around| around.get(1));
                found.extend(places.map(|place| (place.range(), name.clone())));
            } else {
                found.extend(pattern.find_iter(bytes).map(|place| (place.range(), name.clone())));
            }
        }
        in_order(found)
    }

    /// The beginnings of known values, where a message has shortened them with an ellipsis.
    fn find_cut_off(&self, bytes: &[u8]) -> Vec<(Range<usize>, String)> {
        let mut found = Vec::new();
        for cut in memmem::find_iter(bytes, "…").take(MAX_CUTS) {
            let from = cut.saturating_sub(MAX_QUOTED_BYTES);
            for secret in self.known().iter().filter(|secret| !is_short(&secret.value)) {
                let value = secret.value.as_bytes();
                let mut starts =
                    memmem::find_iter(&bytes[from..cut], &value[..MIN_CHARACTERS]).map(|at| from + at);
                if let Some(start) = starts.find(|start| value.starts_with(&bytes[*start..cut])) {
                    found.push((start..cut, secret.name.clone()));
                }
            }
        }
        found
    }

    fn known(&self) -> MutexGuard<'_, Vec<Secret>> {
        os::lock(&self.0)
    }
}

pub(super) fn is_short(value: &str) -> bool {
    value.trim().chars().count() < MIN_CHARACTERS
}

/// What `text` stands for, if it is the inside of a JSON string.
pub(super) fn unescaped(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text);
    serde_json::from_str(&format!("\"{text}\"")).unwrap_or_else(|_| text.into_owned())
}

/// Of two places that are the same, the earlier in the list is kept.
fn in_order(mut found: Vec<(Range<usize>, String)>) -> Vec<(Range<usize>, String)> {
    found.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
    let mut covered = 0;
    found.retain_mut(|(range, _)| {
        range.start = range.start.max(covered);
        covered = covered.max(range.end);
        range.start < range.end
    });
    found
}
