//! Our side of a conversation, in either role.

pub mod client;
pub mod server;
