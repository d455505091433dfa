//! The objects that several methods share: content, listed items, capabilities and tasks.

use super::{
    shape::{Shape::*, *},
    syntax,
};
use crate::spec::{
    RequirementId,
    Revision::{V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28},
    rule,
};

pub const ROLE: Shape = Enum(&["user", "assistant"]);
pub const LOG_LEVEL: Shape =
    Enum(&["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]);

/// A request id or a progress token. The TypeScript source allows any number.
pub fn id() -> Shape {
    Either(vec![String, Number])
}

pub fn meta() -> Member {
    optional("_meta", any_object()).since(V2025_06_18)
}

fn icons() -> Member {
    let icon = object([
        required("src", Format(syntax::link)),
        optional("mimeType", String),
        optional("sizes", list(String)),
        optional("theme", Enum(&["light", "dark"])),
    ]);
    optional("icons", list(icon)).since(V2025_11_25)
}

fn annotations() -> Member {
    let members = [
        optional("audience", list(ROLE)),
        optional("priority", Fraction),
        optional("lastModified", String).since(V2025_06_18),
    ];
    optional("annotations", object(members))
}

pub fn named(members: impl IntoIterator<Item = Member>) -> Shape {
    object(
        [required("name", String), optional("title", String).since(V2025_06_18)].into_iter().chain(members),
    )
}

/// An entry of one of the four lists.
fn listed(members: impl IntoIterator<Item = Member>) -> Shape {
    named([optional("description", String), icons(), meta()].into_iter().chain(members))
}

pub fn implementation() -> Shape {
    named([
        required("version", String),
        optional("description", String).since(V2025_11_25),
        optional("websiteUrl", Format(syntax::link)).since(V2025_11_25),
        icons(),
    ])
}

fn resource_uri() -> Member {
    required("uri", FormatRule(rule!("resources/custom-scheme-rfc3986"), syntax::resource_uri))
}

pub fn resource() -> Shape {
    listed([resource_uri(), optional("mimeType", String), optional("size", Integer), annotations()])
}

pub fn resource_template() -> Shape {
    listed([
        required("uriTemplate", Format(syntax::uri_template)),
        optional("mimeType", String),
        annotations(),
    ])
}

fn text_or_blob(uri: Member, mime_type: Member, blob: Shape) -> Shape {
    let with = |body| object([uri.clone(), mime_type.clone(), meta(), body]);
    Either(vec![with(required("text", String)), with(required("blob", blob))])
}

pub fn resource_contents() -> Shape {
    text_or_blob(
        resource_uri(),
        optional("mimeType", String),
        Format(syntax::base64).within(rule!("resources/blob-base64")),
    )
}

pub fn prompt() -> Shape {
    let argument = named([optional("description", String), optional("required", Bool)]);
    listed([optional("arguments", list(argument))])
}

pub fn tool() -> Shape {
    const IS_OBJECT: RequirementId = rule!("tools/input-schema-is-object");
    let dialect = optional("$schema", String).since(V2025_11_25);
    let object_schema = |kind| {
        object([
            dialect.clone(),
            required("type", kind),
            optional("properties", map(any_object())).until(V2025_11_25),
            optional("required", list(String)).until(V2025_11_25),
        ])
    };
    let hints = optionals(["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"], Bool);
    let execution = object([optional("taskSupport", Enum(&["forbidden", "optional", "required"]))]);
    listed([
        required("inputSchema", object_schema(Enum(&["object"]).itself(IS_OBJECT)).itself(IS_OBJECT)),
        optional("outputSchema", object_schema(Enum(&["object"]))).since(V2025_06_18).until(V2025_11_25),
        optional("outputSchema", object([dialect.clone()])).since(V2026_07_28),
        optional("annotations", object(hints.into_iter().chain([optional("title", String)])))
            .since(V2025_03_26),
        optional("execution", execution).only(V2025_11_25),
    ])
}

fn block(name: &'static str, members: impl IntoIterator<Item = Member>) -> Member {
    variant(name, members.into_iter().chain([annotations(), meta()]))
}

/// String, image and audio, given the `data` and `mimeType` of the last two.
fn media_blocks(image: [Shape; 2], audio: [Shape; 2]) -> [Member; 3] {
    let media = |name, [data, mime_type]: [Shape; 2]| {
        block(name, [required("data", data), required("mimeType", mime_type)])
    };
    [
        block("text", [required("text", String)]),
        media("image", image),
        media("audio", audio).since(V2025_03_26),
    ]
}

pub fn plain_media_blocks() -> [Member; 3] {
    media_blocks([Format(syntax::base64), String], [Format(syntax::base64), String])
}

fn content_with(media: [Member; 3], embedded: Shape) -> Shape {
    let resources = [
        required("resource_link", resource()).since(V2025_06_18),
        block("resource", [required("resource", embedded)]),
    ];
    tagged("type", media.into_iter().chain(resources))
}

pub fn tool_content() -> Shape {
    list(content_with(plain_media_blocks(), resource_contents()))
}

/// The page on prompts asks more of content than the schema does.
pub fn prompt_content() -> Shape {
    let media =
        |requirement| [syntax::base64, syntax::media_type].map(|syntax| Format(syntax).within(requirement));
    let embedded = text_or_blob(
        required("uri", Format(syntax::resource_uri)),
        expected("mimeType", String),
        Format(syntax::base64),
    );
    content_with(
        media_blocks(
            media(rule!("prompts/image-base64-and-mime")),
            media(rule!("prompts/audio-base64-and-mime")),
        ),
        embedded.within(rule!("prompts/embedded-resource-complete")),
    )
}

/// An object whose members are objects that only mark support.
fn marks<const N: usize>(names: [&'static str; N]) -> Shape {
    object(optionals(names, any_object()))
}

fn capabilities(task_requests: Shape, members: impl IntoIterator<Item = Member>) -> Shape {
    let tasks =
        optionals(["list", "cancel"], any_object()).into_iter().chain([optional("requests", task_requests)]);
    let shared = [
        optional("experimental", map(any_object())),
        optional("extensions", map(any_object())).since(V2026_07_28),
        optional("tasks", object(tasks)).only(V2025_11_25),
    ];
    object(shared.into_iter().chain(members))
}

pub fn client_capabilities() -> Shape {
    let refined =
        |names: [&'static str; 2]| object(optionals(names, any_object()).map(|mark| mark.since(V2025_11_25)));
    capabilities(
        object([optional("sampling", marks(["createMessage"])), optional("elicitation", marks(["create"]))]),
        [
            optional("roots", object([optional("listChanged", Bool).until(V2025_11_25)])),
            optional("sampling", refined(["context", "tools"])),
            optional("elicitation", refined(["form", "url"])).since(V2025_06_18),
        ],
    )
}

pub fn server_capabilities() -> Shape {
    capabilities(
        object([optional("tools", marks(["call"]))]),
        [
            optional("logging", any_object()),
            optional("completions", any_object()).since(V2025_03_26),
            optional("prompts", object([optional("listChanged", Bool)])),
            optional("tools", object([optional("listChanged", Bool)])),
            optional("resources", object(optionals(["listChanged", "subscribe"], Bool))),
        ],
    )
}

pub const TASK_STATUS: Shape = Enum(&["working", "input_required", "completed", "failed", "cancelled"]);

pub fn task() -> Vec<Member> {
    const TIMESTAMPS: RequirementId = rule!("tasks/timestamps-present");
    let timestamp = FormatRule(TIMESTAMPS, syntax::timestamp).itself(TIMESTAMPS);
    vec![
        required("taskId", String.itself(rule!("tasks/id-is-string"))),
        required("status", TASK_STATUS.itself(rule!("tasks/valid-transitions"))),
        optional("statusMessage", String),
        required("createdAt", timestamp.clone()),
        required("lastUpdatedAt", timestamp),
        required("ttl", Either(vec![Integer, Null]).itself(rule!("tasks/ttl-present"))),
        optional("pollInterval", Integer),
    ]
}

/// Asks for a request to be run as a task.
pub fn as_task() -> Member {
    optional("task", object([optional("ttl", Integer)])).only(V2025_11_25)
}
