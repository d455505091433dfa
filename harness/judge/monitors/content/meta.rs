//! The keys of `_meta` and of `capabilities.extensions`, and trace context.

use std::sync::LazyLock;

use regex::Regex;

use super::{Place, answer, is_call};
use crate::{
    judge::{Conversation, Message, Verdicts, monitors::Monitor},
    patterns::regex,
    spec::keys,
};

checks! {
    PREFIX = "meta/key-prefix-format",
    NAME = "meta/key-name-format",
    REVERSE_DNS = "meta/key-prefix-reverse-dns",
    TRACE_CONTEXT = "meta/trace-context-format",
    EXTENSION_ID = "extensions/id-has-prefix",
}

/// The members that lead to protocol objects. A `_meta` anywhere else is somebody's data.
const HOLDERS: [&str; 9] = [
    "tools",
    "prompts",
    "resources",
    "resourceTemplates",
    "contents",
    "content",
    "resource",
    "messages",
    "roots",
];
const TOP_LEVEL_DOMAINS: [&str; 8] = ["com", "org", "net", "edu", "gov", "io", "dev", "ai"];

fn whole(pattern: &str) -> Regex {
    regex(&format!("^(?:{pattern})$"))
}

/// W3C's comma-separated lists, with optional blanks.
fn list_of(member: &str) -> Regex {
    whole(&format!(r"[ \t]*(?:{member})?[ \t]*(?:,[ \t]*(?:{member})?[ \t]*)*"))
}

static LABEL: LazyLock<Regex> = LazyLock::new(|| whole("[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?"));
static KEY_NAME: LazyLock<Regex> = LazyLock::new(|| whole("|[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?"));
static TRACEPARENT: LazyLock<Regex> =
    LazyLock::new(|| whole("([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}(-.*)?"));
static TRACESTATE: LazyLock<Regex> =
    LazyLock::new(|| list_of("[a-z0-9][a-z0-9_*/@-]*=[ -~&&[^,=]]*[!-~&&[^,=]]"));
static BAGGAGE: LazyLock<Regex> = LazyLock::new(|| {
    let (key, value) = (r"[ \t]*[A-Za-z0-9!#$%&'*+.^_`|~-]+[ \t]*", r#"=[ \t]*[!-~&&[^",;\\]]*[ \t]*"#);
    list_of(&format!("{key}{value}(?:;{key}(?:{value})?)*"))
});

#[derive(Default)]
pub struct Meta;

impl Monitor for Meta {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if !verdicts.applies(PREFIX) || !is_call(message) && answer(message, conversation).is_none() {
            return;
        }
        let body = Place::root(message).general().at(if is_call(message) { "params" } else { "result" });
        visit(&body, verdicts);
        for (_, request) in body.at("inputRequests").members() {
            visit(&request.at("params"), verdicts);
        }
        let capabilities = match message.method() {
            "server/discover" if !is_call(message) => body.at("capabilities"),
            _ => body.at("_meta").at(keys::CLIENT_CAPABILITIES),
        };
        for (id, place) in capabilities.at("extensions").members() {
            let is_valid =
                id.split_once('/').is_some_and(|(prefix, name)| is_prefix(prefix) && KEY_NAME.is_match(name));
            place.check(verdicts, EXTENSION_ID, is_valid, "the id is not of the form com.example/name");
        }
    }
}

fn visit(holder: &Place, verdicts: &mut Verdicts) {
    if holder.value.get("_meta").is_some() {
        for (key, place) in holder.at("_meta").members().iter() {
            judge_key(key, place, verdicts);
        }
    }
    // The `content` of an elicitation's answer is the user's.
    let is_protocol = |name: &&str| holder.value.get(name).is_some() && holder.value.get("action").is_none();
    for inner in HOLDERS.into_iter().filter(is_protocol).map(|name| holder.at(name)) {
        if inner.value.is_object() {
            visit(&inner, verdicts);
        }
        for item in inner.items().iter() {
            visit(item, verdicts);
        }
    }
}

