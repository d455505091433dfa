//! `mcp-conform report`, on the stored samples.

use std::{
    fs,
    process::{Command, Stdio},
};

const REPORT: &str = "tests/formats/report-v1.json";
const SERVERS: &str = "tests/formats/servers-v1.json";

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcp-conform"));
    command.arg("report").args(arguments).env_remove("CLICOLOR_FORCE");
    command
}

/// The exit code, and stdout followed by stderr.
fn report(arguments: &[&str]) -> (i32, String) {
    let output = command(arguments).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn a_report_prints_again_without_colour_when_piped() {
    let (code, text) = report(&[REPORT]);
    assert_eq!(code, 0);
    assert!(text.lines().last().unwrap().starts_with("FAIL") && !text.contains('\x1b'), "{text}");
}

#[test]
fn out_writes_every_format_and_spares_its_source() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("report.json");
    let text = fs::read_to_string(REPORT).unwrap().replacen('{', r#"{"added_later": 1,"#, 1);
    fs::write(&source, &text).unwrap();
    assert_eq!(
        report(&[source.to_str().unwrap(), "--out", folder.path().to_str().unwrap()]),
        (0, String::new())
    );
    assert_eq!(fs::read_to_string(source).unwrap(), text);
    let files = [
        ("junit", "junit.xml"),
        ("html", "report.html"),
        ("markdown", "report.md"),
        ("sarif", "report.sarif"),
        ("badge", "badge.svg"),
    ];
    for (format, name) in files {
        assert_eq!(
            report(&[REPORT, "--format", format]),
            (0, fs::read_to_string(folder.path().join(name)).unwrap())
        );
    }
}

#[test]
fn diff_exits_by_what_is_new() {
    assert_eq!(report(&["diff", REPORT, REPORT]).0, 0);
    assert_eq!(report(&["diff", REPORT, SERVERS]).0, 3);
    let (code, text) = report(&["diff", SERVERS, REPORT, "--json"]);
    let diff: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert_eq!((code, &diff["new"][0]["subject"]), (1, &"forecast".into()));
}

#[test]
fn bad_input_is_exit_2_with_the_cause() {
    let cases: [(&[&str], &str); 4] = [
        (&["no-such.json"], "os error 2"),
        (&["tests/formats/baseline-v1.toml"], "not valid JSON"),
        (&[REPORT, SERVERS, "--format", "junit"], "text, markdown and html"),
        (&[REPORT, "--out", SERVERS], "is a file, not a folder"),
    ];
    for (arguments, cause) in cases {
        let (code, text) = report(arguments);
        assert!(code == 2 && text.contains(cause), "{code}: {text}");
    }
}

#[test]
fn a_closed_stdout_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = command(&[REPORT]).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}
