//! What is printed.

use crate::common::{BINARY, against_reference, as_posix, execute, is_host_advice, mcp_conform, text};

#[test]
fn findings_read_as_bug_reports() {
    let run =
        ["run", "--revision", "2025-11-25", "--case", "jsonrpc/unknown-method", "--case", "prompts/get"];
    let faults = ["--fault", "unknown-method-wrong-code", "--fault", "dies-on-valid-request"];
    let ended = against_reference(&run, "stdio", &faults);
    assert_eq!((ended.code, ended.stderr.as_str()), (1, ""));
    // The counts change with every new rule, and the coverage snapshot has them.
    let (findings, _) = ended.stdout.split_once("Untested requirements").unwrap();
    insta::assert_snapshot!(as_posix(findings).replace(BINARY, "mcp-conform"));
    let last = ended.stdout.lines().last().unwrap();
    assert!(last.starts_with("FAIL  ") && last.contains("Next: fix "), "{last}");
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_server_that_exits_at_once_is_explained() {
    let ended = execute(&["run", "--", "sh", "-c", "echo 'API_KEY is not set' >&2; exit 1"]);
    assert_eq!(ended.code, 3);
    insta::assert_snapshot!(ended.stdout);
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let has_colour = |variables: &[(&str, &str)]| {
        let output = mcp_conform()
            .args(["run", "--demo", "--case", "lifecycle/ping"])
            .envs(variables.iter().copied())
            .output();
        output.unwrap().stdout.contains(&0x1b)
    };
    assert!(!has_colour(&[]));
    assert!(has_colour(&[("CLICOLOR_FORCE", "1")]));
    assert!(!has_colour(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn the_json_of_a_real_run_fits_the_published_schema() {
    let report = against_reference(&["run", "--json"], "http", &["--fault", "foreign-origin-served"]).json();
    let schema = serde_json::from_str(include_str!("../../../schemas/report.schema.json")).unwrap();
    jsonschema::validate(&schema, &report).unwrap();
    for rule in report["requirements"].as_array().unwrap() {
        assert_eq!(rule["reason"].is_string(), !matches!(text(&rule["status"]), "pass" | "fail"), "{rule}");
    }
}

#[test]
fn rerun_reproduces_each_finding_under_its_fingerprint() {
    let faults = [
        "--fault",
        "bad-cursor-restarts",
        "--fault",
        "structured-breaks-schema",
        "--fault",
        "error-code-as-string",
    ];
    let report = against_reference(&["run", "--json"], "stdio", &faults).json();
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(findings.iter().filter(|finding| !is_host_advice(finding)).count(), 3);
    for finding in findings {
        let words = shlex::split(text(&finding["rerun"])).unwrap();
        let args: Vec<&str> =
            ["run", "--json"].into_iter().chain(words[2..].iter().map(String::as_str)).collect();
        let again = execute(&args).json();
        assert!(
            again["findings"]
                .as_array()
                .unwrap()
                .iter()
                .any(|found| found["fingerprint"] == finding["fingerprint"]),
            "{words:?}"
        );
    }
}

#[test]
fn github_gets_annotations_and_a_summary_beside_clean_json() {
    let summary = tempfile::NamedTempFile::new().unwrap();
    let mut command = mcp_conform();
    command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", summary.path());
    command.args([
        "run",
        "--json",
        "--case",
        "lifecycle/opening",
        "--",
        BINARY,
        "serve",
        "--fault",
        "banner-on-stdout",
    ]);
    let ended = crate::common::Ended::from(command.output().unwrap());
    assert_eq!(ended.findings(), ["must stdio/stdout-only-messages"]);
    assert!(ended.stderr.starts_with("::error"), "{}", ended.stderr);
    assert!(std::fs::read_to_string(summary.path()).unwrap().contains("stdout-only-messages"));
}

#[test]
fn explain_gives_the_rule_its_link_its_checks_and_the_fix() {
    insta::assert_snapshot!(execute(&["explain", "jsonrpc/method-not-found-code"]).stdout);
    let typo = execute(&["explain", "jsonrpc/method-not-found"]);
    assert!(typo.code == 2 && typo.stderr.contains("jsonrpc/method-not-found-code"));
}

#[test]
fn every_command_has_examples_in_its_help_and_is_completed() {
    let help = execute(&["--help"]).stdout;
    let listed = help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    let commands =
        listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    let completions = execute(&["completions", "bash"]).stdout;
    for command in commands.filter(|command| *command != "help") {
        assert!(execute(&[command, "--help"]).stdout.contains("Examples:"), "{command}");
        assert!(completions.contains(command), "{command}");
    }
}
