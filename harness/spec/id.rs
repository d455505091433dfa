//! The id of a requirement. `rule!("jsonrpc/utf8")` makes one, and compiles only if the catalogue has it.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::catalogue::{self, Requirement};

include!(concat!(env!("OUT_DIR"), "/rule.rs"));
pub(crate) use rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct RequirementId(&'static str);

impl RequirementId {
    /// For `rule!` and the catalogue alone.
    pub(crate) const fn unchecked(id: &'static str) -> Self {
        Self(id)
    }

    pub fn as_str(self) -> &'static str {
        self.0
    }

    /// Its row of the catalogue.
    pub fn row(self) -> &'static Requirement {
        catalogue::find(self.0).expect("an id comes from the catalogue")
    }
}

impl<'de> Deserialize<'de> for RequirementId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        catalogue::lookup(&String::deserialize(deserializer)?).map(|rule| rule.id).map_err(Error::custom)
    }
}

impl fmt::Display for RequirementId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.0)
    }
}
