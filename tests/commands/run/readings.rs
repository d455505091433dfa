//! How rules are read where the specification leaves room, and that our own limits are no one's fault.

use serde_json::{Value, json};

use super::status_of;
use crate::common::{Ended, Listening, against_reference, execute, is_host_advice, mcp_conform, text};

/// A 2025-11-25 server in `sh` with one tool. `$1` is its `outputSchema`, and `$2` what it returns.
const ONE_TOOL: &str = r#"
while read -r line; do
  id=${line#*'"id":'}; id=${id%%,*}
  case $line in
    *'"method":"notifications/'*) continue ;;
    *'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"one","version":"1"}}' ;;
    *'"tools/list"'*) result='{"tools":[{"name":"get","inputSchema":{"type":"object"},"outputSchema":'$1',"annotations":{"readOnlyHint":true}}]}' ;;
    *'"tools/call"'*) result='{"content":[{"type":"text","text":'$3'}],"structuredContent":'$2'}' ;;
    *) result='{}' ;;
  esac
  printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done"#;

fn call_tool(properties: Value, structured: &str) -> Ended {
    let schema = json!({"type": "object", "properties": properties}).to_string();
    let run = ["run", "--json", "--revision", "2025-11-25", "--case", "tools/call", "--"];
    let copy = json!(structured).to_string();
    execute(&[&run[..], &["sh", "-c", ONE_TOOL, "sh", &schema, structured, &copy]].concat())
}

fn one_case(case: &str, revision: &str, transport: &str, switches: &[&str]) -> Ended {
    against_reference(&["run", "--json", "--revision", revision, "--case", case], transport, switches)
}

