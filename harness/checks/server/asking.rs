//! Tools that ask the client for something, met by a client that is less than helpful.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Procedure, call_params, calls::asked_in, procedure};
use crate::{
    case::{Skip, collections::Collection},
    engine::{CaseContext, Stop},
    judge::MessageKind,
    peer::client::{Peer, Profile, Reply, Style},
    spec::{RequirementId, Revision, rule},
};

const REFUSAL_HANDLED: RequirementId = rule!("elicitation/refusal-handled");
const FORM_CHECKED: RequirementId = rule!("elicitation/server-checks-content");
const SAMPLE_CHECKED: RequirementId = rule!("sampling/content-validated");
const LATE_RESPONSE_IGNORED: RequirementId = rule!("cancellation/late-response-ignored-by-server");
const MISSING_CAPABILITY: RequirementId = rule!("meta/missing-capability-error");
const MISSING_CAPABILITY_400: RequirementId = rule!("meta/missing-capability-http-400");

/// These also bring traffic for the monitors in revisions that lack the rules named here.
pub const PROCEDURES: &[Procedure] = &[
    procedure!("refusals", refusals, [REFUSAL_HANDLED, crate::judge::unanswered::REQUEST_ANSWERED]),
    procedure!("malformed-answers", malformed_answers, [FORM_CHECKED, SAMPLE_CHECKED]),
    procedure!("late-answer", late_answer, [LATE_RESPONSE_IGNORED]),
    procedure!(
        "withheld-capabilities",
        withheld_capabilities,
        [MISSING_CAPABILITY, MISSING_CAPABILITY_400, rule!("lifecycle/negotiated-capabilities-only"), rule!("lifecycle/negotiated-capabilities-only-advised")],
        needs_first_calls: true,
    ),
];

/// One call and one round of answers in `style`: what was asked, and the reply after it.
async fn answered_call(context: &mut CaseContext<'_>, style: Style) -> Result<(Vec<String>, Reply), Stop> {
    context.peer.answers.style = style;
    let params = call_params(&context.item);
    let first = context.ask("tools/call", params.clone()).await?;
    let asked = asked_in(context, &first);
    let last = match first.result() {
        Some(result) if first.is_input_required() && context.is_modern() => {
            context.ask("tools/call", context.peer.answers.retry_params(&params, result)).await?
        }
        _ => first,
    };
    context.peer.answers.style = Style::Accept;
    Ok((asked, last))
}

async fn refusals(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let first_call = context.inventory.first_call_of(&context.item);
    let elicits = first_call
        .is_some_and(|first_call| first_call.asked.iter().any(|method| method == "elicitation/create"));
    let mut styles = if elicits { vec![Style::Decline, Style::Cancel] } else { Vec::new() };
    styles.extend((!context.is_modern()).then_some(Style::Fail));
    context.blame = context.applies(REFUSAL_HANDLED).then_some(REFUSAL_HANDLED);
    for style in styles {
        let (asked, _) = answered_call(context, style).await?;
        context.alive().await?;
        if !asked.is_empty() {
            context.pass(REFUSAL_HANDLED);
        }
    }
    Ok(())
}

async fn malformed_answers(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let (asked, reply) = answered_call(context, Style::Malformed).await?;
    let was_sent = |needle: &str| {
        let mut frames = context.peer.sent().iter().filter_map(|entry| entry.event.frame());
        frames.any(|frame| String::from_utf8_lossy(&frame.bytes).contains(needle))
    };
    let (requirement, what) = if asked.iter().any(|method| method == "sampling/createMessage") {
        (SAMPLE_CHECKED, "a sampling result with numbers for its members")
    } else if was_sent("\"mistyped\"") {
        (FORM_CHECKED, "form content of the wrong types")
    } else {
        return Err(Stop::untested("no permitted tool asks for a form or a sample"));
    };
    let mut entries = context.peer.sent().to_vec();
    entries.extend(reply.responses.iter().map(|response| response.entry.clone()));
    if reply.is_accepted() {
        context.fail(requirement, format!("the call succeeded on {what}"), &entries);
    } else {
        context.pass(requirement);
    }
    Ok(())
}

