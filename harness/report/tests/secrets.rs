use std::process::Command;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};

use super::samples;
use crate::{redact::Secrets, report::render};

fn secret(name: &str, value: &str) -> Secrets {
    let mut secrets = Secrets::default();
    secrets.add(name, value);
    secrets
}

fn words(line: &[&str]) -> Vec<String> {
    line.iter().map(|word| word.to_string()).collect()
}

#[test]
fn every_spelling_is_masked() {
    let secrets = secret("x-key", "p/a\"ss é&1");
    let spellings = [
        "p/a\"ss é&1",
        r#"p/a\"ss é&1"#,
        r#"p\/a\"ss \u00E9\u00261"#,
        r#"p/a\\\"ss \\u00e9&1"#,
        "p%2Fa%22ss%20%C3%A9%261",
        "p%2fa%22ss+%c3%a9%261",
        "p%252Fa%2522ss%2520%25C3%25A9%25261",
    ];
    for spelling in spellings {
        assert_eq!(secrets.mask(&format!("<{spelling}>")), "<$X_KEY>", "{spelling}");
    }
}

#[test]
fn base64_is_masked_at_any_offset_and_in_both_alphabets() {
    let secrets = secret("KEY", "hunter2???>>>hunter2");
    for before in ["", "u", "u:", "us:"] {
        for engine in [BASE64_STANDARD, BASE64_URL_SAFE] {
            let masked = secrets.mask(&engine.encode(format!("{before}hunter2???>>>hunter2")));
            assert!(masked.contains("$KEY") && masked.len() <= 12, "{masked}");
        }
    }
}

#[test]
fn short_values_are_left_alone() {
    assert_eq!(secret("A", "1234567").mask("1234567"), "1234567");
    assert_eq!(secret("A", "12345678").mask("12345678"), "$A");
}

#[test]
fn a_token_is_masked_without_its_scheme() {
    let secrets = secret("X-Auth", "Bearer abcdefgh1");
    assert_eq!(secrets.mask("Bearer abcdefgh1, abcdefgh1"), "$X_AUTH, $X_AUTH_TOKEN");
}

#[test]
fn overlapping_values_leave_nothing_and_get_their_own_names() {
    let mut secrets = secret("SAME", "abcdefgh12");
    secrets.add("SAME", "gh12345678");
    assert_eq!(secrets.mask("abcdefgh12345678"), "$SAME$SAME_2");
}

#[test]
fn a_name_that_is_set_to_something_else_is_not_used() {
    assert_eq!(secret("PATH", "/opt/other/bin").mask("/opt/other/bin"), "$PATH_2");
}

#[test]
fn secret_looking_arguments_are_found() {
    let cases = [
        (vec!["--x-api-key", "hunter2hunter2"], r#"--x-api-key "$X_API_KEY""#),
        (vec!["--xAccessToken=hunter2hunter2"], r#"--xAccessToken="$XACCESSTOKEN""#),
        (vec!["-e", "X_PAT=hunter2hunter2"], r#"-e X_PAT="$X_PAT""#),
        (vec!["--env=X_SECRET=hunter2hunter2"], r#"--env=X_SECRET="$X_SECRET""#),
        (vec!["--header", "X-Auth: Bearer hunter2hunter2"], r#"--header 'X-Auth: '"$X_AUTH""#),
        (vec!["postgres://me:hunter%402hunter@db/app"], r#"postgres://me:"$URL_PASSWORD"@db/app"#),
        (
            vec!["--url=http://h/?x_key=hunter2hunter2&page=123456789"],
            r#"'--url=http://h/?x_key='"$X_KEY"'&page=123456789'"#,
        ),
        (vec!["postgres://postgres@db/app"], "postgres://postgres@db/app"),
        (vec!["ghp_hunter2hunter2"], r#""$ARGUMENT""#),
        (
            vec!["--key-file", "/etc/server.pem", "--author", "Somebody"],
            "--key-file /etc/server.pem --author Somebody",
        ),
        (
            vec!["--no-auth", "dist/server.js", "--max-tokens=100000000"],
            "--no-auth dist/server.js --max-tokens=100000000",
        ),
    ];
    for (arguments, expected) in cases {
        let mut secrets = Secrets::default();
        secrets.add_arguments(&words(&arguments));
        assert_eq!(secrets.shell_words(&words(&arguments)), expected);
    }
}

#[test]
fn a_shell_reads_back_exactly_the_words() {
    let line = words(&[
        "",
        "plain",
        "two words",
        "it's",
        "$(echo no) `echo no` $HOME",
        "*",
        "~",
        "a;b|c&d",
        "back\\slash",
        "é",
        "-\x1b[31m 100%s",
        "line\n::error::x\n\n",
        "\n",
        "##[group]",
        "\u{202e}1",
        "pre hunter2 'hunter2 post",
    ]);
    let quoted = secret("X_KEY", "hunter2 'hunter2").shell_words(&line);
    assert_eq!(crate::redact::text::inert(&quoted), quoted);
    assert!(!quoted.contains("hunter2"));
    let script = format!(r"printf '%s\0' {quoted}");
    let output = Command::new("sh").args(["-c", &script]).env("X_KEY", "hunter2 'hunter2").output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), line.join("\0") + "\0");
}

#[test]
fn no_member_of_a_report_keeps_a_secret() {
    let masked = |value: &str| {
        let mut report = samples::saying(&format!("see {value}"));
        secret("X_KEY", value).mask_report(&mut report);
        report
    };
    let report = masked("hunter2hunter2");
    assert!(!render::json(&report).contains("hunter2"));
    assert_eq!(report.findings[0].fingerprint, masked("rotated-since").findings[0].fingerprint);
}

#[test]
fn a_value_that_is_also_a_revision_does_not_damage_the_report() {
    let mut report = samples::failing();
    secret("MCP-Protocol-Version", "2025-11-25").mask_report(&mut report);
    assert_eq!(report.target.revisions[0], samples::LEGACY);
}
