//! Holds a reply, or a message of the server's own, against a step and its graded alternatives.

use serde_json::Value;
use tokio::time::Instant;

use super::{ServerEndpoint, recorded};
use crate::{
    case::{
        format::Grade,
        pattern::{Mismatch, Pattern},
        step::{Expectation, Step, Wanted},
        template,
    },
    engine::{
        Stop,
        player::{self, Endpoint, Problem, compile},
    },
    judge::{Entry, Message},
    peer::client::{Peer, Reply, SentHandle},
};

pub(super) async fn reply(
    server: &mut ServerEndpoint<'_, '_>,
    step: &Step,
    expectation: &Expectation,
) -> Result<(), Stop> {
    let mut handle = handle_for(server, expectation)?;
    if expectation.wanted.silence || expectation.silence().is_some() {
        // Silence after a request is shown by later requests, not by a timeout.
        handle.is_response_optional = true;
    }
    let reply = server.context.reply(&handle).await?;
    recorded::keep_response(server, &handle, &reply);
    if let [response] = reply.responses.as_slice()
        && recorded::is_golden(server, expectation)
    {
        return recorded::compare(server, expectation, response.value(), response.subject(), &reply.entries);
    }
    let verdict = player::grade(step, expectation, |wanted| {
        // Off HTTP the step's own status is passed over, and an alternative with one is never met.
        let is_alternative = !std::ptr::eq(wanted, &expectation.wanted);
        if is_alternative && wanted.status.is_some() && reply.status.is_none() {
            return Ok(Some(Problem::default()));
        }
        problem(server, &reply, wanted)
    })?;
    let (is_failure, is_alternative) = (verdict.grade == Grade::Fail, verdict.is_alternative);
    let member = verdict.problem.member.clone();
    player::conclude(server, verdict, &reply.entries)?;
    let response = responses_of(&reply, &handle);
    if is_alternative {
        Ok(())
    } else if !is_failure {
        player::capture(server, expectation, &response, &reply.entries)
    } else if !server.context.case.is_users() && !expectation.capture.is_empty() {
        Err(Stop::Failed)
    } else if server.context.case.is_users() && !reply.responses.is_empty() {
        player::fail_other_members(server, expectation, &response, &member, &reply.entries)
    } else {
        Ok(())
    }
}

/// The message that the step names, or whose id its pattern spells out, or else the last.
fn handle_for(server: &mut ServerEndpoint, expectation: &Expectation) -> Result<SentHandle, Stop> {
    if expectation.to.is_none()
        && let Some(id) = expectation.wanted.body.as_ref().and_then(|pattern| pattern.get("id"))
        && let id @ Pattern::Equal(_) = compile(server, id)?
        && let Some((_, handle)) =
            server.handles.iter().rfind(|(_, sent)| id.mismatch(sent.message().get("id")).is_none())
    {
        return Ok(handle.clone());
    }
    server.handle(expectation.to.as_deref())
}

fn problem(server: &mut ServerEndpoint, reply: &Reply, wanted: &Wanted) -> Result<Option<Problem>, Stop> {
    let instead = |expected: &str| Ok(Some(format!("expected {expected}, got {}", reply.summary()).into()));
    if let Some(got) = reply.status {
        if let Some(status) = &wanted.status
            && let status = compile(server, status)?
            && !status.matches(&got.into())
        {
            return Ok(Some(format!("expected status {}, got {got}", status.describe()).into()));
        }
        for (name, pattern) in &wanted.headers {
            let pattern = if pattern.is_number() {
                Pattern::Equal(template::as_text(pattern).into())
            } else {
                compile(server, pattern)?
            };
            if let Some(mismatch) = pattern.mismatch(reply.headers.get(name).map(Value::from).as_ref()) {
                return Ok(Some(format!("header {name}: {}", mismatch.describe()).into()));
            }
        }
    }
    if wanted.silence && !reply.responses.is_empty() && !reply.is_http_refusal() {
        return instead("no response");
    }
    let Some(body) = &wanted.body else { return Ok(None) };
    let pattern = compile(server, body)?;
    let got = if reply.responses.is_empty() {
        None
    } else if matches!(pattern, Pattern::Items(_) | Pattern::Contains(_) | Pattern::Each(_)) {
        Some(reply.responses.iter().map(|response| response.value().clone()).collect())
    } else {
        Some(reply.value().clone())
    };
    match pattern.mismatch(got.as_ref()) {
        None => Ok(None),
        Some(Mismatch { path, found: None, .. })
            if path.len() <= 1 && path.iter().all(|member| member != "id") =>
        {
            instead(&wanted_reply(&pattern))
        }
        Some(mismatch) => Ok(Some(Problem { text: describe(&mismatch, reply), member: mismatch.path })),
    }
}

