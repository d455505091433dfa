//! The table of hosts, `--host` and `--token-budget`. Each rule's own fault is planted in `harness/hosts/tests/`.

use std::fs;

use serde_json::{Value, json};

use super::mock::{Answer, Mock};
use crate::common::{Ended, against_reference, execute, text};

const ONLY_LISTS: &str = "--case=tools/list";

fn tool(name: &str, properties: Value) -> Value {
    let schema = json!({"type": "object", "properties": properties});
    json!({"name": name, "description": "Finds notes.", "inputSchema": schema, "annotations": {"readOnlyHint": true}})
}

fn listing(tools: Value) -> Mock {
    serving(tools, json!({"content": []}))
}

fn serving(tools: Value, result: Value) -> Mock {
    Mock::start(&[], move |request| match request.method() {
        "tools/list" => Answer::Result(json!({"tools": tools})),
        "tools/call" => Answer::Result(result.clone()),
        _ => Answer::Usual,
    })
}

fn host(ended: &Ended, name: &str) -> Value {
    let hosts = ended.json()["hosts"].as_array().unwrap().clone();
    hosts.into_iter().find(|host| host["name"] == name).unwrap_or_default()
}

fn finding(ended: &Ended, requirement: &str) -> Value {
    let findings = ended.json()["findings"].as_array().unwrap().clone();
    findings.into_iter().find(|finding| finding["requirement"] == requirement).unwrap_or_default()
}

#[test]
fn a_problem_is_advice_until_its_host_is_named() {
    let server = listing(json!([tool("find", json!({})), tool("tag", json!({"tags": {"type": "array"}}))]));
    for (flags, code, level) in [
        (&[][..], 0, "advice"),
        (&["--host=cursor", "--fail-on=should"], 0, "advice"),
        (&["--host=codex"], 0, "should"),
        (&["--host=codex", "--fail-on=should"], 1, "should"),
        (&["--host=Cursor,VSCode"], 1, "must"),
    ] {
        let ended = server.run(&[&[ONLY_LISTS], flags].concat());
        let found = finding(&ended, "advice/array-has-items");
        assert_eq!((ended.code, text(&found["level"])), (code, level), "{flags:?}");
        assert_eq!(found["hosts"], json!(["codex", "openai-api", "gemini-api", "vscode"]));
        assert_eq!(found["subjects"], json!(["tag"]));
        let statuses =
            ["vscode", "codex", "cursor", "openai-strict"].map(|name| host(&ended, name)["status"].clone());
        assert_eq!(json!(statuses), json!(["fails", "degraded", "ok", null]));
    }
}

