//! One user's visit: a session opens, the steps are played, and the session closes.

mod task;

use std::{rc::Rc, time::Duration};

use bytes::Bytes;
use tokio::time::{sleep, timeout};

use super::{
    Lane, RequestStep, Step,
    http::HttpSession,
    reply::{Fault, NoReply, Reply},
    script::Line,
    stats::Visited,
    stream::StreamSession,
};
use crate::{
    case::template::Variables,
    modes::bench::{
        answers::MAX_ROUNDS,
        call::{Call, Outgoing},
        posts::REDIAL_PAUSE,
        scan::Outcome,
        schedule::{Nanos, Turn},
        vary::{self, UNIQUE_NAME, Varied},
        workload::{Template, spread},
    },
    report::bench::ErrorKind,
    spec::handshake,
    transport::ConnectError,
};

/// The wait for a cancellation to be taken, and for an opening that is under way when the load is stopped.
const SHORT_WAIT: Duration = Duration::from_secs(2);

enum Session {
    None,
    Http(HttpSession),
    Own(Rc<StreamSession>),
    Shared(Rc<StreamSession>),
}

pub struct Visit {
    lane: Rc<Lane>,
    flow: usize,
    turn: Turn,
    unique: u64,
    /// Picks the values of `vary`.
    variation: u64,
    variables: Variables,
    session: Session,
    /// Its first step counts from when the visit was due.
    first_due: Option<Nanos>,
    thinking: Nanos,
    sessions_opened: u64,
    /// The rest of its requests go through the full judge.
    is_sampled: bool,
    /// The request that timed out, which ended the visit.
    to_cancel: Option<u64>,
    /// The request that cancels the task which is being followed.
    task_cancellation: Option<(Call, Outgoing)>,
}

impl Visit {
    pub fn new(lane: Rc<Lane>, flow: usize, turn: Turn, unique: u64, variation: u64) -> Self {
        let mut variables = Variables::from_iter([(UNIQUE_NAME.to_owned(), unique.into())]);
        let environment = &lane.prepared.flows[flow].flow.environment;
        if !environment.is_empty() {
            variables.insert("env".to_owned(), environment.clone().into());
        }
        let session = lane.shared.borrow().clone().map_or(Session::None, Session::Shared);
        Self {
            lane,
            flow,
            turn,
            unique,
            variation,
            variables,
            session,
            first_due: Some(turn.due),
            thinking: 0,
            sessions_opened: 0,
            to_cancel: None,
            task_cancellation: None,
            is_sampled: false,
        }
    }

    /// Opens a session that outlasts the visits.
    pub async fn open_shared(lane: &Rc<Lane>) -> Result<Rc<StreamSession>, ConnectError> {
        let mut visit = Self::new(lane.clone(), 0, Turn::default(), 0, 0);
        let cause = match (visit.open().await, visit.session) {
            (Ok(()), Session::Own(session)) => return Ok(session),
            (Err(NoReply::Fault(fault)), _) => String::from_utf8_lossy(&fault.what).into_owned(),
            _ => "the load was stopped".to_owned(),
        };
        let next_step = "If the server cannot run several times at once, lower --sessions.";
        Err(ConnectError::new(format!("a session could not be opened: {cause}"), next_step))
    }

    /// The user counts as present at once, before the future is first polled.
    pub fn play(mut self) -> impl Future<Output = ()> {
        let lane = self.lane.clone();
        lane.users.set(lane.users.get() + 1);
        lane.opening.set(lane.opening.get() + 1);
        lane.stats().work.begin();
        async move {
            // Large futures are boxed, so that a user who is thinking takes little memory.
            let mut ending = Box::pin(self.begin()).await;
            if lane.opening.replace(lane.opening.get() - 1) > 1 {
                lane.changed.notify_one();
            }
            if ending.is_ok() {
                ending =
                    lane.stop.run_until_cancelled(self.play_steps()).await.unwrap_or(Err(NoReply::Stopped));
            }
            Box::pin(self.end(ending)).await;
            lane.users.set(lane.users.get() - 1);
            lane.changed.notify_one();
        }
    }

