//! Calls of each permitted tool: one that should work, and near misses that must not.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    Procedure, call_params, procedure, tracked_call_params,
    works::{
        blocking::{self, NOT_BLOCKING},
        first_call::{self, ASKS_IN_EACH_ERA, GIVEN_ARGUMENTS_WORK, SOMETHING_SUCCEEDS},
        verdict::NO_CRASH,
    },
};
use crate::{
    arguments::Operation,
    case::{Phase, Skip, collections::Collection},
    engine::{CaseContext, Stop},
    inventory::{FirstCall, SLOW},
    judge::MessageKind,
    peer::client::{INVENTED_TOOL, Reply, SentHandle, sample},
    spec::{
        RequirementId,
        json_schema::{self, Validation},
        keys, rule, tasks,
    },
};

const FAILURE_AS_IS_ERROR: RequirementId = rule!("tools/failure-as-is-error");
const INTERLEAVED: RequirementId = rule!("stateless/interleaved-requests");
const IN_TIME: RequirementId = rule!("advice/tool-answers-in-time");
const INPUTS_VALIDATED: RequirementId = rule!("tools/inputs-validated");
const DEFAULT_DIALECT: RequirementId = rule!("json-schema/supports-2020-12");
const DECLARED_DIALECT: RequirementId = rule!("json-schema/declared-dialect-applied");
const CASE_SENSITIVE: RequirementId = rule!("tools/name-case-sensitive");

const LONGEST_HICCUP: Duration = Duration::from_millis(900);
/// Time for progress that wrongly follows a response to arrive.
const STRAGGLER_WAIT: Duration = Duration::from_millis(120);

pub const PROCEDURES: &[Procedure] = &[
    procedure!("first-call", first_call, [
        FAILURE_AS_IS_ERROR, INTERLEAVED, IN_TIME, NO_CRASH, NOT_BLOCKING, GIVEN_ARGUMENTS_WORK, ASKS_IN_EACH_ERA,
        SOMETHING_SUCCEEDS,
    ], phase: Some(Phase::FirstCall)),
    procedure!("near-misses", near_misses, [INPUTS_VALIDATED, DEFAULT_DIALECT, DECLARED_DIALECT], needs_first_calls: true),
    procedure!("name-case", name_case, [CASE_SENSITIVE], needs_first_calls: true),
];

