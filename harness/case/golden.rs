//! The answers that a user's case got, kept for `--bless`.

use std::{collections::BTreeMap, sync::Mutex};

use serde_json::Value;

use super::template::Variables;
use crate::{os::lock, redact::Secrets};

/// What a user's case needs in order to show and take new answers.
#[derive(Default)]
pub struct Golden {
    /// These stay out of diffs and of blessed files.
    pub secrets: Secrets,
    /// An answer that differs is noted, and is no failure.
    pub is_blessing: bool,
    /// By step; one for each time that it was played.
    answers: Mutex<BTreeMap<usize, Vec<Answer>>>,
}

pub struct Answer {
    pub message: Value,
    pub variables: Variables,
    /// The ids in it that the server gave out.
    pub ids: Vec<String>,
}

impl Golden {
    pub fn new(secrets: Secrets, is_blessing: bool) -> Self {
        Self { secrets, is_blessing, answers: Mutex::default() }
    }

    pub fn note(&self, step: usize, answer: Answer) {
        lock(&self.answers).entry(step).or_default().push(answer);
    }

    pub fn take_answers(&self) -> BTreeMap<usize, Vec<Answer>> {
        std::mem::take(&mut lock(&self.answers))
    }
}
