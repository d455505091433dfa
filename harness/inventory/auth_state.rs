//! What a run knows of the guard in front of a server.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use serde_json::Value;
use tokio::sync::OnceCell;

use crate::{
    auth::{
        challenge::Challenge,
        discovery::{Metadata, ResourceLookup},
    },
    case::Skip,
    os,
    peer::client::Reply,
    spec::{Revision, Transport},
};

const MAX_REFUSALS: usize = 20;

/// Tokens that only the server's authorization server can make, so the user supplies them.
#[derive(Clone, Default)]
pub struct ProbeTokens {
    pub expired: Option<String>,
    pub foreign: Option<String>,
    pub narrow: Option<String>,
    pub stepped_up: Option<String>,
    pub broad: Option<String>,
    /// The user's own token may be put in a URL, where logs keep it.
    pub may_go_in_url: bool,
}

impl ProbeTokens {
    /// The case that does so. It takes its full name to ask for it; a glob that matches is not enough.
    pub const URL_CASE: &str = "auth/token-in-query";
}

/// A request without its envelope.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub method: String,
    pub params: Value,
}

/// An ordinary request that got 401 or 403.
#[derive(Clone)]
pub struct Refusal {
    pub call: Call,
    pub status: u16,
}

#[derive(Default)]
pub struct AuthState {
    pub tokens: ProbeTokens,
    /// The server refused our first request, so nothing is known of what it offers.
    pub is_locked_out: bool,
    /// The metadata of the first authorization server, once a case has read it.
    pub issuer: OnceLock<Value>,
    refusals: Mutex<Vec<Refusal>>,
    protection: [OnceCell<Result<Arc<Protection>, Skip>>; Revision::ALL.len()],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    OAuth,
    /// Bearer tokens, with no sign of OAuth behind them.
    StaticToken,
    Other,
}

/// How a server that is not open turns callers away.
pub struct Protection {
    /// The first request that needs credentials; `None` is the one that opens a conversation.
    pub first_protected_call: Option<Call>,
    /// The reply to it without credentials.
    pub anonymous: Reply,
    /// The headers that carry our credentials.
    pub credential_headers: Vec<String>,
    pub challenge: Option<Challenge>,
    pub resource: ResourceLookup,
    /// Authorization server metadata at the server's own origin, where 2025-03-26 has it.
    pub own_issuer: Option<Metadata>,
    pub scheme: Scheme,
}

impl Call {
    pub fn new(method: &str, params: Value) -> Self {
        Self { method: method.to_owned(), params }
    }
}

impl AuthState {
    pub fn new(tokens: ProbeTokens, is_locked_out: bool) -> Self {
        Self { tokens, is_locked_out, ..Self::default() }
    }

    pub fn refusals(&self) -> MutexGuard<'_, Vec<Refusal>> {
        os::lock(&self.refusals)
    }

    pub fn note_refusal(&self, request: &Value, status: u16) {
        let (Some(method), Some(_)) = (request["method"].as_str(), request.get("id")) else { return };
        let mut call = Call::new(method, request["params"].clone());
        call.params.as_object_mut().and_then(|params| params.shift_remove("_meta"));
        let mut refusals = self.refusals();
        let alike = refusals.iter().filter(|known| known.call.method == method && known.status == status);
        if alike.clone().count() < MAX_REFUSALS && alike.clone().all(|known| known.call != call) {
            refusals.push(Refusal { call, status });
        }
    }

    /// Filled by the first case that needs it.
    pub fn protection(&self, revision: Revision) -> &OnceCell<Result<Arc<Protection>, Skip>> {
        &self.protection[revision as usize]
    }

    /// Why no rule under `auth/` can be judged.
    pub fn lack(&self, revision: Revision, transport: Transport) -> Option<Skip> {
        match transport {
            Transport::Stdio => Some(Skip::not_applicable("a stdio server has no authorization on the wire")),
            _ => self.protection(revision).get()?.as_ref().err().cloned(),
        }
    }
}
