use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use crate::{
    redact::{Secrets, locate},
    report::{excerpt::brief_stderr, model::Line},
};

fn line(bytes: impl AsRef<[u8]>, path: &[&str]) -> Line {
    let mut secrets = Secrets::default();
    secrets.add("X_KEY", "123456789012");
    let path: Vec<_> = path.iter().map(|step| step.to_string()).collect();
    Line::of_bytes(None, bytes.as_ref(), true, locate(bytes.as_ref(), &path), &secrets)
}

#[test]
fn the_member_at_a_path_is_marked() {
    let message = r#" {"id": 1, "a\"b" : [ {"id":2}, "x" ], "\u0063": null}"#;
    let cases: [(&[&str], &str); 7] = [
        (&["id"], r#""id": 1"#),
        (&["a\"b"], r#""a\"b" : [ {"id":2}, "x" ]"#),
        (&["a\"b", "0", "id"], r#""id":2"#),
        (&["a\"b", "1"], r#""x""#),
        (&["a\"b", "0", "missing", "deeper"], r#"{"id":2}"#),
        (&["c"], r#""\u0063": null"#),
        (&[], ""),
    ];
    for (path, marked) in cases {
        assert_eq!(line(message, path).parts()[1], marked);
    }
}

#[test]
fn the_mark_follows_its_member_through_masking() {
    let message = r#"{"a":123456789012,"b":"x123456789012","c":1}"#;
    assert_eq!(line(message, &["b"]).parts(), [r#"{"a":$X_KEY,"#, r#""b":"x$X_KEY""#, r#","c":1}"#]);
}

#[test]
fn invalid_utf8_is_spelt_out() {
    let line = line(b"caf\xe9 \xff", &["id"]);
    assert_eq!((line.text.as_str(), line.mark), (r"caf\xe9 \xff", None));
}

#[test]
fn a_long_message_keeps_the_way_to_its_member() {
    let tool = |number| json!({ "name": format!("tool_{number}"), "description": "é".repeat(500), "inputSchema": { "type": 7 } });
    let message =
        json!({ "jsonrpc": "2.0", "id": 1, "result": { "tools": Vec::from_iter((0..100).map(tool)) } });
    let stored = line(message.to_string(), &["result", "tools", "60", "inputSchema", "type"]);
    assert!(stored.text.len() <= 2_000);
    let brief = stored.brief();
    assert_eq!((stored.parts()[1], brief.parts()[1]), (r#""type":7"#, r#""type":7"#));
    let rows = brief.rows().into_iter().map(|row| " ".repeat(row.indent) + &row.parts.concat());
    insta::assert_snapshot!(rows.collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_long_text_without_structure_is_clipped() {
    let line = line("[INFO] ".to_owned() + &"é".repeat(5_000), &[]);
    assert!(line.text.ends_with("é…[9408 bytes left out]"), "{}", line.text);
}

#[test]
fn a_long_stack_keeps_its_error_and_the_authors_frames() {
    let library = |frame: &str| frame.repeat(20);
    let node = format!(
        "TypeError: x\n    at find (/app/server.js:3:9)\n{}",
        library("    at run (/app/node_modules/sdk/mcp.js:1:1)\n")
    );
    assert_eq!(brief_stderr(&node), ["TypeError: x", "    at find (/app/server.js:3:9)", "    …"]);
    let python = format!(
        "Traceback\n{}  File \"/app/server.py\", line 3\n    a[1]\nKeyError: 1",
        library("  File \"/env/site-packages/mcp/base.py\", line 1\n    run()\n")
    );
    assert_eq!(
        brief_stderr(&python),
        ["Traceback", "  …", "  File \"/app/server.py\", line 3", "    a[1]", "KeyError: 1"]
    );
    let noise = brief_stderr(&Vec::from_iter((1..=100).map(|number| number.to_string())).join("\n"));
    assert_eq!([&noise[0], &noise[6], &noise[14]], ["1", "… 86 lines, which --verbose shows", "100"]);
}

#[test]
fn clipping_never_leaves_half_a_secret() {
    assert!(!line("x".repeat(594) + "123456789012", &[]).text.contains("123"));
    let message = json!({ "a": "x".repeat(1_494) + "123456789012" + &"x".repeat(600) });
    assert!(!line(message.to_string(), &[]).text.contains("123"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_mark_always_starts_at_its_member(before in ".{0,400}", value in ".{0,400}", after in ".{0,400}") {
        let line = line(serde_json::json!({ "a": before, "m": value, "z": after }).to_string(), &["m"]);
        prop_assert!(line.parts()[1].starts_with(r#""m":""#));
        prop_assert!(line.brief().parts()[1].starts_with(r#""m":""#));
        prop_assert!(line.text.len() <= 2_000 && line.brief().text.len() <= 400);
    }

    #[test]
    fn rows_are_narrow_and_lose_nothing(text in r#"[\[{]([\[\]{}",:\\ é\x01]|[a-z]{1,60}){0,60}[\]}]"#, start in 0..300_usize, length in 0..99_usize) {
        let line = Line { text, mark: Some((start, start + length)), ..line("", &[]) };
        let without_spaces = |text: &str| text.replace(' ', "");
        for line in [line.brief(), line] {
            let rows: Vec<String> = line.rows().iter().map(|row| row.parts.concat()).collect();
            prop_assert_eq!(without_spaces(&rows.concat()), without_spaces(&line.text));
            prop_assert!(rows.iter().all(|row| row.chars().count() <= 94));
        }
    }
}
