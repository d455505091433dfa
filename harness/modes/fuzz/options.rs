//! What the user asked of a search.

use std::{path::PathBuf, time::Duration};

use crate::runner;

#[derive(Clone, Copy)]
pub enum Budget {
    Time(Duration),
    Runs(u64),
}

pub struct Options {
    /// How the server is reached and discovered.
    pub inventory: runner::Options,
    pub seed: u64,
    pub budget: Budget,
    pub stops_at_first: bool,
    /// Where cases are saved.
    pub folder: Option<PathBuf>,
}
