//! Every place where an answer departs from its pattern, and the pattern that would take it.

use serde_json::{Map, Value};

use super::{Transcriber, yaml};
use crate::case::{
    pattern::Pattern,
    template::{self, ABSENT, Variables},
    volatile,
};

const MAX_SHOWN: usize = 12;
const SHOWN_CHARACTERS: usize = 120;
/// How much of a long value is shown before the first character that differs.
const LEAD_CHARACTERS: usize = 40;
/// How far ahead an item is looked for that has moved.
const MAX_SHIFT: usize = 50;

pub struct Difference {
    pub path: Vec<String>,
    expected: Option<Value>,
    found: Option<Value>,
}

impl Difference {
    /// Whether what was expected holds a pattern that a person chose, rather than an answer that was copied.
    /// A recording, which `is_exact`, also has the patterns that the recorder writes.
    pub fn is_hand_written(&self, is_exact: bool) -> bool {
        self.expected.as_ref().is_some_and(|expected| has_own_pattern(expected, is_exact))
    }

    /// The change on one line.
    pub fn summary(&self) -> String {
        let [before, after] = self.sides().map(|side| side.unwrap_or_else(|| "nothing".to_owned()));
        format!("{} was {before}, and is {after}", self.path.join("."))
    }

    /// What was expected and what came, each cut to the part where they begin to differ.
    fn sides(&self) -> [Option<String>; 2] {
        let sides = [&self.expected, &self.found].map(|side| side.as_ref().map(yaml::flow));
        let [before, after] = sides.each_ref().map(|side| side.as_deref().unwrap_or_default());
        let shared = before.chars().zip(after.chars()).take_while(|(left, right)| left == right).count();
        let is_long = before.len().max(after.len()) > SHOWN_CHARACTERS;
        let skipped = if is_long { shared.saturating_sub(LEAD_CHARACTERS) } else { 0 };
        sides.map(|side| side.map(|side| window(&side, skipped)))
    }
}

fn has_own_pattern(source: &Value, is_exact: bool) -> bool {
    match (template::operation(source), source) {
        (Ok(Some(("literal" | "digest", _))), _) => false,
        (Ok(Some(("like", Value::String(text)))), _) => !is_exact || text.contains(volatile::ANY_TEXT),
        (Ok(None), Value::String(text)) => match template::operator_name(text) {
            Some("uuid" | "time" | "string" | "number" | "object") => !is_exact,
            Some(_) => true,
            None => !template::variables_in(source).is_empty(),
        },
        (Ok(None), Value::Array(items)) => items.iter().any(|item| has_own_pattern(item, is_exact)),
        (Ok(None), Value::Object(members)) => {
            members.values().any(|member| has_own_pattern(member, is_exact))
        }
        (Ok(None), _) => false,
        _ => true,
    }
}

pub struct Comparison<'a> {
    pub variables: &'a Variables,
    pub transcriber: &'a Transcriber,
    /// Within `result` and `error`, a member that the pattern lacks is a difference too.
    pub is_exact: bool,
}

