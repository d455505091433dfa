//! Servers behind OAuth: signing in, and judging their protection.

mod addresses;
mod login;
mod protection;
mod providers;
mod secrets;
mod user;
