//! A session whose replies all come on one stream: stdio, WebSocket and HTTP+SSE. A task reads the
//! stream, and hands each reply to the visit that waits for it.

use std::{
    cell::RefCell,
    collections::HashMap,
    rc::{Rc, Weak},
    time::Duration,
};

use bytes::Bytes;
use tokio::{
    sync::{mpsc, oneshot},
    task::spawn_local,
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Lane,
    http::Pool,
    reply::{NoReply, Reply},
};
use crate::{
    modes::bench::{
        call::{Call, Outgoing},
        driver::{Halt, MAX_BACKLOG},
        sample::SamplePart,
        scan::{self, Class},
    },
    redact::text::tail,
    spec::Transport,
    transport::fast::{EventStream, Failure, FastConnection, MessageStream, ServerProcess},
};

const CLOSING_WAIT: Duration = Duration::from_secs(2);

/// Timed-out requests that are remembered, so that their replies count as late rather than stray.
const MAX_GIVEN_UP: usize = 10_000;

pub struct StreamSession {
    pub process: ServerProcess,
    /// On stdio the process is the session.
    owns_process: bool,
    inbox: Rc<Inbox>,
    outbox: RefCell<Option<Outbox>>,
    reader: RefCell<Option<AbortOnDropHandle<()>>>,
}

#[derive(Clone)]
enum Outbox {
    /// The reading task writes too.
    Queue(mpsc::UnboundedSender<Vec<u8>>),
    Posts(Rc<Pool>),
}

struct Inbox {
    /// A lane holds its shared session.
    lane: Weak<Lane>,
    /// By id; `None` for a request that has timed out.
    waiting: RefCell<HashMap<u64, Option<Waiter>>>,
    /// Why the stream has ended.
    end: RefCell<Option<String>>,
}

struct Waiter {
    call: Call,
    reply: oneshot::Sender<Reply>,
}

impl StreamSession {
    pub async fn connect(lane: &Rc<Lane>) -> Result<Rc<Self>, NoReply> {
        let connected = lane.prepared.setup.connector.connect_fast().await;
        let (connection, process) = connected.map_err(|error| lane.disconnect(error.message))?;
        let inbox = Rc::new(Inbox {
            lane: Rc::downgrade(lane),
            waiting: RefCell::default(),
            end: RefCell::default(),
        });
        let (outbox, reader) = match connection {
            FastConnection::Stream(stream) => {
                let (queue, queued) = mpsc::unbounded_channel();
                (Outbox::Queue(queue), spawn_local(inbox.clone().pump(stream, queued)))
            }
            FastConnection::Sse(poster, events) => {
                let pool = Pool::new(poster, &lane.prepared, lane.idle.clone());
                (Outbox::Posts(pool.clone()), spawn_local(inbox.clone().listen(events, pool)))
            }
            FastConnection::Http(_) => return Err(NoReply::Stopped),
        };
        Ok(Rc::new(Self {
            process,
            owns_process: lane.prepared.transport == Transport::Stdio,
            inbox,
            outbox: RefCell::new(Some(outbox)),
            reader: RefCell::new(Some(AbortOnDropHandle::new(reader))),
        }))
    }

    pub async fn send(&self, lane: &Lane, message: Vec<u8>) -> Result<(), NoReply> {
        let outbox = self.outbox.borrow().clone();
        match outbox {
            Some(Outbox::Posts(pool)) => pool.send(lane, "POST", b"", &message).await,
            Some(Outbox::Queue(queue)) if queue.send(message).is_ok() => Ok(()),
            _ => Err(self.loss(lane).await),
        }
    }

    pub async fn exchange(&self, lane: &Lane, call: Call, request: &Outgoing) -> Result<Reply, NoReply> {
        if self.inbox.end.borrow().is_some() {
            return Err(self.loss(lane).await);
        }
        let (sender, reply) = oneshot::channel();
        self.inbox.waiting.borrow_mut().insert(call.id, Some(Waiter { call, reply: sender }));
        self.send(lane, request.body.clone()).await?;
        let Ok(reply) = reply.await else { return Err(self.loss(lane).await) };
        let mut sampler = lane.sampler.borrow_mut();
        // Faults of the opening are for `run` to find, and only a step has been sent.
        if call.sent.is_some() && sampler.wants(&call, reply.outcome) {
            sampler.submit_with_progress(
                call,
                request.clone(),
                SamplePart::Message(reply.message.clone()),
                lane.now(),
            );
        }
        Ok(reply)
    }

