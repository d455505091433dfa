//! `mcp-conform client`, against the reference client and against drivers that misbehave.

mod common;

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::Stdio,
    thread,
};

use common::{BINARY, Ended, execute, failures_in_parallel, mcp_conform, text};
use serde_json::Value;

const FAULTS: &str = include_str!("../fixtures/client/faults.tsv");
/// These show as a wait that runs out.
const WAITED_FOR: [&str; 5] = [
    "json-schema/bounded-validation",
    "timeouts/requests-time-out",
    "lifecycle/handshake-failure-handled",
    "batch/accepted",
    "batch/response-per-request",
];

fn against(flags: &[&str], driver: &[&str]) -> Ended {
    execute(&[&["client", "--json", "--no-settings"], flags, &["--"], driver].concat())
}

fn against_reference(flags: &[&str], switches: &[&str]) -> Ended {
    against(flags, &[&[BINARY, "reference-client"], switches].concat())
}

/// A driver in `sh`. `$0` is the binary, and `$1` the server's address.
fn against_script(flags: &[&str], script: &str) -> Ended {
    against(flags, &["sh", "-c", script, BINARY])
}

fn ids<'a>(report: &'a Value, list: &str, status: &str) -> BTreeSet<&'a str> {
    let rows = report[list].as_array().unwrap().iter();
    rows.filter(|row| row["status"] == status).map(|row| text(&row["id"])).collect()
}

fn fault_rows() -> impl Iterator<Item = [&'static str; 6]> {
    FAULTS.lines().skip(1).map(|row| row.split('\t').collect::<Vec<_>>().try_into().unwrap())
}

/// A further way to break a rule is named `RULE:WAY`.
fn requirement_of(fault: &str) -> &str {
    fault.split(':').next().unwrap()
}

