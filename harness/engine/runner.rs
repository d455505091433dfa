//! A run of cases on one connection at a time, which is replaced whenever it is lost or used up.

use std::sync::Arc;

use serde_json::Value;

use super::{Context, Slot};
use crate::{
    case::{
        Case, Outcome, Patience, Skip, Survey,
        format::{Connection, Input},
    },
    peer::{Ending, Peer, Profile, startup_error},
};

/// After this many lost connections in a row, the server is given up on.
const MAX_LOSSES_IN_A_ROW: u32 = 6;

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
            has_seen_invalid_input: false,
        }
    }

    pub fn confirming(context: &'a Context<'a>) -> Self {
        Self { is_confirming: true, ..Self::new(context, None) }
    }

    pub fn alone(context: &'a Context<'a>) -> Self {
        Self { is_alone: true, ..Self::new(context, None) }
    }

    pub fn has_seen_invalid_input(&self) -> bool {
        self.has_seen_invalid_input
    }

    pub async fn play(&mut self, case: &Case, item: &Value, survey: &Arc<Survey>) -> Outcome {
        (self.context.progress)(&format!("{} {}", survey.revision, case.id));
        let outcome = self.play_once(case, item, survey).await;
        if !outcome.has_expired {
            return outcome;
        }
        let mut outcome = self.play_once(case, item, survey).await;
        if outcome.has_expired {
            outcome.skip = Some(Skip::untested("the server answered status 404 in a new session too"));
        }
        outcome
    }

    pub async fn close(&mut self) {
        if let Some(OpenConnection { peer, slot }) = self.open.take() {
            peer.shut_down().await;
            drop(slot);
        }
    }

    async fn play_once(&mut self, case: &Case, item: &Value, survey: &Arc<Survey>) -> Outcome {
        if let Some(reason) = self.context.patience.exhaustion(case) {
            return self.unplayed(reason);
        }
        let has_clash = |open: &OpenConnection| case.literal_ids().any(|id| open.peer.has_used_id(id));
        if case.connection() != Connection::Shared || self.open.as_ref().is_some_and(has_clash) {
            self.close().await;
        }
        let mut open = match self.open.take() {
            Some(open) => open,
            None => match self.open(case, survey).await {
                Ok(open) => open,
                Err(reason) => return self.unplayed(reason),
            },
        };
        open.peer.profile.probe = survey.profile.probe;
        // A hang that a user's case sets out to show gets the whole timeout, whatever hung before it.
        let own = Patience::new(self.context.options.limits.timeout);
        let stands_alone = case.is_users() && case.connection() == Connection::Fresh;
        let patience = if stands_alone { &own } else { &self.context.patience };
        let outcome = case.play(&mut open.peer, survey.clone(), item.clone(), patience).await;
        self.has_seen_invalid_input |=
            case.script.input == Input::Invalid || open.peer.has_sent_invalid_input();
        // A server that dies of every bad input is still worth restarting; one that hangs or dies of anything is not.
        match &outcome.loss {
            Some(loss)
                if loss.is_death && self.has_seen_invalid_input || loss.is_survived || self.is_confirming => {
            }
            Some(_) => self.losses_in_a_row += 1,
            None => self.losses_in_a_row = 0,
        }
        self.open = Some(open);
        if outcome.is_spent {
            self.close().await;
        }
        outcome
    }

    fn unplayed(&self, reason: String) -> Outcome {
        self.context.give_up(&reason);
        Outcome { skip: Some(Skip::untested(reason)), is_unplayed: true, ..Outcome::default() }
    }

    async fn open(&mut self, case: &Case, survey: &Survey) -> Result<OpenConnection, String> {
        if self.losses_in_a_row >= MAX_LOSSES_IN_A_ROW {
            return Err(format!(
                "the server was lost in {MAX_LOSSES_IN_A_ROW} cases in a row, and was given up on"
            ));
        }
        self.has_seen_invalid_input = false;
        let mut profile = survey.profile.clone();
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
            opened.iter().for_each(|_| slots.turn_serial());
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
        if is_bare {
            return Ok(peer);
        }
        let reply = peer.open(peer.first_answer_wait()).await;
        if reply.result().is_some() || reply.ending == Ending::Answered && peer.revision().is_modern() {
            return Ok(peer);
        }
        let cause = startup_error::explain(&reply, &peer).message;
        peer.shut_down().await;
        Err(failure(cause))
    }
}
