//! A run of cases on one connection at a time, which is replaced whenever it is lost or used up.

use std::{
    collections::HashSet,
    sync::{Arc, MutexGuard, atomic::Ordering},
};

use serde_json::Value;

use super::{Context, Slot};
use crate::{
    case::{
        Case, Phase, Skip,
        format::{Connection, Input},
    },
    checks,
    engine::Outcome,
    inventory::Inventory,
    judge::Evidence,
    os,
    peer::client::{Peer, Profile},
    report::model::Problem,
    trace,
};

/// After this many lost connections in a row, the server is given up on.
const MAX_LOSSES_IN_A_ROW: u32 = 6;
const BROKEN_SESSIONS: &str = "the server does not keep its sessions";

/// An open connection, and the slot that it takes up.
pub struct OpenConnection {
    pub peer: Peer,
    pub slot: Slot,
}

pub struct CaseRunner<'a> {
    context: &'a Context<'a>,
    open: Option<OpenConnection>,
    /// No other connection may be open beside this runner's.
    is_alone: bool,
    /// Its cases have all failed before, so losses in a row are to be expected.
    is_confirming: bool,
    losses_in_a_row: u32,
    expiries_in_a_row: u32,
    /// Whether a case on the current connection has broken the protocol.
    has_seen_invalid_input: bool,
}

impl<'a> CaseRunner<'a> {
    pub fn new(context: &'a Context<'a>, open: Option<OpenConnection>) -> Self {
        Self {
            context,
            open,
            is_alone: false,
            is_confirming: false,
            losses_in_a_row: 0,
            expiries_in_a_row: 0,
            has_seen_invalid_input: false,
        }
    }

    pub fn confirming(context: &'a Context<'a>) -> Self {
        Self { is_confirming: true, is_alone: context.shares_server(), ..Self::new(context, None) }
    }

    pub fn alone(context: &'a Context<'a>) -> Self {
        Self { is_alone: true, ..Self::new(context, None) }
    }

    pub fn has_seen_invalid_input(&self) -> bool {
        self.has_seen_invalid_input
    }

    pub async fn play(&mut self, case: &Case, item: &Value, inventory: &Arc<Inventory>) -> Outcome {
        (self.context.progress)(&format!("{} {}", inventory.revision, case.id));
        let mut outcome = trace::during(&case.id, Box::pin(self.play_once(case, item, inventory))).await;
        let shows_strain = outcome.was_throttled || outcome.loss.is_some() || outcome.has_expired;
        if shows_strain && self.context.is_crowded() {
            self.context.slots.turn_serial();
            self.context.setup.connector.dial_ahead(false);
        }
        if outcome.has_expired && !outcome.has_written && self.expiries_in_a_row == 1 {
            let second = trace::during(&case.id, Box::pin(self.play_once(case, item, inventory))).await;
            let first = std::mem::replace(&mut outcome, second);
            outcome.observed.merge(first.observed);
            outcome.called_tools.extend(first.called_tools);
            if outcome.stderr.is_empty() {
                outcome.stderr = first.stderr;
            }
        }
        match outcome.session_refusal.take() {
            Some(_) if outcome.has_expired && self.expiries_in_a_row == 1 => {
                outcome.skip =
                    Some(Skip::untested("the session ended during a case that may have had an effect"));
            }
            Some(violation) => {
                self.context.has_broken_sessions.store(true, Ordering::Relaxed);
                let next_step = "Cases that need a session were left unplayed. Fix that first.";
                self.context.results().set_incomplete(Problem::new(&violation.message, next_step));
                outcome.observed.add(violation);
                outcome.concluded = Evidence::default();
                outcome.skip = Some(Skip::untested(BROKEN_SESSIONS));
            }
            None => {}
        }
        outcome
    }

    pub async fn close(&mut self) {
        if let Some(OpenConnection { peer, slot }) = self.open.take() {
            peer.shut_down().await;
            drop(slot);
        }
    }

