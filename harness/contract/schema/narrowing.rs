//! Where one schema takes less than another. Finding nothing is a proof; a find is certain only if it follows
//! from the keywords, or if the validator confirms an example.

use serde_json::{Value, json};

use super::{
    arms::{Arm, Part, Root, family},
    bounds, joined, shown,
};
use crate::redact::text::listed;

/// Comparisons and validations for one pair of schemas.
const MAX_STEPS: usize = 20_000;
const MAX_DEPTH: usize = 40;
const MAX_NAMED_VALUES: usize = 5;
/// The member that stands for all of a map's.
const ANY_MEMBER: &str = "key";

/// Compared by their spelling alone. Those of a group act together.
#[rustfmt::skip]
const OPAQUE: [(&str, &[&str]); 15] = [
    ("", &["not"]), ("", &["oneOf"]), ("", &["if", "then", "else"]), ("", &["$dynamicRef", "$recursiveRef"]),
    ("string", &["pattern"]), ("string", &["format"]), ("number", &["multipleOf"]),
    ("array", &["uniqueItems"]), ("array", &["contains", "minContains", "maxContains"]), ("array", &["unevaluatedItems"]),
    ("object", &["patternProperties"]), ("object", &["propertyNames"]), ("object", &["unevaluatedProperties"]),
    ("object", &["dependentRequired"]), ("object", &["dependentSchemas", "dependencies"]),
];

/// What the narrow schema lacks, at one place.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Lack {
    /// It does not declare the member.
    Member,
    /// It requires the member.
    Optional,
    /// In words: `null`, or `a string`.
    Values(String),
    Room {
        keyword: &'static str,
        limit: Value,
    },
    /// It has this keyword, which the other has not, or not alike.
    Keyword(&'static str),
    Unreadable(&'static str),
}

#[derive(Clone, Debug)]
pub(super) struct Narrowing {
    pub path: String,
    pub lack: Lack,
    pub is_certain: bool,
    /// A value of the whole that the wide schema takes, and the narrow one does not.
    pub example: Option<Value>,
}

/// A narrowing, with values that may turn out to be its example.
type Suspicion = (Narrowing, Vec<Value>);

impl Lack {
    pub fn name(&self) -> &str {
        match self {
            Self::Member => "gone",
            Self::Optional => "required",
            Self::Values(values) => values,
            Self::Room { keyword, .. } | Self::Keyword(keyword) => keyword,
            Self::Unreadable(_) => "",
        }
    }
}

/// Every place at which `narrow` may refuse what `wide` takes, among the members that `wide` declares.
pub(super) fn between(wide: &Value, narrow: &Value) -> Vec<Narrowing> {
    let (wide, narrow) = (Root::new(wide), Root::new(narrow));
    let mut walk = Walk { wide: &wide, narrow: &narrow, open: Vec::new(), steps: 0 };
    walk.schemas(wide.schema(), narrow.schema())
}

struct Walk<'a> {
    wide: &'a Root,
    narrow: &'a Root,
    /// The pairs that are being compared. A recursive schema comes back to one of them.
    open: Vec<(Value, Value)>,
    steps: usize,
}

