//! Following a task within a case.

use std::time::Duration;

use serde_json::Value;

use super::CaseContext;
use crate::{
    case::Skip,
    engine::Stop,
    peer::client::{Ending, Followed, Reply, follower::TaskEnd},
};

impl CaseContext<'_> {
    /// The outcome of the task that `reply` hands out, or else `reply` itself.
    pub async fn follow_task(&mut self, reply: Reply) -> Result<Reply, Stop> {
        let Some((end, last)) = self.follow_until_stopped(&reply, true).await? else { return Ok(reply) };
        let reason = match end {
            TaskEnd::Outcome(_) => {
                self.await_stderr_of_failure(&last).await;
                return Ok(last);
            }
            TaskEnd::Cancelled => "the server cancelled the task by itself".to_owned(),
            TaskEnd::WantsInput => "the task waits for input that could not be given".to_owned(),
            TaskEnd::Lost if last.result().is_some() => {
                "the task ended with no outcome that could be read".to_owned()
            }
            TaskEnd::Lost => format!("the task could not be followed: tasks/get got {}", last.summary()),
        };
        Err(Skip::untested(reason).into())
    }

    /// Where the task that `creation` hands out has stopped, with the last reply about it.
    pub async fn follow_until_stopped(
        &mut self,
        creation: &Reply,
        gives_input: bool,
    ) -> Result<Option<(TaskEnd, Reply)>, Stop> {
        let limit = self.time_for_task(creation);
        let Some(Followed { end, last_request, reply }) =
            self.peer.follow_task(creation, gives_input, limit).await
        else {
            return Ok(None);
        };
        if let Some(end) = end {
            return Ok(Some((end, reply)));
        }
        let was_blocking =
            reply.ending == Ending::TimedOut && last_request.message()["method"] == "tasks/result";
        if !was_blocking {
            self.reply(&last_request).await?;
        }
        Err(self.give_up_on_task(creation))
    }

    /// A task may take as long as a tool's call.
    pub fn time_for_task(&self, creation: &Reply) -> Duration {
        self.timeouts.long_wait(call_of(creation)).unwrap_or(self.timeouts.timeout())
    }

    /// It is cancelled as the case ends.
    pub fn give_up_on_task(&mut self, creation: &Reply) -> Stop {
        let limit = self.time_for_task(creation);
        self.timeouts.note_timeout(call_of(creation), limit, false);
        let limit = humantime::format_duration(limit);
        Skip::untested(format!("the task had not ended after {limit}; --timeout waits longer")).into()
    }
}

fn call_of(creation: &Reply) -> &Value {
    creation
        .responses
        .first()
        .and_then(|response| response.request())
        .map_or(&Value::Null, |call| call.value())
}
