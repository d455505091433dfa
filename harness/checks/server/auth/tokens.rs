//! Tokens that must not work: invented, forged, malformed, expired, or meant for another server.

use std::time::{Duration, SystemTime};

use uuid::Uuid;

use super::{
    EXPIRED, FOREIGN, INVALID, MALFORMED, judge,
    refusals::{UNGUARDED, judge_challenge},
    requests::{Credentials, ask_protected, is_served, made_up_token, own_token},
    scouting::{bearer_protection, oauth_protection},
};
use crate::{
    auth::jwt,
    case::Skip,
    engine::{CaseContext, Stop},
    inventory::auth_state::Protection,
    peer::client::Reply,
    spec::{Level, RequirementId},
};

/// Servers may allow a few minutes for clocks that differ.
const CLOCK_LEEWAY: Duration = Duration::from_secs(300);

pub async fn invented_token(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let protection = bearer_protection(context).await?;
    let mut tokens = vec![("a made-up token", made_up_token())];
    tokens.extend(own_token(context).await.iter().flat_map(|token| forgeries(token)));
    for (what, token) in tokens {
        let reply = ask_protected(context, &protection, Credentials::Bearer(&token)).await?;
        if !expect_401(context, &protection, INVALID, what, &reply, protection.ceiling())? {
            break;
        }
        judge_challenge(context, &protection, &reply, "with a bad token");
    }
    Ok(())
}

/// Tokens that look like `genuine`, and hold nothing of it that is secret.
fn forgeries(genuine: &str) -> Vec<(&'static str, String)> {
    let scrambled = |text: &str| -> String {
        let noise =
            std::iter::repeat_with(Uuid::new_v4).flat_map(|noise| noise.simple().to_string().into_bytes());
        let pairs = text.chars().zip(noise);
        pairs.map(|(old, new)| if old.is_ascii_alphanumeric() { char::from(new) } else { old }).collect()
    };
    let lookalikes = match (jwt::parts(genuine), genuine.split_at_checked(4)) {
        (Some([header, claims, signature]), _) => vec![
            ("a token with a forged signature", Some(format!("{header}.{claims}.{}", scrambled(signature)))),
            ("an unsigned token (`alg: none`)", jwt::unsigned(genuine)),
        ],
        (None, Some((prefix, rest))) if rest.len() >= 12 => {
            vec![("a made-up token of the right shape", Some(format!("{prefix}{}", scrambled(rest))))]
        }
        _ => Vec::new(),
    };
    lookalikes
        .into_iter()
        .filter_map(|(what, token)| Some((what, token.filter(|token| token != genuine)?)))
        .collect()
}

/// Returns whether the reply is the 401 that is due. `wrong_status` is the level of any other refusal.
fn expect_401(
    context: &mut CaseContext<'_>,
    protection: &Protection,
    requirement: RequirementId,
    what: &str,
    reply: &Reply,
    wrong_status: Level,
) -> Result<bool, Stop> {
    let (problem, level) = match (reply.status, is_served(reply)) {
        (Some(401), _) => (None, Level::Must),
        (_, true) if is_served(&protection.anonymous) => return Err(Stop::untested(UNGUARDED)),
        (_, true) => (Some(format!("a request with {what} was served")), Level::Must),
        (status, false) if status == protection.anonymous.status && !is_served(&protection.anonymous) => {
            return Err(Stop::untested(
                "it was refused with the same wrong status as a request without a token",
            ));
        }
        _ => (Some(format!("a request with {what} got {}, not status 401", reply.summary())), wrong_status),
    };
    Ok(judge(context, requirement, what, problem, &reply.entries)
        .map(|violation| violation.at_most(level))
        .is_none())
}

