//! Leaves out the members of `_meta` that are the same in every modern message.

use std::ops::Range;

use super::tree::{self, Node};
use crate::{
    redact::Rewrite,
    spec::{Revision, keys},
};

/// `bytes` with `…` for those members, and `mark` moved along. Where one is marked, missing or unusual, all stay.
pub fn fold(bytes: &[u8], mark: Option<Range<usize>>) -> (Vec<u8>, Option<Range<usize>>) {
    let mut rewrite = Rewrite::new(bytes, mark.clone());
    if let Some(span) = tree::parse(bytes).and_then(|root| usual_members(bytes, &root))
        && mark.is_none_or(|mark| mark.end <= span.start || span.end <= mark.start)
    {
        rewrite.replace(span, "…");
    }
    rewrite.finish()
}

fn usual_members(bytes: &[u8], root: &Node) -> Option<Range<usize>> {
    if let Some(result) = member(bytes, root, "result") {
        return Some(member(bytes, member(bytes, result, "_meta")?, keys::SERVER_INFO)?.span.clone());
    }
    let meta = member(bytes, member(bytes, root, "params")?, "_meta")?;
    let [version, info, capabilities] = meta.children.last_chunk()?;
    let is_usual = is_named(bytes, version, keys::PROTOCOL_VERSION)
        && bytes[version.value..version.span.end] == *format!("\"{}\"", Revision::NEWEST).as_bytes()
        && is_named(bytes, info, keys::CLIENT_INFO)
        && is_named(bytes, capabilities, keys::CLIENT_CAPABILITIES)
        && !capabilities.children.is_empty();
    is_usual.then_some(version.span.start..capabilities.span.end)
}

fn member<'a>(bytes: &[u8], holder: &'a Node, name: &str) -> Option<&'a Node> {
    holder.children.iter().find(|child| is_named(bytes, child, name))
}

fn is_named(bytes: &[u8], node: &Node, name: &str) -> bool {
    bytes[node.span.clone()].starts_with(format!("\"{name}\"").as_bytes())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_usual_and_unmarked_envelope_is_folded() {
        let request = |version: &str| {
            let meta = json!({
                "progressToken": 1,
                keys::PROTOCOL_VERSION: version,
                keys::CLIENT_INFO: {},
                keys::CLIENT_CAPABILITIES: {"roots": {}},
            });
            json!({"params": {"_meta": meta}}).to_string()
        };
        let folded = |text: &str, mark| String::from_utf8(fold(text.as_bytes(), mark).0).unwrap();
        let (usual, odd) = (request("2026-07-28"), request("1900-01-01"));
        assert_eq!(folded(&usual, None), r#"{"params":{"_meta":{"progressToken":1,…}}}"#);
        assert_eq!(folded(&usual, Some(50..60)), usual);
        assert_eq!(folded(&odd, None), odd);
    }
}
