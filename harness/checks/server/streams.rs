//! Legacy and modern event streams on Streamable HTTP: their end, and picking one up again.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::{Procedure, procedure, tracked_call_params, usual_duration};
use crate::{
    case::{Skip, collections::Collection},
    engine::{CaseContext, Stop},
    peer::client::{Ending, Peer, SentHandle},
    spec::{RequirementId, rule},
};

const ENDS_AFTER_RESPONSE: RequirementId = rule!("http/stream-ends-after-response");
const DISCONNECT_IS_NOT_CANCEL: RequirementId = rule!("http/disconnect-is-not-cancel");
const ID_IDENTIFIES_STREAM: RequirementId = rule!("http/event-id-identifies-stream");

const END_WAIT: Duration = Duration::from_secs(1);

pub const PROCEDURES: &[Procedure] = &[
    procedure!("stream-ends", stream_ends, [ENDS_AFTER_RESPONSE], needs_first_calls: true),
    procedure!(
        "resumption",
        resumption,
        [DISCONNECT_IS_NOT_CANCEL, ID_IDENTIFIES_STREAM, rule!("http/replay-same-stream-only")]
    ),
];

async fn stream_ends(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let mut handles = vec![context.request(context.peer.profile.probe, Value::Null)?];
    // Many servers stream only when there is something to send before the response.
    let is_brief = |tool: &Value| {
        context.inventory.first_call_of(tool).is_some_and(|first_call| first_call.duration < END_WAIT * 2)
    };
    let tools = [Collection::ProgressTools, Collection::QuickTools]
        .into_iter()
        .filter_map(|tools| tools.items(&context.inventory).ok());
    if let Some(tool) = tools.flatten().find(is_brief) {
        handles.push(context.request("tools/call", tracked_call_params(&tool, "stream-end".into()))?);
    }
    for handle in handles {
        let reply = context.reply(&handle).await?;
        if !reply.headers.is_event_stream() {
            context.doubt(
                ENDS_AFTER_RESPONSE,
                Skip::untested("the server answered with JSON, not with a stream"),
            );
            continue;
        }
        let has_ended =
            context.peer.wait_until(Instant::now() + END_WAIT, |peer| peer.has_ended(&handle)).await;
        let problem =
            (!has_ended).then(|| "the stream was still open a second after its response".to_owned());
        context.check(ENDS_AFTER_RESPONSE, problem, &reply).map(|violation| violation.general());
        context.peer.hang_up(&handle);
    }
    Ok(())
}

/// Hangs up on a running call, makes another request, and asks for the rest of the first stream.
async fn resumption(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    if !context.peer.is_listening().await {
        return Err(Stop::not_applicable(
            "the server offers no GET stream, by which alone a stream is resumed",
        ));
    }
    let usual = usual_duration(context);
    let began = Instant::now();
    let call = context.request("tools/call", tracked_call_params(&context.item, "resumed".into()))?;
    context
        .peer
        .wait_until(began + context.inventory.round_trip * 2 + usual / 2, |peer| {
            peer.is_over(&call) || peer.last_event_id(&call).is_some()
        })
        .await;
    let event_id = if context.peer.is_over(&call) { None } else { context.peer.last_event_id(&call) };
    let Some(event_id) = event_id else {
        context.peer.cancel(&call);
        return Err(Stop::not_applicable("the server's streams have no event ids to resume from"));
    };
    context.peer.hang_up(&call);
    context.alive().await?;

    let resumed = context.peer.resume_from(&call, &event_id);
    let reply = context.peer.reply(&resumed, usual.mul_f32(1.5) + END_WAIT).await;
    context.peer.hang_up(&resumed);
    if reply.result().is_some() {
        context.pass(DISCONNECT_IS_NOT_CANCEL);
        context.pass(ID_IDENTIFIES_STREAM);
    } else if let Some(status @ (400 | 404 | 500)) = reply.status {
        context.fail(
            ID_IDENTIFIES_STREAM,
            format!("resuming from the server's own event id got status {status}"),
            &reply.entries,
        );
    } else if reply.status == Some(200) && (reply.ending == Ending::Answered || replays(context).await?) {
        let problem =
            format!("the server resumes streams, but the call that was hung up on got {}", reply.summary());
        context.fail(DISCONNECT_IS_NOT_CANCEL, problem, &reply.entries);
    } else {
        return Err(Stop::untested(
            "the server does not resume streams, so the fate of the call cannot be seen",
        ));
    }
    Ok(())
}

/// Whether the server replays a finished stream from its first event.
async fn replays(context: &mut CaseContext<'_>) -> Result<bool, Stop> {
    let call = context.request("tools/call", tracked_call_params(&context.item, "replayed".into()))?;
    let has_id = |peer: &Peer| peer.is_over(&call) || peer.last_event_id(&call).is_some();
    context.peer.wait_until(Instant::now() + context.wait_for(&call), has_id).await;
    let event_id = context.peer.last_event_id(&call).unwrap_or_default();
    context.reply(&call).await?;
    let again = SentHandle { frames: Vec::new(), ..context.peer.resume_from(&call, &event_id) };
    let has_replayed = |peer: &Peer| {
        peer.reply_so_far(&again, Ending::Silent).entries.iter().any(|entry| entry.event.frame().is_some())
    };
    let has_replayed = context.peer.wait_until(Instant::now() + END_WAIT, has_replayed).await;
    context.peer.hang_up(&again);
    Ok(has_replayed)
}
