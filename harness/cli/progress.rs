//! One live line on stderr, shown only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::redact::text;

/// The line is cleared when this is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start() -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("a valid template");
        let line = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        line.enable_steady_tick(Duration::from_millis(100));
        Self(line)
    }

    pub fn show(&self, activity: &str) {
        self.0.set_message(text::inert(activity).to_string());
    }
}
