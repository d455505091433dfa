//! What a run does with a server that turns it away.

use std::sync::Arc;

use serde_json::Value;

use super::Run;
use crate::{
    checks,
    inventory::Opening,
    peer::client::{Ending, Peer, Profile, Reply},
    runner::{Context, Revisions},
    spec::{Revision, Transport, wire::Headers},
    trace,
};

/// Plays the cases that judge the guard, which are all that can be played without credentials.
pub async fn test_protection(run: &Run<'_>) {
    let context = &run.context;
    if context.transport() != Transport::Http {
        return;
    }
    let revisions = match &context.options.revisions {
        Revisions::Named(named) => Revision::ALL.into_iter().filter(|known| named.contains(known)).collect(),
        Revisions::Newest | Revisions::All => {
            context.results().note("Which revisions the server speaks takes credentials to learn, so its protection was judged by the newest of each era; --revision names others.");
            vec![Revision::NEWEST_LEGACY, Revision::NEWEST]
        }
    };
    for revision in revisions {
        let reply = Reply {
            ending: Ending::Silent,
            responses: Vec::new(),
            status: None,
            headers: Headers::default(),
            entries: Vec::new(),
            outcome: None,
        };
        let opening = Opening {
            reply,
            proposed: revision,
            has_session: false,
            legacy_revisions: Vec::new(),
            initialize_refusal: None,
        };
        let inventory = Arc::new(context.empty_inventory(revision, opening));
        run.outcomes().begin(&inventory);
        let cases = context.cases.iter().filter(|case| case.id.starts_with("auth/") && !case.is_users());
        for case in cases.filter(|case| {
            case.applies(revision, Transport::Http) && context.options.selection.includes(case)
        }) {
            (context.progress)(&format!("{revision} {}", case.id));
            let Ok(mut peer) = Peer::connect(context.setup.clone(), Profile::new(revision)).await else {
                return;
            };
            let playing =
                checks::server::play(case, &mut peer, inventory.clone(), Value::Null, &context.timeouts);
            let outcome = trace::during(&case.id, playing).await;
            peer.shut_down().await;
            run.record(revision, case, outcome);
        }
    }
}

/// A run is no pass if its credentials ran out, or if it saw only the public front of a server.
pub fn account_for_refusals(context: &Context<'_>) {
    let refusals = context.auth_state.refusals().clone();
    let is_basic = |method: &str| method.ends_with("/list") || matches!(method, "ping" | "server/discover");
    let unauthorized = refusals.iter().filter(|refusal| refusal.status == 401);
    let Some(refusal) = unauthorized.max_by_key(|refusal| is_basic(&refusal.call.method)) else { return };
    let Some(mut error) = context.setup.connector.refusal_for(refusal.status, &Headers::default()) else {
        return;
    };
    let method = &refusal.call.method;
    if is_basic(method) {
        error.message = format!("during the run, {}", error.message);
        context.cannot_connect(error);
    } else {
        context.results().note(format!(
            "The server answered {method} with 401, so that went untested. {}",
            error.next_step
        ));
    }
}
