//! `mcp-conform fuzz`, against the reference server.

use std::{fs, net::TcpListener, process::Stdio, thread::sleep, time::Duration};

use crate::{
    common::{
        BINARY, Ended, against_reference, execute, failures_in_parallel, mcp_conform, send_signal, text,
    },
    timed::{TIMED, TimedServer},
};

const LEGACY: [&str; 2] = ["--revision", "2025-11-25"];

/// The flags for a reference server that the command starts, and restarts.
fn started(transport: &str, switches: &[&str]) -> Vec<String> {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let url = match transport {
        "stdio" => String::new(),
        "sse" => format!("--url http://127.0.0.1:{port}/sse"),
        scheme => format!("--url {scheme}://127.0.0.1:{port}/mcp"),
    };
    let serve = format!("serve --transport {transport} --port {port}");
    let words = url.split_whitespace().chain(["--", BINARY]).chain(serve.split(' '));
    words.chain(switches.iter().copied()).map(str::to_owned).collect()
}

fn aim(args: &[&str], target: Vec<String>) -> Ended {
    mcp_conform().args(args).args(target).output().unwrap().into()
}

/// The fault is found under its subject, and its case fails with the fault and passes without.
fn finds_and_replays(fault: &str, flags: &[&str]) {
    let table = execute(&["serve", "--list-latent-faults"]).stdout;
    let row = table.lines().map(|row| Vec::from_iter(row.split('\t'))).find(|row| row[0] == fault).unwrap();
    let (transport, subject) = (row[2], row[3]);
    let out = tempfile::tempdir().unwrap();
    let out = out.path().to_str().unwrap();
    let fuzz = ["fuzz", "--seed", "1", "--runs", "3000", "--fail-fast", "--json", "--out", out];
    let ended = aim(&[&fuzz[..], &LEGACY, flags].concat(), started(transport, &["--fault", fault]));
    let report = ended.json();
    assert_eq!((ended.code, ended.findings().len()), (1, 1), "{report:#}");
    let finding = &report["findings"][0];
    assert!(text(&finding["subject"]).contains(subject), "{finding:#}");
    let file = text(&finding["case_file"]);
    assert!(file.starts_with(out) && fs::metadata(file).unwrap().len() < 2_048);

    let replay = [&["run", "--cases", file, "--case", text(&finding["case"])], &LEGACY[..], flags].concat();
    let codes = [&["--fault", fault][..], &[]].map(|it| aim(&replay, started(transport, it)).code);
    assert_eq!(codes, [1, 0], "{}", fs::read_to_string(file).unwrap());
}

macro_rules! finds {
    ($($test:ident: $fault:literal $(, $flag:literal)*;)*) => {$(
        #[test]
        fn $test() {
            finds_and_replays($fault, &[$($flag),*]);
        }
    )*};
}

finds! {
    finds_a_split_character: "decodes-each-read", "--call-tools=none";
    finds_a_fixed_buffer: "fixed-line-buffer", "--call-tools=none";
    finds_a_hang: "hangs-on-nul", "--call-tools=none", "--timeout=3s";
    finds_a_fatal_order: "dies-on-stray-error", "--call-tools=none";
    finds_a_fatal_argument: "dies-on-negative-shard", "--call-tools=none", "--allow-tool=route_query";
    finds_an_unread_chunked_body: "chunked-body-unread", "--call-tools=none";
    finds_a_mangled_id_over_sse: "astral-characters-lost", "--call-tools=none";
    finds_a_dropped_websocket: "ping-ends-the-socket", "--call-tools=none";
}

#[test]
fn a_lawful_server_has_no_finding_on_any_transport() {
    for transport in ["stdio", "http", "sse", "ws"] {
        let args =
            ["fuzz", "--seed", "2", "--runs", "60", "--json", "--call-tools=none", "--allow-tool=echo"];
        let ended = against_reference(&args, transport, &[]);
        let report = ended.json();
        assert_eq!(
            (ended.code, &report["seed"], &report["executions"]),
            (0, &2.into(), &60.into()),
            "{report:#}"
        );
    }
}

#[test]
fn a_fault_that_every_notification_shows_is_one_finding() {
    let fuzz =
        [&["fuzz", "--seed", "1", "--runs", "300", "--json", "--call-tools=none"], &LEGACY[..]].concat();
    let ended = against_reference(
        &fuzz,
        "stdio",
        &["--fault=unknown-notification-answered", "--fault=initialized-answered"],
    );
    assert_eq!(ended.findings(), ["must jsonrpc/notification-not-answered"]);
}

