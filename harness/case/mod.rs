//! Golden transcripts: loading them, matching replies against them, and playing them to a peer.

mod client_form;
pub mod collections;
pub mod format;
mod guard;
mod load;
pub mod outcome;
pub mod pattern;
mod procedures;
#[cfg(test)]
mod properties;
mod server_form;
pub mod stage;
pub mod step;
pub mod survey;
pub mod template;
mod timeouts;
mod validate;
pub mod wire;
pub mod yaml_file;

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;

pub use collections::Collection;
use format::{Close, Connection, Input, Script};
pub use guard::{Guard, ProbeTokens};
pub use load::{built_in, from_paths, parse, scenarios, scenarios_from_paths};
use outcome::Stop;
pub use outcome::{Loss, Outcome, Skip};
use step::{Action, Body, Step};
pub use survey::{Opening, Survey, may_write};
pub use timeouts::{LONG_WAIT_TIMEOUTS, Patience};

use crate::{
    golden::Golden,
    peer::Peer,
    spec::{RequirementId, Revision, Role, Transport},
};

/// The case that is played under any selection, since every conversation has an opening.
pub const OPENING_CASE: &str = "lifecycle/opening";

pub struct Case {
    /// The path under its folder, without the extension.
    pub id: String,
    /// The user's file; `None` for a built-in case.
    pub path: Option<String>,
    pub script: Script,
    pub steps: Vec<Step>,
    pub golden: Golden,
    proves: Vec<RequirementId>,
}

/// The order in which cases share a connection: whatever may harm it comes late.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Opening,
    /// Learns what the server lists.
    Listing,
    /// Learns what each permitted tool does.
    Trial,
    Valid,
    Invalid,
    Closing,
}

impl Case {
    fn new(id: String, path: Option<String>, script: Script, steps: Vec<Step>) -> Self {
        let mut proves: Vec<RequirementId> = steps.iter().flat_map(Step::all_proven).collect();
        proves.extend(
            script
                .procedure
                .as_deref()
                .and_then(procedures::find)
                .iter()
                .flat_map(|procedure| procedure.checks),
        );
        proves.sort_unstable();
        proves.dedup();
        Self { id, path, script, steps, golden: Golden::default(), proves }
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
        match self.procedure().and_then(|procedure| procedure.phase) {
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
    pub fn needs_trials(&self) -> bool {
        self.script.for_each.as_ref().is_some_and(|source| source.needs_trials())
            || self.procedure().is_some_and(|procedure| procedure.needs_trials)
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

    /// The items to play the case for, once each; a lone null for a case without a loop.
    pub fn items(&self, survey: &Survey) -> Result<Vec<Value>, Skip> {
        survey.meets(&self.script.when)?;
        let Some(source) = &self.script.for_each else { return Ok(vec![Value::Null]) };
        // All that is listed is tried once; only the deeper checks are bounded.
        let is_deeper = !self.is_users() && (self.needs_trials() || self.phase() > Phase::Valid);
        let mut items = source.items(survey, if is_deeper { survey.max_items } else { usize::MAX })?;
        items.truncate(self.script.limit.unwrap_or(usize::MAX));
        Ok(items)
    }

    /// Plays the case for one item on a connection that is open as `connection` asks.
    pub async fn play(
        &self,
        peer: &mut Peer,
        survey: Arc<Survey>,
        item: Value,
        patience: &Patience,
    ) -> Outcome {
        peer.begin_case();
        peer.answers.scripted = self.script.answers.clone();
        let capabilities = peer.profile.capabilities.clone();
        let mut stage = stage::Stage::new(self, peer, survey, item, patience);
        let mut result = match self.procedure() {
            Some(procedure) => (procedure.run)(&mut stage).await,
            None => crate::engine::server::play(&mut stage).await,
        };
        if !matches!(result, Err(Stop::Lost(_) | Stop::Expired(_) | Stop::SessionRefused(_))) {
            stage.peer.profile.capabilities = capabilities;
            result = stage.conclude().await.and(result);
        }
        stage.into_outcome(result)
    }

    fn procedure(&self) -> Option<&'static procedures::Procedure> {
        procedures::find(self.script.procedure.as_deref()?)
    }
}
