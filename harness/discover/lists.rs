//! What a server lists, for a command that makes no report.

use std::sync::{Arc, Mutex};

use super::read_lists;
use crate::{
    case::{Case, Phase},
    checks,
    inventory::Inventory,
    peer::client::Setup,
    report::model::Problem,
    results::Results,
    runner::{Context, Options},
    spec::Revision,
    transport::Endpoint,
};

/// Which lists are read.
#[derive(Clone, Copy)]
pub enum Lists {
    None,
    Tools,
    All,
}

pub struct Listed {
    pub setup: Arc<Setup>,
    /// One for each wanted revision, the newest first; never empty.
    pub inventories: Vec<Arc<Inventory>>,
    /// Why a list is missing or incomplete, and in which revision.
    pub failures: Vec<(Revision, Problem)>,
}

impl Lists {
    fn needs(self, case: &Case) -> bool {
        match self {
            Self::None => false,
            Self::Tools => case.phase() == Phase::Opening || case.id == "tools/list",
            Self::All => case.phase() <= Phase::Listing,
        }
    }
}

/// No tool is called. The caller shuts the connector down, unless there is an error.
pub async fn list(
    endpoint: Endpoint,
    lists: Lists,
    options: &Options,
    progress: &(dyn Fn(&str) + Sync),
) -> Result<Listed, Problem> {
    let mut cases = checks::server::cases();
    cases.retain(|case| lists.needs(case));
    cases.sort_by_key(|case| case.phase());
    let results = Mutex::new(Results::default());
    let problem = || {
        let unexplained = || Problem::new("the server could not be read", "`mcp-conform run` shows why.");
        crate::os::lock(&results).problem().cloned().unwrap_or_else(unexplained)
    };
    let context = Context::reach(endpoint, &cases, options, &results, progress).await.ok_or_else(problem)?;
    let (inventories, unread_lists) =
        if context.auth_state.is_locked_out { Default::default() } else { read_lists(&context).await };
    if inventories.is_empty() || context.results().problem().is_some() {
        context.setup.connector.shut_down().await;
        return Err(problem());
    }
    let mut failures = Vec::new();
    for seen in context.results().occurrences().iter().filter(|seen| seen.case != crate::case::OPENING_CASE) {
        let problem = Problem::new(&seen.violation.message, "`mcp-conform run` shows the conversation.");
        failures.push((seen.violation.revision, Problem { stderr: seen.stderr.clone(), ..problem }));
    }
    failures.extend(unread_lists);
    Ok(Listed { setup: context.setup, inventories, failures })
}
