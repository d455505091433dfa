//! Following a task to its end, and leaving none running.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::Value;
use tokio::time::Instant;

use super::{
    Ending, Peer, Profile, Reply, SentHandle, Setup,
    follower::{Follower, TaskEnd, task_params},
};
use crate::{
    os,
    spec::{Role, Transport, tasks},
};

const CANCEL_WAIT: Duration = Duration::from_secs(2);

/// How far a task was followed.
pub struct Followed {
    /// `None` if the time ran out, or the last request got no response.
    pub end: Option<TaskEnd>,
    pub last_request: SentHandle,
    /// The last reply, after the call's own. Where the task has an outcome, it reads as that.
    pub reply: Reply,
}

/// The running tasks of peers that were dropped, as on Ctrl-C.
#[derive(Default)]
pub struct AbandonedTasks(Mutex<Vec<Abandoned>>);

struct Abandoned {
    profile: Profile,
    session: Option<String>,
    agreed_version: Option<String>,
    ids: Vec<Value>,
}

impl Peer {
    /// Makes the params of a call ask for a task or, in the modern era, allow one.
    pub fn opt_in_to_task(&self, params: &mut Value) {
        tasks::opt_in(params, self.revision(), &self.profile.capabilities);
    }

    pub fn task_params(&self, id: &Value) -> Value {
        task_params(id, self.revision(), &self.profile.capabilities)
    }

    /// Polls the task that `creation` hands out for at most `limit`. `None` if it hands out none.
    pub async fn follow_task(
        &mut self,
        creation: &Reply,
        gives_input: bool,
        limit: Duration,
    ) -> Option<Followed> {
        let state = creation.new_task()?;
        let is_eager = self.setup.connector.is_local();
        let mut follower = Follower::new(state, self.revision(), &self.profile.capabilities, is_eager);
        let (deadline, mut poll) = (Instant::now() + limit, follower.request("tasks/get"));
        loop {
            self.wait_until(deadline.min(Instant::now() + poll.after), |_| false).await;
            let left = deadline.saturating_duration_since(Instant::now());
            let wait = if poll.method == "tasks/result" { left } else { Duration::ZERO };
            let request = self.request(poll.method, poll.params);
            let last_request = self.send_harmless(&request);
            let reply = self.reply(&last_request, wait.max(self.limits().timeout)).await;
            let end = match follower.next(reply.value(), gives_input.then_some(&self.answers)) {
                _ if reply.ending != Ending::Answered => None,
                ControlFlow::Break(end) => Some(end),
                ControlFlow::Continue(next) if !left.is_zero() => {
                    poll = next;
                    continue;
                }
                ControlFlow::Continue(_) => None,
            };
            let outcome =
                if let Some(TaskEnd::Outcome(outcome)) = &end { Some(outcome.clone()) } else { None };
            return Some(Followed { end, last_request, reply: Reply { outcome, ..reply.after(creation) } });
        }
    }

    /// Cancels each task that may still be running. One that cannot be cancelled is waited for.
    pub async fn end_tasks(&mut self) {
        for id in self.open_task_ids() {
            let declared = self.conversation().capabilities(Role::Server);
            let can_cancel =
                self.revision().is_modern() || declared.is_none_or(|it| !it["tasks"]["cancel"].is_null());
            let timeout = self.limits().timeout;
            let (method, wait) = if can_cancel {
                ("tasks/cancel", timeout.min(CANCEL_WAIT))
            } else {
                ("tasks/result", timeout)
            };
            self.ended_tasks.push(id.clone());
            if self.closed.is_some()
                || self.ask(method, self.task_params(&id), wait).await.ending != Ending::Answered
            {
                return;
            }
        }
    }

    fn open_task_ids(&self) -> Vec<Value> {
        let ids = self.conversation().open_tasks(Role::Server).map(|task| &task.id);
        ids.filter(|id| !self.ended_tasks.contains(id)).cloned().collect()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let ids = self.open_task_ids();
        // Otherwise a further connection has no way to reach them.
        let is_reachable = self.transport() == Transport::Http || self.revision().is_modern();
        if !is_reachable || self.setup.connector.url().is_none() {
            // Nothing can wait for the answers here.
            for id in ids {
                let request = self.request("tasks/cancel", self.task_params(&id));
                self.send_harmless(&request);
            }
        } else if !ids.is_empty() {
            let (session, agreed_version) = (self.session.take(), self.agreed_version.take());
            let abandoned = Abandoned { profile: self.profile.clone(), session, agreed_version, ids };
            os::lock(&self.setup.abandoned_tasks.0).push(abandoned);
        }
    }
}

impl Setup {
    pub async fn cancel_abandoned_tasks(self: &Arc<Self>) {
        let all = std::mem::take(&mut *os::lock(&self.abandoned_tasks.0));
        let cancelling = async {
            for Abandoned { profile, session, agreed_version, ids } in all {
                let Ok(mut peer) = Peer::connect(self.clone(), profile).await else { return };
                (peer.session, peer.agreed_version) = (session, agreed_version);
                for id in ids {
                    peer.ask("tasks/cancel", peer.task_params(&id), CANCEL_WAIT).await;
                }
            }
        };
        _ = tokio::time::timeout(CANCEL_WAIT, cancelling).await;
    }
}