/// Calls a tool and notes what it does. The monitors judge nearly all that comes back.
async fn first_call(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let operation = Operation::tool(&context.item["definition"]);
    // The tools before this one may have given out what it wants.
    let arguments = context.inventory.generate(&operation, |generator| generator.plain());
    context.item["arguments"] = arguments.value.clone();
    let (tool, name) = (context.item.clone(), context.name());
    let (definition, inventory) = (&tool["definition"], context.inventory.clone());
    if inventory.requires_task(definition) && !inventory.may_run_as_task(definition) {
        return Err(Skip::untested("the tool runs only as a task, which the server does not offer").into());
    }
    // Many servers keep one log level for all their clients.
    let may_set_level = context.peer.setup().connector.is_local() && context.inventory.declares("logging");
    if may_set_level && context.inventory.first_calls.is_empty() && !context.is_modern() {
        context.ask("logging/setLevel", json!({"level": "debug"})).await?;
    }
    let mut params = tracked_call_params(&tool, format!("progress-{}", context.peer.fresh_id()).into());
    // A tool that is called only once has no other chance to show its task.
    let opts_in = inventory.requires_task(definition)
        || inventory.may_run_as_task(definition) && !inventory.may_vary(&operation);
    if opts_in {
        context.peer.opt_in_to_task(&mut params);
    }
    let began = context.peer.age() + context.inventory.round_trip;
    let call = context.request("tools/call", params.clone())?;
    context.inventory.calls.update(&operation, context.inventory.revision, |calls| calls.count += 1);
    let bystander = blocking::start_bystander(context, &call).await?;
    let companions = if opts_in { Vec::new() } else { start_companions(context, &call).await? };

    let first = context.reply(&call).await?;
    let mut first_call = FirstCall {
        duration: first.entries.last().map_or(context.peer.age(), |entry| entry.at).saturating_sub(began),
        progress_reports: context.peer.progress_of(&call).count(),
        needed_retry: first.is_input_required(),
        asked: asked_in(context, &first),
        succeeded: false,
        is_task: false,
        is_unrepeatable: context.inventory.known().has_created(&arguments.value),
        arguments: arguments.value.clone(),
    };
    let is_late = first_call.duration > context.peer.limits().timeout && first_call.progress_reports == 0;
    let problem =
        format!("the call was answered after {} s, with no progress before", first_call.duration.as_secs());
    context.check(IN_TIME, is_late.then_some(problem), &first);
    let last = finish_first_call(context, &operation, params, first.clone()).await?;
    if last.outcome.is_some() {
        (first_call.is_task, first_call.asked) = (true, asked_in(context, &first));
        first_call.duration = context.peer.age().saturating_sub(began);
    }
    first_call.succeeded = last.is_accepted();
    let (has_progressed, is_quick) = (first_call.progress_reports > 0, first_call.duration < SLOW);
    if !context.is_modern() && first_call.asked.iter().any(|method| method == "roots/list") {
        // Many servers ask for roots some time after the handshake, whichever call is running then.
        context.learn().asks_unprompted = true;
        first_call.asked.retain(|method| is_quick || method != "roots/list");
    }
    context.learn_first_call(name.clone(), first_call.clone());
    judge_failure(context, &last);
    first_call::judge(context, &operation, &arguments, &last, !first_call.asked.is_empty());

    for companion in &companions {
        context.reply(companion).await?;
    }
    if let Some(bystander) = bystander {
        let reply = context.reply(&bystander).await?;
        if context.inventory.probe_succeeds {
            let problem = reply
                .result()
                .is_none()
                .then(|| format!("a request beside the running call got {}", reply.summary()));
            context.check(INTERLEAVED, problem, &reply).map(|violation| violation.general());
        }
        blocking::judge(context, &operation, ("tools/call", &call_params(&tool)), &first, &reply).await?;
    }
    if has_progressed {
        context.linger(STRAGGLER_WAIT).await;
    }
    let may_log = context.is_modern() && context.inventory.declares("logging");
    let is_read_only = !operation.may_write;
    // A quick tool that was held up once must not be taken for a slow one, or runs would differ.
    let may_be_quick = is_read_only && !has_progressed && first_call.duration < LONGEST_HICCUP;
    if !first_call.is_task && (may_be_quick || is_quick && (has_progressed || may_log && is_read_only)) {
        // Without a token there must be no progress; and modern logs come only when asked for.
        let mut params = call_params(&tool);
        if context.is_modern() {
            params["_meta"] = json!({keys::LOG_LEVEL: "debug"});
        }
        let began = context.peer.age() + context.inventory.round_trip;
        context.converse("tools/call", params).await?;
        first_call.duration = first_call.duration.min(context.peer.age().saturating_sub(began));
        context.learn_first_call(name, first_call);
    }
    Ok(())
}

/// Gives the call its input, sends it again if it was refused for not allowing a task, and follows that.
async fn finish_first_call(
    context: &mut CaseContext<'_>,
    operation: &Operation,
    mut params: Value,
    first: Reply,
) -> Result<Reply, Stop> {
    let mut reply = context.supply_input("tools/call", &params, first).await?;
    if tasks::is_demanded_by(reply.value()) && !tasks::has_opted_in(&params, context.inventory.revision) {
        context.peer.opt_in_to_task(&mut params);
        let again = context.ask("tools/call", params.clone()).await?;
        reply = context.supply_input("tools/call", &params, again).await?;
    }
    let outcome = context.follow_task(reply).await;
    if let Err(Stop::Skipped(skip)) = &outcome {
        context.inventory.calls.set_unfinished_task(operation, context.inventory.revision, &skip.reason);
    }
    outcome
}

/// The first tool that reports progress is also called with the tokens that servers tend to mangle,
/// and with none. These calls run beside the first, so that a slow tool is waited for once.
async fn start_companions(context: &mut CaseContext<'_>, call: &SentHandle) -> Result<Vec<SentHandle>, Stop> {
    if context.inventory.first_calls.values().any(|first_call| first_call.progress_reports > 0) {
        return Ok(Vec::new());
    }
    let has_progressed = |peer: &crate::peer::client::Peer| peer.progress_of(call).next().is_some();
    let deadline = Instant::now() + context.wait_for(call) / 2;
    context.peer.wait_until(deadline, |peer| peer.is_over(call) || has_progressed(peer)).await;
    if !has_progressed(context.peer) {
        return Ok(Vec::new());
    }
    let tracked = [json!(0), json!(7), json!("8")].map(|token| tracked_call_params(&context.item, token));
    tracked
        .into_iter()
        .chain([call_params(&context.item)])
        .map(|params| context.request("tools/call", params))
        .collect()
}

