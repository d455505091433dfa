//! Params and results have the shape that the revision gives them.

use serde_json::Value;

use super::{Place, binding_request, is_call, lacks_task};
use crate::{
    judge::{
        Conversation, Message, Verdicts,
        monitors::{Monitor, client},
    },
    spec::{
        Level, RequirementId, Role,
        json_schema::{self, Validation},
        keys, rule,
        shapes::{self, Breach, Outcome, Problem},
    },
};

const SCHEMA: RequirementId = rule!("schema/messages-match-schema");
const VERSION_KEPT: [RequirementId; 2] =
    [rule!("lifecycle/negotiated-version-kept"), rule!("lifecycle/negotiated-version-kept-advised")];

/// Shapes name further requirements, which they can show to be broken but not to hold.
pub const CHECKS: &[RequirementId] = &[
    SCHEMA,
    VERSION_KEPT[0],
    VERSION_KEPT[1],
    rule!("caching/hints-present"),
    rule!("caching/ttl-not-negative"),
    rule!("elicitation/form-params"),
    rule!("elicitation/message-present"),
    rule!("elicitation/required-error-data"),
    rule!("elicitation/url-has-id"),
    rule!("elicitation/url-params"),
    rule!("lifecycle/initialize-result"),
    rule!("mrtr/input-request-methods"),
    rule!("prompts/audio-base64-and-mime"),
    rule!("prompts/embedded-resource-complete"),
    rule!("prompts/image-base64-and-mime"),
    rule!("resources/blob-base64"),
    rule!("resources/custom-scheme-rfc3986"),
    rule!("result/type-present"),
    rule!("sampling/message-role-and-content"),
    rule!("skills/entry-shape"),
    rule!("tasks-ext/messages-match-schema"),
    rule!("tasks/id-is-string"),
    rule!("tasks/timestamps-present"),
    rule!("tasks/ttl-present"),
    rule!("tasks/valid-transitions"),
    rule!("tools/input-schema-is-object"),
];

#[derive(Default)]
pub struct Shape;

impl Monitor for Shape {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if !verdicts.judges(message.from) {
            return;
        }
        let revision = conversation.revision;
        let outcome = if is_call(message) {
            judge_method(message, conversation, verdicts);
            let has_envelope_fault = message.value().get("params").is_some_and(|params| !params.is_object());
            if has_envelope_fault { None } else { shapes::call(revision, message.from, message.value()) }
        } else if let Some(request) = binding_request(message, conversation) {
            match message.result() {
                Some(result) if !revision.is_modern() && result["resultType"] == "input_required" => {
                    let place = Place::root(message).at("result").at("resultType");
                    return leave_revision(
                        &place,
                        &format!("\"input_required\" does not exist in {revision}"),
                        verdicts,
                    );
                }
                Some(_) if lacks_task(message, conversation) => None,
                Some(_) => {
                    let task = message.task.as_ref().filter(|_| request.method() == "tasks/result");
                    let request = task.map_or(request, |task| &task.call);
                    Some(shapes::result(revision, message.from.other(), request.value(), message.value()))
                }
                // The data of a modern error is judged together with the meaning of its code.
                None if revision.is_modern() => None,
                None => shapes::error(revision, message.value()),
            }
        } else {
            None
        };
        if let Some(outcome) = outcome {
            report(message, &outcome, verdicts);
        }
    }
}

/// A method of a later revision, unless its use is first of all that of an undeclared capability.
fn judge_method(message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
    let method = message.method();
    let Some(since) = shapes::introduced(method, message.from) else { return };
    let is_undeclared = method == "elicitation/create"
        && conversation
            .capabilities(Role::Client)
            .is_none_or(|declared| declared.get("elicitation").is_none());
    let is_agreed = conversation.capabilities(Role::Server).is_some();
    if since > conversation.revision && is_agreed && !is_undeclared && method != "server/discover" {
        let problem = format!("{method} exists only from {since}, not in {}", conversation.revision);
        leave_revision(&Place::root(message).at("method"), &problem, verdicts);
    }
}

fn leave_revision(place: &Place, problem: &str, verdicts: &mut Verdicts) {
    let requirement = VERSION_KEPT.into_iter().find(|kept| verdicts.applies(*kept));
    place.fail(verdicts, requirement.unwrap_or(SCHEMA), problem);
}

