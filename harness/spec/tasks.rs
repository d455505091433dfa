//! Tasks, in the two designs that cannot talk to each other: that of 2025-11-25, and the extension of 2026-07-28.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Revision, keys};

pub const EXTENSION: &str = "io.modelcontextprotocol/tasks";
/// The key in `_meta` by which a message of 2025-11-25 names its task.
pub const RELATED: &str = "io.modelcontextprotocol/related-task";
/// The only revision that has tasks in its core.
pub const CORE_REVISION: Revision = Revision::V2025_11_25;
/// The requests that name a task in `params.taskId`.
pub const METHODS: [&str; 4] = ["tasks/get", "tasks/result", "tasks/update", "tasks/cancel"];
/// Without a lifetime, a server may keep our task for ever.
const LIFETIME_MS: u64 = 3_600_000;

/// Whether a tool of 2025-11-25 is called as a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Forbidden,
    Optional,
    Required,
}

pub fn support(tool: &Value) -> Support {
    match tool["execution"]["taskSupport"].as_str() {
        Some("optional") => Support::Optional,
        Some("required") => Support::Required,
        _ => Support::Forbidden,
    }
}

pub fn has_extension(capabilities: &Value) -> bool {
    !matches!(capabilities["extensions"][EXTENSION], Value::Null | Value::Bool(false))
}

/// Whether `capabilities` of 2025-11-25 offer to run `method` as a task.
pub fn is_offered(capabilities: &Value, method: &str) -> bool {
    let flag = method.split('/').fold(&capabilities["tasks"]["requests"], |holder, step| &holder[step]);
    !matches!(flag, Value::Null | Value::Bool(false))
}

/// Whether a server with `capabilities` may run `tool` as a task. The extension does not say which tools it will.
pub fn is_possible(revision: Revision, capabilities: &Value, tool: &Value) -> bool {
    match revision {
        CORE_REVISION => is_offered(capabilities, "tools/call") && support(tool) != Support::Forbidden,
        _ => revision.is_modern() && has_extension(capabilities),
    }
}

/// Adds the extension to the `capabilities` that one modern request declares.
pub fn declare(params: &mut Value, capabilities: &Value) {
    let mut declared = capabilities.clone();
    declared["extensions"][EXTENSION] = json!({});
    params["_meta"][keys::CLIENT_CAPABILITIES] = declared;
}

/// Makes the params of a call ask for a task or, in the modern era, allow one.
pub fn opt_in(params: &mut Value, revision: Revision, capabilities: &Value) {
    if revision.is_modern() {
        declare(params, capabilities);
    } else {
        params["task"] = json!({"ttl": LIFETIME_MS});
    }
}

pub fn has_opted_in(params: &Value, revision: Revision) -> bool {
    match revision {
        CORE_REVISION => params["task"].is_object(),
        _ => revision.is_modern() && has_extension(&params["_meta"][keys::CLIENT_CAPABILITIES]),
    }
}

/// Whether `response` refuses a request for not declaring the extension.
pub fn is_demanded_by(response: &Value) -> bool {
    response["error"]["code"] == -32021 && has_extension(&response["error"]["data"]["requiredCapabilities"])
}

/// The new task, if `result` hands one out for `request`.
pub fn created<'a>(revision: Revision, request: &Value, result: &'a Value) -> Option<&'a Value> {
    if !revision.is_modern() {
        return request["params"].get("task").and(result.get("task")).filter(|task| task.is_object());
    }
    let is_evident = ["taskId", "status", "createdAt"].iter().all(|member| result.get(member).is_some());
    (request["method"] == "tools/call" && (result["resultType"] == "task" || is_evident)).then_some(result)
}

pub fn has_ended(task: &Value) -> bool {
    matches!(task["status"].as_str(), Some("completed" | "failed" | "cancelled"))
}

pub fn poll_interval(task: &Value) -> Option<Duration> {
    task["pollIntervalMs"].as_u64().or(task["pollInterval"].as_u64()).map(Duration::from_millis)
}

/// How long after its creation the task is kept; `None` is for ever.
pub fn lifetime(task: &Value) -> Option<Duration> {
    task["ttlMs"].as_u64().or(task["ttl"].as_u64()).map(Duration::from_millis)
}
