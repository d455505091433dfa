//! The Streamable HTTP sessions that our requests have opened, so that none is left on the server:
//! not one that an odd request opened, nor one whose link was dropped by an interruption.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use futures_util::{StreamExt, stream};
use tokio::{
    runtime::Handle,
    sync::{oneshot, watch},
    time::{sleep, timeout},
};

use super::config::RemoteConfig;
use crate::{
    spec::keys::{SESSION_HEADER, VERSION_HEADER},
    trace::Trace,
    transport::{
        Outgoing,
        http::{Client, Failure, Origin, Response, Route},
        link::LinkStatus,
        lock,
    },
};

/// The wait for the answer to a DELETE, or to an `initialize` whose sender has given up.
const ANSWER_WAIT: Duration = Duration::from_secs(2);
const FINAL_WAIT: Duration = Duration::from_secs(5);
const CLOSING_AT_ONCE: usize = 8;
/// A server that names a new session in every response gets no more requests than this from one link.
const MAX_SESSIONS: usize = 1_000;

/// It has a receiver for each set of sessions that is still in use, or being closed.
static UNFINISHED: LazyLock<watch::Sender<()>> = LazyLock::new(|| watch::Sender::new(()));

/// Gives the links that have been dropped a few seconds to close their sessions.
pub async fn finish_closing_sessions() {
    let _ = timeout(FINAL_WAIT, UNFINISHED.closed()).await;
}

/// The sessions of one link. Dropping this closes those that are left, in the background.
pub(super) struct Sessions {
    origin: Arc<Origin>,
    route: Route,
    /// It outlives the runtime of a load thread.
    runtime: Handle,
    open: Mutex<OpenSessions>,
    unfinished: watch::Receiver<()>,
    trace: Trace,
}

#[derive(Default)]
struct OpenSessions {
    /// By id, with the `Authorization` that the opening request set for itself.
    sessions: BTreeMap<String, Option<String>>,
    /// The latest version header that the server accepted within a session.
    version: Option<String>,
}

impl Sessions {
    pub fn new(config: &RemoteConfig, client: &Client) -> Arc<Self> {
        Arc::new(Self {
            origin: config.origin.clone(),
            route: config.route.clone(),
            runtime: config.runtime.clone(),
            open: Mutex::default(),
            unfinished: UNFINISHED.subscribe(),
            trace: client.trace().clone(),
        })
    }

    /// Sends `request`, and notes any session that it opens or closes.
    pub async fn send(
        self: &Arc<Self>,
        client: &Arc<Client>,
        route: &Route,
        request: Outgoing,
    ) -> Result<Response, Failure> {
        let holds =
            |text: &[u8]| request.chunks.iter().any(|chunk| memchr::memmem::find(chunk, text).is_some());
        let is_opening = holds(br#""initialize""#) && !holds(br#""tools/call""#);
        let (sessions, client, route) = (self.clone(), client.clone(), route.clone());
        let exchange = async move {
            let response = client.send(&route, &request).await?;
            sessions.note(&request, &response);
            Ok(response)
        };
        if !is_opening {
            return exchange.await;
        }
        // Only the response names the session, so it is awaited even if the caller gives up.
        let (mut sender, receiver) = oneshot::channel();
        self.runtime.spawn(async move {
            let given_up = async {
                sender.closed().await;
                sleep(ANSWER_WAIT).await;
            };
            tokio::select! {
                outcome = exchange => drop(sender.send(outcome)),
                () = given_up => {}
            }
        });
        receiver.await.unwrap_or(Err(Failure::NoAnswer))
    }

    fn note(&self, request: &Outgoing, response: &Response) {
        // A session that the user's own header names is theirs.
        if self.origin.sends(SESSION_HEADER) {
            return;
        }
        let mut open = lock(&self.open);
        let sent = request.headers.get(SESSION_HEADER);
        if let Some(sent) = sent {
            let is_refused = matches!(response.status, 400 | 401 | 403);
            if request.http_method.as_deref() == Some("DELETE") && !is_refused {
                open.sessions.remove(sent);
            }
            if let Some(version) = request.headers.get(VERSION_HEADER)
                && response.is_success()
            {
                open.version = Some(version.to_owned());
            }
        }
        // Some servers open a session even for a request that they refuse.
        if let Some(named) = response.headers.get(SESSION_HEADER)
            && Some(named) != sent
            && open.sessions.len() < MAX_SESSIONS
        {
            let authorization = request.headers.get("authorization").map(str::to_owned);
            open.sessions.entry(named.to_owned()).or_insert(authorization);
        }
    }

    /// Cancel-safe: a session is forgotten only after its DELETE.
    pub async fn close(&self, client: &Client) {
        delete_all(client, &self.route, &self.open).await;
    }
}

impl Drop for Sessions {
    fn drop(&mut self) {
        let client = Client::new(self.origin.clone(), LinkStatus::traced(self.trace.clone()));
        let open = std::mem::take(&mut self.open);
        let (route, unfinished) = (self.route.clone(), self.unfinished.clone());
        self.runtime.spawn(async move {
            delete_all(&client, &route, &open).await;
            drop(unfinished);
        });
    }
}

impl OpenSessions {
    fn deletions(&self) -> Vec<Outgoing> {
        let mut requests = Vec::new();
        for (id, authorization) in &self.sessions {
            let mut request = Outgoing { http_method: Some("DELETE".into()), ..Outgoing::default() };
            request.headers.set(SESSION_HEADER, id);
            if let Some(version) = &self.version {
                request.headers.set(VERSION_HEADER, version);
            }
            if let Some(authorization) = authorization {
                request.headers.set("Authorization", authorization);
            }
            requests.push(request);
        }
        requests
    }
}

async fn delete_all(client: &Client, route: &Route, open: &Mutex<OpenSessions>) {
    let deletions = lock(open).deletions();
    let delete = |request: Outgoing| async move {
        // A server need not let us end a session.
        let _ = timeout(ANSWER_WAIT, client.send(route, &request)).await;
        lock(open).sessions.remove(request.headers.get(SESSION_HEADER).unwrap_or_default());
    };
    stream::iter(deletions).for_each_concurrent(CLOSING_AT_ONCE, delete).await;
}
