//! What the specification says: revisions, requirements and message shapes. No I/O.

pub mod apps;
pub mod catalogue;
pub mod handshake;
mod id;
pub mod json;
pub mod json_schema;
pub mod keys;
pub mod param_headers;
pub mod resources;
mod revision;
pub mod shapes;
pub mod skills;
pub mod tasks;
mod terms;
pub mod wire;

pub use id::RequirementId;
pub(crate) use id::rule;
pub use revision::{Era, Revision};
pub use terms::{Level, Role, Transport};
