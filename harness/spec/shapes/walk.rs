//! Holds a value against a shape.

use serde_json::Value;

use super::{
    Breach, Outcome, Problem,
    shape::{Member, Presence, Shape},
    show,
};
use crate::spec::{RequirementId, Revision, json};

const MAX_PROBLEMS: usize = 200;
const MISSING: &str = "required, missing";

/// The requirement that a fault would break: one in the value at hand, and one in a value within it.
#[derive(Clone, Copy, Default)]
struct Claims {
    here: Option<RequirementId>,
    below: Option<RequirementId>,
}

impl Claims {
    fn inner(self) -> Self {
        Self { here: self.below, ..self }
    }
}

pub struct Walk {
    revision: Revision,
    path: Vec<String>,
    pub outcome: Outcome,
}

impl Walk {
    pub fn new(revision: Revision) -> Self {
        Self { revision, path: Vec::new(), outcome: Outcome::default() }
    }

    pub fn check(&mut self, member: &Member, message: &Value) {
        self.member(member, message, Claims::default());
    }

    fn report(&mut self, claims: Claims, breach: Breach, text: String) {
        if self.outcome.problems.len() < MAX_PROBLEMS {
            let path = self.path.clone();
            self.outcome.problems.push(Problem { path, text, breach, requirement: claims.here });
        }
    }

    fn at(&mut self, step: impl ToString, work: impl FnOnce(&mut Self)) {
        self.path.push(step.to_string());
        work(self);
        self.path.pop();
    }

    fn claim(&mut self, requirement: RequirementId) -> Option<RequirementId> {
        if !requirement.row().is_in(self.revision) {
            return None;
        }
        self.outcome.exercised.insert(requirement);
        Some(requirement)
    }

    fn member(&mut self, member: &Member, holder: &Value, mut claims: Claims) {
        let breach = match (holder.get(member.name), member.presence) {
            _ if !member.is_in(self.revision) => return,
            (Some(value), _) => return self.at(member.name, |walk| walk.value(&member.shape, value, claims)),
            (None, Presence::Optional) => return,
            (None, Presence::Expected) => Breach::Doubtful,
            (None, Presence::Required) => Breach::Structure,
        };
        if let Shape::Within(requirement, _) | Shape::Itself(requirement, _) = member.shape {
            claims.here = self.claim(requirement).or(claims.here);
        }
        self.at(member.name, |walk| walk.report(claims, breach, MISSING.into()));
    }

    fn value(&mut self, shape: &Shape, value: &Value, claims: Claims) {
        match (shape, value) {
            (Shape::Within(requirement, shape), _) => {
                let claim = self.claim(*requirement);
                let claims = Claims { here: claim.or(claims.here), below: claim.or(claims.below) };
                self.value(shape, value, claims);
            }
            (Shape::Itself(requirement, shape), _) => {
                let here = self.claim(*requirement).or(claims.here);
                self.value(shape, value, Claims { here, ..claims });
            }
            _ if !is_kind(shape, value) => {
                let text = format!("expected {}, found {}", describe(shape), show(value));
                self.report(claims, Breach::Structure, text);
            }
            (Shape::Format(syntax), Value::String(text)) => {
                if let Some((breach, flaw)) = syntax(text) {
                    self.report(claims, breach, format!("{} {flaw}", show(value)));
                }
            }
            (Shape::FormatRule(requirement, syntax), Value::String(text)) => {
                let here = self.claim(*requirement);
                if here.is_some() || syntax(text).is_some_and(|(breach, _)| breach == Breach::Syntax) {
                    self.value(&Shape::Format(*syntax), value, Claims { here, ..claims });
                }
            }
            (Shape::List(shape, limit), Value::Array(items)) => {
                if items.len() > *limit {
                    let text = format!("expected at most {limit} items, found {}", items.len());
                    self.report(claims, Breach::Structure, text);
                }
                for (index, item) in items.iter().enumerate() {
                    self.at(index, |walk| walk.value(shape, item, claims.inner()));
                }
            }
            (Shape::Map(shape), Value::Object(members)) => {
                for (name, member) in members {
                    self.at(name, |walk| walk.value(shape, member, claims.inner()));
                }
            }
            (Shape::Object(members), _) => {
                for member in members.iter() {
                    self.member(member, value, claims.inner());
                }
            }
            (Shape::Tagged { tag, default, variants }, _) => {
                self.tagged(tag, *default, variants, value, claims)
            }
            (Shape::Either(shapes), _) => self.either(shapes, value, claims),
            _ => {}
        }
    }

