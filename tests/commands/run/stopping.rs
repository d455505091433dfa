//! A server gets time to save, and nothing that we started outlives us, however we end.

use std::{
    fs,
    net::TcpListener,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use mcp_conform::Run;

use crate::common::{BINARY, failures_in_parallel, mcp_conform, send_signal};

/// It ignores its input, and writes its own id and its child's to the file `$0/ids`.
const LINGERING: &str = r#"sleep 600 & echo $$ $! >> "$0/ids"; wait"#;

fn eventually(holds: impl Fn() -> bool) -> bool {
    (0..3_000).any(|_| {
        thread::sleep(Duration::from_millis(20));
        holds()
    })
}

fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap_or_default()
}

fn all_have_ended(folder: &Path) -> bool {
    read(folder, "ids").split_whitespace().all(|id| {
        let state = Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
        state.is_empty() || state.contains(&b'Z')
    })
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn copies_save_in_turn_and_to_the_end_also_on_ctrl_c() {
    let script = r#""$0" serve; echo save >> log; echo saving >&2; sleep 0.6; echo saved >> log"#;
    let failures = failures_in_parallel(vec!["run", "fuzz", "bench", "interrupted"], |mode| {
        let folder = tempfile::tempdir().unwrap();
        let mut command = mcp_conform();
        command.args(match mode {
            "run" => &["run", "--case=lifecycle/end-of-input"][..],
            "fuzz" => &["fuzz", "--runs=1", "--seed=1"],
            "bench" => &["bench", "--sessions=2", "--warmup=0", "--duration=100ms"],
            _ => &["run"],
        });
        command.args(["--revision=2025-11-25", "--call-tools=none", "--", "sh", "-c", script, BINARY]);
        let mut process = command.current_dir(&folder).stdout(Stdio::null()).spawn().unwrap();
        if mode == "interrupted" {
            assert!(eventually(|| !read(folder.path(), "log").is_empty()));
            send_signal(&process, "INT");
        }
        process.wait().unwrap();
        let log = read(folder.path(), "log");
        (log.is_empty() || !log.replace("save\nsaved\n", "").is_empty()).then(|| format!("{mode}: {log:?}"))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn servers_drivers_and_their_children_end_when_we_are_killed() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let url = format!("--url=http://127.0.0.1:{port}/mcp");
    let trials = vec![
        (vec!["run"], "KILL"),
        (vec!["run"], "QUIT"),
        (vec!["run"], "HUP"),
        (vec!["bench", &url], "KILL"),
        (vec!["client"], "KILL"),
        (vec!["record", "--out=.", &url], "KILL"),
        (vec!["record", "--out=."], "KILL"),
    ];
    let failures = failures_in_parallel(trials, |(mode, name)| {
        let folder = tempfile::tempdir().unwrap();
        // macOS has no `setsid` command.
        let escape = if cfg!(target_os = "linux") { "setsid sleep 600 & echo $! >> ids;" } else { "" };
        let mut command = mcp_conform();
        command.args(&mode).args(["--", "sh", "-c", &format!("{escape} {LINGERING}")]).arg(folder.path());
        let mut process = command.current_dir(&folder).stdout(Stdio::null()).spawn().unwrap();
        assert!(eventually(|| read(folder.path(), "ids").contains(' ')), "{mode:?}");
        send_signal(&process, name);
        process.wait().unwrap();
        (!eventually(|| all_have_ended(folder.path()))).then(|| format!("{mode:?} {name}"))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn the_library_stops_its_servers_when_its_future_and_its_runtime_are_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.spawn(Run::command("sh", ["-c", LINGERING, folder.path().to_str().unwrap()]).execute());
    assert!(eventually(|| read(folder.path(), "ids").contains(' ')));
    drop(runtime);
    assert!(eventually(|| all_have_ended(folder.path())));
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn the_library_leaves_no_descendant_when_it_returns() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"setsid sleep 600 & echo $! >> "$0/ids"; exec "$1" serve"#;
    let run = Run::command("sh", ["-c", script, folder.path().to_str().unwrap(), BINARY]);
    assert!(run.case("lifecycle/ping").execute().await.unwrap().passed());
    assert!(!read(folder.path(), "ids").is_empty() && all_have_ended(folder.path()));
}
