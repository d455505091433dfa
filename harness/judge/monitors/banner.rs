//! What a package manager prints before it starts the server. The server's own code is not at fault, so
//! the finding says how to start it quietly.

use std::sync::LazyLock;

use regex::Regex;

use super::framing::{STDOUT, STDOUT_ONLY_MESSAGES};
use crate::{
    judge::{Entry, Frame, Verdicts},
    patterns::regex,
};

#[derive(Default)]
pub enum Banner {
    #[default]
    Awaited,
    /// The output began with this blank line, as npm's banner does. It is judged with the next.
    AfterBlank(Entry),
    /// It has been reported. Its other lines are no fault of a call that is waiting for the server to start.
    Begun,
    Over,
}

impl Banner {
    /// Whether `frame`, a line on stdout, needs no other verdict.
    pub fn takes(&mut self, entry: &Entry, frame: &Frame, verdicts: &mut Verdicts) -> bool {
        let blank = match std::mem::replace(self, Self::Over) {
            Self::Begun if goes_on(&plain_text(frame)) => {
                *self = Self::Begun;
                return true;
            }
            Self::Begun | Self::Over => return false,
            Self::Awaited => None,
            Self::AfterBlank(blank) => Some(blank),
        };
        let line = plain_text(frame);
        if line.trim().is_empty() && blank.is_none() {
            *self = Self::AfterBlank(entry.clone());
            return true;
        }
        if let Some(advice) = advice(line.trim(), blank.is_some()) {
            verdicts.fail(STDOUT_ONLY_MESSAGES, STDOUT, advice);
            *self = Self::Begun;
            return true;
        }
        // A line with text makes better evidence than the blank one before it.
        if let Some(blank) = blank
            && frame.json.is_ok()
        {
            verdicts.fail(STDOUT_ONLY_MESSAGES, STDOUT, "a line on stdout is blank").entries = vec![blank];
        }
        false
    }
}

fn plain_text(frame: &Frame) -> String {
    anstream::adapter::strip_str(&String::from_utf8_lossy(&frame.bytes)).to_string()
}

/// After its first line, a banner has the commands that are run, with blank lines between.
fn goes_on(line: &str) -> bool {
    line.trim().is_empty() || line.starts_with("> ") || line.starts_with("$ ")
}

fn advice(line: &str, follows_blank: bool) -> Option<&'static str> {
    // The package with its version, the script, and from pnpm the folder. Without a name, the script alone.
    static SCRIPT: LazyLock<Regex> = LazyLock::new(|| regex(r"^> (\S*@\S* \S+( .+)?|[\w:.-]+)$"));
    if follows_blank && SCRIPT.is_match(line) {
        Some(
            "npm or pnpm prints its banner on stdout; add --silent, as in `npm --silent start`, or start the server by its own command",
        )
    } else if line.starts_with("yarn run v") {
        Some(
            "yarn prints its banner on stdout; add --silent, as in `yarn --silent start`, or start the server by its own command",
        )
    } else {
        None
    }
}
