//! Conformance testing for Model Context Protocol implementations.
//!
//! Most people want the `mcp-conform` command. This library lets a Rust server's author run the same
//! cases from `cargo test`, against a child process or a stream in memory:
//!
//! ```no_run
//! # async fn conforms() -> Result<(), mcp_conform::Error> {
//! let report = mcp_conform::Run::command("target/debug/my-server", ["--stdio"]).execute().await?;
//! assert!(report.passed(), "{report}");
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]

mod api;
mod arguments;
mod auth;
mod case;
mod checks;
mod cli;
mod config;
mod contract;
mod discover;
mod engine;
#[doc(hidden)]
pub mod for_benches;
#[cfg(any(fuzzing, test))]
#[doc(hidden)]
pub mod for_fuzzers;
mod golden;
mod hosts;
mod inventory;
mod judge;
mod modes;
mod os;
mod patterns;
mod peer;
mod redact;
#[path = "../fixtures/reference/mod.rs"]
mod reference;
#[path = "../fixtures/client/mod.rs"]
mod reference_client;
mod report;
mod results;
mod runner;
mod spec;
mod trace;
mod transport;

pub use api::{Error, Finding, Report, Run};
/// The entry point of the binary. It is no part of the API.
#[doc(hidden)]
pub use cli::main;
pub use peer::client::CallTools;
pub use spec::{Level, Revision};
