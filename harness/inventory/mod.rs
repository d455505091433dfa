//! What a server turned out to offer in one revision. Cases choose what to test from it.

pub mod auth_state;
mod call_log;
mod items;
mod near_names;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

pub use auth_state::{AuthState, ProbeTokens};
pub use call_log::{CallLog, Calls};
pub use items::{SLOW, items_for};
use serde_json::Value;

use crate::{
    arguments::{Generator, KnownValues, Operation},
    case::{Skip, collections::Collection, format::When, template},
    hosts::Page,
    os,
    peer::client::{Profile, Reply, ToolPolicy},
    report::items::ItemKind,
    spec::{Revision, Transport, skills, tasks},
};

/// A method that lists things in pages.
#[derive(Debug)]
pub struct List {
    pub method: &'static str,
    /// The member of the result that holds the items.
    pub member: &'static str,
    /// The member that identifies an item.
    pub key: &'static str,
    pub capability: &'static str,
}

pub const TOOLS: List = List { method: "tools/list", member: "tools", key: "name", capability: "tools" };
pub const PROMPTS: List =
    List { method: "prompts/list", member: "prompts", key: "name", capability: "prompts" };
pub const RESOURCES: List =
    List { method: "resources/list", member: "resources", key: "uri", capability: "resources" };
pub const TEMPLATES: List = List {
    method: "resources/templates/list",
    member: "resourceTemplates",
    key: "uriTemplate",
    capability: "resources",
};
pub const LISTS: [&List; 4] = [&TOOLS, &PROMPTS, &RESOURCES, &TEMPLATES];

#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub items: Vec<Value>,
    /// The identifying member of each item, in order.
    pub keys: Vec<String>,
    pub pages: Vec<Page>,
    /// The cursor of the second page.
    pub first_cursor: Option<String>,
    /// Whether the last page was reached.
    pub is_whole: bool,
    /// The limit of ours at which reading stopped, in words.
    pub past_limit: Option<String>,
}

/// What one call of a tool showed.
#[derive(Clone, Debug, Default)]
pub struct FirstCall {
    pub arguments: Value,
    /// They name something that this run created, and that may be gone or be missing on another connection.
    pub is_unrepeatable: bool,
    pub succeeded: bool,
    pub duration: Duration,
    pub progress_reports: usize,
    /// The methods by which it asked the client for something.
    pub asked: Vec<String>,
    pub needed_retry: bool,
    /// It ran as a task, and its duration is that of the task.
    pub is_task: bool,
}

/// How the conversation began.
#[derive(Clone, Debug)]
pub struct Opening {
    /// The reply to `initialize` or `server/discover`.
    pub reply: Reply,
    /// The revision that `initialize` proposed.
    pub proposed: Revision,
    pub has_session: bool,
    /// The legacy revisions that the server is known to speak.
    pub legacy_revisions: Vec<Revision>,
    /// How a server that speaks none of them met `initialize`.
    pub initialize_refusal: Option<Reply>,
}

#[derive(Clone)]
pub struct Inventory {
    pub revision: Revision,
    pub transport: Transport,
    pub policy: ToolPolicy,
    /// We started the server, or it is on loopback.
    pub is_local: bool,
    /// We can stop and start it without disturbing another case.
    pub can_restart: bool,
    /// What the network adds to every reply, and is not the time that a tool takes.
    pub round_trip: Duration,
    /// The most tools, prompts or resources that one of the deeper checks tries.
    pub max_items: usize,
    pub max_pages: usize,
    pub tool_arguments: Arc<BTreeMap<String, Value>>,
    pub opening: Opening,
    pub auth_state: Arc<AuthState>,
    /// The client to play, with the tools listed and a probe that the server answers.
    pub profile: Profile,
    /// Whether that probe gets a result, rather than an error.
    pub probe_succeeds: bool,
    /// By method.
    pub listings: BTreeMap<&'static str, Arc<Listing>>,
    /// By tool.
    pub first_calls: BTreeMap<String, FirstCall>,
    /// Requests that the server sent with no tool call to cause them.
    pub asks_unprompted: bool,
    pub known: Arc<Mutex<KnownValues>>,
    pub calls: Arc<CallLog>,
}

impl Inventory {
    /// What the network adds to a request on a new connection: a round trip each for TCP, TLS and the request.
    pub fn time_to_connect(&self) -> Duration {
        self.round_trip * 3
    }

