//! Subscribes to everything, calls the quick tools, and sees whether what changed was announced.
//! The monitors judge each notification that this brings.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Procedure, call_params, paging::read_all, procedure};
use crate::{
    case::{Skip, collections::Collection},
    engine::{CaseContext, Stop},
    inventory::{List, PROMPTS, RESOURCES, TOOLS},
    judge::Message,
    peer::client::{Ending, OutgoingMessage, Peer, SentHandle},
    spec::{RequirementId, Transport, keys, rule},
};

const ACKNOWLEDGED: RequirementId = rule!("subscriptions/acknowledged-first");
const INTERLEAVED: RequirementId = rule!("stateless/interleaved-requests");
const TEARDOWN_CANCELLED: RequirementId = rule!("subscriptions/teardown-sends-cancelled");
const TEARDOWN_RESULT: RequirementId = rule!("subscriptions/teardown-sends-result");
const ANNOUNCED: [(&List, RequirementId); 3] = [
    (&TOOLS, rule!("tools/list-changed-sent")),
    (&PROMPTS, rule!("prompts/list-changed-sent")),
    (&RESOURCES, rule!("resources/list-changed-sent")),
];

/// Servers gather changes for a moment before they announce them.
const ANNOUNCEMENT_WAIT: Duration = Duration::from_secs(1);
const MAX_SUBSCRIBED: usize = 20;

pub const PROCEDURES: &[Procedure] = &[procedure!(
    "changes",
    changes,
    [ANNOUNCED[0].1, ANNOUNCED[1].1, ANNOUNCED[2].1, ACKNOWLEDGED, INTERLEAVED, TEARDOWN_CANCELLED, TEARDOWN_RESULT],
    needs_first_calls: true,
)];

async fn changes(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let resources = Collection::Resources.items(&context.inventory).unwrap_or_default();
    let uris: Vec<&Value> = resources.iter().take(MAX_SUBSCRIBED).map(|resource| &resource["uri"]).collect();
    let outcome = watch_changes(context, &uris).await;
    // A server without sessions has nothing else by which to know that the subscriptions are over.
    if matches!(outcome, Ok(()) | Err(Stop::Skipped(_) | Stop::Failed)) {
        subscribe(context, "resources/unsubscribe", &uris).await?;
    }
    outcome
}

