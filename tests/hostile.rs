//! No server can hang a mode, leave a process behind, have an address fetched or get a secret shown.
//! `benches/hostile.py` measures the time and memory, at the default limits.

mod common;

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{BufRead, BufReader, Read, Seek, Write},
    net::TcpListener,
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use common::{
    BINARY, Listening, failures_in_parallel, leaves_a_process, mcp_conform, send_signal, table,
    was_ended_by_term,
};
use serde_json::{Value, json};

const HOSTILITIES: &str = include_str!("../fixtures/reference/hostile.tsv");
const SECRET: &str = "hunter2/hunter2";
const STARTUP: &str = "--startup-timeout=4s";
const LEGACY: &str = "--revision=2025-11-25";
const RUN: [&str; 6] =
    ["run", LEGACY, "--case=tools/list", "--case=tools/call", "--call-tools=none", "--max-pages=20"];
const FUZZ: [&str; 6] = ["fuzz", LEGACY, "--seed=1", "--runs=15", "--call-tools=none", "--fail-fast"];
const BENCH: [&str; 6] =
    ["bench", LEGACY, "--tool=add", r#"--args={"a":1,"b":2}"#, "--warmup=0", "--duration=300ms"];

/// Only a hang takes this long, however busy the machine.
const DEADLINE: Duration = Duration::from_secs(180);

/// Where `fuzz` or `bench` ends in another exit code than `run`, whose code is in the table.
const OTHER_EXITS: &[(&str, &str, i32)] = &[
    // It needs only the tool that it calls.
    ("fresh-cursors", "bench", 0),
];

/// Waits for `is_done`, and kills `process` if that takes too long.
fn wait_until(
    process: &mut Child,
    what: &str,
    mut is_done: impl FnMut(&mut Child) -> bool,
) -> Result<(), String> {
    let began = Instant::now();
    while !is_done(process) {
        if began.elapsed() > DEADLINE {
            process.kill().and_then(|()| process.wait()).unwrap();
            return Err(format!("it did not {what} within {DEADLINE:?}"));
        }
        sleep(Duration::from_millis(20));
    }
    Ok(())
}

fn wait_for_exit(process: &mut Child) -> Result<ExitStatus, String> {
    wait_until(process, "end", |process| process.try_wait().unwrap().is_some())?;
    Ok(process.wait().unwrap())
}

/// The exit code, and all that it printed. A file takes the output, since a pipe could keep its reader waiting.
fn finish(mut process: Child, mut terminal: File) -> Result<(i32, String), String> {
    let status = wait_for_exit(&mut process)?;
    let mut shown = String::new();
    terminal.rewind().and_then(|()| terminal.read_to_string(&mut shown)).unwrap();
    Ok((status.code().ok_or_else(|| format!("{status}: {shown}"))?, shown))
}

/// The command that starts the server. Its processes carry `out` in their environment.
fn on_stdio(command: &mut Command, fault: &str, out: &Path) {
    command.args(["--env", &format!("API_SECRET={SECRET}"), "--env", &format!("TEST_OUT={}", out.display())]);
    command.args(["--", BINARY, "serve", "--fault", fault]);
}

/// Whatever its verdict, a mode leaves a report, no process, and no output with a secret or live markup.
fn check_ending(shown: &str, out: &Path) -> Result<(), String> {
    let files = fs::read_dir(out).unwrap().map(|file| file.unwrap().path()).filter(|path| path.is_file());
    let mut outputs: BTreeMap<String, String> = files
        .map(|path| (path.file_name().unwrap().display().to_string(), fs::read_to_string(path).unwrap()))
        .collect();
    outputs.insert("the terminal".to_owned(), shown.to_owned());
    let forbidden = |name: &str| match name {
        "report.html" | "junit.xml" | "badge.svg" => {
            vec!["<script>alert", "<img src=x", "]]> ", "\0", "\x1b"]
        }
        _ => vec!["\n::error", "\0", "\x1b"],
    };
    for (name, text) in &outputs {
        if let Some(found) =
            forbidden(name).into_iter().chain(["hunter2", "panicked"]).find(|it| text.contains(it))
        {
            return Err(format!("{name} holds {found:?}"));
        }
    }
    if !outputs.contains_key("report.json") {
        return Err("there is no report".to_owned());
    }
    if leaves_a_process(out) { Err("a process is left".to_owned()) } else { Ok(()) }
}

fn face(mode: &[&str], fault: &str, transport: &str) -> Result<(i32, Value), String> {
    let out = tempfile::tempdir().unwrap();
    let mut command = mcp_conform();
    command.args(mode).arg(STARTUP).arg("--out").arg(out.path()).arg("--allow-tool=add*");
    // A busy machine must reach the limit within the timeout.
    let is_bulky = matches!(fault, "wide-reply" | "heavy-replies" | "view-is-huge");
    command.arg(if is_bulky { "--timeout=8s" } else { "--timeout=2s" });
    command.args((fault == "endless-reply").then_some("--max-message=1000000"));
    command.args((fault == "endless-progress").then_some("--allow-tool=count_slowly"));
    let server = (transport != "stdio").then(|| Listening::start(transport, &["--fault", fault]));
    match &server {
        Some(server) => _ = command.args(["--url", &server.url, "-H", &format!("X-Key: {SECRET}")]),
        None => on_stdio(&mut command, fault, out.path()),
    }
    let terminal = tempfile::tempfile().unwrap();
    command.stdout(terminal.try_clone().unwrap()).stderr(terminal.try_clone().unwrap());
    let (code, shown) = finish(command.spawn().unwrap(), terminal)?;
    check_ending(&shown, out.path())?;
    Ok((code, serde_json::from_slice(&fs::read(out.path().join("report.json")).unwrap()).unwrap()))
}

/// The cases that meet a hostile task, skill or view. Nothing else that a mode sends does.
fn cases_of_extension(fault: &str) -> Option<&'static [&'static str]> {
    match fault.split('-').next()? {
        "tasks" => Some(&[LEGACY, "--case=tasks*/*"]),
        "task" => Some(&["--revision=2026-07-28", "--case=tasks*/*"]),
        "skill" | "skills" => Some(&["--revision=2026-07-28", "--case=skills/*"]),
        "view" => Some(&["--revision=2026-07-28", "--case=apps/*"]),
        _ => None,
    }
}

