//! What the official extensions add. The schemas of the core protocol have none of it.

use std::sync::LazyLock;

use super::{
    Breach, asks,
    methods::{Method, cacheable, notification, paged, request, result, tool_result},
    parts,
    shape::{Shape::*, *},
    syntax,
};
use crate::spec::{
    RequirementId,
    Revision::V2026_07_28,
    Role::{Client, Server},
    rule, skills,
};

const TASK_SCHEMA: RequirementId = rule!("tasks-ext/messages-match-schema");

pub static METHODS: LazyLock<Vec<Method>> = LazyLock::new(|| {
    let uri = || [required("uri", String)];
    // The extension's texts disagree on whether this one has the hints for caching.
    let children = [required("resources", list(parts::resource())), optional("nextCursor", String)];
    let task_id = || required("taskId", String.itself(TASK_SCHEMA));
    let responses = required("inputResponses", asks::input_responses().itself(TASK_SCHEMA));
    let methods = [
        paged(Some(Client), "skills/list", "skills", skill()),
        request(Client, "skills/get", uri(), cacheable([required("skill", skill())])),
        request(Client, skills::READ_DIRECTORY, uri(), children),
        request(Client, "tasks/get", [task_id()], detailed_task()),
        request(Client, "tasks/update", [task_id(), responses], []),
        request(Client, "tasks/cancel", [task_id()], []),
        notification(Server, "notifications/tasks", detailed_task()),
    ];
    methods.map(|method| method.since(V2026_07_28)).into()
});

pub static TASK_CREATED: LazyLock<Member> = LazyLock::new(|| result(task()));

fn task() -> Vec<Member> {
    let members = [
        required("taskId", String),
        required("status", parts::TASK_STATUS),
        optional("statusMessage", String),
        required("createdAt", Format(syntax::timestamp)),
        required("lastUpdatedAt", Format(syntax::timestamp)),
        required("ttlMs", Either(vec![Integer, Null])),
        optional("pollIntervalMs", Integer),
    ];
    members.map(|member| Member { shape: member.shape.within(TASK_SCHEMA), ..member }).into()
}

/// Which of the further members a status calls for is for a monitor to say.
fn detailed_task() -> Vec<Member> {
    [task(), vec![asks::input_requests(), optional("result", object(tool_result()))]].concat()
}

fn skill() -> Shape {
    let file = object([required("uri", String), required("digest", Format(digest)), required("size", Count)]);
    object([
        required("uri", String),
        required("frontmatter", object([required("name", String), required("description", String)])),
        required("resources", Either(vec![list(file), Enum(&["dynamic"])])),
    ])
    .within(rule!("skills/entry-shape"))
}

fn digest(text: &str) -> Option<(Breach, &'static str)> {
    let is_hex =
        |digits: &str| digits.len() == 64 && digits.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
    let is_valid = text.strip_prefix("sha256:").is_some_and(is_hex);
    (!is_valid).then_some((Breach::Syntax, "is not sha256: and 64 hexadecimal digits in lower case"))
}

/// `_meta.ui` of a tool.
pub static TOOL_UI: LazyLock<Member> = LazyLock::new(|| {
    optional(
        "ui",
        object([optional("resourceUri", String), optional("visibility", list(Enum(&["model", "app"])))]),
    )
});

pub const PERMISSIONS: [&str; 4] = ["camera", "microphone", "geolocation", "clipboardWrite"];
pub const CSP_MEMBERS: [&str; 4] = ["connectDomains", "resourceDomains", "frameDomains", "baseUriDomains"];

/// `_meta.ui` of a view.
pub static VIEW_UI: LazyLock<Member> = LazyLock::new(|| {
    let members = [
        optional("csp", object(optionals(CSP_MEMBERS, list(String)))),
        optional("permissions", object(optionals(PERMISSIONS, any_object()))),
        optional("domain", String),
        optional("prefersBorder", Bool),
    ];
    optional("ui", object(members))
});
