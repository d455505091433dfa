//! A step whose call has become a task.

use std::ops::ControlFlow;

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::Visit;
use crate::{
    modes::bench::{
        answers::parse,
        call::Call,
        flow::{
            reply::{Fault, NoReply, Reply},
            script::Line,
        },
        scan,
    },
    peer::client::follower::{Follower, TaskEnd},
    report::bench::ErrorKind,
    spec::tasks,
};

impl Visit {
    /// The outcome of the task that `reply` hands out for `request`, or else `reply` itself. It is polled
    /// as often as the server suggests, as a client would.
    pub(super) async fn follow_task(
        &mut self,
        call: Call,
        line: &Line,
        request: &Value,
        reply: Reply,
    ) -> Result<Reply, NoReply> {
        let prepared = self.lane.prepared.clone();
        let response = parse(&reply.message).unwrap_or_default();
        let Some(task) = tasks::created(prepared.revision, request, &response["result"]) else {
            return Ok(reply);
        };
        let mut follower = Follower::new(task, prepared.revision, &prepared.profile.capabilities, false);
        let cancel = Call { id: self.lane.next_id(), is_sampled: false, ..call };
        self.task_cancellation = Some((cancel, line.about_task(cancel.id, follower.request("tasks/cancel"))));
        let following = timeout(prepared.setup.connector.limits().timeout, self.poll(call, line, follower));
        let timed_out = || Fault::new(ErrorKind::Timeout, "the task did not end within --timeout").into();
        let (end, last) = following.await.unwrap_or_else(|_| Err(timed_out()))?;
        let mut outcome = match end {
            TaskEnd::Outcome(outcome) => outcome,
            TaskEnd::WantsInput => return Err(Fault::new(ErrorKind::InputRequired, last.message).into()),
            TaskEnd::Cancelled => return Err(Fault::new(ErrorKind::IsError, last.message).into()),
            TaskEnd::Lost => {
                return Err(
                    Fault::new(last.outcome.err().unwrap_or(ErrorKind::Malformed), last.message).into()
                );
            }
        };
        self.task_cancellation = None;
        (outcome["jsonrpc"], outcome["id"]) = (json!("2.0"), json!(call.id));
        let message = outcome.to_string().into_bytes();
        Ok(Reply { outcome: scan::classify(&message).outcome_for(call.id), message: message.into() })
    }

    async fn poll(
        &mut self,
        call: Call,
        line: &Line,
        mut follower: Follower,
    ) -> Result<(TaskEnd, Reply), NoReply> {
        let prepared = self.lane.prepared.clone();
        let answers = prepared.gives_input().then_some(&prepared.answers);
        let mut poll = follower.request("tasks/get");
        loop {
            sleep(poll.after).await;
            let call = Call { id: self.lane.next_id(), ..call };
            let reply = self.exchange(call, &line.about_task(call.id, poll)).await?;
            match follower.next(&parse(&reply.message).unwrap_or_default(), answers) {
                ControlFlow::Continue(next) => poll = next,
                ControlFlow::Break(end) => return Ok((end, reply)),
            }
        }
    }
}
