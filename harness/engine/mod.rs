//! Plays cases to a server: the options of a run, and the connections that its cases share.

pub mod client;
mod context;
mod player;
mod runner;
mod selection;
pub mod server;
mod slots;

use std::{collections::BTreeMap, sync::Arc};

pub use context::Context;
use globset::GlobSet;
pub use runner::{CaseRunner, OpenConnection};
pub use selection::{Revisions, Selection, globs};
use serde_json::Value;
pub use slots::Slot;

use crate::{case::ProbeTokens, peer::CallTools, transport::Limits};

pub const DEFAULT_MAX_ITEMS: usize = 100;
pub const DEFAULT_MAX_PAGES: usize = 1_000;

#[derive(Clone)]
pub struct Options {
    pub revisions: Revisions,
    pub selection: Selection,
    /// `None` suits the transport.
    pub jobs: Option<usize>,
    pub limits: Limits,
    pub max_items: usize,
    pub max_pages: usize,
    /// `None` depends on whether the server is local.
    pub calls: Option<CallTools>,
    pub allowed_tools: GlobSet,
    /// For tools whose input cannot be invented, by name.
    pub tool_arguments: Arc<BTreeMap<String, Value>>,
    pub probe_tokens: ProbeTokens,
}