async fn watch_changes(context: &mut CaseContext<'_>, uris: &[&Value]) -> Result<(), Stop> {
    let filters = [
        json!({"toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true, "resourceSubscriptions": uris}),
        // Whatever else reaches this one was not asked for.
        json!({"promptsListChanged": true, "resourceSubscriptions": uris.get(..1).unwrap_or_default()}),
    ];
    let mut listens = Vec::new();
    if context.is_modern() {
        // Every notification quotes the id, and code tends to take these for none, or for a number.
        listens = listen(context, &filters, [json!(0), json!("9")]).await?;
    } else {
        subscribe(context, "resources/subscribe", uris).await?;
    }
    let can_hear = context.is_modern() || context.peer.is_listening().await;
    if can_hear && !context.is_modern() && context.inventory.transport == Transport::Http {
        listen_twice(context).await?;
    }

    let mut watched = Vec::new();
    for (list, requirement) in ANNOUNCED {
        let flag = format!("{}.listChanged", list.capability);
        if !context.inventory.declares(&flag) {
            context.doubt(requirement, Skip::not_applicable(format!("the server does not declare `{flag}`")));
        } else if can_hear
            && context.inventory.listings.get(list.method).is_some_and(|listing| listing.is_whole)
        {
            let items = snapshot(context, list).await?;
            // A list that differs on every reading has no changes to speak of.
            if items == snapshot(context, list).await? {
                watched.push((list, requirement, items));
            }
        }
    }

    for tool in Collection::QuickTools.items(&context.inventory).unwrap_or_default() {
        let mut params = call_params(&tool);
        if context.is_modern() {
            params["_meta"] = json!({keys::LOG_LEVEL: "debug"});
        }
        context.ask("tools/call", params).await?;
        if listens.iter().any(|listen| has_ended(context.peer, listen)) {
            judge_teardown(context, &listens).await?;
            let ids = [context.peer.fresh_id(), context.peer.fresh_id()];
            listens = listen(context, &filters, ids).await?;
        }
    }

    for (list, requirement, before) in watched {
        judge_announcement(context, list, requirement, &before).await?;
    }
    context.alive().await?;
    judge_teardown(context, &listens).await
}

async fn snapshot(context: &mut CaseContext<'_>, list: &List) -> Result<Vec<String>, Stop> {
    let mut items: Vec<String> =
        read_all(context, list).await?.0.items.iter().map(Value::to_string).collect();
    items.sort();
    Ok(items)
}

async fn subscribe(context: &mut CaseContext<'_>, method: &str, uris: &[&Value]) -> Result<(), Stop> {
    if !context.is_modern() && context.inventory.declares("resources.subscribe") {
        for uri in uris {
            context.ask(method, json!({"uri": uri})).await?;
        }
    }
    Ok(())
}

/// Opens a second GET stream, on which a broadcast would show. The server may refuse it, or close the first.
async fn listen_twice(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    context.is_spent = true;
    let get =
        context.send(OutgoingMessage::bodiless("GET").with_header("Accept", Some("text/event-stream")))?;
    let has_status = |peer: &Peer| peer.reply_so_far(&get, Ending::Silent).status.is_some();
    context.peer.wait_until(Instant::now() + ANNOUNCEMENT_WAIT, has_status).await;
    Ok(())
}

fn belongs_to<'a>(peer: &'a Peer, listen: &'a SentHandle) -> impl Iterator<Item = &'a Message> {
    let id = &listen.message()["id"];
    peer.received().filter(move |message| {
        let params = message.params();
        params["_meta"][keys::SUBSCRIPTION_ID] == *id
            || params["requestId"] == *id
            || listen.exchange.is_some() && message.exchange() == listen.exchange
    })
}

fn has_ended(peer: &Peer, listen: &SentHandle) -> bool {
    peer.is_over(listen)
        || belongs_to(peer, listen).any(|message| message.method() == "notifications/cancelled")
}

async fn listen(
    context: &mut CaseContext<'_>,
    filters: &[Value],
    ids: [Value; 2],
) -> Result<Vec<SentHandle>, Stop> {
    let mut listens = Vec::new();
    for (filter, id) in filters.iter().zip(ids) {
        let seen = context.peer.next_seq();
        let mut request = context.peer.request("subscriptions/listen", json!({"notifications": filter}));
        request["id"] = id;
        let listen = context.send(&request)?;
        let is_acknowledged = |peer: &Peer| {
            peer.received().any(|message| {
                message.entry.seq > seen && message.method() == "notifications/subscriptions/acknowledged"
            })
        };
        let deadline = Instant::now() + context.wait_for(&listen);
        context.peer.wait_until(deadline, |peer| is_acknowledged(peer) || peer.is_over(&listen)).await;
        if is_acknowledged(context.peer) {
            serves_beside(context, &listen).await?;
            listens.push(listen);
            continue;
        }
        let reply = context.peer.reply_so_far(&listen, Ending::TimedOut);
        context.alive().await?;
        if reply.result().is_none() && (reply.ending == Ending::Answered || reply.is_http_refusal()) {
            return Err(Stop::not_applicable(format!("subscriptions/listen got {}", reply.summary())));
        }
        context.fail(ACKNOWLEDGED, "the subscription was never acknowledged", &reply.entries);
        context.peer.cancel(&listen);
        return Err(Stop::Failed);
    }
    Ok(listens)
}

/// An HTTP server that takes one request at a time is held up by our own open stream. It has lost
/// no request, so that is no broken MUST.
async fn serves_beside(context: &mut CaseContext<'_>, listen: &SentHandle) -> Result<(), Stop> {
    let probe = context.request(context.peer.profile.probe, Value::Null)?;
    let deadline = Instant::now() + context.wait_for(&probe) / 2;
    let is_served = context.peer.wait_until(deadline, |peer| peer.is_over(&probe)).await;
    if is_served || listen.exchange.is_none() {
        return context.reply(&probe).await.map(drop);
    }
    context.peer.cancel(listen);
    context.is_open = false;
    context.is_spent = true;
    let entries = [listen.frames.as_slice(), &probe.frames].concat();
    context.fail(INTERLEAVED, "no other request was answered while a subscription was open", &entries);
    Err(Stop::Failed)
}

/// Judges the subscriptions that the server has ended, and ends the rest. Pages of the
/// specification differ on the sign of an ending, so either one is enough.
async fn judge_teardown(context: &mut CaseContext<'_>, listens: &[SentHandle]) -> Result<(), Stop> {
    context.alive().await?;
    for listen in listens {
        let reply = context.peer.reply_so_far(listen, Ending::Silent);
        let is_cancelled =
            belongs_to(context.peer, listen).any(|message| message.method() == "notifications/cancelled");
        if is_cancelled || reply.result().is_some() {
            context.pass(TEARDOWN_CANCELLED);
            context.pass(TEARDOWN_RESULT);
        } else if reply.ending == Ending::Answered {
            let requirement =
                if context.applies(TEARDOWN_CANCELLED) { TEARDOWN_CANCELLED } else { TEARDOWN_RESULT };
            context.fail(
                requirement,
                format!("a running subscription was ended with {} alone", reply.summary()),
                &reply.entries,
            );
        } else {
            for requirement in [TEARDOWN_CANCELLED, TEARDOWN_RESULT] {
                context.doubt(requirement, Skip::untested("the server ended no subscription by itself"));
            }
            context.peer.cancel(listen);
        }
    }
    Ok(())
}

async fn judge_announcement(
    context: &mut CaseContext<'_>,
    list: &List,
    requirement: RequirementId,
    before: &[String],
) -> Result<(), Stop> {
    if snapshot(context, list).await? == before {
        let inventory = &context.inventory;
        let reason = if inventory.tools().iter().all(|tool| inventory.policy.permits(tool)) {
            "no tool changed a list"
        } else {
            "no permitted tool changed a list; --allow-tool NAME permits one that does"
        };
        context.doubt(requirement, Skip::untested(reason));
        return Ok(());
    }
    let notice = format!("notifications/{}/list_changed", list.capability);
    let is_announced = |peer: &Peer| peer.received().any(|message| message.method() == notice);
    let is_announced = context.peer.wait_until(Instant::now() + ANNOUNCEMENT_WAIT, is_announced).await;
    let (_, reply) = read_all(context, list).await?;
    context.check(
        requirement,
        (!is_announced).then(|| format!("{} changed, and no {notice} came", list.method)),
        &reply,
    );
    Ok(())
}
