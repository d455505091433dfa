//! The modes. Each only schedules work, and none uses another.

pub mod bench;
pub mod call;
pub mod client;
pub mod fuzz;
pub mod init;
pub mod record;
pub mod run;
