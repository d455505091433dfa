//! What a peer keeps in memory.

use serde_json::json;

use super::*;
use crate::transport::tests::{
    LIMITS,
    mock::{Mock, reply},
    prepare, remote,
};

#[tokio::test]
async fn nothing_holds_a_large_reply_once_it_is_forgotten() {
    let body = json!({"jsonrpc": "2.0", "id": 1, "result": {"text": "x".repeat(500_000)}}).to_string();
    let mock = Mock::mcp(move |_| reply(200, "Content-Type: application/json\r\n", &body));
    let setup = Setup {
        connector: prepare(remote(&mock.url(), Some(Transport::Http)), LIMITS).await.unwrap(),
        policy: ToolPolicy::new(None, Default::default(), Default::default(), true),
        reply_budget: Default::default(),
        opening_times: Default::default(),
        abandoned_tasks: Default::default(),
    };
    let mut peer = Peer::connect(Arc::new(setup), Profile::new(Revision::NEWEST)).await.unwrap();
    let read = json!({"jsonrpc": "2.0", "id": 1, "method": "vendor/read"});
    let first = peer.send_harmless(&read);
    let response = Arc::downgrade(&peer.reply(&first, LIMITS.timeout).await.responses[0].entry.event);

    // The judge holds the latest event, and the findings on a bare reply cite it.
    peer.notify("vendor/next", Value::Null);
    peer.take_evidence();
    assert!(response.upgrade().is_some());
    peer.forget_responses();
    assert!(response.upgrade().is_none());
}
