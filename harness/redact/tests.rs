use std::process::Command;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::{Secrets, hide_values, locate, shell::Shell};
use crate::spec::catalogue;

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
        assert_eq!(secrets.words_for(Shell::Posix, &words(&arguments)), expected);
    }
}

const SPACED_SECRET: &str = "hunter2 'hunter2";

fn awkward_words() -> Vec<String> {
    words(&[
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
        "--",
        "--%20",
        "-a.b",
        "a,b",
        "@a",
        "it’s “so”",
        r#"{"a":"b c"}"#,
        "C:\\my data\\",
        "-\x1b[31m 100%s",
        "line\n::error::x\n\n",
        "\n",
        "##[group]",
        "\u{202e}1",
        "pre hunter2 'hunter2 post",
    ])
}

fn quote_awkward_words(shell: Shell) -> String {
    let quoted = secret("X_KEY", SPACED_SECRET).words_for(shell, &awkward_words());
    assert_eq!(crate::redact::text::inert(&quoted), quoted);
    assert!(!quoted.contains("hunter2"));
    quoted
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn a_shell_reads_back_exactly_the_words() {
    let script = format!(r"printf '%s\0' {}", quote_awkward_words(Shell::Posix));
    let output = Command::new("sh").args(["-c", &script]).env("X_KEY", SPACED_SECRET).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), awkward_words().join("\0") + "\0");
}