/// Of a whole response, or of the member that makes it a result or an error, "an object" would say nothing.
fn describe(mismatch: &Mismatch, reply: &Reply) -> String {
    let expected = match &mismatch.path[..] {
        [] if reply.responses.len() == 1 => &mismatch.expected,
        [member] if member == "result" && mismatch.is_unwanted() => "an error",
        [member] if member == "error" && mismatch.is_unwanted() => "a result",
        _ => return mismatch.describe(),
    };
    format!("expected {expected}, got {}", reply.summary())
}

/// Waits for a request or notification of the server's own that matches `source`.
pub(super) async fn own_message(
    server: &mut ServerEndpoint<'_, '_>,
    step: &Step,
    expectation: &Expectation,
    source: &Value,
) -> Result<(), Stop> {
    let pattern = compile(server, source)?;
    let method = compile(server, &source["method"])?;
    let taken = &server.taken;
    let untaken = |peer: &Peer, is_wanted: &dyn Fn(&Value) -> bool| {
        let is_new = |message: &&Message| !taken.contains(&(message.entry.seq, message.index));
        peer.received().filter(is_new).find(|message| is_wanted(message.value())).cloned()
    };
    let deadline = Instant::now() + server.context.wait_for(&SentHandle::default());
    server
        .context
        .peer
        .wait_until(deadline, |peer| untaken(peer, &|message| pattern.matches(message)).is_some())
        .await;

    if let Some(message) = untaken(server.context.peer, &|message| pattern.matches(message)) {
        server.taken.push((message.entry.seq, message.index));
        server.judge(&step.proves, None)?;
        return player::capture(server, expectation, message.value(), std::slice::from_ref(&message.entry));
    }
    let nearest = untaken(server.context.peer, &|message| method.matches(&message["method"]));
    if let Some(message) = &nearest
        && recorded::is_golden(server, expectation)
    {
        server.taken.push((message.entry.seq, message.index));
        let entries = std::slice::from_ref(&message.entry);
        return recorded::compare(server, expectation, message.value(), message.method(), entries);
    }
    server.context.alive().await?;
    let mut entries: Vec<Entry> =
        server.handles.last().map(|(_, handle)| handle.frames.clone()).unwrap_or_default();
    entries.extend(nearest.iter().map(|message| message.entry.clone()));
    let problem = match nearest.and_then(|message| pattern.mismatch(Some(message.value()))) {
        Some(mismatch) => Problem::from(mismatch),
        None => format!("no message with the method {} came", method.describe()).into(),
    };
    player::fail(server, &step.proves, problem, &entries)?;
    Err(Stop::Failed)
}

/// The response, or all of them if a batch was sent.
fn responses_of(reply: &Reply, handle: &SentHandle) -> Value {
    match handle.message() {
        Value::Array(_) => reply.responses.iter().map(|response| response.value().clone()).collect(),
        _ => reply.value().clone(),
    }
}

/// A pattern for a response, in the words of `Reply::summary`.
fn wanted_reply(pattern: &Pattern) -> String {
    let member = |pattern: &'_ Pattern, name: &str| match pattern {
        Pattern::Members(members) => {
            members.iter().position(|(key, inner)| key == name && !matches!(inner, Pattern::Absent))
        }
        _ => None,
    };
    let Pattern::Members(members) = pattern else { return pattern.describe() };
    match (member(pattern, "error").map(|index| &members[index].1), member(pattern, "result")) {
        (Some(error @ Pattern::Members(inner)), _) => member(error, "code")
            .map_or("an error".to_owned(), |index| format!("error {}", inner[index].1.describe())),
        (Some(_), _) => "an error".to_owned(),
        (None, Some(_)) => "a result".to_owned(),
        (None, None) => pattern.describe(),
    }
}
