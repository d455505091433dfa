//! Which tools may be called. Every byte that a peer sends passes `ToolPolicy::screen`.

use std::{collections::HashSet, sync::LazyLock};

use regex::{Captures, Regex};
use serde_json::Value;

use crate::{
    config::{Globs, ToolFilter},
    judge::Frame,
    patterns::regex,
    spec::handshake::CLIENT_NAME,
};

/// The name of a tool that no server has.
pub const INVENTED_TOOL: &str = "mcp-conform-no-such-tool";

/// The first part of each method's name that is safe to send twice, `tools/call` aside.
const HARMLESS_AREAS: [&str; 12] = [
    "initialize",
    "ping",
    "server",
    "tools",
    "prompts",
    "resources",
    "skills",
    "completion",
    "logging",
    "subscriptions",
    "notifications",
    "mcp-conform",
];

static JSON_ESCAPE: LazyLock<Regex> = LazyLock::new(|| regex(r"\\u([0-9a-fA-F]{4})|\\(.)"));
static NAME_MEMBER: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?i)"name"\s*:\s*"([^"]*)"#));

/// Which of a server's tools may be called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum CallTools {
    /// No tool
    None,
    /// Tools that declare `readOnlyHint: true`, and not `openWorldHint: true`
    ReadOnly,
    /// Every tool, whatever it changes
    All,
}

#[derive(Clone, Debug)]
pub struct ToolPolicy {
    pub calls: CallTools,
    /// Names that may be called whatever `calls` says.
    pub allowed: Globs,
    /// What a host's file excludes is never called.
    pub filter: ToolFilter,
}

/// What a conversation knows of the server's tools.
pub struct KnownTools<'a> {
    pub listed: &'a dyn Fn(&str) -> Option<&'a Value>,
    pub forbidden: &'a HashSet<String>,
}

impl ToolPolicy {
    /// Without a choice by the user, only a local server's read-only tools are called.
    pub fn new(calls: Option<CallTools>, allowed: Globs, filter: ToolFilter, is_local: bool) -> Self {
        Self {
            calls: calls.unwrap_or(if is_local { CallTools::ReadOnly } else { CallTools::None }),
            allowed,
            filter,
        }
    }

    pub fn permits(&self, tool: &Value) -> bool {
        let is_harmless = !may_write(tool) && tool["annotations"]["openWorldHint"] != true;
        tool["name"].as_str().is_some_and(|name| {
            self.filter.allows(name)
                && (self.permits_by_name(name) || self.calls == CallTools::ReadOnly && is_harmless)
        })
    }

    /// Whether `--allow-tool` is all that `tool` lacks.
    pub fn needs_flag(&self, tool: &Value) -> bool {
        !self.permits(tool) && self.filter.allows(tool["name"].as_str().unwrap_or_default())
    }

    /// Whether a tool beyond the read-only ones may be called.
    pub fn allows_writes(&self) -> bool {
        self.calls == CallTools::All || !self.allowed.is_empty()
    }

    fn permits_by_name(&self, name: &str) -> bool {
        self.calls == CallTools::All || self.allowed.is_match(name)
    }

    fn permits_name(&self, name: &str, known: &KnownTools) -> bool {
        // A lax server may ignore letter case, so another spelling is only as safe as the real one.
        let resembles_forbidden = known.forbidden.iter().any(|tool| tool.eq_ignore_ascii_case(name));
        let listed = (known.listed)(name).or_else(|| (known.listed)(&name.to_ascii_lowercase()));
        let is_excluded = !self.filter.allows(name)
            || known
                .forbidden
                .iter()
                .any(|tool| tool.eq_ignore_ascii_case(name) && !self.filter.allows(tool));
        self.permits_by_name(name) && !is_excluded
            || name == INVENTED_TOOL && self.calls_any()
            || !resembles_forbidden && listed.is_some_and(|tool| self.permits(tool))
    }

    fn calls_any(&self) -> bool {
        self.calls != CallTools::None || !self.allowed.is_empty()
    }

    /// The tools that `frame` could call, or else the first that it may not.
    pub fn screen(&self, frame: &Frame, known: &KnownTools) -> Result<Vec<String>, String> {
        let Some(names) = called_names(frame, known.forbidden) else { return Ok(Vec::new()) };
        match names.iter().find(|name| !self.permits_name(name, known)) {
            Some(name) => Err(name.clone()),
            None if self.calls_any() => Ok(names),
            None => Err("any tool".to_owned()),
        }
    }
}

pub fn may_write(tool: &Value) -> bool {
    tool["annotations"]["readOnlyHint"] != true
}

/// Whether a server may change anything for `frame`: it calls a tool that is not known to be read-only,
/// or a method that is neither the protocol's nor one that we made up.
pub fn may_have_effect<'a>(frame: &Frame, listed: &dyn Fn(&str) -> Option<&'a Value>) -> bool {
    if let Some(names) = called_names(frame, &HashSet::new()) {
        return names.iter().any(|name| name != INVENTED_TOOL && listed(name).is_none_or(may_write));
    }
    let method = frame.json.as_ref().ok().and_then(|message| message["method"].as_str());
    let area = method.and_then(|method| method.split('/').next());
    let only_reads = matches!(method, Some("tasks/get" | "tasks/result" | "tasks/list"));
    !only_reads && area.is_some_and(|area| !HARMLESS_AREAS.contains(&area))
}