#[test]
fn words_are_quoted_for_powershell() {
    let line = words(&["run", "--", r"dist\a.js", "it's $5", "Key: hunter2hunter2 $\"", "a\n"]);
    let quoted = secret("X_KEY", "hunter2hunter2").words_for(Shell::PowerShell, &line);
    assert_eq!(quoted, r#"run '--' dist\a.js 'it''s $5' "Key: ${env:X_KEY} `$`"" "a`u{a}""#);
}

#[test]
#[ignore = "needs PowerShell 7.3 and Node.js"]
fn powershell_reads_back_exactly_the_words() {
    let folder = tempfile::tempdir().unwrap();
    let save = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    save("show.js", "require('fs').writeFileSync('shown', JSON.stringify(process.argv.slice(2)))");
    // The command that npm installs is a script.
    save("shim.ps1", "ConvertTo-Json ([string[]]$args) | Set-Content shown");
    for program in ["node show.js", "./shim.ps1"] {
        save("line.ps1", &format!("{program} {}", quote_awkward_words(Shell::PowerShell)));
        let mut shell = Command::new("pwsh");
        shell.args(["-NoProfile", "line.ps1"]).env("X_KEY", SPACED_SECRET).current_dir(&folder);
        assert!(shell.status().unwrap().success());
        let shown = std::fs::read(folder.path().join("shown")).unwrap();
        assert_eq!(serde_json::from_slice::<Vec<String>>(&shown).unwrap(), awkward_words(), "{program}");
    }
}

#[test]
fn secrets_within_an_argument_are_masked_however_short_and_a_shell_puts_them_back() {
    let cases = [
        (r#"{"apiKey":"pw1","region":"eu"}"#, r#"'{"apiKey":"'"$APIKEY"'","region":"eu"}'"#),
        (r#"--params={"key":"hunter2hunter2"}"#, r#"'--params={"key":"'"$KEY"'"}'"#),
        ("Server=db;Password=p w;Pooling=true", r#"'Server=db;Password='"$PASSWORD"';Pooling=true'"#),
        ("Password=p w;Uid=me", r#"Password="$PASSWORD""#),
        ("Uid=me;Pwd={p;w}", r#"'Uid=me;Pwd='"$PASSWORD""#),
        ("exec server --x-token abc123def -v", r#"'exec server --x-token '"$X_TOKEN"' -v'"#),
        ("Uid=me;Pwd=pw1", r#"'Uid=me;Pwd='"$PASSWORD""#),
        ("redis://:pw1@db", r#"redis://:"$URL_PASSWORD"@db"#),
        ("https://pw1@h/mcp?key=pw2", r#"https://"$URL_USER"'@h/mcp?key='"$KEY""#),
        ("https://h/s/9f8e7d6c5b4a39281706/mcp", r#"https://h/s/"$URL_PATH"/mcp"#),
        ("https://h/my-mcp-server-2025/v1/messages", "https://h/my-mcp-server-2025/v1/messages"),
        ("--x-token pw1 --x-auth none DEBUG=1", r#"--x-token "$X_TOKEN" --x-auth none DEBUG=1"#),
    ];
    for (line, expected) in cases {
        let arguments =
            if line.starts_with("--x") { words(&Vec::from_iter(line.split(' '))) } else { words(&[line]) };
        let mut secrets = Secrets::default();
        secrets.add_arguments(&arguments);
        assert_eq!(secrets.words_for(Shell::Posix, &arguments), expected);
        assert_eq!(secrets.mask(expected), expected, "masking twice changes nothing");
    }
}

#[test]
fn a_short_header_is_masked_only_after_its_name() {
    let mut secrets = Secrets::default();
    secrets.add_credential("X-Tenant", "abc");
    assert_eq!(
        secrets.mask("x-tenant: abc, abc, X-Tenant: abcd"),
        "x-tenant: $X_TENANT, abc, X-Tenant: abcd"
    );
}

#[test]
fn what_only_the_server_knows_is_masked_by_its_shape_or_its_name() {
    let cases = [
        ("using sk_live_51Hx9made0up", "using $TOKEN"),
        (r"ready\nghp_0123456789abcdefghijkl.", r"ready\n$TOKEN."),
        ("\x1b[32msk_live_51Hx9made0up", "\x1b[32m$TOKEN"),
        (r#"{"password":"a\"b","n":1}"#, r#"{"password":"$PASSWORD","n":1}"#),
        (r#""{\"api_key\": \"a\\\"b\"}""#, r#""{\"api_key\": \"$API_KEY\"}""#),
        (r#"{"password":1234}"#, r#"{"password":$PASSWORD}"#),
        ("{ slackToken: 'made-up-value' }", "{ slackToken: '$SLACKTOKEN' }"),
        ("{'client_secret': 'x y'}", "{'client_secret': '$CLIENT_SECRET'}"),
        ("STRIPE_KEY=made-up-value PORT=80", "STRIPE_KEY=$STRIPE_KEY PORT=80"),
        ("API key: abc123def", "API key: $API_KEY"),
        ("Authorization: Basic bWU6aHVudGVy", "Authorization: $AUTHORIZATION"),
        ("sent Bearer abcdef0123456", "sent Bearer $TOKEN"),
        ("at postgres://me:pw@db/app", "at postgres://me:$URL_PASSWORD@db/app"),
        ("GET /v1?key=9f8e7d6c5b4a39281706&n=1", "GET /v1?key=$KEY&n=1"),
    ];
    for (text, masked) in cases {
        assert_eq!(Secrets::default().mask(text), masked);
        assert_eq!(Secrets::default().mask(masked), masked);
    }
}

#[test]
fn ordinary_evidence_and_our_own_words_are_left_alone() {
    let texts = [
        r#"{"progressToken":"mcp-conform-17","nextPageToken":"CAESBggBEAEYAQ","maxTokens":100000000}"#,
        r#"{"nextCursor":"eyJhbGciOiJIUzI1NiJ9.eyJwIjoyfQ.c2lnbmF0dXJl","key":"user-123456789"}"#,
        r#"{"properties":{"password":{"type":"string"},"api_key":"string"},"required":["password"]}"#,
        r#"{"description":"password: the one of the account","text":"Enter the password:","token":"ETH"}"#,
        r#"Bearer resource_metadata="http://localhost:80/a@b", error="invalid_token""#,
        "sk_learn_train_a_model_quickly, task_live_2025_totals, note://a?token={token}",
        "connect(password=password, api_key=os.getenv('X'), secret=args.secret) PWD=/home/me",
        "SyntaxError: Unexpected token: 'x' at getToken:12:34",
    ];
    let rules = catalogue::all().iter().flat_map(|known| [known.rule, known.fix.unwrap_or_default()]);
    for text in texts.into_iter().chain(rules) {
        assert_eq!(Secrets::default().mask(text), text);
    }
}

#[test]
fn a_secret_that_a_message_cuts_short_is_masked() {
    assert_eq!(secret("X_KEY", "0123456789abcdef").mask("is \"see 0123456789…\""), "is \"see $X_KEY…\"");
}

#[test]
fn data_becomes_its_types_and_the_protocol_stays() {
    let cases = [
        (
            r#"{"id":1,"result":{"content":[{"type":"text","text":"Ann"}],"isError":false}}"#,
            r#"{"id":1,"result":{"content":[{"type":"text","text":<string>}],"isError":false}}"#,
        ),
        (
            r#"ready [{"result":{"structuredContent":{"type":"a\"","n":[1,true,null,NaN],"cut":"An"#,
            r#"ready [{"result":{"structuredContent":{"type":<string>,"n":[<number>,<boolean>,null,NaN],"cut":<string>"#,
        ),
        (r#"{"result":{"_meta":{"user":"Ann"}}}"#, r#"{"result":{"_meta":{"user":<string>}}}"#),
        (r#"{"id":1,"content":[{"text":"Ann"}]}"#, r#"{"id":1,"content":[{"text":<string>}]}"#),
        (r#"{"result":{"email":"a@b"}}"#, r#"{"result":{"email":<string>}}"#),
        (
            r#"{"method":"tools/call","params":{"name":"find","arguments":{"name":"Ann"}}}"#,
            r#"{"method":"tools/call","params":{"name":"find","arguments":{"name":<string>}}}"#,
        ),
        (
            r#"{"error":{"code":1,"message":"no","data":{"user":"Ann"}}}"#,
            r#"{"error":{"code":1,"message":"no","data":{"user":<string>}}}"#,
        ),
    ];
    let kept = r#"{"result":{"tools":[{"name":"a","inputSchema":{"default":1}}],"nextCursor":"2"}}"#;
    for (message, shown) in cases.into_iter().chain([(kept, kept)]) {
        assert_eq!(String::from_utf8(hide_values(message.as_bytes(), None, false).0).unwrap(), shown);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn masking_keeps_to_whole_characters_in_any_text(pieces in vec(select(Vec::from_iter(PIECES.split('|'))), 0..14)) {
        let text = pieces.concat();
        for (range, _) in secret("X_KEY", "é-hunter2-é").find(text.as_bytes()) {
            prop_assert!(text.get(range).is_some());
        }
        prop_assert!(str::from_utf8(&hide_values(text.as_bytes(), None, false).0).is_ok());
    }

    #[test]
    fn the_faulty_value_stays_marked_and_its_neighbours_go(before in ".+", faulty in ".*", after in ".+") {
        let data = serde_json::json!({"a": [before], "b": faulty, "c": after});
        let message = format!(r#"{{"result":{{"structuredContent":{data}}}}}"#);
        let mark = locate(message.as_bytes(), &words(&["result", "structuredContent", "b"]));
        let (shown, mark) = hide_values(message.as_bytes(), mark, false);
        let (shown, marked) = (String::from_utf8(shown).unwrap(), format!(r#""b":{}"#, data["b"]));
        prop_assert_eq!(&shown[mark.unwrap()], &marked);
        prop_assert_eq!(shown, format!(r#"{{"result":{{"structuredContent":{{"a":[<string>],{marked},"c":<string>}}}}}}"#));
    }
}

const PIECES: &str =
    r#"password|token|é-hunter2-é|é|=|:|"|'|\|;| |{"result":|{|}|[|,|1|://|@|Bearer |sk_live_12345678|…"#;

#[test]
fn the_result_in_a_notification_about_a_task_is_data() {
    let message =
        br#"{"method":"notifications/tasks","params":{"taskId":"t","result":{"content":[{"text":"Ann"}]}}}"#;
    let shown = String::from_utf8(hide_values(message, None, false).0).unwrap();
    assert!(shown.contains(r#""taskId":"t""#) && !shown.contains("Ann"), "{shown}");
}
