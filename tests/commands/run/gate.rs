//! Which findings fail a run.

use std::fs;

use crate::common::{against_reference, execute};

#[test]
fn a_should_fails_only_when_asked_to() {
    let code = |flags: &[&str]| {
        let run = [&["run", "--case", "pagination/*"], flags].concat();
        against_reference(&run, "stdio", &["--fault", "bad-cursor-restarts"]).code
    };
    assert_eq!((code(&[]), code(&["--fail-on", "should"])), (0, 1));
}

#[test]
fn a_selection_that_matches_nothing_never_passes() {
    for selection in [["--case", "no/such-case"], ["--skip", "*"], ["--case", "http/*"]] {
        assert_eq!(execute(&[&["run", "--demo"], &selection[..]].concat()).code, 3, "{selection:?}");
    }
}

#[test]
fn a_skip_that_matches_nothing_is_pointed_out() {
    let ended = execute(&["run", "--demo", "--case", "lifecycle/ping", "--skip", "tool/*"]);
    assert!(ended.code == 0 && ended.stdout.contains("--skip tool/* matches no case"), "{}", ended.stdout);
}

#[test]
fn a_baseline_excuses_known_faults_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("known.toml");
    let code = |flags: &[&str], faults: &[&str]| {
        let run =
            [&["run", "--revision", "2025-11-25", "--baseline", path.to_str().unwrap()], flags].concat();
        against_reference(
            &run,
            "stdio",
            &faults.iter().flat_map(|fault| ["--fault", fault]).collect::<Vec<_>>(),
        )
        .code
    };
    let calls = ["--case", "tools/call"];
    assert_eq!(code(&["--update-baseline", calls[0], calls[1]], &["result-without-content"]), 0);
    let written = fs::read_to_string(&path).unwrap();

    assert_eq!(code(&calls, &["result-without-content"]), 0, "known");
    assert_eq!(
        code(&calls, &["result-without-content", "content-type-unknown"]),
        1,
        "the same rule on another tool"
    );
    assert_eq!(code(&calls, &[]), 1, "stale");
    assert_eq!(code(&["--case", "lifecycle/ping"], &[]), 0, "not tested by this run");

    let untestable =
        execute(&["run", "--baseline", path.to_str().unwrap(), "--update-baseline", "--", "false"]);
    assert_eq!((untestable.code, fs::read_to_string(&path).unwrap()), (3, written));
}

/// Has the read-only tools `a` and `b`. It prints on stdout in those that `$0` names, and at start-up for `start`.
const PRINTING_SERVER: &str = r#"
tool='"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}'
case $0 in *start*) echo Listening ;; esac
while read -r line; do
  case $line in *'"id":'*) id=${line#*'"id":'}; id=${id%%,*} ;; *) continue ;; esac
  case $line in
    *'"initialize"'*) reply='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"ping"'*) reply='"result":{}' ;;
    *'"tools/list"'*) reply='"result":{"tools":[{"name":"a",'$tool'},{"name":"b",'$tool'}]}' ;;
    *'"tools/call"'*)
      name=${line#*'"name":"'}; name=${name%%'"'*}
      case " $0 " in *" $name "*) echo Working ;; esac
      reply='"result":{"content":[]}' ;;
    *) reply='"error":{"code":-32601,"message":"No"}' ;;
  esac
  echo '{"jsonrpc":"2.0","id":'$id,$reply'}'
done"#;

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_baseline_excuses_the_print_of_one_tool_and_not_that_of_another() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("known.toml");
    let run = |printing: &str, flags: &[&str]| {
        let run = ["run", "--json", "--case", "tools/call", "--baseline", path.to_str().unwrap()];
        execute(&[&run[..], flags, &["--", "sh", "-c", PRINTING_SERVER, printing]].concat())
    };
    assert_eq!(run("a", &["--update-baseline"]).code, 0);
    assert_eq!(run("a", &[]).code, 0);
    for (printing, new) in [("a b", "b"), ("a start", "stdout")] {
        let ended = run(printing, &[]);
        assert_eq!((ended.code, &ended.json()["findings"][0]["subjects"]), (1, &serde_json::json!([new])));
    }
}