    async fn begin(&mut self) -> Result<(), NoReply> {
        let lane = self.lane.clone();
        if matches!(self.session, Session::Shared(_)) {
            return Ok(());
        }
        if !lane.prepared.has_opening() {
            self.session =
                lane.pool.clone().map_or(Session::None, |pool| Session::Http(HttpSession::new(pool)));
            return Ok(());
        }
        let call = self.next_call(0);
        // Only the response names the session, so it is awaited even when the load is being stopped.
        let given_up = async {
            lane.stop.cancelled().await;
            sleep(SHORT_WAIT).await;
        };
        let opened = tokio::select! {
            biased;
            opened = self.open() => opened,
            () = given_up => Err(NoReply::Stopped),
        };
        self.record(&call, opened)
    }

    async fn open(&mut self) -> Result<(), NoReply> {
        let lane = self.lane.clone();
        let wait = lane.prepared.opening_wait();
        let timed_out = || Fault::new(ErrorKind::Timeout, "the session did not open in time").into();
        timeout(wait, self.shake_hands(&lane)).await.unwrap_or_else(|_| Err(timed_out()))
    }

    async fn shake_hands(&mut self, lane: &Rc<Lane>) -> Result<(), NoReply> {
        let prepared = &lane.prepared;
        self.session = match &lane.pool {
            Some(pool) => Session::Http(HttpSession::new(pool.clone())),
            None => {
                let session = Box::pin(StreamSession::connect(lane)).await?;
                self.sessions_opened += 1;
                Session::Own(session)
            }
        };
        let call = Call { id: lane.next_id(), ..Call::default() };
        let request = Outgoing { body: lane.opener.filled(call.id), fields: Vec::new() };
        let reply = match &mut self.session {
            Session::Http(session) => {
                let reply = session.open(lane, call, &request).await;
                self.sessions_opened += u64::from(session.has_id());
                reply?
            }
            _ => self.exchange(call, &request).await?,
        };
        if let Err(kind) = reply.outcome
            && (kind != ErrorKind::JsonrpcError || !handshake::has_opened(prepared.revision, false))
        {
            return Err(Fault::new(kind, reply.message).into());
        }
        if !prepared.revision.is_modern() {
            self.notify(lane.initialized.clone().into_bytes()).await?;
        }
        if let Session::Http(session) = &mut self.session
            && lane.listens
        {
            Box::pin(session.listen(lane)).await;
        }
        Ok(())
    }

    async fn play_steps(&mut self) -> Result<(), NoReply> {
        let prepared = self.lane.prepared.clone();
        let script = &prepared.flows[self.flow];
        self.vary(&script.flow.vary);
        for (index, step) in script.steps().enumerate() {
            match step {
                (Step::Request(step), Some(line)) => Box::pin(self.play_request(step, line)).await?,
                (&Step::Think(least, most), _) => self.think(least, most, index).await,
                (Step::Request(_), None) => {}
            }
        }
        Ok(())
    }

    fn vary(&mut self, varied: &Varied) {
        for (name, value) in vary::combination(varied, self.variation) {
            self.variables.insert(name.to_owned(), value);
        }
        // Shifted with each round, so that the values of later steps do not go in lockstep with these.
        let count = vary::combinations(varied) as u64;
        self.variation = self.variation % count + self.variation / count;
    }

    async fn think(&mut self, least: Duration, most: Duration, step: usize) {
        let number = self.unique.wrapping_mul(2 * step as u64 + 1).wrapping_add(step as u64);
        let extra = spread(number, (most - least).as_nanos() as u64);
        let began = self.lane.now();
        sleep(least + Duration::from_nanos(extra)).await;
        let took = self.lane.now() - began;
        self.thinking += took;
        self.first_due = self.first_due.map(|due| due + took);
    }

