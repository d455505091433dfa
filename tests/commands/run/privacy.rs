//! Credentials reach one server only, and no output shows a secret or the user's data.

use std::{fs, net::TcpListener, path::Path};

use serde_json::json;
use tempfile::tempdir;

use super::save;
use crate::common::{BINARY, Ended, Listening, execute, mcp_conform, text};

const ONE_CASE: [&str; 4] = ["--revision", "2025-11-25", "--case", "tools/call"];

/// Logs a key of its own, and its one tool returns a record whose `age` should be a number.
const SERVER: &str = r#"
record='{"name":"Ann Example","email":"ann@example.com","ssn":987654321,"password":"hunter2","age":"forty"}'
while read -r line; do
  id=$(echo "$line" | sed -nE 's/.*"id":("[^"]*"|[0-9]+).*/\1/p')
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"people","version":"1"}}' ;;
    *'"tools/list"'*) result='{"tools":[{"name":"find","description":"Finds a person.","annotations":{"readOnlyHint":true,"openWorldHint":false},"inputSchema":{"type":"object"},"outputSchema":'$1'}]}' ;;
    *'"tools/call"'*) echo "loaded sk_live_51Hx9made0up" >&2; result='{"content":[{"type":"text","text":"'$(echo "$record" | sed 's/"/\\"/g')'"}],"structuredContent":'$record'}' ;;
    *) result='{}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done"#;

/// The terminal and every file that the command wrote.
fn all_output(ended: Ended, out: &Path) -> String {
    let files = fs::read_dir(out).unwrap().map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    files.fold(ended.stdout + &ended.stderr, |all, file| all + &file)
}

