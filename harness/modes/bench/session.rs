//! One conversation with the server, from its opening through the load to its end.

use std::{
    future::pending,
    time::{Duration, Instant},
};

use bytes::Bytes;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::{
    driver::{Driver, Halt},
    posts::Posts,
    prepare::Prepared,
    renewal::SessionId,
    scan::{self, Class},
};
use crate::{
    os::Shortage,
    peer::client::{Ending, Peer},
    report::bench::ErrorKind,
    spec::{Transport, handshake},
    transport::{
        ConnectError,
        fast::{FastConnection, PostConnection, ServerProcess},
    },
};

/// The longest wait for a silent server to show that it is alive.
const PROBE_PATIENCE: Duration = Duration::from_secs(5);
/// A server that ignores this many requests in a row is lost, even if it would answer a probe.
const HOPELESS: u64 = 20;
/// After an exit, the time for the last replies to be read.
const AFTER_EXIT: Duration = Duration::from_millis(250);
/// Connections that are not made within this are made under load.
const DIALLING: Duration = Duration::from_secs(2);

pub struct Session {
    connection: FastConnection,
    pub watch: ServerProcess,
    /// On Streamable HTTP, it holds the session and its listening stream.
    peer: Option<Peer>,
    id: SessionId,
    ready: Vec<PostConnection>,
    /// From the start of connecting to the answer to the opening request.
    pub opening_time: Duration,
}

impl Session {
    pub async fn open(prepared: &Prepared, burst: usize) -> Result<Self, ConnectError> {
        let began = Instant::now();
        let (mut connection, watch) = prepared.setup.connector.connect_fast().await?;
        if let FastConnection::Http(poster) | FastConnection::Sse(poster, _) = &mut connection {
            poster.headers = prepared.workload.headers.clone();
        }
        let mut session = Self {
            connection,
            watch,
            peer: None,
            id: SessionId::default(),
            ready: Vec::new(),
            opening_time: Duration::ZERO,
        };
        if let FastConnection::Http(_) = session.connection {
            let (peer, opening_time) = open_peer(prepared).await?;
            session.id.set(peer.session());
            (session.peer, session.opening_time) = (Some(peer), opening_time);
        } else {
            let outcome = timeout(prepared.opening_wait(), session.handshake(prepared, began)).await;
            if let Err(cause) = outcome.unwrap_or_else(|_| Err("the server did not answer".to_owned())) {
                let cause = session.watch.exit_reason().await.unwrap_or(cause);
                let error = ConnectError::new(
                    format!("a session could not be opened: {cause}"),
                    "If the server cannot serve several at once, lower --sessions and --threads.",
                );
                return Err(ConnectError { stderr: session.watch.stderr(), ..error });
            }
        }
        session.dial(burst).await;
        match Shortage::since(began) {
            Some(shortage) => Err(shortage.into()),
            None => Ok(session),
        }
    }

    /// Makes the connections that `burst` requests at once will need.
    pub async fn dial(&mut self, burst: usize) {
        if let FastConnection::Http(poster) | FastConnection::Sse(poster, _) = &self.connection {
            self.ready = (0..burst).map(|_| PostConnection::new(poster)).collect();
            let dialling = async {
                for connection in self.ready.iter_mut().rev() {
                    connection.connect().await.ok()?;
                }
                Some(())
            };
            // A connection that cannot be made shows as the error of the request that needs it.
            let _ = timeout(DIALLING, dialling).await;
        }
    }

    async fn handshake(&mut self, prepared: &Prepared, began: Instant) -> Result<(), String> {
        self.send(&prepared.opener).await?;
        let outcome = loop {
            match scan::classify(&self.receive().await?) {
                Class::Response { id, outcome } if id == prepared.opener["id"].as_u64() || id.is_none() => {
                    break outcome;
                }
                _ => {}
            }
        };
        self.opening_time = began.elapsed();
        if !handshake::has_opened(prepared.revision, outcome != Err(ErrorKind::JsonrpcError)) {
            return Err("the server refused `initialize`".to_owned());
        }
        if prepared.revision.is_modern() {
            return Ok(());
        }
        self.send(&handshake::initialized()).await
    }

    async fn send(&mut self, message: &Value) -> Result<(), String> {
        let message = message.to_string().into_bytes();
        match &mut self.connection {
            FastConnection::Stream(stream) => stream.queue(|output| output.extend(message)),
            FastConnection::Http(poster) | FastConnection::Sse(poster, _) => {
                match PostConnection::new(poster)
                    .post(b"", &message)
                    .await
                    .map_err(|failure| failure.to_string())?
                {
                    200..300 => {}
                    status => return Err(format!("the server answered with status {status}")),
                }
            }
        }
        Ok(())
    }

