//! The case language: loading a file into steps, and its patterns and templates.

mod client_form;
pub mod collections;
pub mod format;
mod golden;
pub mod ids;
mod load;
pub mod pattern;
#[cfg(test)]
mod properties;
mod server_form;
mod skip;
pub mod step;
pub mod template;
mod validate;
pub mod volatile;
pub mod wire;
pub mod yaml_file;

use std::collections::BTreeSet;

use serde_json::Value;

pub use collections::Collection;
use format::{Close, Connection, Input, Script};
pub use golden::{Answer, Golden};
pub use load::{built_in, from_paths, parse, scenarios, scenarios_from_paths};
pub use skip::Skip;
use step::{Action, Body, Step};

use crate::spec::{RequirementId, Revision, Role, Transport};

/// The case that is played under any selection, since every conversation has an opening.
pub const OPENING_CASE: &str = "lifecycle/opening";

/// It shows whether cases may be played to one server side by side.
pub const SECOND_CLIENT_CASE: &str = "session/second-client";

/// It takes over a minute, so it is played only when `--case` gives its very id.
pub const IDLE_CASE: &str = "http/idle-stream";

pub struct Case {
    /// The path under its folder, without the extension.
    pub id: String,
    /// The user's file; `None` for a built-in case.
    pub path: Option<String>,
    pub script: Script,
    pub steps: Vec<Step>,
    pub golden: Golden,
    proves: Vec<RequirementId>,
    /// The phase of a procedure that adds to the inventory.
    learns: Option<Phase>,
    procedure_needs_first_calls: bool,
}

/// The order in which cases share a connection: whatever may harm it comes late.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Opening,
    /// Learns what the server lists.
    Listing,
    /// Reads the listed resources, whose ids a tool may want.
    Reading,
    /// Learns what each permitted tool does.
    FirstCall,
    /// Tries tools, templates and prompts on what the first calls gave out.
    Exercise,
    Valid,
    Invalid,
    Closing,
}

impl Case {
    fn new(id: String, path: Option<String>, script: Script, steps: Vec<Step>) -> Self {
        let mut proves: Vec<RequirementId> = steps.iter().flat_map(Step::all_proven).collect();
        proves.sort_unstable();
        proves.dedup();
        Self {
            id,
            path,
            script,
            steps,
            golden: Golden::default(),
            proves,
            learns: None,
            procedure_needs_first_calls: false,
        }
    }

    /// Takes what is known of the procedure that plays the case.
    pub fn adopt_procedure(
        &mut self,
        checks: &[RequirementId],
        phase: Option<Phase>,
        needs_first_calls: bool,
    ) {
        self.proves.extend(checks);
        self.proves.sort_unstable();
        self.proves.dedup();
        (self.learns, self.procedure_needs_first_calls) = (phase, needs_first_calls);
    }

    /// A case that is judged like a built-in one.
    pub fn from_text(id: &str, text: &str) -> Result<Self, String> {
        let (script, steps) = load::parse(id.as_ref(), text).map_err(|error| error.to_string())?;
        Ok(Self::new(id.to_owned(), None, script, steps))
    }

    pub fn is_users(&self) -> bool {
        self.path.is_some()
    }

    /// The requirements that the case judges by itself, beside what monitors see in its traffic.
    pub fn proves(&self) -> &[RequirementId] {
        &self.proves
    }

    /// Whether the case has a point in this revision and transport, whatever the server offers.
    pub fn applies(&self, revision: Revision, transport: Transport) -> bool {
        let proves = self.proves();
        let applies = |id: &RequirementId| id.row().applies(Role::Server, revision, transport);
        self.script.when.admits(revision, transport)
            && self.script.revision.is_none_or(|own| own == revision)
            && (self.is_users() || proves.is_empty() || proves.iter().any(applies))
    }

    pub fn phase(&self) -> Phase {
        let steps = || self.steps.iter();
        match self.learns {
            Some(phase) => phase,
            None if steps()
                .any(|step| matches!(step.action, Action::Close(Close::Input | Close::Session))) =>
            {
                Phase::Closing
            }
            None if self.script.input != Input::Valid
                || steps().any(|step| matches!(step.body(), Some(Body::Raw(_)))) =>
            {
                Phase::Invalid
            }
            None => Phase::Valid,
        }
    }

    pub fn connection(&self) -> Connection {
        match self.script.connection {
            // A legacy client declares its capabilities once for each connection.
            Connection::Shared if self.script.client_capabilities.is_some() => Connection::Fresh,
            connection => connection,
        }
    }

    /// Whether a step sets the server's log level, which many servers keep for all their clients.
    pub fn sets_log_level(&self) -> bool {
        let mut requests = self.steps.iter().filter_map(Step::message);
        requests.any(|request| request["method"] == "logging/setLevel")
    }

    /// Whether the case needs to know what the server's tools do when called.
    pub fn needs_first_calls(&self) -> bool {
        self.script.for_each.as_ref().is_some_and(|source| source.needs_first_calls())
            || self.procedure_needs_first_calls
    }

    /// Whether its items are things of the server's, each of which may be at fault by itself.
    pub fn names_subjects(&self) -> bool {
        self.script.for_each.as_ref().is_some_and(|source| source.names_subjects())
    }

    /// The names that the case uses as `${env.NAME}`.
    pub fn environment(&self) -> BTreeSet<String> {
        let paths = self.steps.iter().flat_map(Step::templates).flat_map(template::paths_in);
        paths.filter_map(|path| Some(path.strip_prefix("env.")?.to_owned())).collect()
    }

    /// The ids that the case spells out, which a shared connection must not have used yet.
    pub fn literal_ids(&self) -> impl Iterator<Item = &Value> {
        let sent = self.steps.iter().filter_map(Step::message);
        let messages =
            sent.flat_map(|sent| sent.as_array().map_or(std::slice::from_ref(sent), Vec::as_slice));
        let is_literal = |id: &&Value| id.is_number() || id.as_str().is_some_and(|text| !text.contains("${"));
        messages.filter_map(|message| message.get("id")).filter(is_literal)
    }
}
