use proptest::{prelude::*, test_runner::RngSeed};

use crate::{
    redact::{Secrets, locate},
    report::model::Line,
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
fn a_long_message_is_clipped_around_the_member() {
    let filler = "é".repeat(5_000);
    let line = line(format!(r#"{{"a":"{filler}","id":7,"z":"{filler}"}}"#), &["id"]);
    let [before, member, after] = line.parts();
    assert_eq!(member, r#""id":7"#);
    assert!(before.starts_with("[9808 bytes left out]…é"), "{before}");
    assert!(after.ends_with("é…[9614 bytes left out]"), "{after}");
}

#[test]
fn clipping_never_leaves_half_a_secret() {
    assert!(!line("x".repeat(594) + "123456789012", &[]).text.contains("123"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_mark_always_starts_at_its_member(before in ".{0,400}", value in ".{0,400}", after in ".{0,400}") {
        let line = line(serde_json::json!({ "a": before, "m": value, "z": after }).to_string(), &["m"]);
        prop_assert!(line.parts()[1].starts_with(r#""m":""#));
        prop_assert!(line.text.len() < 700);
    }
}