/// `None` if no server could read `frame` as a tool call.
fn called_names(frame: &Frame, forbidden: &HashSet<String>) -> Option<Vec<String>> {
    let text = String::from_utf8_lossy(&frame.bytes);
    let text = JSON_ESCAPE.replace_all(&text, |escape: &Captures| match escape.get(1) {
        Some(hex) => {
            u32::from_str_radix(hex.as_str(), 16).ok().and_then(char::from_u32).unwrap_or('?').to_string()
        }
        None => escape[2].to_owned(),
    });
    if !text.to_ascii_lowercase().contains("tools/call") {
        return None;
    }
    if let Ok(message) = &frame.json
        && frame.duplicate_members().is_empty()
        && let Some(method) = message["method"].as_str()
    {
        if !method.to_ascii_lowercase().contains("tools/call") {
            return None;
        }
        if let Some(name) = message["params"]["name"].as_str()
            && is_spelled_plainly(message)
        {
            return Some(vec![name.to_owned()]);
        }
    }
    // Parsers differ on damaged input, so every name that one of them might pick counts.
    let named = NAME_MEMBER.captures_iter(&text).map(|member| member[1].to_owned());
    let named = named.filter(|name| name != CLIENT_NAME);
    let mentioned = forbidden.iter().filter(|tool| text.contains(&format!("\"{tool}\""))).cloned();
    Some(named.chain(mentioned).collect())
}

/// Some JSON libraries match member names in any letter case.
fn is_spelled_plainly(message: &Value) -> bool {
    let count = |holder: &Value, wanted: &str| {
        holder
            .as_object()
            .map_or(0, |members| members.keys().filter(|key| key.eq_ignore_ascii_case(wanted)).count())
    };
    count(message, "params") == 1 && count(&message["params"], "name") == 1
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn is_sent(calls: CallTools, text: &str) -> bool {
        let read = json!({"name": "read", "annotations": {"readOnlyHint": true}});
        let web = json!({"name": "web", "annotations": {"readOnlyHint": true, "openWorldHint": true}});
        let listed = |name: &str| [&read, &web].into_iter().find(|tool| tool["name"] == name);
        let forbidden = HashSet::from(["wipe".to_owned()]);
        let policy = ToolPolicy { calls, allowed: Globs::default(), filter: ToolFilter::default() };
        let known = KnownTools { listed: &listed, forbidden: &forbidden };
        policy.screen(&Frame::new(text.to_owned().into()), &known).is_ok()
    }

    #[test]
    fn a_forbidden_tool_is_refused_however_the_call_is_spelled() {
        for text in [
            r#"{"method":"tools/call","params":{"name":"wipe"}}"#,
            r#"{"method":"tools/call","params":{"name":"web"}}"#,
            r#"{"method":"tools/call","params":{"name":"unlisted"}}"#,
            r#"{"method":"tools\/call","params":{"name":"\u0077ipe"}}"#,
            r#"{"method":"tools/call","params":{"name":"wipe","name":"read"}}"#,
            r#"{"method":"tools/call","params":{"name":"read","Name":"wipe"}}"#,
            r#"{"method":"tools/call","method":"ping","params":{"name":"wipe"}}"#,
            r#"{"method":"tools/call","params":["wipe"]}"#,
            r#"{"method":"tools/call","params":{"name":["wipe"]}}"#,
            r#"[{"method":"tools/call","params":{"name":"wipe"}}]"#,
            r#"{"method":"tools/call","params":{"name":"wipe"}"#,
        ] {
            assert!(!is_sent(CallTools::ReadOnly, text), "{text}");
            assert!(is_sent(CallTools::All, text), "{text}");
        }
    }

    #[test]
    fn a_read_only_tool_is_called_unless_no_tool_may_be() {
        let call = r#"{"method":"tools/call","params":{"name":"read","arguments":{"name":"wipe"}}}"#;
        assert!(is_sent(CallTools::ReadOnly, call));
        assert!(!is_sent(CallTools::None, call));
        assert!(is_sent(CallTools::None, r#"{"method":"tools/list"}"#));
    }

    #[test]
    fn only_the_protocols_own_methods_and_read_only_tools_are_without_effect() {
        let read = json!({"name": "read", "annotations": {"readOnlyHint": true}});
        let listed = |name: &str| (name == "read").then_some(&read);
        for (text, expected) in [
            (r#"{"method":"tools/call","params":{"name":"read"}}"#, false),
            (r#"{"method":"tools/list"}"#, false),
            ("no JSON", false),
            (r#"{"method":"tools/call","params":{"name":"wipe"}}"#, true),
            (r#"[{"method":"tools/call","params":{"name":"wipe"}}]"#, true),
            (r#"{"method":"notes/erase"}"#, true),
        ] {
            assert_eq!(may_have_effect(&Frame::new(text.into()), &listed), expected, "{text}");
        }
    }

    #[test]
    fn a_remote_server_has_no_tool_called_by_default() {
        assert_eq!(
            ToolPolicy::new(None, Globs::default(), ToolFilter::default(), false).calls,
            CallTools::None
        );
    }
}
