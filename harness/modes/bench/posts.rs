//! The hot path on Streamable HTTP and HTTP+SSE: one connection for each request in flight.

use std::{
    cell::{Cell, RefCell},
    future::pending,
    pin::pin,
    time::Duration,
};

use bytes::Bytes;
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::{Notify, oneshot},
    time::{sleep, timeout},
};

use super::{
    call::Call,
    clock::{Alarm, Wake},
    driver::{Driver, Halt},
    renewal::{self, SessionId},
    sample::{MAX_PARTS, SamplePart},
    scan::{self, Class, Outcome},
    schedule::{Nanos, SECOND},
};
use crate::{
    os::Shortage,
    report::bench::ErrorKind,
    transport::fast::{EventStream, Failure, PostConnection, Poster},
};

/// The wait for an event stream to end after its response.
pub const LINGER: Duration = Duration::from_millis(100);
/// A connection outlasts its request while its response ends, which Nagle's algorithm can put off by
/// 40 ms. Without enough others, that wait would set the throughput.
const SPARE_CONNECTIONS: usize = 500;
const ASIDE_WAIT: Duration = Duration::from_secs(1);
/// Keeps a closed loop from spinning on a server that takes no connection.
pub const REDIAL_PAUSE: Duration = Duration::from_millis(20);
/// A server that takes no connection, and answers nothing, for this long is lost.
const UNREACHABLE_FOR: Nanos = SECOND;

pub struct Posts<'a, 'b> {
    driver: &'a Driver<'b>,
    poster: &'a Poster,
    session: &'a SessionId,
    /// On HTTP+SSE a POST is only accepted, and its response comes on the listening stream.
    is_sse: bool,
    /// The latest is used first, so that no more connections stay warm than the load needs.
    idle: RefCell<Vec<oneshot::Sender<Call>>>,
    /// Tells the dispatcher that a request has ended, or a connection is free.
    changed: Notify,
    /// Since when connecting has failed with nothing answered, and why.
    unreachable: RefCell<Option<(Nanos, String)>>,
    /// A limit of ours that a request has met.
    halt: Cell<Option<Halt>>,
    /// The server keeps its event streams open after the response, so their end is not waited for.
    lingers: Cell<bool>,
}

/// What is left to do for a request once a response has been read.
enum Sequel {
    None,
    /// The session is over, so the server did not carry it out. It goes again in a new one.
    Renew,
    /// It goes again as this call, with the input that the reply asks for.
    Retry(Call, Bytes),
}

/// A connection, and the buffers that its requests are rendered into.
struct Sender {
    connection: PostConnection,
    fields: Vec<u8>,
    body: Vec<u8>,
}

impl<'a, 'b> Posts<'a, 'b> {
    pub fn new(driver: &'a Driver<'b>, poster: &'a Poster, session: &'a SessionId, is_sse: bool) -> Self {
        let (idle, changed, unreachable, halt, lingers) = Default::default();
        Self { driver, poster, session, is_sse, idle, changed, unreachable, halt, lingers }
    }

    /// Runs the schedule, beginning with the connections that are `ready`.
    pub async fn drive(&self, mut ready: Vec<PostConnection>) -> Result<(), Halt> {
        let Driver { clock, in_flight, .. } = self.driver;
        let most_connections = in_flight.borrow().schedule.most_in_flight() * 2 + SPARE_CONNECTIONS;
        let mut senders = FuturesUnordered::new();
        let mut cancellations = FuturesUnordered::new();
        let mut alarm = Alarm::new(*clock);
        loop {
            if let Some(halt) = self.halt.take() {
                return Err(halt);
            }
            let now = clock.now();
            self.driver.with(|in_flight, stats| {
                in_flight.expire(now, stats);
                while let Some(id) = in_flight.to_cancel.pop() {
                    let cancellation = self.driver.prepared.cancellation(id);
                    cancellations.extend(cancellation.map(|message| self.post_aside(message)));
                }
                let has_room = |connections| connections < most_connections || !self.idle.borrow().is_empty();
                while let Some(call) = in_flight.issue(now, has_room(senders.len()), stats) {
                    let idle = self.idle.borrow_mut().pop();
                    if let Err(call) = idle.map_or(Err(call), |idle| idle.send(call)) {
                        senders.push(self.send_calls(
                            ready.pop().unwrap_or_else(|| PostConnection::new(self.poster)),
                            call,
                        ));
                    }
                }
            });
            let is_finished = in_flight.borrow().is_finished();
            if let Some((since, why)) = &*self.unreachable.borrow()
                && (is_finished || now > since + UNREACHABLE_FOR)
            {
                return Err(Halt::Lost(why.clone()));
            }
            if is_finished {
                while cancellations.next().await.is_some() {}
                return Ok(());
            }
            let wake = in_flight.borrow().wake();
            tokio::select! {
                biased;
                Some(()) = senders.next() => {}
                () = self.changed.notified() => {}
                Some(()) = cancellations.next() => {}
                () = alarm.ring_by(wake) => {}
            }
        }
    }

