//! Servers that do not start, do not answer, or cannot run twice.

use std::{
    fs,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use crate::common::{BINARY, Ended, against_reference, execute, mcp_conform, text};

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn each_way_of_not_starting_has_its_own_words() {
    for (command, words) in [
        (&["mcp-conform-no-such-command"][..], "command not found"),
        (&["sh", "-c", "exit 0"], "exited with status 0"),
        (
            &["sh", "-c", "echo Listening; exec sleep 60"],
            "did not answer initialize within 1s; on stdout it wrote \"Listening\"",
        ),
    ] {
        let ended = execute(&[&["run", "--json", "--startup-timeout", "1s", "--"], command].concat());
        let report = ended.json();
        assert_eq!((ended.code, text(&report["verdict"])), (3, "untestable"));
        assert!(text(&report["problem"]["message"]).contains(words), "{report}");
    }
}

#[test]
fn a_server_that_dies_gives_one_finding_and_is_tested_further() {
    let ended = against_reference(&["run", "--json"], "stdio", &["--fault", "dies-on-valid-request"]);
    assert_eq!(ended.findings(), ["must jsonrpc/request-answered"]);
    assert_eq!(super::status_of(&ended.json(), "resources/uri-validated"), "pass");
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_server_that_cannot_run_twice_is_run_serially() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!("mkdir lock || exit 1; '{BINARY}' serve --quirk tools-only; rmdir lock");
    let ended =
        execute(&["run", "--json", "--cwd", folder.path().to_str().unwrap(), "--", "sh", "-c", &script]);
    let report = ended.json();
    assert_eq!((ended.code, ended.findings()), (0, vec![]), "{report}");
    assert_eq!(report["target"]["revisions"].as_array().unwrap().len(), 2);
    assert!(report["notes"].to_string().contains("one at a time"));
}

#[test]
fn a_revision_that_is_asked_for_and_not_spoken_does_not_pass() {
    let run = ["run", "--revision", "2025-11-25", "--revision", "2026-07-28", "--case", "lifecycle/ping"];
    let ended = against_reference(&run, "stdio", &["--quirk", "legacy-only"]);
    assert!(ended.code == 3 && ended.stdout.contains("does not speak 2026-07-28"), "{}", ended.stdout);
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn an_interrupted_run_reports_so_and_leaves_no_process() {
    for signal in ["-INT", "-TERM"] {
        let folder = tempfile::tempdir().unwrap();
        let ids = folder.path().join("ids");
        let script = "trap '' TERM; sleep 600 & echo $$ $! >> ids; wait";
        let mut command = mcp_conform();
        command.current_dir(&folder).args(["run", "--json", "--", "sh", "-c", script]);
        let run = command.stdout(Stdio::piped()).spawn().unwrap();
        while !fs::read_to_string(&ids).is_ok_and(|ids| ids.lines().count() == 2) {
            thread::sleep(Duration::from_millis(20));
        }
        Command::new("kill").args([signal, &run.id().to_string()]).status().unwrap();
        let ended = Ended::from(run.wait_with_output().unwrap());
        assert_eq!((ended.code, &ended.json()["interrupted"]), (130, &true.into()));

        let is_running = |id: &str| {
            let state = Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
            !state.is_empty() && !state.contains(&b'Z')
        };
        let ids = fs::read_to_string(&ids).unwrap();
        // A killed process takes a moment to go.
        let is_gone = (0..500).any(|_| {
            thread::sleep(Duration::from_millis(20));
            !ids.split_whitespace().any(is_running)
        });
        assert!(is_gone, "{ids}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_message_that_is_cut_off_by_an_exit_on_request_is_no_fault() {
    let code = |last_words: &str| {
        let script = format!("'{BINARY}' serve; printf '%s' '{last_words}'");
        execute(&[
            "run",
            "--revision",
            "2025-11-25",
            "--case",
            "lifecycle/end-of-input",
            "--",
            "sh",
            "-c",
            &script,
        ])
        .code
    };
    assert_eq!((code(r#"{"jsonrpc":"2.0","method":"notifica"#), code("Goodbye")), (0, 1));
}
