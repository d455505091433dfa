//! What a finding shows: its own stderr, a user's whole conversation, and words that say what is wrong.

use serde_json::Value;

use super::{
    mock::{Answer, Mock},
    save, status_of,
};
use crate::common::{Ended, against_reference, execute, text};

/// Each tool logs its name. `bad` sends a faulty result, and `late` logs only after it has answered with an error.
const LOGGING_SERVER: &str = r#"
echo 'starting with API_KEY=made-up-key-1234' >&2
tool() { printf '{"name":"%s","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}' "$1"; }
while read -r line; do
  case $line in *'"id":'*) id=${line#*'"id":'}; id=${id%%,*} ;; *) continue ;; esac
  after=
  case $line in
    *'"initialize"'*) reply='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"tools/list"'*) reply='"result":{"tools":['$(tool first),$(tool bad),$(tool late),$(tool last)']}' ;;
    *'"name":"bad"'*) echo 'in bad, with made-up-key-1234' >&2; reply='"result":{"content":7}' ;;
    *'"name":"late"'*) after='stack of late'; reply='"error":{"code":-32000,"message":"No"}' ;;
    *'"tools/call"'*) echo 'in another tool' >&2; reply='"result":{"content":[]}' ;;
    *) reply='"result":{}' ;;
  esac
  echo '{"jsonrpc":"2.0","id":'$id,$reply'}'
  [ -z "$after" ] || echo "$after" >&2
done"#;

const THREE_CALLS: &str = "\
title: Three calls
steps:
  - request: { method: tools/call, params: { name: first } }
  - expect: { result: <any> }
  - request: { method: tools/call, params: { name: late } }
  - expect: { result: <any> }
";

fn on_logging_server(flags: &[&str]) -> Ended {
    execute(&[&["run", "--revision", "2025-11-25"], flags, &["--", "sh", "-c", LOGGING_SERVER]].concat())
}

fn evidence_of(ended: &Ended, requirement: &str) -> Value {
    let report = ended.json();
    let finding = report["findings"].as_array().unwrap().iter().find(|it| it["requirement"] == requirement);
    finding.unwrap_or_else(|| panic!("{}", ended.stdout))["evidence"].clone()
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_finding_has_the_stderr_of_its_own_call_masked_by_all_that_was_logged() {
    let ended = on_logging_server(&["--json", "--case", "tools/call"]);
    assert_eq!(evidence_of(&ended, "schema/messages-match-schema")["stderr"], "in bad, with $API_KEY\n");
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_failing_case_shows_its_whole_conversation_and_a_stack_that_follows_the_reply() {
    let folder = tempfile::tempdir().unwrap();
    let steps =
        "  - request: { method: tools/call, params: { name: last } }\n  - expect: { result: <any> }\n";
    let case = save(folder.path(), "mine.yaml", &format!("{THREE_CALLS}{}", steps.repeat(7)));
    let flags = ["--cases", &case, "--case", "mine"];
    let evidence = evidence_of(&on_logging_server(&[&flags[..], &["--json"]].concat()), "case/mine");
    let lines = evidence["conversation"].as_array().unwrap();
    assert_eq!((lines.len(), lines.iter().position(|line| line["offending"] == true)), (18, Some(3)));
    assert!(text(&lines[0]["text"]).contains(r#""name":"first""#));
    let shown = on_logging_server(&flags).stdout;
    assert_eq!(shown.matches("  client  │").count(), 9, "{shown}");

    save(folder.path(), "mine.yaml", THREE_CALLS);
    let evidence = evidence_of(&on_logging_server(&[&flags[..], &["--json"]].concat()), "case/mine");
    assert_eq!(evidence["stderr"], "stack of late\n");
}

#[test]
fn a_result_where_none_may_be_is_put_in_words() {
    let folder = tempfile::tempdir().unwrap();
    let steps =
        "title: T\nsteps:\n  - request: { method: tools/list }\n  - expect: { <not>: { result: <any> } }\n";
    let case = save(folder.path(), "mine.yaml", steps);
    let report = Mock::start(&["a"], |_| Answer::Usual).run(&["--cases", &case, "--case", "mine"]).json();
    assert_eq!(
        report["findings"][0]["message"],
        format!("{case}:4: expected an error, got a successful result")
    );
}

#[test]
fn http_heads_are_shown_where_they_matter_or_with_verbose() {
    let shown = |flags: &[&str], fault| {
        against_reference(
            &[&["run", "--revision", "2025-11-25"], flags].concat(),
            "http",
            &["--fault", fault],
        )
        .stdout
    };
    let case = ["--case", "jsonrpc/unknown-method"];
    assert!(!shown(&case, "unknown-method-wrong-code").contains("HTTP 200"));
    assert!(shown(&[&case[..], &["--verbose"]].concat(), "unknown-method-wrong-code").contains("HTTP 200"));
    assert!(shown(&["--case", "http/*origin*"], "foreign-origin-served").contains("HTTP 200"));
}

#[test]
fn only_what_a_server_may_offer_is_untested() {
    let server = Mock::start(&["read", "write"], |_| Answer::Usual);
    let (some, all) = (server.run(&[]).json(), server.run(&["--call-tools", "all"]).json());
    for id in ["sampling/tools-need-capability", "progress/value-increases"] {
        assert_eq!((status_of(&some, id), status_of(&all, id)), ("untested", "not-applicable"), "{id}");
    }
    assert_eq!(status_of(&some, "tasks/id-unique"), "not-applicable");
    let rules = all["requirements"].as_array().unwrap();
    assert!(rules.iter().all(|rule| rule["id"] != "tools/rate-limited"));
    let advice = format!("{} {}", all["requirements"], all["tools"]);
    assert!(!advice.contains("--call-tools") && !advice.contains("--allow-tool"), "{advice}");
}
