//! The headers that mirror a modern request's body must be there, and agree with it.

use serde_json::{Value, json};

use super::{Procedure, call_params, procedure};
use crate::{
    case::{Skip, collections::Collection},
    engine::{CaseContext, Stop},
    peer::client::{OutgoingMessage, Reply, sample},
    spec::{
        RequirementId,
        json_schema::{self, Validation},
        keys,
        param_headers::{self, Mirrored},
        rule,
    },
};

const NAME_MISSING: RequirementId = rule!("headers/missing-name-rejected");
const NAME_MISMATCH: RequirementId = rule!("headers/name-mismatch-rejected");
const BASE64_DECODED: RequirementId = rule!("headers/base64-decoded-before-compare");
const PARAM_MISSING: RequirementId = rule!("headers/missing-param-rejected");
const PARAM_MISMATCH: RequirementId = rule!("headers/param-mismatch-rejected");
const PARAM_OPTIONAL: RequirementId = rule!("headers/param-not-demanded-without-value");
const INVALID_CHARACTERS: RequirementId = rule!("headers/invalid-characters-rejected");
const NUMERIC: RequirementId = rule!("headers/integers-compared-numerically");
const SAFE_RANGE: RequirementId = rule!("headers/param-integer-safe-range");

const HEADER_MISMATCH: i64 = -32020;

pub const PROCEDURES: &[Procedure] = &[
    procedure!("name-header", name_header, [NAME_MISSING, NAME_MISMATCH, BASE64_DECODED], needs_first_calls: true),
    procedure!(
        "param-headers",
        param_headers,
        [
            PARAM_MISSING,
            PARAM_MISMATCH,
            PARAM_OPTIONAL,
            BASE64_DECODED,
            INVALID_CHARACTERS,
            NUMERIC,
            SAFE_RANGE
        ],
    ),
];

/// One request, and the header that is varied on it.
struct Variation<'a> {
    method: &'a str,
    params: Value,
    header: &'a str,
}

impl Variation<'_> {
    async fn send(&self, context: &mut CaseContext<'_>, value: Option<&str>) -> Result<Reply, Stop> {
        let request = context.peer.request(self.method, self.params.clone());
        context.exchange(OutgoingMessage::from(&request).with_header(self.header, value)).await
    }

    async fn is_refused(
        &self,
        context: &mut CaseContext<'_>,
        requirement: RequirementId,
        value: Option<&str>,
    ) -> Result<(), Stop> {
        let reply = self.send(context, value).await?;
        // Raw bytes in a header may be stopped before they reach any MCP code.
        let is_stopped_early = requirement == INVALID_CHARACTERS && reply.responses.is_empty();
        let is_right =
            reply.status == Some(400) && (reply.error_code() == Some(HEADER_MISMATCH) || is_stopped_early);
        let sent = if value.is_some() { "a wrong" } else { "no" };
        let problem = (!is_right).then(|| {
            format!(
                "with {sent} {}, expected status 400 with error -32020, got {}",
                self.header,
                reply.summary()
            )
        });
        context.check(requirement, problem, &reply).map(|violation| violation.general());
        Ok(())
    }

    async fn is_taken(
        &self,
        context: &mut CaseContext<'_>,
        requirement: RequirementId,
        value: Option<&str>,
    ) -> Result<(), Stop> {
        let reply = self.send(context, value).await?;
        let is_refused = reply.error_code() == Some(HEADER_MISMATCH)
            || reply.status == Some(400) && reply.responses.is_empty();
        let problem = is_refused.then(|| {
            format!("{} agrees with the body, yet the request got {}", self.header, reply.summary())
        });
        context.check(requirement, problem, &reply).map(|violation| violation.general());
        Ok(())
    }
}

