//! Every planted fault trips its own requirement and no unrelated one, and every check has a fault.

mod common;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use common::{against_reference, execute, failures_in_parallel, is_host_advice, table, text};

type Row = BTreeMap<&'static str, &'static str>;

const FAULTS: &str = include_str!("../fixtures/reference/faults.tsv");

/// Faults that cannot break one rule without breaking another.
const ALSO_BROKEN: &[(&str, &str)] = &[
    ("capabilities-remembered", "mrtr/declared-capabilities-only"),
    ("header-names-case-sensitive", "errors/reserved-code-meaning"),
    ("logs-unasked", "logging/on-own-stream-only"),
    ("malformed-responses-accepted", "sampling/content-validated"),
    ("required-arguments-unchecked", "tools/structured-matches-output-schema"),
    ("response-on-get-stream", "http/message-on-one-stream"),
    ("response-on-get-stream", "jsonrpc/request-answered"),
    ("skills-without-resources", "tools/embedding-implies-resources"),
    ("stream-lacks-response", "http/stream-priming-event"),
    ("stream-lacks-response", "jsonrpc/request-answered"),
    ("task-progress-on-subscription", "progress/known-token-only"),
    ("task-progress-under-own-id", "progress/known-token-only"),
];

/// Rules that a plain run on the reference server cannot trip, with the tests in `tests/commands/` that trip them.
const PLANTED_ELSEWHERE: &[&str] = &[
    // `run/targets.rs`
    "http/authentication-required",
    "sse/authentication-required",
    // No test listens beyond loopback, so `harness/transport/remote/listeners.rs` plants it in the socket table.
    "http/local-bind-loopback",
    "sse/local-bind-loopback",
    // `fuzz.rs`, with latent faults
    "robustness/survives-large-input",
    "robustness/same-answer-however-sent",
    // `run/exercise.rs`, with a settings file
    "works/own-arguments-succeed",
    // `run/contract.rs`, with two releases
    "contract/revision-kept",
    "contract/capability-kept",
    "contract/item-kept",
    "contract/input-compatible",
    "contract/output-compatible",
    "contract/hints-as-safe",
    // `run/hosts.rs`, with a budget
    "host/token-budget",
    // `bench/leaks.rs`, under load
    "works/no-memory-leak",
    "works/no-file-leak",
    "works/no-thread-leak",
    "works/no-process-leak",
];

#[test]
fn each_fault_trips_its_requirement_in_its_case() {
    each_fault_trips_only_its_requirement(|fault| Some(fault["case"]));
}

#[test]
#[ignore = "takes minutes"]
fn sweep_no_case_blames_a_fault_on_an_unrelated_requirement() {
    each_fault_trips_only_its_requirement(|fault| match fault["name"] {
        // Every task takes time, and the other cases see none.
        name if name.starts_with("task") => Some("{tasks*/*,tools/list,tools/call,resources/read}"),
        name if name.starts_with("idle-") => Some(fault["case"]),
        _ => None,
    });
}

/// `cases` gives the pattern of `--case`, or none for a whole run.
fn each_fault_trips_only_its_requirement(cases: fn(&Row) -> Option<&'static str>) {
    let mut faults = table(FAULTS);
    // These take whole timeouts to show, so they begin first.
    faults.sort_by_key(|fault| !fault["name"].ends_with("-unanswered"));
    let failures = failures_in_parallel(faults, |fault| {
        let (name, requirement) = (fault["name"], fault["requirement"]);
        let mut run = vec!["run", "--json", "--fail-on", "should", "--revision", fault["revision"]];
        run.extend(name.starts_with("official-").then_some("--official-tools"));
        run.extend(cases(&fault).into_iter().flat_map(|pattern| ["--case", pattern]));
        let ended = against_reference(&run, fault["transport"], &["--fault", name]);
        let report = ended.json();
        let findings = report["findings"].as_array().unwrap();
        let findings = findings.iter().filter(|it| !is_host_advice(it) || it["requirement"] == requirement);
        let mut tripped: BTreeSet<&str> = findings.map(|finding| text(&finding["requirement"])).collect();
        tripped.retain(|other| !ALSO_BROKEN.contains(&(name, other)));
        let is_gated = (ended.code == 0) == requirement.starts_with("advice/");
        (tripped != BTreeSet::from([requirement]) || !is_gated).then(|| {
            format!("{name}: wanted {requirement}, got {:?} and exit {}", ended.findings(), ended.code)
        })
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn every_check_of_a_server_has_a_fault() {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/reference")).unwrap();
    let paths = folder
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.to_string_lossy().ends_with("faults.tsv"));
    let tables: Vec<String> = paths.map(|path| fs::read_to_string(path).unwrap()).collect();
    let planted: BTreeSet<&str> = tables
        .iter()
        .flat_map(|rows| table(rows))
        .filter_map(|row| row.get("requirement").copied())
        .collect();

    let listed = execute(&["list", "requirements", "--json"]).json();
    let checked = listed["requirements"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|rule| rule["sides"]["server"]["status"] == "checked");
    let unproven: Vec<&str> = checked
        // `harness/hosts/tests/planted.rs` has a fault for each row of the hosts' table.
        .filter(|rule| rule["hosts"].as_array().unwrap().is_empty())
        .map(|rule| text(&rule["id"]))
        .filter(|id| !planted.contains(id) && !PLANTED_ELSEWHERE.contains(id))
        .collect();
    assert!(unproven.is_empty(), "no fault trips {unproven:#?}");
}

/// A loss of coverage shows in review as a change to this snapshot.
#[test]
fn coverage_is_as_recorded() {
    insta::assert_snapshot!(
        execute(&["list", "requirements"]).stdout + "\n" + &execute(&["list", "coverage"]).stdout
    );
}
