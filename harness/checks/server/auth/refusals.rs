//! Requests without a token: the 401 and its challenge, on every method and stream.

use serde_json::{Value, json};

use super::{
    CHALLENGE, CONSISTENT, IN_CHALLENGE, INVALID, MISSING, NAMES_SCOPE, judge,
    requests::{
        Credentials, ask, ask_protected, enter, is_served, made_up_token, own_token, sample_calls, send,
    },
    scouting::{bearer_protection, not_oauth},
};
use crate::{
    auth::{challenge::Challenge, discovery::Missing},
    case::Skip,
    engine::{CaseContext, Stop},
    inventory::{
        ProbeTokens,
        auth_state::{Call, Protection, Scheme},
    },
    peer::client::{OutgoingMessage, Reply},
    spec::{Level, shapes::quote},
};

pub const HEADER: &str = "WWW-Authenticate";
pub const UNGUARDED: &str = "no request that was tried needs a token; --allow-tool NAME tries more";

pub async fn no_token(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let protection = bearer_protection(context).await?;
    let reply = &protection.anonymous;
    let (problem, level) = match reply.status {
        Some(401) => (None, Level::Must),
        // It may keep its guard for what we may not call.
        _ if is_served(reply) => {
            let has_called =
                protection.first_protected_call.as_ref().is_some_and(|call| call.method == "tools/call");
            let problem = "the server publishes resource metadata, yet served every request that was tried without a token";
            (Some(problem.to_owned()), if has_called { Level::Should } else { Level::Advice })
        }
        _ => (
            Some(format!("a request without a token got {}, not status 401", reply.summary())),
            protection.ceiling(),
        ),
    };
    if let Some(violation) = judge(context, MISSING, "no token", problem, &reply.entries) {
        violation.at_most(level);
        return Err(Stop::untested("the server sent no 401"));
    }
    judge_challenge(context, &protection, reply, "without a token");
    match &protection.challenge {
        _ if protection.scheme != Scheme::OAuth => {
            for id in [NAMES_SCOPE, CONSISTENT, IN_CHALLENGE] {
                context.doubt(id, not_oauth());
            }
        }
        None => context.doubt(NAMES_SCOPE, Skip::untested("the 401 has no challenge")),
        Some(challenge) if challenge.scopes().is_empty() => {
            let listed =
                protection.resource.found.as_ref().ok().and_then(|found| found.list("scopes_supported"));
            let problem = "the challenge has no `scope`, so clients must guess what to ask for".to_owned();
            // A server that lists no scopes may need none.
            let level =
                if listed.is_some_and(|scopes| !scopes.is_empty()) { Level::Should } else { Level::Advice };
            judge(context, NAMES_SCOPE, HEADER, Some(problem), &reply.entries)
                .map(|violation| violation.at_most(level));
        }
        Some(_) => {
            context.pass(NAMES_SCOPE);
            let again =
                ask_protected(context, &protection, Credentials::Without(&protection.credential_headers))
                    .await?;
            judge_consistency(context, reply, &again);
        }
    }
    Ok(())
}

/// The rules for every 401.
pub fn judge_challenge(context: &mut CaseContext<'_>, protection: &Protection, reply: &Reply, how: &str) {
    let challenge = Challenge::of(&reply.headers);
    let problem =
        challenge.is_none().then(|| format!("the 401 for a request {how} has no `{HEADER}: Bearer`"));
    judge(context, CHALLENGE, HEADER, problem, &reply.entries)
        .map(|violation| violation.at_most(protection.ceiling()));
    if let Some(challenge) = challenge
        && protection.scheme == Scheme::OAuth
    {
        let problem = match (challenge.get("resource_metadata"), &protection.resource.broken_pointer) {
            (None, _) => Some(format!("the challenge for a request {how} has no `resource_metadata`")),
            (_, Some(Missing::Absent(why))) if protection.resource.found.is_ok() => {
                Some(format!("the challenge's `resource_metadata` leads nowhere: {why}"))
            }
            _ => None,
        };
        judge(context, IN_CHALLENGE, HEADER, problem, &reply.entries);
    }
}

/// `first` and `second` are the replies to the same request.
pub fn judge_consistency(context: &mut CaseContext<'_>, first: &Reply, second: &Reply) {
    let Some((one, other)) = Challenge::of(&first.headers).zip(Challenge::of(&second.headers)) else {
        return;
    };
    if first.status == second.status && !one.scopes().is_empty() {
        let named = |challenge: &Challenge| quote(challenge.get("scope").unwrap_or_default());
        let problem = (one.scopes() != other.scopes()).then(|| {
            format!("the same request was challenged for {}, and then for {}", named(&one), named(&other))
        });
        judge(context, CONSISTENT, HEADER, problem, &[&first.entries[..], &second.entries].concat());
    }
}

