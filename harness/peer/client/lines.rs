//! Joins the lines of a message that a server wrongly spreads over several, so that the server can
//! still be tested. The judge sees the line breaks and reports them.

use bytes::Bytes;

use crate::judge::{Frame, frame::Unreadable};

const MAX_HELD_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Reassembly {
    held: Vec<Bytes>,
    held_bytes: usize,
}

impl Reassembly {
    /// The frames that are complete now that `line` has come.
    pub fn push(&mut self, line: Bytes) -> Vec<Frame> {
        if self.held.is_empty() {
            let frame = Frame::of_line(line.clone());
            if frame.json != Err(Unreadable::Unfinished) || !line.trim_ascii().starts_with(b"{") {
                return vec![frame];
            }
        } else if line.starts_with(b"{\"") && serde_json::from_slice::<serde::de::IgnoredAny>(&line).is_ok() {
            // A whole message at the margin: what was held is a fragment that will never end.
            let mut frames = self.flush();
            frames.push(Frame::of_line(line));
            return frames;
        }
        let may_end = line.ends_with(b"}") && !line.starts_with(b"  ");
        self.held_bytes += line.len() + 1;
        self.held.push(line);
        if may_end {
            let joined = Frame::new(self.held.join(&b'\n').into());
            match joined.json {
                Ok(_) => {
                    *self = Self::default();
                    return vec![joined];
                }
                Err(Unreadable::Unfinished) if self.held.len() < 10_000 => {}
                Err(_) => return self.flush(),
            }
        }
        if self.held_bytes > MAX_HELD_BYTES { self.flush() } else { Vec::new() }
    }

    /// Gives up on what is held.
    pub fn flush(&mut self) -> Vec<Frame> {
        std::mem::take(self).held.into_iter().map(Frame::of_line).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames(lines: &[&'static str]) -> Vec<(String, bool)> {
        let mut reassembly = Reassembly::default();
        let frames = lines.iter().flat_map(|line| reassembly.push(Bytes::from_static(line.as_bytes())));
        frames.map(|frame| (String::from_utf8_lossy(&frame.bytes).into_owned(), frame.json.is_ok())).collect()
    }

    #[test]
    fn an_indented_message_becomes_one_frame() {
        assert_eq!(frames(&["{", "  \"id\": {", "  }", "}"]), [("{\n  \"id\": {\n  }\n}".to_owned(), true)]);
    }

    #[test]
    fn a_fragment_does_not_swallow_the_next_message() {
        let expected = [("{\"id\":".to_owned(), false), ("{\"id\":1}".to_owned(), true)];
        assert_eq!(frames(&["{\"id\":", "{\"id\":1}"]), expected);
    }
}