    /// The next message on the stream that all requests share.
    async fn receive(&mut self) -> Result<Bytes, String> {
        loop {
            match &mut self.connection {
                FastConnection::Stream(stream) => match stream.next_message() {
                    Some(message) => return Ok(Bytes::copy_from_slice(message)),
                    None => stream.transfer().await?,
                },
                FastConnection::Sse(_, events) => {
                    let event = events.next().await.ok().flatten().ok_or("the event stream ended")?;
                    if let Some(message) = event.message() {
                        return Ok(message.clone());
                    }
                }
                FastConnection::Http(_) => pending().await,
            }
        }
    }

    /// Runs the driver's schedule.
    pub async fn run(&mut self, driver: &Driver<'_>) -> Result<(), Halt> {
        let Self { connection, watch, peer, id, ready, .. } = self;
        let load = async {
            match connection {
                FastConnection::Stream(stream) => driver.drive_stream(stream).await,
                FastConnection::Http(poster) => {
                    Posts::new(driver, poster, id, false).drive(std::mem::take(ready)).await
                }
                FastConnection::Sse(poster, events) => {
                    let posts = Posts::new(driver, poster, id, true);
                    tokio::select! {
                        outcome = posts.drive(std::mem::take(ready)) => outcome,
                        halt = posts.listen(events) => Err(halt),
                    }
                }
            }
        };
        let exit = async {
            let reason = watch.exit().await;
            sleep(AFTER_EXIT).await;
            reason
        };
        let outcome = tokio::select! {
            biased;
            outcome = load => outcome,
            reason = exit => Err(Halt::Lost(reason)),
            () = keep_open(peer.as_mut(), id, driver) => Ok(()),
        };
        if let Err(Halt::Lost(cause)) = outcome {
            let now = driver.clock.now();
            let reason = self.watch.exit_reason().await.unwrap_or(cause);
            driver.with(|in_flight, stats| in_flight.give_up(now, &reason, stats));
            return Err(Halt::Lost(reason));
        }
        outcome?;
        let ignored = driver.in_flight.borrow().ignored;
        // A tool that takes longer than the timeout has never answered, and has not stopped either.
        let has_answered = driver.in_flight.borrow().last_reply > 0;
        if let Some(ignored) = ignored
            && (has_answered && ignored >= HOPELESS || !self.is_alive(driver.prepared).await)
        {
            let backlog =
                if let FastConnection::Stream(stream) = &self.connection { stream.backlog() } else { 0 };
            let stopped = if backlog > 0 { "reading and answering" } else { "answering" };
            return Err(Halt::Lost(format!("the server stopped {stopped}")));
        }
        Ok(())
    }

    async fn is_alive(&mut self, prepared: &Prepared) -> bool {
        let wait = prepared.setup.connector.limits().timeout.min(PROBE_PATIENCE);
        if let Some(peer) = &mut self.peer {
            let reply = peer.probe(wait).await;
            return reply.ending == Ending::Answered || reply.is_http_refusal();
        }
        let probe = async {
            self.send(&prepared.probe).await?;
            while !matches!(scan::classify(&self.receive().await?), Class::Response { .. }) {}
            Ok::<_, String>(())
        };
        timeout(wait, probe).await == Ok(Ok(()))
    }

    pub async fn close(self, transport: Transport) {
        if let Some(peer) = self.peer {
            peer.shut_down().await;
        }
        if let FastConnection::Stream(stream) = self.connection {
            stream.close().await;
        }
        if transport == Transport::Stdio {
            self.watch.stop().await;
        }
    }
}

async fn open_peer(prepared: &Prepared) -> Result<(Peer, Duration), ConnectError> {
    let mut peer = Peer::connect(prepared.setup.clone(), prepared.profile.clone()).await?;
    let reply = peer.open().await?;
    Ok((peer, reply.responses[0].entry.at))
}

/// Opens a new session whenever the server has ended the last. It never ends.
async fn keep_open(peer: Option<&mut Peer>, id: &SessionId, driver: &Driver<'_>) {
    let Some(peer) = peer else { return pending().await };
    loop {
        tokio::select! {
            () = id.expiry() => {}
            () = keep_listening(peer, driver.prepared) => {}
        }
        match Box::pin(open_peer(driver.prepared)).await {
            Ok((successor, _)) => {
                *peer = successor;
                id.set(peer.session());
                driver.with(|_, stats| stats.reopened_sessions += 1);
            }
            // The waiting requests fail, and the next one tries again.
            Err(_) => id.end_renewal(),
        }
    }
}

/// Lets the peer answer what the server asks on the listening stream. It never ends.
async fn keep_listening(peer: &mut Peer, prepared: &Prepared) {
    while peer.closed().is_none() {
        peer.answers = prepared.answers.clone();
        let deadline = tokio::time::Instant::now() + Duration::from_secs(60);
        peer.wait_until(deadline, |peer| peer.received().next().is_some()).await;
        peer.begin_case();
    }
    pending().await
}