    fn tagged(
        &mut self,
        tag: &str,
        default: Option<&str>,
        variants: &[Member],
        value: &Value,
        claims: Claims,
    ) {
        let revision = self.revision;
        let name = value.get(tag).map_or(default, Value::as_str);
        let named = || variants.iter().filter(|variant| Some(variant.name) == name);
        let current = || variants.iter().filter(|variant| variant.is_in(revision));
        if let Some(variant) = named().find(|variant| variant.is_in(revision)) {
            return self.value(&variant.shape, value, claims);
        }
        // With one variant only, the tag is a member that the revision does not know.
        if let (Some(only), Some(_), 1, 0) = (current().next(), default, current().count(), named().count()) {
            return self.value(&only.shape, value, claims);
        }
        let seen = value.get(tag).map(show);
        let (breach, text) = match (seen, named().find(|variant| variant.since > revision)) {
            (None, _) => (Breach::Structure, MISSING.into()),
            (Some(seen), Some(later)) => {
                (Breach::LaterRevision, format!("{seen} exists only from {}, not in {revision}", later.since))
            }
            (Some(seen), None) => {
                let names = words(current().map(|variant| variant.name));
                (Breach::Structure, format!("expected {names}, found {seen}"))
            }
        };
        self.at(tag, |walk| walk.report(claims, breach, text));
    }

    /// Keeps the outcome of the alternative that comes closest.
    fn either(&mut self, shapes: &[Shape], value: &Value, claims: Claims) {
        let attempts = shapes.iter().filter(|shape| is_kind(shape, value)).map(|shape| {
            let mut attempt = Self { path: self.path.clone(), ..Self::new(self.revision) };
            attempt.value(shape, value, claims);
            attempt.outcome
        });
        let weight = |problem: &Problem| if problem.text == MISSING { 2 } else { 1 };
        let closest = attempts.min_by_key(|outcome| outcome.problems.iter().map(weight).sum::<usize>());
        let Outcome { problems, exercised } = closest.unwrap_or_default();
        let room = MAX_PROBLEMS - self.outcome.problems.len();
        self.outcome.problems.extend(problems.into_iter().take(room));
        self.outcome.exercised.extend(exercised);
    }
}

/// Whether `value` fits `shape`, leaving aside what lies within it.
fn is_kind(shape: &Shape, value: &Value) -> bool {
    match shape {
        Shape::Any => true,
        Shape::Null => value.is_null(),
        Shape::Bool => value.is_boolean(),
        Shape::String | Shape::Format(_) | Shape::FormatRule(..) => value.is_string(),
        Shape::Number => value.is_number(),
        Shape::Integer => json::is_integer(value),
        Shape::Count => json::is_integer(value) && json::approximate(value) >= Some(0.0),
        Shape::Fraction => value.as_f64().is_some_and(|number| (0.0..=1.0).contains(&number)),
        Shape::Enum(words) => value.as_str().is_some_and(|word| words.contains(&word)),
        Shape::List(..) => value.is_array(),
        Shape::Map(_) | Shape::Object(_) | Shape::Tagged { .. } => value.is_object(),
        Shape::Either(shapes) => shapes.iter().any(|shape| is_kind(shape, value)),
        Shape::Within(_, shape) | Shape::Itself(_, shape) => is_kind(shape, value),
    }
}

fn describe(shape: &Shape) -> String {
    match shape {
        Shape::Any => "any value".into(),
        Shape::Null => "null".into(),
        Shape::Bool => "a boolean".into(),
        Shape::String | Shape::Format(_) | Shape::FormatRule(..) => "a string".into(),
        Shape::Number => "a number".into(),
        Shape::Integer => "an integer".into(),
        Shape::Count => "an integer of zero or more".into(),
        Shape::Fraction => "a number from 0 to 1".into(),
        Shape::Enum(known) => words(known.iter().copied()),
        Shape::List(..) => "an array".into(),
        Shape::Map(_) | Shape::Object(_) | Shape::Tagged { .. } => "an object".into(),
        Shape::Either(shapes) => {
            let mut kinds: Vec<_> = shapes.iter().map(describe).collect();
            kinds.dedup();
            kinds.join(" or ")
        }
        Shape::Within(_, shape) | Shape::Itself(_, shape) => describe(shape),
    }
}

fn words<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let quoted: Vec<_> = words.map(|word| format!("\"{word}\"")).collect();
    if quoted.len() > 2 { format!("one of {}", quoted.join(", ")) } else { quoted.join(" or ") }
}
