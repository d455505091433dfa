use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser};
use serde_json::json;
use tempfile::tempdir;

use super::*;
use crate::config::testing::*;

#[derive(Parser)]
enum Cli {
    Run {
        #[command(flatten)]
        target: Target,
        #[arg(long, value_parser = ["must", "should"], default_value = "must")]
        fail_on: String,
        #[arg(long)]
        revision: Vec<String>,
        #[arg(long)]
        out: Option<PathBuf>,
    },
    Bench {
        #[command(flatten)]
        target: Target,
        #[arg(long)]
        duration: Option<humantime::Duration>,
        #[arg(long, conflicts_with = "duration")]
        runs: Option<u32>,
        #[arg(long)]
        args: Option<String>,
    },
}

#[derive(Args)]
struct Target {
    #[arg(long)]
    url: Option<String>,
    #[arg(long)]
    demo: bool,
    #[arg(long)]
    server: Option<String>,
    #[arg(long = "header", short = 'H', value_parser = header)]
    headers: Vec<String>,
    #[arg(long)]
    env: Vec<String>,
    #[arg(long)]
    cwd: Option<PathBuf>,
    #[arg(long)]
    timeout: Option<humantime::Duration>,
    #[arg(long)]
    json: bool,
    #[arg(last = true)]
    command: Vec<String>,
}

fn header(text: &str) -> std::result::Result<String, String> {
    text.contains(':').then(|| text.to_owned()).ok_or_else(|| format!("no colon in {text}"))
}

const FULL: &str = r#"
command = ["./server", "--port", 80]
timeout = "5s"
json = true
fail_on = "should"
revision = [2025-11-25, "2026-07-28"]
env = { A = "${TOKEN}", B = 2 }

[bench]
timeout = "1s"
json = false
runs = 1_000
args = { text = "hi" }
env.B = "own"

[tools."files.read"]
arguments = { path = "${userHome}", depth = 0x10, ratio = 0.5, tags = [true] }

[tools.raw]
arguments = '{"value": null}'
"#;

fn load_text(text: impl AsRef<[u8]>, subcommand: &str) -> Result<ProjectSettings> {
    let folder = tempdir().unwrap();
    let path = write(&folder, "mcp-conform.toml", text);
    load_with(&environment, &path, &Cli::command(), subcommand)
}

/// The merged command line, which must parse, with `|` between words and `DIR` for the file's folder.
fn merged(text: &str, typed: &str) -> String {
    let folder = tempdir().unwrap();
    let path = write(&folder, "mcp-conform.toml", text);
    let words = std::iter::once("tool").chain(typed.split(' '));
    let argv: Vec<OsString> = words.map(OsString::from).collect();
    let given = Cli::command().try_get_matches_from(&argv).unwrap();
    let (name, own_matches) = given.subcommand().unwrap();
    let settings = load_with(&environment, &path, &Cli::command(), name).unwrap();
    let merged = settings.merge_into(argv.clone(), &given);
    assert_eq!(merged, settings.merge_into(argv, own_matches));
    Cli::command().try_get_matches_from(&merged).unwrap();
    let joined = merged[1..].join("|".as_ref());
    joined.to_str().unwrap().replace(folder.path().to_str().unwrap(), "DIR")
}

#[test]
fn keys_become_flags_however_the_file_is_saved() {
    let expected = "run|--timeout=5s|--json|--fail-on=should|--revision=2025-11-25|--revision=2026-07-28\
        |--env=A=s3cret-value|--env=B=2|--cwd=DIR|--|./server|--port|80";
    assert_eq!(merged(FULL, "run"), expected);
    assert_eq!(merged(FULL, "run --"), expected);
    let untidy = FULL.replace("80]", "80,] # note\n").replace("fail_on", "Fail-On");
    assert_eq!(merged(&with_bom_and_crlf(&untidy), "run"), expected);
    assert_eq!(merged("", "run --demo"), "run|--demo");
}

#[test]
fn a_commands_table_wins_over_the_top() {
    assert_eq!(
        merged(FULL, "bench"),
        r#"bench|--env=A=s3cret-value|--timeout=1s|--runs=1000|--args={"text":"hi"}|--env=B=own|--cwd=DIR|--|./server|--port|80"#
    );
    let two_targets = "url = 'u'\nheaders.K = '${UNSET}'\n[bench]\ndemo = true";
    assert_eq!(merged(two_targets, "bench"), "bench|--demo");
}

