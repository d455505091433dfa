//! What a server offers its callers, stored in a file, and how a later release differs from it.

mod compare;
mod file;
mod offer;
mod schema;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use compare::{Difference, RULES, differences};
pub use file::ContractFile;
#[cfg(any(fuzzing, test))]
pub use file::{parse, to_json};
pub use offer::Offer;

use crate::spec::Revision;

/// What is offered in each revision that the server speaks.
pub type Contract = BTreeMap<Revision, Offer>;
