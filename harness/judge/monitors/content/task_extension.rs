//! The tasks extension: who gets a task, and what each of its results holds.

use super::{Place, answer, task_state};
use crate::{
    judge::{Conversation, Message, MessageKind, Sent, Verdicts, monitors::Monitor},
    spec::{Level, Role, json, keys, tasks},
};

checks! {
    EXTENSION_DECLARED = "tasks-ext/extension-declared",
    OLD_CAPABILITY_GONE = "tasks-ext/old-capability-gone",
    ONLY_IF_DECLARED = "tasks-ext/task-only-if-declared",
    CREATE_TYPE = "tasks-ext/create-result-type",
    TYPE_ONLY_ON_CREATE = "tasks-ext/task-type-only-on-create",
    ROUNDS_FIRST = "tasks-ext/input-rounds-before-task",
    GET_TYPE = "tasks-ext/get-result-type",
    HAS_REQUESTS = "tasks-ext/get-has-input-requests",
    HAS_RESULT = "tasks-ext/get-has-result",
    HAS_ERROR = "tasks-ext/get-has-error",
    FAILED_ONLY_FOR_ERRORS = "tasks-ext/failed-only-for-jsonrpc-errors",
    TOOL_ERROR_COMPLETES = "tasks-ext/tool-error-completes",
    UPDATE_TYPE = "tasks-ext/update-result-type",
    UPDATE_EMPTY = "tasks-ext/update-ack-empty",
    CANCEL_TYPE = "tasks-ext/cancel-result-type",
    CANCEL_EMPTY = "tasks-ext/cancel-ack-empty",
    NO_PROGRESS_OR_LOGS = "tasks-ext/no-progress-or-logs",
}

#[derive(Default)]
pub struct TaskExtension;

impl Monitor for TaskExtension {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        if !verdicts.applies(CREATE_TYPE) {
            return;
        }
        let declared = conversation.capabilities(Role::Server);
        if message.kind == MessageKind::Notification {
            judge_notification(message, conversation, verdicts);
        } else if tasks::is_demanded_by(message.value())
            && declared.is_some_and(|it| !tasks::has_extension(it))
        {
            let problem = "asks for the tasks extension, which the server does not declare";
            Place::root(message).at("error").fail(verdicts, EXTENSION_DECLARED, problem);
        }
        if let Some(state) = task_state(message, conversation).filter(|_| message.method() != "tools/call") {
            judge_payload(&state, verdicts);
        }
        let Some((request, value)) = answer(message, conversation) else { return };
        let result = Place::root(message).at("result");
        let kind = result.at("resultType");
        let (type_rule, emptiness_rule) = match request.method() {
            _ if tasks::created(conversation.revision, request.value(), value).is_some() => {
                return judge_creation(&result, request, conversation, verdicts);
            }
            "tasks/get" => (GET_TYPE, None),
            "tasks/update" => (UPDATE_TYPE, Some(UPDATE_EMPTY)),
            "tasks/cancel" => (CANCEL_TYPE, Some(CANCEL_EMPTY)),
            method => {
                if kind.value == "task"
                    || tasks::has_opted_in(request.params(), conversation.revision)
                    || declared.is_some_and(tasks::has_extension)
                {
                    kind.check(
                        verdicts,
                        TYPE_ONLY_ON_CREATE,
                        kind.value != "task",
                        &format!("{method} cannot be a task"),
                    );
                }
                if method == "server/discover" {
                    judge_capabilities(&result.at("capabilities"), verdicts);
                }
                return;
            }
        };
        // A missing type is a fault of every result's shape.
        if kind.value.is_string() {
            kind.check(
                verdicts,
                type_rule,
                kind.value == "complete",
                &format!("expected \"complete\", found {}", kind.shown()),
            );
        }
        if let Some(requirement) = emptiness_rule {
            match result.members().into_iter().find(|(name, _)| !["resultType", "_meta"].contains(name)) {
                Some((_, extra)) => {
                    _ = extra.fail(verdicts, requirement, "the acknowledgement is to be empty")
                }
                None => verdicts.pass(requirement),
            }
        }
    }
}

