//! `--trace`, which every mode has.

use std::path::PathBuf;

use clap::Args;

use crate::{
    redact::Secrets,
    trace::{self, Earlier},
};

#[derive(Args, Clone, Debug)]
pub struct TraceArgs {
    /// Write all traffic to FILE as JSON Lines, with secrets masked
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    trace: Option<PathBuf>,
}

impl TraceArgs {
    pub fn start(&self, earlier: Earlier, secrets: &Secrets) -> Result<(), String> {
        self.trace.as_deref().map_or(Ok(()), |path| trace::start(path, earlier, secrets))
    }
}
