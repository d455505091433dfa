//! Stopping `sh` scripts, which write what happens to them in a log.

use std::{fs, process::Stdio};

use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::os::{
    Kind, Process, Supervisor,
    supervisor::Wait,
    testing::{eventually, has_ended},
};

struct Copies {
    supervisor: Supervisor,
    folder: TempDir,
    script: &'static str,
}

impl Copies {
    fn of(script: &'static str) -> Self {
        Self { supervisor: Supervisor::new(Kind::Stdio), folder: tempfile::tempdir().unwrap(), script }
    }

    /// Returns the script's first line of output too. Our handles on its pipes are closed.
    async fn start(&self) -> (Process, String) {
        let mut command = Command::new("sh");
        command.args(["-c", self.script]).current_dir(&self.folder).stderr(Stdio::piped());
        let (process, _, output) = self.supervisor.spawn_piped(command).await.unwrap();
        let line = BufReader::new(output).lines().next_line().await.unwrap().unwrap();
        process.mark_started();
        (process, line)
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default().replace('\n', " ")
    }
}

#[tokio::test]
async fn dropped_copies_save_one_at_a_time_and_none_starts_meanwhile() {
    // It writes to both streams as it saves, which would kill it if they were closed.
    let copies = Copies::of(
        "echo load >> log; echo up; cat; echo save >> log; echo bye; echo bye >&2; sleep 0.3; echo saved >> log",
    );
    drop((copies.start().await, copies.start().await));
    copies.start().await.0.stop().await;
    assert_eq!(copies.log(), "load load save saved save saved load save saved ");
}

#[tokio::test]
async fn a_copy_does_not_stop_while_another_is_starting() {
    let copies = Copies::of("sleep 0.3; echo loaded >> log; echo up; cat; echo save >> log");
    let (first, _) = copies.start().await;
    let (second, ()) = tokio::join!(biased; copies.start(), first.stop());
    assert_eq!(copies.log(), "loaded loaded save ");
    drop(second);
}

#[tokio::test]
async fn term_is_waited_out_behind_a_launcher_and_the_end_of_input_only_once() {
    let copies = Copies::of(
        "sh -c \"trap 'sleep 0.8; echo saved >> log; exit' TERM; echo up; sleep 600 & wait\"; echo launcher",
    );
    assert!(!copies.supervisor.0.is_in_vain(Wait::LeaderAfterInput));
    for saves in ["saved ", "saved saved "] {
        copies.start().await.0.stop().await;
        assert_eq!(copies.log(), saves);
        assert!(copies.supervisor.0.is_in_vain(Wait::LeaderAfterInput));
    }
}

#[tokio::test]
async fn one_hung_copy_does_not_cost_the_others_their_time_to_save() {
    let copies = Copies::of("echo up; cat; [ -e hang ] && sleep 600; sleep 0.3; echo saved >> log");
    let hang = copies.folder.path().join("hang");
    copies.start().await.0.stop().await;
    fs::write(&hang, "").unwrap();
    copies.start().await.0.stop().await;
    fs::remove_file(&hang).unwrap();
    copies.start().await.0.stop().await;
    assert_eq!(copies.log(), "saved saved ");
}

#[tokio::test]
async fn a_group_that_ignores_everything_is_killed() {
    let copies = Copies::of("trap '' TERM; sleep 600 & echo $!; wait");
    let (process, grandchild) = copies.start().await;
    process.stop().await;
    assert_eq!(process.finished().await.to_string(), "was killed by signal SIGKILL");
    eventually(|| has_ended(&grandchild)).await;
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_descendant_outside_the_group_ends_with_the_supervisor() {
    let copies = Copies::of("setsid sh -c 'echo $$; exec sleep 600' & cat");
    let (process, orphan) = copies.start().await;
    process.stop().await;
    assert!(!has_ended(&orphan));
    drop(copies);
    crate::os::wait_for_cleanup().await;
    assert!(has_ended(&orphan));
}

#[test]
fn a_replacement_keeps_the_permissions_that_the_umask_would_take() {
    use std::os::unix::fs::PermissionsExt;

    let old = tempfile::NamedTempFile::new().unwrap();
    old.as_file().set_permissions(std::fs::Permissions::from_mode(0o666)).unwrap();
    let new = super::files::create_replacement(old.path().parent().unwrap(), Some(old.path())).unwrap();
    assert_eq!(new.as_file().metadata().unwrap().permissions().mode() & 0o777, 0o666);
}