    /// What the server has given out so far.
    pub fn known(&self) -> MutexGuard<'_, KnownValues> {
        os::lock(&self.known)
    }

    /// The user's own arguments.
    pub fn given(&self, operation: &Operation) -> Option<&Value> {
        self.tool_arguments.get(&operation.name).filter(|_| operation.kind == ItemKind::Tool)
    }

    pub fn generate<T>(&self, operation: &Operation, make: impl FnOnce(&Generator) -> T) -> T {
        make(&Generator::new(operation, &self.known(), self.given(operation), self.revision))
    }

    pub fn may_vary(&self, operation: &Operation) -> bool {
        self.generate(operation, |generator| generator.may_vary())
    }

    /// `None` when the opening gave no capabilities that could be read.
    pub fn capabilities(&self) -> Option<&Value> {
        self.opening.reply.result()?.get("capabilities").filter(|declared| declared.is_object())
    }

    /// Whether a capability such as `resources.subscribe` is declared. A server whose declaration
    /// is unreadable is taken by what it lists.
    pub fn declares(&self, path: &str) -> bool {
        match self.capabilities() {
            Some(declared) => {
                template::lookup(declared, path).is_some_and(|flag| !flag.is_null() && flag != false)
            }
            None => LISTS.iter().any(|list| list.capability == path && !self.items(list).is_empty()),
        }
    }

    pub fn items(&self, list: &List) -> &[Value] {
        self.listings.get(list.method).map_or(&[], |listing| &listing.items)
    }

    pub fn first_call_of(&self, tool: &Value) -> Option<&FirstCall> {
        self.first_calls.get(tool["name"].as_str().unwrap_or_default())
    }

    pub fn may_run_as_task(&self, tool: &Value) -> bool {
        self.capabilities().is_some_and(|declared| tasks::is_possible(self.revision, declared, tool))
    }

    /// Whether an ordinary call of `tool` allows a task. In 2025-11-25 that forces one, so it is done only where one is required.
    pub fn is_called_as_task(&self, tool: &Value) -> bool {
        self.may_run_as_task(tool) && (self.revision.is_modern() || self.requires_task(tool))
    }

    /// Whether `tool` says that it runs only as a task. Only a legacy one can.
    pub fn requires_task(&self, tool: &Value) -> bool {
        !self.revision.is_modern() && tasks::support(tool) == tasks::Support::Required
    }

    pub fn tools(&self) -> &[Value] {
        self.items(&TOOLS)
    }

    /// What the server lacks for the rules of an area to be seen at work.
    pub fn lack_for(&self, area: &str) -> Option<Skip> {
        let undeclared = |capability: &str| {
            (!self.declares(capability))
                .then(|| Skip::not_applicable(format!("the server does not declare `{capability}`")))
        };
        match area {
            "auth" => self.auth_state.lack(self.revision, self.transport),
            _ if self.auth_state.is_locked_out => Some(Skip::untested("the server wants credentials")),
            "prompts" | "resources" | "logging" => undeclared(area),
            "completion" if self.revision > Revision::V2024_11_05 => undeclared("completions"),
            "skills" => undeclared(&format!("extensions[{:?}]", skills::EXTENSION)),
            "tasks" | "tasks-ext" => Collection::TaskTools.items(self).err(),
            "tools" => Collection::Tools.items(self).err(),
            "progress" => Collection::ProgressTools.items(self).err(),
            "sampling" | "elicitation" | "roots" | "mrtr" => Collection::AskingTools.items(self).err(),
            _ => None,
        }
    }

    /// Bounds that were reached, and settings that had no effect.
    pub fn notes(&self) -> Vec<String> {
        let is_tried = |list: &List, item: &&Value| list.member != "tools" || self.policy.permits(item);
        let counts = LISTS
            .iter()
            .map(|list| (list, self.items(list).iter().filter(|item| is_tried(list, item)).count()));
        let bounded = counts.filter(|(_, count)| *count > self.max_items).map(|(list, count)| {
            let (method, limit) = (list.method, self.max_items);
            if list.member == RESOURCES.member && count > self.max_reads() {
                format!("Of {count} entries of {method}, the first {limit} were read, as the server is not local; --max-items reads more.")
            } else {
                format!("Each of the {count} entries of {method} was tried, and the first {limit} got the deeper checks; --max-items gives them to more.")
            }
        });
        let unused = self.tool_arguments.keys().filter_map(|name| {
            match self.tools().iter().find(|tool| tool["name"] == **name) {
                None => {
                    Some(format!("The settings give arguments for `{name}`, which the server does not list."))
                }
                Some(tool) if self.policy.needs_flag(tool) => Some(format!(
                    "The settings give arguments for `{name}`, which needs --allow-tool to be called."
                )),
                Some(_) => None,
            }
        });
        bounded.chain(unused).collect()
    }

    /// How many resources, skills or views may be read. Somebody's live server may list any number.
    pub fn max_reads(&self) -> usize {
        if self.is_local { usize::MAX } else { self.max_items }
    }

    pub fn meets(&self, when: &When) -> Result<(), Skip> {
        let is_modern_only = self.opening.legacy_revisions.is_empty();
        let reason = if let Some(missing) = when.capability.iter().find(|path| !self.declares(path)) {
            format!("the server does not declare `{missing}`")
        } else if let Some(present) =
            when.without.iter().find(|path| self.declares(path) || self.capabilities().is_none())
        {
            format!("the server declares `{present}`")
        } else if let Some(name) =
            when.tool.iter().find(|name| self.tools().iter().all(|tool| tool["name"] != **name))
        {
            format!("the server has no tool `{name}`")
        } else if when.modern_only.is_some_and(|wanted| wanted != is_modern_only) {
            format!("the server speaks {} legacy revision", if is_modern_only { "no" } else { "a" })
        } else if when.session.is_some_and(|wanted| wanted != self.opening.has_session) {
            format!(
                "the server {} session ids",
                if self.opening.has_session { "issues" } else { "issues no" }
            )
        } else {
            return Ok(());
        };
        Err(Skip::not_applicable(reason))
    }
}
