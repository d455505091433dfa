//! The usual mistakes in naming a server each get their own advice.

use crate::common::{
    BINARY, Ended, as_posix, execute, failures_in_parallel, is_host_advice, mcp_conform, text,
};

#[test]
fn a_word_that_lacks_its_flag_gets_the_corrected_command() {
    for (typed, fixed) in [
        ("run node server.js", "run -- node server.js"),
        ("fuzz --cwd npx npx -y notes", "fuzz --cwd npx -- npx -y notes"),
        ("client ./driver", "client -- ./driver"),
        ("record --out r node s.js --api-key abc", "record --out r -- node s.js --api-key \"$API_KEY\""),
        ("bench http://127.0.0.1:1/mcp", "bench --url http://127.0.0.1:1/mcp"),
        ("init .mcp.json", "init --config .mcp.json"),
        ("call add -- node server.js", "call --tool add -- node server.js"),
        ("call --tool add {}", "call --tool add --args '{}'"),
        ("-- node server.js", "run -- node server.js"),
    ] {
        let ended = execute(&typed.split(' ').collect::<Vec<_>>());
        assert!(
            ended.code == 2 && as_posix(&ended.stderr).ends_with(&format!(" mcp-conform {fixed}\n")),
            "{}",
            ended.stderr
        );
    }
}

#[test]
fn what_only_a_shell_understands_gets_the_flag_that_does_it() {
    for (mode, command, advice) in [
        (&["run"][..], &["A=1", "node"][..], "--env A=…"),
        (&["call"], &["DB=/tmp/db node server.js"], "--env DB=…"),
        (&["client", "--scenario=initialize"], &["A=1", "node"], "--env A=…"),
        (&["bench"], &["export A=1; node server.js"], "--env NAME=VALUE"),
        (&["fuzz"], &["cd app && node server.js"], "--cwd DIR"),
        (&["run"], &["http://127.0.0.1:1/mcp"], "`--url` in place of `--`"),
    ] {
        let ended = execute(&[mode, &["--"], command].concat());
        let said = ended.stdout + &ended.stderr;
        assert!(ended.code == 3 && said.contains(advice), "{command:?}: {said}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_package_managers_banner_is_named_and_other_output_is_not_taken_for_one() {
    let outputs = vec![
        (r"\n> notes@1.0.0 start\n> node server.js\n\n", "`npm --silent start`"),
        (r"\n> @me/notes@1.0.0 start /code/notes\n> node server.js\n\n", "pnpm"),
        (r"\n> start\n> node server.js\n\n", "`npm --silent start`"),
        (r"\033[1myarn run v1.22.22\033[22m\n$ node server.js\n", "`yarn --silent start`"),
        (r"\n> Ready on stdio\n", "is not JSON"),
        (r"\n", "is blank"),
    ];
    let failures = failures_in_parallel(outputs, |(output, expected)| {
        let server = ["sh", "-c", r#"printf "$1"; exec "$0" serve"#, BINARY, output];
        // In this case a tool call is the first message of a new process, and must not get the blame.
        let run = ["run", "--json", "--case=stateless/retry-elsewhere", "--"];
        let report = execute(&[&run[..], &server[..]].concat()).json();
        let findings: Vec<_> =
            report["findings"].as_array().unwrap().iter().filter(|it| !is_host_advice(it)).collect();
        let is_right = findings.len() == 1 && text(&findings[0]["message"]).contains(expected);
        (!is_right || report["verdict"] != "fail").then(|| format!("{output}: {:#}", report["findings"]))
    });
    assert_eq!(failures, [""; 0]);
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_server_that_speaks_http_is_told_to_need_its_url() {
    let servers = vec![("run", "http", "/mcp`"), ("bench", "sse", "/sse`"), ("call", "http", "/mcp`")];
    let failures = failures_in_parallel(servers, |(mode, transport, path)| {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        // The shell stands for a launcher, whose child holds the port.
        let script = format!(r#""$0" serve --transport {transport} --port {port}; exit"#);
        let ended = execute(&[mode, "--startup-timeout=30s", "--", "sh", "-c", &script, BINARY]);
        let said = ended.stdout + &ended.stderr;
        (ended.code != 3 || !said.contains(&format!("`--url http://127.0.0.1:{port}{path}"))).then_some(said)
    });
    assert_eq!(failures, [""; 0]);
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_slow_stdio_server_with_a_port_of_another_kind_is_waited_for() {
    let folder = tempfile::tempdir().unwrap();
    // It starts only once its port has been asked in every way, and for longer than an alarm would take.
    let script = r#""$0" serve --transport ws >/dev/null &
        until grep -q '"target":"/"' trace; do sleep 0.1; done; sleep 1.5; exec "$0" serve"#;
    let mut command = mcp_conform();
    command.current_dir(&folder).args([
        "call",
        "--method=tools/list",
        "--trace=trace",
        "--startup-timeout=30s",
    ]);
    let ended = Ended::from(command.args(["--", "sh", "-c", script, BINARY]).output().unwrap());
    assert_eq!(ended.code, 0, "{}", ended.stderr);
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_server_that_says_why_it_does_not_start_gets_the_advice_that_fits() {
    let error = |code: i32| {
        format!(
            r#"while read -r _; do echo '{{"jsonrpc":"2.0","id":null,"error":{{"code":{code},"message":"No"}}}}'; done"#
        )
    };
    for (script, advice) in [
        ("echo 'Usage: notes FOLDER' >&2; exit 2".to_owned(), "Put the arguments that it wants"),
        (error(-32700), "could not parse the request"),
        (error(-32603), "names no request"),
    ] {
        let ended = execute(&["run", "--timeout=1s", "--", "sh", "-c", &script]);
        assert!(ended.code == 3 && ended.stdout.contains(advice), "{script}: {}", ended.stdout);
    }
}
