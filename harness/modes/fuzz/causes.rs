//! What has been found, one entry for each cause, and what is therefore not worth sending again.

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
};

use regex::Regex;

use super::{
    executor::{FailureKind, Symptom},
    input::{Input, Move, Traits},
    script::{Plan, ROUNDS},
    surface::CallKind,
};
use crate::{inventory::Inventory, patterns::regex, spec::catalogue::Trait};

/// A plan, and what it does to a fresh server.
#[derive(Clone)]
pub struct Failure {
    pub plan: Plan,
    pub symptom: Symptom,
}

impl Failure {
    /// Whether it is a timeout that has been seen only with a short wait.
    pub fn is_doubtful(&self) -> bool {
        self.symptom.kind == FailureKind::Timeout && !self.symptom.is_conclusive
    }
}

#[derive(Clone)]
pub struct Cause {
    pub inventory: Arc<Inventory>,
    /// As it was first confirmed; for a hang, as it first outlasted the whole timeout.
    pub original: Failure,
    pub smallest: Failure,
    /// False if the failure came once, and its plan is merely what was sent before it.
    pub is_singled_out: bool,
    pub count: u64,
}

impl Cause {
    pub fn new(inventory: &Arc<Inventory>, failure: Failure) -> Self {
        Self {
            inventory: inventory.clone(),
            original: failure.clone(),
            smallest: failure,
            is_singled_out: true,
            count: 1,
        }
    }

    pub fn traits(&self) -> Traits {
        if !self.is_singled_out {
            return Traits::from(["no single input".to_owned()]);
        }
        let plan = &self.smallest.plan;
        let mut traits: Traits = plan.inputs.iter().flat_map(Input::traits).collect();
        if plan.inputs.len() > 4 || plan.rounds > ROUNDS {
            traits = Traits::from(["a long conversation".to_owned()]);
        }
        traits
    }

    /// Whether the fault lies in what the server answers, whatever the form of the request.
    fn is_in_content(&self) -> bool {
        let Failure { plan, symptom } = &self.smallest;
        let is_plain = |input: &Input| match input {
            Input::Delivered(delivery) => input.traits().iter().all(|it| *it == delivery.call.label),
            Input::Sequence { moves, .. } => {
                matches!(&moves[..], [Move::Send { call, times: 1 }] if call.kind == CallKind::Notification)
            }
            _ => false,
        };
        let is_of_framing = symptom.violation.requirement.has(Trait::Framing);
        symptom.kind == FailureKind::BrokenRule && (!is_of_framing || plan.inputs.iter().all(is_plain))
    }

    /// It must not vary between runs: it is fingerprinted.
    pub fn subject(&self) -> String {
        let traits = Vec::from_iter(self.traits());
        if traits.is_empty() || self.is_in_content() {
            self.smallest.symptom.violation.subject.clone()
        } else {
            traits.join(" + ")
        }
    }

    fn explains(&self, symptom: &Symptom) -> bool {
        let (own, other) = (&self.smallest.symptom.violation, &symptom.violation);
        self.is_in_content()
            && self.smallest.symptom.is_like(symptom)
            && (own.is_general || own.subject == other.subject)
    }

    /// Whether `other` is this fault again: by a narrower input, or with the same crash report.
    fn covers(&self, other: &Self) -> bool {
        let (own, symptom) = (&self.smallest.symptom, &other.smallest.symptom);
        let has_same_crash = own.kind == FailureKind::Death
            && crash_report(own).is_some_and(|it| Some(it) == crash_report(symptom));
        let wider: Traits = other.smallest.plan.inputs.iter().flat_map(Input::implied_traits).collect();
        let is_narrower = !self.is_in_content() && self.traits().is_subset(&wider);
        own.is_like(symptom)
            && own.violation.level >= symptom.violation.level
            && (has_same_crash || is_narrower || self.explains(symptom) || self.subject() == other.subject())
    }
}

/// What a dying server wrote from its first sign of trouble on, without the numbers and the quoted
/// names of types and values, which vary with the input.
fn crash_report(symptom: &Symptom) -> Option<String> {
    static TROUBLE: LazyLock<Regex> =
        LazyLock::new(|| regex("(?im)^.*(traceback|panic|error|exception|fatal)"));
    static VARYING: LazyLock<Regex> = LazyLock::new(|| regex(r"\d|'\w+'"));
    let start = TROUBLE.find(&symptom.stderr)?.start();
    Some(VARYING.replace_all(&symptom.stderr[start..], "").into_owned())
}

#[derive(Default)]
pub struct Causes {
    pub all: Vec<Cause>,
    /// Inputs with all the traits of one of these are not sent.
    avoided: BTreeSet<Traits>,
}

impl Causes {
    pub fn add(&mut self, mut cause: Cause) {
        if !cause.is_in_content() {
            self.avoid(cause.traits());
        }
        if let Some(known) = self.all.iter_mut().find(|known| known.covers(&cause)) {
            known.count += cause.count;
            return;
        }
        let covered: u64 =
            self.all.extract_if(.., |known| cause.covers(known)).map(|known| known.count).sum();
        cause.count += covered;
        self.all.push(cause);
    }

    pub fn avoid(&mut self, traits: Traits) {
        self.avoided.insert(traits);
    }

    pub fn avoids(&self, input: &Input) -> bool {
        if self.avoided.is_empty() {
            return false;
        }
        let traits = input.implied_traits();
        self.avoided.iter().any(|avoided| avoided.is_subset(&traits))
    }

    /// The first of `symptoms` that no known cause explains.
    pub fn first_unexplained(&self, symptoms: Vec<Symptom>) -> Option<Symptom> {
        symptoms.into_iter().find(|symptom| !self.all.iter().any(|cause| cause.explains(symptom)))
    }
}
