//! Valid arguments for a tool, prompt or template: the plainest call, and variations that cover its schema.

mod described;
mod known;
mod names;
mod operation;
mod plain;
mod results;
#[cfg(test)]
mod tests;
pub mod uri_template;
mod variations;

pub use known::KnownValues;
pub use operation::Operation;
pub use plain::Generator;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Arguments {
    pub value: Value,
    pub invented: Invented,
    /// It differs from the plain call in more than one argument.
    pub changes_several: bool,
}

impl Arguments {
    pub fn new(value: Value, invented: Invented) -> Self {
        Self { value, invented, changes_several: false }
    }
}

/// What we made up, and a server may therefore refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Invented {
    /// Every value is the schema's, the server's or the user's.
    Nothing,
    /// Some text or number.
    Value,
    /// An id, name or URI of something that may not exist.
    Id,
}
