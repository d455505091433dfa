//! Servers behind OAuth: signing in, and judging their protection.

mod addresses;
#[path = "../common/mod.rs"]
mod common;
mod login;
mod protection;
mod providers;
mod secrets;
mod user;
