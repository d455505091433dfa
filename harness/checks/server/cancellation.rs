//! Cancelling a request while it runs.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Procedure, procedure, tracked_call_params, usual_duration};
use crate::{
    case::Skip,
    engine::{CaseContext, Stop},
    judge::Entry,
    peer::client::{Ending, Peer, SentHandle},
    spec::{RequirementId, Transport, rule},
};

const WORK_STOPS: RequirementId = rule!("cancellation/work-stops-without-response");
const SILENCE: RequirementId = rule!("cancellation/silence-afterwards");

/// What arrives this soon after the server has read the cancellation may have crossed it.
const CROSSING: Duration = Duration::from_millis(75);

pub const PROCEDURES: &[Procedure] = &[procedure!("cancel-running", cancel_running, [WORK_STOPS, SILENCE])];

/// What became of a call that was cancelled, and the evidence of it.
struct Cancelled {
    fate: Fate,
    entries: Vec<Entry>,
}

enum Fate {
    /// It ended before the server had read the cancellation.
    TooLate,
    Answered {
        is_error: bool,
    },
    /// The response was withheld, but progress went on.
    WentOn,
    Stopped {
        was_silent: bool,
    },
}

async fn cancel_running(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    if context.inventory.transport == Transport::Http
        && !context.is_modern()
        && !context.inventory.opening.has_session
    {
        return Err(Stop::not_applicable(
            "without sessions, a server cannot tell whose request a cancellation names",
        ));
    }
    // Only a server that is known to cancel, and so to work on several calls at once, gets several.
    let ordinary = context.peer.fresh_id();
    let [call] = cancel_calls(context, [ordinary]).await?;
    match call.fate {
        Fate::TooLate => {
            return Err(Stop::untested("the call ended before the server had read its cancellation"));
        }
        Fate::Answered { is_error } => {
            let problem = if is_error {
                "the cancelled call was still answered, with an error"
            } else {
                "the cancelled call ran to its end and was answered, which is right only if it cannot be stopped"
            };
            context.fail(WORK_STOPS, problem, &call.entries);
            context.doubt(SILENCE, Skip::untested("the server did not honour the cancellation"));
            return Ok(());
        }
        Fate::WentOn => {
            let requirement = if context.is_modern() { SILENCE } else { WORK_STOPS };
            let problem = "the response was withheld, but the work and its progress went on";
            context.fail(requirement, problem, &call.entries);
            return Ok(());
        }
        Fate::Stopped { was_silent: true } => context.pass(SILENCE),
        Fate::Stopped { was_silent: false } => context.doubt(
            SILENCE,
            Skip::untested("one progress notification followed the cancellation, and may have crossed it"),
        ),
    }
    context.pass(WORK_STOPS);

    // Ids that code tends to take for none, or for a number.
    let edge_ids = [json!(0), json!(""), json!("8")];
    let calls = cancel_calls(context, edge_ids.clone()).await?;
    let is_missed = |call: &Cancelled| matches!(call.fate, Fate::Answered { .. } | Fate::WentOn);
    if let Some((id, call)) = edge_ids.iter().zip(calls).find(|(_, call)| is_missed(call)) {
        context.subject = Some("notifications/cancelled".to_owned());
        let problem =
            format!("a call with the id {id} went on when it was cancelled, while other ids stop it");
        context.fail(WORK_STOPS, problem, &call.entries).general();
    }
    Ok(())
}

/// Calls the case's tool under each of `ids`, cancels the calls, and waits as long as the tool takes.
async fn cancel_calls<const N: usize>(
    context: &mut CaseContext<'_>,
    ids: [Value; N],
) -> Result<[Cancelled; N], Stop> {
    let usual = usual_duration(context);
    let sent = Instant::now();
    let mut calls: [SentHandle; N] = std::array::from_fn(|_| SentHandle::default());
    for (call, id) in calls.iter_mut().zip(ids) {
        let params =
            tracked_call_params(&context.item, format!("cancelled-{}", context.peer.fresh_id()).into());
        let mut request = context.peer.request("tools/call", params);
        request["id"] = id;
        *call = context.send(&request)?;
    }
    // On HTTP, a cancellation would overtake a call that has yet to connect.
    context.peer.await_statuses(&calls, sent + context.inventory.time_to_connect()).await;
    let began = Instant::now();
    let are_over = |peer: &Peer| calls.iter().all(|call| peer.is_over(call));
    let head_start = (usual / 5).min(Duration::from_millis(250));
    context.peer.wait_until(sent + head_start, are_over).await;

    let tool = context.subject.replace("notifications/cancelled".to_owned());
    let running: Vec<&SentHandle> = calls.iter().filter(|call| !context.peer.is_over(call)).collect();
    let cancellations: Vec<SentHandle> =
        running.iter().filter_map(|call| context.peer.cancel(call)).collect();
    // The sign of life could overtake a cancellation in the same way.
    context.peer.await_statuses(&cancellations, Instant::now() + context.peer.limits().timeout).await;
    context.alive().await?;
    let read_by = context.peer.age();
    if context.is_modern() && context.inventory.transport == Transport::Http {
        return Err(Stop::untested("on HTTP a cancellation closes the stream, so nothing more can be seen"));
    }
    let are_answered = |peer: &Peer| running.iter().all(|call| peer.is_answered(call));
    context.peer.wait_until(began + usual.mul_f32(1.2) + CROSSING * 2, are_answered).await;
    context.alive().await?;
    context.subject = tool;
    Ok(calls.each_ref().map(|call| fate_of(context.peer, call, read_by)))
}

/// `read_by` is the age of the connection by which the server had read the cancellations.
fn fate_of(peer: &Peer, call: &SentHandle, read_by: Duration) -> Cancelled {
    let cancels_call = |entry: &&Entry| entry.event.json()["params"]["requestId"] == call.message()["id"];
    let mut entries = call.frames.clone();
    let Some(cancellation) = peer.sent().iter().find(cancels_call) else {
        return Cancelled { fate: Fate::TooLate, entries };
    };
    entries.push(cancellation.clone());

    let reply = peer.reply_so_far(call, Ending::Silent);
    if let Some(response) = reply.responses.first() {
        entries.push(response.entry.clone());
        let is_error = reply.result().is_none();
        let has_crossed = !is_error && response.entry.at < read_by + CROSSING;
        return Cancelled {
            fate: if has_crossed { Fate::TooLate } else { Fate::Answered { is_error } },
            entries,
        };
    }
    let late = peer.progress_of(call).filter(|progress| progress.entry.at > read_by + CROSSING);
    let late: Vec<Entry> = late.take(2).map(|progress| progress.entry.clone()).collect();
    // A worker may finish the step that it is in before it looks up.
    let fate = if late.len() < 2 { Fate::Stopped { was_silent: late.is_empty() } } else { Fate::WentOn };
    entries.extend(late);
    Cancelled { fate, entries }
}
