use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{Folder, Recorder};
use crate::{
    case,
    golden::tests::{awkward_json, awkward_text},
    judge::Event,
    redact::Secrets,
    spec::{Role, Transport, keys},
};

const METHODS: [&str; 9] = [
    "initialize",
    "server/discover",
    "tools/call",
    "ping",
    "roots/list",
    "notifications/cancelled",
    "notifications/progress",
    "notifications/subscriptions/acknowledged",
    "subscriptions/listen",
];

/// Any kind of message, with few enough ids that requests and responses meet.
fn message() -> impl Strategy<Value = Value> {
    let method = prop_oneof![4 => select(METHODS.to_vec()).prop_map(str::to_owned), 1 => awkward_text()];
    (0..5, 0..3, method, awkward_json(), any::<bool>()).prop_map(|(kind, id, method, data, is_modern)| {
        let mut params =
            json!({"data": data, "requestId": id, "progressToken": id, "_meta": {"progressToken": id}});
        if is_modern {
            params["_meta"][keys::PROTOCOL_VERSION] = "2026-07-28".into();
            params["_meta"][keys::CLIENT_INFO] = data.clone();
            params["_meta"][keys::CLIENT_CAPABILITIES] = data.clone();
        }
        match kind {
            0 | 1 => json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}),
            2 => json!({"jsonrpc": "2.0", "method": method, "params": params}),
            3 => json!({"jsonrpc": "2.0", "id": id, "result": data}),
            _ => json!({"jsonrpc": "2.0", "id": id, "error": data}),
        }
    })
}

/// The lines that one side sends in a row.
fn turn() -> impl Strategy<Value = (Role, Vec<Vec<u8>>)> {
    let noise = (awkward_text(), 1..80).prop_map(|(text, count)| {
        Vec::from_iter((0..count).map(|number| format!("{text} {number}").into_bytes()))
    });
    let lines = prop_oneof![
        8 => message().prop_map(|message| vec![message.to_string().into_bytes()]),
        1 => vec(message(), 0..3).prop_map(|batch| vec![json!(batch).to_string().into_bytes()]),
        1 => vec(any::<u8>(), 0..20).prop_map(|bytes| vec![bytes]),
        1 => noise,
    ];
    (select(vec![Role::Client, Role::Server]), lines)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_conversation_leaves_cases_that_load(turns in vec(turn(), 1..12)) {
        let out = tempfile::tempdir().unwrap();
        let recorder = Recorder::new(Folder(out.path().to_owned()), Secrets::default(), Transport::Stdio);
        let opening = json!({"jsonrpc": "2.0", "id": 9, "method": "tools/list"}).to_string().into_bytes();
        for (from, lines) in turns.into_iter().chain([(Role::Client, vec![opening])]) {
            for line in lines {
                recorder.record(None, Event::of_bytes(from, None, line));
            }
        }
        prop_assert!(!recorder.snapshot().is_cut_short);
        let loaded = case::from_paths(&[out.path().to_owned()], &[]);
        let first = std::fs::read_to_string(out.path().join("recording-1.yaml")).unwrap_or_default();
        prop_assert!(loaded.is_ok(), "{:?}\n{first}", loaded.err());
    }
}
