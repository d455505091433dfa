//! Starts a user's command, and explains a failure.

use std::process::Stdio;

use tokio::process::{ChildStdin, ChildStdout};

use super::{Command, ConnectError, spawn_error};
use crate::os::{Process, Supervisor};

impl Command {
    /// Starts a server that speaks on its standard streams.
    pub async fn spawn_piped(
        &self,
        supervisor: &Supervisor,
        stderr: Stdio,
    ) -> Result<(Process, ChildStdin, ChildStdout), ConnectError> {
        let spawned = supervisor.spawn_piped(self.prepare(stderr)?).await;
        spawned.map_err(|error| spawn_error::explain(self, &error))
    }

    /// Starts a program whose stdout is only more of its log, which is kept.
    pub async fn spawn_logged(&self, supervisor: &Supervisor) -> Result<Process, ConnectError> {
        self.spawn_with_log(supervisor, Stdio::piped).await
    }

    /// Starts a program whose stdout and stderr both go to `log`.
    pub async fn spawn_with_log(
        &self,
        supervisor: &Supervisor,
        log: fn() -> Stdio,
    ) -> Result<Process, ConnectError> {
        let mut command = self.prepare(log())?;
        command.stdout(log());
        supervisor.spawn(command).await.map_err(|error| spawn_error::explain(self, &error))
    }

    fn prepare(&self, stderr: Stdio) -> Result<tokio::process::Command, ConnectError> {
        // Platforms disagree on which directory a relative program is found from, so it is settled here.
        let program = match &self.cwd {
            Some(cwd) if self.has_path() => std::path::absolute(cwd.join(&self.program))
                .map_err(|error| spawn_error::explain(self, &error))?
                .into(),
            _ => self.program.clone(),
        };
        let mut command = tokio::process::Command::new(program);
        command.args(&self.args).envs(self.env.iter().cloned()).stderr(stderr);
        if let Some(cwd) = &self.cwd {
            command.current_dir(cwd);
        }
        Ok(command)
    }
}
