//! `--url … -- command`. The command is a script, and the test listens on its behalf.

use std::{
    fs,
    path::Path,
    sync::atomic::{AtomicUsize, Ordering},
};

use super::{mock::*, *};

/// Writes its id to the file `pid`, and exits once that file is removed.
const SCRIPT: &str =
    "echo starting; echo $$ > new; mv new pid; while [ -e pid ]; do sleep 0.02; done; exit 7";

fn started(port: u16, command: Command) -> Remote {
    Remote { server: Some(command), ..remote(&format!("http://127.0.0.1:{port}/mcp"), None) }
}

async fn listen_once_started(pid_file: &Path, port: u16) -> Mock {
    eventually(|| pid_file.exists()).await;
    Mock::on(port, None, |_| result())
}

#[tokio::test]
async fn it_is_awaited_restarted_and_stopped() {
    let (folder, reserved) = (tempfile::tempdir().unwrap(), reserve(0));
    let (pid_file, port) = (folder.path().join("pid"), reserved.local_addr().unwrap().port());
    let remote = started(port, Command { cwd: Some(folder.path().into()), ..sh(SCRIPT) });
    let (connector, mock) = tokio::join!(prepare(remote, LIMITS), listen_once_started(&pid_file, port));
    let connector = connector.unwrap();
    let mut link = connector.connect().await.unwrap();

    drop(mock);
    fs::remove_file(&pid_file).unwrap();
    assert_eq!(next_close(&mut link).await, "the server exited with status 7");
    assert_eq!(link.stderr(), "starting\n");

    let (link, _mock) = tokio::join!(connector.connect(), listen_once_started(&pid_file, port));
    let mut link = link.unwrap();
    assert_eq!(ask(&mut link, outgoing(1, &["{}"])).await, ["200", RESULT, "Complete"]);
    let pid = fs::read_to_string(&pid_file).unwrap();
    assert!(!has_ended(&pid));
    drop(connector);
    eventually(|| has_ended(&pid)).await;
}

#[tokio::test]
async fn asking_again_until_it_is_ready_is_reported() {
    let (folder, reserved) = (tempfile::tempdir().unwrap(), reserve(0));
    let (pid_file, port) = (folder.path().join("pid"), reserved.local_addr().unwrap().port());
    let remote = started(port, Command { cwd: Some(folder.path().into()), ..sh(SCRIPT) });
    let requests = AtomicUsize::new(0);
    let script = move |_: &str| match requests.fetch_add(1, Ordering::SeqCst) {
        0 | 1 => Reply::Close(String::new()),
        _ => result(),
    };
    let (mut link, _mock) = tokio::join!(link_to(remote), async {
        eventually(|| pid_file.exists()).await;
        Mock::on(port, None, script)
    });
    let told = ask(&mut link, outgoing(1, &["{}"])).await;
    assert!(told[0].ends_with("without an answer, so it was asked again") && told[1] == "200", "{told:?}");
}

#[tokio::test]
async fn each_failure_to_come_up_has_its_message() {
    let reserved = reserve(0);
    let port = reserved.local_addr().unwrap().port();
    let outcome = prepare(started(port, sh("echo no key >&2; exit 2")), LIMITS).await;
    assert_eq!(
        assert_says(outcome, "exited with status 2 before it answered", "by itself").stderr,
        "no key\n"
    );

    let hasty = Limits { startup_timeout: Duration::from_millis(50), ..LIMITS };
    assert_says(prepare(started(port, sh("sleep 600")), hasty).await, "did not listen", "--startup-timeout");

    let stranger = Mock::new(|_| result());
    assert_says(prepare(started(stranger.port, sh("exit")), LIMITS).await, "already listens", "another port");
    assert!(stranger.requests().is_empty());
}
