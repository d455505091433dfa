//! `run --bless`: takes the answers that a server gave as the ones to expect.

use std::{fs, path::Path};

use serde_json::Value;

use super::{Transcriber, difference::Comparison, patch, yaml};
use crate::{
    case::{self, Answer, Case, Golden},
    redact::Secrets,
    report::{
        files,
        model::{Problem, Report},
    },
};

/// Call before `case` is played. What it takes from the environment is masked like any secret.
pub fn prepare(case: &mut Case, secrets: &Secrets, is_blessing: bool) {
    let mut secrets = secrets.clone();
    for name in case.environment() {
        secrets.add(&name, &std::env::var(&name).unwrap_or_default());
    }
    case.golden = Golden::new(secrets, is_blessing);
}

/// Takes the new answers, and says so in `report`. A difference that stays untaken keeps it from passing.
pub fn bless_all(cases: &[Case], report: &mut Report) {
    if report.interrupted {
        return report.notes.push("Nothing was blessed: the run was interrupted.".to_owned());
    }
    let mut failures = Vec::new();
    let notes_before = report.notes.len();
    for case in cases {
        let Some(path) = &case.path else { continue };
        // Its other answers come from a server that is not behaving as the case's author meant.
        if report.findings.iter().any(|finding| finding.requirement.strip_prefix("case/") == Some(&case.id)) {
            report.notes.push(format!("Not blessed: {path} fails in a way that new answers do not fix."));
            continue;
        }
        match bless(case, path) {
            Ok(changes) => report.notes.extend(changes.iter().map(|change| format!("Blessed {change}."))),
            Err(cause) => failures.push(format!("Not blessed: {cause}.")),
        }
    }
    if !failures.is_empty() {
        let next_step = "Run without --bless to see the differences, and edit the case.";
        report.set_untestable(Problem::new(failures.join("\n"), next_step));
    } else if report.notes.len() == notes_before {
        report.notes.push("There was nothing to bless.".to_owned());
    }
}

/// Rewrites the expectations that differed when `case` was played, and describes each change.
fn bless(case: &Case, path: &str) -> Result<Vec<String>, String> {
    let answers = case.golden.take_answers();
    let (mut changes, mut described) = (Vec::new(), Vec::new());
    for (index, answers) in &answers {
        let step = &case.steps[*index];
        let Some(old) = step.pattern() else { continue };
        let revise = |source: &Value, answer: &Answer| {
            let mut transcriber = Transcriber::new(case.golden.secrets.clone());
            transcriber.learn_ids(&answer.ids);
            let comparison = Comparison {
                variables: &answer.variables,
                transcriber: &transcriber,
                is_exact: case.script.exact,
            };
            Some(comparison.revise(source, &answer.message))
                .filter(|(_, differences)| !differences.is_empty())
        };
        let line = step.line;
        let Some((new, differences)) = answers.iter().find_map(|answer| revise(old, answer)) else {
            continue;
        };
        if answers.iter().any(|answer| revise(&new, answer).is_some()) {
            return Err(format!(
                "{path}:{line} got different answers each time it was played, so no one of them can be taken"
            ));
        }
        changes.push((*index, old, new));
        described
            .extend(differences.iter().map(|difference| format!("{path}:{line}: {}", difference.summary())));
    }
    if changes.is_empty() {
        return Ok(described);
    }

    let text = fs::read_to_string(path).map_err(|error| format!("cannot read {path}: {error}"))?;
    let mut data = yaml::read(&text).unwrap_or_default();
    for (index, old, new) in &changes {
        let written = data.pointer_mut(&format!("/steps/{index}/expect")).filter(|written| written == old);
        *written.ok_or_else(|| format!("{path} was changed during the run"))? = new.clone();
    }
    let patched = patch::patched(&text, &data).ok_or_else(|| {
        format!("{path} cannot be edited in place; an anchor or a merge key may tie its steps together")
    })?;
    case::parse(Path::new(path), &patched)
        .map_err(|error| format!("the new answers would not load: {error}"))?;
    files::write(Path::new(path), &patched).map(|()| described)
}