    /// Gives up on a request.
    pub fn forget(&self, id: u64) {
        let mut waiting = self.inbox.waiting.borrow_mut();
        if waiting.len() < MAX_GIVEN_UP {
            waiting.insert(id, None);
        } else {
            waiting.remove(&id);
        }
    }

    async fn loss(&self, lane: &Lane) -> NoReply {
        if lane.stop.is_cancelled() {
            return NoReply::Stopped;
        }
        let exit = if self.owns_process { self.process.exit_reason().await } else { None };
        let last_words = exit.as_ref().and_then(|_| tail(&self.process.stderr(), 1).pop());
        let has_died = exit.is_some();
        let cause = exit.or_else(|| self.inbox.end.borrow().clone()).unwrap_or_default();
        let cause = last_words.map_or(cause.clone(), |words| format!("{cause}: {words}"));
        if has_died {
            lane.note_death(&cause);
        }
        lane.disconnect(cause)
    }

    /// Returns true, as nothing can refuse this.
    pub async fn close(&self) -> bool {
        let (outbox, reader) = (self.outbox.take(), self.reader.take());
        if let (Some(Outbox::Queue(queue)), Some(reader)) = (outbox, reader) {
            // The task then writes what is left, and closes the stream, unless the server has stopped reading.
            drop(queue);
            let _ = tokio::time::timeout(CLOSING_WAIT, reader).await;
        }
        if self.owns_process {
            self.process.stop().await;
        }
        true
    }
}

impl Inbox {
    async fn pump(self: Rc<Self>, mut stream: MessageStream, mut queued: mpsc::UnboundedReceiver<Vec<u8>>) {
        let cause = loop {
            tokio::select! {
                biased;
                message = queued.recv(), if stream.backlog() < MAX_BACKLOG => match message {
                    Some(message) => stream.queue(|output| output.extend(message)),
                    None => {
                        stream.write_some().await;
                        return stream.close().await;
                    }
                },
                arrived = stream.transfer() => {
                    if let Err(cause) = arrived {
                        break cause;
                    }
                    while let Some(message) = stream.next_message() {
                        if let Some(answer) = self.take(message) {
                            stream.queue(|output| output.extend(answer));
                        }
                    }
                }
            }
        };
        self.end(cause, stream.has_oversize());
    }

    async fn listen(self: Rc<Self>, mut events: Box<EventStream>, pool: Rc<Pool>) {
        loop {
            let event = match events.next().await {
                Ok(Some(event)) => event,
                Ok(None) => return self.end("the server ended its event stream".to_owned(), false),
                Err(failure) => {
                    return self.end(
                        format!("the event stream broke: {failure}"),
                        matches!(failure, Failure::Oversize),
                    );
                }
            };
            if let Some(answer) = event.message().and_then(|message| self.take(message))
                && let Some(lane) = self.lane.upgrade()
            {
                // If it does not arrive, the request that waits for it shows that.
                let _ = Box::pin(pool.send(&lane, "POST", b"", &answer)).await;
            }
        }
    }

    fn end(&self, cause: String, is_oversize: bool) {
        if let Some(lane) = self.lane.upgrade().filter(|_| is_oversize) {
            lane.halt(Halt::oversize());
        }
        self.end.replace(Some(cause));
        self.waiting.take();
    }

    /// Returns the answer, if `message` is a request.
    fn take(&self, message: &[u8]) -> Option<Vec<u8>> {
        let lane = self.lane.upgrade()?;
        let mut waiting = self.waiting.borrow_mut();
        match scan::classify(message) {
            Class::Response { id, outcome } => match id.and_then(|id| waiting.remove(&id)) {
                Some(Some(waiter)) => {
                    _ = waiter.reply.send(Reply { outcome, message: Bytes::copy_from_slice(message) })
                }
                Some(None) => {}
                None => note_stray(&lane, message),
            },
            Class::Progress { token } => {
                let call = &mut waiting.get_mut(&token?)?.as_mut()?.call;
                lane.note_progress(call);
                if call.is_sampled {
                    lane.sampler
                        .borrow_mut()
                        .keep_progress(call.id, SamplePart::Message(Bytes::copy_from_slice(message)));
                }
            }
            Class::Request => return lane.prepared.answer(message),
            Class::Notification => {}
            Class::Noise if message.trim_ascii().is_empty() => {}
            Class::Noise => note_stray(&lane, message),
        }
        None
    }
}

fn note_stray(lane: &Lane, message: &[u8]) {
    lane.stats().strays += 1;
    lane.sampler.borrow_mut().submit_stray(message);
}