impl Comparison<'_> {
    /// `source` with only its failing parts rewritten, and what they are. It must compile.
    pub fn revise(&self, source: &Value, message: &Value) -> (Value, Vec<Difference>) {
        let mut differences = Vec::new();
        let revised = self.node(Some(source), Some(message), &[], &mut differences);
        (revised.unwrap_or_default(), differences)
    }

    fn node(
        &self,
        source: Option<&Value>,
        found: Option<&Value>,
        path: &[String],
        differences: &mut Vec<Difference>,
    ) -> Option<Value> {
        let within = |step: String| [path, &[step]].concat();
        match (source, found) {
            (Some(whole @ Value::Object(wanted)), Some(Value::Object(members))) if is_plain(whole) => {
                let is_response = wanted.contains_key("result") || wanted.contains_key("error");
                let counts = |key: &str| match path.first().map(String::as_str) {
                    None => {
                        is_response
                            && matches!(key, "result" | "error")
                            && !members[key].is_null()
                            && ["result", "error"].iter().any(|kind| {
                                wanted.get(*kind).is_some_and(|inner| inner != ABSENT)
                                    && !members.contains_key(*kind)
                            })
                    }
                    Some(top) => self.is_exact && matches!(top, "result" | "error"),
                };
                let added: Vec<&String> =
                    members.keys().filter(|key| !wanted.contains_key(*key) && counts(key)).collect();
                // A name that the language cannot spell, or that must not be written, takes its object with it.
                let names: Map<_, _> = added.iter().map(|key| ((*key).clone(), Value::Null)).collect();
                if self.transcriber.pattern("", &names.clone().into()) == Value::Object(names) {
                    let revised = wanted.keys().chain(added).filter_map(|key| {
                        Some((
                            key.clone(),
                            self.node(wanted.get(key), members.get(key), &within(key.clone()), differences)?,
                        ))
                    });
                    return Some(revised.collect());
                }
            }
            (Some(Value::Array(wanted)), Some(Value::Array(items))) => {
                let pairs = align(wanted, items, |wanted, item| self.holds(wanted, Some(item)));
                let revised = pairs.into_iter().filter_map(|(old, new)| {
                    let step = within(new.or(old).unwrap_or_default().to_string());
                    self.node(
                        old.map(|index| &wanted[index]),
                        new.map(|index| &items[index]),
                        &step,
                        differences,
                    )
                });
                return Some(revised.collect());
            }
            (Some(source), _) if self.holds(source, found) => return Some(source.clone()),
            _ => {}
        }
        let found =
            found.map(|found| self.transcriber.pattern(path.last().map_or("", String::as_str), found));
        differences.push(Difference { path: path.to_vec(), expected: source.cloned(), found: found.clone() });
        found
    }

    fn holds(&self, source: &Value, found: Option<&Value>) -> bool {
        Pattern::compile(source, Some(self.variables)).is_ok_and(|pattern| pattern.mismatch(found).is_none())
    }
}

/// Whether `source` is data, and no operator.
pub fn is_plain(source: &Value) -> bool {
    matches!(template::operation(source), Ok(None))
}

/// Pairs the positions of items that correspond; one that was removed or added stands alone.
pub(super) fn align(
    old: &[Value],
    new: &[Value],
    fits: impl Fn(&Value, &Value) -> bool,
) -> Vec<(Option<usize>, Option<usize>)> {
    let corresponds = |old: &Value, new: &Value| {
        ["name", "uri"].iter().any(|key| old[key].is_string() && old[key] == new[key]) || fits(old, new)
    };
    let (mut pairs, mut left, mut right) = (Vec::new(), 0, 0);
    while left < old.len() || right < new.len() {
        let pair = match (old.get(left), new.get(right)) {
            (None, _) => (None, Some(right)),
            (_, None) => (Some(left), None),
            (Some(first), Some(second)) if corresponds(first, second) => (Some(left), Some(right)),
            (Some(first), _)
                if new.len() - right > old.len() - left
                    && new[right..].iter().take(MAX_SHIFT).any(|later| corresponds(first, later)) =>
            {
                (None, Some(right))
            }
            (_, Some(second))
                if old.len() - left > new.len() - right
                    && old[left..].iter().take(MAX_SHIFT).any(|later| corresponds(later, second)) =>
            {
                (Some(left), None)
            }
            _ => (Some(left), Some(right)),
        };
        left += usize::from(pair.0.is_some());
        right += usize::from(pair.1.is_some());
        pairs.push(pair);
    }
    pairs
}

/// For each place its path, then what was expected after `-` and what came after `+`.
pub fn describe(differences: &[Difference]) -> String {
    let mut lines = Vec::new();
    let shown = crate::redact::text::shown_of(differences.len(), MAX_SHOWN);
    for difference in &differences[..shown] {
        lines.push(difference.path.join("."));
        for (sign, side) in ['-', '+'].into_iter().zip(difference.sides()) {
            lines.extend(side.map(|side| format!("  {sign} {side}")));
        }
    }
    let rest = differences.len() - shown;
    lines.extend((rest > 0).then(|| format!("and {rest} more")));
    lines.join("\n")
}

fn window(text: &str, skipped: usize) -> String {
    let mut rest = text.chars().skip(skipped);
    let shown: String = rest.by_ref().take(SHOWN_CHARACTERS).collect();
    let dots = |is_cut: bool| if is_cut { "…" } else { "" };
    format!("{}{shown}{}", dots(skipped > 0), dots(rest.next().is_some()))
}
