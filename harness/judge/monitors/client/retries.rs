//! How a client repeats a request that was answered with `input_required`.

use std::{collections::VecDeque, sync::Arc};

use serde_json::Value;

use super::{Monitor, answers::Answer, is_clients};
use crate::{
    judge::{Conversation, Entry, Message, MessageKind, Sent, Verdicts},
    spec::{
        Level, Role, Transport, keys,
        shapes::{self, show},
    },
};

checks! {
    HAS_RESPONSES = "mrtr/retry-has-responses",
    STATE_ECHOED = "mrtr/state-echoed-exactly",
    NO_STATE_INVENTED = "mrtr/no-state-invented",
    NEW_ID = "mrtr/retry-has-new-id",
    STAYS = "mrtr/state-stays-with-its-request",
}

const MAX_ASKINGS: usize = 64;

/// An `input_required` result. It is kept after its retry, which may have to be sent again.
struct Asking {
    request: Arc<Sent>,
    response: Entry,
    state: Value,
    input_requests: Value,
}

impl Asking {
    fn is_about(&self, retry: &Message) -> bool {
        self.request.method() == retry.method()
            && ["name", "uri"].iter().all(|member| self.request.params()[member] == retry.params()[member])
    }
}

#[derive(Default)]
pub struct Retries {
    askings: VecDeque<Asking>,
}

impl Monitor for Retries {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if !conversation.revision.is_modern() {
            return;
        }
        // `tasks/update` has `inputResponses` too, and is no retry.
        if is_clients(message, MessageKind::Request) && message.method() != "tasks/update" {
            self.judge_request(message, conversation.transport, verdicts);
        } else if let (Role::Server, Some(request), Some(result)) =
            (message.from, message.request(), message.result())
            && shapes::result_type(result) == "input_required"
        {
            if self.askings.len() == MAX_ASKINGS {
                self.askings.pop_front();
            }
            self.askings.push_back(Asking {
                request: request.clone(),
                response: message.entry.truncated(),
                state: result["requestState"].clone(),
                input_requests: result["inputRequests"].clone(),
            });
        }
    }
}

impl Retries {
    fn judge_request(&self, message: &Message, transport: Transport, verdicts: &mut Verdicts) {
        let params = message.params();
        let (state, subject) = (&params["requestState"], params["name"].as_str().unwrap_or(message.method()));
        let has_responses = params["inputResponses"].as_object().is_some_and(|given| !given.is_empty());
        let related = || self.askings.iter().rev().filter(|asking| asking.is_about(message));
        // Without either member it is a new request, which a client may always make.
        if state.is_null() && !has_responses {
            if !self.askings.is_empty() && related().next().is_none() {
                verdicts.pass(STAYS);
            }
            return;
        }
        let has_state = |asking: &&Asking| asking.state == *state;
        let own = related().find(has_state);
        let foreign = self.askings.iter().rfind(|asking| has_state(asking) && !state.is_null());
        if own.is_none() && self.askings.len() == MAX_ASKINGS {
            // The result that it retries may be one that there was no room for.
            return;
        }
        match (own, foreign, related().next()) {
            (Some(asking), ..) | (None, None, Some(asking)) => {
                judge_retry(message, asking, subject, verdicts)
            }
            (None, None, None) if !state.is_null() => {
                let problem = "the request has a `requestState` that the server never gave";
                let violation = verdicts.fail(NO_STATE_INVENTED, subject, problem);
                violation.in_member(["params", "requestState"]).general();
                // An earlier process of the server may have given it.
                if transport == Transport::Stdio && self.askings.is_empty() {
                    violation.at_most(Level::Should);
                }
            }
            (None, owner, _) => {
                let member = if state.is_null() { "inputResponses" } else { "requestState" };
                let problem = format!("the request has `{member}` that it was not asked for");
                let violation =
                    verdicts.fail(STAYS, subject, problem).in_member(["params", member]).general();
                owner.or(self.askings.back()).map(|owner| violation.citing(&owner.response));
            }
        }
    }
}

fn judge_retry(retry: &Message, asking: &Asking, subject: &str, verdicts: &mut Verdicts) {
    let params = retry.params();
    let mut check = |requirement, member: &[&str], problem: Option<String>| {
        if let Some(violation) = verdicts.check(requirement, subject, problem) {
            violation.in_member(member).citing(&asking.request.entry).citing(&asking.response).general();
        }
    };
    let id = &retry.value()["id"];
    let is_reused = asking.request.has_id(id);
    check(NEW_ID, &["id"], is_reused.then(|| format!("the retry has the id {} again", show(id))));

    let (given, echoed) = (&asking.state, &params["requestState"]);
    let (requirement, problem) = if given.is_null() {
        (NO_STATE_INVENTED, "the retry has a `requestState`, and the result had none")
    } else if echoed.is_null() {
        (STATE_ECHOED, "the retry has no `requestState`")
    } else {
        (STATE_ECHOED, "`requestState` differs from the one in the result")
    };
    check(requirement, &["params", "requestState"], (given != echoed).then(|| problem.to_owned()));

    let Some(requests) = asking.input_requests.as_object().filter(|asked| !asked.is_empty()) else {
        return;
    };
    let missing = requests.keys().find(|key| params["inputResponses"].get(key).is_none());
    let problem = missing.map(|key| format!("`inputResponses` has nothing under {}", shapes::quote(key)));
    check(HAS_RESPONSES, &["params", "inputResponses"], problem);
    for (key, asked) in requests {
        let Some(result) = params["inputResponses"].get(key) else { continue };
        let path = ["params", "inputResponses", key].map(str::to_owned).into();
        let declared = &params["_meta"][keys::CLIENT_CAPABILITIES];
        Answer { asked, declared, path, cited: &asking.response }.judge(result, verdicts);
    }
}
