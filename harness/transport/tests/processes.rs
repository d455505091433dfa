use std::{fs, os::unix::fs::PermissionsExt, path::Path, sync::Arc};

use tokio::io::AsyncWriteExt;

use super::*;

/// Prints the id of a grandchild that holds the pipes and ignores TERM.
const STUBBORN: &str = "trap '' TERM; sleep 600 & echo $!";

async fn start(command: Command) -> Result<Link, ConnectError> {
    Connector::reach(Endpoint::Stdio(command), LIMITS).await?.connect().await
}

async fn run(script: &str) -> Link {
    start(sh(script)).await.unwrap()
}

async fn line(link: &mut Link) -> String {
    let Incoming::Frame { bytes, .. } = next(link).await else { panic!("expected a line") };
    String::from_utf8(bytes.into()).unwrap()
}

#[tokio::test]
async fn chunks_arrive_and_the_end_of_input_ends_the_server() {
    let mut link = run("cat; echo bye >&2; exit 3").await;
    link.send(outgoing(0, &["a", "b\r\nc"]));
    assert_eq!(next(&mut link).await, frame(None, "ab"));
    eventually(|| link.unterminated() == "c").await;
    assert!(!link.exits_within(Duration::ZERO).await);
    link.close_input().await;
    assert_eq!(story(&mut link).await, ["c", "the server exited with status 3"]);
    assert_eq!(next_close(&mut link).await, "the server exited with status 3");
    assert_eq!(link.stderr(), "bye\n");
    assert!(link.exits_within(PATIENCE).await);
}

#[tokio::test]
async fn other_ends_are_named() {
    assert_eq!(story(&mut run("kill -USR1 $$").await).await, ["the server was killed by signal SIGUSR1"]);
    assert_eq!(story(&mut run("exec >&-; sleep 600").await).await, ["the server closed its stdout"]);
    assert_eq!(story(&mut run("cat /dev/zero").await).await[0], "oversize");
}

#[tokio::test]
async fn only_the_end_of_stderr_is_kept() {
    let mut link = run("head -c 300000 /dev/zero >&2; printf end >&2").await;
    story(&mut link).await;
    assert_eq!(link.stderr().len(), 64 << 10);
    assert!(link.stderr().ends_with("end"));
}

#[tokio::test]
async fn a_flood_is_held_back_and_none_of_it_is_lost() {
    let mut link = run("yes $(printf %0999d 0) | head -n 4000").await;
    assert!(!link.exits_within(Duration::from_millis(300)).await);
    assert_eq!(story(&mut link).await.len(), 4001);
}

#[tokio::test]
async fn a_grandchild_neither_survives_its_leader_nor_holds_the_link_open() {
    let told = story(&mut run(STUBBORN).await).await;
    assert_eq!(told[1], "the server exited with status 0");
    eventually(|| has_ended(&told[0])).await;
}

#[tokio::test]
async fn shutting_down_or_dropping_ends_a_group_that_does_not_read() {
    tokio::join!(ends_unread(true), ends_unread(false));

    async fn ends_unread(shuts_down: bool) {
        let mut link = run("sleep 600 & echo $!; wait").await;
        link.send(outgoing(0, &[&"x".repeat(1 << 20)]));
        let pid = line(&mut link).await;
        assert!(!has_ended(&pid));
        if shuts_down {
            link.shut_down().await
        } else {
            drop(link)
        }
        eventually(|| has_ended(&pid)).await;
    }
}

fn write_script(path: &Path, text: &str, mode: u32) {
    // Written by a child: a file that we held open could leak into another test's fork, and be "busy".
    let mut writer = std::process::Command::new("sh");
    assert!(writer.args(["-c", r#"printf %s "$0" > "$1""#, text]).arg(path).status().unwrap().success());
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

#[tokio::test]
async fn a_relative_program_is_found_in_its_working_directory() {
    let folder = tempfile::tempdir().unwrap();
    write_script(&folder.path().join("server"), "#!/bin/sh\necho $GREETING *", 0o755);
    let env = vec![("GREETING".into(), "hello".into())];
    let command = Command { program: "./server".into(), args: vec![], env, cwd: Some(folder.path().into()) };
    assert_eq!(line(&mut start(command).await.unwrap()).await, "hello server");
}

#[tokio::test]
async fn each_failure_to_start_names_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    write_script(&folder.path().join("plain"), "#!/bin/sh\n", 0o644);
    write_script(&folder.path().join("crlf"), "#!/bin/sh\r\n", 0o755);
    write_script(&folder.path().join("orphan"), "#!/no/such/python -u\n", 0o755);
    for (program, cwd, message, next_step) in [
        ("nothing", ".", "`nothing`: command not found in PATH (/no/bin)", "install"),
        ("node server.js", ".", "command not found", "`-- node server.js`"),
        ("crlf", ".", "command not found", "`./crlf`"),
        ("./nothing", ".", "there is no file at /", "build"),
        ("./Cargo.toml", ".", "there is no file at /", "looked for in --cwd"),
        ("./plain", ".", "not executable", "chmod +x"),
        ("./", ".", "it is a directory", "not its folder"),
        ("./crlf", ".", "CRLF", "LF line endings"),
        ("./orphan", ".", "interpreter `/no/such/python`", "`#!` line"),
        ("/bin/sh", "gone", "gone` does not exist", "--cwd"),
        ("/bin/sh", "plain", "is not a directory", "--cwd"),
    ] {
        let env = vec![("PATH".into(), "/no/bin".into())];
        let command =
            Command { program: program.into(), args: vec![], env, cwd: Some(folder.path().join(cwd)) };
        assert_says(start(command).await, message, next_step);
    }
}

#[tokio::test]
async fn a_stream_in_memory_is_framed_like_stdio() {
    let echo: StreamFactory = Arc::new(|| {
        let (ours, theirs) = tokio::io::duplex(4);
        tokio::spawn(async move {
            let (mut input, mut output) = tokio::io::split(theirs);
            tokio::io::copy(&mut input, &mut output).await?;
            output.shutdown().await
        });
        let (reader, writer) = tokio::io::split(ours);
        (Box::new(reader), Box::new(writer))
    });
    let connector = Connector::reach(Endpoint::Stream(echo), LIMITS).await.unwrap();
    let mut link = connector.connect().await.unwrap();
    link.send(outgoing(0, &["one\ntwo\n"]));
    assert!(!link.exits_within(Duration::ZERO).await);
    link.close_input().await;
    assert!(link.exits_within(PATIENCE).await);
    assert_eq!(story(&mut link).await, ["one", "two", "the server closed its stream"]);
}
