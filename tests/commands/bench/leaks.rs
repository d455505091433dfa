//! What a server that we started leaves behind. The unit tests have the shapes that are no leak.

use super::*;

#[test]
fn each_kind_of_leak_is_found_and_a_server_without_one_gets_no_finding() {
    let cases = [
        ("leak-memory", 0, &["should works/no-memory-leak"][..]),
        #[cfg(unix)]
        ("leak-files", 1, &["must works/no-file-leak"]),
        ("leak-threads", 1, &["must works/no-thread-leak"]),
        ("leak-processes", 1, &["must works/no-process-leak"]),
        ("", 0, &[]),
    ];
    // They mostly wait, so all run at once.
    std::thread::scope(|scope| {
        for (switch, code, findings) in cases {
            scope.spawn(move || {
                let ended = against_timed("--rate 15 --concurrency 1 --duration 10", switch);
                let mut found = outline(&ended);
                if cfg!(windows) && switch == "leak-threads" {
                    // Wine keeps the whole stack of each thread in memory.
                    found[3]
                        .as_array_mut()
                        .unwrap()
                        .retain(|finding| finding != "should works/no-memory-leak");
                }
                assert_eq!(found, json!([code, 150, {}, findings]), "{}", ended.json()["server_usage"]);
                assert_eq!(ended.stdout.contains("for each request"), !findings.is_empty());
                let is_judged = !ended.stdout.contains("too-short");
                assert!(is_judged || !findings.is_empty(), "{}", ended.json()["leaks"]);
            });
        }
    });
}

#[test]
fn a_run_too_short_to_tell_says_so() {
    let ended = against_timed(HUNDRED, "leak-files");
    assert_eq!(outline(&ended), json!([0, 100, {}, []]));
    let leaks = ended.json()["leaks"].as_array().unwrap().clone();
    assert!(!leaks.is_empty() && leaks.iter().all(|leak| leak["status"] == "too-short"));
}

#[test]
fn a_resource_that_is_not_counted_is_called_untested() {
    let folder = tempfile::tempdir().unwrap();
    let mut report = against_timed(HUNDRED, "").json();
    let shown = |report: &Value| {
        let path = folder.path().join("report.json");
        fs::write(&path, report.to_string()).unwrap();
        execute(&["report", path.to_str().unwrap()]).stdout
    };
    assert_eq!(shown(&report).contains("no count"), cfg!(windows));
    report["leaks"].as_array_mut().unwrap().retain(|leak| leak["resource"] != "open_files");
    assert!(
        shown(&report).contains("untested, as the system gave no count: open files"),
        "{}",
        shown(&report)
    );
}
