//! Our own parsers, each with what must hold of any input, for `cargo fuzz` and for the test that
//! replays `tests/parsers/inputs/`. It is no part of the API.

use std::{collections::BTreeMap, path::Path, time::Duration};

use bytes::{Bytes, BytesMut};
use serde_json::{Value, json};
use tokio_util::codec::Decoder;

use crate::{
    arguments::{Generator, Invented, KnownValues, Operation},
    auth::{challenge::Challenge, leniency},
    case::{
        Case, Skip,
        pattern::Pattern,
        template::{Rendered, Variables},
    },
    checks::server::{skills::frontmatter, works::crash::Failure},
    cli, config,
    contract::{self, Contract, Offer},
    golden::{Transcriber, yaml},
    hosts,
    judge::{Event, Frame, observer::Observer},
    modes::bench::{scan, scenario},
    peer::client::{sample, unmarked_error},
    redact::Secrets,
    report::{baseline::Baseline, document::Document, render},
    spec::{Revision, Role, Transport, json, json_schema, wire::Headers},
    transport::{EventCodec, Framing, LineCodec},
};

const REVISION: Revision = Revision::V2026_07_28;

/// Panics if the parser of that name mishandles `input`.
pub fn check(parser: &str, input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    match parser {
        "lines" => same_in_any_pieces(input, || LineCodec::new(64)),
        "events" => same_in_any_pieces(input, || EventCodec::new(64)),
        "chunks" => assert_eq!(unchunked(input.chunks(1)), unchunked([input].into_iter())),
        "challenge" => drop(Challenge::of(&Headers(vec![("WWW-Authenticate".into(), text.into())]))),
        "reply" => assert!(scan::fast(input).is_none_or(|heard| heard == scan::full(input))),
        "conversation" => conversation(input),
        "schema" => drop(json::parse(&text).inspect(input_schema)),
        "result" => result_text(&text),
        "contract" => drop(contract::parse(&text).inspect(is_stored_whole)),
        "recording" => drop(json::parse(&text).inspect(replays_as_itself)),
        "case" => drop(Case::from_text("fuzzed", &text)),
        "scenario" => drop(from_file(input, scenario::load)),
        "baseline" => drop(from_file(input, Baseline::load)),
        "host-config" => host_config(input),
        "token-response" => drop(leniency::token_response(input)),
        "settings" => drop(from_file(input, |path| config::project::load(path, &cli::grammar(), "run"))),
        "report" => {
            if let Ok(document) = from_file(input, Document::load) {
                renders(&document);
            }
        }
        _ => panic!("there is no parser {parser:?}"),
    }
}

fn same_in_any_pieces<D: Decoder<Item: PartialEq>>(input: &[u8], new_codec: impl Fn() -> D) {
    let decoded = |size: usize| decode(new_codec(), input.chunks(size));
    assert!([1, 3].into_iter().all(|size| decoded(size) == decoded(usize::MAX)));
}

/// The items, and whether the size limit ended them.
pub(crate) fn decode<'a, D: Decoder>(
    mut codec: D,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> (Vec<D::Item>, bool) {
    let (mut items, mut buffer) = (Vec::new(), BytesMut::new());
    for chunk in chunks.into_iter().map(Some).chain([None]) {
        buffer.extend_from_slice(chunk.unwrap_or_default());
        loop {
            match if chunk.is_some() { codec.decode(&mut buffer) } else { codec.decode_eof(&mut buffer) } {
                Ok(Some(item)) => items.push(item),
                Ok(None) => break,
                Err(_) => return (items, true),
            }
        }
    }
    (items, false)
}

/// The body, and the state that it ends in unless it is malformed.
fn unchunked<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> (Vec<u8>, Option<Framing>) {
    let (mut framing, mut buffer, mut body) = (Framing::ChunkSize, BytesMut::new(), Vec::new());
    for piece in pieces {
        buffer.extend_from_slice(piece);
        while let Some(data) = framing.next_piece(&mut buffer).transpose() {
            let Ok(data) = data else { return (body, None) };
            body.extend(data);
        }
    }
    (body, Some(framing))
}

/// A line that begins with `>` is the client's.
fn conversation(input: &[u8]) {
    let mut observer = Observer::new(Transport::Stdio, &[Role::Client, Role::Server]);
    for line in input.split(|byte| *byte == b'\n') {
        let (from, line) = line.strip_prefix(b">").map_or((Role::Server, line), |it| (Role::Client, it));
        let frame = Frame::of_line(Bytes::copy_from_slice(line));
        observer.record(Duration::ZERO, Event::Frame { from, exchange: None, frame });
    }
    observer.server_quit(Duration::ZERO, crate::spec::wire::CloseReason::other("the input ended"));
    observer.summaries();
}

