//! Finds a connection to a server for each case, and replaces it when it is lost.

mod case_runner;
mod context;
mod selection;
mod slots;

use std::{collections::BTreeMap, sync::Arc};

pub use case_runner::{CaseRunner, OpenConnection};
pub use context::Context;
pub use selection::{Revisions, Selection, exactly, globs};
use serde_json::Value;
pub use slots::Slot;

use crate::{
    config::{Globs, ToolFilter},
    inventory::ProbeTokens,
    peer::client::CallTools,
    transport::Limits,
};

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
    pub allowed_tools: Globs,
    pub tool_filter: ToolFilter,
    /// For tools whose input cannot be invented, by name.
    pub tool_arguments: Arc<BTreeMap<String, Value>>,
    pub probe_tokens: ProbeTokens,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            revisions: Revisions::default(),
            selection: Selection::default(),
            jobs: None,
            limits: Limits::default(),
            max_items: DEFAULT_MAX_ITEMS,
            max_pages: DEFAULT_MAX_PAGES,
            calls: None,
            allowed_tools: Globs::default(),
            tool_filter: ToolFilter::default(),
            tool_arguments: Arc::default(),
            probe_tokens: ProbeTokens::default(),
        }
    }
}
