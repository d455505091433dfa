//! How the valid calls of each tool, resource, template and prompt went, in all revisions of a run.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard},
};

use serde_json::Value;

use crate::{arguments::Operation, hosts, judge::Violation, os, report::items::ItemKind, spec::Revision};

type ByItem = BTreeMap<(ItemKind, String), BTreeMap<Revision, Calls>>;

#[derive(Clone, Default)]
pub struct Calls {
    pub count: u64,
    pub successes: u64,
    pub first_refusal: Option<String>,
    pub first_crash: Option<String>,
    /// Why a call as a task came to no outcome. A plain call that succeeds does not make up for that.
    pub unfinished_task: Option<String>,
    /// A call was seen to hold up other requests.
    pub has_blocked: bool,
    /// The params of two calls without effects that got different answers.
    pub unlike_calls: Option<[Value; 2]>,
    /// The refusal of a tool's first call, which is a fault only beside what other calls show.
    pub refusal: Option<Violation>,
    /// The size and the time of the results, on which hosts have limits.
    pub peaks: hosts::Peaks,
}

#[derive(Default)]
pub struct CallLog(Mutex<ByItem>);

impl CallLog {
    pub fn update(&self, operation: &Operation, revision: Revision, change: impl FnOnce(&mut Calls)) {
        change(
            self.lock()
                .entry((operation.kind, operation.name.clone()))
                .or_default()
                .entry(revision)
                .or_default(),
        );
    }

    pub fn set_unfinished_task(&self, operation: &Operation, revision: Revision, reason: &str) {
        self.update(operation, revision, |calls| calls.unfinished_task = Some(reason.to_owned()));
    }

    pub fn of(&self, kind: ItemKind, name: &str) -> BTreeMap<Revision, Calls> {
        self.lock().get(&(kind, name.to_owned())).cloned().unwrap_or_default()
    }

    pub fn all(&self) -> ByItem {
        self.lock().clone()
    }

    pub fn unlike_calls(&self, revision: Revision) -> Vec<[Value; 2]> {
        self.lock().values().filter_map(|calls| calls.get(&revision)?.unlike_calls.clone()).collect()
    }

    fn lock(&self) -> MutexGuard<'_, ByItem> {
        os::lock(&self.0)
    }
}
