//! A visit's session on Streamable HTTP. It holds a connection only while a request is in flight.

use std::{cell::RefCell, rc::Rc, time::Duration};

use bytes::Bytes;
use futures_util::FutureExt;
use tokio::{task::spawn_local, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Lane,
    reply::{Fault, NoReply, Reply},
};
use crate::{
    modes::bench::{
        call::{Call, Outgoing},
        driver::Halt,
        posts::{LINGER, refusal_text},
        prepare::Prepared,
        renewal,
        sample::{MAX_PARTS, SamplePart},
        scan::{self, Class},
    },
    report::bench::ErrorKind,
    spec::keys,
    transport::{
        ConnectError,
        fast::{Failure, FastConnection, PostConnection, Poster},
    },
};

const MAX_IDLE: usize = 1_024;
/// Some servers hold the head of the listening stream back until they have an event to send.
const LISTENING_WAIT: Duration = Duration::from_millis(250);

/// The connections that no request is using. The latest is used first. All visits of a lane share
/// them, as thousands that dial their own use up the machine's ports.
#[derive(Clone, Default)]
#[expect(clippy::vec_box, reason = "a connection is large, and moves in and out for each request")]
pub struct Idle(Rc<RefCell<Vec<Box<PostConnection>>>>);

/// Lends connections for POSTs to one URL.
pub struct Pool {
    poster: Poster,
    idle: Idle,
    /// The header line of the agreed version, which `initialize` is sent without.
    version: String,
}

impl Pool {
    pub fn new(mut poster: Poster, prepared: &Prepared, idle: Idle) -> Rc<Self> {
        poster.headers = prepared.workload.headers.clone();
        let agreed = poster.headers.get(keys::VERSION_HEADER).filter(|_| !prepared.revision.is_modern());
        let version =
            agreed.map(|version| format!("{}: {version}\r\n", keys::VERSION_HEADER)).unwrap_or_default();
        if !version.is_empty() {
            poster.headers.0.retain(|(name, _)| !name.eq_ignore_ascii_case(keys::VERSION_HEADER));
        }
        Rc::new(Self { poster, idle, version })
    }

    pub async fn open(prepared: &Prepared, idle: Idle) -> Result<Rc<Self>, ConnectError> {
        let (FastConnection::Http(poster), _) = prepared.setup.connector.connect_fast().await? else {
            return Err(ConnectError::new("the server is not on Streamable HTTP", "Name its --transport."));
        };
        let pool = Self::new(poster, prepared, idle);
        // A connection that cannot be made shows as the error of the request that needs it.
        let mut first = pool.take();
        let _ = timeout(prepared.setup.connector.limits().timeout, first.connect()).await;
        pool.give_back(first);
        Ok(pool)
    }

    fn take(&self) -> Box<PostConnection> {
        let Some(mut connection) = self.idle.0.borrow_mut().pop() else {
            return Box::new(PostConnection::new(&self.poster));
        };
        connection.aim_at(&self.poster);
        connection
    }

    fn give_back(&self, mut connection: Box<PostConnection>) {
        connection.forget_response();
        let mut idle = self.idle.0.borrow_mut();
        if idle.len() < MAX_IDLE {
            idle.push(connection);
        }
    }

    /// Sends what has no response of its own, or has it elsewhere.
    pub async fn send(&self, lane: &Lane, method: &str, fields: &[u8], body: &[u8]) -> Result<(), NoReply> {
        let mut connection = self.take();
        let status = connection.send(method, fields, body).await.map_err(|failure| lane.blame(&failure))?;
        if connection.is_event_stream() && (200..300).contains(&status) {
            return Ok(());
        }
        let body = connection.read_body().await.map_err(|failure| lane.blame(&failure))?;
        let outcome = if (200..300).contains(&status) { Ok(()) } else { Err(refusal(status, body).into()) };
        self.give_back(connection);
        outcome
    }

