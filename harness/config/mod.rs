//! The user's settings files: a host's list of servers, and a project's `mcp-conform.toml`.

mod globs;
pub(crate) mod host;
pub(crate) mod project;
pub(crate) mod source;
#[cfg(test)]
mod testing;
pub(crate) mod time;
mod tool_filter;
mod variables;

pub(crate) use globs::Globs;
pub(crate) use source::ConfigError;
pub(crate) use tool_filter::ToolFilter;
