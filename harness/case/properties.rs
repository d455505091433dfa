//! Seeded properties of the readers that take a user's or a server's bytes.

use std::path::Path;

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use serde_json::{Value, json};

use super::{
    load,
    pattern::Pattern,
    template::{self, Rendered, Variables},
    wire::{Escape, Order, Wire},
};
use crate::{case::template::quoted, golden::yaml, judge::Frame, peer::client::OutgoingMessage};

const CASE: &str = r#"title: Everything
when: { era: legacy, transport: [stdio, http] }
for_each: [1, two]
steps:
  - request: { method: ping, params: { text: { <repeat>: [a, 3] }, item: "${item}" } }
    wire: { cuts: [-1, 4], replace: [ping, { <hex>: ff }] }
    as: first
  - expect: { result: { <one_of>: [<object>, { <regex>: "a+" }] } }
    capture: { kept: result }
  - raw: ["{", { <join>: ["${kept}", "}"] }]
    pause: 5ms
"#;

/// Text made of whatever means something to JSON, YAML or the case language.
fn text() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "a",
        "no",
        "1",
        "é",
        "😀",
        "\u{2028}",
        "\u{85}",
        "\0",
        "\n",
        " ",
        "\"",
        "\\",
        "/",
        ":",
        "#",
        ",",
        "{",
        "}",
        "[",
        "${",
        "${item}",
        "$",
        "<",
        ">",
        "<any>",
        "<absent>",
        "<repeat>",
        "<literal>",
        "<one_of>",
        "<join>",
        "<hex>",
        "<between>",
        "<not>",
    ];
    vec(select(PIECES), 0..3).prop_map(|pieces| pieces.concat())
}

fn value() -> impl Strategy<Value = Value> {
    let numbers = select(vec![json!(0), json!(-1), json!(3), json!(0.5), json!(1e308), json!(u64::MAX)]);
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        numbers,
        text().prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 16, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            vec((text(), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

fn damaged(valid: &'static str) -> impl Strategy<Value = Vec<u8>> {
    vec((any::<Index>(), 0..6_usize, text()), 1..4).prop_map(move |edits| {
        let mut bytes = valid.as_bytes().to_vec();
        for (place, removed, inserted) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + removed), inserted.bytes());
        }
        bytes
    })
}

fn lawful_wire() -> impl Strategy<Value = Wire> {
    let order = select(vec![None, Some(Order::Reversed), Some(Order::Sorted)]);
    let escape = select(vec![
        None,
        Some(Escape::Slashes),
        Some(Escape::NonAscii),
        Some(Escape::Values),
        Some(Escape::All),
    ]);
    let cuts = (vec(-40..40_i64, 0..3), any::<bool>(), prop::option::of(1..9_usize));
    (order, escape, prop::option::of("[ \t\n]{1,2}"), prop::option::of(0..200_usize), cuts).prop_map(
        |(order, escape, space, length, (cuts, cut_characters, every))| Wire {
            order,
            escape,
            after: space.clone(),
            space,
            length,
            cuts,
            cut_characters,
            every,
            ..Wire::default()
        },
    )
}

fn variables() -> Variables {
    Variables::from_iter([("item".to_owned(), json!([7]))])
}

#[test]
fn the_case_that_is_damaged_is_valid() {
    load::parse(Path::new("my.yaml"), CASE).unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_case_loads_or_gets_an_error_that_names_its_file(bytes in damaged(CASE)) {
        if let Err(error) = load::parse(Path::new("my.yaml"), &String::from_utf8_lossy(&bytes)) {
            prop_assert!(error.to_string().starts_with("my.yaml:"));
        }
    }

    #[test]
    fn any_value_survives_being_saved_in_a_case(value in value()) {
        let text = yaml::document(&json!({"title": "Saved"}), &[json!({"send": {"params": quoted(&value)}})]);
        let script = load::parse(Path::new("my.yaml"), &text).unwrap();
        let sent = Rendered::new(script.1[0].message().unwrap(), Some(&variables())).unwrap();
        prop_assert_eq!(&sent.value["params"], &value);
    }

    #[test]
    fn a_template_that_renders_is_accepted_when_loading(template in value()) {
        let variables = variables();
        if Rendered::new(&template, Some(&variables)).is_ok() {
            prop_assert!(Rendered::new(&template, None).is_ok());
        }
        if template::chunks(&template, Some(&variables)).is_ok() {
            prop_assert!(template::chunks(&template, None).is_ok());
        }
    }

    #[test]
    fn a_value_matches_itself_and_any_pattern_or_else_its_negation(source in value(), value in value()) {
        let variables = variables();
        let compile = |source: &Value| Pattern::compile(source, Some(&variables));
        prop_assert!(compile(&quoted(&value)).unwrap().matches(&value));
        if let (Ok(pattern), Ok(negation)) = (compile(&source), compile(&json!({"<not>": source}))) {
            let mismatch = pattern.mismatch(Some(&value)).xor(negation.mismatch(Some(&value)));
            prop_assert!(mismatch.is_some_and(|mismatch| !mismatch.describe().is_empty()));
        }
    }

    #[test]
    fn a_frame_reads_the_same_in_any_spelling_and_chunking(value in value(), wire in lawful_wire()) {
        let message = json!({"id": 1, "params": value});
        let to_send = OutgoingMessage { chunks: vec![wire.spell(&message).into()], ..OutgoingMessage::default() };
        let frame = Frame::of_line(wire.apply(to_send, None).unwrap().chunks.concat().into());
        prop_assert!(frame.is_utf8 && frame.salvage.is_none() && frame.duplicate_members().is_empty());
        prop_assert_eq!(frame.json, Ok(message));
    }

    #[test]
    fn a_damaged_frame_agrees_with_a_strict_parser(
        bytes in damaged(r#"{"jsonrpc":"2.0","id":"\ud83d\ude00é","result":{"a":[1.5,null]}}"#),
    ) {
        let frame = Frame::of_line(bytes.clone().into());
        prop_assert_eq!(frame.is_utf8, str::from_utf8(&bytes).is_ok());
        if let Ok(strict) = serde_json::from_slice::<Value>(&bytes) {
            prop_assert_eq!((frame.json, frame.salvage), (Ok(strict), None));
        }
    }
}