    /// The rest of an event stream is read beside the visit, whose next request takes another connection.
    fn give_back_after_stream(self: &Rc<Self>, mut connection: Box<PostConnection>) {
        async fn ends(connection: &mut PostConnection) {
            while let Ok(Some(_)) = connection.next_event().await {}
        }
        if ends(&mut connection).now_or_never().is_some() {
            return self.give_back(connection);
        }
        let pool = self.clone();
        spawn_local(async move {
            if timeout(LINGER, ends(&mut connection)).await.is_ok() {
                pool.give_back(connection);
            }
        });
    }
}

fn refusal(status: u16, body: &[u8]) -> Fault {
    Fault::new(ErrorKind::HttpStatus, refusal_text(status, body))
}

pub struct HttpSession {
    pool: Rc<Pool>,
    /// The header lines of its version and its id.
    fields: Vec<u8>,
    has_id: bool,
    listener: Option<AbortOnDropHandle<()>>,
}

impl HttpSession {
    pub fn new(pool: Rc<Pool>) -> Self {
        Self { pool, fields: Vec::new(), has_id: false, listener: None }
    }

    pub fn has_id(&self) -> bool {
        self.has_id
    }

    /// Sends `initialize`. The session is known from the head of the response, whatever follows.
    pub async fn open(&mut self, lane: &Rc<Lane>, call: Call, request: &Outgoing) -> Result<Reply, NoReply> {
        let mut connection = self.pool.take();
        let status = connection.post(b"", &request.body).await.map_err(|failure| lane.blame(&failure))?;
        let mut fields = self.pool.version.clone();
        if let Some(id) = connection.header(keys::SESSION_HEADER).filter(|_| (200..300).contains(&status)) {
            fields += &renewal::header_line(&id);
            self.has_id = true;
        }
        self.fields = fields.into_bytes();
        self.read(lane, connection, status, call, None).await
    }

    pub async fn exchange(&self, lane: &Rc<Lane>, call: Call, request: &Outgoing) -> Result<Reply, NoReply> {
        let mut connection = self.pool.take();
        // Only the legacy era has the first, and only the modern one the second.
        let fields = if self.fields.is_empty() { &request.fields } else { &self.fields };
        let status = connection.post(fields, &request.body).await.map_err(|failure| lane.blame(&failure))?;
        self.read(lane, connection, status, call, Some(request)).await
    }

    pub async fn notify(&self, lane: &Lane, message: &[u8]) -> Result<(), NoReply> {
        self.pool.send(lane, "POST", &self.fields, message).await
    }

    /// With a `request`, the judge may get to see the exchange.
    async fn read(
        &self,
        lane: &Rc<Lane>,
        mut connection: Box<PostConnection>,
        status: u16,
        call: Call,
        request: Option<&Outgoing>,
    ) -> Result<Reply, NoReply> {
        let is_stream = connection.is_event_stream() && (200..300).contains(&status);
        let mut parts = Vec::new();
        let reply = if is_stream {
            self.read_events(lane, &mut connection, call, &mut parts).await?
        } else {
            let body =
                Bytes::copy_from_slice(connection.read_body().await.map_err(|failure| lane.blame(&failure))?);
            if !(200..300).contains(&status) {
                self.pool.give_back(connection);
                let has_expired = self.has_id && renewal::has_expired(status, &body);
                let fault = refusal(status, &body);
                return Err(if has_expired { NoReply::Expired(fault) } else { NoReply::Fault(fault) });
            }
            Reply { outcome: scan::classify(&body).outcome_for(call.id), message: body }
        };
        if let Some(request) = request
            && lane.sampler.borrow_mut().wants(&call, reply.outcome)
        {
            parts.insert(0, SamplePart::Head(status, connection.headers()));
            if !is_stream && !reply.message.is_empty() {
                parts.push(SamplePart::Message(reply.message.clone()));
            }
            lane.sampler.borrow_mut().submit(call, request.clone(), parts, lane.now());
        }
        if is_stream {
            self.pool.give_back_after_stream(connection);
        } else {
            self.pool.give_back(connection);
        }
        Ok(reply)
    }

