//! A tool's result against its definition and the server's capabilities.

use serde_json::Value;

use super::{Place, items, tool_result};
use crate::{
    judge::{Conversation, Message, Verdicts, monitors::Monitor},
    spec::{
        Level, RequirementId, Revision, Role, json,
        json_schema::{self, Validation},
    },
};

checks! {
    EMBEDDING = "tools/embedding-implies-resources",
    ALSO_TEXT = "tools/structured-also-as-text",
    MATCHES_SCHEMA = "tools/structured-matches-output-schema",
}

#[derive(Default)]
pub struct ToolResults;

impl Monitor for ToolResults {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if !verdicts.applies(MATCHES_SCHEMA) {
            return;
        }
        let Some((request, result)) = tool_result(message, conversation) else { return };
        let value = result.value;
        let (content, structured) = (result.at("content"), result.at("structuredContent"));

        let embedded = items(content.value).find(|(_, block)| block["type"] == "resource");
        if let (Some((index, _)), Some(declared)) = (embedded, conversation.capabilities(Role::Server)) {
            let problem = "embeds a resource, but the server does not declare the resources capability";
            content.at(index).general().check(
                verdicts,
                EMBEDDING,
                declared.get("resources").is_some(),
                problem,
            );
        }

        let is_present = value.get("structuredContent").is_some();
        let is_misshapen = is_present && !structured.value.is_object() && !conversation.revision.is_modern();
        let is_error = value.get("isError").is_some_and(|flag| !flag.is_null() && flag != false);
        if is_misshapen || is_error && !is_present {
            return;
        }
        if is_present && !is_error && content.value.is_array() {
            let texts = items(content.value).filter_map(|(_, block)| block["text"].as_str());
            let is_copied = texts
                .filter_map(|text| json::parse(text).ok())
                .any(|copy| json::equal(&copy, structured.value));
            content.clone().general().check(
                verdicts,
                ALSO_TEXT,
                is_copied,
                "no text block holds the JSON of structuredContent",
            );
        }
        let schema = conversation.tool(request.subject()).map(|tool| &tool["outputSchema"]);
        match schema.filter(|schema| schema.is_object()) {
            Some(schema) if is_present => {
                let revision = conversation.revision;
                judge_structured(&structured, schema, is_error, revision, MATCHES_SCHEMA, verdicts);
            }
            Some(_) => {
                _ = structured.fail(
                    verdicts,
                    MATCHES_SCHEMA,
                    "missing, although the tool has an outputSchema",
                )
            }
            None => {}
        }
    }
}

pub(super) fn judge_structured(
    place: &Place,
    schema: &Value,
    is_error: bool,
    revision: Revision,
    requirement: RequirementId,
    verdicts: &mut Verdicts,
) {
    // With no default dialect yet, a value is wrong only if it is so in the older common one too.
    let may_hold_in_draft_7 = || {
        let mut schema = schema.clone();
        schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        !matches!(json_schema::violation(&schema, place.value), Validation::Invalid { .. })
    };
    match json_schema::violation(schema, place.value) {
        Validation::Valid => verdicts.pass(requirement),
        Validation::Unknown(_) => {}
        _ if revision < Revision::V2025_11_25 && schema.get("$schema").is_none() && may_hold_in_draft_7() => {
        }
        Validation::Invalid(faults) => {
            // The rule does not say whether it binds a failure, but clients apply it to one.
            let (level, remark) = if is_error {
                (Level::Should, ", which clients apply even with isError")
            } else {
                (Level::Must, "")
            };
            for fault in faults {
                let problem = format!("breaks the outputSchema{remark}: {}", fault.problem);
                place
                    .down(&fault.path)
                    .fail(verdicts, requirement, &problem)
                    .at_most(level)
                    .with_detail(fault.keyword);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::table::*, *};

    #[test]
    fn results_are_held_against_the_definition() {
        let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
        let typed = |revision| talk(revision).tool(json!({"outputSchema": schema}));
        let text = |text: &str| json!([{"type": "text", "text": text}]);
        let copied = |value: Value| json!({"content": text(&value.to_string()), "structuredContent": value});
        let failed = |value: Value| json!({"content": [], "structuredContent": value, "isError": true});
        let embedding = json!({"content": [{"type": "resource", "resource": {"uri": "a:b", "text": ""}}]});
        let tuple = |revision| {
            let schema = json!({"type": "object", "properties": {"n": {"prefixItems": [false]}}});
            talk(revision).tool(json!({"outputSchema": schema})).called(copied(json!({"n": [1]})))
        };
        expect([
            (Held(MATCHES_SCHEMA), typed(JUNE).called(copied(json!({"n": 1})))),
            (Broken(MATCHES_SCHEMA), typed(JUNE).called(copied(json!({"n": "1"})))),
            (Broken(MATCHES_SCHEMA), typed(MODERN).called(json!({"content": []}))),
            (Broken(MATCHES_SCHEMA), tuple(LEGACY)),
            (Clean, tuple(JUNE)),
            (Clean, typed(LEGACY).called(json!({"content": [], "isError": true}))),
            (Doubted(MATCHES_SCHEMA), typed(LEGACY).called(failed(json!({"n": "1"})))),
            (Doubted(MATCHES_SCHEMA), typed(MODERN).called(failed(json!("out of order")))),
            (Held(MATCHES_SCHEMA), typed(JUNE).called(failed(json!({"n": 1})))),
            (Clean, typed(MODERN).called(json!({"resultType": "input_required", "requestState": "s"}))),
            (Broken(rule!("schema/messages-match-schema")), typed(LEGACY).called(copied(json!([1])))),
            (
                Held(ALSO_TEXT),
                talk(MODERN).called(json!({"content": text("[ 1.0 ]"), "structuredContent": [1]})),
            ),
            (
                Broken(ALSO_TEXT),
                talk(JUNE).called(json!({"content": text("one"), "structuredContent": {"n": 1}})),
            ),
            (
                Held(ALSO_TEXT),
                talk(JUNE).called(
                    json!({"content": text(r#"{"a":"\ud83d"}"#), "structuredContent": {"a": "\u{fffd}"}}),
                ),
            ),
            (Held(EMBEDDING), talk(JUNE).called(embedding.clone())),
            (Broken(EMBEDDING), talk_with(JUNE, json!({}), json!({"tools": {}})).called(embedding)),
        ]);
    }
}
