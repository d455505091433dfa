//! The files in `tests/formats/` stand for those that users have, so each must open whole.

use std::fs;

use serde_json::{Value, json};

use crate::common::{BINARY, Ended, against_reference, execute, mcp_conform, text};

/// The settings name the server, the cases and the scenario.
fn with_settings(mode: &str) -> Value {
    let mut command = mcp_conform();
    command.env("SERVER", BINARY).env("NOTES_API_KEY", "another-key");
    command.args([mode, "--json", "--settings", "tests/formats/settings-v1.toml"]);
    let ended = Ended::from(command.output().unwrap());
    assert_eq!(ended.code, 0, "{}{}", ended.stdout, ended.stderr);
    ended.json()
}

#[test]
fn version_1_settings_and_cases_of_each_kind_still_play() {
    let report = with_settings("run");
    let cases = report["cases"].as_array().unwrap().iter().filter(|case| case["status"] == "pass");
    let passed = Vec::from_iter(cases.map(|case| text(&case["id"])).filter(|id| id.ends_with("-v1")));
    assert_eq!(passed, ["case-v1", "fuzz-case-v1", "recording-v1"]);
    assert_eq!(
        (&report["fail_on"], &report["target"]["revisions"]),
        (&json!("should"), &json!(["2025-11-25"]))
    );
}

#[test]
fn a_version_1_scenario_still_makes_its_load() {
    let report = with_settings("bench");
    let load = &report["load"];
    assert_eq!(load["requests"], json!(["tools/call add", "fresh text", "tools/list"]));
    assert_eq!((&load["sessions"], load["stages"].as_array().unwrap().len()), (&json!(2), 2));
    assert!(report["thresholds"].to_string().contains("error_rate<1%"));
}

#[test]
fn version_1_reports_are_replaced_as_our_own() {
    let out = tempfile::tempdir().unwrap();
    let originals = Vec::from_iter(fs::read_dir("tests/formats/out-v1").unwrap().map(Result::unwrap));
    for file in &originals {
        fs::copy(file.path(), out.path().join(file.file_name())).unwrap();
    }
    let report = "tests/formats/report-v1.json";
    for reports in [&[report][..], &[report, report]] {
        let ended = execute(&[&["report", "--out", out.path().to_str().unwrap()], reports].concat());
        assert_eq!(ended.code, 0, "{}", ended.stderr);
    }
    for file in originals {
        assert_ne!(fs::read(out.path().join(file.file_name())).unwrap(), fs::read(file.path()).unwrap());
    }
}

#[test]
fn a_version_1_baseline_still_excuses_a_reply_that_no_client_can_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("known.toml");
    let code = |baseline: &str, fault: &str| {
        fs::write(&path, baseline).unwrap();
        let run = ["run", "--case=prompts/list", "--baseline", path.to_str().unwrap()];
        against_reference(&run, "http", &["--fault", fault]).code
    };
    let body = include_str!("../../formats/baseline-v1-unreadable-body.toml");
    let event = include_str!("../../formats/baseline-v1-unfinished-event.toml");
    assert_eq!(code(body, "reply-compressed"), 0);
    assert_eq!(code(body, "reply-as-ndjson"), 0);
    assert_eq!(code(event, "event-lacks-blank-line"), 0);

    let of_another_case = event.replace(r#"case = "prompts/list""#, r#"case = "tools/call""#);
    assert_eq!(code(&of_another_case, "event-lacks-blank-line"), 1);
}
