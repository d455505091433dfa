//! MCP Apps: the views that tools name, and what those tools return.

use std::{collections::HashMap, sync::LazyLock};

use regex::bytes::Regex;
use serde_json::Value;

use super::{Place, binding_request, tool_result};
use crate::{
    judge::{Conversation, Message, Verdicts, monitors::Monitor},
    patterns::bytes_regex,
    spec::{
        Level, Revision, Role, apps, resources,
        shapes::{self, Outcome, quote},
    },
};

checks! {
    URI_SCHEME = "apps/uri-scheme",
    EXISTS = "apps/resource-exists",
    MIME_TYPE = "apps/mime-type",
    DOCUMENT = "apps/html-document",
    META_VALID = "apps/meta-valid",
    CONTENT = "apps/content-returned",
    TAKES_EFFECT = "advice/app-meta-takes-effect",
}

const MAX_VIEWS: usize = 10_000;
const MAX_URI_BYTES: usize = 2_048;

static DOCTYPE: LazyLock<Regex> =
    LazyLock::new(|| bytes_regex(r"(?is)^\x{FEFF}?(\s|<!--.*?-->|<\?.*?>)*<!doctype\s+html"));
/// Not every `<word …>`, since Python shows an object in that way.
static TAG: LazyLock<Regex> =
    LazyLock::new(|| bytes_regex(r"(?i)</[a-z]|/>|<(html|body|p|div|img|iframe|link|meta|input)[\s>]"));

#[derive(Default)]
pub struct Apps {
    /// The first tool that named each view.
    views: HashMap<String, String>,
}

impl Monitor for Apps {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if message.from != Role::Server || !verdicts.applies(EXISTS) {
            return;
        }
        let Some(request) = binding_request(message, conversation) else { return };
        let result = Place::root(message).at("result");
        match request.method() {
            "tools/list" => self.judge_tools(&result.at("tools"), conversation, verdicts),
            "resources/read" if !request.is_marked_invalid() => {
                let uri = request.params()["uri"].as_str().unwrap_or_default();
                if let Some(tool) = self.views.get(uri) {
                    judge_read(message, uri, tool, conversation.revision, verdicts);
                }
            }
            _ => {}
        }
        if let Some((call, result)) = tool_result(message, conversation)
            && conversation
                .tool(call.subject())
                .is_some_and(|tool| apps::view_of(tool).is_some() && apps::is_for_model(tool))
        {
            judge_content(&result, verdicts);
        }
    }
}

impl Apps {
    fn judge_tools(&mut self, tools: &Place, conversation: &Conversation, verdicts: &mut Verdicts) {
        let mut listed = tools.value.as_array().into_iter().flatten();
        // `ui` has no prefix, so a server without any view may mean something else by it.
        if self.views.is_empty() && !listed.any(means_a_view) {
            return;
        }
        for tool in tools.items() {
            let meta = tool.at("_meta");
            if meta.value.get("ui").is_some() {
                report(&meta, &shapes::tool_ui(conversation.revision, meta.value), verdicts);
            }
            for name in ["csp", "permissions"] {
                misplaced(&meta.at("ui").at(name), "on the view, and not on the tool", verdicts);
            }
            misplaced(&meta.at("ui").at("resource_uri"), "as resourceUri", verdicts);
            let Some(uri) = apps::view_of(tool.value) else { continue };
            let is_flat = !meta.value["ui"]["resourceUri"].is_string();
            let place = if is_flat { meta.at(apps::FLAT_URI_KEY) } else { meta.at("ui").at("resourceUri") };
            let has_scheme = uri.starts_with("ui://");
            place.check(
                verdicts,
                URI_SCHEME,
                has_scheme,
                &format!("{} does not begin with ui://", quote(uri)),
            );
            if conversation.capabilities(Role::Server).is_some_and(|it| it.get("resources").is_none()) {
                place.fail(
                    verdicts,
                    EXISTS,
                    "the server does not declare `resources`, so no host reads this view",
                );
            } else if has_scheme && self.views.len() < MAX_VIEWS && uri.len() <= MAX_URI_BYTES {
                let name = quote(tool.value["name"].as_str().unwrap_or_default());
                self.views.entry(uri.to_owned()).or_insert(name);
            }
        }
    }
}

