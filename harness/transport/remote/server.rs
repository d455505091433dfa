//! The server behind a URL, when we are the ones to start it.

use std::{sync::Arc, time::Duration};

use humantime::format_duration;
use tokio::{
    sync::Mutex,
    time::{Instant, sleep, timeout},
};

use super::{config::RemoteConfig, detect::detect, listeners};
use crate::{
    os::{Exit, Kind, Process, Supervisor},
    spec::{Transport, wire::CloseReason},
    transport::{Command, ConnectError},
};

const PORT_POLL: Duration = Duration::from_millis(20);
const ANSWER_POLL: Duration = Duration::from_millis(250);
/// Sockets close a moment before the exit that explains it.
const EXIT_LAG: Duration = Duration::from_millis(250);

pub(super) struct Server {
    command: Command,
    supervisor: Supervisor,
    running: Mutex<Option<Running>>,
}

struct Running {
    process: Arc<Process>,
}

impl Drop for Running {
    fn drop(&mut self) {
        // Links hold the process too, for its stderr.
        self.process.begin_stop();
    }
}

impl Server {
    pub fn new(command: Command) -> Self {
        Self { command, supervisor: Supervisor::new(Kind::Background), running: Mutex::default() }
    }

    pub async fn start_and_detect(
        &self,
        config: &RemoteConfig,
        retries: &mut Vec<String>,
    ) -> Result<Transport, ConnectError> {
        let started = Instant::now();
        let time_left = || config.limits.startup_timeout.saturating_sub(started.elapsed());
        let mut process = self.running(config).await?;
        let mut with_discover = true;
        loop {
            let failed = match detect(config, with_discover, time_left(), retries).await {
                Ok(transport) => return Ok(transport),
                Err(failed) => failed,
            };
            match process.exit_within(EXIT_LAG).await {
                // The first probe can kill an old server, so it gets another chance without it.
                Some(exit) if with_discover => {
                    retries.push(format!("the server {exit}, so it was started and asked again"));
                    (with_discover, process) = (false, self.running(config).await?);
                }
                Some(exit) => return Err(exited(config, &process, exit)),
                // A port may be open before the server behind it is ready, as with a container's.
                None if failed.is_transient && time_left() > ANSWER_POLL * 4 => {
                    retries.push(format!("{}, so it was asked again", failed.error.message));
                    sleep(ANSWER_POLL).await;
                }
                None => return Err(ConnectError { stderr: process.output(), ..failed.error }),
            }
        }
    }

    /// The living process; started, and waited for, if there is none.
    pub async fn running(&self, config: &RemoteConfig) -> Result<Arc<Process>, ConnectError> {
        let mut slot = self.running.lock().await;
        if let Some(running) = slot.as_ref().filter(|running| !running.process.has_exited()) {
            return Ok(running.process.clone());
        }
        if slot.take().is_some() {
            // What is left of its group may hold the port.
            self.supervisor.finish_stops().await;
            let _ = timeout(EXIT_LAG * 8, port_becomes(config, false)).await;
        }
        Ok(slot.insert(self.start(config).await?).process.clone())
    }

    async fn start(&self, config: &RemoteConfig) -> Result<Running, ConnectError> {
        if config.origin.dialer.port_is_open().await {
            return Err(ConnectError::new(
                format!("something already listens at {}, before the server was started", config.shown()),
                "Stop it or choose another port. To test what is listening, leave out the command.",
            ));
        }
        let running = Running { process: Arc::new(self.command.spawn_logged(&self.supervisor).await?) };
        let (process, limit) = (&running.process, config.limits.startup_timeout);
        let opened = tokio::select! {
            exit = process.finished() => return Err(exited(config, process, exit)),
            opened = timeout(limit, port_becomes(config, true)) => opened.is_ok(),
        };
        if opened {
            return Ok(running);
        }
        let next_step = match listeners::ports_of(process).first() {
            Some(port) => format!("It listens on port {port}: give --url that port."),
            None => "Check that the command serves HTTP on the URL's host and port; a stdio server takes no --url. \
                     If it is only slow, raise --startup-timeout."
                .to_owned(),
        };
        let error = ConnectError::new(
            format!("the server did not listen at {} within {}", config.shown(), format_duration(limit)),
            next_step,
        );
        Err(ConnectError { stderr: process.output(), ..error })
    }

    pub async fn stop(&self) {
        if let Some(running) = self.running.lock().await.take() {
            running.process.stop().await;
        }
    }
}

/// After a broken connection: how the server ended, if it is ours and has.
pub(super) async fn exit_reason(process: Option<&Arc<Process>>) -> Option<CloseReason> {
    process?.exit_within(EXIT_LAG).await.map(CloseReason::exited)
}

async fn port_becomes(config: &RemoteConfig, open: bool) {
    while config.origin.dialer.port_is_open().await != open {
        sleep(PORT_POLL).await;
    }
}

fn exited(config: &RemoteConfig, process: &Process, exit: Exit) -> ConnectError {
    let error = ConnectError::new(
        format!("the server {exit} before it answered at {}", config.shown()),
        "Run the command by itself to see why. It must stay in the foreground.",
    );
    ConnectError { stderr: process.output(), ..error }
}
