//! Good tokens with too little scope, and the way from there to enough.

use std::{sync::LazyLock, time::Duration};

use regex::bytes::Regex;

use super::{
    ALL_SCOPES, HIERARCHY, SCOPE_403, SCOPE_CHALLENGE, judge,
    refusals::judge_consistency,
    requests::{Credentials, ask, enter, is_served, own_token, reach, refused_calls, sample_calls},
    scouting::oauth_protection,
    tokens::has_expired,
};
use crate::{
    auth::challenge::Challenge,
    case::Skip,
    engine::{CaseContext, Stop},
    inventory::auth_state::Call,
    patterns::bytes_regex,
    peer::client::Reply,
    spec::{Level, Role, shapes::quote},
};

const INSUFFICIENT: &str = "insufficient_scope";
const SUBJECT: &str = "too little scope";
const NEEDS_NARROW: &str = "it takes a good token with too little scope; --narrow-token supplies one";

/// A request that a good token is not enough for.
struct Shortfall {
    token: String,
    first_protected_call: Option<Call>,
    reply: Reply,
}

impl Shortfall {
    async fn retry(&self, context: &mut CaseContext<'_>, token: &str) -> Result<Reply, Stop> {
        reach(
            context,
            self.first_protected_call.as_ref(),
            Credentials::Bearer(token),
            Credentials::Bearer(token),
        )
        .await
    }
}

/// Whether a refusal says, in its challenge or its body, that scope is the cause.
fn blames_scope(reply: &Reply) -> bool {
    static WORDS: LazyLock<Regex> =
        LazyLock::new(|| bytes_regex(r"(?i)(insufficient|missing|required?s?|lacks?|needs?)[ _-]scope"));
    let answers = reply.entries.iter().filter(|entry| entry.event.actor() == Role::Server);
    Challenge::of(&reply.headers).is_some_and(|challenge| {
        challenge.get("error") == Some(INSUFFICIENT)
            || reply.status == Some(403) && !challenge.scopes().is_empty()
    }) || answers.filter_map(|entry| entry.event.frame()).any(|frame| WORDS.is_match(&frame.bytes))
}

/// With --narrow-token, or else with our own token where it was refused.
async fn find_shortfall(context: &mut CaseContext<'_>) -> Result<Shortfall, Stop> {
    oauth_protection(context).await?;
    let mut calls = refused_calls(context, &[401, 403]);
    let narrow = context.inventory.auth_state.tokens.narrow.clone();
    let is_narrow = narrow.is_some();
    let was_refused = !calls.is_empty() || context.inventory.auth_state.is_locked_out;
    let own = if was_refused { own_token(context).await } else { None };
    let token = narrow.or(own).ok_or_else(|| Skip::untested(NEEDS_NARROW))?;
    if is_narrow {
        calls.extend(sample_calls(context, context.inventory.max_items));
    }
    let (mut first_protected_call, mut reply) = (None, enter(context, Credentials::Bearer(&token)).await?);
    let mut calls = calls.into_iter();
    loop {
        // A 401 that does not blame scope may be for a token that is simply no good.
        if !is_served(&reply) && (blames_scope(&reply) || is_narrow && reply.status == Some(403)) {
            return Ok(Shortfall { token, first_protected_call, reply });
        }
        let is_shut_out = first_protected_call.is_none() && reply.is_http_refusal();
        let next = if is_shut_out { None } else { calls.next() };
        let Some(call) = next else {
            return Err(Stop::untested(match (is_narrow, is_shut_out) {
                (false, _) => NEEDS_NARROW.to_owned(),
                (true, true) if has_expired(&token, Duration::ZERO) == Some(true) => "the --narrow-token has expired".to_owned(),
                (true, true) => format!("the --narrow-token got {}, as a token that is no good would", reply.summary()),
                (true, false) => "no request that was tried needs more than the --narrow-token; --allow-tool NAME tries more".to_owned(),
            }));
        };
        reply = ask(context, &call, Credentials::Bearer(&token)).await?;
        first_protected_call = Some(call);
    }
}

pub async fn insufficient_scope(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let shortfall = find_shortfall(context).await?;
    let reply = &shortfall.reply;
    let problem = (reply.status != Some(403))
        .then(|| format!("a token with too little scope got {}, not status 403", reply.summary()));
    let level = if reply.is_http_refusal() { Level::Should } else { Level::Advice };
    // An error in the body may be about a scope of some service behind the server.
    if judge(context, SCOPE_403, SUBJECT, problem, &reply.entries)
        .map(|violation| violation.at_most(level))
        .is_some()
    {
        return Err(Stop::untested("the server sent no 403"));
    }
    let challenge = Challenge::of(&reply.headers).unwrap_or_default();
    let has_metadata = oauth_protection(context).await?.resource.found.is_ok();
    let lacking = [
        (challenge.get("error") != Some(INSUFFICIENT)).then_some("`error=\"insufficient_scope\"`"),
        challenge.scopes().is_empty().then_some("`scope`"),
        (has_metadata && challenge.get("resource_metadata").is_none()).then_some("`resource_metadata`"),
    ];
    let lacking: Vec<&str> = lacking.into_iter().flatten().collect();
    let problem =
        (!lacking.is_empty()).then(|| format!("the 403 has no Bearer challenge with {}", lacking.join(", ")));
    judge(context, SCOPE_CHALLENGE, SUBJECT, problem, &reply.entries);
    let again = shortfall.retry(context, &shortfall.token).await?;
    judge_consistency(context, reply, &again);
    Ok(())
}

pub async fn step_up(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let token = context.inventory.auth_state.tokens.stepped_up.clone();
    let lack = "it takes --narrow-token, and a --stepped-up-token with just the scopes that its 403 asks for";
    let (shortfall, reply) = retry_with(context, token, lack).await?;
    let [first, second] =
        [&shortfall.reply, &reply].map(|reply| Challenge::of(&reply.headers).unwrap_or_default());
    let problem = match second.scopes().difference(&first.scopes()).next() {
        _ if is_served(&reply) => None,
        Some(further) => Some(format!(
            "once the challenged scopes were granted, the same request was challenged for {} too",
            quote(further)
        )),
        None => {
            return Err(Stop::untested("the --stepped-up-token was refused, and asked for no further scope"));
        }
    };
    judge(context, ALL_SCOPES, SUBJECT, problem, &[shortfall.reply.entries, reply.entries].concat());
    Ok(())
}

pub async fn scope_hierarchy(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let token = context.inventory.auth_state.tokens.broad.clone();
    let lack = "it takes --narrow-token, and a --broad-token whose scope implies what that one lacks";
    let (_, reply) = retry_with(context, token, lack).await?;
    let problem = (!is_served(&reply))
        .then(|| "a token with a broader scope was refused for want of one that it implies".to_owned());
    judge(context, HIERARCHY, "a broader scope", problem, &reply.entries);
    Ok(())
}

/// Repeats the request that fell short with `token`. The reply is a result or a 403.
async fn retry_with(
    context: &mut CaseContext<'_>,
    token: Option<String>,
    lack: &str,
) -> Result<(Shortfall, Reply), Stop> {
    oauth_protection(context).await?;
    let token = token.ok_or_else(|| Skip::untested(lack))?;
    let shortfall = find_shortfall(context).await?;
    let reply = shortfall.retry(context, &token).await?;
    match is_served(&reply) || reply.status == Some(403) {
        true => Ok((shortfall, reply)),
        false => Err(Stop::untested(format!(
            "the token for this case got {}, which is not about scope",
            reply.summary()
        ))),
    }
}
