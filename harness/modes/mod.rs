//! The five modes. Each only schedules work, and none uses another.

pub mod bench;
pub mod client;
pub mod fuzz;
pub mod record;
pub mod run;
