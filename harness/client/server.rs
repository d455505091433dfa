//! The scripted server's state, and its loop: what it hears next, and when a scenario is over.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use serde_json::{Map, Value, json};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

use super::{
    Options,
    ordinary::Deferred,
    sending::{Reply, Route},
    talks::{TalkId, Talks},
    wire::{Input, Outlet, PipeId},
};
use crate::{
    judge::{Entry, Event, Evidence, Message, Seq, Violation},
    os::Process,
    spec::{Revision, Role, catalogue, wire::ExchangeId},
};

/// For what a driver sent just before its exit to arrive.
const DRAIN: Duration = Duration::from_millis(100);
/// A host that has disconnected may come straight back, as after probing the era.
const LINGER: Duration = Duration::from_secs(2);
/// A driver that sends more than this in one scenario is in a loop.
const MAX_INPUTS: usize = 2_000;
/// A driver that never pauses is stopped after this many timeouts.
const MAX_TIMEOUTS: u32 = 6;

/// A request of the client's that has no response yet.
#[derive(Clone)]
pub struct Call {
    pub talk: TalkId,
    pub route: Route,
    pub message: Value,
}

/// Something that the client did.
pub struct Heard {
    /// The message, or an `event`, as a scenario's patterns see it.
    pub value: Value,
    pub entry: Entry,
    pub talk: Option<TalkId>,
    pub due: Due,
    /// For a response, where in the transcript the server's input is.
    pub answers: Option<Seq>,
}

/// What the server owes the client for it.
pub enum Due {
    Nothing,
    Answer(Call),
    /// A reply to a GET.
    Stream(ExchangeId),
    /// The exit of a process whose input has ended.
    Exit(PipeId),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    /// How the driver ended, in words, unless it was with status 0.
    Exited(Option<String>),
    /// The driver was stopped, for this reason.
    Hung(String),
    /// The host disconnected.
    Left,
    /// The user, or a hang in another scenario, ended it.
    Stopped,
}

pub struct Server<'a> {
    pub options: &'a Options,
    /// The revision that the client was told to speak. In a legacy one the server knows no other era.
    pub revision: Revision,
    /// The scenario's changes to the ordinary results, by method.
    pub answers: Map<String, Value>,
    pub talks: Talks,
    pub replies: HashMap<ExchangeId, Reply>,
    pub pipes: HashMap<PipeId, Outlet>,
    pub deferred: Vec<Deferred>,
    pub overdue_pings: Vec<(Call, Entry)>,
    pub heard: VecDeque<Heard>,
    /// What the server itself concluded, beside what the judges saw.
    pub evidence: Evidence,
    /// The client has let a request go unanswered, so it is asked nothing more.
    pub is_deaf: bool,
    pub sent_requests: u32,
    /// The client's name and version.
    pub identity: Value,
    pub has_called_tool: bool,
    /// When the client first connected, and when either side last did something.
    pub connected: Option<(Instant, Instant)>,
    pub has_disconnected: bool,
    pub began: Instant,
    pub startup: Duration,
    pub driver: Option<Process>,
    pub end: Option<End>,
    inputs: mpsc::Receiver<Input>,
    input_count: usize,
    exit: Option<(Instant, End)>,
    stop: CancellationToken,
}

impl<'a> Server<'a> {
    pub fn new(
        options: &'a Options,
        revision: Revision,
        inputs: mpsc::Receiver<Input>,
        stop: CancellationToken,
    ) -> Self {
        Self {
            options,
            revision,
            answers: Map::new(),
            talks: Talks::new(revision, options.transport),
            replies: HashMap::new(),
            pipes: HashMap::new(),
            deferred: Vec::new(),
            overdue_pings: Vec::new(),
            heard: VecDeque::new(),
            evidence: Evidence::default(),
            is_deaf: false,
            sent_requests: 0,
            identity: Value::Null,
            has_called_tool: false,
            connected: None,
            has_disconnected: false,
            began: Instant::now(),
            startup: options.limits.startup_timeout,
            driver: None,
            end: None,
            inputs,
            input_count: 0,
            exit: None,
            stop,
        }
    }

