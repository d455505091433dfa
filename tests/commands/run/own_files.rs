//! What the user wrote is never replaced unseen.

use std::fs;

use tempfile::tempdir;

use super::save;
use crate::common::{against_reference, execute, text};

#[test]
fn a_foreign_file_with_a_reports_name_is_bad_usage_before_the_run() {
    let folder = tempdir().unwrap();
    let (notes, out) = (save(folder.path(), "report.md", "# My notes\n"), folder.path().to_str().unwrap());
    let started = folder.path().join("started");
    let target = ["--", "touch", started.to_str().unwrap()];
    for mode in ["run", "fuzz", "bench", "client"] {
        let ended = execute(&[&[mode, "--out", out], &target[..]].concat());
        assert!(ended.code == 2 && ended.stderr.contains("report.md"), "{mode}: {}", ended.stderr);
    }
    assert_eq!(execute(&["report", "tests/formats/report-v1.json", "--out", out]).code, 2);
    assert_eq!(fs::read_to_string(notes).unwrap(), "# My notes\n");
    assert_eq!(fs::read_dir(out).unwrap().count(), 1);
}

#[test]
fn bless_prints_each_change_and_leaves_a_case_whose_hand_written_pattern_fails() {
    let folder = tempdir().unwrap();
    let bless = |expected: &str| {
        let call = "request: { method: tools/call, params: { name: add, arguments: { a: 2, b: 3 } } }";
        let case = format!("title: Adds\nsteps:\n  - {call}\n  - expect: {{ result: {expected} }}\n");
        let path = save(folder.path(), "adds.yaml", &case);
        let flags = ["run", "--json", "--bless", "--revision=2025-11-25", "--case=adds", "--cases", &path];
        let ended = against_reference(&flags, "stdio", &[]);
        (ended.code, ended.json(), fs::read_to_string(&path).unwrap() != case)
    };

    let (code, report, is_changed) = bless("{ structuredContent: { sum: 6 }, content: <array> }");
    assert!(code == 0 && is_changed);
    let notes = report["notes"].to_string();
    assert!(notes.contains("adds.yaml:4: result.structuredContent.sum was 6, and is 5"), "{notes}");

    for pattern in ["{ <not>: <array> }", "<string>", "[{ type: text }, { type: <any> }]"] {
        let (code, report, is_changed) =
            bless(&format!("{{ structuredContent: {{ sum: 6 }}, content: {pattern} }}"));
        assert!(code == 1 && !is_changed, "{pattern}");
        assert!(text(&report["findings"][0]["message"]).contains("hand-written"));
    }
}