    async fn read_events(
        &self,
        lane: &Rc<Lane>,
        connection: &mut PostConnection,
        mut call: Call,
        parts: &mut Vec<SamplePart>,
    ) -> Result<Reply, NoReply> {
        let (mut has_event_id, mut has_retry) = (false, false);
        while let Some(event) = connection.next_event().await.map_err(|failure| lane.blame(&failure))? {
            has_event_id |= event.id.is_some();
            has_retry |= event.retry.is_some();
            let mut reply = None;
            if let Some(message) = event.message() {
                match scan::classify(message) {
                    Class::Progress { token } if token == Some(call.id) => lane.note_progress(&mut call),
                    Class::Progress { .. } | Class::Notification => {}
                    Class::Request => Box::pin(answer(lane, &self.pool, &self.fields, message)).await,
                    class => {
                        reply = Some(Reply { outcome: class.outcome_for(call.id), message: message.clone() })
                    }
                }
            }
            // There are rules on how a stream opens, so an exchange that may yet fail keeps its first event.
            let most_parts = if call.is_sampled { MAX_PARTS } else { 1 };
            if reply.is_some() || parts.len() < most_parts {
                parts.push(SamplePart::Event(event));
            }
            if let Some(reply) = reply {
                return Ok(reply);
            }
        }
        if has_event_id && has_retry && !lane.prepared.revision.is_modern() {
            return Err(lane.stop_for(Halt::resumption()));
        }
        Err(Fault::new(ErrorKind::Disconnect, "the event stream ended without a response").into())
    }

    /// Opens the stream on which the server speaks unasked. A server need not have one.
    pub async fn listen(&mut self, lane: &Rc<Lane>) {
        let (lane, pool, fields) = (lane.clone(), self.pool.clone(), self.fields.clone());
        let (has_head, head) = tokio::sync::oneshot::channel();
        let listening = async move {
            let mut connection = pool.take();
            let status = connection.send("GET", &fields, b"").await?;
            let _ = has_head.send(());
            if status != 200 || !connection.is_event_stream() {
                connection.read_body().await?;
                pool.give_back(connection);
                return Ok(());
            }
            while let Some(event) = connection.next_event().await? {
                if let Some(message) =
                    event.message().filter(|message| scan::classify(message) == Class::Request)
                {
                    Box::pin(answer(&lane, &pool, &fields, message)).await;
                }
            }
            Ok::<_, Failure>(())
        };
        self.listener = Some(AbortOnDropHandle::new(spawn_local(listening.map(drop))));
        let _ = timeout(LISTENING_WAIT, head).await;
    }

    /// Returns whether there was a session, and the server agreed to end it.
    pub async fn close(self, lane: &Lane) -> bool {
        let wait = lane.prepared.setup.connector.limits().timeout;
        if !self.has_id {
            return false;
        }
        let failure = match timeout(wait, self.pool.send(lane, "DELETE", &self.fields, b"")).await {
            Ok(Ok(())) => return true,
            // A server may keep its sessions to itself, and this one may have expired.
            Ok(Err(NoReply::Fault(fault)))
                if ![404, 405]
                    .into_iter()
                    .any(|status| fault.what.starts_with(&refusal_text(status, b""))) =>
            {
                String::from_utf8_lossy(&fault.what).into_owned()
            }
            Ok(Err(_)) => return false,
            Err(_) => "no response within --timeout".to_owned(),
        };
        lane.stats().visits.closing_failure.get_or_insert(failure);
        false
    }
}

/// If the answer does not arrive, the request that waits for it shows that.
async fn answer(lane: &Lane, pool: &Pool, fields: &[u8], request: &[u8]) {
    if let Some(answer) = lane.prepared.answer(request) {
        let _ = pool.send(lane, "POST", fields, &answer).await;
    }
}