/// Leaves the server's request unanswered, cancels the call behind it, and answers after all.
async fn late_answer(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    context.peer.answers.style = Style::Ignore;
    let call = context.request("tools/call", call_params(&context.item))?;
    let question = |peer: &Peer| {
        peer.received()
            .find(|message| message.kind == MessageKind::Request && message.method() != "ping")
            .cloned()
    };
    let deadline = Instant::now() + context.wait_for(&call);
    context.peer.wait_until(deadline, |peer| peer.is_over(&call) || question(peer).is_some()).await;
    let question =
        question(context.peer).ok_or_else(|| Skip::untested("the tool did not ask a second time"))?;
    context.peer.cancel(&call);
    let is_withdrawn =
        |peer: &Peer| peer.received().any(|message| message.method() == "notifications/cancelled");
    // The wait begins once the server has read the cancellation, however busy the machine is.
    context.alive().await?;
    let is_withdrawn =
        context.peer.wait_until(Instant::now() + Duration::from_millis(500), is_withdrawn).await;

    context.peer.answers.style = Style::Accept;
    let result = context.peer.answers.result(question.method(), question.params());
    let answer = context.send(&json!({"jsonrpc": "2.0", "id": question.value()["id"], "result": result}))?;
    context.peer.await_status(&answer).await;
    context.blame = is_withdrawn.then_some(LATE_RESPONSE_IGNORED);
    context.alive().await?;
    if !is_withdrawn {
        return Err(Stop::untested(
            "the server did not withdraw its request when the call behind it was cancelled",
        ));
    }
    context.pass(LATE_RESPONSE_IGNORED);
    Ok(())
}

/// Calls every asking tool as a client that declares nothing, and as ones that declare a part.
async fn withheld_capabilities(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let tools = Collection::AskingTools.items(&context.inventory);
    let tools = if context.inventory.asks_unprompted { tools.unwrap_or_default() } else { tools? };
    let asks = |method: &str| {
        context
            .inventory
            .first_calls
            .values()
            .any(|first_call| first_call.asked.iter().any(|asked| asked == method))
    };
    let mut clients = vec![json!({})];
    if context.inventory.revision >= Revision::V2025_11_25 {
        let elicits = asks("elicitation/create");
        clients.extend(
            (elicits || asks("sampling/createMessage")).then(|| json!({"sampling": {}, "elicitation": {}})),
        );
        clients.extend(elicits.then(|| json!({"elicitation": {"url": {}}})));
    }
    for capabilities in clients {
        let declares_nothing = capabilities == json!({});
        if context.is_modern() {
            context.peer.profile.capabilities = capabilities;
        } else {
            context.reopen(Profile { capabilities, ..context.inventory.profile.clone() }).await?;
            context.alive().await?;
            context.linger(Duration::from_millis(50)).await;
        }
        for tool in &tools {
            context.subject = tool["name"].as_str().map(str::to_owned);
            let reply = context.ask("tools/call", call_params(tool)).await?;
            if declares_nothing && context.is_modern() {
                judge_missing_capability(context, &reply);
            }
        }
    }
    Ok(())
}

fn judge_missing_capability(context: &mut CaseContext<'_>, reply: &Reply) {
    match reply.error_code() {
        Some(-32021) => {
            let named = reply.value()["error"]["data"]["requiredCapabilities"].as_object();
            let problem = named
                .is_some_and(|named| named.is_empty())
                .then(|| "`requiredCapabilities` names nothing".to_owned());
            context.check(MISSING_CAPABILITY, problem, reply).map(|violation| violation.general());
            let problem = reply
                .status
                .filter(|status| *status != 400)
                .map(|status| format!("error -32021 came with status {status}"));
            context.check(MISSING_CAPABILITY_400, problem, reply).map(|violation| violation.general());
        }
        Some(code) => {
            let problem =
                format!("without the capability that it asks for, the call got error {code}, not -32021");
            context.fail(MISSING_CAPABILITY, problem, &reply.entries).in_member(["error", "code"]).general();
        }
        None if reply.value() != &Value::Null => {
            for requirement in [MISSING_CAPABILITY, MISSING_CAPABILITY_400] {
                context.doubt(
                    requirement,
                    Skip::untested("every permitted tool answers without the capability"),
                );
            }
        }
        None => {}
    }
}