fn means_a_view(tool: &Value) -> bool {
    let ui = &tool["_meta"]["ui"];
    apps::view_of(tool).is_some()
        || !ui["resourceUri"].is_null()
        || !ui["resource_uri"].is_null()
        || ui.as_str().is_some_and(|text| text.starts_with("ui://"))
}

fn report(meta: &Place, outcome: &Outcome, verdicts: &mut Verdicts) {
    if outcome.problems.is_empty() {
        verdicts.pass(META_VALID);
    }
    for problem in &outcome.problems {
        meta.down(&problem.path).fail(verdicts, META_VALID, &problem.text);
    }
}

fn judge_read(message: &Message, uri: &str, tool: &str, revision: Revision, verdicts: &mut Verdicts) {
    let Some(result) = message.result() else {
        let problem = format!("the tool {tool} names this view, and it cannot be read");
        Place::root(message).at("error").fail(verdicts, EXISTS, &problem);
        return;
    };
    if shapes::result_type(result) != "complete" {
        return;
    }
    let contents = Place::root(message).at("result").at("contents");
    let position = resources::position_of(uri, result);
    contents.check(
        verdicts,
        EXISTS,
        position.is_some(),
        &format!("has no item for the view of the tool {tool}"),
    );
    let Some(view) = position.map(|position| contents.at(position)) else { return };

    judge_type(&view.at("mimeType"), verdicts);
    judge_document(&view, verdicts);
    let meta = view.at("_meta");
    if meta.value.get("ui").is_some() {
        report(&meta, &shapes::view_ui(revision, meta.value), verdicts);
    }
    judge_settings(&meta, verdicts);
    let of_result = Place::root(message).at("result").at("_meta").at("ui");
    if meta.value["ui"].is_null() {
        misplaced(&of_result, "on the item in contents, and not on the result", verdicts);
    }
}

fn judge_settings(meta: &Place, verdicts: &mut Verdicts) {
    let ui = meta.at("ui");
    for (name, known) in [("csp", shapes::CSP_MEMBERS), ("permissions", shapes::PERMISSIONS)] {
        for (member, place) in ui.at(name).members() {
            place.check(
                verdicts,
                TAKES_EFFECT,
                known.contains(&member),
                &format!("hosts know only {}", known.join(", ")),
            );
        }
        if ui.value[name].is_null() {
            misplaced(&meta.at(name), "in _meta.ui", verdicts);
        }
    }
    for name in shapes::CSP_MEMBERS {
        misplaced(&ui.at(name), "in _meta.ui.csp", verdicts);
    }
}

fn misplaced(setting: &Place, right_place: &str, verdicts: &mut Verdicts) {
    if !setting.value.is_null() {
        setting.fail(verdicts, TAKES_EFFECT, &format!("hosts read it {right_place}"));
    }
}

fn judge_type(mime_type: &Place, verdicts: &mut Verdicts) {
    let given = mime_type.value.as_str().unwrap_or_default();
    if given == apps::MIME_TYPE {
        return verdicts.pass(MIME_TYPE);
    }
    let found = if mime_type.value.is_null() { "none".to_owned() } else { mime_type.shown() };
    let violation =
        mime_type.fail(verdicts, MIME_TYPE, &format!("expected {:?}, found {found}", apps::MIME_TYPE));
    // It is the same media type in another spelling, which only a host that compares the text refuses.
    let plain = given.to_ascii_lowercase().replace([' ', '"'], "");
    if plain.starts_with("text/html;") && plain.split(';').any(|part| part == "profile=mcp-app") {
        violation.at_most(Level::Should);
    }
}

fn judge_document(view: &Place, verdicts: &mut Verdicts) {
    let Some(bytes) = resources::bytes_of(view.value) else { return };
    let body = view.at(if view.value["text"].is_string() { "text" } else { "blob" });
    // These marks begin UTF-16, which browsers read and we do not.
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return;
    }
    if DOCTYPE.is_match(&bytes) {
        verdicts.pass(DOCUMENT);
    } else if TAG.is_match(&bytes) {
        // Browsers show it all the same.
        body.fail(verdicts, DOCUMENT, "does not begin with <!DOCTYPE html>").at_most(Level::Should);
    } else {
        body.fail(verdicts, DOCUMENT, &format!("{} is not HTML", quote(&String::from_utf8_lossy(&bytes))));
    }
}