impl Walk<'_> {
    fn schemas(&mut self, wide: &Value, narrow: &Value) -> Vec<Narrowing> {
        let pair = (wide.clone(), narrow.clone());
        if wide == narrow && !has_reference(wide) || self.open.contains(&pair) {
            return Vec::new();
        }
        self.steps += 1;
        if self.steps > MAX_STEPS || self.open.len() > MAX_DEPTH {
            return vec![doubt(Lack::Unreadable("it is too large to compare"))];
        }
        let (arms, others) = match (self.wide.arms(wide), self.narrow.arms(narrow)) {
            (Ok(arms), Ok(others)) => (arms, others),
            (Err(_), Err(_)) if wide == narrow && !self.refers_to_changed(wide) => return Vec::new(),
            (Err(why), _) | (_, Err(why)) => return vec![doubt(Lack::Unreadable(why))],
        };
        self.open.push(pair);
        let mut suspicions = Vec::from_iter(self.lost_values(&arms, wide, narrow));
        for arm in arms.iter().filter(|arm| arm.values().is_none()) {
            let is_one_of_several = arms.iter().filter(|other| other.kind == arm.kind).count() > 1;
            suspicions.extend(self.arm_among(arm, &others, is_one_of_several));
        }
        self.open.pop();
        let mut found: Vec<Narrowing> = Vec::new();
        for (mut narrowing, candidates) in suspicions {
            if !found.iter().any(|known| (&known.path, &known.lack) == (&narrowing.path, &narrowing.lack)) {
                narrowing.example = candidates.into_iter().find(|value| self.is_example(wide, narrow, value));
                narrowing.is_certain |= narrowing.example.is_some();
                found.push(narrowing);
            }
        }
        found
    }

    fn is_example(&mut self, wide: &Value, narrow: &Value, value: &Value) -> bool {
        self.steps += 1;
        self.steps <= MAX_STEPS
            && self.narrow.takes(narrow, value) == Some(false)
            && self.wide.takes(wide, value) == Some(true)
    }

    /// Values that can be listed are simply put to the validator.
    fn lost_values(&mut self, arms: &[Arm], wide: &Value, narrow: &Value) -> Option<Suspicion> {
        let (mut lost, mut is_unsure) = (Vec::new(), false);
        for value in arms.iter().filter_map(Arm::values).flatten() {
            self.steps += 1;
            let is_taken = if self.steps > MAX_STEPS { None } else { self.narrow.takes(narrow, &value) };
            is_unsure |= is_taken.is_none();
            if is_taken == Some(false)
                && !lost.contains(&value)
                && self.wide.takes(wide, &value) != Some(false)
            {
                lost.push(value);
            }
        }
        if lost.is_empty() {
            return is_unsure.then(|| (doubt(Lack::Unreadable("the validator cannot use it")), Vec::new()));
        }
        let names: Vec<String> = lost.iter().map(shown).collect();
        Some((certain(Lack::Values(listed(&names, MAX_NAMED_VALUES))), lost))
    }

    /// An arm is kept if one arm of the narrow schema takes all of it. If none does, the nearest is reported.
    fn arm_among(&mut self, arm: &Arm, others: &[Arm], is_one_of_several: bool) -> Vec<Suspicion> {
        let sample = self.wide.sample(arm);
        let alike: Vec<&Arm> = others.iter().filter(|other| family(other.kind) == family(arm.kind)).collect();
        let mut compared = Vec::new();
        for other in &alike {
            compared.push(self.arms(arm, other, &sample));
            if compared.last().is_some_and(Vec::is_empty) {
                break;
            }
        }
        let is_tag =
            |(it, _): &Suspicion| matches!(it.lack, Lack::Values(_)) && is_tag(arm, &it.path, self.wide);
        let distance = |found: &Vec<Suspicion>| {
            let refusals = found.iter().filter(|(it, _)| it.lack != Lack::Member).count();
            (found.iter().any(is_tag), refusals, found.len())
        };
        let article = if arm.kind.starts_with(['a', 'i', 'o']) { "an" } else { "a" };
        let mut nearest = compared.into_iter().min_by_key(distance).unwrap_or_else(|| {
            vec![(certain(Lack::Values(format!("{article} {}", arm.kind))), vec![sample.clone()])]
        });
        // An arm with another tag is another thing, and how else it differs is of no interest.
        if (alike.len() > 1 || is_one_of_several) && nearest.iter().any(is_tag) {
            nearest.retain(is_tag);
        }
        // Several arms together may take what no single one does. An opaque keyword may rule out what we suspect.
        let is_exact = opaque_groups(arm).all(|(group, _)| group == ["format"]);
        for (narrowing, _) in &mut nearest {
            narrowing.is_certain &=
                narrowing.lack == Lack::Member || alike.is_empty() || alike.len() == 1 && is_exact;
        }
        nearest
    }

    fn arms(&mut self, wide: &Arm, narrow: &Arm, sample: &Value) -> Vec<Suspicion> {
        let mut found = Vec::new();
        if let Some(values) = narrow.values() {
            let names: Vec<String> = values.iter().map(shown).collect();
            let lack = Lack::Values(format!("other than {}", listed(&names, MAX_NAMED_VALUES)));
            let listable = whole_numbers(wide).filter(|all| all.iter().all(|value| values.contains(value)));
            if listable.is_none() {
                return vec![(certain(lack), probes(wide, sample))];
            }
        }
        let is_whole = wide.kind == "integer" || wide.all("multipleOf").any(|step| step.is_u64());
        if narrow.kind == "integer" && !is_whole {
            let near = sample.as_f64().unwrap_or_default();
            found.push((
                certain(Lack::Values("a fraction".to_owned())),
                vec![json!(near + 0.5), json!(near - 0.5)],
            ));
        }
        for bounds::Tighter { keyword, limit, beyond } in bounds::tighter(wide, narrow) {
            found.push((certain(Lack::Room { keyword, limit }), bounds::examples(sample, &beyond)));
        }
        for (group, part) in opaque_groups(narrow) {
            if !self.has_group(wide, group, part) {
                found.push((doubt(Lack::Keyword(group[0])), probes(wide, sample)));
            }
        }
        match wide.kind {
            "object" => found.extend(self.members(wide, narrow, sample)),
            "array" => found.extend(self.items(wide, narrow, sample)),
            _ => {}
        }
        found
    }

    /// Whether `arm` keeps to what `part` says under the keywords of `group`.
    fn has_group(&self, arm: &Arm, group: &[&str], part: &Part) -> bool {
        if let ["multipleOf"] = group {
            let step = part.get("multipleOf").and_then(Value::as_f64).unwrap_or_default();
            let mut own =
                arm.all("multipleOf").filter_map(Value::as_f64).chain((arm.kind == "integer").then_some(1.0));
            return own.any(|own| own % step == 0.0);
        }
        let is_alike = |own: &Part| group.iter().all(|keyword| own.get(*keyword) == part.get(*keyword));
        let mut values = group.iter().filter_map(|keyword| part.get(*keyword));
        arm.parts.iter().any(is_alike) && !values.any(|value| self.refers_to_changed(value))
    }

    /// Whether `schema`, which both have, has a reference that may mean something else in each.
    fn refers_to_changed(&self, schema: &Value) -> bool {
        let (wide, narrow) = (self.wide.schema(), self.narrow.schema());
        let text = schema.to_string();
        let is_to_definitions = text.matches("#/$defs/root").count()
            == text.matches("#/$defs/root/$defs/").count()
                + text.matches("#/$defs/root/definitions/").count();
        has_reference(schema)
            && (!is_to_definitions || ["$defs", "definitions"].iter().any(|name| wide[name] != narrow[name]))
    }

    fn members(&mut self, wide: &Arm, narrow: &Arm, sample: &Value) -> Vec<Suspicion> {
        let with = |name: &str, value: Value| {
            let mut object = sample.as_object().cloned().unwrap_or_default();
            object.insert(name.to_owned(), value);
            Value::Object(object)
        };
        let (mut found, declared, required) = (Vec::new(), narrow.declared(), wide.required());
        let is_closed = narrow.member(None) == false;
        // An object that lists no members says nothing about them, unless it is the whole.
        let lists_members = self.open.len() == 1 || is_closed || narrow.all("properties").count() > 0;
        for name in wide.declared() {
            let (before, after) = (wide.member(Some(name)), narrow.member(Some(name)));
            let is_gone = !declared.contains(&name) && lists_members && before != false;
            if is_gone {
                let arm = self.wide.arms(&before).unwrap_or_default().into_iter().next_back();
                let example = arm.map(|arm| with(name, self.wide.sample(&arm)));
                found.push((
                    Narrowing { path: name.to_owned(), ..certain(Lack::Member) },
                    Vec::from_iter(example),
                ));
            }
            if !(is_gone && is_closed) {
                found.extend(self.inner(name, &before, &after, |value| with(name, value)));
            }
        }
        for name in narrow.required().into_iter().filter(|name| !required.contains(name)) {
            found
                .push((Narrowing { path: name.to_owned(), ..certain(Lack::Optional) }, vec![sample.clone()]));
        }
        // Only in a map are undeclared members what the object is for.
        let is_typed_map = wide.member(None).as_object().is_some_and(|it| !it.is_empty());
        if is_typed_map {
            for name in declared.iter().filter(|name| !wide.declared().contains(name)) {
                found.extend(
                    self.inner(name, &wide.member(None), &narrow.member(Some(name)), |value| {
                        with(name, value)
                    }),
                );
            }
        }
        if is_typed_map || wide.declared().is_empty() && self.open.len() > 1 {
            found.extend(
                self.inner("*", &wide.member(None), &narrow.member(None), |value| with(ANY_MEMBER, value)),
            );
        }
        found
    }

    fn items(&mut self, wide: &Arm, narrow: &Arm, sample: &Value) -> Vec<Suspicion> {
        let leading = wide.tuple_length().max(narrow.tuple_length());
        let most = wide.all("maxItems").filter_map(Value::as_u64).min().unwrap_or(u64::MAX);
        let mut found = Vec::new();
        for index in (0..=leading).filter(|index| (*index as u64) < most) {
            let step = if index < leading { format!("[{index}]") } else { "[]".to_owned() };
            let with = |value: Value| {
                let mut items = sample.as_array().cloned().unwrap_or_default();
                items.resize(items.len().max(index + 1), value.clone());
                items[index] = value;
                Value::Array(items)
            };
            found.extend(self.inner(&step, &wide.item(index), &narrow.item(index), with));
        }
        found
    }

    /// The narrowings of a member or an item, as those of what holds it.
    fn inner(
        &mut self,
        step: &str,
        wide: &Value,
        narrow: &Value,
        hold: impl Fn(Value) -> Value,
    ) -> Vec<Suspicion> {
        let lift = |mut narrowing: Narrowing| {
            narrowing.path = joined(step, &narrowing.path);
            let candidates = Vec::from_iter(narrowing.example.take().map(&hold));
            (narrowing, candidates)
        };
        self.schemas(wide, narrow).into_iter().map(lift).collect()
    }
}

