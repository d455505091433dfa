//! A server's sampling requests: what they presume of the client, and their tool loops.

use std::collections::HashMap;

use serde_json::Value;

use super::{Place, asks, items, tool_results::judge_structured};
use crate::{
    judge::{Conversation, Message, Verdicts, monitors::Monitor},
    spec::{Revision, shapes},
};

checks! {
    TOOLS_DECLARED = "sampling/tools-need-capability",
    CONTEXT_AVOIDED = "sampling/include-context-avoided",
    CONTEXT_DECLARED = "sampling/include-context-needs-capability",
    UNMIXED = "sampling/tool-results-unmixed",
    USE_ANSWERED = "sampling/tool-use-answered",
    RESULT_MATCHES = "sampling/tool-result-matches-output-schema",
}

#[derive(Default)]
pub struct Sampling;

impl Monitor for Sampling {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        for ask in asks(message, conversation).iter().filter(|ask| ask.method == "sampling/createMessage") {
            let params = ask.place.at("params");
            // Sampling that was not declared at all is a fault of its own.
            if let Some(declared) = ask.client_capabilities.get("sampling") {
                judge_capabilities(&params, declared, verdicts);
            }
            judge_tool_loop(&params, conversation.revision, verdicts);
        }
    }
}

fn judge_capabilities(params: &Place, declared: &Value, verdicts: &mut Verdicts) {
    let has_tools = declared.get("tools").is_some();
    match ["tools", "toolChoice"].into_iter().find(|member| !params.value[member].is_null()) {
        Some(member) => params.at(member).check(
            verdicts,
            TOOLS_DECLARED,
            has_tools,
            "sent to a client that did not declare sampling.tools",
        ),
        None if !has_tools => verdicts.pass(TOOLS_DECLARED),
        None => {}
    }

    let context = params.at("includeContext");
    let is_included = context.value == "thisServer" || context.value == "allServers";
    let is_allowed = !is_included || declared.get("context").is_some();
    let problem = format!("{} sent to a client that did not declare sampling.context", context.shown());
    context.check(verdicts, CONTEXT_DECLARED, is_allowed, &problem);
    if is_allowed {
        context.check(verdicts, CONTEXT_AVOIDED, !is_included, &format!("{} is deprecated", context.shown()));
    }
}

/// A message's content is one block or an array of them.
fn blocks<'a>(message: &Place<'a>) -> Vec<Place<'a>> {
    let content = message.at("content");
    if content.value.is_object() { vec![content] } else { content.items() }
}

fn blocks_of<'a>(message: &Place<'a>, kind: &str) -> Vec<Place<'a>> {
    blocks(message).into_iter().filter(|block| block.value["type"] == kind).collect()
}

fn judge_tool_loop(params: &Place, revision: Revision, verdicts: &mut Verdicts) {
    let messages = params.at("messages").items();
    let tools = items(&params.value["tools"]).map(|(_, tool)| (&tool["name"], &tool["outputSchema"]));
    let output_schemas: HashMap<_, _> = tools.filter(|(_, schema)| schema.is_object()).collect();
    for (index, message) in messages.iter().enumerate() {
        let results = blocks_of(message, "tool_result").len();
        if message.value["role"] == "user" && results > 0 {
            let problem = "mixes tool results with other content";
            message.at("content").check(verdicts, UNMIXED, results == blocks(message).len(), problem);
        }
        if message.value["role"] != "assistant" {
            continue;
        }
        let reply = messages.get(index + 1).filter(|next| next.value["role"] == "user");
        let answers = reply.map(|reply| blocks_of(reply, "tool_result")).unwrap_or_default();
        let answers: HashMap<_, _> =
            answers.iter().map(|answer| (&answer.value["toolUseId"], answer)).collect();
        for used in blocks_of(message, "tool_use") {
            let answer = answers.get(&used.value["id"]);
            let problem =
                format!("the next message has no tool_result for {}", shapes::show(&used.value["id"]));
            used.check(verdicts, USE_ANSWERED, answer.is_some(), &problem);
            if let (Some(answer), Some(schema)) = (answer, output_schemas.get(&used.value["name"]))
                && answer.value.get("structuredContent").is_some()
            {
                let is_error = answer.value["isError"] == true;
                judge_structured(
                    &answer.at("structuredContent"),
                    schema,
                    is_error,
                    revision,
                    RESULT_MATCHES,
                    verdicts,
                );
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::table::*, *};

    #[test]
    fn requests_are_judged_alike_in_both_eras() {
        for revision in [LEGACY, MODERN] {
            let sample = |talk: Talk, changes| {
                talk.ask("sampling/createMessage", merged(json!({"messages": [], "maxTokens": 1}), changes))
            };
            let able = |changes| sample(talk(revision), changes);
            let plain =
                |changes| sample(talk_with(revision, json!({"sampling": {}}), json!({"tools": {}})), changes);
            let result = |id, value| json!({"type": "tool_result", "toolUseId": id, "content": [], "structuredContent": value});
            let looped = |content: Value| {
                let tool = json!({"name": "f", "inputSchema": {"type": "object"}, "outputSchema": {"type": "object", "required": ["n"]}});
                let used = json!({"role": "assistant", "content": {"type": "tool_use", "id": "u", "name": "f", "input": {}}});
                able(json!({"tools": [tool], "messages": [used, {"role": "user", "content": content}]}))
            };
            let good = result("u", json!({"n": 1}));
            let text = json!({"type": "text", "text": ""});
            let bad_role = if revision == MODERN {
                rule!("sampling/message-role-and-content")
            } else {
                rule!("schema/messages-match-schema")
            };
            expect(
                [TOOLS_DECLARED, UNMIXED, USE_ANSWERED, RESULT_MATCHES]
                    .map(|id| (Held(id), looped(good.clone()))),
            );
            expect([
                (Broken(TOOLS_DECLARED), plain(json!({"toolChoice": {}}))),
                (Held(CONTEXT_AVOIDED), plain(json!({"includeContext": "none"}))),
                (Broken(CONTEXT_AVOIDED), able(json!({"includeContext": "thisServer"}))),
                (Broken(CONTEXT_DECLARED), plain(json!({"includeContext": "thisServer"}))),
                (Broken(UNMIXED), looped(json!([good, text]))),
                (Broken(USE_ANSWERED), looped(result("other", json!({})))),
                (Broken(RESULT_MATCHES), looped(result("u", json!({})))),
                (Broken(bad_role), able(json!({"messages": [{"role": "system", "content": text}]}))),
            ]);
        }
    }
}
