//! Monitors of what messages say, as opposed to how they are framed and paired.

pub mod apps;
pub mod definitions;
pub mod elicitation;
pub mod error_codes;
pub mod listings;
pub mod logging;
pub mod meta;
pub mod results;
pub mod sampling;
pub mod shape;
pub mod skills;
pub mod subscriptions;
#[cfg(test)]
mod table;
pub mod task_extension;
pub mod task_ids;
pub mod task_inputs;
pub mod task_messages;
pub mod task_states;
pub mod tool_results;

use serde_json::Value;

use crate::{
    judge::{Conversation, Form, Message, MessageKind, Sent, Verdicts, stable_path},
    spec::{RequirementId, Revision, Role, handshake, keys, shapes, tasks},
};

/// Each list's method, the member that holds its items, and the member that identifies an item.
const LISTS: [(&str, &str, &str); 4] = [
    ("tools/list", "tools", "name"),
    ("prompts/list", "prompts", "name"),
    ("resources/list", "resources", "uri"),
    ("resources/templates/list", "resourceTemplates", "uriTemplate"),
];

/// Whether the answer to `request` is bound by the conversation's revision. It is not when the
/// request is malformed or names another version: a dual-era server answers in the era it was asked in.
fn is_binding(request: &Sent, conversation: &Conversation) -> bool {
    let version = &request.meta()[keys::PROTOCOL_VERSION];
    let revision = conversation.revision;
    request.form == Form::Request
        && if revision.is_modern() {
            version == revision.as_str()
        } else {
            *version != Revision::NEWEST.as_str()
        }
}

/// The request that `message` answers, if the revision's rules on content apply to the answer.
fn binding_request<'a>(message: &'a Message, conversation: &Conversation) -> Option<&'a Sent> {
    let request = message.request().filter(|request| is_binding(request, conversation))?;
    // A legacy server may answer the era probe with anything.
    let result = &message.value()["result"];
    let is_modern_answer =
        conversation.capabilities(Role::Server).is_some() || handshake::is_modern_result(result);
    (request.method() != "server/discover" || is_modern_answer).then_some(request)
}

/// The request and its result object, if that is judged by the revision's rules.
fn answer<'a>(message: &'a Message, conversation: &Conversation) -> Option<(&'a Sent, &'a Value)> {
    let result = message.result().filter(|result| result.is_object())?;
    Some((binding_request(message, conversation)?, result))
}

/// The task object that `message` shows, if the revision has tasks.
fn task_state<'a>(message: &'a Message, conversation: &Conversation) -> Option<Place<'a>> {
    let (root, is_modern) = (Place::root(message), conversation.revision.is_modern());
    if !is_modern && conversation.revision != tasks::CORE_REVISION {
        return None;
    }
    if message.kind == MessageKind::Notification {
        let method = if is_modern { "notifications/tasks" } else { "notifications/tasks/status" };
        return (message.method() == method).then(|| root.at("params"));
    }
    let (request, result) = answer(message, conversation)?;
    let is_created = tasks::created(conversation.revision, request.value(), result).is_some();
    match request.method() {
        _ if is_created && !is_modern => Some(root.at("result").at("task")),
        "tasks/cancel" if !is_modern => Some(root.at("result")),
        method => (is_created || method == "tasks/get").then(|| root.at("result")),
    }
}

/// A tool's call and its final result, which comes in the response or by way of a task.
fn tool_result<'a>(message: &'a Message, conversation: &Conversation) -> Option<(&'a Sent, Place<'a>)> {
    let result = Place::root(message).at("result");
    let (call, result) = match task_state(message, conversation) {
        Some(state) if state.value["status"] == "completed" => {
            (&*message.task.as_ref()?.call, state.at("result"))
        }
        Some(_) => return None,
        None if message.method() == "tasks/result" => (&*message.task.as_ref()?.call, result),
        None => (answer(message, conversation)?.0, result),
    };
    let is_final = result.value.is_object() && shapes::result_type(result.value) == "complete";
    (call.method() == "tools/call" && is_final && !lacks_task(message, conversation))
        .then_some((call, result))
}

/// Whether `message` is a result without the task that was rightly asked for. That is its one fault.
fn lacks_task(message: &Message, conversation: &Conversation) -> bool {
    let Some((request, result)) = answer(message, conversation) else { return false };
    let Some(declared) = conversation.capabilities(message.from) else { return false };
    let is_offered = match request.method() {
        "tools/call" => conversation
            .tool(request.subject())
            .is_some_and(|tool| tasks::is_possible(conversation.revision, declared, tool)),
        method => tasks::is_offered(declared, method),
    };
    conversation.revision == tasks::CORE_REVISION
        && is_offered
        && tasks::has_opted_in(request.params(), conversation.revision)
        && !result["task"].is_object()
        && result["isError"] != true
}

fn is_call(message: &Message) -> bool {
    matches!(message.kind, MessageKind::Request | MessageKind::Notification)
}

/// Whether the server is known to be in the modern era; a dual-era one is in none until it has answered.
#[derive(Default)]
struct EraWatch {
    has_answered: bool,
}