fn certain(lack: Lack) -> Narrowing {
    Narrowing { path: String::new(), lack, is_certain: true, example: None }
}

fn doubt(lack: Lack) -> Narrowing {
    Narrowing { is_certain: false, ..certain(lack) }
}

fn has_reference(schema: &Value) -> bool {
    schema.to_string().contains("\"$ref\"")
}

/// Whether the member `name` has a single value, which tells the arms of a union apart.
fn is_tag(arm: &Arm, name: &str, root: &Root) -> bool {
    let arms = root.arms(&arm.member(Some(name))).unwrap_or_default();
    matches!(&arms[..], [only] if only.values().is_some_and(|values| values.len() == 1))
}

/// Each group of opaque keywords that constrains `arm`, with the part that has it.
fn opaque_groups(arm: &Arm) -> impl Iterator<Item = (&'static [&'static str], &Part)> {
    let groups = OPAQUE.into_iter().filter(|(kind, _)| kind.is_empty() || *kind == family(arm.kind));
    groups.flat_map(|(_, group)| {
        let constrains = move |part: &&Part| {
            group.iter().any(|keyword| part.get(*keyword).is_some_and(|value| !says_nothing(keyword, value)))
        };
        arm.parts.iter().filter(constrains).map(move |part| (group, part))
    })
}

