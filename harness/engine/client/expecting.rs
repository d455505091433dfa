//! A scenario's expectations of the client.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{ClientEndpoint, End, sending};
use crate::{
    case::{
        format::{Grade, Input},
        pattern::Pattern,
        step::{Expectation, Step},
    },
    engine::{
        Stop,
        player::{self, Problem, Verdict, compile},
    },
    judge::{Entry, Violation, unanswered::SURVIVES_INVALID_INPUT},
    peer::server::ClientEvent,
    spec::{Level, RequirementId, Role, rule},
};

pub const PING_ANSWERED: RequirementId = rule!("ping/answered-empty");
const REQUEST_ANSWERED: RequirementId = rule!("jsonrpc/request-answered-by-client");
/// The wait for a response that need not come.
const BRIEF: Duration = Duration::from_millis(200);
const NOT_DONE: &str = "the driver did not do what the scenario needs";

/// Waits for a message of the client's own, or an event. Where the step proves something, a call of
/// the expected method and tool is judged even if it does not match.
pub(super) async fn event(
    client: &mut ClientEndpoint<'_>,
    step: &Step,
    expectation: &Expectation,
) -> Result<(), Stop> {
    client.release(|is_named| !is_named);
    let case = client.case;
    let patterns =
        step.patterns().into_iter().map(|source| compile(client, source)).collect::<Result<Vec<_>, _>>()?;
    let expected = step.pattern().unwrap_or_default();
    let name = expected["params"].get("name").map(|name| compile(client, name)).transpose()?;
    let is_proof = !step.proves.is_empty() && !case.is_users() && expected["method"].is_string();
    let is_judged = |value: &Value| {
        is_proof
            && value["method"] == expected["method"]
            && name.as_ref().is_none_or(|name| name.matches(&value["params"]["name"]))
    };
    let since =
        client.last_action.map_or(Duration::ZERO, |at| at - client.server.connections.conversations.began);
    let timed = |event: &ClientEvent| {
        let mut value = event.value.clone();
        value["after_ms"] = (event.entry.at.saturating_sub(since).as_millis() as u64).into();
        value
    };
    let is_wanted = |event: &ClientEvent| {
        let value = timed(event);
        is_judged(&value) || patterns.iter().any(|pattern| pattern.matches(&value))
    };
    // What came before the last event that was taken is past.
    let backlog = &mut client.watch.backlog;
    let was_in_backlog = backlog.iter().position(is_wanted);
    backlog.drain(..was_in_backlog.unwrap_or(backlog.len()));
    let Some(mut event) = client.watch.find(&mut client.server, None, is_wanted).await else {
        return absence(client, step, expectation, &patterns[0]);
    };
    if was_in_backlog.is_none() {
        client.watch.backlog.clear();
    }
    let value = timed(&event);
    client.hold(&mut event, step.name.is_some());
    if client.conclusions.revision.is_none() {
        client.conclusions.revision = event
            .conversation
            .map(|id| client.server.connections.conversations[id].revision())
            .or(client.server.oauth.as_ref().and_then(|oauth| oauth.spoken));
        // An offer is not yet the revision that is spoken.
        if value["method"] != "initialize"
            && let Some(skip) = client.unmet(&case.script.when)
        {
            return Err(skip.into());
        }
    }
    if let Some(name) = &step.name {
        client.playback.variables.insert(name.clone(), value.clone());
    }
    let known = client.conclusions.evidence.violations.len();
    let outcome = weigh(client, step, expectation, &value, event.entry);
    if value["event"] == "exit" && value["ok"] == false {
        let conclusions = &mut client.conclusions;
        conclusions.blamed_for_exit =
            conclusions.evidence.violations.get(known).map(|new| new.requirement.clone());
    }
    outcome
}

