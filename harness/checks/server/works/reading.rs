//! Reads each resource, and tries each template and prompt on things that exist.

use serde_json::{Value, json};

use super::{
    exercise::{Tried, try_call, vary},
    verdict::Verdict,
};
use crate::{
    arguments::{Arguments, Invented, Operation, uri_template},
    case::Skip,
    engine::{CaseContext, Stop},
    inventory::TEMPLATES,
    spec::{RequirementId, Revision, rule},
};

pub const INTERNAL_ERROR_CODE: RequirementId = rule!("jsonrpc/internal-error-code");

const MAX_COMPLETED_ARGUMENTS: usize = 5;
const MAX_OFFERS: usize = 5;
const MAX_TEMPLATES: usize = 20;

pub async fn resource(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let uri = context.name();
    let arguments = Arguments::new(json!({}), Invented::Nothing);
    let tried = try_call(context, &Operation::resource(&uri), &arguments).await?;
    let templates = context.inventory.items(&TEMPLATES).iter().take(MAX_TEMPLATES);
    for template in templates.filter_map(|template| template[TEMPLATES.key].as_str()) {
        learn_from_uri(context, template, &uri);
    }
    judge_error_code(context, &tried)
}

pub async fn template(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let template = context.name();
    let uris = context.inventory.known().uris();
    for uri in uris {
        learn_from_uri(context, &template, &uri);
    }
    let reference = json!({"type": "ref/resource", "uri": template});
    exercise(context, &Operation::template(&template), reference).await.map(drop)
}

pub async fn prompt(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let operation = Operation::prompt(&context.item["definition"]);
    let tried = exercise(context, &operation, json!({"type": "ref/prompt", "name": operation.name})).await?;
    judge_error_code(context, &tried)
}

/// Returns the plain call.
async fn exercise(
    context: &mut CaseContext<'_>,
    operation: &Operation,
    reference: Value,
) -> Result<Tried, Stop> {
    let is_deep = context.item["is_deep"] == true;
    if is_deep {
        learn_from_completion(context, operation, reference).await?;
    }
    let plain = context.inventory.generate(operation, |generator| generator.plain());
    let tried = try_call(context, operation, &plain).await?;
    if is_deep {
        vary(context, operation, &plain, tried.verdict == Verdict::Works).await?;
    }
    Ok(tried)
}

async fn learn_from_completion(
    context: &mut CaseContext<'_>,
    operation: &Operation,
    reference: Value,
) -> Result<(), Stop> {
    // The oldest revision has completion, and no capability for it.
    if !context.inventory.declares("completions") && context.inventory.revision > Revision::V2024_11_05 {
        return Ok(());
    }
    let names = operation.schema["properties"].as_object().into_iter().flat_map(|it| it.keys());
    for name in names.take(MAX_COMPLETED_ARGUMENTS) {
        let params = json!({"ref": reference, "argument": {"name": name, "value": ""}});
        let reply = context.ask("completion/complete", params).await?;
        let offers = reply.value()["result"]["completion"]["values"].as_array().into_iter().flatten();
        for offer in offers.filter(|offer| offer.is_string()).take(MAX_OFFERS) {
            context.inventory.known().learn_offer(operation, name, offer);
        }
    }
    Ok(())
}

/// The listed `notes://7` shows that the `id` of `notes://{id}` may be 7.
fn learn_from_uri(context: &CaseContext<'_>, template: &str, uri: &str) {
    let Some(Value::Object(values)) = uri_template::match_uri(template, uri) else { return };
    let operation = Operation::template(template);
    for (name, value) in values {
        context.inventory.known().learn_offer(&operation, &name, &value);
    }
}

/// These codes say that the request was at fault, or are HTTP's.
fn judge_error_code(context: &mut CaseContext<'_>, tried: &Tried) -> Result<(), Stop> {
    let reply = &tried.answered.reply;
    match reply.error_code() {
        Some(-32603) => context.pass(INTERNAL_ERROR_CODE),
        Some(code @ (-32700 | -32600 | 0..=599)) => {
            let problem = format!("error.code: expected -32603, got {code}");
            context.fail(INTERNAL_ERROR_CODE, problem, &reply.entries).in_member(["error", "code"]);
        }
        _ if reply.responses.is_empty() => return Err(Skip::inconclusive("HTTP refused the request").into()),
        _ => {}
    }
    Ok(())
}
