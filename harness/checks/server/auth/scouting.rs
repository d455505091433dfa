//! Finds out whether a server is protected, where, and by which scheme.

use std::sync::Arc;

use super::requests::{Credentials, ask, enter, is_served, own_token, refused_calls, sample_calls};
use crate::{
    auth::{challenge::Challenge, discovery},
    case::Skip,
    engine::{CaseContext, Stop},
    inventory::auth_state::{Call, Protection, Scheme},
    peer::client::Reply,
};

const OPEN: &str = "the server asks for no credentials";

/// The protection, whatever its scheme.
pub async fn any_protection(context: &mut CaseContext<'_>) -> Result<Arc<Protection>, Stop> {
    let auth_state = context.inventory.auth_state.clone();
    let found =
        auth_state.protection(context.inventory.revision).get_or_init(async || match scout(context).await {
            Ok(protection) => Ok(Arc::new(protection)),
            Err(Stop::Skipped(skip)) => Err(skip),
            Err(_) => Err(Skip::untested("the server was lost")),
        });
    Ok(found.await.clone()?)
}

pub async fn bearer_protection(context: &mut CaseContext<'_>) -> Result<Arc<Protection>, Stop> {
    let protection = any_protection(context).await?;
    match protection.scheme {
        Scheme::Other => Err(Stop::not_applicable("the server does not use bearer tokens")),
        _ => Ok(protection),
    }
}

pub async fn oauth_protection(context: &mut CaseContext<'_>) -> Result<Arc<Protection>, Stop> {
    let protection = any_protection(context).await?;
    match protection.scheme {
        Scheme::OAuth => Ok(protection),
        _ => Err(not_oauth().into()),
    }
}

pub fn not_oauth() -> Skip {
    Skip::not_applicable("the server does not use OAuth")
}

async fn scout(context: &mut CaseContext<'_>) -> Result<Protection, Stop> {
    let setup = context.peer.setup().clone();
    let connector = &setup.connector;
    let (fetcher, endpoint) =
        connector.fetcher().zip(connector.url()).ok_or_else(|| Skip::not_applicable(OPEN))?;
    let is_locked_out = context.inventory.auth_state.is_locked_out;
    let has_bearer = own_token(context).await.is_some();
    let credential_headers = match (connector.authorization().await, connector.credential_headers()) {
        (Some(_), _) => vec!["Authorization".to_owned()],
        (None, Some(names)) => names,
        (None, None) if is_locked_out || !refused_calls(context, &[401]).is_empty() => Vec::new(),
        (None, None) => {
            return Err(Stop::untested("the URL's query may hold credentials, which cannot be left out"));
        }
    };
    if credential_headers.is_empty() && !is_locked_out && refused_calls(context, &[401]).is_empty() {
        return Err(Stop::not_applicable(OPEN));
    }

    let (first_protected_call, anonymous) =
        find_protected_call(context, &credential_headers, has_bearer).await?;
    let challenge = Challenge::of(&anonymous.headers);
    let resource = discovery::resource_metadata(fetcher, &endpoint, challenge.as_ref()).await;
    let own_issuer = match &resource.found {
        Ok(_) => None,
        Err(_) => discovery::issuer_metadata(fetcher, &endpoint.origin().ascii_serialization()).await.ok(),
    };
    let speaks_of_oauth =
        challenge.iter().any(|said| said.get("resource_metadata").or(said.get("scope")).is_some());
    let scheme = if resource.found.is_ok() || own_issuer.is_some() || speaks_of_oauth {
        Scheme::OAuth
    } else if challenge.is_some() || has_bearer {
        Scheme::StaticToken
    } else {
        Scheme::Other
    };
    let is_its_own = resource.found.as_ref().is_ok_and(|found| found.resource_mismatch(&endpoint).is_none());
    match anonymous.status {
        Some(401) => {}
        Some(403) if !is_locked_out || scheme == Scheme::OAuth => {}
        // A firewall answers 403 too, and a server of the other era answers 400.
        _ if is_locked_out => {
            let got = anonymous.summary();
            return Err(Stop::untested(format!(
                "a request without credentials got {got}, which may have another cause"
            )));
        }
        _ if has_bearer && (is_its_own || !is_served(&anonymous)) => {}
        _ => return Err(Stop::not_applicable(OPEN)),
    }
    Ok(Protection {
        first_protected_call,
        anonymous,
        credential_headers,
        challenge,
        resource,
        own_issuer,
        scheme,
    })
}

/// The first request that is refused for want of credentials, or else the last that is served without.
/// A server may leave its opening and its lists public.
async fn find_protected_call(
    context: &mut CaseContext<'_>,
    credential_headers: &[String],
    has_bearer: bool,
) -> Result<(Option<Call>, Reply), Stop> {
    let nothing = Credentials::Without(credential_headers);
    let mut last = (None, enter(context, nothing).await?);
    // An opening that fails with credentials too shows nothing, short of a 401.
    let is_telling = is_served(&context.inventory.opening.reply) || matches!(last.1.status, Some(401 | 403));
    if !is_served(&last.1) && (is_telling || context.inventory.auth_state.is_locked_out) {
        return Ok(last);
    }
    for call in refused_calls(context, &[401]).into_iter().chain(sample_calls(context, 1)) {
        let reply = ask(context, &call, nothing).await?;
        if is_served(&reply) {
            last = (Some(call), reply);
        } else if reply.status == Some(401)
            || has_bearer && is_served(&ask(context, &call, Credentials::Own).await?)
        {
            return Ok((Some(call), reply));
        }
    }
    Ok(last)
}
