//! Monitors of the rules that bind only a client. They run only where a client is judged.
//!
//! `Event::InputClosed` tells them, on any transport, that the client has finished.

mod answers;
mod batches;
mod cursors;
mod extensions;
mod handshake;
mod http;
mod mirrored_headers;
mod requests;
mod retries;
mod session;
mod tasks;

use serde_json::Value;

use super::{Monitor, task_ids, task_inputs, task_messages, task_states};
use crate::{
    judge::{Entry, Event, Message, MessageKind},
    spec::{RequirementId, Role, keys, rule},
};

monitors![
    handshake::Handshake,
    requests::Requests,
    answers::Answers,
    batches::Batches,
    cursors::Cursors,
    extensions::Extensions,
    retries::Retries,
    http::Http,
    session::Session,
    tasks::Tasks,
    mirrored_headers::MirroredHeaders,
];

/// What the monitors of both sides judge of a client. They name a server's rule, and `Verdicts`
/// takes its twin.
pub const SHARED_COVERAGE: &[(&str, &[RequirementId])] = &[
    (
        "framing",
        &[
            rule!("jsonrpc/utf8"),
            rule!("stdio/one-message-per-line"),
            rule!("stdio/stdin-only-messages"),
            rule!("stdio/no-batches"),
            rule!("robustness/bounded-output"),
        ],
    ),
    (
        "envelope",
        &[
            rule!("jsonrpc/version-member"),
            rule!("jsonrpc/method-is-string"),
            rule!("jsonrpc/rpc-prefix-reserved"),
            rule!("jsonrpc/params-structured"),
            rule!("jsonrpc/request-id-type"),
            rule!("jsonrpc/request-id-unique-in-session"),
            rule!("jsonrpc/notification-has-no-id"),
            rule!("jsonrpc/result-xor-error-by-client"),
            rule!("jsonrpc/error-has-code-and-message-by-client"),
            rule!("jsonrpc/error-code-integer-by-client"),
            rule!("jsonrpc/error-message-brief-by-client"),
        ],
    ),
    (
        "responses",
        &[
            rule!("jsonrpc/request-answered-by-client"),
            rule!("jsonrpc/response-id-echoed-by-client"),
            rule!("jsonrpc/notification-not-answered"),
            rule!("jsonrpc/unreadable-id-is-null"),
            rule!("jsonrpc/unreadable-id-absent-or-null-by-client"),
        ],
    ),
    (
        "progress",
        &[
            rule!("progress/token-type"),
            rule!("progress/token-unique"),
            rule!("progress/value-increases-by-client"),
            rule!("progress/message-readable-by-client"),
            rule!("progress/known-token-only-by-client"),
            rule!("progress/stops-after-completion-by-client"),
        ],
    ),
    (
        "meta",
        &[
            rule!("meta/key-prefix-format"),
            rule!("meta/key-name-format"),
            rule!("meta/key-prefix-reverse-dns"),
            rule!("meta/trace-context-format"),
            rule!("extensions/id-has-prefix"),
        ],
    ),
    ("shape", SHAPE_CHECKS),
    ("task_ids", &[task_ids::UNIQUE]),
    ("task_inputs", &[task_inputs::KEYS_PENDING, task_inputs::ANSWERED_ONCE]),
    (
        "task_messages",
        &[
            task_messages::DECLARED,
            task_messages::ONLY_IF_DECLARED,
            task_messages::TASK_RETURNED,
            task_messages::RELATED_ON_RESULT,
            task_messages::RELATED_OMITTED,
            task_messages::INFORMATIVE,
            task_messages::FAILURE_EXPLAINED,
        ],
    ),
    (
        "task_states",
        &[
            task_states::STARTS_WORKING,
            task_states::PROMPT,
            task_states::END_IS_FINAL,
            task_states::RESULT_BLOCKS,
            task_states::UNDERLYING,
            task_states::CANCEL_AFTER_END,
            task_states::CANCEL_SETS_STATUS,
        ],
    ),
];

pub const SHAPE_CHECKS: &[RequirementId] = &[
    rule!("schema/messages-match-schema"),
    rule!("lifecycle/negotiated-version-kept"),
    rule!("lifecycle/negotiated-version-kept-advised"),
    rule!("lifecycle/initialize-params"),
    rule!("meta/request-protocol-version"),
    rule!("meta/request-client-capabilities"),
    rule!("sampling/message-role-and-content"),
    rule!("tasks-ext/messages-match-schema"),
    rule!("tasks/id-is-string"),
    rule!("tasks/timestamps-present"),
    rule!("tasks/ttl-present"),
    rule!("tasks/valid-transitions"),
];

fn is_clients(message: &Message, kind: MessageKind) -> bool {
    message.from == Role::Client && message.kind == kind
}

fn opens_session(message: &Message) -> bool {
    is_clients(message, MessageKind::Request) && message.method() == "initialize"
}

/// A modern request, with which a dual-era client may try a server of either era.
fn is_probe(message: &Value) -> bool {
    message["method"] == "server/discover" || message["params"]["_meta"].get(keys::PROTOCOL_VERSION).is_some()
}

fn is_farewell(entry: &Entry) -> bool {
    match &*entry.event {
        Event::HttpRequest { method, .. } => method == "DELETE",
        event => matches!(event, Event::InputClosed),
    }
}