async fn name_header(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let mut requests = Collection::HarmlessMethods.items(&context.inventory)?;
    requests.retain(|request| request["params"] != json!({}));
    if requests.is_empty() {
        return Err(Stop::untested("there is no prompt, resource or permitted tool to name"));
    }
    for request in &requests {
        let (method, params) = (request["name"].as_str().unwrap_or_default(), request["params"].clone());
        let name = params["name"].as_str().or(params["uri"].as_str()).unwrap_or_default().to_owned();
        let variation = Variation { method, params, header: keys::NAME_HEADER };
        variation.is_refused(context, NAME_MISSING, None).await?;
        variation.is_refused(context, NAME_MISMATCH, Some(crate::peer::client::INVENTED_TOOL)).await?;
        variation.is_taken(context, BASE64_DECODED, Some(&param_headers::encode_base64(&name))).await?;
    }
    Ok(())
}

/// The tool's usual call with `value` for the mirrored argument, if that fits the schema.
fn with_argument(tool: &Value, mirrored: &Mirrored, value: Option<Value>) -> Option<Value> {
    let mut params = call_params(tool);
    let (last, parents) = mirrored.path.split_last()?;
    let holder = parents.iter().try_fold(&mut params["arguments"], |holder, step| {
        Some(holder.as_object_mut()?.entry(step).or_insert_with(|| json!({})))
    });
    match value {
        Some(value) => holder?.as_object_mut()?.insert(last.clone(), value),
        None => holder?.as_object_mut()?.shift_remove(last),
    };
    let fits = json_schema::violation(&tool["definition"]["inputSchema"], &params["arguments"]);
    matches!(fits, Validation::Valid).then_some(params)
}

async fn param_headers(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let tool = context.item.clone();
    let schema = &tool["definition"]["inputSchema"];
    for mirrored in param_headers::mirrored(schema).iter().take(8) {
        let header = format!("{}{}", keys::PARAM_HEADER_PREFIX, mirrored.header);
        let varied = |value| {
            with_argument(&tool, mirrored, value).map(|params| Variation {
                method: "tools/call",
                params,
                header: &header,
            })
        };
        let value = sample::property(schema, &mirrored.schema, "");
        if let Some(absent) = varied(None) {
            absent.is_taken(context, PARAM_OPTIONAL, None).await?;
        }
        if let Some(usual) = varied(Some(value.clone())) {
            // Refused as it stands, the call cannot show what a change to it does.
            if usual.send(context, param_headers::encode(&value).as_deref()).await?.is_http_refusal() {
                continue;
            }
            usual.is_refused(context, PARAM_MISSING, None).await?;
            usual
                .is_refused(context, PARAM_MISMATCH, Some(if value == 424_242 { "1" } else { "424242" }))
                .await?;
            match &value {
                Value::String(text) => {
                    usual.is_taken(context, BASE64_DECODED, Some(&param_headers::encode_base64(text))).await?
                }
                Value::Number(number) => {
                    usual.is_taken(context, NUMERIC, Some(&format!("{number}.0"))).await?
                }
                _ => {}
            }
        }
        if let Some(accented) = varied(Some("café".into())) {
            accented.is_refused(context, INVALID_CHARACTERS, Some("café")).await?;
        }
        if value.is_number() {
            judge_range(context, &tool, mirrored, varied(Some(json!(1_u64 << 53)))).await?;
        }
    }
    Ok(())
}

/// The rule binds the value, which the client chooses: a server is at fault only when its schema
/// invites an unsafe one in so many words, and it then takes it.
async fn judge_range(
    context: &mut CaseContext<'_>,
    tool: &Value,
    mirrored: &Mirrored,
    unsafe_call: Option<Variation<'_>>,
) -> Result<(), Stop> {
    match unsafe_call {
        None => context.pass(SAFE_RANGE),
        Some(call) if mirrored.schema.get("maximum").is_some() => {
            let reply = call.send(context, Some(&(1_u64 << 53).to_string())).await?;
            let problem = reply
                .is_accepted()
                .then(|| format!("{} invites and takes a mirrored integer beyond 2^53-1", tool["name"]));
            context
                .check(SAFE_RANGE, problem, &reply)
                .map(|violation| violation.at_most(crate::spec::Level::Should));
        }
        Some(_) => context.doubt(SAFE_RANGE, Skip::untested("the schema leaves the range to the client")),
    }
    Ok(())
}