#[test]
fn no_forbidden_tool_is_called() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("calls");
    let variable = format!("--env=MCP_CONFORM_CALL_LOG={}", log.display());
    let fuzz = [&["fuzz", "--seed", "3", "--runs", "100", &variable], &LEGACY[..]].concat();
    assert_eq!(against_reference(&fuzz, "stdio", &[]).code, 0);
    assert!(!log.exists());
    against_reference(
        &[&fuzz[..], &["--call-tools=none", "--allow-tool=erase_notes"]].concat(),
        "stdio",
        &[],
    );
    assert!(fs::read_to_string(log).unwrap().lines().all(|tool| tool == "erase_notes"));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn the_seed_decides_the_inputs() {
    let sent = |seed: &str| {
        let log = tempfile::NamedTempFile::new().unwrap();
        let server = r#"tee -a "$0" | "$1" serve"#;
        let fuzz = ["fuzz", "--seed", seed, "--runs", "30", "--call-tools=none"];
        let target = ["--", "sh", "-c", server, log.path().to_str().unwrap(), BINARY];
        assert_eq!(execute(&[&fuzz[..], &LEGACY, &target].concat()).code, 0);
        // What detects the eras depends on how soon the server starts.
        let text = String::from_utf8_lossy(&fs::read(log).unwrap()).into_owned();
        text.split_once("templates/list").unwrap().1.to_owned()
    };
    let first = sent("4");
    assert!(first == sent("4") && first != sent("5"));
}