/// The client has ended, and the expected event never came.
fn absence(
    client: &mut ClientEndpoint,
    step: &Step,
    expectation: &Expectation,
    pattern: &Pattern,
) -> Result<(), Stop> {
    let (is_users, is_stopped) = (client.case.is_users(), client.watch.end == Some(End::Stopped));
    if is_stopped && client.watch.driver.is_some() {
        return Err(Stop::untested(NOT_DONE));
    }
    if is_users {
        check_taken_up(client)?;
    }
    if let Some(other) = expectation.silence()
        && !is_stopped
    {
        client.conclusions.has_graded_silence = true;
        return conclude(
            client,
            Verdict::of_alternative(step, other, NOT_DONE.into()),
            client.remark("nothing more came"),
        );
    }
    if !is_users {
        return Err(Stop::untested(NOT_DONE));
    }
    // A user's scenario states what their client does. The finding shows the last event of that kind.
    let expected = step.pattern().unwrap_or_default();
    let kind = ["method", "event"].into_iter().find(|kind| expected[kind].is_string());
    let nearest = client
        .watch
        .backlog
        .iter()
        .rfind(|event| kind.is_some_and(|kind| event.value[kind] == expected[kind]));
    let (problem, entry) =
        match nearest.and_then(|event| Some((pattern.mismatch(Some(&event.value))?, event))) {
            Some((mismatch, event)) => (Problem::from(mismatch), event.entry.clone()),
            None => {
                let ending = match &client.watch.end {
                    Some(End::Exited(Some(how))) => how.clone(),
                    Some(End::Hung(why)) => format!("the driver {why}"),
                    _ => "the client ended".to_owned(),
                };
                (format!("expected {expected}, which never came").into(), client.remark(&ending))
            }
        };
    conclude(client, Verdict::of(step, Grade::Fail, problem), entry)?;
    Err(Stop::Failed)
}

/// Whether a user's scenario is about this client at all, though its first step has matched nothing.
fn check_taken_up(client: &ClientEndpoint) -> Result<(), Stop> {
    if client.conclusions.revision.is_some() {
        return Ok(());
    }
    let is_request =
        |event: &&ClientEvent| event.value["method"].is_string() && event.value.get("id").is_some();
    let Some(ClientEvent { conversation: Some(id), value, .. }) =
        client.watch.backlog.iter().rfind(is_request)
    else {
        return Err(Stop::untested("the client made no request"));
    };
    let (when, connections) = (&client.case.script.when, &client.server.connections);
    let spoken = connections.conversations[*id].revision();
    if spoken.era() != client.server.revision().era() || !when.admits(spoken, connections.transport) {
        return Err(Stop::untested("the client spoke another revision"));
    }
    client.undeclared(when, *id, value).map_or(Ok(()), |skip| Err(skip.into()))
}

pub(super) async fn response(
    client: &mut ClientEndpoint<'_>,
    step: &Step,
    expectation: &Expectation,
) -> Result<(), Stop> {
    let id = step.pattern().and_then(|pattern| pattern.get("id"));
    let wait = if expectation.silence().is_some() { BRIEF } else { client.watch.timeout / 2 };
    match (await_response(client, id, wait).await?, expectation.silence()) {
        (Some(event), _) => match weigh(client, step, expectation, &event.value, event.entry) {
            // A wrong response does not keep the client from being asked the next thing.
            Err(Stop::Failed) => Ok(()),
            outcome => outcome,
        },
        (None, Some(other)) if other.grade == Grade::Untested => Ok(()),
        (None, Some(other)) => {
            let verdict = Verdict::of_alternative(step, other, "no response came".into());
            conclude(client, verdict, client.remark("no response came"))
        }
        (None, None) => {
            let is_batch = client.asked.as_ref().is_some_and(|asked| method_of(asked).is_none());
            blame_silence(client, if is_batch { &step.proves } else { &[] })
        }
    }
}

/// Pings, which also shows that what was sent before has been dealt with.
pub(super) async fn life(client: &mut ClientEndpoint<'_>, step: &Step) -> Result<(), Stop> {
    let call = client.call()?;
    if client.server.connections.revision_of(&call).is_modern() {
        return Err(Stop::untested("`alive` pings, and this revision has no ping"));
    }
    let earlier = client.asked.clone();
    sending::ask(client, &call, &json!({"method": "ping"})).await?;
    let Some(event) = await_response(client, None, client.watch.timeout / 2).await? else {
        return blame_silence(client, &step.proves);
    };
    client.asked = earlier;
    conclude(client, Verdict::of(step, Grade::Pass, Problem::default()), event.entry)
}