    /// The next thing that the client does; `None` at `until`, or once the scenario is over.
    pub async fn hear(&mut self, until: Option<Instant>) -> Option<Heard> {
        loop {
            if let Some(heard) = self.heard.pop_front() {
                return Some(heard);
            }
            if self.end.is_some() {
                return None;
            }
            let ending = self.ending();
            let timers = self.deferred.iter().map(|deferred| deferred.due).chain(until);
            let wake = timers.chain(ending.as_ref().map(|(at, _)| *at)).min();
            let driver = self.driver.as_ref().filter(|_| self.exit.is_none());
            tokio::select! {
                biased;
                () = self.stop.cancelled() => self.end = Some(End::Stopped),
                Some(input) = self.inputs.recv(), if self.driver.is_none() || self.input_count < MAX_INPUTS => {
                    self.input_count += 1;
                    self.receive(input);
                }
                exit = async { driver.expect("a driver").finished().await }, if driver.is_some() => {
                    let how = (!exit.is_success()).then(|| format!("the driver {exit}"));
                    self.exit = Some((Instant::now() + DRAIN, End::Exited(how)));
                }
                () = async { sleep_until(wake.expect("a timer")).await }, if wake.is_some() => {
                    let now = Instant::now();
                    self.send_deferred(|deferred| deferred.due <= now);
                    match ending {
                        Some((at, end)) if at <= now => self.finish(end),
                        _ if self.heard.is_empty() && until.is_some_and(|until| until <= now) => return None,
                        _ => {}
                    }
                }
            }
        }
    }

    /// When and how the scenario ends if the client does nothing more.
    fn ending(&self) -> Option<(Instant, End)> {
        let timeout = self.options.limits.timeout;
        let hung = |at, what: &str, limit| {
            Some((at, End::Hung(format!("{what} {}", humantime::format_duration(limit)))))
        };
        match (self.connected, &self.driver) {
            _ if self.exit.is_some() => self.exit.clone(),
            (None, None) => None,
            (Some(_), None) if !self.pipes.is_empty() || !self.replies.is_empty() => None,
            (Some((_, last)), None) => {
                Some((last + if self.has_disconnected { LINGER } else { timeout }, End::Left))
            }
            _ if self.input_count >= MAX_INPUTS => {
                Some((self.began, End::Hung(format!("sent more than {MAX_INPUTS} messages"))))
            }
            (None, _) => hung(self.began + self.startup, "neither connected nor exited within", self.startup),
            (Some((first, last)), _) if last + timeout > first + timeout * MAX_TIMEOUTS => {
                hung(first + timeout * MAX_TIMEOUTS, "was still running after", timeout * MAX_TIMEOUTS)
            }
            (Some((_, last)), _) => hung(last + timeout, "neither sent anything nor exited for", timeout),
        }
    }

    fn finish(&mut self, end: End) {
        match &end {
            End::Exited(Some(how)) => self.note(json!({"event": "exit", "ok": false}), how, Due::Nothing),
            End::Exited(None) | End::Left => {
                self.note(json!({"event": "exit", "ok": true}), "the client ended", Due::Nothing)
            }
            End::Hung(_) | End::Stopped => {}
        }
        self.end = Some(end);
    }

    pub fn touch(&mut self) {
        let now = Instant::now();
        self.connected.get_or_insert((now, now)).1 = now;
    }

    pub fn record(&mut self, talk: TalkId, event: Event) -> (Entry, Vec<Message>) {
        self.touch();
        self.talks.all[talk].judge.record(self.began.elapsed(), event)
    }

    /// An entry for something that belongs to no transcript.
    pub fn remark(&self, text: &str) -> Entry {
        Entry {
            seq: Seq::MAX,
            at: self.began.elapsed(),
            event: Arc::new(Event::Closed { reason: text.to_owned() }),
        }
    }

    /// Lets the scenario hear of an event.
    pub fn note(&mut self, value: Value, text: &str, due: Due) {
        self.heard.push_back(Heard { value, entry: self.remark(text), talk: None, due, answers: None });
    }

    /// Gives the verdict on `requirement`. Returns the violation to be completed and filed, if it
    /// applies and does not hold.
    pub fn judge(
        &mut self,
        requirement: &str,
        revision: Revision,
        problem: Option<(&str, String)>,
    ) -> Option<Violation> {
        let known = catalogue::find(requirement)
            .filter(|known| known.applies(Role::Client, revision, self.options.transport))?;
        if problem.is_none() {
            self.evidence.held.insert((known.id, revision, Role::Client));
        }
        problem.map(|(subject, problem)| {
            Violation::new(known.id, known.level, revision, Role::Client, subject, problem)
        })
    }
}
