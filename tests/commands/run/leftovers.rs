//! What a run leaves behind on a server that was already running.

use crate::{
    common::{FAR_URL, failures_in_parallel, mcp_conform, through_proxy},
    timed::TimedServer,
};

#[test]
fn sessions_are_closed_and_a_log_level_is_set_only_locally_or_on_request() {
    let trials =
        vec![(true, "logging/*", true), (false, "logging/*", false), (false, "logging/set-level", true)];
    let failures = failures_in_parallel(trials, |(is_local, cases, sets_level)| {
        let server = TimedServer::start("http");
        let mut command = mcp_conform();
        command
            .args("run --call-tools all --case tools/call --case lifecycle/* --case".split(' '))
            .arg(cases);
        through_proxy(&mut command, &server.url);
        command.args(["--url", if is_local { &server.url } else { FAR_URL }]).output().unwrap();
        let traces = server.stop();
        (traces.sessions_opened < 2 || !traces.sessions_left.is_empty() || traces.has_level_set != sets_level)
            .then(|| format!("{is_local} {cases}: {traces:?}"))
    });
    assert!(failures.is_empty(), "{failures:#?}");
}
