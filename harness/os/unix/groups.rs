//! Process groups, and the watchdog that ends them if we cannot.

use std::{
    ffi::OsString,
    io::{self, PipeWriter, Write},
    process::Stdio,
    time::Duration,
};

use nix::{
    sys::signal::{self, Signal},
    unistd::{Pid, getpgid, setpgid},
};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use tokio::process::{Child, Command};

/// Descendants inherit it, so it finds those that have left their process group. To adopt them as a
/// subreaper would leave zombies, which look like held locks.
const MARKER: &str = "MCP_CONFORM_RUN";

/// What a signal is sent to.
pub enum SignalTarget {
    Process(u32),
    Group(u32),
}

impl SignalTarget {
    /// As `kill` takes it.
    fn id(&self) -> Pid {
        Pid::from_raw(match self {
            Self::Process(id) => id.cast_signed(),
            Self::Group(id) => -id.cast_signed(),
        })
    }

    pub fn signal(&self, signal: Signal) {
        // It fails when the target is already gone.
        let _ = signal::kill(self.id(), signal);
    }

    /// Whether it is a group in which a process still runs.
    pub fn has_members(&self) -> bool {
        // `kill` is quick, but counts zombies, which nothing reaps in many containers.
        matches!(self, Self::Group(_)) && signal::kill(self.id(), None).is_ok() && !self.members().is_empty()
    }

    /// The ids of its running processes.
    pub fn members(&self) -> Vec<u32> {
        match *self {
            Self::Process(id) => vec![id],
            Self::Group(group) => running(ProcessRefreshKind::nothing(), |process| {
                getpgid(Some(Self::Process(process.pid().as_u32()).id())) == Ok(Self::Process(group).id())
            }),
        }
    }
}

fn running(details: ProcessRefreshKind, is_wanted: impl Fn(&sysinfo::Process) -> bool) -> Vec<u32> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details.without_tasks());
    let living = system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie);
    living.filter(|process| is_wanted(process)).map(|process| process.pid().as_u32()).collect()
}

/// The leader of the group that a process is in. An orphan keeps its group.
pub fn process_group(process: u32) -> Option<u32> {
    getpgid(Some(SignalTarget::Process(process).id())).ok().map(|group| group.as_raw().cast_unsigned())
}

pub fn leave_process_group() {
    // It fails for the leader of a session, which has a group of its own already.
    let _ = setpgid(Pid::from_raw(0), Pid::from_raw(0));
}

/// A process that outlives us, to stop our children if we are killed. It is a shell script, since a
/// program that uses the library has no `mcp-conform` binary to start.
pub struct Watchdog {
    shell: Child,
    input: PipeWriter,
    /// The value of `MARKER`.
    id: String,
}

impl Watchdog {
    pub fn start(before_term: Duration, before_kill: Duration) -> io::Result<Self> {
        let (reader, mut input) = io::pipe()?;
        let id = uuid::Uuid::new_v4().to_string();
        writeln!(input, "{MARKER}={id}")?;
        let mut shell = Command::new("/bin/sh");
        // The source may have been checked out with CRLF, which a shell does not take.
        shell.args(["-c", &include_str!("watchdog.sh").replace('\r', ""), "watchdog"]);
        shell.args([before_term, before_kill].map(|wait| (wait.as_millis() / 100).to_string()));
        // Without our variables, it is not taken for a descendant of a run that we are part of.
        shell.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        shell.current_dir("/").stdin(reader).stdout(Stdio::null()).stderr(Stdio::null());
        let shell = shell.process_group(0).spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::other("mcp-conform needs /bin/sh, which is missing"),
            _ => error,
        })?;
        Ok(Self { shell, input, id })
    }

    /// Starts a process that will not outlive us for long.
    pub fn spawn(&self, mut command: Command, in_new_group: bool) -> io::Result<(Child, SignalTarget)> {
        command.env(MARKER, &self.id);
        if in_new_group {
            command.process_group(0);
        }
        let child = command.spawn()?;
        let id = child.id().expect("nothing has waited for it yet");
        let target = if in_new_group { SignalTarget::Group(id) } else { SignalTarget::Process(id) };
        self.tell('+', &target);
        Ok((child, target))
    }

    /// For a target that has ended, since its id may be used again.
    pub fn forget(&self, target: &SignalTarget) {
        self.tell('-', target);
    }

    fn tell(&self, change: char, target: &SignalTarget) {
        // One write, so that a kill cannot leave half an id. It fails if someone has killed the watchdog.
        let _ = (&self.input).write_all(format!("{change} {}\n", target.id()).as_bytes());
    }

    /// The ids of all that still runs of what it started, within a group or not.
    pub fn descendants(&self) -> Vec<u32> {
        let marker = OsString::from(format!("{MARKER}={}", self.id));
        let details = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
        running(details, |process| process.environ().contains(&marker))
    }

    /// Returns whether there were any.
    pub fn signal_descendants(&self, signal: Signal) -> bool {
        let descendants = self.descendants();
        for id in &descendants {
            SignalTarget::Process(*id).signal(signal);
        }
        !descendants.is_empty()
    }

    pub async fn dismiss(mut self) {
        let _ = self.shell.kill().await;
    }
}
