//! `--config`: what a host's file limits is limited, and a bad entry stops no other.

use serde_json::{Value, json};

use super::{
    mock::{Answer, Mock},
    save,
};
use crate::common::{Ended, execute, text};

fn with_config(servers: Value, args: &[&str]) -> Ended {
    let folder = tempfile::tempdir().unwrap();
    let path = save(folder.path(), "host.json", &json!({"mcpServers": servers}).to_string());
    execute(&[args, &["--config", &path]].concat())
}

#[test]
fn no_command_calls_an_excluded_tool_whatever_the_flags_allow() {
    let mock = Mock::start(&["read", "secret"], |_| Answer::Usual);
    let servers = || json!({"a": {"httpUrl": mock.url, "excludeTools": ["secret"]}});
    let report = with_config(
        servers(),
        &["run", "--json", "--case=tools/*", "--call-tools=all", "--allow-tool=secret"],
    )
    .json();
    let item = report["items"].as_array().unwrap().iter().find(|item| item["name"] == "secret").unwrap();
    assert_eq!(item["reason"], "the config file excludes it");
    for command in [&["call", "--tool=secret"][..], &["bench", "--tool=secret", "--duration=0.1"]] {
        let ended = with_config(servers(), command);
        let output = format!("{}{}", ended.stdout, ended.stderr);
        assert!(ended.code > 1 && output.contains("config file excludes"), "{output}");
    }
    with_config(servers(), &["fuzz", "--runs=60", "--seed=1", "--call-tools=all"]);
    assert!(mock.calls_of("secret") == 0 && mock.calls_of("read") > 0);
}

#[test]
fn a_bad_entry_stops_no_other_and_the_run_does_not_pass() {
    let mock = Mock::start(&["read"], |_| Answer::Usual);
    let servers = || json!({"bad": {"command": "${MCP_CONFORM_UNSET}"}, "boxed": {"command": "x", "sandboxEnabled": true}, "good": {"url": mock.url}});
    let run = ["run", "--json", "--case=tools/list"];
    let ended = with_config(servers(), &run);
    let report = ended.json();
    let verdicts: Vec<_> =
        report["servers"].as_object().unwrap().values().map(|server| text(&server["verdict"])).collect();
    assert_eq!((ended.code, verdicts), (3, vec!["untestable", "untestable", "pass"]));
    assert_eq!(with_config(servers(), &[&run[..], &["--server=boxed"]].concat()).code, 2);
}
