//! Whether a stream on which nothing happens stays open.

use serde_json::json;
use tokio::time::Instant;

use crate::{
    case::Skip,
    engine::{CaseContext, Stop},
    peer::client::{Ending, OutgoingMessage},
    spec::{RequirementId, rule},
};

pub const STAYS_OPEN: RequirementId = rule!("advice/idle-stream-stays-open");

/// With the default timeout, this outlasts the minute after which many proxies close an idle connection.
const TIMEOUTS: u32 = 7;

pub async fn idle_stream(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let stream = if context.is_modern() {
        context.request("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}))?
    } else {
        context.open_without_listening().await?;
        context.send(OutgoingMessage::bodiless("GET"))?
    };
    let began = Instant::now();
    let deadline = began + context.peer.limits().timeout * TIMEOUTS;
    let has_ended = context.peer.wait_until(deadline, |peer| peer.is_over(&stream)).await;
    let reply = context.peer.reply_so_far(&stream, Ending::Silent);
    context.peer.hang_up(&stream);
    if has_ended && (!reply.headers.is_event_stream() || !reply.responses.is_empty()) {
        return Err(Skip::not_applicable("the server keeps no stream for what it says unasked").into());
    }
    // With an event id, the client can take the stream up again and lose nothing.
    let is_lost = has_ended && context.peer.last_event_id(&stream).is_none();
    let problem = is_lost.then(|| format!("an idle stream was closed after {} s", began.elapsed().as_secs()));
    context.check(STAYS_OPEN, problem, &reply);
    Ok(())
}
