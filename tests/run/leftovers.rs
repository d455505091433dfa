//! What a run leaves behind on a server that was already running.

use std::process::Command;

use crate::{
    common::{failures_in_parallel, mcp_conform},
    timed::TimedServer,
};

pub const FAR_URL: &str = "http://mcp.test/mcp";

/// As its own proxy, a server on loopback gets the requests for `FAR_URL`, which is not local.
pub fn through_proxy<'a>(command: &'a mut Command, url: &str) -> &'a mut Command {
    command.env("HTTP_PROXY", url).env("http_proxy", url).env("NO_PROXY", "").env("no_proxy", "")
}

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
