//! Legacy and modern event streams on Streamable HTTP: their end, and picking one up again.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::{Procedure, procedure, tracked_call_params};
use crate::{
    case::{Skip, collections::Collection},
    engine::{Stage, Stop},
    peer::client::{Ending, Peer, Ticket},
    spec::{RequirementId, rule},
};

const ENDS_AFTER_RESPONSE: RequirementId = rule!("http/stream-ends-after-response");
const DISCONNECT_IS_NOT_CANCEL: RequirementId = rule!("http/disconnect-is-not-cancel");
const ID_IDENTIFIES_STREAM: RequirementId = rule!("http/event-id-identifies-stream");

const END_WAIT: Duration = Duration::from_secs(1);

pub const PROCEDURES: &[Procedure] = &[
    procedure!("stream-ends", stream_ends, [ENDS_AFTER_RESPONSE], needs_trials: true),
    procedure!(
        "resumption",
        resumption,
        [DISCONNECT_IS_NOT_CANCEL, ID_IDENTIFIES_STREAM, rule!("http/replay-same-stream-only")]
    ),
];

async fn stream_ends(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let mut tickets = vec![stage.request(stage.peer.profile.probe, Value::Null)?];
    // Many servers stream only when there is something to send before the response.
    let is_brief = |tool: &Value| {
        stage
            .survey
            .trials
            .get(tool["name"].as_str().unwrap_or_default())
            .is_some_and(|trial| trial.duration < END_WAIT * 2)
    };
    let tools = [Collection::ProgressTools, Collection::QuickTools]
        .into_iter()
        .filter_map(|tools| tools.items(&stage.survey).ok());
    if let Some(tool) = tools.flatten().find(is_brief) {
        tickets.push(stage.request("tools/call", tracked_call_params(&tool, "stream-end".into()))?);
    }
    for ticket in tickets {
        let reply = stage.reply(&ticket).await?;
        if !reply.headers.is_event_stream() {
            stage.doubt(
                ENDS_AFTER_RESPONSE,
                Skip::untested("the server answered with JSON, not with a stream"),
            );
            continue;
        }
        let has_ended =
            stage.peer.wait_until(Instant::now() + END_WAIT, |peer| peer.has_ended(&ticket)).await;
        let problem =
            (!has_ended).then(|| "the stream was still open a second after its response".to_owned());
        stage.check(ENDS_AFTER_RESPONSE, problem, &reply).map(|violation| violation.general());
        stage.peer.hang_up(&ticket);
    }
    Ok(())
}

/// Hangs up on a running call, makes another request, and asks for the rest of the first stream.
async fn resumption(stage: &mut Stage<'_>) -> Result<(), Stop> {
    if !stage.peer.is_listening().await {
        return Err(Skip::not_applicable(
            "the server offers no GET stream, by which alone a stream is resumed",
        )
        .into());
    }
    let usual = stage.survey.trials.get(&stage.name()).map(|trial| trial.duration).unwrap_or_default();
    let began = Instant::now();
    let call = stage.request("tools/call", tracked_call_params(&stage.item, "resumed".into()))?;
    stage
        .peer
        .wait_until(began + usual / 2, |peer| peer.is_over(&call) || peer.last_event_id(&call).is_some())
        .await;
    let event_id = if stage.peer.is_over(&call) { None } else { stage.peer.last_event_id(&call) };
    let Some(event_id) = event_id else {
        stage.peer.cancel(&call);
        return Err(Skip::not_applicable("the server's streams have no event ids to resume from").into());
    };
    stage.peer.hang_up(&call);
    stage.alive().await?;

    let resumed = stage.peer.resume_from(&call, &event_id);
    let reply = stage.peer.reply(&resumed, usual.mul_f32(1.5) + END_WAIT).await;
    stage.peer.hang_up(&resumed);
    if reply.result().is_some() {
        stage.pass(DISCONNECT_IS_NOT_CANCEL);
        stage.pass(ID_IDENTIFIES_STREAM);
    } else if let Some(status @ (400 | 404 | 500)) = reply.status {
        stage.fail(
            ID_IDENTIFIES_STREAM,
            format!("resuming from the server's own event id got status {status}"),
            &reply.entries,
        );
    } else if reply.status == Some(200) && (reply.ending == Ending::Answered || replays(stage).await?) {
        let problem =
            format!("the server resumes streams, but the call that was hung up on got {}", reply.summary());
        stage.fail(DISCONNECT_IS_NOT_CANCEL, problem, &reply.entries);
    } else {
        return Err(Skip::untested(
            "the server does not resume streams, so the fate of the call cannot be seen",
        )
        .into());
    }
    Ok(())
}

/// Whether the server replays a finished stream from its first event.
async fn replays(stage: &mut Stage<'_>) -> Result<bool, Stop> {
    let call = stage.request("tools/call", tracked_call_params(&stage.item, "replayed".into()))?;
    let has_id = |peer: &Peer| peer.is_over(&call) || peer.last_event_id(&call).is_some();
    stage.peer.wait_until(Instant::now() + stage.wait_for(&call), has_id).await;
    let event_id = stage.peer.last_event_id(&call).unwrap_or_default();
    stage.reply(&call).await?;
    let again = Ticket { frames: Vec::new(), ..stage.peer.resume_from(&call, &event_id) };
    let has_replayed = |peer: &Peer| {
        peer.reply_so_far(&again, Ending::Silent).entries.iter().any(|entry| entry.event.frame().is_some())
    };
    let has_replayed = stage.peer.wait_until(Instant::now() + END_WAIT, has_replayed).await;
    stage.peer.hang_up(&again);
    Ok(has_replayed)
}
