//! Sets up the authorization servers of a scenario that has `oauth`.

use std::io;

use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    case::template::{self, Variables},
    peer::server::{
        Inputs, listener,
        oauth::{OAuth, SITES, Settings},
    },
};

/// `origin` is that of the MCP server. `variables` gains `oauth`. The servers listen until the handles are dropped.
pub async fn set_up(
    settings: &Settings,
    origin: &str,
    inputs: &Inputs,
    limit: usize,
    variables: &mut Variables,
) -> io::Result<(OAuth, Vec<AbortOnDropHandle<()>>)> {
    let mut origins: [String; SITES] = std::array::from_fn(|_| origin.to_owned());
    let mut listening = Vec::new();
    for (site, origin) in origins.iter_mut().enumerate().skip(1) {
        let (own, handle) = listener::listen(0, site, inputs.clone(), limit).await?;
        *origin = own;
        listening.push(handle);
    }
    let mut oauth = OAuth::new(settings.clone(), origins);
    variables.insert("oauth".to_owned(), oauth.variables());
    for members in oauth.settings.templates() {
        *members = template::render_members(members, variables);
    }
    Ok((oauth, listening))
}

/// The one tool of the official suite's protected server, on a single page.
pub fn tools() -> Value {
    json!({"tools": [{"name": "test-tool", "inputSchema": {"type": "object", "properties": {}}}], "nextCursor": null})
}
