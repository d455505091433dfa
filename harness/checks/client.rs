//! Scenarios that would contort the case language. Each is named by a file under `cases/client/`, which
//! gives its title and preconditions.

use futures_util::future::LocalBoxFuture;
use serde_json::json;

use crate::engine::{Stop, client::ClientEndpoint};

type Procedure = for<'e, 'a> fn(&'e mut ClientEndpoint<'a>) -> LocalBoxFuture<'e, Result<(), Stop>>;

const PROCEDURES: &[(&str, Procedure)] = &[("odd-cursors", |client| Box::pin(odd_cursors(client)))];

/// Plays the scenario's procedure, or else its steps.
pub async fn play(client: &mut ClientEndpoint<'_>, procedure: Option<&str>) -> Result<(), Stop> {
    match PROCEDURES.iter().find(|(name, _)| Some(*name) == procedure) {
        Some((_, run)) => run(client).await,
        None => client.play_steps().await,
    }
}

/// Gives pages for as long as the client follows them, under cursors that parsing or trimming would
/// change. The monitors judge what comes back.
async fn odd_cursors(client: &mut ClientEndpoint<'_>) -> Result<(), Stop> {
    let long = "page".repeat(500);
    let cursors = ["007", "1e3", r#"{"page": 4.0}"#, "null", " é😀 ", &long];
    for page in 0..=cursors.len() {
        if client.next_request("prompts/list").await.is_none() {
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