/// A conversation that began with a token is no proof of who sends its later requests.
pub async fn every_request(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let protection = bearer_protection(context).await?;
    if is_served(&protection.anonymous) {
        return Err(Stop::untested(UNGUARDED));
    }
    let nothing = Credentials::Without(&protection.credential_headers);
    let probe = Call::new(context.inventory.profile.probe, Value::Null);
    let invented = made_up_token();
    let takes_any_token =
        is_served(&ask_protected(context, &protection, Credentials::Bearer(&invented)).await?);
    let is_inside = is_served(&enter(context, Credentials::Own).await?);
    // Where the opening is public, so may be anything but the request that was seen to be guarded.
    let calls = match &protection.first_protected_call {
        Some(first_protected_call) => vec![first_protected_call.clone()],
        None => [probe].into_iter().chain(sample_calls(context, 1)).collect(),
    };
    for call in &calls {
        let reply = ask(context, call, nothing).await?;
        // Without a session, a public list may be a choice, and not a guard that looks only once.
        let level =
            if context.is_modern() && call.method.ends_with("/list") { Level::Should } else { Level::Must };
        judge_later(context, &call.method, &reply, is_served(&reply), level);
    }
    if is_inside && !takes_any_token {
        let reply = ask(context, &calls[0], Credentials::Bearer(&invented)).await?;
        let problem = "after an opening with a good token, a request with a made-up one was served";
        if is_served(&reply) || reply.status == Some(401) {
            judge(
                context,
                INVALID,
                "a later request",
                is_served(&reply).then(|| problem.to_owned()),
                &reply.entries,
            );
        }
    }
    if protection.first_protected_call.is_none() {
        for (name, to_send) in streams_and_verbs(context) {
            let reply = send(context, to_send, nothing).await?;
            let is_stream = matches!(name, "GET" | "subscriptions/listen");
            let is_taken = match reply.status {
                Some(200..300) if is_stream => reply.headers.is_event_stream(),
                status => {
                    matches!(status, Some(200..300))
                        && reply.headers.media_type().is_none_or(|kind| !kind.contains("html"))
                }
            };
            // A guard that refuses in the body has its finding already.
            judge_later(
                context,
                name,
                &reply,
                is_taken && protection.anonymous.is_http_refusal(),
                Level::Must,
            );
        }
    }
    Ok(())
}

/// DELETE is last, as it may end the session.
fn streams_and_verbs(context: &mut CaseContext<'_>) -> Vec<(&'static str, OutgoingMessage)> {
    if context.is_modern() {
        let listen = context
            .peer
            .request("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
        return vec![("subscriptions/listen", OutgoingMessage::from(&listen))];
    }
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"});
    let mut drafts = vec![
        ("a notification", OutgoingMessage::from(&notification)),
        ("GET", OutgoingMessage::bodiless("GET")),
    ];
    drafts.extend(context.peer.session().map(|_| ("DELETE", OutgoingMessage::bodiless("DELETE"))));
    drafts
}

/// Any other refusal than 401 may be for want of a session or a method, so it shows nothing.
fn judge_later(context: &mut CaseContext<'_>, name: &str, reply: &Reply, is_served: bool, level: Level) {
    if is_served || reply.status == Some(401) {
        let problem = is_served
            .then(|| format!("{name} was served without a token, though the server wants one elsewhere"));
        judge(context, MISSING, name, problem, &reply.entries)
            .map(|violation| violation.at_most(level).general());
    }
}

pub async fn token_in_query(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let protection = bearer_protection(context).await?;
    if is_served(&protection.anonymous) {
        return Err(Stop::untested(UNGUARDED));
    }
    let token = if context.inventory.auth_state.is_locked_out { None } else { own_token(context).await };
    let token = token.ok_or_else(|| {
        Skip::untested("it takes a good token; `mcp-conform login` or --token supplies one")
    })?;
    if !context.inventory.auth_state.tokens.may_go_in_url {
        let why = format!(
            "it puts your token in a URL, which logs keep; --case {} permits that",
            ProbeTokens::URL_CASE
        );
        return Err(Stop::untested(why));
    }
    let reply = ask_protected(context, &protection, Credentials::InQuery(&token)).await?;
    let problem = "a request was served whose only token was `?access_token=` in the URL, which OAuth 2.1 tells servers to ignore";
    let problem = is_served(&reply).then(|| problem.to_owned());
    judge(context, MISSING, "a token in the query", problem, &reply.entries)
        .map(|violation| violation.at_most(protection.ceiling()));
    Ok(())
}
