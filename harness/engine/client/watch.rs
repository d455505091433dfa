//! Waits for what a client does next, and notices when it has gone or hangs.

use std::{collections::VecDeque, time::Duration};

use serde_json::json;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

use crate::{
    os::Process,
    peer::server::{ClientEvent, Due, Input, ScriptedServer},
};

const MAX_BACKLOG: usize = 256;
/// For what a driver sent just before its exit to arrive.
const DRAIN: Duration = Duration::from_millis(100);
/// A host that has disconnected may come straight back, as after probing the era.
const LINGER: Duration = Duration::from_secs(2);
/// A driver that sends more than this in one scenario is in a loop.
const MAX_INPUTS: usize = 2_000;
/// A driver that never pauses is stopped after this many timeouts.
const MAX_TIMEOUTS: u32 = 6;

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

pub struct Watch {
    /// `None` for a host, which somebody else starts.
    pub driver: Option<Process>,
    pub end: Option<End>,
    /// What the client did while a scenario waited for something else.
    pub backlog: VecDeque<ClientEvent>,
    /// How long the client may do nothing.
    pub timeout: Duration,
    startup_timeout: Duration,
    inputs: mpsc::Receiver<Input>,
    input_count: usize,
    exit: Option<(Instant, End)>,
    stop: CancellationToken,
}

impl Watch {
    pub fn new(
        driver: Option<Process>,
        inputs: mpsc::Receiver<Input>,
        timeout: Duration,
        startup_timeout: Duration,
        stop: CancellationToken,
    ) -> Self {
        Self {
            driver,
            end: None,
            backlog: VecDeque::new(),
            timeout,
            startup_timeout,
            inputs,
            input_count: 0,
            exit: None,
            stop,
        }
    }

    /// The first event that is wanted. Others are served, and kept for later steps.
    pub async fn find(
        &mut self,
        server: &mut ScriptedServer,
        until: Option<Instant>,
        is_wanted: impl Fn(&ClientEvent) -> bool,
    ) -> Option<ClientEvent> {
        if let Some(position) = self.backlog.iter().position(&is_wanted) {
            return self.backlog.remove(position);
        }
        loop {
            let mut event = self.next(server, until).await?;
            if is_wanted(&event) {
                return Some(event);
            }
            server.serve(&mut event);
            if self.backlog.len() == MAX_BACKLOG {
                self.backlog.pop_front();
            }
            self.backlog.push_back(event);
        }
    }

    /// The next thing that the client does; `None` at `until`, or once the scenario is over.
    async fn next(&mut self, server: &mut ScriptedServer, until: Option<Instant>) -> Option<ClientEvent> {
        loop {
            if let Some(event) = server.receiver.events.pop_front() {
                return Some(event);
            }
            if self.end.is_some() {
                return None;
            }
            let ending = self.ending(server);
            let wake =
                [server.next_due(), until, ending.as_ref().map(|(at, _)| *at)].into_iter().flatten().min();
            let driver = if self.exit.is_none() { self.driver.as_ref() } else { None };
            tokio::select! {
                biased;
                () = self.stop.cancelled() => self.end = Some(End::Stopped),
                Some(input) = self.inputs.recv(), if self.driver.is_none() || self.input_count < MAX_INPUTS => {
                    self.input_count += 1;
                    server.receive(input);
                }
                exit = async { driver.expect("a driver").finished().await }, if driver.is_some() => {
                    let how = (!exit.is_success()).then(|| format!("the driver {exit}"));
                    self.exit = Some((Instant::now() + DRAIN, End::Exited(how)));
                }
                () = async { sleep_until(wake.expect("a timer")).await }, if wake.is_some() => {
                    let now = Instant::now();
                    server.send_due(now);
                    match ending {
                        Some((at, end)) if at <= now => self.finish(server, end),
                        _ if server.receiver.events.is_empty() && until.is_some_and(|until| until <= now) => return None,
                        _ => {}
                    }
                }
            }
        }
    }

    /// When and how the scenario ends if the client does nothing more.
    fn ending(&self, server: &ScriptedServer) -> Option<(Instant, End)> {
        let (timeout, conversations) = (self.timeout, &server.connections.conversations);
        let hung = |at, what: &str, limit| {
            Some((at, End::Hung(format!("{what} {}", humantime::format_duration(limit)))))
        };
        match (conversations.activity, &self.driver) {
            _ if self.exit.is_some() => self.exit.clone(),
            (None, None) => None,
            (Some(_), None) if !server.connections.is_empty() => None,
            (Some((_, last)), None) => {
                Some((last + if server.receiver.has_disconnected { LINGER } else { timeout }, End::Left))
            }
            _ if self.input_count >= MAX_INPUTS => {
                Some((conversations.began, End::Hung(format!("sent more than {MAX_INPUTS} messages"))))
            }
            (None, _) => hung(
                conversations.began + self.startup_timeout,
                "neither connected nor exited within",
                self.startup_timeout,
            ),
            (Some((first, last)), _) if last + timeout > first + timeout * MAX_TIMEOUTS => {
                hung(first + timeout * MAX_TIMEOUTS, "was still running after", timeout * MAX_TIMEOUTS)
            }
            (Some((_, last)), _) => hung(last + timeout, "neither sent anything nor exited for", timeout),
        }
    }

    fn finish(&mut self, server: &mut ScriptedServer, end: End) {
        let exit = match &end {
            End::Exited(Some(how)) => Some((false, how.as_str())),
            End::Exited(None) | End::Left => Some((true, "the client ended")),
            End::Hung(_) | End::Stopped => None,
        };
        if let Some((is_ok, text)) = exit {
            server.receiver.note(
                &server.connections,
                json!({"event": "exit", "ok": is_ok}),
                text,
                Due::Nothing,
            );
        }
        self.end = Some(end);
    }
}