    /// Reads the listening stream of HTTP+SSE, and says how it ended.
    pub async fn listen(&self, events: &mut EventStream) -> Halt {
        loop {
            let event = match events.next().await {
                Ok(Some(event)) => event,
                Ok(None) => return Halt::Lost("the server ended its event stream".to_owned()),
                Err(Failure::Oversize) => return Halt::oversize(),
                Err(failure) => return Halt::Lost(format!("the event stream broke: {failure}")),
            };
            let Some(message) = event.message() else { continue };
            let now = self.driver.clock.now();
            if let Some(reaction) =
                self.driver.with(|in_flight, stats| in_flight.receive(message, now, stats))
                && let Some(answer) = self.driver.react(reaction, message)
            {
                self.post_aside(answer).await;
            }
            self.changed.notify_one();
        }
    }

    /// Sends a message whose own response does not matter. If it is lost, the request that it is for shows that.
    async fn post_aside(&self, message: Vec<u8>) {
        let (mut connection, field) =
            (Box::new(PostConnection::new(self.poster)), self.session.field().clone());
        let _ = timeout(ASIDE_WAIT, Box::pin(connection.post(&field, &message))).await;
    }

    async fn send_calls(&self, connection: PostConnection, mut call: Call) {
        let mut sender = Sender { connection, fields: Vec::new(), body: Vec::new() };
        let mut alarm = Alarm::new(self.driver.clock);
        loop {
            let deadline = self.driver.in_flight.borrow().deadline(&call);
            let has_ended = {
                let mut exchange = pin!(self.exchange(&mut sender, call));
                loop {
                    tokio::select! {
                        biased;
                        () = &mut exchange => break true,
                        () = alarm.ring_by(Wake { at: deadline, is_exact: false }) => {}
                    }
                    if self.driver.clock.now() >= deadline {
                        break false;
                    }
                }
            };
            if !has_ended {
                sender.connection.hang_up();
            }
            let (next, has_vacancy) = self.driver.with(|in_flight, stats| {
                (
                    in_flight.issue(self.driver.clock.now(), true, stats),
                    in_flight.count() < in_flight.schedule.concurrency(),
                )
            });
            if has_vacancy || next.is_none() {
                self.changed.notify_one();
            }
            call = match next {
                Some(next) => next,
                None => {
                    let (wake, receiver) = oneshot::channel();
                    self.idle.borrow_mut().push(wake);
                    let Ok(next) = receiver.await else { return };
                    next
                }
            };
        }
    }

    async fn exchange(&self, sender: &mut Sender, mut call: Call) {
        let Sender { connection, fields, body } = sender;
        let (prepared, variant) = (self.driver.prepared, call.variant(&self.driver.prepared.workload));
        let first_id = call.id;
        body.clear();
        variant.body.write(first_id, body);
        let mut may_renew = !self.session.field().is_empty();
        let failure = loop {
            let generation = self.session.generation();
            fields.clear();
            fields.extend_from_slice(&self.session.field());
            variant.fields.write(first_id, fields);
            let sequel = match connection.post(fields, body).await {
                Ok(status @ 200..300) if !self.is_sse && connection.is_event_stream() => {
                    self.read_events(connection, call, status).await
                }
                Ok(status) => self.read_body(connection, call, status, may_renew).await,
                Err(failure) => Err(failure),
            };
            match sequel {
                Ok(Sequel::None) => return connection.forget_response(),
                Ok(Sequel::Renew) => {
                    may_renew = false;
                    Box::pin(self.session.renew(generation)).await;
                }
                Ok(Sequel::Retry(next, reply)) => {
                    (call, *body) = (next, prepared.retry(body, &reply, next.id))
                }
                Err(failure) => break failure,
            }
        };
        if matches!(failure, Failure::Oversize) {
            return self.halt(Halt::oversize()).await;
        }
        if let Some(shortage) = Shortage::since(self.driver.clock.0) {
            return self.halt(Halt::OwnLimit(shortage.into())).await;
        }
        let is_malformed = matches!(failure, Failure::Malformed(_));
        let kind = if is_malformed { ErrorKind::Malformed } else { ErrorKind::Disconnect };
        let (now, why) = (self.driver.clock.now(), failure.to_string());
        self.driver.with(|in_flight, stats| in_flight.settle(call.id, Err(kind), now, why.as_bytes(), stats));
        connection.hang_up();
        if !is_malformed && Box::pin(connection.connect()).await.is_err() {
            self.unreachable
                .borrow_mut()
                .get_or_insert((now, format!("the server stopped taking connections: {why}")));
            sleep(REDIAL_PAUSE).await;
            self.changed.notify_one();
        } else {
            self.unreachable.take();
        }
    }

    /// Has the dispatcher end the load. It never returns, so the request is in no figure and has no successor.
    async fn halt(&self, halt: Halt) {
        self.halt.set(Some(halt));
        self.changed.notify_one();
        pending().await
    }

