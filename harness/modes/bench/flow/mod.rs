//! Flows: visits of several steps, each in a session of its own.
//!
//! `file` and `recording` read them, and `script` readies them for one server. On each load thread a `lane`
//! starts visits when they are due, and each `visit` plays its steps over an `http` or a `stream` session.

pub mod file;
mod http;
mod lane;
mod recording;
mod reply;
mod script;
mod stats;
mod stream;
mod visit;

use std::{collections::BTreeMap, time::Duration};

pub use lane::Lane;
pub use script::Script;
use serde_json::{Value, json};
pub use stats::{VisitStats, Visited};

use super::{plan::Request, vary::Varied};
use crate::case::template::Variables;

/// The label of the step that begins a visit, where the era and the transport have one.
pub const OPENING: &str = "open session";
const MAX_STEPS: usize = 1_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flow {
    pub name: String,
    pub weight: u32,
    pub vary: Varied,
    pub steps: Vec<Step>,
    /// The values of the `${env.NAME}` that it uses.
    pub environment: Variables,
    pub is_recording: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// For a time between the two.
    Think(Duration, Duration),
    Request(Box<RequestStep>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct RequestStep {
    /// Its one variant is a template of the case language.
    pub request: Request,
    pub vary: Varied,
    /// A pattern for the response.
    pub expect: Option<Value>,
    /// The path in the response, by variable.
    pub capture: BTreeMap<String, String>,
    /// The variable under which later steps of a recording quote the request and its result.
    pub quoted_as: Option<String>,
    /// The response is the outcome of its task, if it gets one.
    pub follows_task: bool,
    /// It comes from a mix, where `UNIQUE` stands for the request's id.
    pub has_unique_marks: bool,
}

impl RequestStep {
    fn templates(&self) -> impl Iterator<Item = &Value> {
        self.request.variants.iter().chain(&self.expect)
    }

    pub fn of(request: Request) -> Self {
        Self {
            request,
            vary: Varied::new(),
            expect: None,
            capture: BTreeMap::new(),
            quoted_as: None,
            follows_task: false,
            has_unique_marks: false,
        }
    }
}

impl Flow {
    pub fn request_steps(&self) -> impl Iterator<Item = &RequestStep> {
        self.steps.iter().filter_map(|step| match step {
            Step::Request(step) => Some(&**step),
            Step::Think(..) => None,
        })
    }

    pub fn requests(&self) -> impl Iterator<Item = &Request> {
        self.request_steps().map(|step| &step.request)
    }

    pub fn requests_mut(&mut self) -> impl Iterator<Item = &mut Request> {
        self.steps.iter_mut().filter_map(|step| match step {
            Step::Request(step) => Some(&mut step.request),
            Step::Think(..) => None,
        })
    }

    /// The values that a visit has captured, as JSON, with the names that they had in their replies.
    pub fn captured(&self, variables: &Variables) -> Value {
        let captures = self.request_steps().flat_map(|step| &step.capture);
        let named = |(name, path): (&String, &String)| json!({path.rsplit('.').next().unwrap_or(path): variables.get(name)});
        captures.map(named).chain([variables.clone().into()]).collect()
    }

    /// All that bears on the load which it makes.
    pub fn outline(&self) -> Value {
        let step = |step: &Step| match step {
            Step::Think(least, most) => json!([least, most]),
            Step::Request(step) => json!([step.request.method, step.request.variants, step.vary]),
        };
        json!([self.weight, self.vary, self.steps.iter().map(step).collect::<Value>()])
    }
}