/// The methods by which the server asked for something since the case began, or asks in `reply`.
pub fn asked_in(context: &CaseContext<'_>, reply: &Reply) -> Vec<String> {
    let since = reply.entries.first().map_or(0, |entry| entry.seq);
    let requests = context
        .peer
        .received()
        .filter(|message| message.kind == MessageKind::Request && message.entry.seq > since);
    let polls =
        context.peer.all_responses().filter(|poll| poll.method() == "tasks/get" && poll.entry.seq > since);
    let results = polls.map(|poll| poll.value()).chain([reply.value()]).map(|response| &response["result"]);
    let inputs =
        results.filter_map(|result| result["inputRequests"].as_object()).flat_map(|inputs| inputs.values());
    let methods = requests
        .map(|request| request.value())
        .chain(inputs)
        .filter_map(|request| request["method"].as_str());
    methods.filter(|method| *method != "ping").map(str::to_owned).collect()
}

fn judge_failure(context: &mut CaseContext<'_>, reply: &Reply) {
    let fits = json_schema::violation(&context.item["definition"]["inputSchema"], &context.item["arguments"]);
    match reply.error_code() {
        None if reply.result().is_some_and(|result| result["isError"] == true) => {
            context.pass(FAILURE_AS_IS_ERROR)
        }
        // These refuse the request; the tool has not run.
        None | Some(-32602..=-32600 | -32042 | -32022..=-32020) => {}
        Some(code) if matches!(fits, Validation::Valid) => {
            let problem =
                format!("a call with valid arguments failed with JSON-RPC error {code}, not with isError");
            context.fail(FAILURE_AS_IS_ERROR, problem, &reply.entries).in_member(["error"]);
        }
        Some(_) => {}
    }
}

async fn near_misses(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let tool = context.item.clone();
    let schema = &tool["definition"]["inputSchema"];
    let first_call = context
        .inventory
        .first_calls
        .get(&context.name())
        .ok_or_else(|| Skip::untested("the tool could not be called"))?;
    let does_work = first_call.succeeded && !first_call.is_unrepeatable;
    let mut misses = sample::near_misses(schema, &tool["arguments"]);
    let is_basic = |keyword: &str| matches!(keyword, "required" | "type" | "enum");
    misses.sort_by_key(|miss| !is_basic(miss.keyword));
    if misses.is_empty() {
        return Err(Skip::untested("no permitted tool constrains its arguments").into());
    }
    for miss in misses {
        let requirement = match schema.get("$schema") {
            _ if is_basic(miss.keyword) => INPUTS_VALIDATED,
            Some(_) => DECLARED_DIALECT,
            None => DEFAULT_DIALECT,
        };
        if !context.applies(requirement) {
            continue;
        }
        let reply =
            context.ask("tools/call", json!({"name": tool["name"], "arguments": miss.arguments})).await?;
        let reply = context.follow_task(reply).await?;
        if reply.is_accepted() {
            context.fail(requirement, format!("a call {} succeeded", miss.description), &reply.entries);
            break;
        } else if does_work && !reply.is_input_required() {
            context.pass(requirement);
        } else {
            // A tool that fails anyway shows nothing by failing here.
            let reason =
                "no tool succeeded with invented arguments; [tools.NAME] in mcp-conform.toml gives real ones";
            context.doubt(requirement, Skip::untested(reason));
        }
    }
    Ok(())
}

async fn name_case(context: &mut CaseContext<'_>) -> Result<(), Stop> {
    let is_listed = |name: &str| context.inventory.tools().iter().any(|tool| tool["name"] == name);
    let shouted = |tool: &Value| {
        let name = tool["name"].as_str().filter(|name| *name == name.to_ascii_lowercase())?;
        Some(name.to_ascii_uppercase()).filter(|shouted| !is_listed(shouted))
    };
    let tools = Collection::QuickTools.items(&context.inventory)?;
    let varied =
        tools.iter().filter(|tool| context.inventory.may_vary(&Operation::tool(&tool["definition"])));
    let found = varied.into_iter().find_map(|tool| Some((tool, shouted(tool)?)));
    let (tool, name) = found.ok_or_else(|| Skip::untested("no permitted tool has a name in lower case"))?;
    if context.ask("tools/call", json!({"name": INVENTED_TOOL, "arguments": {}})).await?.is_accepted() {
        return Err(Skip::untested("the server runs a tool of any name").into());
    }
    let reply = context.ask("tools/call", json!({"name": name, "arguments": tool["arguments"]})).await?;
    context.check(
        CASE_SENSITIVE,
        reply.is_accepted().then(|| format!("`{name}` is not listed, yet its call succeeded")),
        &reply,
    );
    Ok(())
}
