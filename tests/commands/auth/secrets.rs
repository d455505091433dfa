//! No token, code or secret reaches any output, even when the server repeats it.

use std::fs;

use regex::Regex;

use super::user::{GOOD_TOKEN, MACHINE, PROBE_TOKENS, User, protected};

/// Every fixed or issued secret of the reference server, and its client credentials in Base64.
const SECRET: &str =
    "reference-[a-z-]+-(token|secret)|(access|refresh|code)-[0-9a-f]{32}|cmVmZXJlbmNlLW1hY2hpbmU6";

#[test]
fn no_format_holds_a_secret() {
    // The faults put refusals, with the echoed token, into the evidence.
    let server = protected(&[
        "--quirk",
        "echoes-credentials",
        "--fault",
        "scope-refusal-bare",
        "--fault",
        "query-token-accepted",
    ]);
    let (user, secret) = (User::new(), Regex::new(SECRET).unwrap());
    let target = ["--url", &server.url, "--scope", "mcp:read"];
    let login = user.login_with(&target, |callback| callback);
    let denial = user.login_with(&target, |callback| {
        callback.replace("code=", "error=access_denied&code=")
            + "&error_description="
            + callback.split(['=', '&']).nth(1).unwrap()
    });
    assert!(denial.stderr.contains("$AUTHORIZATION_CODE"), "{}", denial.stderr);
    let mut outputs = vec![login.stdout, login.stderr, denial.stdout, denial.stderr];
    // So that the run must get another.
    user.change_grant("access_token", "reference-revoked-token".into());

    for (flags, mask) in [
        (vec![], "$ACCESS_TOKEN"),
        ([&MACHINE[..], &["--client-credentials"]].concat(), "$ACCESS_TOKEN"),
        ([&GOOD_TOKEN[..], &PROBE_TOKENS].concat(), "$MCP_CONFORM_NARROW_TOKEN"),
        (vec!["--token", "reference-narrow-token"], "$MCP_CONFORM_TOKEN"),
    ] {
        let run =
            ["run", "--out", "out", "--revision", "2026-07-28", "--case", "auth/*", "--case", "tools/call"];
        let mut command = user.command(&[&run, &target, &flags]);
        let output = command
            .env("GITHUB_ACTIONS", "true")
            .env("GITHUB_STEP_SUMMARY", "out/summary.md")
            .output()
            .unwrap();
        let files = user
            .home
            .path()
            .join("out")
            .read_dir()
            .unwrap()
            .map(|entry| fs::read(entry.unwrap().path()).unwrap());
        let texts = Vec::from_iter(
            files.chain([output.stdout, output.stderr]).map(|bytes| String::from_utf8(bytes).unwrap()),
        );
        assert!(
            texts.len() >= 9 && texts.iter().any(|text| text.contains(&format!("Bearer {mask}"))),
            "{flags:?}"
        );
        outputs.extend(texts);
    }
    for output in outputs {
        // Markdown escapes punctuation.
        assert_eq!(secret.find(&output.replace('\\', "")).map(|found| found.as_str()), None);
    }
}