fn output_for(mode: &[&str], schema: &str) -> String {
    let folder = tempdir().unwrap();
    let (server, out) = (save(folder.path(), "server.sh", SERVER), folder.path().join("out"));
    let ended = execute(&[mode, &["--out", out.to_str().unwrap(), "--", "sh", &server, schema]].concat());
    assert_eq!(ended.code, 1, "{}{}", ended.stdout, ended.stderr);
    all_output(ended, &out)
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn evidence_has_the_faulty_value_and_only_the_types_of_its_neighbours() {
    let schema = r#"{"type":"object","properties":{"age":{"type":"number"}}}"#;
    let run = [&["run"], &ONE_CASE[..]].concat();
    let bench = [
        "bench",
        "--revision=2025-11-25",
        "--tool=find",
        "--warmup=0",
        "--duration=200ms",
        "--concurrency=1",
    ];
    for mode in [&run[..], &bench] {
        let output = output_for(mode, schema);
        assert!(output.contains(r#""email":<string>,"ssn":<number>"#), "{output}");
        assert!(output.contains(r#""age":"forty""#));
        for private in ["Ann Example", "ann@example.com", "987654321", "hunter2", "made0up"] {
            assert!(!output.contains(private), "{private} in {output}");
        }
    }

    let asked = output_for(&[&run[..], &["--show-values"]].concat(), schema);
    assert!(asked.contains("ann@example.com") && asked.contains("loaded $TOKEN"), "{asked}");
    assert!(!asked.contains("hunter2") && !asked.contains("made0up"), "{asked}");
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_missing_member_shows_keys_and_types_and_a_faulty_secret_stays_masked() {
    let run = [&["run"], &ONE_CASE[..]].concat();
    let missing = output_for(&run, r#"{"type":"object","required":["city"]}"#);
    assert!(missing.contains(r#""age":<string>"#) && !missing.contains("Ann Example"), "{missing}");
    let mistyped = output_for(&run, r#"{"type":"object","properties":{"password":{"type":"number"}}}"#);
    assert!(!mistyped.contains("hunter2"), "{mistyped}");
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn what_names_the_target_is_masked_on_a_pass_too() {
    let server = Listening::start("http", &[]);
    let url = server.url.replace("://", "://me:pw1@") + "?key=pw2";
    let with_arguments =
        [r#"{"apiKey":"pw1"}"#, "Server=db;Password=pw2;", "https://h/pw3f8e7d6c5b4a39281706/mcp"];
    let serve = ["--", "sh", "-c", r#"exec "$0" serve"#, BINARY];
    let params = r#"--params={"_meta":{"api_key":"pw1"}}"#;
    let bench = ["bench", "--method=ping", params, "--revision=2025-11-25", "--warmup=0", "--duration=200ms"];
    for words in [
        [&["run"], &ONE_CASE[..], &serve, &with_arguments].concat(),
        [&bench[..], &["--url", &url, "-H", "X-Tenant: pw3"]].concat(),
    ] {
        let out = tempdir().unwrap();
        let ended = execute(&[&words[..1], &["--out", out.path().to_str().unwrap()], &words[1..]].concat());
        assert_eq!(ended.code, 0, "{}{}", ended.stdout, ended.stderr);
        let output = all_output(ended, out.path());
        assert!(["pw1", "pw2", "pw3"].iter().all(|secret| !output.contains(secret)), "{output}");
    }
}

#[test]
fn credentials_for_several_servers_are_refused_before_any_is_reached() {
    let (folder, listener) = (tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let started = folder.path().join("started");
    let remote = |path: &str| json!({"url": format!("http://{}/{path}", listener.local_addr().unwrap())});
    let local = json!({"command": "touch", "args": [started]});
    let servers = json!({"mcpServers": {"a": remote("a"), "b": remote("b"), "c": local, "d": local}});
    let config = save(folder.path(), "servers.json", &servers.to_string());
    let headers = save(folder.path(), "a.toml", "config = 'servers.json'\nheaders = { X-Key = 'k' }\n");
    let arguments = save(folder.path(), "b.toml", "[tools.find]\narguments = { api_key = 'k' }\n");
    let case = "title: Mine\nsteps:\n  - request: { method: ping, params: { key: '${env.HOME}' } }\n  - expect: <any>\n";
    let case = save(folder.path(), "mine.yaml", case);
    for words in [
        &["run", "--config", &config, "-H", "X-Api-Key: k"][..],
        &["fuzz", "--config", &config, "--env", "API_KEY=k"],
        &["bench", "--config", &config, "--method=ping", r#"--params={"api_key":"k"}"#],
        &["run", "--settings", &headers],
        &["run", "--config", &config, "--settings", &arguments],
        &["run", "--config", &config, "--cases", &case],
    ] {
        let ended = execute(words);
        assert!(ended.code == 2 && ended.stderr.contains("--server"), "{words:?}: {}", ended.stderr);
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err() && !started.exists());
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_started_server_does_not_inherit_the_token_for_a_url() {
    let mut command = mcp_conform();
    command.env("MCP_CONFORM_TOKEN", "for-another-server").env("MCP_INPUT_KEY", "k").env("PLAIN", "kept");
    let server = r#"echo "<$MCP_CONFORM_TOKEN$MCP_INPUT_KEY$PLAIN>" >&2"#;
    let ended = Ended::from(command.args(["run", "--json", "--", "sh", "-c", server]).output().unwrap());
    assert_eq!(text(&ended.json()["problem"]["stderr"]).trim(), "<kept>");
}

#[test]
fn a_mistake_is_explained_without_the_secret_in_it() {
    let folder = tempdir().unwrap();
    let unclosed = r#"{"api_key":"hunter2""#;
    let settings = save(folder.path(), "a.toml", &format!("[bench]\nparams = '{unclosed}'\n"));
    for flags in [["--params", unclosed], ["--settings", &settings]] {
        let ended = execute(&[&["bench", "--demo", "--method=ping"], &flags[..]].concat());
        assert!(ended.code == 2 && ended.stderr.contains("not JSON"), "{}", ended.stderr);
        assert!(!ended.stderr.contains("hunter2"), "{}", ended.stderr);
    }
}
