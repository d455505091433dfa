//! What the messages about a task carry, whichever side sends them. Most of it is asked only by 2025-11-25.

use super::{Place, answer, binding_request, lacks_task, task_state};
use crate::{
    judge::{Conversation, Message, MessageKind, Verdicts, monitors::Monitor},
    spec::{
        Role,
        tasks::{self, RELATED, Support},
    },
};

checks! {
    DECLARED = "tasks/capability-declared",
    ONLY_IF_DECLARED = "tasks/only-if-declared",
    TASK_RETURNED = "tasks/create-result-returned",
    RELATED_PRESENT = "tasks/related-meta-present",
    RELATED_ON_RESULT = "tasks/result-has-related-meta",
    RELATED_OMITTED = "tasks/related-meta-omitted",
    NOT_STREAMED = "tasks/get-not-streamed",
    INFORMATIVE = "tasks/error-message-informative",
    INFORMATIVE_IN_EXTENSION = "tasks-ext/error-message-informative",
    FAILURE_EXPLAINED = "tasks/failed-has-status-message",
    FAILURE_EXPLAINED_IN_EXTENSION = "tasks-ext/failed-has-status-message",
}

/// What a server may ask a client to run as a task.
const ASKING: [&str; 2] = ["elicitation/create", "sampling/createMessage"];

#[derive(Default)]
pub struct TaskMessages;

impl Monitor for TaskMessages {
    fn message(&mut self, message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
        judge_explanations(message, conversation, verdicts);
        if conversation.revision != tasks::CORE_REVISION {
            return;
        }
        if message.kind == MessageKind::Request {
            judge_request(message, conversation, verdicts);
        } else if answer(message, conversation).is_some() {
            judge_result(message, conversation, verdicts);
        }
        judge_needless_relation(message, verdicts);
    }
}

fn judge_explanations(message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
    let says_something =
        |text: &Place| text.value.as_str().is_some_and(|text| text.contains(char::is_alphanumeric));
    let text = Place::root(message).at("error").at("message");
    if tasks::METHODS.contains(&message.method())
        && message.error_code() != Some(-32601)
        && text.value.is_string()
        && binding_request(message, conversation).is_some()
    {
        for requirement in [INFORMATIVE, INFORMATIVE_IN_EXTENSION] {
            text.check(verdicts, requirement, says_something(&text), "does not say what went wrong");
        }
    }
    let state = task_state(message, conversation).filter(|_| message.method() == "tasks/get");
    if let Some(state) = state.filter(|state| state.value["status"] == "failed") {
        let text = state.at("statusMessage");
        for requirement in [FAILURE_EXPLAINED, FAILURE_EXPLAINED_IN_EXTENSION] {
            text.check(verdicts, requirement, says_something(&text), "does not say why the task failed");
        }
    }
}

fn judge_request(message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
    let (method, params) = (message.method(), Place::root(message).at("params"));
    // A tool's call has a rule of its own.
    if let Some(offered) = conversation.capabilities(message.from.other()).filter(|_| method != "tools/call")
    {
        let knows_tasks =
            conversation.capabilities(message.from).is_some_and(|own| own.get("tasks").is_some());
        if params.value.get("task").is_some() {
            let problem =
                format!("the {} does not declare that it runs {method} as a task", message.from.other());
            params.at("task").check(verdicts, ONLY_IF_DECLARED, tasks::is_offered(offered, method), &problem);
        } else if knows_tasks
            && (message.from == Role::Client || ASKING.contains(&method))
            && method != "initialize"
        {
            verdicts.pass(ONLY_IF_DECLARED);
        }
    }
    if !ASKING.contains(&method) || conversation.open_tasks(message.from).next().is_none() {
        return;
    }
    // A request that is still open may be what asks.
    let mut open = conversation.open_requests(message.from.other());
    if message.task.is_some() {
        verdicts.pass(RELATED_PRESENT);
    } else if open.all(|open| open.method().starts_with("tasks/") || open.method() == "ping") {
        params.at("_meta").at(RELATED).fail(verdicts, RELATED_PRESENT, "does not name the task that asks");
    }
}

fn judge_result(message: &Message, conversation: &Conversation, verdicts: &mut Verdicts) {
    let (method, result) = (message.method(), Place::root(message).at("result"));
    let declared = conversation.capabilities(message.from);
    if lacks_task(message, conversation) {
        let problem = "required, missing: the request asked for a task, and a client looks for it only here";
        result.at("task").fail(verdicts, TASK_RETURNED, problem);
    } else if let Some(declared) = declared.filter(|_| message.creates_task()) {
        verdicts.pass(TASK_RETURNED);
        let problem = format!("a task was made, but the capabilities do not offer that for {method}");
        result.at("task").check(verdicts, DECLARED, tasks::is_offered(declared, method), &problem);
    }
    match method {
        "tools/list" if declared.is_some_and(|declared| !tasks::is_offered(declared, "tools/call")) => {
            for tool in result
                .at("tools")
                .items()
                .iter()
                .filter(|tool| tasks::support(tool.value) == Support::Required)
            {
                let problem = "needs a task, but the server does not declare `tasks.requests.tools.call`, so no client may call it";
                tool.at("execution").fail(verdicts, DECLARED, problem);
            }
        }
        "tasks/result" => {
            let related = result.at("_meta").at(RELATED);
            if let Some(task) = &message.task {
                related.check(
                    verdicts,
                    RELATED_ON_RESULT,
                    related.value["taskId"] == task.id,
                    "does not name the task",
                );
            }
        }
        "tasks/get" => {
            if let Some(exchange) = conversation.exchange_of(&message.entry) {
                let problem = "tasks/get was answered on an event stream".to_owned();
                verdicts.check(
                    NOT_STREAMED,
                    method,
                    exchange.response_headers.is_event_stream().then_some(problem),
                );
            }
        }
        _ => {}
    }
}

fn judge_needless_relation(message: &Message, verdicts: &mut Verdicts) {
    let holder = match (message.kind, message.method()) {
        (MessageKind::Request, "tasks/get" | "tasks/result" | "tasks/cancel") => "params",
        (MessageKind::Notification, "notifications/tasks/status") => "params",
        (MessageKind::Result, "tasks/get" | "tasks/list" | "tasks/cancel") => "result",
        _ => return,
    };
    let related = Place::root(message).at(holder).at("_meta").at(RELATED);
    related.check(
        verdicts,
        RELATED_OMITTED,
        related.value.is_null(),
        "repeats the task's id, which the message already has",
    );
}
