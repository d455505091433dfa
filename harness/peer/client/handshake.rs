//! Opening and ending a conversation in either era.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::{OutgoingMessage, Peer, Reply, receiving::Stream, startup_error};
use crate::{
    spec::{Revision, Transport, handshake, keys},
    transport::ConnectError,
};

/// Time for a request that the server sends too early to arrive before `notifications/initialized` leaves.
const EARLY_REQUEST_GRACE: Duration = Duration::from_millis(20);
const GET_WAIT: Duration = Duration::from_secs(1);

impl Peer {
    /// The era's whole opening. The reply is that to `initialize` or `server/discover`, and holds a response.
    pub async fn open(&mut self) -> Result<Reply, ConnectError> {
        let opener = self.opener();
        let handle = self.send_harmless(&opener);
        let reply = self.reply(&handle, self.first_answer_wait()).await;
        if reply.responses.is_empty() || !handshake::has_opened(self.revision(), reply.result().is_some()) {
            return Err(startup_error::explain(&reply, self));
        }
        if !self.revision().is_modern() {
            self.adopt_session(&reply);
            self.finish_handshake().await;
        }
        Ok(reply)
    }

    /// The request with which the profile's era begins.
    pub fn opener(&mut self) -> Value {
        self.opener_for(self.profile.revision)
    }

    pub fn opener_for(&mut self, revision: Revision) -> Value {
        let id = self.fresh_id();
        handshake::opening_request(revision, id, &self.profile.client_info, &self.profile.capabilities)
    }

    pub fn initialize_params(&self, version: &str) -> Value {
        handshake::initialize_params(version, &self.profile.client_info, &self.profile.capabilities)
    }

    /// Takes the version and the session from a reply, if it is a successful `initialize`. Some
    /// servers put a dead session id on their refusals.
    pub fn adopt_session(&mut self, reply: &Reply) {
        let is_handshake = reply.responses.first().is_some_and(|response| response.method() == "initialize");
        if is_handshake && reply.result().is_some() && self.agreed_version.is_none() {
            self.agreed_version = Some(self.revision().to_string());
            self.session = reply.headers.get(keys::SESSION_HEADER).map(str::to_owned);
        }
    }

    pub async fn finish_handshake(&mut self) {
        self.wait_until(Instant::now() + EARLY_REQUEST_GRACE, |_| false).await;
        let initialized = self.notify(handshake::INITIALIZED, Value::Null);
        self.await_status(&initialized).await;
        self.listen();
    }

    /// Opens the stream on which a legacy HTTP server speaks unasked.
    pub fn listen(&mut self) {
        if self.transport() == Transport::Http {
            let get = self.send_harmless(OutgoingMessage::bodiless("GET"));
            if let Some(stream) = get.exchange.and_then(|exchange| self.recent.streams.get_mut(&exchange)) {
                stream.is_listening = true;
            }
        }
    }

    /// Whether the server can reach us outside any request: on HTTP, only by an open GET stream.
    pub async fn is_listening(&mut self) -> bool {
        let listening =
            |peer: &Self| peer.recent.streams.values().find(|stream| stream.is_listening).cloned();
        let is_settled = |stream: Stream| stream.head.is_some() || stream.end.is_some();
        self.wait_until(Instant::now() + GET_WAIT, |peer| listening(peer).is_none_or(is_settled)).await;
        // Some servers hold the headers back until they have an event to send.
        let is_open = |stream: Stream| {
            stream.end.is_none()
                && stream.head.is_none_or(|(status, headers)| status == 200 && headers.is_event_stream())
        };
        self.transport() != Transport::Http || listening(self).is_some_and(is_open)
    }

    /// Whether `reply` says that our session has expired, which a server may decide at any time.
    pub fn has_expired(&self, reply: &Reply) -> bool {
        self.session.is_some() && reply.status == Some(404) && reply.error_code() != Some(-32601)
    }

    pub(super) async fn end_session(&mut self) {
        self.end_tasks().await;
        if self.session.is_some() && self.closed.is_none() {
            let delete = self.send_harmless(OutgoingMessage::bodiless("DELETE"));
            self.reply(&delete, self.limits().timeout.min(Duration::from_secs(1))).await;
            self.session = None;
        }
    }
}
