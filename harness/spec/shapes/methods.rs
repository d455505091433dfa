//! Every core method: who sends it, in which revisions, with what params and what result.

use std::sync::LazyLock;

use super::{
    asks::{self, retry},
    parts::{self, LOG_LEVEL, ROLE, as_task, id, task},
    shape::{Shape::*, *},
};
use crate::spec::{
    RequirementId,
    Revision::{self, V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28},
    Role::{self, Client, Server},
    keys, rule,
};

pub struct Method {
    pub name: &'static str,
    /// `None` when either side may send it.
    pub sender: Option<Role>,
    /// Its revisions are those of the method.
    pub params: Member,
    /// `None` for a notification.
    pub result: Option<Member>,
}

pub static ALL: LazyLock<Vec<Method>> = LazyLock::new(|| {
    [lifecycle(), lists(), features(), notifications(), server_requests(), tasks()]
        .into_iter()
        .flatten()
        .collect()
});
pub static ANY_RESULT: LazyLock<Member> = LazyLock::new(|| result([]));
pub static INPUT_REQUIRED: LazyLock<Member> = LazyLock::new(|| result(asks::input_required()));
pub static TASK_CREATED: LazyLock<Member> = LazyLock::new(|| result([required("task", object(task()))]));

/// The `error` member of each error that has a prescribed `data`.
pub static ERRORS: LazyLock<[(i64, Member); 3]> = LazyLock::new(|| {
    let error =
        |data: Shape, requirement| required("error", object([required("data", data.within(requirement))]));
    let capabilities = object([required("requiredCapabilities", parts::client_capabilities())]);
    let versions = object([required("supported", list(String)), required("requested", String)]);
    [
        (-32021, error(capabilities, rule!("meta/missing-capability-error")).since(V2026_07_28)),
        (-32022, error(versions, rule!("version/unsupported-error")).since(V2026_07_28)),
        (
            -32042,
            error(asks::elicitations_required(), rule!("elicitation/required-error-data")).only(V2025_11_25),
        ),
    ]
});

fn request_meta() -> [Member; 2] {
    let token = optional("progressToken", id());
    let modern = object([
        token.clone(),
        required(keys::PROTOCOL_VERSION, String.itself(rule!("meta/request-protocol-version"))),
        required(
            keys::CLIENT_CAPABILITIES,
            parts::client_capabilities().itself(rule!("meta/request-client-capabilities")),
        ),
        optional(keys::CLIENT_INFO, parts::implementation()),
        optional(keys::LOG_LEVEL, LOG_LEVEL),
    ]);
    [
        optional("_meta", object([token])).until(V2025_11_25),
        required("_meta", modern.itself(rule!("meta/request-protocol-version"))).since(V2026_07_28),
    ]
}

pub(super) fn result(members: impl IntoIterator<Item = Member>) -> Member {
    let shared = [
        required("resultType", String.itself(rule!("result/type-present"))).since(V2026_07_28),
        optional("_meta", object([optional(keys::SERVER_INFO, parts::implementation()).since(V2026_07_28)])),
    ];
    required("result", object(shared.into_iter().chain(members)))
}

pub(super) fn cacheable(members: impl IntoIterator<Item = Member>) -> Vec<Member> {
    const PRESENT: RequirementId = rule!("caching/hints-present");
    let hints = [
        required("ttlMs", Count.within(rule!("caching/ttl-not-negative")).itself(PRESENT)),
        required("cacheScope", Enum(&["public", "private"]).itself(PRESENT)),
    ];
    members.into_iter().chain(hints.map(|hint| hint.since(V2026_07_28))).collect()
}

pub(super) fn request(
    sender: impl Into<Option<Role>>,
    name: &'static str,
    params: impl IntoIterator<Item = Member>,
    members: impl IntoIterator<Item = Member>,
) -> Method {
    let params = required("params", object(request_meta().into_iter().chain(params)));
    Method { name, sender: sender.into(), params, result: Some(result(members)) }
}

pub(super) fn notification(
    sender: impl Into<Option<Role>>,
    name: &'static str,
    params: impl IntoIterator<Item = Member>,
) -> Method {
    let meta = optional("_meta", object([optional(keys::SUBSCRIPTION_ID, id()).since(V2026_07_28)]));
    Method {
        name,
        sender: sender.into(),
        params: required("params", object(params.into_iter().chain([meta]))),
        result: None,
    }
}

impl Method {
    pub(super) fn is(&self, name: &str, sender: Role) -> bool {
        self.name == name && self.sender.is_none_or(|only| only == sender)
    }

    pub(super) fn since(self, revision: Revision) -> Self {
        Self { params: self.params.since(revision), ..self }
    }

    fn legacy(self) -> Self {
        Self { params: self.params.until(Revision::NEWEST_LEGACY), ..self }
    }
}

fn lifecycle() -> Vec<Method> {
    let greeting = |requirement, capabilities: Shape, info| {
        [("protocolVersion", String), ("capabilities", capabilities), (info, parts::implementation())]
            .map(|(name, shape)| required(name, shape.itself(requirement)))
    };
    let hello = greeting(rule!("lifecycle/initialize-params"), parts::client_capabilities(), "clientInfo");
    let welcome = greeting(rule!("lifecycle/initialize-result"), parts::server_capabilities(), "serverInfo");
    let discovery = cacheable([
        required("supportedVersions", list(String).itself(rule!("discover/implemented"))),
        required("capabilities", parts::server_capabilities().itself(rule!("discover/implemented"))),
        optional("instructions", String),
    ]);
    let mut ping = request(None, "ping", [], []).legacy();
    ping.result = ping
        .result
        .map(|result| Member { shape: result.shape.itself(rule!("ping/answered-empty")), ..result });
    vec![
        request(Client, "initialize", hello, welcome.into_iter().chain([optional("instructions", String)]))
            .legacy(),
        notification(Client, "notifications/initialized", []).legacy(),
        request(Client, "server/discover", [], discovery).since(V2026_07_28),
        ping,
    ]
}