impl EraWatch {
    fn is_modern(&mut self, message: &Message, conversation: &Conversation) -> bool {
        let is_typed = |(_, result): (_, &Value)| result.get("resultType").is_some();
        self.has_answered |= answer(message, conversation).is_some_and(is_typed)
            || message.method() == "notifications/subscriptions/acknowledged";
        let is_asked_in_era =
            || conversation.open_requests(Role::Client).all(|open| is_binding(open, conversation));
        conversation.revision.is_modern() && self.has_answered && is_asked_in_era()
    }
}

fn items(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
    list.as_array().into_iter().flatten().enumerate()
}

/// The listed item that `path` leads into, or else what the message as a whole is about.
fn subject_at<'a>(message: &'a Message, path: &[String]) -> &'a str {
    let item = || {
        let [_, member, index, ..] = path else { return None };
        let (.., key) = LISTS.iter().find(|list| (list.0, list.1) == (message.method(), member))?;
        message.result()?[member][index.parse::<usize>().ok()?][key].as_str().filter(|name| !name.is_empty())
    };
    item().unwrap_or_else(|| message.subject())
}

/// The URI of the skill whose entry `path` leads into, and the rest of the path.
fn skill_at<'a, 'p>(message: &'a Message, path: &'p [String]) -> Option<(&'a str, &'p [String])> {
    let result = message.result()?;
    let (entry, rest) = match (message.method(), path) {
        ("skills/list", [_, list, index, rest @ ..]) => (&result[list][index.parse::<usize>().ok()?], rest),
        ("skills/get", [_, member, rest @ ..]) => (&result[member], rest),
        _ => return None,
    };
    Some((entry["uri"].as_str()?, rest))
}

/// A member of a message, on which verdicts are given.
#[derive(Clone)]
struct Place<'a> {
    message: &'a Message,
    path: Vec<String>,
    value: &'a Value,
    is_general: bool,
}

impl<'a> Place<'a> {
    fn root(message: &'a Message) -> Self {
        Self { message, path: Vec::new(), value: message.value(), is_general: false }
    }

    /// The member or item named `step`; its value is null if there is none.
    fn at(&self, step: impl ToString) -> Self {
        let step = step.to_string();
        let item = step.parse::<usize>().ok().and_then(|index| self.value.get(index));
        let value = item.unwrap_or(&self.value[&step]);
        Self { path: [&self.path[..], &[step]].concat(), value, ..*self }
    }

    fn down(&self, steps: &[String]) -> Self {
        steps.iter().fold(self.clone(), |place, step| place.at(step))
    }

    fn items(&self) -> Vec<Self> {
        items(self.value).map(|(index, _)| self.at(index)).collect()
    }

    fn members(&self) -> Vec<(&'a str, Self)> {
        let names = self.value.as_object().into_iter().flat_map(|members| members.keys());
        names.map(|name| (name.as_str(), self.at(name))).collect()
    }

    /// Faults here have one cause, however many methods or items show them.
    fn general(self) -> Self {
        Self { is_general: true, ..self }
    }

    fn fail<'v>(
        &self,
        verdicts: &'v mut Verdicts,
        requirement: RequirementId,
        problem: &str,
    ) -> &'v mut crate::judge::Violation {
        let sentence = format!("{}: {problem}", shapes::path_text(&self.path));
        let skill = skill_at(self.message, &self.path);
        let subject = skill.map_or_else(|| subject_at(self.message, &self.path), |(uri, _)| uri);
        let violation = verdicts.fail(requirement, subject, sentence);
        if let Some((_, member)) = skill {
            // Two methods give the same entry, and a fault in it is one.
            violation.with_detail(stable_path(member));
        }
        violation.is_general |= self.is_general;
        violation.in_member(&self.path)
    }

    /// Passes if the rule `holds`, and fails with `problem` otherwise.
    fn check(&self, verdicts: &mut Verdicts, requirement: RequirementId, holds: bool, problem: &str) {
        if holds {
            verdicts.pass(requirement);
        } else {
            self.fail(verdicts, requirement, problem);
        }
    }

    fn shown(&self) -> String {
        shapes::show(self.value)
    }
}

/// What a server asks of the client: a legacy request, or an entry of `inputRequests`.
struct Ask<'a> {
    place: Place<'a>,
    method: &'a str,
    client_capabilities: &'a Value,
}

fn asks<'a>(message: &'a Message, conversation: &'a Conversation) -> Vec<Ask<'a>> {
    let ask = |place: Place<'a>, client_capabilities| Ask {
        method: place.value["method"].as_str().unwrap_or_default(),
        place,
        client_capabilities,
    };
    if message.from == Role::Client {
        return Vec::new();
    }
    if !conversation.revision.is_modern() {
        let declared = conversation.capabilities(Role::Client).unwrap_or(&Value::Null);
        return (message.kind == MessageKind::Request)
            .then(|| ask(Place::root(message), declared))
            .into_iter()
            .collect();
    }
    let (request, holder) =
        match (answer(message, conversation), task_state(message, conversation).zip(message.task.as_ref())) {
            (_, Some((state, task))) => (&*task.call, state),
            (Some((request, result)), None)
                if shapes::result_type(result) == "input_required" && request.method() != "tasks/get" =>
            {
                (request, Place::root(message).at("result"))
            }
            _ => return Vec::new(),
        };
    let entries = holder.at("inputRequests").members();
    entries.into_iter().map(|(_, entry)| ask(entry, conversation.client_capabilities_for(request))).collect()
}