#[test]
fn each_planted_fault_draws_its_finding_and_no_other() {
    let wrong =
        failures_in_parallel(fault_rows().collect(), |[fault, scenario, transport, revision, also, _]| {
            let id = requirement_of(fault);
            let timeout = if WAITED_FOR.contains(&id) { "4s" } else { "30s" };
            let flags = [
                "--scenario",
                scenario,
                "--transport",
                transport,
                "--revision",
                revision,
                "--timeout",
                timeout,
            ];
            let report = against_reference(&flags, &["--fault", fault]).json();
            let found =
                report["findings"].as_array().unwrap().iter().map(|finding| text(&finding["requirement"]));
            let found: BTreeSet<_> = found.filter(|found| *found != also).collect();
            (found != BTreeSet::from([id])).then(|| format!("{fault}: {found:?}"))
        });
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_check_of_a_client_has_a_planted_fault() {
    let listed = execute(&["list", "requirements", "--json"]).json();
    let rules = listed["requirements"].as_array().unwrap().iter();
    let checked =
        rules.filter(|rule| rule["sides"]["client"]["status"] == "checked").map(|rule| text(&rule["id"]));
    let (checked, planted): (BTreeSet<_>, BTreeSet<_>) =
        (checked.collect(), fault_rows().map(|row| requirement_of(row[0])).collect());
    assert_eq!(checked.symmetric_difference(&planted).collect::<Vec<_>>(), [&""; 0]);
}

#[test]
fn the_clean_client_passes_every_scenario() {
    let mut passed = BTreeSet::new();
    for (transport, revisions) in
        [("http", "2025-03-26,2025-11-25,2026-07-28"), ("stdio", "all"), ("sse", "2024-11-05")]
    {
        let flags = ["--transport", transport, "--revision", revisions, "--timeout", "30s", "--jobs", "8"];
        let ended = against_reference(&flags, &[]);
        assert_eq!((ended.code, ended.findings()), (0, vec![]), "{transport}");
        passed.extend(ids(&ended.json(), "cases", "pass").into_iter().map(str::to_owned));
    }
    let listed = execute(&["list", "scenarios", "--json"]).json();
    let unpassed = listed["scenarios"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| text(&row["id"]))
        .filter(|id| !passed.contains(*id));
    // These are for a client that offers an old version, and for one with fewer tasks.
    assert_eq!(unpassed.collect::<Vec<_>>(), ["lifecycle/newer-version", "tasks/undeclared"]);
}

#[test]
fn a_client_that_takes_no_callback_has_neither_refused_nor_failed_one() {
    let ended = against_reference(&["--scenario", "auth/iss-*"], &["--no-callback"]);
    let report = ended.json();
    assert_eq!((ended.code, ended.findings()), (3, vec![]));
    assert!(!ids(&report, "requirements", "pass").iter().any(|id| id.starts_with("auth/iss-")));
}

#[test]
fn no_token_code_or_secret_reaches_an_output() {
    let out = tempfile::tempdir().unwrap();
    let (folder, trace) = (out.path().to_str().unwrap(), out.path().join("trace.jsonl"));
    let scenarios = "auth/{refresh,pre-registration,client-credentials-*,enterprise-*,wif-*,dpop}";
    let flags =
        ["--scenario", scenarios, "--show-values", "--out", folder, "--trace", trace.to_str().unwrap()];
    let ended = against_reference(&flags, &["--fault", "auth/no-token-in-query"]);
    assert_eq!(ended.findings(), ["must auth/no-token-in-query"]);
    let files =
        std::fs::read_dir(&out).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    let outputs: Vec<_> = files.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    assert!(outputs.iter().any(|output| output.contains("grant_type=refresh_token")));
    // Our own secrets, a JWT, a private key, and the given client's id and secret in Base64.
    for secret in ["mcpconform_", "eyJ0eXAi", "eyJhbGci", "PRIVATE KEY", "Y29uZm9ybWFuY2U"] {
        let leak = outputs
            .iter()
            .chain([&ended.stdout, &ended.stderr])
            .flat_map(|it| it.lines())
            .find(|it| it.contains(secret));
        assert_eq!(leak, None);
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_client_without_authorization_neither_fails_it_nor_passes_its_refusals() {
    let script = r#"MCP_CONFORMANCE_SCENARIO=tools_call exec "$0" reference-client --simple "$1""#;
    let ended = against_script(&["--scenario", "{tools_call,auth/*}", "--revision", "2026-07-28"], script);
    let report = ended.json();
    assert_eq!((ended.code, ids(&report, "cases", "pass")), (0, BTreeSet::from(["tools_call"])));
    assert!(!ids(&report, "requirements", "pass").iter().any(|id| id.starts_with("auth/")));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_client_that_waits_for_another_callback_has_refused_the_first() {
    let script = r#""$0" reference-client "$1"; sleep 600"#;
    let flags = ["--scenario", "auth/state-mismatch", "--revision", "2026-07-28", "--timeout", "3s"];
    let report = against_script(&flags, script).json();
    assert_eq!(ids(&report, "cases", "pass"), BTreeSet::from(["auth/state-mismatch"]));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_driver_that_ignores_the_scenario_draws_no_false_alarm() {
    for (transport, era) in [("http", "2025-11-25"), ("http", "2026-07-28"), ("stdio", "2026-07-28")] {
        let script = format!(
            r#"MCP_CONFORMANCE_PROTOCOL_VERSION={era} exec "$0" reference-client --simple --capabilities {{}} "$1""#
        );
        let ended = against_script(&["--transport", transport, "--timeout", "30s", "--jobs", "8"], &script);
        assert_eq!((ended.code, ended.findings()), (0, vec![]), "{transport} {era}");
        assert!(ids(&ended.json(), "cases", "untested").contains("timeouts/silence"));
    }
}

#[test]
fn a_server_that_was_probed_once_need_not_be_probed_again() {
    let flags = ["--scenario", "tools_call", "--transport", "stdio", "--revision", "2026-07-28"];
    let ended = against_reference(&flags, &["--restart"]);
    assert_eq!((ended.code, ended.findings()), (0, vec![]));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_scenario_that_the_driver_does_not_know_is_untested() {
    let script = r#"[ "$MCP_CONFORMANCE_SCENARIO" = initialize ] && exec "$0" reference-client "$1""#;
    let ended = against_script(&[], script);
    let report = ended.json();
    assert_eq!((ended.code, ids(&report, "cases", "pass")), (0, BTreeSet::from(["initialize"])));
    assert!(ids(&report, "requirements", "untested").contains("http/client-honours-retry"));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_driver_that_never_connects_or_always_fails_is_untestable() {
    for script in ["true", "echo broken >&2; false", r#""$0" reference-client "$1"; false"#] {
        let ended = against_script(&["--scenario", "tools_call", "--scenario", "http/reply-*"], script);
        assert_eq!((ended.code, ended.findings()), (3, vec![]), "{script}");
    }
    assert_eq!(against(&[], &["./no-such-driver"]).code, 3);
    assert_eq!(against_reference(&["--scenario", "no-such-scenario"], &[]).code, 3);
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_driver_that_hangs_is_given_up_once_and_leaves_no_process() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["--startup-timeout", "2s", "--cwd", folder.path().to_str().unwrap()];
    assert_eq!(against_script(&flags, "sleep 600 & echo $! >>children; wait").code, 3);
    let children = std::fs::read_to_string(folder.path().join("children")).unwrap();
    let [child] = children.lines().collect::<Vec<_>>()[..] else { panic!("started again: {children}") };
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", child]).output().unwrap().stdout;
    assert!(matches!(state.trim_ascii().first(), None | Some(b'Z')));
}

#[test]
fn a_finding_is_rerun_by_its_command_and_excused_by_a_baseline() {
    let fault = ["--fault", "headers/method-sent"];
    let report = against_reference(&["--scenario", "http-*"], &fault).json();
    let finding = &report["findings"][0];
    assert_eq!((text(&report["kind"]), text(&finding["party"])), ("client", "client"));
    let words = shlex::split(text(&finding["rerun"])).unwrap();
    let again: Ended = mcp_conform().args(["client", "--json"]).args(&words[2..]).output().unwrap().into();
    assert_eq!((again.code, &again.json()["findings"][0]["fingerprint"]), (1, &finding["fingerprint"]));

    let folder = tempfile::tempdir().unwrap();
    let baseline = folder.path().join("known.toml");
    let flags = ["--scenario", "http-standard-headers", "--baseline", baseline.to_str().unwrap()];
    assert_eq!(against_reference(&[&flags[..], &["--update-baseline"]].concat(), &fault).code, 0);
    assert_eq!(against_reference(&flags, &fault).code, 0);
    assert_eq!(against_reference(&flags, &[]).code, 1, "the entry is stale");
}

#[test]
fn a_host_gets_its_verdict_when_it_disconnects() {
    for transport in ["http", "stdio"] {
        let mut command = mcp_conform();
        command.args(["client", "--json", "--listen", "--transport", transport]);
        let mut waiting = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let address = BufReader::new(waiting.stderr.as_mut().unwrap()).lines().nth(1).unwrap().unwrap();
        let mut host = mcp_conform();
        host.args(["reference-client", "--fault", "roots/uri-is-file", &address]);
        assert!(host.env("MCP_CONFORMANCE_PROTOCOL_VERSION", "2025-11-25").status().unwrap().success());
        let ended = Ended::from(waiting.wait_with_output().unwrap());
        assert_eq!((ended.code, ended.findings()), (1, vec!["must roots/uri-is-file".to_owned()]));
    }
}

#[test]
fn the_server_of_a_project_and_its_cases_are_not_taken_for_a_clients() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("mcp-conform.toml"), "command = [\"./server\"]\ncases = \"absent\"\n")
        .unwrap();
    let ended: Ended = mcp_conform().arg("client").current_dir(&folder).output().unwrap().into();
    assert!(ended.code == 2 && ended.stderr.contains("no client is named"), "{}", ended.stderr);
}

/// The scenario that the manual shows.
fn manuals_scenario() -> &'static str {
    let block = include_str!("../docs/clients.md").split("```yaml").nth(1).unwrap();
    block.split("```").next().unwrap().trim_start()
}

/// Plays only `scenario`, as the user's `mine.yaml`.
fn own_scenario(scenario: &str, script: &str) -> Ended {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("mine.yaml"), scenario).unwrap();
    against_script(&["--cases", folder.path().to_str().unwrap(), "--scenario", "mine"], script)
}

const REFERENCE: &str = r#"exec "$0" reference-client "$1""#;

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_users_scenario_may_demand_a_token() {
    let manual = include_str!("../docs/client-authorization.md").replace("\r\n", "\n");
    let scenario = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let ended = own_scenario(scenario, REFERENCE);
    assert_eq!((ended.code, ids(&ended.json(), "cases", "pass")), (0, BTreeSet::from(["mine"])));
    let ended = own_scenario(&scenario.replace("refresh: true", "refresh: false"), REFERENCE);
    assert_eq!(ended.findings(), ["must case/mine"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_users_scenario_passes_or_fails_at_its_line() {
    let scenario = manuals_scenario();
    let ended = own_scenario(scenario, REFERENCE);
    assert_eq!((ended.code, ids(&ended.json(), "cases", "pass")), (0, BTreeSet::from(["mine"])));
    for (old, new, message) in [
        (
            "[{ error: <any> }]",
            "[{ result: <any> }]",
            "mine.yaml:8: `params.arguments.outcomes.0.result` is missing",
        ),
        ("expect: { method: resources/read", "expect: { method: prompts/get", "mine.yaml:6: expected {"),
    ] {
        let ended = own_scenario(&scenario.replace(old, new), REFERENCE);
        assert_eq!((ended.code, ended.findings()), (1, vec!["must case/mine".to_owned()]));
        assert!(text(&ended.json()["findings"][0]["message"]).contains(message), "{}", ended.stdout);
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_users_scenario_that_is_not_about_the_client_neither_passes_nor_fails() {
    let legacy = format!("MCP_CONFORMANCE_PROTOCOL_VERSION=2025-11-25 {REFERENCE}");
    for (when, script) in
        [("{}", "true"), ("{ era: modern }", &legacy), ("{ capability: experimental }", REFERENCE)]
    {
        let scenario = format!("title: Mine\nwhen: {when}\nsteps: [expect: {{ method: prompts/get }}]\n");
        let ended = own_scenario(&scenario, script);
        assert_eq!((ended.code, ended.findings()), (3, vec![]), "{when}");
        assert!(ended.stdout.contains("Your scenario mine was "), "{}", ended.stdout);
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_users_scenario_that_the_driver_does_not_play_is_no_pass() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("mine.yaml"),
        "title: Mine\nsteps: [expect: { method: prompts/get }]\n",
    )
    .unwrap();
    let flags =
        ["--cases", folder.path().to_str().unwrap(), "--scenario", "mine", "--scenario", "tools_call"];
    let ended = against_script(&flags, &format!("[ $MCP_CONFORMANCE_SCENARIO = mine ] || {REFERENCE}"));
    assert!(
        ended.code == 3 && ended.stdout.contains("Your scenario mine was not played"),
        "{}",
        ended.stdout
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_ping_that_goes_wrong_in_one_scenario_does_not_change_the_others() {
    let flags = ["--revision", "2025-11-25", "--scenario", "tools_call", "--scenario", "sampling/*"];
    let fault = "--fault jsonrpc/response-id-echoed-by-client";
    let script = format!(
        r#"[ $MCP_CONFORMANCE_SCENARIO = tools_call ] && fault='{fault}'; "$0" reference-client $fault "$1""#
    );
    let (spoiled, clean) = (against_script(&flags, &script).json(), against_reference(&flags, &[]).json());
    let mut passed = ids(&clean, "cases", "pass");
    assert!(passed.remove("tools_call") && !passed.is_empty());
    assert_eq!(ids(&spoiled, "cases", "pass"), passed);
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_scenario_captures_and_loops() {
    let scenario = |message: &str| {
        format!(
            r#"title: Each error reaches the caller
for_each: [-32602, -32603]
context: {{ actions: [{{ method: resources/read, params: {{ uri: "test://${{item}}" }} }}] }}
steps:
  - expect: {{ method: resources/read, params: {{ uri: "test://${{item}}" }} }}
    capture: {{ uri: params.uri }}
  - send: {{ error: {{ code: "${{item}}", message: "No ${{uri}}" }} }}
  - expect: {{ method: tools/call, params: {{ arguments: {{ outcomes: [{{ error: {{ <contains>: "{message}" }} }}] }} }} }}
"#
        )
    };
    let ended = own_scenario(&scenario("No test://${item}"), REFERENCE);
    assert_eq!((ended.code, ended.findings()), (0, vec![]), "{}", ended.stdout);
    let report = own_scenario(&scenario("No test://-32602"), REFERENCE).json();
    assert!(text(&report["findings"][0]["detail"]).starts_with("item 2 step 3"), "{report}");
}

#[test]
fn a_procedure_draws_traffic_for_the_monitors() {
    let ended = against_reference(
        &["--scenario", "pagination/odd-cursors"],
        &["--fault", "pagination/cursor-opaque"],
    );
    assert_eq!((ended.code, ended.findings()), (1, vec!["must pagination/cursor-opaque".to_owned()]));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_mistake_in_a_users_scenario_is_bad_usage_with_its_line_and_cause() {
    for (addition, cause) in [
        ("  - expct: { event: exit }", "expct"),
        ("  - expect: { event: exti }", "`exti` is no event"),
        ("  - expect: { id: '${nobody}' }", "`nobody`"),
        ("  - { expect: { method: ping }, to: first }", "`to` has no meaning"),
        ("  - { send: { result: {} }, status: 7 }", "`status`"),
        ("for_each: tools", "`for_each` takes a list"),
        ("answers: { tools/list: 7 }", "`answers`"),
    ] {
        let ended = own_scenario(&format!("{}{addition}\n", manuals_scenario()), "true");
        let is_explained = ended.stderr.contains("mine.yaml:9: ") && ended.stderr.contains(cause);
        assert!(ended.code == 2 && is_explained, "{addition}: {}", ended.stderr);
    }
}

/// Plays `http/broken-stream` to a client that sends, after its first call, what `afterwards` lists:
/// a call with that id, or for `None` a GET that tries to resume.
fn after_a_broken_stream(afterwards: &[Option<u32>]) -> Ended {
    let folder = tempfile::tempdir().unwrap();
    let driver = r#"echo "$1" >new; mv new url; while [ ! -e done ]; do sleep 0.05; done"#;
    let mut command = mcp_conform();
    command.args(["client", "--json", "--scenario", "http/broken-stream", "--timeout", "60s"]);
    command
        .args(["--", "sh", "-c", driver, "sh"])
        .current_dir(&folder)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut running = command.spawn().unwrap();
    while !folder.path().join("url").exists() {
        assert!(running.try_wait().unwrap().is_none(), "the driver was not started");
        thread::sleep(std::time::Duration::from_millis(20));
    }
    let url: url::Url = std::fs::read_to_string(folder.path().join("url")).unwrap().trim().parse().unwrap();
    for id in [&[Some(1)], afterwards].concat() {
        let meta = serde_json::json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": {"name": "raw", "version": "1"},
        });
        let params = serde_json::json!({"name": "add_numbers", "arguments": {"a": 1, "b": 2}, "_meta": meta});
        let call = serde_json::json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
        let (verb, headers, body) = match id {
            Some(_) => (
                "POST",
                "Content-Type: application/json\r\nMcp-Method: tools/call\r\nMcp-Name: add_numbers",
                call.to_string(),
            ),
            None => ("GET", "Last-Event-ID: 1", String::new()),
        };
        let mut socket = TcpStream::connect(url.authority()).unwrap();
        let (path, host, length) = (url.path(), url.authority(), body.len());
        let usual = "Connection: close\r\nAccept: application/json, text/event-stream\r\nMCP-Protocol-Version: 2026-07-28";
        write!(socket, "{verb} {path} HTTP/1.1\r\nHost: {host}\r\n{usual}\r\n{headers}\r\nContent-Length: {length}\r\n\r\n{body}").unwrap();
        _ = socket.read_to_end(&mut Vec::new());
    }
    std::fs::write(folder.path().join("done"), "").unwrap();
    running.wait_with_output().unwrap().into()
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_request_whose_stream_broke_must_be_sent_anew_and_a_get_before_that_is_no_fault() {
    let resumed_first = after_a_broken_stream(&[None, Some(2)]);
    assert_eq!((resumed_first.code, resumed_first.findings()), (0, vec![]));
    assert!(ids(&resumed_first.json(), "requirements", "pass").contains("http/broken-stream-reissued"));
    assert_eq!(after_a_broken_stream(&[]).findings(), ["must http/broken-stream-reissued"]);
}
