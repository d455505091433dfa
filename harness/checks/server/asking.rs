//! Tools that ask the client for something, met by a client that is less than helpful.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Procedure, call_params, calls::asked_in, procedure};
use crate::{
    case::{Skip, collections::Collection},
    engine::{Stage, Stop},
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
        needs_trials: true,
    ),
];

/// One call and one round of answers in `style`: what was asked, and the reply after it.
async fn answered_call(stage: &mut Stage<'_>, style: Style) -> Result<(Vec<String>, Reply), Stop> {
    stage.peer.answers.style = style;
    let params = call_params(&stage.item);
    let first = stage.ask("tools/call", params.clone()).await?;
    let asked = asked_in(stage, &first);
    let last = match first.result() {
        Some(result) if first.is_input_required() && stage.is_modern() => {
            stage.ask("tools/call", stage.peer.answers.retry_params(&params, result)).await?
        }
        _ => first,
    };
    stage.peer.answers.style = Style::Accept;
    Ok((asked, last))
}

async fn refusals(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let elicits = stage
        .survey
        .trials
        .get(&stage.name())
        .is_some_and(|trial| trial.asked.iter().any(|method| method == "elicitation/create"));
    let mut styles = if elicits { vec![Style::Decline, Style::Cancel] } else { Vec::new() };
    styles.extend((!stage.is_modern()).then_some(Style::Fail));
    stage.blame = stage.applies(REFUSAL_HANDLED).then_some(REFUSAL_HANDLED);
    for style in styles {
        let (asked, _) = answered_call(stage, style).await?;
        stage.alive().await?;
        if !asked.is_empty() {
            stage.pass(REFUSAL_HANDLED);
        }
    }
    Ok(())
}

async fn malformed_answers(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let (asked, reply) = answered_call(stage, Style::Malformed).await?;
    let was_sent = |needle: &str| {
        let mut frames = stage.peer.sent().iter().filter_map(|entry| entry.event.frame());
        frames.any(|frame| String::from_utf8_lossy(&frame.bytes).contains(needle))
    };
    let (requirement, what) = if asked.iter().any(|method| method == "sampling/createMessage") {
        (SAMPLE_CHECKED, "a sampling result with numbers for its members")
    } else if was_sent("\"mistyped\"") {
        (FORM_CHECKED, "form content of the wrong types")
    } else {
        return Err(Skip::untested("no permitted tool asks for a form or a sample").into());
    };
    let mut entries = stage.peer.sent().to_vec();
    entries.extend(reply.responses.iter().map(|response| response.entry.clone()));
    if reply.is_success() {
        stage.fail(requirement, format!("the call succeeded on {what}"), &entries);
    } else {
        stage.pass(requirement);
    }
    Ok(())
}

/// Leaves the server's request unanswered, cancels the call behind it, and answers after all.
async fn late_answer(stage: &mut Stage<'_>) -> Result<(), Stop> {
    stage.peer.answers.style = Style::Ignore;
    let call = stage.request("tools/call", call_params(&stage.item))?;
    let question = |peer: &Peer| {
        peer.heard()
            .find(|message| message.kind == MessageKind::Request && message.method() != "ping")
            .cloned()
    };
    let deadline = Instant::now() + stage.wait_for(&call);
    stage.peer.wait_until(deadline, |peer| peer.is_over(&call) || question(peer).is_some()).await;
    let question =
        question(stage.peer).ok_or_else(|| Skip::untested("the tool did not ask a second time"))?;
    stage.peer.cancel(&call);
    let is_withdrawn =
        |peer: &Peer| peer.heard().any(|message| message.method() == "notifications/cancelled");
    let is_withdrawn = stage.peer.wait_until(Instant::now() + Duration::from_millis(100), is_withdrawn).await;

    stage.peer.answers.style = Style::Accept;
    let result = stage.peer.answers.result(question.method(), question.params());
    let answer = stage.send(&json!({"jsonrpc": "2.0", "id": question.value()["id"], "result": result}))?;
    stage.peer.await_status(&answer).await;
    stage.blame = is_withdrawn.then_some(LATE_RESPONSE_IGNORED);
    stage.alive().await?;
    if !is_withdrawn {
        return Err(Skip::untested(
            "the server did not withdraw its request when the call behind it was cancelled",
        )
        .into());
    }
    stage.pass(LATE_RESPONSE_IGNORED);
    Ok(())
}

/// Calls every asking tool as a client that declares nothing, and as ones that declare a part.
async fn withheld_capabilities(stage: &mut Stage<'_>) -> Result<(), Stop> {
    let tools = Collection::AskingTools.items(&stage.survey);
    let tools = if stage.survey.asks_unprompted { tools.unwrap_or_default() } else { tools? };
    let asks = |method: &str| {
        stage.survey.trials.values().any(|trial| trial.asked.iter().any(|asked| asked == method))
    };
    let mut clients = vec![json!({})];
    if stage.survey.revision >= Revision::V2025_11_25 {
        let elicits = asks("elicitation/create");
        clients.extend(
            (elicits || asks("sampling/createMessage")).then(|| json!({"sampling": {}, "elicitation": {}})),
        );
        clients.extend(elicits.then(|| json!({"elicitation": {"url": {}}})));
    }
    for capabilities in clients {
        let declares_nothing = capabilities == json!({});
        if stage.is_modern() {
            stage.peer.profile.capabilities = capabilities;
        } else {
            stage.reopen(Profile { capabilities, ..stage.survey.profile.clone() }).await?;
            stage.alive().await?;
            stage.linger(Duration::from_millis(50)).await;
        }
        for tool in &tools {
            stage.subject = tool["name"].as_str().map(str::to_owned);
            let reply = stage.ask("tools/call", call_params(tool)).await?;
            if declares_nothing && stage.is_modern() {
                judge_missing_capability(stage, &reply);
            }
        }
    }
    Ok(())
}

fn judge_missing_capability(stage: &mut Stage<'_>, reply: &Reply) {
    match reply.error_code() {
        Some(-32021) => {
            let named = reply.value()["error"]["data"]["requiredCapabilities"].as_object();
            let problem = named
                .is_some_and(|named| named.is_empty())
                .then(|| "`requiredCapabilities` names nothing".to_owned());
            stage.check(MISSING_CAPABILITY, problem, reply).map(|violation| violation.general());
            let problem = reply
                .status
                .filter(|status| *status != 400)
                .map(|status| format!("error -32021 came with status {status}"));
            stage.check(MISSING_CAPABILITY_400, problem, reply).map(|violation| violation.general());
        }
        Some(code) => {
            let problem =
                format!("without the capability that it asks for, the call got error {code}, not -32021");
            stage.fail(MISSING_CAPABILITY, problem, &reply.entries).in_member(["error", "code"]).general();
        }
        None if reply.value() != &Value::Null => {
            for requirement in [MISSING_CAPABILITY, MISSING_CAPABILITY_400] {
                stage.doubt(
                    requirement,
                    Skip::untested("every permitted tool answers without the capability"),
                );
            }
        }
        None => {}
    }
}