#[test]
fn a_server_that_is_not_ours_and_dies_is_still_a_finding() {
    let fuzz = ["fuzz", "--seed", "1", "--runs", "3000", "--json", "--call-tools=none"];
    let ended = against_reference(&fuzz, "http", &["--fault", "dies-on-lone-surrogate"]);
    assert_eq!(
        (ended.code, ended.findings()),
        (1, vec!["should robustness/survives-invalid-input".to_owned()])
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn an_interrupt_keeps_what_was_found() {
    let folder = tempfile::tempdir().unwrap();
    let deaths = folder.path().join("deaths");
    let server = r#""$1" serve --fault dies-on-stray-error || echo died >> "$0""#;
    let mut command = mcp_conform();
    command.args(["fuzz", "--seed", "1", "--duration", "5m", "--json", "--call-tools=none"]);
    command.args(["--", "sh", "-c", server]).arg(&deaths).arg(BINARY);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    // The first death is the search's, the second confirms it, and the third comes of shrinking it.
    while fs::read_to_string(&deaths).unwrap_or_default().lines().count() < 3 {
        assert!(child.try_wait().unwrap().is_none());
        sleep(Duration::from_millis(20));
    }
    send_signal(&child, "INT");
    let ended = Ended::from(child.wait_with_output().unwrap());
    assert_eq!((ended.code, &ended.json()["interrupted"], ended.findings().len()), (130, &true.into(), 1));
}

#[test]
fn a_server_that_does_not_start_is_untestable() {
    let ended = execute(&["fuzz", "--json", "--", "false"]);
    assert_eq!(ended.code, 3);
    assert!(ended.stderr.contains(&format!("--seed {}", ended.json()["seed"])));
}

/// Fuzzes the timed server, whose one tool does not declare itself read-only.
fn against_timed(flags: &str, behaviour: &str) -> (Ended, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("calls");
    let mut command = mcp_conform();
    command.args("fuzz --json --seed 1 --allow-tool work".split(' ')).args(flags.split(' '));
    command.args(["--", *TIMED, "log"]).args(behaviour.split(' ')).env("CALL_LOG", &log);
    let ended = command.output().unwrap().into();
    (ended, fs::read_to_string(log).unwrap_or_default().lines().map(str::to_owned).collect())
}

#[test]
fn a_tool_that_never_answers_is_a_finding_and_is_not_called_again() {
    let failures = failures_in_parallel(vec!["drop=1", "hang-after=0", "die-after=0"], |behaviour| {
        let (ended, calls) = against_timed("--runs 1 --timeout 1s", behaviour);
        let is_found = ended.findings() == ["must jsonrpc/request-answered"]
            && ended.json()["findings"][0]["subject"] == "tool work";
        (!is_found || (ended.code, calls.len()) != (1, 1)).then(|| format!("{behaviour}: {}", ended.stdout))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn an_input_that_may_write_is_not_replayed_to_confirm_or_shrink_a_failure() {
    let log = tempfile::NamedTempFile::new().unwrap();
    // Logs what the server reads, ends when it does, and takes the hint away from its tools.
    let server = r#"tee -a "$0" | { "$1" serve --fault dies-on-negative-shard; kill $$; } | while IFS= read -r line; do
        case $line in *readOnlyHint*) line=$(printf %s "$line" | sed s/readOnlyHint/otherHint/g);; esac
        printf '%s\n' "$line"
    done"#;
    let fuzz = "fuzz --json --seed 1 --runs 3000 --fail-fast --call-tools=none --allow-tool=route_query";
    let target = ["--", "sh", "-c", server, log.path().to_str().unwrap(), BINARY];
    let ended = execute(&[&Vec::from_iter(fuzz.split(' '))[..], &LEGACY, &target].concat());
    let sent = String::from_utf8_lossy(&fs::read(&log).unwrap()).into_owned();
    assert_eq!((ended.code, sent.matches(r#""shard":-"#).count()), (1, 1), "{}", ended.stdout);
    assert!(text(&ended.json()["findings"][0]["message"]).contains("was not sent again"));
}

#[test]
fn a_server_that_serves_nothing_after_the_opening_does_not_pass() {
    let (ended, _) = against_timed("--runs 20", "broken");
    assert_ne!(ended.code, 0);
    assert!(text(&ended.json()["problem"]["message"]).contains("no request after the opening succeeded"));
}

#[test]
fn a_reply_past_our_limit_leaves_the_search_incomplete() {
    let (ended, _) = against_timed("--runs 1 --max-message 50000", "bulky");
    assert_eq!((ended.code, ended.findings().len()), (3, 0), "{}", ended.stdout);
    assert!(text(&ended.json()["problem"]["message"]).contains("reply to tool work could not be judged"));
}

/// Fuzzes the reference server through `script`, in which it is `"$0" serve`.
fn through(script: &str, flags: &[&str]) -> Ended {
    let fuzz = ["fuzz", "--json", "--seed=1", "--runs=1", "--call-tools=none"];
    execute(&[&fuzz[..], &LEGACY, flags, &["--", "sh", "-c", script, BINARY]].concat())
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_list_that_was_not_given_the_whole_timeout_is_no_finding() {
    let only_opens = r#"while IFS= read -r line; do
        case $line in *initialize*) printf '%s\n' "$line";; esac
    done | "$0" serve"#;
    let ended = through(only_opens, &["--timeout=1100ms"]);
    let report = ended.json();
    // The ping and the first list use up the whole timeouts.
    assert_eq!(ended.findings(), ["must jsonrpc/request-answered"], "{report:#}");
    assert_eq!(report["findings"][0]["subjects"], serde_json::json!(["prompts/list"]));
    assert!(text(&report["problem"]["message"]).contains("resources/list was not given all of it"));
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_list_past_our_limit_leaves_the_search_incomplete() {
    let pads_prompts = r#""$0" serve | while IFS= read -r line; do
        case $line in *'"prompts":['*) printf %200000s;; esac
        printf '%s\n' "$line"
    done"#;
    let ended = through(pads_prompts, &["--timeout=3s", "--max-message=100000"]);
    assert_eq!((ended.code, ended.findings().len()), (3, 0), "{}", ended.stdout);
    assert!(
        text(&ended.json()["problem"]["message"]).contains("in prompts/list, a reply could not be judged")
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_crash_that_does_not_recur_is_a_finding() {
    let folder = tempfile::tempdir().unwrap();
    // Once the server has died, it starts without its fault.
    let server = r#"[ -e "$0" ] && exec "$1" serve; "$1" serve --fault dies-on-stray-error || : > "$0""#;
    let mut command = mcp_conform();
    command.args("fuzz --json --seed 1 --runs 3000 --fail-fast --call-tools=none".split(' ')).args(LEGACY);
    command.args(["--", "sh", "-c", server]).arg(folder.path().join("died")).arg(BINARY);
    let ended = Ended::from(command.output().unwrap());
    assert_eq!((ended.code, text(&ended.json()["findings"][0]["subject"])), (1, "no single input"));
}

#[test]
fn a_search_that_was_cut_short_does_not_pass_though_its_finding_is_let_through() {
    let fuzz = "fuzz --json --seed 1 --runs 3000 --call-tools=none --fail-on must";
    for (flags, transport) in [(format!("{fuzz} --fail-fast"), "stdio"), (fuzz.to_owned(), "http")] {
        let args = Vec::from_iter(flags.split(' '));
        let ended = against_reference(&args, transport, &["--fault", "dies-on-lone-surrogate"]);
        assert_eq!((ended.code, ended.findings().len()), (3, 1), "{}", ended.stdout);
    }
}

#[test]
fn a_running_server_is_left_with_no_session_open_and_its_log_level_as_it_was() {
    let server = TimedServer::start("http");
    execute(&["fuzz", "--seed", "1", "--runs", "100", "--timeout", "1s", "--url", &server.url]);
    let traces = server.stop();
    assert!(traces.sessions_opened > 5 && traces.sessions_left.is_empty(), "{traces:?}");
    assert!(!traces.has_level_set);
}