pub(super) fn report(message: &Message, outcome: &Outcome, verdicts: &mut Verdicts) {
    let mut broken = Vec::new();
    for problem in &outcome.problems {
        let mut place = Place::root(message).down(&problem.path);
        if is_judged_elsewhere(problem, &place, verdicts) {
            continue;
        }
        let specific = match problem.breach {
            Breach::LaterRevision => VERSION_KEPT.into_iter().find(|kept| verdicts.applies(*kept)),
            _ => problem.requirement.filter(|requirement| verdicts.applies(*requirement)),
        };
        let is_on_every_result = |step: &String| {
            ["resultType", "ttlMs", "cacheScope", "nextCursor", "_meta"].contains(&step.as_str())
        };
        place.is_general = problem.path.get(1).is_some_and(is_on_every_result)
            || problem.path.first().is_some_and(|member| member == "error");
        let violation = place.fail(verdicts, specific.unwrap_or(SCHEMA), &problem.text);
        if problem.breach == Breach::Doubtful {
            violation.at_most(Level::Should);
        }
        broken.push(specific.unwrap_or(SCHEMA));
    }
    let is_opening = ["initialize", "notifications/initialized"].contains(&message.method());
    let mut exercised = vec![SCHEMA];
    if !is_opening {
        exercised.extend(VERSION_KEPT);
    }
    let checks = if message.from == Role::Client { client::SHAPE_CHECKS } else { CHECKS };
    exercised.extend(outcome.exercised.iter().filter(|requirement| checks.contains(requirement)));
    for requirement in exercised {
        if !broken.contains(&requirement) {
            verdicts.pass(requirement);
        }
    }
}

