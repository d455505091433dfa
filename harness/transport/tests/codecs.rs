use bytes::BytesMut;
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use tokio_util::codec::Decoder;

use crate::{
    for_fuzzers::decode,
    spec::wire::SseEvent,
    transport::{events::EventCodec, lines::LineCodec},
};

/// Every cut in two, and every fixed chunk size.
fn chunkings(input: &[u8]) -> impl Iterator<Item = Vec<&[u8]>> {
    (1..=input.len()).flat_map(|size| [vec![&input[..size], &input[size..]], input.chunks(size).collect()])
}

fn events(stream: &str) -> Vec<SseEvent> {
    decode(EventCodec::new(100), [stream.as_bytes()]).0
}

fn data(text: &str) -> SseEvent {
    SseEvent { data: Some(text.to_owned().into()), ..SseEvent::default() }
}

#[test]
fn lines_lose_one_cr_and_the_last_needs_no_break() {
    let (lines, _) = decode(LineCodec::new(9), [&b"a\r\nb\r\r\n\nc\rd\ne"[..]]);
    assert_eq!(lines, ["a", "b\r", "", "c\rd", "e"]);
}

#[test]
fn the_limits_are_exact() {
    assert_eq!(decode(LineCodec::new(3), [&b"abc\r\nabcd\n"[..]]), (vec!["abc".into()], true));
    let stream = &b"data: a\ndata: b\n\ndata: a\ndata: bc\n\n"[..];
    assert_eq!(decode(EventCodec::new(3), [stream]), (vec![data("a\nb")], true));
    assert!(EventCodec::new(3).decode(&mut BytesMut::from(":a comment without end")).is_err());
}

#[test]
fn events_follow_the_standard() {
    assert_eq!(events("\u{feff}data:a\rdata:  b\r\ndata\n\r"), [data("a\n b\n")]);
    assert_eq!(events(": ping\n\nData: a\n\n\u{feff}data: b\n\nretry: 1s\nid: \0\n\n: cut"), []);
    let named = SseEvent { name: Some("x".into()), id: Some("7".into()), retry: Some(5), ..data("a:b") };
    assert_eq!(events("event: x\nid: 7\nretry: 5\ndata: a:b\n\ndata:\n\n"), [named, data("")]);
    for cut in ["data: a", "data: a\n", "data: a\r\n"] {
        assert_eq!(events(cut), [SseEvent { cut_off: true, ..data("a") }]);
    }
}

fn noise() -> impl Strategy<Value = Vec<u8>> {
    const PIECES: &[&[u8]] = &[
        b"\n",
        b"\n\n",
        b"\r",
        b"\r\n",
        b"data",
        b"data: ",
        b"id:",
        b"event:",
        b"retry:",
        b":",
        b" ",
        b"1",
        b"\0",
        b"\xff",
        b"\xef\xbb\xbf",
    ];
    vec(select(PIECES), 0..24).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn chunking_changes_nothing(input in noise(), limit in 0..40usize) {
        let lines = decode(LineCodec::new(limit), [&input[..]]);
        let events = decode(EventCodec::new(limit), [&input[..]]);
        for chunks in chunkings(&input) {
            prop_assert_eq!(&decode(LineCodec::new(limit), chunks.clone()), &lines);
            prop_assert_eq!(&decode(EventCodec::new(limit), chunks), &events);
        }
    }

    #[test]
    fn data_survives_any_line_ending(
        messages in vec("[a é:\n]{0,8}", 0..4),
        ending in select(&["\n", "\r", "\r\n"][..]),
    ) {
        let block = |message: &String| format!(": hi\ndata: {}\n\n", message.replace('\n', "\ndata: "));
        let stream = messages.iter().map(block).collect::<String>().replace('\n', ending);
        prop_assert_eq!(events(&stream), messages.iter().map(|message| data(message)).collect::<Vec<_>>());
    }
}
