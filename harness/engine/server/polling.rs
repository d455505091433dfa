//! A request that is repeated until its response matches.

use std::time::Duration;

use tokio::time::Instant;

use super::{ServerEndpoint, sending};
use crate::{
    case::step::{Sending, Step, Until},
    engine::{
        LONG_WAIT_TIMEOUTS, Stop,
        player::{self, Endpoint, Problem},
    },
    spec::tasks,
};

const USUAL_PAUSE: Duration = Duration::from_millis(200);

pub(super) async fn poll(
    server: &mut ServerEndpoint<'_, '_>,
    step: &Step,
    sending: &Sending,
    until: &Until,
) -> Result<(), Stop> {
    let pattern = player::compile(server, &until.pattern)?;
    let limit = until.within.unwrap_or(server.context.peer.limits().timeout * LONG_WAIT_TIMEOUTS);
    let deadline = Instant::now() + limit;
    loop {
        sending::send(server, step, sending).await?;
        let handle = server.handle(None)?;
        let reply = server.context.reply(&handle).await?;
        let Some(mismatch) = pattern.mismatch(Some(reply.value())) else {
            return server.judge(&step.proves, None);
        };
        let has_ended =
            handle.message()["method"] == "tasks/get" && tasks::has_ended(&reply.value()["result"]);
        let left = deadline.saturating_duration_since(Instant::now());
        if has_ended || left.is_zero() {
            let when = if has_ended {
                "the task has ended".to_owned()
            } else {
                format!("after {}", humantime::format_duration(limit))
            };
            let problem = Problem { text: format!("{when}: {}", mismatch.describe()), member: mismatch.path };
            player::fail(server, &step.proves, problem, &reply.entries)?;
            return Err(Stop::Failed);
        }
        server.handles.pop();
        server.context.linger(until.every.unwrap_or(USUAL_PAUSE).min(left)).await;
    }
}
