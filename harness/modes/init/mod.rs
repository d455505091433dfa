//! The `init` mode: the text of a project's settings, from what the server lists. No tool is called.

pub mod flags;
mod tools;

use flags::Flags;

use crate::{
    discover::{self, Lists},
    redact::{Secrets, text},
    report::model::{Problem, Target},
    runner::Options,
    transport::Endpoint,
};

const GATE: &str = r#"
## Fail on SHOULD findings too, and not only on MUST.
# fail-on = "should"
"#;

pub struct Draft {
    pub text: String,
    pub called: usize,
    pub not_called: usize,
    /// Why the tools may not all be there.
    pub failure: Option<Problem>,
}

pub async fn draft(
    endpoint: Endpoint,
    flags: &Flags,
    options: &Options,
    secrets: &Secrets,
    progress: &(dyn Fn(&str) + Sync),
) -> Result<Draft, Problem> {
    let listed = discover::list(endpoint, Lists::Tools, options, progress).await?;
    listed.setup.connector.shut_down().await;
    let mut target = Target::default();
    discover::describe(&mut target, listed.inventories.iter());
    let name = text::inert(&secrets.mask(target.name.as_deref().unwrap_or("this project's server")));
    let (called, not_called) = tools::by_permission(&listed, secrets);
    let text = [
        format!("## Settings of mcp-conform for {name}. Start with `mcp-conform run`.\n"),
        "## A key is a long flag. A line with one # is a setting that is off: take the # away to turn it on.\n\n".to_owned(),
        flags.text.clone(),
        GATE.to_owned(),
        tools::not_called(&not_called, listed.setup.connector.is_local()),
        tools::called(&called),
    ];
    let failure = listed.failures.into_iter().next().map(|(_, problem)| problem);
    Ok(Draft { text: text.concat(), called: called.len(), not_called: not_called.len(), failure })
}
