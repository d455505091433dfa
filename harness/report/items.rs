//! What a server offers, and whether each thing was seen to work.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::spec::Revision;

/// The reason of a tool that no command may call.
pub const EXCLUDED: &str = "the config file excludes it";

/// One tool, resource, resource template or prompt.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Item {
    pub kind: ItemKind,
    pub name: String,
    pub status: ItemStatus,
    pub calls: u64,
    pub successes: u64,
    pub first_error: Option<String>,
    /// Why it was not called.
    #[serde(default)]
    pub reason: Option<String>,
    /// The revisions in which it fails.
    #[serde(default)]
    pub fails_in: Vec<Revision>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ItemKind {
    Tool,
    Resource,
    Template,
    Prompt,
}

impl ItemKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Resource => "resource",
            Self::Template => "template",
            Self::Prompt => "prompt",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ItemStatus {
    /// A call succeeded, and none showed a fault.
    Works,
    /// A call showed a fault.
    Fails,
    /// Every call was refused, which may have been right, or its task was not seen to end.
    Unproven,
    NotCalled,
}
