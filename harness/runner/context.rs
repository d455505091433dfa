//! What every part of one run against one server shares.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, OnceLock, atomic::AtomicBool},
    time::Duration,
};

use super::{Options, slots::Slots};
use crate::{
    case::{Case, OPENING_CASE},
    engine::TimeoutBudget,
    inventory::{AuthState, CallLog, Inventory, Opening},
    judge::Violation,
    os,
    peer::client::{Profile, Setup, ToolPolicy},
    report::model::Problem,
    results::{Occurrence, Results},
    spec::{Level, Revision, Role, Transport, rule},
    transport::{ConnectError, Connector, Endpoint, SseFault},
};

/// Server processes at a time. Cases mostly wait, so this may pass the number of cores.
const DEFAULT_JOBS: usize = 4;

pub struct Context<'a> {
    pub cases: &'a [Case],
    pub options: &'a Options,
    pub setup: Arc<Setup>,
    pub auth_state: Arc<AuthState>,
    pub calls: Arc<CallLog>,
    pub slots: Slots,
    pub timeouts: TimeoutBudget,
    /// It is measured in the first conversation.
    pub measured_round_trip: OnceLock<Duration>,
    /// The server refuses its own sessions, so no case that needs one would show anything.
    pub has_broken_sessions: AtomicBool,
    /// Tools that may write, whose call got no answer. It may have had its effect, so none is called again.
    pub unanswered_writes: Mutex<HashSet<String>>,
    pub progress: &'a (dyn Fn(&str) + Sync),
    results: &'a Mutex<Results>,
}

impl<'a> Context<'a> {
    /// `None` when the target cannot be reached. `results` is told of that, and of a server that wants credentials.
    pub async fn reach(
        endpoint: Endpoint,
        cases: &'a [Case],
        options: &'a Options,
        results: &'a Mutex<Results>,
        progress: &'a (dyn Fn(&str) + Sync),
    ) -> Option<Self> {
        progress("waiting for the server's first answer");
        let connector = match Connector::reach(endpoint, options.limits).await {
            Ok(connector) => connector,
            Err(error) => {
                cannot_connect(&mut os::lock(results), error);
                return None;
            }
        };
        // Behind a URL all connections reach one server, where cases side by side blur who did what.
        // On stdio, copies that run at once would overwrite what a tool has written through another.
        let policy = ToolPolicy::new(
            options.calls,
            options.allowed_tools.clone(),
            options.tool_filter.clone(),
            connector.is_local(),
        );
        let is_parallel = connector.transport() == Transport::Stdio && !policy.allows_writes();
        let jobs = options.jobs.unwrap_or(if is_parallel { DEFAULT_JOBS } else { 1 });
        let context = Context {
            cases,
            options,
            auth_state: Arc::new(AuthState::new(options.probe_tokens.clone(), connector.refusal().is_some())),
            setup: Arc::new(Setup {
                connector,
                policy,
                reply_budget: Default::default(),
                opening_times: Default::default(),
                abandoned_tasks: Default::default(),
            }),
            calls: Arc::default(),
            slots: Slots::new(jobs),
            timeouts: TimeoutBudget::new(options.limits.timeout).with_long_wait(),
            measured_round_trip: OnceLock::new(),
            has_broken_sessions: AtomicBool::new(false),
            unanswered_writes: Mutex::default(),
            results,
            progress,
        };
        if let Some(refusal) = context.setup.connector.refusal() {
            context.cannot_connect(refusal.clone());
        }
        Some(context)
    }

    pub fn results(&self) -> MutexGuard<'_, Results> {
        os::lock(self.results)
    }

    pub fn cannot_connect(&self, error: ConnectError) {
        cannot_connect(&mut self.results(), error);
    }

    /// Says why the cases that are left will not be played.
    pub fn give_up(&self, reason: &str) {
        let next_step = "Cases were left unplayed. Fix the findings above, or try --jobs 1 if the server holds a lock or a port.";
        self.results().set_incomplete(Problem::new(reason, next_step));
    }

    pub fn transport(&self) -> Transport {
        self.setup.connector.transport()
    }

    /// Zero for a server that is near.
    pub fn round_trip(&self) -> Duration {
        self.measured_round_trip.get().copied().unwrap_or_default()
    }

    /// Whether cases go to one server on several connections, or did until it showed strain.
    pub fn shares_server(&self) -> bool {
        self.transport() != Transport::Stdio && self.slots.total() > 1 && !self.setup.policy.allows_writes()
    }

    /// Whether a case that begins now may have others beside it on the same server.
    pub fn is_crowded(&self) -> bool {
        self.shares_server() && !self.slots.is_serial()
    }

    pub fn empty_inventory(&self, revision: Revision, opening: Opening) -> Inventory {
        Inventory {
            revision,
            transport: self.transport(),
            policy: self.setup.policy.clone(),
            is_local: self.setup.connector.is_local(),
            can_restart: self.setup.connector.has_process()
                && (self.transport() == Transport::Stdio || self.slots.is_serial()),
            round_trip: self.round_trip(),
            max_items: self.options.max_items,
            max_pages: self.options.max_pages,
            tool_arguments: self.options.tool_arguments.clone(),
            opening,
            auth_state: self.auth_state.clone(),
            profile: Profile::new(revision),
            probe_succeeds: false,
            listings: Default::default(),
            first_calls: Default::default(),
            asks_unprompted: false,
            known: Arc::default(),
            calls: self.calls.clone(),
        }
    }
}

fn cannot_connect(results: &mut Results, error: ConnectError) {
    if let Some(fault) = error.sse_fault {
        let requirement = match fault {
            SseFault::MissingEndpoint => rule!("sse/two-endpoints"),
            SseFault::BadEndpointEvent => rule!("sse/endpoint-event"),
        };
        let violation = Violation::new(
            requirement,
            Level::Must,
            Revision::V2024_11_05,
            Role::Server,
            "endpoint event",
            &error.message,
        );
        results.add(Occurrence::new(violation, Transport::Sse, OPENING_CASE, &error.stderr));
    }
    results.set_untestable(error.into());
}
