//! The commands, as a user meets them. These tests mostly wait, and in one binary their waits overlap.

#[path = "../common/mod.rs"]
mod common;
mod timed;

mod auth;
mod bench;
mod fuzz;
mod record;
mod report;
mod run;