fn judge_capabilities(capabilities: &Place, verdicts: &mut Verdicts) {
    let has_extension = tasks::has_extension(capabilities.value);
    if capabilities.value.get("tasks").is_some() {
        let violation =
            capabilities.at("tasks").fail(verdicts, OLD_CAPABILITY_GONE, "exists only in 2025-11-25");
        // The rule is the extension's, and so may not bind a server that lacks it.
        violation.at_most(if has_extension { Level::Must } else { Level::Should });
    } else if has_extension {
        verdicts.pass(OLD_CAPABILITY_GONE);
    }
}

fn judge_creation(result: &Place, request: &Sent, conversation: &Conversation, verdicts: &mut Verdicts) {
    let kind = result.at("resultType");
    if kind.value.is_string() {
        let problem = format!("expected \"task\" beside a taskId, found {}", kind.shown());
        kind.check(verdicts, CREATE_TYPE, kind.value == "task", &problem);
    }
    if !tasks::has_opted_in(request.params(), conversation.revision) {
        kind.fail(
            verdicts,
            ONLY_IF_DECLARED,
            "a task was made, though this request did not declare the extension",
        );
    }
    if let Some(declared) = conversation.capabilities(Role::Server) {
        let problem = "a task was made, but server/discover does not declare the extension";
        kind.check(verdicts, EXTENSION_DECLARED, tasks::has_extension(declared), problem);
    }
    if result.value.get("requestState").is_some() {
        result.at("requestState").fail(
            verdicts,
            ROUNDS_FIRST,
            "belongs to a round of input, which is to end before the task begins",
        );
    } else if request.params().get("inputResponses").is_some() {
        verdicts.pass(ROUNDS_FIRST);
    }
}

/// What a status calls for beside the members that every task has.
fn judge_payload(state: &Place, verdicts: &mut Verdicts) {
    let (result, error) = (state.at("result"), state.at("error"));
    let is_tool_error = result.value["isError"] == true;
    match state.value["status"].as_str() {
        Some("input_required") => {
            let requests = state.at("inputRequests");
            requests.check(
                verdicts,
                HAS_REQUESTS,
                !requests.value.is_null(),
                "missing from a task that waits for input",
            );
        }
        Some("completed") => {
            result.check(verdicts, HAS_RESULT, !result.value.is_null(), "missing from a completed task");
            if is_tool_error {
                verdicts.pass(TOOL_ERROR_COMPLETES);
            }
        }
        Some("failed") if is_tool_error => {
            state.at("status").fail(
                verdicts,
                TOOL_ERROR_COMPLETES,
                "a result with isError ends a task as \"completed\"",
            );
        }
        Some("failed") if !result.value.is_null() && error.value.is_null() => {
            state.at("status").fail(
                verdicts,
                FAILED_ONLY_FOR_ERRORS,
                "is \"failed\", though the task has a result and no error",
            );
        }
        Some("failed") => {
            let is_error = json::is_integer(&error.value["code"]) && error.value["message"].is_string();
            error.check(
                verdicts,
                HAS_ERROR,
                is_error,
                "a failed task needs a JSON-RPC error, with a code and a message",
            );
            if is_error {
                verdicts.pass(FAILED_ONLY_FOR_ERRORS);
            }
        }
        _ => {}
    }
}

fn judge_notification(message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
    let method = message.method();
    if method == "notifications/tasks" {
        verdicts.pass(NO_PROGRESS_OR_LOGS);
    }
    if !["notifications/progress", "notifications/message"].contains(&method) {
        return;
    }
    let subscription = &message.params()["_meta"][keys::SUBSCRIPTION_ID];
    let carries_it = |listen: &Sent| {
        listen.has_id(subscription)
            || message.exchange().is_some() && listen.entry.event.exchange() == message.exchange()
    };
    let mut open = conversation.open_requests(Role::Client);
    if let Some(listen) =
        open.find(|open| open.params()["notifications"]["taskIds"].is_array() && carries_it(open))
    {
        let problem = format!("{method} was sent on the subscription to a task");
        verdicts.fail(NO_PROGRESS_OR_LOGS, method, problem).citing(&listen.entry);
    }
}