    /// In an open loop a step belongs to the stage of its visit, and in a closed one to that of its own time.
    fn next_call(&mut self, kind: u16) -> Call {
        let now = self.lane.now();
        let due = self.first_due.take().unwrap_or(now);
        let stage = if self.turn.is_paced { self.turn.stage } else { self.lane.stats().window.stage_at(due) };
        Call { turn: Turn { due, stage, ..self.turn }, sent: Some(now), kind, ..Call::default() }
    }

    fn record(&self, call: &Call, ending: Result<(), NoReply>) -> Result<(), NoReply> {
        let (outcome, what) = match &ending {
            Ok(()) => (Ok(()), &[][..]),
            Err(NoReply::Fault(fault) | NoReply::Expired(fault)) => (Err(fault.kind), &fault.what[..]),
            Err(NoReply::Stopped) => return ending,
        };
        self.lane.stats().record_step(call, &self.so_far(outcome), what);
        ending
    }

    fn so_far(&self, outcome: Outcome) -> Visited {
        Visited { flow: self.flow, turn: self.turn, outcome, thinking: self.thinking, ended: self.lane.now() }
    }

    async fn play_request(&mut self, step: &RequestStep, line: &Line) -> Result<(), NoReply> {
        self.vary(&step.vary);
        let mut call = self.next_call(line.kind);
        call.id = self.lane.next_id();
        // Picks are by the clock, and could always fall on the same step.
        self.is_sampled |= self.lane.sampler.borrow_mut().picks(self.lane.now());
        call.is_sampled = self.is_sampled;
        let mut response = Bytes::new();
        let ending = async {
            let (message, mut request) = line.render(call.id, &self.variables)?;
            if step.has_unique_marks {
                for bytes in [&mut request.body, &mut request.fields] {
                    *bytes = Template::new(&String::from_utf8_lossy(bytes)).filled(call.id);
                }
            }
            let mut reply = self.converse(call, request, !step.expects_question()).await?;
            if step.follows_task {
                reply = Box::pin(self.follow_task(call, line, &message, reply)).await?;
            }
            response = reply.message;
            let shows_values = self.lane.prepared.shows_values;
            Ok(step.take_reply(message, reply.outcome, &response, &mut self.variables, shows_values)?)
        };
        let ending = ending.await;
        if let Err(NoReply::Fault(fault) | NoReply::Expired(fault)) = &ending {
            self.learn_secrets(fault.kind, &response);
            // The warm-up excuses a slow answer, and not a wrong one.
            if fault.kind == ErrorKind::WrongAnswer {
                call.turn.stage.get_or_insert(0);
            }
        }
        self.record(&call, ending)
    }

    /// The first error of a kind is shown, and may quote a secret without the name that it came under.
    fn learn_secrets(&self, kind: ErrorKind, response: &[u8]) {
        if !self.lane.stats().has_example(kind) {
            let prepared = &self.lane.prepared;
            let captured = prepared.flows[self.flow].flow.captured(&self.variables).to_string();
            for text in [response, captured.as_bytes()] {
                prepared.secrets.clone().learn_from(text);
            }
        }
    }

    /// The final reply: in a new session if the old one is over, and after any input that the server asks for.
    async fn converse(
        &mut self,
        mut call: Call,
        mut request: Outgoing,
        may_give_input: bool,
    ) -> Result<Reply, NoReply> {
        let lane = self.lane.clone();
        let deadline = tokio::time::Instant::now() + lane.prepared.setup.connector.limits().timeout;
        let mut may_reopen = true;
        loop {
            let Ok(reply) = tokio::time::timeout_at(deadline, self.exchange(call, &request)).await else {
                return Err(self.time_out(call.id));
            };
            match reply {
                Err(NoReply::Expired(_)) if std::mem::take(&mut may_reopen) => {
                    Box::pin(self.open()).await?;
                    lane.stats().reopened_sessions += 1;
                }
                Ok(Reply { outcome: Err(ErrorKind::InputRequired), message })
                    if may_give_input && lane.prepared.gives_input() && call.rounds < MAX_ROUNDS =>
                {
                    (call.id, call.rounds) = (lane.next_id(), call.rounds + 1);
                    request.body = lane.prepared.retry(&request.body, &message, call.id);
                }
                other => return other,
            }
        }
    }