#[test]
fn flags_win_over_the_file() {
    for (text, typed, expected) in [
        ("fail-on = 'should'", "run --fail-on must", "run|--fail-on|must"),
        ("revision = ['a', 'b']", "run --revision c", "run|--revision|c"),
        ("runs = 5", "bench --duration 1s", "bench|--duration|1s"),
        ("duration = '1s'", "bench --runs 5", "bench|--runs|5"),
        ("env = ['A=1', 'a=2']", "run --env A=3", "run|--env=a=2|--env|A=3"),
        ("headers = { Key = 1, Other = 2 }", "run -H key:3", "run|--header=Other: 2|-H|key:3"),
    ] {
        assert_eq!(merged(text, typed), expected);
    }
}

#[test]
fn a_typed_target_replaces_the_whole_of_the_files() {
    let text = "url = 'u'\ncommand = 'x'\nheader = 'K: v'\nenv.A = 1\ncwd = 'd'\njson = true";
    for target in ["--demo", "--url other", "-- other run"] {
        let expected = format!("run|--json|{}", target.replace(' ', "|"));
        assert_eq!(merged(text, &format!("run {target}")), expected);
    }
}

#[test]
fn paths_start_at_the_file_and_a_command_is_split_once() {
    let text = "out = 'reports'\ncwd = '/srv'\ncommand = \"node 'a b.js' ${SPACED}\"";
    let paths =
        if cfg!(windows) { r"--out=DIR\reports|--cwd=C:/srv" } else { "--out=DIR/reports|--cwd=/srv" };
    assert_eq!(merged(text, "run"), format!("run|{paths}|--|node|a b.js|two words"));
}

#[test]
fn tool_arguments_become_json() {
    let settings = load_text(FULL, "run").unwrap();
    let expected = json!({
        "files.read": { "path": "/home/user", "depth": 16, "ratio": 0.5, "tags": [true] },
        "raw": { "value": null },
    });
    assert_eq!(json!(settings.tool_arguments), expected);
    assert_eq!(settings.substituted, [("TOKEN".to_owned(), SECRET.to_owned())]);
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (mistake, cause) in [
        ("timout = '1s'", "unknown key `timout`; did you mean `timeout`?"),
        ("[bnech]", "did you mean `bench`?"),
        ("bench.durtion = '1s'", "did you mean `duration`?"),
        ("run.runs = 1", "unknown key `runs`"),
        ("help = true", "unknown key `help`"),
        ("run = true", "must be a table"),
        ("tools.a.argumnets = {}", "did you mean `arguments`?"),
        ("tools.a.arguments = [1]", "arguments = {"),
        ("tools.a.arguments = '{'", "is not JSON"),
        ("tools.a.arguments.x = nan", "out of range"),
        ("timeout = 'soon'", "invalid `timeout`"),
        ("timeout = ['1s', '2s']", "one value"),
        ("out = 'x'\tjson", "invalid TOML"),
        ("json = 'yes'", "true or false"),
        ("url = '${UNSET}'", "UNSET is not set"),
        ("header = '${TOKEN}'", "expected NAME: VALUE"),
        ("env.A = ['s3cret-value']", "expected a string"),
        ("command = []", "`command` is empty"),
        ("command = \"a 'b\"", "unclosed quote"),
        ("run.fail-on = 'may'", "expected one of must, should"),
        ("fail_on = 'must'", "along with the `fail-on` above"),
    ] {
        let text = with_bom_and_crlf(&format!("fail-on = 'must'\n{mistake}\n"));
        assert_error(&load_text(text, "run").unwrap_err(), Some(2), cause);
    }
    let both = load_text("runs = 1\nduration = '1s'", "bench").unwrap_err();
    assert_error(&both, Some(2), "along with the `runs` above");
}

#[test]
fn damage_never_panics() {
    assert_survives_damage(FULL, |bytes| load_text(bytes, "bench").err());
}

#[test]
fn another_server_does_not_get_the_headers_of_the_one_that_the_file_names() {
    let file = "server = 'a'\nheaders = { X-Key = 'for-a' }\n[bench]\nserver = 'b'\n";
    assert!(merged(file, "run --server a").contains("for-a"));
    assert!(!merged(file, "run --server b").contains("for-a"));
    assert!(!merged(file, "bench").contains("for-a"));
}
