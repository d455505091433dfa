//! MCP Apps and Skills. `tests/faults.rs` trips each of their rules.

use serde_json::{Value, json};

use super::mock::{Answer, Mock};
use crate::common::{Ended, FAR_URL, against_reference, mcp_conform, text, through_proxy};

/// Each different status that the rules of the two extensions have.
fn statuses(switches: &[&str]) -> Vec<String> {
    let report = against_reference(&["run", "--json", "--revision=2026-07-28"], "stdio", switches).json();
    let is_theirs = |rule: &&Value| {
        ["apps/", "skills/", "advice/app-"].iter().any(|area| text(&rule["id"]).starts_with(area))
    };
    let rules = report["requirements"].as_array().unwrap().iter().filter(is_theirs);
    let mut statuses: Vec<String> = rules.map(|rule| text(&rule["status"]).to_owned()).collect();
    statuses.sort();
    statuses.dedup();
    statuses
}

#[test]
fn a_server_without_them_owes_nothing_and_one_with_them_is_judged_by_every_rule() {
    assert_eq!(statuses(&[]), ["not-applicable"]);
    assert_eq!(statuses(&["--quirk=tools-only"]), ["not-applicable"]);
    assert_eq!(statuses(&["--quirk=apps", "--quirk=skills"]), ["pass"]);
}

#[test]
fn a_fault_in_an_entry_is_one_finding_and_a_nested_skill_shows_without_directories() {
    for (fault, finding) in [
        ("skill-digest-unprefixed", "must skills/entry-shape"),
        ("skill-nested-unlisted", "must skills/manifest-complete"),
    ] {
        let ended =
            against_reference(&["run", "--json", "--case=skills/entries"], "stdio", &["--fault", fault]);
        assert_eq!(ended.findings(), [finding]);
        assert_eq!(ended.json()["findings"][0]["subjects"], json!(["skill://billing/refunds/SKILL.md"]));
    }
}

#[test]
fn a_tool_with_a_view_that_may_write_is_called_no_more_often_for_it() {
    let tool = json!({"name": "write", "inputSchema": {"type": "object"}, "_meta": {"ui": {"resourceUri": "ui://a"}}});
    let mock = Mock::start(&["write"], move |request| match request.method() {
        "initialize" => Answer::Result(json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}, "resources": {}},
            "serverInfo": {"name": "mock", "version": "1"},
        })),
        "tools/list" if request.session.is_some() => Answer::Result(json!({"tools": [tool]})),
        "resources/list" => Answer::Result(json!({"resources": []})),
        _ => Answer::Usual,
    });
    let ended = mock.run(&["--case=apps/views", "--allow-tool=write"]);
    assert!(ended.findings().contains(&"must apps/resource-exists".to_owned()), "{:?}", ended.findings());
    assert_eq!(mock.calls_of("write"), 1);
}

#[test]
fn the_instructions_and_the_resources_show_what_a_listing_leaves_out() {
    for (quirk, fault, finding) in [
        ("skills-only-in-instructions", "skill-line-ends-changed", "must skills/digest-matches"),
        ("skill-file-among-resources", "skill-file-unlisted", "must skills/manifest-complete"),
    ] {
        let switches = ["--quirk", quirk, "--fault", fault];
        assert_eq!(
            against_reference(&["run", "--json", "--case=skills/entries"], "stdio", &switches).findings(),
            [finding]
        );
    }
}

#[test]
fn a_note_says_when_skills_or_folders_were_left_unread() {
    let flags = ["run", "--json", "--case=skills/*", "--max-items=1"];
    let local = against_reference(&flags, "stdio", &["--quirk=skills"]).json()["notes"].to_string();
    assert!(local.contains("first 1 folders of a skill") && !local.contains("first 1 skills"), "{local}");

    let mock = Mock::start(&[], |request| match request.method() {
        "server/discover" => Answer::Result(json!({
            "supportedVersions": ["2026-07-28"],
            "capabilities": {"resources": {}, "extensions": {"io.modelcontextprotocol/skills": {}}},
        })),
        "resources/list" => Answer::Result(json!({"resources": []})),
        "skills/list" => {
            Answer::Result(json!({"skills": [{"uri": "skill://a/SKILL.md"}, {"uri": "skill://b/SKILL.md"}]}))
        }
        _ => Answer::Error(-32602),
    });
    let mut command = mcp_conform();
    through_proxy(&mut command, &mock.url).args(flags).args(["--revision=2026-07-28", "--url", FAR_URL]);
    let far = Ended::from(command.output().unwrap()).json()["notes"].to_string();
    assert!(far.contains("Only the first 1 skills were read"), "{far}");
}
