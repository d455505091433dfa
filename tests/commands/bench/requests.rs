//! Loads of single requests.

use super::*;

/// The command under a hard limit on open files.
fn with_open_files(limit: u32, args: &[&str]) -> Ended {
    let script = format!(r#"ulimit -n {limit} && exec "$0" "$@""#);
    Command::new("sh").args(["-c", &script, BINARY]).args(args).output().unwrap().into()
}

#[track_caller]
fn assert_outlines(flags: &str, cases: Vec<(&str, Value)>) {
    let failures = failures_in_parallel(cases, |(behaviour, expected)| {
        let found = outline(&against_timed(flags, behaviour));
        (found != expected).then(|| format!("{behaviour}: {found}"))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn every_transport_and_era_bears_a_load_with_progress_sessions_and_threads() {
    let failures = failures_in_parallel(everywhere(), |(transport, revision)| {
        let flags = format!(
            "--tool count_slowly --rate 60 --duration 0.2 --sessions 3 --threads 2 --revision {revision}"
        );
        let ended = against_reference(&bench(&flags), transport, &[]);
        let report = ended.json();
        let is_right = outline(&ended) == json!([0, 12, {}, []])
            && number(&report["latency_ms"]["p50"]) >= 400.0
            && number(&report["first_progress_ms"]["p50"]) < number(&report["latency_ms"]["p50"])
            && number(&report["judged_exchanges"]) >= 1.0
            && report[if transport == "stdio" { "cold_start_ms" } else { "handshake_ms" }].is_number();
        (!is_right).then(|| format!("{transport} {revision}: {}", ended.stdout))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn without_flags_it_says_what_it_chose_and_writes_every_format() {
    let out = tempfile::tempdir().unwrap();
    let ended = execute(
        &[words("bench --demo --warmup 0 --duration 0.5 --out"), vec![out.path().to_str().unwrap()]].concat(),
    );
    assert_eq!(ended.code, 0, "{}", ended.stdout);
    assert!(ended.stdout.contains("so `server/discover` was sent") && ended.stdout.contains("p99.9"));
    assert!(fs::read_to_string(out.path().join("report.html")).unwrap().contains("Latency distribution"));
    let report: Value = serde_json::from_slice(&fs::read(out.path().join("report.json")).unwrap()).unwrap();
    let schema = serde_json::from_str(include_str!("../../../schemas/report.schema.json")).unwrap();
    assert!(jsonschema::is_valid(&schema, &report));
}

#[test]
fn lawful_oddities_are_no_errors() {
    let odd = ["chatty shuffle", "serial", "http pretty shuffle", "http close", "http events pretty chatty"];
    assert_outlines(HUNDRED, odd.map(|behaviour| (behaviour, json!([0, 100, {}, []]))).into());
}

#[test]
fn one_failure_in_ten_is_counted_by_its_kind_and_fails_the_gate() {
    let too_many = ["must threshold/few-errors"];
    let cases = vec![
        ("fail=100", json!([0, 100, {"is_error": 1}, []])),
        ("fail=10", json!([1, 100, {"is_error": 10}, too_many])),
        ("error=10", json!([1, 100, {"jsonrpc_error": 10}, too_many])),
        ("http events fail=10", json!([1, 100, {"is_error": 10}, too_many])),
        ("http refuse=10", json!([1, 100, {"http_status": 10}, too_many])),
        ("http events drop=10", json!([1, 100, {"disconnect": 10}, ["must threshold/all-answered"]])),
        (
            "http wrong-id=10",
            json!([1, 100, {"malformed": 10}, ["must jsonrpc/response-id-echoed", "must threshold/all-answered"]]),
        ),
        ("fail=1", json!([1, 100, {"is_error": 100}, ["must threshold/some-success"]])),
    ];
    assert_outlines(HUNDRED, cases);
}

#[test]
fn a_reply_that_never_comes_stays_in_the_figures() {
    let lost = ["must jsonrpc/request-answered"];
    let cases = vec![
        ("drop=10", json!([0, 100, {"timeout": 10}, []])),
        ("http drop=10", json!([0, 100, {"timeout": 10}, []])),
        ("wrong-id=10", json!([1, 100, {"malformed": 10}, lost])),
        ("hang-after=90", json!([1, 100, {"timeout": 10}, lost])),
        ("http hang-after=90", json!([1, 100, {"timeout": 10}, lost])),
    ];
    assert_outlines(&format!("{HUNDRED} --timeout 4 --threshold error_rate<20%"), cases);
}

#[test]
fn a_death_fails_the_gate_and_is_reported() {
    for (behaviour, cause) in
        [("serial die-after=50", "exited with status 7"), ("http die-after=50", "stopped taking connections")]
    {
        let ended = against_timed("--rate 100 --duration 600 --threshold error_rate<=100%", behaviour);
        let report = ended.json();
        assert_eq!((ended.code, &report["requests"]), (1, &json!(60_000)));
        assert!(number(&report["errors_by_kind"]["disconnect"]) >= 59_950.0);
        assert!(text(&report["findings"][0]["message"]).contains(cause), "{}", ended.stdout);
    }
}

#[test]
fn a_threshold_gates_and_a_search_that_keeps_none_fails() {
    let ended = against_timed(&format!("{HUNDRED} --threshold p50<20ms,p50>19ms,errors<=0"), "delay=20");
    assert_eq!(outline(&ended), json!([1, 100, {}, ["must threshold/p50"]]));

    let ended = against_timed("--search --rate 4 --duration 0.1 --threshold p50<20ms", "delay=20");
    let search = &ended.json()["search"];
    assert_eq!(
        (ended.code, &search["highest_rate"], &search["steps"][2]["rate"]),
        (1, &Value::Null, &json!(1.0))
    );
}

#[test]
fn the_judge_sees_a_fault_that_classing_cannot() {
    let command = bench("--tool add --revision 2025-11-25 --rate 50 --duration 0.2");
    let ended = against_reference(&command, "stdio", &["--fault", "structured-breaks-schema"]);
    assert_eq!(outline(&ended), json!([1, 10, {}, ["must tools/structured-matches-output-schema"]]));
}

#[test]
fn a_mistake_is_exit_2_before_any_server_starts() {
    for flags in [
        "--rate 0",
        "--rate -5",
        "--rate nan",
        "--concurrency 0",
        "--duration 0",
        "--threshold p99<50",
        "--threshold p9x<50ms",
        "--tool a --args [1]",
        "--args {}",
        "--method initialize",
        "--shard 3/2",
        "--sessions 4 --concurrency 2",
        "--search",
        "--scenario no-such.yaml",
    ] {
        let ended = execute(&[bench(flags), words("-- no-such-program")].concat());
        assert_eq!((ended.code, ended.stdout.as_str()), (2, ""), "{flags}");
    }
}

#[test]
fn a_server_that_does_not_start_or_lacks_the_tool_is_untestable() {
    assert_eq!(outline(&execute(&bench("-- no-such-program"))), json!([3, 0, {}, []]));
    let mistyped = execute(&[bench("--tool wrok --"), vec![*TIMED]].concat());
    assert_eq!(mistyped.code, 3);
    assert!(text(&mistyped.json()["problem"]["next_step"]).contains("work"));
}

#[test]
fn a_scenario_sends_its_mix_with_varying_arguments_in_stages() {
    let folder = tempfile::tempdir().unwrap();
    let (scenario, log) = (folder.path().join("mix.yaml"), folder.path().join("calls"));
    let mix = "stages: [{ duration: 100ms, rate: 400 }, { duration: 100ms, rate: 600 }]\nsessions: 2\nrequests:\n\
               - { tool: work, weight: 3, args: { size: '${size}', key: 'k${unique}' }, vary: { size: [1, 2] } }\n\
               - { method: ping }\n";
    fs::write(&scenario, mix).unwrap();
    let output = mcp_conform()
        .args(bench("--scenario"))
        .arg(scenario)
        .args(["--", *TIMED, "log"])
        .env("CALL_LOG", &log)
        .output();
    let report = Ended::from(output.unwrap()).json();
    assert_eq!(
        json!([report["errors"], report["by_stage"][0]["requests"], report["by_stage"][1]["requests"]]),
        json!([0, 40, 60])
    );

    let calls = logged_calls(folder.path());
    let distinct = |name: &str| {
        BTreeSet::from_iter(calls.iter().map(|call| call["params"]["arguments"][name].to_string())).len()
    };
    assert_eq!(report["by_request"][0]["requests"], calls.len());
    assert!((73..=77).contains(&calls.len()));
    assert_eq!((distinct("size"), distinct("key")), (2, calls.len()));
}

#[test]
fn two_shards_merge_into_the_whole_load() {
    let (server, folder) = (TimedServer::start("http fail=10"), tempfile::tempdir().unwrap());
    let shards = ["0", "1"].map(|shard| {
        let flags =
            format!("{HUNDRED} --tool work --url {} --shard {shard}/2 --threshold errors<=10", server.url);
        let report = fs::File::create(folder.path().join(shard)).unwrap();
        Running(mcp_conform().args(bench(&flags)).stdout(report).spawn().unwrap())
    });
    for mut shard in shards {
        assert!(shard.0.wait().unwrap().success());
    }
    let merge = |files: &str| {
        Ended::from(
            mcp_conform()
                .args(words("report merge --json"))
                .args(words(files))
                .current_dir(&folder)
                .output()
                .unwrap(),
        )
    };
    assert_eq!(outline(&merge("0 1")), json!([0, 100, {"is_error": 10}, []]));
    assert_eq!(merge("0 1 --threshold errors<10").findings(), ["must threshold/errors"]);
    assert_eq!((merge("0").code, merge("0 0").code), (3, 2));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn an_interruption_reports_what_was_measured() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("calls");
    let mut command = Command::new(BINARY);
    command
        .args(bench("--tool work --duration 600 --"))
        .args([*TIMED, "log", "delay=5"])
        .env("CALL_LOG", &log);
    let mut run = command.env_remove("GITHUB_ACTIONS").stdout(Stdio::piped()).spawn().unwrap();
    while fs::read_to_string(&log).unwrap_or_default().lines().count() < 5
        && run.try_wait().unwrap().is_none()
    {
        std::thread::sleep(Duration::from_millis(20));
    }
    let ended = interrupt(run);
    let report = ended.json();
    assert_eq!((ended.code, &report["interrupted"]), (130, &json!(true)));
    assert!(number(&report["requests"]) >= 4.0 && number(&report["measured_s"]) < 600.0);
}

#[test]
fn a_rare_kind_of_request_that_always_fails_is_named() {
    let scenario = tempfile::NamedTempFile::new().unwrap();
    fs::write(&scenario, "requests: [{ tool: work, weight: 199 }, { method: prompts/list }]").unwrap();
    let flags = format!(
        "--rate 2000 --duration 0.2 --sessions 2 --threads 2 --scenario {}",
        scenario.path().display()
    );
    let ended = execute(&[bench(&flags), vec!["--", *TIMED, "serial"]].concat());
    assert_eq!(outline(&ended), json!([1, 400, {"jsonrpc_error": 2}, ["must threshold/few-errors"]]));
    assert_eq!(ended.json()["findings"][0]["subject"], "prompts/list");
}

#[test]
fn quick_refusals_do_not_keep_a_latency_threshold() {
    let flags = format!("{HUNDRED} --threshold p10<50ms,error_rate<60%");
    let ended = against_timed(&flags, "http refuse=2 delay=50");
    assert_eq!(outline(&ended), json!([1, 100, {"http_status": 50}, ["must threshold/p10"]]));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn running_out_of_files_is_never_the_servers_fault() {
    let server = TimedServer::start("http delay=1000");
    let over_http = |flags: &str| format!("bench --tool work --warmup 0 --url {} {flags}", server.url);
    let commands = vec![
        over_http("--concurrency 200"),
        over_http("--rate 1000 --sessions 2 --threads 2 --threshold p99<10s"),
        over_http("--search --rate 1000 --threshold p99<10s"),
        over_http("--sessions 100"),
        format!("bench --sessions 100 -- {}", *TIMED),
        format!("run --jobs 100 --case lifecycle/* --case jsonrpc/* --revision all -- {BINARY} serve"),
    ];
    let failures = failures_in_parallel(commands, |command| {
        let (mode, flags) = command.split_once(' ').unwrap();
        let ended = with_open_files(
            if mode == "run" { 32 } else { 64 },
            &[vec![mode, "--json"], words(flags)].concat(),
        );
        let is_ours = ended.json()["problem"]["message"].to_string().contains("ran out of open files");
        (ended.code != 3 || !is_ours || !ended.findings().is_empty())
            .then(|| format!("{command}: {}", ended.stdout))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn a_reply_that_we_do_not_read_is_never_the_servers_fault() {
    let unread = ["bulky", "http bulky", "http events bulky", "http events polled drop=1"];
    assert_outlines(
        &format!("{HUNDRED} --max-message 50000 --threshold p99<10s"),
        unread.map(|behaviour| (behaviour, json!([3, 0, {}, []]))).into(),
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn an_interruption_leaves_no_session_open_even_one_that_is_opening() {
    let modes = vec![("bench --sessions 50", 10), ("run", 3), ("fuzz", 3)];
    let failures = failures_in_parallel(modes, |(mode, sessions)| {
        let mut server = TimedServer::start("http open-delay=200");
        let mut command = mcp_conform();
        command.args(words(mode)).args(["--url", &server.url]).stdout(Stdio::piped()).stderr(Stdio::null());
        let run = command.spawn().unwrap();
        server.await_sessions(sessions);
        let (code, traces) = (interrupt(run).code, server.stop());
        (code != 130 || !traces.sessions_left.is_empty()).then(|| format!("{mode}: exit {code}, {traces:?}"))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn shards_that_the_first_release_stored_still_render_compare_and_merge() {
    let stored = |shard| format!("{}/tests/formats/bench-v1-shard-{shard}.json", env!("CARGO_MANIFEST_DIR"));
    let (first, second) = (stored(1), stored(2));
    assert!(execute(&["report", &first]).stdout.contains("tools/call work"));
    assert!(execute(&["report", "diff", &first, &second]).stdout.contains("throughput"));
    let merged = execute(&["report", "merge", "--json", &first, &second]);
    assert_eq!(outline(&merged), json!([0, 100, {"is_error": 10}, []]));
    assert!(number(&merged.json()["latency_ms"]["p50"]) >= 20.0);
}

#[test]
fn a_baseline_excuses_a_miss_until_it_is_much_worse() {
    let folder = tempfile::tempdir().unwrap();
    for (index, threshold) in ["", "--threshold error_rate<5%", "--threshold errors<5"].iter().enumerate() {
        let flags = format!("{HUNDRED} {threshold} --baseline {}/{index}.toml", folder.path().display());
        let known = against_timed(&format!("{flags} --update-baseline"), "fail=10").code;
        let later = ["fail=8", "fail=2"].map(|behaviour| against_timed(&flags, behaviour).code);
        assert_eq!((known, later), (0, [0, 1]), "{threshold}");
    }
}

#[test]
fn a_tool_that_outlasts_the_timeout_is_no_lost_server() {
    let ended = against_timed("--concurrency 30 --duration 0.1 --timeout 2", "delay=60000");
    assert_eq!(outline(&ended), json!([1, 30, {"timeout": 30}, ["must threshold/some-success"]]));
    assert!(text(&ended.json()["findings"][0]["fix"]).contains("raise --timeout"));
}

#[test]
fn a_ramp_sends_the_area_under_it() {
    let folder = tempfile::tempdir().unwrap();
    let scenario = "requests: [{ tool: work }]\nstages:\n\
                    - { duration: 200ms, rate: { from: 0, to: 400 } }\n- { duration: 200ms, rate: { from: 400, to: 200 } }";
    let report = run_scenario(folder.path(), scenario, &format!("-- {}", *TIMED)).json();
    assert_eq!([&report["by_stage"][0]["requests"], &report["by_stage"][1]["requests"]], [40, 60]);
}

#[test]
fn an_expired_session_is_reopened_and_counted() {
    let ended = against_timed("--rate 100 --duration 0.2 --concurrency 1", "http expire=8");
    assert_eq!((outline(&ended), &ended.json()["reopened_sessions"]), (json!([0, 20, {}, []]), &json!(2)));
}

#[test]
fn a_call_that_times_out_is_cancelled() {
    let scenarios = vec!["requests: [{ tool: work }]", "flows: [{ steps: [{ tool: work }] }]"];
    let failures = failures_in_parallel(scenarios, |scenario| {
        let folder = tempfile::tempdir().unwrap();
        let flags = format!(
            "--rate 50 --duration 0.2 --timeout 2 --sessions 1 -- {} log log-cancellations drop=5",
            *TIMED
        );
        let errors = run_scenario(folder.path(), scenario, &flags).json()["errors_by_kind"].clone();
        let (calls, cancellations): (Vec<Value>, Vec<Value>) =
            logged_calls(folder.path()).into_iter().partition(|message| message["method"] == "tools/call");
        let cancelled: BTreeSet<_> =
            cancellations.iter().map(|it| it["params"]["requestId"].to_string()).collect();
        let dropped: BTreeSet<_> = [4, 9].map(|index| calls[index]["id"].to_string()).into();
        (errors != json!({"timeout": 2}) || cancelled != dropped)
            .then(|| format!("{scenario}: {errors} {cancelled:?}"))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn a_tool_that_asks_for_input_gets_the_answers() {
    let call = "{ tool: ask_form, args: { topic: tea } }";
    let loads = [format!("requests: [{call}]"), format!("flows: [{{ steps: [{call}] }}]")];
    let cases = loads.iter().flat_map(|load| everywhere().into_iter().map(move |target| (load, target)));
    let failures = failures_in_parallel(cases.collect(), |(load, (transport, revision))| {
        let scenario = tempfile::NamedTempFile::new().unwrap();
        fs::write(&scenario, format!("{load}\nanswers: {{ elicitation/create: {{ action: decline }} }}"))
            .unwrap();
        let flags = format!(
            "--rate 20 --duration 0.2 --revision {revision} --scenario {}",
            scenario.path().display()
        );
        let ended = against_reference(&bench(&flags), transport, &[]);
        (ended.code != 0 || ended.json()["errors"] != 0)
            .then(|| format!("{load} {transport} {revision}: {}", outline(&ended)))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn a_task_is_followed_to_its_end_and_counts_as_its_outcome() {
    for revision in ["2025-11-25", "2026-07-28"] {
        for (tool, code) in [("job_counts", 0), ("job_fails", 1)] {
            let flags = format!("--tool {tool} --rate 20 --duration 0.2 --revision {revision}");
            let ended = against_reference(&bench(&flags), "stdio", &["--quirk=tasks"]);
            assert_eq!(ended.code, code, "{}", ended.stdout);
        }
    }
}
