//! Runs the concurrent HTTP exchanges of one `http` or `sse` link.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{sync::watch, task::JoinSet, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{server::exit_reason, sessions::Sessions};
use crate::{
    os::Process,
    spec::wire::{CloseReason, ExchangeEnd, ExchangeId, SseEvent},
    transport::{
        Incoming, Link, Outgoing,
        http::{Client, EventStream, Failure, Route},
        link::{LinkCommand, LinkCommands, LinkHandles},
    },
};

/// Once a link is lost, how long its exchanges have to deliver what has already arrived.
const DRAIN: Duration = Duration::from_millis(250);
/// How often a silent event stream is checked for an unfinished event.
const STALL: Duration = Duration::from_millis(250);

pub(super) struct Exchanges {
    pub client: Arc<Client>,
    pub sessions: Arc<Sessions>,
    /// For GET.
    pub route: Route,
    /// For every other method.
    pub post_route: Route,
    pub handles: LinkHandles,
    pub process: Option<Arc<Process>>,
    pub limit: usize,
}

enum Work {
    Request(Outgoing),
    Listen(Box<EventStream>),
}

#[derive(Default)]
struct OpenExchanges {
    tasks: JoinSet<ExchangeId>,
    /// Each tells its exchange to hang up, and closes once the exchange has let go of its socket.
    hang_ups: HashMap<ExchangeId, watch::Sender<()>>,
    /// Breaks every exchange.
    lost: CancellationToken,
}

impl OpenExchanges {
    async fn drain(&mut self) {
        while self.tasks.join_next().await.is_some() {}
    }
}

impl Exchanges {
    pub async fn run(self: Arc<Self>, mut commands: LinkCommands, listening: Option<EventStream>) {
        let mut in_flight = OpenExchanges::default();
        let listening_exchange = listening.is_some().then_some(Link::LISTENING_EXCHANGE);
        if let Some(events) = listening {
            self.begin(&mut in_flight, Link::LISTENING_EXCHANGE, Work::Listen(Box::new(events)));
        }
        let reason = loop {
            tokio::select! {
                biased;
                command = commands.recv() => match command {
                    Some(LinkCommand::Send(outgoing)) => {
                        self.begin(&mut in_flight, outgoing.exchange, Work::Request(outgoing));
                    }
                    Some(LinkCommand::Abandon(exchange)) => {
                        if let Some(hang_up) = in_flight.hang_ups.remove(&exchange) {
                            hang_up.send_replace(());
                            // A later request, such as one that resumes the stream, must find it closed.
                            hang_up.closed().await;
                        }
                    }
                    Some(LinkCommand::CloseInput) => {}
                    Some(LinkCommand::ShutDown) | None => {
                        for hang_up in in_flight.hang_ups.values() { hang_up.send_replace(()); }
                        in_flight.drain().await;
                        self.sessions.close(&self.client).await;
                        return self.handles.status.ended.cancel();
                    }
                },
                Some(Ok(exchange)) = in_flight.tasks.join_next() => {
                    let was_abandoned = in_flight.hang_ups.remove(&exchange).is_none();
                    if Some(exchange) == listening_exchange {
                        break self.why_the_stream_ended(was_abandoned).await;
                    }
                }
                reason = self.server_exit() => break reason,
            }
        };
        self.handles.status.ended.cancel();
        if timeout(DRAIN, in_flight.drain()).await.is_err() {
            in_flight.lost.cancel();
            in_flight.drain().await;
        }
        self.handles.reporter.closed(reason).await;
    }

    async fn server_exit(&self) -> CloseReason {
        match &self.process {
            Some(process) => CloseReason::exited(process.finished().await),
            None => std::future::pending().await,
        }
    }

    async fn why_the_stream_ended(&self, was_abandoned: bool) -> CloseReason {
        if was_abandoned {
            return CloseReason::other("the client closed the event stream");
        }
        exit_reason(self.process.as_ref())
            .await
            .unwrap_or_else(|| CloseReason::other("the server's event stream ended"))
    }

    fn begin(self: &Arc<Self>, in_flight: &mut OpenExchanges, exchange: ExchangeId, work: Work) {
        let (this, lost) = (self.clone(), in_flight.lost.clone());
        let (hang_up, mut hung_up) = watch::channel(());
        in_flight.hang_ups.insert(exchange, hang_up);
        in_flight.tasks.spawn(async move {
            // Leaving the select drops the work, which closes its socket.
            let end = tokio::select! {
                biased;
                _ = hung_up.changed() => ExchangeEnd::Abandoned,
                end = this.perform(exchange, work) => end,
                () = lost.cancelled() => ExchangeEnd::Broken("the link closed first".into()),
            };
            drop(hung_up);
            this.report(Incoming::Ended { exchange, end }).await;
            exchange
        });
    }

    async fn report(&self, incoming: Incoming) {
        self.handles.reporter.report(incoming).await;
    }

    async fn perform(&self, exchange: ExchangeId, work: Work) -> ExchangeEnd {
        let outcome = match work {
            Work::Request(outgoing) => self.request(outgoing).await,
            Work::Listen(events) => self.relay(exchange, *events).await,
        };
        match outcome {
            Ok(()) => ExchangeEnd::Complete,
            Err(Failure::Oversize) => {
                self.report(Incoming::Oversize { exchange: Some(exchange), limit: self.limit }).await;
                ExchangeEnd::Abandoned
            }
            Err(failure) => match exit_reason(self.process.as_ref()).await {
                Some(exit) => ExchangeEnd::Broken(exit.to_string()),
                None => failure.into(),
            },
        }
    }

    async fn request(&self, outgoing: Outgoing) -> Result<(), Failure> {
        let exchange = outgoing.exchange;
        let route =
            if outgoing.http_method.as_deref() == Some("GET") { &self.route } else { &self.post_route };
        let mut response = self.sessions.send(&self.client, route, outgoing).await?;
        self.report(Incoming::Head { exchange, status: response.status, headers: response.headers.clone() })
            .await;
        if response.headers.is_event_stream() {
            return self.relay(exchange, response.into_events(self.limit)).await;
        }
        let mut body = Vec::new();
        response.read_body(&mut body, self.limit).await?;
        let _held_until_reported = std::mem::take(&mut response.permit);
        self.client.finish(response);
        if !body.is_empty() {
            self.report(Incoming::Frame { exchange: Some(exchange), bytes: body.into() }).await;
        }
        Ok(())
    }

    async fn relay(&self, exchange: ExchangeId, mut events: EventStream) -> Result<(), Failure> {
        while let Some(event) = self.next_event(&mut events).await? {
            self.report(Incoming::Sse { exchange, event }).await;
        }
        self.client.finish(events.response);
        Ok(())
    }

    /// While it waits, the link shows any event that lacks only its blank line.
    async fn next_event(&self, events: &mut EventStream) -> Result<Option<SseEvent>, Failure> {
        let mut is_shown = false;
        loop {
            let next = timeout(STALL, events.next()).await;
            if is_shown || !events.unterminated().is_empty() {
                self.handles.status.set_unterminated(events.unterminated());
                is_shown = true;
            }
            if let Ok(next) = next {
                return next;
            }
        }
    }
}