fn is_prefix(prefix: &str) -> bool {
    prefix.split('.').all(|label| LABEL.is_match(label))
}

fn judge_key(key: &str, place: &Place, verdicts: &mut Verdicts) {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    if let Some(prefix) = prefix {
        let problem = "each label of the prefix must start with a letter, end with a letter or digit, and hold only those and \"-\"";
        place.check(verdicts, PREFIX, is_prefix(prefix), problem);
        if !is_prefix(prefix) {
            return;
        }
        // Any label may be a top-level domain, so only the common ones tell the direction.
        let (first, last) =
            (prefix.split('.').next().unwrap_or(prefix), prefix.rsplit('.').next().unwrap_or(prefix));
        if TOP_LEVEL_DOMAINS.contains(&first) {
            verdicts.pass(REVERSE_DNS);
        } else if TOP_LEVEL_DOMAINS.contains(&last) && first.len() > 2 {
            place.fail(verdicts, REVERSE_DNS, "the prefix has its top-level domain last");
        }
    }
    let problem =
        "the name must start and end with a letter or digit, and hold only those, \"-\", \"_\" and \".\"";
    place.check(verdicts, NAME, KEY_NAME.is_match(name), problem);

    let is_valid: fn(&str) -> bool = match key {
        "traceparent" => is_traceparent,
        "tracestate" => |text| TRACESTATE.is_match(text),
        "baggage" => |text| BAGGAGE.is_match(text),
        _ => return,
    };
    let problem = format!("{} is not in the W3C format", place.shown());
    place.check(verdicts, TRACE_CONTEXT, place.value.as_str().is_some_and(is_valid), &problem);
}

fn is_traceparent(text: &str) -> bool {
    TRACEPARENT.captures(text).is_some_and(|parts| {
        let is_set = |id: &str| id.bytes().any(|digit| digit != b'0');
        &parts[1] != "ff"
            && is_set(&parts[2])
            && is_set(&parts[3])
            && (&parts[1] != "00" || parts.get(4).is_none())
    })
}

#[cfg(test)]
mod tests {
    use super::{super::table::*, *};

    #[test]
    fn keys_and_trace_context_are_judged() {
        let with =
            |key: &str, value: &str| talk(MODERN).called(json!({"content": [], "_meta": {key: value}}));
        let parent =
            |trace: &str| with("traceparent", &format!("00-{}-00f067aa0ba902b7-01", trace.repeat(32)));
        let extension = |id: &str| talk_with(MODERN, json!({}), json!({"extensions": {id: {}}}));
        let data = json!({"content": [], "isError": true, "structuredContent": {"_meta": {"_": 1}}});
        expect([
            (Held(PREFIX), with("com.example-1/", "")),
            (Broken(PREFIX), with("1com.example/a", "")),
            (Broken(PREFIX), with("https://example.com/a", "")),
            (Held(NAME), with("a_b.c-d", "")),
            (Broken(NAME), talk(JUNE).tool(json!({"_meta": {"_private": 1}}))),
            (Clean, talk(FIRST).tool(json!({"_meta": {"_private": 1}}))),
            (Clean, talk(JUNE).called(data)),
            (Held(REVERSE_DNS), with("vendor/a", "")),
            (Clean, with("de.example.dev/a", "")),
            (Broken(REVERSE_DNS), with("example.com/a", "")),
            (Held(TRACE_CONTEXT), parent("a")),
            (Broken(TRACE_CONTEXT), parent("0")),
            (Held(TRACE_CONTEXT), with("tracestate", "a@b=1 2, c=3")),
            (Broken(TRACE_CONTEXT), with("tracestate", "A=1")),
            (Held(TRACE_CONTEXT), with("baggage", "a=1;p;q=2, b = x%20y")),
            (Broken(TRACE_CONTEXT), with("baggage", "a=x y")),
            (Held(EXTENSION_ID), extension("com.example/a")),
            (Broken(EXTENSION_ID), extension("a")),
        ]);
    }
}
