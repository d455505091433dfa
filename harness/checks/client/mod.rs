//! Scenarios that would contort the case language. Each is named by a file under `cases/client/`, which
//! gives its title and preconditions.

mod skills;

use futures_util::future::LocalBoxFuture;
use serde_json::json;

use crate::engine::{Stop, client::ClientEndpoint};
use crate::{
    case::{self, Case},
    spec::RequirementId,
};

type Procedure = for<'e, 'a> fn(&'e mut ClientEndpoint<'a>) -> LocalBoxFuture<'e, Result<(), Stop>>;

/// Each with its name, and the requirements that it judges.
const PROCEDURES: &[(&str, &[RequirementId], Procedure)] = &[
    ("odd-cursors", &[], |client| Box::pin(odd_cursors(client))),
    ("skill-listed", &[skills::NO_PREFETCH], |client| Box::pin(skills::listed(client))),
    ("skill-with-wrong-digest", &[skills::DIGEST], |client| Box::pin(skills::loaded(client, skills::DIGEST))),
    ("skill-with-wrong-size", &[skills::SIZE], |client| Box::pin(skills::loaded(client, skills::SIZE))),
    ("skill-with-other-frontmatter", &[skills::FRONTMATTER], |client| {
        Box::pin(skills::loaded(client, skills::FRONTMATTER))
    }),
    ("skill-with-unlisted-file", &[skills::UNLISTED], |client| {
        Box::pin(skills::loaded(client, skills::UNLISTED))
    }),
];

/// The built-in scenarios.
pub fn scenarios() -> Vec<Case> {
    let mut scenarios = case::scenarios();
    for scenario in &mut scenarios {
        if let Some((_, checks, _)) = find(scenario.script.procedure.as_deref()) {
            scenario.adopt_procedure(checks, None, false);
        }
    }
    scenarios
}

/// Plays the scenario's procedure, or else its steps.
pub async fn play(client: &mut ClientEndpoint<'_>, procedure: Option<&str>) -> Result<(), Stop> {
    match find(procedure) {
        Some((.., run)) => run(client).await,
        None => client.play_steps().await,
    }
}

fn find(procedure: Option<&str>) -> Option<&'static (&'static str, &'static [RequirementId], Procedure)> {
    PROCEDURES.iter().find(|(name, ..)| Some(*name) == procedure)
}

/// Gives pages for as long as the client follows them, under cursors that parsing or trimming would
/// change. The monitors judge what comes back.
async fn odd_cursors(client: &mut ClientEndpoint<'_>) -> Result<(), Stop> {
    let long = "page".repeat(500);
    let cursors = ["007", "1e3", r#"{"page": 4.0}"#, "null", " é😀 ", &long];
    for page in 0..=cursors.len() {
        if client.next_request(&["prompts/list"]).await.is_none() {
            return Err(Stop::untested("the client did not ask for every page"));
        }
        let mut result = json!({"prompts": [{"name": format!("prompt-{page}")}]});
        if let Some(cursor) = cursors.get(page) {
            result["nextCursor"] = json!(cursor);
        }
        client.respond(json!({"result": result}))?;
    }
    Ok(())
}