    async fn play_once(&mut self, case: &Case, item: &Value, inventory: &Arc<Inventory>) -> Outcome {
        if let Some(reason) = self.context.timeouts.exhaustion(case) {
            return self.unplayed(reason);
        }
        if self.context.has_broken_sessions.load(Ordering::Relaxed) && !inventory.revision.is_modern() {
            return self.unplayed(BROKEN_SESSIONS.to_owned());
        }
        if !case.is_users()
            && item["name"].as_str().is_some_and(|name| self.unanswered_writes().contains(name))
        {
            let skip = Skip::untested("the tool may write, and an earlier call of it got no answer");
            return Outcome { skip: Some(skip), ..Outcome::default() };
        }
        let has_clash = |open: &OpenConnection| case.literal_ids().any(|id| open.peer.has_used_id(id));
        let slots = &self.context.slots;
        let must_give_way = |open: &OpenConnection| {
            self.context.shares_server() && slots.is_serial() && open.slot.num_permits() < slots.total()
        };
        if case.connection() != Connection::Shared
            || self.open.as_ref().is_some_and(|open| has_clash(open) || must_give_way(open))
        {
            self.close().await;
        }
        let mut open = match self.open.take() {
            Some(open) => open,
            None => match self.open(case, inventory).await {
                Ok(open) => open,
                Err(reason) => return self.unplayed(reason),
            },
        };
        open.peer.profile.probe = inventory.profile.probe;
        // A hang that a user's case sets out to show gets the whole timeout, whatever hung before it.
        let own = self.context.timeouts.renewed();
        let stands_alone = case.is_users() && case.connection() == Connection::Fresh;
        let timeouts = if stands_alone { &own } else { &self.context.timeouts };
        let mut outcome =
            checks::server::play(case, &mut open.peer, inventory.clone(), item.clone(), timeouts).await;
        self.has_seen_invalid_input |=
            case.script.input == Input::Invalid || open.peer.has_sent_invalid_input();
        // A server that dies of every bad or unusual input is still worth restarting; one that hangs or dies
        // of anything is not.
        let was_provoked = self.has_seen_invalid_input || case.phase() == Phase::Exercise;
        match &outcome.loss {
            Some(loss) if loss.is_death && was_provoked || loss.is_survived || self.is_confirming => {}
            Some(_) => self.losses_in_a_row += 1,
            None => self.losses_in_a_row = 0,
        }
        if outcome.has_expired {
            outcome.observed.violations.retain(|violation| !violation.is_about_get_status());
        }
        self.expiries_in_a_row =
            if outcome.session_refusal.is_some() { self.expiries_in_a_row + 1 } else { 0 };
        let is_unanswered =
            outcome.loss.is_some() || outcome.skip.as_ref().is_some_and(|skip| skip.is_applicable);
        if is_unanswered
            && case.phase() == Phase::FirstCall
            && outcome.first_call.is_none()
            && outcome.session_refusal.is_none()
        {
            let written = outcome.called_tools.iter().filter(|tool| open.peer.may_write(tool));
            self.unanswered_writes().extend(written.cloned());
        }
        self.open = Some(open);
        if outcome.is_spent {
            self.close().await;
        }
        outcome
    }

    fn unanswered_writes(&self) -> MutexGuard<'_, HashSet<String>> {
        os::lock(&self.context.unanswered_writes)
    }

    fn unplayed(&self, reason: String) -> Outcome {
        self.context.give_up(&reason);
        Outcome { skip: Some(Skip::untested(reason)), is_unplayed: true, ..Outcome::default() }
    }

    async fn open(&mut self, case: &Case, inventory: &Inventory) -> Result<OpenConnection, String> {
        if self.losses_in_a_row >= MAX_LOSSES_IN_A_ROW {
            return Err(format!(
                "the server was lost in {MAX_LOSSES_IN_A_ROW} cases in a row, and was given up on"
            ));
        }
        self.has_seen_invalid_input = false;
        let mut profile = inventory.profile.clone();
        profile.capabilities =
            case.script.client_capabilities.clone().map_or(profile.capabilities, Value::Object);
        let slots = &self.context.slots;
        let is_bare = case.connection() == Connection::Bare;
        let was_alone = self.is_alone || slots.is_serial();
        let slot = if was_alone { slots.take_all().await } else { slots.take().await };
        let mut opened =
            self.connect(profile.clone(), is_bare).await.map(|peer| OpenConnection { peer, slot });
        if opened.is_err() && !was_alone {
            let slot = slots.take_all().await;
            opened = self.connect(profile, is_bare).await.map(|peer| OpenConnection { peer, slot });
            if opened.is_ok() {
                slots.turn_serial();
            }
        }
        if opened.is_err() {
            self.losses_in_a_row = MAX_LOSSES_IN_A_ROW;
        }
        opened
    }

    async fn connect(&self, profile: Profile, is_bare: bool) -> Result<Peer, String> {
        let failure = |cause: String| format!("the server could not be reached again: {cause}");
        let mut peer = Peer::connect(self.context.setup.clone(), profile)
            .await
            .map_err(|error| failure(error.message))?;
        if !is_bare && let Err(error) = peer.open().await {
            peer.shut_down().await;
            return Err(failure(error.message));
        }
        Ok(peer)
    }
}
