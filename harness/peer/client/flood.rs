//! A reply waits behind every notification that was sent before it. To judge each one of a flood would
//! make a run as slow as the server likes, so a flood is sampled.

use std::collections::HashMap;

use crate::judge::{Frame, MessageKind};

/// So many notifications of one method are all judged, on each connection.
const JUDGED_IN_FULL: u64 = 5_000;
const SAMPLED_ONE_IN: u64 = 200;
const MAX_METHODS: usize = 32;

#[derive(Default)]
pub struct Flood {
    counts: HashMap<String, u64>,
}

impl Flood {
    /// Whether `frame` is a well-framed notification that can go unread.
    pub fn passes_over(&mut self, frame: &Frame) -> bool {
        let Ok(message) = &frame.json else { return false };
        // With an id it is to be answered, or reported, whatever its method.
        if MessageKind::of(message) != Some(MessageKind::Notification)
            || message.get("id").is_some()
            || !frame.is_utf8
            || frame.salvage.is_some()
        {
            return false;
        }
        let mut method = message["method"].as_str().unwrap_or_default();
        if self.counts.len() >= MAX_METHODS && !self.counts.contains_key(method) {
            method = "";
        }
        let count = self.counts.entry(method.to_owned()).or_default();
        *count += 1;
        *count > JUDGED_IN_FULL && !count.is_multiple_of(SAMPLED_ONE_IN)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_method_that_floods_is_sampled() {
        let mut flood = Flood::default();
        let mut read = |text: &'static str, times: u64| {
            let frame = Frame::new(text.into());
            (0..times).filter(|_| !flood.passes_over(&frame)).count() as u64
        };
        let log = r#"{"jsonrpc":"2.0","method":"notifications/message"}"#;
        assert_eq!(read(log, JUDGED_IN_FULL), JUDGED_IN_FULL);
        assert_eq!(read(log, SAMPLED_ONE_IN * 3), 3);
        assert_eq!(read(r#"{"jsonrpc":"2.0","method":"notifications/progress"}"#, 5), 5);
        assert_eq!(read(r#"{"jsonrpc":"2.0","id":1,"method":"notifications/message"}"#, 5), 5);
        assert_eq!(read("not JSON", 5), 5);
    }
}
