//! The `record` mode: stands between a real client and server, judges both, and saves what they say.

mod case_file;
mod case_writer;
mod folder;
mod polls;
pub mod proxy;
mod recorder;
mod relay;
pub mod stdio;
#[cfg(test)]
mod tests;
mod tracing;
mod verdict;

pub use folder::Folder;
pub use recorder::Recorder;
pub use verdict::RecordResults;
