//! Batch files and job objects.

use std::{
    path::Path,
    process::{Command, Stdio},
    thread::sleep,
    time::Duration,
};

use super::save;
use crate::common::{BINARY, Ended, count_processes, leaves_a_process, mcp_conform};

/// A command whose server is `shim`, which is found as npm's commands are.
fn through_shim(folder: &Path, mode: &[&str], switches: &[&str]) -> Command {
    save(folder, "my bin/shim", "#!/bin/sh\n");
    save(
        folder,
        "my bin/shim.cmd",
        &format!("@\"{}\" %*\r\n", std::path::absolute(BINARY).unwrap().display()),
    );
    let mut command = mcp_conform();
    command.args(mode).arg(format!("--env=Path={}", folder.join("my bin").display()));
    command.arg(format!("--env=TEST_OUT={}", folder.display()));
    command.args(["--", "shim", "serve"]).args(switches).current_dir(folder);
    command
}

fn list_tools(switches: &[&str]) -> Ended {
    let folder = tempfile::tempdir().unwrap();
    through_shim(folder.path(), &["call"], switches).output().unwrap().into()
}

#[test]
fn a_batch_file_is_found_by_its_bare_name() {
    let ended = list_tools(&[]);
    assert!(ended.code == 0 && ended.stdout.contains("count_slowly"), "{}", ended.stderr);
}

/// The server refuses each as the name of a fault, and so quotes what it was given.
fn assert_stay_text(arguments: &[&str]) {
    for argument in arguments {
        let ended = list_tools(&["--fault", argument]);
        assert!(ended.stderr.contains(&format!("named {argument:?}")), "{argument}: {}", ended.stderr);
    }
}

#[test]
fn a_batch_files_arguments_stay_text() {
    assert_stay_text(&[
        "two words",
        "a&echo b",
        "a|b>c",
        "(a)",
        "!TEST_OUT!",
        r"C:\my data\",
        r#"{"a":"b & c"}"#,
    ]);
}

#[test]
fn percent_signs_and_carets_in_a_batch_files_arguments_stay_text() {
    assert_stay_text(&["%TEST_OUT%", "100%", "a^b"]);
}

#[test]
fn a_line_break_for_a_batch_file_is_refused() {
    let ended = list_tools(&["a\nb"]);
    assert!(ended.code == 3 && ended.stderr.contains("is a batch file"), "{}", ended.stderr);
}

#[test]
fn a_server_and_its_descendants_end_when_we_are_killed() {
    for mode in [&["bench", "--duration=10m"][..], &["record", "--out=."]] {
        let folder = tempfile::tempdir().unwrap();
        let mut command = through_shim(folder.path(), mode, &["--fault", "escaping-grandchild"]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        // The shell, the server and its child.
        while count_processes(folder.path()) < 3 {
            assert!(process.try_wait().unwrap().is_none(), "{mode:?}");
            sleep(Duration::from_millis(20));
        }
        process.kill().unwrap();
        process.wait().unwrap();
        assert!(!leaves_a_process(folder.path()), "{mode:?}");
    }
}
