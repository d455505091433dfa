//! The ways of naming a server.

use serde_json::json;

use super::save;
use crate::common::{BINARY, Ended, Listening, execute, mcp_conform, text};

const QUICK: [&str; 4] = ["run", "--json", "--case", "lifecycle/ping"];

#[test]
fn the_transport_behind_a_url_is_detected() {
    for transport in ["http", "sse", "ws"] {
        let server = Listening::start(transport, &[]);
        let report = execute(&[&QUICK[..], &["--url", &server.url]].concat()).json();
        assert_eq!((text(&report["verdict"]), text(&report["target"]["transport"])), ("pass", transport));
    }
}

#[test]
fn a_server_behind_a_url_is_started_restarted_and_stopped() {
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let (url, port) = (format!("http://{address}/mcp"), address.port().to_string());
    let server =
        [BINARY, "serve", "--transport", "http", "--port", &port, "--fault", "dies-on-valid-request"];
    let ended =
        execute(&[&["run", "--json", "--case", "prompts/*", "--url", &url, "--"], &server[..]].concat());
    assert_eq!(ended.findings(), ["must jsonrpc/request-answered"]);
    assert_eq!(super::status_of(&ended.json(), "prompts/unknown-name-code"), "pass");
    assert!(std::net::TcpStream::connect(address).is_err());
}

#[test]
fn every_server_of_a_host_config_is_tested_whatever_the_others_do() {
    let folder = tempfile::tempdir().unwrap();
    let remote = Listening::start("http", &[]);
    let servers = json!({"mcpServers": {
        "broken": {"command": "false"},
        "local": {"command": BINARY, "args": ["${MODE:-serve}"]},
        "off": {"command": "false", "disabled": true},
        "remote": {"type": "http", "url": remote.url},
    }});
    let config = save(folder.path(), ".mcp.json", &format!("// mine\n{servers:#}"));
    let ended = execute(&[&QUICK[..], &["--config", &config]].concat());
    let report = ended.json();
    let verdicts: Vec<_> = report["servers"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, server)| (&**name, text(&server["verdict"])))
        .collect();
    assert_eq!(
        (ended.code, verdicts),
        (3, vec![("broken", "untestable"), ("local", "pass"), ("remote", "pass")])
    );
    assert_eq!(
        execute(&[&QUICK[..], &["--config", &config, "--server", "local"]].concat()).json()["verdict"],
        "pass"
    );
}

#[test]
fn project_settings_name_the_target_and_flags_win() {
    let folder = tempfile::tempdir().unwrap();
    let run = |settings: &str, flags: &[&str]| {
        save(folder.path(), "mcp-conform.toml", settings);
        Ended::from(mcp_conform().current_dir(&folder).arg("run").args(flags).output().unwrap())
    };
    let settings = format!(
        "command = ['{BINARY}', 'serve', '--fault', 'bad-cursor-restarts']\ncase = 'pagination/*'\nfail-on = 'should'\n"
    );
    assert_eq!((run(&settings, &[]).code, run(&settings, &["--fail-on", "must"]).code), (1, 0));
    let typo = run("fail_no = 'should'\n", &["--demo"]);
    assert!(typo.code == 2 && typo.stderr.contains("fail-on"), "{}", typo.stderr);
}

/// The server is its own proxy, so that it seems remote and nothing leaves loopback.
#[test]
fn a_remote_server_has_no_tool_called_and_should_want_credentials() {
    for (transport, path) in [("http", "/mcp"), ("sse", "/sse")] {
        let server = Listening::start(transport, &[]);
        let mut command = mcp_conform();
        for variable in ["NO_PROXY", "no_proxy", "http_proxy"] {
            command.env_remove(variable);
        }
        command.env("HTTP_PROXY", server.url.trim_end_matches(path));
        command.args(["run", "--json", "--case", "tools/*", "--case", "http/authentication"]);
        let ended = Ended::from(command.args(["--url", &format!("http://mcp.test{path}")]).output().unwrap());
        assert_eq!(ended.findings(), [format!("should {transport}/authentication-required")]);
        assert_eq!(ended.json()["tools"]["called"], json!([]));
    }
}