pub async fn malformed_header(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let protection = bearer_protection(context).await?;
    let invented = ask_protected(context, &protection, Credentials::Bearer(&made_up_token())).await?;
    for (what, value) in
        [("`Bearer` with no token", "Bearer"), ("a token with spaces and quotes", "Bearer not \"a\" token")]
    {
        let reply = ask_protected(context, &protection, Credentials::Header(value)).await?;
        let is_valid = matches!(reply.status, Some(400 | 401));
        if !is_valid && [&invented, &protection.anonymous].iter().any(|other| other.status == reply.status) {
            return Err(Stop::untested(
                "the server treats it like a missing or made-up token, with neither 400 nor 401",
            ));
        }
        let problem = (!is_valid).then(|| format!("{what} got {}, not status 400 or 401", reply.summary()));
        let level = if is_served(&reply) { Level::Must } else { protection.ceiling() };
        judge(context, MALFORMED, "Authorization", problem, &reply.entries)
            .map(|violation| violation.at_most(level));
    }
    Ok(())
}

/// Whether a JWT's own claim says that it expired more than `margin` ago; `None` if it does not say.
pub fn has_expired(token: &str, margin: Duration) -> Option<bool> {
    jwt::expiry(token)
        .map(|expiry| SystemTime::now().duration_since(expiry).is_ok_and(|since| since > margin))
}

/// A wrong status for every bad token is one fault, which the made-up token shows.
async fn rule_out_known_fault(
    context: &mut CaseContext<'_>,
    protection: &Protection,
    reply: &Reply,
) -> Result<(), Stop> {
    if reply.status != Some(401)
        && !is_served(reply)
        && ask_protected(context, protection, Credentials::Bearer(&made_up_token())).await?.status
            == reply.status
    {
        return Err(Stop::untested("it was refused with the same wrong status as a made-up token"));
    }
    Ok(())
}

pub async fn expired_token(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let protection = bearer_protection(context).await?;
    let own = own_token(context).await.filter(|token| has_expired(token, CLOCK_LEEWAY) == Some(true));
    let Some(token) = context.inventory.auth_state.tokens.expired.clone().or(own) else {
        oauth_protection(context).await?;
        return Err(Stop::untested("it takes a token that has expired; --expired-token supplies one"));
    };
    let reply = ask_protected(context, &protection, Credentials::Bearer(&token)).await?;
    let margin = if is_served(&reply) { CLOCK_LEEWAY } else { Duration::ZERO };
    if has_expired(&token, margin) == Some(false) {
        return Err(Stop::untested(
            "by its own `exp`, the --expired-token has not been expired for five minutes",
        ));
    }
    rule_out_known_fault(context, &protection, &reply).await?;
    expect_401(context, &protection, EXPIRED, "an expired token", &reply, protection.ceiling()).map(drop)
}

pub async fn foreign_token(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let protection = oauth_protection(context).await?;
    let token = context.inventory.auth_state.tokens.foreign.clone().ok_or_else(|| {
        Skip::untested(
            "it takes a token of the same issuer for another resource; --foreign-token supplies one",
        )
    })?;
    let reply = ask_protected(context, &protection, Credentials::Bearer(&token)).await?;
    if !is_served(&reply) && has_expired(&token, Duration::ZERO) == Some(true) {
        return Err(Stop::untested("the --foreign-token has expired, so its refusal shows nothing"));
    }
    rule_out_known_fault(context, &protection, &reply).await?;
    // The rule's point is the refusal.
    expect_401(context, &protection, FOREIGN, "a token for another resource", &reply, Level::Should).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forged_jwt_keeps_its_claims_and_none_of_its_signature() {
        let (signed, signature) = ("eyJhbGciOiJSUzI1NiJ9.eyJleHAiOjF9", "SIGNATURE-OF_THE-ISSUER");
        let genuine = format!("{signed}.{signature}");
        let [(_, resigned), (_, unsigned)] = &forgeries(&genuine)[..] else {
            panic!("two forgeries are due")
        };
        assert!(
            resigned.starts_with(signed) && resigned.len() == genuine.len() && !resigned.contains("ISSUER")
        );
        assert_eq!(unsigned, "eyJhbGciOiJub25lIn0.eyJleHAiOjF9.");
        assert_eq!(has_expired(&genuine, CLOCK_LEEWAY), Some(true));
    }

    #[test]
    fn a_token_that_a_forgery_might_hit_is_not_forged() {
        for genuine in ["", "abcde", "éééééé", "----------------------"] {
            assert_eq!(forgeries(genuine), [], "{genuine}");
        }
    }
}
