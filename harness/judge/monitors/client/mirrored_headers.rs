//! The headers in which a modern client repeats parts of its request.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{Monitor, is_clients};
use crate::{
    judge::{Conversation, Message, MessageKind, Verdicts},
    spec::{
        RequirementId, Revision, Role, json, keys, param_headers,
        shapes::{quote, show},
        wire::Headers,
    },
};

checks! {
    VERSION_SENT = "headers/version-sent",
    VERSION_MATCHES = "headers/version-matches-meta",
    METHOD_SENT = "headers/method-sent",
    NAME_SENT = "headers/name-sent",
    TASK_NAMED = "tasks-ext/name-header",
    PARAM_MIRRORED = "headers/param-mirrored",
    PARAM_OMITTED = "headers/param-omitted-without-value",
    PARAM_FORMAT = "headers/param-value-format",
    SAFE_INTEGER = "headers/param-integer-safe-range",
    UNSAFE_ENCODED = "headers/unsafe-value-base64",
    LOOKALIKE_ENCODED = "headers/sentinel-lookalike-base64",
    INVALID_DROPPED = "headers/invalid-annotation-drops-tool",
}

const LARGEST_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

#[derive(Default)]
pub struct MirroredHeaders {
    has_listed_invalid_tool: bool,
}

impl Monitor for MirroredHeaders {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if let (Role::Server, "tools/list", Some(result)) = (message.from, message.method(), message.result())
        {
            self.has_listed_invalid_tool |= result["tools"].as_array().into_iter().flatten().any(is_invalid);
        }
        if !is_clients(message, MessageKind::Request) || !verdicts.applies(VERSION_SENT) {
            return;
        }
        let Some(exchange) = conversation.exchange_of(&message.entry) else { return };
        let (headers, method, params) = (&exchange.request_headers, message.method(), message.params());
        if ["initialize", ""].contains(&method) {
            return;
        }
        let mut mirror = Mirror { headers, subject: method, verdicts };
        let version = &params["_meta"][keys::PROTOCOL_VERSION];
        if mirror.require(keys::VERSION_HEADER, VERSION_SENT).is_some() && version.is_string() {
            mirror.verbatim(keys::VERSION_HEADER, version, VERSION_MATCHES);
        }
        // A request that names an older revision is not bound by the headers of this one.
        if version
            .as_str()
            .and_then(|name| name.parse::<Revision>().ok())
            .is_some_and(|named| !named.is_modern())
        {
            return;
        }
        mirror.verbatim(keys::METHOD_HEADER, &message.value()["method"], METHOD_SENT);
        let Some(name) = param_headers::name_of(method, params) else { return };
        let Some(text) = name.as_str() else { return };
        let requirement = if method.starts_with("tasks/") { TASK_NAMED } else { NAME_SENT };
        mirror.encoded(keys::NAME_HEADER, name, requirement, requirement);
        let ("tools/call", Some(tool)) = (method, conversation.tool(text)) else { return };
        mirror.subject = text;
        if is_invalid(tool) {
            let problem = "the client called a tool whose `x-mcp-header` is invalid".to_owned();
            return mirror.check(INVALID_DROPPED, Some(problem));
        }
        if self.has_listed_invalid_tool {
            mirror.check(INVALID_DROPPED, None);
        }
        for param in param_headers::mirrored(&tool["inputSchema"]) {
            let value = param.path.iter().fold(&params["arguments"], |holder, step| &holder[step]);
            mirror.argument(&format!("{}{}", keys::PARAM_HEADER_PREFIX, param.header), value);
        }
    }
}

fn is_invalid(tool: &Value) -> bool {
    param_headers::annotations(&tool["inputSchema"]).iter().any(|annotation| annotation.flaw.is_some())
}

fn between_markers(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

struct Mirror<'a> {
    headers: &'a Headers,
    subject: &'a str,
    verdicts: &'a mut Verdicts,
}

impl<'a> Mirror<'a> {
    fn check(&mut self, requirement: RequirementId, problem: Option<String>) {
        self.verdicts.check(requirement, self.subject, problem).map(|violation| violation.general());
    }

    fn require(&mut self, name: &str, requirement: RequirementId) -> Option<&'a str> {
        let sent = self.headers.get(name);
        self.check(requirement, sent.is_none().then(|| format!("the request has no {name} header")));
        sent
    }

    fn verbatim(&mut self, name: &str, value: &Value, requirement: RequirementId) {
        let Some(sent) = self.require(name, requirement) else { return };
        let problem =
            (value != sent).then(|| format!("{name} is {}, and the body has {}", quote(sent), show(value)));
        self.check(requirement, problem);
    }

    fn argument(&mut self, name: &str, value: &Value) {
        if value.is_null() {
            let problem =
                self.headers.get(name).map(|_| format!("{name} was sent for an argument with no value"));
            return self.check(PARAM_OMITTED, problem);
        }
        if let Some(number) = json::approximate(value)
            && self.headers.get(name).is_some()
        {
            let problem = format!("{name} mirrors {value}, which is outside the safe range");
            self.check(SAFE_INTEGER, (number.abs() > LARGEST_SAFE_INTEGER).then_some(problem));
        }
        if json::approximate(value).is_none_or(|number| number.abs() <= LARGEST_SAFE_INTEGER) {
            self.encoded(name, value, PARAM_MIRRORED, PARAM_FORMAT);
        }
    }

    /// A value that goes in Base64 where it must, and may go so where it need not.
    fn encoded(&mut self, name: &str, value: &Value, presence: RequirementId, format: RequirementId) {
        let Some(due) = param_headers::encode(value) else { return };
        let Some(sent) = self.require(name, presence) else { return };
        let plain = value.as_str().unwrap_or(&due);
        let decoded = between_markers(sent).and_then(|inner| BASE64_STANDARD.decode(inner).ok());
        // HTTP allows a tab within a value, though it is a control character.
        let is_tabbed =
            plain.trim() == plain && plain.bytes().all(|byte| matches!(byte, b'\t' | b' '..=b'~'));
        let requirement = if due == plain {
            format
        } else if between_markers(plain).is_some() {
            LOOKALIKE_ENCODED
        } else if is_tabbed && sent == plain {
            return;
        } else {
            UNSAFE_ENCODED
        };
        let is_right = sent == due || decoded.as_deref() == Some(plain.as_bytes());
        self.check(
            requirement,
            (!is_right).then(|| format!("{name} is {}, not {}", quote(sent), quote(&due))),
        );
    }
}