fn says_nothing(keyword: &str, value: &Value) -> bool {
    match keyword {
        "uniqueItems" => *value == false,
        "propertyNames" => *value == json!({"type": "string"}),
        _ => false,
    }
}

/// Values of `arm` that a keyword which we cannot read might refuse.
fn probes(arm: &Arm, sample: &Value) -> Vec<Value> {
    let others = match sample {
        // No caller sends other text for a format, though the validator would let it pass.
        Value::String(_) if arm.all("format").count() > 0 => Vec::new(),
        Value::String(_) => ["", "A", "0", "a b", "é"].map(Value::from).into(),
        Value::Number(number) => {
            bounds::examples(sample, &[1.0, -1.0, 0.5].map(|step| number.as_f64().unwrap_or_default() + step))
        }
        Value::Array(_) => bounds::examples(sample, &[0.0, 2.0]),
        _ => Vec::new(),
    };
    [sample.clone()].into_iter().chain(others).collect()
}

/// The values of an arm of integers, if they are few.
fn whole_numbers(arm: &Arm) -> Option<Vec<Value>> {
    let end = |keyword| arm.all(keyword).find_map(Value::as_i64);
    let (low, high) = end("minimum").zip(end("maximum")).filter(|_| arm.kind == "integer")?;
    (high.checked_sub(low)? < 100).then(|| (low..=high).map(Value::from).collect())
}
