//! The notation in which shapes are declared.

use super::Breach;
use crate::spec::{RequirementId, Revision};

/// Says what is wrong with a string's syntax, if anything.
pub type Syntax = fn(&str) -> Option<(Breach, &'static str)>;

#[derive(Clone)]
pub enum Shape {
    Any,
    Null,
    Bool,
    String,
    Number,
    Integer,
    /// An integer of zero or more.
    Count,
    /// A number from 0 to 1.
    Fraction,
    Enum(&'static [&'static str]),
    Format(Syntax),
    /// A string whose syntax, and nothing else, is the concern of this requirement.
    FormatRule(RequirementId, Syntax),
    /// The shape of each item, and how many there may be.
    List(Box<Shape>, usize),
    /// An object with free names.
    Map(Box<Shape>),
    /// An object that may have further members.
    Object(Vec<Member>),
    /// An object whose `tag` member names its variant, or else is the `default`.
    Tagged {
        tag: &'static str,
        default: Option<&'static str>,
        variants: Vec<Member>,
    },
    Either(Vec<Shape>),
    /// Faults anywhere within break this requirement, unless a nearer one claims them.
    Within(RequirementId, Box<Shape>),
    /// The absence of this value, or its being of the wrong kind, breaks this requirement.
    Itself(RequirementId, Box<Shape>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Required,
    /// Required by the prose, but not by the schema.
    Expected,
    Optional,
}

/// A member of an object, or a variant of a tagged one.
#[derive(Clone)]
pub struct Member {
    pub name: &'static str,
    pub shape: Shape,
    pub presence: Presence,
    pub since: Revision,
    pub until: Revision,
}

pub fn required(name: &'static str, shape: Shape) -> Member {
    Member { name, shape, presence: Presence::Required, since: Revision::ALL[0], until: Revision::NEWEST }
}

pub fn expected(name: &'static str, shape: Shape) -> Member {
    Member { presence: Presence::Expected, ..required(name, shape) }
}

pub fn optional(name: &'static str, shape: Shape) -> Member {
    Member { presence: Presence::Optional, ..required(name, shape) }
}

pub fn variant(name: &'static str, members: impl IntoIterator<Item = Member>) -> Member {
    required(name, object(members))
}

pub fn object(members: impl IntoIterator<Item = Member>) -> Shape {
    Shape::Object(members.into_iter().collect())
}

pub fn any_object() -> Shape {
    object([])
}

pub fn list(item: Shape) -> Shape {
    Shape::List(item.into(), usize::MAX)
}

pub fn map(value: Shape) -> Shape {
    Shape::Map(value.into())
}

pub fn tagged(tag: &'static str, variants: impl IntoIterator<Item = Member>) -> Shape {
    Shape::Tagged { tag, default: None, variants: variants.into_iter().collect() }
}

/// Optional members that share a shape.
pub fn optionals<const N: usize>(names: [&'static str; N], shape: Shape) -> [Member; N] {
    names.map(|name| optional(name, shape.clone()))
}

impl Member {
    pub fn since(self, since: Revision) -> Self {
        Self { since, ..self }
    }

    pub fn until(self, until: Revision) -> Self {
        Self { until, ..self }
    }

    pub fn only(self, revision: Revision) -> Self {
        self.since(revision).until(revision)
    }

    pub fn is_in(&self, revision: Revision) -> bool {
        (self.since..=self.until).contains(&revision)
    }
}

impl Shape {
    pub fn within(self, requirement: RequirementId) -> Self {
        Self::Within(requirement, self.into())
    }

    pub fn itself(self, requirement: RequirementId) -> Self {
        Self::Itself(requirement, self.into())
    }
}
