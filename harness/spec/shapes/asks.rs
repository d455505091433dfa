//! What a server asks of a client, as a request or within `inputRequests`, and the answers.

use super::{
    parts::{ROLE, as_task, id, meta, plain_media_blocks, tool, tool_content},
    shape::{Shape::*, *},
    syntax,
};
use crate::spec::{
    RequirementId,
    Revision::{V2025_06_18, V2025_11_25, V2026_07_28},
    rule,
};

pub fn structured_content() -> Member {
    optional("structuredContent", any_object()).since(V2025_06_18).until(V2025_11_25)
}

fn sampling_message() -> Vec<Member> {
    const COMPLETE: RequirementId = rule!("sampling/message-role-and-content");
    let tool_use =
        [required("id", String), required("name", String), required("input", any_object()), meta()];
    let tool_result = [
        required("toolUseId", String),
        required("content", tool_content()),
        structured_content(),
        optional("isError", Bool),
        meta(),
    ];
    let tool_blocks = [variant("tool_use", tool_use), variant("tool_result", tool_result)];
    let block = tagged(
        "type",
        plain_media_blocks().into_iter().chain(tool_blocks.map(|block| block.since(V2025_11_25))),
    );
    vec![
        required("role", ROLE.itself(COMPLETE)),
        required("content", block.clone()).until(V2025_06_18),
        required("content", Either(vec![block.clone(), list(block)]).itself(COMPLETE)).since(V2025_11_25),
    ]
}

pub fn sampling_params() -> Vec<Member> {
    let message = object(sampling_message().into_iter().chain([meta().since(V2025_11_25)]));
    let priorities = optionals(["costPriority", "speedPriority", "intelligencePriority"], Fraction);
    let hints = optional("hints", list(object([optional("name", String)])));
    vec![
        required("messages", list(message)),
        required("maxTokens", Integer),
        optional("modelPreferences", object(priorities.into_iter().chain([hints]))),
        optional("systemPrompt", String),
        optional("includeContext", Enum(&["none", "thisServer", "allServers"])),
        optional("temperature", Number),
        optional("stopSequences", list(String)),
        optional("metadata", any_object()),
        optional("tools", list(tool())).since(V2025_11_25),
        optional("toolChoice", object([optional("mode", Enum(&["auto", "required", "none"]))]))
            .since(V2025_11_25),
        as_task(),
    ]
}

pub fn sampling_result() -> Vec<Member> {
    [sampling_message(), vec![required("model", String), optional("stopReason", String)]].concat()
}

pub fn roots_result() -> Vec<Member> {
    vec![required("roots", list(object([required("uri", String), optional("name", String), meta()])))]
}

fn form_field() -> Shape {
    let field = |default: Member, members: &[Member]| {
        object([&optionals(["title", "description"], String)[..], &[default], members].concat())
    };
    let default = |shape| optional("default", shape).since(V2025_11_25);
    let titled = list(object([required("const", String), required("title", String)]));
    let format = optional("format", Enum(&["email", "uri", "date", "date-time"]));
    let text = Either(vec![
        field(default(String), &[format, optional("minLength", Integer), optional("maxLength", Integer)]),
        field(
            default(String),
            &[required("enum", list(String)), optional("enumNames", list(String)).until(V2025_06_18)],
        ),
        field(default(String), &[required("oneOf", titled.clone())]),
    ]);
    let number = field(default(Number), &optionals(["minimum", "maximum"], Number));
    let choices = Either(vec![
        object([required("type", Enum(&["string"])), required("enum", list(String))]),
        object([required("anyOf", titled)]),
    ]);
    let several = [required("items", choices), optional("minItems", Integer), optional("maxItems", Integer)];
    tagged(
        "type",
        [
            required("string", text),
            required("number", number.clone()),
            required("integer", number),
            required("boolean", field(optional("default", Bool), &[])),
            required("array", field(default(list(String)), &several)).since(V2025_11_25),
        ],
    )
}

/// `shared` are the members that every request has.
pub fn elicitation_params(shared: &[Member]) -> Shape {
    const FORM: RequirementId = rule!("elicitation/form-params");
    let schema = object([
        optional("$schema", String).since(V2025_11_25),
        required("type", Enum(&["object"])),
        required("properties", map(form_field())),
        optional("required", list(String)),
    ]);
    let mode = |name, members: &[Member]| {
        let message = required("message", String.itself(rule!("elicitation/message-present")));
        variant(name, [shared, &[message, as_task()], members].concat())
    };
    let url = [
        required("url", Format(syntax::url).within(rule!("elicitation/url-params"))),
        required("elicitationId", String.itself(rule!("elicitation/url-has-id"))).until(V2025_11_25),
    ];
    let variants = vec![
        mode("form", &[required("requestedSchema", schema.within(FORM))]),
        mode("url", &url).since(V2025_11_25),
    ];
    Tagged { tag: "mode", default: Some("form"), variants }
}

pub fn elicitation_result() -> Vec<Member> {
    let scalar = vec![String, Number, Bool];
    vec![
        required("action", Enum(&["accept", "decline", "cancel"])),
        optional("content", map(Either(scalar.clone()))).until(V2025_06_18),
        optional("content", map(Either([scalar, vec![list(String)]].concat()))).since(V2025_11_25),
    ]
}

/// The `data` of error -32042.
pub fn elicitations_required() -> Shape {
    let elicitation = object([
        required("mode", Enum(&["url"])),
        required("message", String),
        required("url", Format(syntax::url)),
        required("elicitationId", String),
        optional("_meta", object([optional("progressToken", id())])),
        as_task(),
    ]);
    object([required("elicitations", list(elicitation))])
}

pub fn input_requests() -> Member {
    let request = tagged(
        "method",
        [
            variant("sampling/createMessage", [required("params", object(sampling_params()))]),
            variant("elicitation/create", [required("params", elicitation_params(&[]))]),
            variant("roots/list", [optional("params", object([meta()]))]),
        ],
    );
    optional("inputRequests", map(request.itself(rule!("mrtr/input-request-methods"))))
}

pub fn input_required() -> Vec<Member> {
    vec![input_requests(), optional("requestState", String)]
}

pub fn input_responses() -> Shape {
    let answers = [[sampling_result(), vec![meta()]].concat(), roots_result(), elicitation_result()];
    map(Either(answers.map(object).into()))
}

/// What a client adds to a request that it repeats after `input_required`.
pub fn retry() -> Vec<Member> {
    let members = [optional("inputResponses", input_responses()), optional("requestState", String)];
    members.map(|member| member.since(V2026_07_28)).into()
}