fn is_judged_elsewhere(problem: &Problem, place: &Place, verdicts: &Verdicts) -> bool {
    let path: Vec<&str> = problem.path.iter().map(String::as_str).collect();
    let asked_uri = place.message.request().map_or(&Value::Null, |request| &request.params()["uri"]);
    match path[..] {
        ["params", "_meta", "progressToken"] => true,
        ["params", "_meta", keys::SUBSCRIPTION_ID] => true,
        // A URI that the client made up is not the server's fault.
        ["result", "contents", _, "uri"] => place.value.is_string() && place.value == asked_uri,
        ["result", "tools", _, "inputSchema", "type"] => false,
        ["result", "tools", _, "inputSchema" | "outputSchema", _, ..] => {
            let schema = Place::root(place.message).down(&problem.path[..4]).value;
            verdicts.applies(rule!("json-schema/valid-for-dialect"))
                && matches!(
                    json_schema::meta_violation(schema, json_schema::dialect(schema)),
                    Validation::Invalid { .. }
                )
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::{super::table::*, *};
    use crate::spec::Revision;

    fn prompt(revision: Revision, content: Value) -> Talk {
        talk(revision).answer(
            "prompts/get",
            json!({"name": "p"}),
            json!({"messages": [{"role": "user", "content": content}]}),
        )
    }

    fn read(asked: &str, contents: Value) -> Talk {
        talk(LEGACY).answer("resources/read", json!({"uri": asked}), json!({"contents": [contents]}))
    }

    #[test]
    fn a_fault_names_its_member_and_its_item() {
        let evidence = talk(JUNE).tool(json!({"inputSchema": "-"})).evidence();
        let [violation] = &evidence.violations[..] else { panic!("{:?}", evidence.violations) };
        assert_eq!(violation.message, "result.tools[0].inputSchema: required, missing");
        assert_eq!(
            (&*violation.subject, violation.member.join("/")),
            ("t", "result/tools/0/inputSchema".into())
        );
    }

    #[test]
    fn the_most_specific_requirement_of_the_revision_is_broken() {
        let listed = |revision, uri| {
            talk(revision).answer(
                "resources/list",
                json!({}),
                json!({"resources": [{"name": "r", "uri": uri}]}),
            )
        };
        let page = |mut result: Value| {
            result["tools"] = json!([]);
            talk(MODERN).answer("tools/list", json!({}), result)
        };
        let welcome = |changes| {
            let mut talk = talk(LEGACY);
            talk.messages[1].1["result"] = merged(talk.messages[1].1["result"].clone(), changes);
            talk
        };
        expect([
            (Held(SCHEMA), talk(FIRST).tool(json!({"title": 1, "icons": 1}))),
            (Broken(SCHEMA), talk(JUNE).tool(json!({"title": null}))),
            (Broken(SCHEMA), talk(JUNE).tool(json!({"inputSchema": null}))),
            (Broken(rule!("tools/input-schema-is-object")), talk(LEGACY).tool(json!({"inputSchema": null}))),
            (
                Broken(rule!("tools/input-schema-is-object")),
                talk(MODERN).tool(json!({"inputSchema": {"type": "dict"}})),
            ),
            (Held(rule!("lifecycle/initialize-result")), welcome(json!({}))),
            (Broken(rule!("lifecycle/initialize-result")), welcome(json!({"serverInfo": "-"}))),
            (Broken(SCHEMA), welcome(json!({"serverInfo": {"name": "n"}}))),
            (Held(rule!("caching/ttl-not-negative")), page(json!({}))),
            (Broken(rule!("caching/hints-present")), page(json!({"ttlMs": "-", "cacheScope": "shared"}))),
            (Broken(rule!("caching/ttl-not-negative")), page(json!({"ttlMs": -1}))),
            (Broken(rule!("result/type-present")), page(json!({"resultType": "-"}))),
            (Held(rule!("resources/custom-scheme-rfc3986")), listed(JUNE, "file:///a b")),
            (Broken(rule!("resources/custom-scheme-rfc3986")), listed(JUNE, "note://a b")),
            (Clean, listed(FIRST, "note://a b")),
            (Broken(SCHEMA), listed(FIRST, "readme")),
            (Clean, read("no uri", json!({"uri": "no uri", "text": ""}))),
            (Held(rule!("resources/blob-base64")), read("a:b", json!({"uri": "a:b", "blob": "aGk="}))),
            (Broken(rule!("resources/blob-base64")), read("a:b", json!({"uri": "a:b", "blob": "no!"}))),
            (Broken(SCHEMA), read("a:b", json!({"uri": "a:b"}))),
            (Broken(SCHEMA), talk(LEGACY).called(json!(null))),
        ]);
    }

    #[test]
    fn content_is_judged_by_where_it_is() {
        const EMBEDDED: RequirementId = rule!("prompts/embedded-resource-complete");
        let media = |kind, data, mime_type| json!({"type": kind, "data": data, "mimeType": mime_type});
        let embedded = |changes| json!({"type": "resource", "resource": merged(json!({"uri": "a:b", "text": ""}), changes)});
        let link = json!({"content": [{"type": "resource_link", "uri": "a:b", "name": "n"}]});
        expect([
            (
                Held(rule!("prompts/image-base64-and-mime")),
                prompt(FIRST, media("image", "aGk=", "image/png")),
            ),
            (Broken(rule!("prompts/image-base64-and-mime")), prompt(FIRST, media("image", "aGk=", "png"))),
            (Broken(rule!("prompts/audio-base64-and-mime")), prompt(JUNE, media("audio", "?", "audio/wav"))),
            (Broken(SCHEMA), talk(JUNE).called(json!({"content": [media("image", "?", "image/png")]}))),
            (Held(EMBEDDED), prompt(JUNE, embedded(json!({"mimeType": "text/plain"})))),
            (Doubted(EMBEDDED), prompt(JUNE, embedded(json!({})))),
            (Broken(EMBEDDED), prompt(JUNE, embedded(json!({"mimeType": "a/b", "text": "-"})))),
            (Held(VERSION_KEPT[0]), talk(JUNE).called(link.clone())),
            (Broken(VERSION_KEPT[1]), talk(FIRST).called(link)),
            (Broken(VERSION_KEPT[0]), talk(LEGACY).called(json!({"resultType": "input_required"}))),
            (Broken(SCHEMA), talk(FIRST).called(json!({"content": [{"type": "video"}]}))),
        ]);
    }

    #[test]
    fn answers_in_another_era_and_tasks_are_not_misjudged() {
        let legacy_answer = |params| {
            talk(MODERN).request("tools/list", params).say(Server, json!({"id": 2, "result": {"tools": []}}))
        };
        let now = "2025-11-25T10:30:00Z";
        let task =
            json!({"taskId": "1", "status": "working", "createdAt": now, "lastUpdatedAt": now, "ttl": null});
        let with_tasks = json!({"tools": {}, "tasks": {"requests": {"tools": {"call": {}}}}});
        expect([
            (Clean, legacy_answer(json!({"_meta": "-"}))),
            (
                Clean,
                talk_with(LEGACY, json!({}), with_tasks).answer(
                    "tools/call",
                    json!({"name": "t", "task": {}}),
                    json!({"task": task}),
                ),
            ),
            (Broken(SCHEMA), talk(LEGACY).called(json!({"task": task}))),
        ]);
    }
}
