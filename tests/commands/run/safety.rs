//! A run changes no data and leaks no secret.

use std::{collections::BTreeSet, fs};

use super::{save, status_of};
use crate::common::{BINARY, Listening, against_reference, execute};

/// The tools that are not read-only, or not closed-world, which a run with these flags called.
fn unsafe_calls(flags: &[&str], code: i32) -> BTreeSet<String> {
    let log = tempfile::NamedTempFile::new().unwrap();
    let setting = format!("MCP_CONFORM_CALL_LOG={}", log.path().display());
    let ended = against_reference(&[&["run", "--env", &setting], flags].concat(), "stdio", &[]);
    assert_eq!(ended.code, code, "{}{}", ended.stdout, ended.stderr);
    fs::read_to_string(log.path()).unwrap().lines().map(str::to_owned).collect()
}

#[test]
fn only_read_only_closed_world_tools_are_called_unless_more_are_allowed() {
    assert!(unsafe_calls(&[], 0).is_empty());
    assert_eq!(
        Vec::from_iter(unsafe_calls(&["--case", "tools/call", "--allow-tool", "erase_*"], 0)),
        ["erase_notes"]
    );
    assert_eq!(unsafe_calls(&["--case", "tools/call", "--call-tools", "all"], 0).len(), 2);
}

#[test]
fn a_users_case_cannot_get_round_the_policy() {
    let folder = tempfile::tempdir().unwrap();
    let raw = r#"'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"\u0065rase_notes"}}'"#;
    let cases = save(
        folder.path(),
        "wipe.yaml",
        &format!("title: Wipe\nsteps:\n  - raw: {raw}\n  - expect: <any>\n"),
    );
    assert!(unsafe_calls(&["--cases", &cases, "--case", "wip*", "--case", "lifecycle/ping"], 3).is_empty());
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn no_two_copies_of_a_server_run_at_once_when_a_tool_may_write() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!("mkdir lock || : > clashed; '{BINARY}' serve; rmdir lock");
    let run = ["run", "--case", "tools/call", "--case", "lifecycle/*", "--allow-tool", "erase_notes"];
    let ended =
        execute(&[&run[..], &["--cwd", folder.path().to_str().unwrap(), "--", "sh", "-c", &script]].concat());
    assert_eq!((ended.code, folder.path().join("clashed").exists()), (0, false), "{}", ended.stdout);
}

#[test]
fn what_needs_a_tool_call_is_untested_when_none_may_be_made() {
    let report = against_reference(&["run", "--json", "--call-tools", "none"], "stdio", &[]).json();
    assert_eq!(report["tools"]["called"].as_array().unwrap().len(), 0);
    for id in
        ["progress/value-increases", "cancellation/work-stops-without-response", "tools/inputs-validated"]
    {
        assert_eq!(status_of(&report, id), "untested", "{id}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn no_output_holds_a_secret_or_the_result_of_a_passing_call() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().to_str().unwrap();
    let written = |shown: String| {
        let files = fs::read_dir(out).unwrap().map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
        files.fold(shown, |all, file| all + &file)
    };

    let script =
        format!("echo $SETTING $1; echo $SETTING $1 >&2; exec '{BINARY}' serve --quirk dumps-environment");
    let ended = execute(&[
        "run",
        "--out",
        out,
        "--env",
        "SETTING=hunter2-from-env",
        "--",
        "sh",
        "-c",
        &script,
        "--api-key",
        "hunter2-from-argument",
    ]);
    let everything = written(ended.stdout + &ended.stderr);
    assert!(
        everything.contains("$SETTING")
            && !everything.contains("hunter2")
            && !everything.contains("CARGO_PKG_NAME")
    );

    let server = Listening::start("http", &["--fault", "foreign-origin-served"]);
    let url = format!("{}?token=hunter2-from-query", server.url);
    let ended = execute(&[
        "run",
        "--out",
        out,
        "--case",
        "http/*",
        "--url",
        &url,
        "-H",
        "X-Key: hunter2-from-header",
    ]);
    assert_eq!(ended.code, 1);
    assert!(!written(ended.stdout + &ended.stderr).contains("hunter2"));
}

#[test]
fn the_official_test_tools_are_called_and_checked_only_under_their_flag() {
    let run = |flags: &[&str], faults: &[&str]| {
        let run = [
            &["run", "--json", "--revision", "2026-07-28", "--case", "official/*", "--case", "tools/call"],
            flags,
        ]
        .concat();
        against_reference(&run, "stdio", &[&["--quirk", "official-tools"], faults].concat())
    };
    assert!(!run(&[], &[]).json()["tools"]["called"].to_string().contains("test_"));
    let clean = run(&["--official-tools"], &[]);
    assert_eq!((clean.findings(), status_of(&clean.json(), "tools/list-changed-sent")), (vec![], "pass"));
    let faulty = run(&["--official-tools"], &["--fault", "tampered-state-accepted"]);
    assert_eq!(faulty.findings(), ["must mrtr/tampered-state-rejected"]);
}