fn messages(ended: &Ended) -> Vec<String> {
    let report = ended.json();
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| !is_host_advice(finding))
        .map(|finding| text(&finding["message"]).to_owned())
        .collect()
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_result_with_numbers_beyond_a_double_is_valid() {
    let numbers = format!(
        r#"{{"a":[1e400,1e999999999,{},18446744073709551616,18446744073709551617]}}"#,
        "7".repeat(321)
    );
    let ended = call_tool(
        json!({"a": {"type": "array", "uniqueItems": true, "items": {"type": "integer"}}}),
        &numbers,
    );
    assert_eq!((ended.code, ended.findings()), (0, vec![]));
    assert_eq!(status_of(&ended.json(), "tools/structured-matches-output-schema"), "pass");
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_pattern_that_backtracks_for_ever_hides_no_other_fault() {
    let properties = json!({"slow": {"pattern": "^(a|aa|(?=a)a)+\\1$"}, "n": {"type": "integer"}});
    let ended = call_tool(properties, &json!({"slow": "a".repeat(80) + "!", "n": "1"}).to_string());
    assert_eq!(
        messages(&ended),
        [r#"result.structuredContent.n: breaks the outputSchema: "1" is not of type "integer""#]
    );
}

#[test]
fn a_traversal_probe_that_could_show_no_leak_is_no_pass() {
    let status = |switches: &[&str]| {
        let ended = one_case("resources/path-traversal", "2026-07-28", "stdio", switches);
        status_of(&ended.json(), "resources/no-path-traversal").to_owned()
    };
    // On Windows, a path cannot climb from another drive to the system's.
    let is_within_reach =
        ["/etc/passwd", "/Windows/win.ini"].iter().any(|file| std::path::Path::new(file).exists());
    assert_eq!(status(&[]), if is_within_reach { "pass" } else { "untested" });
    assert_eq!(status(&["--fault", "path-traversal-as-blob"]), "fail");
    assert_eq!(status(&["--quirk", "file-template-with-suffix"]), "untested");
}

#[test]
fn the_code_for_an_unknown_method_is_a_must_only_on_modern_http() {
    for (revision, transport, fault, level) in [
        ("2025-11-25", "http", "unknown-method-wrong-code", "should"),
        ("2026-07-28", "stdio", "unknown-method-succeeds", "should"),
        ("2026-07-28", "http", "unknown-method-succeeds", "must"),
    ] {
        let findings =
            one_case("jsonrpc/unknown-method", revision, transport, &["--fault", fault]).findings();
        assert!(
            findings.contains(&format!("{level} jsonrpc/method-not-found-code")),
            "{revision}: {findings:?}"
        );
    }
}

#[test]
fn to_serve_any_origin_is_a_must_unless_the_server_is_public_and_protected() {
    for (transport, path, rule) in
        [("http", "mcp", "http/origin-invalid-403"), ("sse", "sse", "sse/origin-validated")]
    {
        for (is_public, is_protected, level) in
            [(true, true, "should"), (true, false, "must"), (false, true, "must")]
        {
            let mut switches = vec!["--fault", "origin-unchecked"];
            switches.extend(is_protected.then_some("--protected"));
            let server = Listening::start(transport, &switches);
            // As its own proxy, the server on loopback gets the requests for a public name.
            let url = if is_public { format!("http://mcp.example.test/{path}") } else { server.url.clone() };
            let mut command = mcp_conform();
            command
                .env("HTTP_PROXY", &server.url)
                .env("http_proxy", &server.url)
                .env_remove("NO_PROXY")
                .env_remove("no_proxy");
            command.args([
                "run",
                "--json",
                "--revision",
                "2025-11-25",
                "--case",
                "*/foreign-origin*",
                "--url",
                &url,
            ]);
            command.args(["-H", "Authorization: Bearer reference-good-token"]);
            let mut findings = Ended::from(command.output().unwrap()).findings();
            findings.dedup();
            assert_eq!(
                findings,
                [format!("{level} {rule}")],
                "public: {is_public}, protected: {is_protected}"
            );
        }
    }
}

#[test]
fn metadata_that_is_nearly_identical_is_a_should_with_both_values() {
    for (fault, rule, path) in [
        ("issuer-ends-in-slash", "auth/http-uses-this-scheme", "/\""),
        ("resource-is-above-endpoint", "auth/resource-metadata-served", "/mcp"),
    ] {
        let server = Listening::start("http", &["--fault", fault]);
        let cases = ["--case", "auth/resource-metadata", "--case", "auth/authorization-server"];
        let run = [
            "run",
            "--json",
            "--revision",
            "2025-11-25",
            "--token",
            "reference-good-token",
            "--url",
            &server.url,
        ];
        let ended = execute(&[&run[..], &cases].concat());
        assert_eq!(ended.findings(), [format!("should {rule}")]);
        let (origin, message) = (server.url.trim_end_matches("/mcp"), &messages(&ended)[0]);
        assert!(
            message.contains(&format!("\"{origin}\"")) && message.contains(&format!("{origin}{path}")),
            "{message}"
        );
    }
}

#[test]
fn a_call_with_the_id_0_must_be_cancellable_too() {
    let ended =
        one_case("cancellation/running", "2025-11-25", "stdio", &["--fault", "id-zero-not-cancelled"]);
    assert_eq!(ended.findings(), ["should cancellation/work-stops-without-response"]);
    assert!(messages(&ended)[0].contains("the id 0"), "{}", ended.stdout);
}

#[test]
fn a_finding_links_to_the_revision_in_which_it_was_seen() {
    let page = "https://modelcontextprotocol.io/specification/2025-03-26/basic#responses";
    let ended = one_case("jsonrpc/ids", "2025-03-26", "stdio", &["--fault", "large-id-truncated"]);
    assert_eq!(ended.json()["findings"][0]["link"], page);
    assert!(execute(&["explain", "jsonrpc/response-id-echoed"]).stdout.contains(page));
    let listed = execute(&["list", "requirements", "--revision", "2025-03-26", "--json"]).json();
    let mut rules = listed["requirements"].as_array().unwrap().iter();
    assert_eq!(rules.find(|rule| rule["id"] == "jsonrpc/response-id-echoed").unwrap()["link"], page);
}
