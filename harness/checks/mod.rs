//! The checks that are written in Rust, by the side that they test.

pub mod client;
pub mod server;
