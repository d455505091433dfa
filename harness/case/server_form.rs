//! Which keys go together in a case for a server.

use super::{
    format::{Close, Script, WrittenStep},
    template,
};

/// The variables that are there from the start.
pub const VARIABLES: &[&str] = &["revision", "probe", "list", "session", "fresh", "env"];

pub(super) fn check_heading(script: &Script) -> Result<(), String> {
    match (&script.context, &script.oauth) {
        (Some(_), _) => Err("`context` is for a client's scenario".to_owned()),
        (_, Some(_)) => Err("`oauth` is for a client's scenario".to_owned()),
        _ => Ok(()),
    }
}

pub(super) fn check_step(step: &WrittenStep) -> Result<(), String> {
    let bodies = [&step.request, &step.send, &step.raw].into_iter().flatten().count();
    let sends = bodies > 0 || step.http.is_some();
    let expects = step.expect.is_some() || step.status.is_some() || !step.headers.is_empty() || step.silence;
    let compares = step.like.is_some();
    let others = [
        expects,
        compares,
        step.answered,
        step.alive,
        step.cancel.is_some(),
        step.close.is_some(),
        step.wait.is_some(),
        step.answer.is_some(),
    ];
    let judges = expects
        || step.until.is_some()
        || compares
        || step.answered
        || step.alive
        || step.close == Some(Close::Input);
    let refines_expectation = step.to.is_some() || !step.capture.is_empty() || !step.otherwise.is_empty();
    let mistake = match bodies.max(usize::from(sends))
        + others.into_iter().filter(|&is_there| is_there).count()
    {
        0 => {
            "the step does nothing; it needs request, send, raw, http, expect, status, silence, like, answer, answered, alive, cancel, close or wait"
        }
        2.. => "each action and each expectation is a step of its own; start the second with `- `",
        _ if step.silence && step.expect.is_some() => "`silence` and `expect` contradict each other",
        _ if step.request.as_ref().is_some_and(|request| request.get("method").is_none()) => {
            "`request` needs a `method`"
        }
        _ if step.request.as_ref().is_some_and(|request| request.get("id").is_some()) => {
            "`request` picks the id; to choose one, use `send`"
        }
        _ if step.answer.as_ref().is_some_and(|answer| {
            !answer["method"].is_string() || answer.get("result").xor(answer.get("error")).is_none()
        }) =>
        {
            "`answer` needs a `method`, and a `result` or an `error`"
        }
        _ if step.answer.iter().flat_map(template::variables_in).any(|name| name != "env") => {
            "an `answer` may be given at any time, so it takes no variable but `env`"
        }
        _ if step.until.is_some() && (step.request.is_none() || step.times.is_some()) => {
            "`until` goes with `request`, and not with `times`"
        }
        _ if (step.every.is_some() || step.within.is_some()) && step.until.is_none() => {
            "`every` and `within` go with `until`"
        }
        _ if step.name.is_some() && !sends => "`as` names what a step sends",
        _ if (step.wire.is_some() || step.times.is_some()) && bodies == 0 => {
            "`wire` and `times` go with `request`, `send` or `raw`"
        }
        _ if (step.pause.is_some() || step.unterminated) && step.raw.is_none() && step.wire.is_none() => {
            "`pause` and `unterminated` go with `raw` or `wire`"
        }
        _ if refines_expectation && !expects => "`to`, `capture` and `otherwise` go with an expectation",
        _ if !step.proves.is_empty() && !judges => {
            "`proves` goes with an expectation, `until`, `alive` or `close: input`"
        }
        _ => return Ok(()),
    };
    Err(mistake.to_owned())
}
