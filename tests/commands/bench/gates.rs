//! Thresholds on one part of a load, and `--against`. The unit tests have the judgement of times.

use super::*;

const TWO_KINDS: &str = "flows: [{ name: both, steps: [{ method: ping }, { tool: work }] }]";

#[test]
fn a_threshold_can_be_on_one_tool_step_or_flow_or_on_memory() {
    let cases = vec![
        ("work.p50<20ms", 1),
        ("work.p50>=20ms", 0),
        ("ping.errors<=0", 0),
        ("both.p50<20ms", 1),
        ("wrok.p50<20ms", 2),
        ("memory_growth<5MiB", 1),
        ("memory_growth<1GiB", 0),
    ];
    let failures = failures_in_parallel(cases, |(threshold, code)| {
        let flags = format!(
            "--rate 20 --duration 2 --sessions 1 --threshold {threshold} -- {} delay=20 leak-memory",
            *TIMED
        );
        let ended = run_scenario(tempfile::tempdir().unwrap().path(), TWO_KINDS, &flags);
        (ended.code != code).then(|| format!("{threshold}: exit {} {}", ended.code, ended.stderr))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn against_and_diff_fail_on_the_same_regression_and_another_load_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let run = |flags: &str, switches: &str| {
        let flags = format!("{flags} --sessions 1 --threshold error_rate<90% -- {} {switches}", *TIMED);
        run_scenario(folder.path(), TWO_KINDS, &flags)
    };
    let file = |name: &str| folder.path().join(name).display().to_string();
    fs::write(file("before.json"), run(HUNDRED, "").stdout).unwrap();

    let worse = run(&format!("{HUNDRED} --against before.json --out after"), "fail=2");
    assert!(
        worse.code == 1 && worse.findings().contains(&"must regression/errors".to_owned()),
        "{}",
        worse.stdout
    );
    assert!(fs::read_to_string(file("after/report.html")).unwrap().contains("Against the earlier run"));
    let diff = execute(&["report", "diff", &file("before.json"), &file("after/report.json")]);
    assert!(diff.code == 1 && diff.stdout.contains("tools/call work error rate"), "{}", diff.stdout);

    let other = run("--rate 400 --duration 0.2 --against before.json", "");
    assert!(other.code == 2 && other.stderr.contains("before.json"), "{}", other.stderr);
}

#[test]
fn each_step_of_a_search_measures_the_tool_that_a_threshold_names() {
    let failures = failures_in_parallel(vec![TWO_KINDS, "requests: [{ tool: work }]"], |scenario| {
        let flags =
            format!("--search --rate 1 --duration 0.2 --sessions 1 --threshold work.errors>0 -- {}", *TIMED);
        let report = run_scenario(tempfile::tempdir().unwrap().path(), scenario, &flags).json();
        let missed = &report["search"]["steps"][0]["missed"];
        (missed != "errors of work was 0").then(|| format!("{scenario}: {missed}"))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}