pub(super) fn paged(sender: Option<Role>, name: &'static str, member: &'static str, item: Shape) -> Method {
    let page = cacheable([required(member, list(item)), optional("nextCursor", String)]);
    request(sender, name, [optional("cursor", String)], page)
}

fn lists() -> Vec<Method> {
    vec![
        paged(Some(Client), "tools/list", "tools", parts::tool()),
        paged(Some(Client), "prompts/list", "prompts", parts::prompt()),
        paged(Some(Client), "resources/list", "resources", parts::resource()),
        paged(Some(Client), "resources/templates/list", "resourceTemplates", parts::resource_template()),
    ]
}

fn subscription_filter() -> Member {
    let lists = optionals(["toolsListChanged", "promptsListChanged", "resourcesListChanged"], Bool);
    required(
        "notifications",
        object(lists.into_iter().chain([optional("resourceSubscriptions", list(String))])),
    )
}

pub(super) fn tool_result() -> [Member; 3] {
    [required("content", parts::tool_content()), asks::structured_content(), optional("isError", Bool)]
}

fn features() -> Vec<Method> {
    let (name, uri) = (|| required("name", String), || required("uri", String));
    let call = [name(), optional("arguments", any_object()), as_task()];
    let message = object([required("role", ROLE), required("content", parts::prompt_content())]);
    let prompt = [optional("description", String), required("messages", list(message))];
    let contents = cacheable([required("contents", list(parts::resource_contents()))]);
    let complete = [
        required(
            "ref",
            tagged("type", [required("ref/prompt", parts::named([])), variant("ref/resource", [uri()])]),
        ),
        required("argument", object([name(), required("value", String)])),
        optional("context", object([optional("arguments", map(String))])).since(V2025_06_18),
    ];
    let completion = object([
        required("values", list(String)).until(V2025_11_25),
        required("values", List(String.into(), super::MAX_COMPLETIONS)).since(V2026_07_28),
        optional("total", Integer),
        optional("hasMore", Bool),
    ]);
    let ended = [required("_meta", object([required(keys::SUBSCRIPTION_ID, id())]))];
    vec![
        request(Client, "tools/call", [call.into(), retry()].concat(), tool_result()),
        request(
            Client,
            "prompts/get",
            [vec![name(), optional("arguments", map(String))], retry()].concat(),
            prompt,
        ),
        request(Client, "resources/read", [vec![uri()], retry()].concat(), contents),
        request(Client, "resources/subscribe", [uri()], []).legacy(),
        request(Client, "resources/unsubscribe", [uri()], []).legacy(),
        request(Client, "completion/complete", complete, [required("completion", completion)]),
        request(Client, "logging/setLevel", [required("level", LOG_LEVEL)], []).legacy(),
        request(Client, "subscriptions/listen", [subscription_filter()], ended).since(V2026_07_28),
    ]
}

fn notifications() -> Vec<Method> {
    let cancelled = [
        required("requestId", id()).until(V2025_06_18),
        optional("requestId", id()).only(V2025_11_25),
        required("requestId", id()).since(V2026_07_28),
        optional("reason", String),
    ];
    let progress = [
        required("progressToken", id()),
        required("progress", Number),
        optional("total", Number),
        optional("message", String).since(V2025_03_26),
    ];
    let log = [required("level", LOG_LEVEL), optional("logger", String), required("data", Any)];
    vec![
        notification(None, "notifications/cancelled", cancelled),
        notification(None, "notifications/progress", progress),
        notification(Server, "notifications/message", log),
        notification(Server, "notifications/tools/list_changed", []),
        notification(Server, "notifications/prompts/list_changed", []),
        notification(Server, "notifications/resources/list_changed", []),
        notification(Server, "notifications/resources/updated", [required("uri", String)]),
        notification(Server, "notifications/subscriptions/acknowledged", [subscription_filter()])
            .since(V2026_07_28),
        notification(
            Server,
            "notifications/elicitation/complete",
            [required("elicitationId", String.itself(rule!("elicitation/complete-has-id")))],
        )
        .since(V2025_11_25)
        .legacy(),
        notification(Client, "notifications/roots/list_changed", []).legacy(),
    ]
}

fn server_requests() -> Vec<Method> {
    let mut elicit = request(Server, "elicitation/create", [], asks::elicitation_result());
    elicit.params.shape = asks::elicitation_params(&request_meta());
    vec![
        request(Server, "sampling/createMessage", asks::sampling_params(), asks::sampling_result()).legacy(),
        request(Server, "roots/list", [], asks::roots_result()).legacy(),
        elicit.since(V2025_06_18).legacy(),
    ]
}

fn tasks() -> Vec<Method> {
    let task_id = || [required("taskId", String)];
    let methods = [
        request(None, "tasks/get", task_id(), task()),
        request(None, "tasks/cancel", task_id(), task()),
        request(None, "tasks/result", task_id(), []),
        paged(None, "tasks/list", "tasks", object(task())),
        notification(None, "notifications/tasks/status", task()),
    ];
    methods.map(|method| method.since(V2025_11_25).legacy()).into()
}