fn judge_content(result: &Place, verdicts: &mut Verdicts) {
    let content = result.at("content");
    let Some(blocks) = content.value.as_array().filter(|_| result.value["isError"] != true) else { return };
    // Blank text may be the right answer to what we sent, so it shows nothing.
    let is_blank = |block: &Value| block["text"].as_str().is_some_and(|text| text.trim().is_empty());
    if blocks.is_empty() {
        content.fail(verdicts, CONTENT, "is empty, so the model and any host without views get nothing");
    } else if !blocks.iter().all(is_blank) {
        verdicts.pass(CONTENT);
    }
}

#[cfg(test)]
mod tests {
    use super::{super::table::*, *};

    const URI: &str = "ui://a/view";

    fn listed(meta: Value) -> Talk {
        talk_with(LEGACY, json!({}), json!({"tools": {}, "resources": {}})).tool(json!({"_meta": meta}))
    }

    fn read(changes: Value) -> Talk {
        let view =
            merged(json!({"uri": URI, "mimeType": apps::MIME_TYPE, "text": "<!doctype html>"}), changes);
        listed(json!({"ui/resourceUri": URI})).answer(
            "resources/read",
            json!({"uri": URI}),
            json!({"contents": [view]}),
        )
    }

    fn levels(talk: Talk) -> Vec<Level> {
        talk.evidence().violations.iter().map(|violation| violation.level).collect()
    }

    #[test]
    fn what_browsers_and_lenient_hosts_take_is_only_a_should() {
        for (changes, expected) in [
            (json!({"text": "\u{feff}<!-- built -->\n<!DOCTYPE HTML><p>"}), &[][..]),
            (json!({"text": "-", "blob": "PCFkb2N0eXBlIGh0bWw+"}), &[]),
            (json!({"text": "<div id=root></div>"}), &[Level::Should]),
            (json!({"text": "dist/view.html"}), &[Level::Must]),
            (json!({"text": ""}), &[Level::Must]),
            (json!({"text": "<coroutine object view at 0x7f00>"}), &[Level::Must]),
            (json!({"text": "-", "blob": "//48AHAAPgA="}), &[]),
            (json!({"mimeType": "text/html; profile=mcp-app"}), &[Level::Should]),
            (json!({"mimeType": "text/html+skybridge"}), &[Level::Must]),
        ] {
            assert_eq!(levels(read(changes.clone())), expected, "{changes}");
        }
    }

    #[test]
    fn a_setting_that_no_host_would_read_draws_advice() {
        for meta in [
            json!({"csp": {"connectDomains": []}}),
            json!({"ui": {"connectDomains": []}}),
            json!({"ui": {"permissions": {"clipboard-write": {}}}}),
        ] {
            assert_eq!(levels(read(json!({"_meta": meta}))), [Level::Advice], "{meta}");
        }
        for ui in [json!({"resource_uri": URI}), json!({"resourceUri": URI, "csp": {}})] {
            assert_eq!(levels(listed(json!({"ui": ui}))), [Level::Advice], "{ui}");
        }
    }

    #[test]
    fn a_server_without_views_may_use_ui_for_something_else() {
        assert_eq!(levels(listed(json!({"ui": {"visibility": "hidden"}}))), []);
        assert_eq!(levels(listed(json!({"ui": "compact"}))), []);
        expect([(Broken(META_VALID), listed(json!({"ui": URI})))]);
    }

    #[test]
    fn a_view_needs_the_capability_and_only_a_models_tool_needs_content() {
        let with_view = json!({"_meta": {"ui": {"resourceUri": URI}}});
        expect([(Broken(EXISTS), talk_with(LEGACY, json!({}), json!({"tools": {}})).tool(with_view))]);
        let called = |callers| {
            listed(json!({"ui": {"resourceUri": URI, "visibility": callers}})).called(json!({"content": []}))
        };
        assert_eq!(levels(called(json!(["app"]))), []);
        assert_eq!(levels(called(json!(["app", "model"]))), [Level::Must]);
    }
}