fn host_config(input: &[u8]) {
    // It would read whichever file the input names.
    if input.windows(5).any(|bytes| bytes == b"file:") {
        return;
    }
    let folder = tempfile::tempdir().expect("a temporary folder");
    for name in ["host.json", "host.toml", "host.yaml"] {
        let path = folder.path().join(name);
        std::fs::write(&path, input).expect("room for the input");
        drop(config::host::load(&path, None, &|_| None));
    }
}

/// Everything that reads the schema of a tool's input.
fn input_schema(schema: &Value) {
    let arguments = sample::valid(schema);
    sample::near_misses(schema, &arguments);
    json_schema::violation(schema, &arguments);

    let tool = |schema: &Value| json!({"name": "get_note", "inputSchema": schema});
    let (operation, known) = (Operation::tool(&tool(schema)), KnownValues::default());
    let generator = Generator::new(&operation, &known, None, REVISION);
    generator.variations(&generator.plain().value);

    let server = hosts::Server {
        revision: REVISION,
        name: None,
        opening: &Value::Null,
        start_up: None,
        tools: &[tool(schema)],
        has_whole_list: true,
        pages: &[],
        prompts: &[],
        templates: &[],
        calls: BTreeMap::new(),
        issuer: Err(Skip::untested("there is no server")),
    };
    hosts::Judgement::of(&server, &Vec::from_iter(hosts::Host::all()));

    let offering = |schema: &Value| {
        let tools = [("get_note".to_owned(), tool(schema))].into();
        Contract::from([(REVISION, Offer { tools, ..Offer::default() })])
    };
    // Two properties of one schema are alike enough to be compared in depth.
    let [old, new] = ["a", "b"].map(|name| offering(&schema["properties"][name]));
    contract::differences(&old, &new);
    assert!(contract::differences(&offering(schema), &offering(schema)).is_empty());
}

/// Everything that reads the text of a result or of a resource.
fn result_text(text: &str) {
    let (operation, arguments) = (Operation::tool(&json!({"name": "create_note"})), json!({"title": "a b"}));
    KnownValues::default().learn(&operation, &arguments, false, &json!({"content": [{"text": text}]}));
    unmarked_error::error_in(text, &arguments);
    for (said, stderr) in [(text, ""), ("Internal error", text)] {
        let invented = Invented::Value;
        let failure =
            Failure { said, stderr, arguments: &arguments, invented, calculates: false, is_listed: true };
        failure.crash().map(|crash| crash.stable_text(&arguments));
    }
    Secrets::default().with_those_in([text.as_bytes()]).mask(text);
    drop(frontmatter::parse(text));
}

fn is_stored_whole(stored: &Contract) {
    assert!(contract::parse(&contract::to_json(stored)).is_ok_and(|read| read == *stored));
}

pub(crate) fn replays_as_itself(value: &Value) {
    let (mut transcriber, variables) = (Transcriber::new(Secrets::default()), Variables::new());
    let saved = |value: Value| {
        let text = yaml::member("it", &value, 0) + "\n";
        yaml::read(&text).unwrap_or_else(|| panic!("unreadable: {text}"))["it"].take()
    };
    let pattern = Pattern::compile(&saved(transcriber.pattern("", value)), Some(&variables));
    assert!(pattern.expect("a valid pattern").matches(value));
    let sent = Rendered::new(&saved(transcriber.template("", value)), Some(&variables));
    // A secret is not saved. A replay takes it from the environment.
    if transcriber.masked(value) == *value {
        assert_eq!(sent.expect("a valid template").value, *value);
    }
}

fn renders(document: &Document) {
    for format in <render::Format as clap::ValueEnum>::value_variants() {
        let shown = format.render(document);
        // The terminal's own colours are escapes too.
        let has_escape = shown.contains('\x1b') && *format != render::Format::Text;
        assert!(!has_escape && !shown.contains(['\0', '\x07']), "{format:?}");
    }
}

fn from_file<T>(input: &[u8], load: impl Fn(&Path) -> T) -> T {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, input).expect("room for the input");
    load(file.path())
}

#[test]
fn every_kept_input_is_handled() {
    let inputs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/parsers/inputs");
    let files = walkdir::WalkDir::new(&inputs).min_depth(2).into_iter().map(|file| file.unwrap().into_path());
    let mishandled = |file: &std::path::PathBuf| {
        let parser = file.parent().unwrap().file_name().unwrap().to_str().unwrap();
        std::panic::catch_unwind(|| check(parser, &std::fs::read(file).unwrap())).is_err()
    };
    let (failed, passed): (Vec<_>, Vec<_>) = files.partition(mishandled);
    assert!(failed.is_empty() && !passed.is_empty(), "{failed:#?}");
}