    /// Ends the request with what the server said, and says whether the judge wants to see that.
    #[inline]
    fn settle(&self, call: &Call, outcome: Outcome, what: &[u8]) -> bool {
        let now = self.driver.clock.now();
        self.unreachable.take();
        self.driver.with(|in_flight, stats| {
            in_flight.note_sign_of_life(now);
            in_flight.settle(call.id, outcome, now, what, stats).is_some()
                && in_flight.sampler.wants(call, outcome)
        })
    }

    fn submit(&self, call: Call, head: SamplePart, parts: Vec<SamplePart>) {
        let parts = [head].into_iter().chain(parts).collect();
        let request = call.outgoing(&self.driver.prepared.workload);
        self.driver.in_flight.borrow_mut().sampler.submit(call, request, parts, self.driver.clock.now());
    }

    #[inline]
    fn retry(&self, call: &Call, outcome: Outcome, reply: &[u8]) -> Option<Sequel> {
        if outcome != Err(ErrorKind::InputRequired) {
            return None;
        }
        let next = self.driver.in_flight.borrow_mut().next_round(call.id)?;
        Some(Sequel::Retry(next, Bytes::copy_from_slice(reply)))
    }

    async fn read_body(
        &self,
        connection: &mut PostConnection,
        call: Call,
        status: u16,
        may_renew: bool,
    ) -> Result<Sequel, Failure> {
        let body = connection.read_body().await?;
        if may_renew && renewal::has_expired(status, body) {
            return Ok(Sequel::Renew);
        }
        if !(200..300).contains(&status) {
            // A refusal under load, such as 429, breaks no rule, so the judge does not see it.
            self.settle(&call, Err(ErrorKind::HttpStatus), &refusal_text(status, body));
            self.driver.in_flight.borrow_mut().sampler.forget(call.id);
        } else if self.is_sse {
            self.unreachable.take();
        } else {
            let outcome = scan::classify(body).outcome_for(call.id);
            if let Some(retry) = self.retry(&call, outcome, body) {
                return Ok(retry);
            }
            if self.settle(&call, outcome, if body.is_empty() { b"the response has no body" } else { body }) {
                let message = (!body.is_empty()).then(|| SamplePart::Message(Bytes::copy_from_slice(body)));
                self.submit(call, SamplePart::Head(status, connection.headers()), Vec::from_iter(message));
            }
        }
        Ok(Sequel::None)
    }

    async fn read_events(
        &self,
        connection: &mut PostConnection,
        call: Call,
        status: u16,
    ) -> Result<Sequel, Failure> {
        let mut parts = Vec::new();
        let (mut has_event_id, mut has_retry) = (false, false);
        let is_wanted = loop {
            let Some(event) = connection.next_event().await? else {
                if has_event_id && has_retry && !self.driver.prepared.revision.is_modern() {
                    self.halt(Halt::resumption()).await;
                }
                self.settle(&call, Err(ErrorKind::Disconnect), b"the event stream ended without a response");
                return Ok(Sequel::None);
            };
            has_event_id |= event.id.is_some();
            has_retry |= event.retry.is_some();
            let mut is_wanted = None;
            if let Some(message) = event.message() {
                match scan::classify(message) {
                    Class::Progress { token } if token == Some(call.id) => {
                        self.driver.with(|in_flight, stats| {
                            in_flight.note_progress(call.id, self.driver.clock.now(), stats)
                        });
                    }
                    Class::Progress { .. } | Class::Notification => {}
                    Class::Request => {
                        if let Some(answer) = self.driver.prepared.answer(message) {
                            Box::pin(self.post_aside(answer)).await;
                        }
                    }
                    class => {
                        let outcome = class.outcome_for(call.id);
                        if let Some(retry) = self.retry(&call, outcome, message) {
                            return Ok(retry);
                        }
                        is_wanted = Some(self.settle(&call, outcome, message));
                    }
                }
            }
            // There are rules on how a stream opens, so an exchange that may yet fail keeps its first event.
            let most_parts = if call.is_sampled { MAX_PARTS } else { 1 };
            if is_wanted.unwrap_or(parts.len() < most_parts) {
                parts.push(SamplePart::Event(event));
            }
            if let Some(is_wanted) = is_wanted {
                break is_wanted;
            }
        };
        let rest = async {
            while let Ok(Some(event)) = connection.next_event().await {
                if is_wanted && parts.len() < MAX_PARTS {
                    parts.push(SamplePart::Event(event));
                }
            }
        };
        // Waiting does not slow a closed loop: the dispatcher sends the next request on another connection.
        let mut rest = Box::pin(rest);
        if futures_util::poll!(&mut rest).is_pending() && !self.lingers.get() {
            self.changed.notify_one();
            self.lingers.set(timeout(LINGER, &mut rest).await.is_err());
        }
        drop(rest);
        if is_wanted {
            self.submit(call, SamplePart::Head(status, connection.headers()), parts);
        }
        Ok(Sequel::None)
    }
}

pub fn refusal_text(status: u16, body: &[u8]) -> Vec<u8> {
    [format!("status {status} ").as_bytes(), body].concat()
}
