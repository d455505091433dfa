//! Starts a user's command, and explains a failure.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use tokio::process::{ChildStdin, ChildStdout};

use super::{Command, ConnectError, spawn_error};
use crate::os::{self, Process, Supervisor};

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
        let file = match &self.cwd {
            // The standard library tries only `.exe` there, and `npx` is `npx.cmd`.
            _ if cfg!(windows) => self.locate(),
            // Platforms disagree on which directory a relative program is found from, so it is settled here.
            Some(cwd) if self.has_path() => Some(cwd.join(&self.program)),
            _ => None,
        };
        let program = match file {
            Some(file) => {
                std::path::absolute(file).map_err(|error| spawn_error::explain(self, &error))?.into()
            }
            None => self.program.clone(),
        };
        let mut command = tokio::process::Command::new(program);
        command.args(&self.args).envs(self.env.iter().cloned()).stderr(stderr);
        if let Some(cwd) = &self.cwd {
            command.current_dir(cwd);
        }
        Ok(command)
    }

    /// The file that the program's name stands for, or the folder that its path leads to.
    pub(super) fn locate(&self) -> Option<PathBuf> {
        if self.has_path() {
            let as_written = Some(self.in_working_directory(&self.program)).filter(|path| path.exists());
            return self.locate_in(Path::new("")).or(as_written);
        }
        let search_path = self.search_path();
        // On Windows an empty entry is a slip, and does not mean the working directory.
        let mut folders = std::env::split_paths(&search_path).filter(|it| cfg!(unix) || it != Path::new(""));
        folders.find_map(|folder| self.locate_in(&folder))
    }

    pub(super) fn locate_in(&self, folder: &Path) -> Option<PathBuf> {
        let files = os::program_files(&self.program).into_iter();
        // The link itself is looked at, since the aliases of Windows, such as `python.exe`, cannot be followed.
        let exists = |path: &PathBuf| path.symlink_metadata().is_ok() && !path.is_dir();
        files.map(|file| self.in_working_directory(folder.join(file))).find(exists)
    }

    pub(super) fn in_working_directory(&self, path: impl AsRef<Path>) -> PathBuf {
        self.cwd.clone().unwrap_or_default().join(path)
    }

    pub(super) fn search_path(&self) -> String {
        let is_path = |name: &str| name == "PATH" || cfg!(windows) && name.eq_ignore_ascii_case("PATH");
        let given = self.env.iter().rfind(|(name, _)| is_path(name)).map(|(_, value)| value.clone());
        given.or_else(|| std::env::var("PATH").ok()).unwrap_or_default()
    }
}
