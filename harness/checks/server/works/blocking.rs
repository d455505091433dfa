//! Whether other requests are answered while a slow call runs.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use crate::{
    arguments::Operation,
    engine::{CaseContext, Stop},
    inventory::SLOW,
    peer::client::{Reply, SentHandle},
    spec::{Level, RequirementId, rule},
};

pub const NOT_BLOCKING: RequirementId = rule!("works/call-does-not-block");

/// Longer than a busy machine or a garbage collector holds up an answer.
const HELD_UP: Duration = Duration::from_millis(750);

/// Sends a probe beside `call`, if that turns out to be slow.
pub async fn start_bystander(
    context: &mut CaseContext<'_>,
    call: &SentHandle,
) -> Result<Option<SentHandle>, Stop> {
    let deadline = Instant::now() + SLOW + context.inventory.round_trip;
    if context.peer.wait_until(deadline, |peer| peer.is_over(call)).await {
        return Ok(None);
    }
    context.request(context.peer.profile.probe, Value::Null).map(Some)
}

/// Judges a bystander's reply against that of the call. A first call may be slow for loading code, so one that
/// may be repeated is.
pub async fn judge(
    context: &mut CaseContext<'_>,
    operation: &Operation,
    (method, params): (&str, &Value),
    call: &Reply,
    bystander: &Reply,
) -> Result<(), Stop> {
    let calls = context.inventory.calls.clone();
    let is_known = calls.of(operation.kind, &operation.name).values().any(|calls| calls.has_blocked);
    let (mut call, mut bystander) = (call.clone(), bystander.clone());
    if held_up(context, &bystander).is_some() && !operation.may_write && !is_known {
        let handle = context.request(method, params.clone())?;
        let beside = start_bystander(context, &handle).await?;
        call = context.reply(&handle).await?;
        let Some(beside) = beside else { return Ok(()) };
        bystander = context.reply(&beside).await?;
    }
    let (Some(answer), Some(other)) = (call.responses.first(), bystander.responses.first()) else {
        return Ok(());
    };
    if let Some(waited) = held_up(context, &bystander) {
        let problem = format!("while it ran, another request had to wait {:.1} s", waited.as_secs_f32());
        calls.update(operation, context.inventory.revision, |calls| calls.has_blocked = true);
        let mut entries = [&call.entries[..], &bystander.entries].concat();
        entries.sort_by_key(|entry| entry.seq);
        context.observe(context.violation(NOT_BLOCKING.into(), Level::Should, problem, &entries));
    } else if other.entry.at + SLOW / 4 < answer.entry.at {
        context.pass(NOT_BLOCKING);
    }
    Ok(())
}

fn held_up(context: &CaseContext<'_>, bystander: &Reply) -> Option<Duration> {
    let waited = bystander.responses.first()?.entry.at.saturating_sub(bystander.entries.first()?.at);
    // The bystander may have had to connect first.
    let waited = waited.saturating_sub(context.inventory.time_to_connect());
    (waited >= HELD_UP).then_some(waited)
}