#[test]
fn run_gives_the_fitting_verdict_on_the_first_transport() {
    run_gives_the_fitting_verdict(true);
}

#[test]
#[ignore = "takes minutes"]
fn sweep_run_gives_the_fitting_verdict_on_the_other_transports() {
    run_gives_the_fitting_verdict(false);
}

fn run_gives_the_fitting_verdict(wants_quick_trials: bool) {
    let rows = table(HOSTILITIES);
    let mut trials = Vec::new();
    for row in &rows {
        for (position, transport) in row["transports"].split(',').enumerate() {
            // Heavy replies take a minute to add up.
            let is_quick = position == 0 && row["name"] != "heavy-replies";
            if is_quick == wants_quick_trials {
                trials.push((row, transport));
            }
        }
    }
    let failures = failures_in_parallel(trials, |(row, transport)| {
        let mode = match cases_of_extension(row["name"]) {
            Some(cases) => [&["run", "--max-pages=20", "--max-items=20"], cases].concat(),
            None => RUN.to_vec(),
        };
        let verdict = face(&mode, row["name"], transport).and_then(|(code, report)| {
            let findings = report["findings"].as_array().unwrap();
            let found = Vec::from_iter(findings.iter().map(|finding| common::text(&finding["requirement"])));
            let is_found = found.contains(&row["requirement"]) || row["requirement"] == "-";
            (is_found && code.to_string() == row["exit"])
                .then_some(())
                .ok_or(format!("exit {code}, {found:?}"))
        });
        verdict.err().map(|problem| format!("{} on {transport}: {problem}", row["name"]))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn a_view_past_the_size_limit_is_untested_and_no_lost_server() {
    let mode = ["run", "--revision=2026-07-28", "--case=apps/*", "--max-message=1000000"];
    let (_, report) = face(&mode, "view-is-huge", "stdio").unwrap();
    assert!(report["findings"].as_array().unwrap().iter().all(common::is_host_advice), "{report:#}");
    let mut rules = report["requirements"].as_array().unwrap().iter();
    let rule = rules.find(|rule| rule["id"] == "apps/html-document").unwrap();
    assert!(
        rule["status"] == "untested" && common::text(&rule["reason"]).contains("--max-message"),
        "{rule}"
    );
}

#[test]
fn an_endless_list_is_no_pass_though_its_case_is_not_selected() {
    let mode = ["run", LEGACY, "--case=tools/call", "--call-tools=none", "--max-pages=20"];
    assert_eq!(face(&mode, "fresh-cursors", "stdio").unwrap().0, 3);
}

#[test]
#[ignore = "takes minutes"]
fn sweep_fuzz_and_bench_give_the_fitting_verdict() {
    let rows = table(HOSTILITIES);
    // These modes keep no replies that could add up.
    let rows = rows.iter().filter(|row| row["name"] != "heavy-replies");
    let rows = rows.filter(|row| cases_of_extension(row["name"]).is_none());
    let trials = rows.flat_map(|row| [FUZZ, BENCH].map(|mode| (row, mode))).collect();
    let failures = failures_in_parallel(trials, |(row, mode)| {
        let transport = row["transports"].split(',').next().unwrap();
        let verdict = face(&mode, row["name"], transport).and_then(|(code, _)| {
            let other =
                OTHER_EXITS.iter().find(|(name, command, _)| (*name, *command) == (row["name"], mode[0]));
            let wanted = other.map_or_else(|| row["exit"].parse().unwrap(), |(.., code)| *code);
            if code == wanted { Ok(()) } else { Err(format!("exit {code}, not {wanted}")) }
        });
        verdict.err().map(|problem| format!("{} under {}: {problem}", row["name"], mode[0]))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

/// Opens a conversation through `record`, and ends it with TERM as a host would.
fn record(fault: &str) -> Result<(), String> {
    let out = tempfile::tempdir().unwrap();
    let mut command = mcp_conform();
    command.args(["record", "--max-message=20000000", "--out"]).arg(out.path());
    on_stdio(&mut command, fault, out.path());
    let mut recorder =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    // The server's own stderr passes unchanged, so only the lines that `record` adds can be checked.
    let lines = BufReader::new(recorder.stderr.take().unwrap()).split(b'\n').map_while(Result::ok);
    let own_lines = lines
        .filter(|line| [&b"mcp-conform:"[..], b"error:", b"thread"].iter().any(|it| line.starts_with(it)));
    let said = thread::spawn(move || own_lines.collect::<Vec<_>>().join(&b'\n'));

    let client = json!({"name": "host", "version": "1"});
    let opening = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    for message in [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": opening}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}),
    ] {
        writeln!(recorder.stdin.as_ref().unwrap(), "{message}").unwrap();
    }
    wait_until(&mut recorder, "begin a recording", |_| out.path().join("recording-1.yaml").exists())?;
    sleep(Duration::from_millis(500));
    send_signal(&recorder, "TERM");
    let status = wait_for_exit(&mut recorder)?;
    // A process that is left would hold stderr open.
    check_ending("", out.path())?;
    check_ending(&String::from_utf8_lossy(&said.join().unwrap()), out.path())?;
    // It ends as its server did.
    if was_ended_by_term(status) { Ok(()) } else { Err(status.to_string()) }
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn record_ends_in_a_report_when_the_host_ends_it() {
    // A recorder passes TERM on, so only KILL ends one whose server ignores it.
    let is_fit =
        |row: &BTreeMap<&str, &str>| row["transports"].contains("stdio") && row["name"] != "ignores-term";
    let rows = table(HOSTILITIES).into_iter().filter(|row| cases_of_extension(row["name"]).is_none());
    let failures = failures_in_parallel(rows.filter(is_fit).collect(), |row| {
        record(row["name"]).err().map(|problem| format!("{}: {problem}", row["name"]))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn no_reference_in_a_schema_is_followed() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    // Were it read, no result would fit the schema.
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "false").unwrap();
    for address in
        [format!("http://{}/", listener.local_addr().unwrap()), format!("file://{}", file.path().display())]
    {
        for mode in [RUN, FUZZ, BENCH] {
            let variable = format!("--env=MCP_CONFORM_REF={address}");
            let (code, report) = face(&[&mode[..], &[&variable]].concat(), "foreign-ref", "stdio").unwrap();
            assert_eq!(code, 0, "{report:#}");
        }
    }
    assert!(listener.accept().is_err());
}

/// `ending` is the name of a signal, or says that stdout is `closed` or `full`.
fn end_badly(mode: &[&str], ending: &str, wanted: i32) -> Result<(), String> {
    let (out, terminal) = (tempfile::tempdir().unwrap(), tempfile::tempfile().unwrap());
    let started = out.path().join("started");
    let mut command = mcp_conform();
    command.args(mode).args([STARTUP, LEGACY, "--timeout=2s", "--call-tools=none", "--out"]).arg(out.path());
    command.args(["--env", &format!("TEST_OUT={}", out.path().display()), "--", "sh", "-c"]);
    let server = r#": > "$0"; exec "$1" serve --quirk tools-only --fault escaping-grandchild"#;
    command.arg(server).arg(&started).arg(BINARY).stderr(terminal.try_clone().unwrap());
    let stdout = if ending == "full" { File::create("/dev/full").unwrap().into() } else { Stdio::piped() };
    let mut process = command.stdout(stdout).spawn().unwrap();
    drop(process.stdout.take());
    wait_until(&mut process, "start its server", |_| started.exists())?;
    if matches!(ending, "INT" | "TERM") {
        send_signal(&process, ending);
    }
    let (code, shown) = finish(process, terminal)?;
    if code != wanted {
        return Err(format!("exit {code}: {shown}"));
    }
    check_ending(&shown, out.path())
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn no_process_is_left_after_a_signal_a_closed_stdout_or_a_full_disk() {
    let modes = [["run", "--jobs=2"], ["fuzz", "--duration=1s"], ["bench", "--duration=1s"]];
    let endings = [("INT", 130), ("TERM", 130), ("closed", 0), ("full", 2)];
    let trials = modes.iter().flat_map(|mode| endings.map(|it| (mode, it)));
    // Only Linux has /dev/full.
    let trials = trials.filter(|(_, (ending, _))| *ending != "full" || cfg!(target_os = "linux")).collect();
    let failures = failures_in_parallel(trials, |(mode, (ending, wanted))| {
        end_badly(mode, ending, wanted).err().map(|problem| format!("{} {ending}: {problem}", mode[0]))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}