    /// The server is told once the visit has been counted, so that this is no part of any time.
    fn time_out(&mut self, id: u64) -> NoReply {
        self.lane.sampler.borrow_mut().forget(id);
        if let Session::Own(session) | Session::Shared(session) = &self.session {
            session.forget(id);
        }
        self.to_cancel = Some(id);
        Fault::new(ErrorKind::Timeout, "no response came within --timeout").into()
    }

    async fn exchange(&mut self, call: Call, request: &Outgoing) -> Result<Reply, NoReply> {
        let reply = match &mut self.session {
            Session::Http(session) => session.exchange(&self.lane, call, request).await?,
            Session::Own(session) | Session::Shared(session) => {
                Box::pin(session.exchange(&self.lane, call, request)).await?
            }
            Session::None => return Err(NoReply::Stopped),
        };
        self.lane.last_reply.set(self.lane.now());
        Ok(reply)
    }

    async fn notify(&self, message: Vec<u8>) -> Result<(), NoReply> {
        match &self.session {
            Session::Http(session) => session.notify(&self.lane, &message).await,
            Session::Own(session) | Session::Shared(session) => {
                Box::pin(session.send(&self.lane, message)).await
            }
            Session::None => Ok(()),
        }
    }

    /// Counts the visit, and closes its session however it went.
    async fn end(mut self, ending: Result<(), NoReply>) {
        let lane = self.lane.clone();
        let outcome = match ending {
            Ok(()) => Some(Ok(())),
            Err(NoReply::Fault(fault) | NoReply::Expired(fault)) => Some(Err(fault.kind)),
            Err(NoReply::Stopped) => None,
        };
        let is_counted = match outcome {
            Some(outcome) => self.count(outcome),
            None => {
                lane.unfinished.set(lane.unfinished.get() + 1);
                false
            }
        };
        let _permit = if lane.stop.is_cancelled() { lane.closing.acquire().await.ok() } else { None };
        if let Some(cancellation) = self.to_cancel.and_then(|id| lane.prepared.cancellation(id)) {
            let _ = timeout(SHORT_WAIT, Box::pin(self.notify(cancellation))).await;
        }
        if let Some((call, cancellation)) = self.task_cancellation.take() {
            let _ = timeout(SHORT_WAIT, Box::pin(self.exchange(call, &cancellation))).await;
        }
        let is_closed = match std::mem::replace(&mut self.session, Session::None) {
            Session::Http(session) => session.close(&lane).await,
            Session::Own(session) => Box::pin(session.close()).await,
            Session::Shared(_) | Session::None => false,
        };
        if outcome == Some(Err(ErrorKind::Disconnect)) {
            sleep(REDIAL_PAUSE).await;
        }
        let mut stats = lane.stats();
        stats.work.end();
        if is_counted {
            stats.visits.sessions_opened += self.sessions_opened;
            stats.visits.sessions_closed += u64::from(is_closed);
        }
    }

    /// Returns whether it is in the figures. One of the warm-up is if it got a wrong answer, or outlasted a closed loop's.
    fn count(&self, outcome: Outcome) -> bool {
        let (mut stats, visit) = (self.lane.stats(), self.so_far(outcome));
        let has_lasted = !self.turn.is_paced && visit.ended >= stats.window.start;
        let lasted = (has_lasted || outcome == Err(ErrorKind::WrongAnswer)).then_some(0);
        let part = self.turn.stage.or(lasted).map(|stage| stats.window.part_at(stage, self.turn.due));
        stats.visits.record(&visit, part);
        part.is_some()
    }
}
