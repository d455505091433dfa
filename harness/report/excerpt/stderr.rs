//! The part of a server's stderr that says what went wrong.

use crate::redact::text::{clip, counted, tail};

/// Node puts the error before its stack and Python after it, so both ends are kept.
const FIRST_LINES: usize = 6;
const LAST_LINES: usize = 8;
const MAX_LINE: usize = 160;
const LIBRARY_PATHS: [&str; 5] =
    ["/node_modules/", "node:internal/", "/site-packages/", "/.cargo/", "/rustc/"];

/// The lines of `log` that are not blank; of a long one its two ends, without the frames of libraries.
pub fn brief_stderr(log: &str) -> Vec<String> {
    let mut lines = tail(log, usize::MAX);
    if lines.len() > FIRST_LINES + LAST_LINES {
        lines = without_library_frames(lines);
    }
    if lines.len() > FIRST_LINES + LAST_LINES + 1 {
        let middle = FIRST_LINES..lines.len() - LAST_LINES;
        let gap = format!("… {}, which --verbose shows", counted(middle.len(), "line"));
        lines.splice(middle, [gap]);
    }
    lines.iter().map(|line| clip(line, MAX_LINE)).collect()
}

fn without_library_frames(lines: Vec<String>) -> Vec<String> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut kept: Vec<String> = Vec::new();
    // That of the frame being left out. Python quotes its source under it, further in.
    let mut frame_indent = None;
    for line in lines {
        let is_frame = ["at ", "File \""].iter().any(|start| line.trim_start().starts_with(start));
        if is_frame && LIBRARY_PATHS.iter().any(|path| line.contains(path)) {
            if frame_indent.replace(indent(&line)).is_none() {
                kept.push(format!("{}…", &line[..indent(&line)]));
            }
        } else if frame_indent.is_none_or(|frame| indent(&line) <= frame) {
            frame_indent = None;
            kept.push(line);
        }
    }
    kept
}
