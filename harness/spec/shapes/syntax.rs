//! The syntax of strings that hold base64, media types and URIs.

use std::sync::LazyLock;

use fluent_uri::{Iri, Uri};
use regex::Regex;

use super::Breach;
use crate::{patterns::regex, spec::param_headers::is_token};

type Flaw = Option<(Breach, &'static str)>;

/// The schemes that the specification names; any other is a custom one.
const COMMON_SCHEMES: [&str; 4] = ["https", "http", "file", "git"];

pub fn base64(text: &str) -> Flaw {
    let unwrapped = text.trim_end_matches(['=', '\r', '\n']);
    let padding = text[unwrapped.len()..].matches('=').count();
    let (mut digits, mut is_foreign) = (0_usize, false);
    for byte in unwrapped.bytes() {
        match byte {
            b'A'..=b'Z' | b'a'..=b'z' | b'0'..=b'9' | b'+' | b'/' => digits += 1,
            b'\r' | b'\n' => {}
            _ => is_foreign = true,
        }
    }
    let due = digits.next_multiple_of(4) - digits;
    if is_foreign || due == 3 || padding != 0 && padding != due {
        Some((Breach::Syntax, "is not base64"))
    } else if digits + due != text.len() || padding != due {
        Some((
            Breach::Doubtful,
            "is base64 with line breaks or without padding, which strict decoders refuse",
        ))
    } else {
        None
    }
}

pub fn media_type(text: &str) -> Flaw {
    let essence = text.split(';').next().unwrap_or(text).trim();
    let is_valid = essence.split_once('/').is_some_and(|(kind, subtype)| is_token(kind) && is_token(subtype));
    (!is_valid).then_some((Breach::Syntax, "is not a MIME type"))
}

fn scheme(text: &str) -> Option<&str> {
    text.split_once(':')
        .map(|(scheme, _)| scheme)
        .filter(|scheme| fluent_uri::component::Scheme::new(scheme).is_some())
}

/// Only a custom scheme is held to RFC 3986: hosts take file and web addresses with spaces in them.
pub fn resource_uri(text: &str) -> Flaw {
    match scheme(text) {
        None => Some((Breach::Syntax, "does not start with a URI scheme")),
        Some(scheme) if COMMON_SCHEMES.iter().any(|common| common.eq_ignore_ascii_case(scheme)) => None,
        Some(_) if Uri::parse(text).is_ok() => None,
        Some(_) if Iri::parse(text).is_ok() => {
            Some((Breach::Doubtful, "has characters that a URI must percent-encode"))
        }
        Some(_) => Some((Breach::Prose, "is not a URI under RFC 3986")),
    }
}

/// An address that is only shown or linked to.
pub fn link(text: &str) -> Flaw {
    scheme(text).is_none().then_some((Breach::Doubtful, "does not start with a URI scheme"))
}

pub fn url(text: &str) -> Flaw {
    url::Url::parse(text).is_err().then_some((Breach::Syntax, "is not a URL"))
}

pub fn timestamp(text: &str) -> Flaw {
    static DATE_AND_TIME: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?i)^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(Z|[+-]\d\d:?\d\d)?$"));
    match DATE_AND_TIME.captures(text) {
        None => Some((Breach::Prose, "is not a timestamp such as 2026-07-28T10:30:00Z")),
        // ISO 8601 allows this, and RFC 3339, to which the specification links, does not.
        Some(found) if found.get(1).is_none() => Some((Breach::Doubtful, "has no time zone")),
        Some(_) => None,
    }
}

pub fn uri_template(text: &str) -> Flaw {
    let mut pieces = text.split('{');
    let is_valid = pieces.next().is_some_and(|literal| !literal.contains('}'))
        && pieces.all(|piece| piece.matches('}').count() == 1 && !piece.starts_with('}'));
    (!is_valid).then_some((Breach::Syntax, "is not a URI template: its braces are unmatched or empty"))
}

#[cfg(test)]
mod tests {
    use super::{super::shape::Syntax, *};

    #[test]
    fn strings_are_graded() {
        let (broken, doubtful) = (Some(Breach::Syntax), Some(Breach::Doubtful));
        let table: [(Syntax, &[&str], _); 11] = [
            (base64, &["", "aGk=", "aA==", "+/+/"], None),
            (base64, &["aGk", "aGkh\naGk=\n"], doubtful),
            (
                base64,
                &["a", "a b=", "-_-_", "aGk==", "aA==aA==", "====", "data:image/png;base64,aGk="],
                broken,
            ),
            (media_type, &["image/svg+xml", "audio/L16; rate=8000"], None),
            (media_type, &["", "png", "image/", "a/b/c"], broken),
            (resource_uri, &["file:///a b/é", "note://a/b%20c?d", "urn:a:b"], None),
            (resource_uri, &["note://é"], doubtful),
            (resource_uri, &["note://a b", "note://a/%zz"], Some(Breach::Prose)),
            (resource_uri, &["readme.md", "my_notes://a", "://a"], broken),
            (uri_template, &["a://{b}/{+c}{?d,e}", "a://b"], None),
            (uri_template, &["a://{b", "a://b}", "a://{}", "a://{{b}}"], broken),
        ];
        for (syntax, texts, breach) in table {
            for text in texts.iter() {
                assert_eq!(syntax(text).map(|flaw| flaw.0), breach, "{text}");
            }
        }
    }
}