#[test]
fn the_terminal_sums_up_advice_and_shows_a_named_host_in_full() {
    let server = listing(json!([tool("tag", json!({"tags": {"type": "array"}}))]));
    let run = |flags: &[&str]| execute(&[&["run", "--url", &server.url, ONLY_LISTS], flags].concat()).stdout;
    let brief = run(&[]);
    let row = "fails       openai-api, vscode · tag: inputSchema.properties.tags is an array without \"items\"; every request fails";
    assert!(
        brief.contains(row) && brief.contains("no known rule is broken") && !brief.contains("zod"),
        "{brief}"
    );
    let named = run(&["--host=vscode"]);
    assert!(named.contains("MUST advice/array-has-items · tag") && named.contains("zod"), "{named}");
    assert!(named.contains(r#""tags":{"type":"array"}"#), "{named}");
}

#[test]
fn an_unknown_host_is_bad_usage() {
    let ended = execute(&["run", "--demo", "--host", "claude"]);
    assert!(ended.code == 2 && ended.stderr.contains("claude-code, claude-desktop"), "{}", ended.stderr);
}

#[test]
fn a_directory_is_judged_only_when_named_and_its_baseline_entries_stay() {
    let folder = tempfile::tempdir().unwrap();
    let baseline = format!("--baseline={}", folder.path().join("known.toml").display());
    let server = listing(json!([tool("find", json!({}))]));
    let named = server.run(&[ONLY_LISTS, "--host=chatgpt-directory"]);
    assert_eq!((named.code, named.findings()), (1, vec!["must host/hints-stated".to_owned()]));

    assert_eq!(server.run(&[ONLY_LISTS, "--host=chatgpt-directory", &baseline, "--update-baseline"]).code, 0);
    assert_eq!(server.run(&[ONLY_LISTS, "--host=chatgpt-directory", &baseline]).code, 0);
    let unnamed = server.run(&[ONLY_LISTS, &baseline]);
    assert_eq!((unnamed.code, unnamed.findings()), (0, vec![]));
}

#[test]
fn a_list_that_cannot_be_read_makes_no_host_ok() {
    let server = Mock::start(&[], |request| match request.method() {
        "tools/list" => Answer::Error(-32603),
        _ => Answer::Usual,
    });
    let ended = server.run(&[ONLY_LISTS, "--host=cursor"]);
    assert_eq!(host(&ended, "cursor")["status"], "untested");
    assert!(ended.json()["problem"].is_object() && ended.json()["listing"].is_null());
}

#[test]
fn tools_past_the_first_page_are_named() {
    let server =
        Mock::start(&[], |request| match (request.method(), request.message["params"]["cursor"].is_null()) {
            ("tools/list", true) => {
                Answer::Result(json!({"tools": [tool("first", json!({}))], "nextCursor": "2"}))
            }
            ("tools/list", false) => {
                Answer::Result(json!({"tools": [tool("second", json!({})), tool("third", json!({}))]}))
            }
            _ => Answer::Usual,
        });
    let ended = server.run(&[ONLY_LISTS]);
    assert_eq!(finding(&ended, "host/tools-on-first-page")["subjects"], json!(["second", "third"]));
    assert_eq!(host(&ended, "claude-web")["status"], "degraded");
}

#[test]
fn results_are_judged_only_once_they_are_seen() {
    let content = json!([{"type": "text", "text": "More than the structure says. ".repeat(2_000)}]);
    let server = serving(
        json!([tool("find", json!({}))]),
        json!({"content": content, "structuredContent": {"count": 1}}),
    );
    let called = server.run(&["--case=tools/call"]);
    assert_eq!(finding(&called, "host/result-size")["hosts"], json!(["gemini-cli"]));
    assert_eq!(finding(&called, "host/text-also-structured")["subjects"], json!(["find"]));

    let uncalled = host(&server.run(&["--case=tools/*", "--call-tools=none"]), "gemini-cli");
    assert_eq!(uncalled["status"], "ok");
    assert!(uncalled["untested"].as_array().unwrap().contains(&json!("host/result-size")), "{uncalled}");
}

#[test]
fn the_name_in_a_config_file_counts_as_the_prefix() {
    let server = listing(json!([tool(&"a".repeat(50), json!({}))]));
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("mcp.json");
    for (name, status) in [("notes", "ok"), ("company-notes", "degraded")] {
        fs::write(&config, json!({"mcpServers": {name: {"url": server.url}}}).to_string()).unwrap();
        let ended = execute(&["run", "--json", ONLY_LISTS, "--config", config.to_str().unwrap()]);
        assert_eq!(host(&ended, "cursor")["status"], status);
    }
}

#[test]
fn a_server_for_machines_alone_fails_the_hosts_that_sign_users_in() {
    let run = ["run", "--json", "--case=auth/*", "-H", "Authorization: Bearer reference-good-token"];
    for (switches, status) in [(&["--protected"][..], "ok"), (&["--quirk", "machines-only"], "fails")] {
        assert_eq!(host(&against_reference(&run, "http", switches), "claude-desktop")["status"], status);
    }
}

#[test]
fn the_listing_is_held_to_its_budget() {
    let server = listing(json!([tool("find", json!({})), tool("tag", json!({"name": {"type": "string"}}))]));
    let cost = server.run(&[ONLY_LISTS]).json()["listing"].clone();
    let shown =
        r#"{"name":"find","description":"Finds notes.","inputSchema":{"type":"object","properties":{}}}"#;
    assert_eq!(
        (&cost["tools"][1]["name"], &cost["tools"][1]["bytes"]),
        (&json!("find"), &json!(shown.len()))
    );

    let tokens = cost["tokens"].as_u64().unwrap();
    assert_eq!(server.run(&[ONLY_LISTS, &format!("--token-budget={tokens}")]).code, 0);
    let over = server.run(&[ONLY_LISTS, &format!("--token-budget={}", tokens - 1)]);
    assert_eq!((over.code, over.findings()), (1, vec!["must host/token-budget".to_owned()]));
}

#[test]
fn explain_shows_each_limit_with_its_source() {
    let page = execute(&["explain", "host/tool-count"]).stdout;
    assert!(
        page.contains("cursor: degraded\n  Test     tool-count: 80\n") && page.contains("(user, 2025-09)"),
        "{page}"
    );
}

#[test]
fn a_baseline_keeps_a_hosts_fault_and_does_not_excuse_any_cost() {
    let folder = tempfile::tempdir().unwrap();
    let baseline = format!("--baseline={}", folder.path().join("known.toml").display());
    let gated = [ONLY_LISTS, &baseline, "--host=vscode", "--token-budget=10"];
    let mut tag = tool("tag", json!({"tags": {"type": "array"}}));
    let server = listing(json!([tag]));
    server.run(&[&gated[..], &["--update-baseline"]].concat());
    server.run(&[ONLY_LISTS, &baseline, "--update-baseline"]);
    assert_eq!(server.run(&gated).code, 0);

    tag["description"] = "Sets the tags of a note. ".repeat(50).into();
    assert_eq!(listing(json!([tag])).run(&gated).code, 1);
}
