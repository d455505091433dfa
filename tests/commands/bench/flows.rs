//! Loads of visits.

use std::{
    io,
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

use super::*;
use crate::{common::Listening, timed::Traces};

/// For the server of known behaviour, with `receipts`.
const RECEIPTS: &str = r#"
flows:
  - name: keep and quote
    steps:
      - name: keep
        tool: work
        args: { given: "${unique}" }
        capture: { receipt: result.structuredContent.receipt }
      - think: { from: 5ms, to: 20ms }
      - name: quote
        tool: work
        args: { given: "${receipt}" }
        expect: { result: { structuredContent: { given: "${receipt}" } } }
"#;
/// Exactly 20 visits.
const TWENTY: &str = "--rate 100 --duration 0.2";

fn visits(report: &Value) -> [u64; 3] {
    ["started", "completed", "failed"].map(|count| report["flows"][count].as_u64().unwrap())
}

fn against_receipts(scenario: &str, flags: &str, switches: &str) -> (Ended, Traces) {
    let server = TimedServer::start(&format!("http receipts {switches}"));
    let ended =
        run_scenario(tempfile::tempdir().unwrap().path(), scenario, &format!("{flags} --url {}", server.url));
    (ended, server.stop())
}

#[test]
fn a_flow_runs_on_every_transport_and_era() {
    let flow = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/flow.yaml");
    let failures = failures_in_parallel(everywhere(), |(transport, revision)| {
        let flags = format!("--scenario {flow} --rate 30 --duration 0.2 --threads 2 --revision {revision}");
        let ended = against_reference(&bench(&flags), transport, &[]);
        let sessions = if (transport, revision) == ("http", "2026-07-28") { 0 } else { 6 };
        let report = ended.json();
        let is_right = outline(&ended) == json!([0, 12 + sessions, {}, []])
            && visits(&report) == [6, 6, 0]
            && report["flows"]["sessions_closed"] == sessions;
        (!is_right).then(|| format!("{transport} {revision}: {} {}", outline(&ended), report["flows"]))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

/// Passes each connection on to `address`, and counts them. Returns its own address.
fn counting_relay(address: String, count: Arc<AtomicU64>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = listener.local_addr().unwrap();
    thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            count.fetch_add(1, Ordering::Relaxed);
            let server = TcpStream::connect(&address).unwrap();
            let back = (server.try_clone().unwrap(), client.try_clone().unwrap());
            for (mut from, mut to) in [(client, server), back] {
                to.set_nodelay(true).unwrap();
                thread::spawn(move || {
                    let _ = io::copy(&mut from, &mut to);
                    let _ = to.shutdown(Shutdown::Write);
                });
            }
        }
    });
    own
}

#[test]
fn a_visit_on_sse_dials_only_for_its_stream() {
    let (server, dialled) = (Listening::start("sse", &[]), Arc::new(AtomicU64::new(0)));
    let address = url::Url::parse(&server.url).unwrap().authority().to_owned();
    let relay = counting_relay(address, dialled.clone());
    let flow = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/flow.yaml");
    let flags = format!("--scenario {flow} --rate 100 --duration 2 --concurrency 1 --url http://{relay}/sse");
    assert_eq!(visits(&execute(&bench(&flags)).json()), [200, 200, 0]);
    // Finding out about the server, and how long it keeps a connection, takes about 70 more.
    assert!((201..400).contains(&dialled.load(Ordering::Relaxed)), "{dialled:?}");
}

#[test]
fn the_counts_of_visits_steps_and_sessions_are_those_of_the_server() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = TimedServer::start("http receipts events");
    let run =
        |flags: &str| run_scenario(folder.path(), RECEIPTS, &format!("{flags} --url {}", server.url)).json();
    // A single visit shows how many sessions are opened before the load.
    let (single, many) = (run("--rate 1 --duration 0.1"), run("--concurrency 7 --duration 0.3 --threads 2"));
    let [started, completed, failed] = visits(&many);
    assert_eq!((visits(&single), completed, failed), ([1, 1, 0], started, 0));
    assert_eq!(json!([many["requests"], many["flows"]["sessions_closed"]]), json!([started * 3, started]));

    let last = execute(&["call", "--tool", "work", "--url", &server.url]).stdout;
    assert!(last.contains(&format!(r#""receipt": {}"#, (started + 1) * 2 + 1)), "{last}");
    server.await_sessions(started as usize);
    assert_eq!(server.stop().sessions_left, [""; 0]);
}

#[test]
fn each_visit_has_a_session_of_its_own() {
    let opened = |flags| against_receipts(RECEIPTS, flags, "").1.sessions_opened;
    assert_eq!(opened(TWENTY) - opened("--rate 1 --duration 0.1"), 19);
}

#[test]
fn a_wrong_answer_or_an_empty_capture_fails_its_visit_and_closes_its_session() {
    let one_by_one = format!("{TWENTY} --concurrency 1");
    let (ended, traces) = against_receipts(RECEIPTS, &one_by_one, "mix-up=10");
    assert_eq!(outline(&ended), json!([1, 60, {"wrong_answer": 4}, ["must threshold/right-answers"]]));
    assert_eq!((visits(&ended.json()), traces.sessions_left), ([20, 16, 4], vec![]));

    let (ended, traces) = against_receipts(&RECEIPTS.replace("Content.receipt", "Content.id"), TWENTY, "");
    assert_eq!((ended.code, &ended.json()["errors_by_kind"]), (1, &json!({"missing_capture": 20})));
    assert_eq!((visits(&ended.json()), traces.sessions_left), ([20, 0, 20], vec![]));
}

#[test]
fn a_visit_goes_on_in_a_new_session_when_its_own_has_expired() {
    let (ended, traces) = against_receipts(RECEIPTS, &format!("{TWENTY} --concurrency 1"), "expire=15");
    let report = ended.json();
    assert_eq!((ended.code, visits(&report), traces.sessions_left), (0, [20, 20, 0], vec![]));
    assert_eq!(report["reopened_sessions"], 2);
}

#[test]
fn weights_and_varied_values_reach_the_server_through_one_shared_process() {
    let folder = tempfile::tempdir().unwrap();
    let scenario = "flows:\n\
        - { weight: 3, vary: { size: [1, 2] }, steps: [{ tool: work, args: { size: '${size}' } }] }\n\
        - { steps: [{ method: ping }] }";
    let report =
        run_scenario(folder.path(), scenario, &format!("{HUNDRED} --sessions 1 -- {} log", *TIMED)).json();
    let calls = logged_calls(folder.path());
    assert_eq!(
        (visits(&report), &report["flows"]["by_flow"][0]["visits"]["requests"]),
        ([100, 100, 0], &json!(calls.len()))
    );
    assert!((73..=77).contains(&calls.len()));
    assert_eq!(calls.iter().filter(|call| call["params"]["arguments"]["size"] == 2).count(), calls.len() / 2);
}

#[test]
fn a_step_after_a_long_pause_still_has_the_throughput_of_its_visits() {
    let scenario = "flows: [{ steps: [{ think: 1s }, { name: late, tool: work }] }]";
    let report = against_receipts(scenario, TWENTY, "").0.json();
    assert!(number(&report["by_request"][1]["throughput_rps"]) > 0.0, "{}", report["by_request"]);
}

#[test]
fn a_mistake_in_a_flow_is_exit_2_with_its_line() {
    let mistakes = vec![
        ("{ tool: work, args: { id: '${id}' } }", "no earlier step captures it"),
        ("{ tool: work, captur: { id: result.id } }", "captur"),
        ("{ tool: work, capture: { id: structuredContent.id } }", "no path in a response"),
        ("{ tool: work, expect: { content: [] } }", "begins with `result` or `error`"),
        ("{ tool: work, expect: { result: <no_such> } }", "no_such"),
        ("{ think: soon }", "`think`"),
        ("{ think: 200 }", "as in 200ms"),
        ("{ think: 1s, tool: work }", "a step of its own"),
        ("{ method: initialize }", "initialize"),
        ("{ args: {} }", "either `tool` or `method`"),
    ];
    let failures = failures_in_parallel(mistakes, |(step, cause)| {
        let scenario = format!("flows:\n  - steps:\n      - tool: work\n      - {step}\n");
        let ended = run_scenario(tempfile::tempdir().unwrap().path(), &scenario, "-- no-such-program");
        let is_right =
            ended.code == 2 && ended.stderr.contains("load.yaml:4") && ended.stderr.contains(cause);
        (!is_right).then(|| format!("{step}: {}", ended.stderr))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn a_recording_is_a_flow_whose_tools_need_the_usual_permission() {
    let folder = tempfile::tempdir().unwrap();
    let recording = "title: Quotes a receipt\nsteps:\n\
        - { as: first, request: { method: tools/call, params: { name: work, arguments: { given: 5 } } } }\n\
        - expect: { result: {} }\n\
        - request: { method: tools/call, params: { name: work, arguments: { given: '${first.result.structuredContent.receipt}' } } }\n\
        - expect: { result: {} }\n";
    let run = |flags: &str| {
        let flags = format!("{TWENTY} --sessions 1 {flags} -- {} receipts log", *TIMED);
        run_scenario(folder.path(), recording, &flags)
    };
    let refused = run("");
    assert!(
        refused.code != 0 && refused.stdout.contains("--allow-tool"),
        "{}{}",
        refused.stdout,
        refused.stderr
    );
    assert!(!folder.path().join("calls").exists());

    assert_eq!(visits(&run("--allow-tool work").json()), [20, 20, 0]);
    let given: BTreeSet<_> =
        logged_calls(folder.path()).iter().map(|it| it["params"]["arguments"].to_string()).collect();
    assert!(given.len() >= 20, "{given:?}");
}

#[test]
fn shards_of_a_flow_merge_and_a_search_counts_visits() {
    let (server, folder) = (TimedServer::start("http receipts"), tempfile::tempdir().unwrap());
    let run = |flags: &str| run_scenario(folder.path(), RECEIPTS, &format!("{flags} --url {}", server.url));
    let shards = ["1", "2"].map(|shard| {
        let file = folder.path().join(shard);
        fs::write(&file, run(&format!("{TWENTY} --shard {shard}/2")).stdout).unwrap();
        file.display().to_string()
    });
    let merged =
        execute(&["report", "merge", "--json", "--threshold", "quote.errors>0", &shards[0], &shards[1]]);
    assert_eq!(
        (visits(&merged.json()), merged.findings()),
        ([20, 20, 0], vec!["must threshold/errors".to_owned()])
    );

    let report = run("--search --rate 10 --duration 0.2 --threshold quote.p50<1us").json();
    assert_eq!(
        json!([report["search"]["steps"][0]["rate"], report["search"]["highest_rate"]]),
        json!([10.0, null])
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn an_interruption_closes_the_sessions_of_users_who_are_thinking() {
    let (mut server, scenario) = (TimedServer::start("http"), tempfile::NamedTempFile::new().unwrap());
    fs::write(&scenario, "flows: [{ steps: [{ tool: work }, { think: 10m }] }]").unwrap();
    let mut command = mcp_conform();
    command
        .args(bench("--concurrency 50 --duration 600 --url"))
        .args([&server.url, "--scenario"])
        .arg(scenario.path());
    let run = command.stdout(Stdio::piped()).spawn().unwrap();
    server.await_sessions(50);
    assert_eq!((interrupt(run).code, server.stop().sessions_left), (130, vec![]));
}

#[test]
fn an_example_of_an_error_shows_no_secret_and_no_data_beside_the_fault() {
    let flows = [
        "{ tool: work, expect: { result: { structuredContent: { access_token: x } } } }",
        "{ tool: work, capture: { t: result.structuredContent.access_token } }, { method: ping, expect: { result: '${t}' } }",
        "{ tool: work, args: { given: 424242 }, capture: { id: result.id } }",
    ];
    let failures = failures_in_parallel(flows.into(), |steps| {
        let ended = against_receipts(&format!("flows: [{{ steps: [{steps}] }}]"), TWENTY, "").0;
        let examples = ended.json()["error_examples"].to_string();
        let is_shown = ended.stdout.contains("tok9f8e") || examples.contains("424242");
        (is_shown || ended.code != 1).then_some(examples)
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn a_wrong_answer_in_the_warm_up_fails_the_run() {
    let (server, scenario) =
        (TimedServer::start("http receipts mix-up=1"), tempfile::NamedTempFile::new().unwrap());
    let only_the_first = "stages: [{ duration: 1s, rate: { from: 1, to: 0 } }]\nwarmup: 1s\n";
    fs::write(&scenario, format!("{only_the_first}{RECEIPTS}")).unwrap();
    let ended =
        execute(&["bench", "--json", "--url", &server.url, "--scenario", scenario.path().to_str().unwrap()]);
    assert_eq!(
        (visits(&ended.json()), &ended.json()["errors_by_kind"]),
        ([2, 0, 2], &json!({"wrong_answer": 2}))
    );
}

#[test]
fn a_process_that_dies_fails_the_run_and_every_visit_that_fell_due_is_counted() {
    let scenario = "flows: [{ steps: [{ tool: work }] }, { steps: [{ tool: work }, { tool: work }] }]";
    let failures = failures_in_parallel(vec!["--sessions 1", ""], |shared| {
        let flags =
            format!("--rate 10 --duration 1 --threshold errors<100 {shared} -- {} die-after=1", *TIMED);
        let ended = run_scenario(tempfile::tempdir().unwrap().path(), scenario, &flags);
        let is_right =
            ended.findings() == ["must jsonrpc/request-answered"] && visits(&ended.json())[0] == 10;
        (!is_right).then(|| format!("{shared}: {} {:?}", outline(&ended), visits(&ended.json())))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn the_values_of_a_flow_and_of_its_step_come_in_every_combination() {
    let folder = tempfile::tempdir().unwrap();
    let scenario = "flows: [{ vary: { u: [a, b] }, steps: [{ tool: work, args: { t: '${u}${w}' }, vary: { w: [x, y] } }] }]";
    run_scenario(folder.path(), scenario, &format!("{TWENTY} --sessions 1 -- {} log", *TIMED));
    let sent: BTreeSet<_> =
        logged_calls(folder.path()).iter().map(|it| it["params"]["arguments"].to_string()).collect();
    assert_eq!(sent.len(), 4);
}

#[test]
fn a_delete_that_fails_draws_a_warning() {
    let report = against_receipts(RECEIPTS, TWENTY, "fail-delete").0.json();
    assert!(report["flows"]["sessions_closed"] == 0 && report["notes"].to_string().contains("status 500"));
}

#[test]
fn a_visit_that_hangs_from_the_warm_up_on_fails_the_run() {
    let scenario = tempfile::NamedTempFile::new().unwrap();
    fs::write(&scenario, "flows: [{ steps: [{ tool: work }] }]").unwrap();
    let flags = words("bench --json --concurrency 2 --warmup 0.3 --duration 0.2 --timeout 1s --scenario");
    let ended =
        execute(&[flags, vec![scenario.path().to_str().unwrap(), "--", *TIMED, "hang-after=0"]].concat());
    assert_eq!((ended.code, visits(&ended.json())), (1, [2, 0, 2]));
}
