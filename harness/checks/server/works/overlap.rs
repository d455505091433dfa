//! Whether each of two requests that overlap gets its own answer.

use serde_json::Value;

use crate::{
    engine::{CaseContext, Stop},
    peer::client::{Peer, Reply},
    spec::{Level, RequirementId, rule},
};

pub const OWN_ANSWER: RequirementId = rule!("works/own-answer");

/// A request without effects, and the reply that it got by itself.
#[derive(Clone)]
pub struct Answered {
    pub method: &'static str,
    pub params: Value,
    pub reply: Reply,
}

impl Answered {
    pub fn differs_from(&self, other: &Self) -> bool {
        !is_same_answer(&self.reply, &other.reply)
    }
}

/// Sends both at once. On the connection of an `other` client, the second has the id of the first.
pub async fn judge(
    context: &mut CaseContext<'_>,
    pair: [&Answered; 2],
    other: Option<&mut Peer>,
) -> Result<(), Stop> {
    let [first, second] = pair;
    let handle = context.request(first.method, first.params.clone())?;
    let (replies, whose) = match other {
        None => {
            let beside = context.request(second.method, second.params.clone())?;
            (
                [context.reply(&handle).await?, context.reply(&beside).await?],
                "another call that ran beside it",
            )
        }
        Some(other) => {
            let mut request = other.request(second.method, second.params.clone());
            request["id"] = handle.message()["id"].clone();
            let beside = other.send_harmless(&request);
            let reply = context.reply(&handle).await?;
            (
                [reply, other.reply(&beside, context.wait_for(&handle)).await],
                "another client's request with the same id",
            )
        }
    };
    for (reply, own, foreign) in [(&replies[0], first, second), (&replies[1], second, first)] {
        if is_same_answer(reply, &own.reply) || !is_same_answer(reply, &foreign.reply) {
            continue;
        }
        // The answer may simply have changed since.
        if is_same_answer(&context.ask(own.method, own.params.clone()).await?, &own.reply) {
            let problem = format!("a request got the answer to {whose}");
            let entries = [&foreign.reply.entries[..], &reply.entries].concat();
            context.observe(context.violation(OWN_ANSWER.into(), Level::Must, problem, &entries));
        }
        return Ok(());
    }
    if is_same_answer(&replies[0], &first.reply) && is_same_answer(&replies[1], &second.reply) {
        context.pass(OWN_ANSWER);
    }
    Ok(())
}

fn is_same_answer(left: &Reply, right: &Reply) -> bool {
    let members = |reply: &Reply| {
        let mut members = reply.result()?.as_object()?.clone();
        members.remove("_meta");
        Some(members)
    };
    members(left).is_some_and(|left| Some(left) == members(right))
}
