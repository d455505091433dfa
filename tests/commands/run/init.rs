//! `mcp-conform init`.

use std::{
    fs,
    path::Path,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use tempfile::tempdir;

use super::{
    mock::{Answer, Mock, text_result},
    save,
};
use crate::common::{BINARY, Ended, failures_in_parallel, mcp_conform};

const FILE: &str = "mcp-conform.toml";

fn execute_in(folder: &Path, args: &[&str], variables: &[(&str, &str)]) -> Ended {
    mcp_conform().current_dir(folder).args(args).envs(variables.iter().copied()).output().unwrap().into()
}

fn read(folder: &Path) -> String {
    fs::read_to_string(folder.join(FILE)).unwrap()
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn the_file_works_with_a_bare_run_and_holds_no_secret() {
    let folder = tempdir().unwrap();
    let script = r#"[ "${API_KEY}$2$MODE" = abcxyz1 ] && exec "$0" serve"#;
    let flags = ["init", "--env", "API_KEY=abc", "--env=MODE=1", "--revision=2025-11-25", "--", "sh", "-c"];
    let ended =
        execute_in(folder.path(), &[&flags[..], &[script, BINARY, "--password", "xyz"]].concat(), &[]);
    assert!(ended.code == 0 && ended.stdout.contains("export API_KEY=… PASSWORD=…"), "{}", ended.stdout);
    let file = read(folder.path());
    assert!(
        file.contains("\"API_KEY=${API_KEY}\"") && file.contains("\"--password\", \"${PASSWORD}\""),
        "{file}"
    );
    assert!(file.contains("# tools.erase_notes = { allow = true }"), "{file}");

    let variables = [("API_KEY", "abc"), ("PASSWORD", "xyz")];
    let ended = execute_in(folder.path(), &["run", "--case=lifecycle/ping"], &variables);
    assert_eq!(ended.code, 0, "{}{}", ended.stdout, ended.stderr);
}

#[test]
fn credentials_for_a_url_become_variables() {
    let (folder, mock) = (tempdir().unwrap(), Mock::start(&["read"], |_| Answer::Usual));
    let url = format!("{}?api_key=in-the-query", mock.url);
    let flags =
        ["init", "--url", &url, "-H", "Authorization: Bearer in-the-shell", "-H", "X-Key: k1", "--token=t1"];
    assert_eq!(execute_in(folder.path(), &flags, &[("MY_TOKEN", "in-the-shell")]).code, 0);
    let file = read(folder.path());
    for expected in ["?api_key=${API_KEY}", "Bearer ${MY_TOKEN}", "X-Key: ${X_KEY}", "${MCP_CONFORM_TOKEN}"] {
        assert!(file.contains(expected), "{expected} in {file}");
    }
}

#[test]
fn each_tools_line_allows_that_tool_alone_whatever_the_server_says() {
    let awkward = [
        ("write.note", json!("it's \"quoted\" \\")),
        ("write\n[run]\nfail-on = 7", json!("line\nbreak\r\u{0}\u{1b}[2J\u{7f}\u{202e}\u{e0041}")),
        ("write* {a,b} \\ \"'", json!("${HOME} ${UNSET} $${HOME}")),
        ("write-${HOME}", json!({"a b": [null, 0.5, 18446744073709551615u64, "${HOME}\u{7f}'"]})),
    ];
    let define = |(name, default): &(&str, Value)| {
        let schema = json!({"type": "object", "properties": {"a": {"default": default}}, "required": ["a"]});
        json!({"name": name, "description": "one\rdemo = true\u{1b}\u{7f}\ndemo = true", "inputSchema": schema})
    };
    let mut tools: Vec<Value> = awkward.iter().map(define).collect();
    tools.push(tools[0].clone());
    let calls = Arc::<Mutex<Vec<Value>>>::default();
    let seen = calls.clone();
    let mock = Mock::start(&[], move |request| match request.method() {
        "tools/list" if request.session.is_some() => Answer::Result(json!({"tools": tools})),
        "tools/call" => {
            seen.lock().unwrap().push(request.message["params"].clone());
            text_result("ok")
        }
        _ => Answer::Usual,
    });
    let folder = tempdir().unwrap();
    assert_eq!(execute_in(folder.path(), &["init", "--url", &mock.url], &[]).code, 0);
    assert!(calls.lock().unwrap().is_empty());
    let file = read(folder.path());
    assert!(file.replace('\n', "").chars().all(|c| !c.is_control() && c != '\u{202e}'), "{file:?}");

    let settings: Vec<&str> = file.lines().filter(|line| line.starts_with("# ")).collect();
    let called = Mutex::new(Vec::new());
    let failures = failures_in_parallel(settings, |line| {
        let folder = tempdir().unwrap();
        save(folder.path(), FILE, &file.replace(line, &line[2..]));
        let ended = execute_in(folder.path(), &["run", "--json", "--case=tools/call"], &[]);
        if ended.code == 2 {
            return Some(format!("{line}: {}", ended.stderr));
        }
        called.lock().unwrap().extend(ended.json()["tools"]["called"].as_array().unwrap().clone());
        None
    });
    assert_eq!(failures, [""; 0]);
    assert_eq!(called.into_inner().unwrap().len(), awkward.len());
    let calls = calls.lock().unwrap();
    for (name, default) in &awkward {
        assert!(
            calls.iter().any(|call| call["name"] == *name && call["arguments"]["a"] == *default),
            "{name}"
        );
    }
}

#[test]
fn nothing_is_overwritten_and_nothing_is_written_for_a_broken_server() {
    let folder = tempdir().unwrap();
    assert_eq!(execute_in(folder.path(), &["init", "--", "false"], &[]).code, 3);
    let broken = ["init", "--", BINARY, "serve", "--fault", "tools-list-fails"];
    assert_eq!(execute_in(folder.path(), &broken, &[]).code, 1);
    assert!(!folder.path().join(FILE).exists());

    save(folder.path(), FILE, "# mine\n");
    assert_eq!(execute_in(folder.path(), &["init", "--demo"], &[]).code, 2);
    assert_eq!(read(folder.path()), "# mine\n");
}