/// The response to what was last sent; `id` chooses within a batch.
async fn await_response(
    client: &mut ClientEndpoint<'_>,
    id: Option<&Value>,
    wait: Duration,
) -> Result<Option<ClientEvent>, Stop> {
    let Some((asked, call)) = client.asked.clone().zip(client.call.clone()) else {
        return Err(Stop::untested("the client hung up"));
    };
    let is_it = |event: &ClientEvent| {
        let has_id = id.is_none_or(|id| event.value["id"] == *id || event.value["id"].is_null());
        event.answers == Some(asked.seq) && event.conversation == Some(call.conversation) && has_id
    };
    let until = Some(Instant::now() + wait);
    if let Some(event) = client.watch.find(&mut client.server, until, is_it).await {
        return Ok(Some(event));
    }
    client.server.settle(&call, &asked);
    match client.watch.find(&mut client.server, until, is_it).await {
        None if matches!(client.watch.end, Some(End::Stopped | End::Left)) => {
            Err(Stop::untested("the scenario was cut short"))
        }
        found => Ok(found),
    }
}

fn blame_silence(client: &mut ClientEndpoint, proves: &[RequirementId]) -> Result<(), Stop> {
    let method = client.asked.as_ref().and_then(method_of).unwrap_or("the batch");
    let usual = if client.case.script.input == Input::Invalid {
        SURVIVES_INVALID_INPUT
    } else if method == "ping" {
        PING_ANSWERED
    } else {
        REQUEST_ANSWERED
    };
    let usual = [usual];
    let how = match &client.watch.end {
        Some(End::Exited(how)) => how.as_deref().unwrap_or("the driver exited"),
        _ => "no response came",
    };
    let (problem, entry) = (format!("`{method}` was never answered").into(), client.remark(how));
    let proves = if proves.is_empty() { &usual } else { proves };
    conclude(
        client,
        Verdict { grade: Grade::Fail, proves, problem, because: None, is_alternative: false },
        entry,
    )?;
    Err(Stop::Failed)
}

/// Blames the client for the pings of the usual server that it never answered.
pub(super) fn judge_pings(client: &mut ClientEndpoint) {
    // An exit that the scenario has explained is one fault.
    let has_left_early =
        matches!(client.watch.end, Some(End::Exited(_))) && client.conclusions.evidence.violations.is_empty();
    for (revision, ping) in client.server.unanswered_pings(has_left_early) {
        let problem = "a ping that was sent during a tool call was never answered";
        let violation = Violation::new(PING_ANSWERED, Level::Must, revision, Role::Client, "ping", problem);
        let entries = vec![ping, client.remark("no response came")];
        client.conclusions.evidence.add(Violation { entries, ..violation });
    }
}

fn weigh(
    client: &mut ClientEndpoint,
    step: &Step,
    expectation: &Expectation,
    value: &Value,
    entry: Entry,
) -> Result<(), Stop> {
    let verdict = player::grade(step, expectation, |wanted| {
        // Something came, so an outcome of silence is not met.
        let Some(source) = &wanted.body else { return Ok(Some(Problem::default())) };
        Ok(compile(client, source)?.mismatch(Some(value)).map(Problem::from))
    })?;
    let (is_met, is_alternative, member) =
        (verdict.grade == Grade::Pass, verdict.is_alternative, verdict.problem.member.clone());
    conclude(client, verdict, entry)?;
    let trail = client.trail.clone();
    match (is_alternative, is_met) {
        (true, _) => Ok(()),
        (false, true) => player::capture(client, expectation, value, &trail),
        (false, false) => player::fail_other_members(client, expectation, value, &member, &trail),
    }
}

fn conclude(client: &mut ClientEndpoint, mut verdict: Verdict, entry: Entry) -> Result<(), Stop> {
    // An alternative is about something else that the client did, so its own words say all.
    if verdict.is_alternative {
        verdict.problem = verdict.because.take().map_or(verdict.problem.text, str::to_owned).into();
    }
    if let Some(oauth) = &client.server.oauth {
        // What led up to it lies between the steps.
        client.trail =
            oauth.observations.latest().iter().filter(|earlier| earlier.at < entry.at).cloned().collect();
    }
    client.trail.push(entry);
    let trail = client.trail.clone();
    player::conclude(client, verdict, &trail)
}

fn method_of(entry: &Entry) -> Option<&str> {
    entry.event.json()["method"].as_str()
}
