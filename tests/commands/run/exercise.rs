//! The author's own tools are tried, with care, and the report says which of them work.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{
    mock::{Answer, Mock, text_result},
    save,
};
use crate::common::{Ended, against_reference, text};

const CRASH: &str = "Cannot read properties of undefined (reading 'map')";

fn failure(error: &str) -> Answer {
    Answer::Result(json!({"content": [{"type": "text", "text": error}], "isError": true}))
}

fn item(ended: &Ended, name: &str) -> Value {
    ended.json()["items"].as_array().unwrap().iter().find(|item| item["name"] == name).unwrap().clone()
}

fn works_findings(ended: &Ended) -> Vec<String> {
    ended.findings().into_iter().filter(|finding| finding.contains(" works/")).collect()
}

/// A store with note 1, and the log of its writes.
fn notes(is_get_broken: bool) -> (Mock, Arc<Mutex<Vec<Value>>>) {
    let tool = |name: &str, hints: Value, properties: Value, required: &str| {
        let required = Vec::from_iter(Some(required).filter(|name| !name.is_empty()));
        let schema = json!({"type": "object", "properties": properties, "required": required});
        json!({"name": name, "inputSchema": schema, "annotations": hints})
    };
    let (id, flag, title) =
        (json!({"type": "integer"}), json!({"type": "boolean"}), json!({"type": "string"}));
    let tools = json!([
        tool("delete_note", json!({"destructiveHint": true}), json!({"id": id, "force": flag}), "id"),
        tool(
            "update_note",
            json!({"destructiveHint": false}),
            json!({"id": id, "body": title, "force": flag}),
            "id"
        ),
        tool("get_note", json!({"readOnlyHint": true}), json!({"id": id}), "id"),
        tool("create_note", json!({"destructiveHint": false}), json!({"title": title}), "title"),
        tool("list_notes", json!({"readOnlyHint": true}), json!({}), ""),
    ]);
    let writes = Arc::<Mutex<Vec<Value>>>::default();
    let log = writes.clone();
    let server = Mock::start(&[], move |request| {
        let params = &request.message["params"];
        let arguments = &params["arguments"];
        let exists = matches!(arguments["id"].as_u64(), Some(1 | 50));
        if matches!(request.tool(), Some("delete_note" | "update_note" | "create_note")) {
            log.lock().unwrap().push(params.clone());
        }
        match request.tool() {
            None if request.method() == "tools/list" => Answer::Result(json!({"tools": tools})),
            Some("list_notes") => text_result(r#"[{"id": 1}]"#),
            Some("create_note") if arguments["title"].is_string() => text_result("Created note 50."),
            Some("get_note") if exists && is_get_broken => failure(CRASH),
            Some("get_note" | "update_note" | "delete_note") if exists => text_result("Done."),
            Some(name) if name.ends_with("_note") => failure("No such note."),
            _ => Answer::Usual,
        }
    });
    (server, writes)
}

#[test]
fn every_tool_is_seen_to_work_and_only_what_the_run_created_is_changed() {
    let (server, writes) = notes(false);
    let ended = server.run(&["--call-tools", "all"]);
    assert!(works_findings(&ended).is_empty(), "{}", ended.stdout);
    for name in ["list_notes", "create_note", "get_note", "update_note", "delete_note"] {
        assert_eq!(item(&ended, name)["status"], "works", "{name}");
    }
    let writes = writes.lock().unwrap();
    for arguments in writes.iter().map(|write| &write["arguments"]) {
        assert!(arguments["id"] != 1 && arguments["force"] != true, "{arguments}");
        assert!(arguments["title"] != "" && arguments["body"] != "", "{arguments}");
    }
    let deletions = writes.iter().filter(|write| write["name"] == "delete_note");
    assert_eq!(Vec::from_iter(deletions.map(|write| &write["arguments"])), [&json!({"id": 50})]);
}

#[test]
fn a_crash_on_an_id_that_exists_fails_a_default_run_and_names_the_call() {
    let (server, writes) = notes(true);
    let ended = server.run(&["--case", "tools/call"]);
    assert_eq!((ended.code, ended.findings()), (1, vec!["must works/no-crash".to_owned()]));
    let finding = &ended.json()["findings"][0];
    assert_eq!(finding["subjects"], json!(["get_note"]));
    assert_eq!(text(&finding["message"]), format!(r#"it crashes with {{"id":1}}: {CRASH}"#));
    let broken = item(&ended, "get_note");
    assert_eq!((&broken["status"], &broken["first_error"]), (&json!("fails"), &json!(CRASH)));
    assert_eq!(item(&ended, "create_note")["status"], "not-called");
    assert!(writes.lock().unwrap().is_empty());
}

#[test]
fn a_refusal_is_unproven_unless_the_arguments_are_the_users() {
    let server = Mock::start(&["weather", "other"], |request| match request.tool() {
        Some("weather") => failure("No such city."),
        _ => Answer::Usual,
    });
    let ended = server.run(&["--case", "tools/call"]);
    assert_eq!((ended.code, ended.findings()), (0, vec![]));
    let weather = item(&ended, "weather");
    assert_eq!((&weather["status"], &weather["first_error"]), (&json!("unproven"), &json!("No such city.")));

    let folder = tempfile::tempdir().unwrap();
    let settings = save(folder.path(), "own.toml", "[tools.weather]\narguments = { city = \"Oslo\" }\n");
    let ended = server.run(&["--case", "tools/call", "--settings", &settings]);
    assert_eq!((ended.code, ended.findings()), (1, vec!["must works/own-arguments-succeed".to_owned()]));
}

#[test]
fn a_tool_that_fails_in_one_era_is_reported_for_that_one() {
    let ended = against_reference(
        &["run", "--json", "--case", "tools/call"],
        "stdio",
        &["--fault", "asks-in-old-way"],
    );
    for name in ["ask_form", "ask_model"] {
        assert_eq!(item(&ended, name)["fails_in"], json!(["2026-07-28"]), "{name}");
    }
}

#[test]
fn a_hidden_crash_is_shown_with_its_own_stack_and_the_fewest_arguments() {
    let finding = |case: &str, fault: &str| {
        against_reference(&["run", "--json", "--case", case], "stdio", &["--fault", fault]).json()["findings"]
            [0]
        .clone()
    };
    let hidden = finding("resources/read", "resource-crashes");
    assert!(text(&hidden["message"]).ends_with("AttributeError: 'NoneType' object has no attribute 'title'"));
    assert_eq!(text(&hidden["evidence"]["stderr"]).matches("Traceback").count(), 1);
    let smallest = finding("tools/valid-arguments", "optional-argument-crashes");
    assert!(
        text(&smallest["message"]).contains(r#"{"region":"north","shard":7,"lane":"test"}"#),
        "{smallest}"
    );
}

#[test]
fn a_secret_that_a_refusal_repeats_is_masked_in_the_table() {
    let server = Mock::start(&["sign_in"], |request| match request.tool() {
        Some(_) => Answer::Result(json!({
            "content": [{"type": "text", "text": "hunter2hunter2 has expired"}],
            "isError": true,
            "_meta": {"password": "hunter2hunter2"},
        })),
        None => Answer::Usual,
    });
    let ended = server.run(&["--case", "tools/call"]);
    assert_eq!(item(&ended, "sign_in")["first_error"], "$PASSWORD has expired");
}

/// Read-only tools that each require a `text`, and answer by it.
fn text_tools(count: usize, answer: fn(Option<&str>) -> Answer) -> Mock {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]});
    let tool = |number| json!({"name": format!("tool{number}"), "inputSchema": schema, "annotations": {"readOnlyHint": true}});
    let tools = Value::from_iter((0..count).map(tool));
    Mock::start(&[], move |request| match request.tool() {
        None if request.method() == "tools/list" => Answer::Result(json!({"tools": tools})),
        Some(name) if name.starts_with("tool") => {
            answer(request.message["params"]["arguments"]["text"].as_str())
        }
        _ => Answer::Usual,
    })
}

#[test]
fn bad_arguments_that_get_an_error_without_is_error_were_not_accepted() {
    let run = |answer| text_tools(1, answer).run(&["--case", "tools/invalid-arguments"]).findings();
    let refusing =
        run(|text| text_result(if text.is_some() { "ok" } else { r#"{"error": "Give a text."}"# }));
    assert_eq!(refusing, [""; 0]);
    assert_eq!(run(|_| text_result("ok")), ["must tools/inputs-validated"]);
}

#[test]
fn each_tool_that_ends_the_server_is_named_with_its_arguments() {
    let server = text_tools(8, |text| if text == Some("") { Answer::HangUp } else { text_result("ok") });
    let ended = server.run(&["--case", "tools/valid-arguments"]);
    assert_eq!((ended.code, &ended.json()["problem"]), (1, &Value::Null));
    let last = item(&ended, "tool7");
    assert!(text(&last["first_error"]).starts_with(r#"on a call with {"text":""}, "#), "{last}");
}

#[test]
fn a_process_that_exits_is_not_told_to_send_a_result() {
    let fault = ["--fault", "dies-on-valid-request"];
    let report = against_reference(&["run", "--json", "--case", "prompts/get"], "stdio", &fault).json();
    assert!(text(&report["findings"][0]["fix"]).starts_with("The process ended"), "{}", report["findings"]);
}
